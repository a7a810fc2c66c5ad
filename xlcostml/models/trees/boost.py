"""Gradient boosting."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xlcostml.errors import InputError
from xlcostml.models.base import CostModel
from xlcostml.models.parameter_checks import (
    check_integer,
    check_optional_integer,
    check_seed,
    is_finite_number,
)
from xlcostml.models.trees.builders import MAX_TREES, RankEncodedMatrix, grow_boosted_trees
from xlcostml.models.trees.structures import TreeParameters
from xlcostml.models.tuning import ValidationCurve
from xlcostml.models.tuning_splits import (
    count_held_out_rows,
    describe_tuning_sample,
    get_tuning_splits,
    zero_rounding_errors,
)
from xlcostml.preprocessing.design import Design
from xlcostml.tables.limits import MAX_ROWS, require_at_most
from xlcostml.tables.names import format_quoted
from xlcostml.tables.types import FloatArray, SummaryItem

MAX_DEPTH = 10
# Limit on trees * rows * drivers * depth.
MAX_WORK = 10_000_000_000
# The fraction of rows sampled for each tree, and of drivers sampled for each split.
SUBSAMPLE_FRACTION = 0.5
MAX_SAMPLE_SIZE = 20_000
# From this row count, the default depth and rate increase and numeric drivers are binned.
LARGE_ROW_COUNT = 1_000
BIN_COUNT = 255
MIN_VALIDATION_ROWS = 100
# Candidate values of trees * rate.
TOTAL_STEP_SIZES = (0.1, 0.2, 0.3, 0.5, 0.7, 1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 12)


class Boost(CostModel):
    """Friedman's stochastic gradient boosting with squared-error loss.

    `trees` is the number of trees, selected by cross-validation if None. `rate` is the learning rate, `depth`
    the maximum tree depth and `leaf` the minimum rows per leaf; their defaults depend on the row count.
    """

    tuned_parameters = ("trees",)
    supports_weights = True

    def __init__(
        self,
        trees: int | None = None,
        rate: float | None = None,
        depth: int | None = None,
        leaf: int | None = None,
        seed: int = 0,
        form: str = "linear",
        estimate: str = "median",
    ) -> None:
        self.trees = trees
        self.rate = rate
        self.depth = depth
        self.leaf = leaf
        self.seed = seed
        self.form = form
        self.estimate = estimate

    def get_candidates(self, design: Design) -> Sequence[tuple[Any, ...]]:
        rate = self._resolve_rate(design)
        tree_counts = {max(round(min(total_step / rate, MAX_TREES)), 1) for total_step in TOTAL_STEP_SIZES}
        return [(tree_count,) for tree_count in sorted(tree_counts)]

    def compute_validation_curve(self, design: Design, values: Sequence[tuple[Any, ...]]) -> ValidationCurve:
        return self._compute_staged_curve(design, _encode_design(design), values)

    def get_summary_items(self) -> list[SummaryItem]:
        row_count, items = len(self.design_.cost), list[SummaryItem]()
        if row_count >= LARGE_ROW_COUNT:
            items.append(
                ("Thresholds tried", f"At most {BIN_COUNT - 1} per driver, at evenly spaced quantiles")
            )
        if _compute_sample_fraction(self.design_) < SUBSAMPLE_FRACTION:
            items.append(
                ("Rows drawn for each tree", f"A sample of {MAX_SAMPLE_SIZE:,} of the {row_count:,}")
            )
        if self.tuning_ is not None:
            items += describe_tuning_sample(
                "trees", count_held_out_rows(self.design_, MIN_VALIDATION_ROWS), row_count
            )
        return items

    def _fit(self, design: Design) -> None:
        tree_count = check_optional_integer("trees", self.trees, MAX_TREES, 1)
        encoded = _encode_design(design)
        if self.trees is None and len(design.cost) > 1:
            self.tuning_ = self._compute_staged_curve(design, encoded, self.get_candidates(design))
            tree_count = self.tuning_.best_parameters["trees"]
        rate = self._resolve_rate(design)
        parameters = self._resolve_tree_parameters(encoded, tree_count)
        seed = check_seed(self.seed)
        self.ensemble_ = grow_boosted_trees(
            encoded,
            design.target,
            tree_count,
            rate,
            parameters,
            _compute_sample_fraction(design),
            seed,
            weights=design.weights,
        ).ensemble
        self.settings_ = {
            "trees": tree_count,
            "rate": rate,
            "depth": parameters.max_depth,
            "leaf": parameters.min_samples_leaf,
            "seed": seed,
        }

    def _predict(self, matrix: FloatArray) -> FloatArray:
        return self.ensemble_.predict(matrix)

    def _resolve_rate(self, design: Design) -> float:
        if self.rate is None:
            return 0.05 if len(design.cost) < LARGE_ROW_COUNT else 0.1
        if not is_finite_number(self.rate) or not 0 < self.rate <= 1:
            raise InputError(
                f"rate is {format_quoted(self.rate)}. Enter a number above 0 and at most 1, such as 0.1."
            )
        return float(self.rate)

    def _resolve_tree_parameters(self, encoded: RankEncodedMatrix, tree_count: int) -> TreeParameters:
        row_count = len(encoded.matrix)
        default_depth = 3 if row_count < LARGE_ROW_COUNT else 4 if row_count < 10 * LARGE_ROW_COUNT else 5
        depth = check_optional_integer("depth", self.depth, MAX_DEPTH, default_depth)
        leaf = check_optional_integer("leaf", self.leaf, MAX_ROWS, max(round(row_count ** (1 / 3) / 4), 1))
        hint = "Boosting would take too long. Reduce trees or depth, or increase rate."
        work = tree_count * row_count * max(encoded.driver_count, 4) * depth
        require_at_most(work, MAX_WORK, "trees times rows, drivers and depth", hint)
        return TreeParameters(depth, leaf, 2 * leaf, int(np.ceil(SUBSAMPLE_FRACTION * encoded.driver_count)))

    def _compute_staged_curve(
        self, design: Design, encoded: RankEncodedMatrix, values: Sequence[tuple[Any, ...]]
    ) -> ValidationCurve:
        """Score all tree counts in `values` from the staged errors of one ensemble per fold."""
        tree_counts = [check_integer("trees", tree_count, MAX_TREES) for (tree_count,) in values]
        max_tree_count, seed = max(tree_counts), check_seed(self.seed)
        arguments = (
            max_tree_count,
            self._resolve_rate(design),
            self._resolve_tree_parameters(encoded, max_tree_count),
            _compute_sample_fraction(design),
            seed,
        )
        splits = get_tuning_splits(design, MIN_VALIDATION_ROWS)
        staged_sse = [
            grow_boosted_trees(
                encoded, design.target, *arguments, split, design.weights
            ).staged_validation_sse
            for split in splits
        ]
        held_out_weight = sum(design.row_weights[held_out].sum() for _, held_out in splits)
        errors = np.sqrt(np.sum(staged_sse, axis=0) / held_out_weight)
        errors = zero_rounding_errors(errors[np.array(tree_counts) - 1], design.target)
        return ValidationCurve(
            self.tuned_parameters, tuple((tree_count,) for tree_count in tree_counts), errors
        )


def _compute_sample_fraction(design: Design) -> float:
    return min(SUBSAMPLE_FRACTION, MAX_SAMPLE_SIZE / len(design.cost))


def _encode_design(design: Design) -> RankEncodedMatrix:
    return RankEncodedMatrix.from_matrix(
        design.matrix, design.terms, None if len(design.cost) < LARGE_ROW_COUNT else BIN_COUNT
    )
