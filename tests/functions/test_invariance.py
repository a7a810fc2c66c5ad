"""Results are invariant to row order, column order and the units of cost and drivers."""

import numpy as np
import pytest

from tests.simulated import assert_no_error, simulate_programs, to_records
from xlcostml import call
from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.models.registry import METHODS

CASES = [["Weight", "Life", "Orbit"], [500, 60, "GEO"], [150, 30, "LEO"]]


def simulate_tied_programs(seed):
    """Rounded, so that costs and drivers tie as they do in real tables."""
    header, *rows = simulate_programs(26, seed)
    return [
        header,
        *(
            [round(cost, -2) + 50, round(weight, -1), round(life, -1), orbit]
            for cost, weight, life, orbit in rows
        ),
    ]


def predict_with_intervals(method, table, form):
    model = assert_no_error(call("CML_FIT", table, method, f"form={form}"))
    return np.hstack(
        [
            assert_no_error(call("CML_PREDICT", model, CASES)),
            assert_no_error(call("CML_INTERVAL", model, CASES)),
        ]
    )


@pytest.mark.parametrize(
    "table", [simulate_programs(26, 1), simulate_tied_programs(2)], ids=["distinct", "tied"]
)
@pytest.mark.parametrize("form", ["linear", "power"])
@pytest.mark.parametrize("method", METHODS)
def test_predictions_are_invariant_to_row_order_column_order_and_cost_unit(method, form, table):
    header, *rows = table
    expected = predict_with_intervals(method, table, form)
    shuffled = [header, *(rows[i] for i in np.random.default_rng(0).permutation(len(rows)))]
    assert predict_with_intervals(method, shuffled, form) == pytest.approx(expected, rel=1e-12)
    assert predict_with_intervals(method, [row[::-1] for row in table], form) == pytest.approx(
        expected, rel=1e-9
    )
    in_dollars = [header, *([row[0] * 1e6, *row[1:]] for row in rows)]
    assert predict_with_intervals(method, in_dollars, form) / 1e6 == pytest.approx(expected, rel=1e-6)


def estimate_in_units(method, seed, factors):
    """Estimate ordinary, blank and distant cases, with each numeric driver multiplied by its factor."""
    header, *rows = simulate_tied_programs(seed)
    generator = np.random.default_rng(seed)
    rows = [[*row[:3], float(generator.integers(4)), row[3]] for row in rows[:16]]
    rows[3][2] = None
    rows += [[None, 500, 60, 1, "GEO"], [None, 400, None, 0, None], [None, 9000, 70, 2, "LEO"]]
    scaled = [
        [row[0], *(value and value * factor for value, factor in zip(row[1:4], factors, strict=True)), row[4]]
        for row in rows
    ]
    model = call("CML_FIT", [[*header[:3], "Engines", header[3]], *scaled], method, "missing=impute; folds=3")
    cases = [row[1:] for row in scaled[-3:]]
    return np.hstack([assert_no_error(call(name, model, cases)) for name in ("CML_PREDICT", "CML_INTERVAL")])


@pytest.mark.parametrize("seed", [3, 4])
@pytest.mark.parametrize("method", METHODS)
def test_results_are_invariant_to_the_unit_of_every_driver(method, seed):
    factors = 10 ** np.random.default_rng(seed).uniform(-4, 4, 3)
    expected = estimate_in_units(method, seed, np.ones(3))
    assert estimate_in_units(method, seed, factors.tolist()) == pytest.approx(expected, rel=1e-5)


def test_comparison_is_deterministic_and_invariant_to_row_order_and_cost_unit():
    header, *rows = simulate_programs(14)
    first = call("CML_COMPARE", [header, *rows], CASES)
    MODEL_CACHE.clear()
    assert call("CML_COMPARE", [header, *rows], CASES) == first
    other = to_records(call("CML_COMPARE", [header, *([row[0] * 1e3, *row[1:]] for row in rows[::-1])]))
    assert [(row["Method"], row["Verdict"]) for row in other] == [
        (row["Method"], row["Verdict"]) for row in to_records(first)
    ]
