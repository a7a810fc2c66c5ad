"""Predictive distributions from cross-validation errors, for methods that have no exact one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from xlcostml.errors import FitError
from xlcostml.models.distributions import PredictiveDistribution
from xlcostml.models.out_of_fold import OutOfFoldPredictions
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.splitters import Split
from xlcostml.preprocessing.weights import compute_effective_count
from xlcostml.tables.types import FloatArray

MIN_HELD_OUT_ROWS = 3
# The number of held-out rows at which the observed and the symmetrized quantiles have equal weight.
SKEW_SHRINKAGE_ROWS = 50


@dataclass(frozen=True, eq=False)
class LeverageScale:
    """The factor `sqrt(1 + leverage)` that widens the interval of a case far from the training rows.

    The leverage is that of a ridge fit, so it is defined even with more terms than rows.
    """

    column_means: FloatArray
    whitening: FloatArray
    row_count: int

    @classmethod
    def from_design(cls, design: Design, scales: FloatArray) -> "LeverageScale":
        """Fit to the unweighted rows of `design`, with each column divided by its entry in `scales`."""
        column_means = design.matrix.mean(axis=0)
        scaled = (design.matrix - column_means) / scales
        eigenvalues, eigenvectors = np.linalg.eigh(scaled.T @ scaled)
        whitening = eigenvectors / np.sqrt(eigenvalues + 1) / scales[:, None]
        return cls(column_means, whitening, len(scaled))

    def compute_leverage(self, matrix: FloatArray) -> FloatArray:
        """Return the leverage of each encoded row of `matrix`."""
        return np.asarray(np.square((matrix - self.column_means) @ self.whitening).sum(axis=1))

    def compute_scales(self, matrix: FloatArray) -> FloatArray:
        """Return the factor for each new case in `matrix`."""
        return np.sqrt(1 + self.compute_leverage(matrix))

    def compute_loo_scales(self, matrix: FloatArray) -> FloatArray:
        """Return the factor for each training row in `matrix`, measured from all the other rows."""
        leverage = self.compute_leverage(matrix)
        inflation = self.row_count / (self.row_count - 1)
        return np.sqrt(1 + inflation**2 * leverage / np.maximum(1 - inflation * leverage, 1e-9))


@dataclass(frozen=True, eq=False)
class ErrorQuantiles:
    """The quantile function of `errors` with relative `weights`, from `row_count` independent rows."""

    errors: FloatArray
    row_count: float
    weights: FloatArray

    def ppf(self, probabilities: FloatArray) -> FloatArray:
        """Return the quantiles at `probabilities`, shrunk towards symmetry in a small sample."""
        observed = self._interpolate_quantiles(probabilities, *self._observed_knots)
        symmetric = self._interpolate_quantiles(probabilities, *self._symmetric_knots)
        skew_weight = self.row_count / (self.row_count + SKEW_SHRINKAGE_ROWS)
        return skew_weight * observed + (1 - skew_weight) * symmetric

    @cached_property
    def _observed_knots(self) -> tuple[FloatArray, FloatArray]:
        return self._compute_knots(self.errors)

    def _compute_knots(self, values: FloatArray) -> tuple[FloatArray, FloatArray]:
        # The plotting position i/(n+1) widens the interval of a small sample.
        order = np.argsort(values, kind="stable")
        weights = self.weights[order]
        ranks = (weights.cumsum() - weights / 2) * self.row_count / weights.sum() + 0.5
        return ranks / (self.row_count + 1), values[order]

    @cached_property
    def _symmetric_knots(self) -> tuple[FloatArray, FloatArray]:
        positions, magnitudes = self._compute_knots(np.abs(self.errors))
        return (
            np.concatenate([(1 - positions[::-1]) / 2, (1 + positions) / 2]),
            np.concatenate([-magnitudes[::-1], magnitudes]),
        )

    def _interpolate_quantiles(
        self, probabilities: FloatArray, positions: FloatArray, errors: FloatArray
    ) -> FloatArray:
        """Interpolate linearly between `positions`, and extrapolate with the tails of a t distribution."""
        clipped = np.clip(probabilities, positions[0], positions[-1])
        quantiles = np.asarray(np.interp(clipped, positions, errors))
        if (is_tail := clipped != probabilities).any():
            degrees_of_freedom = self.row_count - 1
            quantiles[is_tail] += _compute_rms(self.errors, self.weights) * (
                stdtrit(degrees_of_freedom, probabilities[is_tail])
                - stdtrit(degrees_of_freedom, clipped[is_tail])
            )
        return quantiles


@dataclass(frozen=True, eq=False)
class EmpiricalErrorDistribution:
    """Held-out errors, each divided by its row's leverage scale.

    `log_ratios` is None where additive errors describe the data better than multiplicative ones.
    """

    leverage_scale: LeverageScale
    differences: ErrorQuantiles
    log_ratios: ErrorQuantiles | None

    @classmethod
    def from_held_out(cls, design: Design, held_out: OutOfFoldPredictions) -> "EmpiricalErrorDistribution":
        """Build from the `held_out` predictions of a method whose full fit used `design`."""
        is_distinct = np.isin(held_out.row_indexes, design.distinct_row_indexes)
        row_indexes = held_out.row_indexes[is_distinct]
        if (row_count := len(np.unique(row_indexes))) < MIN_HELD_OUT_ROWS:
            raise FitError(
                f"A prediction interval needs at least {MIN_HELD_OUT_ROWS} held-out programs, but validation "
                f"holds out {row_count}. Add more rows."
            )
        weights = design.row_weights[row_indexes]
        group_weights = np.bincount(design.splitter.group_codes[row_indexes], weights).astype(np.float64)
        effective_count = max(compute_effective_count(group_weights), MIN_HELD_OUT_ROWS)
        leverage_scale = LeverageScale.from_design(
            design.take(design.distinct_row_indexes), _get_term_scales(design)
        )
        if design.splitter.has_independent_rows and design.metadata.time is None:
            scales = leverage_scale.compute_loo_scales(design.matrix)[row_indexes]
        else:
            scales = _compute_fold_scales(design, held_out.splits)[is_distinct]
        cost, estimates = held_out.cost[is_distinct], held_out.estimates[is_distinct]
        differences, ratio_quantiles, is_log_space = (
            (cost - estimates) / scales,
            None,
            design.form.is_log_space,
        )
        if design.cost.min() > 0 and (is_log_space or estimates.min() > 0):
            log_ratios = np.log(cost / np.maximum(estimates, cost * 1e-6)) / scales
            # Choose by likelihood: the geometric mean cost converts log errors to cost units.
            geometric_mean = np.exp(np.average(np.log(cost), weights=weights))
            if is_log_space or _compute_rms(log_ratios, weights) * geometric_mean <= _compute_rms(
                differences, weights
            ):
                ratio_quantiles = ErrorQuantiles(log_ratios, effective_count, weights)
        return cls(leverage_scale, ErrorQuantiles(differences, effective_count, weights), ratio_quantiles)

    def predict_distribution(self, matrix: FloatArray, estimates: FloatArray) -> "EmpiricalDistribution":
        """Return the distribution of the encoded cases in `matrix`, centered on their `estimates`."""
        return EmpiricalDistribution(self, estimates, self.leverage_scale.compute_scales(matrix))


@dataclass(frozen=True, eq=False)
class EmpiricalDistribution(PredictiveDistribution):
    """Each case's estimate, combined with held-out `errors` widened by its entry in `scales`."""

    errors: EmpiricalErrorDistribution
    estimates: FloatArray
    scales: FloatArray

    def ppf(self, probabilities: FloatArray) -> FloatArray:
        errors, estimates, scales = self.errors, self.estimates[:, None], self.scales[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            additive = estimates + scales * errors.differences.ppf(probabilities)
            if errors.log_ratios is None:
                return np.asarray(additive)
            multiplicative = estimates * np.exp(scales * errors.log_ratios.ppf(probabilities))
        return np.where(estimates > 0, multiplicative, additive)


def _get_term_scales(design: Design) -> FloatArray:
    return np.where([term.level_index is None for term in design.terms], design.column_scales, 1.0)


def _compute_fold_scales(design: Design, splits: Sequence[Split]) -> FloatArray:
    """Return the leverage scale of each held-out row of `splits`, measured from its own training rows."""
    scales = []
    for training_indexes, held_out_indexes in splits:
        training = design.take(np.intersect1d(training_indexes, design.distinct_row_indexes))
        leverage_scale = LeverageScale.from_design(training, _get_term_scales(design))
        scales.append(leverage_scale.compute_scales(design.matrix[held_out_indexes]))
    return np.concatenate(scales)


def _compute_rms(values: FloatArray, weights: FloatArray) -> float:
    return math.sqrt(np.average(values**2, weights=weights))
