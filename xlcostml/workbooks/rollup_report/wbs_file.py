"""Find the WBS in a file, with the correlation and options that the file's own CML_ROLLUP gives it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook
from xlsxwriter.utility import xl_range

from xlcostml.errors import CellError, InputError
from xlcostml.functions.formulas import Operand
from xlcostml.logs import log_exception
from xlcostml.risk.wbs_reader import find_wbs_header
from xlcostml.tables.names import format_quoted_list
from xlcostml.tables.parsing.cells import format_cell_text
from xlcostml.tables.types import Value
from xlcostml.workbooks.reading import Source, read_file
from xlcostml.workbooks.reading.cell_range import MAX_SHEET_COLUMNS, MAX_SHEET_ROWS
from xlcostml.workbooks.rollup_report.formula_parser import parse_first_call
from xlcostml.workbooks.rollup_report.saved_formulas import SavedFormula, SavedFormulas, read_saved_formulas
from xlcostml.workbooks.rollup_report.saved_workbook import SavedWorkbook, recompute_estimates

ROLLUP_FUNCTION = "CML_ROLLUP"


@dataclass(frozen=True)
class WbsFile:
    """A WBS whose estimates are in memory. `correlation` and `options` are None without a CML_ROLLUP."""

    source: Source
    correlation: Value = None
    options: Value = None


def read_wbs_file(path: Path, sheet: str | None, cell_range: str | None, encoding: str | None) -> WbsFile:
    """Read the WBS in `path`. Without `sheet` and `cell_range`, it is the one that CML_ROLLUP refers to."""
    saved = _read_formulas(path)
    workbook = SavedWorkbook(path, saved)
    rollups = [formula for formula in saved.formulas if f"{ROLLUP_FUNCTION}(" in formula.text.upper()]
    if sheet or cell_range:
        wbs = WbsFile(read_file(path, sheet, cell_range, encoding))
    elif rollups:
        wbs = _read_rollup_arguments(path, workbook, rollups)
    else:
        wbs = WbsFile(_find_wbs_sheet(path, encoding))
    cells = wbs.source.cells
    header_index, columns = find_wbs_header(cells)
    estimate_rows = {
        index: (format_cell_text(row[columns["Element"]]), columns["Estimate"])
        for index, row in enumerate(cells)
        if index > header_index
        and "Estimate" in columns
        and len(row) > max(columns["Estimate"], columns["Element"])
    }
    return replace(wbs, source=replace(wbs.source, cells=recompute_estimates(cells, workbook, estimate_rows)))


def _read_formulas(path: Path) -> SavedFormulas:
    try:
        return read_saved_formulas(path)
    except CellError:
        raise
    # A damaged file can fail with any exception. `read_file` then reports it.
    except Exception as error:
        log_exception("Reading formulas", error)
        return SavedFormulas()


def _read_rollup_arguments(path: Path, workbook: SavedWorkbook, formulas: list[SavedFormula]) -> WbsFile:
    """Return the arguments of the CML_ROLLUP `formulas`, preferring one that shows the allocation."""
    try:
        calls: list[tuple[SavedFormula, tuple[Operand, ...]]] = [
            (formula, (*parse_first_call(formula.text, ROLLUP_FUNCTION).operands, *[None] * 4))
            for formula in formulas
        ]
        ranges = {workbook.resolve_reference(operands[0], formula) for formula, operands in calls}
        correlations = [workbook.evaluate_operand(operands[1], formula) for formula, operands in calls]
        options = [workbook.evaluate_operand(operands[3], formula) for formula, operands in calls]
        if len(ranges) > 1 or any(correlation != correlations[0] for correlation in correlations):
            raise InputError("they differ in wbs or correlation")
    except CellError as error:
        raise InputError(
            f"The settings of the {ROLLUP_FUNCTION} formulas in {path.name} cannot be used: "
            f"{error.reason.rstrip('.')}. Give --range and --correlation."
        ) from None
    [(sheet, bounds)] = ranges
    bottom, right = min(bounds.bottom, MAX_SHEET_ROWS), min(bounds.right, MAX_SHEET_COLUMNS)
    address = xl_range(bounds.top, bounds.left, bottom - 1, right - 1)
    is_whole_columns = (bounds.top, bottom) == (0, MAX_SHEET_ROWS)
    source = read_file(path, sheet, re.sub(r"\d", "", address) if is_whole_columns else address)
    return WbsFile(source, correlations[0], min(options, key=lambda value: "show" in str(value).lower()))


def _find_wbs_sheet(path: Path, encoding: str | None) -> Source:
    """Return the only sheet of `path` with a WBS header, or else the sheet that `read_file` detects."""
    sources = {}
    with suppress(CalamineError, OSError), CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            with suppress(CellError):
                find_wbs_header((source := read_file(path, name)).cells)
                sources[name] = source
    if len(sources) > 1:
        raise InputError(
            f"The sheets {format_quoted_list(list(sources))} each hold a WBS. Name one with --sheet."
        )
    return next(iter(sources.values()), None) or read_file(path, encoding=encoding)
