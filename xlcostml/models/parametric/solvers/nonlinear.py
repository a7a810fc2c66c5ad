"""Multi-start minimization of a loss in cost units or in percent, for any functional form."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dtrtri

from xlcostml.errors import CellError, FitError
from xlcostml.models.parametric.equation import Equation, get_origins
from xlcostml.models.parametric.solvers.bounds import Bounds
from xlcostml.models.parametric.solvers.least_squares import LeastSquares, compute_r_factor, require_row_count
from xlcostml.models.parametric.solvers.losses import SquaredError
from xlcostml.models.parametric.solvers.mean_functions import ExponentialMean, LinearMean, TriadMean
from xlcostml.models.parametric.solvers.newton import minimize_newton
from xlcostml.models.parametric.solvers.starts import (
    draw_start_weights,
    fit_weighted_regression,
    limit_start_count,
)
from xlcostml.preprocessing.design import Design
from xlcostml.tables.types import BoolArray, FloatArray, IndexArray

# Newton's method squares the condition number, so it requires a larger rank tolerance than QR.
NEWTON_RANK_TOLERANCE = 1e-6
# Initial triad exponents, as multiples of the power equation's. The optimum may have either sign.
TRIAD_EXPONENT_MULTIPLIERS = (1.0, 2.0, 0.4, 5.0, -0.4, -1.5)
MAX_STARTS = 40
MAX_TRIAD_LOG_GAP = 18
RELAX_HINT = "Widen the bounds or fix fewer coefficients"


class NonlinearProblem:
    """`design` and `bounds` in scaled parameters: the constant, `terms`, then a triad's factor."""

    def __init__(self, design: Design, bounds: Bounds) -> None:
        self.design, self.bounds = design, bounds
        is_bounded = bounds.is_bounded
        self.terms = _select_terms(design, bounds)
        kept_terms, has_intercept = self.terms, design.form.has_intercept
        self.is_log_space = design.form.is_log_space
        self.is_triad = design.form.has_scale_factor and bool(
            bounds.fixed_values is not None or (len(kept_terms) > 0 and np.ptp(design.cost) > 0)
        )
        self.row_weights = design.row_weights
        self.cost_scale = float(np.abs(design.cost).mean()) or 1.0
        self.cost = design.cost / self.cost_scale

        terms = design.matrix[:, kept_terms]
        self.reported_origin = get_origins(design.form, design.terms)[kept_terms]
        if not has_intercept or is_bounded[-1 if self.is_triad else 0]:
            # Shifting the origin would turn a bound on the constant into a constraint on several parameters.
            self.origin = self.reported_origin
        else:
            # An origin at the lowest-cost row avoids cancellation error in that row's small estimate.
            self.origin = design.column_means[kept_terms] if design.form.is_multiplicative else terms[0]
        scale = design.column_scales[kept_terms] if has_intercept else np.abs(terms).max(axis=0)
        scale[scale == 0] = 1.0
        basis = np.ones((len(terms), has_intercept + len(kept_terms)), order="F")
        scaled = np.subtract(terms, self.origin, out=basis[:, int(has_intercept) :])
        scaled /= scale
        self.mean_function = (
            TriadMean if self.is_triad else ExponentialMean if self.is_log_space else LinearMean
        )(basis)

        # Coefficients relative to `origin` are `parameters * scales + shifts`.
        self.coefficient_indexes = np.array(
            [0] * has_intercept + (kept_terms + 1).tolist() + [-1] * int(self.is_triad), dtype=int
        )
        self.slope_slice = slice(int(has_intercept), has_intercept + len(kept_terms))
        self.scales = np.full(len(self.coefficient_indexes), 1.0 if self.is_log_space else self.cost_scale)
        self.scales[self.slope_slice] = (
            1.0 if self.is_log_space or self.is_triad else self.cost_scale
        ) / scale
        self.shifts = np.where(
            self.coefficient_indexes == 0, np.log(self.cost_scale) * self.is_log_space, 0.0
        )
        self.lower = (bounds.lower[self.coefficient_indexes] - self.shifts) / self.scales
        self.upper = (bounds.upper[self.coefficient_indexes] - self.shifts) / self.scales
        self.is_free = ~bounds.is_fixed[self.coefficient_indexes]
        require_row_count(design, int(self.is_free.sum()))

    def solve(self, loss: SquaredError, starts: Iterable[FloatArray], method_name: str) -> FloatArray:
        """Return the best minimum of `loss` from `starts`, or raise an error that names `method_name`."""
        minima = self.find_minima(loss, starts)
        if not minima:
            raise self.build_convergence_error(method_name)
        return self.select_best(loss, minima)

    def find_minima(
        self, loss: SquaredError, starts: Iterable[FloatArray], known_minima: Iterable[FloatArray] = ()
    ) -> list[FloatArray]:
        """Return `known_minima` and the other minima of `loss` from `starts`, until enough starts agree."""
        minima = list(known_minima)
        remaining_starts = 3 if self.is_triad else max(3, len(self.terms) // 2 + 1)
        with np.errstate(all="ignore"):
            for start in self._filter_feasible_starts(loss, starts):
                minimum = minimize_newton(self.mean_function, loss, start, self.lower, self.upper, minima)
                if minimum is None:
                    continue
                if not any(minimum is known for known in minima):
                    minima.append(minimum)
                remaining_starts -= 1
                if (
                    remaining_starts <= 0
                    and len(minima) == 1
                    and not self._has_extreme_overestimate(loss, minima[0])
                ):
                    break
        return minima

    def select_best(self, loss: SquaredError, minima: list[FloatArray]) -> FloatArray:
        """Return the first of `minima` whose `loss` is the lowest, to within rounding error."""
        values = np.array([loss.evaluate(self.mean_function.evaluate(minimum)) for minimum in minima])
        return minima[int(np.argmax(values <= values.min() * (1 + 1e-9)))]

    def build_convergence_error(self, method_name: str) -> CellError:
        """Return the error that reports that `method_name` did not converge."""
        if self.is_triad:
            return FitError(
                f"{method_name} did not converge: the data does not determine the constant and exponents "
                "of form=triad. Use form=power or form=linear."
            )
        hint = RELAX_HINT if self.bounds.names else "Use fewer drivers"
        return FitError(
            f"{method_name} did not converge in the {self.design.form} form. {hint}, or change form."
        )

    def generate_starts(self, loss: SquaredError, randomized: bool = False) -> Iterator[FloatArray]:
        """Yield initial parameters for `loss`: a linear regression, then the constant-only equation.

        `randomized` adds regressions with random row weights, since local minima differ in which rows they
        fit.
        """
        if self.is_triad:
            yield from self._generate_triad_starts(loss)
            return
        basis = self.mean_function.basis
        yield self._fit_linear_start(loss, np.ones(len(basis)))
        if self.design.form.has_intercept:
            yield np.eye(1, basis.shape[1])[0] * (0.0 if self.is_log_space else self.cost.mean())
        if randomized:
            start_count = limit_start_count(basis, min(8 * len(self.terms), MAX_STARTS))
            for index, weights in enumerate(draw_start_weights(len(basis), start_count)):
                # Powers of cost shift the weight of some starts to the high-cost rows.
                yield self._fit_linear_start(loss, weights * self.cost ** (index % 3))

    def _has_extreme_overestimate(self, loss: SquaredError, parameters: FloatArray) -> bool:
        """Return whether `parameters` overestimate a row severely, which suggests another local minimum."""
        min_value = loss.compute_errors(self.mean_function.evaluate(parameters)).min()
        return loss.is_relative and bool(min_value < (-0.95 if self.is_log_space else -0.75))

    def _filter_feasible_starts(
        self, loss: SquaredError, starts: Iterable[FloatArray]
    ) -> Iterator[FloatArray]:
        """Clip `starts` to the bounds, and yield those at which `loss` is finite."""
        has_feasible_start = False
        for start in starts:
            start = np.clip(start, self.lower, self.upper)
            if np.isfinite(loss.evaluate(self.mean_function.evaluate(start))):
                has_feasible_start = True
                yield start
        if not has_feasible_start and loss.is_relative and type(self.mean_function) is LinearMean:
            yield self._positive_start

    def _fit_linear_start(self, loss: SquaredError, weights: FloatArray) -> FloatArray:
        """Return the linear regression with row `weights` that best approximates `loss`."""
        basis = self.mean_function.basis
        if self.is_log_space:
            return self._fit_free_parameters(np.log(self.cost), weights * self.row_weights, self.is_free)
        start = self._fit_free_parameters(self.cost, weights * loss.compute_weights(self.cost), self.is_free)
        if self.design.form.has_intercept and (min_value := (basis @ start).min()) <= 0:
            start[0] += self.cost.min() - min_value
        return start

    def _fit_free_parameters(self, target: FloatArray, weights: FloatArray, is_free: BoolArray) -> FloatArray:
        """Regress `target` on the basis columns that are `is_free` with `weights`, holding the others."""
        basis = self.mean_function.basis
        if is_free.all():
            return fit_weighted_regression(basis, target, weights)
        parameters = np.where(is_free, 0.0, self.lower[: len(is_free)])
        parameters[is_free] = fit_weighted_regression(basis[:, is_free], target - basis @ parameters, weights)
        return parameters

    def build_equation(self, parameters: FloatArray, loss: SquaredError | None = None) -> Equation:
        """Convert scaled `parameters` to an equation.

        If `loss` is given and no bound is active, the equation has that loss's asymptotic standard errors.
        """
        coefficients = parameters * self.scales + self.shifts
        # The derivative of each coefficient with respect to each parameter.
        coefficient_jacobian = np.diag(self.scales)
        origin = self.origin - self.reported_origin
        origin_offset = float(coefficients[self.slope_slice] @ origin)
        if self.is_triad:
            # A diverging exponent stops only when every row but the most extreme is lost to rounding error.
            free_slopes = (coefficients * self.is_free)[self.slope_slice]
            linear_predictors = np.unique(self.design.matrix[:, self.terms] @ free_slopes)
            if abs(origin_offset) > 300 or np.diff(linear_predictors[-2:]).sum() > MAX_TRIAD_LOG_GAP:
                raise self.build_convergence_error("The fit")
            coefficients[-1] *= np.exp(-origin_offset)
            coefficient_jacobian[-1, -1] *= np.exp(-origin_offset)
            coefficient_jacobian[-1, self.slope_slice] = (
                -coefficients[-1] * origin * self.scales[self.slope_slice]
            )
        elif self.design.form.has_intercept:
            coefficients[0] -= origin_offset
            coefficient_jacobian[0, self.slope_slice] = -origin * self.scales[self.slope_slice]
        fitted = self._expand_to_all_coefficients(coefficients)
        if self.bounds.names:
            fitted = self.bounds.clip(fitted)
        has_active_bound = ((parameters <= self.lower) | (parameters >= self.upper))[self.is_free].any()
        residual_df = len(self.cost) - int(self.is_free.sum())
        errors = None
        if loss is not None and residual_df > 0 and self.is_free.any() and not has_active_bound:
            errors = self._compute_standard_errors(loss, parameters, coefficient_jacobian, residual_df)
        constant = float(fitted[0]) if self.design.form.has_intercept else 0.0
        intercept = constant - float(fitted[1:-1][self.terms] @ self.reported_origin)
        factor = float(fitted[-1]) if self.is_triad else float(not self.design.form.has_scale_factor)
        return Equation(
            self.design.form, self.design.terms, intercept, fitted[1:-1], factor, errors, residual_df
        )

    def _compute_standard_errors(
        self, loss: SquaredError, parameters: FloatArray, coefficient_jacobian: FloatArray, residual_df: int
    ) -> FloatArray | None:
        estimates = self.mean_function.evaluate(parameters)
        weighted = (
            self.mean_function.compute_jacobian(parameters, estimates)[:, self.is_free]
            * np.sqrt(loss.compute_weights(estimates))[:, None]
        )
        inverse, singular = dtrtri(compute_r_factor(weighted))
        if singular:
            return None
        scale = np.sqrt(self.row_weights @ loss.compute_errors(estimates) ** 2 / residual_df)
        norms = np.linalg.norm(coefficient_jacobian[:, self.is_free] @ inverse, axis=1)
        errors = self._expand_to_all_coefficients(np.where(self.is_free, scale * norms, np.nan))
        return errors if self.design.form.has_scale_factor else errors[:-1]

    def _expand_to_all_coefficients(self, values: FloatArray) -> FloatArray:
        expanded = np.full(len(self.design.terms) + 2, np.nan)
        expanded[self.coefficient_indexes] = values
        return expanded

    def _generate_triad_starts(self, loss: SquaredError) -> Iterator[FloatArray]:
        basis = self.mean_function.basis
        if len(np.unique(basis, axis=0)) < self.is_free.sum():
            raise FitError(
                "The drivers have too few distinct values to identify both the constant and the factor of "
                "form=triad. Use form=power or form=linear."
            )
        positive_cost = (
            self.cost if self.cost.min() > 0 else self.cost - self.cost.min() + 0.1 * np.ptp(self.cost)
        )
        power_coefficients = self._fit_free_parameters(
            np.log(positive_cost), self.row_weights, np.append(True, self.is_free[1:-1])
        )
        yield np.concatenate([[0.0], power_coefficients[1:], np.exp(power_coefficients[:1])])
        weights = loss.compute_weights(self.cost)
        for multiplier in TRIAD_EXPONENT_MULTIPLIERS:
            start = np.clip(
                np.concatenate([[0.0], multiplier * power_coefficients[1:], [0.0]]), self.lower, self.upper
            )
            refitted = TriadMean(basis).refit_linear_parameters(start, self.cost, weights, self.is_free)
            if refitted is not None:
                yield refitted

    @cached_property
    def _positive_start(self) -> FloatArray:
        """Linear parameters within the bounds that give every row a positive estimate."""
        from scipy.optimize import linprog

        basis = self.mean_function.basis
        limits = [*zip(self.lower, self.upper, strict=True), (None, 1)]
        solution = linprog(
            np.append(np.zeros(basis.shape[1]), -1),
            np.column_stack([-basis, self.cost]),
            0 * self.cost,
            bounds=limits,
        )
        if not solution.success or solution.x[-1] <= 1e-9:
            qualifier, hint = (
                (" within the bounds", RELAX_HINT) if self.bounds.names else ("", "Use form=power")
            )
            raise FitError(
                f"No {self.design.form} equation{qualifier} is above zero for every row, "
                f"as percent errors require. {hint}."
            )
        return np.asarray(np.clip(solution.x[:-1], self.lower, self.upper))


def _select_terms(design: Design, bounds: Bounds) -> IndexArray:
    """Return the independent free terms of `design`, preferring those in `bounds`, then the fixed terms."""
    is_fixed, is_bounded = bounds.is_fixed[1:-1], bounds.is_bounded[1:-1]
    order = np.argsort(~is_bounded[~is_fixed], kind="stable") if bounds.is_bounded.any() else None
    fixed_values = bounds.fixed_values
    if fixed_values is not None and design.form.has_scale_factor:
        # A triad's factor takes the role of the constant in the product.
        fixed_values = np.append(fixed_values[-1], fixed_values[1:])
    least_squares = LeastSquares.fit(design, order, NEWTON_RANK_TOLERANCE, fixed_values)
    return np.append(least_squares.kept_terms, np.flatnonzero(is_fixed))
