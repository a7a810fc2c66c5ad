"""The large-table approximation: a robust linear trend, boosted trees, then one process per cluster."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from xlcostml.models.gaussian_process.posterior import (
    BATCH_SIZE,
    Hyperparameters,
    LocalCorrection,
    apply_in_batches,
    compute_euclidean_distances,
    fill_training_kernel,
    get_diagonal_view,
)
from xlcostml.models.gaussian_process.row_structure import RowStructure
from xlcostml.models.gaussian_process.scaler import InputScaler
from xlcostml.models.gaussian_process.student_t import compute_noise_inflation
from xlcostml.models.gaussian_process.trend import Trend
from xlcostml.models.trees.builders import BoostingResult, RankEncodedMatrix, TreeEnsemble, grow_boosted_trees
from xlcostml.models.trees.structures import TreeParameters
from xlcostml.models.tuning_splits import get_inner_splits
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.splitters import Split
from xlcostml.tables.types import FloatArray, IndexArray

IRLS_ITERATIONS = 6

TREES_PER_ROUND = 20
MAX_ROUNDS = 12
MIN_RELATIVE_IMPROVEMENT = 0.002
LEARNING_RATE = 0.12
BIN_COUNT = 128

TARGET_CLUSTER_SIZE = 200
MAX_CLUSTER_SIZE = 500
OVERLAP_ROW_COUNT = 100
LLOYD_ITERATIONS = 3


@dataclass(frozen=True, eq=False)
class LocalApproximation:
    """The correction to the trend: boosted trees plus the local process of the nearest cluster."""

    training_matrix: FloatArray
    scaler: InputScaler
    inverse_length_scales: FloatArray
    ensembles: tuple[TreeEnsemble, ...]
    # For each cluster: its center, its row indexes in `training_matrix`, and their dual coefficients.
    centers: FloatArray
    cluster_rows: list[IndexArray]
    dual_coefficients: list[FloatArray]

    @property
    def tree_count(self) -> int:
        return len(self.ensembles) * TREES_PER_ROUND

    def predict(self, matrix: FloatArray) -> FloatArray:
        """Return the correction for each row of `matrix`, in normalized process units."""
        positions = self.scaler.transform(matrix)
        nearest = _find_nearest_center(positions * _round_scales(self.inverse_length_scales), self.centers)
        corrections = np.empty(len(matrix))
        for cluster_index in np.unique(nearest):
            training_points = (
                self.scaler.transform(self.training_matrix[self.cluster_rows[cluster_index]])
                * self.inverse_length_scales
            )
            row_indexes = np.flatnonzero(nearest == cluster_index)
            corrections[row_indexes] = LocalCorrection(
                self.inverse_length_scales, training_points, self.dual_coefficients[cluster_index]
            ).predict(positions[row_indexes])
        for ensemble in self.ensembles:
            corrections += ensemble.predict(matrix)
        return corrections


def fit_approximation(
    design: Design, trend: Trend, hyperparameters: Hyperparameters, df: float
) -> tuple[FloatArray, LocalApproximation]:
    """Fit the trend's coefficients and the correction to all rows of `design`.

    `hyperparameters` and the noise degrees of freedom `df` come from the exact fit to a sample.
    """
    matrix, scaler, inverse_length_scales = design.matrix, trend.scaler, hyperparameters.inverse_length_scales
    coefficients, residuals = _fit_robust_trend(trend, design, hyperparameters, df)
    ensembles, residuals = _boost_residuals(design, residuals)
    centers, cluster_rows = _partition_rows(matrix, scaler, _round_scales(inverse_length_scales))
    dual_coefficients = [
        _fit_dual_coefficients(
            scaler.transform(matrix[row_indexes]) * inverse_length_scales,
            residuals[row_indexes],
            design.row_weights[row_indexes],
            design.splitter.group_codes[row_indexes],
            hyperparameters,
            df,
        )
        for row_indexes in cluster_rows
    ]
    return coefficients, LocalApproximation(
        matrix, scaler, inverse_length_scales, ensembles, centers, cluster_rows, dual_coefficients
    )


def _round_scales(inverse_length_scales: FloatArray) -> FloatArray:
    """Round the scales in log space, so that rounding error in the costs cannot change a row's cluster."""
    return np.exp(np.log(inverse_length_scales).round(1))


def _fit_robust_trend(
    trend: Trend, design: Design, hyperparameters: Hyperparameters, df: float
) -> tuple[FloatArray, FloatArray]:
    """Return the trend's IRLS coefficients and residuals, treating the local variance as noise."""
    matrix, target, rows = design.matrix, trend.normalize_target(design), RowStructure.from_design(design)
    variance = (
        hyperparameters.noise_variance + hyperparameters.local_variance + hyperparameters.group_variance
    )
    # The design effect: correlated rows carry less information than independent ones.
    design_effects = 1 + (rows.group_sizes - 1) * hyperparameters.group_variance / variance
    batches = [slice(start, start + BATCH_SIZE) for start in range(0, len(matrix), BATCH_SIZE)]
    prior = trend.basis_transform * np.sqrt(hyperparameters.basis_variances)
    noise_variances = np.full(len(matrix), variance)
    for _ in range(IRLS_ITERATIONS):
        row_scales = np.sqrt(rows.weights / (noise_variances * design_effects))
        # The target is the last column.
        gram = np.zeros((len(prior) + 1,) * 2)
        for row_indexes in batches:
            weighted = np.column_stack([trend.compute_features(matrix[row_indexes]), target[row_indexes]])
            weighted *= row_scales[row_indexes, None]
            gram += weighted.T @ weighted
        information = prior.T @ gram[:-1, :-1] @ prior
        information += np.diag(1 + 1e-12 * information.diagonal())
        coefficients = prior @ np.linalg.solve(information, gram[-1, :-1] @ prior)
        residuals = target - np.concatenate(
            [trend.compute_features(matrix[batch]) @ coefficients for batch in batches]
        )
        squares = rows.weights * residuals**2
        scale = np.average(squares, weights=1 / noise_variances) + 1e-8
        noise_variances = scale * compute_noise_inflation(squares / scale, df)
    return coefficients, residuals


def _boost_residuals(design: Design, residuals: FloatArray) -> tuple[tuple[TreeEnsemble, ...], FloatArray]:
    """Boost on `residuals` while held-out absolute error falls. Return the ensembles and new residuals."""
    encoded = RankEncodedMatrix.from_matrix(design.matrix, design.terms, BIN_COUNT)
    parameters = TreeParameters(5, 10, 20, encoded.driver_count)

    def fit_round(target: FloatArray, seed: int, split: Split | None = None) -> BoostingResult:
        # Soft-clipping the residuals makes squared-error trees approximate the median.
        clipped_target = target / np.hypot(1, target / (np.median(np.abs(target)) + 1e-9))
        return grow_boosted_trees(
            encoded,
            clipped_target,
            TREES_PER_ROUND,
            LEARNING_RATE,
            parameters,
            0.5,
            seed,
            split,
            weights=design.weights,
        )

    split = get_inner_splits(design)[0]
    _, held_out = split
    held_out_weights = design.row_weights[held_out]
    validation_residuals, ensembles = residuals, []
    for seed in range(MAX_ROUNDS if encoded.driver_count else 0):
        previous_error = np.average(np.abs(validation_residuals[held_out]), weights=held_out_weights)
        validation_residuals = (
            validation_residuals - fit_round(validation_residuals, seed, split).fitted_values
        )
        error = np.average(np.abs(validation_residuals[held_out]), weights=held_out_weights)
        if error >= previous_error * (1 - MIN_RELATIVE_IMPROVEMENT) - 1e-6:
            break
        result = fit_round(residuals, seed)
        ensembles.append(result.ensemble)
        residuals = residuals - result.fitted_values
    return tuple(ensembles), residuals


def _partition_rows(
    matrix: FloatArray, scaler: InputScaler, inverse_length_scales: FloatArray
) -> tuple[FloatArray, list[IndexArray]]:
    """Return k-means centers and each cluster's row indexes. Clusters overlap to smooth their boundaries."""
    # Rows are sorted by cost, so truncating a large cluster without shuffling would bias it.
    order = np.random.default_rng(0).permutation(len(matrix))
    points = matrix[order]
    points -= scaler.center
    points *= inverse_length_scales / scaler.scale
    centers = _fit_centers(points)
    nearest, second_nearest, margin = apply_in_batches(
        lambda batch: _find_two_nearest_centers(batch, centers), points
    ).T
    cluster_rows = []
    for cluster_index in range(len(centers)):
        adjacent_rows = np.flatnonzero((second_nearest == cluster_index) & (nearest != cluster_index))
        overlap = adjacent_rows[np.argsort(margin[adjacent_rows], kind="stable")[:OVERLAP_ROW_COUNT]]
        cluster_rows.append(
            order[np.concatenate([np.flatnonzero(nearest == cluster_index)[:MAX_CLUSTER_SIZE], overlap])]
        )
    return centers, cluster_rows


def _fit_centers(points: FloatArray) -> FloatArray:
    centers = points[: -(-len(points) // TARGET_CLUSTER_SIZE)]
    for _ in range(LLOYD_ITERATIONS):
        nearest = _find_nearest_center(points, centers)
        centers = np.array(
            [points[nearest == cluster_index].mean(axis=0) for cluster_index in np.unique(nearest)]
        )
    return centers[np.unique(_find_nearest_center(points, centers))]


def _find_nearest_center(points: FloatArray, centers: FloatArray) -> IndexArray:
    return apply_in_batches(
        lambda batch: compute_euclidean_distances(batch, centers).argmin(axis=1), points
    ).astype(np.intp)


def _find_two_nearest_centers(points: FloatArray, centers: FloatArray) -> FloatArray:
    """Return three columns for `points`: nearest center, second-nearest center and distance margin."""
    distances, row_indexes = compute_euclidean_distances(points, centers), np.arange(len(points))
    nearest = distances.argmin(axis=1)
    min_distance = distances[row_indexes, nearest]
    distances[row_indexes, nearest] = np.inf
    second_nearest = distances.argmin(axis=1)
    return np.column_stack([nearest, second_nearest, distances[row_indexes, second_nearest] - min_distance])


def _fit_dual_coefficients(
    training_points: FloatArray,
    residuals: FloatArray,
    row_weights: FloatArray,
    group_codes: IndexArray,
    hyperparameters: Hyperparameters,
    df: float,
) -> FloatArray:
    """Return one cluster's kernel coefficients for `residuals`, after one Student's t reweighting step."""
    covariance, local_covariance = np.empty((2, len(residuals), len(residuals)))
    fill_training_kernel(training_points, hyperparameters.local_variance, covariance, local_covariance)
    if hyperparameters.group_variance:
        group_scales = np.sqrt(hyperparameters.group_variance / row_weights)
        local_covariance += (group_codes[:, None] == group_codes) * np.outer(group_scales, group_scales)

    def solve_weights(noise_variances: FloatArray) -> FloatArray:
        covariance[:] = local_covariance
        get_diagonal_view(covariance)[:] += noise_variances + 1e-8 * hyperparameters.local_variance
        factor = cho_factor(covariance.T, overwrite_a=True, check_finite=False)
        return np.asarray(cho_solve(factor, residuals, check_finite=False))

    noise_variances = hyperparameters.noise_variance / row_weights
    squared_errors = solve_weights(noise_variances) ** 2 * noise_variances
    robust_weights = solve_weights(noise_variances * compute_noise_inflation(squared_errors, df))
    return hyperparameters.local_variance * robust_weights
