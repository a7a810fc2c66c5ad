"""Read the lots to estimate in `x`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from xlcostml.errors import CellError, InputError
from xlcostml.tables.case_values import read_case_value
from xlcostml.tables.cases import read_cases
from xlcostml.tables.lots.headers import LotRole, classify_lot_header
from xlcostml.tables.lots.reader import LotTable
from xlcostml.tables.names import format_quoted, normalize_name
from xlcostml.tables.parsing.uncertain import parse_uncertain_text
from xlcostml.tables.table import Cases, Driver, DriverMatrix, Table
from xlcostml.tables.types import Cell, Rows

# If at least this many quantities equal the first ones of the data, they are those lots and not new ones.
MIN_MATCHED_ROWS = 3


def read_any_cases(cells: Rows, table: Table) -> Cases:
    """Extend `read_cases` to a LotTable, and to a table whose `lots` are set."""
    cases = read_cases(normalize_lot_cells(cells, table), table)
    if isinstance(table.lots, LotTable):
        return replace(cases, lots=_convert_to_lots(cases, cells, table.lots))
    return cases


def normalize_lot_cells(cells: Rows, table: Table, leading_count: int = 0) -> Rows:
    """Return `cells` with a first and a last unit if `table` is a LotTable, and otherwise unchanged.

    Under a header, the lots may take any layout that data may; quantities alone follow the last past lot.
    Without one, `leading_count` columns come first, and a table of single units accepts one unit number.
    """
    if not isinstance(table, LotTable) or not len(cells):
        return cells
    roles_by_name = {normalize_name(name): role for role, name in table.source_headers.items()}
    indexes: dict[LotRole | None, int] = {}
    for index, cell in enumerate(cells[0]):
        if isinstance(cell, str):
            indexes.setdefault(roles_by_name.get(normalize_name(cell)) or classify_lot_header(cell), index)
    first_index = indexes.get(LotRole.FIRST)
    last_index = indexes.get(LotRole.LAST, indexes.get(LotRole.CUMULATIVE))
    quantity_index = indexes.get(LotRole.QUANTITY)
    if first_index is None and last_index is None and quantity_index is None:
        first_index = last_index = indexes.get(LotRole.UNIT)
    if quantity_index is None and (first_index is None or last_index is None):
        has_unit_only = (
            LotRole.UNIT in table.source_headers and len(cells[0]) == len(table.columns) - 1 + leading_count
        )
        return (
            [[*row[: leading_count + 1], *row[leading_count:]] for row in cells] if has_unit_only else cells
        )
    width = len(cells[0])
    body: list[list[Cell]] = [[*row[:width], *[None] * (width - len(row))] for row in cells[1:]]
    if first_index is not None and last_index is not None:
        units = [[row[first_index], row[last_index]] for row in body]
    else:
        units = _derive_units(body, table, first_index, last_index, quantity_index or 0)
    names = [driver.name for driver in table.columns]
    replaced_indexes = {first_index, last_index, quantity_index}
    if len(names) > 2 and LotRole.RATE in indexes:
        replaced_indexes.add(indexes[LotRole.RATE])
        units = [[*lot, row[indexes[LotRole.RATE]]] for lot, row in zip(units, body, strict=True)]
    else:
        names = names[:2]
    header: list[Cell] = list(names)
    return [
        [*lot, *(cell for index, cell in enumerate(row) if index not in replaced_indexes)]
        for lot, row in zip([header, *units], [list(cells[0]), *body], strict=True)
    ]


def _convert_to_lots(cases: Cases, cells: Rows, table: LotTable) -> Cases:
    """Return the lots of `cases`, which were read from `cells` with other drivers than those of `table`."""
    headers = [driver.name for driver in cases.drivers.columns]
    has_source_columns = set(table.source_headers.values()) <= set(headers)
    has_header = len(cells) > len(cases)
    if has_source_columns and not (has_header and len(cells) == len(cases) + 1):
        rows: list[list[Cell]] = cases.drivers.values.tolist()
        for row, error in cases.errors.items():
            rows[row] = [error.copy()] * len(headers)
        cells = [headers, *rows]
    elif not has_header:
        cells = []
    try:
        lots = read_cases(normalize_lot_cells(cells, table), table)
    except CellError:
        lots = None
    if lots is not None and len(lots) == len(cases):
        return replace(lots, names=cases.names)
    error = InputError('x has no unit numbers. Add the columns "First unit" and "Last unit", under headers.')
    drivers = DriverMatrix(table.columns, np.ones((len(cases), len(table.columns))))
    return Cases(cases.names, drivers, dict.fromkeys(range(len(cases)), error))


def _derive_units(
    rows: Sequence[Sequence[Cell]],
    table: LotTable,
    first_index: int | None,
    last_index: int | None,
    quantity_index: int,
) -> list[list[Cell]]:
    """Return the first and last unit of `rows` from their quantities; both are an error if invalid."""

    def read_number(case_index: int, column_index: int, name: str) -> float:
        cell = rows[case_index][column_index]
        value = read_case_value(cell, Driver(name), case_index, table.decimal_mark)
        if value < 1 or value % 1 or (isinstance(cell, str) and parse_uncertain_text(cell)):
            raise InputError(
                f"The {name} of case {case_index + 1} is {format_quoted(cell)}. Enter a whole number of 1 "
                'or more. For an uncertain lot, give "First unit" and "Last unit".'
            )
        return value

    own_lots = table.rows.drivers.values[: len(rows), :2]
    if first_index is None and last_index is None and len(rows) >= min(MIN_MATCHED_ROWS, len(table.rows)):
        own_quantities = (own_lots[:, 1] - own_lots[:, 0] + 1).tolist()
        if len(rows) > 1 and [row[quantity_index] for row in rows] == own_quantities:
            return list(own_lots.tolist())
    next_unit = float(table.rows.drivers.values[table.history_indexes, 1].max()) + 1
    units: list[list[Cell]] = []
    for case_index in range(len(rows)):
        try:
            quantity = read_number(case_index, quantity_index, LotRole.QUANTITY)
            if first_index is not None:
                next_unit = read_number(case_index, first_index, LotRole.FIRST)
            elif last_index is not None:
                next_unit = read_number(case_index, last_index, LotRole.LAST) - quantity + 1
            units.append([next_unit, next_unit + quantity - 1])
            next_unit += quantity
        except CellError as failure:
            error = failure.copy()
            if first_index is None and last_index is None:
                # The later lots' unit numbers depend on this quantity.
                return units + [[error, error]] * (len(rows) - case_index)
            units.append([error, error])
    return units
