"""Standard normal scores for every trial, from scrambled Sobol points."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from xlcostml.tables.types import FloatArray

SOBOL_BIT_COUNT = 30


@dataclass(frozen=True, eq=False)
class Sample:
    """The `values` of one quantity in every trial."""

    values: FloatArray

    @cached_property
    def sorted_values(self) -> FloatArray:
        return np.sort(self.values)

    @cached_property
    def mean(self) -> float:
        return float(self.values.mean() if self.varies else self.values[0])

    @cached_property
    def standard_deviation(self) -> float:
        return float(self.values.std()) if self.varies else 0.0

    @property
    def varies(self) -> bool:
        return bool(self.sorted_values[0] != self.sorted_values[-1])

    def ppf(self, probabilities: FloatArray) -> FloatArray:
        """Return the quantiles at `probabilities`. The i-th of n values stands at (i - 0.5) / n."""
        positions = np.clip(probabilities * len(self.values) - 0.5, 0, len(self.values) - 1)
        lower, upper = (
            self.sorted_values[positions.astype(int)],
            self.sorted_values[np.ceil(positions).astype(int)],
        )
        return np.asarray(lower + (upper - lower) * (positions % 1))

    def cdf(self, cost: float) -> float:
        """Return the share of trials that do not exceed `cost`."""
        return int(self.sorted_values.searchsorted(cost, "right")) / len(self.values)


def draw_scores(dimension_count: int, trial_count: int, seed: int) -> FloatArray:
    """Return independent standard normal scores, one row a dimension. Early rows are the most uniform."""
    # Importing scipy.stats takes longer than most first results.
    from scipy.stats import qmc

    with warnings.catch_warnings():
        # SciPy prefers a power of two, but any count keeps most of the benefit.
        warnings.simplefilter("ignore", UserWarning)
        points = qmc.Sobol(max(dimension_count, 1), bits=SOBOL_BIT_COUNT, rng=seed).random(trial_count)
    # The offset keeps a point of exactly 0 finite.
    return np.asarray(ndtri(np.ascontiguousarray(points.T) + 0.5 ** (SOBOL_BIT_COUNT + 1)))
