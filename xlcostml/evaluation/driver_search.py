"""The best equations of each size, with held-out errors that repeat the search in every fold."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from xlcostml.errors import CellError, FitError
from xlcostml.evaluation.metrics import compute_adjusted_r2, compute_r2, compute_rms
from xlcostml.evaluation.validated_model import ValidationContext
from xlcostml.models.base import CostModel
from xlcostml.models.incomplete_cases import estimate_cases
from xlcostml.models.parallel import limit_blas_threads
from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.formatting import format_equation, list_coefficients
from xlcostml.models.parametric.ols import OLS
from xlcostml.models.subsets.candidates import CandidateSet, DriverSubset
from xlcostml.models.subsets.model import Subset, list_driver_names
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.log_errors import compute_log_errors
from xlcostml.preprocessing.splitters import Split
from xlcostml.tables.types import FloatArray

COUNT_PER_SIZE = 3


@dataclass(frozen=True)
class Alternative:
    """One equation of a search, with NaN for an undefined statistic. Only `typical_miss` is held out."""

    driver_names: tuple[str, ...]
    typical_miss: float
    adjusted_r2: float
    spe: float
    cp: float
    bic: float
    max_p: float
    max_vif: float
    equation: Equation
    equation_text: str


@dataclass(frozen=True)
class DriverSearch:
    """The `alternatives`, lowest BIC first, and a `description` of the search.

    `validation_error` is the reason that no alternative has a typical miss, if validation failed.
    """

    alternatives: tuple[Alternative, ...]
    description: str
    is_exact: bool
    validation_error: CellError | None


class _CaseEncoder(CostModel):
    """A model that estimates nothing, through which `estimate_cases` completes and encodes cases."""

    supports_weights = True
    mean_factor_ = 1.0

    def __init__(self, form: str) -> None:
        self.form = form

    def _fit(self, design: Design) -> None:
        pass

    def _predict(self, matrix: FloatArray) -> FloatArray:
        return np.zeros(len(matrix))


@limit_blas_threads()
def search_drivers(context: ValidationContext, parameters: Mapping[str, Any]) -> DriverSearch:
    """Search the drivers of `context` under `parameters`, those of `Subset`. Equations give the median."""
    model = Subset(**parameters)
    candidates = model.build_candidates(context.training_set)
    subsets = candidates.search(COUNT_PER_SIZE)
    validation_error = None
    try:
        misses = _compute_typical_misses(context, model, subsets)
    except CellError as error:
        misses, validation_error = [math.nan] * len(subsets), error.with_traceback(None)
    alternatives = (
        _build_alternative(model, candidates, subset, miss, context.table.cost_name)
        for subset, miss in zip(subsets, misses, strict=True)
    )
    return DriverSearch(tuple(alternatives), candidates.description, candidates.is_exact, validation_error)


def _compute_typical_misses(
    context: ValidationContext, model: Subset, subsets: Sequence[DriverSubset]
) -> list[float]:
    training_set, splits = context.training_set, context.folds.splits
    training_set.require_positive_cost("a typical miss", "score CML_SUBSET_FIT by RMSE")
    try:
        estimates = np.hstack([_predict_fold(context, model, subsets, split) for split in splits])
    except CellError as error:
        raise FitError(f"In validation: {error.reason}") from error
    row_indexes = np.concatenate([held_out for _, held_out in splits])
    weights = None if training_set.weights is None else training_set.weights[row_indexes]
    log_errors = compute_log_errors(training_set.cost[row_indexes], estimates)
    return list(np.expm1(np.average(log_errors, axis=1, weights=weights)).tolist())


def _predict_fold(
    context: ValidationContext, model: Subset, subsets: Sequence[DriverSubset], split: Split
) -> FloatArray:
    """Search the training rows of `split`, and return a row of held-out estimates for each of `subsets`.

    The first subset stands for the fold's winner of any size, and each other for the fold's subset of the
    nearest size and rank. No held-out row helps to choose the drivers that estimate it.
    """
    candidates = model.build_candidates(context.training_set.take(split[0]))
    fold_subsets, design = candidates.search(COUNT_PER_SIZE), candidates.design
    keys, fold_keys = (
        np.array([len(subset.column_indexes) * 2 * COUNT_PER_SIZE + subset.rank for subset in group])
        for group in (subsets, fold_subsets)
    )
    counterpart_indexes = np.abs(keys[:, None] - fold_keys).argmin(axis=1)
    counterpart_indexes[0] = 0
    coefficients = candidates.compute_coefficients(fold_subsets)[counterpart_indexes]
    encoder = _CaseEncoder(design.form).fit_design(design)
    matrix = estimate_cases(encoder, context.training_set.raw_drivers.take(split[1])).matrix
    predictions: FloatArray = coefficients[:, :1] + coefficients[:, 1:] @ matrix.T
    with np.errstate(over="ignore"):
        return np.exp(predictions) if design.form.is_log_space else predictions


def _build_alternative(
    model: Subset, candidates: CandidateSet, subset: DriverSubset, typical_miss: float, cost_name: str
) -> Alternative:
    design = candidates.select_design(subset)
    fit = OLS(design.form, fixed=model.fixed).fit_design(design)
    assert fit.equation_ is not None
    equation = replace(fit.equation_, training_matrix=design.matrix)
    row_count, fitted = len(design.cost), equation.evaluate(design.matrix)
    estimates = np.exp(fitted) if design.form.is_log_space else fitted
    spe = compute_rms(design.cost / estimates - 1, design.weights) if estimates.all() else math.nan
    residual_df = row_count - equation.parameter_count
    p_values = [slope.p_value for slope in list_coefficients(equation)[design.form.constant_count :]]
    return Alternative(
        list_driver_names(design),
        typical_miss,
        compute_adjusted_r2(
            compute_r2(design.target, fitted, design.weights), row_count, equation.parameter_count
        ),
        spe * math.sqrt(row_count / residual_df) if residual_df > 0 else math.nan,
        candidates.compute_cp(subset),
        candidates.compute_bic(subset),
        max((value for value in p_values if not math.isnan(value)), default=math.nan),
        candidates.compute_max_vif(subset),
        equation,
        format_equation(equation, cost_name),
    )
