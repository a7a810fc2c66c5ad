"""Simulated cost tables for timing."""

import numpy as np

WORDS = [
    f"{stem}{ending}"
    for stem in ("radar", "valve", "boom", "laser", "probe")
    for ending in "abcdefghijklmnop"
]


def simulate_cost_table(row_count: int, driver_count: int, seed: int = 0) -> list[list]:
    """Return a power law in correlated drivers with decaying exponents, an interaction and noise."""
    generator = np.random.default_rng([seed, row_count, driver_count])
    log_drivers = 0.5 * generator.normal(size=(row_count, 1)) + 0.7 * generator.normal(
        size=(row_count, driver_count)
    )
    exponents = 0.7 * 0.6 ** np.arange(driver_count)
    cost = np.exp(
        5
        + log_drivers @ exponents
        + 0.3 * np.tanh(2 * log_drivers[:, 0] * log_drivers[:, 1])
        + generator.normal(0, 0.3, row_count)
    )
    values = np.column_stack([cost, np.exp(4 + log_drivers)]).round(3)
    return [["Cost", *(f"Size {index + 1}" for index in range(driver_count))], *values.tolist()]


def add_descriptions(table: list[list], seed: int = 0) -> list[list]:
    """Return `table` with a Description column of random words."""
    word_lists = np.random.default_rng(seed).choice(WORDS, (len(table) - 1, 8)).tolist()
    descriptions = ["Description", *map(" ".join, word_lists)]
    return [[*row, text] for row, text in zip(table, descriptions, strict=True)]


def replace_cost_with_outcome(table: list[list]) -> list[list]:
    """Return `table` with a boolean outcome column instead of the cost column."""
    return [["Overran", *table[0][1:]], *([row[0] > 200, *row[1:]] for row in table[1:])]
