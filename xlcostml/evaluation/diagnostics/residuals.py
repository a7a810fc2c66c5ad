"""Residuals, influence and outlier flags for each training row."""

import math
from dataclasses import dataclass

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.diagnostics.influence import (
    COOKS_D_THRESHOLD,
    compute_ols_diagnostics,
    remove_fixed_terms,
)
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.models.learning.model import LearningCurve
from xlcostml.tables.types import BoolArray, FloatArray

# In robust standard deviations, which are MAD_TO_SD times the median absolute deviation.
OUTLIER_Z_THRESHOLD = 3
MAD_TO_SD = 1.4826


@dataclass(frozen=True, eq=False)
class Residuals:
    """One element for each past program, in sheet order. NaN marks a value that is undefined for a row."""

    names: tuple[str, ...]
    actual: FloatArray
    fitted: FloatArray
    held_out: FloatArray
    leverage: FloatArray
    cooks_d: FloatArray
    is_outlier: BoolArray

    @property
    def is_influential(self) -> BoolArray:
        """Whether each row's Cook's D exceeds `COOKS_D_THRESHOLD`."""
        return self.cooks_d > COOKS_D_THRESHOLD

    def compute_percent_errors(self, estimates: FloatArray) -> FloatArray:
        """Return `(actual - estimates) / estimates`, which is positive for an underestimate."""
        return self.actual / np.where(estimates == 0, np.nan, estimates) - 1


def compute_residuals(fit: ValidatedModel) -> Residuals:
    """Compute the residuals of `fit`. Outliers are flagged on held-out errors where these exist."""
    training_set = fit.training_set
    try:
        held_out = fit.held_out.average_by_row(fit.held_out.estimates, len(training_set))
    except CellError:
        held_out = np.full(len(training_set), math.nan)
    design, fixed = fit.model.design_, fit.spec.parameters.get("fixed")
    if isinstance(fit.model, LearningCurve):
        design = fit.model.build_linearized_design()
    elif fixed and not design.form.has_scale_factor:
        design = remove_fixed_terms(training_set, design.form, fixed)
    diagnostics = compute_ols_diagnostics(design)
    actual, fitted, held_out, leverage, cooks_d = map(
        training_set.to_source_order,
        (training_set.cost, fit.fitted_values, held_out, diagnostics.leverage, diagnostics.cooks_d),
    )
    is_outlier = _find_outliers(
        actual, np.where(np.isnan(held_out), fitted, held_out), fit.model.is_log_space
    )
    return Residuals(training_set.source_names, actual, fitted, held_out, leverage, cooks_d, is_outlier)


def _find_outliers(actual: FloatArray, estimates: FloatArray, is_log_space: bool) -> BoolArray:
    """Flag the errors of `estimates` against `actual` whose robust z-score exceeds the threshold.

    The scale is the median absolute deviation, which an outlier cannot inflate.
    """
    errors = np.log(actual / np.maximum(estimates, actual * 1e-6)) if is_log_space else actual - estimates
    absolute_deviations = np.abs(errors - np.median(errors))
    rounding_tolerance = 1e-9 * (1 if is_log_space else np.abs(actual).max())
    threshold = OUTLIER_Z_THRESHOLD * MAD_TO_SD * float(np.median(absolute_deviations))
    return np.asarray(absolute_deviations > max(threshold, rounding_tolerance))
