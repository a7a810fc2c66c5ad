"""The elastic net."""

import numpy as np

from xlcostml.errors import FitError
from xlcostml.models.parametric.penalized import PenalizedModel, Penalties
from xlcostml.models.parametric.solvers.bounds import FixedSpec
from xlcostml.models.parametric.solvers.lasso_kernel import solve_path
from xlcostml.models.parametric.solvers.regression import Regression
from xlcostml.tables.types import FloatArray

FOLD_COUNT = 10


class SparseModel(PenalizedModel):
    """The base class of methods with an L1 penalty, which sets some slopes to zero."""

    def _build_lambda2_grid(self, regression: Regression, per_decade: int) -> list[float]:
        """Return `per_decade` penalties a decade, descending from the smallest that zeroes every slope."""
        weights, centered = self._get_penalty_weights(regression), regression.centered_target
        covariances = (regression.design.row_weights * centered) @ regression.standardized
        max_penalty = 2 * np.abs(covariances / weights).max(initial=0) / len(centered)
        if not max_penalty:
            return [1.0]
        # With more terms than rows, very small penalties only interpolate the training rows.
        decades = (3 if len(weights) >= len(centered) else 5) + round(np.log10(weights.max() / weights.min()))
        grid: list[float] = (
            max_penalty * np.logspace(0, -decades, min(decades, 12) * per_decade + 1)
        ).tolist()
        return grid

    def _to_penalty_pairs(self, penalties: Penalties) -> FloatArray:
        """Return one row of (lambda1, lambda2) for each of `penalties`."""
        pairs = np.zeros((len(penalties), 2))
        pairs[:, 2 - len(self.tuned_parameters) :] = penalties
        return pairs

    def _cross_validate(self, regression: Regression, penalties: Penalties) -> tuple[FloatArray, FloatArray]:
        columns, pairs = _build_augmented_matrix(regression), self._to_penalty_pairs(penalties)
        splits = regression.design.splitter.split(FOLD_COUNT)
        # The folds partition the rows, so a fold trains on the total moments minus its own.
        fold_moments = [(fold := columns[held_out]).T @ fold for _, held_out in splits]
        total_moments = np.sum(fold_moments, axis=0)
        # Each fit is warm-started from the previous one, so lambda2 descends within each lambda1.
        order = np.lexsort((-pairs[:, 1], pairs[:, 0]))
        ordered, inverse_order = pairs[order], np.argsort(order)
        sse = np.zeros(len(pairs))
        for moments in fold_moments:
            residual_weights = self._solve_path(regression, total_moments - moments, ordered)
            sse += np.einsum("ij,ij->i", residual_weights @ moments, residual_weights)
        errors = np.sqrt(np.maximum(sse, 0) / len(columns))
        # Adding 0.0 converts -0.0 to 0.0.
        slopes = -self._solve_path(regression, total_moments, ordered)[inverse_order, 1:-1] + 0.0
        return errors[inverse_order], slopes

    def _fit_slopes(self, regression: Regression, penalty: tuple[float, ...]) -> FloatArray:
        columns = _build_augmented_matrix(regression)
        return (
            -self._solve_path(regression, columns.T @ columns, self._to_penalty_pairs([penalty]))[0, 1:-1]
            + 0.0
        )

    def _solve_path(self, regression: Regression, moments: FloatArray, pairs: FloatArray) -> FloatArray:
        """Return, for each of `pairs`, the weights that map an augmented matrix row to its residual."""
        weights = np.empty((len(pairs), len(moments)))
        term_stds, scale = regression.term_scales, bool(self.scale)
        if not regression.has_intercept:
            # Zero sums make the kernel neither center the terms nor fit a constant.
            moments = moments.copy()
            moments[0, 1:] = 0.0
            term_stds, scale = 1 / self._get_penalty_weights(regression), False
        if not solve_path(moments, pairs, term_stds, scale, weights):
            raise FitError("The fit did not converge, because some drivers are nearly collinear. Use ridge.")
        return weights


class ElasticNet(SparseModel):
    """Minimize `SSE/n + lambda1 * sum(b^2) + lambda2 * sum(abs(b))`, standardized unless `scale=False`.

    In scikit-learn, `alpha = lambda1 + lambda2/2` and `l1_ratio = lambda2 / (2*alpha)`. In glmnet,
    `lambda = lambda1*sd(y) + lambda2/2` and `alpha = lambda2 / (2*lambda)`. A penalty that is None is
    selected by 10-fold cross-validation.
    """

    tuned_parameters = ("lambda1", "lambda2")

    def __init__(
        self,
        lambda1: float | None = None,
        lambda2: float | None = None,
        form: str = "linear",
        scale: bool = True,
        estimate: str = "median",
        fixed: FixedSpec = None,
    ) -> None:
        self.lambda1 = lambda1
        self.lambda2 = lambda2
        self.form = form
        self.scale = scale
        self.estimate = estimate
        self.fixed = fixed

    def _list_candidates(self, regression: Regression) -> Penalties:
        lambda1, lambda2 = self._get_specified_penalties()
        if lambda1 is None and lambda2 is not None:
            return [
                (lambda1_value, lambda2)
                for lambda1_value in self._build_lambda1_grid(regression, per_decade=4)
            ]
        if lambda1 is not None and lambda2 is None:
            return [
                (lambda1, lambda2_value)
                for lambda2_value in self._build_lambda2_grid(regression, per_decade=10)
            ]
        # lambda2 alone can zero every slope, so the largest lambda1 values are unnecessary.
        lambda1_grid = self._build_lambda1_grid(regression, per_decade=1)[2:]
        return [
            (lambda1_value, lambda2_value)
            for lambda2_value in self._build_lambda2_grid(regression, per_decade=5)
            for lambda1_value in lambda1_grid
        ]


def _build_augmented_matrix(regression: Regression) -> FloatArray:
    """Return a column of ones, the standardized terms and the centered target of `regression`, weighted."""
    target = regression.centered_target
    return regression.apply_weights(np.column_stack([np.ones(len(target)), regression.standardized, target]))
