"""The results in Roye, Jardine and Smart's slides, and 316 simulated records that reproduce them."""

import numpy as np
from scipy.optimize import brentq

from xlcostml.tables.types import FloatArray

# Method, training adjusted R2 and RMSE, test adjusted R2 and RMSE, and the equation.
PRINTED_ROWS = (
    ("Linear regression", 0.75, 26_928, 0.75, 48_089, "Total Hours = -7,924 + 110 * SC + 1,346 * Duration"),
    ("Ridge", 0.75, 26_928, 0.36, 48_089, "Total Hours = -7,924.07 + 110.99 * SC + 1,345.49 * Duration"),
    ("Lasso", 0.75, 26_928, 0.36, 48_089, "Total Hours = -7,924.07 + 111 * SC + 1,345.49 * Duration"),
    ("Elastic net", 0.75, 26_930, 0.36, 48_056, "Total Hours = -7,924.07 + 111 * SC + 1,345.49 * Duration"),
    ("Gradient descent", 0.70, 42_995, 0.21, 59_239, "Total Hours = 0.04 + 46.07 * SC + 1.23 * Duration"),
)
COEFFICIENTS = np.array([-7_924.07, 111, 1_345.49])
TRAINING_ROW_COUNT, TEST_ROW_COUNT = 221, 95
ADJUSTED_R2, TRAINING_RMSE, TEST_RMSE = 0.75, 26_928, 48_089


def simulate_sustainment_table() -> list[list[str | float]]:
    """Return a header and records whose least-squares fit has the printed coefficients and errors."""
    rng = np.random.default_rng(0)
    row_count = TRAINING_ROW_COUNT + TEST_ROW_COUNT
    relative_sizes, months = np.exp(rng.normal(0, 1.1, row_count)), rng.integers(8, 37, row_count)
    noise = rng.normal(size=row_count)

    def build_design_matrix(size: float) -> FloatArray:
        return np.column_stack([np.ones(row_count), np.ceil(size * relative_sizes), months])

    unexplained = (1 - ADJUSTED_R2) * (TRAINING_ROW_COUNT - len(COEFFICIENTS)) / (TRAINING_ROW_COUNT - 1)
    fitted_std = TRAINING_RMSE * np.sqrt(1 / unexplained - 1)
    drivers = build_design_matrix(
        brentq(
            lambda size: (build_design_matrix(size) @ COEFFICIENTS)[:TRAINING_ROW_COUNT].std() - fitted_std,
            1,
            1e4,
        )
    )
    hours = [
        *_simulate_hours(
            drivers[:TRAINING_ROW_COUNT],
            noise[:TRAINING_ROW_COUNT],
            TRAINING_RMSE,
            preserve_coefficients=True,
        ),
        *_simulate_hours(
            drivers[TRAINING_ROW_COUNT:], noise[TRAINING_ROW_COUNT:], TEST_RMSE, preserve_coefficients=False
        ),
    ]
    header: list[str | float] = ["Record", "Total Hours", "SC", "Duration", "Set"]
    return [header] + [
        [
            f"Simulated {index + 1}",
            round(float(hours[index])),
            *drivers[index, 1:].tolist(),
            "train" if index < TRAINING_ROW_COUNT else "test",
        ]
        for index in range(row_count)
    ]


def _simulate_hours(
    drivers: FloatArray, noise: FloatArray, rmse: float, preserve_coefficients: bool
) -> FloatArray:
    """Return hours with the given `rmse`, and errors proportional to size so that none is negative."""
    expected = drivers @ COEFFICIENTS

    def compute_errors(sigma: float) -> FloatArray:
        raw = expected * np.expm1(sigma * noise - sigma**2 / 2)
        if not preserve_coefficients:
            return np.asarray(raw)
        # Least squares returns the equation exactly when the errors are orthogonal to the drivers.
        weighted = drivers * expected[:, None] ** 2
        return np.asarray(raw - weighted @ np.linalg.solve(drivers.T @ weighted, drivers.T @ raw))

    return np.asarray(
        expected
        + compute_errors(brentq(lambda sigma: np.sqrt(np.mean(compute_errors(sigma) ** 2)) - rmse, 0.01, 1.5))
    )
