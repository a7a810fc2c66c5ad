"""Read cases for a published equation, whose text does not give its drivers' types or every category."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.case_values import read_case_description
from xlcostml.tables.cases import read_cases
from xlcostml.tables.categories import normalize_level
from xlcostml.tables.cell_errors import make_invalid_cell_error
from xlcostml.tables.detection.driver_kinds import MIN_INFERRED_DATE_SERIAL, infer_numeric_driver
from xlcostml.tables.names import format_quoted, format_quoted_list, normalize_name
from xlcostml.tables.parsing.tokens import extract_terms
from xlcostml.tables.table import Cases, Driver, DriverMatrix, Table
from xlcostml.tables.types import Cell, FloatArray, Rows

KEYWORD_PREFIX = "mentions "
NO_DATA_ERROR = InputError("A published equation has no rows of its own. Give its drivers as x.")


@dataclass(frozen=True, eq=False)
class PublishedTable(Table):
    """The drivers of a published equation. It has no costs, and its one row is a placeholder."""


def build_placeholder_rows(drivers: Sequence[Driver]) -> Cases:
    """Return the one row that `read_cases` substitutes for invalid cells. It has no estimate."""
    return Cases(("",), DriverMatrix(tuple(drivers), np.zeros((1, len(drivers)))), {0: NO_DATA_ERROR})


def read_published_cases(cells: Rows, table: Table) -> Cases:
    """Read `cells` as the drivers of `table`. A category that the equation does not name is level 0."""
    cells = _append_keyword_columns(cells, table.columns)
    # Likely misspellings are read as extra levels, which shows the rows that have them.
    drivers = table.columns
    misspellings = [_find_misspellings(cells, driver) for driver in drivers]
    extended = [
        replace(d, levels=(*d.levels, *texts)) for d, texts in zip(drivers, misspellings, strict=True)
    ]
    table = replace(table, rows=build_placeholder_rows(extended))
    cases = _read_as_kind(cells, table, "number")
    values, driver_errors, is_new_level = (
        cases.drivers.values,
        cases.driver_errors,
        cases.drivers.is_new_level,
    )
    # A cell that is not a number may be yes or no, a fiscal year or a date.
    for kind in ("flag", "year", "date") if driver_errors else ():
        alternative = _read_as_kind(cells, table, kind)
        for row, cell_errors in driver_errors.items():
            for index in cell_errors.keys() - alternative.driver_errors.get(row, {}).keys():
                values[row, index] = alternative.drivers.values[row, index]
                del cell_errors[index]
    if is_new_level is not None:
        values[is_new_level] = 0
    for row, index in np.argwhere(np.isnan(values)).tolist():
        error = make_invalid_cell_error(table.columns[index].name, None, f"case {row + 1}")
        driver_errors.setdefault(row, {})[index], values[row, index] = error, 0
    for index, (driver, levels_by_text) in enumerate(zip(drivers, misspellings, strict=True)):
        for code, (text, level) in enumerate(levels_by_text.items(), len(driver.levels)):
            for row in np.flatnonzero(values[:, index] == code).tolist():
                values[row, index] = 0
                driver_errors.setdefault(row, {})[index] = InputError(
                    f"{format_quoted(driver.name)} is {format_quoted(text)} in case {row + 1}. Did you mean "
                    f"{format_quoted(level)}? For the base category, enter {format_quoted(driver.levels[0])}."
                )
    errors = {row: cell_errors[min(cell_errors)] for row, cell_errors in driver_errors.items() if cell_errors}
    return Cases(cases.names, DriverMatrix(drivers, values), errors, {}, cases.uncertain_values)


def read_published_test_data(cells: Rows, table: Table) -> tuple[Cases, FloatArray]:
    """Return the cases in `cells`, and their costs from the column headed as the cost of `table`."""
    columns = (Driver(table.cost_name, shift=0.0), *table.columns)
    cases = read_published_cases(cells, replace(table, rows=build_placeholder_rows(columns)))
    for error in cases.errors.values():
        raise error
    values = cases.drivers.values
    return Cases(cases.names, DriverMatrix(table.columns, values[:, 1:])), values[:, 0]


def _find_misspellings(cells: Rows, driver: Driver) -> dict[str, str]:
    """Map each text in `cells` that is one typing error from a named level of `driver` to that level."""
    known_keys = set(map(normalize_level, driver.levels))
    texts = {normalize_level(c): c for row in cells for c in row if isinstance(c, str)} if known_keys else {}
    return {
        text: level
        for level in driver.levels[1:]
        # "Block 1" and "Type A" differ from their neighbors by one character.
        if not re.search(r"\d|[\s_-]\w{1,3}$", level)
        for key, text in texts.items()
        if key not in known_keys
        and len(key) < 2 * len(level)
        and _is_typing_error(key, normalize_level(level))
    }


def _is_typing_error(text: str, word: str) -> bool:
    """Return whether `text` swaps two adjacent letters of `word`, or has one edit if `word` is long."""
    typed, expected = text, word
    while typed and expected and typed[0] == expected[0]:
        typed, expected = typed[1:], expected[1:]
    while typed and expected and typed[-1] == expected[-1]:
        typed, expected = typed[:-1], expected[:-1]
    is_swap = len(typed) == 2 and typed == expected[::-1]
    return is_swap or (len(word) >= 5 and max(len(typed), len(expected)) == 1)


def _read_as_kind(cells: Rows, table: Table, kind: str) -> Cases:
    """Read `cells`, with NaN for blanks and unknown categories, and with `kind` for each driver it suits."""

    def convert_driver(driver: Driver) -> Driver:
        if driver.kind == "category" or driver.shift is not None or kind == "number":
            return driver
        if kind == "flag":
            return driver if driver.origin else replace(driver, kind="flag")
        # An origin shows whether a calendar driver counts years or days.
        example = driver.origin or (2000 if kind == "year" else MIN_INFERRED_DATE_SERIAL)
        inferred_kind = infer_numeric_driver(driver.name, np.full(5, float(example))).kind
        is_date = kind == "date" and driver.origin >= MIN_INFERRED_DATE_SERIAL
        return replace(driver, kind="date" if is_date else inferred_kind)

    rows = build_placeholder_rows(list(map(convert_driver, table.columns)))
    requires_headers = len(table.columns) > 1
    try:
        return read_cases(
            cells, replace(table, rows=rows, imputes_missing=True, has_reordered_drivers=requires_headers)
        )
    except InputError as error:
        if not error.reason.startswith("x has no headers"):
            raise
        names = format_quoted_list([driver.name for driver in table.columns])
        raise InputError(f"x has no headers. Include a header row with the equation's {names}.") from None


def _append_keyword_columns(cells: Rows, drivers: Sequence[Driver]) -> Rows:
    """Add a column for each keyword in `drivers` that `cells` lacks, from its column with the most words."""
    keywords = [driver.name for driver in drivers if driver.name.startswith(KEYWORD_PREFIX)]
    if not keywords or len(cells) < 2:
        return cells
    width, driver_keys = len(cells[0]), {normalize_name(driver.name) for driver in drivers}
    header, *body = ([*row[:width], *[None] * (width - len(row))] for row in cells)
    header_keys = [normalize_name(str(cell)) for cell in header]
    word_counts = {
        index: sum(len(cell.split()) for row in body if isinstance(cell := row[index], str))
        for index, key in enumerate(header_keys)
        if key not in driver_keys
    }
    if not any(word_counts.values()):
        return cells
    text_index = max(word_counts, key=word_counts.__getitem__)
    keywords = [name for name in keywords if normalize_name(name) not in header_keys]
    # The last term of a two-word keyword is its bigram.
    keys = [[name, *extract_terms(name.removeprefix(KEYWORD_PREFIX))][-1] for name in keywords]
    rows: list[list[Cell]] = [[*header, *keywords]]
    for index, row in enumerate(body):
        terms = extract_terms(read_case_description(row[text_index], str(header[text_index]), index))
        rows.append([*row, *(float(key in terms) for key in keys)])
    return rows
