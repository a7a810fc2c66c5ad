"""Simulated tables for the subset search, and a brute-force oracle."""

from itertools import combinations

import numpy as np
import pandas as pd

from xlcostml.models.subsets.model import Subset
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.dataframes import read_training_drivers


def simulate_candidates(row_count, candidate_count, active_count, seed):
    """Return correlated drivers, and a cost that is linear in the first `active_count` of them."""
    rng = np.random.RandomState(seed)
    drivers = rng.normal(size=(row_count, candidate_count)) + 0.7 * rng.normal(size=(row_count, 1))
    cost = 100 + drivers[:, :active_count].sum(axis=1) + rng.normal(size=row_count)
    return pd.DataFrame(drivers + 10, columns=[f"x{index}" for index in range(candidate_count)]), cost


def build_candidates(frame, cost, **parameters):
    training_set = TrainingSet.from_drivers(read_training_drivers(frame, "error")[0], cost)
    return Subset(form="linear", **parameters).build_candidates(training_set)


def search_by_brute_force(frame, cost, max_drivers, keep=(), sign=None):
    """Return `(BIC, column indexes)` of the best three full-rank subsets of each size, lowest BIC first."""
    blocks = [
        pd.get_dummies(frame[[name]], drop_first=True, dtype=float).to_numpy() for name in frame.columns
    ]
    row_count, results = len(cost), []
    for size in range(1, max_drivers + 1):
        scored = []
        for indexes in combinations(range(len(blocks)), size):
            if not set(keep) <= set(indexes):
                continue
            matrix = np.hstack([np.ones((row_count, 1)), *(blocks[index] for index in indexes)])
            coefficients, sse, rank, _ = np.linalg.lstsq(matrix, cost, rcond=1e-10)
            starts = dict(zip(indexes, np.cumsum([1, *(blocks[i].shape[1] for i in indexes)]), strict=False))
            signs = [coefficients[starts[i]] * value for i, value in (sign or {}).items() if i in starts]
            if rank == matrix.shape[1] < row_count and min(signs, default=1) > 0:
                scored.append(
                    (row_count * np.log(sse[0] / row_count / cost.var()) + rank * np.log(row_count), indexes)
                )
        results += sorted(scored)[:3]
    return sorted(results)
