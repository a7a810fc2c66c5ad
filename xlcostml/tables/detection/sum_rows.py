"""Detect totals and averages by their values, whatever their labels."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from xlcostml.tables.detection.statistics import infer_rounding_step, is_counter
from xlcostml.tables.grid import Column
from xlcostml.tables.parsing.cells import BLANK, PLACEHOLDER
from xlcostml.tables.types import BoolArray, FloatArray, IndexArray

_MIN_SUMMED_ROWS = 3
# The expected number of rows in a table that match this well by chance must be below this.
_MAX_CHANCE = 1e-3
# Factors on the chance: a total often has blank cells, and rarely a number that fits none of its rows.
_BLANK_FACTOR, _MISMATCH_FACTOR = 0.05, 300.0
_MAX_NESTING_DEPTH = 4


def find_sum_rows(columns: Sequence[Column], cost: Column) -> tuple[list[int], int | None]:
    """Return the rows whose `cost` and other `columns` summarize other rows, and any grand total among them.

    A grand total is the last sum, covers every program above it, and has fewer rows below it than above.
    """
    cost_values = cost.parse_numbers_leniently()
    rows = np.flatnonzero(~np.isnan(cost_values))
    summary_rows: list[int] = []
    grand_total = None
    # Removing subtotals makes the rows of the next total adjacent.
    for _ in range(_MAX_NESTING_DEPTH):
        if len(rows) <= _MIN_SUMMED_ROWS:
            break
        matches = dict(_SumFinder(columns, cost_values, rows).find_matches())
        if not matches:
            break
        summary_rows += rows[list(matches)].tolist()
        last = max(matches)
        if matches[last] and rows[last] == max(summary_rows) and 2 * last >= len(rows):
            grand_total = int(rows[last])
        rows = np.delete(rows, list(matches))
    grand_total = grand_total if grand_total == max(summary_rows, default=None) else None
    return sorted({*summary_rows, *_find_sums_with_missing_cost(columns, cost_values)}), grand_total


def _find_sums_with_missing_cost(columns: Sequence[Column], cost: FloatArray) -> Iterator[int]:
    """Yield each row that sums the drivers of adjacent rows, and also a `cost` that one of those lacks."""
    is_missing = np.isnan(cost)
    # Most tables lack a cost only in their last rows, which are cases.
    if not (is_missing[:-1] > is_missing[1:]).any():
        return
    numeric = [c for c in columns if c.is_mostly_numbers and not is_counter(c.values)]
    if len(numeric) < 2:
        return
    key = numeric[0].parse_numbers_leniently()
    if len(rows := np.flatnonzero(~np.isnan(key))) <= _MIN_SUMMED_ROWS:
        return
    finder = _MissingCostSumFinder(numeric[1:], key, rows, cost[rows])
    yield from (int(rows[index]) for index, _ in finder.find_matches())


class _SumFinder:
    """Compares each of `rows` with the adjacent rows. All other indexes here are into `rows`."""

    # Each row of a window multiplies the chance by at least this, beyond the evidence of the columns.
    row_factor: ClassVar[float] = 1.0

    def __init__(self, columns: Sequence[Column], cost: FloatArray, rows: IndexArray) -> None:
        self.columns, self.rows, self.cost = columns, rows, cost[rows]
        self.costless_rows = np.flatnonzero(np.isnan(cost))
        self.cost_step = infer_rounding_step(self.cost)

    def find_matches(self) -> Iterator[tuple[int, bool]]:
        """Yield each summary row, and whether it is the sum of all the rows above it."""
        candidates = self._find_cost_matches()
        if not candidates.size:
            return
        numeric = (c.parse_numbers_leniently() for c in self.columns if c.is_mostly_numbers)
        columns = [values for values in numeric if not is_counter(values[self.rows])]
        drivers = [(values[self.rows], infer_rounding_step(values[self.rows])) for values in columns]
        yield from self._confirm_candidates(candidates, drivers)
        if len(self.costless_rows):
            # A total may also include the drivers of the programs that have no cost.
            additions = (self._assign_costless_rows(values, candidates[0]) for values in columns)
            drivers = [
                (values + added, step) for (values, step), added in zip(drivers, additions, strict=True)
            ]
            yield from self._confirm_candidates(candidates, drivers)

    def _assign_costless_rows(self, column: FloatArray, total_indexes: IndexArray) -> FloatArray:
        """Return, for each of `rows`, the sum of `column` over the adjacent rows without a cost.

        Such a row goes to the previous row, or to the next if the previous is among `total_indexes`.
        """
        previous = np.searchsorted(self.rows, self.costless_rows) - 1
        neighbors = previous + ((previous < 0) | np.isin(previous, total_indexes))
        return np.asarray(
            np.bincount(neighbors, np.nan_to_num(column[self.costless_rows]), len(self.rows) + 1)[:-1],
            np.float64,
        )

    def _confirm_candidates(
        self, candidates: IndexArray, drivers: list[tuple[FloatArray, float]]
    ) -> Iterator[tuple[int, bool]]:
        """Yield the matches among `candidates` that `drivers`, each with its rounding step, confirm."""
        indexes, starts, ends, divisors = candidates
        blank_counts = np.zeros(len(indexes))
        for column in self.columns:
            if 0 < 2 * column.count_kinds(BLANK, PLACEHOLDER) < len(column.kinds):
                kinds = np.frombuffer(column.kinds, np.uint8)[self.rows[indexes]]
                blank_counts += (kinds == BLANK) | (kinds == PLACEHOLDER)
        is_whole = ends - starts >= len(self.cost) - 3
        # A cheap lower bound on the chance, because whole-number costs give many candidates.
        bounds = 2 * len(self.cost) * self.cost_step / np.abs(self.cost[indexes])
        has_match = blank_counts > 0
        for values, step in drivers:
            is_match = _is_sum(values, step, indexes, starts, ends, 1)
            bounds[is_match] *= np.minimum(step / np.abs(values[indexes[is_match]]), 1)
            has_match |= is_match
        bounds[blank_counts > 0] *= _BLANK_FACTOR
        bounds *= self.row_factor ** (ends - starts)
        for k in np.flatnonzero(is_whole | (has_match & (bounds < _MAX_CHANCE))).tolist():
            index = int(indexes[k])
            window = np.setdiff1d(np.arange(starts[k], ends[k]), index, assume_unique=True)
            chance = self._estimate_chance(
                index, window, divisors[k], drivers, has_blank=bool(blank_counts[k])
            )
            if chance < _MAX_CHANCE:
                yield index, bool(starts[k] == 0 and ends[k] == index and divisors[k] == 1)

    def _find_cost_matches(self) -> IndexArray:
        """Return the index, window start, window end and divisor of each row whose cost matches a window."""
        cost, count = self.cost, len(self.cost)
        sums = np.concatenate([[0.0], np.cumsum(cost)])
        order = np.argsort(sums, kind="stable")
        midpoints = (sums[order[1:]] + sums[order[:-1]]) / 2
        indexes, last_rows = np.arange(count), np.arange(max(count - 3, 4), count)
        above, below = order[np.searchsorted(midpoints, [sums[:-1] - cost, sums[1:] + cost])]
        largest = np.abs(cost).argmax(axis=0, keepdims=True)
        # The sums of the rows above, of those below and of all others, then the averages of the rows above.
        candidates = np.concatenate([indexes, indexes, largest, last_rows])
        starts = np.concatenate([above, indexes + 1, [0], 0 * last_rows])
        ends = np.concatenate([indexes, below, [count], last_rows])
        divisors = np.concatenate([np.ones(2 * count + 1, np.intp), last_rows])
        is_match = _is_sum(cost, self.cost_step, candidates, starts, ends, divisors)
        is_match &= ends - starts >= _MIN_SUMMED_ROWS
        return np.array([part[is_match] for part in (candidates, starts, ends, divisors)])

    def _estimate_chance(
        self,
        index: int,
        window: IndexArray,
        divisor: int,
        drivers: list[tuple[FloatArray, float]],
        *,
        has_blank: bool,
    ) -> float:
        """Return the expected number of programs that match `window` as well as row `index` does."""
        cost = self.cost[window]
        if np.count_nonzero(cost) < _MIN_SUMMED_ROWS:
            return math.inf
        width = _measure_match_width(cost, self.cost[index], divisor, self.cost_step)
        is_whole = len(window) >= len(self.cost) - 3 and window[0] <= 1
        if divisor > 1:
            chance = 3 * width / max(2.5 * cost.std(), width, 1e-300)
        elif is_whole:
            chance = 2 * width / abs(self.cost[index])
        else:
            chance = 2 * len(self.cost) * width / np.median(np.abs(cost[cost != 0]))
        matched, has_evidence = [cost], has_blank or (is_whole and divisor == 1 and not drivers)
        for all_values, step in drivers:
            value, values = all_values[index], np.nan_to_num(all_values[window])
            if not abs(value) > 0:
                continue
            # A total row may hold the average of a rate.
            count = len(window)
            divisors = [d for d in {divisor, count} if _is_near(values.sum(), value, step, count, d)]
            if divisors:
                # Only the scatter about a proportional column is evidence.
                scatter = min(
                    np.std(values - other * (values @ other) / (other @ other)) for other in matched
                )
                scatter = min(scatter, values.std()) * 2.5 * (math.sqrt(count) if min(divisors) == 1 else 1)
                width = _measure_match_width(values, value, min(divisors), step)
                if scatter > width:
                    chance *= width / scatter
                    has_evidence = True
                    matched.append(values)
                has_evidence |= is_whole and min(divisors) == 1
            elif divisor > 1 or not values.min() <= value <= values.max():
                chance *= _MISMATCH_FACTOR
        return float(chance * (_BLANK_FACTOR if has_blank else 1)) if has_evidence else math.inf


class _MissingCostSumFinder(_SumFinder):
    """Matches sums of the driver `key`, in windows where `actual_cost` has a missing value."""

    # Roughly the factor by which each known cost lowers the chance that a program exceeds their sum.
    row_factor = 0.5

    def __init__(
        self, columns: Sequence[Column], key: FloatArray, rows: IndexArray, actual_cost: FloatArray
    ) -> None:
        super().__init__(columns, key, rows)
        self.actual_cost = actual_cost

    def _estimate_chance(
        self,
        index: int,
        window: IndexArray,
        divisor: int,
        drivers: list[tuple[FloatArray, float]],
        *,
        has_blank: bool,
    ) -> float:
        costs = self.actual_cost[window]
        known = costs[~np.isnan(costs)]
        if not (1 < len(known) < len(window) and self.actual_cost[index] > known.sum() and known.min() > 0):
            return math.inf
        chance = super()._estimate_chance(index, window, divisor, drivers, has_blank=has_blank)
        return self.row_factor ** len(known) * chance


def _is_near(total: Any, value: Any, step: float, count: Any, divisor: Any) -> Any:
    """Return whether `total` / `divisor` equals `value`, given `count` terms rounded to `step`."""
    tolerance = step * (0.5 + 0.4 * np.sqrt(np.abs(count)) / divisor) + 1e-9 * np.abs(value)
    return (np.abs(total / divisor - value) <= tolerance) & (value != 0)


def _is_sum(
    values: FloatArray,
    step: float,
    indexes: IndexArray,
    starts: IndexArray,
    ends: IndexArray,
    divisors: IndexArray | int,
) -> BoolArray:
    """Return whether each of `indexes` matches the other `values` from its start up to its end."""
    sums = np.concatenate([[0.0], np.cumsum(np.where(values == values, values, 0.0))])
    own_values = values[indexes]
    totals = sums[ends] - sums[starts] - own_values * ((starts <= indexes) & (indexes < ends))
    is_near: BoolArray = _is_near(totals, own_values, step, ends - starts, divisors)
    return is_near


def _measure_match_width(values: FloatArray, value: float, divisor: int, step: float) -> float:
    """Return the width of the interval of numbers that match `values` as well as `value`.

    Round numbers match easily, so the width is at least their greatest common divisor.
    """
    numbers = np.append(values, value)
    if step and np.abs(numbers).max() < 1e15 * step:
        step *= float(np.gcd.reduce(np.rint(numbers / step).astype(np.int64)))
    return float(step + 2 * abs(values.sum() / divisor - value) + 1e-9 * abs(value))
