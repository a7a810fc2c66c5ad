"""The situations of the procedure benchmark. Each splits a table (cost first) into histories and cases."""

import re
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.accuracy import generate_test_masks

# A history, and the held-out programs to estimate from it.
Trial = tuple[pd.DataFrame, pd.DataFrame]
# Takes a table, a seed and the number of random draws.
Situation = Callable[[pd.DataFrame, int, int], Iterator[Trial]]

MIN_CASE_COUNT = 5
MAX_CASE_COUNT = 60
MIN_HISTORY_ROWS = 10
BLANK_FRACTION = 0.1


def split_into_folds(table: pd.DataFrame, seed: int, draw_count: int) -> Iterator[Trial]:
    """Yield the first `draw_count` folds of a 5-fold split."""
    for is_test in list(generate_test_masks(len(table), seed, 1))[:draw_count]:
        yield table[~is_test], table[is_test]


def sample_histories(row_count: int, table: pd.DataFrame, seed: int, draw_count: int) -> Iterator[Trial]:
    """Yield `draw_count` random histories of `row_count` rows."""
    generator = np.random.default_rng([seed, row_count, len(table)])
    for _ in range(draw_count if len(table) >= row_count + MIN_CASE_COUNT else 0):
        shuffled = table.iloc[generator.permutation(len(table))]
        yield shuffled[:row_count], shuffled[row_count : row_count + MAX_CASE_COUNT]


def hold_out_largest(table: pd.DataFrame, seed: int, draw_count: int) -> Iterator[Trial]:
    """Hold out the largest fifth by the size that best correlates with cost, in ranks."""
    sizes = table.iloc[:, 1:].select_dtypes("number").drop(columns=_find_year_columns(table))
    sizes = sizes.loc[:, sizes.nunique() > 2]
    if not sizes.empty:
        yield _hold_out_last_fifth(table, sizes.corrwith(table.iloc[:, 0], method="spearman").idxmax())


def hold_out_latest(table: pd.DataFrame, seed: int, draw_count: int) -> Iterator[Trial]:
    """Hold out the latest fifth, if `table` has a year."""
    for name in _find_year_columns(table)[:1]:
        yield _hold_out_last_fifth(table, name)


def blank_history_cells(table: pd.DataFrame, seed: int, draw_count: int) -> Iterator[Trial]:
    """Yield the folds, with `BLANK_FRACTION` of the history's driver cells blank."""
    generator = np.random.default_rng([seed, len(table)])
    for history, cases in split_into_folds(table, seed, draw_count):
        is_blank = generator.random(history.shape) < BLANK_FRACTION
        is_blank[:, 0] = False
        yield history.astype(object).mask(is_blank, ""), cases


def blank_case_cells(table: pd.DataFrame, seed: int, draw_count: int) -> Iterator[Trial]:
    """Yield the folds, with one random driver of each case blank, if `table` has at least two."""
    generator, column_count = np.random.default_rng([seed, len(table)]), table.shape[1]
    for history, cases in split_into_folds(table, seed, draw_count if column_count > 2 else 0):
        is_blank = np.arange(column_count) == generator.integers(1, column_count, (len(cases), 1))
        yield history, cases.astype(object).mask(is_blank, "")


def hold_out_levels(table: pd.DataFrame, seed: int, draw_count: int) -> Iterator[Trial]:
    """Hold out all rows of each of `draw_count` levels, from the categories that have at least three."""
    categories = table.select_dtypes(exclude="number")
    masks = [
        column == level
        for _, column in categories.loc[:, categories.nunique() > 2].items()
        for level in sorted(column.unique())
        if (column != level).sum() >= max(MIN_HISTORY_ROWS, len(table) / 2)
    ]
    for index in np.random.default_rng(seed).permutation(len(masks))[:draw_count]:
        yield table[~masks[index]], table[masks[index]]


def simulate_lots(seed: int, program_count: int, lot_count: int = 5) -> pd.DataFrame:
    """Return simulated programs that scatter by 50% about a power law, with lots that scatter by 4%."""
    generator = np.random.default_rng([seed, program_count])
    programs = np.repeat(np.arange(program_count), lot_count)
    lots = np.tile(np.arange(1, lot_count + 1), program_count)
    weight = generator.lognormal(6, 0.8, program_count)[programs].round()
    noise = generator.normal(0, 0.5, program_count)[programs] + generator.normal(0, 0.04, len(lots))
    names = [f"Model {program_count}-{index}" for index in programs]
    cost = weight**0.7 * lots**-0.15 * np.exp(noise)
    return pd.DataFrame({"Cost": cost, "Program": names, "Lot": lots, "Weight": weight})


def _find_year_columns(table: pd.DataFrame) -> list[str]:
    return [name for name in table.columns[1:] if re.search(r"year|^date$", name.lower())]


def _hold_out_last_fifth(table: pd.DataFrame, name: str) -> Trial:
    ordered, history_count = table.sort_values(name, kind="stable"), round(0.8 * len(table))
    return ordered[:history_count], ordered[history_count:]


SITUATIONS: dict[str, Situation] = {
    "folds": split_into_folds,
    **{f"{row_count}-rows": partial(sample_histories, row_count) for row_count in (6, 10, 15)},
    "largest": hold_out_largest,
    "latest": hold_out_latest,
    "blank-history": blank_history_cells,
    "blank-case": blank_case_cells,
    "new-category": hold_out_levels,
}
