"""Support vector regression with scikit-learn's RBF kernel."""

import warnings

import numpy as np
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from xlcostml.errors import FitError
from xlcostml.models.svr.loss import EpsilonTube
from xlcostml.preprocessing.design import Design
from xlcostml.tables.types import FloatArray

MAX_ITERATIONS = 2_000_000
TOLERANCE = 1e-4


class RBFFit:
    """A fit with `c` and `gamma` to the standardized terms of `design`, with the target scaled by `tube`."""

    def __init__(self, design: Design, tube: EpsilonTube, c: float, gamma: float) -> None:
        self.design, self.tube = design, tube
        self.estimator = svm.SVR(
            C=c, epsilon=tube.epsilon, gamma=gamma, tol=TOLERANCE, max_iter=MAX_ITERATIONS
        )
        # At this tolerance the solution is sensitive to rounding error, which depends on the unit of cost.
        target = np.round((design.target - tube.target_median) / tube.target_scale, 8)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.estimator.fit(self._standardize_matrix(design.matrix), target, sample_weight=design.weights)
        if self.estimator.fit_status_:
            raise FitError(f"kernel=rbf did not converge with C={c:g}. Use a smaller C, or omit it.")

    def predict(self, matrix: FloatArray) -> FloatArray:
        """Return the fitted target for each row of `matrix`."""
        if not len(matrix):
            return np.empty(0)
        return np.asarray(
            self.tube.target_median
            + self.tube.target_scale * self.estimator.predict(self._standardize_matrix(matrix))
        )

    def compute_objective(self) -> float:
        """Return the primal objective, whose penalty is the squared RKHS norm of the fitted function."""
        estimator, design = self.estimator, self.design
        residuals = (design.target - self.predict(design.matrix)) / self.tube.target_scale
        fitted = (
            estimator.predict(self._standardize_matrix(design.matrix))[estimator.support_]
            - estimator.intercept_
        )
        excess = np.maximum(np.abs(residuals) - self.tube.epsilon, 0)
        if design.weights is not None:
            excess *= design.weights
        return float(estimator.dual_coef_[0] @ fitted / 2 + estimator.C * excess.sum())

    def _standardize_matrix(self, matrix: FloatArray) -> FloatArray:
        if not self.design.terms:
            return np.zeros((len(matrix), 1))
        scaled = (matrix - self.design.column_means) / self.design.column_scales
        return np.asarray(scaled.clip(-1e100, 1e100).round(8))
