"""Detection of rows that are not independent: exact copies, and repeats of one program."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.special import betainc, fdtrc

from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.form_selection import predict_held_out_ridge
from xlcostml.tables.table import DriverMatrix
from xlcostml.tables.types import FloatArray, IndexArray

MIN_GROUP_COUNT = 5
# Costs nearly agree if their variance is at most this fraction of the variance about the equation.
MAX_VARIANCE_RATIO = 0.5
# The share of the variance of the cost that programs must explain, adjusted for their number.
MIN_EXPLAINED_SHARE = 0.3
# The probability that independent rows pass each test of agreement.
SIGNIFICANCE_LEVEL = 0.005


def detect_groups(
    drivers: DriverMatrix, cost: FloatArray, groups: IndexArray | None, get_design: Callable[[], Design]
) -> tuple[IndexArray | None, str]:
    """Return the group of each row, and a sentence that states any automatic grouping.

    Given `groups` are only merged where they share an exact copy, and stay as they are if each row is its
    own. `drivers` may have blanks. `get_design` is called only if some rows have equal drivers.
    """
    row_count = len(cost)
    if (groups is not None and len(np.unique(groups)) == row_count) or row_count <= MIN_GROUP_COUNT:
        return groups, ""
    columns = list(drivers.values.T)
    if drivers.descriptions is not None:
        columns.append(np.unique(np.array(drivers.descriptions, object), return_inverse=True)[1])
    if not columns:
        return groups, ""
    copies = _label_equal_rows([cost, *columns], row_count)
    copy_count = row_count - _count_labels(copies)
    if groups is not None:
        merged = _merge_labels(groups, copies) if copy_count else groups
    else:
        repeats = _find_repeats(drivers, cost, columns, copies, get_design)
        merged = copies if repeats is None else repeats
    group_count = int(np.count_nonzero(np.bincount(merged)))
    if group_count == row_count or group_count < MIN_GROUP_COUNT:
        return groups, ""
    findings = []
    if copy_count:
        verb = "row is an exact copy" if copy_count == 1 else "rows are exact copies"
        findings.append(f"{copy_count:,} {verb} of another, counted once in intervals")
    if groups is None and (repeat_count := row_count - copy_count - group_count):
        verb = "row repeats" if repeat_count == 1 else "rows repeat"
        findings.append(f"{repeat_count:,} {verb} another's drivers at nearly the same cost")
    if not findings:
        return groups, ""
    return merged, (
        f"{'; '.join(findings)}. Such rows are held out together, which leaves {group_count:,} groups. "
        "group=none turns this off."
    )


def _find_repeats(
    drivers: DriverMatrix,
    cost: FloatArray,
    columns: list[FloatArray],
    copies: IndexArray,
    get_design: Callable[[], Design],
) -> IndexArray | None:
    """Return labels that join the `copies` and the repeats of one program, or None if there is no repeat."""
    row_count, distinct_count = len(copies), _count_labels(copies)
    labels = _label_equal_rows(columns, row_count)
    lot_labels = _find_program_labels(drivers, cost, distinct_count)
    if lot_labels is not None and _count_labels(lot_labels) < _count_labels(labels):
        agreeing = _select_agreeing(get_design(), lot_labels, copies)
        if agreeing is not None:
            return agreeing
    if MIN_GROUP_COUNT <= _count_labels(labels) < distinct_count:
        return _select_agreeing(get_design(), labels, copies)
    return None


def _select_agreeing(design: Design, labels: IndexArray, copies: IndexArray) -> IndexArray | None:
    """Return `labels` if their costs nearly agree overall, or else join only the sets whose costs do."""
    distinct_indexes = np.sort(np.unique(copies, return_index=True)[1])
    design, codes = design.take(distinct_indexes), labels[distinct_indexes]
    first_indexes = np.unique(codes, return_index=True)[1]
    is_varying = (np.abs(design.standardized - design.standardized[first_indexes[codes]]) > 1e-9).any(axis=0)
    varying_count = int(is_varying.sum())
    centered = design.target - design.target_mean
    slopes, _, rank, _ = np.linalg.lstsq(design.standardized, centered, rcond=1e-9)
    residuals = centered - design.standardized @ slopes
    sizes = np.bincount(codes)
    means = np.bincount(codes, residuals) / sizes
    deviations = residuals - means[codes]
    if varying_count:
        # The scatter between programs distorts the slopes of lot terms, so refit those within programs.
        terms = design.standardized[:, is_varying]
        terms = terms - np.array([np.bincount(codes, term) / sizes for term in terms.T]).T[codes]
        deviations -= terms @ np.linalg.lstsq(terms, deviations, rcond=1e-9)[0]
    within_squares = np.bincount(codes, deviations**2)
    within_df, between_df = (
        len(codes) - len(sizes) - varying_count,
        len(sizes) - 1 - int(rank) + varying_count,
    )
    if between_df < 2:
        # The equation passes through nearly every set, so only held-out errors show its scatter.
        indicator_count = sum(term.level_index is not None for term in design.terms)
        if varying_count or 2 * indicator_count >= len(sizes):
            return None
        grouped = replace(design, metadata=replace(design.metadata, groups=codes))
        between_df = len(sizes) - 1
        between_squares = np.square(design.target - predict_held_out_ridge(grouped)).sum(axis=1).min()
    else:
        between_squares = sizes @ means**2
    if within_df < 1 or between_squares <= 1e-18 * (design.target @ design.target):
        return None
    within, between = within_squares.sum() / within_df, between_squares / between_df
    variance = within + (between - within) / sizes.mean()
    if within <= MAX_VARIANCE_RATIO * variance and (
        not within or fdtrc(between_df, within_df, between / within) < SIGNIFICANCE_LEVEL
    ):
        return labels
    if varying_count:
        return None
    # Each set is tested against the scatter of all rows, with a Bonferroni correction.
    total_squares, total_df = between_squares + within_squares.sum(), between_df + within_df
    is_repeated = sizes > 1
    set_df = np.maximum(sizes - 1, 1)
    p_values = betainc(set_df / 2, (total_df - set_df) / 2, within_squares / total_squares)
    agrees = (
        is_repeated
        & (p_values < SIGNIFICANCE_LEVEL / is_repeated.sum())
        & (within_squares / set_df <= MAX_VARIANCE_RATIO * total_squares / total_df)
    )
    return np.where(agrees[labels], labels, len(sizes) + copies) if agrees.any() else None


def _find_program_labels(drivers: DriverMatrix, cost: FloatArray, distinct_count: int) -> IndexArray | None:
    """Return labels for rows that may be lots of one program, or None.

    Lots share a size and differ in their lot number, year or quantity. The size is the recurring numeric
    driver whose values best explain the cost.
    """
    target = np.log(cost) if cost.min() > 0 else cost
    columns = [
        (driver, values, np.unique(values))
        for driver, values in zip(drivers.columns, drivers.values.T, strict=True)
    ]
    has_sequence = any(
        driver.kind in ("year", "date") or _is_counter(levels) for driver, _, levels in columns
    )
    best_share, best_labels = MIN_EXPLAINED_SHARE, None
    for driver, values, levels in columns:
        if driver.kind != "number" or not MIN_GROUP_COUNT <= len(levels) <= distinct_count / 2:
            continue
        # Evenly spaced levels are usually ratings or a designed experiment.
        steps = np.diff(levels)
        if _is_counter(levels) or (not has_sequence and np.ptp(steps) <= 1e-6 * steps[0]):
            continue
        labels = np.searchsorted(levels, values)
        residuals = target - (np.bincount(labels, target) / np.bincount(labels))[labels]
        share = 1 - residuals @ residuals / (len(cost) - len(levels)) / max(target.var(ddof=1), 1e-300)
        if share > best_share:
            best_share, best_labels = share, labels
    if best_labels is None:
        return None
    # Other properties tell apart the programs of equal size.
    size = best_labels.astype(np.float64)
    max_count = min(1.4 * _count_labels(best_labels), distinct_count / 2)
    properties = [
        values
        for values in drivers.values.T
        if _count_labels(_label_equal_rows([size, values], len(cost))) <= max_count
    ]
    return _label_equal_rows(properties, len(cost))


def _is_counter(levels: FloatArray) -> bool:
    """Return whether the sorted `levels` are 1, 2, 3 and so on without gaps."""
    return len(levels) > 1 and levels[0] == 1 and np.array_equal(levels, np.arange(1, len(levels) + 1))


def _label_equal_rows(columns: Sequence[FloatArray], row_count: int) -> IndexArray:
    """Return labels from 0 that are equal where every one of `columns` is. Blanks equal each other."""
    labels, tied_indexes = np.zeros(row_count, np.intp), np.arange(row_count)
    # Equal rows have equal checksums, and in most tables all checksums differ.
    checksums = np.sort(
        sum((values * math.sqrt(index) for index, values in enumerate(columns, 2)), 0.0 * labels)
    )
    if (checksums[1:] > checksums[:-1]).all():
        return tied_indexes
    for values in columns:
        ranks = np.unique(values[tied_indexes], return_inverse=True)[1]
        _, first_positions, codes, counts = np.unique(
            labels[tied_indexes] * row_count + ranks,
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        labels[tied_indexes] = tied_indexes[first_positions][codes]
        tied_indexes = tied_indexes[counts[codes] > 1]
        if not len(tied_indexes):
            return np.arange(row_count)
    return np.unique(labels, return_inverse=True)[1]


def _count_labels(labels: IndexArray) -> int:
    return int(labels.max()) + 1


def _merge_labels(first: IndexArray, second: IndexArray) -> IndexArray:
    """Return labels that are equal for rows that are connected through either `first` or `second`."""
    from scipy.sparse.csgraph import connected_components  # Slow to import, and rarely needed.

    first = np.unique(first, return_inverse=True)[1]
    node_count = _count_labels(first) + _count_labels(second)
    edges = first, _count_labels(first) + second
    graph = sparse.coo_array((np.ones(len(first)), edges), shape=(node_count, node_count))
    return np.asarray(connected_components(graph, directed=False)[1][first], np.intp)
