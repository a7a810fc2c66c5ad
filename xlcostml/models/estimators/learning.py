"""The learning curve estimator."""

import math

from sklearn.utils.validation import check_is_fitted

from xlcostml.models.estimators.base import Estimator
from xlcostml.models.learning import model


class LearningCurve(model.LearningCurve, Estimator):
    """A learning curve. The columns of `X` are a unit number, or each lot's first and last unit.

    With `rate=True`, an optional third column is the production rate, which defaults to the lot's quantity.
    """

    @property
    def t1_(self) -> float:
        """The cost of the first unit, including any correction from the median to the mean."""
        check_is_fitted(self)
        return math.exp(self.curve_.intercept) * self.mean_factor_

    @property
    def slope_(self) -> float:
        """The factor on cost for each doubling of the unit number, such as 0.85."""
        check_is_fitted(self)
        return float(2 ** self.curve_.exponents[0])

    @property
    def rate_slope_(self) -> float:
        """The factor on cost for each doubling of the rate; 1 without a rate term."""
        check_is_fitted(self)
        return float(2 ** self.curve_.exponents[1:].sum())
