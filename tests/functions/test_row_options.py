"""Rows that are not independent, equal or complete, and cases outside the history. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.utils.validation import has_fit_parameter

from tests.simulated import assert_no_error, simulate_programs
from xlcostml import CellError, call
from xlcostml.evaluation.validated_model import ModelSpec, ValidatedModel, ValidationContext
from xlcostml.models import KNN, OLS, Ridge
from xlcostml.models.registry import METHODS
from xlcostml.tables.reader import read_table
from xlcostml.tables.table import ReadOptions

TABLE = simulate_programs(16)
FRAME = pd.DataFrame(TABLE[1:], columns=TABLE[0])
X, COST = FRAME[["Weight", "Life"]], FRAME["Cost"]
CASE = [[500, 60, "GEO"]]


def estimate_case(table, method, options, case):
    """Return the estimate, low and high of the one row in `case`."""
    model = assert_no_error(call("CML_FIT", table, method, options))
    results = [call(name, model, case) for name in ("CML_PREDICT", "CML_INTERVAL")]
    return [assert_no_error(value) for result in results for value in np.ravel(assert_no_error(result))]


def simulate_lots(seed, program_sd=0.4, lot_sd=0.05, has_lot_column=False):
    """Return 12 programs of 5 lots each, with Cost = Weight^0.7 and lognormal errors."""
    generator = np.random.default_rng(seed)
    programs = zip(generator.lognormal(6, 0.8, 12), generator.lognormal(0, program_sd, 12), strict=True)
    rows = [
        [weight**0.7 * factor * generator.lognormal(0, lot_sd), weight, lot]
        for weight, factor in programs
        for lot in range(1, 6)
    ]
    return [row[: 2 + has_lot_column] for row in [["Cost", "Weight", "Lot"], *rows]]


def get_training_set(table, **options):
    return ValidationContext(read_table(table, ReadOptions(**options))).training_set


@pytest.mark.parametrize("has_lot_column", [False, True])
def test_lots_are_grouped_and_the_grouping_is_stated(has_lot_column):
    table = simulate_lots(0, has_lot_column=has_lot_column)
    training_set = get_training_set(table)
    assert training_set.splitter.group_count == 12
    assert "48 rows repeat" in training_set.grouping_note
    assert get_training_set(table, group="none").splitter.has_independent_rows


def test_equal_drivers_with_independent_costs_are_not_grouped():
    for seed in range(20):
        assert not get_training_set(simulate_lots(seed, program_sd=0, lot_sd=0.3)).grouping_note


def test_automatic_grouping_needs_five_groups():
    assert not get_training_set([*TABLE[:5], *TABLE[1:5]]).grouping_note
    assert "5 rows are exact copies" in get_training_set([*TABLE[:6], *TABLE[1:6]]).grouping_note


@pytest.mark.parametrize("method", ["OLS", "RIDGE", "KNN"])
def test_intervals_from_lots_cover_new_programs(method):
    coverages = []
    for seed in range(20):
        _, low, high = estimate_case(simulate_lots(seed), method, "form=power", [[400]])
        costs = 400**0.7 * np.random.default_rng(0).lognormal(0, np.hypot(0.4, 0.05), 2000)
        coverages.append(np.mean((low <= costs) & (costs <= high)))
    assert 0.72 <= np.mean(coverages) <= 0.88


@pytest.mark.parametrize("options", ["form=power", "form=power; fix Weight=0.7"])
def test_exact_interval_of_nearly_equal_lots_is_that_of_one_lot_each(options):
    header, *rows = simulate_lots(1, lot_sd=1e-6)
    expected = estimate_case([header, *rows[::5]], "OLS", options, [[900]])
    assert estimate_case([header, *rows], "OLS", options, [[900]]) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("copy_count", [1, 5, 16])
@pytest.mark.parametrize("method", ["OLS", "GD", "BAYES"])
def test_copies_count_once_in_exact_intervals(method, copy_count):
    _, low, high = estimate_case(TABLE, method, "form=power", CASE)
    _, copied_low, copied_high = estimate_case(TABLE + TABLE[1 : copy_count + 1], method, "form=power", CASE)
    assert copied_high / copied_low == pytest.approx(high / low, rel=1e-6)


def test_copies_are_held_out_together():
    results = [
        ValidatedModel(ValidationContext(read_table(table)), ModelSpec(METHODS["OLS"], {"form": "power"}))
        for table in (TABLE, TABLE + TABLE[1:])
    ]
    assert results[1].held_out.scores.typical_miss == pytest.approx(results[0].held_out.scores.typical_miss)


def test_weighted_interval_matches_statsmodels_at_any_scale_of_weights():
    weights = np.arange(1.0, 17)
    columns = sm.add_constant(X.to_numpy())
    prediction = sm.WLS(COST, columns, weights / weights.mean()).fit().get_prediction(columns[:3], weights=1)
    model = OLS().fit(X, COST, sample_weight=1000 * weights)
    np.testing.assert_allclose(model.predict_interval(X[:3]), prediction.conf_int(obs=True, alpha=0.2))


def test_interval_uses_the_weight_of_the_case():
    table = FRAME[["Cost", "Weight"]].assign(Trust=np.arange(16) % 5 + 0.5)
    cases = [["Weight", "Trust"], [500, 0.3], [500, 2], [500, 6]]
    reference = sm.WLS(COST, sm.add_constant(table["Weight"]), table["Trust"]).fit()
    expected = reference.get_prediction(np.array([[1, 500]] * 3), weights=np.array([0.3, 2, 6])).conf_int(
        obs=True, alpha=0.2
    )
    actual = call("CML_INTERVAL", call("CML_FIT", table, "OLS", "form=linear; weights=Trust"), cases)
    np.testing.assert_allclose(assert_no_error(actual), expected)
    wide, _, narrow = np.log(
        call("CML_INTERVAL", call("CML_FIT", table, "RIDGE", "form=power; weights=Trust"), cases)
    )
    assert np.ptp(wide) > 2 * np.ptp(narrow)


def test_empirical_interval_follows_the_weighted_rows():
    precise, noisy = simulate_programs(20, 1, 0.05)[1:], simulate_programs(20, 2, 0.8)[1:]
    frame = pd.DataFrame(precise + noisy, columns=TABLE[0])
    drivers, widths = frame.drop(columns="Cost"), []
    for weights in ([30, 1], [1, 30]):
        model = Ridge(form="power").fit(drivers, frame["Cost"], sample_weight=np.repeat(weights, 20))
        widths.append(np.ptp(np.log(model.predict_interval(drivers[:1]))))
    assert widths[0] < widths[1] / 4


def test_method_without_weights_refuses_them():
    error = call("CML_FIT", FRAME.assign(Trust=np.arange(16) % 3 + 1), "KNN", "weights=Trust")
    assert "cannot use row weights" in error.reason
    assert not has_fit_parameter(KNN(), "sample_weight")


def test_zero_weight_leaves_a_row_out():
    model = OLS().fit(X, COST, sample_weight=[0, 0] + [2] * 14)
    np.testing.assert_allclose(model.predict_interval(X), OLS().fit(X[2:], COST[2:]).predict_interval(X))


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (OLS(), {"sample_weight": np.arange(16) - 1}, "negative weight -1"),
        (OLS(), {"groups": [1, 2]}, "groups has shape"),
        (OLS(), {"time": [np.nan] * 16}, "time is nan in row 1"),
    ],
)
def test_invalid_row_arguments_are_named(estimator, arguments, message):
    with pytest.raises(CellError, match=message):
        estimator.fit(X, COST, **arguments)


@pytest.mark.parametrize(("option", "argument"), [("group", "groups"), ("time", "time")])
def test_estimator_row_arguments_equal_the_options(option, argument):
    values = np.arange(16) // 2 + 11
    options = f"form=power; drivers=Weight, Life; {option}=Batch"
    expected = estimate_case(FRAME.assign(Batch=values), "RIDGE", options, X[:1])[1:]
    model = Ridge(form="power").fit(X, COST, **{argument: values})
    assert model.predict_interval(X[:1])[0] == pytest.approx(expected)


def test_imputation_follows_a_power_law_and_is_refitted_in_each_fold():
    rows = [[cost, weight, 3 * weight**0.5] for cost, weight, *_ in simulate_programs(60)[1:]]
    expected, rows[0][2] = rows[0][2], None
    training_set = get_training_set([["Cost", "Weight", "Power"], *rows], missing="impute")
    [(_, driver_name, text)] = training_set.get_imputed_cells()
    assert (driver_name, float(text)) == ("Power", pytest.approx(expected, rel=0.02))
    [blank_index] = np.flatnonzero(training_set.source_rows == 0)
    fold = training_set.take(np.array([blank_index, 59]))
    assert fold.drivers.values[0, 1] == pytest.approx(fold.drivers.values[1, 1])


@pytest.mark.parametrize("method", ["OLS", "AUTO", "KNN"])
def test_blank_or_unknown_category_is_averaged_over(method):
    table = simulate_programs(45, noise_sd=0.1)
    options = "form=power; missing=impute"
    known = np.array([estimate_case(table, method, options, [[400, 55, orbit]]) for orbit in ("LEO", "HEO")])
    widths = []
    for orbit in (None, "Lunar"):
        estimate, low, high = estimate_case(table, method, options, [[400, 55, orbit]])
        assert known[0, 0] < estimate < known[1, 0]
        widths.append(high / low)
    assert (known[:, 2] / known[:, 1]).max() < widths[0] < widths[1]


def test_interval_of_a_blank_driver_matches_the_model_without_it():
    frame = pd.DataFrame(simulate_programs(400, noise_sd=0.1)[1:], columns=TABLE[0])
    cases = np.array([[np.nan, 55.0]])
    model = OLS(form="power").fit(frame[["Weight", "Life"]].to_numpy(), frame["Cost"], missing="impute")
    expected = OLS(form="power").fit(frame[["Life"]].to_numpy(), frame["Cost"]).predict_interval(cases[:, 1:])
    np.testing.assert_allclose(model.predict_interval(cases), expected, rtol=0.02)


def test_zero_in_a_case_does_not_stop_auto():
    estimate, low, high = estimate_case(TABLE, "AUTO", "", [[500, 0, "GEO"]])
    _, ordinary_low, ordinary_high = estimate_case(TABLE, "AUTO", "", CASE)
    assert 0 < low < estimate < high
    assert high / low > ordinary_high / ordinary_low


def test_only_used_drivers_refuse_a_case():
    table = [row[:3] for row in simulate_programs(60)]
    options = "form=power; lambda=0.6"
    expected = estimate_case(table, "LASSO", options, [[500, 60]])[0]
    for life in (None, 0):
        assert estimate_case(table, "LASSO", options, [[500, life]])[0] == pytest.approx(expected)
    assert "Weight" in call("CML_PREDICT", call("CML_FIT", table, "LASSO", options), [[0, 60]]).reason


@pytest.mark.parametrize("form", ["linear", "power"])
@pytest.mark.parametrize("method", ["KNN", "TREE", "FOREST", "BOOST"])
def test_interval_far_outside_the_history_holds_the_truth(method, form):
    weights = np.linspace(20, 200, 30)
    costs = 10 * weights * np.random.default_rng(0).lognormal(0, 0.1, 30)
    table = [["Cost", "Weight"], *np.column_stack([costs, weights]).tolist()]
    estimate, low, high = estimate_case(table, method, f"form={form}; folds=3", [[1000]])
    assert low < estimate < 2500
    assert 10_000 < high < 40_000


def test_interval_widens_beyond_the_last_year():
    table = [[*row[:2], 1990 + index] for index, row in enumerate(TABLE)]
    table[0][2] = "Year"
    bounds = [estimate_case(table, "TREE", "form=power", [[500, year]])[1:] for year in (2006, 2012, 2030)]
    assert np.all(np.diff([high / low for low, high in bounds]) > 0.1)


@pytest.mark.parametrize("method", ["OLS", "RIDGE", "MUPE", "AUTO"])
def test_interval_of_a_non_estimable_case_holds_both_fits(method):
    generator = np.random.default_rng(0)
    rows = [
        [
            area * (3 if index % 2 else 1) * generator.lognormal(0, 0.02),
            area,
            "AB"[index % 2],
            "CD"[index % 2],
        ]
        for index, area in enumerate(generator.uniform(100, 900, 14))
    ]
    table = [["Cost", "Area", "Site", "Frame"], *rows]
    _, low, high = estimate_case(table, method, "form=power", [[500, "A", "D"]])
    assert low < 500 < 1500 < high
    _, low, high = estimate_case(table, method, "form=power", [[500, "A", "C"]])
    assert 450 < low < high < 550


def test_negative_estimate_fails_its_case_unless_the_linear_form_is_written():
    table = [["Cost", "Weight"], *([weight**2 / 100, weight] for weight in range(10, 110, 10))]
    [[error], [estimate]] = call("CML_OLS", table, None, [[5], [25]])
    assert "form=power" in error.reason
    assert estimate == pytest.approx(5.5)
    assert call("CML_INTERVAL", call("CML_OLS_FIT", table), [[25]])[0][0] == 0
    assert call("CML_OLS", table)[0][0] == pytest.approx(-11)
    assert estimate_case(table, "OLS", "form=linear", [[5]])[0] == pytest.approx(-16.5)
