"""A small synthetic table, and helpers that read tables and inspect the result."""

import pytest

from xlcostml.errors import CellError
from xlcostml.tables.reader import read_table
from xlcostml.tables.table import ReadOptions

HEADER = ["Program", "Cost", "Mass", "Orbit"]
BODY = [
    ["Aqua", 120.0, 700.0, "LEO"],
    ["Terra", 340.0, 1100.0, "GEO"],
    ["Aura", 95.5, 450.0, "LEO"],
    ["Juno", 410.0, 1900.0, "GEO"],
    ["Dawn", 150.0, 820.0, "LEO"],
]
CLEAN = [HEADER, *BODY]
COSTS = [120.0, 340.0, 95.5, 410.0, 150.0]


def read_cells(cells, **options):
    return read_table(cells, ReadOptions(**options))


def get_read_error(cells, **options):
    with pytest.raises(CellError) as caught:
        read_cells(cells, **options)
    return caught.value


def replace_cell(row_index, column_index, cell, cells=CLEAN):
    rows = [list(row) for row in cells]
    rows[row_index][column_index] = cell
    return rows


def make_cost_table(header, cells):
    """Return a cost column and one other column, with `header` above `cells`."""
    return [["Cost", header], *([100.0 + i * i, cell] for i, cell in enumerate(cells))]


def get_driver_names(table):
    return [driver.name for driver in table.columns]


def get_driver_values(table, column_index=0):
    return table.get_history().drivers.values[:, column_index].tolist()


def get_excluded_names(table, axis):
    return [entry.name for entry in table.exclusions if entry.axis == axis]


def get_fit_inputs(table):
    """Return everything in `table` that a fit depends on."""
    history = table.get_history()
    columns = [(driver.name, driver.kind, driver.levels, driver.shift) for driver in table.columns]
    return table.cost_name, table.cost.tolist(), columns, history.drivers.values.tolist(), history.names
