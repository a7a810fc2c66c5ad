"""Lot costs on an assumed curve, against published values and explicit sums."""

import math

import numpy as np
import pytest

from xlcostml import CellError, call
from xlcostml.models.learning.lot_sums import compute_log_lot_sums, compute_midpoints


@pytest.mark.parametrize(
    ("arguments", "expected", "tolerance"),
    [
        # ICEAA CEBoK module 7, which rounds the exponent for 20 units.
        ((1000, 0.85, 1, 3), 2622.91, 0.01),
        ((1000, 0.85, 4, 8), 3312.93, 0.01),
        ((100, 0.85, 1, 20), 1240.228, 0.001),
        ((100, 0.85, 1, 20, "theory=cumulative"), 990.795, 0.001),
        ((100, 0.9, 5, None, "break=4; loss=0.5"), 89.1493, 0.0001),
        ((100, 0.9, 6, None, "break=4; loss=0.5"), 84.081, 0.001),
        # Boehmke and Freels, the vignette of R's learningCurve 1.1.2.
        ((100, 0.85, 1, 125), 5201.085, 0.001),
        ((100, 0.85, 1, 125, "theory=Wright"), 4029.559, 0.001),
        ((100, 0.85, 125, None, "theory=cumulative"), 24.70136, 0.00001),
        # The five prototypes of the CSRUH missile, summed exactly. T1 is rounded to the cent.
        ((678_472.51, 0.9, 1, 5), 2_944_022.99, 0.025),
    ],
)
def test_lot_cost_matches_the_reference(arguments, expected, tolerance):
    assert call("CML_LOT_COST", *arguments) == pytest.approx(expected, abs=tolerance)


def test_midpoint_matches_the_reference():
    [midpoint] = compute_midpoints(np.array([201.0]), np.array([500.0]), math.log2(0.75), "unit")
    assert midpoint == pytest.approx(334.61047, abs=1e-5)


@pytest.mark.parametrize("theory", ["unit", "cumulative"])
def test_midpoint_is_continuous_at_a_slope_of_one(theory):
    first, last = np.array([1.0, 7]), np.array([6.0, 90])
    expected = compute_midpoints(first, last, -1e-5, theory)
    assert compute_midpoints(first, last, 0.0, theory) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("slope", [0.31, 0.5, 0.5 + 1e-9, 0.8, 1, 1.3])
@pytest.mark.parametrize(("first", "last"), [(1, 1), (1, 12), (2, 14), (1, 10**6), (10**9, 10**9 + 2)])
def test_lot_sum_and_derivative_match_explicit_sums(slope, first, last):
    units, exponent = np.arange(first, last + 1.0), math.log2(slope)
    costs = units**exponent
    assert call("CML_LOT_COST", 1, slope, first, last) == pytest.approx(costs.sum(), rel=1e-10)
    _, [derivative] = compute_log_lot_sums(units[:1], units[-1:], exponent, "unit")
    assert derivative == pytest.approx(np.average(np.log(units), weights=costs), abs=1e-6)


@pytest.mark.parametrize("theory", ["unit", "cumulative"])
def test_break_loses_the_given_share_of_learning(theory):
    def compute_cost(first, last, break_options=""):
        return call("CML_LOT_COST", 100, 0.8, first, last, f"theory={theory}; {break_options}")

    assert compute_cost(11, 11, "break=10; loss=0.3") == pytest.approx(30 + 0.7 * compute_cost(11, 11))
    assert compute_cost(3, 25, "break=10; loss=0") == pytest.approx(compute_cost(3, 25))
    assert compute_cost(3, 25, "break=10; loss=1") == pytest.approx(compute_cost(3, 10) + compute_cost(1, 15))
    unit_costs = [compute_cost(unit, unit, "break=10; loss=0.3") for unit in range(8, 30)]
    assert compute_cost(8, 29, "break=10; loss=0.3") == pytest.approx(sum(unit_costs))


def test_invalid_lot_fails_its_own_row():
    [[first], [second], [third]] = call("CML_LOT_COST", 1000, 0.85, [[1], [9], [4]], [[3], [2], [8]])
    assert [first, third] == pytest.approx([2622.915, 3312.930], abs=0.001)
    assert "the last unit, 2, is before the first, 9" in second.reason


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((100, 85, 1, 5), "for 85%, enter 0.85"),
        ((100, 0.15, 1, 5), "the slope is 0.85"),
        ((100, -0.152, 1, 5), "the slope is 0.9"),
        ((100, 0.5, 1, 5, "theory=cumulative"), "later units would cost 0 or less"),
        ((0, 0.85, 1, 5), "t1 is"),
        ((100, 0.85, 0, 5), "first_unit is"),
        ((100, 0.85, 1, 5.5), "last_unit is"),
        ((100, 0.85, 1, 1e14), "the limit is"),
        ((100, 0.85, 1, 5, "break=4"), "break and loss go together"),
        ((100, 0.85, 1, 5, "break=4; loss=50"), "loss is 50"),
        ((100, 0.85, [[1], [2]], [[3], [4], [5]]), "first_unit is 2 by 1"),
    ],
)
def test_invalid_argument_is_named(arguments, expected):
    error = call("CML_LOT_COST", *arguments)
    assert isinstance(error, CellError)
    assert expected in error.reason
