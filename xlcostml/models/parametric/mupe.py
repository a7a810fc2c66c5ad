"""Minimum unbiased percent error."""

from itertools import islice

from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.percent_error import PercentErrorModel
from xlcostml.models.parametric.solvers.losses import GammaDeviance
from xlcostml.models.parametric.solvers.nonlinear import NonlinearProblem


class MUPE(PercentErrorModel):
    """Find the fixed point of the iteration `b_k = argmin sum(((y - f(b)) / f(b_(k-1)))^2)`.

    The fixed point is a stationary point of the Gamma deviance, so the deviance is minimized directly: the
    iteration itself can cycle or reach an estimate of zero. The power form is a Gamma GLM with a log link.
    `bounds` maps a term, or "Constant", to the lower and upper bound of its reported coefficient.
    """

    def _fit_equation(self, problem: NonlinearProblem) -> Equation:
        loss = GammaDeviance(problem.cost, problem.row_weights)
        # In log space the deviance is convex, so one start is enough.
        starts = islice(problem.generate_starts(loss), 1 if problem.is_log_space else None)
        return problem.build_equation(problem.solve(loss, starts, "MUPE"), loss)
