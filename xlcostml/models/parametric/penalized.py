"""The base class of ridge, lasso and the elastic net."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xlcostml.models.distributions import StudentT
from xlcostml.models.parameter_checks import check_boolean, check_non_negative
from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.equation_model import EquationModel
from xlcostml.models.parametric.solvers.least_squares import LeastSquares, get_redundancy_warnings
from xlcostml.models.parametric.solvers.regression import Regression
from xlcostml.models.tuning import ValidationCurve
from xlcostml.models.tuning_splits import require_rows_to_validate
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.types import FloatArray, SummaryItem

Penalties = Sequence[tuple[float, ...]]


class PenalizedModel(EquationModel):
    """Minimize `SSE/n + lambda1 * sum(b^2) + lambda2 * sum(abs(b))`, with the constant unpenalized.

    `b` holds the slopes of the drivers divided by their population SD, or the raw slopes if `scale=False`.
    `SSE` and the SDs are weighted, by row weights with mean 1. A fixed slope is not penalized.
    """

    def _select_design(self, training_set: TrainingSet) -> Design:
        design = super()._select_design(training_set)
        return (
            training_set.get_design(design.form, encodes_all_levels=False)
            if self._is_unpenalized()
            else design
        )

    def get_candidates(self, design: Design) -> Penalties:
        return self._list_candidates(self._build_regression(design))

    def compute_validation_curve(self, design: Design, values: Sequence[tuple[Any, ...]]) -> ValidationCurve:
        require_rows_to_validate(design)
        penalties = tuple(tuple(map(check_non_negative, self.tuned_parameters, value)) for value in values)
        return self._evaluate_penalties(self._build_regression(design), penalties)

    def predict_distribution(self, matrix: FloatArray) -> StudentT | None:
        return None if self.least_squares_ is None else self.least_squares_.predict_distribution(matrix)

    def get_summary_items(self) -> list[SummaryItem]:
        slopes = sorted(
            zip(self.design_.terms, self.standardized_slopes_.tolist(), strict=True),
            key=lambda pair: pair[0].sort_key,
        )
        return [(f"Standardised slope: {term.name}", slope) for term, slope in slopes if not np.isnan(slope)]

    def get_warnings(self) -> list[str]:
        return get_redundancy_warnings(self.equation_)

    def _fit(self, design: Design) -> None:
        penalty, regression = self._get_specified_penalties(), self._build_regression(design)
        if None in penalty:
            candidates = self._list_candidates(regression)
            if len(regression.free_terms) and regression.has_variation:
                self.tuning_ = self._evaluate_penalties(regression, candidates)
            penalty = candidates[self.tuning_.best_index if self.tuning_ else 0]
        self.settings_ = {
            **dict(zip(self.tuned_parameters, penalty, strict=True)),
            "scale": check_boolean("scale", self.scale),
        }
        self.least_squares_ = (
            LeastSquares.fit(design, fixed_values=regression.fixed_values) if self._is_unpenalized() else None
        )
        if self.least_squares_ is not None:
            self.equation_ = self.least_squares_.equation
        else:
            fitted = regression.unstandardize_slopes(self._fit_slopes(regression, penalty)[None])[0]
            self.equation_ = Equation(design.form, design.terms, float(fitted[0]), fitted[1:])
        self.standardized_slopes_ = self.equation_.slopes * design.column_scales

    def _evaluate_penalties(self, regression: Regression, penalties: Penalties) -> ValidationCurve:
        errors, slopes = self._cross_validate(regression, penalties)
        return ValidationCurve(
            self.tuned_parameters,
            tuple(penalties),
            errors,
            coefficient_path=regression.unstandardize_slopes(slopes),
        )

    def _get_specified_penalties(self) -> tuple[Any, ...]:
        values = {name: getattr(self, name) for name in self.tuned_parameters}
        return tuple(
            None if value is None else check_non_negative(name, value) for name, value in values.items()
        )

    def _is_unpenalized(self) -> bool:
        return all(value == 0 for value in self._get_specified_penalties())

    def _get_penalty_weights(self, regression: Regression) -> FloatArray:
        """Return the factors that convert the standardized slopes of `regression` to the penalized ones."""
        scales = regression.term_scales
        return np.ones(len(scales)) if check_boolean("scale", self.scale) else 1 / scales

    def _build_lambda1_grid(self, regression: Regression, per_decade: int) -> list[float]:
        """Return `per_decade` penalties a decade, from near-total shrinkage down to almost none."""
        weights = self._get_penalty_weights(regression)
        decades = -2 * np.log10(weights) if len(weights) else np.zeros(1)
        max_exponent, min_exponent = round(decades.max()) + 3, round(decades.min()) - 6
        exponents = np.linspace(
            max_exponent, min_exponent, min((max_exponent - min_exponent) * per_decade, 25 * per_decade) + 1
        )
        return [float(f"{value:.2g}") for value in (10**exponents).tolist()]

    def _list_candidates(self, regression: Regression) -> Penalties:
        """Return the default penalties to try on `regression`, strongest first."""
        raise NotImplementedError

    def _cross_validate(self, regression: Regression, penalties: Penalties) -> tuple[FloatArray, FloatArray]:
        """Return, for each of `penalties`, the held-out RMSE and the standardized slopes on all rows."""
        raise NotImplementedError

    def _fit_slopes(self, regression: Regression, penalty: tuple[float, ...]) -> FloatArray:
        """Return the standardized slopes fitted to `regression` with `penalty`."""
        raise NotImplementedError
