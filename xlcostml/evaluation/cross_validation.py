"""Cross-validation: out-of-fold predictions with their scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.metrics import Scores, compute_scores
from xlcostml.models.base import CostModel
from xlcostml.models.out_of_fold import OutOfFoldPredictions, predict_out_of_fold
from xlcostml.preprocessing.folds import Folds
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.types import FloatArray


@dataclass(frozen=True, eq=False)
class CrossValidationResult(OutOfFoldPredictions):
    """One method's out-of-fold predictions, and the metrics computed from them."""

    @cached_property
    def scores(self) -> Scores:
        return compute_scores(self.cost, self.estimates, self.weights)

    def average_by_row(self, values: FloatArray, row_count: int) -> FloatArray:
        """Average `values` over repeats for each of `row_count` rows; NaN for a row never held out."""
        counts = np.bincount(self.row_indexes, minlength=row_count)
        return np.bincount(self.row_indexes, values, row_count) / np.where(counts, counts, np.nan)


def cross_validate(
    model_factories: Sequence[Callable[[], CostModel]],
    training_set: TrainingSet,
    folds: Folds,
    on_fit_complete: Callable[[], None] = lambda: None,
) -> list[CrossValidationResult | CellError]:
    """Validate each of `model_factories` on the same `folds`. The parameters are `predict_out_of_fold`'s."""
    return [
        outcome if isinstance(outcome, CellError) else CrossValidationResult(**vars(outcome))
        for outcome in predict_out_of_fold(model_factories, training_set, folds, on_fit_complete)
    ]
