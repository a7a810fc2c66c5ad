import numpy as np
import pandas as pd
import pytest

from tests.simulated import assert_no_error, get_first_column, simulate_programs, to_records
from xlcostml import CellError, call
from xlcostml.errors import ModelCacheMissError
from xlcostml.fitting import cache
from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.models.base import CostModel

TABLE = simulate_programs(20)
CASE = [[500, 60, "GEO"]]


def test_a_formula_filled_down_fits_once(monkeypatch):
    fits = []
    original_fit = CostModel.fit_training_set
    monkeypatch.setattr(
        CostModel, "fit_training_set", lambda *arguments: fits.append(1) or original_fit(*arguments)
    )
    MODEL_CACHE.clear()
    estimates = {
        assert_no_error(call("CML_RIDGE", [list(row) for row in TABLE], None, [[weight, 60, "GEO"]]))
        for weight in range(100, 150)
    }
    assert (len(fits), len(estimates)) == (1, 50)


@pytest.mark.parametrize(
    ("before", "after"), [(2.0, 2.5), (1.0, True), (False, 0), (2.0, pd.NA), (2.0, CellError("#REF!"))]
)
@pytest.mark.parametrize("row", range(1, 5))
def test_mutated_cell_invalidates_the_cached_table(row, before, after):
    table = [["Cost", "Size"], *([3.0 + size**2, float(size)] for size in range(30))]
    table[row][1] = before
    first, second = call("CML_OLS_FIT", table), call("CML_OLS_FIT", table)
    table[row][1] = after
    edited = call("CML_OLS_FIT", table)
    MODEL_CACHE.clear()
    assert first == second != edited == call("CML_OLS_FIT", table)


def test_a_model_cell_names_the_method_cost_and_rows_in_255_characters():
    assert call("CML_KNN_FIT", TABLE, 3).startswith("KNN | Cost | 20 rows | #")
    wide = [["Cost " + "x" * 300, *(f"A long driver name {i}" for i in range(15))]]
    wide += np.random.default_rng(0).uniform(1, 9, (30, 16)).tolist()
    assert len(assert_no_error(call("CML_OLS_FIT", wide))) <= 255


def test_changed_data_or_settings_change_the_model_label():
    edited = [*TABLE[:-1], [TABLE[-1][0] * (1 + 1e-15), *TABLE[-1][1:]]]
    labels = [
        call("CML_KNN_FIT", TABLE, 3),
        call("CML_KNN_FIT", TABLE, 4),
        call("CML_KNN_FIT", TABLE, 3, "scale=no"),
        call("CML_KNN_FIT", TABLE, 3, "seed=1"),
        call("CML_KNN_FIT", edited, 3),
    ]
    assert len(set(map(assert_no_error, labels))) == len(labels)


def test_equal_table_and_settings_give_the_same_model_label():
    label = call("CML_KNN_FIT", TABLE, 3)
    assert call("CML_FIT", TABLE + [[None] * 4] * 50, "knn", [["K", 3.0]]) == label


def test_evicted_model_returns_na_until_it_is_refitted():
    model = call("CML_OLS_FIT", TABLE)
    estimate = call("CML_PREDICT", model, CASE)
    MODEL_CACHE.clear()
    cache_miss = call("CML_PREDICT", model, CASE)
    assert isinstance(cache_miss, ModelCacheMissError)
    assert cache_miss.code == "#N/A"
    assert call("CML_OLS_FIT", TABLE) == model
    assert call("CML_PREDICT", model, CASE) == estimate


def test_edited_model_label_is_rejected():
    assert (
        call("CML_PREDICT", call("CML_OLS_FIT", TABLE).replace("20 rows", "21 rows"), CASE).code == "#VALUE!"
    )


def test_cache_evicts_the_least_recently_used_entry(monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_ENTRIES", 30)
    MODEL_CACHE.clear()
    used, unused = call("CML_OLS_FIT", TABLE), call("CML_OLS_FIT", TABLE, "power")
    for seed in range(1, 30):
        call("CML_OLS_FIT", simulate_programs(10, seed))
        assert_no_error(call("CML_PREDICT", used, CASE))
    assert isinstance(call("CML_PREDICT", unused, CASE), ModelCacheMissError)


def test_cache_is_bounded_in_bytes_and_counts_a_shared_table_once(monkeypatch):
    monkeypatch.setattr(cache, "MAX_CACHE_BYTES", 2_500_000)
    MODEL_CACHE.clear()
    large = simulate_programs(3_000)
    models = [call("CML_RIDGE_FIT", large, penalty) for penalty in range(20)]
    assert_no_error(call("CML_PREDICT", models[0], CASE))
    for seed in range(1, 6):
        call("CML_OLS_FIT", simulate_programs(3_000, seed))
    assert isinstance(call("CML_PREDICT", models[0], CASE), ModelCacheMissError)


def test_without_x_every_row_is_estimated_and_a_blank_cost_is_a_case():
    table = [["x", "Cost"], [1, 2], [2, None], [3, 6], [4, 8]]
    assert get_first_column(call("CML_OLS", table)) == pytest.approx([2, 4, 6, 8])
    assert call("CML_COEF", call("CML_OLS_FIT", table), "x") == pytest.approx(2)


def test_invalid_case_fails_only_its_own_row():
    rows = call("CML_OLS", TABLE, "power", [[500, 60, "GEO"], [0, 60, "GEO"], [500, 60, "MEO"]])
    assert rows[0][0] == pytest.approx(call("CML_OLS", TABLE, "power", CASE))
    assert [row[0].code for row in rows[1:]] == ["#VALUE!", "#VALUE!"]
    assert all(orbit in rows[2][0].reason for orbit in ("LEO", "GEO", "HEO"))


def test_an_error_in_the_data_propagates():
    assert call("CML_OLS", [*TABLE, [5, CellError("#DIV/0!"), 60, "LEO"]]).code == "#DIV/0!"


def test_intercept_only_model_predicts_the_median_or_duan_mean():
    table = [["Cost"], [1], [100]]
    assert get_first_column(call("CML_OLS", table, "power")) == pytest.approx([10, 10])
    assert get_first_column(call("CML_OLS", table, "power", None, "estimate=mean")) == pytest.approx(
        [50.5, 50.5]
    )


def test_constant_and_duplicate_drivers_are_dropped_and_reported():
    table = [[*TABLE[0], "Crew", "Weight again"], *([*row, 3, row[1]] for row in TABLE[1:])]
    model = call("CML_OLS_FIT", table)
    assert call("CML_PREDICT", model, [[500, 60, "GEO", 3, 500]]) == pytest.approx(
        call("CML_OLS", TABLE, None, CASE)
    )
    missing = [
        row["Term"]
        for row in to_records(call("CML_COEF", model))
        if isinstance(row["Coefficient"], CellError)
    ]
    assert missing == ["Crew", "Weight again"]
    cautions = " ".join(text for label, text in call("CML_SUMMARY", model) if label == "Caution")
    assert all(name in cautions for name in missing)


def test_why_returns_the_reason_and_lists_recent_errors():
    error = call("CML_KNN", TABLE, 99, CASE)
    assert call("CML_WHY", error) == error.reason
    assert call("CML_WHY")[1] == ["CML_KNN", error.code, error.reason]
