"""The Explanation sheet: a waterfall from the typical program to each case's estimate."""

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.explanation import Explanation, explain_estimate
from xlcostml.workbooks.charts import Axis, create_waterfall_chart, split_floating_bar, truncate_middle
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.narrative import describe_method
from xlcostml.workbooks.styles import BLUE, NAVY, ORANGE, apply_number_format, choose_number_format
from xlcostml.workbooks.worksheet_writer import ColumnSpec, WorksheetWriter

MAX_EXPLAINED_CASES, MAX_CHARTED_DRIVERS = 3, 12
FACTOR_FORMAT = "#,##0.000"


def write_explanation(context: ReportContext) -> None:
    """Write the Explanation sheet for the first `MAX_EXPLAINED_CASES` featured cases."""
    cases = context.get_featured_cases(MAX_EXPLAINED_CASES)
    writer = context.add_sheet("Explanation", (290, 290, 110, 110))
    writer.write_title(
        "How the estimate is built",
        f"By {describe_method(context.fitted_model)}: from the first row, one driver at a time, "
        f"largest effect first. Orange raises the cost, and blue lowers it."
        f"{context.format_featured_note(MAX_EXPLAINED_CASES)}",
    )
    for index, name in enumerate(cases.names):
        writer.write_heading(name)
        try:
            explanation = explain_estimate(context.fitted_model, cases.take(np.array([index])))
        except CellError as error:
            writer.write_paragraph(error.reason, "caution")
            continue
        _add_waterfall(context, writer, name, explanation)
        _write_steps(context, writer, explanation)


def _write_steps(context: ReportContext, writer: WorksheetWriter, explanation: Explanation) -> None:
    typical, *steps = explanation.steps
    amount_format = choose_number_format([max((abs(step.effect or 0) for step in steps), default=0)])
    drivers = {driver.name: driver for driver in context.table.columns}
    writer.write_table(
        [
            ColumnSpec("Term"),
            ColumnSpec("Value"),
            ColumnSpec("Factor", FACTOR_FORMAT)
            if explanation.is_multiplicative
            else ColumnSpec("Amount", amount_format),
            *context.build_cost_columns("Running cost"),
        ],
        (
            (
                step.term,
                truncate_middle(step.value, 600)
                if isinstance(step.value, str)
                else drivers[step.term].format_value(step.value)
                if step.term in drivers
                else f"{step.value:,.6g}",
                step.effect,
                step.running_cost,
            )
            for step in (typical, *steps)
        ),
        {len(steps): "highlight"},
    )
    writer.write_spacer()


def _add_waterfall(
    context: ReportContext, writer: WorksheetWriter, name: str, explanation: Explanation
) -> None:
    def format_cost(cost: float) -> str:
        return apply_number_format(cost, context.cost_format)

    typical, *steps = explanation.steps
    drivers = [step for step in steps if step.kind == "driver"]
    stops = [(truncate_middle(step.term), step.running_cost) for step in drivers]
    if len(stops) > MAX_CHARTED_DRIVERS + 1:
        stops[MAX_CHARTED_DRIVERS:] = [(f"{len(stops) - MAX_CHARTED_DRIVERS} other drivers", stops[-1][1])]
    stops += [(step.term, step.running_cost) for step in steps if step.kind == "adjustment"]
    cost = typical.running_cost
    bars = [(f"{typical.term}: {format_cost(cost)}", 0.0, cost, NAVY)]
    for term, next_cost in stops:
        effect = (
            f"\N{MULTIPLICATION SIGN}{apply_number_format(next_cost / cost, FACTOR_FORMAT)}"
            if explanation.is_multiplicative and cost
            else "+" * (next_cost > cost) + format_cost(next_cost - cost)
        )
        bars.append((f"{term}: {effect}", cost, next_cost, ORANGE if next_cost > cost else BLUE))
        cost = next_cost
    bars.append((f"Estimate: {format_cost(cost)}", 0.0, cost, NAVY))
    labels, starts, ends, colors = zip(*bars, strict=True)
    offsets, positives, negatives = zip(*map(split_floating_bar, starts, ends), strict=True)
    categories, *segments = context.add_chart_data(
        {"Step": labels, "Offset": offsets, "Above zero": positives, "Below zero": negatives}
    )
    title, axis = (
        f"From the {typical.term[0].lower()}{typical.term[1:]} to {name}",
        Axis.from_values(context.table.cost_name, [0, *ends]),
    )
    chart = create_waterfall_chart(context.workbook, title, categories, segments, colors, axis)
    writer.add_chart(chart, title, 8 + len(bars))
