"""The template that fits a learning curve to simulated lots, and estimates the next lots."""

import math
from collections.abc import Sequence
from typing import Any, cast

from xlcostml.functions.formulas import Call, Reference
from xlcostml.workbooks.charts import Axis, Series, create_scatter_chart
from xlcostml.workbooks.live.blocks import CellBlock, build_live_formula
from xlcostml.workbooks.live.padded_results import build_padded_result
from xlcostml.workbooks.live.writer import (
    COST_FORMAT,
    INTEGER_FORMAT,
    MIXED_FORMAT,
    TEXT_FORMAT,
    LiveSheetWriter,
    LiveWorkbookWriter,
)
from xlcostml.workbooks.styles import BLUE, NAVY, ORANGE
from xlcostml.workbooks.templates import program_data, sheets
from xlcostml.workbooks.worksheet_writer import ColumnSpec, Formula

SUBTITLE = (
    "Paste your lots over the Data sheet, in the same four columns and in constant dollars. T1 is the cost "
    "of the first unit. The fit uses each lot's exact sum of units."
)
DATA_NOTICE = sheets.SyntheticDataNotice(
    "Simulated",
    "lots on the Data sheet are simulated.",
    f"By construction: unit theory, a T1 of {program_data.T1:g}, a slope of {program_data.SLOPE:.0%}, "
    f"and a scatter of {program_data.LOT_SIGMA:.0%}.",
)
FUTURE_QUANTITIES = (10, 12, 12, 16, None, None)
MAX_PLOTTED_LOTS, MAX_SEARCHED_LOTS, MAX_SUMMARY_ROWS = 40, 500, 70
SLOPE_FORMAT = "0.0%"


def write_template(workbook: LiveWorkbookWriter) -> None:
    """Write the template's sheets to `workbook`."""
    writer = LiveSheetWriter(workbook, "Estimate", [190, *[84] * 7])
    lots = sheets.write_input_sheet(
        workbook, "Data", program_data.simulate_lots(False), [TEXT_FORMAT, *[INTEGER_FORMAT] * 2, "#,##0.0"]
    )
    summary = LiveSheetWriter(workbook, "Model", [260, 820])
    residuals = LiveSheetWriter(workbook, "Residuals", [190, *[100] * 9], is_landscape=True)
    chart_data = sheets.add_chart_data_sheet(workbook, column_count=7)
    titles = {
        writer: ("Learning curve", f"{SUBTITLE} {sheets.ADD_IN_NOTE}"),
        summary: ("The fitted curve", ""),
        residuals: ("How the curve does on each past lot", "A held-out estimate is fitted without that lot."),
    }
    for sheet, title in titles.items():
        sheet.write_title(*title)
        DATA_NOTICE.write(sheet, lots)

    writer.write_heading("The curve")
    theory = writer.write_labeled_value("Theory: unit or cumulative", "unit", TEXT_FORMAT, "input")
    options = writer.write_labeled_value("Options, such as fit=mupe", "basis=total", TEXT_FORMAT, "input")
    fit = Call("CML_LEARN_FIT", lots.get_entire_columns(0, 3), theory, options)
    model = writer.write_labeled_value("Model", build_live_formula(fit))
    t1, _ = (
        writer.write_labeled_value(
            term, build_live_formula(Call("CML_COEF", model, term)), number_format, "highlight"
        )
        for term, number_format in (("T1", COST_FORMAT), ("Slope", SLOPE_FORMAT))
    )
    writer.write_labeled_value(
        "Held-out typical miss", sheets.build_typical_miss_formula(model), SLOPE_FORMAT
    )
    writer.write_spacer()
    future_lots = _write_future_lots(writer, model, lots)
    writer.add_chart(
        _create_chart(chart_data, model, t1, lots, future_lots), "The learning curve, log-log", 18
    )
    # Padded, so that a statistic that a learning curve lacks is blank.
    statistics = build_padded_result(Call("CML_SUMMARY", model), range(MAX_SUMMARY_ROWS), range(2))
    summary.write_array(summary.row_index, 0, statistics, [TEXT_FORMAT, MIXED_FORMAT])
    sheets.write_residuals(residuals, model)
    for sheet in (*titles, chart_data):
        sheet.finalize_layout()


def _write_future_lots(writer: LiveSheetWriter, model: Reference, lots: CellBlock) -> CellBlock:
    """Write a row for each of `FUTURE_QUANTITIES`, and their total. Return the rows before the total."""
    writer.write_heading("The next lots")
    formats = [TEXT_FORMAT, *[INTEGER_FORMAT] * 3, *[COST_FORMAT] * 4]
    header = ["Lot", "Quantity", "First unit", "Last unit", *sheets.ESTIMATE_HEADERS, "Average unit cost"]
    writer.write_block([header], formats)
    origin = CellBlock(writer.name, writer.row_index, 0, [])
    built_formula, last_unit = f"MAX({lots.get_entire_columns(2, 2).address})", lots.rows[-1][2]
    rows: list[Sequence[Any]] = []
    for offset, quantity in enumerate(FUTURE_QUANTITIES):
        last_unit += quantity or 0
        last_formula = f"{built_formula}+SUM({origin.get_address(0, 1, offset, 1)})"
        row: list[Any] = [f"Next lot {offset + 1}", quantity]
        row += _build_lot_formulas(writer, model, quantity, Reference(last_formula, last_unit))
        rows += writer.write_block([row], formats, has_header=False).rows
        quantity_column = ColumnSpec(number_format=INTEGER_FORMAT)
        writer.write_cell(writer.row_index - 1, 1, quantity, quantity_column, "input")
    future_lots = CellBlock(writer.name, origin.row_index, 0, rows, has_header=False)
    total_quantity = last_unit - lots.rows[-1][2]
    total = ["All, as one lot", Formula(f"=SUM({future_lots.get_columns(1, 1).address})", total_quantity)]
    total += _build_lot_formulas(writer, model, total_quantity, Reference(last_formula, last_unit))
    writer.write_block([total], formats, "highlight", has_header=False)
    writer.write_spacer()
    return future_lots


def _build_lot_formulas(
    writer: LiveSheetWriter, model: Reference, quantity: float | None, last_unit: Reference
) -> list[Formula]:
    """Return the cells after Quantity in the cursor's row. They are "" if `quantity` is blank."""
    row = CellBlock(writer.name, writer.row_index, 0, [])
    quantity_address, last_address, estimate_address = (
        row.get_address(0, offset, 0, offset) for offset in (1, 3, 4)
    )
    units = [last_unit.value - (quantity or 1) + 1, last_unit.value]
    estimates = sheets.build_estimate_formulas(model, Reference(row.get_address(0, 2, 0, 3), [units]))
    formulas = [
        Formula(f"={last_address}-{quantity_address}+1", units[0]),
        sheets.build_reference_formula(last_unit),
        *estimates,
        Formula(f"={estimate_address}/{quantity_address}", cast(float, estimates[0].value) / (quantity or 1)),
    ]
    return [
        Formula(f'=IF(N({quantity_address})=0,"",{formula.text[1:]})', formula.value if quantity else "")
        for formula in formulas
    ]


def _create_chart(
    chart_data: LiveSheetWriter, model: Reference, t1: Reference, lots: CellBlock, future_lots: CellBlock
) -> Any:
    """Return the log-log chart of average unit cost: actual, fitted, and estimated for `future_lots`.

    Costs are shares of `t1`, because an automatic log axis starts at 1 whatever their unit.
    """
    past_columns = [
        Reference(
            lots.get_address(0, offset, MAX_SEARCHED_LOTS, offset), lots.get_columns(offset, offset).value
        )
        for offset in (1, 2, 3)
    ]
    future_columns = [future_lots.get_columns(offset, offset) for offset in (2, 3, 4)]
    past = _write_plotted_lots(
        chart_data, f"The first {MAX_PLOTTED_LOTS} past lots", past_columns, t1, MAX_PLOTTED_LOTS
    )
    units = Reference(past.get_address(1, 0, MAX_PLOTTED_LOTS, 1), [row[:2] for row in past.rows[1:]])
    totals = chart_data.write_array(past.row_index + 1, 5, Call("CML_PREDICT", model, units), [COST_FORMAT])
    column = ColumnSpec(number_format=COST_FORMAT)
    for column_index, header in enumerate(("Fitted total", "Fitted average / T1"), 5):
        chart_data.write_cell(past.row_index, column_index, header, column, "header")
    for offset in range(MAX_PLOTTED_LOTS):
        first, last = (past.get_cell(offset + 1, column_offset) for column_offset in (0, 1))
        average = _build_average_formula(first, last, totals.get_cell(offset, 0), t1)
        chart_data.write_cell(totals.row_index + offset, 6, average, column, "cell")
    future = _write_plotted_lots(chart_data, "Next lots", future_columns, t1, future_lots.row_count)
    series = [
        Series("Fitted", past.get_chart_range(3), past.get_chart_range(6), is_line=True, color=BLUE),
        Series("Past lots", past.get_chart_range(3), past.get_chart_range(4), color=NAVY),
        Series("Next lots", future.get_chart_range(3), future.get_chart_range(4), color=ORANGE),
    ]
    axes = (
        Axis("Approximate lot midpoint (log scale)", is_log=True, log_base=2),
        Axis("Share of T1 (log scale)", "0%", is_log=True, log_base=2),
    )
    return create_scatter_chart(chart_data.workbook, "Average unit cost by lot", *axes, series, marker_size=8)


def _write_plotted_lots(
    chart_data: LiveSheetWriter, heading: str, columns: list[Reference], t1: Reference, row_count: int
) -> CellBlock:
    """Write `row_count` plot points from `columns`: first unit, last unit and total cost.

    The points are in order of first unit. Spare rows repeat the last lot, because a chart cannot skip text.
    """
    chart_data.write_heading(heading)
    values = zip(*([cell for (cell,) in column.value] for column in columns), strict=True)
    lots = sorted(lot for lot in values if not isinstance(lot[0], str))
    origin, first_units = CellBlock(chart_data.name, chart_data.row_index, 0, []), columns[0].address
    rows: list[list[object]] = [["First unit", "Last unit", "Total", "Approximate midpoint", "Average / T1"]]
    for number in range(1, row_count + 1):
        lot = lots[min(number, len(lots)) - 1]
        first, last, total = (
            Reference(origin.get_address(number, offset, number, offset), lot[offset]) for offset in range(3)
        )
        match = f"MATCH({first.address},{first_units},0)"
        rows.append(
            [
                Formula(f"=SMALL({first_units},MIN({number},COUNT({first_units})))", first.value),
                *(Formula(f"=INDEX({columns[index].address},{match})", lot[index]) for index in (1, 2)),
                Formula(
                    f"=(SQRT({first.address})+SQRT({last.address}))^2/4",
                    (math.sqrt(first.value) + math.sqrt(last.value)) ** 2 / 4,
                ),
                _build_average_formula(first, last, total, t1),
            ]
        )
    block = chart_data.write_block(rows, [INTEGER_FORMAT, INTEGER_FORMAT, *[COST_FORMAT] * 3])
    chart_data.write_spacer()
    return block


def _build_average_formula(first: Reference, last: Reference, total: Reference, t1: Reference) -> Formula:
    text = f"={total.address}/({last.address}-{first.address}+1)/{t1.address}"
    return Formula(text, total.value / (last.value - first.value + 1) / t1.value)
