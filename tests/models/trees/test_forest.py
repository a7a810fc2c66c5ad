"""Tests of the random forest, with scikit-learn as the reference."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor

from tests.models.simulated_tables import compute_rmse, simulate_table
from xlcostml.models import Forest
from xlcostml.models.trees import forest
from xlcostml.models.trees.builders import RankEncodedMatrix, TreeEnsemble, grow_forest
from xlcostml.models.trees.structures import TreeParameters


def test_held_out_and_out_of_bag_errors_match_sklearn():
    (drivers, cost), (cases, actual) = simulate_table(300), simulate_table(2000, seed=1)
    cost, actual = np.log(cost), np.log(actual)
    reference = RandomForestRegressor(
        300, max_features=2, min_samples_split=3, oob_score=True, random_state=0
    )
    reference.fit(drivers, cost)
    model = Forest(tries=2).fit(drivers, cost)
    assert compute_rmse(actual, model.predict(cases)) == pytest.approx(
        compute_rmse(actual, reference.predict(cases)), rel=0.02
    )
    assert compute_rmse(model.predict(cases), reference.predict(cases)) < 0.05 * cost.std()
    error, r_squared = (value for _, value in model.get_summary_items())
    assert error == pytest.approx(compute_rmse(cost, reference.oob_prediction_) ** 2, rel=0.06)
    assert r_squared == pytest.approx(reference.oob_score_, abs=0.015)


def test_out_of_bag_predictions_use_only_trees_that_did_not_sample_the_row():
    drivers, cost = simulate_table(60)
    result = grow_forest(RankEncodedMatrix.from_matrix(drivers), cost, 40, TreeParameters(50, 1, 2, 4))
    nodes, roots = result.ensemble.nodes, result.ensemble.roots
    tree_predictions = np.array(
        [TreeEnsemble(nodes, roots[[tree_index]], 0.0, 1.0).predict(drivers) for tree_index in range(40)]
    )
    # A fully grown tree predicts a row's cost exactly if and only if the row is in its sample.
    is_out_of_bag = ~np.isclose(tree_predictions, cost, rtol=1e-12)
    assert is_out_of_bag.mean() == pytest.approx(np.exp(-1), abs=0.03)
    assert result.oob_predictions == pytest.approx(
        (tree_predictions * is_out_of_bag).sum(axis=0) / is_out_of_bag.sum(axis=0)
    )
    assert result.staged_oob_mse[-1] == pytest.approx(compute_rmse(cost, result.oob_predictions) ** 2)
    assert result.ensemble.predict(drivers) == pytest.approx(tree_predictions.mean(axis=0))


@pytest.mark.parametrize(("form", "units"), [("linear", "cost"), ("power", "log")])
def test_summary_labels_state_their_units(form, units):
    assert [label for label, _ in Forest(form=form).fit(*simulate_table(30)).get_summary_items()] == [
        f"Out-of-bag MSE (squared {units} units)",
        f"Share of variance explained (out-of-bag, {units} units)",
    ]


def test_validation_curve_matches_out_of_bag_error_for_each_tree_count():
    drivers, cost = simulate_table(50)
    model = Forest().fit(drivers, cost)
    curve = model.compute_validation_curve(model.design_, [(20,), (500,)])
    expected = [Forest(tree_count).fit(drivers, cost).get_summary_items()[0][1] for tree_count in (20, 500)]
    assert curve.errors**2 == pytest.approx(expected)


def test_large_table_is_subsampled_with_a_warning(monkeypatch):
    drivers, cost = simulate_table(400)
    assert Forest().fit(drivers, cost).get_warnings() == []
    monkeypatch.setattr(forest, "MAX_TOTAL_SAMPLES", 50_000)
    model = Forest().fit(drivers, cost)
    assert "100 of the 400 rows" in model.get_warnings()[0]
    assert len(model.forest_.ensemble.nodes) < 2 * 50_000


def test_single_tree_warns_and_supports_the_mean_estimate():
    drivers, cost = simulate_table(40)
    model = Forest(1, form="power", estimate="mean").fit(drivers, cost)
    assert "depends on the seed" in model.get_warnings()[0]
    assert np.isfinite(model.predict(drivers)).all()


@pytest.mark.parametrize("case_count", [1, 20])
def test_forest_grown_for_cases_is_smaller_and_predicts_them_identically(case_count):
    (drivers, cost), (cases, _) = simulate_table(200), simulate_table(case_count, seed=1)
    # Rounding gives the first driver few values, so that both split searches run.
    drivers[:, 0] = np.log(drivers[:, 0]).round()
    arguments = RankEncodedMatrix.from_matrix(drivers), cost, 30, TreeParameters(50, 1, 4, 2)
    whole, partial = grow_forest(*arguments).ensemble, grow_forest(*arguments, cases=cases).ensemble
    assert partial.predict(cases).tolist() == whole.predict(cases).tolist()
    assert len(partial.nodes) < 0.7 * len(whole.nodes)


@pytest.mark.parametrize("has_blank", [False, True])
@pytest.mark.parametrize("parameters", [{}, {"form": "power"}, {"form": "power", "estimate": "mean"}])
def test_fold_estimates_equal_those_of_a_whole_fit(parameters, has_blank):
    whole = Forest(40, **parameters).fit(*simulate_table(60))
    training_set = whole._training_set
    cases = training_set.drivers.take(np.arange(0, 60, 12))
    cases.values[:] *= 1.1
    cases.values[0, 0] *= np.nan if has_blank else 1
    estimates = Forest(40, **parameters).fit_and_predict(training_set, cases)
    assert estimates.tolist() == whole.predict_drivers(cases).tolist()
