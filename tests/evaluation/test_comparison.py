"""CML_COMPARE: ranking, recommendation, test splits and parallel execution."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.simulated import simulate_programs, to_records
from xlcostml import CellError, call
from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.models import parallel
from xlcostml.models.registry import BASELINES, METHODS

CASE = [[400, 55, "GEO"]]


def index_by_method(result):
    return {row["Method"]: row for row in to_records(result)}


def test_every_method_and_baseline_is_ranked_and_matches_its_model_cell():
    table = simulate_programs(16)
    rows = to_records(call("CML_COMPARE", table, CASE))
    assert {row["Method"] for row in rows} == {*METHODS, *BASELINES}
    assert [row["Rank"] for row in rows] == list(range(1, len(METHODS) + len(BASELINES) + 1))
    assert np.diff([row["Typical miss"] for row in rows]).min() > -1e-6
    assert [row["Verdict"] for row in rows].count("Recommended") == 1
    for row in rows:
        model = call("CML_FIT", table, row["Method"], row["Options"])
        assert row["Estimate"] == call("CML_PREDICT", model, CASE)
        if row["Method"] in ("Plain average", "Log OLS", "OLS", "GD", "LASSO", "TREE"):
            assert row["RMSE"] == pytest.approx(call("CML_SCORE", model, "RMSE"), rel=1e-10)
            assert [[row["Low 80%"], row["High 80%"]]] == call("CML_INTERVAL", model, CASE)


def test_scaler_is_fitted_inside_each_fold():
    table = [row[:3] for row in simulate_programs(15)]
    values = np.array(table[1:])
    pipeline = make_pipeline(StandardScaler(), KNeighborsRegressor(3))
    expected = root_mean_squared_error(
        values[:, 0], cross_val_predict(pipeline, values[:, 1:], values[:, 0], cv=LeaveOneOut())
    )
    assert index_by_method(call("CML_COMPARE", table, None, "KNN", "form=linear; k=3"))["KNN"][
        "RMSE"
    ] == pytest.approx(expected)


def test_leave_one_out_ranking_is_independent_of_seed():
    first, second = (
        [row[:-1] for row in call("CML_COMPARE", simulate_programs(15), None, "RIDGE, KNN", f"seed={seed}")]
        for seed in (1, 2)
    )
    assert first == second


@pytest.mark.parametrize("form", ["power", "linear"])
def test_true_form_is_selected_and_recommended_without_auto(form):
    header, *rows = simulate_programs(60, noise_sd=0.1)
    if form == "linear":
        noise = np.random.default_rng(0).normal(0, 15, 60).tolist()
        rows = [[200 + row[1] + 8 * row[2] + error, *row[1:]] for row, error in zip(rows, noise, strict=True)]
    entries = index_by_method(call("CML_COMPARE", [header, *rows], None, "RIDGE, KNN"))
    assert entries["RIDGE"]["Form"] == form
    assert [row["Form"] for row in entries.values() if row["Verdict"] == "Recommended"] == [form]
    assert entries["KNN"]["Verdict"] == entries["Plain average"]["Verdict"] == ""


def test_log_space_methods_are_listed_with_error_reason_for_zero_cost():
    entries = index_by_method(
        call("CML_COMPARE", [*simulate_programs(15), [0, 100, 20, "LEO"]], CASE, "RIDGE")
    )
    assert isinstance(entries["Log OLS"]["Rank"], CellError)
    assert 'Cost is 0 for "Row 16"' in entries["Log OLS"]["Note"]
    assert entries["Plain average"]["Note"] == "arithmetic mean"
    ranked_errors = [row["RMSE"] for row in entries.values() if row["Verdict"] != "Could not run"]
    assert ranked_errors == sorted(ranked_errors)


def test_singleton_category_level_does_not_fail_validation():
    header, *rows = simulate_programs(10)
    orbits = ["LEO"] * 5 + ["GEO"] * 4 + ["HEO"]
    table = [header, *([*row[:3], orbit] for row, orbit in zip(rows, orbits, strict=True))]
    assert "Could not run" not in [row["Verdict"] for row in to_records(call("CML_COMPARE", table))]


def test_split_column_produces_training_and_test_metrics():
    values = np.array([row[:3] for row in simulate_programs(40)[1:]])
    table = [
        ["Cost", "Weight", "Life", "Set"],
        *([*row, "train" if i < 28 else "test"] for i, row in enumerate(values.tolist())),
    ]
    actual = index_by_method(call("CML_COMPARE", table, None, "RIDGE", "test=Set"))["Linear OLS"]
    reference = LinearRegression().fit(values[:28, 1:], values[:28, 0])
    for name, subset in (("Training", values[:28]), ("Test", values[28:])):
        assert actual[f"{name} RMSE"] == pytest.approx(
            root_mean_squared_error(subset[:, 0], reference.predict(subset[:, 1:]))
        )
        unexplained = (
            (1 - reference.score(subset[:, 1:], subset[:, 0])) * (len(subset) - 1) / (len(subset) - 3)
        )
        assert actual[f"{name} adjusted R2"] == pytest.approx(1 - unexplained)
    assert f"{reference.coef_[0]:.6g} * Weight" in actual["Equation"]


def test_parallel_results_equal_serial_results(monkeypatch):
    monkeypatch.setattr(parallel, "MIN_PARALLEL_ROWS", 0)
    results = []
    for core_count in (1, 2):
        MODEL_CACHE.clear()
        monkeypatch.setattr(parallel, "cpu_count", lambda core_count=core_count: core_count)
        results.append(to_records(call("CML_COMPARE", simulate_programs(45), CASE)))
    assert results[0] == results[1]
