"""The posterior of a linear equation, as a mixture of normals over a grid of error SDs."""

import numpy as np
from scipy.special import ndtr, ndtri, stdtrit, zeta

from xlcostml.models.parametric.equation import get_origins
from xlcostml.models.parametric.solvers.least_squares import compute_graded_svd, compute_r_factor
from xlcostml.preprocessing.design import Design
from xlcostml.tables.types import FloatArray

UNIT_GRID = np.linspace(0, 1, 129)
# The grid excludes error SDs whose log density is this far below the maximum.
LOG_DENSITY_CUTOFF = 30
MATCHED_QUANTILE = 0.9


class Posterior:
    """The posterior for `design`, given normal priors with `prior_means` and `prior_sds`.

    The priors are ordered as the constant, then the slopes. An infinite first SD is a flat prior, and an
    SD of 0 fixes a coefficient. A row's error variance is inversely proportional to its weight. Computation
    is in units of `target_scale`, the prior mean of the error SD, and in the singular basis of the terms
    scaled by their prior SDs.
    """

    def __init__(
        self, design: Design, prior_means: FloatArray, prior_sds: FloatArray, target_scale: float
    ) -> None:
        self.target_scale, self.row_count = target_scale, len(design.cost)
        # Centering integrates out a constant with a flat prior. Otherwise it is an ordinary term.
        self.flat_prior_count = flat_prior_count = int(np.isinf(prior_sds[0]))
        self.origins = get_origins(design.form, design.terms)
        self.term_means = design.column_means if flat_prior_count else self.origins
        self.prior_means, self.prior_sds = prior_means.copy(), prior_sds[flat_prior_count:] / target_scale
        self.prior_means[0] += flat_prior_count * design.target_mean
        regressors = self._build_regressors(design.matrix)
        prior_residuals = (design.target - regressors @ self.prior_means) / target_scale
        columns = np.column_stack([regressors[:, flat_prior_count:] * self.prior_sds, prior_residuals])
        if design.weights is not None:
            columns *= np.sqrt(design.weights)[:, None]
        augmented_r = compute_r_factor(columns)
        coefficient_count = len(self.prior_sds)
        rank = min(len(self.prior_sds), self.row_count - flat_prior_count)
        left_vectors, singular_values, self.right_vectors = compute_graded_svd(
            augmented_r[:, :-1], full_matrices=True
        )
        rotated = augmented_r[:, -1] @ left_vectors
        self.singular_values = np.zeros(coefficient_count)
        self.projected_residuals = np.zeros(coefficient_count)
        self.singular_values[:rank], self.projected_residuals[:rank] = singular_values[:rank], rotated[:rank]
        self.error_variances, self.weights = self._build_variance_grid(
            rank, float(rotated[rank:] @ rotated[rank:])
        )

        marginal_variances = self.error_variances[:, None] + self.singular_values**2
        shifts = self.singular_values * self.projected_residuals / marginal_variances
        self.mean_shift = self.weights @ shifts
        self.shift_deviations = np.sqrt(self.weights)[:, None] * (shifts - self.mean_shift)
        self.variance_ratios = self.error_variances[:, None] / marginal_variances
        self.error_sd = target_scale * float(self.weights @ np.sqrt(self.error_variances))
        # Assume that new cases vary as the rows do, with the mean variance in directions that the rows do not
        # span.
        case_variances = self.singular_values**2 / self.row_count
        case_variances[rank:] = case_variances.sum() / max(coefficient_count, 1)
        log_variances = np.log(
            self.error_variances * (1 + flat_prior_count / self.row_count)
            + self.variance_ratios @ case_variances
        )
        self.degrees_of_freedom = _match_degrees_of_freedom(
            float(self.weights @ (log_variances - self.weights @ log_variances) ** 2)
        )

    def compute_coefficients(self) -> tuple[FloatArray, FloatArray]:
        """Return the posterior means of the intercept and the slopes, and the SDs as in `Equation`."""
        fitted = self.prior_means.copy()
        fitted[self.flat_prior_count :] += (
            self.target_scale * self.prior_sds * (self.mean_shift @ self.right_vectors)
        )
        fitted[0] -= fitted[1:] @ self.term_means
        contrasts = np.eye(len(fitted))
        contrasts[0, 1:] = self.origins - self.term_means
        return fitted, self.target_scale * np.sqrt(
            self._compute_variances(contrasts, with_error=False) @ self.weights
        )

    def compute_predictive_scales(self, matrix: FloatArray) -> FloatArray:
        """Return, for each `matrix` row, the t scale that matches the mixture's 80% prediction interval."""
        sds = np.sqrt(self._compute_variances(self._build_regressors(matrix), with_error=True))
        # From below, Newton's method is monotone, since the CDF is concave above its center.
        half_width = ndtri(MATCHED_QUANTILE) / ((1 / sds) @ self.weights)
        for _ in range(50):
            z = half_width[:, None] / sds
            probability_gap = MATCHED_QUANTILE - ndtr(z) @ self.weights
            half_width += probability_gap / (np.exp(-(z**2) / 2) / sds @ self.weights) * np.sqrt(2 * np.pi)
            if not (np.abs(probability_gap) > 1e-6).any():
                break
        return np.asarray(self.target_scale * half_width / stdtrit(self.degrees_of_freedom, MATCHED_QUANTILE))

    def _build_regressors(self, matrix: FloatArray) -> FloatArray:
        return np.column_stack([np.ones(len(matrix)), matrix - self.term_means])

    def _compute_variances(self, regressors: FloatArray, with_error: bool) -> FloatArray:
        """Return the variance of `regressors @ coefficients`, with one column for each error SD.

        `with_error` adds the error variance.
        """
        projections = (regressors[:, self.flat_prior_count :] * self.prior_sds) @ self.right_vectors.T
        between_variance = ((projections @ self.shift_deviations.T) ** 2).sum(axis=1)
        noise = self.flat_prior_count * regressors[:, 0] ** 2 / self.row_count + with_error
        return np.asarray(
            projections**2 @ self.variance_ratios.T
            + np.outer(noise, self.error_variances)
            + between_variance[:, None]
        )

    def _build_variance_grid(self, rank: int, sse: float) -> tuple[FloatArray, FloatArray]:
        """Return error variances and their posterior weights, refining the grid to resolve the mode."""
        low = np.log(1e-14)
        high = np.log(100 + 10 * np.sqrt(sse + self.projected_residuals @ self.projected_residuals))
        while True:
            log_sds = low + (high - low) * UNIT_GRID
            variances = np.exp(2 * log_sds)
            marginal_variances = variances[:, None] + self.singular_values[:rank] ** 2
            deviance = (
                np.log(marginal_variances) + self.projected_residuals[:rank] ** 2 / marginal_variances
            ).sum(axis=1) + sse / variances
            log_density = (
                (1 + self.flat_prior_count + rank - self.row_count) * log_sds - np.exp(log_sds) - deviance / 2
            )
            support = np.flatnonzero(log_density >= log_density.max() - LOG_DENSITY_CUTOFF)
            if support[-1] - support[0] > len(UNIT_GRID) / 3 or high - low < 1e-3:
                weights = np.exp(log_density[support] - log_density.max())
                return variances[support], weights / weights.sum()
            low, high = log_sds[max(support[0] - 1, 0)], log_sds[min(support[-1] + 1, len(UNIT_GRID) - 1)]


def _match_degrees_of_freedom(variance: float) -> float:
    """Solve `trigamma(df / 2) = variance`, where `variance` is that of the log predictive variance."""
    variance = max(variance, 1e-9)
    half_df = 0.5 + 1 / variance
    for _ in range(8):
        # Newton's method on 1/trigamma, which is nearly linear.
        trigamma = zeta(2, half_df)
        half_df -= trigamma * (1 - trigamma / variance) / (2 * zeta(3, half_df))
    return float(2 * half_df)
