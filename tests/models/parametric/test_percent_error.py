"""MUPE and ZMPE against published fits, a Gamma GLM and scipy's constrained solver."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize

from tests.bus import BUS
from tests.models.parametric.helpers import (
    BUS_COST,
    BUSES,
    NEW_BUS,
    evaluate_reference_equation,
    get_coefficient_values,
    get_fit_error_reason,
    get_standard_errors,
    simulate_unit_table,
)
from tests.models.simulated_tables import simulate_categorical_table
from xlcostml import call
from xlcostml.models import MUPE, ZMPE
from xlcostml.models.parametric.formatting import list_coefficients
from xlcostml.models.parametric.solvers.least_squares import compute_weighted_gram

parametrize_forms = pytest.mark.parametrize("form", ["linear", "factor", "power", "exponential", "triad"])
parametrize_methods = pytest.mark.parametrize("method", [MUPE, ZMPE])


def sum_squared_percent_errors(model, x, cost):
    return np.sum((cost / model.predict(x) - 1) ** 2)


def minimize_zmpe_with_scipy(form, start, x, cost, bounds=None):
    def compute_errors(values):
        return cost / evaluate_reference_equation(form, values, x) - 1

    with warnings.catch_warnings(action="ignore"):
        solution = optimize.minimize(
            lambda values: np.sum(compute_errors(values) ** 2),
            start,
            method="SLSQP",
            bounds=bounds,
            constraints={"type": "eq", "fun": lambda values: compute_errors(values).sum()},
            options={"ftol": 1e-12, "maxiter": 300},
        )
    return solution.fun if solution.success and compute_errors(solution.x).min() > -1 else np.inf


@pytest.mark.parametrize("case_index", range(14))
def test_published_fits_are_matched(public_data, case_index):
    case = json.loads((public_data / "reference/cer_published.json").read_text())["cases"][case_index]
    table = pd.read_csv(public_data / "reference" / case["data"]).to_numpy()
    x, cost = table[:, 1:], table[:, 0]
    model = {"MUPE": MUPE, "ZMPE": ZMPE}[case["method"]](case["form"]).fit(x, cost)
    spe = np.sqrt(sum_squared_percent_errors(model, x, cost) / model.equation_.degrees_of_freedom)
    if case["method"] == "ZMPE" and case["data"] == "book2006_antenna.csv":
        # Neither published triad is at the optimum.
        assert spe <= case["published_spe"]
        assert spe == pytest.approx(0.393868, abs=1e-6)
        assert get_coefficient_values(model)[2] == pytest.approx(-0.1608, abs=1e-4)
        return
    assert get_coefficient_values(model) == pytest.approx(case["published_coef"], rel=5e-4)
    assert spe == pytest.approx(case["published_spe"], abs=5e-4)
    if case["published_se"]:
        assert get_standard_errors(model) == pytest.approx(case["published_se"], rel=5e-4)


@pytest.mark.parametrize(("method", "expected"), [(MUPE, 173.81), (ZMPE, 159.42)])
@pytest.mark.parametrize("estimate", ["median", "mean"])
def test_new_bus_matches_reference_estimate_without_mean_correction(method, expected, estimate):
    model = method(estimate=estimate).fit(BUSES, BUS_COST)
    assert model.predict(NEW_BUS)[0] == pytest.approx(expected, abs=0.005)
    assert model.estimates_mean


def test_power_mupe_is_a_gamma_glm():
    x, cost = simulate_unit_table(40, noise=0.8)
    family = sm.families.Gamma(sm.families.links.Log())
    reference = sm.GLM(cost, sm.add_constant(np.log(x)), family).fit(tol=1e-14)
    model = MUPE().fit(x, cost)
    assert model.predict(x) == pytest.approx(reference.fittedvalues)
    assert get_standard_errors(model)[1:] == pytest.approx(reference.bse[1:])


@pytest.mark.parametrize(
    ("form", "coefficient_count"),
    [("linear", 3), ("factor", 2), ("power", 3), ("exponential", 3), ("triad", 4)],
)
@parametrize_methods
def test_degrees_of_freedom_equal_rows_minus_coefficients(method, form, coefficient_count):
    model = method(form).fit(*simulate_unit_table(30, 2))
    assert model.equation_.degrees_of_freedom == 30 - coefficient_count


@pytest.mark.parametrize(("method_key", "has_bias_constraint"), [("MUPE", False), ("ZMPE", True)])
def test_only_zmpe_reports_spe_with_one_fewer_degree_of_freedom(method_key, has_bias_constraint):
    estimates = np.ravel(call(f"CML_{method_key}", BUS))
    sse = np.sum((BUS_COST / estimates - 1) ** 2)
    summary = {row[0]: row[1] for row in call("CML_SUMMARY", call(f"CML_{method_key}_FIT", BUS))}
    # 9 rows and 4 coefficients leave 5 degrees of freedom, and the zero-bias constraint removes 1.
    assert summary["SPE"] == pytest.approx(np.sqrt(sse / 5))
    expected = pytest.approx(np.sqrt(sse / 4)) if has_bias_constraint else None
    assert summary.get("SPE (generalised degrees of freedom)") == expected


@parametrize_forms
def test_mupe_is_fixed_point_of_reweighting(form):
    x, cost = simulate_unit_table(30, 2)
    values = get_coefficient_values(MUPE(form).fit(x, cost))
    previous_estimates = evaluate_reference_equation(form, values, x)
    reweighted = optimize.least_squares(
        lambda v: (cost - evaluate_reference_equation(form, v, x)) / previous_estimates,
        values * 1.05,
        ftol=1e-15,
        xtol=1e-15,
    )
    assert reweighted.x == pytest.approx(values, rel=1e-5)


@parametrize_forms
def test_zmpe_is_unbiased_and_matches_best_scipy_start(form):
    x, cost = simulate_unit_table(25, 2, noise=0.6)
    model = ZMPE(form).fit(x, cost)
    assert np.sum(cost / model.predict(x) - 1) == pytest.approx(0, abs=1e-9)
    starts = get_coefficient_values(model) * np.random.default_rng(0).uniform(
        0.5, 1.5, (8, len(get_coefficient_values(model)))
    )
    best = min(minimize_zmpe_with_scipy(form, start, x, cost) for start in starts)
    assert sum_squared_percent_errors(model, x, cost) == pytest.approx(best, rel=1e-7)


@parametrize_methods
@pytest.mark.parametrize("exponent", [-1.2, -0.1, 0.5, 3.0])
def test_noise_free_triad_is_recovered_for_any_exponent(method, exponent):
    x = np.arange(1.0, 13)[:, None]
    assert get_coefficient_values(method("triad").fit(x, 40 + 7 * x[:, 0] ** exponent)) == pytest.approx(
        [40, 7, exponent]
    )


@pytest.mark.parametrize(("form", "seed"), [("linear", 36), ("linear", 17), ("power", 45)])
def test_zmpe_finds_the_lowest_of_several_minima(form, seed):
    x, cost = simulate_unit_table(14, 3, seed, noise=1.2)
    model = ZMPE(form).fit(x, cost)
    rng = np.random.default_rng(0)
    starts = [
        get_coefficient_values(MUPE(form).fit(x[rows], cost[rows])) for rows in rng.random((15, 14)) < 0.8
    ]
    minima = np.array([minimize_zmpe_with_scipy(form, start, x, cost) for start in starts])
    assert minima[np.isfinite(minima)].max() > 1.03 * minima.min()
    assert sum_squared_percent_errors(model, x, cost) <= minima.min() * (1 + 1e-7)


def test_linear_zmpe_finds_a_minimum_that_no_weighted_regression_approaches(public_data):
    table = pd.read_csv(public_data / "faults/zmpe_local_minimum.csv")
    cost = table.pop("Cost").to_numpy()
    # A search from weighted regressions alone stops at 37.40.
    assert sum_squared_percent_errors(ZMPE("linear").fit(table, cost), table, cost) == pytest.approx(
        32.44, abs=0.005
    )


def test_black_box_zmpe_triad_matches_the_recomputed_values(public_data):
    table = pd.read_csv(public_data / "reference/hu2015_blackbox.csv")
    model = call("CML_ZMPE_FIT", [list(table), *table.to_numpy().tolist()], "triad", "cost=cost_k")
    summary = dict(call("CML_SUMMARY", model))
    assert [row[1] for row in call("CML_COEF", model)[1:]] == pytest.approx(
        [16.780, 12.040, 1.3487], rel=5e-5
    )
    assert summary["SPE"] == pytest.approx(0.4750, abs=5e-5)
    assert summary["SPE (generalised degrees of freedom)"] == pytest.approx(0.5038, abs=5e-5)


@pytest.mark.parametrize(
    ("form", "expected", "expected_spe"),
    [("linear", [10.52805, 21.29746], 0.464877), ("triad", [15.0264, 12.98636, 1.38570], 0.4841)],
)
def test_black_box_mupe_matches_the_recomputed_values(public_data, form, expected, expected_spe):
    cost, weight_lb = pd.read_csv(public_data / "reference/hu2015_blackbox.csv").to_numpy().T
    model = MUPE(form).fit(weight_lb[:, None], cost)
    assert get_coefficient_values(model) == pytest.approx(expected, rel=1e-5)
    sse = sum_squared_percent_errors(model, weight_lb[:, None], cost)
    assert np.sqrt(sse / model.equation_.degrees_of_freedom) == pytest.approx(expected_spe, abs=5e-5)
    if form == "linear":
        assert get_standard_errors(model) == pytest.approx([4.76476, 5.40294], abs=1e-5)


@pytest.mark.parametrize(
    ("form", "bounds"),
    [
        ("linear", {"Constant": (0, None)}),
        ("linear", {"x1": (None, 20), "x2": (30, 30)}),
        ("factor", {"x1": (None, 25)}),
        ("power", {"x1": (None, 0.6)}),
        ("power", {"Constant": (70, None)}),
        ("exponential", {"x1": (1.0, 1.5)}),
        ("triad", {"Constant": (12, None), "x2": (None, 0.3)}),
        ("triad", {"Factor": (None, 35)}),
    ],
    ids=str,
)
@parametrize_methods
def test_bounded_fit_is_feasible_and_matches_scipy(method, form, bounds):
    x, cost = simulate_unit_table(30, 2)
    model = method(form, bounds).fit(x, cost)
    limits = [
        bounds.get(coefficient.term, (None, None)) for coefficient in list_coefficients(model.equation_)
    ]
    low, high = np.array(limits, dtype=float).T
    assert not (
        (get_coefficient_values(model) < low * (1 - 1e-15))
        | (get_coefficient_values(model) > high * (1 + 1e-15))
    ).any()
    assert "at its bound" in model.get_warnings()[0]
    assert model.equation_.standard_errors is None
    start = get_coefficient_values(model) * 1.02
    if method is ZMPE:
        assert np.sum(cost / model.predict(x) - 1) == pytest.approx(0, abs=1e-8)
        assert sum_squared_percent_errors(model, x, cost) == pytest.approx(
            minimize_zmpe_with_scipy(form, start, x, cost, limits)
        )
    else:

        def compute_deviance(values):
            return np.sum(
                cost / evaluate_reference_equation(form, values, x)
                + np.log(evaluate_reference_equation(form, values, x))
            )

        reference = optimize.minimize(compute_deviance, start, method="SLSQP", bounds=limits, tol=1e-13)
        assert compute_deviance(get_coefficient_values(model)) == pytest.approx(reference.fun, abs=1e-7)


@parametrize_methods
def test_inactive_bound_does_not_change_fit(method):
    bounded = method(bounds={"weight": (0, 2)}).fit(BUSES, BUS_COST)
    assert get_coefficient_values(bounded) == pytest.approx(
        get_coefficient_values(method().fit(BUSES, BUS_COST))
    )
    assert bounded.get_warnings() == []


def test_infeasible_bounds_raise_fit_error():
    assert "sum to zero" in get_fit_error_reason(
        ZMPE("factor", {"x1": (None, 1)}), *simulate_unit_table(10, 1), "#NUM!"
    )
    assert "above zero" in get_fit_error_reason(
        MUPE("factor", {"x1": (None, -1)}), *simulate_unit_table(10, 1), "#NUM!"
    )


def test_factor_form_with_negative_driver_has_positive_estimates():
    x, cost = np.array([[1.0, 5], [1, 4], [1, 3], [1, 2], [1, -6], [1, 4.5]]), np.array([9, 5, 2, 0.3, 50, 7])
    model = MUPE("factor").fit(x, cost)
    estimates = model.predict(x)
    assert estimates.min() > 0
    assert (cost - estimates) / estimates**2 @ x == pytest.approx([0, 0], abs=1e-8)


def test_bound_on_constant_driver_warns():
    frame, cost = simulate_categorical_table(40)
    model = MUPE(bounds={"rating": (0, 1)}).fit(frame.assign(rating=2.0), cost)
    assert "rating has no coefficient" in model.get_warnings()[0]


def test_bounded_driver_is_kept_among_duplicates():
    x, cost = simulate_unit_table(20, 1)
    for index, name in enumerate(["x1", "x2"], 1):
        assert (
            get_coefficient_values(MUPE(bounds={name: (0, 0.3)}).fit(np.hstack([x, x]), cost))[index] == 0.3
        )


@parametrize_methods
def test_zero_cost_error_names_row_in_linear_form(method):
    x, cost = simulate_unit_table(8)
    cost[4] = 0
    assert "Row 5" in get_fit_error_reason(method("linear"), x, cost, "#NUM!")


def test_weighted_gram_includes_all_blocks():
    rng = np.random.default_rng(0)
    matrix, weights = rng.normal(size=(5_000, 3)), rng.random(5_000)
    assert compute_weighted_gram(matrix, weights) == pytest.approx(
        np.einsum("ij,i,ik", matrix, weights, matrix)
    )
