"""Parse years and the periods that label the rows of a price index."""

import re
from datetime import date
from typing import NamedTuple

from xlcostml.errors import CellError, InputError
from xlcostml.tables.names import format_quoted, normalize_text
from xlcostml.tables.parsing.cells import format_cell_text
from xlcostml.tables.parsing.dates import parse_date_text, serial_to_date
from xlcostml.tables.parsing.numbers import FISCAL_YEAR_PIVOT
from xlcostml.tables.types import Cell

MIN_YEAR, MAX_YEAR = 1700, 2200
# A year, with an optional FY or CY prefix and a footnote or a status such as "estimate".
_YEAR_PATTERN = re.compile(r"(?:[fc]y ?'?(\d\d|\d{4})|(\d{4}))(?:\.0+)?(?:[ .]*(?:\(\w\)|[^\w/-]|[^\W\d]))*")
_SPLIT_YEAR_PATTERN = re.compile(r"(?:fy ?)?(\d{4})[-/\u2013](?:19|20)?(\d\d)")
_PERIOD_SUFFIX_PATTERN = re.compile(r"(\d{4})[ -]?([mt])(\d\d?)")
_TRANSITION_QUARTER_PATTERN = re.compile(r"(?:fy ?)?(?:(?:19)?76 ?)?(?:tq|(?:19)?7t|transition quarter)\W*")


class Period(NamedTuple):
    """A year, or a dated month or quarter of it. `month` is 0 for a whole year."""

    year: int
    month: int = 0


def is_transition_quarter(cell: Cell) -> bool:
    """Return whether `cell` labels the US federal transition quarter between FY1976 and FY1977."""
    return isinstance(cell, str) and bool(_TRANSITION_QUARTER_PATTERN.fullmatch(normalize_text(cell)))


def parse_period(cell: Cell) -> Period | None:
    """Return the year or the dated month in `cell`, or None. A number above MAX_YEAR is a date serial."""
    if isinstance(cell, date):
        return Period(cell.year, cell.month)
    if isinstance(cell, str):
        return _parse_period_text(normalize_text(cell))
    if isinstance(cell, bool) or not isinstance(cell, int | float) or cell % 1 or cell < MIN_YEAR:
        return None
    return Period(int(cell)) if cell <= MAX_YEAR else parse_period(serial_to_date(cell))


def parse_split_year(cell: Cell) -> int | None:
    """Return the year in which a fiscal year such as 2018-19 ends, or None if `cell` is not one."""
    match = _SPLIT_YEAR_PATTERN.fullmatch(normalize_text(cell)) if isinstance(cell, str) else None
    return int(match[1]) + 1 if match and (int(match[1]) + 1) % 100 == int(match[2]) else None


def parse_year(cell: Cell, name: str) -> int:
    """Return the year in `cell`, such as 2024 or FY24. `name` is the parameter that an error names."""
    if isinstance(cell, CellError):
        raise CellError(cell.code, cell.reason or f"{name} is {cell.code}. Correct that cell.")
    period = Period(year) if (year := parse_split_year(cell)) else parse_period(cell)
    text = format_quoted(format_cell_text(cell)) if cell not in (None, "") else "blank"
    if period is None:
        raise InputError(f"{name} must be a year such as 2024 or FY24, but it is {text}.")
    if period.month:
        raise InputError(
            f"{name} is {text}, which is a date, and its fiscal and calendar years can differ. Give the year."
        )
    return period.year


def _parse_period_text(text: str) -> Period | None:
    if is_transition_quarter(text):
        return None
    if parsed_date := parse_date_text(text):
        # Agencies date a period by its first day, which resolves the order of day and month.
        days = [serial_to_date(serial) for serial in parsed_date if serial is not None]
        return parse_period(min(days, key=lambda day: day.day))
    if match := _PERIOD_SUFFIX_PATTERN.fullmatch(text):
        return Period(int(match[1]), int(match[3]) if match[2] == "m" else 3 * int(match[3]) - 2)
    if match := _YEAR_PATTERN.fullmatch(text):
        year = int(match[1] or match[2])
        if year < 100:
            year += 2000 if year < FISCAL_YEAR_PIVOT else 1900
        return Period(year) if MIN_YEAR <= year <= MAX_YEAR else None
    return None
