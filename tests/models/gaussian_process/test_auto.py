"""Behavioral tests of `Auto`. All tables are simulated, except the published nine-bus table."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, QuantileRegressor
from sklearn.utils.estimator_checks import check_estimator

import xlcostml
from tests.bus import BUS, NEW_BUS
from xlcostml.models import Auto

SMALL_ROW_COUNT, LARGE_ROW_COUNT = 60, 700


def simulate_sizes(row_count, driver_count, seed=0):
    return np.random.default_rng(seed).lognormal(size=(row_count, driver_count))


def simulate_noise(row_count, sigma, seed=1):
    return np.random.default_rng(seed).lognormal(0, sigma, row_count)


def compute_power_cost(x):
    return 3 * x[:, 0] ** 0.7 * x[:, 1] ** 0.2


def compute_nonlinear_cost(x):
    return compute_power_cost(x) * np.exp(0.5 * np.sin(2 * np.log(x[:, 1])))


def compute_mean_log_error(estimates, cost):
    return np.abs(np.log(estimates / cost)).mean()


def predict_log_ols(x, cost, cases):
    return np.exp(LinearRegression().fit(np.log(x), np.log(cost)).predict(np.log(cases)))


@pytest.mark.parametrize("form", ["auto", "linear"])
def test_sklearn_estimator_checks_pass(form):
    expected_failures = {
        "check_sample_weight_equivalence_on_dense_data": "Weights are precisions, not counts"
    }
    check_estimator(Auto(form), expected_failed_checks=expected_failures, on_skip=None)


@pytest.mark.parametrize("row_count", [10, LARGE_ROW_COUNT])
def test_exact_power_law_is_recovered(row_count):
    x = simulate_sizes(row_count, 2)
    model = Auto().fit(x, compute_power_cost(x))
    assert model.predict(10 * x) == pytest.approx(compute_power_cost(10 * x), rel=3e-3)
    assert sorted(model.underlying_equation_.slopes) == pytest.approx([0.2, 0.7], abs=1e-3)


def test_additive_costs_select_the_linear_form_and_extrapolate():
    x = simulate_sizes(12, 2)
    model = Auto(estimate="mean").fit(x, 30 + x @ [2, 5])
    assert model.underlying_equation_.form == "linear"
    assert model.predict([[100, 100]]) == pytest.approx(730, rel=1e-3)


def test_blend_outperforms_the_power_form_on_noisy_additive_costs():
    x, cases = simulate_sizes(100, 3), simulate_sizes(300, 3, seed=2)
    cost, expected = x.sum(axis=1) * simulate_noise(100, 0.2), cases.sum(axis=1)
    blend, power_only = Auto().fit(x, cost), Auto(form="power").fit(x, cost)
    power_error = compute_mean_log_error(power_only.predict(cases), expected)
    assert compute_mean_log_error(blend.predict(cases), expected) < 0.7 * power_error
    assert "additive" in dict(blend.get_summary_items())["Blend"]
    assert "additive" not in dict(power_only.get_summary_items())["Blend"]


@pytest.mark.parametrize("row_count", [SMALL_ROW_COUNT, LARGE_ROW_COUNT])
def test_local_correction_reduces_error_on_nonlinear_costs(row_count):
    x, cases = simulate_sizes(row_count, 4), simulate_sizes(300, 4, seed=2)
    cost = compute_nonlinear_cost(x) * simulate_noise(row_count, 0.1)
    model = Auto().fit(x, cost)
    expected = compute_nonlinear_cost(cases)
    ols_error = compute_mean_log_error(predict_log_ols(x, cost, cases), expected)
    assert compute_mean_log_error(model.predict(cases), expected) < 0.5 * ols_error
    assert ("Approximation" in dict(model.get_summary_items())) == (row_count == LARGE_ROW_COUNT)


def test_underlying_equation_is_nearly_the_closest_one_in_absolute_error():
    x = simulate_sizes(SMALL_ROW_COUNT, 2)
    model = Auto().fit(x, compute_nonlinear_cost(x) * simulate_noise(SMALL_ROW_COUNT, 0.1))
    matrix = model.design_.matrix
    fitted = model.predict_transformed(matrix)
    min_error = np.abs(fitted - QuantileRegressor(alpha=0).fit(matrix, fitted).predict(matrix)).mean()
    assert min_error > 0.1
    assert np.abs(fitted - model.underlying_equation_.evaluate(matrix)).mean() < 1.02 * min_error


def test_refitting_replaces_the_underlying_equation():
    x, model = simulate_sizes(10, 1), Auto()
    slopes = [model.fit(x, x[:, 0] ** exponent).underlying_equation_.slopes[0] for exponent in (0.5, 2)]
    assert slopes == pytest.approx([0.5, 2], abs=0.01)


@pytest.mark.parametrize("row_count", [SMALL_ROW_COUNT, LARGE_ROW_COUNT])
def test_predictions_are_robust_to_outliers(row_count):
    x, cases = simulate_sizes(row_count, 2), simulate_sizes(100, 2, seed=2)
    cost = compute_power_cost(x) * simulate_noise(row_count, 0.1)
    cost[::20] *= 1000
    assert compute_mean_log_error(predict_log_ols(x, cost, cases), compute_power_cost(cases)) > 0.25
    assert compute_mean_log_error(Auto().fit(x, cost).predict(cases), compute_power_cost(cases)) < 0.05


def test_rare_levels_do_not_leak_the_target_into_the_blend_weight():
    x, level = simulate_sizes(400, 1), np.random.default_rng(3).integers(90, size=400)
    frame = pd.DataFrame({"weight": x[:, 0], "site": [f"site {k}" for k in level]})
    cost = x[:, 0] ** 0.8 * np.exp(np.sin(7 * level)) * simulate_noise(400, 0.15)
    assert Auto().fit(frame[:200], cost[:200]).additive_weight_ < 0.3


def test_uninformative_category_effects_are_shrunk():
    x = simulate_sizes(SMALL_ROW_COUNT, 2)
    frame = pd.DataFrame(x, columns=["weight", "power"]).assign(
        site=[f"s{k % 30}" for k in range(SMALL_ROW_COUNT)]
    )
    model = Auto().fit(frame, compute_power_cost(x) * simulate_noise(SMALL_ROW_COUNT, 0.3))
    assert compute_mean_log_error(model.predict(frame), compute_power_cost(x)) < 0.12


@pytest.mark.parametrize("row_count", [SMALL_ROW_COUNT, LARGE_ROW_COUNT])
@pytest.mark.parametrize("form", ["auto", "linear"])
def test_predictions_are_invariant_to_row_order_column_order_and_cost_unit(row_count, form):
    x, cases = np.ceil(3 * simulate_sizes(row_count, 3)), np.ceil(3 * simulate_sizes(50, 3, seed=2))
    cost = np.ceil(compute_nonlinear_cost(x) * simulate_noise(row_count, 0.2))
    expected = Auto(form).fit(x, cost).predict(cases)
    assert np.array_equal(Auto(form).fit(x, cost).predict(cases), expected)
    reordered = Auto(form).fit(x[::-1, ::-1], cost[::-1] * 1234.567).predict(cases[:, ::-1])
    assert reordered / 1234.567 == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(("row_count", "driver_count"), [(2, 1), (3, 2), (3, 5), (8, 60)])
def test_small_sample_prediction_lies_between_the_training_costs(row_count, driver_count):
    x = simulate_sizes(row_count, driver_count)
    cost = x[:, 0] * simulate_noise(row_count, 0.2)
    [estimate] = Auto().fit(x, cost).predict(np.exp(np.log(x).mean(axis=0, keepdims=True)))
    assert cost.min() < estimate < cost.max()


@pytest.mark.parametrize("row_count", [5, LARGE_ROW_COUNT])
@pytest.mark.parametrize("cost", [0.1, 0.0, -4.0])
def test_constant_cost_is_predicted(row_count, cost):
    x = simulate_sizes(row_count, 2)
    assert Auto().fit(x, np.full(row_count, cost)).predict(3 * x) == pytest.approx(cost)


@pytest.mark.parametrize("row_count", [41, 2 * LARGE_ROW_COUNT + 1])
def test_constant_drivers_predict_the_median_cost(row_count):
    cost = 10 * np.exp(np.linspace(-1, 1, row_count))
    assert Auto().fit(np.ones((row_count, 1)), cost).predict([[1]]) == pytest.approx(10, rel=0.02)


@pytest.mark.parametrize("copy_count", [4, 900])
def test_duplicate_rows_are_reproduced(copy_count):
    x, cost = np.array([[1.0], [2], [3]]), np.array([5.0, 20, 8])
    model = Auto().fit(np.tile(x, (copy_count, 1)), np.tile(cost, copy_count))
    assert model.predict(x) == pytest.approx(cost, rel=0.02)


def test_non_positive_costs_use_the_linear_form_and_raise_in_the_power_form():
    x = np.arange(1.0, 13)[:, None]
    assert Auto().fit(x, x[:, 0] - 3).predict([[1.5]]) == pytest.approx(-1.5, rel=1e-3)
    with pytest.raises(xlcostml.CellError, match="form=linear"):
        Auto(form="power").fit(x, x[:, 0] - 3)


def test_mean_estimate_applies_the_lognormal_bias_correction():
    x = simulate_sizes(200, 2)
    cost = compute_power_cost(x) * simulate_noise(200, 0.6)
    ratio = Auto(estimate="mean").fit(x, cost).predict(x) / Auto().fit(x, cost).predict(x)
    assert ratio == pytest.approx(np.exp(0.6**2 / 2), rel=0.07)


def predict_interval(x, cost, cases):
    table = [["Cost", "Weight", "Power"], *np.column_stack([cost, x]).tolist()]
    return np.array(xlcostml.call("CML_INTERVAL", xlcostml.call("CML_AUTO_FIT", table), cases.tolist()))


@pytest.mark.parametrize("row_count", [6, 12, SMALL_ROW_COUNT])
def test_80_percent_prediction_interval_has_nominal_coverage(row_count):
    covered = []
    for seed in range(40):
        x = simulate_sizes(row_count + 50, 2, seed)
        cost = compute_nonlinear_cost(x) * simulate_noise(row_count + 50, 0.3, 100 + seed)
        low, high = predict_interval(x[:row_count], cost[:row_count], x[row_count:]).T
        covered.append((low < cost[row_count:]) & (cost[row_count:] < high))
    assert 0.75 < np.mean(covered) < (0.89 if row_count < 10 else 0.86)


def test_prediction_interval_widens_with_extrapolation_and_local_noise():
    x = simulate_sizes(300, 2)
    cost = compute_power_cost(x) * simulate_noise(300, 1) ** np.where(x[:, 0] > 1, 0.5, 0.1)
    low_noise_width, high_noise_width, extrapolated_width = np.diff(
        np.log(predict_interval(x, cost, np.array([[0.3, 1], [3, 1], [1e-30, 1e30]])))
    )
    assert high_noise_width > 1.5 * low_noise_width
    assert extrapolated_width > 2 * low_noise_width


def test_interval_covers_larger_programs_when_the_exponent_changes_outside_the_history():
    covered = []
    for seed in range(40):
        x = np.sort(simulate_sizes(75, 2, seed), axis=0)
        x[:, 1] = np.random.default_rng(seed).permutation(x[:, 1])
        drift = np.maximum(x[:, 0] / x[59, 0], 1) ** (0.25 if seed % 2 else -0.25)
        cost = compute_power_cost(x) * drift * simulate_noise(75, 0.2, 100 + seed)
        low, high = predict_interval(x[:60], cost[:60], x[60:]).T
        covered.append((low < cost[60:]) & (cost[60:] < high))
    assert 0.75 < np.mean(covered) < 0.92


def test_interval_keeps_widening_after_the_last_year_without_a_trend():
    x, years = simulate_sizes(200, 1)[:, 0], 2000.0 + np.arange(200) % 10
    rows = np.column_stack([x * simulate_noise(200, 0.3), x, years]).tolist()
    model = xlcostml.call("CML_AUTO_FIT", [["Cost", "Weight", "Year"], *rows])
    widths = np.diff(np.log(xlcostml.call("CML_INTERVAL", model, [[1, 2009], [1, 2018], [1, 2036]])))[:, 0]
    assert np.all(widths[1:] > 1.3 * widths[:-1])


def test_predictions_and_intervals_are_invariant_to_driver_units():
    x, cases, units = simulate_sizes(25, 2), 3 * simulate_sizes(10, 2, seed=2), np.array([2204.6, 1e-4])
    x[::6, 1] = 0
    cost = (1 + x.sum(axis=1)) * simulate_noise(25, 0.2)
    assert predict_interval(x * units, cost, cases * units) == pytest.approx(predict_interval(x, cost, cases))


def test_bus_model_reports_its_equation_blend_and_interval():
    model = xlcostml.call("CML_AUTO_FIT", BUS)
    summary = {row[0]: row[1] for row in xlcostml.call("CML_SUMMARY", model)}
    assert "[Bus Weight]^" in summary["Underlying equation"]
    assert "power equation" in summary["Blend"]
    [[low, high]] = xlcostml.call("CML_INTERVAL", model, NEW_BUS)
    # The prediction interval contains the published log OLS estimate.
    assert low < 169.51 < high
    assert xlcostml.call("CML_PERCENTILE", model, NEW_BUS, 0.5) == pytest.approx(
        xlcostml.call("CML_PREDICT", model, NEW_BUS)
    )
