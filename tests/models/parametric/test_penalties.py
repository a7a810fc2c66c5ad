"""Ridge, lasso and the elastic net against scikit-learn and glmnet."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.models.parametric.helpers import (
    BUS_COST,
    BUSES,
    get_coefficient_values,
    get_standard_errors,
    simulate_unit_table,
    split_rows,
)
from tests.models.simulated_tables import compute_rmse, simulate_categorical_table
from xlcostml.models import OLS, ElasticNet, Lasso, Ridge

parametrize_methods = pytest.mark.parametrize("method", [Ridge, Lasso, ElasticNet])

# glmnet 4.1.6, with x and y the logs of the nine buses and sd the population SD of y:
#   l <- lambda1 * sd + lambda2 / 2
#   coef(glmnet(x, y, alpha = lambda2 / (2 * l), lambda = l, thresh = 1e-24))
GLMNET_CASES = [
    (Ridge(0.1), [-0.972676036654, 0.557933520599, 0.570345101251, 0.253982214293]),
    (Lasso(0.2), [-0.01780527436, 0.865418270779, 0.0980134718649, 0]),
    (ElasticNet(0.05, 0.3), [0.434446481892, 0.712712587205, 0.218008746079, 0]),
    (ElasticNet(0.5, 1.3), [4.21820919759, 0.192904164824, 0.0442603322383, 0]),
]


def build_sklearn_pipeline(row_count, lambda1=0.0, lambda2=0.0, scale=True):
    alpha = lambda1 + lambda2 / 2
    reference = linear_model.ElasticNet(alpha, l1_ratio=lambda2 / (2 * alpha), tol=1e-13, max_iter=200_000)
    return make_pipeline(
        StandardScaler(with_std=scale), reference if lambda2 else linear_model.Ridge(row_count * lambda1)
    )


@pytest.mark.parametrize(("model", "expected"), GLMNET_CASES, ids=str)
def test_glmnet_is_matched_under_the_stated_conversion(model, expected):
    assert get_coefficient_values(model.fit(np.log(BUSES), np.log(BUS_COST))) == pytest.approx(
        expected, abs=1e-9
    )


@pytest.mark.parametrize("model", [Ridge(0.3), Lasso(4.0), ElasticNet(0.2, 3.0)], ids=str)
@pytest.mark.parametrize("scale", [True, False])
@pytest.mark.parametrize(("row_count", "driver_count"), [(40, 6), (12, 30)])
def test_scikit_learn_is_matched_under_the_stated_conversion(model, scale, row_count, driver_count):
    (x, cost), (cases, _) = (
        simulate_unit_table(row_count, driver_count),
        simulate_unit_table(9, driver_count, seed=1),
    )
    penalties = {name: getattr(model, name) for name in model.tuned_parameters}
    expected = build_sklearn_pipeline(row_count, **penalties, scale=scale).fit(x, cost).predict(cases)
    assert model.set_params(scale=scale).fit(x, cost).predict(cases) == pytest.approx(expected, rel=1e-7)


def test_ridge_matches_reference_slopes_on_bus_example():
    summary = dict(Ridge(0.1, "power").fit(BUSES, BUS_COST).get_summary_items())
    slopes = [summary[f"Standardised slope: {name}"] for name in BUSES]
    assert slopes == pytest.approx([0.50813, 0.30933, 0.15413], abs=5e-6)


@pytest.mark.parametrize("model", [Ridge(0), Lasso(0), ElasticNet(0, 0)], ids=str)
def test_zero_penalty_equals_ols(model):
    frame, cost = simulate_categorical_table(40)
    ols = OLS().fit(frame, cost)
    assert get_coefficient_values(model.fit(frame, cost)) == pytest.approx(get_coefficient_values(ols))
    assert get_standard_errors(model) == pytest.approx(get_standard_errors(ols))


@pytest.mark.parametrize(("row_count", "driver_count"), [(30, 4), (10, 25), (5_000, 3)])
def test_ridge_validation_curve_is_exact_leave_one_out(row_count, driver_count):
    x, cost = simulate_unit_table(row_count, driver_count)
    tuning = Ridge().fit(x, cost).tuning_
    reference = linear_model.RidgeCV(row_count * np.ravel(tuning.candidates), store_cv_results=True)
    reference.fit(StandardScaler().fit_transform(x), cost)
    assert tuning.errors == pytest.approx(np.sqrt(reference.cv_results_.mean(axis=0)), rel=1e-6)


@pytest.mark.parametrize("method", [Lasso, ElasticNet])
@pytest.mark.parametrize("scale", [True, False])
def test_validation_curve_matches_ten_fold_cv_with_per_fold_scaling(method, scale):
    x, cost = simulate_unit_table(43, 5)
    x, cost = x[np.argsort(cost)], np.sort(cost)
    tuning, folds = method(scale=scale).fit(x, cost).tuning_, split_rows(43, 10)
    for index in (0, 7, 19, 44):
        reference = build_sklearn_pipeline(
            43, **dict(zip(method.tuned_parameters, tuning.candidates[index], strict=True)), scale=scale
        )
        assert tuning.errors[index] == pytest.approx(
            compute_rmse(cost, cross_val_predict(reference, x, cost, cv=folds))
        )


@parametrize_methods
def test_refit_with_selected_penalty_matches_coefficient_path(method):
    frame, cost = simulate_categorical_table(50)
    model = method(form="power").fit(frame, cost)
    refitted = method(form="power", **model.settings_).fit(frame, cost)
    assert refitted.tuning_ is None
    assert get_coefficient_values(refitted) == pytest.approx(get_coefficient_values(model))
    path_coefficients = model.tuning_.coefficient_path[model.tuning_.best_index]
    assert path_coefficients == pytest.approx([model.equation_.intercept, *model.equation_.slopes], abs=1e-8)


@parametrize_methods
def test_coefficient_path_spans_zero_slopes_to_ols(method):
    x, cost = simulate_unit_table(30)
    path = method().fit(x, cost).tuning_.coefficient_path
    slopes = OLS().fit(x, cost).equation_.slopes
    assert np.abs(path[0, 1:]).max() < 0.002 * np.abs(slopes).max()
    assert path[-1, 1:] == pytest.approx(slopes, rel=1e-3)


@pytest.mark.parametrize(("name", "value"), [("lambda1", 0.3), ("lambda2", 2.0), ("lambda2", 0)])
def test_elastic_net_tunes_only_unspecified_penalty(name, value):
    model = ElasticNet(**{name: value}).fit(*simulate_unit_table(30))
    assert model.settings_[name] == value
    assert len(model.tuning_.candidates) > 20
    assert name not in model.tuning_.find_boundary_parameters()


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("row_count", [9, 60])
def test_lasso_satisfies_kkt_conditions_with_collinear_terms(seed, row_count):
    frame, cost = simulate_categorical_table(row_count, seed)
    frame = frame.assign(
        copy=frame.mass, total=frame.mass + frame.power, pounds=(frame.mass * 2.20462).round(3)
    )
    for lambda2 in cost.std() * np.array([1, 0.1, 1e-3, 1e-5]):
        model = Lasso(lambda2).fit(frame, cost)
        design, slopes = model.design_, model.equation_.slopes
        subgradient = (
            2
            * (design.cost - model.predict_matrix(design.matrix))
            @ design.standardized
            / row_count
            / lambda2
        )
        assert subgradient[slopes != 0] == pytest.approx(np.sign(slopes[slopes != 0]), abs=1e-5)
        assert np.abs(subgradient).max() < 1 + 1e-5


def test_unscaled_ridge_is_accurate_with_extreme_column_scales():
    x, cost = simulate_unit_table(30)
    x = x * [1, 1e15, 1e-12]
    centered = x - x.mean(axis=0)
    scales = np.maximum(centered.std(axis=0), 1)
    system = (centered.T @ centered + 30 * 0.1 * np.eye(3)) / np.outer(scales, scales)
    slopes = np.linalg.solve(system, cost @ centered / scales) / scales
    assert Ridge(0.1, scale=False).fit(x, cost).predict(x) == pytest.approx(cost.mean() + centered @ slopes)
