"""Tests of k-nearest neighbors against published results and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.bus import BUS_DISTANCES, BUS_LOG_VALUES
from tests.models.simulated_tables import compute_rmse, simulate_categorical_table, simulate_table
from xlcostml.errors import CellError
from xlcostml.models import KNN, OLS
from xlcostml.models.neighbors import knn
from xlcostml.models.neighbors.distance import compute_distances, compute_neighbor_means

# Roye and Smart, Beyond Regression, Table 1: logs of cost, weight, schedule and design life; distance.
BUSES = np.column_stack([BUS_LOG_VALUES, BUS_DISTANCES])
NEW_BUS = np.array([[5.5, 3.8, 4.1]])


def fit_buses(model):
    return model.fit(np.exp(BUSES[:, 1:4]), np.exp(BUSES[:, 0]))


@pytest.mark.parametrize(("k", "expected"), [(7, 232.23), (3, 225.44)])
def test_bus_prediction_matches_the_published_geometric_mean(k, expected):
    model = fit_buses(KNN(k, scale=False, form="power"))
    assert model.predict(np.exp(NEW_BUS))[0] == pytest.approx(expected, abs=0.005)


def test_distances_from_an_ols_design_match_the_published_values():
    design = fit_buses(OLS(form="power")).design_
    case = NEW_BUS[:, [term.column_index for term in design.terms]]
    published = BUSES[BUSES[:, 0].argsort(), 4]
    assert compute_distances(design, case, scale=False)[0] == pytest.approx(published, abs=0.0005)


@pytest.mark.parametrize(("row_count", "k"), [(30, 1), (30, 30), (900, 7)])
def test_predictions_match_sklearn(row_count, k):
    (drivers, cost), (cases, _) = simulate_table(row_count), simulate_table(200, seed=1)
    expected = make_pipeline(StandardScaler(), KNeighborsRegressor(k)).fit(drivers, cost).predict(cases)
    assert KNN(k).fit(drivers, cost).predict(cases) == pytest.approx(expected, rel=1e-12)


def test_tuned_k_minimizes_sklearn_leave_one_out_error():
    drivers, cost = simulate_table(150)
    model, scaled = KNN().fit(drivers, cost), StandardScaler().fit_transform(drivers)
    k_values = [k for (k,) in model.tuning_.candidates]
    errors = [compute_rmse(cost, KNeighborsRegressor(k).fit(scaled, cost).predict(None)) for k in k_values]
    assert min(k_values) < np.sqrt(150) < max(k_values)
    assert model.tuning_.errors == pytest.approx(errors, rel=1e-10)
    assert model.settings_["k"] == k_values[np.argmin(errors)]
    assert compute_rmse(model.compute_held_out_residuals(model.design_), 0) == pytest.approx(min(errors))


def test_category_mismatch_adds_one_for_any_level_count():
    frame, cost = simulate_categorical_table(40)
    frame, design = frame.iloc[cost.argsort()], KNN(1).fit(frame, cost).design_
    numbers = StandardScaler().fit_transform(frame[["mass", "power", "rating"]])
    categories = frame[["orbit", "design"]].to_numpy()
    squared_distances = ((numbers[:, None] - numbers) ** 2).sum(axis=2) + (
        categories[:, None] != categories
    ).sum(axis=2)
    assert compute_distances(design, design.matrix) == pytest.approx(np.sqrt(squared_distances))


def test_unseen_level_has_distance_one_from_every_row():
    design = KNN(1).fit(pd.DataFrame({"orbit": list("abc")}), [1, 2, 3]).design_
    assert compute_distances(design, np.zeros((1, 3))).tolist() == [[1, 1, 1]]


def test_distances_equal_within_rounding_are_tied():
    model = KNN(2).fit([[0.1], [0.2], [0.3], [0.9]], [10, 20, 60, 500])
    assert model.predict([[0.2]])[0] == pytest.approx((20 + (10 + 60) / 2) / 2)


@pytest.mark.parametrize("max_k", [1, 4, 25, 60])
def test_tied_neighbors_have_equal_weight_for_every_k(max_k):
    rng = np.random.default_rng(0)
    squared_distances, target = rng.integers(12, size=(30, 60)) * 1.0, rng.normal(size=60)
    means = compute_neighbor_means(squared_distances, target, max_k)
    for k in range(1, max_k + 1):
        kth_distance = np.sort(squared_distances)[:, [k - 1]]
        is_closer, is_tied = squared_distances < kth_distance, squared_distances == kth_distance
        weights = is_closer + is_tied * ((k - is_closer.sum(axis=1)) / is_tied.sum(axis=1))[:, None]
        assert means[:, k - 1] == pytest.approx(weights @ target / k)


def test_k_above_the_row_count_raises_with_both_values():
    with pytest.raises(CellError, match="k is 10, but there are only 9 past programs"):
        fit_buses(KNN(10))


def test_exceeding_the_row_limit_raises():
    with pytest.raises(CellError, match="limit of 50,000"):
        KNN().fit(*simulate_table(50_001, 1))


def test_summary_reports_the_tuning_sample_of_a_large_table(monkeypatch):
    monkeypatch.setattr(knn, "MAX_TUNING_PAIRS", 10_000)
    assert KNN().fit(*simulate_table(100)).get_summary_items() == []
    assert KNN().fit(*simulate_table(200)).get_summary_items()[0][1] == "A sample of 50 of the 200"
