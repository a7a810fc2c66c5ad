"""Recompute a saved workbook's models and estimates, which its cells hold only as text.

Only CML_ functions are run. Every other cell contributes its saved value.
"""

import math
import re
from collections import defaultdict
from pathlib import Path

from xlcostml.errors import CellError, InputError
from xlcostml.fitting.fitted_model import FINGERPRINT_PATTERN
from xlcostml.functions.dispatch import FUNCTIONS, call
from xlcostml.functions.formulas import Call, Operand, Reference
from xlcostml.tables.grid import SheetRows
from xlcostml.tables.names import format_quoted
from xlcostml.tables.parsing.cells import format_cell_text
from xlcostml.tables.types import Cell, Rows, Value
from xlcostml.workbooks.reading.cell_range import CellRange, parse_cell_range
from xlcostml.workbooks.reading.workbook import read_workbook
from xlcostml.workbooks.rollup_report.formula_parser import CONCATENATE, parse_formula
from xlcostml.workbooks.rollup_report.saved_formulas import SavedFormula, SavedFormulas

# Calc saves 15 digits, which changes a fingerprint. An estimate's text has 6.
ESTIMATE_TOLERANCE = 1e-4
MAX_REFERENCE_DEPTH = 20
# Excel's implicit intersection, and the wrapper of the Calc extension.
_TRANSPARENT_FUNCTIONS = ("SINGLE", "CML_CELLS")
_CORNER_PATTERN = re.compile(r"(?:(\$?)[A-Z]{1,3})?(?:(\$?)\d+)?")
_CELL_PATTERN = re.compile(r"\$?[A-Z]{1,3}\$?\d+")


class SavedWorkbook:
    """Evaluates the `saved` formulas of the workbook at `path`."""

    def __init__(self, path: Path, saved: SavedFormulas) -> None:
        self._path, self._saved = path, saved
        self._ranges: dict[tuple[str, CellRange], Rows] = {}
        self._recomputed_texts: dict[str, str] = {}
        self._formulas_by_value: dict[str, list[SavedFormula]] = defaultdict(list)
        for formula in saved.formulas:
            self._formulas_by_value[formula.saved_value].append(formula)
        self._depth = 0

    def recompute_cell(self, cell: Cell) -> Cell:
        """Return `cell`, or its recomputed text if it is a model or an estimate, which is then in memory."""
        if not (isinstance(cell, str) and " | " in cell and FINGERPRINT_PATTERN.search(cell)):
            return cell
        if cell not in self._recomputed_texts:
            self._recomputed_texts[cell] = self._recompute_text(cell)
        return self._recomputed_texts[cell]

    def evaluate_operand(self, operand: Operand, formula: SavedFormula) -> Value:
        """Return the value of `operand`, a part of `formula`."""
        if isinstance(operand, Reference):
            rows = self._read_cells(*self.resolve_reference(operand, formula))
            rows = [[self.recompute_cell(cell) for cell in row] for row in rows]
            return rows[0][0] if len(rows) == len(rows[0]) == 1 else rows
        if not isinstance(operand, Call):
            return operand
        if operand.name in (*_TRANSPARENT_FUNCTIONS, "ANCHORARRAY"):
            return self.evaluate_operand(self._unwrap_call(operand, formula), formula)
        if operand.name not in (CONCATENATE, *FUNCTIONS):
            raise InputError(f"only a spreadsheet can calculate {operand.name}")
        values = [self.evaluate_operand(item, formula) for item in operand.operands]
        if operand.name == CONCATENATE:
            if any(isinstance(value, list | CellError) for value in values):
                raise InputError("only a spreadsheet can apply & to a range or an error")
            return "".join(value if isinstance(value, str) else format_cell_text(value) for value in values)  # type: ignore[arg-type]
        if isinstance(result := call(operand.name, *values), CellError):
            raise InputError(f"{operand.name} fails: {result.reason.rstrip('.')}")
        return result

    def resolve_reference(self, operand: Operand, formula: SavedFormula) -> tuple[str, CellRange]:
        """Return the sheet and the bounds that `operand`, a reference or a name in `formula`, refers to."""
        if isinstance(operand, Call) and operand.name in (*_TRANSPARENT_FUNCTIONS, "ANCHORARRAY"):
            return self.resolve_reference(self._unwrap_call(operand, formula), formula)
        if not isinstance(operand, Reference):
            raise InputError("a range is computed, not referenced")
        sheet, address = _split_address(operand.address, formula.sheet)
        names = self._saved.names
        if definition := names.get((sheet, address.lower())) or names.get(("", address.lower())):
            target = parse_formula(definition)
            # A relative name depends on the calling cell.
            if not (isinstance(target, Reference) and re.search(r"!\$[A-Z\d$:]+$", target.address)):
                raise InputError(f"the name {address} is no fixed range")
            sheet, address = _split_address(target.address, sheet)
        return sheet, _parse_bounds(address.upper(), formula.offset)

    def _unwrap_call(self, operand: Call, formula: SavedFormula) -> Operand:
        inner = operand.operands[0] if operand.operands else None
        if operand.name != "ANCHORARRAY" or not isinstance(inner, Reference):
            return inner
        sheet, anchor = _split_address(inner.address, formula.sheet)
        bounds = self._saved.spills.get((sheet, anchor.replace("$", "")), anchor)
        return Reference(f"{inner.address.removesuffix(anchor)}{bounds}", None)

    def _recompute_text(self, text: str) -> str:
        error = InputError(
            f"no CML_ formula that the command line can read gives {format_quoted(text)}; it reads those of "
            ".xlsx and .ods files"
        )
        if self._depth > MAX_REFERENCE_DEPTH:
            raise InputError("its formulas are circular")
        for formula in self._formulas_by_value.get(text, ()):
            self._depth += 1
            try:
                operand = parse_formula(formula.text)
                result = self.evaluate_operand(operand, formula) if isinstance(operand, Call) else text
                if isinstance(operand, Call) and isinstance(result, str):
                    return _require_saved_estimate(text, result)
            except CellError as failure:
                error = InputError(failure.reason)
            finally:
                self._depth -= 1
        raise error

    def _read_cells(self, sheet: str, bounds: CellRange) -> list[list[Cell]]:
        # Read by range, so that an uncalculated formula elsewhere on the sheet is no error.
        if (sheet, bounds) not in self._ranges:
            self._ranges[sheet, bounds] = read_workbook(self._path, sheet, bounds)[0]
        rows = self._ranges[sheet, bounds]
        # A whole row or column ends with the sheet, but a small range keeps its trailing blanks.
        bottom = min(bounds.bottom, max(len(rows), bounds.top) + 1)
        right = min(bounds.right, max([*map(len, rows), bounds.left]) + 100)
        width = right - bounds.left
        return [
            [*(rows[index][bounds.left : right] if index < len(rows) else ()), *[None] * width][:width]
            for index in range(bounds.top, bottom)
        ]


def recompute_estimates(
    cells: Rows, workbook: SavedWorkbook, estimate_rows: dict[int, tuple[str, int]]
) -> Rows:
    """Return `cells` with their estimates recomputed from `workbook`.

    `estimate_rows` maps a row index to the element's name and the column index of its estimate.
    """
    rows = SheetRows(cells)
    for row_index, (name, column_index) in estimate_rows.items():
        row = rows[row_index] = list(rows[row_index])
        try:
            row[column_index] = workbook.recompute_cell(row[column_index])
        except CellError as error:
            raise InputError(
                f"The estimate of {format_quoted(name)} in row {row_index + 1} cannot be recomputed: "
                f"{error.reason.rstrip('.')}. Open the workbook, and choose Roll up on the Cost ML "
                "ribbon or menu."
            ) from None
    return rows


def _require_saved_estimate(saved_text: str, text: str) -> str:
    """Return `text`. If it is an estimate, raise InputError unless it agrees with `saved_text`."""
    points = [re.match(r"Estimate (-?\d[\d.e+-]*) \|", item) for item in (saved_text, text)]
    if points[0] and not (
        points[1] and math.isclose(float(points[0][1]), float(points[1][1]), rel_tol=ESTIMATE_TOLERANCE)
    ):
        raise InputError(f"it is saved as {points[0][1]}, but its formula now gives {format_quoted(text)}")
    return text


def _split_address(address: str, default_sheet: str) -> tuple[str, str]:
    sheet, _, cells = address.rpartition("!")
    return (sheet[1:-1].replace("''", "'") if sheet.startswith("'") else sheet or default_sheet), cells


def _parse_bounds(address: str, offset: tuple[int, int]) -> CellRange:
    """Parse `address`, and move its relative coordinates by `offset` rows and columns."""
    address = f"{address}:{address}" if _CELL_PATTERN.fullmatch(address) else address
    bounds = parse_cell_range(address)
    first, last = (_CORNER_PATTERN.fullmatch(corner) for corner in address.split(":"))
    assert first and last
    top, bottom = (offset[0] * (corner[2] == "") for corner in (first, last))
    left, right = (offset[1] * (corner[1] == "") for corner in (first, last))
    return CellRange(bounds.top + top, bounds.left + left, bounds.bottom + bottom, bounds.right + right)
