"""The Residuals sheet: each past program's error, against its estimate and against the main drivers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from xlcostml.models.learning.equation import MIDPOINT_NAME
from xlcostml.tables.table import Driver
from xlcostml.tables.types import FloatArray, IndexArray
from xlcostml.workbooks.charts import Axis, Series, create_scatter_chart, truncate_middle
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.narrative import describe_method
from xlcostml.workbooks.report.sheets import plotting
from xlcostml.workbooks.report.sheets.accuracy import select_estimates
from xlcostml.workbooks.report.sheets.learning import compute_past_points
from xlcostml.workbooks.styles import BLUE, GRAY, ORANGE
from xlcostml.workbooks.text_metrics import measure_column_width
from xlcostml.workbooks.worksheet_writer import ColumnSpec, WorksheetWriter

MAX_RESIDUAL_ROWS, MAX_POINTS, MAX_NAMED_OUTLIERS = 10_000, 1_000, 6
MAX_DRIVER_CHARTS, MAX_CHARTED_LEVELS = 4, 6
MIN_DRIVER_SHARE = 0.05
SIGNED_PERCENT_FORMAT = "+#,##0%;-#,##0%;0%"
HIDDEN_NUMBER_FORMAT = ";;;"


@dataclass(frozen=True, eq=False)
class ErrorPoints:
    """The `errors` of all past programs, where `baseline` is no error, and the indexes to chart."""

    axis: Axis
    errors: FloatArray
    baseline: float
    sample_indexes: IndexArray
    outlier_indexes: IndexArray


def write_residuals(context: ReportContext) -> None:
    """Write the Residuals sheet: charts and a table of each past program's error."""
    residuals, table = context.residuals, context.table
    writer = context.add_sheet("Residuals", (measure_column_width(residuals.names, 130, 300), *[76] * 8, 130))
    label, estimates, row_indexes = select_estimates(context)
    points = _select_points(context, estimates, row_indexes)
    outlier_count = int(residuals.is_outlier[row_indexes].sum())
    writer.write_title(
        "Residuals",
        f"{label} errors of {describe_method(context.fitted_model)}. A trend or a funnel means that the "
        "model misses something. An outlier lies far from the other errors; an influential program has a "
        "Cook's D above 1. Neither was removed. In the table, an error "
        "is (actual - estimate) / estimate."
        + f" The charts name the {MAX_NAMED_OUTLIERS} largest of {outlier_count:,} outliers."
        * (outlier_count > MAX_NAMED_OUTLIERS)
        + plotting.format_sample_note(
            len(points.sample_indexes) + len(points.outlier_indexes), len(row_indexes)
        ),
    )
    estimate_axis = Axis.from_values(f"{label} estimate: {table.cost_name}", estimates[row_indexes].tolist())
    charts = [_create_error_chart(context, "the estimate", estimates, estimate_axis, points)]
    index_by_name = {driver.name: index for index, driver in enumerate(table.columns)}
    main_indexes = [
        index_by_name[importance.driver]
        for importance in context.importance
        if importance.share >= MIN_DRIVER_SHARE and importance.driver in index_by_name
    ]
    for column_index in main_indexes[:MAX_DRIVER_CHARTS]:
        values = table.rows.drivers.values[table.history_indexes, column_index]
        charts.append(_create_driver_chart(context, table.columns[column_index], values, points))
    if context.fitted_model in context.learning_fits:
        midpoints = compute_past_points(context.fitted_model).midpoints
        charts.append(_create_driver_chart(context, Driver(MIDPOINT_NAME), midpoints, points))
    writer.add_chart_grid(charts)
    _write_residuals_table(context, writer, estimates)


def _select_points(context: ReportContext, estimates: FloatArray, row_indexes: IndexArray) -> ErrorPoints:
    actual = context.residuals.actual
    if context.fitted_model.training_set.has_positive_cost and estimates[row_indexes].min() > 0:
        name, errors, baseline = "Actual / estimate", actual / estimates, 1.0
        sizes = np.abs(np.log(errors))
    else:
        name, errors, baseline = "Actual - estimate", actual - estimates, 0.0
        sizes = np.abs(errors)
    outliers = row_indexes[context.residuals.is_outlier[row_indexes]]
    outliers = outliers[np.argsort(-sizes[outliers], kind="stable")[:MAX_NAMED_OUTLIERS]]
    sample_indexes = np.setdiff1d(plotting.sample_rows(row_indexes, MAX_POINTS), outliers)
    charted = [baseline, *errors[sample_indexes], *errors[outliers]]
    return ErrorPoints(Axis.from_values(name, charted), errors, baseline, sample_indexes, outliers)


def _create_driver_chart(
    context: ReportContext, driver: Driver, values: FloatArray, points: ErrorPoints
) -> tuple[Any, str]:
    if driver.kind not in ("category", "flag"):
        axis = plotting.build_driver_axis(driver, values.tolist())
        return _create_error_chart(context, driver.name, values, axis, points)
    # Each of the most frequent levels gets a position on the axis, and the remaining levels share one.
    codes, counts = np.unique(values[np.isfinite(values)], return_counts=True)
    charted_codes = np.sort(codes[np.argsort(-counts, kind="stable")[:MAX_CHARTED_LEVELS]])
    names = [driver.levels[int(code)] if driver.levels else f"{code:g}" for code in charted_codes]
    positions = np.where(np.isin(values, charted_codes), np.searchsorted(charted_codes, values), len(names))
    names += ["Others"] * bool(positions.max() == len(names))
    level_labels = context.add_series(
        driver.name,
        [position + 1.0 for position in range(len(names))],
        [points.axis.low or 0.0] * len(names),
        labels=[truncate_middle(name, 60 // len(names)) for name in names],
        color=GRAY,
        marker_size=2,
    )
    axis = Axis(driver.name, HIDDEN_NUMBER_FORMAT, low=0.5, high=len(names) + 0.5, step=1)
    return _create_error_chart(context, driver.name, positions + 1.0, axis, points, level_labels)


def _create_error_chart(
    context: ReportContext, name: str, x: FloatArray, x_axis: Axis, points: ErrorPoints, *extra_series: Series
) -> tuple[Any, str]:
    """Return a chart of `points` against `x`, which is called `name`, and its title."""
    ends, line = [x_axis.low or 0.0, x_axis.high or 0.0], {"is_line": True, "has_legend_entry": False}
    series = [context.add_series("No error", ends, [points.baseline] * 2, color=GRAY, **line), *extra_series]
    sample, outliers = (
        indexes[np.isfinite(x[indexes])] for indexes in (points.sample_indexes, points.outlier_indexes)
    )
    groups: list[tuple[str, IndexArray, dict[str, Any]]] = [
        (f"Errors against {name}", sample, {"color": BLUE})
    ]
    # Outliers with adjacent errors are labelled on opposite sides, so that their names do not overlap.
    outliers = outliers[np.argsort(points.errors[outliers])]
    for indexes, position in ((outliers[::2], "right"), (outliers[1::2], "left")):
        labels = [truncate_middle(context.residuals.names[index], 20) for index in indexes]
        groups.append(("Outliers", indexes, {"color": ORANGE, "labels": labels, "label_position": position}))
    for series_name, indexes, appearance in groups:
        if len(indexes):
            coordinates = x[indexes].tolist(), points.errors[indexes].tolist()
            series.append(context.add_series(series_name, *coordinates, **appearance))
    title, marker_size = f"Error against {truncate_middle(name)}", plotting.choose_marker_size(len(sample))
    return create_scatter_chart(context.workbook, title, x_axis, points.axis, series, marker_size), title


def _write_residuals_table(context: ReportContext, writer: WorksheetWriter, estimates: FloatArray) -> None:
    residuals = context.residuals
    absolute_errors = np.nan_to_num(np.abs(residuals.actual - estimates))
    row_indexes = np.sort(np.argsort(-absolute_errors, kind="stable")[:MAX_RESIDUAL_ROWS])
    if len(row_indexes) < len(absolute_errors):
        writer.write_paragraph(
            f"These are the {MAX_RESIDUAL_ROWS:,} largest errors. CML_RESIDUALS lists all.", "note"
        )
    numeric_columns = (
        *(residuals.actual, residuals.fitted, residuals.held_out, residuals.actual - residuals.fitted),
        *map(residuals.compute_percent_errors, (residuals.fitted, residuals.held_out)),
        *(residuals.leverage, residuals.cooks_d),
    )
    flag_pairs = zip(
        residuals.is_outlier[row_indexes].tolist(),
        residuals.is_influential[row_indexes].tolist(),
        strict=True,
    )
    flags = [
        ", ".join(["outlier"] * is_outlier + ["influential"] * is_influential).capitalize()
        for is_outlier, is_influential in flag_pairs
    ]
    writer.repeat_header(writer.row_index)
    writer.write_table(
        [
            ColumnSpec("Program"),
            *context.build_cost_columns("Actual", "Fitted", "Held-out estimate", "Residual"),
            ColumnSpec("Error", SIGNED_PERCENT_FORMAT),
            ColumnSpec("Held-out error", SIGNED_PERCENT_FORMAT),
            ColumnSpec("Leverage", "0.00"),
            ColumnSpec("Cook's D", "0.00"),
            ColumnSpec("Flag"),
        ],
        zip(
            (residuals.names[index] for index in row_indexes),
            *(column[row_indexes].tolist() for column in numeric_columns),
            flags,
            strict=True,
        ),
        {index: "caution" for index, flag in enumerate(flags) if flag},
    )
