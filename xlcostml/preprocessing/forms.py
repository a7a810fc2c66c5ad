"""The functional forms of a cost estimating relationship."""

from enum import StrEnum
from functools import cached_property

# The value of `form` that selects a form from the data. It is not a form itself.
AUTO_FORM = "auto"


class FunctionalForm(StrEnum):
    """How drivers combine into a cost. Each member equals the text that users pass as `form`.

    Test a property, not a member, so that a new form needs no change outside this class.
    """

    LINEAR = "linear"  # a + b1*x1 + b2*x2
    POWER = "power"  # a * x1^b1 * x2^b2
    EXPONENTIAL = "exponential"  # a * c1^x1 * c2^x2
    FACTOR = "factor"  # b1*x1 + b2*x2
    TRIAD = "triad"  # a + f * x1^b1 * x2^b2
    SKEWED = "skewed"  # Internal, for clustering and classification: linear, with skewed drivers in logs.

    @cached_property
    def is_log_space(self) -> bool:
        """Whether the target is log cost, which requires every cost to be positive."""
        return self in (FunctionalForm.POWER, FunctionalForm.EXPONENTIAL)

    @cached_property
    def logs_drivers(self) -> bool:
        """Whether every size driver is encoded as its logarithm."""
        return self in (FunctionalForm.POWER, FunctionalForm.TRIAD)

    @cached_property
    def logs_skewed_drivers(self) -> bool:
        """Whether a size driver is encoded as its logarithm only if it is right-skewed."""
        return self is FunctionalForm.SKEWED

    @cached_property
    def is_multiplicative(self) -> bool:
        """Whether the terms multiply, so that a coefficient is an exponent or a multiplier."""
        return self.is_log_space or self.has_scale_factor

    @cached_property
    def has_intercept(self) -> bool:
        """Whether the equation has a constant term."""
        return self is not FunctionalForm.FACTOR

    @cached_property
    def has_scale_factor(self) -> bool:
        """Whether the equation is `intercept + factor * exp(z)`, which is nonlinear in its coefficients."""
        return self is FunctionalForm.TRIAD

    @cached_property
    def constant_count(self) -> int:
        """The number of coefficients that belong to no driver."""
        return int(self.has_intercept) + int(self.has_scale_factor)
