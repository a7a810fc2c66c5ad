"""The epsilon-insensitive losses of support vector regression."""

from dataclasses import dataclass

import numpy as np

from xlcostml.preprocessing.design import Design
from xlcostml.tables.types import FloatArray, SummaryItem

ERROR_LABELS = {"percent": "share of the estimate", "log": "in logs", "absolute": "share of the median cost"}


@dataclass(frozen=True)
class EpsilonTube:
    """The `loss` that ignores errors up to `epsilon`.

    Residuals are divided by `target_scale`, which is 1 in log space and otherwise the median cost, so the fit
    does not depend on the unit of cost.
    """

    loss: str
    epsilon: float
    target_median: float
    target_scale: float

    @classmethod
    def from_design(cls, design: Design, loss: str, epsilon: float) -> "EpsilonTube":
        """Return the tube for `loss` and `epsilon`, scaled to the target of `design`."""
        absolute_costs = np.abs(design.cost)
        target_scale = (
            (float(np.median(absolute_costs)) or float(absolute_costs.mean()) or 1.0)
            if loss == "absolute"
            else 1.0
        )
        return cls(loss, epsilon, design.target_median, target_scale)

    def compute_errors(self, residuals: FloatArray) -> FloatArray:
        """Convert scaled `residuals` to the absolute errors that are compared with `epsilon`."""
        return np.abs(np.expm1(np.minimum(residuals, 300)) if self.loss == "percent" else residuals)

    def get_summary_items(self, residuals: FloatArray, tolerance: float) -> list[SummaryItem]:
        """Count the `residuals` inside the tube, and average the errors of the others.

        The optimum has rows on the boundary, so errors within `tolerance` of it count as inside.
        """
        errors = self.compute_errors(residuals / self.target_scale)
        outside_errors = errors[errors > self.epsilon + tolerance]
        items: list[SummaryItem] = [("Rows within epsilon", len(errors) - len(outside_errors))]
        if len(outside_errors):
            items.append(
                (f"Mean error of the rest ({ERROR_LABELS[self.loss]})", float(outside_errors.mean()))
            )
        return items
