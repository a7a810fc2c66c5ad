"""Box constraints on coefficients. A fixed coefficient has equal bounds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from xlcostml.errors import InputError
from xlcostml.models.parameter_checks import is_finite_number
from xlcostml.models.parametric.coefficient_names import is_fitted_as_log, resolve_coefficient_pairs
from xlcostml.models.parametric.equation import Equation
from xlcostml.preprocessing.design import Design
from xlcostml.tables.names import format_quoted
from xlcostml.tables.types import BoolArray, FloatArray

BoundsSpec = Mapping[str, tuple[float | None, float | None]] | None
FixedSpec = Mapping[str, float] | None


@dataclass(frozen=True, eq=False)
class Bounds:
    """The bounds on the fitted constant, each slope and a triad's factor. An absent bound is infinite.

    `names` maps the index of each bounded or fixed coefficient to its name.
    """

    lower: FloatArray
    upper: FloatArray
    names: dict[int, str]
    # The indexes that have bounds in the specification, and no entry in `fixed`.
    bounded_indexes: list[int]
    unused_warnings: list[str]

    @classmethod
    def from_spec(cls, design: Design, spec: BoundsSpec = None, fixed: FixedSpec = None) -> "Bounds":
        """Validate the bounds `spec` and the `fixed` values, both as reported, and convert their scale."""
        pairs, unused_warnings = resolve_coefficient_pairs(
            design, "bounds", spec, "a lower and an upper bound"
        )
        coefficient_count = len(design.terms) + 2
        lower, upper = np.full(coefficient_count, -np.inf), np.full(coefficient_count, np.inf)
        for index, (name, lower_bound, upper_bound) in pairs.items():
            limits = (
                _check_bound(name, lower_bound, -math.inf),
                _check_bound(name, upper_bound, math.inf),
            )
            if limits[0] > limits[1]:
                raise InputError(
                    f"The lower bound on {name}, {lower_bound:g}, exceeds its upper bound, {upper_bound:g}. "
                    "Swap them."
                )
            lower[index], upper[index] = (
                _to_log_bounds(name, *limits) if is_fitted_as_log(design, index) else limits
            )
        fixed_pairs, _ = resolve_coefficient_pairs(
            design, "fixed", {name: (value, value) for name, value in check_fixed(fixed).items()}, "a number"
        )
        for index, (name, value, _) in fixed_pairs.items():
            fitted_value = _to_fixed_log(name, value) if is_fitted_as_log(design, index) else value
            if not lower[index] <= fitted_value <= upper[index]:
                raise InputError(f"{name} is fixed at {value:g}, outside its bounds. Remove the bounds.")
            lower[index] = upper[index] = fitted_value
        names = {index: pair[0] for index, pair in (pairs | fixed_pairs).items()}
        return cls(
            lower, upper, names, [index for index in pairs if index not in fixed_pairs], unused_warnings
        )

    @cached_property
    def is_fixed(self) -> BoolArray:
        """Whether each coefficient has only one possible value."""
        return np.asarray(self.lower == self.upper)

    @cached_property
    def fixed_values(self) -> FloatArray | None:
        """Each fixed coefficient, with NaN for the others, or None if none is fixed."""
        return np.where(self.is_fixed, self.lower, np.nan) if self.names and self.is_fixed.any() else None

    @property
    def is_bounded(self) -> BoolArray:
        """Whether each coefficient has a finite bound."""
        return np.isfinite(self.lower) | np.isfinite(self.upper)

    def clip(self, coefficients: FloatArray, tolerance: FloatArray | float = 0.0) -> FloatArray:
        """Clip `coefficients` to the bounds, and set any within `tolerance` of a bound equal to it."""
        lower, upper = self.lower[: len(coefficients)], self.upper[: len(coefficients)]
        for limits in (lower, upper):
            is_near = np.abs(coefficients - limits) < tolerance + 1e-12 * np.abs(limits)
            coefficients = np.where(is_near, limits, coefficients)
        return np.clip(coefficients, lower, upper)

    def find_active(self, equation: Equation) -> list[str]:
        """Return the names of the coefficients of `equation` that equal a bound."""
        if not self.bounded_indexes:
            return []
        fitted = [equation.constant, *equation.slopes, equation.factor]
        # `constant` is recomputed from the intercept, with rounding error.
        tolerance = 1e-14 * abs(equation.constant - equation.intercept)
        return [
            self.names[index]
            for index in self.bounded_indexes
            if min(fitted[index] - self.lower[index], self.upper[index] - fitted[index])
            <= (0.0 if index else tolerance)
        ]

    def get_warnings(self, equation: Equation) -> list[str]:
        """Return a warning for each bound that is active in `equation` or was ignored."""
        active_warnings = [
            f"{name} is at its bound, so the bound determines its value, not the data."
            for name in self.find_active(equation)
        ]
        return active_warnings + self.unused_warnings


def check_fixed(fixed: Any) -> dict[str, float]:
    """Require `fixed` to be None, or to map term names to finite numbers."""
    if fixed is None:
        return {}
    if not isinstance(fixed, Mapping):
        raise InputError(f"fixed is {format_quoted(fixed)}, but it must map each term name to a number.")
    for name, value in fixed.items():
        if not is_finite_number(value):
            raise InputError(f"{name} is fixed at {format_quoted(value)}. Enter a number.")
    return {name: float(value) for name, value in fixed.items()}


def _to_fixed_log(name: str, value: float) -> float:
    if value <= 0:
        raise InputError(
            f"{name} is fixed at {value:g}, but {name} is a multiplier in this form. "
            "Enter a value above zero, such as 1 for no effect."
        )
    return math.log(value)


def _check_bound(name: str, value: Any, default: float) -> float:
    if value is None or value == default:
        return default
    if not is_finite_number(value):
        raise InputError(f"A bound on {name} is {format_quoted(value)}. Enter a number, or leave it blank.")
    return float(value)


def _to_log_bounds(name: str, lower: float, upper: float) -> tuple[float, float]:
    if upper <= 0:
        raise InputError(
            f"The upper bound on {name} is {upper:g}, but {name} is a multiplier in this form. "
            "Enter a bound above zero."
        )
    return math.log(lower) if lower > 0 else -math.inf, math.log(upper)
