"""K-means clustering on standardized numeric drivers. A category mismatch adds 1 to the squared distance."""

from functools import cache

import numpy as np
import scipy
from threadpoolctl import ThreadpoolController

from xlcostml.errors import FitError, InputError
from xlcostml.preprocessing.design import Design
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.types import BoolArray, FloatArray, IndexArray

MAX_CLUSTERS = 100
MAX_AUTO_CLUSTERS = 8
MAX_SELECTION_ROWS = 2_000
# On a small table, restarts are cheap and poor local minima are common, so the final fit uses more of them.
MIN_RESTARTS = 10
MAX_RESTARTS = 30
RESTART_ROW_BUDGET = 30_000
BATCH_SIZE = 128


def assign_clusters(design: Design, cluster_count: int | None, seed: int = 0) -> IndexArray:
    """Return the cluster label of each row of `design`, numbered from 1 by decreasing cluster size.

    If `cluster_count` is None, the silhouette score selects it. `design` must be sorted by its drivers, as
    a training set with constant cost is: duplicates are then adjacent, and input order has no effect.
    """
    if not design.terms:
        raise FitError("Cannot cluster the rows: every driver is constant. Add a driver that varies.")
    points = _scale_points(design)
    if cluster_count is None:
        cluster_count = _choose_cluster_count(points, seed)
    require_at_most(cluster_count, MAX_CLUSTERS, "groups", "Enter a smaller k, or leave it out.")
    if cluster_count > (distinct_count := _count_distinct_rows(points)):
        raise InputError(
            f"k is {cluster_count}, but only {distinct_count} programs differ. "
            "Enter a smaller k, or leave it out."
        )
    restart_count = min(max(RESTART_ROW_BUDGET // len(points), MIN_RESTARTS), MAX_RESTARTS)
    labels = _run_kmeans(points, cluster_count, seed, restart_count)
    _, first_rows, labels, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort([first_rows, -sizes]))[labels] + 1


def compute_silhouette_scores(points: FloatArray, labelings: list[IndexArray]) -> list[float]:
    """Return the mean silhouette of `points` under each of `labelings`, computing the distances once."""
    memberships = [labels[:, None] == np.unique(labels) for labels in labelings]
    indicators = np.hstack(memberships).astype(np.float64)
    batches = (points[start : start + BATCH_SIZE] for start in range(0, len(points), BATCH_SIZE))
    distance_sums = np.vstack([scipy.spatial.distance.cdist(batch, points) @ indicators for batch in batches])
    ends = np.cumsum([is_member.shape[1] for is_member in memberships])
    return list(map(_compute_mean_silhouette, np.hsplit(distance_sums, ends[:-1]), memberships))


def _scale_points(design: Design) -> FloatArray:
    # A mismatch in a category with three or more levels changes two indicator columns.
    weights = [np.sqrt(0.5) if len(term.driver.levels) > 2 else 1.0 for term in design.terms]
    is_numeric = [term.level_index is None for term in design.terms]
    return np.where(is_numeric, design.standardized, design.matrix * weights)


def _count_distinct_rows(sorted_points: FloatArray) -> int:
    return 1 + int(np.count_nonzero((sorted_points[1:] != sorted_points[:-1]).any(axis=1)))


@cache
def _find_openmp_libraries() -> ThreadpoolController:
    """Return a controller for the loaded OpenMP libraries. The scan takes milliseconds, so it runs once."""
    return ThreadpoolController().select(user_api="openmp")


def _run_kmeans(points: FloatArray, cluster_count: int, seed: int, restart_count: int) -> IndexArray:
    # Imported lazily: scikit-learn is slow to import, and no other worksheet function needs it.
    from sklearn.cluster import KMeans

    kmeans = KMeans(cluster_count, n_init=restart_count, random_state=seed)
    # With several OpenMP threads the summation order varies, so tied restarts would not be reproducible.
    with _find_openmp_libraries().limit(limits=1):
        return np.asarray(kmeans.fit_predict(points), dtype=np.intp)


def _choose_cluster_count(points: FloatArray, seed: int) -> int:
    """Return the cluster count with the highest mean silhouette on a sample of `points`."""
    sample = points[np.sort(np.random.default_rng(seed).permutation(len(points))[:MAX_SELECTION_ROWS])]
    candidates = range(2, min(MAX_AUTO_CLUSTERS, _count_distinct_rows(sample), len(sample) // 2) + 1)
    if not candidates:
        return 1
    labelings = [_run_kmeans(sample, cluster_count, seed, MIN_RESTARTS) for cluster_count in candidates]
    return candidates[int(np.argmax(compute_silhouette_scores(sample, labelings)))]


def _compute_mean_silhouette(distance_sums: FloatArray, is_member: BoolArray) -> float:
    """Return the mean silhouette. Both arguments have shape (point, cluster). A singleton scores 0."""
    sizes = is_member.sum(axis=0)
    peer_counts = is_member @ sizes - 1
    intra_cluster = distance_sums[is_member] / np.maximum(peer_counts, 1)
    inter_cluster = np.where(is_member, np.inf, distance_sums / sizes).min(axis=1)
    scores = (inter_cluster - intra_cluster) / np.maximum(intra_cluster, inter_cluster)
    return float(np.mean((peer_counts > 0) * scores))
