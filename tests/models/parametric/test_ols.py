"""Least squares against NIST's certified values, statsmodels and the satellite bus example."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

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
from xlcostml.models import OLS

NIST_SETS = [
    "Norris",
    "Pontius",
    "NoInt1",
    "NoInt2",
    "Filip",
    "Longley",
    *(f"Wampler{n}" for n in range(1, 6)),
]


def load_nist_dataset(data_directory, name):
    """Return the drivers, response, certified coefficients and certified standard errors of `name`."""
    lines = (data_directory / "nist" / f"{name}.dat").read_text().splitlines()
    certified = np.array(
        [line.split()[-2:] for line in lines[:60] if re.match(r"\s*(B\d+\s+-?\d|b\d =)", line)], float
    )
    data = np.loadtxt(lines[60:])
    return data[:, 1:], data[:, 0], *certified.T


def count_correct_digits(actual, certified):
    return -np.log10(max(np.abs(actual / certified - 1).max(), 1e-15))


@pytest.mark.parametrize("name", NIST_SETS)
def test_nist_precision_is_within_one_digit_of_statsmodels(public_data, name):
    x, y, certified, certified_errors = load_nist_dataset(public_data, name)
    has_constant = not name.startswith("NoInt")
    if x.shape[1] == 1 and has_constant:
        x = x ** np.arange(1, len(certified))
    model = OLS("linear" if has_constant else "factor").fit(x, y)
    with warnings.catch_warnings(action="ignore"):
        reference = sm.OLS(y, sm.add_constant(x) if has_constant else x).fit()
    assert count_correct_digits(get_coefficient_values(model), certified) >= max(
        count_correct_digits(reference.params, certified) - 1, 5
    )
    assert get_standard_errors(model) == pytest.approx(
        certified_errors, rel=1e-6, abs=1e-8 * (not certified_errors.any())
    )
    assert model.get_warnings() == []


def test_nonlinear_least_squares_matches_danwood(public_data):
    x, y, certified, certified_errors = load_nist_dataset(public_data, "DanWood")
    model = OLS("power", space="unit").fit(x, y)
    assert get_coefficient_values(model) == pytest.approx(certified, rel=1e-10)
    assert get_standard_errors(model) == pytest.approx(certified_errors, rel=1e-9)


def test_prostate_least_squares_column_is_matched(public_data):
    table = pd.read_csv(public_data / "reference/esl_prostate.csv")
    published = pd.read_csv(public_data / "reference/esl_table3.3.csv")["LS"].to_numpy()
    training, y = table.pop("train") == "T", table.pop("lpsa")
    x = (table - table.mean()) / table.std()
    model = OLS().fit(x[training], y[training])
    assert get_coefficient_values(model) == pytest.approx(published[:9], abs=5e-4)
    assert np.mean((model.predict(x[~training]) - y[~training]) ** 2) == pytest.approx(published[9], abs=5e-4)


def test_bus_example_matches_reference_equation_and_percentiles():
    model = OLS("power").fit(BUSES, BUS_COST)
    assert get_coefficient_values(model) == pytest.approx([0.4094, 0.8473, 0.2779, 0.0756], abs=5e-5)
    distribution = model.predict_distribution(
        np.log(NEW_BUS[[term.name for term in model.equation_.terms]].to_numpy())
    )
    percentiles = np.exp(
        stats.t.ppf(
            [0.1, 0.8, 0.9], distribution.degrees_of_freedom, distribution.location, distribution.scale
        )
    )
    assert percentiles.round().tolist() == [67, 301, 426]


@pytest.mark.parametrize(
    ("estimate", "expected"),
    [("median", 169.51), ("mean", 180.51), ("duan", 180.51), ("ping", 180.71), ("goldberger", 175.59)],
)
def test_new_bus_matches_reference_median_and_means(estimate, expected):
    model = OLS("power", estimate=estimate).fit(BUSES, BUS_COST)
    assert model.predict(NEW_BUS)[0] == pytest.approx(expected, abs=0.005)


@pytest.mark.parametrize("form", ["linear", "factor"])
@pytest.mark.parametrize("row_count", [25, 9_000])
def test_coefficient_and_prediction_standard_errors_match_statsmodels(form, row_count):
    x, cost = simulate_unit_table(row_count)
    model, reference = (
        OLS(form).fit(x, cost),
        sm.OLS(cost, sm.add_constant(x) if form == "linear" else x).fit(),
    )
    assert get_coefficient_values(model) == pytest.approx(reference.params)
    assert get_standard_errors(model) == pytest.approx(reference.bse)
    distribution = model.predict_distribution(x[:, [term.column_index for term in model.equation_.terms]])
    assert distribution.scale == pytest.approx(reference.get_prediction().se_obs)
    assert distribution.degrees_of_freedom == reference.df_resid


def test_categories_match_statsmodels():
    frame, cost = simulate_categorical_table(60)
    reference = sm.formula.ols("cost ~ mass + power + rating + orbit + design", frame.assign(cost=cost)).fit()
    assert OLS().fit(frame, cost).predict(frame) == pytest.approx(reference.fittedvalues.to_numpy())


@pytest.mark.parametrize("form", ["power", "exponential", "triad"])
def test_fits_in_cost_units_match_scipy(form):
    x, cost = simulate_unit_table(40, 2)
    model = OLS(form, space="unit", estimate="mean").fit(x, cost)
    start = [1, 50, 1, 1] if form == "triad" else [50, 1, 1]
    reference, covariance = optimize.curve_fit(
        lambda x, *values: evaluate_reference_equation(form, np.array(values), x),
        x,
        cost,
        start,
        ftol=1e-14,
        xtol=1e-14,
    )
    assert get_coefficient_values(model) == pytest.approx(reference, rel=1e-4)
    assert get_standard_errors(model) == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-4)
    assert model.estimates_mean
    assert model.predict(x) == pytest.approx(
        evaluate_reference_equation(form, get_coefficient_values(model), x)
    )


@pytest.mark.parametrize("exponent", [-1.2, -0.1, 0.5, 3.0])
def test_noise_free_triad_is_recovered_for_any_exponent(exponent):
    x = np.arange(1.0, 13)[:, None]
    assert get_coefficient_values(OLS("triad").fit(x, 40 + 7 * x[:, 0] ** exponent)) == pytest.approx(
        [40, 7, exponent]
    )


def test_triad_without_finite_optimum_raises_fit_error():
    x = np.arange(1.0, 9)[:, None]
    assert "did not converge" in get_fit_error_reason(
        OLS("triad"), x, np.array([5, 6, 5, 6, 5, 6, 4, 90.0]), "#NUM!"
    )
    assert "too few distinct" in get_fit_error_reason(OLS("triad"), x % 2, x[:, 0], "#NUM!")


def test_dependent_drivers_are_dropped_with_warning():
    x, cost = simulate_unit_table(20)
    frame = pd.DataFrame(
        {"a": x[:, 0], "total": x[:, 0] + x[:, 1], "b": x[:, 1], "twice": 2 * x[:, 2], "c": x[:, 2]}
    )
    for table in (frame, frame.iloc[:, ::-1]):
        model = OLS().fit(table, cost)
        assert set(table.columns[np.isnan(get_coefficient_values(model)[1:])]) == {"total", "twice"}
        assert all(name in model.get_warnings()[0] for name in ("total", "twice"))
        assert model.predict(table) == pytest.approx(OLS().fit(x, cost).predict(x))
        assert model.equation_.degrees_of_freedom == 16


def test_more_drivers_than_rows_error_suggests_ridge():
    assert "ridge" in get_fit_error_reason(OLS(), *simulate_unit_table(5, 8), "#NUM!")


def test_zero_degrees_of_freedom_gives_no_standard_errors():
    x, cost = simulate_unit_table(4)
    model = OLS("power").fit(x, cost)
    assert model.predict(x) == pytest.approx(cost)
    assert model.equation_.standard_errors is None
    assert model.predict_distribution(model.design_.matrix) is None
    assert "more rows" in get_fit_error_reason(OLS("power", estimate="ping"), x, cost, "#NUM!")


@pytest.mark.parametrize(("estimate", "expected"), [("median", 10), ("mean", 50.5)])
def test_constant_drivers_predict_average_cost(estimate, expected):
    assert OLS("power", estimate=estimate).fit([[3], [3]], [1, 100]).predict([[3]]) == pytest.approx(
        [expected]
    )


def test_dropping_dependent_driver_leaves_well_conditioned_fit():
    rng = np.random.default_rng(0)
    structure, payload = rng.uniform(100, 200, (2, 30))
    margin = rng.uniform(0, 1, 30) + 1000
    drivers = np.column_stack([structure, payload, structure + payload + margin - 1000, margin])
    cost = structure + 2 * payload + rng.normal(0, 20, 30)
    # `margin` is ordered last by its mean, but contributes little to the linear dependency.
    perturbed = drivers + np.array([0, 0, 5, 0])
    model = OLS().fit(drivers, cost)
    assert np.abs(model.predict(perturbed) - model.predict(drivers)).max() < 1
