"""Conversion of cells and ranges to Python values. `name` is the parameter that an error message names."""

import math
from collections.abc import Sequence

from xlcostml.errors import CellError, InputError
from xlcostml.models.parameter_checks import check_integer, check_probability
from xlcostml.tables.names import format_quoted
from xlcostml.tables.parsing.numbers import parse_number
from xlcostml.tables.types import Cell, Rows, Value

# Each method checks its own, smaller maximum when it is fitted.
MAX_COUNT = 10**15
# Excel turns a longer text inside an array into #VALUE!.
MAX_ARRAY_TEXT_LENGTH = 255


def as_rows(value: Value, name: str) -> Rows:
    """Return `value` as rows of cells. A scalar is a 1x1 range, and an error value is raised."""
    if isinstance(value, CellError):
        raise propagate_error(value, name)
    if isinstance(value, str) or not isinstance(value, Sequence):
        return [[value]]
    return value


def propagate_error(error: CellError, name: str) -> CellError:
    """Return `error` for raising, with a reason that names the parameter `name` if it has none."""
    return (
        error.with_traceback(None)
        if error.reason
        else CellError(error.code, f"{name} is {error.code}. Correct that cell.")
    )


def is_blank(cell: Cell) -> bool:
    """Return whether `cell` is None or whitespace."""
    return cell is None or (isinstance(cell, str) and not cell.strip())


def is_omitted(value: Value) -> bool:
    """Return whether `value` is None or holds only blank cells."""
    return value is None or (
        not isinstance(value, CellError) and all(is_blank(c) for row in as_rows(value, "") for c in row)
    )


def get_nonblank_cells(value: Value, name: str) -> list[Cell]:
    """Return the non-blank cells of `value` in row order, or raise the first error value among them."""
    cells = [cell for row in as_rows(value, name) for cell in row if not is_blank(cell)]
    for cell in cells:
        if isinstance(cell, CellError):
            raise propagate_error(cell, name)
    return cells


def as_cell(value: Value, name: str) -> Cell:
    """Return the only non-blank cell of `value`."""
    cells = get_nonblank_cells(value, name)
    if len(cells) != 1:
        raise InputError(
            f"{name} must be one value, but it {f'has {len(cells):,}' if cells else 'is blank'}."
        )
    return cells[0]


def as_text(value: Value, name: str) -> str:
    """Return the only cell of `value` as stripped text."""
    cell = as_cell(value, name)
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def as_number(value: Value, name: str) -> float:
    """Return the only cell of `value` as a finite float, parsing it if it is text."""
    cell = as_cell(value, name)
    number = parse_number(cell) if isinstance(cell, str) else cell
    if isinstance(number, bool) or not isinstance(number, int | float) or not abs(number) < math.inf:
        raise InputError(f"{name} must be a number, but it is {format_quoted(cell)}.")
    return float(number)


def as_count(value: Value, name: str, minimum: int = 1) -> int:
    """Return the only cell of `value` as an integer of at least `minimum`."""
    return check_integer(name, as_number(value, name), MAX_COUNT, minimum)


def as_probability(value: Value, name: str) -> float:
    """Return the only cell of `value` as a float strictly between 0 and 1."""
    return check_probability(name, as_number(value, name))
