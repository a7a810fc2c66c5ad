"""The equation estimators with an L1 penalty."""

from xlcostml.models.estimators.base import EquationEstimator
from xlcostml.models.parametric import elastic_net, lasso


class Lasso(lasso.Lasso, EquationEstimator):
    """Minimize `SSE/n + lambda2 * sum(abs(b))`. If `lambda2` is None, cross-validation selects it."""


class ElasticNet(elastic_net.ElasticNet, EquationEstimator):
    """Minimize `SSE/n + lambda1 * sum(b^2) + lambda2 * sum(abs(b))`. A penalty of None is tuned."""
