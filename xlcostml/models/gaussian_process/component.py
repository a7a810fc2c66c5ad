"""One component of `Auto`'s blend: a trend and its local correction."""

from typing import TYPE_CHECKING

from xlcostml.models.gaussian_process.hyperparameters import optimize_hyperparameters
from xlcostml.models.gaussian_process.posterior import apply_in_batches
from xlcostml.models.gaussian_process.trend import Trend
from xlcostml.preprocessing.design import Design
from xlcostml.tables.types import FloatArray

if TYPE_CHECKING:
    from xlcostml.models.gaussian_process.approximation import LocalApproximation

BATCH_ELEMENT_COUNT = 2_500_000


class ProcessComponent:
    """A Gaussian process fitted exactly to the rows of `sample`.

    If those are a sample of a larger table, call `fit_all_rows` next.
    """

    def __init__(self, sample: Design, trend: Trend) -> None:
        self.trend = trend
        posterior, self.noise_df = optimize_hyperparameters(
            trend.build_training_data(sample), trend.scaler, trend.priors
        )
        self.hyperparameters = posterior.hyperparameters
        self.inflations = posterior.noise_inflation, posterior.group_inflation
        self.coefficients = trend.basis_transform @ posterior.coefficients
        self.local_correction = posterior.local_correction
        self.approximation: LocalApproximation | None = None
        # One residual per row of `sample`, in the trend's target units: log cost or cost.
        self.loo_residuals = trend.compute_output_scale(sample.matrix) * posterior.loo_residuals

    def fit_all_rows(self, design: Design) -> None:
        """Fit the large-table approximation to `design`, keeping the sample's hyperparameters."""
        # Imported lazily, so that small tables do not load numba.
        from xlcostml.models.gaussian_process.approximation import fit_approximation

        self.coefficients, self.approximation = fit_approximation(
            design, self.trend, self.hyperparameters, self.noise_df
        )

    def predict(self, matrix: FloatArray) -> FloatArray:
        """Return the prediction for each row of `matrix`, in log cost or cost."""
        return apply_in_batches(self._predict_batch, matrix, BATCH_ELEMENT_COUNT // (matrix.shape[1] + 1))

    def _predict_batch(self, matrix: FloatArray) -> FloatArray:
        positions = self.trend.scaler.transform(matrix)
        if self.approximation is None:
            return self.trend.predict(matrix, self.coefficients, self.local_correction.predict(positions))
        return self.trend.predict(matrix, self.coefficients, self.approximation.predict(matrix))
