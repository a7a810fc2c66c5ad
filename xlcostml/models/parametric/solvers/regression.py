"""The linear regression that remains after fixed coefficients move to the left-hand side."""

from functools import cached_property

import numpy as np

from xlcostml.errors import FitError
from xlcostml.models.parametric.equation import get_origins
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.weights import compute_mean
from xlcostml.tables.types import FloatArray

# Larger values overflow when they are squared.
MAX_OFFSET = 1e150


class Regression:
    """The regression of `target` on `matrix`, the terms of `design` that `fixed_values` leaves free.

    `fixed_values` is ordered as `Equation.standard_errors`, with NaN for a free coefficient. The fit passes
    through `term_means` and `target_mean`. If the constant is fixed, they are the origins and the constant.
    """

    def __init__(self, design: Design, fixed_values: FloatArray | None = None) -> None:
        self.design, self.fixed_values = design, fixed_values
        self.has_intercept = design.form.has_intercept
        self.matrix, self.target = design.matrix, design.target
        self.free_terms = np.arange(len(design.terms))
        self._fixed_slopes = np.full(len(design.terms), np.nan)
        constant = self._intercept_shift = 0.0
        if fixed_values is not None:
            self._fixed_slopes = fixed_values[1:-1]
            self.free_terms = np.flatnonzero(np.isnan(self._fixed_slopes))
            slopes = np.nan_to_num(self._fixed_slopes)
            self._intercept_shift = float(self.origins @ slopes)
            self.matrix = design.matrix[:, self.free_terms]
            self.target = design.target - (design.matrix - self.origins) @ slopes
            if not np.isnan(fixed_values[0]):
                self.has_intercept, constant = False, float(fixed_values[0])
            if not np.abs(self.target - constant).max() < MAX_OFFSET:
                raise FitError("The fixed coefficients make the estimate overflow. Enter smaller values.")
        if self.has_intercept:
            self.term_means = design.column_means[self.free_terms]
            self.target_mean = compute_mean(self.target, design.weights)
        else:
            self.term_means, self.target_mean = self.origins[self.free_terms], constant

    @cached_property
    def origins(self) -> FloatArray:
        """The origin of every term of `design`, whether free or fixed."""
        return get_origins(self.design.form, self.design.terms)

    @cached_property
    def term_scales(self) -> FloatArray:
        return self.design.column_scales[self.free_terms]

    @cached_property
    def standardized(self) -> FloatArray:
        if self.fixed_values is None and self.has_intercept:
            return self.design.standardized
        return (self.matrix - self.term_means) / self.term_scales

    @cached_property
    def centered_target(self) -> FloatArray:
        return self.target - self.target_mean

    @property
    def has_variation(self) -> bool:
        """Whether `target` varies about `target_mean`."""
        return bool(np.ptp(self.target) > 0 if self.has_intercept else self.centered_target.any())

    def apply_weights(self, values: FloatArray) -> FloatArray:
        """Return `values` with each row multiplied by the square root of its weight."""
        weights = self.design.weights
        return values if weights is None else (values.T * np.sqrt(weights)).T

    def expand_coefficients(self, intercepts: FloatArray, slopes: FloatArray) -> FloatArray:
        """Return rows of the whole equation's intercept and slopes, from this regression's rows of each."""
        coefficients = np.empty((len(slopes), len(self._fixed_slopes) + 1))
        coefficients[:, 0], coefficients[:, 1:] = intercepts - self._intercept_shift, self._fixed_slopes
        coefficients[:, self.free_terms + 1] = slopes
        return coefficients

    def unstandardize_slopes(self, standardized_slopes: FloatArray) -> FloatArray:
        """Return the whole equation's intercept and slopes, for each row of `standardized_slopes`."""
        slopes = standardized_slopes / self.term_scales
        return self.expand_coefficients(self.target_mean - slopes @ self.term_means, slopes)
