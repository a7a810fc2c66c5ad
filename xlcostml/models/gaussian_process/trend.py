"""The process's linear trend, with inputs and target normalized so that one prior suits every table."""

from dataclasses import dataclass, replace

import numpy as np

from xlcostml.models.gaussian_process.posterior import ProcessData
from xlcostml.models.gaussian_process.priors import Priors
from xlcostml.models.gaussian_process.row_structure import RowStructure
from xlcostml.models.gaussian_process.scaler import InputScaler
from xlcostml.models.parametric.equation import Equation
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.encoding import find_varying_columns
from xlcostml.tables.types import BoolArray, FloatArray

MAX_NOISE_SCALE_RATIO = 1e5


@dataclass(frozen=True, eq=False)
class AdditiveTransform:
    """Undoes the log transform of a power design, with noise proportional to a pilot estimate of cost."""

    pilot_equation: Equation
    min_log_cost: float
    max_log_cost: float
    is_size: BoolArray
    column_maxima: FloatArray

    @classmethod
    def from_design(cls, design: Design, scaler: InputScaler, equation: Equation) -> "AdditiveTransform":
        """Build the transform for `design`, using the numeric slopes of `equation` as the pilot estimate."""
        # Category effects are dropped: a rare level's effect leaks its rows' costs into leave-one-out errors.
        pilot_equation = replace(equation, slopes=equation.slopes * scaler.is_number)
        log_costs = pilot_equation.evaluate(design.matrix)
        min_log_cost = max(log_costs.min(), log_costs.max() - np.log(MAX_NOISE_SCALE_RATIO))
        return cls(pilot_equation, min_log_cost, log_costs.max(), scaler.is_size, scaler.maxima)

    def transform(self, matrix: FloatArray) -> FloatArray:
        """Return `matrix` with each logged column exponentiated and divided by its training maximum."""
        values = matrix - self.column_maxima
        np.minimum(values, 200, out=values)
        return np.exp(values, out=values, where=self.is_size)

    def compute_noise_scale(self, matrix: FloatArray) -> FloatArray:
        """Return the clipped pilot estimate for each row of `matrix`, relative to its lower bound."""
        log_costs = self.pilot_equation.evaluate(matrix).clip(self.min_log_cost, self.max_log_cost)
        return np.asarray(np.exp(log_costs - self.min_log_cost))


class Trend:
    """The model `target = target_mean + (values - center) @ slopes + noise_scale * (correction + noise)`.

    By default, the values are the columns of `design` and the noise scale is constant. With
    `additive_transform`, a power design is fitted in cost units, with additive effects and noise proportional
    to cost.
    """

    def __init__(
        self,
        design: Design,
        scaler: InputScaler,
        priors: Priors,
        additive_transform: AdditiveTransform | None = None,
    ) -> None:
        self.scaler, self.priors = scaler, priors
        self.additive_transform = additive_transform
        self.is_log_space = design.form.is_log_space and additive_transform is None
        values, noise_scale = self._transform_inputs(design.matrix)
        target = design.target if self.is_log_space else design.cost
        row_weights = design.row_weights
        weights = row_weights / noise_scale**2
        weights /= weights.sum()
        self.center = weights @ values
        self.target_mean = float(target[0] + weights @ (target - target[0]))
        deviations = (target - self.target_mean) / noise_scale
        max_deviation = np.abs(deviations).max()
        self.target_scale = float(
            max_deviation
            and max_deviation * np.sqrt(np.mean(row_weights * (deviations / max_deviation) ** 2))
        )
        self.basis_transform = self._build_basis_transform(values, noise_scale)

    def compute_features(self, matrix: FloatArray) -> FloatArray:
        """Return the centered values of `matrix` and a constant column, divided by the noise scale.

        The basis of the process is these features times `basis_transform`.
        """
        values, noise_scale = self._transform_inputs(matrix)
        return np.asarray(
            np.column_stack([values - self.center, np.ones(len(values))]) / noise_scale[:, None]
        )

    def build_training_data(self, sample: Design) -> ProcessData:
        """Return the process inputs for `sample`: all or some of the training rows."""
        driver_indexes, matrix = self.scaler.driver_indexes, sample.matrix
        driver_count = driver_indexes[-1] + 1 if len(driver_indexes) else 0
        basis = self.compute_features(matrix) @ self.basis_transform
        basis_groups = np.append(driver_indexes, [driver_count, driver_count + 1])
        return ProcessData(
            self.normalize_target(sample),
            basis,
            basis_groups,
            self.scaler.transform(matrix),
            driver_indexes,
            RowStructure.from_design(sample),
        )

    def normalize_target(self, design: Design) -> FloatArray:
        """Return the target of the rows of `design`, in normalized process units."""
        deviations = (design.target if self.is_log_space else design.cost) - self.target_mean
        return deviations / self.compute_output_scale(design.matrix) if self.target_scale else deviations

    def predict(self, matrix: FloatArray, coefficients: FloatArray, correction: FloatArray) -> FloatArray:
        """Return log cost or cost for `matrix`, from feature `coefficients` and the local `correction`."""
        values = matrix
        if self.additive_transform is not None:
            values = self.additive_transform.transform(matrix)
            correction = correction * self.additive_transform.compute_noise_scale(matrix)
        total = (values - self.center) @ coefficients[:-1] + coefficients[-1] + correction
        return np.asarray(self.target_mean + self.target_scale * total)

    def compute_output_scale(self, matrix: FloatArray) -> FloatArray:
        """Return the factor from normalized process units to target units at each row of `matrix`."""
        if self.additive_transform is None:
            return np.full(len(matrix), self.target_scale)
        return self.target_scale * self.additive_transform.compute_noise_scale(matrix)

    def _transform_inputs(self, matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
        if self.additive_transform is None:
            return matrix, np.ones(len(matrix))
        return self.additive_transform.transform(matrix), self.additive_transform.compute_noise_scale(matrix)

    def _build_basis_transform(self, values: FloatArray, noise_scale: FloatArray) -> FloatArray:
        """Return the map from features to the basis: the terms, a shared size exponent and the constant."""
        scaler, term_count = self.scaler, values.shape[1]
        numeric_indexes = np.flatnonzero(scaler.is_number)
        centered = values[:, numeric_indexes] - values[:, numeric_indexes].mean(axis=0)
        scale = scaler.scale.copy()
        if self.additive_transform is not None:
            sizes = values[:, scaler.is_size]
            scale[scaler.is_size] = np.where(find_varying_columns(sizes), sizes.std(axis=0), 1.0)
        scaled = centered / scale[numeric_indexes]
        eigenvalues, eigenvectors = np.linalg.eigh(scaled.T @ scaled / len(scaled))
        sqrt_eigenvalues = np.sqrt(1 + self.priors.slope_correlation * (eigenvalues - 1))

        basis_transform = np.eye(term_count + 1, term_count + 2)
        basis_transform[np.ix_(numeric_indexes, numeric_indexes)] = (
            eigenvectors * sqrt_eigenvalues
        ) @ eigenvectors.T
        basis_transform[:term_count] *= np.sqrt(np.mean(noise_scale**2)) / scale[:, None]
        basis_transform[term_count, term_count:] = 0, 1 / np.sqrt(np.mean(noise_scale**-2))
        if self.is_log_space:
            # The offset avoids amplifying rounding error if the log sizes cancel, as a ratio and its inverse
            # do.
            size_sum_std = (values @ scaler.is_size).std() + 1e-3
            basis_transform[:term_count, term_count] = scaler.is_size / size_sum_std
        return basis_transform
