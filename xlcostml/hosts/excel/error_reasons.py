"""Stores the reason for each error by cell address, because Excel keeps only the error code."""

from collections import OrderedDict
from dataclasses import dataclass
from typing import TypeAlias

from xlcostml.errors import CellError
from xlcostml.tables.types import Cell

MAX_STORED_ERRORS = 200_000

Result: TypeAlias = Cell | list[list[Cell]]
ErrorsByOffset: TypeAlias = dict[tuple[int, int], CellError]


@dataclass(frozen=True)
class CellAddress:
    """A cell, or a range's top-left cell. `sheet` is unique across all open workbooks."""

    sheet: str
    row: int
    column: int


class ErrorReasonCache:
    """The errors in each formula's latest result. The least recently recorded are evicted first."""

    def __init__(self) -> None:
        self._formulas: OrderedDict[CellAddress, ErrorsByOffset] = OrderedDict()
        self._error_count = 0

    def record_result(self, formula: CellAddress, result: Result) -> None:
        """Replace the errors stored for the cell `formula` with those in `result`, if any."""
        rows = result if isinstance(result, list) else [[result]]
        errors = {
            (row_offset, column_offset): cell
            for row_offset, row in enumerate(rows)
            for column_offset, cell in enumerate(row)
            if isinstance(cell, CellError)
        }
        self._error_count += len(errors) - len(self._formulas.pop(formula, ()))
        if errors:
            self._formulas[formula] = errors
        while self._error_count > MAX_STORED_ERRORS and len(self._formulas) > 1:
            self._error_count -= len(self._formulas.popitem(last=False)[1])

    def attach_reason(self, cell: CellAddress, cell_error: CellError) -> CellError:
        """Return `cell_error` with its reason, if a formula in `cell` or spilling into it returned it."""
        own_error = self._formulas.get(cell, {}).get((0, 0))
        spilled_errors = (
            errors.get((cell.row - formula.row, cell.column - formula.column))
            for formula, errors in reversed(self._formulas.items())
            if formula.sheet == cell.sheet
        )
        stored_error = own_error or next(filter(None, spilled_errors), None)
        return (
            stored_error if stored_error is not None and stored_error.code == cell_error.code else cell_error
        )
