"""Predictions for held-out rows. Encoding, form selection, scaling and tuning all run inside the fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from xlcostml.errors import CellError, FitError
from xlcostml.models.base import CostModel
from xlcostml.models.parallel import MIN_PARALLEL_ROWS, map_in_parallel
from xlcostml.preprocessing.folds import Folds
from xlcostml.preprocessing.splitters import Split
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.table import DriverMatrix
from xlcostml.tables.types import FloatArray, IndexArray

# Larger estimates overflow when their errors are squared.
MAX_ESTIMATE = 1e150
# On a small table, one method fits this many folds in a row, which keeps its code in the CPU cache.
SERIAL_BATCH_SIZE = 25

FoldResult = FloatArray | CellError


@dataclass(frozen=True, eq=False)
class OutOfFoldPredictions:
    """One entry for each time that a training row was held out."""

    row_indexes: IndexArray
    cost: FloatArray
    estimates: FloatArray
    # The folds, whose held-out rows make up `row_indexes` in order.
    splits: Sequence[Split] = ()
    # The relative weight of each entry, or None if they are equal.
    weights: FloatArray | None = None
    # The group of each entry, or None if the rows are independent.
    group_codes: IndexArray | None = None


def predict_out_of_fold(
    model_factories: Sequence[Callable[[], CostModel]],
    training_set: TrainingSet,
    folds: Folds,
    on_fit_complete: Callable[[], None] = lambda: None,
) -> list[OutOfFoldPredictions | CellError]:
    """Fit a model from each of `model_factories` to every one of the `folds` of `training_set`.

    A model that fails in any fold yields its first error. `on_fit_complete` runs after each fit, possibly
    on another thread.
    """

    def predict_fold(
        build_model: Callable[[], CostModel], fold: TrainingSet, held_out: DriverMatrix
    ) -> FoldResult:
        result: FoldResult
        try:
            result = build_model().fit_and_predict(fold, held_out)
            if not (np.abs(result) < MAX_ESTIMATE).all():
                raise FitError("The estimate for a held-out program overflows.")
        except CellError as error:
            result = FitError(f"In validation on {len(fold)} rows: {error.reason}")
        on_fit_complete()
        return result

    def predict_batch(splits: Sequence[Split]) -> list[list[FoldResult]]:
        batch = [
            (training_set.take(rows), training_set.raw_drivers.take(held_out)) for rows, held_out in splits
        ]
        return [[predict_fold(build_model, *fold) for fold in batch] for build_model in model_factories]

    batch_size = SERIAL_BATCH_SIZE if len(training_set) < MIN_PARALLEL_ROWS else 1
    batches = [folds.splits[start : start + batch_size] for start in range(0, len(folds.splits), batch_size)]
    row_indexes = np.concatenate([held_out for _, held_out in folds.splits])
    cost = training_set.cost[row_indexes]
    weights = None if training_set.weights is None else training_set.weights[row_indexes]
    splitter = training_set.splitter
    group_codes = None if splitter.has_independent_rows else splitter.group_codes[row_indexes]
    outcomes: list[OutOfFoldPredictions | CellError] = []
    for batch_results in zip(*map_in_parallel(predict_batch, batches, training_set), strict=True):
        fold_results = list(chain.from_iterable(batch_results))
        errors = [result for result in fold_results if isinstance(result, CellError)]
        outcomes.append(
            errors[0]
            if errors
            else OutOfFoldPredictions(
                row_indexes, cost, np.concatenate(fold_results), folds.splits, weights, group_codes
            )
        )
    return outcomes
