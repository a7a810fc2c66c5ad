"""Write the roll-up report: its Summary, Allocation, Risk drivers and Assumptions sheets."""

from typing import Any

import numpy as np

from xlcostml.functions.risk import CURVE_PROBABILITIES, DEFAULT_PROBABILITIES, tabulate_elements
from xlcostml.risk.rollup import RiskDriver
from xlcostml.workbooks.charts import FONT, Axis, create_bar_chart, truncate_middle
from xlcostml.workbooks.report.workbook import ReportWorkbook
from xlcostml.workbooks.rollup_report import narrative
from xlcostml.workbooks.rollup_report.analysis import RollupAnalysis
from xlcostml.workbooks.rollup_report.assumptions import write_assumptions
from xlcostml.workbooks.styles import ORANGE, PERCENT_FORMAT, choose_cost_format
from xlcostml.workbooks.worksheet_writer import CellContent, ColumnSpec

MAX_TORNADO_BARS = 10
MAX_INDENT = 8
_PERCENT_TITLES = ("Point percentile", "CV", "Variance share")


def render_rollup_report(analysis: RollupAnalysis, source_id: str = "") -> bytes:
    """Return the report on `analysis` as the content of an .xlsx file, signed with `source_id`."""
    report, drivers = ReportWorkbook("Risk roll-up", source_id), analysis.rollup.rank_drivers()
    _write_summary(report, analysis, drivers)
    _write_allocation(report, analysis)
    if analysis.rollup.total.varies:
        _write_drivers(report, analysis, drivers)
    write_assumptions(report, analysis)
    return report.to_bytes()


def _write_summary(report: ReportWorkbook, analysis: RollupAnalysis, drivers: list[RiskDriver]) -> None:
    writer, total = report.add_sheet("Summary", [104] * 7), analysis.rollup.total
    writer.is_single_page = True
    writer.write_title("Risk roll-up", analysis.source_location)
    writer.write_paragraph(narrative.describe_budget(analysis), "callout")
    writer.write_spacer()
    low, median, high = total.ppf(np.array([0.1, 0.5, 0.9])).tolist()
    costs = {
        "Point estimate": analysis.point,
        "Median": median,
        "Mean": total.mean,
        analysis.budget_label: analysis.budget,
        "Low (10%)": low,
        "High (90%)": high,
    }
    writer.write_table(
        [*(ColumnSpec(title, analysis.cost_format) for title in costs), ColumnSpec("CV", PERCENT_FORMAT)],
        [[*costs.values(), total.standard_deviation / abs(total.mean) if total.mean else None]],
    )
    writer.write_paragraph(
        f"Elements: {len(analysis.rollup.wbs.leaves):,}. Trials: {analysis.options.trial_count:,}. Rank "
        f"correlation: {narrative.describe_correlation(analysis)}. Costs are in the unit of the WBS.",
        "note",
    )
    writer.write_bullets(narrative.list_cautions(analysis), "caution")
    writer.write_spacer()
    if total.varies:
        writer.add_chart(_create_s_curve(report, analysis), "The S-curve of the total cost", 17)
        bars = sorted(drivers, key=lambda driver: -abs(driver.high - driver.low))[:MAX_TORNADO_BARS]
        writer.add_chart(
            _create_tornado(report, analysis, bars), "The largest drivers of risk", 7 + len(bars)
        )
        writer.write_paragraph(
            "Each bar varies one driver alone, from its 10th percentile (blue) to its 90th (orange). Its "
            "share of the variance is in brackets.",
            "note",
        )


def _create_s_curve(report: ReportWorkbook, analysis: RollupAnalysis) -> Any:
    total, point = analysis.rollup.total, analysis.point
    probabilities = sorted(
        {0.001, *(percent / 100 for percent in range(1, 100)), analysis.budget_probability}
    )
    costs = total.ppf(np.array(probabilities)).tolist()
    markers = {
        f"{analysis.budget_label}: {analysis.format_cost(analysis.budget)}": (
            analysis.budget,
            analysis.budget_probability,
        ),
        f"Point: {analysis.format_cost(point)}": (point, total.cdf(point)),
    }
    return report.create_s_curve_chart(
        "Chance of staying within a total cost",
        Axis.from_values("Total cost", [*costs, point]),
        [report.add_series("Total", costs, probabilities, is_line=True)],
        markers,
    )


def _create_tornado(report: ReportWorkbook, analysis: RollupAnalysis, drivers: list[RiskDriver]) -> Any:
    mean = analysis.rollup.total.mean
    lows, highs = [driver.low - mean for driver in drivers], [driver.high - mean for driver in drivers]
    labels = [
        f"{truncate_middle(driver.name)}{', input' * (driver.kind == 'Input')} ({driver.variance_share:z.0%})"
        for driver in drivers
    ]
    categories, low_range, high_range = report.add_chart_data(
        {"Driver": labels, "Change at 10%": lows, "Change at 90%": highs}
    )
    extent = 1.15 * max(map(abs, lows + highs))
    label_format = choose_cost_format([extent])
    axis = Axis.from_values(
        f"Change from the mean total of {analysis.format_cost(mean)}",
        [min(lows + highs) - extent / 8, max(lows + highs) + extent / 8, 0],
        label_format,
    )
    chart = create_bar_chart(report.workbook, "What drives the risk", categories, low_range, "", axis)
    chart.add_series(
        {
            "categories": categories,
            "values": high_range,
            "fill": {"color": ORANGE},
            "overlap": 100,
            "data_labels": {"value": True, "font": FONT, "num_format": label_format},
        }
    )
    return chart


def _write_allocation(report: ReportWorkbook, analysis: RollupAnalysis) -> None:
    wbs = analysis.rollup.wbs
    header, *rows = tabulate_elements(analysis.rollup, DEFAULT_PROBABILITIES, analysis.budget_probability)
    titles = [*map(str, header[1:]), "Reserve"]
    writer = report.add_sheet("Allocation", [230, *[76] * len(titles)], is_landscape=True)
    writer.write_title(
        f"Allocation of the {analysis.budget_label}",
        "Allocated is an element's mean, plus its variance share of the budget less the total's mean. "
        "Reserve is Allocated less Point. Both sum to their parent; percentiles do not.",
    )
    columns = [
        ColumnSpec(title, PERCENT_FORMAT if title in _PERCENT_TITLES else analysis.cost_format)
        for title in titles
    ]
    writer.repeat_header(writer.row_index)
    writer.write_table([ColumnSpec("Element"), *columns], [])
    values_by_name: dict[Any, Any] = {name: values for name, *values in rows}
    for name in wbs.outline_order:
        values, styles = values_by_name[name], ["cell", *["highlight"] * (name in wbs.children)]
        cells: list[CellContent] = [*values, values[-1] - values[0]]
        if not analysis.rollup.samples[name].varies:
            cells[titles.index("Point percentile")] = None
        writer.write_cell(
            writer.row_index, 0, name, ColumnSpec(), *styles, indent=min(wbs.get_depth(name), MAX_INDENT)
        )
        for column_index, (cell, column) in enumerate(zip(cells, columns, strict=True), 1):
            writer.write_cell(writer.row_index, column_index, cell, column, *styles)
        writer.row_index += 1


def _write_drivers(report: ReportWorkbook, analysis: RollupAnalysis, drivers: list[RiskDriver]) -> None:
    writer = report.add_sheet("Risk drivers", [260, 100, 120, 120, 120])
    writer.write_title(
        "Risk drivers",
        "Low and High are the mean total with the driver at its 10th and 90th percentile. An input's "
        "variance share overlaps those of the elements that use it.",
    )
    cost_columns = [ColumnSpec(title, analysis.cost_format) for title in ("Low", "High")]
    writer.write_table(
        [
            ColumnSpec("Driver"),
            ColumnSpec("Kind"),
            ColumnSpec("Variance share", PERCENT_FORMAT),
            *cost_columns,
        ],
        drivers,
    )
    writer.write_spacer()
    writer.write_heading("The S-curve")
    costs = analysis.rollup.total.ppf(np.array(CURVE_PROBABILITIES)).tolist()
    writer.write_table(
        [ColumnSpec("Probability", PERCENT_FORMAT), ColumnSpec("Total cost", analysis.cost_format)],
        zip(CURVE_PROBABILITIES, costs, strict=True),
    )
