"""Conversion of a table back to cells that a CML_ formula parses as the same table."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from xlcostml.errors import CellError
from xlcostml.fitting.options import MODEL_OPTIONS, Options, format_options, parse_options
from xlcostml.fitting.specs import build_read_options
from xlcostml.tables.lots.reader import LotOptions, LotTable, read_lots
from xlcostml.tables.names import find_name_matches
from xlcostml.tables.parsing.dates import serial_to_date
from xlcostml.tables.reader import read_table
from xlcostml.tables.table import Driver, Table
from xlcostml.workbooks.worksheet_writer import CellContent


@dataclass(frozen=True)
class DataSheetLayout:
    """The Data sheet's `cells`: a header, the cases, then the history, as name, cost, drivers and roles."""

    cells: list[list[CellContent]]
    # The table row of each sheet row. A case that could not be parsed has no values and is omitted.
    row_indexes: list[int]
    case_count: int
    # The header of each column that has a role, by the name of its option.
    role_headers: dict[str, str]

    @classmethod
    def from_table(cls, table: Table, estimated_indexes: Collection[int] = ()) -> "DataSheetLayout":
        """Return the layout of `table`. `estimated_indexes` are rows that a model estimated."""
        omitted_indexes = set(table.rows.errors) - set(estimated_indexes)
        case_indexes = [index for index in table.case_indexes.tolist() if index not in omitted_indexes]
        row_indexes, drivers = [*case_indexes, *table.history_indexes.tolist()], table.rows.drivers
        columns: dict[str, list[CellContent]] = {
            table.cost_name: [*["?"] * len(case_indexes), *table.cost.tolist()]
        }
        values = drivers.values[row_indexes]
        for sheet_row_index, row_index in enumerate(case_indexes):
            values[sheet_row_index, list(table.rows.driver_errors.get(row_index, ()))] = np.nan
        for driver, column in zip(table.columns, values.T.tolist(), strict=True):
            columns[driver.name] = [decode_driver_value(driver, value) for value in column]
        # A new category gets a wider interval than a blank, so its text is kept.
        sheet_indexes = {row_index: sheet_index for sheet_index, row_index in enumerate(case_indexes)}
        for cell in table.imputed_cells:
            if cell.text and cell.row_index in sheet_indexes:
                columns[cell.driver_name][sheet_indexes[cell.row_index]] = cell.text
        for (row_index, column_index), value in table.rows.uncertain_values.items():
            if row_index in sheet_indexes:
                columns[table.columns[column_index].name][sheet_indexes[row_index]] = value.text
        if drivers.descriptions is not None:
            columns[table.text_name] = [drivers.descriptions[index] for index in row_indexes]
        if isinstance(table.lots, Table):
            # The cases come first here, so quantities alone would no longer give the unit numbers.
            lot_rows = table.lots.rows
            units = lot_rows.drivers.values.copy()
            units[list(lot_rows.errors)] = np.nan
            for driver, column in zip(table.lots.columns, units[row_indexes].T.tolist(), strict=True):
                columns.setdefault(driver.name, [decode_driver_value(driver, value) for value in column])
        role_headers = {}
        if table.time_column and drivers.time is not None:
            role_headers["time"] = table.time_column.name
            times = [decode_driver_value(table.time_column, time) for time in drivers.time[row_indexes]]
            columns.setdefault(table.time_column.name, [*times])
        for option, header, cells in _iterate_role_columns(table):
            role_headers[option] = _make_unique_header(header, list(columns))
            columns[role_headers[option]] = [*[None] * len(case_indexes), *cells]
        if drivers.weights is not None:
            case_weights = drivers.weights[case_indexes].tolist()
            columns[role_headers["weights"]][: len(case_indexes)] = [
                None if math.isnan(weight) else weight for weight in case_weights
            ]
        # The reader treats numbers as row names only under a header such as ID.
        preferred_header = (
            "ID" if any(map(str.isdigit, table.rows.names[:100])) else table.name_column_header or "Name"
        )
        if find_name_matches(preferred_header, list(role_headers.values())):
            preferred_header = "Name"
        names_header = _make_unique_header(preferred_header, list(columns))
        columns = {names_header: [table.rows.names[index] for index in row_indexes], **columns}
        return cls(
            [[*columns], *map(list, zip(*columns.values(), strict=True))],
            row_indexes,
            len(case_indexes),
            role_headers,
        )


def _iterate_role_columns(table: Table) -> Iterator[tuple[str, str, Sequence[CellContent]]]:
    """Yield the option name, header and history cells of the weights, group and test columns of `table`."""
    metadata = table.metadata
    if metadata.weights is not None:
        yield "weights", table.weights_name, metadata.weights.tolist()
    if table.group_name and metadata.groups is not None:
        yield "group", table.group_name, [table.group_labels[code] or None for code in metadata.groups]
    if metadata.is_test is not None:
        yield "test", "Test", ["test" if is_test else "train" for is_test in metadata.is_test]


def find_table_options(table: Table, layout: DataSheetLayout) -> tuple[Options, bool]:
    """Return the fewest options with which a formula parses `layout` as `table`, and whether it does."""
    implied_options = {
        "text": table.text_name,
        "group": "" if table.metadata.groups is None else "none",
        "missing": "impute" if table.imputed_cells else "",
    }
    minimal_options: Options = {"cost": table.cost_name}
    minimal_options |= {
        name: value for name, value in (implied_options | layout.role_headers).items() if value
    }
    if _check_round_trip(table, layout, minimal_options):
        return minimal_options, True
    column_options = {
        "drivers": tuple(driver.name for driver in table.columns) or ("none",),
        "categories": tuple(driver.name for driver in table.columns if driver.kind == "category"),
    }
    full_options = minimal_options | {name: value for name, value in column_options.items() if value}
    return full_options, _check_round_trip(table, layout, full_options)


def _check_round_trip(table: Table, layout: DataSheetLayout, options: Options) -> bool:
    header, *rows = cells = cast("list[list[Any]]", [list(row) for row in layout.cells])
    date_names = {
        driver.name for driver in (*table.columns, table.time_column) if driver and driver.kind == "date"
    }
    for column_index in map(header.index, date_names):
        for row in (row for row in rows if isinstance(row[column_index], float)):
            row[column_index] = serial_to_date(row[column_index])
    try:
        read_options = build_read_options(parse_options(format_options(options), MODEL_OPTIONS))
        parsed_table = (
            read_lots(cells, read_options, LotOptions(table.basis, reads_rate=len(table.columns) > 2))
            if isinstance(table, LotTable)
            else read_table(cells, read_options)
        )
    except CellError:
        return False
    actual_drivers, expected_drivers = (
        [replace(driver, unit="") for driver in source.columns] for source in (parsed_table, table)
    )
    return (
        actual_drivers == expected_drivers
        and np.array_equal(parsed_table.cost, table.cost)
        and parsed_table.metadata.compute_fingerprint() == table.metadata.compute_fingerprint()
    )


def decode_driver_value(driver: Driver, value: float) -> str | float | bool | None:
    """Return the cell value for the encoded `value` of `driver`: a number, level, boolean or blank."""
    if math.isnan(value):
        return None
    if driver.kind != "category":
        return float(value)
    level = driver.levels[int(value)]
    return level == "TRUE" if driver.levels == ("FALSE", "TRUE") else level


def _make_unique_header(name: str, existing_headers: list[str]) -> str:
    return (
        _make_unique_header(f"Row {name.lower()}", existing_headers)
        if find_name_matches(name, existing_headers)
        else name
    )
