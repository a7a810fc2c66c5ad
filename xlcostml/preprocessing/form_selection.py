"""Selection between the linear and the power form, by the leave-one-out error of a ridge fit."""

import numpy as np

from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.preprocessing.log_errors import compute_log_errors
from xlcostml.preprocessing.splitters import sample_rows_evenly
from xlcostml.tables.types import FloatArray

PENALTIES = np.logspace(-7, 1, 9)
MIN_ROWS = 4
MAX_LOG_ERROR = 50
# A longer table of independent rows is judged on a sample of this many, or this many a term if that is more.
SAMPLE_SIZE, SAMPLE_SIZE_PER_TERM = 1_000, 50


def select_form(linear: Design, power: Design) -> FunctionalForm:
    """Return the form of the better of two designs of the same rows, `linear` and `power`.

    Cost errors are usually proportional, so `linear` must win by more than one standard error.
    """
    if linear.splitter.group_count < MIN_ROWS:
        return power.form
    sample_size = max(SAMPLE_SIZE, SAMPLE_SIZE_PER_TERM * len(linear.terms))
    if len(linear.cost) > sample_size and linear.splitter.has_independent_rows and linear.weights is None:
        sample = sample_rows_evenly(len(linear.cost), sample_size)
        linear, power = linear.take(sample), power.take(sample)
    with np.errstate(over="ignore"):
        power_errors = _compute_best_log_errors(power, np.exp(predict_held_out_ridge(power)))
        gains = power_errors - _compute_best_log_errors(linear, predict_held_out_ridge(linear))
    splitter, weights = linear.splitter, linear.row_weights
    mean_gain = weights @ gains / len(gains)
    group_deviations = np.bincount(splitter.group_codes, weights * (gains - mean_gain))
    standard_error = np.linalg.norm(group_deviations) / len(gains)
    return linear.form if mean_gain > standard_error + 1e-9 else power.form


def predict_held_out_ridge(design: Design) -> FloatArray:
    """Return closed-form leave-one-group-out ridge predictions of the target, one row for each penalty."""
    root_weights, row_count = np.sqrt(design.row_weights), len(design.cost)
    matrix = design.standardized if design.weights is None else design.standardized * root_weights[:, None]
    eigenvalues, eigenvectors = np.linalg.eigh(matrix.T @ matrix)
    rotated = matrix @ eigenvectors
    shrinkage = 1 / (np.maximum(eigenvalues, 0) + row_count * PENALTIES[:, None])
    centered = (design.target - design.target_mean) * root_weights
    residuals = centered - (shrinkage * (centered @ rotated)) @ rotated.T
    if design.splitter.has_independent_rows:
        leverage = design.row_weights / row_count + shrinkage @ (rotated**2).T
        residuals /= np.maximum(1 - leverage, 1e-12)
    else:
        for index, factors in enumerate(np.sqrt(shrinkage)):
            hat_factor = np.column_stack([root_weights / np.sqrt(row_count), rotated * factors])
            residuals[index] = design.splitter.compute_held_out_residuals(hat_factor, residuals[index])
    return np.asarray(design.target - residuals / root_weights)


def _compute_best_log_errors(design: Design, estimates: FloatArray) -> FloatArray:
    """Return the log errors of the row of `estimates` with the lowest mean."""
    errors = np.minimum(compute_log_errors(design.cost, estimates), MAX_LOG_ERROR)
    return np.asarray(errors[(errors @ design.row_weights).argmin()])
