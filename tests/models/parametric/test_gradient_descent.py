"""Closed-form gradient descent against an explicit loop over the update rule."""

import numpy as np
import pytest

from tests.models.parametric.helpers import (
    get_coefficient_values,
    get_fit_error_reason,
    get_standard_errors,
    simulate_unit_table,
)
from tests.models.simulated_tables import simulate_categorical_table
from xlcostml.models import OLS, GradientDescent


def run_reference_descent(x, cost, rate, steps, scale=True):
    """Return the initial estimates and those after each of `steps` updates at learning rate `rate`."""
    columns = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / x.std(axis=0) if scale else x])
    coefficients = np.zeros(columns.shape[1])
    estimates = [columns @ coefficients]
    for _ in range(steps):
        coefficients -= rate * (estimates[-1] - cost) @ columns / len(x)
        estimates.append(columns @ coefficients)
    return np.array(estimates)


@pytest.mark.parametrize(("rate", "scale"), [(0.01, True), (1.5, True), (0.001, False), (0.25, False)])
@pytest.mark.parametrize("steps", [1, 2, 7, 100])
def test_early_stop_matches_reference_loop(rate, scale, steps):
    x, cost = simulate_unit_table(30)
    model = GradientDescent(rate, steps, scale=scale).fit(x, cost)
    assert model.predict(x) == pytest.approx(
        run_reference_descent(x, cost, rate, steps, scale)[-1], rel=1e-10
    )


def test_early_stop_warns_and_has_no_standard_errors():
    model = GradientDescent(steps=100, scale=False).fit(*simulate_unit_table(30))
    assert "stopped after 100 steps" in model.get_warnings()[0]
    assert model.equation_.standard_errors is None
    assert model.predict_distribution(model.design_.matrix) is None


def test_early_stop_in_log_space_is_invariant_to_cost_unit():
    x, cost = simulate_unit_table(30)
    model = GradientDescent(steps=5, form="power", scale=False)
    assert model.fit(x, 1000 * cost).predict(x) == pytest.approx(1000 * model.fit(x, cost).predict(x))


def test_reference_loop_converges_within_reported_steps():
    x, cost = simulate_unit_table(30)
    model = GradientDescent().fit(x, cost)
    reference_estimates = run_reference_descent(x, cost, model.settings_["rate"], model.settings_["steps"])
    assert reference_estimates[-1] == pytest.approx(model.predict(x), rel=1e-12)
    assert reference_estimates[len(reference_estimates) // 4] != pytest.approx(model.predict(x), rel=1e-12)


@pytest.mark.parametrize("form", ["linear", "power"])
def test_default_fit_equals_ols_with_nearly_collinear_drivers(form):
    frame, cost = simulate_categorical_table(40)
    frame["pounds"] = (frame.mass * 2.20462).round(5)
    model, ols = GradientDescent(form=form).fit(frame, cost), OLS(form).fit(frame, cost)
    assert get_coefficient_values(model) == pytest.approx(get_coefficient_values(ols))
    assert get_standard_errors(model) == pytest.approx(get_standard_errors(ols))
    matrix = ols.design_.matrix
    assert model.predict_distribution(matrix).scale == pytest.approx(ols.predict_distribution(matrix).scale)
    assert model.get_warnings() == []


def test_validation_curve_matches_reference_loop_loss():
    x, cost = simulate_unit_table(30)
    model = GradientDescent(0.05, 40).fit(x, cost)
    curve = model.compute_validation_curve(model.design_, model.get_candidates(model.design_))
    steps = np.ravel(curve.candidates)
    assert (curve.parameter_names, curve.error_name, steps[0], steps[-1]) == (
        ("steps",),
        "Training loss",
        0,
        40,
    )
    assert curve.errors == pytest.approx(
        np.mean((run_reference_descent(x, cost, 0.05, 40)[steps] - cost) ** 2, axis=1)
    )


@pytest.mark.parametrize("steps", [None, 10])
def test_divergence_error_reports_maximum_stable_rate(steps):
    x, cost = simulate_unit_table(30)
    limit = float(
        get_fit_error_reason(GradientDescent(5, steps), x, cost, "#NUM!").split("below ")[1].split(",")[0]
    )
    assert np.abs(run_reference_descent(x, cost, 1.02 * limit, 900)[-1]).max() > 1e6
    assert np.abs(run_reference_descent(x, cost, 0.98 * limit, 900)[-1]).max() < cost.max()


def test_exceeding_max_steps_raises_fit_error():
    x, cost = simulate_unit_table(30)
    assert "did not converge" in get_fit_error_reason(GradientDescent(1e-14), x, cost, "#NUM!")
    assert "scale=no" in get_fit_error_reason(GradientDescent(scale=False), x * [1, 1, 1e9], cost, "#NUM!")
