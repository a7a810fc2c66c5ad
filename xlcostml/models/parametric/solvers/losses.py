"""The loss functions of nonlinear least squares, MUPE and ZMPE, as functions of the estimates."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from xlcostml.tables.types import FloatArray


@dataclass(frozen=True, eq=False)
class SquaredError:
    """Half the sum of squared errors in cost units. Every sum over rows has `row_weights`."""

    cost: FloatArray
    row_weights: FloatArray
    is_relative: ClassVar[bool] = False

    def evaluate(self, estimates: FloatArray) -> float:
        """Return the loss at `estimates`, or infinity where it is undefined."""
        errors = self.compute_errors(estimates)
        return float(errors @ (self.row_weights * errors)) / 2

    def compute_errors(self, estimates: FloatArray) -> FloatArray:
        """Return each row's error at `estimates`, as a fraction of the estimate if `is_relative`."""
        return self.cost - estimates

    def compute_derivatives(self, estimates: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the first and second derivatives with respect to each of `estimates`."""
        return self.row_weights * (estimates - self.cost), self.compute_weights(estimates)

    def compute_weights(self, estimates: FloatArray) -> FloatArray:
        """Return the Gauss-Newton weights at `estimates`: positive approximate second derivatives."""
        return self.row_weights

    def compute_rank_one_term(self, estimates: FloatArray) -> FloatArray | None:
        """Return `v` if the Hessian at `estimates` is a diagonal plus `v v'`, or None if it is diagonal."""
        return None


class GammaDeviance(SquaredError):
    """`sum(y/f - 1 - ln(y/f))`, whose stationary points are the fixed points of MUPE's reweighting."""

    is_relative = True

    def evaluate(self, estimates: FloatArray) -> float:
        ratios = self.cost / estimates
        return float(self.row_weights @ (ratios - 1 - np.log(ratios))) if estimates.min() > 0 else np.inf

    def compute_errors(self, estimates: FloatArray) -> FloatArray:
        return self.cost / estimates - 1

    def compute_derivatives(self, estimates: FloatArray) -> tuple[FloatArray, FloatArray]:
        errors = self.compute_errors(estimates)
        sensitivity = self.row_weights / estimates
        return -errors * sensitivity, (2 * errors + 1) * sensitivity / estimates

    def compute_weights(self, estimates: FloatArray) -> FloatArray:
        return self.row_weights / estimates**2


@dataclass(frozen=True, eq=False)
class SquaredPercentError(GammaDeviance):
    """`(sum(e^2) + penalty_weight * (sum(e) - bias_target)^2) / 2`: ZMPE's augmented Lagrangian."""

    penalty_weight: float = 0.0
    bias_target: float = 0.0

    def evaluate(self, estimates: FloatArray) -> float:
        errors = self.compute_errors(estimates)
        weighted = self.row_weights * errors
        total = weighted @ errors
        if self.penalty_weight:
            total += self.penalty_weight * (weighted.sum() - self.bias_target) ** 2
        return float(total) / 2 if estimates.min() > 0 else np.inf

    def compute_bias(self, estimates: FloatArray) -> float:
        """Return the weighted sum of the percent errors at `estimates`."""
        return float(self.row_weights @ self.compute_errors(estimates))

    def compute_derivatives(self, estimates: FloatArray) -> tuple[FloatArray, FloatArray]:
        ratios = self.cost / estimates
        error_gradient = ratios - 1
        if self.penalty_weight:
            error_gradient += self.penalty_weight * (self.compute_bias(estimates) - self.bias_target)
        sensitivity = ratios / estimates
        weighted = self.row_weights * sensitivity
        return -error_gradient * weighted, weighted * (sensitivity + 2 * error_gradient / estimates)

    def compute_weights(self, estimates: FloatArray) -> FloatArray:
        return self.row_weights * (self.cost / estimates**2) ** 2

    def compute_rank_one_term(self, estimates: FloatArray) -> FloatArray | None:
        if not self.penalty_weight:
            return None
        return np.asarray(self.penalty_weight**0.5 * self.row_weights * self.cost / estimates**2)
