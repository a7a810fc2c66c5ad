"""The sheets that describe the fitted model: its properties, coefficients and driver importances."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress

from xlcostml.errors import CellError
from xlcostml.evaluation.fit_statistics import compute_training_statistics
from xlcostml.evaluation.metrics import METRIC_TITLES
from xlcostml.fitting.ranking import HELD_OUT_METRICS
from xlcostml.fitting.summary import describe_fit
from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.formatting import get_reported_equation, list_coefficients
from xlcostml.preprocessing.encoding import Term
from xlcostml.workbooks.charts import Axis, create_bar_chart, truncate_middle
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.narrative import METRICS_NOTE, PERCENT_METRIC_FORMATS, describe_method
from xlcostml.workbooks.styles import P_VALUE_FORMAT, choose_cost_format
from xlcostml.workbooks.text_metrics import measure_column_width
from xlcostml.workbooks.worksheet_writer import CellContent, ColumnSpec, WorksheetWriter

PERCENT_LABEL_PATTERN = re.compile(r"R2|GRSQ|^SPE|^Bias|typical miss|\(share\)")
MAX_BARS = 20
PROPERTY_COLUMN_WIDTHS = (280, 100, 100, 100, 100, 100)
# Longer text would exceed the maximum row height.
MAX_CELL_TEXT_LENGTH = 2_000


def write_model(context: ReportContext) -> None:
    """Write the Model sheet: the model's properties, coefficients and training statistics."""
    fit, writer = context.fitted_model, context.add_sheet("Model", PROPERTY_COLUMN_WIDTHS)
    writer.write_title("The model", f"What was fitted: {describe_method(fit)}, on every past program.")
    write_properties(writer, list(describe_fit(fit)))
    if equation := get_reported_equation(fit.model, include_underlying=True):
        writer.write_heading("Coefficients" if fit.model.equation_ else "Coefficients of the equation part")
        write_coefficients(writer, equation, fit.model.design_.encoding.constant_terms)
    writer.write_heading("Fit to every past program")
    write_properties(writer, compute_training_statistics(fit))


def write_coefficients(
    writer: WorksheetWriter, equation: Equation, constant_terms: tuple[Term, ...] = ()
) -> None:
    """Write the coefficients of `equation`, and a row for each of the unused `constant_terms`."""

    def build_columns(number_format: str) -> list[ColumnSpec]:
        formats = {
            "Term": "",
            "Kind": "",
            "Coefficient": number_format,
            "Standard error": "auto",
            "t": "0.00",
            "p": P_VALUE_FORMAT,
        }
        return [ColumnSpec(*pair) for pair in formats.items()][: None if has_errors else 3]

    time_names = {term.name for term in equation.terms if term.driver.kind in ("year", "date")}
    coefficients = list_coefficients(equation, constant_terms)
    has_errors = any(math.isfinite(coefficient.standard_error) for coefficient in coefficients)
    writer.write_table(build_columns("auto"), ())
    for coefficient in coefficients:
        # A yearly multiplier needs more digits: 1.020 ** 40 is 2% less than 1.0205 ** 40.
        is_time = coefficient.term.rpartition(" - ")[0] in time_names
        number_format = "0.00000000" if is_time and equation.form.is_multiplicative else "auto"
        row: list[CellContent] = [
            coefficient.term + " (fixed)" * coefficient.is_fixed,
            coefficient.kind,
            coefficient.value,
        ]
        if has_errors:
            row += [coefficient.standard_error, coefficient.t_statistic, coefficient.p_value]
        writer.write_row(build_columns(number_format), row, "cell")
    writer.write_paragraph(
        "For a multiplier, t and p test 1, which is no effect. n/a marks a term that is fixed or left out."
        if has_errors
        else "This method gives no valid standard errors, t or p for these coefficients.",
        "note",
    )
    writer.write_spacer()


def write_properties(writer: WorksheetWriter, properties: Iterable[tuple[str, float | str]]) -> None:
    """Write a row for each label and value of `properties`."""
    for label, value in properties:
        writer.write_cell(writer.row_index, 0, label, ColumnSpec(), "cell")
        number_format = (
            "" if isinstance(value, str) else "0.0%" if PERCENT_LABEL_PATTERN.search(label) else "auto"
        )
        content = truncate_middle(value, MAX_CELL_TEXT_LENGTH) if isinstance(value, str) else value
        writer.write_cell(
            writer.row_index,
            1,
            content,
            ColumnSpec("", number_format, len(PROPERTY_COLUMN_WIDTHS) - 1),
            "cell",
            align="left",
            indent=1,
        )
        writer.row_index += 1
    writer.write_spacer()


def build_metric_column(context: ReportContext, metric: str) -> ColumnSpec:
    """Return the title and number format of `metric`, a key of `METRIC_TITLES`."""
    if metric in PERCENT_METRIC_FORMATS:
        return ColumnSpec(METRIC_TITLES[metric], PERCENT_METRIC_FORMATS[metric])
    return ColumnSpec(METRIC_TITLES[metric], choose_cost_format([float(abs(context.table.cost).mean()) / 3]))


def write_scores_table(context: ReportContext, writer: WorksheetWriter, label_span: int = 1) -> None:
    """Write the held-out and training metrics, with row labels that span `label_span` columns."""
    scores = {}
    with suppress(CellError):
        held_out = context.fitted_model.held_out.scores
        scores[f"Held out ({context.fitted_model.context.folds.description})"] = held_out
    scores["Fitted to every program"] = context.fitted_model.training_scores
    writer.write_table(
        [
            ColumnSpec("Estimates", span=label_span),
            *(build_metric_column(context, name) for name in HELD_OUT_METRICS),
        ],
        (
            (label, *(getattr(row_scores, name) for name in HELD_OUT_METRICS))
            for label, row_scores in scores.items()
        ),
    )
    writer.write_paragraph(METRICS_NOTE, "note")


def write_importance(context: ReportContext) -> None:
    """Write the Importance sheet: a chart and a table of each driver's importance."""
    importances = context.importance
    width = measure_column_width((importance.driver for importance in importances), 300, 500)
    writer = context.add_sheet("Importance", (width, 110, 650 - width))
    if not any(importance.share for importance in importances):
        writer.write_title(
            "Driver importance", "This model gives every program the same estimate, so no driver counts."
        )
        return
    writer.write_title(
        "Driver importance",
        f"Each driver's share of the variation in the estimates of {describe_method(context.fitted_model)}. "
        "It shows what the model relies on, which is not proof of what causes cost.",
    )
    charted = importances[:MAX_BARS]
    names, shares = context.add_chart_data(
        {
            "Driver": [truncate_middle(importance.driver) for importance in charted],
            "Importance": [importance.share for importance in charted],
        }
    )
    title = "What moves the estimate" + (f": the first {MAX_BARS} drivers" if importances != charted else "")
    axis = Axis.from_shares("Share of the variation", [1.1 * importances[0].share])
    writer.add_chart(
        create_bar_chart(context.workbook, title, names, shares, "Driver", axis),
        title,
        row_count=8 + len(charted),
    )
    writer.write_table(
        [ColumnSpec("Driver"), ColumnSpec("Importance", "0.0%")],
        ((importance.driver, importance.share) for importance in importances),
    )
