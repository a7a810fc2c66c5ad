"""The Gaussian process estimator."""

from xlcostml.models.estimators.base import Estimator
from xlcostml.models.gaussian_process import auto


class Auto(auto.Auto, Estimator):
    """An equation with a Gaussian process correction. Every hyperparameter is estimated from the data."""
