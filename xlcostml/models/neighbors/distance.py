"""Distances from cases to training rows, and the mean target of the nearest neighbors."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np
import scipy

from xlcostml.preprocessing.design import Design
from xlcostml.tables.types import FloatArray, IndexArray

# Squared distances within this ratio differ only by rounding, and are tied.
TIE_RATIO = 1 + 1e-10


@dataclass(frozen=True, eq=False)
class DistanceMetric:
    """Euclidean distance on numeric drivers. Each mismatched category adds 1 to the squared distance."""

    numeric_indexes: IndexArray
    scales: FloatArray
    # The start and stop column of each category's indicators.
    category_spans: tuple[tuple[int, int], ...]
    training_values: FloatArray
    training_levels: tuple[IndexArray, ...]

    @classmethod
    def from_design(cls, design: Design, scale: bool = True) -> "DistanceMetric":
        """Build the metric for the rows of `design`, standardizing numeric drivers if `scale` is true."""
        terms = design.terms
        numeric_indexes = np.array(
            [i for i, term in enumerate(terms) if term.level_index is None], dtype=np.intp
        )
        indicators = (i for i, term in enumerate(terms) if term.level_index is not None)
        runs = [list(run) for _, run in groupby(indicators, lambda i: terms[i].column_index)]
        category_spans = tuple((run[0], run[-1] + 1) for run in runs)
        scales = design.column_scales[numeric_indexes] if scale else np.ones(len(numeric_indexes))
        levels = tuple(_decode_levels(design.matrix, span) for span in category_spans)
        return cls(
            numeric_indexes,
            scales,
            category_spans,
            design.matrix.take(numeric_indexes, axis=1) / scales,
            levels,
        )

    def compute_squared_distances(self, matrix: FloatArray) -> FloatArray:
        """Return the squared distances from the cases in `matrix`, with shape (case, training row)."""
        squared_distances = scipy.spatial.distance.cdist(
            matrix.take(self.numeric_indexes, axis=1) / self.scales, self.training_values, "sqeuclidean"
        )
        for span, training_levels in zip(self.category_spans, self.training_levels, strict=True):
            squared_distances += _decode_levels(matrix, span)[:, None] != training_levels
        return np.asarray(squared_distances)


def compute_distances(design: Design, matrix: FloatArray, scale: bool = True) -> FloatArray:
    """Return the distances from the cases in `matrix` to the rows of `design`.

    `design` must have an indicator column for every category level.
    """
    return np.sqrt(DistanceMetric.from_design(design, scale).compute_squared_distances(matrix))


def compute_neighbor_means(squared_distances: FloatArray, target: FloatArray, max_k: int) -> FloatArray:
    """Return each case's mean `target` over its k nearest rows, for k from 1 to `max_k`.

    `squared_distances` has shape (case, training row). Tied rows have equal weight.
    """
    case_count, row_count = squared_distances.shape
    case_indexes = np.arange(case_count)[:, None]
    # One extra neighbor detects a tie that extends beyond `max_k`.
    kept_count = min(max_k + 1, row_count)
    if row_count > 4 * kept_count and squared_distances.size > 500:
        nearest = squared_distances.argpartition(kept_count - 1)[:, :kept_count]
        nearest = nearest[case_indexes, squared_distances[case_indexes, nearest].argsort()]
    else:
        nearest = squared_distances.argsort()[:, :kept_count]
    ascending, values = squared_distances[case_indexes, nearest], target[nearest]
    is_tied = ascending[:, 1:] <= ascending[:, :-1] * TIE_RATIO
    if is_tied.any():
        starts_group = np.ones((case_count, kept_count), dtype=bool)
        starts_group[:, 1:] = ~is_tied
        tie_group = starts_group.cumsum() - 1
        means = np.bincount(tie_group, values.ravel()) / np.bincount(tie_group)
        if kept_count < row_count:
            truncated_cases = np.flatnonzero(is_tied[:, -1])
            last_group = tie_group[kept_count - 1 :: kept_count][truncated_cases]
            truncated_distances = squared_distances[truncated_cases]
            group_minima = ascending[starts_group][last_group]
            is_member = (truncated_distances >= group_minima[:, None]) & (
                truncated_distances <= ascending[truncated_cases, -1:] * TIE_RATIO
            )
            means[last_group] = np.einsum("ij,j->i", is_member, target) / np.count_nonzero(is_member, axis=1)
        values = means[tie_group].reshape(case_count, kept_count)
    return np.asarray(values[:, :max_k].cumsum(axis=1) / np.arange(1, max_k + 1))


def _decode_levels(matrix: FloatArray, span: tuple[int, int]) -> IndexArray:
    """Return the 1-based index of the nonzero indicator in the columns of `span`, or 0 if there is none."""
    first, last = span
    return np.asarray((matrix[:, first:last] @ np.arange(1.0, last - first + 1)).astype(np.int16))
