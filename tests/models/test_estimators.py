"""The Python API: estimator classes, prediction intervals, coefficients, DataFrames and BLAS threads."""

import pickle
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_info, threadpool_limits

from tests.simulated import assert_no_error, get_first_column, simulate_programs
from xlcostml import CellError, call, models
from xlcostml.models import KNN, OLS, SVR, Forest, Ridge
from xlcostml.models.parallel import limit_blas_threads
from xlcostml.models.registry import LOT_METHODS, METHODS

ROOT = Path(__file__).parents[2]
TABLE = simulate_programs(14)
FRAME = pd.DataFrame(TABLE[1:], columns=TABLE[0])
X, COST = FRAME.drop(columns="Cost"), FRAME["Cost"]
NUMERIC_X = X[["Weight", "Life"]]
CASE_ROWS = [[400.0, 55.0, "GEO"], [900.0, 30.0, "LEO"], [150.0, 80.0, "HEO"]]
CASES = pd.DataFrame(CASE_ROWS, columns=X.columns)


def get_blas_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.fixture
def two_blas_threads():
    with threadpool_limits(2, user_api="blas"):
        if get_blas_thread_counts() != {2}:
            pytest.skip("This BLAS has no adjustable thread count.")
        yield


def test_every_method_is_exported_as_an_estimator():
    assert sorted(models.__all__) == sorted({m.class_name for m in (METHODS | LOT_METHODS).values()})
    for method in (METHODS | LOT_METHODS).values():
        assert issubclass(getattr(models, method.class_name), method.model_class)


def test_formulas_do_not_import_scikit_learn():
    script = (
        "import sys, xlcostml\n"
        "assert xlcostml.call('CML_RIDGE', [[2, 1], [3, 2], [7, 3], [9, 5]], None, 4)\n"
        "assert 'sklearn' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_documented_example_runs():
    [source] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text("utf-8"), re.DOTALL)
    namespace = {}
    exec(source, namespace)
    model, cases = namespace["model"], namespace["cases"]
    assert model.term_names_ == ["Weight", "Orbit=LEO"]
    expected = assert_no_error(call("CML_INTERVAL", namespace["handle"], cases))
    np.testing.assert_allclose(model.predict_interval(cases), expected)


@pytest.mark.parametrize("key", METHODS)
def test_estimates_and_intervals_equal_the_worksheet_functions(key):
    estimator = getattr(models, METHODS[key].class_name)(form="power").fit(X, COST)
    handle = call("CML_FIT", TABLE, key, "form=power")
    estimates = get_first_column(call("CML_PREDICT", handle, CASE_ROWS))
    np.testing.assert_allclose(estimator.predict(CASES), estimates)
    for level in (0.8, 0.95):
        expected = assert_no_error(call("CML_INTERVAL", handle, CASE_ROWS, level))
        np.testing.assert_allclose(estimator.predict_interval(CASES, level=level), expected)


def test_seed_sets_the_interval_folds_as_in_a_formula():
    table = simulate_programs(30)
    frame = pd.DataFrame(table[1:], columns=table[0])
    estimator = Forest(trees=20, seed=3).fit(frame[X.columns], frame["Cost"])
    expected = call("CML_INTERVAL", call("CML_FOREST_FIT", table, 20, "seed=3"), CASE_ROWS)
    np.testing.assert_allclose(estimator.predict_interval(CASES), assert_no_error(expected))


@pytest.mark.parametrize("estimator_class", [OLS, Ridge])
def test_mean_correction_does_not_shift_the_interval(estimator_class):
    median, mean = (estimator_class(form="power", estimate=name).fit(X, COST) for name in ("median", "mean"))
    assert (mean.predict(CASES) > median.predict(CASES)).all()
    np.testing.assert_array_equal(mean.predict_interval(CASES), median.predict_interval(CASES))


def test_refitting_discards_the_cached_errors():
    estimator = KNN(k=3, form="power", estimate="mean")
    intervals = estimator.fit(X, COST).predict_interval(CASES)
    expected = KNN(k=3, form="power").fit(X, COST**2).predict_interval(CASES)
    np.testing.assert_array_equal(estimator.fit(X, COST**2).predict_interval(CASES), expected)
    assert not np.allclose(intervals, expected)


def test_fitted_estimator_round_trips_through_pickle():
    estimator = Ridge(form="power").fit(X, COST)
    expected = estimator.predict_interval(CASES)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).predict_interval(CASES), expected)


@pytest.mark.parametrize("level", [0, 1, 80, np.nan, "high", None])
def test_invalid_level_is_rejected(level):
    with pytest.raises(CellError, match="level must be between 0 and 1"):
        OLS().fit(X, COST).predict_interval(CASES, level)


def test_interval_from_too_few_rows_raises():
    with pytest.raises(CellError, match="at least 3 past programs"):
        OLS().fit([[1.0], [2.0]], [3.0, 5.0]).predict_interval([[3.0]])


def test_failed_fit_leaves_the_estimator_unfitted():
    estimator = OLS(form="power").fit(X, COST)
    with pytest.raises(CellError, match="above zero"):
        estimator.fit(NUMERIC_X, -COST)
    with pytest.raises(NotFittedError):
        estimator.predict_interval(NUMERIC_X)
    assert not hasattr(estimator, "coef_")


@pytest.mark.parametrize("name", [name for name in models.__all__ if hasattr(getattr(models, name), "coef_")])
@pytest.mark.parametrize("columns", [["Weight", "Life"], ["Life", "Weight"]])
def test_coefficients_reproduce_estimates_in_column_order(name, columns):
    drivers = X[columns]
    linear = getattr(models, name)(form="linear").fit(drivers, COST)
    np.testing.assert_allclose(linear.intercept_ + drivers @ linear.coef_, linear.predict(drivers))
    power = getattr(models, name)(form="power", estimate="mean").fit(drivers, COST)
    np.testing.assert_allclose(
        np.exp(power.intercept_ + np.log(drivers) @ power.coef_), power.predict(drivers)
    )
    assert power.term_names_ == columns


def test_constant_and_redundant_columns_have_zero_coefficients():
    drivers = NUMERIC_X.assign(Constant=7.0, Copy=2 * X["Weight"])
    estimator = OLS().fit(drivers, COST)
    assert estimator.coef_[2] == 0
    assert np.count_nonzero(estimator.coef_) == 2
    np.testing.assert_allclose(estimator.intercept_ + drivers @ estimator.coef_, estimator.predict(drivers))


def test_category_levels_expand_at_their_column():
    estimator = Ridge(0.1).fit(X[["Life", "Orbit", "Weight"]], COST)
    assert estimator.term_names_ == ["Life", "Orbit=GEO", "Orbit=HEO", "Orbit=LEO", "Weight"]
    assert estimator.coef_.shape == (5,)


@pytest.mark.parametrize("estimator", [SVR(kernel="rbf"), KNN()], ids=repr)
def test_estimator_without_an_equation_has_no_coefficients(estimator):
    estimator.fit(X, COST)
    assert not hasattr(estimator, "coef_")
    assert not hasattr(estimator, "intercept_")


def test_category_spellings_are_merged():
    mixed_case = X.assign(Orbit=[orbit.lower() if i % 2 else orbit for i, orbit in enumerate(X["Orbit"])])
    expected = OLS().fit(X, COST).predict(CASES)
    np.testing.assert_allclose(OLS().fit(mixed_case, COST).predict(CASES), expected)


def test_date_column_is_numeric():
    days = np.arange(6) * 100
    dates = pd.DataFrame({"Launch": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, unit="D")})
    estimator = OLS().fit(dates, 50 + 2 * days)
    assert estimator.coef_ == pytest.approx([2])
    assert estimator.predict(pd.DataFrame({"Launch": [pd.Timestamp("2020-01-11")]})) == pytest.approx([70])


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        (CASES.assign(Orbit="Lunar"), "Lunar"),
        (CASES.assign(Weight=np.nan), "Weight"),
        (CASES.assign(Weight=-1.0), "Weight is -1"),
        (CASES[["Life", "Weight", "Orbit"]], "same order"),
        (np.ones((1, 3)), "Pass a DataFrame"),
    ],
)
def test_invalid_cases_are_rejected(cases, message):
    with pytest.raises(ValueError, match=message):
        OLS(form="power").fit(X, COST).predict(cases)


@pytest.mark.parametrize(
    ("cost", "message"), [(COST[:-1], "inconsistent"), (COST * np.nan, "NaN"), (None, "requires y")]
)
def test_invalid_cost_is_rejected(cost, message):
    with pytest.raises(ValueError, match=message):
        OLS().fit(X, cost)


def test_blas_uses_one_thread_only_during_a_fit(two_blas_threads, monkeypatch):
    observed_counts, original_fit = set(), METHODS["RIDGE"].model_class._fit

    def record_thread_counts(self, design):
        observed_counts.update(get_blas_thread_counts())
        original_fit(self, design)

    monkeypatch.setattr(METHODS["RIDGE"].model_class, "_fit", record_thread_counts)
    Ridge().fit(X[:5], COST[:5]).predict_interval(X[:1])
    assert_no_error(call("CML_RIDGE_FIT", simulate_programs(9, seed=4242)))
    assert observed_counts == {1}
    assert get_blas_thread_counts() == {2}


def test_blas_threads_are_restored_after_a_failed_fit(two_blas_threads):
    with pytest.raises(CellError):
        OLS(form="power").fit(X, -COST)
    assert get_blas_thread_counts() == {2}


def test_blas_limit_holds_until_the_last_thread_exits(two_blas_threads):
    has_entered, may_exit = Event(), Event()

    def hold_limit():
        with limit_blas_threads():
            has_entered.set()
            assert may_exit.wait(timeout=60)
            return get_blas_thread_counts()

    with ThreadPoolExecutor(1) as executor:
        with limit_blas_threads():
            future = executor.submit(hold_limit)
            assert has_entered.wait(timeout=60)
        may_exit.set()
        assert future.result() == {1}
    assert get_blas_thread_counts() == {2}
