"""Simulated tables shared by the model tests."""

import numpy as np
import pandas as pd

# scikit-learn's estimator checks that do not apply, with the reason.
EXPECTED_FAILED_CHECKS = {
    "check_sample_weight_equivalence_on_dense_data": "Weights are relative, and are not counts of rows."
}


def simulate_table(row_count, driver_count=4, seed=0, noise=0.25):
    """Return drivers and cost from a power equation with an interaction and lognormal `noise`.

    The drivers are exactly representable in float32, which scikit-learn's trees use.
    """
    rng = np.random.default_rng(seed)
    log_sizes = rng.normal(size=(row_count, driver_count)) * 0.7
    log_cost = (
        4
        + log_sizes @ (0.9 / np.arange(1, driver_count + 1))
        + 0.3 * np.tanh(log_sizes[:, 0] * log_sizes[:, -1])
    )
    sizes = np.exp(log_sizes + 3).astype(np.float32).astype(np.float64)
    return sizes, np.exp(log_cost + noise * rng.normal(size=row_count))


def simulate_categorical_table(row_count, seed=0):
    """Return a DataFrame and cost: two sizes, a rating, and categories of five and two levels."""
    sizes, cost = simulate_table(row_count, 2, seed)
    rng = np.random.default_rng(seed + 1000)
    rating, orbit, is_new = (rng.integers(level_count, size=row_count) for level_count in (4, 5, 2))
    frame = pd.DataFrame(
        {
            "mass": sizes[:, 0],
            "power": sizes[:, 1],
            "rating": rating + 1.0,
            "orbit": np.array(["LEO", "GEO", "MEO", "Lunar", "Mars"])[orbit],
            "design": np.array(["reused", "new"])[is_new],
        }
    )
    return frame, cost * 1.2**rating * np.array([1, 1.6, 1.1, 2.5, 3])[orbit] * 1.4**is_new


def compute_rmse(actual, estimates):
    return np.sqrt(np.mean((actual - estimates) ** 2))
