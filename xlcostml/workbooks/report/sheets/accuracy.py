"""The sheets that show the model's errors on the past programs."""

from typing import cast

import numpy as np

from xlcostml.fitting.ranking import build_ranking_rows
from xlcostml.tables.types import FloatArray, IndexArray
from xlcostml.workbooks.charts import Axis, Series, create_scatter_chart, truncate_middle
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.narrative import describe_method
from xlcostml.workbooks.report.sheets import plotting
from xlcostml.workbooks.report.sheets.model import (
    MAX_CELL_TEXT_LENGTH,
    build_metric_column,
    write_scores_table,
)
from xlcostml.workbooks.styles import GRAY, PERCENT_FORMAT
from xlcostml.workbooks.worksheet_writer import CellContent, ColumnSpec


def write_accuracy(context: ReportContext) -> None:
    """Write the Accuracy sheet: a chart of actual against estimated cost, and the error metrics."""
    writer, cost_name = context.add_sheet("Accuracy", (300, *[92] * 6)), context.table.cost_name
    label, estimates, row_indexes = select_estimates(context)
    explanation = (
        "Each program was estimated by a fit that had not seen it."
        if label == "Held-out"
        else "The model could not be validated, so these are its estimates of its own training rows."
    )
    sample_indexes = plotting.sample_rows(row_indexes)
    writer.write_title(
        f"Actual against {label.lower()} estimate",
        f"For {describe_method(context.fitted_model)}. {explanation} "
        "A point above the line cost more than its estimate."
        + plotting.format_sample_note(len(sample_indexes), len(row_indexes)),
    )
    actual, estimated = context.residuals.actual[sample_indexes].tolist(), estimates[sample_indexes].tolist()
    x_axis, y_axis = (
        Axis.from_values(f"{name}: {cost_name}", actual + estimated)
        for name in (f"{label} estimate", "Actual")
    )
    points_x, points_y, endpoints = context.add_chart_data(
        {f"{label} estimate": estimated, "Actual": actual, "Equal": [x_axis.low, x_axis.high]}
    )
    series = [
        Series("Past programs", points_x, points_y),
        Series("Actual equals estimate", endpoints, endpoints, True, GRAY),
    ]
    title = f"Actual against {label.lower()} estimate"
    writer.add_chart(
        create_scatter_chart(
            context.workbook, title, x_axis, y_axis, series, plotting.choose_marker_size(len(sample_indexes))
        ),
        title,
        row_count=30,
    )
    write_scores_table(context, writer)


def write_train_and_test(context: ReportContext) -> None:
    """Write the Train and test sheet, if `test=` was given: each method fitted to the training rows only."""
    comparison = context.analysis.comparison
    if comparison is None or not comparison.context.folds.is_test_split:
        return
    header, *rows = build_ranking_rows(comparison, context.table.rows.take(np.arange(0)), {})
    writer = context.add_sheet("Train and test", (140, *[84] * 4, 600), is_landscape=True)
    writer.write_title(
        "Train and test",
        f"Scored on {comparison.context.folds.description}. These equations come from the training rows "
        "alone; the estimates on the other sheets use every past program.",
    )
    rmse_format = build_metric_column(context, "rmse").number_format
    formats = {"Method": "", "Training adjusted R2": PERCENT_FORMAT, "Training RMSE": rmse_format}
    formats |= {"Test adjusted R2": PERCENT_FORMAT, "Test RMSE": rmse_format, "Equation": ""}
    selected_rows = ([row[header.index(title)] for title in formats] for row in rows)
    writer.write_table(
        [ColumnSpec(*pair) for pair in formats.items()],
        (
            cast("list[CellContent]", [*cells, truncate_middle(str(text), MAX_CELL_TEXT_LENGTH)])
            for *cells, text in selected_rows
        ),
    )


def select_estimates(context: ReportContext) -> tuple[str, FloatArray, IndexArray]:
    """Return a label, the estimates to chart (held-out if available), and the indexes that have one."""
    held_out = context.residuals.held_out
    if len(row_indexes := np.flatnonzero(np.isfinite(held_out))):
        return "Held-out", held_out, row_indexes
    return "Fitted", context.residuals.fitted, np.arange(len(held_out))
