"""Goodness-of-fit statistics on the training rows."""

import math

from scipy.special import fdtrc

from xlcostml.evaluation.metrics import compute_adjusted_r2, compute_r2, compute_rms, compute_sd
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.models.parametric.equation import Equation
from xlcostml.tables.types import SummaryItem


def compute_training_statistics(fit: ValidatedModel) -> list[SummaryItem]:
    """Return the (label, value) training statistics of `fit`. NaN marks an undefined statistic."""
    scores = fit.training_scores
    equation = fit.model.equation_
    items: list[SummaryItem] = [("R2 (cost units)", scores.r2), ("RMSE (cost units)", scores.rmse)]
    if equation is not None:
        items += _compute_equation_statistics(fit, equation)
    return [
        *items,
        ("GRSQ", scores.grsq),
        ("Bias", scores.bias),
        ("Training typical miss", scores.typical_miss),
    ]


def _compute_equation_statistics(fit: ValidatedModel, equation: Equation) -> list[SummaryItem]:
    """Return the statistics of `fit` that depend on the parameter count of `equation`."""
    design = fit.model.design_
    row_count, parameter_count = len(fit.training_set), equation.parameter_count
    residual_df = row_count - parameter_count
    fitted_values = equation.evaluate(design.matrix)
    rmse = compute_rms(design.target - fitted_values, design.weights)
    items: list[SummaryItem] = [
        ("Adjusted R2 (cost units)", compute_adjusted_r2(fit.training_scores.r2, row_count, parameter_count))
    ]
    if fit.model.is_log_space:
        r2 = compute_r2(design.target, fitted_values, design.weights)
        items += [
            ("R2 (logs)", r2),
            ("Adjusted R2 (logs)", compute_adjusted_r2(r2, row_count, parameter_count)),
            ("RMSE (logs)", rmse),
        ]
    space = "logs" if fit.model.is_log_space else "cost units"
    items.append((f"Standard error ({space})", _adjust_rms_for_df(rmse, row_count, residual_df)))

    # Without a constant, the equation is tested against zero, as LINEST does.
    has_intercept = design.form.has_intercept
    total_variance = (compute_sd if has_intercept else compute_rms)(design.target, design.weights) ** 2
    residual_variance, model_df = rmse**2, parameter_count - has_intercept
    f_statistic = math.nan
    # With a fixed coefficient, the constant alone is not a special case of the equation.
    if model_df > 0 and residual_df > 0 and residual_variance and not equation.has_fixed_coefficients:
        f_statistic = (total_variance / residual_variance - 1) * residual_df / model_df
    items.append(("F", f_statistic))
    if fit.model.predict_distribution(design.matrix[:1]) is not None and not fit.spec.method.is_bayesian:
        items.append(("p of F", float(fdtrc(model_df, residual_df, max(f_statistic, 0)))))

    spe = fit.training_scores.spe
    items.append(("SPE", _adjust_rms_for_df(spe, row_count, residual_df)))
    if constraint_count := fit.spec.method.constraint_count:
        generalized_spe = _adjust_rms_for_df(spe, row_count, residual_df - constraint_count)
        items.append(("SPE (generalised degrees of freedom)", generalized_spe))
    return [*items, ("Degrees of freedom", residual_df)]


def _adjust_rms_for_df(rms: float, row_count: int, residual_df: int) -> float:
    """Change the divisor of `rms` from `row_count` to `residual_df`."""
    return rms * math.sqrt(row_count / residual_df) if residual_df > 0 else math.nan
