"""Least squares by batch gradient descent."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from xlcostml.errors import FitError
from xlcostml.models.distributions import StudentT
from xlcostml.models.parameter_checks import check_boolean, check_integer, check_positive
from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.equation_model import EquationModel
from xlcostml.models.parametric.solvers.bounds import FixedSpec
from xlcostml.models.parametric.solvers.least_squares import (
    LeastSquares,
    compute_graded_svd,
    get_redundancy_warnings,
)
from xlcostml.models.tuning import ValidationCurve
from xlcostml.preprocessing.design import Design
from xlcostml.tables.types import FloatArray, SummaryItem

MAX_STEPS = 10**12
# The largest fraction of the initial error that remains, in any direction, at convergence.
CONVERGENCE_TOLERANCE = 1e-15


class DescentPath:
    """The iterates of gradient descent toward `least_squares` at learning rate `rate`, in closed form.

    The update is linear, so the error decays geometrically along each singular vector. `scale` standardizes
    the terms first.
    """

    def __init__(self, least_squares: LeastSquares, rate: float | None, scale: bool) -> None:
        self.least_squares, design = least_squares, least_squares.design
        self.constant_count = constant_count = int(least_squares.has_intercept)
        self.origin = least_squares.term_means * (scale or not constant_count)
        self.scales = (
            design.column_scales[least_squares.kept_terms]
            if scale
            else np.ones(len(least_squares.kept_terms))
        )
        columns = least_squares.r_factor.copy()
        constant_column = columns[:, 0] if constant_count else np.zeros(len(columns))
        columns[:, constant_count:] += np.outer(constant_column, least_squares.term_means - self.origin)
        columns[:, constant_count:] /= self.scales
        left_vectors, self.singular_values, self.right_vectors = compute_graded_svd(columns)
        # An initial log cost of zero would make an early stop depend on the unit of cost.
        self.initial_intercept = (
            least_squares.target_mean if design.form.is_log_space or not constant_count else 0.0
        )
        self.initial_errors = (
            least_squares.projected_target
            + (least_squares.target_mean - self.initial_intercept) * constant_column
        ) @ left_vectors
        curvatures = self.singular_values**2 / len(design.cost)
        max_curvature = curvatures[0] if len(curvatures) else 1.0
        self.rate = float(f"{1 / max_curvature:.2g}") if rate is None else rate
        if self.rate * max_curvature >= 2 - 1e-12:
            raise FitError(
                f"Gradient descent diverges at a learning rate of {self.rate:g}. "
                f"Use a rate below {2 / max_curvature:.3g}, or leave it out."
            )
        step_fractions = np.maximum(self.rate * curvatures, 1e-300)
        self.overshoots = step_fractions > 1
        # ln(abs(1 - step_fractions)), accurate for very small fractions.
        self.log_decay = np.log1p(
            -np.minimum(np.where(self.overshoots, 2 - step_fractions, step_fractions), 1 - 1e-16)
        )
        self.steps_to_converge = math.ceil(
            math.log(CONVERGENCE_TOLERANCE) / self.log_decay.max(initial=-np.inf)
        )

    def compute_loss(self, steps: int) -> float:
        """Return the mean squared training error after `steps` updates."""
        remaining = self.initial_errors * np.exp(float(steps) * self.log_decay)
        return (self.least_squares.sse + float(remaining @ remaining)) / len(self.least_squares.design.cost)

    def build_equation(self, steps: int) -> Equation:
        """Return the equation after `steps` updates."""
        completed_fractions = -np.expm1(float(steps) * self.log_decay)
        completed_fractions = np.where(
            self.overshoots & bool(steps % 2), 2 - completed_fractions, completed_fractions
        )
        coefficients = (
            completed_fractions * self.initial_errors / np.maximum(self.singular_values, 1e-300)
        ) @ self.right_vectors
        slopes = coefficients[self.constant_count :] / self.scales
        intercept = self.initial_intercept + coefficients[: self.constant_count].sum() - slopes @ self.origin
        return self.least_squares.build_equation(float(intercept), slopes)


class GradientDescent(EquationModel):
    """Starting from zero, repeat `b -= rate * mean((f - y) * x)`, with `x = 1` for the constant.

    It converges to the OLS solution, unless `steps` stops it early. `rate` defaults to half the rate at which
    it diverges. `scale` standardizes the drivers. In log space, the constant starts at the mean log cost.
    """

    encodes_all_levels = False
    tuned_parameters = ("steps",)

    def __init__(
        self,
        rate: float | None = None,
        steps: int | None = None,
        form: str = "linear",
        scale: bool = True,
        estimate: str = "median",
        fixed: FixedSpec = None,
    ) -> None:
        self.rate = rate
        self.steps = steps
        self.form = form
        self.scale = scale
        self.estimate = estimate
        self.fixed = fixed

    def get_candidates(self, design: Design) -> Sequence[tuple[int, ...]]:
        final_step = (
            min(self._build_descent_path(design).steps_to_converge, MAX_STEPS)
            if self.steps is None
            else self._check_steps()
        )
        checkpoints = [digit * 10**power for power in range(12) for digit in (1, 2, 3, 5, 7)]
        return [(steps,) for steps in [0, *checkpoints] if steps < final_step] + [(final_step,)]

    def compute_validation_curve(self, design: Design, values: Sequence[tuple[Any, ...]]) -> ValidationCurve:
        descent_path = self._build_descent_path(design)
        step_counts = [check_integer("steps", steps, MAX_STEPS, minimum=0) for (steps,) in values]
        losses = np.array([descent_path.compute_loss(steps) for steps in step_counts])
        return ValidationCurve(
            self.tuned_parameters,
            tuple((steps,) for steps in step_counts),
            losses,
            error_name="Training loss",
        )

    def predict_distribution(self, matrix: FloatArray) -> StudentT | None:
        return self.descent_path_.least_squares.predict_distribution(matrix) if self.converged_ else None

    def get_summary_items(self) -> list[SummaryItem]:
        return [("Training loss", self.descent_path_.compute_loss(self.settings_["steps"]))]

    def get_warnings(self) -> list[str]:
        early_stop_warning = (
            f"Gradient descent stopped after {self.settings_['steps']:,} steps, before it converged. "
            "Omit steps= to reach the least squares solution."
        )
        return get_redundancy_warnings(self.equation_) + ([] if self.converged_ else [early_stop_warning])

    def _fit(self, design: Design) -> None:
        self.descent_path_ = descent_path = self._build_descent_path(design)
        steps = descent_path.steps_to_converge if self.steps is None else self._check_steps()
        if steps > MAX_STEPS and (self.rate is not None or not self.scale):
            hint = "Increase or omit rate" if self.scale else "Omit scale=no"
            raise FitError(
                f"Gradient descent did not converge in {MAX_STEPS:,} steps at a learning rate of "
                f"{descent_path.rate:g}. {hint}, or stop it early with steps=."
            )
        self.converged_ = steps >= descent_path.steps_to_converge
        self.equation_ = (
            descent_path.least_squares.equation if self.converged_ else descent_path.build_equation(steps)
        )
        self.settings_ = {"rate": descent_path.rate, "steps": steps, "scale": bool(self.scale)}

    def _build_descent_path(self, design: Design) -> DescentPath:
        rate = None if self.rate is None else check_positive("The learning rate", self.rate)
        least_squares = LeastSquares.fit(design, fixed_values=self._resolve_bounds(design).fixed_values)
        return DescentPath(least_squares, rate, check_boolean("scale", self.scale))

    def _check_steps(self) -> int:
        return check_integer("steps", self.steps, MAX_STEPS)
