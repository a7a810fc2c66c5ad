"""Gauss-Newton fitting of a learning curve under each error model."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from xlcostml.errors import FitError
from xlcostml.tables.types import BoolArray, FloatArray

# Maps the parameters to the log residuals and the Jacobian of the log estimates.
ResidualFunction: TypeAlias = Callable[[FloatArray], tuple[FloatArray, FloatArray]]
# Maps log residuals to each row's loss, its derivative and a positive curvature.
LossFunction: TypeAlias = Callable[[FloatArray], tuple[FloatArray, FloatArray, FloatArray]]

MAX_EVALUATIONS = 500
MAX_EXPONENT_STEP = 0.5
STEP_TOLERANCE = 1e-10
# Near the minimum, rounding decides which of two losses is lower.
LOSS_TOLERANCE = 1e-13


def _compute_log_loss(residuals: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    return residuals**2 / 2, residuals, np.ones(len(residuals))


def _compute_gamma_deviance(residuals: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    errors = np.expm1(residuals)
    return errors - residuals, errors, errors + 1


def _compute_percent_loss(residuals: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    errors = np.expm1(residuals)
    ratios = errors + 1
    return errors**2 / 2, errors * ratios, ratios * np.maximum(ratios + errors, ratios / 2)


# MUPE's fixed point is the minimum of the Gamma deviance.
LOSS_FUNCTIONS: dict[str, LossFunction] = {
    "log": _compute_log_loss,
    "mupe": _compute_gamma_deviance,
    "zmpe": _compute_percent_loss,
}


def fit_parameters(
    compute_residuals: ResidualFunction, start: FloatArray, is_free: BoolArray, weights: FloatArray, fit: str
) -> FloatArray:
    """Minimize the loss `fit` over the `is_free` entries of `start`, the first of which is log T1."""
    parameters = start.copy()
    if is_free[0]:
        parameters[0] += np.average(compute_residuals(parameters)[0], weights=weights)
    if is_free.any():
        parameters = _minimize_loss(compute_residuals, parameters, is_free, weights, _compute_log_loss)
        if fit != "log":
            parameters = _minimize_loss(compute_residuals, parameters, is_free, weights, LOSS_FUNCTIONS[fit])
    if fit == "zmpe" and is_free[0]:
        # The optimum with zero bias differs from the unconstrained one by a scale factor only.
        parameters[0] += np.log(np.average(np.exp(compute_residuals(parameters)[0]), weights=weights))
    return parameters


def _minimize_loss(
    compute_residuals: ResidualFunction,
    parameters: FloatArray,
    is_free: BoolArray,
    weights: FloatArray,
    compute_loss: LossFunction,
) -> FloatArray:
    """Take Gauss-Newton steps from `parameters`, halving any that raises the loss or leaves its domain."""
    step, lowest_loss = np.zeros(len(parameters)), np.inf
    for _ in range(MAX_EVALUATIONS):
        with np.errstate(all="ignore"):
            residuals, jacobian = compute_residuals(parameters + step)
            losses, derivatives, curvatures = compute_loss(residuals)
        if not (loss := float(weights @ losses)) <= lowest_loss + LOSS_TOLERANCE * (
            len(weights) + lowest_loss
        ):
            step /= 2
            continue
        parameters, lowest_loss, jacobian = parameters + step, loss, jacobian[:, is_free]
        scaled = jacobian * np.sqrt(weights * curvatures)[:, None]
        step[is_free] = np.linalg.lstsq(scaled, derivatives * np.sqrt(weights / curvatures), rcond=None)[0]
        if np.abs(step).max() < STEP_TOLERANCE:
            return parameters + step
        step /= max(np.abs(step[1:]).max() / MAX_EXPONENT_STEP, 1.0)
    raise FitError(
        "No learning curve fits these lots: the fit does not converge. Check the unit numbers, and whether "
        "the costs are lot totals (basis=total) or unit averages (basis=average)."
    )
