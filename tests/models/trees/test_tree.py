"""Tests of the regression tree, with scikit-learn as the reference."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

from tests.models.simulated_tables import compute_rmse, simulate_categorical_table, simulate_table
from xlcostml.models import Tree


@pytest.mark.parametrize(
    ("row_count", "depth", "leaf"), [(12, 2, 1), (47, 3, None), (47, 50, None), (316, 6, 4), (3000, 12, 7)]
)
def test_tree_matches_sklearn(row_count, depth, leaf):
    drivers, cost = simulate_table(row_count)
    reference = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=leaf or 1).fit(drivers, cost)
    model = Tree(depth, leaf).fit(drivers, cost)
    assert model.predict(drivers) == pytest.approx(reference.predict(drivers), rel=1e-12)
    assert sorted(model.tree_.row_count) == sorted(reference.tree_.n_node_samples)
    assert np.sort(model.tree_.value) == pytest.approx(np.sort(reference.tree_.value.ravel()))


def test_categorical_predictions_match_sklearn():
    (frame, cost), (cases, _) = simulate_categorical_table(600), simulate_categorical_table(500, seed=1)
    reference = DecisionTreeRegressor(max_depth=5, min_samples_leaf=15).fit(
        pd.get_dummies(frame), np.log(cost)
    )
    model = Tree(5, 15).fit(frame, np.log(cost))
    assert {model.design_.terms[index].driver.name for index in model.tree_.term_index if index >= 0} >= {
        "orbit",
        "rating",
    }
    assert model.predict(cases) == pytest.approx(reference.predict(pd.get_dummies(cases)), rel=1e-12)


def test_validation_curve_matches_sklearn_cross_validation():
    model = Tree(leaf=12).fit(*simulate_table(300))
    matrix, cost, errors = model.design_.matrix, model.design_.cost, []
    for (depth,) in model.tuning_.candidates:
        estimates = np.empty(300)
        for training, held_out in model.design_.splitter.split(5):
            reference = DecisionTreeRegressor(max_depth=depth, min_samples_leaf=12)
            estimates[held_out] = reference.fit(matrix[training], cost[training]).predict(matrix[held_out])
        errors.append(compute_rmse(cost, estimates))
    assert model.tuning_.errors == pytest.approx(errors)
    assert model.settings_ == {"depth": 1 + np.argmin(np.round(errors, 9)), "leaf": 12}


def test_tuning_selects_one_split_for_a_step_function():
    rng = np.random.default_rng(0)
    drivers = rng.uniform(size=(200, 3))
    model = Tree().fit(drivers, 10 + 5 * (drivers[:, 1] > 0.5) + rng.normal(size=200))
    assert model.get_summary_items() == [("Leaves", 2), ("Also chosen by validation", "leaf")]
    assert model.tree_.threshold[0] == pytest.approx(0.5, abs=0.02)


def test_zero_gain_split_is_made_for_xor_data():
    drivers, cost = [[0, 0], [0, 1], [1, 0], [1, 1]], [1, 5, 5, 1]
    assert Tree(2).fit(drivers, cost).predict(drivers).tolist() == cost


@pytest.mark.parametrize("unit", [1e-12, 1 / 3, 1.1, 1e15])
def test_tie_breaking_is_invariant_to_cost_unit(unit):
    rng = np.random.default_rng(0)
    drivers, cost = rng.integers(20, size=(80, 4)), rng.integers(1, 4, size=80) * 0.1
    unscaled, scaled = (Tree(8).fit(drivers, cost * factor).tree_ for factor in (1, unit))
    assert scaled.term_index.tolist() == unscaled.term_index.tolist()
    assert scaled.threshold.tolist() == unscaled.threshold.tolist()


def test_values_equal_in_float32_are_split():
    for low, high in ((1e9, 1e9 + 1), (1.0, np.nextafter(1.0, 2)), (1e-12, 2e-12)):
        assert Tree(1).fit([[low], [high]], [1, 2]).predict([[low], [high]]).tolist() == [1, 2]


def test_large_cost_does_not_mask_differences_between_small_costs():
    drivers, cost = [[1], [2], [3], [4]], [1e-12, 2e-12, 3e-12, 1e15]
    assert Tree(3).fit(drivers, cost).predict(drivers).tolist() == cost


@pytest.mark.parametrize("low", range(1, 12))
def test_case_at_the_log_midpoint_goes_left(low):
    model = Tree(1, form="power").fit([[low], [4 * low]], [10, 20])
    assert model.predict([[2 * low], [2 * low + 1e-9]]) == pytest.approx([10, 20])
