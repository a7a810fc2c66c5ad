"""The equation estimators that need no compiled kernel."""

from xlcostml.models.estimators.base import EquationEstimator
from xlcostml.models.parametric import bayes, gradient_descent, mupe, ols, ridge, zmpe


class OLS(ols.OLS, EquationEstimator):
    """Least squares. A multiplicative `form` is fitted in logs, unless `space="unit"`."""


class MUPE(mupe.MUPE, EquationEstimator):
    """Minimum unbiased percent error regression. `bounds` maps a term to its (low, high) coefficient."""


class ZMPE(zmpe.ZMPE, EquationEstimator):
    """Zero-bias minimum percent error regression. `bounds` maps a term to its (low, high) coefficient."""


class GradientDescent(gradient_descent.GradientDescent, EquationEstimator):
    """Least squares by gradient descent at the learning `rate`, to convergence or for `steps` steps."""


class Ridge(ridge.Ridge, EquationEstimator):
    """Minimize `SSE/n + lambda1 * sum(b^2)`. If `lambda1` is None, leave-one-out error selects it."""


class Bayes(bayes.Bayes, EquationEstimator):
    """Bayesian regression. `priors` maps a term to the (mean, standard deviation) of its coefficient."""
