"""The held-out losses of several methods on the same rows, and paired t tests between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from xlcostml.evaluation.cross_validation import CrossValidationResult
from xlcostml.evaluation.metrics import compute_losses
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.types import BoolArray, FloatArray

# In units of `PairedLosses.scale`. A smaller difference between mean losses is rounding error.
LOSS_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class PairedLosses:
    """Losses by method and by group of rows. An ungrouped row is a group of one."""

    metric: str
    # One row per method and one column per group: the weighted sum of losses, divided by `scale`.
    totals: FloatArray
    # The total row weight of each group.
    weights: FloatArray
    # The mean loss of estimating twice the cost. Dividing by it removes the unit of cost.
    scale: float

    @classmethod
    def from_results(
        cls, results: Sequence[CrossValidationResult], metric: str, training_set: TrainingSet
    ) -> "PairedLosses":
        """Return the losses under `metric` of `results`, which share their folds of `training_set`."""
        row_indexes, cost = results[0].row_indexes, training_set.cost
        group_indexes = np.unique(training_set.splitter.group_codes[row_indexes], return_inverse=True)[1]
        weights = np.ones(len(row_indexes)) if results[0].weights is None else results[0].weights
        scale = float(compute_losses(metric, cost, 2 * cost).mean()) or 1.0
        totals = [
            np.bincount(
                group_indexes, weights * compute_losses(metric, result.cost, result.estimates) / scale
            )
            for result in results
        ]
        return cls(metric, np.array(totals), np.bincount(group_indexes, weights).astype(float), scale)

    @property
    def group_count(self) -> int:
        return len(self.weights)

    @property
    def means(self) -> FloatArray:
        """The mean loss of each method."""
        return np.asarray(self.totals.sum(axis=1) / self.weights.sum())

    def select_groups(self, is_selected: BoolArray) -> "PairedLosses":
        """Return the losses of the groups for which `is_selected` is true."""
        return replace(self, totals=self.totals[:, is_selected], weights=self.weights[is_selected])

    def sort_methods(self) -> list[int]:
        """Return the method indexes, lowest loss first. Methods equal to 7 digits keep their order."""
        rounded_means = [float(f"{1e-6 + mean:.7g}") for mean in self.means]
        return sorted(range(len(rounded_means)), key=rounded_means.__getitem__)

    def is_significantly_better(self, index: int, other_index: int, significance_level: float) -> bool:
        """Return whether a one-sided paired t test finds method `index` better than `other_index`.

        The standard error is cluster-robust, so the rows of one group count as one observation.
        """
        gains, total_weight = self.totals[other_index] - self.totals[index], self.weights.sum()
        mean_gain, residual_df = gains.sum() / total_weight, self.group_count - 1
        if mean_gain <= LOSS_TOLERANCE or not residual_df:
            return False
        deviations = gains - mean_gain * self.weights
        standard_error = np.sqrt(deviations @ deviations * self.group_count / residual_df) / total_weight
        return bool(mean_gain > stdtrit(residual_df, 1 - significance_level) * standard_error)

    def convert_to_score(self, mean_loss: float) -> float:
        """Return the value of the metric that corresponds to `mean_loss`."""
        loss = mean_loss * self.scale
        if self.metric == "typical_miss":
            return float(np.expm1(loss))
        return float(np.sqrt(loss)) if self.metric == "rmse" else float(loss)
