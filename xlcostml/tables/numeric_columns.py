"""Read a column as numbers, with one decimal mark, one unit and one date order throughout."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.detection.header_keywords import (
    DATE_WORDS,
    NUMBERING_WORDS,
    RECORD_WORDS,
    is_calendar_header,
    is_sequence_header,
    tokenize_header,
)
from xlcostml.tables.detection.headers import Header
from xlcostml.tables.detection.unit_errors import find_dot_thousands
from xlcostml.tables.grid import Column
from xlcostml.tables.names import format_quoted
from xlcostml.tables.parsing.cells import BOOLEAN, DATE, NUMBER, NUMERIC_KINDS, TEXT_DATE, TEXT_NUMBER, WORD
from xlcostml.tables.parsing.dates import (
    ParsedDate,
    describe_date_ambiguity,
    parse_compact_date,
    parse_date_text,
)
from xlcostml.tables.parsing.numbers import FISCAL_YEAR, ParsedNumber, describe_ambiguity, parse_number_text
from xlcostml.tables.parsing.units import find_header_units, is_currency, is_monetary_unit
from xlcostml.tables.region import TableRegion
from xlcostml.tables.types import FloatArray

# Serial 3000 is in 1908, so a smaller number among dates is a year or an input error.
MIN_DATE_SERIAL, MAX_DATE_SERIAL = 3000, 100_000


@dataclass(frozen=True, eq=False)
class NumericColumn:
    """`values` is NaN where a cell has no number. `decimal_mark` is that of the text numbers, or ""."""

    values: FloatArray
    unit: str = ""
    is_date: bool = False
    decimal_mark: str = ""


def is_numeric_column(column: Column, header: Header) -> bool:
    """Return whether `column` should be read as numbers or dates rather than as categories."""
    if WORD not in column.kinds:
        return (NUMBER in column.kinds and BOOLEAN not in column.kinds) or column.is_mostly_numbers
    if column.is_mostly_numbers:
        # Aircraft such as 737, 747 and A320 are names.
        words = tokenize_header(header.label)
        return not words or not RECORD_WORDS.union(NUMBERING_WORDS).issuperset(words)
    return bool(_parse_labeled_numbers(column, header))


def _parse_labeled_numbers(column: Column, header: Header) -> dict[str, ParsedNumber]:
    """Parse a column whose texts are all like "12 berths", or like "Lot 3" under the header "Lot"."""
    prefix = header.label.casefold() if is_sequence_header(header.label) else ""
    numbers: dict[str, ParsedNumber] = {}
    for text in column.words if column.count_kinds(WORD) > column.count_kinds(*NUMERIC_KINDS) else ():
        number = parse_number_text(text.casefold().removeprefix(prefix).lstrip(" #") if prefix else text)
        if number is None or number.unit != next(iter(numbers.values()), number).unit:
            return {}
        numbers[text] = number
    return numbers


def read_numeric_column(region: TableRegion, column_index: int) -> NumericColumn:
    """Read the column of `region` at `column_index`. Raise InputError if it is ambiguous or mixes units."""
    numeric = _parse_numeric_column(region, column_index)
    # The numbers in a DataFrame, which has no source cells, were never typed as text.
    if len(region.source) and (row := find_dot_thousands(numeric.values)) is not None:
        value = numeric.values[row]
        raise InputError(
            f"In {format_quoted(region.headers[column_index].name)}, {region.format_location(row)}, "
            f'"{value:.3f}" is among whole numbers in the hundreds, so it could be {value:g} or '
            f"{1000 * value:.0f}. Remove the thousands separators. If it is {value:g}, use a smaller unit."
        )
    return numeric


def _parse_numeric_column(region: TableRegion, column_index: int) -> NumericColumn:
    column, header = region.columns[column_index], region.headers[column_index]
    is_calendar = is_calendar_header(header.label)
    if column.kinds.count(NUMBER) == len(column.kinds) and not is_calendar:
        return NumericColumn(column.values)
    values, unit, decimal_mark = column.values.copy(), "", ""
    rows = column.find_rows(TEXT_NUMBER)
    parsed_numbers = {row: number for row in rows if (number := parse_number_text(str(column.get_cell(row))))}
    if labeled_numbers := _parse_labeled_numbers(column, header):
        parsed_numbers |= {row: labeled_numbers[str(column.get_cell(row))] for row in column.find_rows(WORD)}
    if is_calendar:
        # "4 years" under "Start year" is a duration, not a year.
        parsed_numbers = {
            row: number for row, number in parsed_numbers.items() if number.unit in ("", FISCAL_YEAR)
        }
    if parsed_numbers:
        decimal_mark = _infer_decimal_mark(region, column_index, parsed_numbers)
        values[list(parsed_numbers)] = [number.get_value(decimal_mark) for number in parsed_numbers.values()]
        unit = _resolve_unit(region, column_index, parsed_numbers, values)
    rows = column.find_rows(TEXT_DATE)
    if dates := {
        row: parsed_date for row in rows if (parsed_date := parse_date_text(str(column.get_cell(row))))
    }:
        order = _infer_date_order(region, column_index, dates)
        values[list(dates)] = [parsed_date.get_serial(order) for parsed_date in dates.values()]
    if BOOLEAN in column.kinds and np.isin(values[~np.isnan(values)], (0, 1)).all():
        values[column.find_rows(BOOLEAN)] = [bool(column.get_cell(row)) for row in column.find_rows(BOOLEAN)]
    if DATE in column.kinds or dates:
        return NumericColumn(values, is_date=_resolve_mixed_dates(column, header, values))
    return (
        _read_calendar_values(values, unit, header.label)
        if is_calendar
        else NumericColumn(values, unit, decimal_mark=decimal_mark)
    )


def _resolve_mixed_dates(column: Column, header: Header, values: FloatArray) -> bool:
    """Return whether `column` holds dates, and set the `values` of the other kind to NaN in place."""
    date_rows, number_rows = column.find_rows(DATE, TEXT_DATE), column.find_rows(NUMBER, TEXT_NUMBER)
    non_serial_rows = [row for row in number_rows if not MIN_DATE_SERIAL < values[row] < MAX_DATE_SERIAL]
    is_date = len(date_rows) >= len(number_rows) or (not non_serial_rows and is_calendar_header(header.label))
    values[non_serial_rows if is_date else date_rows] = math.nan
    return is_date


def _read_calendar_values(values: FloatArray, unit: str, header: str) -> NumericColumn:
    """Read `values` as years, serials or YYYYMMDD dates. A value off that scale becomes NaN."""
    value_count = np.count_nonzero(values == values)
    date_bounds = (
        []
        if DATE_WORDS.isdisjoint(tokenize_header(header))
        else [(MIN_DATE_SERIAL, MAX_DATE_SERIAL), (19000101, 21001231)]
    )
    for low, high in ((1800, 2200), *date_bounds):
        is_in_bounds = (values >= low) & (values <= high)
        if 2 * np.count_nonzero(is_in_bounds) > value_count:
            if low > MAX_DATE_SERIAL:
                values = np.array([parse_compact_date(value) or math.nan for value in values.tolist()])
            return NumericColumn(
                np.where(is_in_bounds, values, math.nan), unit, is_date=low >= MIN_DATE_SERIAL
            )
    return NumericColumn(values, unit)


def _infer_decimal_mark(
    region: TableRegion, column_index: int, parsed_numbers: dict[int, ParsedNumber]
) -> str:
    """Infer whether 1,234 is 1234 or 1.234: from the column, then the table, then the file's separator."""
    column = region.columns[column_index]
    implied = {number.implied_decimal_mark for number in parsed_numbers.values()} - {""}
    ambiguous_rows = [row for row, number in parsed_numbers.items() if number.is_ambiguous]
    if len(implied) == 1 or not ambiguous_rows:
        return implied.pop() if len(implied) == 1 else ""
    first_ambiguous = parsed_numbers[ambiguous_rows[0]]
    marks_used = {
        "," if parsed_numbers[row].get_value(",") ** 2 < parsed_numbers[row].get_value(".") ** 2 else "."
        for row in ambiguous_rows
    }
    separator_mark = {",": ".", ";": ","}.get(region.separator, "")
    magnitude_mark = column.infer_mark_from_magnitude(parsed_numbers.values())
    if not implied and len(marks_used) == 1:
        table_marks = region.decimal_marks
        if len(table_marks) == 1 and (
            table_marks == separator_mark
            or magnitude_mark in ("", table_marks)
            or (table_marks == "." and not separator_mark)
        ):
            return table_marks
        if table_marks != "," and (first_ambiguous.unit[:1] in ("$", "£") or separator_mark == "."):
            return "."
        if magnitude_mark and magnitude_mark == (separator_mark or "."):
            return magnitude_mark
        if (
            marks_used == {"."}
            and not separator_mark
            and not magnitude_mark
            and "," not in table_marks
            and "€" not in first_ambiguous.unit
        ):
            return "."
    text = str(column.get_cell(ambiguous_rows[0]))
    raise InputError(
        f"In {format_quoted(region.headers[column_index].name)}, "
        f"{region.format_location(ambiguous_rows[0])}, {describe_ambiguity(text, first_ambiguous)}. "
        "Store the column as numbers, or write it without thousands separators."
    )


def is_unit_compatible(unit: str, header: str) -> bool:
    """Return whether a number in `unit` is compatible with the unitless numbers under `header`."""
    header_units = find_header_units(header)
    if is_currency(unit):
        return (
            unit in header_units
            or not any(map(is_monetary_unit, header_units))
            or any(other.startswith(unit) for other in header_units)
        )
    return unit in header_units


def _resolve_unit(
    region: TableRegion, column_index: int, parsed_numbers: dict[int, ParsedNumber], values: FloatArray
) -> str:
    """Return the column's unit, or raise InputError if it mixes units."""
    column, header = region.columns[column_index], region.headers[column_index]
    counts = Counter(number.unit for number in parsed_numbers.values() if number.unit)
    if not counts:
        return ""
    unit = min(counts, key=lambda name: (-counts[name], name))
    example_row = next(row for row, number in parsed_numbers.items() if number.unit == unit)
    conflicting_rows = [row for row, number in parsed_numbers.items() if number.unit not in ("", unit)]
    unitless_rows = [
        row
        for row in column.find_rows(NUMBER, TEXT_NUMBER)
        if values[row] and not (row in parsed_numbers and parsed_numbers[row].unit)
    ]
    if unit == "%":
        max_fraction = max(
            1.0, 2 * max(abs(values[row]) for row, number in parsed_numbers.items() if number.unit)
        )
        conflicting_rows += [row for row in unitless_rows if abs(values[row]) > max_fraction]
    elif unit == FISCAL_YEAR:
        conflicting_rows += [row for row in unitless_rows if not 1900 <= values[row] <= 2100]
    elif not is_unit_compatible(unit, header.full_label):
        is_scaled = is_monetary_unit(unit) or unit in ("k", "m", "million", "billion")
        has_other_unit = bool(find_header_units(header.full_label))
        conflicting_rows += (
            unitless_rows if is_scaled or has_other_unit or len(unitless_rows) >= counts[unit] else []
        )
    if conflicting_rows:
        first, second = (
            f"{format_quoted(column.get_cell(row))} in {region.format_location(row)}"
            for row in sorted((example_row, conflicting_rows[0]))
        )
        raise InputError(
            f"{format_quoted(header.name)} mixes units: {first} and {second}. Put the column in one unit."
        )
    return unit


def _infer_date_order(region: TableRegion, column_index: int, dates: dict[int, ParsedDate]) -> str:
    """Return whether the "day" or the "month" is first, from the column or else from the whole table."""
    implied = {parsed_date.implied_order for parsed_date in dates.values()} - {""}
    ambiguous_row = next((row for row, parsed_date in dates.items() if parsed_date.is_ambiguous), None)
    if ambiguous_row is not None and not implied:
        texts = (
            str(column.get_cell(row)) for column in region.columns for row in column.find_rows(TEXT_DATE)
        )
        implied = {parsed_date.implied_order for text in texts if (parsed_date := parse_date_text(text))} - {
            ""
        }
    if ambiguous_row is None or len(implied) == 1:
        return min(implied, default="day")
    name, text = region.headers[column_index].name, region.columns[column_index].get_cell(ambiguous_row)
    raise InputError(
        f"In {format_quoted(name)}, {region.format_location(ambiguous_row)}, "
        f"{describe_date_ambiguity(str(text))}. "
        "Store the column as dates, or write them as 2024-01-31."
    )
