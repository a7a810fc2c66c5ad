"""Read the cases in `x` and match their columns to a table's drivers by name or by position."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest

import numpy as np

from xlcostml.errors import CellError, InputError
from xlcostml.tables.case_values import find_new_levels, read_case_description, read_case_value
from xlcostml.tables.detection.headers import find_matching_columns, is_units_row, read_headers
from xlcostml.tables.grid import is_blank_row, measure_used_width
from xlcostml.tables.limits import require_row_limit, require_size_limit
from xlcostml.tables.names import format_quoted, format_quoted_list, normalize_name
from xlcostml.tables.parsing.cells import BLANK, PLACEHOLDER, WORD, format_cell_text, parse_cell
from xlcostml.tables.parsing.numbers import parse_number_text
from xlcostml.tables.parsing.uncertain import parse_uncertain_text
from xlcostml.tables.parsing.units import find_header_units
from xlcostml.tables.table import Cases, Driver, DriverMatrix, Table
from xlcostml.tables.types import Cell, FloatArray, Rows

_MAX_HEADER_SEARCH_ROWS = 6
# More trailing blank rows than this indicate a whole-column reference, not blank cases.
_MAX_TRAILING_BLANK_CASES = 1000


def read_cases(cells: Rows, table: Table) -> Cases:
    """Read one case from each row of `cells` below any header, using the drivers of `table`.

    An invalid case is recorded in `Cases.errors`. A range of the wrong shape raises InputError.
    """
    drivers = table.columns
    expected_names = [driver.name for driver in drivers]
    text_index = len(drivers) - table.driver_count_after_text
    if table.text_name:
        expected_names.insert(text_index, table.text_name)
    rows, names, role_cells = _align_columns(_trim_trailing_blank_rows(cells), expected_names, table)
    descriptions = []
    values, errors, driver_errors, uncertain_values = [], {}, {}, {}
    for case_index, row in enumerate(rows):
        if table.text_name:
            row = list(row)
            descriptions.append("")
            try:
                descriptions[-1] = read_case_description(row.pop(text_index), table.text_name, case_index)
            except CellError as error:
                errors[case_index] = error.with_traceback(None)
        try:
            values.append(
                [
                    read_case_value(cell, driver, case_index, table.decimal_mark)
                    for cell, driver in zip(row, drivers, strict=True)
                ]
            )
        except CellError:
            row_values, cell_errors = _read_incomplete_case(row, case_index, table)
            values.append(row_values)
            if cell_errors and case_index not in errors:
                errors[case_index], driver_errors[case_index] = next(iter(cell_errors.values())), cell_errors
        if str in map(type, row) and (case_index in driver_errors or case_index not in errors):
            for j, cell in enumerate(row):
                is_number = drivers[j].kind != "category" and j not in driver_errors.get(case_index, ())
                if is_number and isinstance(cell, str) and (uncertain := parse_uncertain_text(cell)):
                    uncertain_values[case_index, j] = uncertain
    texts = tuple(descriptions) if table.text_name else None
    case_names = tuple(
        names[case_index] if names and names[case_index] else f"Case {case_index + 1}"
        for case_index in range(len(rows))
    )
    matrix = np.array(values, np.float64)
    time = _read_role(table.time_column, matrix, role_cells, table) if table.time_column else None
    weights = (
        _read_role(Driver(table.weights_name), matrix, role_cells, table) if table.weights_name else None
    )
    if weights is not None:
        weights[weights <= 0] = np.nan
    text_offsets = [bool(table.text_name) and j >= text_index for j in range(len(drivers))]
    is_new_level = find_new_levels(matrix, drivers, lambda row, j: rows[row][j + text_offsets[j]])
    return Cases(
        case_names,
        DriverMatrix(drivers, matrix, texts, time, is_new_level, weights),
        errors,
        driver_errors,
        uncertain_values,
    )


def _read_incomplete_case(
    row: Sequence[Cell], case_index: int, table: Table
) -> tuple[list[float], dict[int, CellError]]:
    """Return the values of `row`, NaN where imputed, and the errors of its cells by driver index."""
    imputes = table.imputes_missing and any(parse_cell(cell)[0] not in (BLANK, PLACEHOLDER) for cell in row)
    values, errors = [], {}
    for j, (cell, driver) in enumerate(zip(row, table.columns, strict=True)):
        try:
            values.append(read_case_value(cell, driver, case_index, table.decimal_mark, imputes=imputes))
        except CellError as error:
            values.append(table.rows.drivers.values[table.history_indexes[0], j])
            errors[j] = error.with_traceback(None)
    return values, errors


def _read_role(column: Driver, values: FloatArray, cells: dict[str, list[Cell]], table: Table) -> FloatArray:
    """Return each case's time or weight, from its driver `values` or else from `cells`; NaN if unknown."""
    if column in table.columns:
        return values[:, table.columns.index(column)].copy()
    numbers = np.full(len(values), np.nan)
    for case_index, cell in enumerate(cells.get(column.name, ())):
        with suppress(CellError):
            numbers[case_index] = read_case_value(cell, column, case_index, table.decimal_mark)
    return numbers


def _trim_trailing_blank_rows(cells: Rows) -> Rows:
    if len(cells) > _MAX_TRAILING_BLANK_CASES:
        end = len(cells)
        blank_row = cells[-1] if is_blank_row(cells[-1]) else None
        while end and (cells[end - 1] == blank_row or is_blank_row(cells[end - 1])):
            end -= 1
        cells = cells[: max(end, 1)] if len(cells) - end > _MAX_TRAILING_BLANK_CASES else cells
        require_row_limit(len(cells))
        require_size_limit(len(cells), len(cells[0]))
    if not len(cells) or not any(map(len, cells)):
        raise InputError("x is empty. Select the drivers of the cases to estimate.")
    return cells


def _align_columns(
    cells: Rows, expected_names: list[str], table: Table
) -> tuple[Rows, list[str], dict[str, list[Cell]]]:
    """Return the rows with cells ordered as `expected_names`, any case names, and time and weight cells."""
    width, keys = max(map(len, cells)), {normalize_name(name) for name in expected_names}
    if len(cells) > 1 or any(isinstance(cell, str) and normalize_name(cell) in keys for cell in cells[0]):
        row_match_counts = [_count_driver_names(row, keys, table) for row in cells[:_MAX_HEADER_SEARCH_ROWS]]
        column_match_count = _count_driver_names(
            [row[0] for row in cells[: len(keys) + 50] if row], keys, table
        )
        if column_match_count > max(row_match_counts) and width > 1:
            return _align_by_name(list(zip_longest(*cells)), 0, expected_names, table)
        if max(row_match_counts):
            return _align_by_name(cells, row_match_counts.index(max(row_match_counts)), expected_names, table)
        if len(cells) > 1 and _is_unmatched_header(cells[0], table):
            return _align_by_name(cells, 0, expected_names, table)
    if not expected_names:
        return [()] * len(cells), [], {}
    if table.has_reordered_drivers:
        raise InputError(
            "x has no headers, and drivers= lists the drivers in another order than the table's, which is "
            f"{format_quoted_list(expected_names)}. Include a header row in x, or use that order in drivers=."
        )
    if width == len(expected_names):
        return [row if len(row) == width else [*row, *[None] * (width - len(row))] for row in cells], [], {}
    if width == 1 and len(cells) == len(expected_names):
        return [[row[0] if row else None for row in cells]], [], {}
    raise InputError(
        f"x has {width} column{'s' * (width != 1)}, "
        f"but the model needs {len(expected_names)}: {format_quoted_list(expected_names)}. "
        "Give them in that order, or include a header row."
    )


def _count_driver_names(row: Sequence[Cell], keys: set[str], table: Table) -> int:
    """Count the cells of `row` that name a driver.

    A category level is not a name, and numeric headers count only if every driver is matched.
    """
    matched_cells = {
        key: cell
        for cell in row
        if cell is not None and (key := normalize_name(format_cell_text(parse_cell(cell)[1]))) in keys
    }
    if not matched_cells:
        return 0
    if len(matched_cells) < len(keys) and not any(
        parse_cell(cell)[0] == WORD for cell in matched_cells.values()
    ):
        return 0
    is_level = len(matched_cells) == 1 and any(
        normalize_name(level) in matched_cells for driver in table.columns for level in driver.levels
    )
    return 0 if is_level else len(matched_cells)


def _is_unmatched_header(row: Sequence[Cell], table: Table) -> bool:
    """Return whether `row` is all text and cannot be a case, as when the headers are misspelled."""
    if not all(isinstance(cell, str) and parse_cell(cell)[0] == WORD for cell in row):
        return False
    numeric_driver_count = sum(driver.kind not in ("category", "flag") for driver in table.columns)
    has_numbers = any(parse_number_text(str(cell)) or parse_uncertain_text(str(cell)) for cell in row)
    return not has_numbers and (
        numeric_driver_count > 1
        or (numeric_driver_count == 1 and len(row) > 1)
        or not (table.columns or table.text_name)
    )


def _align_by_name(
    cells: Rows, header_index: int, expected_names: list[str], table: Table
) -> tuple[Rows, list[str], dict[str, list[Cell]]]:
    """Order the columns as `expected_names`, using the header row at `header_index`."""
    width = measure_used_width(cells[: header_index + 1])
    require_size_limit(len(cells), width)
    rows = [[*row[:width], *[None] * (width - len(row))] for row in cells]
    parsed_rows = [[parse_cell(cell)[1] for cell in row] for row in rows[: header_index + 3]]
    body_start = header_index + 1
    if (
        len(parsed_rows) > body_start + 1
        and any(parsed_rows[body_start])
        and is_units_row(parsed_rows[body_start])
        and _is_non_case_row(parsed_rows[body_start], table)
    ):
        body_start += 1
    headers = read_headers(parsed_rows[max(0, header_index - 1) : body_start], range(width))
    column_indexes = []
    for name in expected_names:
        matches = find_matching_columns(name, headers)
        if not matches:
            actual_names = format_quoted_list([header.label for header in headers if header.label])
            raise InputError(
                f"x has no column headed {format_quoted(name)}; it has {actual_names}. "
                "Add it, or correct its header."
            )
        duplicates = [
            j
            for j, header in enumerate(headers)
            if normalize_name(header.label) == normalize_name(name) and header.name not in expected_names
        ]
        if len({*matches, *duplicates}) > 1:
            raise InputError(f"x has more than one column headed {format_quoted(name)}. Keep one.")
        column_indexes.append(matches[0])
    for driver in table.columns:
        _require_same_unit(driver, headers[column_indexes[expected_names.index(driver.name)]].unit)
    if body_start == len(rows):
        raise InputError("x has a header but no case under it. Select the cases too.")
    name_columns = find_matching_columns(table.name_column_header, headers)
    names = (
        [format_cell_text(parse_cell(row[name_columns[0]])[1]) for row in rows[body_start:]]
        if name_columns
        else []
    )
    role_cells = {
        name: [row[j] for row in rows[body_start:]]
        for name in (table.weights_name, table.time_column.name if table.time_column else "")
        for j in (find_matching_columns(name, headers)[:1] if name else ())
    }
    return [[row[j] for j in column_indexes] for row in rows[body_start:]], names, role_cells


def _is_non_case_row(row: Sequence[Cell], table: Table) -> bool:
    """Return whether `row` contains text but no category level of `table`."""
    levels = {normalize_name(level) for driver in table.columns for level in driver.levels}
    return any(parse_cell(cell)[0] == WORD for cell in row) and levels.isdisjoint(
        normalize_name(format_cell_text(cell)) for cell in row
    )


def _require_same_unit(driver: Driver, label: str) -> None:
    actual_units = find_header_units(label)
    expected_units = find_header_units(f"{driver.name} ({driver.unit})")
    if actual_units and expected_units and actual_units.isdisjoint(expected_units):
        raise InputError(
            f"x gives {format_quoted(driver.name)} in {label}, unlike the data. Use the data's unit."
        )
