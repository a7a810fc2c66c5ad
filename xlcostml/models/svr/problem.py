"""Linear support vector regression for each of the three losses, in the solver's input format."""

import math
from dataclasses import dataclass

import numpy as np

from xlcostml.models.parametric.equation import Equation, get_origins
from xlcostml.models.parametric.solvers.bounds import Bounds
from xlcostml.models.parametric.solvers.starts import (
    draw_start_weights,
    fit_weighted_regression,
    limit_start_count,
)
from xlcostml.models.svr.loss import EpsilonTube
from xlcostml.models.svr.solver import (
    CONSTANT,
    HINGE,
    KIND,
    LOGGED_CONSTANT,
    PERCENT,
    SLOPE_ABOVE,
    SLOPE_BELOW,
    TARGET,
    TOLERANCE,
    solve_svr_path,
)
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.splitters import Split
from xlcostml.tables.types import FloatArray

# A cold start requires heavy smoothing. Light smoothing keeps a warm start in its own basin.
COLD_START_SMOOTHING, WARM_START_SMOOTHING = 0.3, 0.01
MAX_STARTS = 16
# From this row count, a lower minimum than the first start's is rare, and barely lower.
LARGE_ROW_COUNT, LARGE_TABLE_STARTS = 125, 3
# Fits that are only compared, with other starts or other values of C, converge to this tolerance.
SCREENING_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class LinearSVRProblem:
    """The inputs of `solve_svr_path`.

    The parameters are the fitted target at the column means, relative to its median, then the standardized
    slopes. `matrix` has the training rows, one row for each bound, then one for a penalized constant.
    """

    design: Design
    tube: EpsilonTube
    bounds: Bounds
    matrix: FloatArray
    loss_table: FloatArray
    penalty: FloatArray
    # Maps the parameters after the first to standardized slopes.
    slope_basis: FloatArray

    @classmethod
    def from_design(
        cls, design: Design, tube: EpsilonTube, bounds: Bounds, penalize_constant: bool
    ) -> "LinearSVRProblem":
        """Build the problem for `design` with loss `tube`, `bounds` and, optionally, `penalize_constant`."""
        row_count, term_count = design.matrix.shape
        bound_entries = {
            coefficient_index: _build_bound_entry(design, tube, bounds, coefficient_index)
            for coefficient_index in bounds.names
        }
        coefficient_indexes, entries = list(bound_entries), list(bound_entries.values())
        if penalize_constant:
            kind = CONSTANT if tube.loss == "absolute" else LOGGED_CONSTANT
            coefficient_indexes.append(0)
            entries.append((-tube.target_median / tube.target_scale, -np.inf, np.inf, 0, 0, kind))
        matrix = np.ones((row_count + len(entries), term_count + 1))
        loss_table = np.empty((6, row_count + len(entries)))
        matrix[:row_count, 1:] = design.standardized
        loss_table[:, :row_count] = np.array(_build_hinge_entry(tube))[:, None]
        if design.weights is not None:
            loss_table[[SLOPE_BELOW, SLOPE_ABOVE], :row_count] *= design.weights
        origins = get_origins(design.form, design.terms)
        # Rounding error depends on the unit of cost, and could change which minimum a start reaches.
        loss_table[TARGET, :row_count] = np.round(
            (design.target - tube.target_median) / tube.target_scale, 11
        )
        for row, (coefficient_index, entry) in enumerate(
            zip(coefficient_indexes, entries, strict=True), row_count
        ):
            # This row's fitted value equals the coefficient. The constant is the fitted value at the origins.
            matrix[row, 1:] = (
                0 if coefficient_index else (origins - design.column_means) / design.column_scales
            )
            matrix[row, 0], matrix[row, coefficient_index], loss_table[:, row] = 0, 1, entry
        penalty = np.append(0, np.ones(term_count) if tube.loss == "absolute" else design.column_scales**-2)
        slope_basis = np.eye(term_count)
        if term_count > len(matrix):
            # The optimal slopes lie in the row space, so one parameter for each row is enough.
            sqrt_penalty = np.sqrt(penalty[1:])
            slope_basis, r_factor = np.linalg.qr((matrix[:, 1:] / sqrt_penalty).T)
            slope_basis /= sqrt_penalty[:, None]
            matrix = np.ascontiguousarray(np.column_stack([matrix[:, 0], r_factor.T]))
            penalty = np.append(0, np.ones(len(matrix)))
        return cls(design, tube, bounds, matrix, loss_table, penalty, slope_basis)

    def compute_held_out_residuals(self, split: Split, c_values: list[float]) -> FloatArray:
        """Fit the training rows of `split`, and return its held-out residuals for each of `c_values`.

        `c_values` must ascend, for warm starts. A fit that does not converge gives NaN.
        """
        training_rows, test_rows = split
        # The rows for bounds and for a penalized constant belong to every fold.
        fit_rows = np.append(training_rows, np.arange(len(self.design.cost), len(self.matrix)))
        matrix, loss_table = self.matrix[fit_rows], self.loss_table.take(fit_rows, axis=1)
        start = np.zeros((1, len(self.penalty)))
        solutions = solve_svr_path(
            matrix,
            loss_table,
            self.penalty,
            np.array(c_values),
            COLD_START_SMOOTHING,
            start,
            SCREENING_TOLERANCE,
        )
        return np.asarray(
            self.tube.target_scale
            * (self.loss_table[TARGET, test_rows] - solutions @ self.matrix[test_rows].T)
        )

    def find_minimum(self, c: float) -> FloatArray | None:
        """Return the best minimum found for `c`, or None. Only the percent loss has several minima."""
        start = np.zeros((1, len(self.penalty)))
        if self.tube.loss != "percent":
            starts, smoothing = start, COLD_START_SMOOTHING
        else:
            starts, smoothing = self._find_local_minima(start, c), WARM_START_SMOOTHING
        solutions = (
            self._solve_from(row[None], self.loss_table, c, smoothing, TOLERANCE)[0] for row in starts
        )
        return next((solution for solution in solutions if not np.isnan(solution).any()), None)

    def build_equation(self, parameters: FloatArray) -> Equation:
        """Convert the solver's `parameters` to an equation in data units."""
        design = self.design
        slopes = self.slope_basis @ parameters[1:] * self.tube.target_scale / design.column_scales
        origins = get_origins(design.form, design.terms)
        constant = (
            self.tube.target_median
            + self.tube.target_scale * parameters[0]
            - slopes @ (design.column_means - origins)
        )
        # Solver error is relative to the parameter scale, so a bound of zero needs an absolute tolerance.
        tolerance = 1e-9 * self.tube.target_scale / np.append(1, design.column_scales)
        fitted = self.bounds.clip(np.append(constant, slopes), tolerance)
        return Equation(design.form, design.terms, float(fitted[0] - fitted[1:] @ origins), fitted[1:])

    def compute_objective(self, parameters: FloatArray, c: float) -> FloatArray:
        """Return the unsmoothed objective at each row of `parameters`, with loss weight `c`."""
        residuals = self.loss_table[TARGET] - parameters @ self.matrix.T
        errors = self.tube.compute_errors(residuals[:, : len(self.design.cost)])
        losses = np.maximum(errors - self.tube.epsilon, 0) @ self.design.row_weights
        kind, last_residuals = self.loss_table[KIND, -1], residuals[:, -1]
        if kind == LOGGED_CONSTANT:
            constants = np.exp(np.minimum(-last_residuals, 300))
        else:
            constants = last_residuals if kind == CONSTANT else 0.0
        return np.asarray((parameters**2 @ self.penalty + constants**2) / 2 + c * losses)

    def _find_local_minima(self, start: FloatArray, c: float) -> FloatArray:
        """Return approximate minima of the percent loss for `c`, best first.

        The first search begins at the minimum of the log loss, which is convex and is reached from `start`.
        """
        convex_table = self.loss_table.copy()
        convex_table[KIND, convex_table[KIND] == PERCENT] = HINGE
        convex_minimum = self._solve_from(start, convex_table, c, COLD_START_SMOOTHING, SCREENING_TOLERANCE)
        starts = np.concatenate(
            [start if np.isnan(convex_minimum).any() else convex_minimum, self._build_random_starts(c)]
        )
        minima = self._solve_from(starts, self.loss_table, c, WARM_START_SMOOTHING, SCREENING_TOLERANCE)
        values = self.compute_objective(minima, c)
        return minima[values.argsort(kind="stable")[: np.count_nonzero(np.isfinite(values))]]

    def _build_random_starts(self, c: float) -> FloatArray:
        """Return ridge fits for `c` with random row weights, since minima differ in which rows they fit."""
        row_count = len(self.design.cost)
        matrix, target = self.matrix[:row_count], self.loss_table[TARGET, :row_count]
        # Bounds and a penalized constant add rows, and may add minima.
        is_simple = row_count >= LARGE_ROW_COUNT and len(self.matrix) == row_count
        start_count = limit_start_count(matrix, LARGE_TABLE_STARTS if is_simple else MAX_STARTS)
        weights = draw_start_weights(row_count, start_count)
        return fit_weighted_regression(matrix, target, weights * self.design.row_weights, self.penalty / c)

    def _solve_from(
        self, starts: FloatArray, loss_table: FloatArray, c: float, smoothing: float, tolerance: float
    ) -> FloatArray:
        c_values = np.full(len(starts), float(c))
        return solve_svr_path(self.matrix, loss_table, self.penalty, c_values, smoothing, starts, tolerance)


def _build_hinge_entry(tube: EpsilonTube) -> tuple[float, ...]:
    """Return a training row's loss table column: the two edges of `tube` and the slopes beyond them."""
    epsilon = tube.epsilon
    if tube.loss != "percent":
        return 0, -epsilon, epsilon, 1, 1, HINGE
    return 0, math.log1p(-epsilon), math.log1p(epsilon), 1 - epsilon, 1 + epsilon, PERCENT


def _build_bound_entry(
    design: Design, tube: EpsilonTube, bounds: Bounds, coefficient_index: int
) -> tuple[float, ...]:
    """Return the loss table column of the bound at `coefficient_index`.

    The target is zero, so the residual is the negated parameter.
    """
    shift, scale = (
        (0.0, design.column_scales[coefficient_index - 1]) if coefficient_index else (tube.target_median, 1.0)
    )
    lower, upper = (
        (limits[coefficient_index] - shift) * scale / tube.target_scale
        for limits in (bounds.lower, bounds.upper)
    )
    return 0, -upper, -lower, np.inf, np.inf, HINGE
