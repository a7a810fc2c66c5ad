"""Fitted models with uncertain inputs, alone and in a WBS."""

import csv

import numpy as np
import pytest

from xlcostml import call
from xlcostml.errors import ModelCacheMissError
from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.functions.examples import HISTORY_RANGE
from xlcostml.models.registry import METHODS

HISTORY = HISTORY_RANGE.value
LEVELS = [0.1, 0.5, 0.9]


def make_wbs(*estimates):
    return [["Element", "Estimate"], *([f"E{index}", estimate] for index, estimate in enumerate(estimates))]


def test_uncertain_weight_through_a_log_cer(public_data):
    with (public_data / "reference/hu2015_blackbox.csv").open() as file:
        model = call("CML_OLS_FIT", list(csv.reader(file)), "power")
    weight = call("CML_UNCERTAIN", 2.5, 3, 4.5)
    assert call("CML_PREDICT", model, weight) == call("CML_PREDICT", model, 3)
    for x, expected in ((3, [30.124, 71.117, 167.892]), (weight, [31.936, 76.380, 183.219])):
        assert call("CML_PERCENTILE", model, x, LEVELS) == [pytest.approx(expected, rel=3e-3)]
        assert call("CML_INTERVAL", model, x) == [pytest.approx(expected[::2], rel=3e-3)]
        total = call("CML_ROLLUP", make_wbs(call("CML_ESTIMATE", model, x)), None, LEVELS)[1]
        assert total[6:9] == pytest.approx(expected, rel=4e-3)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_keeps_its_percentiles_and_widens_with_an_uncertain_input(method):
    model, case = call("CML_FIT", HISTORY, method), [[600, 60, "LEO"]]
    total = call("CML_ROLLUP", make_wbs(call("CML_ESTIMATE", model, case)), None, LEVELS)[1]
    assert total[1] == call("CML_PREDICT", model, case)
    assert [total[6:9]] == [pytest.approx(call("CML_PERCENTILE", model, case, LEVELS)[0], rel=5e-3)]
    uncertain_case = [[call("CML_UNCERTAIN", 150, 600, 2000), 60, "LEO"]]
    wider = call("CML_ROLLUP", make_wbs(call("CML_ESTIMATE", model, uncertain_case)), None, LEVELS)[1]
    assert wider[8] - wider[6] > total[8] - total[6]


def test_named_input_is_shared_between_models():
    # Simulated with negligible scatter, so that the input is the only source of variance.
    rows = [["Cost", "Mass"], *([2 * mass + 1e-3 * (-1) ** mass, mass] for mass in range(1, 21))]
    model = call("CML_OLS_FIT", rows)

    def roll_up(options, show=None):
        estimate = call(
            "CML_ESTIMATE", model, call("CML_UNCERTAIN", 4, None, 16, f"shape=uniform; {options}")
        )
        return call("CML_ROLLUP", make_wbs(estimate, estimate), 0, None, show)

    element_deviation = 2 * 12 / np.sqrt(12)
    assert roll_up("name=Mass")[1][4] == pytest.approx(2 * element_deviation, rel=1e-3)
    assert roll_up("")[1][4] == pytest.approx(np.sqrt(2) * element_deviation, rel=5e-3)
    name, kind, *statistics = roll_up("name=Mass", "show=drivers")[1]
    assert (name, kind) == ("Mass", "Input")
    assert statistics == pytest.approx([1, 4 * 5.2, 4 * 14.8], rel=5e-3)


def test_normal_size_with_a_few_negative_draws_is_estimated_and_a_wide_one_is_refused():
    model = call("CML_OLS_FIT", HISTORY, "power")
    cases = [
        [call("CML_UNCERTAIN", None, 600, None, f"shape=normal; cv={cv}"), 60, "LEO"] for cv in (0.35, 1)
    ]
    (low, high), (error, _) = call("CML_INTERVAL", model, cases)
    assert 0 < low < high
    assert "Narrow its distribution" in error.reason


def test_evicted_estimate_asks_the_host_to_recalculate():
    estimate = call("CML_ESTIMATE", call("CML_OLS_FIT", HISTORY), [[600, 60, "LEO"]])
    assert "edited" in call("CML_ROLLUP", make_wbs(estimate.replace("Estimate ", "Estimate 1"))).reason
    MODEL_CACHE.clear()
    assert isinstance(call("CML_ROLLUP", make_wbs(5, estimate)), ModelCacheMissError)
