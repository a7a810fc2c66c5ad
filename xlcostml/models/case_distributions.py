"""The whole uncertainty of new cases, as one distribution, for every method and every interface."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from xlcostml.models.base import CostModel
from xlcostml.models.distributions import (
    LogStudentT,
    NonNegativeDistribution,
    PredictiveDistribution,
    StudentT,
    WidenedDistribution,
)
from xlcostml.models.empirical_errors import EmpiricalErrorDistribution
from xlcostml.models.extrapolation import EstimabilityError, ExtrapolationError
from xlcostml.models.grouped_errors import GroupCorrection
from xlcostml.models.incomplete_cases import estimate_cases
from xlcostml.models.out_of_fold import OutOfFoldPredictions
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.table import DriverMatrix
from xlcostml.tables.types import BoolArray, FloatArray

# The variance that a new level adds beyond that of the known levels, relative to the error variance.
NEW_LEVEL_VARIANCE = 0.3


@dataclass(frozen=True, eq=False)
class DistributionBuilder:
    """Builds predictive distributions around `model`, a fit of the median to `training_set`.

    `get_held_out` is called only if the method has no exact distribution. `allows_negative` keeps an exact
    distribution's quantiles below 0, although every past cost is positive.
    """

    model: CostModel
    training_set: TrainingSet
    get_held_out: Callable[[], OutOfFoldPredictions]
    allows_negative: bool

    def predict_distribution(self, drivers: DriverMatrix) -> PredictiveDistribution:
        """Return the cost distribution of `drivers`, for which `find_case_errors` must find no error."""
        model = self.model
        cases = estimate_cases(model, drivers)
        variances = np.tile(cases.variances, (2, 1))
        exact = self._predict_exact(cases.matrix)
        weights = self._get_case_weights(drivers)
        if exact is not None and model.equation_ is not None and (weights != 1).any():
            exact, weights = self._apply_case_weights(exact, weights), np.ones(len(weights))
        distribution: PredictiveDistribution
        if exact is None:
            distribution = self._errors.predict_distribution(cases.matrix, cases.estimates)
        else:
            if cases.variances.any():
                average = np.log(cases.estimates) if model.is_log_space else cases.estimates
                exact = replace(exact, location=np.where(cases.variances > 0, average, exact.location))
            distribution = LogStudentT(exact) if model.is_log_space else exact
        if exact is None or not (model.has_calibrated_distribution or model.has_textbook_distribution):
            variances += self._extrapolation.compute_variances(cases, model.is_log_space)
        # A least squares fit is estimable unless it dropped a term.
        is_estimable = model.equation_ is not None and not np.isnan(model.equation_.slopes).any()
        if exact is None or not is_estimable:
            variances += self._estimability.compute_variances(cases.matrix * self._is_free)
        # Without a scatter of its own to divide, a distribution only widens for a case of low weight.
        shares = np.maximum(1 / weights - 1, 0) + NEW_LEVEL_VARIANCE * self._find_shrunk_new_levels(drivers)
        if shares.any():
            with np.errstate(all="ignore"):
                variances += np.where(shares > 0, shares * self._compute_variances(distribution), 0.0)
        if variances.any():
            lower_sds, upper_sds = np.sqrt(variances)
            distribution = WidenedDistribution(distribution, lower_sds, upper_sds, model.is_log_space)
        if model.is_log_space or self.training_set.cost[0] < 0:
            return distribution
        if exact is not None and (self.allows_negative or not self.training_set.has_positive_cost):
            return distribution
        return NonNegativeDistribution(distribution)

    def _get_case_weights(self, drivers: DriverMatrix) -> FloatArray:
        """Return each case's weight relative to the history's mean, or 1 if it has none."""
        if drivers.weights is None or self.training_set.metadata.weights is None:
            return np.ones(len(drivers))
        return np.where(drivers.weights > 0, drivers.weights / self.training_set.metadata.weights.mean(), 1.0)

    def _apply_case_weights(self, distribution: StudentT, weights: FloatArray) -> StudentT:
        """Divide the scatter's part of the variance of `distribution` by `weights`."""
        design, variances = self.model.design_, distribution.scale**2
        residuals = design.target - self.model.predict_transformed(design.matrix)
        equation = self.model.equation_
        residual_df = len(residuals) - (equation.parameter_count if equation else 0)
        scatter = np.minimum(design.row_weights @ residuals**2 / max(residual_df, 1), variances)
        return replace(distribution, scale=np.sqrt(variances + scatter * (1 / weights - 1)))

    def _find_shrunk_new_levels(self, drivers: DriverMatrix) -> BoolArray:
        """Return a mask of the cases with a new level, if the model shrinks the known levels' effects."""
        if drivers.is_new_level is None or not self.model.encodes_all_levels:
            return np.zeros(len(drivers), bool)
        is_used = np.isin(np.arange(len(drivers.columns)), list(self.model.get_used_column_indexes()))
        return np.asarray((drivers.is_new_level & is_used).any(axis=1))

    def _compute_variances(self, distribution: PredictiveDistribution) -> FloatArray:
        """Return the variance of the target, from the central 68% of `distribution`."""
        bounds = distribution.ppf(ndtr(np.array([-1.0, 1.0])))
        return np.asarray(np.ptp(np.log(bounds) if self.model.is_log_space else bounds, axis=1) ** 2 / 4)

    def _predict_exact(self, matrix: FloatArray) -> StudentT | None:
        """Return the method's own distribution of the target, corrected for copies and groups."""
        distribution = self.model.predict_distribution(matrix)
        if (
            distribution is None
            or self.model.has_calibrated_distribution
            or self.model.design_.splitter.has_independent_rows
        ):
            return distribution
        distinct = self._distinct_model.predict_distribution(matrix)
        if distinct is None:
            return None
        distribution = replace(distinct, location=distribution.location)
        if self._distinct_model.design_.splitter.has_independent_rows:
            return distribution
        correction = self._group_correction
        return None if correction is None else correction.apply(distribution, matrix * self._is_free)

    @cached_property
    def _is_free(self) -> BoolArray:
        """A mask of the terms whose coefficients are estimated, not fixed by the user."""
        equation = self.model.equation_
        if equation is None or equation.is_fixed is None:
            return np.ones(len(self.model.design_.terms), bool)
        return ~equation.is_fixed[1:-1]

    def _remove_fixed_terms(self, design: Design) -> Design:
        """Return `design` with the fixed terms zeroed, and their contribution taken out of the cost."""
        if self.model.equation_ is None or self._is_free.all():
            return design
        offset = design.matrix[:, ~self._is_free] @ self.model.equation_.slopes[~self._is_free]
        cost = design.cost * np.exp(-offset) if design.form.is_log_space else design.cost - offset
        return replace(design, matrix=design.matrix * self._is_free, cost=cost)

    @cached_property
    def _distinct_model(self) -> CostModel:
        design = self.model.design_
        if len(design.distinct_row_indexes) == len(design.cost):
            return self.model
        return self.model.clone_with_params().fit_design(design.take(design.distinct_row_indexes))

    @cached_property
    def _group_correction(self) -> GroupCorrection | None:
        return GroupCorrection.fit(self._remove_fixed_terms(self._distinct_model.design_))

    @cached_property
    def _errors(self) -> EmpiricalErrorDistribution:
        return EmpiricalErrorDistribution.from_held_out(self.model.design_, self.get_held_out())

    @cached_property
    def _extrapolation(self) -> ExtrapolationError:
        return ExtrapolationError(self.training_set)

    @cached_property
    def _estimability(self) -> EstimabilityError:
        return EstimabilityError(self._remove_fixed_terms(self.model.design_))
