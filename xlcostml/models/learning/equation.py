"""A fitted learning curve, as an equation in the first and last unit of a lot."""

import math
from dataclasses import dataclass

import numpy as np

from xlcostml.models.learning.lot_sums import (
    THEORY_TITLES,
    UNIT_THEORY,
    compute_log_lot_sums,
    compute_midpoints,
)
from xlcostml.models.parametric.equation import Equation
from xlcostml.tables.types import FloatArray

PARAMETER_NAMES = ("T1", "Slope", "Rate slope")
MIDPOINT_NAME, RATE_NAME, QUANTITY_NAME = "Lot midpoint", "Rate", "Quantity"


@dataclass(frozen=True, eq=False, kw_only=True)
class LearningEquation(Equation):
    """`exp(intercept) * lot sum * rate^c`, divided by the quantity unless `is_total`.

    `terms` are the first unit, the last unit and optionally the rate, all untransformed. Without that term,
    the rate is the lot's quantity. `slopes` only marks the terms as used: the parameters are `exponents`.
    """

    theory: str
    is_total: bool
    # The learning exponent b, then the rate exponent c if the curve has one.
    exponents: FloatArray
    # Each has one entry for each of `parameters`.
    is_free: tuple[bool, ...]
    parameter_errors: FloatArray

    @property
    def parameters(self) -> FloatArray:
        """Log T1, then `exponents`."""
        return np.append(self.intercept, self.exponents)

    @property
    def constant(self) -> float:
        return self.intercept

    @property
    def has_rate(self) -> bool:
        return len(self.exponents) > 1

    @property
    def has_fixed_coefficients(self) -> bool:
        # In a total, the exponent of the quantity is fixed at 1.
        return self.is_total or not all(self.is_free)

    @property
    def parameter_count(self) -> int:
        return sum(self.is_free)

    def evaluate(self, matrix: FloatArray) -> FloatArray:
        return self.evaluate_with_gradient(matrix, self.parameters)[0]

    def evaluate_with_gradient(
        self, matrix: FloatArray, parameters: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the log cost of each lot in `matrix` at `parameters`, and its gradient by them."""
        gradient = np.ones((len(matrix), len(parameters)))
        log_costs, gradient[:, 1] = compute_log_lot_sums(
            matrix[:, 0], matrix[:, 1], parameters[1], self.theory
        )
        if not self.is_total:
            log_costs -= np.log(compute_quantities(matrix))
        if self.has_rate:
            gradient[:, 2] = np.log(get_rates(matrix))
            log_costs += parameters[2] * gradient[:, 2]
        return log_costs + parameters[0], gradient

    def compute_midpoints(self, matrix: FloatArray) -> FloatArray:
        """Return the lot midpoint of each lot in `matrix`."""
        return compute_midpoints(matrix[:, 0], matrix[:, 1], self.exponents[0], self.theory)

    def decompose_log_cost(self, matrix: FloatArray) -> dict[str, tuple[FloatArray, FloatArray]]:
        """Return, by name, the values of each factor for the lots in `matrix`, and its log effect on T1."""
        quantities = compute_quantities(matrix)
        log_sums, _ = compute_log_lot_sums(matrix[:, 0], matrix[:, 1], self.exponents[0], self.theory)
        factors = {MIDPOINT_NAME: (self.compute_midpoints(matrix), log_sums - np.log(quantities))}
        if self.has_rate:
            factors[RATE_NAME] = get_rates(matrix), self.exponents[1] * np.log(get_rates(matrix))
        if self.is_total:
            factors[QUANTITY_NAME] = quantities, np.log(quantities)
        return factors

    def format_text(self, cost_name: str, operands: list[str]) -> str:
        """Return the equation of `cost_name` with its theory, given the text of each term in `operands`."""
        first, last = operands[:2]
        t1, exponent, quantity = math.exp(self.intercept), self.exponents[0], f"({last} - {first} + 1)"
        if self.theory == UNIT_THEORY:
            lot = f"{'sum' if self.is_total else 'mean'}(x^{exponent:.5f} for x from {first} to {last})"
        else:
            lot = f"({last}^{exponent + 1:.5f} - ({first} - 1)^{exponent + 1:.5f})"
            lot += "" if self.is_total else f" / {quantity}"
        rate = f" * {[*operands, quantity][2]}^{self.exponents[1]:.5f}" if self.has_rate else ""
        t1_text = f"{t1:.0f}" if 1e6 <= t1 < 1e12 else f"{t1:.6g}"
        basis = "lot total" if self.is_total else "unit average"
        note = f"{THEORY_TITLES[self.theory]}, {2**exponent:.2%} slope, {basis}"
        return f"{cost_name} = {t1_text} * {lot}{rate} ({note})"


def compute_quantities(matrix: FloatArray) -> FloatArray:
    """Return the number of units in each lot of `matrix`."""
    return matrix[:, 1] - matrix[:, 0] + 1


def get_rates(matrix: FloatArray) -> FloatArray:
    """Return the production rate of each lot of `matrix`: its third column, or else its quantity."""
    return matrix[:, 2] if matrix.shape[1] > 2 else compute_quantities(matrix)
