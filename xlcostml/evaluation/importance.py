"""Permutation importance: each driver's share of the variation in a model's estimates."""

from dataclasses import dataclass

import numpy as np

from xlcostml.evaluation.metrics import compute_rms
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.models.learning.equation import LearningEquation
from xlcostml.tables.types import IndexArray

MAX_PERMUTATION_PAIRS = 1_000


@dataclass(frozen=True)
class Importance:
    """A driver's name and its share of the total importance, from 0 to 1."""

    driver: str
    share: float


def compute_importances(fit: ValidatedModel) -> list[Importance]:
    """Return the importance of each driver of `fit`, largest first.

    It is the RMS change in the estimates when the driver is permuted between rows. An equation that is
    linear in its terms uses the standard deviation of the driver's contribution, which needs no sampling.
    """
    fit.require_history()
    if isinstance(curve := fit.model.equation_, LearningEquation):
        factors = curve.decompose_log_cost(fit.model.design_.matrix)
        effects = {name: float(log_effects.std()) for name, (_, log_effects) in factors.items()}
    else:
        effects = _compute_driver_effects(fit)
    total = sum(effects.values()) or 1.0
    return [
        Importance(name, effect / total)
        for name, effect in sorted(effects.items(), key=lambda item: -item[1])
    ]


def _compute_driver_effects(fit: ValidatedModel) -> dict[str, float]:
    model, design = fit.model, fit.model.design_
    equation = None if design.form.has_scale_factor else model.equation_
    row_indexes, donor_indexes = _sample_row_pairs(len(design.cost))
    base_estimates = model.predict_transformed(design.matrix[row_indexes])
    effects = {driver.name: 0.0 for driver in fit.table.columns}
    for name in dict.fromkeys(term.driver.name for term in design.terms):
        is_driver_term = np.array([term.driver.name == name for term in design.terms])
        if equation:
            effects[name] = float(
                (design.matrix[:, is_driver_term] @ np.nan_to_num(equation.slopes[is_driver_term])).std()
            )
        else:
            permuted_matrix = np.where(
                is_driver_term, design.matrix[donor_indexes], design.matrix[row_indexes]
            )
            effects[name] = compute_rms(model.predict_transformed(permuted_matrix) - base_estimates)
    return effects


def _sample_row_pairs(row_count: int) -> tuple[IndexArray, IndexArray]:
    """Return all ordered pairs of row indexes, or a fixed sample of `MAX_PERMUTATION_PAIRS` of them."""
    pair_indexes = (
        np.arange(row_count**2)
        if row_count**2 <= MAX_PERMUTATION_PAIRS
        else np.random.default_rng(0).integers(row_count**2, size=MAX_PERMUTATION_PAIRS)
    )
    return pair_indexes // row_count, pair_indexes % row_count
