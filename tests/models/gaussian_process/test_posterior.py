"""Compare the Gaussian process posterior with scikit-learn's on simulated rows."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern

from xlcostml.models.gaussian_process.hyperparameters import (
    compute_gradient_and_hessian,
    unpack_hyperparameters,
)
from xlcostml.models.gaussian_process.posterior import Posterior, ProcessData
from xlcostml.models.gaussian_process.row_structure import RowStructure
from xlcostml.models.gaussian_process.student_t import estimate_df
from xlcostml.preprocessing.splitters import Splitter
from xlcostml.tables.metadata import RowMetadata

ROW_COUNT = 30
RNG = np.random.default_rng(0)
POSITIONS, CASES = RNG.normal(size=(ROW_COUNT, 3)), RNG.normal(size=(5, 3))
TARGET = POSITIONS[:, 0] + np.sin(2 * POSITIONS[:, 1]) + 0.3 * RNG.normal(size=ROW_COUNT)
INFLATION = RNG.uniform(0.5, 3, ROW_COUNT)
# The last two columns belong to one driver, so they share hyperparameters.
GROUPS = np.array([0, 1, 1])
LOG_PARAMETERS = np.log([0.6, 0.1, 0.3, 0.4, 1.5, 0.7, 0.2])


def build_basis(positions):
    return np.column_stack([positions, np.zeros(len(positions)), np.ones(len(positions))])


INDEPENDENT_ROWS = RowStructure(np.ones(ROW_COUNT), Splitter(ROW_COUNT, RowMetadata()))
DATA = ProcessData(
    TARGET, build_basis(POSITIONS), np.append(GROUPS, [2, 3]), POSITIONS, GROUPS, INDEPENDENT_ROWS
)
POSTERIOR = Posterior(DATA, unpack_hyperparameters(LOG_PARAMETERS, DATA), INFLATION)


def fit_reference(log_parameters, row_selection=slice(None)):
    """Return the equivalent scikit-learn process fitted on `row_selection`, and its input scale.

    `DotProduct` has no per-column variance, so the inputs are scaled and the Matern length scales compensate.
    """
    values = np.exp(log_parameters)
    scale = np.sqrt(values[GROUPS])
    kernel = DotProduct(1.0) + values[5] * Matern(scale / np.sqrt(values[3 + GROUPS]), nu=0.5)
    process = GaussianProcessRegressor(kernel, alpha=values[6] * INFLATION[row_selection], optimizer=None)
    return process.fit(POSITIONS[row_selection] * scale, TARGET[row_selection]), scale


def test_predictions_match_sklearn():
    process, scale = fit_reference(LOG_PARAMETERS)
    predictions = build_basis(CASES) @ POSTERIOR.coefficients + POSTERIOR.local_correction.predict(CASES)
    assert predictions == pytest.approx(process.predict(CASES * scale), abs=1e-4)


@pytest.mark.parametrize("row_index", [0, 7, 29])
def test_loo_residual_and_variance_match_refitting(row_index):
    process, scale = fit_reference(LOG_PARAMETERS, np.arange(ROW_COUNT) != row_index)
    [mean], [std] = process.predict(POSITIONS[[row_index]] * scale, return_std=True)
    assert POSTERIOR.loo_residuals[row_index] == pytest.approx(TARGET[row_index] - mean, abs=1e-4)
    assert POSTERIOR.loo_variance[row_index] == pytest.approx(std**2, abs=1e-4)


def test_gradient_matches_finite_differences_of_sklearn_marginal_likelihood():
    def compute_loss(log_parameters):
        return -fit_reference(log_parameters)[0].log_marginal_likelihood_value_

    expected = [
        (compute_loss(LOG_PARAMETERS + step) - compute_loss(LOG_PARAMETERS - step)) / 2e-5
        for step in 1e-5 * np.eye(len(LOG_PARAMETERS))
    ]
    assert compute_gradient_and_hessian(POSTERIOR)[0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("df", [1.5, 3, 6])
def test_degrees_of_freedom_are_recovered(df):
    errors = 7 * np.random.default_rng(1).standard_t(df, 4000)
    assert estimate_df(errors**2) == pytest.approx(df, rel=0.2)


ROW_WEIGHTS = RNG.uniform(0.5, 2, ROW_COUNT)
PROGRAMS = np.r_[np.arange(6), 6 + np.arange(24) % 7]
GROUPED_DATA = replace(
    DATA, rows=RowStructure(ROW_WEIGHTS, Splitter(ROW_COUNT, RowMetadata(groups=PROGRAMS)))
)
GROUPED_PARAMETERS = np.append(LOG_PARAMETERS, np.log(0.3))
GROUPED_POSTERIOR = Posterior(
    GROUPED_DATA, unpack_hyperparameters(GROUPED_PARAMETERS, GROUPED_DATA), INFLATION
)


def build_grouped_covariance(log_parameters):
    """Return scikit-learn's kernel matrix, plus weighted noise and one random effect for each program."""
    process, scale = fit_reference(log_parameters)
    noise_variance, group_variance = np.exp(log_parameters[-2:])
    covariance = process.kernel_(POSITIONS * scale) + np.diag(noise_variance * INFLATION / ROW_WEIGHTS)
    for is_member in np.unique(PROGRAMS)[:, None] == PROGRAMS:
        covariance += np.outer(is_member, is_member) * group_variance / ROW_WEIGHTS[is_member].mean()
    return covariance


@pytest.mark.parametrize("program", [0, 6, 12])
def test_grouped_residuals_match_conditioning_on_the_other_groups(program):
    covariance, is_held_out = build_grouped_covariance(GROUPED_PARAMETERS), program == PROGRAMS
    others = covariance[:, ~is_held_out]
    predictions = others[is_held_out] @ np.linalg.solve(others[~is_held_out], TARGET[~is_held_out])
    expected = TARGET[is_held_out] - predictions
    assert GROUPED_POSTERIOR.loo_residuals[is_held_out] == pytest.approx(expected, abs=1e-4)


def test_grouped_gradient_matches_finite_differences_of_the_normal_density():
    def compute_loss(log_parameters):
        return -multivariate_normal(cov=build_grouped_covariance(log_parameters)).logpdf(TARGET)

    expected = approx_fprime(GROUPED_PARAMETERS, compute_loss, 1e-6)
    assert compute_gradient_and_hessian(GROUPED_POSTERIOR)[0] == pytest.approx(expected, abs=1e-3)


def test_blocked_precision_is_the_inverse_of_the_sklearn_covariance():
    positions = np.random.default_rng(2).normal(size=(203, 3))
    rows = RowStructure(np.ones(203), Splitter(203, RowMetadata()))
    data = replace(DATA, target=positions[:, 0], basis=build_basis(positions), positions=positions, rows=rows)
    earlier = Posterior(data, unpack_hyperparameters(0 * LOG_PARAMETERS, data), np.ones(203))
    posterior = Posterior(
        data, unpack_hyperparameters(LOG_PARAMETERS, data), np.ones(203), 1.0, earlier.buffers
    )
    process, scale = fit_reference(LOG_PARAMETERS)
    covariance = process.kernel_(positions * scale) + np.exp(LOG_PARAMETERS[-1]) * np.eye(203)
    assert posterior.precision == pytest.approx(np.linalg.inv(covariance), abs=1e-3)
