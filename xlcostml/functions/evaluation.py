"""Worksheet functions for method comparison, scoring, residuals, data checks and tuning."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xlcostml.errors import CellError, InputError, NotApplicableError
from xlcostml.evaluation.diagnostics.checks import run_checks
from xlcostml.evaluation.diagnostics.residuals import compute_residuals
from xlcostml.evaluation.metrics import METRIC_TITLES, compute_scores
from xlcostml.evaluation.recommendation import recommend_methods
from xlcostml.evaluation.validation_curve import compute_method_validation_curve
from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.fitting.fingerprints import compute_settings_fingerprint
from xlcostml.fitting.fitted_model import get_cached_model, load_validation_context
from xlcostml.fitting.option_parsers import parse_name_list
from xlcostml.fitting.options import (
    COMPARE_OPTIONS,
    METHOD_OPTIONS,
    MODEL_OPTIONS,
    TABLE_OPTIONS,
    parse_options,
)
from xlcostml.fitting.published_cases import read_published_test_data
from xlcostml.fitting.ranking import build_ranking_rows
from xlcostml.fitting.specs import (
    build_model_spec,
    compare_with_options,
    compares_lots,
    find_method,
    get_default_form,
)
from xlcostml.fitting.summary import format_setting_value
from xlcostml.fitting.values import as_number, as_rows, as_text, get_nonblank_cells, is_omitted
from xlcostml.functions.declaration import (
    DATA,
    METHOD,
    MODEL,
    OPTIONAL_X,
    OPTIONS,
    Argument,
    declare_function,
)
from xlcostml.functions.estimation import resolve_cases
from xlcostml.functions.examples import CASE_RANGE, EQUATION_MODEL, HISTORY_RANGE
from xlcostml.models.registry import Method
from xlcostml.preprocessing.forms import AUTO_FORM
from xlcostml.tables.labeled_cases import read_labeled_cases
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.lots.cases import normalize_lot_cells
from xlcostml.tables.names import find_name_index, normalize_name
from xlcostml.tables.types import Cell, Value

GROUP = "Evaluation"
MAX_TUNING_VALUES = 200
AUTO_FORM_OPTION = {"form": replace(METHOD_OPTIONS["form"], default=AUTO_FORM)}


@declare_function(
    "CML_COMPARE",
    *(
        DATA,
        OPTIONAL_X,
        Argument("methods", 'Names such as "OLS, KNN", or a range of them; all if omitted.', True),
    ),
    OPTIONS,
    group=GROUP,
    example=(HISTORY_RANGE, CASE_RANGE, "RIDGE, KNN"),
    options=COMPARE_OPTIONS | AUTO_FORM_OPTION,
    is_slow=True,
)
def rank_methods(data: Value, x: Value, methods: Value, options: Value) -> Value:
    """Every method and four baselines on the same folds, best first, with held-out errors, each one's
    estimate and 80% prediction interval for x, a recommendation, the best equation, and each row's options.
    """
    parsed_options = parse_options(options, COMPARE_OPTIONS)
    words = (word for name in parse_name_list(methods, "methods") for word in name.split(";") if word.strip())
    selected_methods = [find_method(word) for word in words if normalize_name(word) != "all"]
    context, fingerprint = load_validation_context(data, parsed_options)
    if compares_lots(context.table, parsed_options, selected_methods):
        context, fingerprint = load_validation_context(data, parsed_options, reads_lots=True, is_paired=True)
    cases = resolve_cases(x, context.table)
    key = compute_settings_fingerprint(
        fingerprint, sorted(parsed_options.items()), sorted({method.key for method in selected_methods})
    )
    ranking = MODEL_CACHE.get_or_compute(
        ("comparison", key), lambda: compare_with_options(context, parsed_options, selected_methods)
    )
    return build_ranking_rows(recommend_methods(ranking, cases), cases, parsed_options)


@declare_function(
    "CML_SCORE",
    MODEL,
    Argument("metric", f"One of {', '.join(METRIC_TITLES.values())}; all if omitted.", True),
    Argument("test_data", "Other programs with known costs, in the columns of the model's data.", True),
    group=GROUP,
    example=(EQUATION_MODEL,),
)
def score_model(model: Value, metric: Value, test_data: Value) -> Value:
    """A model's error metrics on held-out programs: cross-validated, or on test data."""
    fit = get_cached_model(model).fit
    if test_data is None:
        scores = fit.held_out.scores
    else:
        rows = normalize_lot_cells(as_rows(test_data, "test_data"), fit.table, leading_count=1)
        cases, cost = (read_labeled_cases if fit.has_history else read_published_test_data)(rows, fit.table)
        estimates = fit.predict(cases)
        for error in (estimate for estimate in estimates if isinstance(estimate, CellError)):
            raise error.with_traceback(None)
        scores = compute_scores(cost, np.array(estimates))
    if is_omitted(metric):
        return [
            ("Metric", "Value"),
            *((title, getattr(scores, name)) for name, title in METRIC_TITLES.items()),
        ]
    metric_name = re.sub(r"(?i)^pred\D*(25)?\D*$", "PRED(25)", as_text(metric, "metric")).replace("^", "")
    value: float = getattr(
        scores, list(METRIC_TITLES)[find_name_index(metric_name, list(METRIC_TITLES.values()), "metric")]
    )
    return value


@declare_function("CML_RESIDUALS", MODEL, group=GROUP, example=(EQUATION_MODEL,))
def list_residuals(model: Value) -> Value:
    """By program: actual, fitted and held-out cost, errors, leverage, Cook's D and an outlier flag."""
    residual_table = compute_residuals(get_cached_model(model).fit)
    columns = {
        "Actual": residual_table.actual,
        "Fitted": residual_table.fitted,
        "Held-out": residual_table.held_out,
        "Residual": residual_table.actual - residual_table.fitted,
        "Percent error": residual_table.compute_percent_errors(residual_table.fitted),
        "Held-out percent error": residual_table.compute_percent_errors(residual_table.held_out),
        "Leverage": residual_table.leverage,
        "Cook's D": residual_table.cooks_d,
        "Outlier": residual_table.is_outlier | residual_table.is_influential,
    }
    return [
        ("Name", *columns),
        *zip(residual_table.names, *(column.tolist() for column in columns.values()), strict=True),
    ]


@declare_function(
    "CML_CHECK",
    DATA,
    OPTIONAL_X,
    OPTIONS,
    group=GROUP,
    example=(HISTORY_RANGE, CASE_RANGE),
    options=TABLE_OPTIONS | AUTO_FORM_OPTION | {"fix": METHOD_OPTIONS["fix"]},
)
def check_data(data: Value, x: Value, options: Value) -> Value:
    """Cautions first: data quality problems, whether x is an extrapolation, and how the table was read."""
    parsed_options = parse_options(options, COMPARE_OPTIONS)
    # The check lists rows with a missing driver, so they must not raise an error.
    context, _ = load_validation_context(data, {"missing": "drop", **parsed_options})
    form = parsed_options.get("form", get_default_form(parsed_options))
    findings = run_checks(context, resolve_cases(x, context.table), form, parsed_options.get("fix"))
    rows = (
        (f.check, "Caution" if f.is_caution else "OK", f.text, "" if np.isnan(f.value) else f.value)
        for f in findings
    )
    return [("Check", "Status", "Finding", "Value"), *rows]


@declare_function(
    "CML_TUNE",
    *(
        DATA,
        METHOD,
        Argument("values", "The values to try; for an elastic net, rows of lambda1 and lambda2.", True),
    ),
    OPTIONS,
    group=GROUP,
    example=(HISTORY_RANGE, "RIDGE", ((0.01, 0.1, 1),), "form=power"),
    options=MODEL_OPTIONS,
    is_slow=True,
)
def tune_method(data: Value, method: Value, values: Value, options: Value) -> Value:
    """Validation error by setting, with the coefficient path for a penalty, and the loss by step for GD."""
    parsed_options = parse_options(options, MODEL_OPTIONS)
    selected_method = find_method(as_text(method, "method"))
    if selected_method.reads_lots:
        raise NotApplicableError("A learning curve has no setting to tune. CML_COMPARE ranks its theories.")
    candidates = _parse_candidates(selected_method, values)
    design, curve = compute_method_validation_curve(
        load_validation_context(data, parsed_options)[0],
        build_model_spec(selected_method, parsed_options, has_setting=bool(candidates)),
        candidates,
    )
    header = [*curve.parameter_names, curve.error_name, "Lowest"]
    errors = np.where(np.isfinite(curve.errors), curve.errors, np.nan).tolist()
    rows: list[list[Cell]] = [
        [*map(format_setting_value, value), errors[index], index == curve.best_index]
        for index, value in enumerate(curve.candidates)
    ]
    if curve.coefficient_path is not None:
        order = sorted(range(len(design.terms)), key=lambda i: design.terms[i].sort_key)
        header += [
            "Constant (logs)" if design.form.is_log_space else "Constant",
            *(design.terms[i].name for i in order),
        ]
        path = curve.coefficient_path[:, [0, *(i + 1 for i in order)]].tolist()
        rows = [row + slopes for row, slopes in zip(rows, path, strict=True)]
    return [header, *rows]


def _parse_candidates(method: Method, values: Value) -> Sequence[tuple[Any, ...]]:
    """Parse `values` into one tuple of the tuned hyperparameters of `method` per candidate."""
    cells = get_nonblank_cells(values, "values")
    require_at_most(len(cells), MAX_TUNING_VALUES, "values to try")
    parameter_names = method.model_class.tuned_parameters
    if len(parameter_names) > 1 and cells:
        rows = [
            get_nonblank_cells([row], "values") for row in as_rows(values, "values") if not is_omitted([row])
        ]
        if any(len(row) != len(parameter_names) for row in rows):
            raise InputError(f"Each row of values needs {' and '.join(parameter_names)}.")
        return [
            tuple(as_number(cell, name) for cell, name in zip(row, parameter_names, strict=True))
            for row in rows
        ]
    return [(METHOD_OPTIONS[name].parse(cell, name),) for name in parameter_names for cell in cells]
