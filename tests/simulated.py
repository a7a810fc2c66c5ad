"""Simulated tables, and helpers that unpack a worksheet function's result."""

import numpy as np

from xlcostml import CellError

ORBIT_FACTORS = {"LEO": 1.0, "GEO": 1.4, "HEO": 2.0}


def simulate_programs(row_count, seed=0, noise_sd=0.25):
    """Return `row_count` rows of Cost = 2 * Weight^0.7 * Life^0.3 * orbit factor * lognormal(`noise_sd`)."""
    generator = np.random.default_rng(seed)
    weight, life = np.exp(generator.normal(6, 0.8, row_count)), np.exp(generator.normal(4, 0.5, row_count))
    orbits = generator.permutation(np.resize(list(ORBIT_FACTORS), row_count)).tolist()
    cost = 2 * weight**0.7 * life**0.3 * [ORBIT_FACTORS[orbit] for orbit in orbits]
    cost *= np.exp(generator.normal(0, noise_sd, row_count))
    rows = zip(cost.tolist(), weight.tolist(), life.tolist(), orbits, strict=True)
    return [["Cost", "Weight", "Life", "Orbit"], *map(list, rows)]


def assert_no_error(result):
    """Return `result`, after asserting that it is not an error value."""
    assert not isinstance(result, CellError), result.reason
    return result


def to_records(result):
    """Convert the rows of `result` to dictionaries keyed by its header row."""
    header, *rows = assert_no_error(result)
    return [dict(zip(header, row, strict=True)) for row in rows]


def get_first_column(result):
    """Return the first column of `result` as an array."""
    return np.array([row[0] for row in assert_no_error(result)])
