"""The neural network estimator."""

from xlcostml.models.estimators.base import Estimator
from xlcostml.models.neural import model


class Neural(model.Neural, Estimator):
    """The mean of `starts` tanh networks, with hidden layer sizes `nodes` and weight `decay`."""
