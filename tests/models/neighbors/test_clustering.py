"""Tests of k-means clustering and the silhouette score on simulated points."""

import subprocess
import sys

import numpy as np
import pytest
from sklearn.metrics import silhouette_score

from xlcostml import call
from xlcostml.models.neighbors.clustering import compute_silhouette_scores


def simulate_points(seed, row_count):
    return np.random.default_rng(seed).lognormal(0, 0.6, (row_count, 4))


def compute_labels(points, cluster_count):
    table = [["Mass", "Power", "Length", "Speed"], *points.tolist()]
    return np.array(call("CML_CLUSTER", table, cluster_count)).ravel()


@pytest.mark.parametrize("cluster_count", [None, 5, 12])
def test_labels_are_invariant_to_row_order(cluster_count):
    # Unclustered points have many local minima, so any change in initialization would be detected.
    points, order = simulate_points(0, 300), np.random.default_rng(1).permutation(300)
    expected = compute_labels(points, cluster_count)[order]
    assert compute_labels(points[order], cluster_count).tolist() == expected.tolist()


@pytest.mark.parametrize("cluster_count", [1, 2, 12])
def test_clusters_are_nonempty_and_numbered_by_decreasing_size(cluster_count):
    labels, sizes = np.unique(compute_labels(simulate_points(1, 60), cluster_count), return_counts=True)
    assert labels.tolist() == list(range(1, cluster_count + 1))
    assert sizes.tolist() == sorted(sizes, reverse=True)


def test_duplicate_rows_share_a_label_when_k_equals_the_distinct_row_count():
    labels = compute_labels(np.tile(simulate_points(2, 4), (3, 1)), 4).reshape(3, 4)
    assert sorted(labels[0]) == [1, 2, 3, 4]
    assert (labels == labels[0]).all()


def test_silhouette_scores_match_sklearn_with_duplicates_and_a_singleton():
    points = np.repeat(simulate_points(2, 150), 2, axis=0)
    labelings = [np.arange(300) % 2, np.arange(300) // 70, (np.arange(300) == 9).astype(int)]
    expected = [silhouette_score(points, labels) for labels in labelings]
    assert compute_silhouette_scores(points, labelings) == pytest.approx(expected)


def test_importing_clustering_loads_neither_sklearn_nor_numba():
    script = (
        "import sys, xlcostml.models.neighbors.clustering; print({'sklearn', 'numba'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
