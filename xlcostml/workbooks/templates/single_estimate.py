"""The layout shared by the templates that estimate one case from one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xlcostml.functions.formulas import Call, Reference, format_operand
from xlcostml.workbooks.charts import Axis, Series, create_scatter_chart
from xlcostml.workbooks.live.blocks import CellBlock, build_live_formula, evaluate_to_rows
from xlcostml.workbooks.live.padded_results import build_result_status, write_padded_table
from xlcostml.workbooks.live.writer import (
    COST_FORMAT,
    GENERAL_FORMAT,
    INTEGER_FORMAT,
    MIXED_FORMAT,
    SHARE_FORMAT,
    TEXT_FORMAT,
    LiveSheetWriter,
    LiveWorkbookWriter,
)
from xlcostml.workbooks.templates import sheets
from xlcostml.workbooks.worksheet_writer import Formula

# Columns A to CZ.
LAST_COLUMN_INDEX = 103
LISTED_CAUTION_COUNT, MAX_LISTED_TERMS = 3, 50
STATISTIC_FORMAT = "[>=1000]#,##0;[<0]-#,##0.000;0.000"
EXPLANATION_NOTE = (
    "From the typical past program to the case, largest effect first. An effect is a factor for a fit in "
    "logs, and an amount otherwise. The last running cost is the estimate."
)
COEFFICIENTS_NOTE = (
    "The Estimate sheet prints this equation. A multiplier is fitted, and tested, as its log. Standard "
    "errors are blank where the method has no valid ones."
)
PROBABILITIES = [round(0.05 * step, 2) for step in range(1, 20)]


@dataclass(frozen=True)
class TemplateSpec:
    """The text and inputs of a single-estimate template. `data` and `case` each start with a header row."""

    title: str
    subtitle: str
    steps: Sequence[str]
    cost_title: str
    data: Sequence[Sequence[Any]]
    case: Sequence[Sequence[Any]]
    data_notice: sheets.SyntheticDataNotice | None = None


def write_estimate_template(workbook: LiveWorkbookWriter, spec: TemplateSpec) -> None:
    """Write the sheets of the template `spec` to `workbook`."""
    writer = LiveSheetWriter(workbook, "Estimate", [220, *[160] * 4])
    table, case = (
        sheets.write_input_sheet(
            workbook,
            name,
            rows,
            [TEXT_FORMAT if isinstance(cell, str) else GENERAL_FORMAT for cell in rows[1]],
        )
        for name, rows in (("Data", spec.data), ("Case", spec.case))
    )
    data = table.get_entire_columns(0, LAST_COLUMN_INDEX)
    x = Reference(case.get_address(0, 0, 1, LAST_COLUMN_INDEX), case.rows)
    comparison = sheets.add_comparison_sheet(workbook)
    checks = LiveSheetWriter(workbook, "Checks", [150, 76, 820, 90], is_landscape=True)
    explanation = LiveSheetWriter(workbook, "Explanation", [220, 380, 100, 110])
    coefficients = LiveSheetWriter(workbook, "Coefficients", [220, *[90] * 4, 170, 100, 110], True)
    summary = LiveSheetWriter(workbook, "Model", [260, 820])
    nearest = LiveSheetWriter(workbook, "Nearest", [240, 110, 110, 110])
    residuals = LiveSheetWriter(workbook, "Residuals", [190, *[100] * 9], is_landscape=True)
    chart_data = sheets.add_chart_data_sheet(workbook)

    def write_header(sheet: LiveSheetWriter, title: str, subtitle: str = "") -> None:
        sheet.write_title(title, subtitle)
        if spec.data_notice:
            spec.data_notice.write(sheet, table)

    write_header(writer, spec.title, f"{spec.subtitle} {sheets.ADD_IN_NOTE}")
    sheets.write_numbered_list(writer, spec.steps)
    writer.write_heading("Inputs")
    options = writer.write_labeled_value("Options, such as cost=Price", "form=auto", TEXT_FORMAT, "input")
    override = writer.write_labeled_value("Method, to overrule the ranking", None, TEXT_FORMAT, "input")
    writer.write_spacer()
    write_header(comparison, "Every method on the same folds")
    ranking = sheets.write_comparison(comparison, data, x, options)
    model = _write_result(writer, ranking, override, data, x, options)
    write_header(
        checks,
        "What a reviewer will ask",
        "How the table was read, and what is doubtful. Nothing is removed.",
    )
    check = Call("CML_CHECK", data, x, options)
    findings = checks.write_unbounded_spill(check, [*[TEXT_FORMAT] * 3, "#,##0.00"], lines_per_row=2)
    equation_model = _write_best_equation(writer, ranking, data, x)
    _write_cautions(writer, check, findings)
    writer.add_chart(
        _create_s_curve(chart_data, model, x, spec.cost_title), "The chance of staying under each cost", 15
    )
    title = "Each method's estimate and 80% interval, best first"
    writer.add_chart(sheets.create_method_chart(chart_data, ranking, title, spec.cost_title), title, 18)

    write_header(explanation, "How the estimate is built", EXPLANATION_NOTE)
    explanation.write_unbounded_spill(
        Call("CML_EXPLAIN", model, x), [TEXT_FORMAT, GENERAL_FORMAT, STATISTIC_FORMAT, COST_FORMAT]
    )
    write_header(coefficients, "The coefficients of the best plain equation", COEFFICIENTS_NOTE)
    # Padded, so that the standard errors that a penalised equation lacks are blank.
    coefficient_call = Call("CML_COEF", equation_model)
    coefficients.write_message(build_result_status(coefficient_call, MAX_LISTED_TERMS))
    write_padded_table(
        coefficients,
        coefficient_call,
        MAX_LISTED_TERMS,
        [TEXT_FORMAT, *[STATISTIC_FORMAT] * 2, "0.00", "0.000", TEXT_FORMAT, *[STATISTIC_FORMAT] * 2],
    )
    write_header(summary, "The model behind the estimate")
    summary.write_unbounded_spill(
        Call("CML_SUMMARY", model), [TEXT_FORMAT, MIXED_FORMAT], lines_per_row=2, has_header=False
    )
    write_header(nearest, "The nearest past programs", "Distance is in standard deviations of the drivers.")
    nearest.write_unbounded_spill(
        Call("CML_NEIGHBORS", model, x, 5), [TEXT_FORMAT, "0.00", INTEGER_FORMAT, COST_FORMAT]
    )
    write_header(
        residuals,
        "How the model does on each past program",
        "A held-out estimate comes from a fit without that row.",
    )
    sheets.write_residuals(residuals, model)
    for sheet in (
        writer,
        comparison,
        checks,
        explanation,
        coefficients,
        summary,
        nearest,
        residuals,
        chart_data,
    ):
        sheet.finalize_layout()


def _write_result(
    writer: LiveSheetWriter,
    ranking: CellBlock,
    override: Reference,
    data: Reference,
    x: Reference,
    options: Reference,
) -> Reference:
    """Write the Result section, and return the model cell. A non-empty `override` replaces the ranking."""
    writer.write_heading("Result")

    def build_choice(header: str, overriding_cell: Reference) -> Formula:
        recommended = ranking.build_lookup("Recommended", "Verdict", header)
        text = f'=IF({override.address}="",{recommended.text[1:]},{overriding_cell.address})&""'
        return Formula(text, recommended.value)

    method = writer.write_labeled_value("Method", build_choice("Method", override), TEXT_FORMAT, "highlight")
    fit_options = writer.write_labeled_value("Its options", build_choice("Options", options))
    model = writer.write_labeled_value(
        "Model", build_live_formula(Call("CML_FIT", data, method, fit_options))
    )
    writer.write_labeled_value(
        "Estimate", build_live_formula(Call("CML_PREDICT", model, x)), COST_FORMAT, "highlight"
    )
    for label, probability in (("Low end of the 80% interval", 0.1), ("High end of the 80% interval", 0.9)):
        writer.write_labeled_value(
            label, build_live_formula(Call("CML_PERCENTILE", model, x, probability)), COST_FORMAT
        )
    writer.write_labeled_value(
        "Held-out RMSE", build_live_formula(Call("CML_SCORE", model, "RMSE")), COST_FORMAT
    )
    writer.write_labeled_value(
        "Held-out typical miss", build_live_formula(Call("CML_SCORE", model, "Typical miss")), SHARE_FORMAT
    )
    writer.write_spacer()
    return model


def _write_cautions(writer: LiveSheetWriter, check: Call, findings: CellBlock) -> None:
    """Write the count of the cautions in `check`, and the first ones, which lead its block `findings`."""
    writer.write_heading(f"Cautions (up to {LISTED_CAUTION_COUNT} are repeated here)")
    count = writer.write_labeled_value(
        "Cautions on the Checks sheet", _build_caution_count(check), INTEGER_FORMAT
    )
    finding_index = findings.rows[0].index("Finding")
    for number in range(1, LISTED_CAUTION_COUNT + 1):
        finding = findings.get_cell(number, finding_index)
        text = f'=IF({count.address}<{number},"",{finding.address})'
        writer.write_message(Formula(text, finding.value if number <= count.value else ""))


def _build_caution_count(check: Call) -> Formula:
    """Return a formula that counts the cautions of `check`, including those outside its displayed block."""
    header, *findings = evaluate_to_rows(check)
    status_index = header.index("Status")
    statuses = f"INDEX({format_operand(check)},0,{status_index + 1})"
    # FIND, because Calc's = cannot compare the text in an add-in's array.
    text = f'=SUM(IF(ISNUMBER(FIND("Caution",{statuses})),1,0))'
    return Formula(text, sum(finding[status_index] == "Caution" for finding in findings))


def _write_best_equation(writer: LiveSheetWriter, ranking: CellBlock, data: Reference, x: Reference) -> Call:
    """Write the best plain equation, and return its fit. If recommended, it has no verdict of its own."""
    writer.write_heading("The best plain equation, to brief")

    def write_lookup(label: str, header: str, number_format: str = TEXT_FORMAT) -> Reference:
        lookup = ranking.build_lookup("Best equation", "Verdict", header, fallback_key="Recommended")
        return writer.write_labeled_value(label, lookup, number_format)

    model = Call(
        "CML_FIT", data, write_lookup("Its method", "Method"), write_lookup("Its options", "Options")
    )
    writer.write_labeled_value("Equation", build_live_formula(Call("CML_EQUATION", model)))
    writer.write_labeled_value("Its estimate", build_live_formula(Call("CML_PREDICT", model, x)), COST_FORMAT)
    write_lookup("Its held-out typical miss", "Typical miss", SHARE_FORMAT)
    writer.write_spacer()
    return model


def _create_s_curve(chart_data: LiveSheetWriter, model: Reference, x: Reference, cost_title: str) -> Any:
    chart_data.write_heading("S-curve")
    first_row_index = chart_data.row_index + 1
    probabilities = CellBlock(chart_data.name, first_row_index, 0, [[value] for value in PROBABILITIES])
    percentiles = Call("CML_PERCENTILE", model, x, probabilities.reference)
    costs = CellBlock(chart_data.name, first_row_index, 1, evaluate_to_rows(percentiles))
    # The chart reads references, which keep their cached values in Calc without the extension.
    rows = [
        [probability, None, sheets.build_reference_formula(costs.get_cell(offset, 0))]
        for offset, probability in enumerate(PROBABILITIES)
    ]
    points = chart_data.write_block(
        [["Probability", "Cost", "Plotted cost"], *rows], [SHARE_FORMAT, COST_FORMAT, COST_FORMAT]
    )
    chart_data.write_array(first_row_index, 1, percentiles, [COST_FORMAT])
    chart_data.write_spacer()
    curve = Series("S-curve", points.get_chart_range(2), points.get_chart_range(0), is_line=True)
    y_axis = Axis("Chance of costing less", SHARE_FORMAT, low=0, high=1)
    return create_scatter_chart(chart_data.workbook, "S-curve", Axis(cost_title), y_axis, [curve])
