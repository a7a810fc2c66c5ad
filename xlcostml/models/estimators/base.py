"""The scikit-learn interface that every estimator shares."""

from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from xlcostml.errors import CellError, InputError
from xlcostml.models.base import CostModel
from xlcostml.models.case_distributions import DistributionBuilder
from xlcostml.models.distributions import compute_interval_probabilities
from xlcostml.models.estimators.row_arguments import read_row_metadata
from xlcostml.models.incomplete_cases import find_case_errors
from xlcostml.models.out_of_fold import OutOfFoldPredictions, predict_out_of_fold
from xlcostml.models.parallel import limit_blas_threads
from xlcostml.models.parameter_checks import check_choice, check_probability
from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.formatting import get_reported_equation
from xlcostml.preprocessing.folds import ValidationOptions, make_folds
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.dataframes import is_dataframe, read_case_drivers, read_training_drivers
from xlcostml.tables.names import format_quoted
from xlcostml.tables.table import DriverMatrix
from xlcostml.tables.types import FloatArray


class Estimator(RegressorMixin, BaseEstimator, CostModel):
    """A scikit-learn regressor with prediction intervals. `X` is a 2-D array of numbers or a DataFrame."""

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        missing: Literal["error", "impute"] = "error",
    ) -> Self:
        """Fit the costs `y` to the drivers `X`. A DataFrame's columns are read as worksheet columns are.

        `sample_weight` holds relative row weights, where 0 leaves a row out. Rows with the same label in
        `groups` are held out together, in tuning and for intervals; "none" turns automatic grouping off.
        With `time`, the errors behind an interval come from earlier rows only. `missing="impute"` accepts
        NaN and unknown categories, here and in later cases.
        """
        check_choice("missing", missing, ("error", "impute"))
        # A failed fit must not leave the previous one usable with the new columns.
        self.__dict__.pop("_training_set", None)
        if is_dataframe(X):
            validate_data(self, X, y, skip_check_array=True)
            y = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)
            check_consistent_length(X, y)
        else:
            finiteness = _get_finiteness(missing == "impute")
            X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True, ensure_all_finite=finiteness)
        metadata = read_row_metadata(len(y), sample_weight, groups, time)
        if metadata.weights is not None and not metadata.weights.all():
            kept = np.flatnonzero(metadata.weights)
            X, y, metadata = X.take(kept, axis=0), y[kept], metadata.take(kept)
        drivers, self.schema_ = read_training_drivers(X, missing)
        with limit_blas_threads():
            training_set = TrainingSet.from_drivers(drivers, y.astype(np.float64), metadata=metadata)
            self.fit_training_set(training_set)
        self.grouping_note_ = training_set.grouping_note
        self._distribution_builder: DistributionBuilder | None = None
        self._training_set = training_set
        return self

    def predict(self, X: Any) -> FloatArray:
        """Return the estimated cost of each row of `X`."""
        drivers = self._read_cases(X)
        with limit_blas_threads():
            return self.predict_drivers(drivers)

    def predict_interval(self, X: Any, level: float = 0.8) -> FloatArray:
        """Return the prediction interval of each row of `X`, as columns of low and high, like CML_INTERVAL.

        `level` is the probability that the interval contains the actual cost. A method without an exact
        distribution is cross-validated on the first call.
        """
        probabilities = compute_interval_probabilities(check_probability("level", level))
        drivers = self._read_cases(X)
        with limit_blas_threads():
            if self._distribution_builder is None:
                self._distribution_builder = self._make_distribution_builder()
            return self._distribution_builder.predict_distribution(drivers).ppf(probabilities)

    def __sklearn_is_fitted__(self) -> bool:
        return "_training_set" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.requires_positive_cost
        return tags

    def _read_cases(self, X: Any) -> DriverMatrix:
        """Return the drivers of `X`, or raise the error of its first invalid row."""
        check_is_fitted(self)
        if is_dataframe(X):
            validate_data(self, X, skip_check_array=True, reset=False)
        elif categories := [driver.name for driver in self.schema_.columns if driver.kind == "category"]:
            raise InputError(
                f"X is of type {type(X).__name__}, but the driver {format_quoted(categories[0])} is a "
                "category. Pass a DataFrame."
            )
        else:
            finiteness = _get_finiteness(self.schema_.imputes_missing)
            X = validate_data(self, X, dtype=np.float64, reset=False, ensure_all_finite=finiteness)
        drivers = read_case_drivers(X, self.schema_)
        names = [f"Row {index + 1}" for index in range(len(drivers))]
        for error in find_case_errors(self, drivers, names).values():
            raise error
        return drivers

    def _make_distribution_builder(self) -> DistributionBuilder:
        # A correction to the mean must not shift an interval.
        model, training_set = self, self._training_set
        if self.estimate != "median":
            model = self.clone_with_params(estimate="median").fit_training_set(training_set)
        # As in a formula, `seed` also sets the folds.
        get_held_out = partial(_cross_validate, model, training_set, int(self.get_params().get("seed", 0)))
        return DistributionBuilder(model, training_set, get_held_out, allows_negative=True)


def _cross_validate(model: CostModel, training_set: TrainingSet, seed: int) -> OutOfFoldPredictions:
    folds = make_folds(training_set.splitter, ValidationOptions(seed=seed))
    [held_out] = predict_out_of_fold([model.clone_with_params], training_set, folds)
    if isinstance(held_out, CellError):
        raise held_out
    return held_out


def _get_finiteness(imputes_missing: bool) -> bool | str:
    """Return scikit-learn's `ensure_all_finite` argument."""
    return "allow-nan" if imputes_missing else True


class EquationEstimator(Estimator):
    """An estimator that fits an equation. In the power and exponential forms, it is one for log cost."""

    @property
    def coef_(self) -> FloatArray:
        """The slope of each term in `X`'s column order; 0 for a constant or redundant driver.

        A numeric column has one term. A category has one for each level that is not its reference.
        """
        return np.array([slope for _, slope in self._get_named_slopes()], dtype=np.float64)

    @property
    def term_names_(self) -> list[str]:
        """The name of each entry of `coef_`, such as "Weight" or "Orbit=GEO"."""
        return [name for name, _ in self._get_named_slopes()]

    @property
    def intercept_(self) -> float:
        """The constant term, including any constant correction from the median to the mean."""
        return float(self._get_equation().intercept)

    def _get_equation(self) -> Equation:
        check_is_fitted(self)
        if (equation := get_reported_equation(self)) is None:
            raise AttributeError(f"{self!r} fits no equation, so it has no coef_ or intercept_.")
        return equation

    def _get_named_slopes(self) -> list[tuple[str, float]]:
        equation = self._get_equation()
        slopes = [
            *zip(equation.terms, np.nan_to_num(equation.slopes).tolist(), strict=True),
            *((term, 0.0) for term in self.design_.encoding.constant_terms),
        ]
        return [(term.name, slope) for term, slope in sorted(slopes, key=lambda pair: pair[0].sort_key)]
