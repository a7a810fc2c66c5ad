"""An active-set solver for the elastic net, exact even for collinear drivers.

Given the signs of the nonzero slopes, the optimum is one linear solve. A term enters the active set when its
gradient exceeds the penalty, and leaves when its slope reaches zero. The Cholesky factor of the active Gram
matrix is updated incrementally.
"""

import numpy as np

from xlcostml.jit import compile_kernel, compile_subroutine
from xlcostml.tables.types import FloatArray, IndexArray

# A term is linearly dependent if the active terms leave less than this fraction of its variance.
DEPENDENCE_TOLERANCE = 1e-11


def solve_path(
    moments: FloatArray, pairs: FloatArray, term_stds: FloatArray, scale: bool, weights: FloatArray
) -> bool:
    """Solve for each (lambda1, lambda2) in `pairs`, and return whether every fit converged.

    `moments` holds the cross products of a column of ones, the standardized terms and the centered target.
    Each row of `weights` receives the negated constant, the negated slopes, then 1. If `scale` is false, the
    penalty applies to the slopes divided by `term_stds`.
    """
    term_count = len(moments) - 2
    buffers = np.empty((2, term_count, term_count)), np.empty((5, term_count)), np.empty(term_count, np.intp)
    return bool(_solve_path(moments, pairs, term_stds, scale, weights, *buffers))


@compile_kernel()
def _solve_path(
    moments: FloatArray,
    pairs: FloatArray,
    term_stds: FloatArray,
    scale: bool,
    weights: FloatArray,
    matrices: FloatArray,
    vectors: FloatArray,
    active: IndexArray,
) -> bool:
    """Run `solve_path` in the buffers `matrices`, `vectors` and `active`."""
    term_count, row_count = len(active), moments[0, 0]
    gram, cholesky = matrices[0], matrices[1]
    covariances, penalty_scales = vectors[0], vectors[1]
    slopes, signs, work = vectors[2], vectors[3], vectors[4]
    for i in range(term_count):
        for j in range(term_count):
            gram[i, j] = (
                moments[i + 1, j + 1] - moments[0, i + 1] * moments[0, j + 1] / row_count
            ) / row_count
        covariances[i] = (moments[i + 1, -1] - moments[0, i + 1] * moments[0, -1] / row_count) / row_count
        # A term that is constant in these rows has scale zero, and never enters the active set.
        penalty_scales[i] = 0.0 if gram[i, i] < 1e-12 else np.sqrt(gram[i, i]) if scale else 1 / term_stds[i]
    tolerance = 1e-12 * np.sqrt(abs(moments[-1, -1]) / row_count)
    active_count = np.intp(0)
    for index in range(len(pairs)):
        ridge, lasso = pairs[index, 0], pairs[index, 1] / 2
        if index == 0 or ridge != pairs[index - 1, 0]:
            active_count = np.intp(0)
            for j in range(term_count):
                slopes[j] = signs[j] = 0.0
        for steps_left in range(100 * term_count + 100, -1, -1):
            if not steps_left:
                return False
            for k in range(active_count):
                work[k] = covariances[active[k]] - lasso * penalty_scales[active[k]] * signs[active[k]]
            leaving_index = _update_slopes(cholesky, active, active_count, work, slopes, signs)
            if leaving_index >= 0:
                slopes[active[leaving_index]] = signs[active[leaving_index]] = 0.0
                _remove_term(cholesky, active, active_count, leaving_index)
                active_count -= 1
                continue
            previous_active_count = active_count
            for j in range(term_count):
                if signs[j] or not penalty_scales[j]:
                    continue
                gradient = covariances[j]
                for k in range(previous_active_count):
                    gradient -= gram[j, active[k]] * slopes[active[k]]
                if abs(gradient) <= lasso * penalty_scales[j] * (1 + 1e-9) + tolerance:
                    continue
                is_independent = _append_term(
                    cholesky, active, active_count, gram[j], j, ridge * penalty_scales[j] ** 2
                )
                # A dependent term enters alone, so that the next update exchanges it for an active term.
                if is_independent or active_count == previous_active_count:
                    signs[j] = 1.0 if gradient > 0 else -1.0
                    active_count += 1
                    if not is_independent:
                        break
            if active_count == previous_active_count:
                break
        intercept_sum = moments[0, -1]
        for j in range(term_count):
            weights[index, j + 1] = -slopes[j]
            intercept_sum -= slopes[j] * moments[0, j + 1]
        weights[index, 0], weights[index, -1] = -intercept_sum / row_count, 1.0
    return True


@compile_subroutine()
def _update_slopes(
    cholesky: FloatArray,
    active: IndexArray,
    active_count: int,
    work: FloatArray,
    slopes: FloatArray,
    signs: FloatArray,
) -> int:
    """Move `slopes` toward the solution for right-hand side `work`, stopping where one reaches zero.

    Return that slope's index in `active`, or -1 after a full step.
    """
    for i in range(active_count):
        total = work[i]
        for k in range(i):
            total -= cholesky[i, k] * work[k]
        work[i] = total / cholesky[i, i]
    for i in range(active_count - 1, -1, -1):
        solved = work[i] = work[i] / cholesky[i, i]
        for k in range(i):
            work[k] -= cholesky[i, k] * solved
    step_length, leaving_index = 1.0, -1
    for k in range(active_count):
        current_slope = slopes[active[k]]
        if work[k] * signs[active[k]] < 0 and current_slope / (current_slope - work[k]) <= step_length:
            step_length, leaving_index = current_slope / (current_slope - work[k]), k
    for k in range(active_count):
        slopes[active[k]] += step_length * (work[k] - slopes[active[k]])
    return leaving_index


@compile_subroutine()
def _append_term(
    cholesky: FloatArray, active: IndexArray, active_count: int, gram_row: FloatArray, term: int, ridge: float
) -> bool:
    """Append `term` to `active` and `cholesky`, and return whether it is linearly independent."""
    residual_variance = gram_row[term] + ridge
    for i in range(active_count):
        total = gram_row[active[i]]
        for k in range(i):
            total -= cholesky[i, k] * cholesky[active_count, k]
        cholesky[active_count, i] = total / cholesky[i, i]
        residual_variance -= cholesky[active_count, i] ** 2
    active[active_count] = term
    cholesky[active_count, active_count] = np.sqrt(
        max(residual_variance, 1e-3 * DEPENDENCE_TOLERANCE * gram_row[term])
    )
    return bool(residual_variance > DEPENDENCE_TOLERANCE * gram_row[term])


@compile_subroutine()
def _remove_term(cholesky: FloatArray, active: IndexArray, active_count: int, active_index: int) -> None:
    """Delete row `active_index` of `cholesky`, and restore its triangular form by Givens rotations."""
    for i in range(active_index, active_count - 1):
        active[i] = active[i + 1]
        for k in range(i + 2):
            cholesky[i, k] = cholesky[i + 1, k]
    for i in range(active_index, active_count - 1):
        length = np.sqrt(cholesky[i, i] ** 2 + cholesky[i, i + 1] ** 2)
        cosine, sine = cholesky[i, i] / length, cholesky[i, i + 1] / length
        for row in range(i, active_count - 1):
            first, second = cholesky[row, i], cholesky[row, i + 1]
            cholesky[row, i] = cosine * first + sine * second
            cholesky[row, i + 1] = cosine * second - sine * first
