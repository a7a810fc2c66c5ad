"""The sheets about the cases: every estimate, the S-curve and the nearest past programs."""

import math

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.analogies import find_nearest_programs
from xlcostml.risk.estimates import predict_percentiles
from xlcostml.tables.table import Cases, Driver
from xlcostml.workbooks.charts import Axis, Series, truncate_middle
from xlcostml.workbooks.report.case_statistics import BUDGET_PROBABILITY, compute_case_statistics
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.data_layout import decode_driver_value
from xlcostml.workbooks.report.narrative import describe_method
from xlcostml.workbooks.report.sheets.data import (
    MAX_PORTRAIT_WIDTH,
    build_driver_column,
    measure_driver_width,
)
from xlcostml.workbooks.styles import PERCENT_FORMAT, apply_number_format
from xlcostml.workbooks.text_metrics import measure_column_width
from xlcostml.workbooks.worksheet_writer import CellContent, ColumnSpec

PROBABILITIES = tuple(percent / 100 for percent in range(5, 100, 5))
MAX_CURVES = 6
MAX_ANALOGY_CASES = 200
MAX_ANALOGIES = 10
MAX_DISPLAYED_DRIVERS = 8


def write_estimates(context: ReportContext) -> None:
    """Write the Estimates sheet, if there are several cases: each case's estimate by every method."""
    estimates = context.analysis.estimates
    if len(estimates) < 2:
        return
    other_estimates = {
        key: method_estimates
        for key, method_estimates in context.estimates_by_method.items()
        if key != context.fitted_model.spec.method.key
    }
    error_reasons = [case.error_reason for case in estimates]
    widths = [
        measure_column_width(context.analysis.cases.names, 130, 300),
        *[72] * (3 + len(other_estimates)),
    ]
    writer = context.add_sheet(
        "Estimates",
        [*widths, measure_column_width(error_reasons, 60, 380)],
        is_landscape=bool(other_estimates),
    )
    others_note = " The other methods' estimates follow, best first." * bool(other_estimates)
    writer.write_title(
        "Estimates",
        f"By {describe_method(context.fitted_model)}, with an 80% prediction interval.{others_note}",
    )
    writer.repeat_header(writer.row_index)
    writer.sheet.freeze_panes(writer.row_index + 1, 1)
    writer.write_table(
        [
            ColumnSpec("Case"),
            *context.build_cost_columns("Estimate", "Low", "High", *other_estimates),
            ColumnSpec("Note"),
        ],
        (
            (
                case.name,
                case.cost,
                case.low,
                case.high,
                *(method_estimates[case_index].cost for method_estimates in other_estimates.values()),
                case.error_reason,
            )
            for case_index, case in enumerate(estimates)
        ),
        {index: "caution" for index, error_reason in enumerate(error_reasons) if error_reason},
    )


def write_s_curve(context: ReportContext) -> None:
    """Write the S-curve sheet: the cost percentiles of the first `MAX_CURVES` cases."""
    cases = context.get_featured_cases(MAX_CURVES)
    writer = context.add_sheet("S-curve", [110] * (1 + MAX_CURVES))
    try:
        curves = predict_percentiles(context.fitted_model, cases, np.array(PROBABILITIES))
    except CellError as error:
        writer.write_title("S-curve", f"There is none for this model. {error.reason}")
        return
    input_note = "the uncertain drivers" if cases.uncertain_values else "takes the drivers as certain"
    writer.write_title(
        "S-curve",
        "The probability that the cost stays at or under each amount, by "
        f"{describe_method(context.fitted_model)}. It covers the model's error, and {input_note}."
        f"{context.format_featured_note(MAX_CURVES)}",
    )
    chart_rows = writer.reserve_rows(22)
    header_row_index = writer.row_index
    probability_range, *cost_ranges = writer.write_table(
        [
            ColumnSpec("Probability", PERCENT_FORMAT),
            *context.build_cost_columns(*(truncate_middle(name, 60) for name in cases.names)),
        ],
        zip(PROBABILITIES, *curves, strict=True),
        {PROBABILITIES.index(probability): "highlight" for probability in (0.5, BUDGET_PROBABILITY)},
    )
    series = [
        Series([writer.name, header_row_index, column_index], cost, probability_range, is_line=True)
        for column_index, cost in enumerate(cost_ranges, 1)
    ]
    values = [math.nan if isinstance(cost, CellError) else cost for curve in curves for cost in curve]
    markers = _list_markers(context, context.get_featured_cases(1))
    x_axis = Axis.from_values(context.table.cost_name, [*values, *(cost for cost, _ in markers.values())])
    title = f"S-curve: {cases.names[0]}" if len(cases) == 1 else f"S-curves, marked for {cases.names[0]}"
    writer.insert_chart(chart_rows, context.create_s_curve_chart(title, x_axis, series, markers), title)


def _list_markers(context: ReportContext, case: Cases) -> dict[str, tuple[float, float]]:
    """Return the cost and probability of the point estimate, the mean and the budget of `case`, by label."""
    [estimate], figures = (
        context.fitted_model.predict(case),
        compute_case_statistics(context.fitted_model, case),
    )
    if isinstance(estimate, CellError) or math.isnan(figures.mean):
        return {}
    points = {
        "Estimate (median)" if figures.is_median else "Estimate": (estimate, figures.estimate_probability),
        "Mean": (figures.mean, figures.mean_probability),
        f"{BUDGET_PROBABILITY:.0%} value": (figures.budget, BUDGET_PROBABILITY),
    }
    return {
        f"{name}: {apply_number_format(point[0], context.cost_format)}": point
        for name, point in points.items()
    }


def write_nearest(context: ReportContext) -> None:
    """Write the Nearest sheet: the past programs closest to each case, unless they are lots."""
    if context.fitted_model in context.learning_fits:
        return
    table, cases = context.table, context.get_featured_cases(MAX_ANALOGY_CASES)
    names = [driver.name for driver in table.columns]
    driver_indexes = [
        names.index(importance.driver) for importance in context.importance if importance.driver in names
    ]
    driver_indexes = driver_indexes[:MAX_DISPLAYED_DRIVERS]
    widths = [
        measure_column_width(table.rows.names, 210, 300),
        50,
        70,
        *[measure_driver_width(Driver(table.cost_name))] * 2,
    ]
    widths += [measure_driver_width(table.columns[column_index]) for column_index in driver_indexes]
    writer = context.add_sheet("Nearest", widths, is_landscape=sum(widths) > MAX_PORTRAIT_WIDTH)
    writer.write_title(
        "The nearest past programs",
        "Analogies for each case, by distance on all the drivers, standardised. The adjusted cost moves "
        "each past cost from its own drivers to those of the case, by "
        f"{describe_method(context.adjustment_fit)}. The drivers that count most come first."
        f"{context.format_featured_note(MAX_ANALOGY_CASES)}",
    )

    def get_driver_values(row_index: int) -> list[CellContent]:
        return [
            decode_driver_value(
                table.columns[column_index], table.rows.drivers.values[row_index, column_index]
            )
            for column_index in driver_indexes
        ]

    rows: list[list[CellContent]] = []
    row_styles = {}
    equation_estimates = context.adjustment_fit.predict(cases)
    for index, estimate in enumerate(context.fitted_model.predict(cases)):
        row_styles[len(rows)] = "highlight"
        rows.append(
            [
                f"{cases.names[index]} (estimate)",
                None,
                None,
                None,
                estimate,
                *get_driver_values(context.featured_row_indexes[index]),
            ]
        )
        try:
            nearest = find_nearest_programs(context.fitted_model, cases.take(np.array([index])))
        except CellError as error:
            rows.append([error.reason])
            continue
        history_indexes = np.array([program.source_row_index for program in nearest[:MAX_ANALOGIES]])
        target = equation_estimates[index]
        targets = np.array([math.nan if isinstance(target, CellError) else target])
        for program, adjusted_cost in zip(
            nearest, context.adjust_costs(history_indexes, targets).tolist(), strict=False
        ):
            driver_values = get_driver_values(int(table.history_indexes[program.source_row_index]))
            rows.append(
                [program.name, program.rank, program.distance, program.cost, adjusted_cost, *driver_values]
            )
        if len(nearest) > MAX_ANALOGIES:
            rows.append(
                [f"and {len(nearest) - MAX_ANALOGIES:,} more, no farther than {nearest[-1].distance:.2f}"]
            )
    columns = [
        ColumnSpec("Program"),
        ColumnSpec("Rank", "0"),
        ColumnSpec("Distance", "0.00"),
        *context.build_cost_columns(table.cost_name, "Adjusted to the case"),
    ]
    writer.repeat_header(writer.row_index)
    writer.write_table(
        [*columns, *(build_driver_column(table, column_index) for column_index in driver_indexes)],
        rows,
        row_styles,
    )
