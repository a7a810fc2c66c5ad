"""The Summary's chart: cost against the main driver, with the CER, its band and the new program."""

from dataclasses import dataclass, replace

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.diagnostics.finding import format_truncated_list
from xlcostml.evaluation.importance import compute_importances
from xlcostml.evaluation.validated_model import CaseResults, ValidatedModel
from xlcostml.tables.table import Cases
from xlcostml.tables.types import FloatArray
from xlcostml.workbooks.charts import Axis, Series, create_scatter_chart, truncate_middle
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.sheets import plotting
from xlcostml.workbooks.styles import BLUE, LIGHT_GRAY, NAVY, ORANGE, apply_number_format
from xlcostml.workbooks.worksheet_writer import WorksheetWriter

CURVE_POINT_COUNT, MAX_POINTS, CHART_ROW_COUNT = 40, 500, 19
# A size with at least this importance is charted in preference to a year or a date.
MIN_SIZE_SHARE = 0.1
MAX_BAND_RATIO = 5
# Holding a driver that is this correlated with the main one would chart programs that cannot exist.
MIN_LINKED_CORRELATION = 0.9


@dataclass(frozen=True, eq=False)
class DriverPath:
    """The one-row `case` as the driver at `column_index` varies. Linked drivers follow by `slopes`."""

    case: Cases
    column_index: int
    slopes: dict[int, float]

    def build_cases(self, values: FloatArray) -> Cases:
        """Return a case for each of `values` of the main driver."""
        copies = self.case.take(np.zeros(len(values), dtype=np.intp))
        for index, slope in self.slopes.items():
            copies.drivers.values[:, index] *= (
                values / self.case.drivers.values[0, self.column_index]
            ) ** slope
        copies.drivers.values[:, self.column_index] = values
        return replace(copies, uncertain_values={})


def add_driver_chart(context: ReportContext, writer: WorksheetWriter) -> None:
    """Add the chart, if a numeric driver varies. The other drivers are held at the first featured case."""
    table, fit = context.table, context.cer_fit
    if (column_index := _find_main_driver(fit)) is None:
        return
    driver, case = table.columns[column_index], context.get_featured_cases(1)
    history_values = table.rows.drivers.values[table.history_indexes, column_index]
    indexes = plotting.sample_rows(np.flatnonzero(np.isfinite(history_values)), MAX_POINTS)
    x, case_x = history_values[indexes], float(case.drivers.values[0, column_index])
    limits = float(np.nanmin([*x, case_x])), float(np.nanmax([*x, case_x]))
    x_axis = plotting.build_driver_axis(driver, limits)
    grid = (np.geomspace if x_axis.is_log else np.linspace)(*limits, CURVE_POINT_COUNT)
    path = _find_driver_path(context, case, column_index)
    curves = _to_array(fit.predict_with_intervals(path.build_cases(grid)))
    is_adjusted = bool(fit.model.get_used_column_indexes() - {column_index})
    points = {"Past programs": table.cost[indexes]}
    if is_adjusted:
        estimates = _to_array(context.adjustment_fit.predict_rows(path.build_cases(x)))[:, 0]
        points["Past programs, adjusted"] = context.adjust_costs(indexes, estimates)
    case_costs = [context.analysis.estimates[index].cost for index in context.estimated_case_indexes[:1]]
    y_axis = _build_cost_axis(table.cost_name, np.concatenate([*points.values(), case_costs]), curves, x_axis)

    series: list[Series] = []
    marker_size = plotting.choose_marker_size(len(indexes))

    def add_series(name: str, x_values: FloatArray, costs: FloatArray, **appearance: object) -> None:
        is_visible = np.isfinite(x_values) & np.isfinite(costs) & (costs >= (y_axis.low or 0))
        if is_visible.any():
            series.append(
                context.add_series(
                    name, x_values[is_visible].tolist(), costs[is_visible].tolist(), **appearance
                )
            )

    for (name, costs), color in zip(points.items(), (LIGHT_GRAY, BLUE)[-len(points) :], strict=True):
        add_series(name, x, costs, color=color, marker_size=marker_size - (color == LIGHT_GRAY))
    key = fit.spec.method.key
    add_series(f"CER ({key})" if fit.model.equation_ else key, grid, curves[:, 0], is_line=True, color=NAVY)
    band = {"is_line": True, "is_dashed": True, "color": NAVY}
    add_series("80% prediction interval", grid, curves[:, 1], **band)
    add_series("High (90%)", grid, curves[:, 2], has_legend_entry=False, **band)
    for cost in case_costs:
        method_note = f" ({context.fitted_model.spec.method.key})" * (fit is not context.fitted_model)
        label = (
            f"{truncate_middle(case.names[0])}: {apply_number_format(cost, context.cost_format)}{method_note}"
        )
        add_series(label, np.array([case_x]), np.array([cost]), color=ORANGE, marker_size=12)
        if series and series[-1].name == label:
            # Excel draws the last series on top, and LibreOffice the first.
            series.insert(0, replace(series[-1], has_legend_entry=False))
    title = f"{truncate_middle(table.cost_name, 35)} against {truncate_middle(driver.name, 35)}"
    chart = create_scatter_chart(context.workbook, title, x_axis, y_axis, series, marker_size)
    writer.add_chart(chart, title, CHART_ROW_COUNT)
    reference = case.names[0] + ("" if case_costs else ", the program with the median estimate")
    linked_names = format_truncated_list([table.columns[index].name for index in path.slopes])
    linked_note = f", except those that move with {driver.name} in the history ({linked_names})" * bool(
        path.slopes
    )
    note = is_adjusted * (
        f"The lines hold the other drivers at those of {reference}{linked_note}. An adjusted cost is a past "
        "cost moved to those same drivers by "
        + ("the CER." if fit is context.adjustment_fit else "a ridge equation.")
    ) + plotting.format_sample_note(len(indexes), len(table.cost))
    if note:
        writer.write_paragraph(note.strip(), "note")
        writer.write_spacer(6)


def _find_main_driver(fit: ValidatedModel) -> int | None:
    """Return the column index of the most important numeric driver of `fit`. A size precedes a year."""
    shares = {importance.driver: importance.share for importance in compute_importances(fit)}
    columns, values = fit.table.columns, fit.training_set.drivers.values
    candidates = [
        index
        for index, driver in enumerate(columns)
        if driver.kind in ("number", "year", "date") and np.ptp(values[:, index]) > 0
    ]

    def get_priority(index: int) -> tuple[float, str]:
        share = shares[columns[index].name]
        return share + (share >= MIN_SIZE_SHARE and columns[index].kind == "number"), columns[index].name

    return max(candidates, key=get_priority, default=None)


def _find_driver_path(context: ReportContext, case: Cases, column_index: int) -> DriverPath:
    """Link to the driver at `column_index` each positive size whose logarithm closely follows its own."""
    fit, slopes = context.cer_fit, {}
    values = fit.training_set.drivers.values
    size_indexes = [
        index
        for index in sorted(fit.model.get_used_column_indexes() | {column_index})
        if index < len(fit.table.columns)
        and fit.table.columns[index].kind == "number"
        and values[:, index].min() > 0 < case.drivers.values[0, index]
    ]
    for index in size_indexes if column_index in size_indexes else ():
        [variance, covariance], [_, other_variance] = np.cov(np.log(values[:, [column_index, index]].T))
        if (
            index != column_index
            and covariance**2 > MIN_LINKED_CORRELATION**2 * variance * other_variance > 0
        ):
            slopes[index] = float(covariance / variance)
    return DriverPath(case, column_index, slopes)


def _to_array(rows: CaseResults) -> FloatArray:
    return np.array([[np.nan if isinstance(cell, CellError) else cell for cell in row] for row in rows])


def _build_cost_axis(title: str, costs: FloatArray, curves: FloatArray, x_axis: Axis) -> Axis:
    """Return an axis that covers `costs` and `curves`, logarithmic if `x_axis` is and `costs` allow it."""
    values = np.concatenate([costs, curves.ravel()])
    # A wide band must not flatten the points.
    values = values[values <= MAX_BAND_RATIO * np.nanmax(np.abs(costs))]
    if np.nanmin(costs) > 0:
        values = values[values >= np.nanmin(costs) / MAX_BAND_RATIO]
    return Axis.from_values(title, values.tolist(), prefers_log=x_axis.is_log)
