"""Read test data: programs with known costs on which to score a model."""

from dataclasses import replace

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.cases import read_cases
from xlcostml.tables.names import format_quoted
from xlcostml.tables.table import Cases, Driver, DriverMatrix, Table
from xlcostml.tables.types import FloatArray, Rows


def read_labeled_cases(cells: Rows, table: Table) -> tuple[Cases, FloatArray]:
    """Return the cases in `cells` and their costs, using the columns of `table`.

    Columns match by name under a header row. Without one, the cost is first, then the drivers in order.
    """
    drivers = table.rows.drivers
    # Only one row of the history is read, as the placeholder for an invalid cell.
    history = table.rows.take(table.history_indexes[:1])
    with_cost = DriverMatrix(
        (Driver(table.cost_name), *drivers.columns), np.column_stack([table.cost[:1], history.drivers.values])
    )
    cases = read_cases(
        cells, replace(table, rows=replace(history, drivers=with_cost), history_indexes=np.arange(1))
    )
    for error in cases.errors.values():
        raise error
    if not len(cases):
        raise InputError("test_data has no programs. Give rows with a cost and every driver.")
    values = cases.drivers.values
    if np.isnan(values[:, 0]).any():
        name = format_quoted(cases.names[int(np.isnan(values[:, 0]).argmax())])
        raise InputError(f"test_data has no cost for {name}. Fill it in, or remove that row.")
    is_new_level = cases.drivers.is_new_level
    without_cost = replace(
        cases.drivers,
        columns=drivers.columns,
        values=np.ascontiguousarray(values[:, 1:]),
        is_new_level=None if is_new_level is None else is_new_level[:, 1:],
    )
    return replace(cases, drivers=without_cost), values[:, 0]
