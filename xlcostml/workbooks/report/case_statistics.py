"""The figures that a review board asks for about one case's cost distribution."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from xlcostml.errors import CellError
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.risk.estimates import CaseEstimate, predict_percentiles
from xlcostml.tables.table import Cases

BUDGET_PROBABILITY = 0.7
QUANTILE_COUNT = 4_000
# An estimate whose probability is this close to 50% is called the median.
MEDIAN_TOLERANCE = 0.005
# A tail is heavy if the CV exceeds this multiple of that of a lognormal with the same 80% interval.
HEAVY_TAIL_RATIO = 1.5


@dataclass(frozen=True)
class CaseStatistics:
    """NaN marks a figure that is undefined. A probability is that of not exceeding the figure."""

    mean: float = math.nan
    cv: float = math.nan
    # The cost at `BUDGET_PROBABILITY`.
    budget: float = math.nan
    estimate_probability: float = math.nan
    mean_probability: float = math.nan
    has_heavy_tail: bool = False

    @property
    def is_median(self) -> bool:
        """Whether the point estimate is the median of the distribution."""
        return abs(self.estimate_probability - 0.5) <= MEDIAN_TOLERANCE


def compute_case_statistics(fit: ValidatedModel, case: Cases) -> CaseStatistics:
    """Return the statistics of the one-row `case` under `fit`, with tails truncated as in a roll-up."""
    estimate = CaseEstimate(fit, case)
    try:
        [[budget]] = predict_percentiles(fit, case, np.array([BUDGET_PROBABILITY]))
        if isinstance(budget, CellError):
            return CaseStatistics()
        scores = ndtri((np.arange(QUANTILE_COUNT) + 0.5) / QUANTILE_COUNT)
        costs = estimate.draw_sample().values if estimate.inputs else estimate.draw_costs(scores, [])
        point, mean = estimate.point, float(costs.mean())
    except CellError:
        return CaseStatistics()

    def compute_probability(cost: float) -> float:
        return float(np.mean(costs < cost) + np.mean(costs <= cost)) / 2

    cv = float((costs / mean).std()) if mean > 0 else math.nan
    low, high = np.quantile(costs, [0.1, 0.9])
    lognormal_cv = np.sqrt(np.expm1((np.log(high / low) / (2 * ndtri(0.9))) ** 2)) if low > 0 else math.inf
    has_heavy_tail = bool(cv > HEAVY_TAIL_RATIO * lognormal_cv + 1e-9)
    return CaseStatistics(
        mean, cv, budget, compute_probability(point), compute_probability(mean), has_heavy_tail
    )
