"""Support vector regression against a global search and against libsvm."""

import numpy as np
import pytest
from scipy.optimize import differential_evolution
from sklearn import svm
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.models.parametric.helpers import (
    BUS_COST,
    BUSES,
    NEW_BUS,
    get_coefficient_values,
    get_fit_error_reason,
    simulate_unit_table,
    split_rows,
)
from tests.models.simulated_tables import compute_rmse
from xlcostml.models import SVR
from xlcostml.models.tuning_splits import INNER_FOLD_COUNT

TABLES = {
    "buses": (BUSES.to_numpy(), BUS_COST),
    "scattered": simulate_unit_table(14, 3, seed=2, noise=1.0),
    "larger": simulate_unit_table(47, 4, seed=3, noise=0.6),
}
parametrize_losses = pytest.mark.parametrize("loss", ["percent", "log", "absolute"])


def compute_percent_objective(values, x, cost, c):
    """Return the objective with an unpenalized constant. Each `values` column is ln(a), then exponents."""
    errors = np.abs(cost[:, None] / np.exp(values[0] + np.log(x) @ values[1:]) - 1)
    return (values[1:] ** 2).sum(axis=0) / 2 + c * np.maximum(errors - 0.15, 0).sum(axis=0)


def find_global_minimum(x, cost, c, exponent_bounds=None):
    geometric_means = np.exp(np.log(x).mean(axis=0))
    search_bounds = [
        (np.log(cost.min()), np.log(cost.max()) + 1),
        *(exponent_bounds or [(-3, 3)] * x.shape[1]),
    ]
    options = {
        "rng": 0,
        "tol": 1e-9,
        "popsize": 25,
        "vectorized": True,
        "updating": "deferred",
        "polish": False,
    }
    return differential_evolution(
        compute_percent_objective, search_bounds, (x / geometric_means, cost, c), **options
    ).fun


def compute_model_objective(model, x, cost, c):
    values = get_coefficient_values(model)
    return compute_percent_objective(np.append(np.log(values[0]), values[1:])[:, None], x, cost, c)[0]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("c", [0.05, 1, 30])
def test_the_percent_objective_is_no_worse_than_a_global_search(table, c):
    x, cost = TABLES[table]
    model = SVR(C=c).fit(x, cost)
    assert dict(model.get_summary_items())["Objective"] == pytest.approx(
        compute_model_objective(model, x, cost, c), rel=1e-9
    )
    assert compute_model_objective(model, x, cost, c) <= find_global_minimum(x, cost, c) * (1 + 1e-9)


def test_bounded_objective_is_no_worse_than_global_search():
    x, cost = TABLES["buses"]
    model = SVR(C=3, bounds={"x1": (0.9, None), "x3": (None, 0)}).fit(x, cost)
    assert get_coefficient_values(model)[1] >= 0.9
    assert get_coefficient_values(model)[3] <= 0
    assert compute_model_objective(model, x, cost, 3) <= find_global_minimum(
        x, cost, 3, [(0.9, 3), (-3, 3), (-3, 0)]
    ) * (1 + 1e-9)


@pytest.mark.parametrize(("loss", "constant"), [("percent", 20.0), ("log", 200.0), ("absolute", 0.0)])
def test_the_constant_can_be_fixed(loss, constant):
    model = SVR(loss=loss, bounds={"Constant": (constant, constant)}).fit(*simulate_unit_table(20))
    assert get_coefficient_values(model)[0] == pytest.approx(constant, rel=1e-14, abs=0)
    assert "Constant is at its bound" in model.get_warnings()[0]


@pytest.mark.parametrize("c", [0.03, 1, 20])
@pytest.mark.parametrize(("row_count", "driver_count"), [(31, 3), (9, 20)])
@pytest.mark.parametrize("loss", ["log", "absolute"])
def test_the_convex_losses_match_libsvm(loss, c, row_count, driver_count):
    x, cost = simulate_unit_table(row_count, driver_count)
    reference = svm.SVR(kernel="linear", C=c, epsilon=0.15, tol=1e-9)
    z, y = (
        (np.log(x), np.log(cost))
        if loss == "log"
        else (StandardScaler().fit_transform(x), cost / np.median(cost))
    )
    slopes = reference.fit(z, y).coef_[0]
    objective = slopes @ slopes / 2 + c * np.maximum(np.abs(y - reference.predict(z)) - 0.15, 0).sum()
    model = SVR(C=c, loss=loss).fit(x, cost)
    assert get_coefficient_values(model)[1:] * (
        1 if loss == "log" else x.std(axis=0) / np.median(cost)
    ) == pytest.approx(slopes, abs=1e-4)
    assert objective * (1 - 1e-4) <= dict(model.get_summary_items())["Objective"] <= objective + 1e-8


@parametrize_losses
@pytest.mark.parametrize("c", [None, 1])
def test_estimate_is_invariant_to_cost_unit(loss, c):
    estimates = [
        SVR(C=c, loss=loss).fit(BUSES, BUS_COST * unit).predict(NEW_BUS) / unit for unit in (1, 1e3, 1e-6)
    ]
    assert np.ravel(estimates) == pytest.approx(estimates[0][0], rel=1e-8)


@pytest.mark.parametrize(("unit", "expected"), [(1, 179), (1000, 557)])
def test_penalized_constant_depends_on_cost_unit(unit, expected):
    model = SVR(C=1, penalize_constant=True).fit(BUSES, BUS_COST * unit)
    assert round(model.predict(NEW_BUS)[0] / unit) == expected
    assert "unit of cost" in model.get_warnings()[0]


def test_summary_counts_rows_within_epsilon_and_averages_other_errors():
    x, cost = TABLES["larger"]
    model = SVR(0.2, C=1).fit(x, cost)
    errors = np.abs(cost / model.predict(x) - 1).round(8)
    summary = dict(model.get_summary_items())
    assert summary["Rows within epsilon"] == np.sum(errors <= 0.2) > np.sum(errors < 0.2)
    assert summary["Mean error of the rest (share of the estimate)"] == pytest.approx(
        errors[errors > 0.2].mean()
    )


def test_validation_curve_matches_refitting_each_fold():
    x, cost = simulate_unit_table(33)
    x, cost = x[np.argsort(cost)], np.sort(cost)
    model, folds = SVR(loss="log").fit(x, cost), split_rows(33, INNER_FOLD_COUNT)
    for (c,), error in zip(model.tuning_.candidates[2:], model.tuning_.errors[2:], strict=True):
        held_out = cross_val_predict(SVR(C=c, loss="log"), x, cost, cv=folds)
        assert error == pytest.approx(compute_rmse(np.log(cost), np.log(held_out)))
    assert model.settings_["C"] == model.tuning_.best_parameters["C"]


def test_large_table_reports_tuning_sample():
    assert (
        "A sample of 1,600"
        in dict(SVR().fit(*simulate_unit_table(8_000, 2)).get_summary_items())["Rows held out to choose C"]
    )


@pytest.mark.parametrize(
    ("settings", "form", "loss"),
    [
        ({}, "power", "percent"),
        ({"loss": "absolute"}, "linear", "absolute"),
        ({"form": "linear"}, "linear", "absolute"),
        ({"form": "auto"}, "power", "percent"),
        ({"form": "auto", "loss": "absolute"}, "linear", "absolute"),
        ({"kernel": "rbf"}, "power", "log"),
    ],
    ids=str,
)
def test_form_and_loss_imply_each_other(settings, form, loss):
    model = SVR(**settings).fit(BUSES, BUS_COST)
    assert (model.design_.form, model.settings_["loss"]) == (form, loss)


def test_rbf_kernel_matches_scikit_learn():
    (x, cost), (cases, _) = simulate_unit_table(60), simulate_unit_table(10, seed=1)
    reference = make_pipeline(StandardScaler(), svm.SVR(C=3, epsilon=0.15, gamma=0.2, tol=1e-6)).fit(
        np.log(x), np.log(cost)
    )
    model = SVR(C=3, kernel="rbf", gamma=0.2).fit(x, cost)
    assert model.predict(cases) == pytest.approx(np.exp(reference.predict(np.log(cases))), rel=1e-3)
    # At the optimum, the objective equals that of the dual problem.
    weights, support = reference[-1].dual_coef_[0], reference[-1].support_
    fitted = reference.predict(np.log(x))[support] - reference[-1].intercept_
    dual = weights @ (np.log(cost)[support] - fitted / 2) - 0.15 * np.abs(weights).sum()
    assert dict(model.get_summary_items())["Objective"] == pytest.approx(dual, rel=1e-3)


def test_rbf_kernel_error_states_row_limit():
    assert "limit of 2,000" in get_fit_error_reason(SVR(kernel="rbf"), *simulate_unit_table(2_001), "#VALUE!")
