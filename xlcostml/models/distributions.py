"""Predictive distributions of cost: one interface, whichever way a method quantifies its error."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from xlcostml.errors import FitError
from xlcostml.tables.types import FloatArray

# `mean` excludes this probability from each tail.
MEAN_TAIL_PROBABILITY = 0.001
QUADRATURE_NODE_COUNT = 256
QUADRATURE_BATCH_COUNT = 16
BISECTION_STEP_COUNT = 44


class PredictiveDistribution(ABC):
    """The distribution of the actual cost of each of `n` cases.

    `ppf` and `cdf` take `m` values for every case, with shape `(m,)`, or separate values for each case,
    with shape `(n, m)`. Both return shape `(n, m)`.
    """

    @abstractmethod
    def ppf(self, probabilities: FloatArray) -> FloatArray:
        """Return the quantiles at `probabilities`, each strictly between 0 and 1."""

    def cdf(self, costs: FloatArray) -> FloatArray:
        """Return the probability of not exceeding `costs`. This default inverts `ppf` by bisection."""
        step = 0.5
        probabilities = np.zeros(np.shape(costs)[-1])
        for _ in range(BISECTION_STEP_COUNT):
            probabilities = probabilities + step * (self.ppf(probabilities + step) <= costs)
            step /= 2
        return probabilities

    def mean(self) -> FloatArray:
        """Return each case's mean, truncated to the quantiles from 0.1% to 99.9%.

        The truncation is necessary: the exponential of a t distribution has no finite mean.
        """
        # Midpoints in normal scores put enough nodes in the tails, where `ppf` is steepest.
        limit = -ndtri(MEAN_TAIL_PROBABILITY)
        scores = limit * ((2 * np.arange(QUADRATURE_NODE_COUNT) + 1) / QUADRATURE_NODE_COUNT - 1)
        weights = np.exp(-(scores**2) / 2)
        batches = np.split(np.arange(QUADRATURE_NODE_COUNT), QUADRATURE_BATCH_COUNT)
        total = sum(self.ppf(ndtr(scores[batch])) @ weights[batch] for batch in batches)
        return np.asarray(total / weights.sum())


@dataclass(frozen=True, eq=False)
class StudentT(PredictiveDistribution):
    """A t distribution with one `location` and one `scale` for each case."""

    location: FloatArray
    scale: FloatArray
    degrees_of_freedom: float

    def ppf(self, probabilities: FloatArray) -> FloatArray:
        self._require_degrees_of_freedom()
        quantiles = stdtrit(self.degrees_of_freedom, probabilities)
        return np.asarray(self.location[:, None] + self.scale[:, None] * quantiles)

    def cdf(self, costs: FloatArray) -> FloatArray:
        self._require_degrees_of_freedom()
        deviations, scale = costs - self.location[:, None], self.scale[:, None]
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(scale == 0, deviations >= 0, stdtr(self.degrees_of_freedom, deviations / scale))

    def mean(self) -> FloatArray:
        return self.location

    def _require_degrees_of_freedom(self) -> None:
        if self.degrees_of_freedom <= 0:
            raise FitError(
                "Cannot compute a prediction interval: the equation has as many coefficients as rows, which "
                "leaves 0 residual degrees of freedom. Add rows or remove drivers."
            )


@dataclass(frozen=True, eq=False)
class LogStudentT(PredictiveDistribution):
    """The distribution of a cost whose logarithm follows `log_distribution`."""

    log_distribution: StudentT

    def ppf(self, probabilities: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return np.exp(self.log_distribution.ppf(probabilities))

    def cdf(self, costs: FloatArray) -> FloatArray:
        with np.errstate(divide="ignore"):
            return self.log_distribution.cdf(np.log(np.maximum(costs, 0)))


@dataclass(frozen=True, eq=False)
class WidenedDistribution(PredictiveDistribution):
    """`base` with an independent error added to each case, in log cost if `is_log_space`.

    The error's standard deviations are `lower_sds` below the median and `upper_sds` above it. Distances from
    the median add in quadrature, which is exact for normal errors and keeps `ppf` in closed form.
    """

    base: PredictiveDistribution
    lower_sds: FloatArray
    upper_sds: FloatArray
    is_log_space: bool

    def ppf(self, probabilities: FloatArray) -> FloatArray:
        quantiles, medians = self.base.ppf(probabilities), self._medians
        scores = ndtri(probabilities)
        errors = scores * np.where(scores < 0, self.lower_sds[:, None], self.upper_sds[:, None])
        with np.errstate(all="ignore"):
            deviations = np.log(quantiles / medians) if self.is_log_space else quantiles - medians
            deviations = np.sign(scores) * np.hypot(deviations, errors)
            widened = medians * np.exp(deviations) if self.is_log_space else medians + deviations
        return np.where(errors == 0, quantiles, widened)

    @cached_property
    def _medians(self) -> FloatArray:
        return self.base.ppf(np.array([0.5]))


@dataclass(frozen=True, eq=False)
class NonNegativeDistribution(PredictiveDistribution):
    """`base`, with its probability of a negative cost moved to 0."""

    base: PredictiveDistribution

    def ppf(self, probabilities: FloatArray) -> FloatArray:
        return np.maximum(self.base.ppf(probabilities), 0.0)

    def cdf(self, costs: FloatArray) -> FloatArray:
        return np.where(costs < 0, 0.0, self.base.cdf(costs))


def compute_interval_probabilities(level: float) -> FloatArray:
    """Return the probabilities that bound the central prediction interval with coverage `level`."""
    return np.array([(1 - level) / 2, (1 + level) / 2])
