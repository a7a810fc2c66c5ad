"""Maximum a posteriori estimation of the Gaussian process hyperparameters.

The parameter vector holds logs, in this order: each driver's slope variance, the variance of the shared size
exponent, each driver's distance weight, the local variance, the noise variance and, for grouped rows, the
variance of a group's effect. The target has variance 1.
"""

from functools import lru_cache

import numpy as np

from xlcostml.models.gaussian_process.posterior import (
    Hyperparameters,
    Posterior,
    ProcessData,
    get_diagonal_view,
)
from xlcostml.models.gaussian_process.priors import Priors
from xlcostml.models.gaussian_process.scaler import InputScaler
from xlcostml.models.gaussian_process.student_t import DEFAULT_DF, estimate_df
from xlcostml.tables.types import FloatArray

# Iterations beyond the minimum change the predictions only while the noise variance is converging to zero.
MIN_ITERATIONS = 6
MAX_ITERATIONS = 11
# From this row count an iteration is slow, so a step shorter than EARLY_STEP_LENGTH ends the search early.
# Smaller tables keep a fixed count, with which their estimates change smoothly with the data.
LARGE_ROW_COUNT = 150
EARLY_ITERATIONS = 4
EARLY_STEP_LENGTH = 0.3
MAX_STEP_LENGTH = 1.5

# Prior standard deviations of the log parameters that `Priors` does not cover.
SHARED_SLOPE_PRIOR_STD = 1.5
SHARED_DISTANCE_PRIOR_STD = 1.0
NOISE_PRIOR_STD = 2.0
GROUP_PRIOR_STD = 1.0
# The lots of one program may agree far more closely than two programs do.
WITHIN_GROUP_PRIOR_STD = 3.0


def optimize_hyperparameters(
    data: ProcessData, scaler: InputScaler, priors: Priors
) -> tuple[Posterior, float]:
    """Return the posterior for `data` at the optimal hyperparameters, and the noise degrees of freedom.

    Newton steps alternate with reweighting the rows for Student's t noise.
    """
    prior_mean = _compute_prior_mean(scaler, data.rows.has_groups, priors)
    prior_precision = _build_prior_precision(int(data.basis_groups[-1]) - 1, data.rows.has_groups, priors)
    log_parameters, df = prior_mean, DEFAULT_DF
    inflations: tuple[FloatArray, FloatArray | float] = np.ones(len(data.target)), 1.0
    posterior = Posterior(data, unpack_hyperparameters(log_parameters, data), *inflations)
    is_large = len(data.target) >= LARGE_ROW_COUNT
    for iteration in range(MAX_ITERATIONS):
        gradient, hessian = compute_gradient_and_hessian(posterior)
        gradient += prior_precision @ (log_parameters - prior_mean)
        newton_step = np.linalg.solve(hessian + prior_precision, gradient)
        step_length = np.abs(newton_step).max()
        log_parameters = log_parameters - newton_step / max(step_length / MAX_STEP_LENGTH, 1)
        if iteration % 2:
            df = estimate_df((posterior.loo_residuals / posterior.loo_scales) ** 2)
        # Residuals under the initial hyperparameters are a poor estimate of a row's noise.
        if iteration:
            inflations = posterior.compute_inflation(df)
        posterior = Posterior(
            data, unpack_hyperparameters(log_parameters, data), *inflations, posterior.buffers
        )
        if iteration + 1 >= MIN_ITERATIONS and step_length < MAX_STEP_LENGTH / 2:
            break
        if is_large and iteration + 1 >= EARLY_ITERATIONS and step_length < EARLY_STEP_LENGTH:
            break
    return posterior, df


def unpack_hyperparameters(log_parameters: FloatArray, data: ProcessData) -> Hyperparameters:
    """Expand the per-driver `log_parameters` to hyperparameters for each column of `data`."""
    values, slope_count = np.exp(log_parameters), data.basis_groups[-1]
    variances = values[data.basis_groups]
    variances[-1] = 1.0  # The constant's variance is fixed.
    inverse_length_scales = np.sqrt(values[slope_count + data.position_groups])
    return Hyperparameters(variances, inverse_length_scales, *values[2 * slope_count - 1 :])


def compute_gradient_and_hessian(posterior: Posterior) -> tuple[FloatArray, FloatArray]:
    """Return the gradient and approximate Hessian of the negative log marginal likelihood of `posterior`.

    The Hessian is the average information matrix. With covariance K, weights w and K' the derivative of K in
    one log parameter, the gradient is `(trace(K^-1 K') - w K' w) / 2`. Both terms reduce to matrix products,
    so K' is never formed.
    """
    data, precision, weights = posterior.data, posterior.precision, posterior.weights
    # One row for each column of the data, so that the stacks below are contiguous.
    basis, points = data.basis.T[:-1], posterior.training_points.T
    variances, squares = posterior.hyperparameters.basis_variances[:-1], points**2
    kernel_derivative = np.divide(posterior.local_covariance, posterior.distances, out=posterior.scratch)
    get_diagonal_view(kernel_derivative)[:] = 0
    # Each product reads a whole square matrix, so the factors of a matrix are stacked into one.
    powers, column_count = np.concatenate([squares, points, np.ones((1, len(weights)))]), len(points)
    moments = (powers * weights) @ kernel_derivative
    distance_products = (
        points * moments[column_count:-1] - (squares * moments[-1] + moments[:column_count]) / 2
    )
    trace_moments = powers[column_count:] @ np.multiply(kernel_derivative, precision, out=kernel_derivative)
    distance_traces = np.vecdot(trace_moments[:-1], points) - squares @ trace_moments[-1]

    variance_traces = [
        np.vdot(precision, posterior.local_covariance),
        precision.diagonal() @ posterior.noise_variances,
    ]
    variance_products = [posterior.local_covariance @ weights, posterior.noise_variances * weights]
    if data.rows.has_groups:
        variance_traces.append((posterior.group_precisions * posterior.group_variances).sum())
        variance_products.append(posterior.group_variances * data.rows.sum_within_groups(weights))
    slope_products = basis * (variances * (basis @ weights))[:, None]
    products = data.parameter_map @ np.concatenate([slope_products, distance_products, variance_products])
    solved = np.concatenate([basis, products]) @ precision
    slope_traces = variances * np.vecdot(solved[: len(basis)], basis)
    traces = data.parameter_map @ np.concatenate([slope_traces, distance_traces, variance_traces])
    gradient, hessian = (traces - products @ weights) / 2, solved[len(basis) :] @ products.T / 2
    get_diagonal_view(hessian)[:] += np.maximum(gradient, 0)
    return gradient, hessian


def _compute_prior_mean(scaler: InputScaler, has_groups: bool, priors: Priors) -> FloatArray:
    """Return the mean of the normal prior on the log parameters."""
    slope_shares = scaler.compute_driver_shares(
        priors.slope_spread_exponent, priors.category_slope_share, priors.year_slope_share
    )
    distance_shares = scaler.compute_driver_shares(
        priors.distance_spread_exponent, priors.category_distance_share, priors.year_distance_share
    )
    noise_variances = [priors.noise_variance / 2] * 2 if has_groups else [priors.noise_variance]
    slope_medians = [*priors.slope_variance * slope_shares, priors.noise_variance]
    return np.log(
        [*slope_medians, *priors.distance_weight * distance_shares, priors.local_variance, *noise_variances]
    )


@lru_cache(maxsize=4)
def _build_prior_precision(driver_count: int, has_groups: bool, priors: Priors) -> FloatArray:
    """Return the precision of the hierarchical normal prior on the log parameters."""
    counts = [driver_count, 1, driver_count, 1, 1, int(has_groups)]
    independent_std = [priors.slope_std, priors.slope_std, priors.distance_std, priors.local_std]
    independent_std += [WITHIN_GROUP_PRIOR_STD * has_groups, GROUP_PRIOR_STD]
    shared_std_by_kind = [
        [SHARED_SLOPE_PRIOR_STD, 0, 0, 0, 0, 0],
        [0, 0, SHARED_DISTANCE_PRIOR_STD, 0, 0, 0],
        # Tying the shared-exponent and local variances to the noise keeps the fit exact on noiseless data.
        [0, NOISE_PRIOR_STD, 0, NOISE_PRIOR_STD, NOISE_PRIOR_STD, NOISE_PRIOR_STD],
    ]
    shared_std = np.repeat(shared_std_by_kind, counts, axis=1)
    return np.linalg.inv(np.diag(np.repeat(independent_std, counts) ** 2) + shared_std.T @ shared_std)
