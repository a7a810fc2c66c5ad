"""Detect summary rows, such as Total, Average and Median, which are not history."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from xlcostml.tables.grid import Column
from xlcostml.tables.names import normalize_text
from xlcostml.tables.parsing.cells import BLANK, PLACEHOLDER, WORD
from xlcostml.tables.types import BoolArray, FloatArray

_LABELS = {
    "sum": r"(?:grand |sub[- ]?)?totals?|sum|(?:zwischen)?summe|gesamt(?:summe|ergebnis)?|somme|suma|totale"
    "|[合小総]計|итого",
    "mean": r"(?:weighted |geo(?:metric )?)?(?:averages?|avg|mean)|mittelwert|durchschnitt|moyenne|promedio",
    "median": r"median[ea]?",
    "spread": r"st(?:andar)?d?[. ]*dev(?:iation|\.[sp])?|std|variance|(?:quartile|percentile) ?\d*",
    "fit": r"slope|intercept|correlation|r ?[2²]|r[- ]squared?|standard error",
    "min": r"min(?:imum)?",
    "max": r"max(?:imum)?",
    "count": r"count|overall|range|mode|sd|cv",
}
_LABEL = re.compile("|".join(rf"\b(?P<{name}>{words})\b" for name, words in _LABELS.items()))
_MAX_LABEL_LENGTH = 59
# A cheap prefilter, because few tables have a summary row.
_LABEL_PREFILTER = re.compile(
    "tota|sum|gesamt|somme|av|mean|mittelw|durchs|moyenne|medi|std|dev|varia|tile|min|max|count"
    "|slope|interc|correl|r2|r²|square|error|計|итого"
)
_IGNORED_TEXT = re.compile(
    r"\(.*\)|\b(?:of|all|the|cost|costs|programs|projects|rows|values?|general)\b|[\W_]"
)
_RATINGS = frozenset(
    ("low", "high", "simple", "complex", "good", "poor", "easy", "hard", "small", "large", "partial")
)
_STATISTICS: dict[str, Callable[[FloatArray], np.floating]] = {
    "sum": np.sum, "mean": np.mean, "median": np.median, "min": np.min, "max": np.max,
    "spread": partial(np.std, ddof=1),
}  # fmt: skip


class _Label(NamedTuple):
    column: Column
    text: str
    statistic: str
    # "Total" is exact; "LEO total" and "Total Ozone Mapper" are not, so their numbers are verified.
    is_exact: bool


def find_summary_rows(columns: Sequence[Column]) -> tuple[dict[int, str], int | None]:
    """Return the label of each row of `columns` that summarizes other rows, and any grand total's index."""
    labels = _find_labels(columns)
    if not labels:
        return {}, None
    row_count = len(columns[0].kinds)
    values = np.array([column.parse_numbers_leniently() for column in columns])
    is_program = np.ones(row_count, np.bool_)
    is_program[[row for row, label in labels.items() if label.is_exact]] = False
    last_program = int(np.flatnonzero(is_program).max(initial=-1))
    summaries: dict[int, str] = {}
    is_level = {
        key: _is_category_level(label)
        for key, label in {
            (candidate.column, candidate.text): candidate for candidate in labels.values()
        }.items()
    }
    group_start, grand_total = 0, None
    for checked_count, (row, label) in enumerate(sorted(labels.items())):
        is_category = is_level[label.column, label.text]
        is_sparse = 2 * sum(c.kinds[row] in (BLANK, PLACEHOLDER) for c in columns) >= len(columns)
        is_reliable_label = (
            label.statistic not in ("min", "max", "count", "fit")
            or (row > last_program and (bool(summaries) or row + 1 in labels))
            or is_sparse
        )
        is_summary_position = (
            row > last_program or label.column.is_mostly_numbers or _has_distinct_labels(label.column)
        )
        is_summary = label.is_exact and not is_category and is_reliable_label and is_summary_position
        if is_summary and row - 1 not in summaries and checked_count < 50:
            is_summary = not _is_plausible_program(columns, values, row, is_program, label)
        is_summary |= label.is_exact and normalize_text(label.text).startswith(("sub", "grand"))
        if not is_summary and (not is_category or label.statistic == "sum" or row > last_program):
            is_other_program = (
                is_program.copy() if checked_count < 50 or row > last_program else np.zeros(0, np.bool_)
            )
            is_other_program[row : row + 1] = False
            groups = [values[:, group_start:row]] + (
                [values[:, is_other_program]] if len(is_other_program) else []
            )
            is_summary = any(_is_statistic_of(values[:, row], group, label.statistic) for group in groups)
        if is_summary:
            summaries[row], group_start, is_program[row] = label.text, row + 1, False
        elif label.is_exact:
            is_program[row] = True
    if sum_rows := [row for row in summaries if labels[row].statistic == "sum"]:
        row = sum_rows[-1]
        above = values[:, :row][:, is_program[:row]]
        is_grand = labels[row].is_exact or 2 * above.shape[1] > np.count_nonzero(is_program)
        is_subtotal = normalize_text(labels[row].text).startswith(("sub", "zwischen", "小"))
        # A total may omit the cases, which lack a cost.
        groups = [above, above[:, ~np.isnan(above[~np.isnan(values[:, row])]).any(axis=0)]]
        if is_grand and not is_subtotal and any(_is_statistic_of(values[:, row], g, "sum") for g in groups):
            grand_total = row
    return summaries, grand_total


def _is_plausible_program(
    columns: Sequence[Column], values: FloatArray, row: int, is_program: BoolArray, label: _Label
) -> bool:
    """Return whether `row` is complete and has numbers like the programs', despite its `label`."""
    if (
        label.column.is_mostly_numbers
        or " " in label.text
        or label.text.lower().startswith(("quart", "perc"))
    ):
        return False
    if any(c.kinds[row] == BLANK and 2 * c.count_kinds(BLANK) < len(c.kinds) for c in columns):
        return False
    is_known = ~np.isnan(values[:, row]) & ~np.isnan(values[:, is_program]).all(axis=1)
    own, others = values[is_known, row], values[is_known][:, is_program]
    if not len(own) or others.shape[1] < 3 or _is_statistic_of(own, others, label.statistic):
        return False
    if label.statistic in ("mean", "median"):
        # A weighted, geometric or outdated average is still near the center.
        return bool((np.abs(own - np.nanmean(others, axis=1)) > np.nanstd(others, axis=1) / 2).all())
    if label.statistic == "spread" and np.allclose(own, np.nanstd(others, axis=1), rtol=0.03):
        return False
    margin = 1 if label.statistic == "sum" else 3
    low, high = np.nanmin(np.abs(others), axis=1) / 3, np.nanmax(np.abs(others), axis=1) * margin
    return len(set(own.tolist())) == len(own) and bool(((low <= own) & (own <= high)).all())


def _find_labels(columns: Sequence[Column]) -> dict[int, _Label]:
    labels: dict[int, _Label] = {}
    for column in reversed(columns):
        if WORD not in column.kinds:
            continue
        texts = [text for text in column.words if len(text) <= _MAX_LABEL_LENGTH]
        # Descriptions repeat their words, so only the distinct ones are searched.
        distinct_words = set(chain.from_iterable(map(str.split, texts)))
        may_have_label = _LABEL_PREFILTER.search(" ".join(distinct_words).lower())
        labels_by_text = {}
        for text in texts if may_have_label or column.is_mostly_numbers else ():
            key = text.lower()
            if key == "n" and column.is_mostly_numbers:
                labels_by_text[text] = _Label(column, text, "count", True)
            elif match := _LABEL.search(key):
                is_exact = not _IGNORED_TEXT.sub("", key[: match.start()] + " " + key[match.end() :])
                labels_by_text[text] = _Label(column, text, str(match.lastgroup), is_exact)
        for row in column.find_rows(WORD) if labels_by_text else ():
            label = labels_by_text.get(str(column.get_cell(row)))
            if label and (label.is_exact or row not in labels):
                labels[row] = label
    return labels


def _has_distinct_labels(column: Column) -> bool:
    return len(column.words) > 0.75 * column.count_kinds(WORD)


def _is_category_level(label: _Label) -> bool:
    """Return whether `label` is a category: "Average" with "Low" and "High", or "Total" with "Partial"."""
    column = label.column
    if column.is_mostly_numbers:
        return False
    levels = set(map(normalize_text, column.words)) if len(column.words) < 20 else set()
    if label.statistic == "sum":
        return "partial" in levels
    return not _RATINGS.isdisjoint(levels) or (
        not _has_distinct_labels(column) and column.cells.count(label.text) > 1
    )


def _is_statistic_of(row: FloatArray, group: FloatArray, statistic: str) -> bool:
    """Return whether `row` is the `statistic` of `group` in at least half of the columns.

    Half is enough because a total row may average a rate. A minimum or maximum must match in every column.
    """
    matches = []
    for value, group_values in zip(row.tolist(), group, strict=True):
        group_values = group_values[~np.isnan(group_values)]
        if statistic in _STATISTICS and value == value and len(group_values) > 1 and value != 0:
            rounding_step = 10.0 ** -len(f"{value:.6f}".rstrip("0").partition(".")[2])
            tolerance = np.clip(rounding_step / 2 / abs(value), 2e-3, 3e-2)
            matches.append(abs(float(_STATISTICS[statistic](group_values)) - value) <= tolerance * abs(value))
    required_count = len(matches) if statistic in ("min", "max") else len(matches) / 2
    return bool(matches) and sum(matches) >= required_count
