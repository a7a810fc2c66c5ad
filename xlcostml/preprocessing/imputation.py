"""Imputation of blank drivers by a conditional Gaussian, in logs. It never uses the cost."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xlcostml.tables.table import DriverMatrix
from xlcostml.tables.types import BoolArray, FloatArray, IndexArray

EM_ITERATION_COUNT = 12
# Only a category's most frequent levels are modeled.
MAX_LEVELS = 30
# The correlations are shrunk toward 0 by this many pseudo-rows for each variable, and at least one.
PRIOR_ROWS_PER_VARIABLE = 0.2
# The weight of the levels' frequencies in a blank category's probabilities.
FREQUENCY_WEIGHT = 0.1
MAX_BATCH_CELLS = 2_000_000


@dataclass(frozen=True, eq=False)
class Scenarios:
    """Alternative values for the blank cells of completed rows.

    Scenario `i` alters one cell, or the blank numbers, of row `row_indexes[i]`. The scenarios with the same
    entry in `factor_indexes` are the outcomes of one independent factor, and their `probabilities` sum to 1.
    """

    values: FloatArray
    row_indexes: IndexArray
    factor_indexes: IndexArray
    probabilities: FloatArray
    # For each scenario: whether it sets a category's level.
    is_level: BoolArray
    # For each scenario: the multiplier of its factor's variance.
    variance_factors: FloatArray


@dataclass(frozen=True, eq=False)
class Imputer:
    """Completes rows from the joint distribution of `drivers`, which is fitted on first use.

    A blank, or an unknown category, is NaN.
    """

    drivers: DriverMatrix

    def fill_blanks(self, drivers: DriverMatrix) -> DriverMatrix:
        """Fill each blank of `drivers` with its conditional median, or its most probable level."""
        is_blank = np.isnan(drivers.values)
        if not np.count_nonzero(is_blank):
            return drivers
        row_indexes = np.flatnonzero(is_blank.any(axis=1))
        values, gaussian = drivers.values.copy(), self._gaussian
        imputed = gaussian.decode(gaussian.fill_scores(gaussian.encode(values[row_indexes])))
        values[is_blank] = imputed[is_blank[row_indexes]]
        return replace(drivers, values=values)

    def build_scenarios(self, drivers: DriverMatrix) -> Scenarios:
        """Return the uncertainty that `fill_blanks` leaves in `drivers`, which must have a blank."""
        gaussian, completed = self._gaussian, self.fill_blanks(drivers).values
        scores = gaussian.encode(drivers.values)
        filled = gaussian.fill_scores(scores)
        # Each factor: its row indexes, the values and probabilities of its outcomes, and its properties.
        factors: list[tuple[IndexArray, FloatArray, FloatArray, bool, FloatArray]] = []
        for row_indexes, indexes, covariances in gaussian.iterate_number_covariances(np.isnan(scores)):
            eigenvalues, eigenvectors = np.linalg.eigh(covariances)
            # The symmetric root does not depend on the order of the columns.
            roots = (eigenvectors * np.sqrt(eigenvalues)[:, None]) @ eigenvectors.mT
            positions = np.arange(len(row_indexes))[:, None]
            columns = gaussian.column_indexes[indexes]
            for direction in roots.transpose(1, 0, 2):
                values = np.repeat(completed[row_indexes][:, None], 2, axis=1)
                for outcome, sign in enumerate((-1, 1)):
                    shifted = filled[row_indexes]
                    shifted[positions, indexes] += sign * direction
                    values[positions, outcome, columns] = gaussian.decode(shifted)[positions, columns]
                halves = np.full((len(row_indexes), 2), 0.5)
                factors.append((row_indexes, values, halves, False, np.ones(len(row_indexes))))
        is_blank = np.isnan(drivers.values)
        is_new_level = np.zeros_like(is_blank) if drivers.is_new_level is None else drivers.is_new_level
        for column_index, (levels, counts) in gaussian.category_levels.items():
            row_indexes = np.flatnonzero(is_blank[:, column_index])
            values = np.repeat(completed[row_indexes][:, None], len(levels), axis=1)
            values[:, :, column_index] = levels
            # A new level is one more draw from the levels, each of which counts once if it is well observed.
            is_new, reliability = is_new_level[row_indexes, column_index], counts / (counts + 1)
            probabilities = gaussian.compute_level_probabilities(filled[row_indexes], column_index)
            probabilities[is_new] = reliability / reliability.sum()
            inflation = (len(levels) + 1) / max(len(levels) - 1, 1)
            factors.append((row_indexes, values, probabilities, True, np.where(is_new, inflation, 1.0)))
        outcome_counts = np.concatenate([np.full(len(factor[0]), factor[1].shape[1]) for factor in factors])
        factor_indexes = np.repeat(np.arange(len(outcome_counts)), outcome_counts)
        return Scenarios(
            np.concatenate([factor[1].reshape(-1, completed.shape[1]) for factor in factors]),
            np.concatenate([factor[0] for factor in factors])[factor_indexes],
            factor_indexes,
            np.concatenate([factor[2].ravel() for factor in factors]),
            np.concatenate([np.full(len(factor[0]), factor[3]) for factor in factors])[factor_indexes],
            np.concatenate([factor[4] for factor in factors])[factor_indexes],
        )

    @cached_property
    def _gaussian(self) -> "_DriverGaussian":
        return _DriverGaussian(self.drivers)


class _DriverGaussian:
    """A Gaussian, fitted by EM, over standardized variables: the numbers, then the levels' indicators."""

    def __init__(self, drivers: DriverMatrix) -> None:
        self.columns = drivers.columns
        self.category_levels: dict[int, tuple[IndexArray, IndexArray]] = {}
        column_indexes = [index for index, driver in enumerate(self.columns) if driver.kind != "category"]
        numbers = [self.columns[index] for index in column_indexes]
        self.number_count = len(numbers)
        self.log_indexes = np.flatnonzero([driver.shift is not None for driver in numbers])
        self.shifts = np.array([driver.shift for driver in numbers if driver.shift is not None])
        self.lower_limits = np.array(
            [0 if d.shift is not None or d.kind == "flag" else -np.inf for d in numbers]
        )
        self.upper_limits = np.array([1 if driver.kind == "flag" else np.inf for driver in numbers])
        for index, (driver, codes) in enumerate(zip(self.columns, drivers.values.T, strict=True)):
            if driver.kind == "category":
                counts = np.bincount(codes[codes >= 0].astype(np.intp), minlength=1)
                level_count = np.clip(np.count_nonzero(counts), 1, MAX_LEVELS)
                levels = np.argsort(-counts, kind="stable")[:level_count]
                self.category_levels[index] = levels, np.maximum(counts[levels], 1)
                column_indexes += [index] * len(levels)
        self.column_indexes = np.array(column_indexes, np.intp)

        variables = np.ma.masked_invalid(self._transform(drivers.values))
        self.centers = variables.mean(axis=0).filled(0.0)
        # A constant variable has scale 0: it is imputed as that constant, and informs no other.
        is_varying = (variables.max(axis=0) > variables.min(axis=0)).filled(False)
        self.scales = np.where(is_varying, variables.std(axis=0).filled(0.0), 0.0)
        self._run_em(self.encode(drivers.values))

    def encode(self, values: FloatArray) -> FloatArray:
        """Return the standardized variables of the driver `values`, with NaN for blanks."""
        return np.asarray(
            (self._transform(values) - self.centers) / np.where(self.scales, self.scales, np.inf)
        )

    def decode(self, scores: FloatArray) -> FloatArray:
        """Return the driver values of the complete `scores`."""
        values = np.empty((len(scores), len(self.columns)))
        # Rounded, so that the order of a sum cannot separate equal rows.
        numbers = (scores.round(10) * self.scales + self.centers)[:, : self.number_count]
        numbers[:, self.log_indexes] = np.exp(numbers[:, self.log_indexes]) - self.shifts
        values[:, self.column_indexes[: self.number_count]] = numbers.clip(
            self.lower_limits, self.upper_limits
        )
        for index, (levels, _) in self.category_levels.items():
            values[:, index] = levels[self.compute_level_probabilities(scores, index).round(9).argmax(axis=1)]
        return values

    def compute_level_probabilities(self, scores: FloatArray, column_index: int) -> FloatArray:
        """Return the probability of each modeled level of `column_index`, from the complete `scores`."""
        is_level, counts = self.column_indexes == column_index, self.category_levels[column_index][1]
        means = np.maximum(scores[:, is_level] * self.scales[is_level] + self.centers[is_level], 0)
        weights = (1 - FREQUENCY_WEIGHT) * means + FREQUENCY_WEIGHT * counts / counts.sum()
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def fill_scores(self, scores: FloatArray, covariance_sum: FloatArray | None = None) -> FloatArray:
        """Replace each NaN in `scores` by its conditional mean. Add the covariances to `covariance_sum`."""
        is_blank = np.isnan(scores)
        deviations = np.where(is_blank, 0.0, scores - self.mean)
        gradients = deviations @ self.precision
        for row_indexes, indexes, covariances in self._iterate_covariances(is_blank):
            cells = row_indexes[:, None], indexes
            deviations[cells] = -(covariances @ gradients[cells][..., None])[..., 0]
            if covariance_sum is not None:
                np.add.at(covariance_sum, (indexes[:, :, None], indexes[:, None]), covariances)
        return np.asarray(deviations + self.mean)

    def iterate_number_covariances(
        self, is_blank: BoolArray
    ) -> Iterator[tuple[IndexArray, IndexArray, FloatArray]]:
        """Yield batches of rows, the indexes of their blank numbers, and those numbers' covariances."""
        for row_indexes, indexes, covariances in self._iterate_covariances(is_blank):
            number_counts = (indexes < self.number_count).sum(axis=1)
            for count in np.unique(number_counts[number_counts > 0]):
                is_selected = number_counts == count
                selected = self.variance_inflation * covariances[is_selected, :count, :count]
                yield row_indexes[is_selected], indexes[is_selected, :count], selected

    def _iterate_covariances(
        self, is_blank: BoolArray
    ) -> Iterator[tuple[IndexArray, IndexArray, FloatArray]]:
        blank_counts = is_blank.sum(axis=1)
        for count in np.unique(blank_counts[blank_counts > 0]):
            matching_indexes = np.flatnonzero(blank_counts == count)
            batch_count = 1 + len(matching_indexes) * count**2 // MAX_BATCH_CELLS
            for row_indexes in np.array_split(matching_indexes, min(batch_count, len(matching_indexes))):
                indexes = np.nonzero(is_blank[row_indexes])[1].reshape(-1, count)
                precisions = self.precision[indexes[:, :, None], indexes[:, None]]
                yield row_indexes, indexes, np.asarray(np.linalg.inv(precisions), np.float64)

    def _transform(self, values: FloatArray) -> FloatArray:
        variables = values[:, self.column_indexes]
        shifted = variables[:, self.log_indexes] + self.shifts
        # A value without a logarithm informs nothing.
        variables[:, self.log_indexes] = np.log(np.where(shifted > 0, shifted, np.nan))
        for index, (levels, _) in self.category_levels.items():
            codes = values[:, [index]]
            variables[:, self.column_indexes == index] = np.where(codes >= 0, codes == levels, np.nan)
        return variables

    def _run_em(self, scores: FloatArray) -> None:
        row_count, variable_count = scores.shape
        prior_row_count = max(1.0, PRIOR_ROWS_PER_VARIABLE * variable_count)
        self.mean, self.precision = np.zeros(variable_count), np.eye(variable_count)
        for _ in range(EM_ITERATION_COUNT if np.isnan(scores).any() else 1):
            scatter = prior_row_count * np.eye(variable_count)
            filled = self.fill_scores(scores, scatter)
            self.mean = filled.mean(axis=0)
            scatter += (filled - self.mean).T @ (filled - self.mean)
            self.precision = (row_count + prior_row_count) * np.linalg.inv(scatter)
        # A conditional variance is an in-sample one, from a regression with about this many coefficients.
        coefficient_count = variable_count - prior_row_count * self.precision.trace() / (
            row_count + prior_row_count
        )
        self.variance_inflation = (row_count + 1) / max(row_count - coefficient_count, 1)
