"""Cross-validation of several methods on the same folds, ranked by held-out error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.cross_validation import cross_validate
from xlcostml.evaluation.paired_losses import LOSS_TOLERANCE, PairedLosses
from xlcostml.evaluation.shared_fits import build_model_factories
from xlcostml.evaluation.validated_model import ModelSpec, ValidatedModel, ValidationContext
from xlcostml.models.parallel import map_in_parallel
from xlcostml.models.registry import Method

# Receives (completed fit count, total fit count), possibly on a worker thread. It may raise to cancel.
ProgressCallback = Callable[[int, int], None]

IDENTITY_TOLERANCE = 1e-9
TIE_SIGNIFICANCE_LEVEL = 0.025
# The t test has little power on a few rows, so a tie also requires an error ratio within this limit.
MAX_TIED_ERROR_RATIO = 4 / 3


@dataclass(frozen=True)
class ComparisonEntry:
    """One method's result. A method that failed has a `failure`, and no `fit` or `rank`."""

    spec: ModelSpec
    fit: ValidatedModel | None = None
    failure: CellError | None = None
    rank: int | None = None
    is_tied: bool = False
    # The best-ranked method that is the same model.
    identical_to: Method | None = None
    # `recommend_methods` sets these, since they depend on the cases.
    is_recommended: bool = False
    is_best_equation: bool = False
    has_nonpositive_estimate: bool = False


@dataclass(frozen=True, eq=False)
class Ranking:
    """The methods in order of held-out error."""

    context: ValidationContext
    # Best first, failures last.
    entries: tuple[ComparisonEntry, ...]
    # One row for each entry that has a rank.
    losses: PairedLosses

    @property
    def metric(self) -> str:
        """The name of the `Scores` field that orders the entries."""
        return self.losses.metric


def select_ranking_metric(context: ValidationContext, requested_metric: str | None = None) -> str:
    """Return `requested_metric` if the costs in `context` allow it, or the default metric for them."""
    if requested_metric in ("typical_miss", "mape"):
        context.training_set.require_positive_cost("a ranking by percentage errors", "use rank=rmse")
    return requested_metric or ("typical_miss" if context.training_set.has_positive_cost else "rmse")


def compare_methods(
    context: ValidationContext,
    specs: Sequence[ModelSpec],
    metric: str,
    progress: ProgressCallback | None = None,
) -> Ranking:
    """Fit and cross-validate each of `specs` on `context`, and rank them by `metric`.

    `progress` is called after each fit. If every method fails, the first failure is raised.
    """
    fit_counter, total_fit_count = count(1), len(specs) * (len(context.folds.splits) + 1)

    def report_progress() -> None:
        if progress:
            progress(next(fit_counter), total_fit_count)

    def fit_all_rows(spec: ModelSpec) -> ComparisonEntry:
        try:
            return ComparisonEntry(spec, ValidatedModel(context, spec))
        except CellError as failure:
            return ComparisonEntry(spec, failure=failure.with_traceback(None))
        finally:
            report_progress()

    entries = map_in_parallel(fit_all_rows, specs, context.training_set)
    fits = {index: entry.fit for index, entry in enumerate(entries) if entry.fit}
    total_fit_count -= (len(entries) - len(fits)) * len(context.folds.splits)
    # Learning curves have their own drivers, on the same rows.
    for reads_lots in sorted({fit.spec.method.reads_lots for fit in fits.values()}):
        family = [fit for fit in fits.values() if fit.spec.method.reads_lots == reads_lots]
        factories = build_model_factories([fit.spec for fit in family])
        results = cross_validate(factories, family[0].training_set, context.folds, report_progress)
        for fit, outcome in zip(family, results, strict=True):
            fit.validation_result = outcome
    validated_fits = []
    for index, fit in fits.items():
        result = fit.validation_result
        if isinstance(result, CellError):
            entries[index] = ComparisonEntry(fit.spec, failure=result)
        else:
            validated_fits.append(fit)
    if not validated_fits:
        raise next(entry.failure for entry in entries if entry.failure)
    ranked_entries, losses = _rank_fits(validated_fits, metric)
    return Ranking(context, (*ranked_entries, *(entry for entry in entries if entry.failure)), losses)


def _rank_fits(fits: Sequence[ValidatedModel], metric: str) -> tuple[list[ComparisonEntry], PairedLosses]:
    """Return an entry for each of the validated `fits`, best `metric` first, and their losses."""
    losses = PairedLosses.from_results([fit.held_out for fit in fits], metric, fits[0].training_set)
    order = losses.sort_methods()
    fits, losses = [fits[index] for index in order], replace(losses, totals=losses.totals[order])
    last_tied_index = max(index for index in range(len(fits)) if _is_tied_with_best(losses, index))
    entries = [
        ComparisonEntry(
            fit.spec,
            fit,
            rank=index + 1,
            is_tied=index <= last_tied_index,
            identical_to=next(
                (other.spec.method for other in fits[:index] if _is_identical(fit, other)), None
            ),
        )
        for index, fit in enumerate(fits)
    ]
    return entries, losses


def _is_tied_with_best(losses: PairedLosses, index: int) -> bool:
    """Return whether method `index` of `losses` is not detectably worse than method 0."""
    means = losses.means
    if not index or means[index] - means[0] <= LOSS_TOLERANCE:
        return True
    max_loss_ratio = MAX_TIED_ERROR_RATIO ** (2 if losses.metric == "rmse" else 1)
    if losses.group_count < 2 or means[index] > means[0] * max_loss_ratio:
        return False
    return not losses.is_significantly_better(0, index, TIE_SIGNIFICANCE_LEVEL)


def _is_identical(fit: ValidatedModel, other: ValidatedModel) -> bool:
    """Return whether `fit` and `other` are the same equation, on all rows and in every fold."""
    equation, other_equation = fit.model.equation_, other.model.equation_
    if not equation or not other_equation or equation.form != other_equation.form:
        return False
    if fit.spec.parameters.get("fixed") != other.spec.parameters.get("fixed"):
        return False
    tolerance = IDENTITY_TOLERANCE * np.abs(fit.training_set.cost).mean()
    return all(
        np.abs(estimates - other_estimates).max() <= tolerance
        for estimates, other_estimates in (
            (fit.held_out.estimates, other.held_out.estimates),
            (fit.fitted_values, other.fitted_values),
        )
    )
