"""Linear least squares by QR decomposition, dropping linearly dependent terms."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import qr_delete
from scipy.linalg.lapack import dgejsv, dgeqrf, dpotrs, dtrtri, dtrtrs

from xlcostml.errors import FitError
from xlcostml.models.distributions import StudentT
from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.solvers.regression import Regression
from xlcostml.preprocessing.design import Design
from xlcostml.tables.names import format_quoted_list
from xlcostml.tables.types import FloatArray, IndexArray

# A term is dependent if its relative residual norm is below this. NIST's full-rank Filip data has 5e-8.
RANK_TOLERANCE = 1e-10
# A cell stores 15 digits, so variation below this fraction of a term's mean is rounding error.
ROUNDING_TOLERANCE = 1e-14
# Contributions of at least this fraction of the largest are treated as tied with it.
CONTRIBUTION_TIE_RATIO = 0.9
BLOCK_ROW_COUNT = 2048
# A matrix is graded if the ratio of its column norms exceeds this.
GRADED_NORM_RATIO = 1e4


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """A weighted least squares fit by QR.

    `r_factor` is R of the columns [1, kept terms minus `term_means`], and `projected_target` is Q' times the
    target minus `target_mean`. `kept_terms` indexes the design's terms, and omits the fixed ones.
    """

    regression: Regression
    kept_terms: IndexArray
    term_means: FloatArray
    r_factor: FloatArray
    projected_target: FloatArray
    target_mean: float
    sse: float

    @classmethod
    def fit(
        cls,
        design: Design,
        order: IndexArray | None = None,
        tolerance: float = RANK_TOLERANCE,
        fixed_values: FloatArray | None = None,
    ) -> "LeastSquares":
        """Fit `design` with `fixed_values`, dropping terms that are linearly dependent within `tolerance`.

        If `order`, a permutation of the free terms, is given, the dependent terms first in it are kept.
        """
        regression = Regression(design, fixed_values)
        row_count, term_count = regression.matrix.shape
        constant_count = int(regression.has_intercept)
        require_row_count(design, constant_count + term_count)
        selection = slice(None) if order is None else order
        kept_terms, term_means = regression.free_terms[selection], regression.term_means[selection]
        columns = np.ones((row_count, constant_count + term_count + 1), order="F")
        np.subtract(regression.matrix[:, selection], term_means, out=columns[:, constant_count:-1])
        columns[:, -1] = regression.centered_target
        augmented_r = compute_r_factor(regression.apply_weights(columns))
        thresholds = tolerance * np.linalg.norm(augmented_r[:, constant_count:-1], axis=0)
        thresholds += ROUNDING_TOLERANCE * row_count**0.5 * np.abs(term_means)
        while True:
            pivots = np.abs(augmented_r.diagonal()[constant_count : constant_count + len(kept_terms)])
            dependent = np.flatnonzero(pivots <= thresholds)
            if not len(dependent):
                break
            end = constant_count + dependent[0] + 1
            redundant_index = (
                _select_redundant_term(augmented_r[constant_count:end, constant_count:end])
                if order is None
                else dependent[0]
            )
            augmented_r = qr_delete(
                np.eye(len(augmented_r)), augmented_r, constant_count + redundant_index, which="col"
            )[1]
            kept_terms = np.delete(kept_terms, redundant_index)
            term_means = np.delete(term_means, redundant_index)
            thresholds = np.delete(thresholds, redundant_index)
        rank = constant_count + len(kept_terms)
        if not rank and fixed_values is None:
            raise FitError("form=factor requires a driver with a nonzero value. Use form=linear.")
        sse = float(augmented_r[rank:, -1] @ augmented_r[rank:, -1])
        return cls(
            regression,
            kept_terms,
            term_means,
            augmented_r[:rank, :rank],
            augmented_r[:rank, -1],
            regression.target_mean,
            sse,
        )

    @property
    def design(self) -> Design:
        return self.regression.design

    @property
    def has_intercept(self) -> bool:
        """Whether the fit estimates a constant."""
        return self.regression.has_intercept

    @property
    def degrees_of_freedom(self) -> int:
        return len(self.design.cost) - len(self.r_factor)

    @cached_property
    def equation(self) -> Equation:
        """The fitted equation, with standard errors if any residual degrees of freedom remain."""
        if not len(self.r_factor):
            equation = self.build_equation(self.target_mean, np.empty(0))
            return replace(equation, degrees_of_freedom=self.degrees_of_freedom)
        intercept, slopes = self._uncenter_solution(dtrtrs(self.r_factor, self.projected_target)[0])
        intercept += self.target_mean
        # One step of iterative refinement recovers the precision that centering costs the intercept.
        terms = self.design.matrix.take(self.kept_terms, axis=1)
        residuals = self.regression.target - terms @ slopes - intercept
        if self.design.weights is not None:
            residuals *= self.design.weights
        normal_residuals = np.append(
            [residuals.sum()] * self.has_intercept, residuals @ (terms - self.term_means)
        )
        intercept_correction, slope_corrections = self._uncenter_solution(
            dpotrs(self.r_factor, normal_residuals)[0]
        )
        return replace(
            self.build_equation(intercept + intercept_correction, slopes + slope_corrections),
            standard_errors=self._compute_standard_errors() if self.degrees_of_freedom else None,
            degrees_of_freedom=self.degrees_of_freedom,
        )

    def build_equation(self, intercept: float, slopes: FloatArray) -> Equation:
        """Return the equation with `intercept`, the kept terms' `slopes` and the fixed coefficients."""
        free_slopes = self.expand_to_all_terms(slopes)[None, self.regression.free_terms]
        [coefficients] = self.regression.expand_coefficients(np.array([intercept]), free_slopes)
        return Equation(self.design.form, self.design.terms, float(coefficients[0]), coefficients[1:])

    def expand_to_all_terms(self, values: FloatArray) -> FloatArray:
        """Expand `values`, one for each kept term, to all terms, with NaN for the others."""
        expanded = np.full(len(self.design.terms), np.nan)
        expanded[self.kept_terms] = values
        return expanded

    def compute_leverage(self, matrix: FloatArray) -> FloatArray:
        """Return `x (X'WX)^-1 x'` for each row `x` of `matrix`, where the weights `W` have mean 1."""
        rotated = (matrix[:, self.kept_terms] - self.term_means) @ self._r_inverse[int(self.has_intercept) :]
        return np.asarray(((rotated + (self._r_inverse[0] if self.has_intercept else 0)) ** 2).sum(axis=1))

    @property
    def residual_variance(self) -> float:
        return self.sse / self.degrees_of_freedom

    def predict_distribution(self, matrix: FloatArray) -> StudentT | None:
        """Return the target's distribution for each `matrix` row, or None without degrees of freedom."""
        if not self.degrees_of_freedom:
            return None
        scale = np.sqrt(self.residual_variance * (1 + self.compute_leverage(matrix)))
        return StudentT(self.equation.evaluate(matrix), scale, self.degrees_of_freedom)

    @cached_property
    def _r_inverse(self) -> FloatArray:
        return np.asarray(dtrtri(self.r_factor)[0]) if len(self.r_factor) else self.r_factor

    def _uncenter_solution(self, solution: FloatArray) -> tuple[float, FloatArray]:
        return (
            (float(solution[0] - solution[1:] @ self.term_means), solution[1:])
            if self.has_intercept
            else (-float(solution @ self.term_means), solution)
        )

    def _compute_standard_errors(self) -> FloatArray:
        origin_leverage = (
            self.compute_leverage(self.regression.origins[None]) if self.has_intercept else [np.nan]
        )
        slopes = self.expand_to_all_terms((self._r_inverse[int(self.has_intercept) :] ** 2).sum(axis=1))
        return np.asarray(np.sqrt(self.residual_variance * np.concatenate([origin_leverage, slopes])))


def _select_redundant_term(r_factor: FloatArray) -> int:
    """Return the index of the term to drop, where the last column of `r_factor` depends on the others.

    It is the last of the terms that contribute most to the dependency. Dropping a small contributor would
    leave the other terms nearly collinear, with very large coefficients.
    """
    if len(r_factor) == 1:
        return 0
    combination = np.append(dtrtrs(r_factor[:-1, :-1], r_factor[:-1, -1])[0], 1)
    contributions = np.abs(combination) * np.linalg.norm(r_factor, axis=0)
    return int(np.flatnonzero(contributions >= CONTRIBUTION_TIE_RATIO * contributions.max())[-1])


def compute_r_factor(columns: FloatArray) -> FloatArray:
    """Return R of the QR decomposition of `columns`, in cache-sized blocks if the matrix is tall."""
    row_count, column_count = columns.shape
    if row_count > 2 * BLOCK_ROW_COUNT > 16 * column_count:
        blocks = range(0, row_count, BLOCK_ROW_COUNT)
        return compute_r_factor(
            np.vstack([compute_r_factor(columns[row : row + BLOCK_ROW_COUNT]) for row in blocks])
        )
    factors, indexes = dgeqrf(columns, lwork=32 * column_count)[0][:column_count], np.arange(column_count)
    return np.where(indexes[:row_count, None] <= indexes, factors, 0.0)


def compute_weighted_gram(matrix: FloatArray, weights: FloatArray) -> FloatArray:
    """Return `matrix' diag(weights) matrix` for each vector of `weights`, in cache-sized blocks."""
    gram = (matrix[:BLOCK_ROW_COUNT].T * weights[..., None, :BLOCK_ROW_COUNT]) @ matrix[:BLOCK_ROW_COUNT]
    for start in range(BLOCK_ROW_COUNT, len(matrix), BLOCK_ROW_COUNT):
        gram += compute_weighted_gram(
            matrix[start : start + BLOCK_ROW_COUNT], weights[..., start : start + BLOCK_ROW_COUNT]
        )
    return gram


def compute_graded_svd(
    matrix: FloatArray, full_matrices: bool = False
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return the SVD of `matrix`, as `np.linalg.svd` does for the same `full_matrices`.

    A graded matrix uses the slower Jacobi method, which preserves the precision of its small columns.
    """
    squared_norms = np.einsum("ij,ij->j", matrix, matrix)
    min_squared_norm = squared_norms[squared_norms > 0].min(initial=np.inf)
    if squared_norms.max(initial=0) <= GRADED_NORM_RATIO**2 * min_squared_norm:
        return np.linalg.svd(matrix, full_matrices=full_matrices)
    is_wide = len(matrix) < len(squared_norms)
    singular_values, left_vectors, right_vectors, scaling, *_ = dgejsv(
        matrix.T if is_wide else matrix, joba=2, jobu=int(full_matrices)
    )
    singular_values *= scaling[0] / scaling[1]
    return (
        (right_vectors, singular_values, left_vectors.T)
        if is_wide
        else (left_vectors, singular_values, right_vectors.T)
    )


def require_row_count(design: Design, coefficient_count: int) -> None:
    """Raise FitError if `design` has fewer rows than `coefficient_count`."""
    row_count = len(design.cost)
    if coefficient_count > row_count:
        raise FitError(
            f"Cannot fit {coefficient_count} coefficients to {row_count} row{'s' * (row_count > 1)}. "
            "Use ridge (CML_RIDGE) or lasso, or select fewer drivers with drivers=."
        )


def get_redundancy_warnings(equation: Equation | None) -> list[str]:
    """Return a warning that names the terms dropped from `equation` as linearly dependent, if any."""
    if equation is None or not np.isnan(equation.slopes).any():
        return []
    terms = [term for term, slope in zip(equation.terms, equation.slopes, strict=True) if np.isnan(slope)]
    names = [term.name for term in sorted(terms, key=lambda term: term.sort_key)]
    verb, pronoun = ("is", "it") if len(names) == 1 else ("are", "them")
    return [
        f"{format_quoted_list(names)} {verb} left out, because the other drivers already determine {pronoun}."
    ]
