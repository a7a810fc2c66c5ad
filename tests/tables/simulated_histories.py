"""Simulated cost tables without a leak or a total, on which any exclusion is a false alarm."""

import numpy as np


def simulate_history(seed, row_count):
    """Return a header and rows that vary in scale, scatter and rounding, half of them with a bid."""
    rng = np.random.default_rng(seed)
    size = rng.lognormal(rng.uniform(2.5, 7), rng.uniform(0.3, 1.3), row_count)
    year = rng.integers(1995, 2021, row_count)
    cost = rng.lognormal(1, 1) * size ** rng.uniform(0.6, 1.1) * 1.02 ** (year - 2010)
    cost *= rng.lognormal(0, rng.choice([0.05, 0.15, 0.5]), row_count)
    columns = {
        "Cost": np.maximum(cost.round(rng.choice([-1, 0, 1, 2])), 1),
        "Size": np.maximum(size.round(rng.choice([0, 1])), 1),
    }
    optional_columns = {
        "Bid": (cost * rng.lognormal(0, rng.choice([0.03, 0.1]), row_count)).round(1),
        "Year": year,
        "Crew": rng.integers(1, 7, row_count),
        "Span": (size**0.4 * rng.lognormal(1, 0.3, row_count)).round(),
        "Factor": rng.choice([0.85, 1, 1.15, 1.3], row_count),
        "Turn": rng.permutation(row_count) + 1,
    }
    columns |= {name: values for name, values in optional_columns.items() if rng.random() < 0.5}
    rows = np.column_stack(list(columns.values())).tolist()
    if rng.random() < 0.3:
        rows.sort()
    return [["Name", *columns], *([f"P{index}", *row] for index, row in enumerate(rows))]
