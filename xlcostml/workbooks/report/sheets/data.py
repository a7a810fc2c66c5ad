"""The Data sheet: the table as it was read, which the Audit sheet's formulas refer to."""

import numpy as np

from xlcostml.tables.table import Driver, Table
from xlcostml.tables.types import FloatArray
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.styles import DATE_FORMAT, choose_number_format
from xlcostml.workbooks.text_metrics import measure_column_width
from xlcostml.workbooks.worksheet_writer import ColumnSpec

MAX_EXACT_DECIMALS = 4
MAX_PORTRAIT_WIDTH = 900
# Later rows of the history are streamed to save memory, and keep the default height.
MAX_MEASURED_ROWS = 2_000


def write_data(context: ReportContext) -> None:
    """Write the Data sheet."""
    table, layout = context.table, context.layout
    header, *rows = layout.cells
    columns = [ColumnSpec(str(header[0])), ColumnSpec(table.cost_name, _choose_exact_format(table.cost))]
    columns += [build_driver_column(table, column_index) for column_index in range(len(table.columns))]
    widths = [measure_column_width(table.rows.names, 90, 300), measure_driver_width(Driver(table.cost_name))]
    widths += map(measure_driver_width, table.columns)
    for column_index in range(len(columns), len(header)):
        is_date = table.time_column is not None and table.time_column.kind == "date"
        is_date = is_date and header[column_index] == layout.role_headers["time"]
        columns.append(ColumnSpec(str(header[column_index]), DATE_FORMAT if is_date else "General"))
        widths.append(measure_column_width((str(row[column_index]) for row in rows), 70, 500))
    writer = context.add_sheet("Data", widths, is_landscape=sum(widths) > MAX_PORTRAIT_WIDTH)
    measured_count = layout.case_count + MAX_MEASURED_ROWS
    writer.write_table(columns, rows[:measured_count], dict.fromkeys(range(layout.case_count), "highlight"))
    if len(rows) > measured_count:
        context.stream_rows(writer, columns, rows[measured_count:])
    writer.repeat_header(0)
    writer.sheet.freeze_panes(1, 1)
    writer.sheet.repeat_columns(0)
    writer.sheet.fit_to_pages(1 + sum(widths) // (2 * MAX_PORTRAIT_WIDTH), 0)


def write_normalization(context: ReportContext) -> None:
    """Write the Normalization sheet, if the costs were converted: each program's year, factor and costs."""
    if (record := context.analysis.normalization) is None:
        return
    names = (row.name for row in record.rows)
    writer = context.add_sheet(
        "Normalization", (measure_column_width(names, 150, 300), 70, 130, 80, 130, 150)
    )
    writer.write_title(f"Costs in constant {record.base_year} money", record.describe())
    notes = [
        "Projected index" if {row.year, record.base_year} & set(record.projected_years) else ""
        for row in record.rows
    ]
    original_costs = np.array([row.original_cost for row in record.rows])
    writer.repeat_header(writer.row_index)
    writer.write_table(
        [
            ColumnSpec("Program"),
            ColumnSpec("Year", "0"),
            ColumnSpec(record.original_cost_name, _choose_exact_format(original_costs)),
            ColumnSpec("Factor", "0.0000"),
            *context.build_cost_columns(context.table.cost_name),
            ColumnSpec("Note"),
        ],
        ((*row, note) for row, note in zip(record.rows, notes, strict=True)),
        {index: "caution" for index, row in enumerate(record.rows) if row.year in record.projected_years},
    )


def build_driver_column(table: Table, column_index: int) -> ColumnSpec:
    """Return the title and number format of the driver at `column_index` in `table`."""
    driver = table.columns[column_index]
    if driver.kind in ("category", "date"):
        return ColumnSpec(driver.name, DATE_FORMAT if driver.kind == "date" else "")
    number_format = _choose_exact_format(table.rows.drivers.values[table.history_indexes, column_index])
    return ColumnSpec(
        driver.name, number_format.replace("#,##", "") if driver.kind == "year" else number_format
    )


def measure_driver_width(driver: Driver) -> int:
    """Return a width in pixels that fits the levels of `driver`, and its header on about three lines."""
    name_prefix = driver.name[: len(driver.name) // 3]
    return measure_column_width([*driver.name.split(), name_prefix, *driver.levels], 76, 240)


def _choose_exact_format(values: FloatArray) -> str:
    """Return a format that shows `values` exactly, if `MAX_EXACT_DECIMALS` suffice, else a rounded one."""
    values = values[~np.isnan(values)]
    for decimals in range(MAX_EXACT_DECIMALS + 1):
        if np.abs(values).max() < 1e11 and np.allclose(values, values.round(decimals), rtol=1e-12, atol=0):
            return f"#,##0.{'0' * decimals}".rstrip(".")
    return choose_number_format(values.tolist(), 4)
