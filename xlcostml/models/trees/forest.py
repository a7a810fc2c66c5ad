"""The random forest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from xlcostml.models.base import CostModel
from xlcostml.models.parameter_checks import check_integer, check_optional_integer, check_seed
from xlcostml.models.trees.builders import MAX_DEPTH, MAX_TREES, ForestResult, RankEncodedMatrix, grow_forest
from xlcostml.models.trees.structures import TreeParameters
from xlcostml.models.tuning import ValidationCurve
from xlcostml.models.tuning_splits import get_inner_splits, require_rows_to_validate
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.limits import MAX_ROWS, MAX_TERMS, require_at_most
from xlcostml.tables.table import DriverMatrix
from xlcostml.tables.types import FloatArray, SummaryItem

DEFAULT_TREES = 500
MIN_STABLE_TREES = 50
CANDIDATE_TREE_COUNTS = (10, 20, 50, 100, 200, 300, 400, 500, 1000, 2000)
# The minimum number of samples in a node that is split. R uses 6 and scikit-learn 2.
MIN_SAMPLES_SPLIT = 4
# The same minimum as a fraction of the tree's sample size, which bounds the size of large forests.
MIN_SPLIT_FRACTION = 1 / 2_000
# Memory is proportional to the total samples over all trees, and time to that total times the drivers.
MAX_TOTAL_SAMPLES = 12_500_000
MAX_SAMPLES_TIMES_DRIVERS = 400_000_000
MAX_TREES_TIMES_ROWS = 250_000_000


class Forest(CostModel):
    """Random forest: the mean of deep regression trees, each fitted to a bootstrap sample.

    `trees` is the number of trees and `leaf` the minimum samples per leaf. `tries` is the number of drivers
    sampled for each split, by default three quarters of them. Rows are drawn in proportion to their weights.

    An out-of-bag row's group may be in the sample, so grouped rows are validated on folds instead.
    """

    tuned_parameters = ("trees",)
    supports_weights = True

    def __init__(
        self,
        trees: int | None = DEFAULT_TREES,
        leaf: int | None = None,
        tries: int | None = None,
        seed: int = 0,
        form: str = "linear",
        estimate: str = "median",
    ) -> None:
        self.trees = trees
        self.leaf = leaf
        self.tries = tries
        self.seed = seed
        self.form = form
        self.estimate = estimate

    def fit_and_predict(self, training_set: TrainingSet, drivers: DriverMatrix) -> FloatArray:
        """Grow only the branches that `drivers` reach, unless the mean or a blank needs the others."""
        if self.estimate != "median" or np.isnan(drivers.values).any():
            return super().fit_and_predict(training_set, drivers)
        design = self.build_design(training_set)
        cases = design.encoding.encode(drivers)
        predictions = self._grow_forest(design, self._resolve_tree_count(), cases)[0].ensemble.predict(cases)
        return np.exp(predictions) if design.form.is_log_space else predictions

    def get_candidates(self, design: Design) -> Sequence[tuple[Any, ...]]:
        max_tree_count = self._resolve_tree_count()
        return [
            (trees,) for trees in sorted({*CANDIDATE_TREE_COUNTS, max_tree_count}) if trees <= max_tree_count
        ]

    def compute_validation_curve(self, design: Design, values: Sequence[tuple[Any, ...]]) -> ValidationCurve:
        require_rows_to_validate(design)
        tree_counts = [check_integer("trees", trees, MAX_TREES) for (trees,) in values]
        candidates = tuple((trees,) for trees in tree_counts)
        if not design.splitter.has_independent_rows:
            return ValidationCurve(
                self.tuned_parameters, candidates, self._compute_fold_errors(design, tree_counts)
            )
        forest, _ = self._grow_forest(design, max(tree_counts))
        errors = np.sqrt(forest.staged_oob_mse[np.array(tree_counts) - 1])
        return ValidationCurve(self.tuned_parameters, candidates, errors, "Out-of-bag RMSE")

    def compute_held_out_residuals(self, design: Design) -> FloatArray:
        if not design.splitter.has_independent_rows:
            return super().compute_held_out_residuals(design)
        is_fitted = design is getattr(self, "design_", None)
        forest = self.forest_ if is_fitted else self._grow_forest(design, self._resolve_tree_count())[0]
        if np.isnan(forest.oob_predictions).any():
            return super().compute_held_out_residuals(design)
        return design.target - forest.oob_predictions

    def get_summary_items(self) -> list[SummaryItem]:
        error, target = float(self.forest_.staged_oob_mse[-1]), self.design_.target
        units, items = "log" if self.is_log_space else "cost", list[SummaryItem]()
        has_oob_error = self.design_.splitter.has_independent_rows and np.isfinite(error)
        if has_oob_error:
            items.append((f"Out-of-bag MSE (squared {units} units)", error))
        if has_oob_error and np.ptp(target) > 0:
            r_squared = 1 - error / float(
                np.average((target - self.design_.target_mean) ** 2, weights=self.design_.weights)
            )
            items.append((f"Share of variance explained (out-of-bag, {units} units)", r_squared))
        min_samples_split = self.forest_.parameters.min_samples_split
        if min_samples_split > max(MIN_SAMPLES_SPLIT, 2 * self.settings_["leaf"]):
            items.append(("Fewest draws in a node that is split, to bound memory", min_samples_split))
        return items

    def get_warnings(self) -> list[str]:
        row_count, warnings = len(self.design_.cost), []
        if self.forest_.sample_size < row_count:
            warnings.append(
                f"To bound time and memory, each tree draws a sample of {self.forest_.sample_size:,} "
                f"of the {row_count:,} rows."
            )
        if self.settings_["trees"] < MIN_STABLE_TREES:
            warnings.append(
                f"With trees={self.settings_['trees']}, the estimate depends on the seed. "
                f"The default is {DEFAULT_TREES}."
            )
        return warnings

    def _fit(self, design: Design) -> None:
        self.forest_, self.settings_ = self._grow_forest(design, self._resolve_tree_count())

    def _predict(self, matrix: FloatArray) -> FloatArray:
        return self.forest_.ensemble.predict(matrix)

    def _compute_fold_errors(self, design: Design, tree_counts: Sequence[int]) -> FloatArray:
        """Return the held-out RMSE of each of `tree_counts`, from prefixes of one forest a fold."""
        sse = np.zeros(len(tree_counts))
        for training, held_out in get_inner_splits(design):
            cases = design.matrix[held_out]
            ensemble = self._grow_forest(design.take(training), max(tree_counts), cases)[0].ensemble
            for index, tree_count in enumerate(tree_counts):
                prefix = replace(ensemble, roots=ensemble.roots[:tree_count], factor=1 / tree_count)
                residuals = design.target[held_out] - prefix.predict(cases)
                sse[index] += design.row_weights[held_out] @ residuals**2
        return np.sqrt(sse / len(design.cost))

    def _resolve_tree_count(self) -> int:
        return check_optional_integer("trees", self.trees, MAX_TREES, DEFAULT_TREES)

    def _grow_forest(
        self, design: Design, tree_count: int, cases: FloatArray | None = None
    ) -> tuple[ForestResult, dict[str, Any]]:
        """Return a forest of `tree_count` trees fitted to `design`, and its resolved settings.

        Given `cases`, the forest can predict only those rows.
        """
        seed, leaf = check_seed(self.seed), check_optional_integer("leaf", self.leaf, MAX_ROWS, 1)
        require_at_most(
            tree_count * len(design.cost), MAX_TREES_TIMES_ROWS, "trees times rows", "Use fewer trees."
        )
        encoded = RankEncodedMatrix.from_matrix(design.matrix, design.terms)
        driver_count = max(encoded.driver_count, 1)
        tries = min(
            check_optional_integer("tries", self.tries, MAX_TERMS, (3 * driver_count + 1) // 4), driver_count
        )
        budget = min(MAX_TOTAL_SAMPLES, MAX_SAMPLES_TIMES_DRIVERS // driver_count)
        sample_size = min(len(design.cost), budget // max(tree_count, DEFAULT_TREES))
        min_samples_split = max(2 * leaf, MIN_SAMPLES_SPLIT, int(sample_size * MIN_SPLIT_FRACTION))
        parameters = TreeParameters(MAX_DEPTH, leaf, min_samples_split, tries)
        forest = grow_forest(
            encoded, design.target, tree_count, parameters, sample_size, seed, design.weights, cases
        )
        return forest, {"trees": tree_count, "leaf": leaf, "tries": tries, "seed": seed}
