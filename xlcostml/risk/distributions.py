"""Draws of an uncertain value."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import betainc, ndtr, ndtri

from xlcostml.tables.parsing.uncertain import UncertainValue
from xlcostml.tables.types import FloatArray

# Cosine spacing puts the nodes of the PERT quantile table where its tails are steep.
_PERT_NODES = (1 - np.cos(np.linspace(0, np.pi, 1025))) / 2
_BISECTION_STEP_COUNT = 52


def transform_scores(value: UncertainValue, scores: FloatArray) -> FloatArray:
    """Return the quantiles of `value` at the standard normal `scores`."""
    if value.shape == "normal":
        return value.likely + value.sigma * scores
    if value.shape == "lognormal":
        return value.likely * np.exp(value.sigma * scores)
    if value.low == value.high:
        return np.full(len(scores), value.likely)
    mode = (value.likely - value.low) / (value.high - value.low)
    width = (value.high - value.low) / _find_inner_width(value.shape, mode, value.coverage)
    draws = value.likely + width * (_compute_unit_quantiles(value.shape, mode, scores) - mode)
    # Widening the bounds must not turn a cost or a size negative.
    return np.maximum(draws, 0) if value.low >= 0 else draws


def _compute_unit_quantiles(shape: str, mode: float, scores: FloatArray) -> FloatArray:
    """Return the quantiles at `scores` of `shape` on the interval from 0 to 1."""
    if shape == "pert":
        # Interpolating the inverse is about 20 times as fast as betaincinv, and within 1e-5 of it.
        node_scores = np.clip(ndtri(_compute_pert_cdf(mode, _PERT_NODES)), -9, 9)
        return np.asarray(np.interp(scores, node_scores, _PERT_NODES))
    probabilities: FloatArray = ndtr(scores)
    if shape == "uniform":
        return probabilities
    # The two branches, without np.where, whose unpredictable selection is slower than both.
    left, right = np.minimum(probabilities, mode), 1 - np.maximum(probabilities, mode)
    return np.asarray(np.sqrt(left * mode) + (1 - mode) - np.sqrt(right * (1 - mode)))


@lru_cache(maxsize=1024)
def _find_inner_width(shape: str, mode: float, coverage: float) -> float:
    """Return the width of the unit interval, shrunk about `mode`, that holds the probability `coverage`."""
    if coverage == 1 or shape == "uniform":
        return coverage
    if shape == "triangular":
        return 1 - math.sqrt(1 - coverage)
    width, step = 0.0, 0.5
    for _ in range(_BISECTION_STEP_COUNT):
        lower, upper = _compute_pert_cdf(mode, mode + (width + step) * np.array([-mode, 1 - mode]))
        width += step * bool(upper - lower <= coverage)
        step /= 2
    return width


def _compute_pert_cdf(mode: float, values: FloatArray) -> FloatArray:
    return np.asarray(betainc(1 + 4 * mode, 5 - 4 * mode, values))
