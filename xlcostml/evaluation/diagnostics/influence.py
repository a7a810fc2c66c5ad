"""Least-squares diagnostics of a design's rows and terms, independent of the fitted method."""

import math
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
from scipy.special import stdtr

from xlcostml.evaluation.metrics import compute_r2, compute_rms
from xlcostml.models.parametric.ols import OLS
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.types import FloatArray

COOKS_D_THRESHOLD = 1.0


@dataclass(frozen=True, eq=False)
class OLSDiagnostics:
    """Row and term statistics. NaN marks an undefined value, as with 0 residual degrees of freedom."""

    leverage: FloatArray
    cooks_d: FloatArray
    slopes: FloatArray
    p_values: FloatArray
    # Infinite for a term that is a linear combination of the others.
    vif: FloatArray
    r2: float
    # Each group of rows is left out whole.
    loo_rmse: float


def remove_fixed_terms(training_set: TrainingSet, form: str, fixed: dict[str, float]) -> Design:
    """Return the design of `training_set` in `form` with the `fixed` terms moved into the cost."""
    model = OLS(form, fixed=fixed).fit_training_set(training_set)
    design, equation = model.design_, model.equation_
    assert equation is not None and equation.is_fixed is not None
    is_fixed = equation.is_fixed[1:-1]
    offsets = (design.matrix - design.column_means)[:, is_fixed] @ equation.slopes[is_fixed]
    return replace(
        design,
        encoding=replace(design.encoding, terms=tuple(compress(design.terms, ~is_fixed))),
        matrix=design.matrix[:, ~is_fixed],
        cost=design.cost / np.exp(offsets) if design.form.is_log_space else design.cost - offsets,
    )


def compute_ols_diagnostics(design: Design) -> OLSDiagnostics:
    """Fit weighted least squares to the standardized `design` by SVD, which allows rank deficiency."""
    root_weights = np.sqrt(design.row_weights)
    target = (design.target - design.target_mean) * root_weights
    matrix = design.standardized if design.weights is None else design.standardized * root_weights[:, None]
    row_count = len(target)
    left_vectors, singular_values, right_vectors = np.linalg.svd(matrix, full_matrices=False)
    is_nonzero = singular_values > 1e-9 * math.sqrt(row_count)
    basis = left_vectors[:, is_nonzero]
    basis_to_slopes = right_vectors[is_nonzero].T / singular_values[is_nonzero]
    is_collinear = np.square(right_vectors[is_nonzero]).sum(axis=0) < 1 - 1e-9
    parameter_count = int(is_nonzero.sum()) + 1
    residual_df = row_count - parameter_count

    residuals = target - basis @ (target @ basis)
    leverage = design.row_weights / row_count + np.square(basis).sum(axis=1)
    one_minus_leverage = np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)
    has_residual_variance = residual_df > 0 and compute_rms(residuals) > 1e-10 * compute_rms(design.target)
    variance = residuals @ residuals / residual_df if has_residual_variance else math.nan
    slopes = basis_to_slopes @ (target @ basis)
    inverse_gram_diagonal = np.square(basis_to_slopes).sum(axis=1)
    t_statistics = slopes / np.sqrt(variance * np.where(is_collinear, np.nan, inverse_gram_diagonal))
    if design.splitter.has_independent_rows:
        held_out_residuals = residuals / one_minus_leverage
    else:
        hat_factor = np.column_stack([root_weights / math.sqrt(row_count), basis])
        held_out_residuals = design.splitter.compute_held_out_residuals(hat_factor, residuals)
    return OLSDiagnostics(
        leverage=leverage,
        cooks_d=residuals**2 * leverage / (parameter_count * variance * one_minus_leverage**2),
        slopes=slopes,
        p_values=2 * stdtr(residual_df, -np.abs(t_statistics)),
        vif=np.where(is_collinear, np.inf, inverse_gram_diagonal * row_count),
        r2=compute_r2(design.target, design.target - residuals / root_weights, design.weights),
        loo_rmse=compute_rms(held_out_residuals),
    )
