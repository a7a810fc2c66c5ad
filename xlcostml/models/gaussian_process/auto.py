"""The `Auto` method: a blend of power and additive Gaussian processes with fitted hyperparameters."""

from functools import cached_property
from typing import Self

import numpy as np

from xlcostml.models.base import CostModel
from xlcostml.models.distributions import StudentT
from xlcostml.models.gaussian_process.closest_equation import fit_closest_equation
from xlcostml.models.gaussian_process.component import ProcessComponent
from xlcostml.models.gaussian_process.predictive_scale import PredictiveScale
from xlcostml.models.gaussian_process.priors import PRIORS
from xlcostml.models.gaussian_process.row_structure import RowStructure, merge_copies
from xlcostml.models.gaussian_process.scaler import InputScaler
from xlcostml.models.gaussian_process.trend import AdditiveTransform, Trend
from xlcostml.models.parallel import limit_blas_threads
from xlcostml.models.parametric.equation import Equation
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.forms import AUTO_FORM, FunctionalForm
from xlcostml.preprocessing.splitters import sample_rows_evenly
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.types import FloatArray, SummaryItem

MAX_EXACT_ROWS = 500
BLEND_WEIGHTS = np.linspace(0, 1, 21)
MIN_BLEND_WEIGHT = 0.05
# form=auto may switch to the linear form if the additive leave-one-out error is below this fraction of the
# power form's.
ADDITIVE_ERROR_RATIO = 0.5
# The limit on the additive prediction's log ratio to the power one, when blends are scored. In predictions,
# the limit is `Priors.max_log_ratio` times the odds of the additive weight, from 1 to MAX_ADDITIVE_ODDS.
MAX_SCORED_LOG_RATIO = 0.5
MAX_ADDITIVE_ODDS = 4.0
# Beyond this log error, a row is an outlier under every blend.
MAX_SCORED_ERROR = 2.0
# Local corrections above this fraction of the mean held-out error are discounted in the underlying equation.
EQUATION_OUTLIER_SCALE = 0.7
MIN_ROWS_FOR_INTERVAL = 4


class Auto(CostModel):
    """Gaussian process regression: `linear trend + local correction + Student's t noise`.

    The shrinkage of slopes and category effects, and each driver's length scale, are maximum a posteriori
    estimates. `form="auto"` fits a power and an additive component and blends them by leave-one-out error.
    Grouped rows share a random effect and are left out together; weights are relative precisions.
    `underlying_equation_` is the equation that best approximates the fitted model.
    """

    supports_weights = True
    has_calibrated_distribution = True

    predictive_scale_: PredictiveScale | None
    loo_residuals_: FloatArray

    def __init__(self, form: str = "auto", estimate: str = "median") -> None:
        self.form = form
        self.estimate = estimate

    def fit_training_set(self, training_set: TrainingSet) -> Self:
        super().fit_training_set(training_set)
        if self.is_additive_ and training_set.best_form == FunctionalForm.LINEAR:
            self.fit_design(training_set.get_design(FunctionalForm.LINEAR))
            self.mean_factor_ = 1.0
        return self

    def build_design(self, training_set: TrainingSet) -> Design:
        if self.form == AUTO_FORM:
            form = FunctionalForm.POWER if training_set.has_positive_cost else FunctionalForm.LINEAR
            return training_set.get_design(form)
        return super().build_design(training_set)

    def predict_distribution(self, matrix: FloatArray) -> StudentT | None:
        """Return the predictive distribution of an exact fit in log space, and otherwise None."""
        if (
            not self.is_log_space
            or self.primary_.approximation
            or self.sample_.splitter.group_count < MIN_ROWS_FOR_INTERVAL
        ):
            return None
        if self.predictive_scale_ is None:
            self.predictive_scale_ = PredictiveScale(self.primary_, self.sample_, self.loo_residuals_)
        return StudentT(
            self._predict(matrix), self.predictive_scale_.predict(matrix), self.predictive_scale_.df
        )

    def get_summary_items(self) -> list[SummaryItem]:
        primary, row_count = self.primary_, len(self.design_.cost)
        items: list[SummaryItem] = []
        if self.additive_ is None:
            items.append(("Blend", f"a {self.design_.form} equation, corrected by similar programs"))
        else:
            weight = self.additive_weight_
            weights_text = f"{1 - weight:.0%} a power equation and {weight:.0%} an additive one"
            items.append(("Blend", f"{weights_text}, each corrected by similar programs"))
        items.append(("Degrees of freedom of the scatter (fewer discount outliers more)", primary.noise_df))
        if primary.approximation is not None:
            approximation = (
                f"Settings come from a sample of {len(self.sample_.cost)} of the {row_count:,} rows. "
                "The equation is fitted to every row, then corrected by "
                f"{primary.approximation.tree_count} boosted trees and by similar programs within "
                f"{len(primary.approximation.centers)} clusters. Large clusters are subsampled."
            )
            items.append(("Approximation", approximation))
        return items

    @cached_property
    def underlying_equation_(self) -> Equation:  # type: ignore[override]
        """The equation closest to the fitted model. It is computed on first use, which folds skip."""
        design = self.fitted_design_
        outlier_scale = EQUATION_OUTLIER_SCALE * float(np.abs(self.loo_residuals_).mean())
        with limit_blas_threads():
            return fit_closest_equation(design, self.primary_, self._predict(design.matrix), outlier_scale)

    def _fit(self, design: Design) -> None:
        vars(self).pop("underlying_equation_", None)
        self.sample_ = distinct = merge_copies(design)
        if is_sampled := len(distinct.cost) > MAX_EXACT_ROWS:
            self.sample_ = distinct.take(sample_rows_evenly(len(distinct.cost), MAX_EXACT_ROWS))
        else:
            design = distinct
        self.fitted_design_ = design
        scaler = InputScaler.from_design(design)
        self.primary_ = ProcessComponent(self.sample_, Trend(design, scaler, PRIORS))
        if is_sampled:
            self.primary_.fit_all_rows(design)
        self.additive_: ProcessComponent | None = None
        self.predictive_scale_ = None
        self.loo_residuals_ = self.primary_.loo_residuals
        self.additive_weight_, self.is_additive_ = 0.0, False
        if self.form == AUTO_FORM and self.is_log_space and design.terms and np.ptp(design.cost):
            fitted = self.primary_.predict(self.sample_.matrix)
            transform = AdditiveTransform.from_design(
                design, scaler, fit_closest_equation(self.sample_, self.primary_, fitted)
            )
            self._fit_blend_weight(ProcessComponent(self.sample_, Trend(design, scaler, PRIORS, transform)))
        if self.additive_ is not None and is_sampled:
            self.additive_.fit_all_rows(design)

    def _predict(self, matrix: FloatArray) -> FloatArray:
        predictions = self.primary_.predict(matrix)
        if self.additive_ is None:
            return predictions
        log_ratios = _compute_log_ratio(predictions, self.additive_.predict(matrix), self.max_log_ratio_)
        return predictions + self.additive_weight_ * log_ratios

    def _fit_blend_weight(self, additive: ProcessComponent) -> None:
        """Set the weight of `additive` to its posterior mean, given each blend's leave-one-out error."""
        residuals, cost = self.primary_.loo_residuals, self.sample_.cost
        rows = RowStructure.from_design(self.sample_)
        held_out = np.log(cost) - residuals, cost - additive.loo_residuals
        log_ratios = _compute_log_ratio(*held_out, MAX_SCORED_LOG_RATIO)
        row_errors = np.abs(residuals - BLEND_WEIGHTS[:, None] * log_ratios)
        # The excess is the same under every blend, so it would only dilute the evidence.
        row_errors -= np.maximum(np.abs(residuals) - MAX_SCORED_ERROR, 0)
        errors = row_errors @ rows.shares + 1e-9
        # The prior favors the power form, which is the more common in cost data.
        posterior = (errors.min() / errors) ** (PRIORS.blend_sharpness * rows.effective_count) * (
            1.025 - BLEND_WEIGHTS
        )
        weight = float(posterior @ BLEND_WEIGHTS / posterior.sum())
        if weight >= MIN_BLEND_WEIGHT:
            self.additive_, self.additive_weight_ = additive, weight
            odds = min(max(weight / (1.001 - weight), 1), MAX_ADDITIVE_ODDS)
            self.max_log_ratio_ = PRIORS.max_log_ratio * odds
            self.loo_residuals_ = residuals - weight * _compute_log_ratio(*held_out, self.max_log_ratio_)
        self.is_additive_ = bool(errors[-1] < ADDITIVE_ERROR_RATIO * errors[0])


def _compute_log_ratio(log_predictions: FloatArray, costs: FloatArray, limit: float) -> FloatArray:
    """Return `log(costs) - log_predictions`, clipped to `limit` in absolute value."""
    log_ratios = np.log(np.fmax(costs, 1e-300)) - log_predictions
    return np.asarray(log_ratios.clip(-limit, limit))
