"""Statistics of one or two columns that the detectors share."""

import numpy as np

from xlcostml.tables.types import FloatArray

_STEPS = tuple(10.0**-decimals for decimals in range(7))


def infer_rounding_step(values: FloatArray) -> float:
    """Return the power of ten, at most 1, to which `values` are rounded, or else 0. NaN is ignored."""
    head = values[:4].tolist()
    for step in _STEPS:
        # The first values reject most steps at little cost.
        if not any(1e-4 < value / step % 1 < 1 - 1e-4 for value in head):
            scaled = values / step
            if not (np.abs(scaled - np.rint(scaled)) > 1e-4).any():
                return step
    return 0.0


def compute_ranks(values: FloatArray) -> FloatArray:
    """Return the ranks of `values` from 1, with ties averaged."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks: FloatArray = (np.cumsum(counts) - (counts - 1) / 2)[inverse]
    return ranks


def compute_correlation(x: FloatArray, y: FloatArray) -> float:
    """Return the correlation of `x` and `y`, or 0 if either is constant."""
    x, y = x - x.mean(), y - y.mean()
    scale = np.sqrt(x @ x) * np.sqrt(y @ y)
    return float(x @ y / scale) if scale else 0.0


def compute_trend_score(values: FloatArray, cost: FloatArray) -> float:
    """Return the z-score of the rank correlation of `values` with `cost`, over the rows that have both."""
    is_known = ~np.isnan(values + cost)
    count = np.count_nonzero(is_known)
    if count < 3:
        return 0.0
    return float(
        compute_correlation(compute_ranks(values[is_known]), compute_ranks(cost[is_known])) * count**0.5
    )


def is_counter(values: FloatArray) -> bool:
    """Return whether `values` count rows in any order: distinct integers with at most a few gaps."""
    # The end rows reject most columns at little cost.
    if (
        len(values) < 4
        or values[0] % 1 > 0
        or values[-1] % 1 > 0
        or abs(values[0] - values[-1]) > 2 * len(values)
    ):
        return False
    values = values[~np.isnan(values)]
    if len(values) < 4 or np.ptp(values) >= len(values) + len(values) // 6 or (values % 1).any():
        return False
    return len(np.unique(values)) == len(values)
