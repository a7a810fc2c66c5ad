"""Cost as a function of the parameters, with the derivatives that Newton's method requires.

Cost is scaled to a mean of 1. `basis` is a column of ones, if the form has an intercept, then the scaled
terms.
"""

from dataclasses import dataclass

import numpy as np

from xlcostml.models.parametric.solvers.least_squares import compute_weighted_gram
from xlcostml.tables.types import BoolArray, FloatArray


@dataclass(frozen=True, eq=False)
class LinearMean:
    """The linear and factor forms."""

    basis: FloatArray

    def evaluate(self, parameters: FloatArray) -> FloatArray:
        """Return each row's estimate at `parameters`."""
        return self.basis @ parameters

    def compute_jacobian(self, parameters: FloatArray, estimates: FloatArray) -> FloatArray:
        """Return the derivatives of `estimates` with respect to `parameters`."""
        return self.basis

    def compute_hessian(
        self,
        jacobian: FloatArray,
        estimates: FloatArray,
        first_derivatives: FloatArray,
        second_derivatives: FloatArray,
    ) -> FloatArray:
        """Return the Hessian of a loss from its `first_derivatives` and `second_derivatives` by row."""
        return compute_weighted_gram(jacobian, second_derivatives)


class ExponentialMean(LinearMean):
    """The power and exponential forms."""

    def evaluate(self, parameters: FloatArray) -> FloatArray:
        return np.exp(self.basis @ parameters)

    def compute_jacobian(self, parameters: FloatArray, estimates: FloatArray) -> FloatArray:
        return self.basis * estimates[:, None]

    def compute_hessian(
        self,
        jacobian: FloatArray,
        estimates: FloatArray,
        first_derivatives: FloatArray,
        second_derivatives: FloatArray,
    ) -> FloatArray:
        return compute_weighted_gram(jacobian, second_derivatives + first_derivatives / estimates)


class TriadMean(LinearMean):
    """`a + b * exp(terms @ slopes)`, with parameters a, the slopes, then b."""

    def evaluate(self, parameters: FloatArray) -> FloatArray:
        return np.asarray(parameters[0] + parameters[-1] * self._compute_exponential(parameters))

    def compute_jacobian(self, parameters: FloatArray, estimates: FloatArray) -> FloatArray:
        exponential = self._compute_exponential(parameters)
        slope_columns = self.basis[:, 1:] * (parameters[-1] * exponential)[:, None]
        return np.column_stack([self.basis[:, 0], slope_columns, exponential])

    def compute_hessian(
        self,
        jacobian: FloatArray,
        estimates: FloatArray,
        first_derivatives: FloatArray,
        second_derivatives: FloatArray,
    ) -> FloatArray:
        hessian = super().compute_hessian(jacobian, estimates, first_derivatives, second_derivatives)
        second_order_terms = (self.basis[:, 1:].T * first_derivatives) @ jacobian[:, 1:]
        hessian[1:-1, 1:] += second_order_terms
        hessian[-1, 1:-1] += second_order_terms[:, -1]
        return hessian

    def refit_linear_parameters(
        self, parameters: FloatArray, target: FloatArray, weights: FloatArray, is_free: BoolArray
    ) -> FloatArray | None:
        """Refit those of a and b that are `is_free` to `target` with `weights`, or return None on overflow.

        Both are strongly correlated with the exponents, so this correction permits much longer Newton steps.
        """
        linear_indexes = np.array([0, -1])
        columns = np.column_stack([self.basis[:, 0], self._compute_exponential(parameters)])
        columns = columns[:, is_free[linear_indexes]]
        sqrt_weights = np.sqrt(weights)
        columns = columns * sqrt_weights[:, None]
        residuals = (target - self.evaluate(parameters)) * sqrt_weights
        norms = np.linalg.norm(columns, axis=0)
        if not (np.isfinite(residuals).all() and np.isfinite(norms).all() and norms.all()):
            return None
        refitted = parameters.copy()
        refitted[linear_indexes[is_free[linear_indexes]]] += (
            np.linalg.lstsq(columns / norms, residuals)[0] / norms
        )
        return refitted

    def _compute_exponential(self, parameters: FloatArray) -> FloatArray:
        return np.exp(self.basis[:, 1:] @ parameters[1:-1])
