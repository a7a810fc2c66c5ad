"""The template that carries one simulated program from then-year history to a budget by fiscal year."""

from xlcostml.functions.formulas import Call, Reference
from xlcostml.workbooks.live.padded_results import (
    build_padded_result,
    build_result_status,
    write_padded_table,
)
from xlcostml.workbooks.live.writer import (
    COST_FORMAT,
    DECIMAL_FORMAT,
    SHARE_FORMAT,
    TEXT_FORMAT,
    LiveSheetWriter,
    LiveWorkbookWriter,
)
from xlcostml.workbooks.styles import CELL_STYLES
from xlcostml.workbooks.templates import program_data, program_inputs, sheets
from xlcostml.workbooks.templates.program_charts import create_s_curve, create_tornado
from xlcostml.workbooks.templates.program_inputs import YEAR_FORMAT, PriceBasis
from xlcostml.workbooks.templates.sheets import build_reference_formula
from xlcostml.workbooks.worksheet_writer import Formula

MAX_LISTED_ELEMENTS, MAX_LISTED_YEARS = 200, 40
SUBTITLE = (
    "History and Lots are converted to constant dollars by Index. Models fits two CERs and a learning curve "
    "to them. Roll-up simulates the WBS, and Budget phases and inflates the total. For your own program, "
    "clear the WBS sheet and paste yours at A1. Enter its costs in $M of the base year."
)
# The range of each sheet that has the word "simulated" in it until the user replaces the example.
SIMULATED_LABEL_RANGES = {"History": "$A:$A", "Lots": "$A:$A", "Index": "$A:$A", "WBS": "$I:$I"}


def write_template(workbook: LiveWorkbookWriter) -> None:
    """Write the template's sheets to `workbook`."""
    summary = LiveSheetWriter(workbook, "Summary", [280, 110, 280, 110])
    history_sheet = LiveSheetWriter(
        workbook, "History", [120, 60, *[104] * 3, 110, 130, 90, 100, 190], is_landscape=True
    )
    lots_sheet = LiveSheetWriter(workbook, "Lots", [130, *[80] * 3, 120, 90, 190])
    index_sheet = LiveSheetWriter(workbook, "Index", [90, 90, 260])
    models = LiveSheetWriter(workbook, "Models", [160, *[270] * 3])
    wbs_sheet = program_inputs.add_wbs_sheet(workbook)
    rollup = LiveSheetWriter(workbook, "Roll-up", [220, *[80] * 10], is_landscape=True)
    budget = LiveSheetWriter(workbook, "Budget", [110, 110, 190, 310])
    chart_data = sheets.add_chart_data_sheet(workbook)

    history_rows = program_data.simulate_history()
    for writer, title, subtitle in (
        (summary, "Program estimate", f"{SUBTITLE} {sheets.ADD_IN_NOTE}"),
        (models, "Inputs and models", "Costs are in constant $M. The WBS sheet refers to these models."),
        (rollup, "Roll-up", "Constant $M. Percentiles do not add up; Allocated sums to the budget."),
        (budget, "Budget by fiscal year", "One spending curve phases the whole budget, in $M."),
    ):
        writer.write_title(title, subtitle)
        sheets.write_notice(writer, _build_simulated_data_notice())

    summary.write_heading("Inputs")
    confidence, correlation, base_year, start_year, end_year, front_share = (
        summary.write_labeled_value(label, value, number_format, "input")
        for label, value, number_format in (
            ("Confidence level of the budget", 0.7, SHARE_FORMAT),
            ("Correlation between elements", 0.3, "0.00"),
            ("Base year of constant dollars", program_data.BASE_YEAR, YEAR_FORMAT),
            ("First fiscal year", 2027, YEAR_FORMAT),
            ("Last fiscal year", 2034, YEAR_FORMAT),
            ("Share spent by half time", 0.6, SHARE_FORMAT),
        )
    )
    summary.write_spacer()
    basis = PriceBasis(base_year, program_inputs.write_index(index_sheet))
    history = program_inputs.write_history(history_sheet, history_rows, ["Bus cost", "Payload cost"], basis)
    lots = program_inputs.write_history(lots_sheet, program_data.simulate_lots(True), ["Lot cost"], basis)
    wbs = program_inputs.write_wbs(wbs_sheet, program_inputs.write_models(models, history, lots))

    elements_call = Call("CML_ROLLUP", wbs, correlation, None, _build_option("budget", confidence))
    rollup_status = rollup.write_message(build_result_status(elements_call, MAX_LISTED_ELEMENTS + 1))
    totals = _write_elements(rollup, elements_call)
    phase_call = Call(
        "CML_PHASE", totals["Allocated"], start_year, end_year, "beta", _build_option("front", front_share)
    )
    budget_status, then_year_total = _write_budget(budget, phase_call, basis)
    _write_results(summary, totals, then_year_total)
    status = f'=IF({totals["Mean"].address}="",{rollup_status.address},{budget_status.address})'
    summary.write_message(Formula(status, ""))

    curve_call, drivers_call = (
        Call("CML_ROLLUP", wbs, correlation, None, f"show={view}") for view in ("curve", "drivers")
    )
    summary.add_chart(create_s_curve(chart_data, curve_call, totals, confidence), "S-curve of the total", 16)
    summary.add_chart(create_tornado(chart_data, drivers_call, totals["Mean"]), "Tornado of the total", 19)
    summary.is_single_page = True
    for writer in (
        *(summary, history_sheet, lots_sheet, index_sheet),
        *(models, wbs_sheet, rollup, budget, chart_data),
    ):
        writer.finalize_layout()
    summary.shrink_to_one_page()


def _build_simulated_data_notice() -> Formula:
    """Return a formula that lists the sheets that still have rows labelled as simulated."""
    prefix = "Sheets with simulated data: "
    names = "&".join(
        f'IF(COUNTIF({name}!{address},"*simulated*"),", {name}","")'
        for name, address in SIMULATED_LABEL_RANGES.items()
    )
    text = f'="{prefix}"&IF({names}="","none",MID({names},3,99))&"."'
    return Formula(text, f"{prefix}{', '.join(SIMULATED_LABEL_RANGES)}.")


def _build_option(name: str, cell: Reference) -> Reference:
    """Return an expression for the option `name`, set to the fraction in `cell`."""
    return Reference(f'"{name}="&{cell.address}', f"{name}={cell.value}")


def _write_elements(writer: LiveSheetWriter, call: Call) -> dict[str, Reference]:
    """Write the roll-up `call`, and return the cells of its Total row by header."""
    formats = [TEXT_FORMAT, DECIMAL_FORMAT, SHARE_FORMAT, DECIMAL_FORMAT, DECIMAL_FORMAT, SHARE_FORMAT]
    formats += [*[DECIMAL_FORMAT] * 3, SHARE_FORMAT, DECIMAL_FORMAT]
    table = write_padded_table(writer, call, MAX_LISTED_ELEMENTS + 1, formats)
    top = table.row_index + 1
    highlight_format = writer.workbook.xlsx.add_format(CELL_STYLES["highlight"])
    rule = {"type": "formula", "criteria": "=TRUE", "format": highlight_format}
    writer.sheet.conditional_format(top, 0, top, table.column_count - 1, rule)
    writer.sheet.freeze_panes(top, 0)
    return {header: table.get_cell(1, offset) for offset, header in enumerate(table.rows[0])}


def _write_budget(
    writer: LiveSheetWriter, phase_call: Call, basis: PriceBasis
) -> tuple[Reference, Reference]:
    """Write `phase_call` in constant and then-year dollars. Return the status and then-year total cells."""
    inflate_call = Call("CML_INFLATE", phase_call, basis.base_year, None, basis.index, "to=then-year")
    status = writer.write_message(build_result_status(inflate_call, MAX_LISTED_YEARS))
    formats = [YEAR_FORMAT, SHARE_FORMAT, DECIMAL_FORMAT, DECIMAL_FORMAT]
    year_indexes, top = range(1, MAX_LISTED_YEARS + 1), writer.row_index + 2
    constant = writer.write_array(
        top, 0, build_padded_result(phase_call, year_indexes, range(3)), formats[:3]
    )
    then_year = writer.write_array(
        top, 3, build_padded_result(inflate_call, year_indexes, range(2, 3)), formats[3:]
    )
    # A total of only the listed years would understate the budget.
    sums = [
        Formula(
            f'=IF({status.address}="",SUM({cells.address}),"")', sum(cell for (cell,) in cells.value if cell)
        )
        for cells in (constant.get_columns(1, 1), constant.get_columns(2, 2), then_year.reference)
    ]
    header = ["Fiscal year", "Share", "Constant dollars", "Then-year dollars"]
    totals = writer.write_block([header, ["Total", *sums]], formats, "highlight")
    bars = {"type": "data_bar", "bar_color": "#9DBFE6", "min_type": "num", "min_value": 0}
    writer.sheet.conditional_format(*then_year.get_chart_range(0)[1:], bars)
    writer.row_index += MAX_LISTED_YEARS
    return status, totals.get_cell(1, 3)


def _write_results(writer: LiveSheetWriter, totals: dict[str, Reference], then_year_total: Reference) -> None:
    writer.write_heading("Result")
    for label, cell, number_format, styles in (
        ("Budget, in then-year dollars", then_year_total, COST_FORMAT, ["highlight"]),
        ("Budget, in constant dollars", totals["Allocated"], COST_FORMAT, ["highlight"]),
        ("Point estimate, in constant dollars", totals["Point"], COST_FORMAT, []),
        ("Chance that the point estimate suffices", totals["Point percentile"], SHARE_FORMAT, []),
        ("Mean, in constant dollars", totals["Mean"], COST_FORMAT, []),
        ("CV", totals["CV"], SHARE_FORMAT, []),
    ):
        writer.write_labeled_value(label, build_reference_formula(cell), number_format, *styles)
