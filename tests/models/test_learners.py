"""Properties common to `KNN`, `Tree`, `Forest`, `Boost` and `Neural`."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from tests.models.simulated_tables import (
    EXPECTED_FAILED_CHECKS,
    compute_rmse,
    simulate_categorical_table,
    simulate_table,
)
from xlcostml.errors import CellError, NotApplicableError
from xlcostml.models import KNN, Boost, Forest, Neural, Tree
from xlcostml.models.trees.builders import RankEncodedMatrix, grow_boosted_trees
from xlcostml.models.trees.structures import TreeParameters
from xlcostml.tables.metadata import RowMetadata

parametrize_learners = pytest.mark.parametrize("learner", [KNN, Tree, Forest, Boost, Neural])
parametrize_forms = pytest.mark.parametrize("form", ["linear", "power"])


@pytest.mark.parametrize("model", [KNN(), Tree(), Forest(30), Boost(), Neural(2, starts=1)], ids=repr)
def test_sklearn_estimator_checks_pass(model):
    results = check_estimator(model, on_skip=None, expected_failed_checks=EXPECTED_FAILED_CHECKS)
    assert sum(result["status"] == "passed" for result in results) > 40


@parametrize_learners
@parametrize_forms
def test_defaults_outperform_the_mean_on_held_out_cases(learner, form):
    (frame, cost), (cases, actual) = simulate_categorical_table(200), simulate_categorical_table(500, seed=1)
    assert compute_rmse(actual, learner(form=form).fit(frame, cost).predict(cases)) < 0.9 * actual.std()


@parametrize_learners
@parametrize_forms
def test_public_tables_fit_with_positive_r_squared(learner, form, public_data):
    paths = sorted((public_data / "cost").glob("*.csv"))
    assert paths
    for path in paths:
        table = pd.read_csv(path, keep_default_na=False)
        drivers, cost = table.iloc[:, 1:], table.iloc[:, 0]
        assert learner(form=form).fit(drivers, cost).score(drivers, cost) > 0, path.name


@parametrize_learners
@parametrize_forms
@pytest.mark.parametrize("unit", [1e-12, 1 / 3, 1e12])
def test_predictions_are_invariant_to_row_order_column_order_and_cost_unit(learner, form, unit):
    (frame, cost), (cases, _) = simulate_categorical_table(40), simulate_categorical_table(40, seed=1)
    cost, order = np.ceil(cost / 100), np.random.default_rng(0).permutation(40)
    expected = learner(form=form).fit(frame, cost).predict(cases)
    shuffled = learner(form=form).fit(frame.iloc[order, ::-1], cost[order] * unit)
    assert shuffled.predict(cases.iloc[:, ::-1]) / unit == pytest.approx(expected, rel=1e-9)


@parametrize_learners
def test_concurrent_fits_are_deterministic_and_preserve_global_random_state(learner):
    drivers, cost = simulate_table(80)
    initial_state = np.random.get_state()  # noqa: NPY002
    with ThreadPoolExecutor(2) as pool:
        results = set(pool.map(lambda _: learner().fit(drivers, cost).predict(drivers).tobytes(), range(4)))
    assert results == {learner().fit(drivers, cost).predict(drivers).tobytes()}
    np.testing.assert_equal(np.random.get_state(), initial_state)  # noqa: NPY002


@pytest.mark.parametrize("learner", [Forest, Boost, Neural])
def test_seed_changes_predictions(learner):
    drivers, cost = simulate_table(80)
    first, second = (learner(seed=seed).fit(drivers, cost).predict(drivers) for seed in (0, 1))
    assert (first != second).any()


@pytest.mark.parametrize("learner", [KNN, Tree, Boost])
def test_reported_curve_and_settings_reproduce_the_tuned_fit(learner):
    frame, cost = simulate_categorical_table(90)
    model = learner(form="power").fit(frame, cost)
    reported = learner(form="power").compute_validation_curve(
        model.design_, model.get_candidates(model.design_)
    )
    assert (reported.candidates, reported.errors.tolist()) == (
        model.tuning_.candidates,
        model.tuning_.errors.tolist(),
    )
    assert reported.best_parameters.items() <= model.settings_.items()
    refitted = learner(form="power", **model.settings_).fit(frame, cost)
    assert refitted.tuning_ is None
    assert refitted.predict(frame).tolist() == model.predict(frame).tolist()


@parametrize_learners
def test_mean_estimate_applies_the_lognormal_bias_correction(learner):
    drivers, cost = simulate_table(150, noise=0.6)
    median, mean = (learner(form="power", estimate=kind).fit(drivers, cost) for kind in ("median", "mean"))
    assert mean.predict(drivers) / median.predict(drivers) == pytest.approx(np.exp(0.6**2 / 2), rel=0.2)


@parametrize_learners
@parametrize_forms
@pytest.mark.parametrize(
    ("drivers", "cost"),
    [([[3, 4]], [7.1]), (simulate_table(20)[0], [7.1] * 20), ([[3, 4]] * 6, [7.1] * 6)],
    ids=["one row", "constant cost", "one row repeated"],
)
def test_constant_cost_is_predicted(learner, form, drivers, cost):
    model = learner(form=form).fit(drivers, cost)
    assert model.predict(np.array(drivers) * 2.0) == pytest.approx(7.1, rel=1e-12)
    assert all(isinstance(value, str) or np.isfinite(value) for _, value in model.get_summary_items())


@parametrize_learners
def test_constant_drivers_predict_the_mean(learner):
    model = learner().fit([[5.0]] * 30, np.arange(30.0))
    assert model.predict([[9.0]])[0] == pytest.approx(14.5, rel=0.05)


@parametrize_learners
@parametrize_forms
@pytest.mark.parametrize("row_count", [2, 3, 30])
def test_extreme_magnitudes_give_finite_predictions(learner, form, row_count):
    rng = np.random.default_rng(row_count)
    drivers, cost = 10 ** rng.uniform(-12, 15, (row_count, 3)), 10 ** rng.uniform(-12, 15, row_count)
    assert np.isfinite(learner(form=form).fit(drivers, cost).predict(drivers[::-1] * 1e3)).all()


@parametrize_learners
def test_high_cardinality_category_is_fitted(learner):
    level = np.arange(600) % 150
    frame, cost = pd.DataFrame({"site": [f"S{code}" for code in level]}), np.where(level < 5, 100.0, 10.0)
    assert learner().fit(frame, cost, groups="none").score(frame, cost) > 0.8


@pytest.mark.parametrize(
    ("model", "reason"),
    [
        (KNN(0), "k is"),
        (KNN(2.5), "whole number"),
        (KNN("seven"), "k is"),
        (KNN(True), "k is"),
        (KNN(scale="maybe"), "scale is"),
        (Tree(-1), "depth is"),
        (Tree(51), "limit of 50"),
        (Tree(leaf=0), "leaf is"),
        (Forest(float("nan")), "trees is"),
        (Forest(1e9), "limit of 5,000"),
        (Forest(tries=0), "tries is"),
        (Forest(seed=-1), "seed is"),
        (Boost(float("inf")), "trees is"),
        (Boost(5001), "limit of 5,000"),
        (Boost(rate=0), "rate is"),
        (Boost(rate=1.5), "rate is"),
        (Boost(depth=11), "limit of 10"),
        (Neural(0), "nodes is"),
        (Neural(()), "nodes is empty"),
        (Neural((3, 2.5)), "whole number"),
        (Neural(201), "limit of 200"),
        (Neural((2,) * 7), "limit of 6"),
        (Neural((200, 200)), "limit of 20,000"),
        (Neural(decay=-1), "decay is"),
        (Neural(starts=21), "limit of 20"),
    ],
    ids=str,
)
def test_invalid_parameter_raises_value_error_with_its_name_or_limit(model, reason):
    with pytest.raises(CellError, match=reason) as failure:
        model.fit(*simulate_table(20))
    assert failure.value.code == "#VALUE!"


def test_integer_parameters_accept_integral_floats():
    assert Neural((3.0, 2.0), starts=1.0).fit(*simulate_table(20)).settings_["nodes"] == (3, 2)


def build_grouped_design():
    design = KNN(1).fit(*simulate_table(20)).design_
    return replace(design, metadata=RowMetadata(groups=np.arange(20) // 2))


@pytest.mark.parametrize(
    ("learner", "candidate"), [(KNN, 1), (Tree, 12), (Forest, 50), (Boost, 200), (Neural, 8)], ids=str
)
def test_tuning_never_holds_out_part_of_a_group(learner, candidate):
    # The cost is noise, so only a near copy in the training rows can predict it.
    rng, groups = np.random.default_rng(0), np.arange(90) // 3
    drivers, cost = rng.normal(size=(30, 6))[groups], rng.normal(size=30)[groups] + 0.01 * rng.normal(size=90)
    errors = {}
    for name, labels in {"rows": "none", "groups": groups}.items():
        model = learner(candidate).fit(drivers, cost, groups=labels)
        [errors[name]] = model.compute_validation_curve(model.design_, [(candidate,)]).errors
    assert errors["rows"] < 0.75 * cost.std() < errors["groups"]
    assert model.compute_held_out_residuals(model.design_).std() > 0.75 * cost.std()


def test_grouped_knn_curve_matches_refits_without_each_group():
    (drivers, cost), groups = simulate_table(24), np.arange(24) % 4
    model = KNN(scale=False).fit(drivers, cost, groups=groups)
    errors = model.compute_validation_curve(model.design_, [(3,), (18,), (19,)]).errors
    for k, error in zip((3, 18), errors, strict=False):
        estimates = np.empty(24)
        for is_held_out in np.arange(4)[:, None] == groups:
            reference = KNeighborsRegressor(k).fit(drivers[~is_held_out], cost[~is_held_out])
            estimates[is_held_out] = reference.predict(drivers[is_held_out])
        assert error == pytest.approx(compute_rmse(cost, estimates))
    assert np.isinf(errors[2])


def test_knn_refuses_weights():
    with pytest.raises(NotApplicableError, match="cannot use row weights"):
        KNN().fit_design(replace(build_grouped_design(), metadata=RowMetadata(weights=np.arange(1.0, 21))))


@pytest.mark.parametrize("leaf", [1, 6])
def test_weighted_tree_matches_sklearn(leaf):
    (drivers, cost), weights = simulate_table(80), np.random.default_rng(0).lognormal(0, 1.5, 80)
    drivers[:, 1] = drivers[:, 1].round(-1)
    reference = DecisionTreeRegressor(max_depth=4, min_weight_fraction_leaf=leaf / 80 if leaf > 1 else 0)
    expected = reference.fit(drivers, cost, weights).predict(drivers)
    assert Tree(4, leaf).fit(drivers, cost, sample_weight=weights).predict(drivers) == pytest.approx(expected)


def test_weighted_boosting_matches_sklearn_without_subsampling():
    (drivers, cost), weights = simulate_table(80), np.random.default_rng(0).lognormal(0, 1, 80)
    encoded = RankEncodedMatrix.from_matrix(drivers)
    result = grow_boosted_trees(encoded, cost, 20, 0.2, TreeParameters(2, 1, 2, 0), weights=weights)
    reference = GradientBoostingRegressor(n_estimators=20, learning_rate=0.2, max_depth=2)
    assert result.ensemble.predict(drivers) == pytest.approx(
        reference.fit(drivers, cost, weights).predict(drivers)
    )


@pytest.mark.parametrize("learner", [Tree, Forest, Boost, Neural])
def test_estimates_follow_the_weighted_mean_in_any_unit_of_weight(learner):
    # Half of the rows cost 100 more, and have a ninth of the weight.
    drivers, is_light = np.repeat([[1.0], [2.0]], 40, axis=0), np.arange(80) % 2
    cost, weights = 200 * drivers[:, 0] + 100 * is_light, 9.0 - 8 * is_light
    first, second = (
        learner().fit(drivers, cost, sample_weight=weights * unit, groups="none").predict([[1], [2]])
        for unit in (1, 1e-6)
    )
    assert first == pytest.approx([210, 410], abs=5)
    assert second == pytest.approx(first, rel=1e-9)


def test_forest_reports_no_out_of_bag_error_for_grouped_rows():
    assert Forest().fit_design(build_grouped_design()).get_summary_items() == []


def test_knn_does_not_import_numba():
    script = (
        "import sys, xlcostml.models as m; m.KNN().fit([[1], [2]], [1, 2]); print('numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
