"""The baselines of a comparison: the average cost, and the best single driver."""

from itertools import groupby

import numpy as np

from xlcostml.errors import NotApplicableError
from xlcostml.models.parametric.ols import OLS
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.types import FloatArray, IndexArray

# A smaller share of the weight or of a driver's variance is rounding error.
MIN_FRACTION = 1e-9


class Baseline(OLS):
    """Least squares on a subset of the drivers. It takes no `fixed`, which may name the other drivers."""

    def __init__(self, form: str = "linear", space: str = "log", estimate: str = "median") -> None:
        super().__init__(form, space, estimate)


class Average(Baseline):
    """The mean cost, ignoring drivers: geometric unless `form` is linear or a cost is not positive."""

    def build_design(self, training_set: TrainingSet) -> Design:
        is_geometric = training_set.has_positive_cost and self.form != FunctionalForm.LINEAR
        form = FunctionalForm.POWER if is_geometric else FunctionalForm.LINEAR
        return training_set.select_columns().get_design(form)


class SingleDriver(Baseline):
    """Least squares on the one driver with the lowest leave-one-group-out error."""

    def build_design(self, training_set: TrainingSet) -> Design:
        column_index = find_best_single_driver(training_set, super().build_design(training_set))
        return super().build_design(training_set.select_columns(column_index))


def find_best_single_driver(training_set: TrainingSet, design: Design) -> int:
    """Return the index of the column of `training_set` that alone best predicts the target of `design`."""
    errors = compute_single_driver_errors(training_set, design)
    if not errors:
        raise NotApplicableError("No driver varies, so there is no single driver to choose.")
    min_error = min(errors.values())
    return next(column_index for column_index, error in errors.items() if error <= min_error * (1 + 1e-9))


def compute_single_driver_errors(training_set: TrainingSet, design: Design) -> dict[int, float]:
    """Return, by column of `training_set`, each driver's leave-one-group-out RMSE on `design`."""
    centered = design.target - design.target_mean
    errors: dict[int, float] = {}
    for column_index, run in groupby(enumerate(design.terms), key=lambda entry: entry[1].column_index):
        if column_index not in training_set.column_order:
            continue
        term_index, term = next(run)
        if term.level_index is None:
            predictions = _predict_held_out_line(design, design.standardized[:, term_index], centered)
        else:
            levels = training_set.drivers.values[:, column_index].astype(np.intp)
            predictions = _predict_held_out_level_means(design, levels, centered)
        errors[column_index] = float(
            np.sqrt(design.row_weights @ (centered - predictions) ** 2 / len(centered))
        )
    return errors


def _predict_held_out_line(design: Design, column: FloatArray, centered: FloatArray) -> FloatArray:
    """Predict each row's `centered` target from a regression on the standardized `column` in other groups."""
    weights = design.row_weights
    weighted = weights * column
    moments = (weights, weighted, weights * centered, weighted * column, weighted * centered)
    count, x_sum, y_sum, xx_sum, xy_sum = (_sum_other_groups(design, values) for values in moments)
    count = np.maximum(count, 1e-300)
    variation = xx_sum - x_sum**2 / count
    is_estimable = variation > MIN_FRACTION * len(column)
    slopes = (xy_sum - x_sum * y_sum / count) / np.where(is_estimable, variation, 1)
    # A row that no other group can predict gets the mean, which is 0.
    return np.where(is_estimable, (y_sum - slopes * x_sum) / count + slopes * column, 0.0)


def _predict_held_out_level_means(design: Design, levels: IndexArray, centered: FloatArray) -> FloatArray:
    """Predict each row's `centered` target as the mean of its entry of `levels` in other groups, else 0."""
    cells = np.arange(len(levels))
    if not design.splitter.has_independent_rows:
        cells = np.unique(design.splitter.group_codes * (levels.max() + 1) + levels, return_inverse=True)[1]
    count, total = (
        np.bincount(levels, values)[levels] - np.bincount(cells, values)[cells]
        for values in (design.row_weights, design.row_weights * centered)
    )
    return np.asarray(np.divide(total, count, out=np.zeros(len(levels)), where=count > MIN_FRACTION))


def _sum_other_groups(design: Design, values: FloatArray) -> FloatArray:
    """Return, for each row of `design`, the sum of `values` outside its group."""
    if design.splitter.has_independent_rows:
        return np.asarray(values.sum() - values)
    codes = design.splitter.group_codes
    return np.asarray(values.sum() - np.bincount(codes, values)[codes])
