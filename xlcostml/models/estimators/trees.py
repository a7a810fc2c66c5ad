"""The tree estimators."""

from xlcostml.models.estimators.base import Estimator
from xlcostml.models.trees import boost, forest, tree


class Tree(tree.Tree, Estimator):
    """A regression tree of at most `depth` levels, with at least `leaf` programs in each leaf."""


class Forest(forest.Forest, Estimator):
    """A random forest of `trees` trees, which considers `tries` drivers at each split."""


class Boost(boost.Boost, Estimator):
    """Stochastic gradient boosting with `trees` trees and the learning `rate`."""
