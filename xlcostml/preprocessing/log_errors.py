"""Absolute log errors: the loss that form selection and the default ranking metric share."""

import numpy as np

from xlcostml.tables.types import FloatArray

MIN_ESTIMATE_RATIO = 1e-3


def compute_log_errors(cost: FloatArray, estimates: FloatArray) -> FloatArray:
    """Return `abs(ln(estimates / cost))`. The ratio is floored, so a non-positive estimate is allowed."""
    return np.abs(np.log(np.maximum(estimates / cost, MIN_ESTIMATE_RATIO)))
