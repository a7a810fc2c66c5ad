"""Conversion of a function's result to cell values that every host can display."""

import math
from collections.abc import Sequence

import numpy as np

from xlcostml.errors import FitError, NotApplicableError
from xlcostml.fitting.values import MAX_ARRAY_TEXT_LENGTH
from xlcostml.tables.types import Cell, Value

NAN_ERROR = NotApplicableError("This statistic does not apply to this method or these rows.")
OVERFLOW_ERROR = FitError("This value overflows the numeric range of a cell. Check the units of the drivers.")


def as_cells(result: Value) -> Cell | list[list[Cell]]:
    """Return a 1x1 `result` as a scalar, and any other as a list of rows. Numbers become finite floats."""
    if isinstance(result, str) or not isinstance(result, Sequence):
        return result if isinstance(result, str) else _convert_cell(result)
    if len(result) == 1 and len(result[0]) == 1:
        return as_cells(result[0][0])
    return list(map(_convert_row, result))


def _convert_row(row: Sequence[Cell]) -> list[Cell]:
    """Convert the cells of `row`. A list of finite floats is returned without a copy, for speed."""
    for cell in row:
        if type(cell) is not float or cell - cell:
            return list(map(_convert_cell, row))
    return row if isinstance(row, list) else list(row)


def _convert_cell(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return cell if len(cell) <= MAX_ARRAY_TEXT_LENGTH else cell[: MAX_ARRAY_TEXT_LENGTH - 3] + "..."
    if isinstance(cell, bool | np.bool_):
        return bool(cell)
    if isinstance(cell, int | float | np.number):
        return NAN_ERROR if math.isnan(cell) else OVERFLOW_ERROR if math.isinf(cell) else float(cell)
    return cell
