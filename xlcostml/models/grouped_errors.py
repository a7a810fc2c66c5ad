"""The correction of an exact t distribution for rows whose errors are correlated within groups."""

from dataclasses import dataclass

import numpy as np

from xlcostml.models.distributions import StudentT
from xlcostml.preprocessing.design import Design
from xlcostml.tables.types import FloatArray

RANK_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class GroupCorrection:
    """The variance of a least squares prediction for a new group, relative to the textbook one.

    The errors have the covariance `variance * ((1 - correlation) * I + correlation * Z @ Z.T)`, where `Z`
    holds the group indicators. `correlation` is a moment estimate, and the degrees of freedom are
    Satterthwaite's.
    """

    design: Design
    # Maps a row of `_build_columns` to coordinates in the orthonormal basis of the fit.
    whitening: FloatArray
    # The covariance of those coordinates' coefficients, per unit of error variance.
    covariance: FloatArray
    variance_ratio: float
    degrees_of_freedom: float

    @classmethod
    def fit(cls, design: Design) -> "GroupCorrection | None":
        """Return None if the drivers of `design` determine the groups, whose variance is then unknown."""
        root_weights, codes = np.sqrt(design.row_weights), design.splitter.group_codes
        columns = _build_columns(design, design.matrix) * root_weights[:, None]
        basis, singular_values, rotation = np.linalg.svd(columns, full_matrices=False)
        rank = int((singular_values > RANK_TOLERANCE * singular_values[0]).sum())
        basis, target = basis[:, :rank], design.target * root_weights
        residuals = target - basis @ (target @ basis)
        sizes = np.bincount(codes)
        sums = np.zeros((len(sizes), rank))
        np.add.at(sums, codes, basis)
        gram = sums.T @ sums
        # With the residual maker M and G = Z @ Z.T, these are the traces of M, MG and MGMG.
        residual_df, trace = len(codes) - rank, len(codes) - gram.trace()
        square_trace = sizes @ sizes - 2 * sizes @ np.square(sums).sum(axis=1) + np.square(gram).sum()
        if trace < 1e-6:
            return None
        moments = np.array([[residual_df, trace], [trace, square_trace]])
        observed = [residuals @ residuals, np.square(np.bincount(codes, residuals)).sum()]
        within, between = np.maximum(np.linalg.lstsq(moments, observed, rcond=RANK_TOLERANCE)[0], 0)
        correlation = between / (within + between) if between else 0.0
        shares = np.array([1 - correlation, correlation])
        expected_sse = shares @ moments[0]
        return cls(
            design,
            rotation[:rank].T / singular_values[:rank],
            shares[0] * np.eye(rank) + correlation * gram,
            residual_df / expected_sse,
            expected_sse**2 / (shares @ moments @ shares),
        )

    def apply(self, distribution: StudentT, matrix: FloatArray) -> StudentT:
        """Widen `distribution`, that of the encoded cases in `matrix`. It never narrows."""
        coordinates = _build_columns(self.design, matrix) @ self.whitening
        grouped = self.variance_ratio * (1 + np.vecdot(coordinates @ self.covariance, coordinates))
        factors = np.sqrt(np.maximum(grouped / (1 + np.vecdot(coordinates, coordinates)), 1))
        degrees_of_freedom = min(distribution.degrees_of_freedom, self.degrees_of_freedom)
        return StudentT(distribution.location, distribution.scale * factors, degrees_of_freedom)


def _build_columns(design: Design, matrix: FloatArray) -> FloatArray:
    if not design.form.has_intercept:
        scales = np.abs(design.matrix).max(axis=0)
        return matrix / np.where(scales > 0, scales, 1.0)
    return np.column_stack([np.ones(len(matrix)), (matrix - design.column_means) / design.column_scales])
