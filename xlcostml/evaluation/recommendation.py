"""The choice of a recommended method and of the best plain equation from a ranking."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from xlcostml.evaluation.comparison import ComparisonEntry, Ranking
from xlcostml.evaluation.paired_losses import PairedLosses
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.tables.table import Cases

# On fewer rows, the order of the held-out errors is mostly noise.
MIN_ROWS_TO_CHALLENGE = 10
# The chance that any one of the challengers wins by luck (Bonferroni).
FAMILY_SIGNIFICANCE_LEVEL = 0.05
SELECTION_FOLD_COUNT = 10


@dataclass(frozen=True)
class Choice:
    """A chosen `fit`. `expected_error` is its ranking metric, corrected for having been chosen."""

    fit: ValidatedModel
    expected_error: float


@dataclass(frozen=True, eq=False)
class Comparison(Ranking):
    """A ranking with its two answers. `best_equation` is None if no method gave a usable equation."""

    recommendation: Choice
    best_equation: Choice | None
    # The method that is recommended unless another beats it in the paired test.
    incumbent: ValidatedModel

    @property
    def recommended(self) -> ValidatedModel:
        return self.recommendation.fit


def recommend_methods(ranking: Ranking, cases: Cases) -> Comparison:
    """Choose the recommendation and the best equation of `ranking` for estimating `cases`.

    The default method is recommended unless a challenger beats it. Without it, the best equation is.
    """
    losses, fits = ranking.losses, [entry.fit for entry in ranking.entries if entry.fit]
    nonpositive = {index for index, fit in enumerate(fits) if _has_nonpositive_estimate(fit, cases)}
    distinct = [index for index in range(len(fits)) if not ranking.entries[index].identical_to]
    eligible = [index for index in distinct if index not in nonpositive] or distinct
    equations = _list_equations(fits, eligible)
    incumbents = [index for index in eligible if fits[index].spec.method.is_default]
    incumbents = incumbents or [index for index in eligible if fits[index].model.equation_] or eligible
    can_challenge = len(ranking.context.training_set) >= MIN_ROWS_TO_CHALLENGE

    def choose_method(sample: PairedLosses) -> int:
        return _find_winner(sample, _find_lowest_loss(sample, incumbents), eligible if can_challenge else ())

    incumbent, recommended = _find_lowest_loss(losses, incumbents), choose_method(losses)
    expected_loss = float(losses.means[recommended])
    if recommended != incumbent or len(incumbents) > 1:
        expected_loss = _estimate_selected_loss(losses, choose_method, () if can_challenge else incumbents)
    recommendation = Choice(fits[recommended], losses.convert_to_score(expected_loss))

    best_equation = recommendation if recommended in equations else None
    if equations and not best_equation:
        equation_loss = _estimate_selected_loss(
            losses, lambda sample: _find_lowest_loss(sample, equations), () if can_challenge else equations
        )
        # An equation that did not beat the recommendation in the paired test may not claim a lower error.
        best_equation = Choice(
            fits[_find_lowest_loss(losses, equations)],
            losses.convert_to_score(max(equation_loss, expected_loss)),
        )

    def mark_entry(index: int, entry: ComparisonEntry) -> ComparisonEntry:
        return replace(
            entry,
            is_recommended=index == recommended,
            is_best_equation=best_equation is not None and entry.fit is best_equation.fit,
            has_nonpositive_estimate=index in nonpositive,
        )

    entries = tuple(mark_entry(index, entry) for index, entry in enumerate(ranking.entries))
    return Comparison(ranking.context, entries, losses, recommendation, best_equation, fits[incumbent])


def _has_nonpositive_estimate(fit: ValidatedModel, cases: Cases) -> bool:
    """Return whether `fit` estimates zero or less for any of `cases`, although past costs are positive."""
    if not len(cases) or fit.model.is_log_space or not fit.training_set.has_positive_cost:
        return False
    valid_indexes, matrix, _ = fit.encode_cases(cases)
    return bool(len(valid_indexes)) and bool((fit.model.predict_matrix(matrix) <= 0).any())


def _list_equations(fits: Sequence[ValidatedModel], indexes: Sequence[int]) -> list[int]:
    """Return those of `indexes` whose fit is an equation in the drivers, with any fixed coefficients."""
    equations = [
        index
        for index in indexes
        if fits[index].model.equation_ and not fits[index].spec.method.ignores_drivers
    ]
    return [index for index in equations if "fixed" in fits[index].spec.parameters] or equations


def _find_lowest_loss(losses: PairedLosses, indexes: Sequence[int]) -> int:
    return next(index for index in losses.sort_methods() if index in indexes)


def _find_winner(losses: PairedLosses, incumbent: int, candidates: Sequence[int]) -> int:
    """Return the best of `candidates` that beats `incumbent` in the paired test, or else `incumbent`."""
    challengers = [index for index in candidates if index != incumbent]
    winners = [
        index
        for index in challengers
        if losses.is_significantly_better(index, incumbent, FAMILY_SIGNIFICANCE_LEVEL / len(challengers))
    ]
    return _find_lowest_loss(losses, winners) if winners else incumbent


def _estimate_selected_loss(
    losses: PairedLosses, choose_method: Callable[[PairedLosses], int], indistinguishable: Sequence[int]
) -> float:
    """Cross-validate `choose_method`: score each fold of groups by the method chosen without that fold.

    The result is at least the chosen method's own loss, and the median loss of `indistinguishable`, the
    candidates that too few rows cannot rank. Their held-out fits share most rows, so folds miss their luck.
    """
    lower_bound = float(losses.means[choose_method(losses)])
    if indistinguishable:
        lower_bound = max(lower_bound, float(np.median(losses.means[list(indistinguishable)])))
    if losses.group_count < 2:
        return lower_bound
    fold_indexes = np.arange(losses.group_count) % SELECTION_FOLD_COUNT
    total_loss = sum(
        losses.totals[choose_method(losses.select_groups(fold_indexes != fold)), fold_indexes == fold].sum()
        for fold in np.unique(fold_indexes)
    )
    return max(lower_bound, float(total_loss / losses.weights.sum()))
