"""Label and value pairs that describe a fit, for CML_SUMMARY and reports."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.diagnostics.finding import format_truncated_list, sort_findings
from xlcostml.evaluation.diagnostics.table_findings import (
    describe_row_roles,
    list_imputed_cells,
    list_table_cautions,
)
from xlcostml.evaluation.fit_statistics import compute_training_statistics
from xlcostml.evaluation.metrics import METRIC_TITLES
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.fitting.published import PublishedFit
from xlcostml.models.parametric.formatting import format_equation, get_reported_equation
from xlcostml.preprocessing.forms import AUTO_FORM
from xlcostml.tables.table import Cases
from xlcostml.tables.types import SummaryItem

MAX_SUMMARY_CASES = 10


def summarize_fit(fit: ValidatedModel) -> list[SummaryItem]:
    """Return the description, training statistics, validation metrics, cautions and row roles of `fit`."""
    if isinstance(fit, PublishedFit):
        return fit.summarize_equation()
    return [
        *describe_fit(fit),
        *compute_training_statistics(fit),
        *_describe_validation(fit),
        *(("Caution", caution) for caution in collect_fit_cautions(fit)),
        *((finding.check, finding.text) for finding in describe_row_roles(fit.context)),
        *((finding.check, finding.text) for finding in list_imputed_cells(fit.context)),
    ]


def describe_fit(fit: ValidatedModel) -> Iterator[SummaryItem]:
    """Yield the method, data, form, hyperparameters and equation of `fit`."""
    model, table = fit.model, fit.table
    yield "Method", fit.spec.method.title
    yield "Cost column", table.cost_name
    yield "Rows", len(table.cost)
    driver_names = dict.fromkeys(
        term.driver.name for term in sorted(model.design_.terms, key=lambda term: term.sort_key)
    )
    yield "Drivers", format_truncated_list(list(driver_names), 12) or "none"
    if excluded_columns := [item.name for item in table.exclusions if item.axis == "column"]:
        yield "Columns not used", format_truncated_list(excluded_columns, 12)
    yield "Form", model.design_.form.value
    if model.form == AUTO_FORM:
        yield "Form chosen by", "leave-one-out error"
    if model.is_log_space:
        is_mean = model.estimate != "median" or model.estimates_mean
        yield "Estimates", "the mean cost" if is_mean else "the median cost"
        if model.mean_factor_ != 1:
            yield "Factor from median to mean", model.mean_factor_
    for name, value in model.settings_.items():
        yield name, format_setting_value(value)
    if model.tuning_:
        yield "Chosen by validation", ", ".join(model.tuning_.parameter_names)
    if equation := get_reported_equation(model):
        yield "Equation", format_equation(equation, table.cost_name)
        if reference_levels := model.design_.encoding.reference_levels:
            yield "Measured from", format_truncated_list([term.name for term in reference_levels], 12)
    elif equation := get_reported_equation(model, include_underlying=True):
        yield "Underlying equation", format_equation(equation, table.cost_name)
        yield from _describe_corrections(fit)
    yield from model.get_summary_items()


def format_setting_value(value: Any) -> float | str:
    """Convert the hyperparameter `value` to a number or text for a cell."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return format_setting_value(value[0]) if len(value) == 1 else ", ".join(map(str, value))
    return float(value) if isinstance(value, int | float | np.number) else str(value)


def compute_case_corrections(fit: ValidatedModel, cases: Cases) -> list[tuple[str, float, float]]:
    """Return the name, underlying equation's estimate and final estimate of each valid case in `cases`."""
    rows, matrix, _ = fit.encode_cases(cases)
    underlying = fit.model.underlying_equation_.evaluate(matrix)
    if fit.model.is_log_space:
        underlying = np.exp(underlying) * fit.model.mean_factor_
    estimates = fit.predict(cases)
    return [
        (cases.names[row], value, estimate)
        for row, value in zip(rows, underlying.tolist(), strict=True)
        if not isinstance(estimate := estimates[row], CellError)
    ]


def _describe_corrections(fit: ValidatedModel) -> Iterator[SummaryItem]:
    model = fit.model
    fitted = np.log(fit.fitted_values / model.mean_factor_) if model.is_log_space else fit.fitted_values
    corrections = np.abs(fitted - model.underlying_equation_.evaluate(model.design_.matrix))
    for label, correction in (
        ("typically", float(corrections.mean())),
        ("at most", float(corrections.max())),
    ):
        unit, size = ("share", math.expm1(correction)) if model.is_log_space else ("cost units", correction)
        yield f"Similar programs move the equation's estimate {label} by ({unit})", size
    if len(fit.table.case_indexes):
        for name, underlying, final in compute_case_corrections(
            fit, fit.table.rows.take(fit.table.case_indexes[:MAX_SUMMARY_CASES])
        ):
            yield f"{name}: the equation gives", underlying
            yield f"{name}: similar programs move it by", final - underlying


def _describe_validation(fit: ValidatedModel) -> Iterator[SummaryItem]:
    try:
        scores = fit.held_out.scores
    except CellError as error:
        yield "Validation", f"Not possible. {error.reason}"
        return
    yield "Validation", fit.context.folds.description
    for field, title in METRIC_TITLES.items():
        yield format_metric_title(title), getattr(scores, field)


def format_metric_title(title: str, prefix: str = "Held-out") -> str:
    """Join `prefix` and the metric `title`, which is lowercased unless it is an acronym."""
    return f"{prefix} {title if title.isupper() else title[0].lower() + title[1:]}"


def collect_fit_cautions(fit: ValidatedModel) -> Iterator[str]:
    """Yield the cautions about the table, tuning, model and validation of `fit`."""
    model = fit.model
    yield from (
        finding.text for finding in sort_findings(list_table_cautions(fit.table)) if finding.is_caution
    )
    for term in model.design_.encoding.constant_terms:
        yield f"{term.name} is the same in every row, so it is not used."
    for name in model.tuning_.find_boundary_parameters() if model.tuning_ else ():
        yield f"{name} is at the edge of the range tried. CML_TUNE shows the curve, and takes other values."
    yield from model.get_warnings()
    if isinstance(fit.validation_result, CellError) or fit.validation_result is None:
        return
    if fit.validation_result.scores.r2 < 0 and model.design_.terms:
        yield "Its held-out R2 is below zero: in squared error it does worse than the average cost."
