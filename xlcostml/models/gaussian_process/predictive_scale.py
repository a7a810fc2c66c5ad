"""The scale of `Auto`'s predictive distribution, which grows with extrapolation and with local noise."""

import numpy as np
from scipy.special import stdtrit

from xlcostml.models.gaussian_process.component import ProcessComponent
from xlcostml.models.gaussian_process.posterior import Posterior, apply_in_batches, compute_matern_kernel
from xlcostml.models.gaussian_process.student_t import estimate_df
from xlcostml.preprocessing.design import Design
from xlcostml.tables.types import FloatArray

# Fewer degrees of freedom give implausibly large upper percentiles of cost.
MIN_DF = 3.0
# The weight of the global error scale in a local estimate, in rows at distance zero.
POOLED_ROW_COUNT = 3.0
# A neighbor's weight is 1/e at this fraction of the median pairwise distance.
RELATIVE_BANDWIDTH = 1 / 3
# The hyperparameters are fitted to all n rows, so leave-one-out errors are scaled by 1 + this / n.
OPTIMISM_ROW_COUNT = 1.0
# The number of rows at which the process's own scale and that of the held-out errors have equal weight.
CALIBRATION_ROW_COUNT = 20.0
# A few rows can agree or disagree by chance, so the scale is shrunk geometrically toward that of a typical
# cost table, which counts as this many rows.
TYPICAL_SCALE = 0.5
TYPICAL_SCALE_ROW_COUNT = 1.0

# Held-out errors cannot show a change of slope outside the history. Once the trend has moved about
# EXTRAPOLATION_DISTANCE standard deviations of log cost, the variance grows by EXTRAPOLATION_VARIANCE times
# itself. The posterior of a fit to far fewer than EXTRAPOLATION_ROW_COUNT rows already allows for that.
EXTRAPOLATION_VARIANCE = 1.0
EXTRAPOLATION_DISTANCE = 1 / 3
EXTRAPOLATION_ROW_COUNT = 15.0
# The relative growth of the variance for each length of the history in time.
TIME_DRIFT = 1.0
# The standard deviation of a slope outside the history, relative to the slope inside it.
SLOPE_DRIFT = 0.2


class PredictiveScale:
    """The scale and `df` of a t distribution of log cost.

    The posterior variance of `component` gives the relative scale, and the blend's `loo_residuals` calibrate
    it.
    """

    def __init__(self, component: ProcessComponent, sample: Design, loo_residuals: FloatArray) -> None:
        self.trend, self.slopes = component.trend, component.coefficients[:-1]
        posterior = Posterior(
            component.trend.build_training_data(sample),
            component.hyperparameters,
            *component.inflations,
        )
        self.hyperparameters, self.training_points = component.hyperparameters, posterior.training_points
        # A view would keep all of the posterior's buffers in memory.
        self.basis, self.precision = posterior.data.basis, posterior.precision.copy()
        errors = np.abs(loo_residuals) / posterior.loo_scales + 1e-12
        rows = posterior.data.rows
        self.relative_errors = errors / (rows.shares @ errors)
        self.row_counts = rows.shares * rows.effective_count
        self.inverse_bandwidth = 1 / (RELATIVE_BANDWIDTH * np.median(posterior.distances) + 1e-3)

        neighbor_weights = np.exp(-self.inverse_bandwidth * posterior.distances)
        neighbor_weights[rows.is_same_group] = 0
        errors /= self._compute_local_scale(neighbor_weights)
        order = np.argsort(errors)
        errors, counts = errors[order], self.row_counts[order]
        self.df = max(estimate_df(errors**2), MIN_DF)
        # Match quantiles near the default level of a prediction interval, 80%.
        levels = (counts.cumsum() + (1 - counts) / 2) / (rows.effective_count + 1)
        level_weights = counts * np.exp(-(((levels - 0.8) / 0.12) ** 2) / 2)
        expected = stdtrit(self.df, (1 + levels) / 2)
        self.effective_count = rows.effective_count
        held_out_weight = self.effective_count / (self.effective_count + CALIBRATION_ROW_COUNT)
        self.calibration_factor = (
            ((level_weights @ errors) / (level_weights @ expected)) ** held_out_weight
            * self.trend.target_scale ** (1 - held_out_weight)
            * (1 + OPTIMISM_ROW_COUNT / self.effective_count)
        )

    def predict(self, matrix: FloatArray) -> FloatArray:
        """Return the scale for each row of `matrix`."""
        scaler = self.trend.scaler
        excess = scaler.compute_excess(matrix)
        distances = np.linalg.norm(excess * self.slopes, axis=1)
        spans = (scaler.maxima - scaler.minima)[scaler.is_year]
        time_distances = (excess[:, scaler.is_year] / np.where(spans > 0, spans, np.inf)).max(
            axis=1, initial=0
        )
        growth = (
            EXTRAPOLATION_VARIANCE * self.effective_count / (self.effective_count + EXTRAPOLATION_ROW_COUNT)
        )
        inflation = 1 - growth * np.expm1(-distances / EXTRAPOLATION_DISTANCE) + TIME_DRIFT * time_distances
        shrinkage = TYPICAL_SCALE_ROW_COUNT / (TYPICAL_SCALE_ROW_COUNT + self.effective_count)
        scales = apply_in_batches(self._predict_batch, matrix) ** (1 - shrinkage)
        scales *= TYPICAL_SCALE**shrinkage * np.sqrt(inflation)
        return np.asarray(np.hypot(scales, SLOPE_DRIFT * self.trend.target_scale * distances))

    def _predict_batch(self, matrix: FloatArray) -> FloatArray:
        hyperparameters = self.hyperparameters
        basis = self.trend.compute_features(matrix) @ self.trend.basis_transform
        correlation = compute_matern_kernel(
            self.trend.scaler.transform(matrix) * hyperparameters.inverse_length_scales, self.training_points
        )
        covariance = (basis * hyperparameters.basis_variances) @ self.basis.T
        covariance += hyperparameters.local_variance * correlation
        variance = (
            basis**2 @ hyperparameters.basis_variances
            + hyperparameters.local_variance
            - np.vecdot(covariance @ self.precision, covariance)
        )
        posterior_scale = np.sqrt(
            np.maximum(variance, 0) + hyperparameters.noise_variance + hyperparameters.group_variance
        )
        return np.asarray(
            self.calibration_factor
            * posterior_scale
            * self._compute_local_scale(correlation**self.inverse_bandwidth)
        )

    def _compute_local_scale(self, neighbor_weights: FloatArray) -> FloatArray:
        """Return the weighted mean relative error of each case's neighbors, shrunk toward 1."""
        return np.asarray(
            (neighbor_weights @ (self.row_counts * self.relative_errors) + POOLED_ROW_COUNT)
            / (neighbor_weights @ self.row_counts + POOLED_ROW_COUNT)
        )
