"""Detect numbers that are off by a factor of 1,000."""

import math

import numpy as np

from xlcostml.tables.detection.statistics import infer_rounding_step
from xlcostml.tables.types import FloatArray

_MIN_ROWS = 6
_SAMPLE_SIZE = 200
_LOG_THOUSAND = math.log(1000)


def find_dot_thousands(values: FloatArray) -> int | None:
    """Return the first row that looks like 1.925 for 1925 among whole numbers in the hundreds, or None."""
    # The first values reject most columns at little cost.
    if any(value >= 1000 or (value % 1 > 0 and not 1 < value < 100) for value in values[:16].tolist()):
        return None
    if not 100 <= np.fmax.reduce(values) < 1000:
        return None
    is_fraction = values % 1 > 0
    fractions, integers = values[is_fraction], values[(values % 1 == 0) & (values >= 10)]
    if not len(fractions) or len(integers) < 2 or fractions.min() < 1 or fractions.max() > 100:
        return None
    step = infer_rounding_step(fractions)
    # Trailing zeros are lost, so two decimals count only with a wide gap below the whole numbers.
    is_clear = step == 1e-3 or (step == 1e-2 and len(fractions) > 1 and integers.min() > 20 * fractions.max())
    is_closer = np.median(integers) > math.sqrt(1000) * np.median(fractions)
    return int(is_fraction.argmax()) if is_clear and is_closer else None


def find_costs_in_wrong_unit(drivers: FloatArray, cost: FloatArray) -> dict[int, int]:
    """Return the power of 1,000 by which a row's `cost` differs from the trend on `drivers`, by row index."""
    if len(cost) < _MIN_ROWS or not 0 < 100 * cost.min() < cost.max():
        return {}
    y = np.log(cost)
    # The trend is fitted on rows spread over the costs, clipped so that no extreme chooses the driver.
    sample = np.argsort(y)[:: len(y) // _SAMPLE_SIZE + 1]
    clipped = np.clip(y[sample], y[sample[len(sample) // 6]], y[sample[-1 - len(sample) // 6]])
    with np.errstate(all="ignore"):
        logs = np.log(drivers[sample])
        logs -= logs.mean(axis=0)
        scores = np.abs(clipped @ logs) / np.sqrt(np.square(logs).sum(axis=0) + 1e-9)
        best_index = int(np.nanargmax(scores)) if (scores > 0).any() else None
        x = np.zeros(len(y)) if best_index is None else np.log(drivers[:, best_index])
    x = np.where(np.isfinite(x), x, np.median(x[sample]))
    order = sample[np.argsort(x[sample])]
    half = len(order) // 2
    run = x[order[-half:]] - x[order[:half]]
    slopes = (y[order[-half:]] - y[order[:half]])[run > 0] / run[run > 0]
    residuals = y - (np.median(slopes) if len(slopes) else 0.0) * x
    if np.ptp(residuals) < math.log(200):
        return {}
    residuals -= np.median(residuals[sample])
    powers = np.rint(residuals / _LOG_THOUSAND)
    is_far = np.abs(residuals) > math.log(200)
    if not 0 < 4 * np.count_nonzero(is_far) <= len(cost):
        return {}
    scatter = residuals[~is_far].std()
    is_suspect = is_far & (np.abs(residuals) > 6 * scatter) & (np.abs(y - np.median(y)) > math.log(30))
    # A long tail of residuals is scatter; a wrong unit leaves a gap.
    is_suspect &= np.abs(residuals) > np.abs(residuals[~is_far]).max() + math.log(10)
    is_suspect &= np.abs(residuals - powers * _LOG_THOUSAND) < max(4 * scatter, math.log(4))
    return {row: int(powers[row]) for row in np.flatnonzero(is_suspect).tolist()}
