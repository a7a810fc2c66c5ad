"""A method fitted to a table, with cross-validation computed on first use."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from xlcostml.errors import CellError, FitError, InputError, NotApplicableError
from xlcostml.evaluation.cross_validation import CrossValidationResult, cross_validate
from xlcostml.evaluation.metrics import Scores, compute_scores
from xlcostml.models.base import CostModel
from xlcostml.models.case_distributions import DistributionBuilder
from xlcostml.models.distributions import PredictiveDistribution, StudentT, compute_interval_probabilities
from xlcostml.models.incomplete_cases import estimate_cases, find_case_errors
from xlcostml.models.parallel import limit_blas_threads
from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.formatting import get_reported_equation
from xlcostml.models.registry import Method
from xlcostml.preprocessing.folds import Folds, ValidationOptions, make_folds
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.preprocessing.imputation import Imputer
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.lots.reader import LotTable
from xlcostml.tables.table import Cases, DriverMatrix, Table
from xlcostml.tables.types import FloatArray, IndexArray

# One row for each case. A case that fails holds its error in every column.
CaseResults = list[list[float | CellError]]


@dataclass(frozen=True)
class ModelSpec:
    """A `method` with the constructor `parameters` that the user gave."""

    method: Method
    parameters: Mapping[str, Any] = field(default_factory=dict)

    def build_model(self) -> CostModel:
        """Return a new, unfitted model."""
        return self.method.build_model(**self.parameters)


@dataclass(frozen=True, eq=False)
class ValidationContext:
    """The training set and folds of `table` under `options`, shared by every method fitted to it."""

    table: Table
    options: ValidationOptions = field(default_factory=ValidationOptions)

    @cached_property
    def training_set(self) -> TrainingSet:
        table, history = self.table, self.table.get_history()
        return TrainingSet.from_drivers(
            history.drivers, table.cost, history.names, table.cost_name, table.metadata
        )

    @cached_property
    def folds(self) -> Folds:
        return make_folds(self.training_set.splitter, self.options)

    @cached_property
    def lot_context(self) -> "ValidationContext":
        """The context of a learning curve: this one, or that of `table.lots` with the same rows and folds."""
        lots = self.table.lots
        if isinstance(self.table, LotTable):
            return self
        if isinstance(lots, CellError):
            raise lots.copy()
        if lots is None:
            raise InputError("A learning curve needs a table of lots. Use CML_LEARN or CML_LEARN_FIT.")
        return _PairedLotContext(lots, self.options, self)


@dataclass(frozen=True, eq=False)
class _PairedLotContext(ValidationContext):
    """The lots of `parent`. Its row order and groups decide the folds, so they are kept."""

    parent: ValidationContext | None = None

    @cached_property
    def training_set(self) -> TrainingSet:
        assert self.parent is not None
        training_set, history = self.parent.training_set, self.table.get_history()
        drivers = history.drivers.take(training_set.source_rows)
        column_order = tuple(range(len(drivers.columns)))
        return replace(training_set, drivers=drivers, imputer=Imputer(drivers), column_order=column_order)


class ValidatedModel:
    """The model of `spec`, fitted to every training row of `context`."""

    # False for a published equation, which has no training rows.
    has_history = True

    def __init__(self, context: ValidationContext, spec: ModelSpec) -> None:
        if spec.method.reads_lots:
            context = context.lot_context
            if isinstance(context.table, LotTable) and context.table.basis:
                spec = replace(spec, parameters={**spec.parameters, "basis": context.table.basis})
        self.context = context
        self.spec = spec
        with limit_blas_threads():
            self.model = spec.build_model().fit_training_set(context.training_set)
        # Set by `held_out`, or by a comparison, which validates all its methods together.
        self.validation_result: CrossValidationResult | CellError | None = None

    @property
    def table(self) -> Table:
        return self.context.table

    @property
    def training_set(self) -> TrainingSet:
        self.require_history()
        return self.context.training_set

    @cached_property
    def fitted_values(self) -> FloatArray:
        """The estimates for the training rows, in canonical order."""
        return self.model.predict_matrix(self.model.design_.matrix)

    @cached_property
    def training_scores(self) -> Scores:
        return compute_scores(self.training_set.cost, self.fitted_values, self.training_set.weights)

    @cached_property
    def training_split_result(self) -> tuple[Scores, Equation | None]:
        """Under a test split: the scores and the equation of a fit that excludes the test rows."""
        [(training_indexes, _)] = self.context.folds.splits
        subset = self.training_set.take(training_indexes)
        model = self.spec.build_model().fit_training_set(subset)
        scores = compute_scores(subset.cost, model.predict_drivers(subset.drivers), subset.weights)
        return scores, get_reported_equation(model)

    @property
    def held_out(self) -> CrossValidationResult:
        """The cross-validation result. A failure is cached, and raised on every access."""
        if self.validation_result is None:
            [self.validation_result] = cross_validate(
                [self.spec.build_model], self.training_set, self.context.folds
            )
        if isinstance(self.validation_result, CellError):
            raise self.validation_result.with_traceback(None)
        return self.validation_result

    def require_history(self) -> None:
        """Raise NotApplicableError if the model was not fitted to past programs."""
        if not self.has_history:
            raise NotApplicableError(
                "This needs past programs, but a published equation has none. Use CML_SCORE with test_data "
                "to test it on yours, or fit a model to them."
            )

    def select_own_cases(self, cases: Cases) -> Cases:
        """Return `cases` with the drivers of `table`. In a comparison, a learning curve has its own."""
        return cases.lots if cases.lots is not None and self.spec.method.reads_lots else cases

    def predict(self, cases: Cases) -> list[float | CellError]:
        """Return the estimate, or the error, of each of `cases`."""
        return [row[0] for row in self.predict_rows(cases)]

    def predict_rows(self, cases: Cases) -> CaseResults:
        """Return the estimates of `cases` as one column."""
        valid_indexes, _, estimates, errors = self._estimate_cases(cases)
        return _expand_to_cases(cases, valid_indexes, estimates[:, None], errors)

    def predict_case_distribution(
        self, cases: Cases
    ) -> tuple[IndexArray, PredictiveDistribution, dict[int, CellError]]:
        """Return the indexes of the valid `cases`, their cost distribution, and the other cases' errors.

        The distribution holds all of their uncertainty. It is independent of `estimate`, which only selects
        the point to report. If no case is valid, it has no rows.
        """
        if self.model.estimate != "median":
            return self._median_model.predict_case_distribution(cases)
        if self._rejects_nonpositive:
            valid_indexes, drivers, _, errors = self._estimate_cases(cases)
        else:
            valid_indexes, drivers, errors = self._select_valid_cases(cases)
        if not len(valid_indexes):
            return valid_indexes, StudentT(np.empty(0), np.empty(0), 1), errors
        return valid_indexes, self._distribution_builder.predict_distribution(drivers), errors

    def predict_percentiles(self, cases: Cases, probabilities: FloatArray) -> CaseResults:
        """Return one row for each of `cases`, with one column for each of `probabilities`."""
        valid_indexes, distribution, errors = self.predict_case_distribution(cases)
        return _expand_to_cases(cases, valid_indexes, distribution.ppf(probabilities), errors)

    def predict_intervals(self, cases: Cases, level: float = 0.8) -> CaseResults:
        """Return the low and high bounds of the prediction interval of `cases`, with coverage `level`."""
        return self.predict_percentiles(cases, compute_interval_probabilities(level))

    def predict_with_intervals(self, cases: Cases) -> CaseResults:
        """Return the estimate, low and high of `cases`. If there is no interval, only the bounds fail."""
        try:
            intervals = self.predict_intervals(cases)
        except CellError as error:
            intervals = [[error, error]] * len(cases)
        return [row + bounds for row, bounds in zip(self.predict_rows(cases), intervals, strict=True)]

    def encode_cases(self, cases: Cases) -> tuple[IndexArray, FloatArray, dict[int, CellError]]:
        """Return the indexes of the `cases` with valid drivers, their design matrix, and the others' errors.

        Blanks are imputed. The indicators of a blank category hold the probabilities of its levels.
        """
        valid_indexes, drivers, errors = self._select_valid_cases(cases)
        return valid_indexes, estimate_cases(self.model, drivers).matrix, errors

    def _select_valid_cases(self, cases: Cases) -> tuple[IndexArray, DriverMatrix, dict[int, CellError]]:
        cases = self.select_own_cases(cases)
        drivers, errors = cases.drivers, cases.errors
        if cases.driver_errors:
            errors = cases.restrict_errors(self.model.get_used_column_indexes()).errors
            drivers = replace(drivers, values=drivers.values.copy())
            for row_index, cell_errors in cases.driver_errors.items():
                drivers.values[row_index, list(cell_errors)] = np.nan
        errors = find_case_errors(self.model, drivers, cases.names) | errors
        if not errors:
            return np.arange(len(cases)), drivers, errors
        valid_indexes = np.delete(np.arange(len(cases)), list(errors))
        return valid_indexes, drivers.take(valid_indexes), errors

    def _estimate_cases(
        self, cases: Cases
    ) -> tuple[IndexArray, DriverMatrix, FloatArray, dict[int, CellError]]:
        """Extend `_select_valid_cases` with the estimates, and with an error for each impossible one."""
        valid_indexes, drivers, errors = self._select_valid_cases(cases)
        estimates = self.model.predict_drivers(drivers)
        if not self._rejects_nonpositive:
            return valid_indexes, drivers, estimates, errors
        is_rejected = estimates <= 0
        if cases is self.table.rows:
            is_rejected &= ~np.isin(valid_indexes, self.table.history_indexes)
        if not is_rejected.any():
            return valid_indexes, drivers, estimates, errors
        for index, estimate in zip(valid_indexes[is_rejected].tolist(), estimates[is_rejected], strict=True):
            errors[index] = FitError(
                f"{cases.names[index]}: the {self.model.design_.form} form estimates {estimate:.4g}, but "
                "every past cost is above zero. Use form=power."
            )
        kept = np.flatnonzero(~is_rejected)
        return valid_indexes[kept], drivers.take(kept), estimates[kept], errors

    @property
    def _allows_negative(self) -> bool:
        """Whether the user wrote the linear form, and so gets its textbook values."""
        return self.spec.parameters.get("form") == FunctionalForm.LINEAR

    @cached_property
    def _rejects_nonpositive(self) -> bool:
        return self.training_set.has_positive_cost and not (self._allows_negative or self.model.is_log_space)

    @cached_property
    def _distribution_builder(self) -> DistributionBuilder:
        return DistributionBuilder(
            self.model, self.training_set, lambda: self.held_out, self._allows_negative
        )

    @cached_property
    def _median_model(self) -> "ValidatedModel":
        parameters = {**self.spec.parameters, "estimate": "median"}
        return ValidatedModel(self.context, replace(self.spec, parameters=parameters))


def _expand_to_cases(
    cases: Cases, valid_indexes: IndexArray, values: FloatArray, errors: dict[int, CellError]
) -> CaseResults:
    """Merge `values`, one row for each of `valid_indexes`, with `errors` into one row for each case."""
    column_count = values.shape[1]
    expanded = np.zeros((len(cases), column_count))
    expanded[valid_indexes] = values
    results: list[Any] = expanded.tolist()
    if not math.isfinite(values.sum()):
        for index in valid_indexes[~np.isfinite(values).all(axis=1)].tolist():
            reason = "is so far from the history that its estimate is not a number. Check its drivers' units."
            results[index] = [FitError(f"{cases.names[index]} {reason}")] * column_count
    for index, error in errors.items():
        results[index] = [error] * column_count
    return results
