"""Tests of `Auto` on grouped, copied and weighted rows. All tables are simulated."""

import numpy as np
import pytest

from xlcostml.models.gaussian_process.auto import Auto
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.metadata import RowMetadata
from xlcostml.tables.table import Driver, DriverMatrix

DRIVERS = (Driver("Mass", shift=0.0), Driver("Lot", shift=0.0))
BOUNDS = np.array([0.1, 0.9])


def simulate_programs(program_count, lot_count, seed):
    """Return drivers, costs and program codes. Programs scatter by 50%, and their lots by 3%."""
    generator = np.random.default_rng(seed)
    groups = np.repeat(np.arange(program_count), lot_count)
    lots = np.tile(np.arange(1.0, lot_count + 1), program_count)
    x = np.column_stack([generator.lognormal(size=program_count)[groups], lots])
    noise = generator.normal(0, 0.5, program_count)[groups] + generator.normal(0, 0.03, len(x))
    return x, compute_median_cost(x) * np.exp(noise), groups


def compute_median_cost(x):
    return 10 * x[:, 0] ** 0.7 * x[:, 1] ** -0.15


def fit_auto(x, cost, **metadata):
    drivers = DriverMatrix(DRIVERS, x)
    return Auto().fit_training_set(TrainingSet.from_drivers(drivers, cost, metadata=RowMetadata(**metadata)))


def predict_cost(model, x):
    return model.predict_drivers(DriverMatrix(DRIVERS, x))


def predict_bounds(model, x):
    matrix = model.design_.encoding.encode(DriverMatrix(DRIVERS, x))
    return np.exp(model.predict_distribution(matrix).ppf(BOUNDS))


def test_interval_covers_new_programs_when_lots_are_grouped():
    covered = []
    for seed in range(40):
        x, cost, groups = simulate_programs(12, 5, seed)
        cases, actual, _ = simulate_programs(40, 5, 100 + seed)
        low, high = predict_bounds(fit_auto(x, cost, groups=groups), cases).T
        covered.append((low < actual) & (actual < high))
    assert 0.75 < np.mean(covered) < 0.86


@pytest.mark.parametrize(("program_count", "seed_count"), [(12, 10), (110, 1)])
def test_groups_keep_program_effects_out_of_new_estimates(program_count, seed_count):
    cases, _, _ = simulate_programs(100, 5, 99)
    errors = np.zeros(2)
    for seed in range(seed_count):
        x, cost, groups = simulate_programs(program_count, 5, seed)
        for index, model in enumerate(
            fit_auto(x, cost, groups=codes) for codes in (groups, np.arange(len(x)))
        ):
            errors[index] += np.abs(np.log(predict_cost(model, cases) / compute_median_cost(cases))).mean()
    assert errors[0] < 0.8 * errors[1]


def test_grouped_copies_count_once():
    x, cost, groups = simulate_programs(5, 3, 0)
    copied = np.r_[0:15, 0:15, 0:4]
    for codes in (groups, np.arange(15)):
        expected, actual = (
            fit_auto(x, cost, groups=codes),
            fit_auto(x[copied], cost[copied], groups=codes[copied]),
        )
        assert predict_cost(actual, 2 * x) == pytest.approx(predict_cost(expected, 2 * x))
    assert predict_bounds(actual, 2 * x) == pytest.approx(predict_bounds(expected, 2 * x))


@pytest.mark.parametrize("program_count", [20, 300])
@pytest.mark.parametrize("is_grouped", [False, True])
def test_estimates_follow_the_heavier_rows_at_any_weight_scale(program_count, is_grouped):
    x, _, groups = simulate_programs(program_count, 2, 0)
    is_light = groups % 2 == 0
    noise = np.random.default_rng(1).lognormal(0, 0.05, len(x))
    cost, weights = compute_median_cost(x) * noise * np.where(is_light, 3, 1), np.where(is_light, 1e-4, 1)
    codes = groups if is_grouped else None
    estimates = predict_cost(fit_auto(x, cost, weights=weights, groups=codes), x)
    assert np.abs(np.log(estimates / compute_median_cost(x))).mean() < 0.06
    assert predict_cost(fit_auto(x, cost, weights=40 * weights, groups=codes), x) == pytest.approx(estimates)
