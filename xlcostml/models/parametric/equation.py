"""A fitted cost estimating relationship."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xlcostml.preprocessing.encoding import Term
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.tables.types import BoolArray, FloatArray


@dataclass(frozen=True, eq=False)
class Equation:
    """The coefficients of a fitted equation. With `z` the dot product of `slopes` and the encoded `terms`:

    linear, factor      intercept + z       (a factor equation's intercept is 0)
    power, exponential  exp(intercept + z)
    triad               intercept + factor * exp(z)

    A slope is NaN if its term was dropped as redundant. Reports show `constant` in place of `intercept`.
    """

    form: FunctionalForm
    terms: tuple[Term, ...]
    intercept: float
    slopes: FloatArray
    factor: float = 1.0
    # Ordered as `constant`, the slopes, then a triad's factor. None if the method has no valid ones.
    standard_errors: FloatArray | None = None
    degrees_of_freedom: float = 0.0
    # Whether the user fixed `constant`, each slope, then the factor. None if nothing is fixed.
    is_fixed: BoolArray | None = None
    # The encoded rows whose fitted values the equation's text must reproduce.
    training_matrix: FloatArray | None = None

    @property
    def constant(self) -> float:
        """The intercept with each year or date measured from its origin."""
        return self.intercept + float(np.nan_to_num(self.slopes) @ get_origins(self.form, self.terms))

    @property
    def has_fixed_coefficients(self) -> bool:
        return self.is_fixed is not None

    @property
    def parameter_count(self) -> int:
        """The number of constants and nonzero slopes that were estimated from the data."""
        is_estimated = np.concatenate(
            [[self.form.has_intercept], np.nan_to_num(self.slopes) != 0, [self.form.has_scale_factor]]
        )
        return int(np.count_nonzero(is_estimated if self.is_fixed is None else is_estimated & ~self.is_fixed))

    def evaluate(self, matrix: FloatArray) -> FloatArray:
        """Return the fitted target for each row of `matrix`: log cost for a form in log space."""
        linear_predictor = matrix @ np.where(np.isnan(self.slopes), 0.0, self.slopes)
        if self.form.has_scale_factor:
            return np.asarray(self.intercept + self.factor * np.exp(linear_predictor))
        return np.asarray(self.intercept + linear_predictor)


def get_origins(form: FunctionalForm, terms: Sequence[Term]) -> FloatArray:
    """Return the value of each of `terms` at which the constant of `form` is reported.

    In log space a year is centered, because the constant at year 0 can underflow. Other origins are 0.
    """
    return np.array([term.driver.origin if form.is_log_space else 0.0 for term in terms], dtype=np.float64)


def format_term_name(form: FunctionalForm, term: Term) -> str:
    """Return the reported name of `term` in `form`, such as "Year - 1968" for a centered year."""
    [origin] = get_origins(form, [term])
    return term.name + format_shift(-origin)


def format_shift(shift: float) -> str:
    """Return the text that adds `shift` to an operand, which is empty for 0."""
    return f" {'+' if shift > 0 else '-'} {abs(shift):.15g}" if shift else ""
