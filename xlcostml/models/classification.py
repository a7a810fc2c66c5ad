"""Binary classification. The design's `cost` holds the outcome: 1 for yes and 0 for no."""

from operator import itemgetter
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from xlcostml.errors import FitError
from xlcostml.models.base import CostModel
from xlcostml.models.parametric.solvers.least_squares import compute_weighted_gram
from xlcostml.models.registry import METHODS
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.tables.types import FloatArray

# Candidate prior variances of a standardized slope. The maximum keeps slopes finite under perfect separation.
PRIOR_VARIANCES = (0.01, 0.1, 0.5, 2.0, 8.0)
MAX_ITERATIONS = 200
# Limits on the last Newton step, for comparing the variances and for the final fit.
SELECTION_TOLERANCE, TOLERANCE = 3e-3, 1e-5


class BinaryClassifier(CostModel):
    """Predict the probability of a binary outcome.

    `method` is "logistic" (L2-penalized), "knn" (with `k` neighbors) or "forest". Probabilities are smoothed
    with one pseudo-observation of 0.5, so they are never exactly 0 or 1.
    """

    supported_forms = (FunctionalForm.SKEWED,)
    supports_weights = True

    def __init__(
        self, method: str = "logistic", k: int | None = None, form: str = FunctionalForm.SKEWED
    ) -> None:
        self.method = method
        self.k = k
        self.form = form

    def _fit(self, design: Design) -> None:
        self.regressor_: CostModel | None = None
        self.intercept_, self.slopes_ = np.inf if design.cost[0] else -np.inf, np.zeros(len(design.terms))
        if not np.ptp(design.cost):
            return
        if self.method == "logistic" and design.terms:
            self._fit_logistic(design)
        elif self.method == "forest":
            leaf = max(1, min(5, len(design.cost) // 8))
            self.regressor_ = METHODS["FOREST"].build_model(leaf=leaf).fit_design(design)
        else:
            self.regressor_ = METHODS["KNN"].build_model(k=self.k).fit_design(design)

    def _fit_logistic(self, design: Design) -> None:
        """Select the penalty by marginal likelihood, which needs no folds and so supports a rare outcome."""
        transposed_matrix = np.ones((len(design.terms) + 1, len(design.cost)))
        transposed_matrix[:-1] = design.standardized.T
        point = _LogLoss(design, transposed_matrix, np.zeros(len(transposed_matrix)))
        candidates = []
        for variance in PRIOR_VARIANCES:
            _, value, hessian, point = _minimize_log_loss(point, variance, SELECTION_TOLERANCE)
            log_determinant = np.linalg.slogdet(hessian)[1] + len(design.terms) * np.log(variance)
            candidates.append((value + log_determinant / 2, variance, point))
        _, variance, point = min(candidates, key=itemgetter(0))
        coefficients = _minimize_log_loss(point, variance, TOLERANCE).coefficients
        self.settings_["C"], self.slopes_ = variance, coefficients[:-1] / design.column_scales
        self.intercept_ = coefficients[-1] - self.slopes_ @ design.column_means

    def _predict(self, matrix: FloatArray) -> FloatArray:
        row_count = len(self.design_.cost)
        if self.regressor_ is None:
            probabilities = expit(self.intercept_ + matrix @ self.slopes_)
        else:
            probabilities = self.regressor_.predict_transformed(matrix)
            if neighbor_count := self.regressor_.settings_.get("k"):
                # Shrink toward the base rate with the weight of one neighbor, to reduce variance at small k.
                probabilities = (neighbor_count * probabilities + self.design_.cost.mean()) / (
                    neighbor_count + 1
                )
        return np.asarray((row_count * probabilities + 0.5) / (row_count + 1))


class _LogLoss:
    """The unpenalized log loss of `design` at `coefficients`, with its gradient and Hessian."""

    def __init__(self, design: Design, transposed_matrix: FloatArray, coefficients: FloatArray) -> None:
        self.design, self.transposed_matrix, self.coefficients = design, transposed_matrix, coefficients
        weights, log_odds = design.row_weights, coefficients @ transposed_matrix
        minority_odds = np.exp(-np.abs(log_odds))
        majority_probability = 1 / (1 + minority_odds)
        self.value = float(
            weights @ (np.maximum(log_odds, 0) - design.cost * log_odds - np.log(majority_probability))
        )
        self.gradient = transposed_matrix @ (
            weights * (np.copysign(majority_probability - 0.5, log_odds) + 0.5 - design.cost)
        )
        self.hessian = compute_weighted_gram(
            transposed_matrix.T, weights * minority_odds * majority_probability**2
        )


class _Minimum(NamedTuple):
    """The minimum of the penalized log loss. `last_point` is the last one evaluated, for a warm start."""

    coefficients: FloatArray
    value: float
    hessian: FloatArray
    last_point: _LogLoss


def _minimize_log_loss(point: _LogLoss, variance: float, tolerance: float) -> _Minimum:
    """Minimize the log loss with prior `variance` by Newton's method from `point`.

    It stops at a step below `tolerance`. Convergence is quadratic, so the error is about the square of that.
    """
    precisions = np.append(np.full(len(point.coefficients) - 1, 1 / variance), 0.0)
    step, best_value, trial = np.zeros(len(precisions)), np.inf, point
    for _ in range(MAX_ITERATIONS):
        value = trial.value + precisions @ trial.coefficients**2 / 2
        if value > best_value * (1 + 1e-12):
            step /= 2
        else:
            point, best_value = trial, value
            gradient = point.gradient + precisions * point.coefficients
            hessian = point.hessian + np.diag(precisions)
            step = -np.linalg.solve(hessian, gradient)
            if np.abs(step).max() < tolerance:
                return _Minimum(point.coefficients + step, float(value + gradient @ step / 2), hessian, point)
        trial = _LogLoss(point.design, point.transposed_matrix, point.coefficients + step)
    raise FitError("Logistic regression did not converge. Use method=knn or method=forest.")
