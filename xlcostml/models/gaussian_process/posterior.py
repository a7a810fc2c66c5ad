"""Exact Gaussian process inference with a linear kernel, a Matern kernel and per-row noise."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from xlcostml.errors import FitError
from xlcostml.models.gaussian_process.row_structure import RowStructure
from xlcostml.models.gaussian_process.student_t import compute_noise_inflation
from xlcostml.tables.types import FloatArray, IndexArray

# A floor above the rounding error of the matrix product, so that all duplicate rows get the same distance.
MIN_SQUARED_DISTANCE = 1e-10
JITTER = 1e-10
BATCH_SIZE = 512
# Larger symmetric and triangular matrices are processed in blocks, which is up to twice as fast.
MAX_UNBLOCKED_SIZE = 64


@dataclass(frozen=True, eq=False)
class ProcessData:
    """Normalized training data. Columns in the same group are adjacent and share a hyperparameter.

    The basis groups are the drivers, then the shared size exponent, then the constant.
    """

    target: FloatArray
    basis: FloatArray
    basis_groups: IndexArray
    positions: FloatArray
    position_groups: IndexArray
    rows: RowStructure

    @cached_property
    def parameter_map(self) -> FloatArray:
        """The indicator matrix of each hyperparameter's columns.

        The columns are the basis without its constant, the positions, then the local, noise and any group
        variance.
        """
        groups = np.concatenate([self.basis_groups[:-1], self.basis_groups[-1] + self.position_groups])
        groups = np.concatenate([groups, groups[-1] + np.arange(1, 3 + self.rows.has_groups)])
        return np.asarray(np.arange(groups[-1] + 1)[:, None] == groups, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Hyperparameters:
    """The kernel is `sum(basis_variances * basis * basis') + local_variance * exp(-distance)`.

    The distance is Euclidean, between positions multiplied by `inverse_length_scales`. `noise_variance` is
    the variance of a row whose weight and noise inflation are 1. The rows of a group share an effect with
    `group_variance`.
    """

    basis_variances: FloatArray
    inverse_length_scales: FloatArray
    local_variance: float
    noise_variance: float
    group_variance: float = 0.0


@dataclass(frozen=True, eq=False)
class LocalCorrection:
    """The posterior mean of the Matern term: the kernel to `training_points` times `dual_coefficients`."""

    inverse_length_scales: FloatArray
    training_points: FloatArray
    dual_coefficients: FloatArray

    def predict(self, positions: FloatArray) -> FloatArray:
        """Return the correction at each of the scaled `positions`."""
        return apply_in_batches(
            lambda batch: (
                compute_matern_kernel(batch * self.inverse_length_scales, self.training_points)
                @ self.dual_coefficients
            ),
            positions,
        )


class Posterior:
    """The exact posterior for fixed `hyperparameters`.

    `noise_inflation` scales each row's noise variance, and `group_inflation` that of its group's effect.
    Given the `buffers` of an earlier posterior, it overwrites them, which is faster than allocating.
    """

    def __init__(
        self,
        data: ProcessData,
        hyperparameters: Hyperparameters,
        noise_inflation: FloatArray,
        group_inflation: FloatArray | float = 1.0,
        buffers: FloatArray | None = None,
    ) -> None:
        self.data = data
        self.hyperparameters = hyperparameters
        self.noise_inflation, self.group_inflation = noise_inflation, group_inflation
        rows = data.rows
        self.noise_variances = hyperparameters.noise_variance * noise_inflation / rows.weights
        self.group_variances: FloatArray | float = 0.0
        self.training_points = data.positions * hyperparameters.inverse_length_scales
        self.buffers = np.empty((4, len(data.target), len(data.target))) if buffers is None else buffers
        self.distances, self.local_covariance, self.precision, self.scratch = self.buffers
        fill_training_kernel(
            self.training_points, hyperparameters.local_variance, self.distances, self.local_covariance
        )
        covariance = np.matmul(data.basis * hyperparameters.basis_variances, data.basis.T, out=self.scratch)
        covariance += self.local_covariance
        if rows.has_groups:
            self.group_variances = hyperparameters.group_variance * group_inflation / rows.group_weights
            covariance += rows.is_same_group * self.group_variances
        diagonal = get_diagonal_view(covariance)
        diagonal += JITTER * diagonal + self.noise_variances
        _invert_covariance(covariance, self.precision)
        self.weights = self.precision @ data.target

    @property
    def coefficients(self) -> FloatArray:
        """The posterior mean of the basis coefficients."""
        return np.asarray(self.hyperparameters.basis_variances * (self.weights @ self.data.basis))

    @property
    def local_correction(self) -> LocalCorrection:
        return LocalCorrection(
            self.hyperparameters.inverse_length_scales,
            self.training_points,
            self.hyperparameters.local_variance * self.weights,
        )

    @property
    def loo_residuals(self) -> FloatArray:
        """The closed-form residuals of holding out each row, together with its group."""
        return self._held_out_moments[0]

    @property
    def loo_variance(self) -> FloatArray:
        """The variance of each row's held-out prediction, excluding its noise and its group's effect."""
        return np.maximum(self._held_out_moments[1] - self.noise_variances - self.group_variances, 0)

    @property
    def loo_scales(self) -> FloatArray:
        """The expected scale of each of `loo_residuals`, before the inflation of outliers."""
        hyperparameters, rows = self.hyperparameters, self.data.rows
        variances = self.loo_variance + hyperparameters.noise_variance / rows.weights
        if rows.has_groups:
            variances += hyperparameters.group_variance / rows.group_weights
        return np.sqrt(variances)

    @cached_property
    def group_precisions(self) -> FloatArray:
        """For each row, the sum of its row of `precision` over its group."""
        return np.asarray((self.precision * self.data.rows.is_same_group).sum(axis=1))

    def compute_inflation(self, df: float) -> tuple[FloatArray, FloatArray | float]:
        """Return the next `noise_inflation` and `group_inflation`, for t distributions with `df`."""
        hyperparameters, rows, diagonal = self.hyperparameters, self.data.rows, self.precision.diagonal()
        # A row alone in its group has one error: the sum of its noise and its group's effect.
        total_squares = _compute_expected_squares(
            self.noise_variances + self.group_variances, self.weights, diagonal
        )
        total_squares *= rows.weights / (hyperparameters.noise_variance + hyperparameters.group_variance)
        if not rows.has_groups:
            return compute_noise_inflation(total_squares, df), 1.0
        noise_squares = _compute_expected_squares(self.noise_variances, self.weights, diagonal)
        noise_squares *= rows.weights / hyperparameters.noise_variance
        group_squares = _compute_expected_squares(
            self.group_variances,
            rows.sum_within_groups(self.weights),
            rows.sum_within_groups(self.group_precisions),
        )
        group_squares *= rows.group_weights / hyperparameters.group_variance
        is_alone = rows.group_sizes == 1
        return (
            compute_noise_inflation(np.where(is_alone, total_squares, noise_squares), df),
            compute_noise_inflation(np.where(is_alone, total_squares, group_squares), df),
        )

    @cached_property
    def _held_out_moments(self) -> tuple[FloatArray, FloatArray]:
        """Each row's residual and total variance, given the rows of the other groups."""
        if not self.data.rows.has_groups:
            variances = 1 / self.precision.diagonal()
            return self.weights * variances, variances
        residuals, variances = np.empty((2, len(self.weights)))
        for block in self.data.rows.splitter.group_blocks:
            covariances = np.linalg.inv(self.precision[block[:, :, None], block[:, None, :]])
            residuals[block] = np.vecdot(covariances, self.weights[block][:, None, :])
            variances[block] = covariances.diagonal(axis1=1, axis2=2)
        return residuals, variances


def _compute_expected_squares(
    prior_variances: FloatArray | float, weights: FloatArray, precisions: FloatArray
) -> FloatArray:
    """Return the posterior mean square of independent effects, from their `weights` and `precisions`."""
    posterior_variances = np.maximum(prior_variances - prior_variances**2 * precisions, 0)
    return np.asarray((prior_variances * weights) ** 2 + posterior_variances)


def compute_euclidean_distances(
    points: FloatArray, training_points: FloatArray, out: FloatArray | None = None
) -> FloatArray:
    """Return the distances from each of `points` (rows) to each of `training_points` (columns)."""
    squares: FloatArray = np.matmul(-2 * points, training_points.T, out=out)
    squares += np.vecdot(training_points, training_points)
    squares += np.vecdot(points, points)[:, None]
    np.maximum(squares, MIN_SQUARED_DISTANCE, out=squares)
    return np.sqrt(squares, out=squares)


def compute_matern_kernel(points: FloatArray, training_points: FloatArray) -> FloatArray:
    """Return the Matern 1/2 kernel, `exp(-distance)`, which strongly favors the closest training points."""
    distances = compute_euclidean_distances(points, training_points)
    return np.exp(np.negative(distances, out=distances), out=distances)


def fill_training_kernel(
    points: FloatArray, variance: float, distances: FloatArray, kernel: FloatArray
) -> None:
    """Fill `distances` between `points`, and their Matern `kernel` with `variance`, using its symmetry."""
    compute_euclidean_distances(points, points, distances)
    for start in range(0, len(points), MAX_UNBLOCKED_SIZE):
        rows = slice(start, start + MAX_UNBLOCKED_SIZE)
        block = math.log(variance) - distances[rows, start:]
        kernel[rows, start:] = np.exp(block, out=block)
        kernel[rows.stop :, rows] = block[:, MAX_UNBLOCKED_SIZE:].T


def apply_in_batches(
    function: Callable[[FloatArray], FloatArray], matrix: FloatArray, batch_size: int = BATCH_SIZE
) -> FloatArray:
    """Apply the row-wise `function` to `matrix` in batches of `batch_size` rows, to bound memory."""
    if len(matrix) <= batch_size:
        return function(matrix)
    return np.concatenate(
        [function(matrix[start : start + batch_size]) for start in range(0, len(matrix), batch_size)]
    )


def _invert_covariance(covariance: FloatArray, inverse: FloatArray) -> None:
    """Write the inverse of `covariance`, which is destroyed, to `inverse`."""
    factor, status = lapack.dpotrf(covariance.T, overwrite_a=True)
    if status:
        raise FitError(
            "Cannot fit AUTO: the covariance matrix is not positive definite, because the costs or drivers "
            "span too many orders of magnitude. Check their units."
        )
    triangle, _ = lapack.dlauum(_invert_upper_triangle(factor), overwrite_c=True)
    np.add(triangle, triangle.T, out=inverse)
    get_diagonal_view(inverse)[:] = triangle.diagonal()


def _invert_upper_triangle(matrix: FloatArray) -> FloatArray:
    """Replace the upper triangular `matrix` with its inverse, and return it."""
    if len(matrix) <= MAX_UNBLOCKED_SIZE:
        matrix[:] = lapack.dtrtri(matrix, overwrite_c=True)[0]
        return matrix
    head, tail = slice(len(matrix) // 2), slice(len(matrix) // 2, None)
    corner = blas.dtrmm(-1.0, _invert_upper_triangle(matrix[head, head]), matrix[head, tail])
    matrix[head, tail] = blas.dtrmm(1.0, _invert_upper_triangle(matrix[tail, tail]), corner, side=1)
    return matrix


def get_diagonal_view(matrix: FloatArray) -> FloatArray:
    """Return a writable view of the diagonal of the square, contiguous `matrix`."""
    return matrix.ravel("K")[:: len(matrix) + 1]
