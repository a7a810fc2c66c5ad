"""The sentences that the roll-up report and the command line share."""

import math
from collections.abc import Iterator

import numpy as np

from xlcostml.evaluation.diagnostics.finding import format_truncated_list
from xlcostml.functions.risk import describe_repair
from xlcostml.risk.estimates import CaseEstimate
from xlcostml.workbooks.rollup_report.analysis import RollupAnalysis

MAX_NEGATIVE_SHARE = 0.01


def describe_budget(analysis: RollupAnalysis) -> str:
    """Return the budget, its reserve and the chance that the point estimate suffices."""
    total, point = analysis.rollup.total, analysis.point
    if not total.varies:
        return (
            f"The total is {analysis.format_cost(total.mean)} in every trial, since no element is uncertain."
        )
    reserve = analysis.budget - point
    share = f" ({abs(reserve / point):.0%})" if point else ""
    chance = total.cdf(point)
    chance_text = "under 1%" if chance < 0.01 else "over 99%" if chance > 0.99 else f"{chance:.0%}"
    return (
        f"The {analysis.budget_label} is {analysis.format_cost(analysis.budget)}, which is "
        f"{analysis.format_cost(abs(reserve))}{share} {'above' if reserve >= 0 else 'below'} the point "
        f"estimate of {analysis.format_cost(point)}. The chance of staying within the point estimate "
        f"is {chance_text}."
    )


def describe_correlation(analysis: RollupAnalysis) -> str:
    """Return the rank correlation in force."""
    correlation = analysis.options.correlation
    return f"{correlation:g} between every pair of elements" if isinstance(correlation, float) else "a matrix"


def list_cautions(analysis: RollupAnalysis) -> Iterator[str]:
    """Yield what a reader must know before using the budget."""
    rollup = analysis.rollup
    if analysis.hidden_names:
        yield f"Hidden rows are included in the total: {format_truncated_list(analysis.hidden_names)}."
    if rollup.repair_change:
        yield describe_repair(rollup)
    estimates = {leaf.name: leaf.value for leaf in rollup.wbs.leaves if isinstance(leaf.value, CaseEstimate)}
    if names := [name for name, estimate in estimates.items() if not estimate.error_spread]:
        yield f"A model without a prediction error understates the risk: {format_truncated_list(names)}."
    if names := [name for name, estimate in estimates.items() if _is_outside_history(estimate)]:
        yield f"A driver's likely value is outside the model's history: {format_truncated_list(names)}."
    if names := [
        name for name in estimates if rollup.leaf_samples[name].cdf(-math.ulp(0)) > MAX_NEGATIVE_SHARE
    ]:
        yield (
            f"A model gives a negative cost in some trials: {format_truncated_list(names)}. "
            "A power form would not."
        )


def _is_outside_history(estimate: CaseEstimate) -> bool:
    table = estimate.fit.table
    history, values = table.get_history().drivers.values, estimate.case.drivers.values[0]
    # Later lots are always beyond the history.
    if not len(history) or estimate.fit.spec.method.reads_lots:
        return False
    is_outside = (values < np.fmin.reduce(history)) | (values > np.fmax.reduce(history))
    return bool(is_outside.any())
