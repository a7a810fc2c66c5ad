"""Uncertain values and correlation, against SciPy and published answers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from xlcostml import call
from xlcostml.risk.correlation import (
    compute_nearest_correlation,
    compute_principal_loadings,
    factor_rank_correlation,
)
from xlcostml.risk.distributions import transform_scores
from xlcostml.tables.parsing.uncertain import parse_uncertain_text

PROBABILITIES = np.linspace(0.001, 0.999, 999)


def compute_quantiles(*arguments, probabilities=PROBABILITIES):
    return transform_scores(
        parse_uncertain_text(call("CML_UNCERTAIN", *arguments)), stats.norm.ppf(probabilities)
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((80, 100, 160), stats.triang(0.25, 80, 80)),
        ((80, 80, 160), stats.triang(0, 80, 80)),
        ((80, 100, 160, "shape=pert"), stats.beta(2, 4, 80, 80)),
        ((80, 160, 160, "shape=pert"), stats.beta(5, 1, 80, 80)),
        ((80, None, 160, "shape=uniform; coverage=0.8"), stats.uniform(70, 100)),
        ((None, 100, None, "shape=normal; cv=20%"), stats.norm(100, 20)),
        ((None, 100, None, "shape=lognormal; sigma=0.35"), stats.lognorm(0.35, scale=100)),
        ((None, 100, None, "shape=lognormal; cv=0.5"), stats.lognorm(np.log(1.25) ** 0.5, scale=100)),
    ],
)
def test_quantiles_match_scipy(arguments, expected):
    assert compute_quantiles(*arguments) == pytest.approx(expected.ppf(PROBABILITIES), rel=1e-5)


def test_coverage_widens_the_bounds_and_keeps_the_skew():
    bounds = compute_quantiles(80, 100, 160, "coverage=0.7", probabilities=np.array([1e-16, 1 - 1e-16]))
    assert bounds == pytest.approx([55.779, 232.662], abs=5e-4)
    quantiles = compute_quantiles(80, 100, 160, "shape=pert; coverage=0.7")
    assert np.mean((quantiles >= 80) & (quantiles <= 160)) == pytest.approx(0.7, abs=0.002)
    assert compute_quantiles(1, 100, 110, "coverage=0.7").min() == 0


@given(st.lists(st.floats(-1e100, 1e100), min_size=3, max_size=3), st.floats(1e-9, 1))
def test_cell_text_keeps_full_precision_within_255_characters(numbers, coverage):
    low, likely, high = sorted(numbers)
    text = call("CML_UNCERTAIN", low, likely, high, [["coverage", coverage], ["name", "a); =🚀" * 10]])
    value = parse_uncertain_text(text)
    assert (value.low, value.likely, value.high, value.coverage) == (low, likely, high, coverage)
    assert value.name == "a); =🚀" * 10
    assert len(text.encode("utf-16-le")) <= 2 * 255


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ((160, 100, 80), "low, 160, is above high, 80"),
        ((80, 200, 160), "likely, 200"),
        ((80, 100, 160, "coverage=70"), "such as 0.7"),
        ((80, 100, 160, "shape=lognormal; cv=0.2"), "Leave out low"),
        ((None, 100, None, "shape=lognormal"), "one of cv and sigma"),
        ((None, 100, None, "shape=normal; cv=25"), "enter 0.25"),
        ((80, 100, 160, "cv=0.2"), "do not apply"),
    ],
)
def test_invalid_distribution_names_the_cause(arguments, expected_text):
    assert expected_text in call("CML_UNCERTAIN", *arguments).reason


def test_nearest_correlation_matches_the_nag_g02aa_example():
    nearest = compute_nearest_correlation(2 * np.eye(4) - np.eye(4, k=1) - np.eye(4, k=-1))
    assert [*nearest[0, 1:], nearest[1, 2]] == pytest.approx([-0.80841, 0.19159, 0.10678, -0.65623], abs=5e-6)


def test_nearest_correlation_of_three_variables():
    nearest = compute_nearest_correlation(np.array([[1.0, 1, 0], [1, 1, 1], [0, 1, 1]]))
    assert nearest[0, 1:] == pytest.approx([0.760690, 0.157298], abs=1e-6)


def test_loadings_reproduce_the_copula_and_lead_with_the_principal_component():
    square_root, change = factor_rank_correlation(np.where(np.eye(6), 1, 0.3))
    loadings = compute_principal_loadings(square_root, np.ones(6))
    assert change == 0
    assert loadings @ loadings.T == pytest.approx(np.where(np.eye(6), 1, 0.31287), abs=1e-5)
    assert loadings[:, 0] == pytest.approx([((1 + 5 * 0.31287) / 6) ** 0.5] * 6, abs=1e-3)
