"""The alternative charts of the Ranking sheet."""

import math
from collections.abc import Sequence
from dataclasses import replace

from xlcostml.evaluation.metrics import format_metric_name
from xlcostml.evaluation.recommendation import Comparison
from xlcostml.workbooks.analysis import CaseEstimate
from xlcostml.workbooks.charts import Axis, create_bar_chart, create_interval_chart, truncate_middle
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.sheets.model import build_metric_column
from xlcostml.workbooks.worksheet_writer import CellContent, WorksheetWriter

# Omit a method whose error exceeds this multiple of the plain average's: it would dominate the axis.
MAX_CHARTED_ERROR_RATIO = 3


def add_method_chart(context: ReportContext, writer: WorksheetWriter) -> None:
    """Add a chart of each method's estimate and prediction interval for the first estimated case."""
    case_index = context.estimated_case_indexes[0]
    method_estimates = [
        replace(estimates[case_index], name=key) for key, estimates in context.estimates_by_method.items()
    ]
    method_estimates = [estimate for estimate in method_estimates if math.isfinite(estimate.cost)]
    case_name = truncate_middle(context.analysis.cases.names[case_index], 39)
    title = f"Each method's estimate and 80% interval: {case_name}"
    _add_interval_chart(
        context, writer, title, "Method, best first", method_estimates, context.fitted_model.spec.method.key
    )


def add_error_chart(context: ReportContext, writer: WorksheetWriter, comparison: Comparison) -> None:
    """Add a bar chart of the held-out error of each method in `comparison`."""
    errors = {
        entry.spec.method.key: getattr(entry.fit.held_out.scores, comparison.metric)
        for entry in comparison.entries
        if entry.fit and not entry.identical_to
    }
    average_key = next(
        entry.spec.method.key for entry in comparison.entries if entry.spec.method.ignores_drivers
    )
    limit = MAX_CHARTED_ERROR_RATIO * errors.get(average_key, math.inf)
    charted_errors = {key: error for key, error in errors.items() if error <= limit}
    name = f"Held-out {format_metric_name(comparison.metric)}"
    names, values = context.add_chart_data(
        {"Method": list(charted_errors), name: list(charted_errors.values())}
    )
    axis = Axis(name, build_metric_column(context, comparison.metric).number_format, low=0)
    title = f"{name} by method: shorter is better"
    keys, recommended_key = list(charted_errors), context.fitted_model.spec.method.key
    highlighted_index = keys.index(recommended_key) if recommended_key in keys else None
    writer.add_chart(
        create_bar_chart(
            context.workbook, title, names, values, "Method", axis, highlighted_index=highlighted_index
        ),
        title,
        6 + len(charted_errors),
    )
    if omitted_keys := [key for key in errors if key not in charted_errors]:
        writer.write_paragraph(f"Errors too large to chart: {', '.join(omitted_keys)}.", "note")


def _add_interval_chart(
    context: ReportContext,
    writer: WorksheetWriter,
    title: str,
    category_title: str,
    estimates: Sequence[CaseEstimate],
    highlighted_name: str,
) -> None:
    finite_values = [
        value
        for estimate in estimates
        for value in (estimate.cost, estimate.low, estimate.high)
        if math.isfinite(value)
    ]
    axis = Axis.from_values(context.table.cost_name, [value for value in finite_values if value > 0])
    if not axis.is_log or sum(estimate.low <= 0 for estimate in estimates) > len(estimates) / 4:
        axis = Axis.from_values(context.table.cost_name, finite_values)
    # A log axis cannot show zero, so clip the few intervals that reach it at the axis minimum.
    axis_minimum = axis.low or 0.0
    visible = [
        estimate if estimate.cost >= axis_minimum else replace(estimate, cost=math.nan)
        for estimate in estimates
    ]
    columns: dict[str, list[float]] = {
        "Estimate": [estimate.cost for estimate in visible],
        "Down to low": [estimate.cost - max(estimate.low, axis_minimum) for estimate in visible],
        "Up to high": [estimate.high - estimate.cost for estimate in visible],
    }
    columns["Recommended"] = [
        estimate.cost if estimate.name == highlighted_name else math.nan for estimate in visible
    ]
    cells: dict[str, Sequence[CellContent]] = {
        category_title: [truncate_middle(estimate.name) for estimate in visible]
    }
    cells |= {
        name: [None if math.isnan(value) else value for value in values] for name, values in columns.items()
    }
    names, costs, minus_errors, plus_errors, highlighted = context.add_chart_data(cells)
    ranges = (names, costs, minus_errors, plus_errors)
    writer.add_chart(
        create_interval_chart(
            context.workbook, title, *ranges, axis, category_title=category_title, highlighted=highlighted
        ),
        title,
        22,
    )
    if axis.is_log and min(finite_values) <= 0:
        writer.write_paragraph(
            "A log scale cannot show an estimate, or the end of an interval, at zero or below.", "note"
        )
