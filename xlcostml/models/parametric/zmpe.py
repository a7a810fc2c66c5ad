"""Zero-bias minimum percent error."""

import numpy as np

from xlcostml.errors import FitError
from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.percent_error import PercentErrorModel
from xlcostml.models.parametric.solvers.losses import SquaredPercentError
from xlcostml.models.parametric.solvers.nonlinear import NonlinearProblem
from xlcostml.models.parametric.solvers.starts import fit_row_subsets
from xlcostml.tables.types import FloatArray

MAX_ITERATIONS = 40
SUBSET_START_COUNT = 6
# With this few rows, a linear fit can have a lower minimum although the first starts agree.
FEW_ROWS_PER_COEFFICIENT = 6


class ZMPE(PercentErrorModel):
    """Minimize `sum(w * e^2)` subject to `sum(w * e) = 0`, for `e = (y - f) / f` and row weights `w`.

    The error of an overestimate is bounded by -100%, so the objective can have several local minima. The best
    minimum from a deterministic set of starts is kept. `bounds` maps a term, or "Constant", to the lower and
    upper bound of its reported coefficient.
    """

    def _fit_equation(self, problem: NonlinearProblem) -> Equation:
        loss = SquaredPercentError(problem.cost, problem.row_weights)
        minima = problem.find_minima(loss, problem.generate_starts(loss, randomized=True))
        if not minima:
            raise problem.build_convergence_error("ZMPE")
        has_few_rows = len(problem.cost) <= FEW_ROWS_PER_COEFFICIENT * problem.is_free.sum()
        if (len(minima) > 1 or has_few_rows) and not problem.design.form.is_multiplicative:
            minima = problem.find_minima(loss, _select_subset_starts(problem), minima)
        if _can_rescale(problem):
            return problem.build_equation(_rescale_to_zero_bias(problem, problem.select_best(loss, minima)))
        unbiased = [
            solution
            for minimum in minima
            if (solution := _remove_bias_within_bounds(problem, minimum)) is not None
        ]
        if not unbiased:
            raise FitError(
                "ZMPE found no equation within the bounds and fixed coefficients whose percent errors sum to "
                "zero. Widen the bounds, fix fewer coefficients, or use MUPE."
            )
        return problem.build_equation(problem.select_best(loss, unbiased))


def _select_subset_starts(problem: NonlinearProblem) -> list[FloatArray]:
    """Return the best exact linear fits to subsets of the rows of `problem`, each at its optimal scale.

    The lowest minimum of a scattered table often passes close to a few cheap rows with steep slopes, which
    no regression on all the rows approaches.
    """
    basis, is_free, weights = problem.mean_function.basis, problem.is_free, problem.row_weights
    pinned = np.where(is_free, 0.0, problem.lower)
    free_parameters = fit_row_subsets(basis[:, is_free], problem.cost - basis @ pinned)
    candidates = np.tile(pinned, (len(free_parameters), 1))
    candidates[:, is_free] = free_parameters
    estimates = candidates @ basis.T
    is_positive = estimates.min(axis=1) > 0
    ratios = problem.cost / estimates[is_positive]
    first_moments, second_moments = ratios @ weights, ratios**2 @ weights
    scaled = candidates[is_positive] * (second_moments / first_moments)[:, None]
    # Rounding ties the subsets that hold the same rows.
    order = np.unique((second_moments / first_moments**2 * len(weights)).round(7), return_index=True)[1]
    return list(scaled[order[:SUBSET_START_COUNT]])


def _can_rescale(problem: NonlinearProblem) -> bool:
    """Return whether multiplying every estimate of `problem` by a factor changes no bounded coefficient."""
    is_bounded = problem.bounds.is_bounded
    return not (is_bounded[[0, -1]] if problem.is_log_space or problem.is_triad else is_bounded).any()


def _rescale_to_zero_bias(problem: NonlinearProblem, parameters: FloatArray) -> FloatArray:
    """Return `parameters` with the equation scaled so that its percent errors sum to zero.

    With `r = y/f`, optimal scaling gives the objective `n - sum(r)^2/sum(r^2)` without the constraint and
    `n^2 * sum(r^2)/sum(r)^2 - n` with it. Each increases with the other, so the constrained and unconstrained
    optima differ only by a scale factor.
    """
    ratio = np.mean(problem.row_weights * problem.cost / problem.mean_function.evaluate(parameters))
    rescaled = parameters.copy()
    if problem.is_log_space:
        rescaled[0] += np.log(ratio)
    else:
        rescaled[[0, -1] if problem.is_triad else slice(None)] *= ratio
    return rescaled


def _remove_bias_within_bounds(problem: NonlinearProblem, parameters: FloatArray) -> FloatArray | None:
    """Solve the constrained problem from `parameters`, or return None if it does not converge.

    Rescaling could violate a bound, so this uses the method of multipliers.
    """
    row_count = len(problem.cost)
    penalty_weight, bias_target, previous_bias = 10 / row_count, 0.0, np.inf
    for _ in range(MAX_ITERATIONS):
        loss = SquaredPercentError(problem.cost, problem.row_weights, penalty_weight, bias_target)
        minima = problem.find_minima(loss, [parameters])
        if not minima:
            return None
        parameters = minima[0]
        bias = loss.compute_bias(problem.mean_function.evaluate(parameters))
        if abs(bias) <= 1e-11 * row_count:
            return parameters
        bias_target -= bias
        if abs(bias) > 0.1 * previous_bias and penalty_weight < 1e6 / row_count:
            penalty_weight, bias_target = penalty_weight * 10, bias_target / 10
        previous_bias = abs(bias)
    return None
