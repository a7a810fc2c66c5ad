"""Detect drivers whose sum or product is the cost."""

import itertools
import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from xlcostml.tables.detection.header_keywords import (
    CostScore,
    is_forecast_header,
    is_rate_header,
    is_size_header,
    score_cost_header,
)
from xlcostml.tables.detection.leaks.series import (
    MIN_LEAK_ROWS,
    Series,
    is_match,
)
from xlcostml.tables.detection.statistics import compute_correlation
from xlcostml.tables.names import format_quoted, format_quoted_list
from xlcostml.tables.types import BoolArray, FloatArray, IndexArray

_MAX_ENUMERATED_PARTS = 10
_MAX_TRIPLE_DRIVERS = 30


def _screen_errors(errors: FloatArray, tolerance: FloatArray | float) -> BoolArray:
    """Return whether most of the known `errors` along the last axis are within `tolerance`."""
    near_counts = (np.abs(errors) <= tolerance).sum(axis=-1)
    passes: BoolArray = (near_counts > 0) & (near_counts >= 0.6 * (errors == errors).sum(axis=-1))
    return passes


def _screen_pairs(
    values: FloatArray, target: FloatArray, tolerance: FloatArray
) -> list[tuple[int, int, int]]:
    """Return the indexes of two rows of `values` that combine to `target`, and the sign of the second.

    Sums come before differences, and the nearest pairs first.
    """
    # A pair must pass in one of the last three entries, which spares a wide table the full comparison.
    signed = np.concatenate([values, -values])
    gaps = (values - target).T[-3:, :, None] + signed.T[-3:, None, :]
    first, second = np.nonzero(~(np.abs(gaps) > tolerance[-3:, None, None]).all(axis=0))
    if not len(first):
        return []
    errors = values[first] + signed[second] - target
    is_difference, second = np.divmod(second, len(values))
    passed = np.flatnonzero(_screen_errors(errors, tolerance) & (first != second))
    best = passed[np.argsort(np.fmin(np.abs(errors[passed]) / tolerance, 1).sum(axis=1))[:128]]
    pairs = [(int(first[k]), int(second[k]), -1 if is_difference[k] else 1) for k in best]
    return sorted(pairs, key=lambda pair: -pair[2])


@cache
def _list_subsets(count: int) -> FloatArray:
    """Return one row of zeros and ones for each subset of at least two of `count` items, smallest first."""
    subsets = (np.arange(2**count)[:, None] >> np.arange(count)) & 1
    return subsets[np.argsort(subsets.sum(axis=1), kind="stable")][count + 1 :].astype(np.float64)


def find_sums(
    drivers: list[Series], cost: Series, values: FloatArray, sample_cost: FloatArray
) -> Iterator[tuple[Series, str]]:
    """Yield the parts that sum to the cost, and the terms of a difference that equals it."""
    if len(drivers) < 2:
        return
    values = np.where(values == values, values, 0.0)
    tolerance = 0.03 * np.abs(sample_cost)
    identity = np.eye(len(drivers))
    outside_counts = (np.abs(values - sample_cost / 2) > 0.52 * np.abs(sample_cost)).sum(axis=1)
    parts = np.flatnonzero((outside_counts <= len(sample_cost) // 6) & values.any(axis=1))
    if len(parts) <= _MAX_ENUMERATED_PARTS:
        subsets = _list_subsets(len(parts))
    else:
        row_count = 2 * len(parts) + 20
        matrix = np.nan_to_num([drivers[j].values[:row_count] for j in parts])
        gram = matrix @ matrix.T
        gram += np.diag(1e-10 * gram.diagonal() + 1e-100)
        subsets = np.clip(np.rint(np.linalg.solve(gram, matrix @ cost.values[:row_count])), 0, 1)[None]
    candidates = [
        identity[i] + sign * identity[j] for i, j, sign in _screen_pairs(values, sample_cost, tolerance)
    ]
    if len(subsets):
        passed = subsets[_screen_errors(subsets @ values[parts] - sample_cost, tolerance)]
        candidates = [*passed[:64] @ identity[parts], *candidates]
    for signs in candidates:
        terms = [drivers[j] for j in np.flatnonzero(signs).tolist()]
        matrix = np.nan_to_num([term.values for term in terms])
        errors = np.where(matrix.any(axis=0), signs[signs != 0] @ matrix - cost.values, np.nan)
        rounding = math.hypot(cost.step, *(term.step for term in terms)) * 0.75
        # A constant remainder is an equation's intercept, and a term as small as the rounding proves nothing.
        if (
            len(terms) > 1
            and is_match(
                errors, np.minimum(rounding, 0.03 * np.abs(cost.values)) + 1e-9 * np.abs(cost.values)
            )
            and abs(np.nanmean(np.clip(errors, -rounding, rounding))) <= 0.45 * rounding
            and np.sort(matrix.std(axis=1))[-2] > (3 * rounding if np.nanmax(np.abs(errors)) > 1e-9 else 0)
        ):
            # An estimate and its overrun: only the overrun is computed from the cost.
            overruns = [term for term in terms if (term.values < 0).any()] if len(terms) == 2 else []
            for term in overruns or [term for term in terms if not is_forecast_header(term.name)] or terms:
                others = format_quoted_list([other.name for other in terms if other is not term])
                yield term, f"adds up to {format_quoted(cost.name)} with {others}"
            return


def find_products(
    drivers: list[Series], cost: Series, values: FloatArray, sample_cost: FloatArray
) -> Iterator[tuple[Series, str]]:
    """Yield each rate: a driver whose product with one or two others, or quotient with one, is the cost."""
    if len(drivers) < 2:
        return
    sources, factors = list(drivers), list(drivers)
    has_negatives = np.count_nonzero(values < 0, axis=1).tolist()
    for j, driver in enumerate(drivers):
        # A growth of 15% is a factor of 1.15, whether it is stored as 0.15 or as 15.
        for scale in (1, 100) if is_rate_header(driver.name) or has_negatives[j] else ():
            sources.append(driver)
            factors.append(Series(driver.name, driver.values + scale))
            values = np.vstack([values, values[j] + scale])
    half = len(sample_cost) // 2
    logs = np.log(np.concatenate([values, sample_cost[None]]))
    # Differences between rows cancel a constant factor.
    changes = logs[:, -half:] - logs[:, :half]
    changes[np.isinf(changes)] = np.nan
    tolerance = np.full(half, 0.06)
    candidates: list[tuple[list[int], int]] = [
        ([i, j], sign) for i, j, sign in _screen_pairs(changes[:-1], changes[-1], tolerance)
    ]
    if 3 <= len(drivers) <= _MAX_TRIPLE_DRIVERS and len(cost.values) >= 8:
        triples = _list_triples(len(drivers))
        is_near = _screen_errors(changes[triples].sum(axis=1) - changes[-1], tolerance)
        candidates += [(triple, 1) for triple in triples[is_near][:64].tolist()]
    found: set[Series] = set()
    for indexes, sign in candidates:
        terms = [sources[index] for index in indexes]
        if len(set(terms)) < len(terms) or not found.isdisjoint(terms):
            continue
        if (residuals := _fit_product([factors[index] for index in indexes], sign, cost)) is not None:
            *sizes, rate = sorted(terms, key=lambda series: _score_as_rate(series, cost, residuals))
            found.add(rate)
            yield rate, f"is computed from {format_quoted_list([cost.name, *(size.name for size in sizes)])}"


@cache
def _list_triples(count: int) -> IndexArray:
    return np.array(list(itertools.combinations(range(count), 3)))


def _fit_product(factors: list[Series], sign: int, cost: Series) -> FloatArray | None:
    """Return the log residuals if `cost` is the product of `factors`, the last to the power `sign`."""
    errors = sum(factor.logs for factor in factors[:-1]) + sign * factors[-1].logs - cost.logs
    is_known = errors == errors
    if np.count_nonzero(is_known) < MIN_LEAK_ROWS:
        return None
    median = float(np.median(errors[is_known]))
    # Only one factor was rounded after the computation. Of three, one is usually an exact count.
    log_errors = [factor.log_error for factor in factors if len(factors) == 2 or factor.step < 1]
    # The constant term allows for rounding to three significant digits.
    tolerance = np.max([0 * errors, *log_errors], axis=0) + cost.log_error + 5e-3
    # Any constant but a power of ten belongs to an equation, unless a header names a rate.
    offsets = [round(median / math.log(10)) * math.log(10)]
    offsets += [median] * any(is_rate_header(factor.name) for factor in factors)
    spread = min(series.logs[is_known].std() for series in (*factors, cost))
    for residuals in (errors - offset for offset in offsets):
        if is_match(residuals, tolerance) and np.median(np.abs(residuals[is_known])) < 0.06 * spread:
            return np.asarray(residuals)
    return None


def _score_as_rate(series: Series, cost: Series, residuals: FloatArray) -> tuple[float | str, ...]:
    """Return a key that is larger for the factor that was computed: by header, precision and correlation."""
    is_known = ~np.isnan(series.logs + cost.logs)
    correlation = compute_correlation(series.logs[is_known], cost.logs[is_known]) if is_known.any() else 0.0
    cost_score = 0 if is_forecast_header(series.name) else score_cost_header(series.name)
    is_rate = is_rate_header(series.name) or bool((series.values < 0).any())
    # If the cost's own rounding explains the residuals better, precision says nothing about the factors.
    evidence = max(_compute_rounding_likelihood(column, residuals) for column in (series, cost))
    return (
        cost_score >= CostScore.STRONG,
        is_rate,
        cost_score,
        not is_size_header(series.name),
        evidence + 2 * (series.step < 1) - 4 * abs(correlation),
        series.name,
    )


def _compute_rounding_likelihood(series: Series, residuals: FloatArray) -> float:
    """Return the log likelihood of the log `residuals`, if they are the rounding errors of `series`."""
    is_known = residuals == residuals
    widths = series.step / 2 / np.abs(series.values[is_known]) * 1.05 + 1e-9
    # A row outside its rounding error counts as an edited one.
    densities = np.where(np.abs(residuals[is_known]) <= widths, 1 / widths, 0.0)
    return float(np.log(densities + 0.1).sum())
