"""Tests of gradient boosting, with scikit-learn as the reference."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingRegressor

from tests.models.simulated_tables import compute_rmse, simulate_table
from xlcostml.errors import CellError
from xlcostml.models import Boost
from xlcostml.models.trees.builders import RankEncodedMatrix, grow_boosted_trees
from xlcostml.models.trees.structures import TreeParameters


def test_predictions_and_staged_errors_match_sklearn_without_subsampling():
    drivers, cost = simulate_table(400)
    training, held_out = np.arange(300), np.arange(300, 400)
    reference = GradientBoostingRegressor(n_estimators=40, max_depth=3, min_samples_leaf=12)
    reference.fit(drivers[training], cost[training])
    model = grow_boosted_trees(
        RankEncodedMatrix.from_matrix(drivers),
        cost,
        40,
        0.1,
        TreeParameters(3, 12, 24, 4),
        split=(training, held_out),
    )
    assert model.ensemble.predict(drivers) == pytest.approx(reference.predict(drivers), rel=1e-10)
    expected_sse = [
        ((cost[held_out] - stage) ** 2).sum() for stage in reference.staged_predict(drivers[held_out])
    ]
    assert model.staged_validation_sse == pytest.approx(expected_sse, rel=1e-10)


@pytest.mark.parametrize("row_count", [300, 1500])
def test_error_matches_sklearn_with_subsampling(row_count):
    (drivers, cost), (cases, actual) = simulate_table(row_count), simulate_table(3000, seed=1)
    reference = GradientBoostingRegressor(
        n_estimators=120,
        learning_rate=0.05,
        min_samples_leaf=2,
        subsample=0.5,
        max_features=2,
        random_state=0,
    ).fit(drivers, np.log(cost))
    # One seed's error varies by 1%.
    models = (Boost(120, 0.05, 3, 2, seed, "power").fit(drivers, cost) for seed in range(8))
    errors = [compute_rmse(np.log(actual), np.log(model.predict(cases))) for model in models]
    expected = compute_rmse(np.log(actual), reference.predict(cases))
    assert np.mean(errors) == pytest.approx(expected, rel=0.03)


def test_tuning_selects_few_trees_on_noise_and_many_on_signal():
    drivers, cost = simulate_table(200, noise=0.02)
    assert Boost(form="power").fit(drivers, cost).settings_["trees"] >= 160
    shuffled_costs = (np.random.default_rng(seed).permutation(cost) for seed in range(7))
    tree_counts = [Boost(form="power").fit(drivers, noise).settings_["trees"] for noise in shuffled_costs]
    assert np.median(tree_counts) <= 20


def test_lower_rate_selects_more_trees():
    low_rate_model, high_rate_model = (
        Boost(rate=rate, form="power").fit(*simulate_table(100)) for rate in (0.01, 0.2)
    )
    assert low_rate_model.settings_["trees"] > 5 * high_rate_model.settings_["trees"]


def test_bins_are_ordered_and_record_their_minima_and_maxima():
    values = np.random.default_rng(0).lognormal(size=(2000, 1)).round(2)
    ranks = RankEncodedMatrix.from_matrix(values, bin_count=16).ranks
    codes = ranks.codes[0]
    assert codes.max() == 15
    assert ranks.bin_minima.tolist() == [values[codes == code].min() for code in range(16)]
    assert ranks.bin_maxima.tolist() == [values[codes == code].max() for code in range(16)]
    assert (ranks.bin_maxima[:-1] < ranks.bin_minima[1:]).all()


def test_summary_reports_binning_and_sampling_of_a_large_table():
    assert Boost().fit(*simulate_table(100)).get_summary_items() == []
    assert dict(Boost().fit(*simulate_table(4000)).get_summary_items()) == {
        "Thresholds tried": "At most 254 per driver, at evenly spaced quantiles",
        "Rows held out to choose trees": "A sample of 800 of the 4,000",
    }


def test_exceeding_the_work_limit_raises():
    with pytest.raises(CellError, match="would take too long"):
        Boost(5000, depth=10).fit(*simulate_table(20_000, 12))
