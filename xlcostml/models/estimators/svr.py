"""The support vector estimator."""

from xlcostml.models.estimators.base import EquationEstimator
from xlcostml.models.svr import model


class SVR(model.SVR, EquationEstimator):
    """Support vector regression, which ignores errors within `epsilon`. `kernel="rbf"` fits no equation."""
