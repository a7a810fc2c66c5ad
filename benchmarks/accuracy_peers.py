"""The scikit-learn peers that CML_AUTO is measured against. They share no code with xlcostml."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LassoLarsCV, LinearRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

FloatArray = NDArray[np.float64]
BoolArray = NDArray[np.bool_]
# Takes a table (cost first) and a mask of its test rows, and returns an estimate for each test row.
Predictor = Callable[[pd.DataFrame, BoolArray], FloatArray]

INNER_FOLD_COUNT = 3


def encode_drivers(
    table: pd.DataFrame, is_test: BoolArray, is_log_space: bool, encodes_all_levels: bool
) -> FloatArray:
    """Encode the drivers of `table`: numbers, and an indicator for each level in the training rows.

    Unless `encodes_all_levels`, the most frequent level is the reference and has no indicator.
    """
    columns = []
    for name, column in table.iloc[:, 1:].items():
        if pd.api.types.is_numeric_dtype(column):
            values = column.to_numpy(float)
            columns.append(_log_transform(str(name), values) if is_log_space else values)
        else:
            levels = column[~is_test].value_counts().index
            columns += [
                (column == level).to_numpy(float) for level in levels[0 if encodes_all_levels else 1 :]
            ]
    return np.column_stack(columns)


def _log_transform(name: str, values: FloatArray) -> FloatArray:
    """Return log `values`, shifted if any is 0. Flags, signed columns and years (by `name`) pass through."""
    is_year = re.search(r"(?<![a-z])(year|date)(?![a-z])", name.lower())
    if is_year or values.min() < 0 or np.isin(values, (0, 1)).all():
        return values
    return np.log(values if values.min() > 0 else values + values[values > 0].min())


def predict_with_linear_ols(table: pd.DataFrame, is_test: BoolArray) -> FloatArray:
    """Estimate the `is_test` rows of `table` as LINEST does, floored at the minimum training cost."""
    drivers, cost = (
        encode_drivers(table, is_test, is_log_space=False, encodes_all_levels=False),
        table.iloc[:, 0].to_numpy(float)[~is_test],
    )
    model = make_pipeline(StandardScaler(), LinearRegression()).fit(drivers[~is_test], cost)
    return np.asarray(np.maximum(model.predict(drivers[is_test]), cost.min()))


def _make_log_cost_predictor(
    build_model: Callable[[], Pipeline], encodes_all_levels: bool = True
) -> Predictor:
    def predict(table: pd.DataFrame, is_test: BoolArray) -> FloatArray:
        drivers, log_cost = (
            encode_drivers(table, is_test, is_log_space=True, encodes_all_levels=encodes_all_levels),
            np.log(table.iloc[:, 0].to_numpy(float)),
        )
        return np.asarray(
            np.exp(build_model().fit(drivers[~is_test], log_cost[~is_test]).predict(drivers[is_test]))
        )

    return predict


def _build_model_search() -> GridSearchCV:
    candidates = [
        LinearRegression(),
        RidgeCV(np.logspace(-3, 3, 13)),
        LassoLarsCV(cv=KFold(INNER_FOLD_COUNT, shuffle=True, random_state=0)),
        KNeighborsRegressor(3, weights="distance"),
        SVR(),
        RandomForestRegressor(random_state=0),
        GradientBoostingRegressor(random_state=0),
        HistGradientBoostingRegressor(loss="absolute_error", random_state=0),
    ]
    return GridSearchCV(
        Pipeline([("scale", StandardScaler()), ("model", LinearRegression())]),
        {"model": candidates},
        scoring="neg_mean_absolute_error",
        cv=KFold(INNER_FOLD_COUNT, shuffle=True, random_state=0),
    )


LEAST_SQUARES: dict[str, Predictor] = {
    "Log OLS": _make_log_cost_predictor(
        lambda: make_pipeline(StandardScaler(), LinearRegression()), encodes_all_levels=False
    ),
    "Linear OLS": predict_with_linear_ols,
}
LEARNERS: dict[str, Predictor] = {
    "Forest": _make_log_cost_predictor(lambda: RandomForestRegressor(random_state=0)),
    "Boosting": _make_log_cost_predictor(lambda: GradientBoostingRegressor(random_state=0)),
    "Best by CV": _make_log_cost_predictor(_build_model_search),
}
