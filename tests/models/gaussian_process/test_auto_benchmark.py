"""Tests of the accuracy benchmark, and of `Auto`'s score on it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from benchmarks.accuracy import compute_mean_log_error, predict_with_auto, read_tables
from benchmarks.accuracy_peers import LEAST_SQUARES

RNG = np.random.default_rng(0)
SIMULATED = pd.DataFrame(
    {
        "cost": RNG.lognormal(size=30),
        "weight": RNG.lognormal(size=30),
        "changes": 2.0 * (np.arange(30) % 4),
        "launch_year": 1990.0 + RNG.integers(30, size=30),
        "orbit": ["low", "high", "deep"] * 10,
    }
)
HELD_OUT = np.arange(30) % 5 == 0


def test_log_ols_baseline_matches_statsmodels():
    formula = "np.log(cost) ~ np.log(weight) + np.log(changes + 2) + launch_year + orbit"
    expected = np.exp(smf.ols(formula, SIMULATED[~HELD_OUT]).fit().predict(SIMULATED[HELD_OUT]))
    assert LEAST_SQUARES["Log OLS"](SIMULATED, HELD_OUT) == pytest.approx(expected.to_numpy())


def test_held_out_costs_do_not_leak_into_predictions():
    altered = SIMULATED.assign(cost=SIMULATED["cost"] * np.where(HELD_OUT, 50, 1))
    assert predict_with_auto(altered, HELD_OUT) == pytest.approx(
        predict_with_auto(SIMULATED, HELD_OUT), rel=1e-9
    )


def test_auto_outperforms_log_ols_on_the_public_tables(public_data, monkeypatch):
    monkeypatch.setattr("benchmarks.accuracy.SMALL_TABLE_REPEATS", 1)
    ratios = [
        compute_mean_log_error(predict_with_auto, table, 0)
        / compute_mean_log_error(LEAST_SQUARES["Log OLS"], table, 0)
        for table in read_tables(public_data / "cost", max_rows=120).values()
    ]
    assert np.exp(np.log(ratios).mean()) < 0.9
