"""One column of a price index: whether it holds levels or rates, and its price level by year."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

from xlcostml.costing.years import Period
from xlcostml.errors import InputError
from xlcostml.tables.names import format_quoted, normalize_text

TRANSITION_QUARTER = Period(1976, 13)
# A median rate below this is a fraction: as a percentage it would be implausibly small.
MAX_MEDIAN_FRACTION = 0.095
# The median ratio of consecutive price levels stays within this factor of 1.
MAX_LEVEL_STEP = 1.15
# Levels that change by less than this a year could be a constant rate or factor.
MIN_YEARLY_CHANGE = 0.002
_RATE_HEADER = re.compile(r"rate|%|percent|pct|change|inflation|escalation|growth|prozent|taux|tasa")
_PERCENT_HEADER = re.compile(r"%|percent|pct|prozent")
_LEVEL_HEADER = re.compile(r"ind(?:ex|ice)|deflator|level|raw|weighted|cumulative|cpi|ppi|\d\s*=\s*1")
_WEIGHTED_HEADER = re.compile(r"(?<!un)(?<!chain.)weighted|wtd|wgt|then.year")


@dataclass(frozen=True)
class IndexSeries:
    """One numeric column: its `header`, and its values by period in ascending order."""

    header: str
    values: tuple[tuple[Period, float], ...]
    has_percent_signs: bool = False

    @property
    def numbers(self) -> list[float]:
        return [value for _, value in self.values]

    @property
    def is_weighted(self) -> bool:
        return bool(_WEIGHTED_HEADER.search(normalize_text(self.header)))

    @property
    def is_rate(self) -> bool:
        """Whether the values are yearly rates and not price levels."""
        header, numbers = normalize_text(self.header), self.numbers
        if self.has_percent_signs or min(numbers) <= 0 or max(numbers) < 2 * MAX_MEDIAN_FRACTION:
            return True
        if not _has_smooth_growth(numbers):
            return bool(_RATE_HEADER.search(header)) or not _LEVEL_HEADER.search(header)
        return bool(_RATE_HEADER.search(header)) and not _LEVEL_HEADER.search(header) and median(numbers) < 50


def compute_levels(series: IndexSeries) -> dict[int, float]:
    """Return the price level of each year in `series`."""
    values_by_year = defaultdict(list)
    for period, value in series.values:
        if period != TRANSITION_QUARTER:
            values_by_year[period.year].append(value)
    count = max(map(len, values_by_year.values()))
    repeated_year = next(year for year, values in values_by_year.items() if len(values) == count)
    if count not in (1, 4, 12) or (count > 1 and series.is_rate):
        raise InputError(
            f"{format_quoted(series.header)} in index has {count} values for {repeated_year}. Give one rate "
            "or level a year, or the price levels of all 12 months or all 4 quarters."
        )
    _require_clear_kind(series)
    if series.is_rate:
        return _chain_rates(series)
    # The average of a partial year is not that year's level.
    return {year: fmean(values) for year, values in values_by_year.items() if len(values) == count}


def _require_clear_kind(series: IndexSeries) -> None:
    """Raise an error if neither the header nor the values of `series` say what it holds."""
    header, numbers = normalize_text(series.header), series.numbers
    if series.has_percent_signs or _PERCENT_HEADER.search(header):
        return
    if len(numbers) > 2 and 1 in numbers and min(numbers) > 0 and all(a > b for a, b in pairwise(numbers)):
        raise InputError(
            f"{format_quoted(series.header)} in index falls every year, as multipliers to a base year do. "
            'Use 1 divided by each as the index. If they are rates, head them "Rate %".'
        )
    if series.is_rate or _LEVEL_HEADER.search(header):
        return
    year_count = max(series.values[-1][0].year - series.values[0][0].year, 1)
    is_flat = abs(numbers[-1] / numbers[0] - 1) < MIN_YEARLY_CHANGE * year_count
    looks_like_rates = max(numbers) < 15 and (min(numbers) > 1.5 or all(round(n, 1) == n for n in numbers))
    if is_flat or looks_like_rates:
        raise InputError(
            f"{format_quoted(series.header)} in index could hold price levels or percentage rates. Head it "
            '"Index" or "Rate %". Write a yearly factor such as 1.02 or 102 as the rate 2%.'
        )


def _chain_rates(series: IndexSeries) -> dict[int, float]:
    """Return price levels from `series`, whose rate for a year is the growth from the year before."""
    scale = _find_rate_scale(series)
    level = 1.0
    levels = {series.values[0][0].year - 1: level}
    for period, rate in series.values:
        level *= 1 + rate * scale
        if period == TRANSITION_QUARTER:
            continue
        if period.year - 1 not in levels:
            raise InputError(
                f"{format_quoted(series.header)} in index has no rate for {period.year - 1}. Add it."
            )
        levels[period.year] = level
    return levels


def _find_rate_scale(series: IndexSeries) -> float:
    """Return 1 if the rates in `series` are fractions and 0.01 if they are percentages."""
    sizes = [abs(number) for number in series.numbers]
    is_small = median(sizes) < MAX_MEDIAN_FRACTION
    if max(sizes) < 1 and (is_small or series.has_percent_signs):
        return 1.0
    could_be_factors = min(series.numbers) > 0.95 and max(sizes) < 1.2
    is_percent = _PERCENT_HEADER.search(normalize_text(series.header)) or (
        max(sizes) >= 1 and not could_be_factors
    )
    if is_percent and not is_small and not series.has_percent_signs:
        return 0.01
    raise InputError(
        f"The rates in {format_quoted(series.header)}, from {min(series.numbers):g} to "
        f"{max(series.numbers):g}, could be percentages or fractions. Write them all as percentages under a "
        'header with %, such as "Rate %", or as text such as 2.5%.'
    )


def _has_smooth_growth(levels: Sequence[float]) -> bool:
    """Return whether `levels` change slowly and mostly upwards, as price levels do and rates do not."""
    ratios = [later / earlier for earlier, later in pairwise(levels)] or [1.0]
    is_slow = median(max(ratio, 1 / ratio) for ratio in ratios) < MAX_LEVEL_STEP
    return is_slow and (median(levels) > 50 or sum(ratio >= 1 for ratio in ratios) >= 0.7 * len(ratios))
