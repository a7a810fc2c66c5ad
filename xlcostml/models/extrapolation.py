"""The error that validation cannot show: that of a case outside the sizes, years or span of the history."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xlcostml.models.incomplete_cases import CaseEstimates
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.form_selection import PENALTIES, predict_held_out_ridge
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.types import FloatArray

# The standard deviation of a slope beyond the history, relative to the slope inside it.
SLOPE_DRIFT = 0.3
# The added variance, in units of the scatter's, for each standard deviation of cost that the trend moves.
SIZE_DRIFT = 1.0
# The added variance, in the same units, for each length of the history in time.
TIME_DRIFT = 1.5
# A method's gap to the trend counts in full once the trend has moved about this many standard deviations.
GAP_DISTANCE = 0.5
# A direction is unobserved if the standardized terms have less than this variance along it.
MAX_NULL_VARIANCE = 1e-5
# A term takes part in a dependency if it has at least this share of it.
MIN_NULL_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class ExtrapolationError:
    """Measures extrapolation against a ridge trend of `training_set`, which does not level off."""

    training_set: TrainingSet

    def compute_variances(self, cases: CaseEstimates, is_log_space: bool) -> FloatArray:
        """Return the variances below and above each estimate of `cases`, with shape `(2, n)`.

        They are 0 inside the history's ranges. `is_log_space` selects log cost or cost units.
        """
        variances = np.zeros((2, len(cases.estimates)))
        lows, highs = self._bounds
        is_outside = ((cases.drivers.values < lows) | (cases.drivers.values > highs)).any(axis=1)
        time_distances = self._compute_time_distances(cases)
        indexes = np.flatnonzero(is_outside | (time_distances > 0))
        if not len(indexes) or not np.ptp(self.training_set.cost):
            return variances
        design, slopes, scatter = self._trend
        drivers, estimates = cases.drivers.take(indexes), cases.estimates[indexes]
        with np.errstate(all="ignore"):
            inside = design.encoding.encode(replace(drivers, values=drivers.values.clip(lows, highs)))
            matrix = design.encoding.encode(drivers)
            # A linear model accepts values that have no logarithm.
            matrix = np.where(np.isfinite(matrix), matrix, inside - design.column_scales)
            moves = np.linalg.norm((matrix - inside) * slopes, axis=1)
            distances = moves / design.target.std()
            drifts = np.sqrt(
                (SLOPE_DRIFT * moves) ** 2
                + scatter**2 * (SIZE_DRIFT * distances + TIME_DRIFT * time_distances[indexes])
            )
            trend = design.target_mean + (matrix - design.column_means) @ slopes
            trend = np.exp(trend) if design.form.is_log_space else trend
            if is_log_space:
                trend = np.where(trend > 0, trend, estimates)
            # The factor from the trend's units to the model's, below and above the estimate.
            sizes = np.maximum(trend, estimates)
            sizes = np.array([sizes if is_log_space else np.abs(estimates), sizes])
            factors = sizes ** (design.form.is_log_space - is_log_space)
            gaps = np.log(trend / estimates) if is_log_space else trend - estimates
            gaps *= -np.expm1(-distances / GAP_DISTANCE)
            # On the trend's side, a gap adds to the scatter linearly: it is a bias, not more noise.
            biases = np.maximum([-gaps, gaps], 0)
            variances[:, indexes] = (drifts * factors) ** 2 + biases * (biases + 2 * scatter * factors)
        return variances

    @cached_property
    def _bounds(self) -> tuple[FloatArray, FloatArray]:
        drivers = self.training_set.drivers
        is_bounded = [
            driver.kind != "category" and index in self.training_set.column_order
            for index, driver in enumerate(drivers.columns)
        ]
        lows, highs = drivers.values.min(axis=0), drivers.values.max(axis=0)
        return np.where(is_bounded, lows, -np.inf), np.where(is_bounded, highs, np.inf)

    def _compute_time_distances(self, cases: CaseEstimates) -> FloatArray:
        """Return how far each of `cases` is outside the history's times, relative to their span."""
        history = self.training_set.drivers
        pairs = [
            (history.values[:, index], cases.drivers.values[:, index])
            for index in self.training_set.column_order
            if history.columns[index].kind in ("year", "date")
        ]
        if self.training_set.metadata.time is not None and cases.drivers.time is not None:
            pairs.append((self.training_set.metadata.time, cases.drivers.time))
        distances = np.zeros(len(cases.estimates))
        for past, times in pairs:
            if span := np.ptp(past):
                distances = np.fmax(distances, np.abs(times - times.clip(past.min(), past.max())) / span)
        return distances

    @cached_property
    def _trend(self) -> tuple[Design, FloatArray, float]:
        """The design, the slopes and the held-out RMSE of the best ridge fit."""
        design = self.training_set.get_design(self.training_set.best_form)
        weights = design.row_weights / len(design.cost)
        errors = np.sqrt(np.square(design.target - predict_held_out_ridge(design)) @ weights)
        best_index = np.argmax(errors <= errors.min() * (1 + 1e-9))
        weighted = design.standardized.T * weights
        gram = weighted @ design.standardized + PENALTIES[best_index] * np.eye(len(weighted))
        slopes = np.linalg.solve(gram, weighted @ (design.target - design.target_mean))
        return design, slopes / design.column_scales, float(errors[best_index])


@dataclass(frozen=True, eq=False)
class EstimabilityError:
    """Where terms of `design` always move together, measures the disagreement of equally good fits."""

    design: Design

    def compute_variances(self, matrix: FloatArray) -> FloatArray:
        """Return a variance of the target for each case of `matrix`: 0 unless it breaks a dependency.

        It is the squared range of the estimates from leaving out each of the dependent terms in turn.
        """
        if (changes := self._change_matrix) is None:
            return np.zeros(len(matrix))
        scaled = (matrix - self.design.column_means) / self.design.column_scales
        alternatives = scaled @ changes
        ranges = alternatives.max(axis=1, initial=0) - alternatives.min(axis=1, initial=0)
        return np.where(ranges > 1e-9 * self.design.target.std(), ranges**2, 0.0)

    @cached_property
    def _change_matrix(self) -> FloatArray | None:
        design = self.design
        row_count, term_count = design.matrix.shape
        if term_count < 2 or not design.form.has_intercept:
            return None
        eigenvalues, eigenvectors = np.linalg.eigh(design.standardized.T @ design.standardized / row_count)
        is_null = eigenvalues < MAX_NULL_VARIANCE
        # If the terms span every row, each held-out row breaks a dependency, so validation shows this error.
        if not is_null.any() or (~is_null).sum() >= design.splitter.group_count - 1:
            return None
        observed, projector = eigenvectors[:, ~is_null], eigenvectors[:, is_null] @ eigenvectors[:, is_null].T
        covariances = (design.target - design.target.mean()) @ design.standardized / row_count
        slopes = observed @ (covariances @ observed / eigenvalues[~is_null])
        is_involved = projector.diagonal() > MIN_NULL_SHARE
        return np.asarray(projector[:, is_involved] * slopes[is_involved] / projector.diagonal()[is_involved])
