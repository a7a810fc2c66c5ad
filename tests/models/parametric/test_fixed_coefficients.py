"""Fixed coefficients, against fits that move them to the left-hand side."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize
from sklearn import linear_model

from tests.models.parametric.helpers import (
    evaluate_reference_equation,
    get_coefficient_values,
    get_fit_error_reason,
    get_standard_errors,
    simulate_unit_table,
)
from xlcostml import call
from xlcostml.models import MUPE, OLS, SVR, ZMPE, Bayes, ElasticNet, GradientDescent, Lasso, Ridge
from xlcostml.models.parametric.formatting import list_coefficients

X, COST = simulate_unit_table(20)
METHODS = [OLS, MUPE, ZMPE, GradientDescent, Ridge, Lasso, ElasticNet, Bayes, SVR]
parametrize_methods = pytest.mark.parametrize("method", METHODS)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("method", [OLS, GradientDescent])
def test_fixed_exponent_matches_statsmodels_on_the_adjusted_cost(method):
    model = method(form="power", fixed={"x1": 0.7}).fit(X, COST)
    offset, columns = 0.7 * np.log(X[:, 0]), sm.add_constant(np.log(X[:, 1:]))
    reference = sm.OLS(np.log(COST) - offset, columns).fit()
    constant, fixed, *others = list_coefficients(model.equation_)
    assert (fixed.value, fixed.is_fixed, constant.is_fixed) == (0.7, True, False)
    assert np.isnan([fixed.standard_error, fixed.t_statistic, fixed.p_value]).all()
    assert [row.fitted_standard_error for row in (constant, *others)] == pytest.approx(reference.bse)
    assert [row.p_value for row in others] == pytest.approx(reference.pvalues[1:])
    assert (model.equation_.degrees_of_freedom, model.equation_.parameter_count) == (17, 3)
    interval = reference.get_prediction(columns).conf_int(obs=True, alpha=0.2) + offset[:, None]
    assert model.predict_interval(X) == pytest.approx(np.exp(interval))


def test_fixed_constant_matches_a_regression_through_the_origin():
    model, reference = OLS(fixed={"Constant": 12}).fit(X, COST), sm.OLS(COST - 12, X).fit()
    assert get_coefficient_values(model) == pytest.approx([12, *reference.params])
    assert get_standard_errors(model) == pytest.approx([np.nan, *reference.bse], nan_ok=True)


@pytest.mark.parametrize("parameters", [{"fixed": {"x1": 0.7}}, {"bounds": {"x1": (0.7, 0.7)}}], ids=str)
def test_mupe_matches_a_gamma_glm_with_an_offset(parameters):
    family = sm.families.Gamma(sm.families.links.Log())
    reference = sm.GLM(COST, sm.add_constant(np.log(X[:, 1:])), family, offset=0.7 * np.log(X[:, 0])).fit(
        tol=1e-14
    )
    model = MUPE(**parameters).fit(X, COST)
    assert model.predict(X) == pytest.approx(reference.fittedvalues)
    assert get_standard_errors(model)[1:] == pytest.approx([np.nan, *reference.bse[1:]], nan_ok=True)
    assert model.equation_.degrees_of_freedom == reference.df_resid


@parametrize_methods
def test_fixed_exponent_equals_a_fit_to_the_cost_divided_by_its_factor(method):
    factors = X[:, 0] ** 0.7
    expected = method(form="power").fit(X[:, 1:], COST / factors).predict(X[:, 1:]) * factors
    parameters = {"C": SVR().fit(X[:, 1:], COST / factors).settings_["C"]} if method is SVR else {}
    if method in (Lasso, ElasticNet):
        # The folds follow the order of the costs, so the tuned penalties may differ.
        settings = method(form="power").fit(X[:, 1:], COST / factors).settings_
        parameters = {name: settings[name] for name in method.tuned_parameters}
    assert method(form="power", fixed={"x1": 0.7}, **parameters).fit(X, COST).predict(X) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (Ridge(0.3), linear_model.Ridge(20 * 0.3, fit_intercept=False)),
        (Lasso(16), linear_model.Lasso(8, fit_intercept=False, tol=1e-13, max_iter=10_000)),
    ],
    ids=str,
)
def test_penalized_fit_with_a_fixed_constant_matches_sklearn(model, reference):
    scaled = X / X.std(axis=0)
    expected = 12 + reference.fit(scaled, COST - 12).predict(scaled)
    assert model.set_params(fixed={"Constant": 12}).fit(X, COST).predict(X) == pytest.approx(expected)


def test_early_stop_with_a_fixed_constant_matches_the_update_loop():
    slopes = np.zeros(3)
    for _ in range(7):
        slopes -= 0.05 * (12 + X @ slopes - COST) @ X / 20
    model = GradientDescent(0.05, 7, scale=False, fixed={"Constant": 12}).fit(X, COST)
    assert get_coefficient_values(model) == pytest.approx([12, *slopes])


@pytest.mark.parametrize(
    ("form", "fixed"),
    [
        ("linear", {"x1": 30}),
        ("linear", {"Constant": 5}),
        ("factor", {"x2": 20}),
        ("exponential", {"x1": 1.2}),
        ("power", {"Constant": 70}),
        ("triad", {"x1": 0.8}),
        ("triad", {"Constant": 5}),
        ("triad", {"Factor": 50}),
    ],
    ids=str,
)
@pytest.mark.parametrize("method", [OLS, MUPE, ZMPE])
def test_nonlinear_fits_match_scipy_on_the_free_coefficients(method, form, fixed):
    x = X[:, :2]
    model = (OLS(form, "unit", fixed=fixed) if method is OLS else method(form, fixed=fixed)).fit(x, COST)
    values = get_coefficient_values(model)
    is_free = np.array([row.term not in fixed for row in list_coefficients(model.equation_)])
    assert values[~is_free] == pytest.approx(list(fixed.values()))
    assert model.equation_.degrees_of_freedom == 20 - is_free.sum()

    def predict(factors):
        scaled = values.copy()
        scaled[is_free] *= factors
        return evaluate_reference_equation(form, scaled, x)

    def compute_loss(factors):
        ratios = COST / predict(factors)
        if method is OLS:
            return np.mean((COST - predict(factors)) ** 2) / COST.var()
        return np.sum(ratios - np.log(ratios) if method is MUPE else (ratios - 1) ** 2)

    ones = np.ones(is_free.sum())
    constraints = [{"type": "eq", "fun": lambda factors: np.sum(COST / predict(factors) - 1)}] * (
        method is ZMPE
    )
    reference = optimize.minimize(
        compute_loss,
        1.03 * ones,
        method="SLSQP",
        bounds=[(0.7, 1.4)] * len(ones),
        constraints=constraints,
        tol=1e-13,
    )
    assert compute_loss(ones) == pytest.approx(reference.fun, rel=1e-7)
    if method is not ZMPE:
        assert np.isfinite(get_standard_errors(model)).tolist() == is_free.tolist()


@parametrize_methods
@pytest.mark.parametrize("row_count", [1, 4])
def test_constant_driver_keeps_its_fixed_exponent(method, row_count):
    model = method(form="auto", fixed={"x1": 0.7}).fit(
        np.full((row_count, 1), 500.0), np.full(row_count, 100.0)
    )
    assert model.predict([[500], [1000]]) == pytest.approx([100, 100 * 2**0.7])
    assert model.coef_ == pytest.approx([0.7])


@pytest.mark.parametrize("key", ["MUPE", "ZMPE", "SVR"])
@pytest.mark.parametrize("options", ["fix Mass=0.7", "min Mass=0.7; max Mass=0.7"])
def test_one_row_calibrates_the_constant_in_a_formula(key, options):
    estimate = call(f"CML_{key}", [["Cost", "Mass"], [100, 500]], None, [[1000]], options)
    assert estimate == pytest.approx(100 * 2**0.7)


@pytest.mark.parametrize("method", [OLS, MUPE, ZMPE])
def test_one_row_calibrates_the_factor_of_a_triad(method):
    model = method("triad", fixed={"Constant": 20, "x1": 0.5}).fit([[400.0]], [100.0])
    assert get_coefficient_values(model) == pytest.approx([20, 4, 0.5])


@pytest.mark.parametrize("method", [method for method in METHODS if method is not ZMPE])
def test_every_coefficient_can_be_fixed(method):
    model = method(form="power", fixed={"Constant": 50, "x1": 0.7}).fit(X[:, :1], COST)
    assert model.predict(X[:, :1]) == pytest.approx(50 * X[:, 0] ** 0.7)
    assert model.equation_.parameter_count == 0
    assert np.isfinite(model.predict_interval(X[:, :1])).all()


@parametrize_methods
@pytest.mark.parametrize("level", ["LEO", "GEO"])
def test_either_level_of_a_category_can_be_fixed(method, level):
    frame = pd.DataFrame({"Mass": X[:, 0], "Orbit": ["LEO"] * 14 + ["GEO"] * 6})
    model = method(form="power", fixed={f"Orbit={level}": 1.3}).fit(frame, COST)
    other_level = {"LEO": "GEO", "GEO": "LEO"}[level]
    estimates = model.predict(pd.DataFrame({"Mass": [2.0, 2.0], "Orbit": [level, other_level]}))
    assert estimates[0] / estimates[1] == pytest.approx(1.3)


@pytest.mark.parametrize("method", [OLS, MUPE])
def test_fixing_one_of_two_collinear_drivers_identifies_the_other(method):
    model = method("power", fixed={"x2": 0.2}).fit(X[:, :1] * [1, 3], COST)
    assert model.coef_ == pytest.approx([method("power").fit(X[:, :1], COST).coef_[0] - 0.2, 0.2])


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (OLS(fixed={"Mass": 1}), 'no term named "Mass"'),
        (OLS(fixed={"x1": "high"}), 'x1 is fixed at "high"'),
        (OLS(fixed=[0.7]), "must map each term name"),
        (OLS(fixed={"x1": 1, "X1": 2}), "appears twice"),
        (OLS("factor", fixed={"Constant": 1}), 'no term named "Constant"'),
        (OLS("power", fixed={"Constant": 0}), "is a multiplier"),
        (MUPE(bounds={"x1": (0, 0.5)}, fixed={"x1": 0.7}), "outside its bounds"),
        (Bayes({"x1": (0.7, 0.1)}, fixed={"x1": 0.7}), "also has a prior"),
        (SVR(kernel="rbf", fixed={"x1": 0.7}), "kernel=rbf has no coefficients"),
    ],
    ids=str,
)
def test_invalid_fixed_coefficients_raise(model, expected):
    assert expected in get_fit_error_reason(model, X, COST, "#VALUE!")
