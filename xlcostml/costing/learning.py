"""The cost of a lot on an assumed learning curve, with an optional production break."""

from dataclasses import dataclass

import numpy as np

from xlcostml.errors import InputError
from xlcostml.models.learning.lot_sums import UNIT_THEORY, compute_log_lot_sums
from xlcostml.tables.types import FloatArray


@dataclass(frozen=True)
class ProductionBreak:
    """A break after `last_unit` that loses the fraction `loss` of the learning (Anderlohr)."""

    last_unit: int
    loss: float

    def __post_init__(self) -> None:
        if not 0 <= self.loss <= 1:
            raise InputError(f"loss is {self.loss:g}. Enter a fraction from 0 to 1, such as 0.5 for 50%.")


def compute_lot_totals(
    first: FloatArray,
    last: FloatArray,
    exponent: float,
    theory: str = UNIT_THEORY,
    production_break: ProductionBreak | None = None,
) -> FloatArray:
    """Return the total cost of the units from `first` to `last`, for a T1 of 1. An empty lot costs 0."""
    if production_break is not None:
        break_unit = production_break.last_unit
        shift = find_restart_unit(production_break, exponent, theory) - (break_unit + 1)
        before = compute_lot_totals(first, np.minimum(last, break_unit), exponent, theory)
        after = compute_lot_totals(np.maximum(first, break_unit + 1) + shift, last + shift, exponent, theory)
        return before + after
    totals, has_units = np.zeros(len(first)), last > first - 0.5
    totals[has_units] = np.exp(compute_log_lot_sums(first[has_units], last[has_units], exponent, theory)[0])
    return totals


def find_restart_unit(production_break: ProductionBreak, exponent: float, theory: str) -> float:
    """Return the fractional unit whose cost is that of the first unit after `production_break`.

    That unit `n` costs `loss * T1 + (1 - loss) * cost(n)`, as in ICEAA's CEBoK.
    """

    def compute_unit_cost(unit: float) -> float:
        return float(compute_lot_totals(np.array([unit]), np.array([unit]), exponent, theory)[0])

    next_unit, loss = production_break.last_unit + 1, production_break.loss
    if loss == 1:
        return 1.0
    if loss == 0 or abs(exponent) < 1e-9:
        return next_unit
    cost = loss + (1 - loss) * compute_unit_cost(next_unit)
    if theory == UNIT_THEORY:
        return float(np.clip(cost ** (1 / exponent), 1, next_unit))
    from scipy.optimize import brentq  # Slow to import, and most formulas never need it.

    return float(brentq(lambda unit: compute_unit_cost(unit) - cost, 1, next_unit, xtol=1e-13))
