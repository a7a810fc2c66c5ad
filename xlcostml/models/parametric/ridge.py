"""Ridge regression."""

import numpy as np

from xlcostml.models.parametric.penalized import PenalizedModel, Penalties
from xlcostml.models.parametric.solvers.bounds import FixedSpec
from xlcostml.models.parametric.solvers.least_squares import compute_graded_svd
from xlcostml.models.parametric.solvers.regression import Regression
from xlcostml.models.tuning_splits import get_inner_splits, get_tuning_splits
from xlcostml.tables.types import FloatArray

# Grouped rows are validated on this many folds, or above MAX_HELD_OUT_ROWS on a sample.
FOLD_COUNT = 10
# Leave-one-out errors are computed for this many rows at a time, to fit the CPU cache.
BLOCK_ROW_COUNT = 400
MAX_HELD_OUT_ROWS = 2_000


class Ridge(PenalizedModel):
    """Minimize `SSE/n + lambda1 * sum(b^2)`, on standardized drivers unless `scale=False`.

    scikit-learn's `alpha` is `n * lambda1`. If `lambda1` is None, exact leave-one-out error selects it, or
    cross-validation if the rows have groups.
    """

    tuned_parameters = ("lambda1",)

    def __init__(
        self,
        lambda1: float | None = None,
        form: str = "linear",
        scale: bool = True,
        estimate: str = "median",
        fixed: FixedSpec = None,
    ) -> None:
        self.lambda1 = lambda1
        self.form = form
        self.scale = scale
        self.estimate = estimate
        self.fixed = fixed

    def _list_candidates(self, regression: Regression) -> Penalties:
        return [(value,) for value in self._build_lambda1_grid(regression, per_decade=4)]

    def _cross_validate(self, regression: Regression, penalties: Penalties) -> tuple[FloatArray, FloatArray]:
        left_vectors, shrinkage, slopes = self._compute_shrinkage(regression, penalties)
        design = regression.design
        if not design.splitter.has_independent_rows:
            return self._compute_fold_errors(regression, penalties), slopes
        centered = regression.apply_weights(regression.centered_target)
        row_count = len(centered)
        constant_complement = 1 - regression.has_intercept * design.row_weights / row_count
        fitted_components = shrinkage * (centered @ left_vectors)
        sse = np.zeros(len(penalties))
        for start in range(0, row_count, BLOCK_ROW_COUNT):
            block = left_vectors[start : start + BLOCK_ROW_COUNT].T
            residuals = centered[start : start + BLOCK_ROW_COUNT] - fitted_components @ block
            leverage_complement = constant_complement[start : start + BLOCK_ROW_COUNT] - shrinkage @ block**2
            # A row with leverage 1 has no leave-one-out prediction.
            sse[leverage_complement.min(axis=1) < 1e-12] = np.inf
            residuals /= np.maximum(leverage_complement, 1e-12)
            sse += np.einsum("ij,ij->i", residuals, residuals)
        return np.sqrt(sse / row_count), slopes

    def _compute_fold_errors(self, regression: Regression, penalties: Penalties) -> FloatArray:
        """Return the held-out RMSE of each of `penalties`, from one decomposition for each fold."""
        design = regression.design
        is_large = len(design.cost) > MAX_HELD_OUT_ROWS
        splits = (
            get_tuning_splits(design, MAX_HELD_OUT_ROWS) if is_large else get_inner_splits(design, FOLD_COUNT)
        )
        residuals = []
        for training, held_out in splits:
            fold = Regression(design.take(training), regression.fixed_values)
            slopes = self._compute_shrinkage(fold, penalties)[2] / fold.term_scales
            fitted = fold.target_mean + slopes @ (regression.matrix[held_out] - fold.term_means).T
            residuals.append(regression.target[held_out] - fitted)
        weights = design.row_weights[np.concatenate([held_out for _, held_out in splits])]
        return np.asarray(np.sqrt(np.average(np.hstack(residuals) ** 2, axis=1, weights=weights)))

    def _fit_slopes(self, regression: Regression, penalty: tuple[float, ...]) -> FloatArray:
        if self.tuning_ is not None and self.tuning_.coefficient_path is not None:
            slopes = self.tuning_.coefficient_path[self.tuning_.best_index, regression.free_terms + 1]
            return np.asarray(slopes * regression.term_scales)
        return np.asarray(self._compute_shrinkage(regression, [penalty])[2][0])

    def _compute_shrinkage(
        self, regression: Regression, penalties: Penalties
    ) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return the left singular vectors, and the shrinkage factors and slopes for all `penalties`."""
        weights = self._get_penalty_weights(regression)
        scaled = regression.apply_weights(regression.standardized / weights)
        left_vectors, singular_values, right_vectors = compute_graded_svd(scaled)
        # Singular values at the level of rounding error come from collinear terms.
        thresholds = 1e-12 * len(scaled) ** 0.5 * np.abs(right_vectors / weights).max(axis=1, initial=0)
        is_nonzero = singular_values > thresholds
        left_vectors = left_vectors[:, is_nonzero]
        singular_values = singular_values[is_nonzero]
        right_vectors = right_vectors[is_nonzero]
        shrinkage = singular_values**2 / (singular_values**2 + len(left_vectors) * np.array(penalties))
        ols_components = regression.apply_weights(regression.centered_target) @ left_vectors / singular_values
        return left_vectors, shrinkage, (shrinkage * ols_components) @ right_vectors / weights
