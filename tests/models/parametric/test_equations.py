"""Properties shared by all methods that fit an equation."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from tests.models.parametric.helpers import (
    BUS_COST,
    BUSES,
    get_fit_error_reason,
    simulate_unit_table,
    split_rows,
)
from tests.models.simulated_tables import EXPECTED_FAILED_CHECKS
from xlcostml.models import MUPE, OLS, SVR, ZMPE, Bayes, ElasticNet, GradientDescent, Lasso, Ridge

METHODS = [OLS, MUPE, ZMPE, GradientDescent, Ridge, Lasso, ElasticNet, Bayes, SVR]
parametrize_methods = pytest.mark.parametrize("method", METHODS)
parametrize_forms = pytest.mark.parametrize("form", ["linear", "power"])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@parametrize_methods
@parametrize_forms
def test_scikit_learns_estimator_checks_pass(method, form):
    results = check_estimator(method(form=form), on_skip=None, expected_failed_checks=EXPECTED_FAILED_CHECKS)
    assert sum(result["status"] == "passed" for result in results) > 40


@parametrize_methods
@parametrize_forms
def test_fits_every_public_cost_table_and_one_training_fold(public_data, method, form):
    paths = sorted((public_data / "cost").glob("*.csv"))
    assert paths
    for path in paths:
        table = pd.read_csv(path, keep_default_na=False)
        for subset in (table, table.iloc[split_rows(len(table), 10)[0][0]]):
            drivers, cost = subset.iloc[:, 1:], subset.iloc[:, 0]
            assert np.isfinite(method(form=form).fit(drivers, cost).predict(drivers)).all(), path.name


@parametrize_methods
@parametrize_forms
def test_single_row_or_constant_cost_predicts_that_cost(method, form):
    x, _ = simulate_unit_table(12)
    assert method(form=form).fit(x[:1], [7.3]).predict(x) == pytest.approx(7.3)
    assert method(form=form).fit(x, np.full(12, 7.3)).predict(2 * x) == pytest.approx(7.3)


@pytest.mark.parametrize("model", [OLS(), MUPE(), ZMPE(), GradientDescent(), Ridge(0.1), Lasso(2)], ids=str)
def test_duplicating_all_rows_does_not_change_estimates(model):
    x, cost = simulate_unit_table(12)
    assert clone(model).fit(np.vstack([x, x]), np.tile(cost, 2)).predict(x) == pytest.approx(
        model.fit(x, cost).predict(x)
    )


@parametrize_methods
@parametrize_forms
@pytest.mark.parametrize("unit", [1e-12, 1e13])
def test_estimates_are_invariant_to_extreme_scales(method, form, unit):
    x, cost = simulate_unit_table(20)
    rescaled = x * [1e-12, 1, 1e15]
    estimates = method(form=form).fit(rescaled, cost * unit).predict(rescaled) / unit
    assert estimates == pytest.approx(method(form=form).fit(x, cost).predict(x), rel=1e-7)


@pytest.mark.parametrize("method", [Ridge, Lasso, ElasticNet, Bayes, SVR])
def test_penalized_methods_fit_more_drivers_than_rows(method):
    x, _ = simulate_unit_table(30, 40)
    cost = 10 * x[:, 0] ** 2
    assert np.corrcoef(np.log(method(form="power").fit(x, cost).predict(x)), np.log(cost))[0, 1] > 0.8


@pytest.mark.parametrize(
    ("model", "expected_message"),
    [
        (OLS(space="cubic"), "space"),
        (OLS(estimate="mode"), "estimate"),
        (MUPE(estimate="ping"), "estimate"),
        (MUPE(bounds={"Wieght": (0, 1)}), 'Did you mean "Weight"'),
        (MUPE(bounds={"Weight": (1, 0)}), "Swap"),
        (MUPE(bounds={"Weight": ("low", 1)}), "Enter a number"),
        (MUPE(bounds={"Weight": (0, 1), "weight": (0, 2)}), "twice"),
        (MUPE(bounds={"Weight": 1}), "lower and an upper"),
        (ZMPE(bounds={"Constant": (None, -1)}), "above zero"),
        (ZMPE("factor", bounds={"Constant": (0, 1)}), "no term named"),
        (Ridge(-1), "lambda1"),
        (Ridge(form="triad"), "no triad form"),
        (Ridge(scale="maybe"), "yes or no"),
        (Lasso(float("nan")), "lambda2"),
        (ElasticNet(1, "x"), "lambda2"),
        (GradientDescent(0), "learning rate"),
        (GradientDescent(steps=2.5), "whole number"),
        (Bayes({"Weight": (0.7, 0)}), "prior SD"),
        (Bayes({"Constant": (-1, 1)}), "above zero"),
        (Bayes({"Mass": (0.7, 0.1)}), "no term named"),
        (SVR(15), "0.15 for 15%"),
        (SVR(-0.1), "epsilon"),
        (SVR(C=0), "C is"),
        (SVR(form="linear", loss="percent"), "requires form=power"),
        (SVR(form="power", loss="absolute"), "requires form=linear"),
        (SVR(loss="squared"), "loss"),
        (SVR(kernel="poly"), "kernel"),
        (SVR(gamma=1), "kernel=rbf"),
        (SVR(kernel="rbf", loss="percent"), "no percent loss"),
        (SVR(kernel="rbf", bounds={"Weight": (0, 1)}), "no coefficients"),
    ],
    ids=str,
)
def test_invalid_parameter_raises_descriptive_error(model, expected_message):
    assert expected_message in get_fit_error_reason(model, BUSES, BUS_COST, "#VALUE!")


@pytest.mark.parametrize(
    "model", [MUPE(bounds={"x1": (0, 1)}), SVR(bounds={"x1": (0, 1)}), Bayes({"x1": (1, 1)})], ids=str
)
def test_auto_form_resolves_to_power_with_bounds_or_priors(model):
    x, _ = simulate_unit_table(30)
    cost = 50 + x @ [10, 20, 30]
    assert type(model)(form="auto").fit(x, cost).design_.form == "linear"
    assert model.set_params(form="auto").fit(x, cost).design_.form == "power"


def test_methods_without_compiled_kernels_do_not_import_numba():
    script = """
import sys
from tests.models.simulated_tables import EXPECTED_FAILED_CHECKS
from xlcostml.models import MUPE, OLS, ZMPE, Bayes, GradientDescent, Ridge
for method in MUPE, OLS, ZMPE, Bayes, GradientDescent, Ridge:
    method().fit([[1], [2], [3], [5]], [2, 3, 7, 9])
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
