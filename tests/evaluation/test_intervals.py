import numpy as np
import pytest

from tests.simulated import assert_no_error, get_first_column, simulate_programs
from xlcostml import call
from xlcostml.models.registry import METHODS

CASE = [[400, 55, "GEO"]]
PROBABILITIES = [[p] for p in (0.0001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.9999)]


@pytest.mark.parametrize("method", METHODS)
def test_percentiles_increase_with_p_and_are_positive_in_log_space(method):
    model = call("CML_FIT", simulate_programs(14, noise_sd=0.8), method, "form=power")
    costs = get_first_column(call("CML_PERCENTILE", model, CASE, PROBABILITIES))
    assert costs[0] > 0
    assert (np.diff(costs) > 0).all()
    assert call("CML_INTERVAL", model, CASE)[0] == pytest.approx([costs[2], costs[6]])
    assert costs[2] < call("CML_PREDICT", model, CASE) < costs[6]


@pytest.mark.parametrize(("method", "form"), [("RIDGE", "power"), ("KNN", "linear"), ("MUPE", "power")])
@pytest.mark.parametrize("row_count", [12, 60])
def test_80_percent_intervals_cover_about_80_percent_of_new_programs(method, form, row_count):
    new_programs = simulate_programs(300, seed=99)
    cost, coverages = np.array([row[0] for row in new_programs[1:]]), []
    for seed in range(20):
        model = call("CML_FIT", simulate_programs(row_count, seed), method, f"form={form}")
        low, high = np.array(assert_no_error(call("CML_INTERVAL", model, new_programs))).T
        coverages.append(np.mean((low <= cost) & (cost <= high)))
    assert 0.74 <= np.mean(coverages) <= 0.88


@pytest.mark.parametrize("method", ["RIDGE", "KNN", "FOREST", "AUTO"])
def test_high_leverage_case_has_wider_interval(method):
    model = call("CML_FIT", simulate_programs(30), method, "form=power")
    central_ratio, outlying_ratio = (
        high / low for low, high in call("CML_INTERVAL", model, [*CASE, [40_000, 2, "GEO"]])
    )
    assert outlying_ratio > 1.2 * central_ratio


def test_mean_correction_does_not_affect_percentiles():
    median, mean = (
        call("CML_RIDGE_FIT", simulate_programs(20), 0.1, f"form=power; estimate={estimate}")
        for estimate in ("median", "mean")
    )
    assert call("CML_PREDICT", mean, CASE) > call("CML_PREDICT", median, CASE)
    assert call("CML_INTERVAL", mean, CASE) == call("CML_INTERVAL", median, CASE)
