"""The CER sheet: an equation documented for a reviewer, with input cells for the analyst."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.diagnostics.checks import check_training_set
from xlcostml.evaluation.diagnostics.finding import Finding, format_truncated_list
from xlcostml.evaluation.diagnostics.table_findings import describe_row_roles, list_table_cautions
from xlcostml.evaluation.fit_statistics import compute_training_statistics
from xlcostml.evaluation.metrics import format_error, format_metric_name
from xlcostml.evaluation.recommendation import Comparison
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.fitting.published import PublishedFit
from xlcostml.fitting.ranking import format_settings
from xlcostml.fitting.summary import collect_fit_cautions
from xlcostml.models.parametric.formatting import format_equation, get_reported_equation
from xlcostml.tables.table import Driver, Table
from xlcostml.version import __version__
from xlcostml.workbooks.analysis import select_check_options
from xlcostml.workbooks.charts import truncate_middle
from xlcostml.workbooks.normalization import NormalizationRecord, find_base_year
from xlcostml.workbooks.report.narrative import (
    LEAST_SQUARES_CHECKS,
    describe_method,
    format_count_noun,
    is_unpenalized_equation,
)
from xlcostml.workbooks.report.sheets import model
from xlcostml.workbooks.report.sheets.alternatives import write_alternatives
from xlcostml.workbooks.report.workbook import ReportWorkbook
from xlcostml.workbooks.worksheet_writer import ColumnSpec, WorksheetWriter

MAX_LISTED_EXCLUSIONS, MAX_LISTED_LEVELS = 25, 20
VALUE_SPAN = len(model.PROPERTY_COLUMN_WIDTHS) - 1
# The height of an input cell for several sentences, in pixels.
LONG_INPUT_HEIGHT = 57


def write_fitted_cer(
    report: ReportWorkbook,
    fit: ValidatedModel,
    source_location: str = "",
    comparison: Comparison | None = None,
    normalization: NormalizationRecord | None = None,
    findings: Iterable[Finding] | None = None,
) -> None:
    """Write the CER sheet of `fit`, chosen from any `comparison`. `findings` are computed if None."""
    table, equation = fit.table, get_reported_equation(fit.model, include_underlying=True)
    noun = "past lot" if fit.spec.method.reads_lots else "past program"
    subtitle = f"Fitted by {describe_method(fit)} to {format_count_noun(len(table.cost), noun)}."
    if comparison and comparison.recommended is not fit:
        subtitle += (
            " This is the best plain equation. The report's estimates are those of "
            f"{comparison.recommended.spec.method.key}."
        )
    elif equation and not fit.model.equation_:
        subtitle += " This is its equation part; the statistics include the correction by similar programs."
    text = format_equation(equation, table.cost_name) if equation else "This method has no single equation."
    writer = _start_cer_sheet(report, table.cost_name, subtitle, text)
    base_year = normalization.base_year if normalization else find_base_year(table.cost_name)
    _write_analyst_inputs(writer, table.cost_name, base_year, source_location)
    writer.write_heading("Basis")
    model.write_properties(writer, _describe_basis(fit, normalization))
    _write_driver_ranges(writer, fit)
    if equation:
        writer.write_heading("Coefficients")
        model.write_coefficients(writer, equation, fit.model.design_.encoding.constant_terms)
    writer.write_heading("Fit to every past program")
    model.write_properties(writer, compute_training_statistics(fit))
    writer.write_heading("Validation and uncertainty")
    model.write_properties(writer, _describe_validation(fit, comparison))
    _write_cautions(writer, fit, _check_equation(fit) if findings is None else findings)
    _write_exclusions(writer, table)
    write_alternatives(writer, fit, comparison)


def write_published_cer(report: ReportWorkbook, fit: PublishedFit) -> None:
    """Write the CER sheet of a published equation. What only its source can state is an input cell."""
    cost_name = fit.table.cost_name
    writer = _start_cer_sheet(report, cost_name, "A published equation. It was not fitted here.", fit.text)
    _write_analyst_inputs(writer, cost_name, find_base_year(cost_name), "")
    writer.write_heading("Basis")
    model.write_properties(writer, (item for item in fit.summarize_equation() if item[0] != "Equation"))
    _write_driver_table(writer, [(driver, "") for driver in fit.table.columns])
    writer.write_spacer()
    if equation := get_reported_equation(fit.model):
        writer.write_heading("Coefficients")
        model.write_coefficients(writer, equation)
    writer.write_heading("From the source")
    _write_inputs(writer, dict.fromkeys(("Fit statistics", "Exclusions", "Rejected alternatives"), ""))


def _start_cer_sheet(report: ReportWorkbook, cost_name: str, subtitle: str, equation: str) -> WorksheetWriter:
    """Add the CER sheet to `report` with its title and the text `equation`, and return its writer."""
    writer = report.add_sheet("CER", model.PROPERTY_COLUMN_WIDTHS)
    writer.write_title(f"CER for {cost_name}", subtitle)
    writer.write_paragraph(truncate_middle(equation, model.MAX_CELL_TEXT_LENGTH), "callout")
    writer.write_spacer()
    return writer


def _write_analyst_inputs(
    writer: WorksheetWriter, cost_name: str, base_year: int | None, source_location: str
) -> None:
    """Write the input cells, filled with what `cost_name`, `base_year` and `source_location` state."""
    writer.write_heading("For the analyst to complete")
    inputs = {
        "Analyst": "",
        "Date": "",
        "Source of the data": source_location,
        "Cost unit": _find_stated_unit(cost_name),
        "Dollar year": str(base_year or ""),
        "Scope: what the cost includes": "",
        "Rationale": "",
    }
    _write_inputs(writer, inputs)


def _write_inputs(writer: WorksheetWriter, inputs: dict[str, str]) -> None:
    for label, value in inputs.items():
        row_index = writer.row_index
        writer.write_cell(row_index, 0, label, ColumnSpec(), "cell")
        writer.write_cell(row_index, 1, value, ColumnSpec(span=VALUE_SPAN), "input")
        if label == "Rationale":
            writer.write_spacer(LONG_INPUT_HEIGHT)
        else:
            writer.row_index += 1
    writer.write_spacer()


def _write_driver_table(writer: WorksheetWriter, rows: Sequence[tuple[Driver, str]]) -> None:
    """Write each driver of `rows` with an input cell for its unit, and the text of its valid range."""
    writer.write_heading("Drivers and valid ranges")
    columns = [ColumnSpec("Driver"), ColumnSpec("Unit"), ColumnSpec("Valid range", span=VALUE_SPAN - 1)]
    writer.write_table(columns, ())
    for driver, valid_range in rows:
        unit = _find_stated_unit(driver.name) or driver.unit if driver.kind == "number" else driver.kind
        writer.write_cell(writer.row_index, 0, driver.name, columns[0], "cell")
        writer.write_cell(
            writer.row_index, 1, unit, columns[1], "input" if driver.kind == "number" else "cell"
        )
        writer.write_cell(writer.row_index, 2, valid_range, columns[2], "cell" if valid_range else "input")
        writer.row_index += 1


def _find_stated_unit(header: str) -> str:
    """Return the text in the last brackets of `header`, or "" if it has none."""
    return str(["", *re.findall(r"[(\[]([^()\[\]]+)[)\]]", header)][-1])


def _describe_basis(
    fit: ValidatedModel, normalization: NormalizationRecord | None
) -> list[tuple[str, float | str]]:
    properties: list[tuple[str, float | str]] = [
        ("Method", fit.spec.method.description),
        ("Form", fit.model.design_.form.value),
        ("Inflation", normalization.describe() if normalization else "The costs were used as given."),
    ]
    if fit.model.is_log_space:
        is_mean = fit.model.estimate != "median" or fit.model.estimates_mean
        properties.append(("The equation estimates", "the mean cost" if is_mean else "the median cost"))
    if reference_levels := fit.model.design_.encoding.reference_levels:
        names = [term.name for term in reference_levels]
        properties.append(("Base categories", format_truncated_list(names, MAX_LISTED_LEVELS)))
    if fit.model.settings_:
        properties.append(("Settings", format_settings(fit)))
    properties += [(finding.check, finding.text) for finding in describe_row_roles(fit.context)]
    if imputed_count := sum(not cell.is_case for cell in fit.table.imputed_cells):
        properties.append(("Imputed driver cells", imputed_count))
    return [*properties, ("Software", f"xlcostml {__version__}")]


def _write_driver_ranges(writer: WorksheetWriter, fit: ValidatedModel) -> None:
    table, used_indexes, rows = fit.table, fit.model.get_used_column_indexes(), []
    for index, driver in enumerate(table.columns):
        values = np.unique(table.rows.drivers.values[table.history_indexes, index])
        values = values[np.isfinite(values)]
        if index not in used_indexes or not len(values):
            continue
        if driver.kind == "category":
            text = format_truncated_list([driver.levels[int(code)] for code in values], MAX_LISTED_LEVELS)
        else:
            separator = " or " if driver.kind == "flag" else " to "
            text = separator.join(dict.fromkeys(map(driver.format_value, values[[0, -1]])))
        rows.append((driver, text))
    _write_driver_table(writer, rows)
    note = "These are the values in the history. " + (
        "An estimate of a later lot assumes that learning continues at the same slope."
        if fit.spec.method.reads_lots
        else "An estimate outside them is an extrapolation."
    )
    if unused_names := [
        driver.name for index, driver in enumerate(table.columns) if index not in used_indexes
    ]:
        note += f" Offered but not used: {format_truncated_list(unused_names, MAX_LISTED_LEVELS)}."
    writer.write_paragraph(note, "note")
    writer.write_spacer()


def _describe_validation(fit: ValidatedModel, comparison: Comparison | None) -> list[tuple[str, float | str]]:
    properties: list[tuple[str, float | str]]
    try:
        scores = fit.held_out.scores
    except CellError as error:
        properties = [("Validation", f"Not possible. {error.reason}")]
    else:
        properties = [
            ("Validation", fit.context.folds.description),
            ("Held-out typical miss", scores.typical_miss),
            ("Held-out PRED(25) (share)", scores.pred25),
            ("Held-out RMSE (cost units)", scores.rmse),
        ]
    if comparison and comparison.best_equation and comparison.best_equation.fit is fit:
        error_text = format_error(comparison.best_equation.expected_error, comparison.metric)
        properties.append(
            (f"Expected {format_metric_name(comparison.metric)}, allowing for the choice", error_text)
        )
    return properties


def _check_equation(fit: ValidatedModel) -> Iterable[Finding]:
    fixed = fit.spec.parameters.get("fixed")
    options = select_check_options(fit, {"fix": fixed} if fixed else {}, None)
    no_cases = fit.table.rows.take(np.arange(0))
    return check_training_set(fit.context, no_cases, options["form"], options.get("fix"), fit)


def _write_cautions(writer: WorksheetWriter, fit: ValidatedModel, findings: Iterable[Finding]) -> None:
    exclusion_texts = {
        item.text for item in list_table_cautions(fit.table) if item.check.endswith("left out")
    }
    texts = [text for text in collect_fit_cautions(fit) if text not in exclusion_texts]
    if is_unpenalized_equation(fit):
        checks = (*LEAST_SQUARES_CHECKS, "Rows per driver")
        texts += [finding.text for finding in findings if finding.is_caution and finding.check in checks]
    if texts:
        writer.write_heading("Cautions")
        writer.write_bullets(texts, "caution")
        writer.write_spacer()


def _write_exclusions(writer: WorksheetWriter, table: Table) -> None:
    writer.write_heading("Exclusions")
    if not table.exclusions:
        writer.write_paragraph("No row or column was left out.", "note")
    else:
        listed = sorted(table.exclusions, key=lambda exclusion: exclusion.axis)[:MAX_LISTED_EXCLUSIONS]
        writer.write_table(
            [ColumnSpec("Left out"), ColumnSpec("What"), ColumnSpec("Reason", span=VALUE_SPAN - 1)],
            ((exclusion.name, exclusion.axis.capitalize(), exclusion.reason) for exclusion in listed),
        )
        if remaining_count := len(table.exclusions) - len(listed):
            writer.write_paragraph(f"A report's Left out sheet lists the other {remaining_count:,}.", "note")
    writer.write_spacer()
