"""Ordinary least squares, in log space or in cost units."""

import numpy as np

from xlcostml.errors import FitError
from xlcostml.models.distributions import StudentT
from xlcostml.models.parameter_checks import check_choice
from xlcostml.models.parametric.equation_model import ALL_FORMS, EquationModel
from xlcostml.models.parametric.solvers.bounds import FixedSpec
from xlcostml.models.parametric.solvers.least_squares import LeastSquares, get_redundancy_warnings
from xlcostml.models.parametric.solvers.losses import SquaredError
from xlcostml.models.parametric.solvers.nonlinear import NonlinearProblem
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.tables.types import FloatArray


class OLS(EquationModel):
    """Minimize `sum(w * (y - f)^2)`, where `w` is the row weight.

    The power and exponential forms take the logs of `y` and `f`, unless `space="unit"`. A triad is always
    fitted in cost units. For a log-space fit, `estimate` selects the median, or the mean by Duan's factor
    ("mean" or "duan"), the PING factor ("ping") or Goldberger's per-case factor ("goldberger").
    """

    supported_forms = ALL_FORMS
    supported_estimates = (*EquationModel.supported_estimates, "ping", "goldberger")
    encodes_all_levels = False

    def __init__(
        self, form: str = "linear", space: str = "log", estimate: str = "median", fixed: FixedSpec = None
    ) -> None:
        self.form = form
        self.space = space
        self.estimate = estimate
        self.fixed = fixed

    @property
    def estimates_mean(self) -> bool:
        """Whether this is a nonlinear fit in cost units, which estimates the mean without correction."""
        return self.form == FunctionalForm.TRIAD or self.space == "unit"

    def _fit(self, design: Design) -> None:
        check_choice("space", self.space, ("log", "unit"))
        self.least_squares_: LeastSquares | None = None
        if design.form.has_scale_factor or (self.space == "unit" and design.form.is_log_space):
            problem = NonlinearProblem(design, self.bounds_)
            loss = SquaredError(problem.cost, problem.row_weights)
            starts = problem.generate_starts(loss, randomized=True)
            self.equation_ = problem.build_equation(problem.solve(loss, starts, "Least squares"), loss)
            self.settings_ = {"space": "unit"}
        else:
            self.least_squares_ = LeastSquares.fit(design, fixed_values=self.bounds_.fixed_values)
            self.equation_ = self.least_squares_.equation

    def predict_matrix(self, matrix: FloatArray) -> FloatArray:
        if self.estimate != "goldberger" or not self.is_log_space or self.least_squares_ is None:
            return super().predict_matrix(matrix)
        correction = (
            (1 - self.least_squares_.compute_leverage(matrix)) * self.least_squares_.residual_variance / 2
        )
        with np.errstate(over="ignore"):
            return np.exp(self._predict(matrix) + correction)

    def predict_distribution(self, matrix: FloatArray) -> StudentT | None:
        return None if self.least_squares_ is None else self.least_squares_.predict_distribution(matrix)

    def get_warnings(self) -> list[str]:
        return get_redundancy_warnings(self.equation_)

    def _compute_mean_factor(self, design: Design) -> float:
        if self.least_squares_ is None:
            return 1.0
        if self.estimate in EquationModel.supported_estimates:
            return super()._compute_mean_factor(design)
        if not self.least_squares_.degrees_of_freedom:
            raise FitError(
                f"estimate={self.estimate} requires more rows than coefficients, but there are "
                f"{len(design.cost)} of each. Use estimate=median."
            )
        # (1 - p/n) * s^2 is the mean squared residual. `predict_matrix` applies Goldberger's factor.
        return (
            float(np.exp(self.least_squares_.sse / len(design.cost) / 2)) if self.estimate == "ping" else 1.0
        )
