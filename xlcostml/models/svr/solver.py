"""Linear support vector regression by the method of multipliers, with Newton's method as the inner solver.

Each row has a residual `u = target - row @ parameters`, whose loss is zero between `lower` and `upper`.
Outside them the loss is a linear hinge, plus for percent errors a smooth remainder that makes it
`abs(exp(u) - 1) - epsilon`. Each outer iteration minimizes the loss with the hinges smoothed over the width
`smoothing`. The multiplier updates cancel the smoothing bias, so the limit is exact. A bound on a
coefficient is an additional row whose hinge has infinite slope.
"""

import numpy as np

from xlcostml.jit import compile_kernel, compile_subroutine
from xlcostml.tables.types import FloatArray

# Row indexes of `loss_table`.
TARGET, LOWER, UPPER, SLOPE_BELOW, SLOPE_ABOVE, KIND = range(6)
# Values of KIND, the smooth loss: none, the percent remainder, or the penalty on a constant -u or exp(-u).
HINGE, PERCENT, CONSTANT, LOGGED_CONSTANT = range(4)
# Row indexes of `row_state`.
RESIDUAL, FITTED_STEP, MULTIPLIER, HINGE_GRADIENT, GRADIENT, CURVATURE, CACHED_CURVATURE = range(7)
# If the optimal constant is not unique, this small penalty selects the one nearest the median cost.
INTERCEPT_RIDGE = 1e-7
# Residuals converge to within TOLERANCE. Smoothing decreases each outer iteration, and is reset for each C.
TOLERANCE, MIN_SMOOTHING, RESTART_SMOOTHING = 1e-11, 1e-6, 0.05
# A row's Hessian contribution is updated when its curvature changes by this fraction.
CURVATURE_UPDATE_THRESHOLD = 0.05
FASTMATH_FLAGS = {"reassoc", "contract", "arcp"}
MAX_OUTER_ITERATIONS, MAX_NEWTON_STEPS, MAX_LINE_SEARCH_STEPS = 60, 300, 60


def solve_svr_path(
    matrix: FloatArray,
    loss_table: FloatArray,
    penalty: FloatArray,
    c_values: FloatArray,
    smoothing: float,
    starts: FloatArray,
    tolerance: float,
) -> FloatArray:
    """Minimize `penalty @ parameters^2 / 2 + C * losses` for each of `c_values`, to `tolerance` in residuals.

    The first fits begin at the rows of `starts`, with `smoothing`; each later one at the previous solution.
    Return one row of parameters for each C, or NaN if that fit did not converge.
    """
    row_count, parameter_count = matrix.shape
    solutions = np.empty((len(c_values), parameter_count))
    solutions[: len(starts)] = starts
    # Very large targets limit the attainable absolute precision.
    tolerance = max(tolerance, 1e-3 * TOLERANCE * float(np.abs(loss_table[TARGET]).max()))
    state = np.zeros((7, row_count)), np.zeros((4, parameter_count))
    hessians = np.zeros((3, parameter_count, parameter_count))
    _solve_path(
        matrix, loss_table, penalty, c_values, smoothing, tolerance, len(starts), *state, hessians, solutions
    )
    return solutions


@compile_kernel(fastmath=FASTMATH_FLAGS)
def _solve_path(
    matrix: FloatArray,
    loss_table: FloatArray,
    penalty: FloatArray,
    c_values: FloatArray,
    start_smoothing: float,
    tolerance: float,
    start_count: int,
    row_state: FloatArray,
    parameter_state: FloatArray,
    hessians: FloatArray,
    solutions: FloatArray,
) -> None:
    """Fill `solutions`, whose first `start_count` rows hold the starts, for `solve_svr_path`."""
    row_count, parameter_count = matrix.shape
    residuals = row_state[RESIDUAL]
    multipliers = row_state[MULTIPLIER]
    cached_curvatures = row_state[CACHED_CURVATURE]
    fitted_step = row_state[FITTED_STEP]
    row_gradients = row_state[GRADIENT]
    row_curvatures = row_state[CURVATURE]
    parameters = parameter_state[0]
    ridge = parameter_state[1]
    gradient = parameter_state[2]
    step = parameter_state[3]
    for index in range(len(c_values)):
        c, gap, smoothing = c_values[index], np.inf, RESTART_SMOOTHING
        if index < start_count:
            smoothing = start_smoothing
            for j in range(parameter_count):
                parameters[j] = solutions[index, j]
                for k in range(parameter_count):
                    hessians[0, j, k] = hessians[1, j, k] = 0.0
            _multiply_matrices(matrix, parameters, fitted_step)
            for i in range(row_count):
                residuals[i] = loss_table[TARGET, i] - fitted_step[i]
                multipliers[i] = cached_curvatures[i] = fitted_step[i] = 0.0
        for j in range(parameter_count):
            ridge[j] = penalty[j] / c if j else INTERCEPT_RIDGE / max(c, 1.0)
        for _ in range(MAX_OUTER_ITERATIONS):
            value = _evaluate_loss(loss_table, row_state, 0.0, smoothing, c)[0]
            has_converged = False
            for _ in range(MAX_NEWTON_STEPS + 10 * parameter_count):
                _multiply_matrices(row_gradients, matrix, gradient)
                for j in range(parameter_count):
                    gradient[j] = ridge[j] * parameters[j] - gradient[j]
                _update_hessians(matrix, row_curvatures, cached_curvatures, hessians)
                # Omit negative curvature if it makes the Hessian indefinite.
                if not _solve_newton_step(hessians, 1.0, ridge, gradient, hessians[2], step):
                    _solve_newton_step(hessians, 0.0, ridge, gradient, hessians[2], step)
                _multiply_matrices(matrix, step, fitted_step)
                decrement = penalty_slope = penalty_curvature = max_change = max_residual = 0.0
                for j in range(parameter_count):
                    decrement -= gradient[j] * step[j]
                    penalty_slope += ridge[j] * parameters[j] * step[j]
                    penalty_curvature += ridge[j] * step[j] * step[j]
                for i in range(row_count):
                    max_change = max(max_change, abs(fitted_step[i]))
                    max_residual = max(max_residual, abs(residuals[i]))
                step_tolerance = max(0.1 * tolerance, 0.03 * min(gap, smoothing))
                has_converged = max_change <= step_tolerance or decrement <= 1e-24 * (1 + abs(value))
                if has_converged or not decrement < np.inf:
                    break
                step_length = min(1.0, (1 + max_residual) / max_change)
                step_length, value = _search_step_length(
                    loss_table,
                    row_state,
                    smoothing,
                    c,
                    step_length,
                    value,
                    decrement,
                    penalty_slope,
                    penalty_curvature,
                )
                for j in range(parameter_count):
                    parameters[j] += step_length * step[j]
                for i in range(row_count):
                    residuals[i] -= step_length * fitted_step[i]
                has_converged = step_length * max_change <= 1e-14 * (1 + max_residual)
                if has_converged:
                    break
            gap = 0.0 if has_converged else np.inf
            for i in range(row_count):
                hinge_gradient = row_state[HINGE_GRADIENT, i]
                gap = max(gap, smoothing * abs(hinge_gradient - multipliers[i]))
                multipliers[i] = hinge_gradient
            if gap <= tolerance or not has_converged:
                break
            smoothing = max(smoothing / 3, MIN_SMOOTHING)
        for j in range(parameter_count):
            solutions[index, j] = parameters[j] if gap <= tolerance else np.nan


@compile_subroutine(_nrt=True)
def _multiply_matrices(first: FloatArray, second: FloatArray, product: FloatArray) -> None:
    """Write `first @ second` to `product`. numba's BLAS binding requires reference counting."""
    np.dot(first, second, product)


@compile_subroutine(fastmath=FASTMATH_FLAGS)
def _search_step_length(
    loss_table: FloatArray,
    row_state: FloatArray,
    smoothing: float,
    c: float,
    step_length: float,
    value: float,
    decrement: float,
    penalty_slope: float,
    penalty_curvature: float,
) -> tuple[float, float]:
    """Search from `step_length` for an approximate minimum along the step, and return it with its loss.

    At length zero, the loss is `value` and the objective's slope is `-decrement`. `penalty_slope` and
    `penalty_curvature` are the penalty's first and second derivatives there.
    """
    min_length, max_length = 0.0, np.inf
    for _ in range(MAX_LINE_SEARCH_STEPS):
        new_value, slope, curvature = _evaluate_loss(loss_table, row_state, step_length, smoothing, c)
        slope += penalty_slope + step_length * penalty_curvature
        objective_change = (
            new_value - value + step_length * (penalty_slope + step_length * penalty_curvature / 2)
        )
        is_lower = objective_change <= 1e-12 * (1 + abs(value))
        if is_lower and abs(slope) <= 0.3 * decrement:
            return step_length, new_value
        if is_lower and slope < 0:
            min_length = step_length
        else:
            max_length = step_length
        step_length -= slope / (curvature + penalty_curvature)
        if max_length == np.inf:
            step_length = step_length if min_length < step_length < 4 * min_length else 4 * min_length
        elif not min_length < step_length < max_length:
            step_length = min_length + (max_length - min_length) / (2 if min_length else 6)
    return min_length, _evaluate_loss(loss_table, row_state, min_length, smoothing, c)[0]


@compile_subroutine(fastmath=FASTMATH_FLAGS)
def _evaluate_loss(
    loss_table: FloatArray, row_state: FloatArray, step_length: float, smoothing: float, c: float
) -> tuple[float, float, float]:
    """Return the loss and two derivatives at `step_length`, storing per-row derivatives in `row_state`."""
    lower = loss_table[LOWER]
    upper = loss_table[UPPER]
    slope_below = loss_table[SLOPE_BELOW]
    slope_above = loss_table[SLOPE_ABOVE]
    residuals, fitted_step, multipliers = row_state[RESIDUAL], row_state[FITTED_STEP], row_state[MULTIPLIER]
    hinge_gradient = row_state[HINGE_GRADIENT]
    row_gradients = row_state[GRADIENT]
    row_curvatures = row_state[CURVATURE]
    kinds = loss_table[KIND]
    total = slope = curvature = 0.0
    for i in range(len(kinds)):
        shifted = residuals[i] - step_length * fitted_step[i] + smoothing * multipliers[i]
        excess = shifted - min(max(shifted, lower[i]), upper[i])
        unclipped = excess / smoothing
        clipped = min(max(unclipped, -slope_below[i]), slope_above[i])
        total += clipped * (excess - smoothing * clipped / 2)
        hinge_gradient[i] = row_gradients[i] = clipped
        row_curvatures[i] = ((clipped == unclipped) & (excess != 0)) / smoothing
    for i in range(len(kinds)):
        if kinds[i] == HINGE:
            continue
        residual = residuals[i] - step_length * fitted_step[i]
        if kinds[i] == PERCENT:
            excess = min(residual - min(max(residual, lower[i]), upper[i]), 300.0)
            scale = (excess > 0) * slope_above[i] - (excess < 0) * slope_below[i]
            second_derivative = scale * np.exp(excess)
            value, first_derivative = second_derivative - scale * (1 + excess), second_derivative - scale
        elif kinds[i] == CONSTANT:
            value, first_derivative, second_derivative = residual * residual / (2 * c), residual / c, 1 / c
        else:
            square = np.exp(min(-2 * residual, 300.0)) / c
            value, first_derivative, second_derivative = square / 2, -square, 2 * square
        total += value
        row_gradients[i] += first_derivative
        row_curvatures[i] += second_derivative
    for i in range(len(kinds)):
        slope -= row_gradients[i] * fitted_step[i]
        curvature += row_curvatures[i] * fitted_step[i] * fitted_step[i]
    return total, slope, curvature


@compile_subroutine(fastmath=FASTMATH_FLAGS)
def _update_hessians(
    matrix: FloatArray, row_curvatures: FloatArray, cached_curvatures: FloatArray, hessians: FloatArray
) -> None:
    """Accumulate positive `row_curvatures` in `hessians[0]`, and negative ones in `hessians[1]`.

    Only the few rows that differ enough from `cached_curvatures` are updated.
    """
    for i in range(len(matrix)):
        threshold = CURVATURE_UPDATE_THRESHOLD * abs(row_curvatures[i])
        if abs(row_curvatures[i] - cached_curvatures[i]) <= threshold:
            continue
        for side in range(2):
            sign = 1 - 2 * side
            difference = max(sign * row_curvatures[i], 0.0) - max(sign * cached_curvatures[i], 0.0)
            for j in range(matrix.shape[1] if difference else 0):
                weight = difference * matrix[i, j]
                if weight:
                    for k in range(j + 1):
                        hessians[side, j, k] += weight * matrix[i, k]
        cached_curvatures[i] = row_curvatures[i]


@compile_subroutine(fastmath=FASTMATH_FLAGS)
def _solve_newton_step(
    hessians: FloatArray,
    concave_weight: float,
    ridge: FloatArray,
    gradient: FloatArray,
    cholesky: FloatArray,
    step: FloatArray,
) -> bool:
    """Solve for `step` by Cholesky. Return False if `concave_weight` makes the Hessian indefinite."""
    parameter_count = len(step)
    for j in range(parameter_count):
        for k in range(j + 1):
            total = hessians[0, j, k] - concave_weight * hessians[1, j, k]
            for m in range(k):
                total -= cholesky[j, m] * cholesky[k, m]
            if k < j:
                cholesky[j, k] = total / cholesky[k, k]
            elif concave_weight and total + ridge[j] <= 0:
                return False
            else:
                cholesky[j, j] = np.sqrt(max(total + ridge[j], ridge[j], 1e-14 * hessians[0, j, j]))
        total = -gradient[j]
        for m in range(j):
            total -= cholesky[j, m] * step[m]
        step[j] = total / cholesky[j, j]
    for j in range(parameter_count - 1, -1, -1):
        solved = step[j] = step[j] / cholesky[j, j]
        for m in range(j):
            step[m] -= cholesky[j, m] * solved
    return True
