"""Predictive distributions, exact and empirical."""

import numpy as np
import pytest
from scipy import stats

from tests.simulated import simulate_programs
from xlcostml.errors import FitError
from xlcostml.evaluation.validated_model import ModelSpec, ValidatedModel, ValidationContext
from xlcostml.models.distributions import LogStudentT, StudentT
from xlcostml.models.empirical_errors import ErrorQuantiles
from xlcostml.models.registry import METHODS
from xlcostml.tables.cases import read_cases
from xlcostml.tables.reader import read_table
from xlcostml.tables.table import ReadOptions

PROBABILITIES = np.array([0.2, 0.5, 0.8, 0.99, 0.9999])


@pytest.fixture(params=[("OLS", "linear"), ("OLS", "power"), ("KNN", "linear"), ("RIDGE", "power")], ids=str)
def distribution(request):
    key, form = request.param
    context = ValidationContext(read_table(simulate_programs(20), ReadOptions(missing="impute")))
    model = ValidatedModel(context, ModelSpec(METHODS[key], {"form": form}))
    cases = read_cases([[1500, 60, "GEO"], [1500, None, None], [3000, 60, "LEO"]], context.table)
    return model.predict_case_distribution(cases)[1]


def test_cdf_inverts_ppf(distribution):
    costs = distribution.ppf(PROBABILITIES)
    assert costs.shape == (3, len(PROBABILITIES))
    np.testing.assert_allclose(distribution.cdf(costs), np.tile(PROBABILITIES, (3, 1)), atol=1e-9)


def test_cdf_reaches_zero_and_one(distribution):
    np.testing.assert_allclose(distribution.cdf(np.array([-1e30, 1e300])), [[0, 1]] * 3, atol=1e-9)


def test_ppf_accepts_separate_probabilities_for_each_case(distribution):
    expected = np.diag(distribution.ppf(PROBABILITIES[:3]))
    np.testing.assert_allclose(distribution.ppf(PROBABILITIES[:3, None])[:, 0], expected)


def test_mean_is_the_average_of_the_central_quantiles(distribution):
    expected = distribution.ppf(0.001 + 0.998 * (np.arange(20_000) + 0.5) / 20_000).mean(axis=1)
    np.testing.assert_allclose(distribution.mean(), expected, rtol=1e-3)


def test_log_t_mean_matches_the_truncated_integral():
    reference = stats.t(5, loc=2.0, scale=0.4)
    expected = reference.expect(np.exp, lb=reference.ppf(0.001), ub=reference.ppf(0.999), conditional=True)
    distribution = LogStudentT(StudentT(np.array([2.0]), np.array([0.4]), 5))
    assert distribution.mean() == pytest.approx([expected], rel=1e-4)


def test_zero_degrees_of_freedom_is_an_error():
    with pytest.raises(FitError, match="0 residual degrees of freedom"):
        StudentT(np.array([5.0]), np.array([1.0]), 0).ppf(PROBABILITIES)


def test_zero_scale_is_a_point_mass():
    distribution = StudentT(np.array([5.0]), np.array([0.0]), 3)
    assert distribution.cdf(np.array([4.0, 5.0, 6.0])).tolist() == [[0, 1, 1]]


@pytest.mark.parametrize(("row_count", "skew_weight"), [(10, 1 / 6), (50, 0.5), (450, 0.9)])
def test_skew_weight_grows_with_the_row_count(row_count, skew_weight):
    # Every error is +1, so the observed 20% quantile is +1 and the symmetrized one is -1.
    quantiles = ErrorQuantiles(np.ones(row_count), row_count, np.ones(row_count)).ppf(np.array([0.2, 0.8]))
    assert quantiles == pytest.approx([skew_weight - (1 - skew_weight), 1])
