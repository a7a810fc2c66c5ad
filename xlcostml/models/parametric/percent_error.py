"""The base class of MUPE and ZMPE."""

from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.equation_model import ALL_FORMS, EquationModel
from xlcostml.models.parametric.solvers.bounds import BoundsSpec, FixedSpec
from xlcostml.models.parametric.solvers.least_squares import get_redundancy_warnings
from xlcostml.models.parametric.solvers.nonlinear import NonlinearProblem
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.training_set import TrainingSet


class PercentErrorModel(EquationModel):
    """Minimize a loss on `(y - f) / f` in any `form`, with optional `bounds` on the coefficients."""

    supported_forms = ALL_FORMS
    encodes_all_levels = False

    def __init__(
        self,
        form: str = "power",
        bounds: BoundsSpec = None,
        estimate: str = "median",
        fixed: FixedSpec = None,
    ) -> None:
        self.form = form
        self.bounds = bounds
        self.estimate = estimate
        self.fixed = fixed

    @property
    def estimates_mean(self) -> bool:
        """Always true: the percent errors average zero, so `estimate` applies no correction."""
        return True

    def _select_design(self, training_set: TrainingSet) -> Design:
        training_set.require_positive_cost("a percent error", "use OLS with form=linear")
        return super()._select_design(training_set)

    def get_warnings(self) -> list[str]:
        return self.warnings_

    def _fit(self, design: Design) -> None:
        self.equation_ = self._fit_equation(NonlinearProblem(design, self.bounds_))
        self.warnings_ = get_redundancy_warnings(self.equation_) + self.bounds_.get_warnings(self.equation_)

    def _fit_equation(self, problem: NonlinearProblem) -> Equation:
        """Return the equation that minimizes this method's loss on `problem`."""
        raise NotImplementedError

    def _compute_mean_factor(self, design: Design) -> float:
        return 1.0

    @property
    def requires_positive_cost(self) -> bool:
        return True
