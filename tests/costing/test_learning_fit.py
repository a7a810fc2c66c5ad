"""Learning curve fits, their intervals, and the functions of a model."""

import csv

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from tests.models.simulated_lots import (
    FIRST,
    LAST,
    LOTS,
    QUANTITIES,
    TOTALS,
    build_table,
    fit_coefficients,
    sum_lot_costs,
)
from xlcostml import call
from xlcostml.fitting.fitted_model import get_cached_model
from xlcostml.models import LearningCurve
from xlcostml.models.learning.plot import compute_lot_points, compute_unit_costs

X = np.column_stack([FIRST, LAST])
parametrize_theories = pytest.mark.parametrize("theory", ["unit", "cumulative"])


@pytest.fixture
def f35_lots(public_data):
    with (public_data / "estimating" / "f35a_lots.csv").open() as file:
        header, *rows = csv.reader(file)
    return [header, *([float(cell) for cell in row] for row in rows)]


def deflate_lots(lots):
    return [lots[0], *([year, quantity, cost / index, index] for year, quantity, cost, index in lots[1:])]


@pytest.mark.parametrize(
    ("options", "t1", "slope"),
    [
        ("", 292.554, 0.830441),
        ("fit=mupe", 295.174, 0.830017),
        ("fit=zmpe", 297.622, 0.828936),
        ("theory=cumulative", 343.620, 0.844249),
    ],
)
def test_f35_fit_matches_the_reference(f35_lots, options, t1, slope):
    actual = fit_coefficients(deflate_lots(f35_lots), f"basis=total; {options}")
    assert actual == [pytest.approx(t1, abs=5e-4), pytest.approx(slope, abs=5e-7)]


def test_f35_forecast_and_rate_term_match_the_reference(f35_lots):
    lots = [*deflate_lots(f35_lots), [2024, 48, None, None]]
    model = call("CML_LEARN_FIT", lots, None, "basis=total")
    assert dict(call("CML_SUMMARY", model))["Standard error (logs)"] == pytest.approx(0.113710, abs=5e-7)
    assert call("CML_PREDICT", model, [544, 591]) == pytest.approx(2566.2, abs=0.05)
    assert call("CML_INTERVAL", model) == [pytest.approx([2180.8, 3019.7], abs=0.05)]
    model = call("CML_LEARN_FIT", lots, None, "basis=total; rate=yes")
    term, rate_slope, _, t_statistic, *_ = call("CML_COEF", model)[3]
    assert (term, round(np.log2(rate_slope), 5), round(t_statistic, 2)) == ("Rate slope", 0.06588, 0.56)
    cautions = " ".join(text for label, text in call("CML_SUMMARY", model) if label == "Caution")
    assert "wrong sign" in cautions
    assert "t = 0.56" in cautions


def test_f35_slope_depends_on_unit_numbers_and_deflation(f35_lots):
    header, *lots = deflate_lots(f35_lots)
    without_costs = [[year, quantity, None, index] for year, quantity, _, index in lots[:2]]
    tables = [header, *without_costs, *lots[2:]], [header, *lots[2:]], f35_lots
    slopes = [fit_coefficients(table, "basis=total")[1] for table in tables]
    assert slopes == pytest.approx([0.79911, 0.83971, 0.86413], abs=5e-6)


def test_exact_lots_give_the_cebok_exponent():
    totals = sum_lot_costs(1000, np.log2(0.85), [1, 3, 6], [2, 5, 10])
    t1, slope = fit_coefficients(build_table({"Quantity": [2, 3, 5], "Lot cost": totals}))
    assert (t1, np.log2(slope)) == pytest.approx((1000, -0.234465), abs=1e-6)


@parametrize_theories
@pytest.mark.parametrize("has_rate", [False, True])
@pytest.mark.parametrize("fit", ["log", "mupe", "zmpe"])
def test_fit_matches_scipy(theory, has_rate, fit):
    def estimate(parameters):
        rate_factors = QUANTITIES ** parameters[2] if has_rate else 1
        return sum_lot_costs(np.exp(parameters[0]), parameters[1], theory=theory) * rate_factors

    def solve(compute_residuals, start):
        return optimize.least_squares(compute_residuals, start, xtol=1e-14, ftol=1e-14, gtol=1e-14).x

    expected = solve(lambda p: np.log(TOTALS / estimate(p)), [4.6, -0.2, 0][: 2 + has_rate])
    for _ in range(12 if fit == "mupe" else 0):
        expected = solve(lambda p, previous=expected: (TOTALS - estimate(p)) / estimate(previous), expected)
    if fit == "zmpe":
        expected = optimize.minimize(
            lambda p: np.sum((TOTALS / estimate(p) - 1) ** 2),
            expected,
            constraints={"type": "eq", "fun": lambda p: np.sum(TOTALS / estimate(p) - 1)},
            tol=1e-14,
        ).x
    actual = fit_coefficients(LOTS, f"theory={theory}; fit={fit}; rate={has_rate}")
    assert actual == pytest.approx([np.exp(expected[0]), *2 ** expected[1:]], rel=1e-5)


@parametrize_theories
def test_weighted_errors_and_interval_match_curve_fit(theory):
    def compute_log_costs(lots, log_t1, exponent):
        return np.log(sum_lot_costs(np.exp(log_t1), exponent, *lots, theory))

    weights = QUANTITIES / QUANTITIES.mean()
    parameters, covariance = optimize.curve_fit(
        compute_log_costs, X.T, np.log(TOTALS), [4.6, -0.2], sigma=weights**-0.5
    )
    variance = weights @ (np.log(TOTALS) - compute_log_costs(X.T, *parameters)) ** 2 / 6
    lot = [118], [400]
    gradient = optimize.approx_fprime(parameters, lambda p: compute_log_costs(lot, *p)[0])
    half_width = stats.t.ppf(0.9, 6) * np.sqrt(variance + gradient @ covariance @ gradient)
    data = build_table({"First": FIRST, "Last": LAST, "Lot cost": TOTALS, "Weight": 7 * QUANTITIES})
    model = call("CML_LEARN_FIT", data, theory, "weights=Weight")
    expected = np.exp(compute_log_costs(lot, *parameters) + np.array([-half_width, half_width]))
    assert call("CML_INTERVAL", model, [118, 400]) == [pytest.approx(expected, rel=1e-5)]
    _, slope, slope_error, *_ = call("CML_COEF", model)[2]
    assert slope_error == pytest.approx(slope * np.log(2) * np.sqrt(covariance[1, 1]), rel=1e-4)


@pytest.mark.parametrize("error_model", ["log", "mupe", "zmpe"])
def test_interval_covers_simulated_future_lots(error_model):
    rng, hit_count = np.random.default_rng(0), 0
    medians = sum_lot_costs(100, -0.25, [*FIRST, 118], [*LAST, 600])
    for *costs, actual in medians * rng.lognormal(0, 0.15, (250, len(medians))):
        curve = LearningCurve(basis="total", error_model=error_model).fit(X, np.array(costs))
        [[low, high]] = curve.predict_interval([[118, 600]])
        hit_count += low <= actual <= high
    assert hit_count / 250 == pytest.approx(0.8, abs=0.06)


def test_error_loadings_give_the_simulated_correlation_of_future_lots():
    future = np.array([[118.0, 200], [201, 900]])
    medians = sum_lot_costs(100, -0.25, [*FIRST, 118, 201], [*LAST, 200, 900])
    errors = []
    for costs in medians * np.random.default_rng(1).lognormal(0, 0.1, (500, len(medians))):
        curve = LearningCurve(basis="total").fit(X, costs[:-2])
        errors.append(np.log(costs[-2:] / curve.predict(future)))
    first, second = curve.compute_error_loadings(future)[:, 1:]
    assert first @ second > 0.25
    assert first @ second == pytest.approx(np.corrcoef(np.transpose(errors))[0, 1], abs=0.1)


def test_fixed_slope_fits_a_single_lot():
    data = [["First unit", "Last unit", "Lot cost"], [4, 8, 3312.930]]
    assert "fix Slope=0.85" in call("CML_LEARN_FIT", data).reason
    assert "for 85%, enter 0.85" in call("CML_LEARN_FIT", data, None, "fix Slope=85").reason
    model = call("CML_LEARN_FIT", data, None, "fix Slope=0.85")
    assert call("CML_PREDICT", model, [1, 3]) == pytest.approx(2622.915, abs=0.001)
    assert call("CML_COEF", model)[2][5] == "Multiplier, fixed"
    assert "0 residual degrees of freedom" in call("CML_INTERVAL", model, [9, 12]).reason
    assert dict(call("CML_SUMMARY", model))["T1"] == pytest.approx(1000, abs=0.001)
    assert call("CML_RESIDUALS", model)[1][2] == pytest.approx(3312.930)


@pytest.mark.parametrize("options", ["fix Slope=0.85", "fix T1=100", "fix T1=100; fix Slope=0.85"])
def test_fixed_parameter_uses_no_degree_of_freedom(options):
    model = call("CML_LEARN_FIT", LOTS, None, options)
    assert dict(call("CML_SUMMARY", model))["Degrees of freedom"] == 6 + options.count("fix")
    [[low, high]] = call("CML_INTERVAL", model, [118, 140])
    assert np.sqrt(low * high) == pytest.approx(call("CML_PREDICT", model, [118, 140]))


def test_lots_of_millions_of_units_are_fitted_exactly():
    first, last = [1, 1_000_001, 3_000_001], [1_000_000, 3_000_000, 4_000_000]
    data = build_table(
        {"First": first, "Last": last, "Lot cost": sum_lot_costs(7, np.log2(0.92), first, last)}
    )
    assert fit_coefficients(data) == pytest.approx([7, 0.92], rel=1e-9)


def test_wrong_basis_gets_a_caution():
    model = call("CML_LEARN_FIT", LOTS, None, "basis=average")
    assert any("basis=total looks more likely" in str(text) for _, text in call("CML_SUMMARY", model))
    assert "Caution" not in dict(call("CML_SUMMARY", call("CML_LEARN_FIT", LOTS)))


def test_model_functions_agree():
    model, lot = call("CML_FIT", LOTS, "LEARN", "theory=cumulative"), [118, 140]
    assert model == call("CML_LEARN_FIT", LOTS, "cumulative")
    assert "cumulative average theory" in call("CML_EQUATION", model)
    estimate = call("CML_LEARN", LOTS, "cumulative", lot)
    t1, slope = (call("CML_COEF", model, term) for term in ("T1", "Slope"))
    assert estimate == pytest.approx(call("CML_LOT_COST", t1, slope, *lot, "theory=cumulative"))
    assert estimate == pytest.approx(call("CML_PERCENTILE", model, lot, 0.5))
    rollup = call("CML_ROLLUP", [["Element", "Estimate"], ["Lot 9", call("CML_ESTIMATE", model, lot)]])
    total = dict(zip(rollup[0], rollup[1], strict=True))
    assert total["P80"] == pytest.approx(call("CML_PERCENTILE", model, lot, 0.8), rel=0.002)
    residuals = pd.DataFrame((rows := call("CML_RESIDUALS", model))[1:], columns=rows[0])
    held_out = cross_val_predict(LearningCurve("cumulative", "total"), X, TOTALS, cv=LeaveOneOut())
    assert residuals["Held-out"].tolist() == pytest.approx(held_out)
    assert residuals["Leverage"].sum() == pytest.approx(2)
    assert call("CML_SCORE", model, "MAE") == pytest.approx(np.abs(held_out - TOTALS).mean())
    assert call("CML_SCORE", model, "MAE", LOTS) == pytest.approx(residuals["Residual"].abs().mean())
    assert {name for name, _ in call("CML_IMPORTANCE", model)[1:]} == {"Lot midpoint", "Quantity"}


def test_uncertain_last_unit_widens_the_interval():
    model = call("CML_LEARN_FIT", LOTS)
    [[low, high]] = call("CML_INTERVAL", model, [118, 160])
    [[wide_low, wide_high]] = call("CML_INTERVAL", model, [118, call("CML_UNCERTAIN", 130, 160, 190)])
    assert wide_low < low < high < wide_high


def test_estimator_matches_the_formula():
    frame = pd.DataFrame({"First unit": FIRST, "Last unit": LAST})
    curve = clone(LearningCurve(basis="total", error_model="mupe", rate=True)).fit(frame, TOTALS)
    assert [curve.t1_, curve.slope_, curve.rate_slope_] == pytest.approx(
        fit_coefficients(LOTS, "fit=mupe; rate=yes")
    )
    units = np.array([[1], [2], [4], [8]])
    assert LearningCurve().fit(units, [100, 80, 64, 51.2]).predict([[16]]) == pytest.approx([40.96])
    with pytest.raises(ValueError, match="basis=total or basis=average"):
        LearningCurve().fit(X, TOTALS)


@parametrize_theories
def test_fitted_lots_lie_on_the_plotted_line(theory):
    fit = get_cached_model(call("CML_LEARN_FIT", LOTS, theory, "rate=yes")).fit
    points = compute_lot_points(fit.model.curve_, X.astype(float), np.array(fit.predict(fit.table.rows)))
    assert points.rate_adjusted_costs == pytest.approx(compute_unit_costs(fit.model.curve_, points.midpoints))
    assert ((points.midpoints > FIRST - 1) & (points.midpoints < LAST)).all()


@pytest.mark.parametrize(
    "options", ["", "theory=cumulative; basis=average", "rate=yes; estimate=mean", "fix Slope=0.5"]
)
def test_native_formula_reproduces_the_estimate(options):
    model = call("CML_LEARN_FIT", LOTS, None, options)
    source = (
        call("CML_FORMULA", model, "A1:B1")[1:].replace("^", "**").replace("{", "array([").replace("}", "])")
    )
    for first, last in (1, 1), (1, 40), (118, 10**6):
        names = {"A1": float(first), "B1": float(last), "array": np.array, "SUMPRODUCT": np.sum, "LN": np.log}
        assert eval(source, names) == pytest.approx(call("CML_PREDICT", model, [first, last]), rel=1e-10)
