"""The single equation that comes closest to a fitted process."""

import numpy as np

from xlcostml.models.gaussian_process.component import ProcessComponent
from xlcostml.models.parametric.equation import Equation
from xlcostml.preprocessing.design import Design
from xlcostml.tables.types import FloatArray

PENALTY = 1.0
IRLS_ITERATIONS = 5


def fit_closest_equation(
    design: Design, component: ProcessComponent, fitted: FloatArray, outlier_scale: float = 0.0
) -> Equation:
    """Return the trend of `component`, plus a ridge fit to the remainder of the `fitted` values of `design`.

    A positive `outlier_scale` discounts the rows that remain further than that from the equation.
    """
    scaler = component.trend.scaler
    slopes = component.trend.target_scale * component.coefficients[:-1]
    features = np.column_stack([scaler.transform(design.matrix), np.ones(len(fitted))])
    penalties = np.diag(np.append(np.full(len(slopes), PENALTY), 0))
    remainders = fitted - (design.matrix - scaler.center) @ slopes

    def solve_ridge(weights: FloatArray) -> FloatArray:
        weighted = features.T * (weights / weights.mean())
        return np.linalg.solve(weighted @ features + penalties, weighted @ remainders)

    solution = solve_ridge(design.row_weights)
    for _ in range(IRLS_ITERATIONS if outlier_scale else 0):
        solution = solve_ridge(
            design.row_weights / np.hypot(1, (remainders - features @ solution) / outlier_scale)
        )
    slopes = slopes + solution[:-1] / scaler.scale
    return Equation(design.form, design.terms, float(solution[-1] - slopes @ scaler.center), slopes)
