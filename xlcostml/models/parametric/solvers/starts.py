"""Deterministic starting points for problems with several local minima."""

from functools import lru_cache

import numpy as np

from xlcostml.models.parametric.solvers.least_squares import compute_weighted_gram
from xlcostml.tables.types import FloatArray

# The limit on row count times squared column count, summed over the random starts of one fit.
MAX_START_OPERATIONS = 2_000_000
MAX_SUBSETS = 1_000


def limit_start_count(matrix: FloatArray, max_count: int) -> int:
    """Return the number of random starts for `matrix`, at most `max_count`.

    A large table gets fewer, since its objective has fewer local minima.
    """
    row_count, column_count = matrix.shape
    return min(max_count, MAX_START_OPERATIONS // (row_count * max(column_count, 16) * column_count))


@lru_cache(maxsize=4)
def draw_start_weights(row_count: int, start_count: int) -> FloatArray:
    """Return `start_count` vectors of `row_count` weights, each concentrated on a few rows.

    The result is reproducible, since the seed is fixed and rows are in canonical order. It is shared,
    so it must not be modified.
    """
    return np.random.default_rng(0).exponential(size=(start_count, row_count)) ** 3


def fit_row_subsets(matrix: FloatArray, target: FloatArray) -> FloatArray:
    """Return the coefficients of exact fits of `target` on `matrix`, each to a random subset of the rows.

    A subset has as many rows as `matrix` has columns. A large table gets fewer subsets.
    """
    row_count, column_count = matrix.shape
    subset_count = min(
        MAX_SUBSETS, 10 * MAX_START_OPERATIONS // (row_count * max(column_count, 16) * column_count)
    )
    subsets = np.random.default_rng(0).random((subset_count, row_count)).argsort()[:, :column_count]
    rows = matrix[subsets]
    # The ridge keeps the system regular for dependent rows.
    grams = rows.mT @ rows + 1e-9 * np.eye(column_count)
    return np.asarray(np.linalg.solve(grams, rows.mT @ target[subsets, None])[..., 0], dtype=np.float64)


def fit_weighted_regression(
    matrix: FloatArray, target: FloatArray, weights: FloatArray, ridge: FloatArray | float = 0.0
) -> FloatArray:
    """Regress `target` on `matrix` with penalty `ridge`, once for each vector of row `weights`.

    It solves the normal equations, which are accurate enough for a starting point.
    """
    gram = compute_weighted_gram(matrix, weights)
    diagonal = np.einsum("...ii->...i", gram)
    diagonal += ridge + 1e-13 * diagonal
    return np.asarray(
        np.linalg.solve(gram, ((weights * target) @ matrix)[..., None])[..., 0], dtype=np.float64
    )
