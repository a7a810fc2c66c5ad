"""The regression tree."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from xlcostml.models.base import CostModel
from xlcostml.models.parameter_checks import check_integer, check_optional_integer
from xlcostml.models.trees.builders import MAX_DEPTH, RankEncodedMatrix, grow_trees
from xlcostml.models.trees.nodes import TreeNodes
from xlcostml.models.tuning import ValidationCurve
from xlcostml.models.tuning_splits import (
    count_held_out_rows,
    describe_tuning_sample,
    get_tuning_splits,
    zero_rounding_errors,
)
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.encoding import Term
from xlcostml.tables.limits import MAX_ROWS
from xlcostml.tables.types import FloatArray, IndexArray, SummaryItem

MIN_VALIDATION_ROWS = 5_000
# From this row count, leaf=1 is not a candidate: it is the slowest to fit and is rarely selected.
LARGE_ROW_COUNT = 4_000


class Tree(CostModel):
    """CART regression tree: greedy binary splits that minimize squared error, with a mean in each leaf.

    `depth` is the maximum depth and `leaf` the minimum rows per leaf. If `depth` is None, cross-validation
    selects it, and also `leaf` unless that is given. With row weights, a `leaf` above 1 is the minimum
    weight of a leaf, in multiples of the mean weight.
    """

    tuned_parameters = ("depth",)
    supports_weights = True

    def __init__(
        self,
        depth: int | None = None,
        leaf: int | None = None,
        form: str = "linear",
        estimate: str = "median",
    ) -> None:
        self.depth = depth
        self.leaf = leaf
        self.form = form
        self.estimate = estimate

    def get_candidates(self, design: Design) -> Sequence[tuple[Any, ...]]:
        return [(depth,) for depth in range(1, len(design.cost).bit_length() + 3)]

    def compute_validation_curve(self, design: Design, values: Sequence[tuple[Any, ...]]) -> ValidationCurve:
        encoded = RankEncodedMatrix.from_matrix(design.matrix, design.terms)
        return self._compute_depth_curve(design, encoded, values)[0]

    def get_used_terms(self) -> Sequence[Term]:
        term_indexes = np.unique(self.tree_.term_index)
        return [self.design_.terms[index] for index in term_indexes[term_indexes >= 0]]

    def get_summary_items(self) -> list[SummaryItem]:
        row_count = len(self.design_.cost)
        items: list[SummaryItem] = [("Leaves", int(np.count_nonzero(self.tree_.term_index < 0)))]
        if self.tuning_ is not None and self.leaf is None:
            items.append(("Also chosen by validation", "leaf"))
        if self.tuning_ is not None:
            items += describe_tuning_sample(
                "depth", count_held_out_rows(self.design_, MIN_VALIDATION_ROWS), row_count
            )
        return items

    def _fit(self, design: Design) -> None:
        depth = check_optional_integer("depth", self.depth, MAX_DEPTH, 1)
        leaf = check_optional_integer("leaf", self.leaf, MAX_ROWS, 1)
        encoded = RankEncodedMatrix.from_matrix(design.matrix, design.terms)
        if self.depth is None and len(design.cost) > 1:
            self.tuning_, leaf = self._compute_depth_curve(design, encoded, self.get_candidates(design))
            depth = self.tuning_.best_parameters["depth"]
        self.settings_ = {"depth": depth, "leaf": leaf}
        all_rows = np.arange(len(design.cost))
        self.tree_, _ = grow_trees(encoded, design.target, depth, [leaf], [all_rows], design.weights)

    def _predict(self, matrix: FloatArray) -> FloatArray:
        *_, estimates = _predict_by_depth(self.tree_, matrix, np.zeros(len(matrix), dtype=np.intp))
        return estimates

    def _list_leaf_sizes(self, row_count: int) -> list[int]:
        """Return the candidate leaf sizes for `row_count` rows, in descending order."""
        if self.leaf is not None:
            return [check_integer("leaf", self.leaf, MAX_ROWS)]
        return sorted(
            {round(row_count**0.5), round(row_count**0.25), *([1] if row_count < LARGE_ROW_COUNT else [])},
            reverse=True,
        )

    def _compute_depth_curve(
        self, design: Design, encoded: RankEncodedMatrix, values: Sequence[tuple[Any, ...]]
    ) -> tuple[ValidationCurve, int]:
        """Return the validation curve over depths at the best leaf size, and that leaf size.

        One tree per fold and leaf size suffices, because truncating it gives every shallower tree.
        """
        depths = [check_integer("depth", depth, MAX_DEPTH) for (depth,) in values]
        target, leaf_sizes = design.target, self._list_leaf_sizes(len(design.cost))
        samples, held_out = zip(*get_tuning_splits(design, MIN_VALIDATION_ROWS), strict=True)
        trees, roots = grow_trees(encoded, target, max(depths), leaf_sizes, samples, design.weights)
        row_indexes, row_roots = np.concatenate(held_out), roots.repeat(list(map(len, held_out)), axis=1)
        estimates = np.array(list(_predict_by_depth(trees, design.matrix[row_indexes], row_roots)))
        weights = design.row_weights[row_indexes]
        mse_by_depth = (estimates - target[row_indexes]) ** 2 @ weights / weights.sum()
        errors = np.sqrt(mse_by_depth[np.minimum(depths, len(estimates) - 1)].T)
        errors = zero_rounding_errors(errors, target)
        leaf_curve = ValidationCurve(("leaf",), tuple((leaf,) for leaf in leaf_sizes), errors.min(axis=1))
        best_index = leaf_curve.best_index
        candidates = tuple((depth,) for depth in depths)
        return ValidationCurve(self.tuned_parameters, candidates, errors[best_index]), leaf_sizes[best_index]


def _predict_by_depth(tree: TreeNodes, matrix: FloatArray, roots: IndexArray) -> Iterator[FloatArray]:
    """Yield the predictions for `matrix` from `tree` truncated at depth 0, 1, 2 and so on.

    The last axis of `roots` holds the node at which each row of `matrix` starts.
    """
    case_indexes, node_indexes = np.arange(len(matrix)), roots
    while True:
        yield tree.value[node_indexes]
        term_indexes = tree.term_index[node_indexes]
        is_split = term_indexes >= 0
        if not np.count_nonzero(is_split):
            return
        node_indexes = np.where(
            is_split,
            tree.left[node_indexes] + (matrix[case_indexes, term_indexes] > tree.threshold[node_indexes]),
            node_indexes,
        )
