"""The base class of every method: form handling, fitting, prediction and tuning."""

import inspect
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from xlcostml.errors import CellError, InputError, NotApplicableError
from xlcostml.models.distributions import StudentT
from xlcostml.models.incomplete_cases import estimate_cases
from xlcostml.models.parametric.equation import Equation
from xlcostml.models.tuning import ValidationCurve
from xlcostml.models.tuning_splits import get_inner_splits
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.encoding import Term
from xlcostml.preprocessing.forms import AUTO_FORM, FunctionalForm
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.table import DriverMatrix
from xlcostml.tables.types import FloatArray, SummaryItem


class CostModel:
    """A method implements `_fit` and, unless it sets `equation_`, `_predict`, both on encoded columns.

    Each constructor takes `form`, and `estimate` if the method can be fitted in logs. Its other
    parameters are the method's worksheet options, and None selects a value from the data.
    """

    supported_forms: ClassVar[tuple[str, ...]] = (FunctionalForm.LINEAR, FunctionalForm.POWER, AUTO_FORM)
    # False omits a reference level from each category, as an unpenalized equation requires.
    encodes_all_levels: ClassVar[bool] = True
    # The parameters that each candidate sets, in `compute_validation_curve` and CML_TUNE.
    tuned_parameters: ClassVar[tuple[str, ...]] = ()
    # Whether `_fit` and tuning use `design.weights`. If not, a weighted design is refused.
    supports_weights: ClassVar[bool] = False
    # Whether `predict_distribution` itself allows for groups and for extrapolation.
    has_calibrated_distribution: ClassVar[bool] = False
    # Whether `predict_distribution` is that of least squares, which is never widened for independent rows.
    has_textbook_distribution: ClassVar[bool] = True

    form: str
    estimate: str = "median"
    scale: bool = True
    # Set only if the method's registry entry has `has_underlying_equation`.
    underlying_equation_: Equation

    def clone_with_params(self, **overrides: Any) -> Self:
        """Return an unfitted model with the same parameters, except for `overrides`."""
        model_class = type(self)
        parameters = {name: getattr(self, name) for name in inspect.signature(model_class).parameters}
        return model_class(**parameters | overrides)

    @property
    def requires_positive_cost(self) -> bool:
        """Whether fitting fails on a cost of zero or less."""
        return False

    @property
    def estimates_mean(self) -> bool:
        """Whether the loss already yields the mean cost, so that `estimate` has nothing to correct."""
        return False

    def fit_training_set(self, training_set: TrainingSet) -> Self:
        """Encode and fit `training_set`, including any retransformation from the median to the mean."""
        self.fit_design(self.build_design(training_set))
        self.mean_factor_ = 1.0
        if self.estimate != "median" and self.is_log_space:
            self.mean_factor_ = self._compute_mean_factor(self.design_)
        return self

    def fit_and_predict(self, training_set: TrainingSet, drivers: DriverMatrix) -> FloatArray:
        """Return the estimates for `drivers` of a fit to `training_set`, which the caller then discards."""
        return self.fit_training_set(training_set).predict_drivers(drivers)

    def build_design(self, training_set: TrainingSet) -> Design:
        """Return the design of `training_set` for this model's `form`."""
        if self.form not in self.supported_forms:
            raise InputError(
                f"This method has no {self.form} form. Use one of {', '.join(self.supported_forms)}."
            )
        form = training_set.best_form if self.form == AUTO_FORM else self.form
        return training_set.get_design(form, self.encodes_all_levels)

    def fit_design(self, design: Design) -> Self:
        """Fit the target of `design`, without retransformation."""
        if design.weights is not None and not self.supports_weights:
            raise NotApplicableError(
                f"{type(self).__name__} cannot use row weights. Remove weights=, or use OLS or AUTO."
            )
        self.design_ = design
        self.equation_: Equation | None = None
        self.tuning_: ValidationCurve | None = None
        # The effective parameter values by name, whether given or tuned.
        self.settings_: dict[str, Any] = {}
        self._fit(design)
        return self

    @property
    def is_log_space(self) -> bool:
        """Whether `_predict` returns log cost."""
        return self.design_.form.is_log_space

    def predict_drivers(self, drivers: DriverMatrix) -> FloatArray:
        """Return estimates in cost units for the unencoded `drivers`, averaging over their blanks."""
        return estimate_cases(self, drivers).estimates

    def predict_matrix(self, matrix: FloatArray) -> FloatArray:
        """Return estimates in cost units for the encoded cases in `matrix`."""
        with np.errstate(over="ignore", invalid="ignore"):
            predictions = self._predict(matrix)
            return np.exp(predictions) * self.mean_factor_ if self.is_log_space else predictions

    def predict_transformed(self, matrix: FloatArray) -> FloatArray:
        """Return estimates on the target's scale for the encoded cases in `matrix`."""
        return self._predict(matrix)

    def predict_distribution(self, matrix: FloatArray) -> StudentT | None:
        """Return the exact distribution of the target for `matrix`, or None if the method has none."""
        return None

    def get_candidates(self, design: Design) -> Sequence[tuple[Any, ...]]:
        """Return the default values of `tuned_parameters` to try on `design`, simplest model first."""
        return ()

    def compute_validation_curve(self, design: Design, values: Sequence[tuple[Any, ...]]) -> ValidationCurve:
        """Return the held-out error on `design` of each candidate in `values`, by refitting."""
        errors = np.full(len(values), np.inf)
        for index, value in enumerate(values):
            candidate = self.clone_with_params(**dict(zip(self.tuned_parameters, value, strict=True)))
            try:
                residuals = candidate.compute_held_out_residuals(design)
                errors[index] = np.sqrt(np.average(residuals**2, weights=design.weights))
            except CellError as error:
                if error.code != "#NUM!":
                    raise
        return ValidationCurve(self.tuned_parameters, tuple(values), errors)

    def compute_held_out_residuals(self, design: Design) -> FloatArray:
        """Return the residual of each row of `design`, from a fit to the other inner folds."""
        residuals = design.target.copy()
        for training_indexes, held_out_indexes in get_inner_splits(design):
            model = self.clone_with_params().fit_design(design.take(training_indexes))
            residuals[held_out_indexes] -= model._predict(design.matrix[held_out_indexes])
        return residuals

    def get_used_terms(self) -> Sequence[Term]:
        """Return the terms that can change an estimate. Only their drivers can refuse or caution a case."""
        if self.equation_ is None:
            return self.design_.terms
        slopes = zip(self.equation_.terms, self.equation_.slopes, strict=True)
        return [term for term, slope in slopes if slope != 0]

    def get_used_column_indexes(self) -> set[int]:
        """Return the table's column index of each driver in `get_used_terms`."""
        return {term.column_index for term in self.get_used_terms()}

    def get_summary_items(self) -> list[SummaryItem]:
        """Return the summary rows that are specific to this method."""
        return []

    def get_warnings(self) -> list[str]:
        """Return the warnings about this fit that are specific to this method."""
        return []

    def _fit(self, design: Design) -> None:
        raise NotImplementedError

    def _predict(self, matrix: FloatArray) -> FloatArray:
        if self.equation_ is None:
            raise NotImplementedError
        return self.equation_.evaluate(matrix)

    def _compute_mean_factor(self, design: Design) -> float:
        """Return Duan's smearing factor. A flexible method overfits, so it uses held-out residuals."""
        if self.estimate not in ("mean", "duan"):
            raise InputError(f"This method has no estimate={self.estimate}. Use median or mean.")
        if self.equation_ is None:
            residuals = self.compute_held_out_residuals(design)
        else:
            residuals = design.target - self._predict(design.matrix)
        return float(np.average(np.exp(residuals), weights=design.weights))
