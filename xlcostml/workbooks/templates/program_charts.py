"""The S-curve and the tornado chart of the program_estimate template, with their live data."""

from typing import Any

from xlcostml.functions.formulas import Call, Reference
from xlcostml.workbooks.charts import FONT, Axis, Series, create_bar_chart, create_scatter_chart
from xlcostml.workbooks.live.blocks import CellBlock
from xlcostml.workbooks.live.padded_results import (
    write_padded_table,
)
from xlcostml.workbooks.live.writer import (
    COST_FORMAT,
    INTEGER_FORMAT,
    SHARE_FORMAT,
    TEXT_FORMAT,
    LiveSheetWriter,
)
from xlcostml.workbooks.styles import BLUE, NAVY, ORANGE
from xlcostml.workbooks.templates.sheets import build_reference_formula
from xlcostml.workbooks.worksheet_writer import ColumnSpec, Formula

TORNADO_BAR_COUNT, CURVE_POINT_COUNT = 10, 21
COST_TITLE = "Total cost (constant $M)"


def create_s_curve(
    chart_data: LiveSheetWriter, call: Call, totals: dict[str, Reference], confidence: Reference
) -> Any:
    """Return the S-curve of the roll-up `call`, with the point estimate and the budget marked."""
    chart_data.write_heading("S-curve")
    formats = [SHARE_FORMAT, COST_FORMAT]
    curve = write_padded_table(chart_data, call, CURVE_POINT_COUNT, formats)
    # The chart reads references, which keep their cached values in Calc without the extension.
    for row_offset in range(curve.row_count):
        for offset, number_format in enumerate(formats):
            chart_data.write_cell(
                curve.row_index + row_offset,
                2 + offset,
                build_reference_formula(curve.get_cell(row_offset, offset)),
                ColumnSpec(number_format=number_format),
                "text" if row_offset else "header",
            )
    plotted = CellBlock(chart_data.name, curve.row_index, 2, curve.rows)
    chart_data.write_spacer()
    series = [Series("Total", plotted.get_chart_range(1), plotted.get_chart_range(0), is_line=True)]
    for name, cells, color in (
        ("Point estimate", (totals["Point percentile"], totals["Point"]), NAVY),
        ("Budget", (confidence, totals["Allocated"]), ORANGE),
    ):
        marker = chart_data.write_block(
            [[name, *map(build_reference_formula, cells)]], [TEXT_FORMAT, *formats], has_header=False
        )
        series.append(Series(name, marker.get_chart_range(2), marker.get_chart_range(1), color=color))
    chart_data.write_spacer()
    axes = Axis(COST_TITLE, "#,##0"), Axis("Chance of costing less", SHARE_FORMAT, low=0, high=1)
    return create_scatter_chart(chart_data.workbook, "S-curve", *axes, series, marker_size=10)


def create_tornado(chart_data: LiveSheetWriter, call: Call, mean: Reference) -> Any:
    """Return the tornado chart of the first drivers in `call`, as changes from the total's `mean`."""
    title = "Tornado: the largest drivers of risk"
    chart_data.write_heading(title)
    formats = [TEXT_FORMAT, TEXT_FORMAT, SHARE_FORMAT, COST_FORMAT, COST_FORMAT]
    drivers = write_padded_table(chart_data, call, TORNADO_BAR_COUNT, formats)
    chart_data.write_spacer()

    names = ["At its 10th percentile", "At its 90th percentile"]
    bars = chart_data.write_block(
        [["Driver", *names], *_build_sorted_bars(chart_data, drivers, mean)],
        [TEXT_FORMAT, COST_FORMAT, COST_FORMAT],
    )
    categories, axis = bars.get_chart_range(0), Axis("Change in the mean total (constant $M)", "#,##0")
    chart = create_bar_chart(chart_data.workbook, title, categories, bars.get_chart_range(1), "", axis)
    chart.series.clear()
    for offset, (name, color) in enumerate(zip(names, (BLUE, ORANGE), strict=True), 1):
        values = {"name": name, "categories": categories, "values": bars.get_chart_range(offset)}
        chart.add_series({**values, "fill": {"color": color}, "gap": 45, "overlap": 100})
    chart.set_legend({"position": "bottom", "font": FONT})
    return chart


def _build_sorted_bars(
    chart_data: LiveSheetWriter, drivers: CellBlock, mean: Reference
) -> list[list[Formula]]:
    """Write the swing of each of `drivers`. Return their names and changes from `mean`, widest first."""
    rows = []
    for offset in range(1, drivers.row_count):
        name, low, high = (drivers.get_cell(offset, column_offset) for column_offset in (0, 3, 4))
        swing = abs(high.value - low.value) if name.value else 0.0
        text = f"=ABS(N({high.address})-N({low.address}))"
        rows.append([build_reference_formula(name), Formula(text, swing)])
    swings = chart_data.write_block([["Driver", "Swing"], *rows], [TEXT_FORMAT, COST_FORMAT])
    # The rank counts equal swings in earlier rows, so that no two drivers share one.
    order = sorted(range(1, drivers.row_count), key=lambda offset: -swings.rows[offset][1])
    rank_column = ColumnSpec(number_format=INTEGER_FORMAT)
    chart_data.write_cell(swings.row_index, 2, "Rank", rank_column, "header")
    for offset in order:
        address = swings.get_cell(offset, 1).address
        text = (
            f"=SUMPRODUCT(--({swings.get_address(1, 1, TORNADO_BAR_COUNT, 1)}>{address}))"
            f"+SUMPRODUCT(--({swings.get_address(1, 1, offset, 1)}={address}))"
        )
        rank = Formula(text, order.index(offset) + 1)
        chart_data.write_cell(swings.row_index + offset, 2, rank, rank_column, "cell")
    chart_data.write_spacer()

    def build_bar(rank: int, offset: int) -> list[Formula]:
        match = f"MATCH({rank},{swings.get_address(0, 2, TORNADO_BAR_COUNT, 2)},0)"
        name, *ends = (f"INDEX({drivers.get_columns(index, index).address},{match})" for index in (0, 3, 4))
        changes = [0.0 if end == "" else end - mean.value for end in drivers.rows[offset][3:]]
        return [
            Formula(f"={name}", drivers.rows[offset][0]),
            *map(Formula, (f"=IF(ISNUMBER({end}),{end}-{mean.address},0)" for end in ends), changes),
        ]

    return [build_bar(rank, offset) for rank, offset in enumerate(order, 1)]
