"""Convert one cell of a new case to the representation of its driver."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.categories import Levels
from xlcostml.tables.cell_errors import make_invalid_cell_error
from xlcostml.tables.grid import MAX_FAST_PATH_MAGNITUDE
from xlcostml.tables.names import format_quoted
from xlcostml.tables.numeric_columns import MAX_DATE_SERIAL, MIN_DATE_SERIAL, is_unit_compatible
from xlcostml.tables.parsing.cells import (
    BLANK,
    BOOLEAN,
    DATE,
    ERROR,
    NUMBER,
    PLACEHOLDER,
    TEXT_DATE,
    WORD,
    format_cell_text,
    parse_boolean,
    parse_cell,
)
from xlcostml.tables.parsing.dates import describe_date_ambiguity, parse_compact_date, parse_date_text
from xlcostml.tables.parsing.numbers import FISCAL_YEAR, ParsedNumber, describe_ambiguity, parse_number_text
from xlcostml.tables.parsing.uncertain import parse_uncertain_text
from xlcostml.tables.parsing.units import normalize_unit
from xlcostml.tables.table import Driver
from xlcostml.tables.types import BoolArray, Cell, FloatArray

_get_levels = lru_cache(maxsize=256)(Levels)


def read_case_description(cell: Cell, name: str, case_index: int) -> str:
    """Return `cell` as description text. `name` and `case_index` locate it in an error."""
    kind, cell, _ = parse_cell(cell)
    if kind == ERROR:
        raise make_invalid_cell_error(name, cell, f"case {case_index + 1}")
    return "" if kind == PLACEHOLDER else format_cell_text(cell)


def read_case_value(
    cell: Cell, driver: Driver, case_index: int, decimal_mark: str, *, imputes: bool = False
) -> float:
    """Return `cell` as a value of `driver`, or raise an error that names `case_index`.

    `decimal_mark` is that of the training table, or "" if it is unknown. If `imputes`, a missing value or an
    unknown category is NaN.
    """
    if driver.kind == "number" and type(cell) in (float, int) and abs(cell) < MAX_FAST_PATH_MAGNITUDE:  # type: ignore[arg-type]
        return cell  # type: ignore[return-value]
    kind, cell, value = parse_cell(cell)
    location = f"case {case_index + 1}"
    if driver.kind == "category":
        levels = _get_levels(driver.levels)
        level_index = None if kind == ERROR else levels.find_index(cell)
        if level_index is not None:
            return level_index
        if imputes and kind != ERROR:
            return math.nan
        if kind in (BLANK, PLACEHOLDER, ERROR):
            raise make_invalid_cell_error(driver.name, cell, location, "a category")
        raise levels.make_unknown_level_error(driver.name, cell, location)
    if imputes and kind in (BLANK, PLACEHOLDER):
        return math.nan
    if kind == WORD and (uncertain := parse_uncertain_text(str(cell))):
        return uncertain.likely
    if driver.kind == "date":
        return _read_case_date(cell, kind, value, driver.name, location)
    if driver.kind == "flag" and kind in (BOOLEAN, WORD) and (boolean := parse_boolean(cell)) is not None:
        return float(boolean)
    if isinstance(cell, str) and (number := parse_number_text(cell)) and _has_unit_of(number, driver):
        mark = "." if number.unit[:1] in ("$", "£") else decimal_mark
        if number.is_ambiguous and "," in cell and not mark:
            raise InputError(
                f"In {format_quoted(driver.name)}, {location}, {describe_ambiguity(cell, number)}. "
                "Enter it as a number."
            )
        return number.get_value(mark)
    # A formula receives a date as its serial, which must not be read as a year.
    if kind == NUMBER and not (driver.kind == "year" and MIN_DATE_SERIAL < value < MAX_DATE_SERIAL):
        return value
    expected = (
        "a year" if driver.kind == "year" else f"a number in {driver.unit}" if driver.unit else "a number"
    )
    raise make_invalid_cell_error(driver.name, cell, location, expected)


def find_new_levels(
    values: FloatArray, drivers: Sequence[Driver], get_cell: Callable[[int, int], Cell]
) -> BoolArray | None:
    """Return where a NaN in `values` is an unknown category, or None. `get_cell` takes its indexes."""
    is_new_level = np.isnan(values)
    if not np.count_nonzero(is_new_level):
        return None
    is_new_level &= np.array([driver.kind == "category" for driver in drivers], np.bool_)
    for row, j in np.argwhere(is_new_level).tolist():
        is_new_level[row, j] = parse_cell(get_cell(row, j))[0] not in (BLANK, PLACEHOLDER, ERROR)
    return is_new_level if is_new_level.any() else None


def _has_unit_of(number: ParsedNumber, driver: Driver) -> bool:
    """Return whether the unit of `number` is compatible with that of `driver`."""
    if number.unit in ("", driver.unit, normalize_unit(driver.unit)):
        return True
    if number.unit == FISCAL_YEAR:
        return driver.kind == "year"
    return (number.unit == "%" and not driver.unit) or is_unit_compatible(
        number.unit, f"{driver.name} ({driver.unit})"
    )


def _read_case_date(cell: Cell, kind: int, value: float, name: str, location: str) -> float:
    """Return the Excel serial of `cell`, given its parsed `kind` and numeric `value`."""
    if kind == TEXT_DATE and (parsed_date := parse_date_text(str(cell))):
        if parsed_date.is_ambiguous:
            raise InputError(
                f"In {format_quoted(name)}, {location}, {describe_date_ambiguity(str(cell))}. "
                "Enter it as a date, or as 2024-01-31."
            )
        return parsed_date.get_serial()
    if isinstance(cell, str) and (number := parse_number_text(cell)) and not number.unit:
        value = number.get_value()
    if kind == DATE or MIN_DATE_SERIAL < value < MAX_DATE_SERIAL:
        return value
    if (serial := parse_compact_date(value)) is not None:
        return serial
    raise make_invalid_cell_error(name, cell, location, "a date")
