"""The values of a learning curve's log-log plot."""

import math
from dataclasses import dataclass

import numpy as np

from xlcostml.models.learning.equation import LearningEquation, compute_quantities, get_rates
from xlcostml.models.learning.lot_sums import CUMULATIVE_THEORY
from xlcostml.tables.types import FloatArray


@dataclass(frozen=True, eq=False)
class LotPoints:
    """One entry for each lot. `average_costs` against `midpoints` are the points of the plot."""

    quantities: FloatArray
    midpoints: FloatArray
    average_costs: FloatArray
    # With a rate term, the average costs at a rate of 1, which is where `compute_unit_costs` lies.
    rate_adjusted_costs: FloatArray


def compute_lot_points(curve: LearningEquation, lots: FloatArray, costs: FloatArray) -> LotPoints:
    """Return the points of `lots`, the driver values of a lot table, with `costs` on the basis of `curve`."""
    quantities = compute_quantities(lots)
    averages = costs / quantities if curve.is_total else costs
    adjusted = averages / get_rates(lots) ** curve.exponents[1] if curve.has_rate else averages
    return LotPoints(quantities, curve.compute_midpoints(lots), averages, adjusted)


def compute_unit_costs(curve: LearningEquation, units: FloatArray) -> FloatArray:
    """Return the line of the plot at `units`. It passes through each lot's fitted average at its midpoint."""
    exponent = curve.exponents[0]
    factor = exponent + 1 if curve.theory == CUMULATIVE_THEORY else 1.0
    return np.asarray(math.exp(curve.intercept) * factor * units**exponent)
