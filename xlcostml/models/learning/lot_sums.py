"""The exact cost of a lot whose first-unit cost T1 is 1, in constant time for any lot size."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xlcostml.errors import InputError
from xlcostml.models.parameter_checks import is_finite_number
from xlcostml.tables.names import format_quoted
from xlcostml.tables.types import FloatArray

UNIT_THEORY, CUMULATIVE_THEORY = THEORIES = ("unit", "cumulative")
THEORY_TITLES = {UNIT_THEORY: "unit theory", CUMULATIVE_THEORY: "cumulative average theory"}
MIN_SLOPE, MAX_SLOPE = 0.3, 2.0
# After this many explicit terms, the remainder of the Euler-Maclaurin series is below 1e-12 of a unit's cost.
EXPLICIT_TERM_COUNT = 12
# B(2k) / (2k)! for k from 1 to 4.
_BERNOULLI_FACTORS = (1 / 12, -1 / 720, 1 / 30_240, -1 / 1_209_600)
_COMPLEX_STEP = 1e-30


def check_slope(name: str, slope: Any, theory: str = UNIT_THEORY) -> float:
    """Return the exponent `log2(slope)`. Raise InputError, naming `name`, unless `slope` suits `theory`."""
    minimum = 0.5 if theory == CUMULATIVE_THEORY else MIN_SLOPE
    if is_finite_number(slope) and minimum < slope <= MAX_SLOPE:
        return math.log2(slope)
    hint = f"Enter a fraction above {minimum:g} and at most {MAX_SLOPE:g}, such as 0.85."
    if is_finite_number(slope):
        if 100 * MIN_SLOPE < slope <= 100 * MAX_SLOPE:
            hint = f"It is a fraction: for {slope:g}%, enter {slope / 100:g}."
        elif -1 < slope < 0:
            hint = f"If that is the exponent, the slope is {2**slope:.4g}."
        elif 0 < slope <= MIN_SLOPE:
            hint = f"If cost falls by {slope:.0%} at each doubling, the slope is {1 - slope:g}."
        elif 0 < slope <= minimum:
            hint = f"Under {THEORY_TITLES[theory]}, later units would cost 0 or less. {hint}"
    raise InputError(f"{name} is {format_quoted(slope)}. {hint}")


def compute_log_lot_sums(
    first: FloatArray, last: FloatArray, exponent: float, theory: str
) -> tuple[FloatArray, FloatArray]:
    """Return the log cost of the units from `first` to `last`, and its derivative by `exponent`.

    Both are continuous in fractional unit numbers. Cumulative average theory requires `exponent > -1`.
    """
    # The complex step gives the derivative, and avoids the removable singularity at an exponent of -1.
    stepped = complex(exponent, _COMPLEX_STEP)
    sums = _sum_units(first, last, stepped) if theory == UNIT_THEORY else _sum_averages(first, last, stepped)
    return np.log(sums.real), sums.imag / (_COMPLEX_STEP * sums.real)


def compute_midpoints(first: FloatArray, last: FloatArray, exponent: float, theory: str) -> FloatArray:
    """Return the unit number at which the continuous curve of unit cost equals each lot's average cost.

    That curve is `x^b` under unit theory, and `(b + 1) * x^b` under cumulative average theory.
    """
    is_cumulative = theory == CUMULATIVE_THEORY
    log_sums, derivatives = compute_log_lot_sums(first, last, exponent, theory)
    if abs(exponent) < 1e-7:
        return np.exp(derivatives - is_cumulative)
    log_averages = log_sums - np.log(last - first + 1) - (math.log1p(exponent) if is_cumulative else 0.0)
    return np.asarray(np.exp(log_averages / exponent))


def list_correction_terms(exponent: Any) -> tuple[list[Any], list[Any]]:
    """Return the coefficients and powers of the Euler-Maclaurin corrections for the sum of `x^exponent`."""
    coefficients, powers, falling_factorial = [-0.5], [exponent], exponent
    for index, factor in enumerate(_BERNOULLI_FACTORS):
        power = exponent - (2 * index + 1)
        coefficients.append(factor * falling_factorial)
        powers.append(power)
        falling_factorial *= power * (power - 1)
    return coefficients, powers


def _sum_units(first: FloatArray, last: FloatArray, exponent: complex) -> NDArray[np.complex128]:
    """Return the sum of `x^exponent` from `first` on, minus the sum from `last + 1` on."""
    log_units = np.log(np.array([first, last + 1])[:, :, None] + np.arange(EXPLICIT_TERM_COUNT + 1))
    heads = np.exp(exponent * log_units[:, :, :-1]).sum(axis=2)
    coefficients, powers = list_correction_terms(exponent)
    ends = heads - np.exp(log_units[:, :, -1:] * powers) @ coefficients
    log_ratios = np.log1p((last - first + 1) / (first + EXPLICIT_TERM_COUNT))
    power = exponent + 1
    integrals = np.exp(power * log_units[0, :, -1]) * np.expm1(power * log_ratios) / power
    return np.asarray(ends[0] - ends[1] + integrals)


def _sum_averages(first: FloatArray, last: FloatArray, exponent: complex) -> NDArray[np.complex128]:
    """Return `last^(exponent + 1) - (first - 1)^(exponent + 1)`, without cancellation for a late lot."""
    has_predecessor = first > 1
    log_ratios = np.log1p(-np.where(has_predecessor, (last - first + 1) / last, 0.0))
    shares = np.where(has_predecessor, -np.expm1((exponent + 1) * log_ratios), 1.0)
    return np.asarray(np.exp((exponent + 1) * np.log(last)) * shares)
