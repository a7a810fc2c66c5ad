"""Tests of the procedure and prior benchmarks, on simulated tables."""

from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.priors import CANDIDATES, INITIAL, VALUES, select_priors
from benchmarks.procedure import predict_with_auto, predict_with_recommended, score_trials
from benchmarks.procedure_situations import SITUATIONS
from xlcostml.models.gaussian_process.priors import PRIORS

RNG = np.random.default_rng(0)
WEIGHTS = RNG.lognormal(size=30)
SIMULATED = pd.DataFrame(
    {
        "cost": WEIGHTS * RNG.lognormal(0, 0.1, 30),
        "power": RNG.lognormal(size=30),
        "weight": WEIGHTS,
        "launch_year": 1990.0 + RNG.permutation(30),
        "orbit": ["low", "high", "deep"] * 10,
    }
)


@pytest.mark.parametrize("name", SITUATIONS)
def test_auto_estimates_every_held_out_case(name):
    [(history, cases)] = trials = list(SITUATIONS[name](SIMULATED, 0, 1))
    assert history.index.intersection(cases.index).empty
    assert score_trials(predict_with_auto, trials).refused_count == 0


@pytest.mark.parametrize(("name", "column"), [("largest", "weight"), ("latest", "launch_year")])
def test_extrapolated_cases_exceed_the_history(name, column):
    [(history, cases)] = SITUATIONS[name](SIMULATED, 0, 1)
    assert len(cases) == 6
    assert cases[column].min() > history[column].max()


def test_refused_case_counts_as_a_failure():
    history, cases = SIMULATED[:20], SIMULATED[20:22].assign(weight=-1.0)
    score = score_trials(predict_with_auto, [(history, cases)])
    assert (score.log_error, score.coverage, score.refused_count) == pytest.approx((np.log(1000), 0, 2))


def test_recommended_row_below_ten_rows_matches_auto():
    history, cases = SIMULATED.iloc[:5, :3], SIMULATED.iloc[5:8, :3]
    assert predict_with_recommended(history, cases) == pytest.approx(predict_with_auto(history, cases))


def test_only_a_consistent_gain_changes_a_prior():
    changes = np.zeros((len(CANDIDATES), 10))
    changes[CANDIDATES.index({"slope_std": 2.2})] = np.linspace(-0.02, 0, 10)
    changes[CANDIDATES.index({"local_std": 1.8}), :2] = -0.5, 0.2
    assert select_priors(changes) == replace(INITIAL, slope_std=2.2)


def test_every_prior_is_a_value_that_the_benchmark_validates():
    assert all(getattr(PRIORS, field.name) in VALUES[field.name] for field in fields(PRIORS))
