"""K-nearest-neighbors regression."""

from collections.abc import Iterator, Sequence
from math import ceil, sqrt
from typing import Any

import numpy as np

from xlcostml.errors import InputError
from xlcostml.models.base import CostModel
from xlcostml.models.neighbors.distance import DistanceMetric, compute_neighbor_means
from xlcostml.models.parameter_checks import check_boolean, check_integer
from xlcostml.models.tuning import ValidationCurve
from xlcostml.models.tuning_splits import (
    describe_tuning_sample,
    require_rows_to_validate,
    zero_rounding_errors,
)
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.splitters import sample_rows_evenly
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.types import FloatArray, IndexArray, SummaryItem

MAX_TRAINING_ROWS = 50_000
MAX_K = 2_000
# Limit on cases * rows * (drivers + SORT_COST). SORT_COST is the time to rank one distance, in drivers.
MAX_WORK = 200_000_000_000
SORT_COST = 12
# Tuning computes at most this many distances, which covers every pair in a table of 2,500 rows.
MAX_TUNING_PAIRS = 6_250_000
# Distances are computed in batches of this size, to fit the CPU cache.
BATCH_PAIR_COUNT = 60_000


class KNN(CostModel):
    """The mean cost of the `k` nearest rows; in the power form, their geometric mean.

    The squared distance is the sum of squared differences in numeric drivers, standardized if `scale` is
    true, plus the number of mismatched categories. Rows tied at the k-th distance share the remaining weight
    equally. If `k` is None, leave-one-out validation selects it, holding out whole groups. Row weights
    have no standard meaning here, and are refused.
    """

    tuned_parameters = ("k",)

    def __init__(
        self, k: int | None = None, scale: bool = True, form: str = "linear", estimate: str = "median"
    ) -> None:
        self.k = k
        self.scale = scale
        self.form = form
        self.estimate = estimate

    def get_candidates(self, design: Design) -> Sequence[tuple[Any, ...]]:
        # The rows of a group are near each other, so k must grow with the group size to reach other groups.
        row_count = len(design.cost)
        max_k = ceil(2 * sqrt(row_count * (row_count / design.splitter.group_count)))
        return [(k,) for k in range(max(min(max_k, _count_min_training_rows(design), MAX_K), 1), 0, -1)]

    def compute_validation_curve(self, design: Design, values: Sequence[tuple[Any, ...]]) -> ValidationCurve:
        return self._compute_loo_curve(design, self._build_metric(design), values)

    def compute_held_out_residuals(self, design: Design) -> FloatArray:
        require_rows_to_validate(design)
        metric, row_count = self._build_metric(design), len(design.cost)
        k = min(self._resolve_k(design, metric)[0], _count_min_training_rows(design))
        return np.concatenate(
            [batch[:, -1].copy() for batch in _compute_loo_residuals(design, metric, np.arange(row_count), k)]
        )

    def get_summary_items(self) -> list[SummaryItem]:
        row_count = len(self.design_.cost)
        return (
            []
            if self.tuning_ is None
            else describe_tuning_sample("k", len(_select_tuning_rows(row_count)), row_count)
        )

    def _fit(self, design: Design) -> None:
        self.metric_ = self._build_metric(design)
        k, self.tuning_ = self._resolve_k(design, self.metric_)
        self.settings_ = {"k": k, "scale": bool(self.scale)}

    def _predict(self, matrix: FloatArray) -> FloatArray:
        target, estimates = self.design_.target, np.empty(len(matrix))
        for batch in _split_batches(len(matrix), self.metric_):
            squared_distances = self.metric_.compute_squared_distances(matrix[batch])
            estimates[batch] = compute_neighbor_means(squared_distances, target, self.settings_["k"])[:, -1]
        return estimates

    def _build_metric(self, design: Design) -> DistanceMetric:
        hint = "Nearest neighbours compares every pair of rows. Use fewer rows, or another method."
        require_at_most(len(design.cost), MAX_TRAINING_ROWS, "rows", hint)
        return DistanceMetric.from_design(design, check_boolean("scale", self.scale))

    def _resolve_k(self, design: Design, metric: DistanceMetric) -> tuple[int, ValidationCurve | None]:
        """Return the validated or tuned k, and the validation curve if it was tuned."""
        row_count = len(design.cost)
        if self.k is None and row_count > 1:
            tuning = self._compute_loo_curve(design, metric, self.get_candidates(design))
            return tuning.best_parameters["k"], tuning
        k = check_integer("k", 1 if self.k is None else self.k, MAX_K)
        if k > row_count:
            raise InputError(
                f"k is {k}, but there are only {row_count} past programs to fit on. "
                f"Enter a k of at most {row_count}, or leave it out."
            )
        return k, None

    def _compute_loo_curve(
        self, design: Design, metric: DistanceMetric, values: Sequence[tuple[Any, ...]]
    ) -> ValidationCurve:
        require_rows_to_validate(design)
        k_values = np.array([check_integer("k", k, MAX_K) for (k,) in values])
        row_indexes = _select_tuning_rows(len(design.cost))
        max_k = min(k_values.max(), _count_min_training_rows(design))
        sse = np.sum(
            [(batch**2).sum(axis=0) for batch in _compute_loo_residuals(design, metric, row_indexes, max_k)],
            axis=0,
        )
        errors = np.where(
            k_values <= max_k, np.sqrt(sse / len(row_indexes))[np.minimum(k_values, max_k) - 1], np.inf
        )
        errors = zero_rounding_errors(errors, design.target)
        error_name = (
            "Leave-one-out RMSE" if design.splitter.has_independent_rows else "Leave-one-group-out RMSE"
        )
        return ValidationCurve(
            self.tuned_parameters, tuple((k,) for k in k_values.tolist()), errors, error_name
        )


def _compute_loo_residuals(
    design: Design, metric: DistanceMetric, row_indexes: IndexArray, max_k: int
) -> Iterator[FloatArray]:
    """Yield batches of leave-group-out residuals for `row_indexes`, with one column per k up to `max_k`."""
    target, splitter = design.target, design.splitter
    for batch in _split_batches(len(row_indexes), metric):
        batch_rows = row_indexes[batch]
        squared_distances = metric.compute_squared_distances(design.matrix[batch_rows])
        if splitter.has_independent_rows:
            squared_distances[np.arange(len(batch_rows)), batch_rows] = np.inf
        else:
            squared_distances[splitter.group_codes[batch_rows, None] == splitter.group_codes] = np.inf
        yield target[batch_rows, None] - compute_neighbor_means(squared_distances, target, max_k)


def _count_min_training_rows(design: Design) -> int:
    """Return the number of rows of `design` outside its largest group."""
    return len(design.cost) - int(np.bincount(design.splitter.group_codes).max())


def _select_tuning_rows(row_count: int) -> IndexArray:
    return sample_rows_evenly(row_count, MAX_TUNING_PAIRS // row_count)


def _split_batches(case_count: int, metric: DistanceMetric) -> list[slice]:
    row_count, numeric_count = metric.training_values.shape
    max_case_count = MAX_WORK // (row_count * (numeric_count + 3 * len(metric.category_spans) + SORT_COST))
    require_at_most(
        case_count, max_case_count, "cases", f"With {row_count:,} training rows, estimate fewer at a time."
    )
    batch_size = max(BATCH_PAIR_COUNT // row_count, 4)
    return [slice(start, start + batch_size) for start in range(0, case_count, batch_size)]
