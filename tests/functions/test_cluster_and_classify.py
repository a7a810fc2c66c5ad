import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

from tests.simulated import assert_no_error, get_first_column, to_records
from xlcostml import call
from xlcostml.models.classification import PRIOR_VARIANCES

METHODS = ["logistic", "knn", "forest"]


def simulate_clusters():
    rng = np.random.default_rng(0)
    true_labels = np.repeat([0, 1, 2], [25, 15, 10])
    values = np.array([[20, 20], [30, 22], [24, 32]])[true_labels] + rng.normal(0, 0.8, (50, 2))
    kinds = np.array(["bus", "probe", "lander"])[true_labels].tolist()
    return true_labels, [
        ["Mass", "Power", "Kind"],
        *([*row, kind] for row, kind in zip(values.tolist(), kinds, strict=True)),
    ]


def simulate_outcomes(row_count, seed=0, slope=2.0):
    rng = np.random.default_rng(seed)
    drivers = rng.normal(0, 1, (row_count, 2))
    overran = rng.random(row_count) < 1 / (1 + np.exp(-slope * drivers[:, 0]))
    body = (
        ["overran" if is_overrun else "on budget", *row]
        for is_overrun, row in zip(overran, drivers.tolist(), strict=True)
    )
    return drivers, overran, [["Result", "Novelty", "Noise"], *body]


def test_clusters_are_recovered_and_numbered_by_size_in_any_row_order():
    true_labels, (header, *rows) = simulate_clusters()
    assert get_first_column(call("CML_CLUSTER", [header, *rows])).tolist() == (true_labels + 1).tolist()
    assert (
        get_first_column(call("CML_CLUSTER", [header, *rows[::-1]])).tolist()
        == (true_labels + 1)[::-1].tolist()
    )


def test_clusters_match_scikit_learn_kmeans():
    _, table = simulate_clusters()
    numbers = [row[:2] for row in table]
    expected = KMeans(2, n_init=10, random_state=1).fit_predict(scale(numbers[1:]))
    assert adjusted_rand_score(expected, get_first_column(call("CML_CLUSTER", numbers, 2))) == 1


def test_profile_describes_each_cluster():
    profiles = to_records(call("CML_CLUSTER", simulate_clusters()[1], None, "show=profile"))
    assert [(row["Programs"], row["Usual Kind"]) for row in profiles] == [
        (25, "bus (100%)"),
        (15, "probe (100%)"),
        (10, "lander (100%)"),
    ]
    assert [row["Median Mass"] for row in profiles] == pytest.approx([20, 30, 24], abs=0.7)


def test_logistic_probabilities_match_scikit_learn_for_one_penalty():
    drivers, overran, table = simulate_outcomes(200)
    actual = (get_first_column(call("CML_CLASSIFY", table, "Overran")) * 201 - 0.5) / 200
    candidates = (
        LogisticRegression(C=c, tol=1e-10).fit(scale(drivers), overran).predict_proba(scale(drivers))[:, 1]
        for c in PRIOR_VARIANCES
    )
    assert min(np.abs(actual - probabilities).max() for probabilities in candidates) < 1e-6


@pytest.mark.parametrize("method", METHODS)
def test_held_out_scores_distinguish_signal_from_noise(method):
    signal, noise = (
        dict(
            assert_no_error(
                call(
                    "CML_CLASSIFY",
                    simulate_outcomes(200, slope=slope)[2],
                    "overran",
                    None,
                    f"method={method}; show=score",
                )
            )
        )
        for slope in (2.0, 0.0)
    )
    assert signal["AUC"] > 0.78
    assert signal["Brier score"] < 0.8 * signal["Brier score of the base rate"]
    assert noise["AUC"] < 0.62


@pytest.mark.parametrize("method", METHODS)
def test_perfect_separation_gives_bounded_probabilities(method):
    table = [["Overran", "Size"], *([size > 10, size] for size in range(1, 21))]
    low, high = get_first_column(call("CML_CLASSIFY", table, True, [[1], [500]], f"method={method}"))
    assert 0.01 < low < 0.3
    assert 0.7 < high < 0.99


@pytest.mark.parametrize("method", METHODS)
def test_rare_outcome_probabilities_match_the_base_rate(method):
    _, _, (header, *rows) = simulate_outcomes(60)
    table = [
        header,
        *(["cancelled" if index == 7 else "flown", *row[1:]] for index, row in enumerate(rows)),
    ]
    probabilities = get_first_column(call("CML_CLASSIFY", table, "cancelled", None, f"method={method}"))
    assert probabilities.min() > 0
    assert probabilities.mean() == pytest.approx(1 / 60, abs=0.02)
    assert (
        dict(call("CML_CLASSIFY", table, "cancelled", None, f"method={method}; show=score"))["Brier score"]
        < 0.03
    )
