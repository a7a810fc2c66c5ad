"""The diagnostic checks of `CML_CHECK`. They report findings, and never remove rows or drivers."""

from collections.abc import Iterator

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.comparison import compare_methods, select_ranking_metric
from xlcostml.evaluation.diagnostics.extrapolation import check_extrapolation
from xlcostml.evaluation.diagnostics.finding import Finding, format_truncated_list, sort_findings
from xlcostml.evaluation.diagnostics.influence import (
    COOKS_D_THRESHOLD,
    OLSDiagnostics,
    compute_ols_diagnostics,
    remove_fixed_terms,
)
from xlcostml.evaluation.diagnostics.table_findings import describe_table
from xlcostml.evaluation.metrics import compute_sd
from xlcostml.evaluation.validated_model import ModelSpec, ValidatedModel, ValidationContext
from xlcostml.models.baselines import compute_single_driver_errors
from xlcostml.models.learning.model import LearningCurve
from xlcostml.models.registry import BASELINES, METHODS
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.forms import AUTO_FORM
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.table import Cases

MIN_ROWS_PER_TERM = 5
VIF_THRESHOLD = 10
SIGNIFICANCE_LEVEL = 0.05
# Below this absolute correlation with cost, a driver's marginal sign is unreliable.
MIN_SIGN_FLIP_CORRELATION = 0.3
MAX_FINDINGS_PER_CHECK = 5
# Every future lot is beyond the history, so only one that is over two doublings beyond it gets a caution.
MAX_LAST_UNIT_RATIO = 4


def run_checks(
    context: ValidationContext, cases: Cases, form: str, fixed: dict[str, float] | None = None
) -> list[Finding]:
    """Return the findings of `describe_table` and `check_training_set`, cautions first."""
    return sort_findings([*describe_table(context), *check_training_set(context, cases, form, fixed)])


def check_training_set(
    context: ValidationContext,
    cases: Cases,
    form: str,
    fixed: dict[str, float] | None = None,
    fit: ValidatedModel | None = None,
) -> Iterator[Finding]:
    """Yield least-squares diagnostics of the history of `context` in `form`, then the findings for `cases`.

    The terms in `fixed` are not estimated. With a `fit`, only the drivers that it uses can caution a case.
    """
    if fit is not None and isinstance(fit.model, LearningCurve):
        yield from _check_learning_curve(fit, fit.model, fit.select_own_cases(cases))
        return
    training_set = context.training_set
    design = full_design = training_set.get_design(
        training_set.best_form if form == AUTO_FORM else form, encodes_all_levels=False
    )
    if fixed:
        design = remove_fixed_terms(training_set, design.form, fixed)
        yield from (
            Finding("Fixed", False, f"{name} is fixed at {value:g}.") for name, value in fixed.items()
        )
    space = "in logs" if design.form.is_log_space else "in cost units"
    diagnostics = compute_ols_diagnostics(design)
    yield _check_order_of_magnitude(training_set)
    yield Finding("Form", False, f"The checks below use least squares in the {design.form} form.")
    for term in design.encoding.constant_terms:
        yield Finding("Constant driver", True, f"{term.name} is the same in every row, so it is not used.")
    if not np.ptp(training_set.cost):
        yield Finding("Constant cost", True, f"{training_set.cost_name} is the same in every row.")
    elif design.terms:
        yield _check_rows_per_driver(design)
        yield _check_significance(design, diagnostics, space)
        yield from _check_collinearity(design, diagnostics)
        yield from _check_sign_flips(design, diagnostics)
        yield from () if fixed else _check_single_driver(context, form, design, diagnostics, space)
    yield from _check_influential_rows(training_set, diagnostics)
    yield from check_extrapolation(training_set, full_design, cases, fit)


def _check_learning_curve(fit: ValidatedModel, model: LearningCurve, cases: Cases) -> Iterator[Finding]:
    """Yield the diagnostics of `model`, the learning curve of `fit`, then the findings for `cases`."""
    design = model.build_linearized_design()
    diagnostics = compute_ols_diagnostics(design)
    if len(design.terms) > 1:
        yield from _check_collinearity(design, diagnostics)
    yield from _check_influential_rows(fit.training_set, diagnostics)
    last_unit = model.design_.matrix[:, 1].max()
    ratios = (cases.drivers.values[:, 1] / last_unit).tolist()
    for name, ratio, estimate in zip(cases.names, ratios, fit.predict(cases), strict=True):
        if isinstance(estimate, CellError):
            yield Finding("Case", True, estimate.reason)
        elif ratio > MAX_LAST_UNIT_RATIO:
            text = (
                f"{name} runs to {ratio:,.1f} times the history's last unit, {last_unit:,.0f}. Its interval "
                "assumes that learning continues at the same slope."
            )
            yield Finding("Extrapolation", True, text, ratio)


def _check_order_of_magnitude(training_set: TrainingSet) -> Finding:
    """Report the cost and size columns whose maximum is at least 10 times their smallest positive value."""
    size_columns = {training_set.cost_name: training_set.cost} | {
        driver.name: values
        for driver, values in zip(training_set.drivers.columns, training_set.drivers.values.T, strict=True)
        if driver.shift is not None
    }
    ratios = {
        name: values.max() / values[values > 0].min()
        for name, values in size_columns.items()
        if values.max() > 0
    }
    if labels := [f"{name} ({ratio:,.0f} times)" for name, ratio in ratios.items() if ratio >= 10]:
        text = (
            "These span an order of magnitude or more, so a linear equation is unlikely to fit: "
            f"{format_truncated_list(labels)}."
        )
    else:
        text = "Every column spans less than a factor of ten, so a linear equation is likely to fit."
    return Finding("Order of magnitude", False, text, max(ratios.values(), default=np.nan))


def _check_rows_per_driver(design: Design) -> Finding:
    row_count, term_count = design.matrix.shape
    has_too_few_rows = row_count < MIN_ROWS_PER_TERM * term_count
    text = f"{row_count:,} rows for {term_count} driver term{'s' * (term_count > 1)}."
    if has_too_few_rows:
        text += f" That is too few: aim for {MIN_ROWS_PER_TERM} rows per term, or use fewer drivers or ridge."
    return Finding("Rows per driver", has_too_few_rows, text, row_count / term_count)


def _check_significance(design: Design, diagnostics: OLSDiagnostics, space: str) -> Finding:
    r2_text = f"R2 {space} is {diagnostics.r2:.0%}"
    if np.isnan(diagnostics.p_values).all():
        text = f"{r2_text}; no p-value is defined, because the fit is exact or the drivers are collinear."
        return Finding("Significance", False, text, diagnostics.r2)
    significant_names = [
        term.name
        for term, p_value in zip(design.terms, diagnostics.p_values, strict=True)
        if p_value < SIGNIFICANCE_LEVEL
    ]
    if significant_names:
        text = (
            f"{r2_text}. Significant at {SIGNIFICANCE_LEVEL:.0%}: {format_truncated_list(significant_names)}."
        )
    else:
        text = f"{r2_text}, but no driver is significant at {SIGNIFICANCE_LEVEL:.0%}."
    return Finding("Significance", not significant_names, text, diagnostics.r2)


def _check_collinearity(design: Design, diagnostics: OLSDiagnostics) -> Iterator[Finding]:
    vifs = sorted(
        zip(diagnostics.vif.tolist(), (term.name for term in design.terms), strict=True), reverse=True
    )
    if collinear_names := sorted(name for vif, name in vifs if np.isinf(vif)):
        text = (
            f"These are exact linear combinations of one another: {format_truncated_list(collinear_names)}."
        )
        yield Finding("Collinearity", True, text)
    high_vifs = [(vif, name) for vif, name in vifs if VIF_THRESHOLD < vif < np.inf]
    for vif, name in high_vifs[:MAX_FINDINGS_PER_CHECK]:
        text = (
            f"{name} has a VIF of {vif:,.1f}: it is correlated with other drivers, "
            "so its coefficient is unstable."
        )
        yield Finding("Collinearity", True, text, vif)
    if not collinear_names and not high_vifs:
        max_vif, name = vifs[0]
        yield Finding("Collinearity", False, f"The highest VIF is {max_vif:.1f} ({name}).", max_vif)


def _check_sign_flips(design: Design, diagnostics: OLSDiagnostics) -> Iterator[Finding]:
    """Report numeric drivers whose slope and marginal correlation with cost have opposite signs."""
    target = design.target
    correlations = (
        (target - design.target_mean)
        * design.row_weights
        @ design.standardized
        / (len(target) * compute_sd(target, design.weights))
    )
    sign_flips = [
        (term.name, correlation)
        for term, correlation, slope in zip(design.terms, correlations, diagnostics.slopes, strict=True)
        if term.level_index is None
        and abs(correlation) > MIN_SIGN_FLIP_CORRELATION
        and correlation * slope < -1e-9 * target.std()
    ]
    for name, correlation in sign_flips[:MAX_FINDINGS_PER_CHECK]:
        marginal_effect, joint_effect = ("raises", "lowers") if correlation > 0 else ("lowers", "raises")
        text = (
            f"{name} {marginal_effect} cost alone, but {joint_effect} it when fitted with the other drivers."
        )
        yield Finding("Sign flip", True, text)
    if not sign_flips:
        yield Finding("Sign flip", False, "No driver changes sign between its single and its joint fit.")


def _check_single_driver(
    context: ValidationContext, form: str, design: Design, diagnostics: OLSDiagnostics, space: str
) -> Iterator[Finding]:
    """Report a single driver that outranks both least squares and ridge on all the drivers, in `form`.

    It uses the comparison's folds and metric, so the two agree. Leave-one-out formulas screen it first.
    """
    errors = (
        {} if np.isnan(diagnostics.loo_rmse) else compute_single_driver_errors(context.training_set, design)
    )
    if len(errors) < 2 or min(errors.values()) >= diagnostics.loo_rmse * (1 - 1e-6):
        return
    methods = METHODS["OLS"], METHODS["RIDGE"], BASELINES["Best single driver"]
    metric = select_ranking_metric(context)
    try:
        ranking = compare_methods(context, [ModelSpec(method, {"form": form}) for method in methods], metric)
    except CellError:
        return
    if ranking.entries[0].spec.method.selects_single_driver:
        column_index, rmse = min(errors.items(), key=lambda item: item[1])
        text = (
            f"{context.table.columns[column_index].name} alone validates better than least squares on "
            f"all the drivers: leave-one-out RMSE {space} {_format_rmse(rmse)} against "
            f"{_format_rmse(diagnostics.loo_rmse)}."
        )
        yield Finding("Simpler equation", True, text, rmse)


def _check_influential_rows(training_set: TrainingSet, diagnostics: OLSDiagnostics) -> Iterator[Finding]:
    cooks_d = np.nan_to_num(diagnostics.cooks_d)
    influential_indexes = [
        index for index in np.argsort(-cooks_d)[:MAX_FINDINGS_PER_CHECK] if cooks_d[index] > COOKS_D_THRESHOLD
    ]
    for index in influential_indexes:
        name = training_set.get_row_name(index)
        text = f"{name} has a Cook's D of {cooks_d[index]:.2f}: it strongly influences the coefficients."
        yield Finding("Influential row", True, text, cooks_d[index])
    if not influential_indexes and cooks_d.any():
        name = training_set.get_row_name(int(cooks_d.argmax()))
        text = f"The highest Cook's D is {cooks_d.max():.2f} ({name})."
        yield Finding("Influential row", False, text, cooks_d.max())


def _format_rmse(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}" if value >= 0.1 else f"{value:.2g}"
