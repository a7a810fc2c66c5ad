"""Read pandas objects with the same rules as cells. This module never imports pandas."""

import sys
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.case_values import find_new_levels, read_case_value
from xlcostml.tables.detection.driver_kinds import infer_numeric_driver
from xlcostml.tables.detection.headers import Header
from xlcostml.tables.detection.roles import ColumnRoles
from xlcostml.tables.grid import MAX_FAST_PATH_MAGNITUDE, SheetRows, read_column
from xlcostml.tables.names import format_quoted_list
from xlcostml.tables.parsing.cells import parse_cell
from xlcostml.tables.reader import TableReader
from xlcostml.tables.region import TableRegion
from xlcostml.tables.table import Driver, DriverMatrix, ReadOptions
from xlcostml.tables.types import Cell, FloatArray

# With missing="drop" the reader records an error for each incomplete row, and does not suggest an option
# that estimators lack.
_DRIVERS_ONLY_OPTIONS = ReadOptions(needs_cost=False, missing="drop")
_BUILTIN_CELL_TYPES = frozenset((float, int, str, bool, type(None)))


@dataclass(frozen=True)
class DriverSchema:
    """How the training drivers were read, so that new cases are read in the same way."""

    columns: tuple[Driver, ...]
    decimal_mark: str = ""
    imputes_missing: bool = False


def is_dataframe(value: object) -> bool:
    """Return whether `value` is a pandas DataFrame."""
    return _is_pandas_instance(value, "DataFrame")


def convert_pandas_to_rows(value: Any) -> Any:
    """Convert a DataFrame or a Series to rows of cells. Return any other `value` unchanged.

    The column labels, or the name of a Series, become the header; pandas' default labels 0, 1, 2 do not.
    A Series is one column. The index is ignored.
    """
    if _is_pandas_instance(value, "Series"):
        header: list[list[Cell]] = [[value.name]] if isinstance(value.name, str) else []
        return [*header, *([cell] for cell in _convert_to_cells(value))] or [[]]
    if not is_dataframe(value):
        return value
    labels = value.columns
    has_default_labels = labels.tolist() == list(range(len(labels)))
    header = (
        []
        if has_default_labels
        else [_convert_to_cells(labels.get_level_values(level)) for level in range(labels.nlevels)]
    )
    columns = [_convert_to_cells(column) for _, column in value.items()]
    return [*header, *map(list, zip(*columns, strict=True))] or [[]]


def read_training_drivers(
    data: Any, missing: Literal["error", "impute"] = "error"
) -> tuple[DriverMatrix, DriverSchema]:
    """Read every column of `data`, a DataFrame or a validated 2-D float array, as a driver.

    No row or column is excluded: a missing value raises CellError, or is NaN if `missing` is "impute".
    """
    if not is_dataframe(data):
        columns = tuple(infer_numeric_driver(f"x{index + 1}", values) for index, values in enumerate(data.T))
        return DriverMatrix(columns, np.ascontiguousarray(data)), DriverSchema(
            columns, "", missing == "impute"
        )
    if data.empty:
        raise InputError(f"X has shape {data.shape}, but it needs at least one row and one column.")
    roles = ColumnRoles(
        cost_index=None,
        text_index=None,
        test_index=None,
        category_indexes=frozenset(
            index for index, dtype in enumerate(data.dtypes) if dtype.name == "category"
        ),
        driver_indexes=list(range(data.shape[1])),
    )
    options = (
        replace(_DRIVERS_ONLY_OPTIONS, missing="impute") if missing == "impute" else _DRIVERS_ONLY_OPTIONS
    )
    table = TableReader(_make_region(data), roles, options).read()
    for error in table.rows.errors.values():
        raise error
    return table.rows.drivers, DriverSchema(table.columns, table.decimal_mark, table.imputes_missing)


def read_case_drivers(data: Any, schema: DriverSchema) -> DriverMatrix:
    """Read the columns of `data`, a DataFrame or a validated 2-D float array, as the drivers of `schema`.

    Columns match by position. A missing value or an unknown category raises CellError, unless `schema`
    imputes it: it is then NaN.
    """
    if data.shape[1] != len(schema.columns):
        names = format_quoted_list([driver.name for driver in schema.columns])
        raise InputError(f"X has shape {data.shape}, but the model needs one column for each of {names}.")
    if not is_dataframe(data):
        return DriverMatrix(schema.columns, data)
    values = np.empty(data.shape)
    for index, (driver, (_, column)) in enumerate(zip(schema.columns, data.items(), strict=True)):
        values[:, index] = _read_case_column(column, driver, schema)
    is_new_level = find_new_levels(
        values, schema.columns, lambda row, j: _convert_to_cells(data.iloc[row : row + 1, j])[0]
    )
    return DriverMatrix(schema.columns, values, is_new_level=is_new_level)


def _is_pandas_instance(value: object, class_name: str) -> bool:
    # A pandas object cannot exist before pandas is imported, and importing it would slow down start-up.
    pandas_class = getattr(sys.modules.get("pandas"), class_name, None)
    return pandas_class is not None and isinstance(value, pandas_class)


def _convert_to_cells(column: Any) -> list[Cell]:
    """Return the values of a Series or an Index as plain cells, with None for each missing value."""
    cells: list[Any] = column.tolist()
    for index in np.flatnonzero(column.isna()).tolist():
        cells[index] = None
    if _BUILTIN_CELL_TYPES.issuperset(map(type, cells)):
        return cells
    return [cell if type(cell) in _BUILTIN_CELL_TYPES else _convert_scalar(cell) for cell in cells]


def _convert_scalar(value: Any) -> Cell:
    if _is_pandas_instance(value, "Period"):
        value = value.start_time
    if isinstance(value, datetime):
        # Excel has no time zones, so the local time is kept.
        return datetime.combine(value.date(), value.time())
    return parse_cell(value)[1]


def _make_region(frame: Any) -> TableRegion:
    """Return all of `frame` as a region, without layout detection."""
    return TableRegion(
        columns=[
            read_column(index, _convert_to_cells(column)) for index, (_, column) in enumerate(frame.items())
        ],
        headers=[Header(name, name) for name in map(str, frame.columns)],
        source_row_indexes=np.arange(len(frame)),
        header_row_indexes=[],
        detached_columns=frozenset(),
        exclusions=[],
        source=SheetRows(),
        is_transposed=False,
    )


def _read_case_column(column: Any, driver: Driver, schema: DriverSchema) -> FloatArray | list[float]:
    if (
        driver.kind in ("number", "flag")
        and isinstance(column.dtype, np.dtype)
        and column.dtype.kind in "iuf"
    ):
        values: FloatArray = column.to_numpy(np.float64)
        if (np.abs(values) < MAX_FAST_PATH_MAGNITUDE).all():
            return values
    # Read each distinct cell once. The key includes the type because True equals 1.
    cells = _convert_to_cells(column)
    values_by_cell: dict[tuple[type, Cell], float] = {}
    for case_index, cell in enumerate(cells):
        if (type(cell), cell) not in values_by_cell:
            values_by_cell[type(cell), cell] = read_case_value(
                cell, driver, case_index, schema.decimal_mark, imputes=schema.imputes_missing
            )
    return [values_by_cell[type(cell), cell] for cell in cells]
