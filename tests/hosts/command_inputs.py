"""Simulated inputs for the commands' tests in both hosts, and the values that their reports must show."""

import pytest

from xlcostml import call
from xlcostml.functions.examples import HISTORY_RANGE

LOTS = [
    ["First unit", "Last unit", "Cost", "Year"],
    *([10 * n + 1, 10 * n + 10, cost, 2019 + n] for n, cost in enumerate((700, 520, 480, 430, 425))),
]
INDEX = [["Year", "Index"], *([year, 1.25 ** (year - 2019)] for year in range(2019, 2026))]
MATRIX = [["Element", "Bus", "Payload"], ["Bus", 1, 0.8], ["Payload", 0.8, 1]]


def build_wbs(weight=600):
    """Return a WBS whose Bus is the estimate of an OLS model of the example table at `weight`."""
    model = call("CML_OLS_FIT", [row[:5] for row in HISTORY_RANGE.value])
    estimate = call("CML_ESTIMATE", model, [[weight, 60, "LEO"]])
    return [["Element", "Estimate"], ["Bus", estimate], ["Payload", "triangular(40, 50, 90)"], ["Launch", 60]]


def assert_contains_number(cells, expected):
    assert pytest.approx(expected, rel=1e-9) in [cell for cell in cells if isinstance(cell, float | int)]
