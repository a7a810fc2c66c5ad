"""Detect single drivers that restate the cost."""

import math
from collections.abc import Iterator

import numpy as np

from xlcostml.tables.detection.header_keywords import (
    is_other_price_basis,
    is_rank_header,
    is_sequence_header,
    is_size_header,
    score_cost_header,
)
from xlcostml.tables.detection.leaks.series import (
    MIN_LEAK_ROWS,
    MIN_MATCHING_SHARE,
    MIN_MULTIPLE_ROWS,
    Series,
    is_match,
)
from xlcostml.tables.detection.statistics import compute_correlation, compute_ranks
from xlcostml.tables.names import format_quoted
from xlcostml.tables.types import FloatArray


def find_transforms(
    drivers: list[Series], cost: Series, values: FloatArray, sample_cost: FloatArray
) -> Iterator[tuple[Series, str]]:
    """Yield each function of the cost alone: a multiple or share, a logarithm, a rank or a running total."""
    name, steps = format_quoted(cost.name), values[:, 1:] - values[:, :-1]
    is_monotonic = np.minimum((steps > 0).sum(axis=1), (steps < 0).sum(axis=1)) <= 2
    for driver, may_be_function in zip(drivers, is_monotonic.tolist(), strict=True):
        if may_be_function and _is_multiple(driver, cost):
            yield driver, f"is a fixed multiple of {name}"
        elif may_be_function and _is_rank(driver, cost):
            yield driver, f"ranks {name}"
        elif may_be_function and _is_logarithm(driver, cost):
            yield driver, f"is the logarithm of {name}"
    total = cost.values.sum()
    for j in np.flatnonzero(np.fmax.reduce(values, axis=1) > 0.3 * total).tolist():
        if abs(drivers[j].values.max() - total) < 0.01 * total:
            order = np.argsort(drivers[j].values)
            errors = np.diff(drivers[j].values[order], prepend=0) - cost.values[order]
            if is_match(
                errors, np.minimum(drivers[j].step + cost.step, 0.02 * cost.values[order]) + 1e-9 * total
            ):
                yield drivers[j], f"is the running total of {name}"


def _is_multiple(driver: Series, cost: Series) -> bool:
    is_known = (driver.values == driver.values) & (cost.values != 0)
    values, costs = driver.values[is_known], cost.values[is_known]
    ratio = float(np.median(values / costs)) if len(values) else 0.0
    if not 1e-30 < abs(ratio) < 1e30 or np.ptp(costs) < 0.05 * np.abs(costs).max():
        return False
    # Another unit, or a share of the total as a fraction or a percent.
    scales = [1000.0 ** round(math.log(abs(ratio), 1000)), 1 / costs.sum(), 100 / costs.sum()]
    scales = [scale for scale in scales if scale != 1 and abs(ratio / scale - 1) < 0.05]
    largest = np.abs(values).max()
    tolerance = 1e-3 * np.abs(values) + min(abs(ratio) * cost.step / 2, 1e-3 * largest)
    # Allow for coarse rounding only if more suggests a copy: a real driver can correlate this well.
    if driver.step <= largest * (0.1 if scales or score_cost_header(driver.name) else 0.005):
        tolerance += driver.step / 2
    factors = (ratio, values.sum() / costs.sum(), *scales)
    return any(is_match(values - factor * costs, tolerance, MIN_MULTIPLE_ROWS) for factor in factors)


def _is_logarithm(driver: Series, cost: Series) -> bool:
    tolerance = min(driver.step, 0.1) / 2 + 1e-6
    return any(is_match(driver.values - cost.logs / base, tolerance) for base in (1, math.log(10)))


def _is_rank(driver: Series, cost: Series) -> bool:
    is_known = driver.values == driver.values
    values, costs = driver.values[is_known], cost.values[is_known]
    if len(values) < MIN_LEAK_ROWS or is_sequence_header(driver.name) or is_size_header(driver.name):
        return False
    if is_rank_header(driver.name):
        return abs(compute_correlation(compute_ranks(values), compute_ranks(costs))) > 0.99
    if values.min() != 1 or not 0.8 * len(values) < values.max() <= len(values) or driver.name.endswith("s"):
        return False
    # A unit number in any language, or a count such as floors, ranks the cost along a smooth power curve.
    correlation = compute_correlation(np.log(values), cost.logs[is_known])
    if not -0.975 < correlation < (0.985 if len(values) >= 10 else 0):
        return False
    signed = np.sign(correlation) * costs
    lowest, highest = (np.searchsorted(np.sort(signed), signed, side) for side in ("left", "right"))
    return bool(((lowest < values) & (values <= highest)).all())


def find_other_years(
    drivers: list[Series], cost: Series, values: FloatArray, sample_cost: FloatArray
) -> Iterator[tuple[Series, str]]:
    """Yield each driver that is the cost at other prices, by its header or by a ratio that a year fixes."""
    is_year = (np.fmin.reduce(values, axis=1) >= 1900) & (np.fmax.reduce(values, axis=1) <= 2100)
    years = [
        d.values // 365.25 if d.is_date else np.floor(d.values)
        for d, in_range in zip(drivers, is_year.tolist(), strict=True)
        if in_range or d.is_date
    ]
    # In the sample, such a column rises with the cost.
    half = len(sample_cost) // 2
    may_follow = (values[:, -half:] <= values[:, :half]).sum(axis=1) <= half // 3
    for driver in (drivers[j] for j in np.flatnonzero(may_follow).tolist()):
        has_header = is_other_price_basis(driver.name, cost.name)
        if not has_header and not years:
            continue
        ratios = driver.logs - cost.logs
        is_known = ratios == ratios
        if np.count_nonzero(is_known) >= MIN_LEAK_ROWS and (
            (has_header and ratios[is_known].std() < 0.8 * cost.logs[is_known].std())
            or any(_is_fixed_by_year(ratios, year, cost, driver.log_error + cost.log_error) for year in years)
        ):
            yield driver, f"is {format_quoted(cost.name)} in another year's money"


def _is_fixed_by_year(ratios: FloatArray, years: FloatArray, cost: Series, errors: FloatArray) -> bool:
    """Return whether the log `ratios` follow a price index: equal within `years`, or monotonic in them."""
    rows = np.flatnonzero(~np.isnan(ratios + years))
    if len(rows) < MIN_LEAK_ROWS or not np.ptp(years[rows]):
        return False
    # An index is near 1 in some year, whatever the unit of money. Coarse rounding hides a real
    # driver's scatter, so it must then be nearer.
    max_distance = 0.8 if np.median(errors[rows]) < 0.01 else 0.4
    unit_offset = math.log(1000) * round(ratios[rows].mean() / math.log(1000))
    if np.abs(ratios[rows] - unit_offset).min() > max_distance:
        return False
    time = years[rows] - years[rows].mean()
    slope, cost_slope = (time @ y[rows] / (time @ time) for y in (ratios, cost.logs))
    scatter = np.std(ratios[rows] - slope * time)
    if abs(slope) > 0.3 or scatter > 0.3 * np.std(cost.logs[rows] - cost_slope * time):
        return False
    rows = rows[np.lexsort([np.sign(slope) * ratios[rows], years[rows]])]
    changes, is_same_year = np.diff(np.sign(slope) * ratios[rows]), np.diff(years[rows]) == 0
    tolerance = errors[rows[1:]] + errors[rows[:-1]] + 1e-6
    is_equal = changes[is_same_year] <= tolerance[is_same_year]
    if np.ptp(ratios[rows]) < 10 * np.median(tolerance) or is_equal.sum() < MIN_MATCHING_SHARE * len(
        is_equal
    ):
        return False
    is_monotonic = np.count_nonzero(changes < -tolerance) <= len(rows) // 12
    return len(is_equal) >= 4 or bool(
        is_monotonic and scatter < (0.15 if len(rows) < 9 else 0.4) * ratios[rows].std()
    )
