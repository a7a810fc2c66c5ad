"""The Learning curves sheet: each curve's log-log plot, and its lots."""

import numpy as np

from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.models.learning.equation import LearningEquation
from xlcostml.models.learning.lot_sums import THEORY_TITLES
from xlcostml.models.learning.plot import LotPoints, compute_lot_points, compute_unit_costs
from xlcostml.models.parametric.formatting import get_reported_equation
from xlcostml.tables.types import IndexArray
from xlcostml.workbooks.charts import Axis, create_scatter_chart
from xlcostml.workbooks.report.answers import format_equation_line
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.sheets import plotting
from xlcostml.workbooks.styles import BLUE, NAVY, ORANGE, choose_cost_format
from xlcostml.workbooks.text_metrics import measure_column_width
from xlcostml.workbooks.worksheet_writer import CellContent, ColumnSpec, WorksheetWriter

MAX_LISTED_LOTS = 200


def write_learning_curves(context: ReportContext) -> None:
    """Write the Learning curves sheet, if any curve was fitted."""
    if not context.learning_fits:
        return
    name_width = measure_column_width(context.table.rows.names, 190, 300)
    writer = context.add_sheet("Learning curves", (name_width, *[92] * 7))
    writer.write_title(
        "Learning curves",
        "Each lot's average unit cost is plotted at its midpoint: the unit that costs the lot's average. The "
        "curve was fitted to the exact cost of each lot, and is a straight line on these axes.",
    )
    for fit in context.learning_fits:
        writer.write_heading(THEORY_TITLES[_get_curve(fit).theory].capitalize())
        add_learning_chart(context, writer, fit)
        writer.write_paragraph(format_equation_line(fit))
        writer.write_spacer(6)
        _write_lots(context, writer, fit)


def add_learning_chart(context: ReportContext, writer: WorksheetWriter, fit: ValidatedModel) -> None:
    """Add the log-log plot of the learning curve `fit`, with the past lots and the estimated ones."""
    curve, past = _get_curve(fit), compute_past_points(fit)
    _, future = _compute_future_points(context, fit)
    sample = plotting.sample_rows(np.arange(len(past.midpoints)))
    midpoints = np.concatenate([past.midpoints, future.midpoints])
    ends = np.array([midpoints.min(), midpoints.max()])
    line_costs = compute_unit_costs(curve, ends)
    series = [
        context.add_series(name, x.tolist(), y.tolist(), color=color, is_line=color == NAVY)
        for name, x, y, color in (
            ("Past lots", past.midpoints[sample], past.rate_adjusted_costs[sample], BLUE),
            (f"{2 ** curve.exponents[0]:.1%} slope", ends, line_costs, NAVY),
            ("Estimated lots", future.midpoints, future.rate_adjusted_costs, ORANGE),
        )
        if len(x)
    ]
    cost_title = "Unit cost at a rate of 1" if curve.has_rate else "Average unit cost"
    x_axis = Axis.from_log_values("Lot midpoint", ends.tolist())
    y_axis = Axis.from_log_values(cost_title, [*past.rate_adjusted_costs, *line_costs])
    title = f"Learning curve, {THEORY_TITLES[curve.theory]}"
    marker_size = plotting.choose_marker_size(len(sample))
    writer.add_chart(
        create_scatter_chart(context.workbook, title, x_axis, y_axis, series, marker_size), title
    )
    if note := plotting.format_sample_note(len(sample), len(past.midpoints)):
        writer.write_paragraph(note.strip(), "note")


def compute_past_points(fit: ValidatedModel) -> LotPoints:
    """Return the plotted values of the past lots of the learning curve `fit`, in the table's order."""
    return compute_lot_points(_get_curve(fit), fit.table.get_history().drivers.values, fit.table.cost)


def _get_curve(fit: ValidatedModel) -> LearningEquation:
    curve = get_reported_equation(fit.model)
    assert isinstance(curve, LearningEquation)
    return curve


def _compute_future_points(context: ReportContext, fit: ValidatedModel) -> tuple[IndexArray, LotPoints]:
    """Return the table's row indexes of the cases that `fit` estimates, and their plotted values."""
    costs = np.array([case.cost for case in context.estimates_by_method[fit.spec.method.key]])
    row_indexes = fit.table.case_indexes[np.isfinite(costs)]
    lots = fit.table.rows.drivers.values[row_indexes]
    return row_indexes, compute_lot_points(_get_curve(fit), lots, costs[np.isfinite(costs)])


def _write_lots(context: ReportContext, writer: WorksheetWriter, fit: ValidatedModel) -> None:
    table, past = fit.table, compute_past_points(fit)
    future_indexes, future = _compute_future_points(context, fit)
    fitted = compute_lot_points(
        _get_curve(fit),
        table.get_history().drivers.values,
        fit.training_set.to_source_order(fit.fitted_values),
    )
    rows: list[list[CellContent]] = []
    for row_indexes, points, actual_costs in (
        (table.history_indexes, fitted, past.average_costs.tolist()),
        (future_indexes, future, [None] * len(future_indexes)),
    ):
        for index, row_index in enumerate(row_indexes[:MAX_LISTED_LOTS].tolist()):
            quantity, average = float(points.quantities[index]), float(points.average_costs[index])
            units = table.rows.drivers.values[row_index, :2].tolist()
            midpoint = float(points.midpoints[index])
            rows.append(
                [
                    context.table.rows.names[row_index],
                    *units,
                    quantity,
                    midpoint,
                    actual_costs[index],
                    average,
                    average * quantity,
                ]
            )
    unit_format = choose_cost_format(past.average_costs.tolist())
    writer.write_table(
        [
            ColumnSpec("Lot"),
            *(ColumnSpec(title, "auto") for title in ("First unit", "Last unit", "Quantity")),
            ColumnSpec("Midpoint", "#,##0.0"),
            ColumnSpec("Actual average", unit_format),
            ColumnSpec("Estimated average", unit_format),
            ColumnSpec(
                "Estimated total", choose_cost_format((past.average_costs * past.quantities).tolist())
            ),
        ],
        rows,
        {index: "highlight" for index, row in enumerate(rows) if row[5] is None},
    )
    if max(len(table.cost), len(future_indexes)) > MAX_LISTED_LOTS:
        writer.write_paragraph(f"Only the first {MAX_LISTED_LOTS} past or estimated lots are listed.", "note")
    writer.write_spacer()
