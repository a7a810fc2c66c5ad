"""Newton's method with box constraints."""

import numpy as np
from scipy.linalg.lapack import dposv

from xlcostml.models.parametric.solvers.least_squares import compute_weighted_gram
from xlcostml.models.parametric.solvers.losses import SquaredError
from xlcostml.models.parametric.solvers.mean_functions import LinearMean, TriadMean
from xlcostml.tables.types import BoolArray, FloatArray

MAX_ITERATIONS = 300
MAX_HALVINGS = 50
# An iterate is in a minimum's basin if all their estimates agree to this relative tolerance.
BASIN_TOLERANCE = 0.02
# An indefinite Hessian is blended with the Gauss-Newton matrix at each weight until it is positive definite.
GAUSS_NEWTON_WEIGHTS = (0.03, 0.1, 0.3, 0.6, 1.0)


def minimize_newton(
    mean_function: LinearMean,
    loss: SquaredError,
    start: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
    known_minima: list[FloatArray],
) -> FloatArray | None:
    """Minimize `loss` of `mean_function` from `start`, between `lower` and `upper`.

    Return the local minimum, or None if the iteration does not converge. An iterate that enters the basin of
    one of `known_minima` returns that same array.
    """
    parameters = start
    estimates = mean_function.evaluate(parameters)
    value = loss.evaluate(estimates)
    known_solutions = [(minimum, mean_function.evaluate(minimum)) for minimum in known_minima]
    is_bounded = bool(np.isfinite(lower).any() or np.isfinite(upper).any())
    for _ in range(MAX_ITERATIONS if np.isfinite(value) else 0):
        jacobian = mean_function.compute_jacobian(parameters, estimates)
        at_lower, at_upper = parameters <= lower, parameters >= upper
        newton_step = _compute_newton_step(mean_function, loss, jacobian, estimates, at_lower, at_upper)
        if newton_step is None:
            return None
        step, decrement = newton_step
        # A smaller decrease is below the rounding error of the loss, so such a step is not tested.
        loss_tolerance = 1e-11 * value + 1e-22 * len(estimates)
        if decrement <= loss_tolerance and np.abs(step).max() <= 1e-6 * (1 + np.abs(parameters).max()):
            return np.clip(parameters + step, lower, upper)
        step_length = _compute_max_step_length(parameters, step, lower, upper) if is_bounded else 1.0
        for _ in range(MAX_HALVINGS):
            candidate = (
                np.clip(parameters + step_length * step, lower, upper)
                if is_bounded
                else parameters + step_length * step
            )
            if isinstance(mean_function, TriadMean):
                target = estimates + step_length * (jacobian @ step)
                candidate = _apply_triad_correction(
                    mean_function, loss, candidate, target, loss.compute_weights(estimates), lower, upper
                )
            new_estimates = mean_function.evaluate(candidate)
            new_value = loss.evaluate(new_estimates)
            if new_value <= value - 0.1 * step_length * decrement + loss_tolerance:
                break
            step_length /= 2
        else:
            return None
        parameters, estimates, value = candidate, new_estimates, new_value
        for minimum, known_estimates in known_solutions:
            if (np.abs(estimates - known_estimates) <= BASIN_TOLERANCE * np.abs(known_estimates)).all():
                return minimum
    return None


def _compute_newton_step(
    mean_function: LinearMean,
    loss: SquaredError,
    jacobian: FloatArray,
    estimates: FloatArray,
    at_lower: BoolArray,
    at_upper: BoolArray,
) -> tuple[FloatArray, float] | None:
    """Return the Newton step and its decrement, fixing parameters that would cross an active bound."""
    first_derivatives, second_derivatives = loss.compute_derivatives(estimates)
    gradient = first_derivatives @ jacobian
    hessian = mean_function.compute_hessian(jacobian, estimates, first_derivatives, second_derivatives)
    if (rank_one_term := loss.compute_rank_one_term(estimates)) is not None:
        hessian += np.outer(rank_one_term @ jacobian, rank_one_term @ jacobian)
    if not (at_lower | at_upper).any():
        step = _solve_descent_direction(hessian, gradient, loss, jacobian, estimates)
        return None if step is None else (step, -float(gradient @ step))
    is_free = ~(at_lower & (gradient >= 0) | at_upper & (gradient <= 0))
    while is_free.any():
        free_step = _solve_descent_direction(
            hessian[np.ix_(is_free, is_free)], gradient[is_free], loss, jacobian[:, is_free], estimates
        )
        if free_step is None:
            return None
        step = np.zeros_like(gradient)
        step[is_free] = free_step
        is_infeasible = at_lower & (step < 0) | at_upper & (step > 0)
        if not is_infeasible.any():
            return step, -float(gradient @ step)
        is_free[is_infeasible.argmax()] = False
    return np.zeros_like(gradient), 0.0


def _solve_descent_direction(
    hessian: FloatArray, gradient: FloatArray, loss: SquaredError, jacobian: FloatArray, estimates: FloatArray
) -> FloatArray | None:
    """Solve `hessian @ step = -gradient`, modifying an indefinite `hessian`. Return None on failure."""
    _, step, failed = dposv(hessian, -gradient)
    if failed:
        gauss_newton = compute_weighted_gram(jacobian, loss.compute_weights(estimates))
        gauss_newton += np.diag(1e-13 * gauss_newton.diagonal())
        for weight in GAUSS_NEWTON_WEIGHTS:
            _, step, failed = dposv((1 - weight) * hessian + weight * gauss_newton, -gradient)
            if not failed:
                break
    return None if failed or not np.isfinite(step).all() else np.asarray(step)


def _compute_max_step_length(
    parameters: FloatArray, step: FloatArray, lower: FloatArray, upper: FloatArray
) -> float:
    """Return the fraction of `step` that just crosses the first bound, so that clipping activates it."""
    step_lengths = (np.where(step > 0, upper, lower) - parameters)[step != 0] / step[step != 0]
    return min(1.0, float(step_lengths.min(initial=1.0)) * (1 + 1e-9))


def _apply_triad_correction(
    mean_function: TriadMean,
    loss: SquaredError,
    candidate: FloatArray,
    target: FloatArray,
    weights: FloatArray,
    lower: FloatArray,
    upper: FloatArray,
) -> FloatArray:
    """Return `candidate` with its linear parameters refitted to `target`, if that reduces `loss`."""
    corrected = mean_function.refit_linear_parameters(
        candidate, target, weights, (lower < candidate) & (candidate < upper)
    )
    if corrected is None:
        return candidate
    corrected = np.clip(corrected, lower, upper)
    candidate_loss = loss.evaluate(mean_function.evaluate(candidate))
    return candidate if candidate_loss <= loss.evaluate(mean_function.evaluate(corrected)) else corrected
