"""Simulate a WBS: draw every leaf in every trial, then apply the factors and sum the tree."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri

from xlcostml.errors import CellError
from xlcostml.risk.correlation import (
    compute_principal_loadings,
    factor_rank_correlation,
    read_correlation_matrix,
)
from xlcostml.risk.distributions import transform_scores
from xlcostml.risk.estimates import CaseEstimate, require_consistent_names
from xlcostml.risk.rollup import NamedInput, Rollup
from xlcostml.risk.sampling import Sample, draw_scores
from xlcostml.risk.wbs import Element, Wbs
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.names import format_quoted, normalize_text
from xlcostml.tables.parsing.uncertain import UncertainValue
from xlcostml.tables.types import FloatArray, Rows

# Returns the cached value for a key, or computes it.
Memoizer = Callable[[Hashable, Callable[[], Any]], Any]
# A random variable: its kind, then the names that identify it.
Variable = tuple[str, ...]

DEFAULT_CORRELATION = 0.3
MIN_TRIALS, DEFAULT_TRIALS, MAX_TRIALS = 100, 10_000, 1_000_000
MAX_DRAWS = 20_000_000
MIN_RELATIVE_SPREAD = 1 / 16


@dataclass(frozen=True)
class SimulationOptions:
    """`correlation` is one rank correlation, or the cells of a labelled matrix."""

    correlation: float | Rows = DEFAULT_CORRELATION
    trial_count: int = DEFAULT_TRIALS
    seed: int = 0


def simulate_wbs(wbs: Wbs, options: SimulationOptions, memoize: Memoizer) -> Rollup:
    """Return the roll-up of `wbs`. With `memoize`, an edit to one value redraws that leaf alone."""
    curve_variables = _list_curve_variables(wbs)
    variables = {leaf.name: _list_variables(leaf) + curve_variables.get(leaf.name, []) for leaf in wbs.leaves}
    named_inputs = _collect_named_inputs(wbs)
    labels = _label_correlated_variables(wbs, variables)
    correlated = sorted(labels)
    independent = sorted({variable for listed in variables.values() for variable in listed} - labels.keys())
    require_at_most(
        max(len(wbs.elements) - 1, len(correlated) + len(independent)) * options.trial_count,
        MAX_DRAWS,
        "elements or inputs times trials",
        "Use fewer trials.",
    )
    if isinstance(options.correlation, float):
        correlation_key: Hashable = len(correlated), options.correlation
        rank_matrix = np.where(np.eye(len(correlated), dtype=bool), 1.0, options.correlation)
    else:
        names = [*wbs.elements, *(value.name for value in named_inputs.values())]
        rank_matrix = read_correlation_matrix(options.correlation, [labels[key] for key in correlated], names)
        correlation_key = rank_matrix.tobytes()

    square_root, repair_change = memoize(
        ("root", correlation_key), lambda: factor_rank_correlation(rank_matrix)
    )
    spreads = _estimate_relative_spreads(wbs, [labels[key] for key in correlated])
    sobol_key = len(correlated) + len(independent), options.trial_count, options.seed

    def draw_correlated_scores() -> FloatArray:
        scores: FloatArray = memoize(("sobol", sobol_key), lambda: draw_scores(*sobol_key)).copy()
        scores[: len(spreads)] = compute_principal_loadings(square_root, spreads) @ scores[: len(spreads)]
        return scores

    scores_key = correlation_key, spreads.tobytes(), sobol_key
    scores = memoize(scores_key, draw_correlated_scores)
    row_by_variable = {variable: index for index, variable in enumerate(correlated + independent)}

    def draw_cached_leaf(leaf: Element) -> Sample:
        rows = tuple(row_by_variable[variable] for variable in variables[leaf.name])
        value_key = leaf.value.fingerprint if isinstance(leaf.value, CaseEstimate) else leaf.value
        try:
            sample: Sample = memoize(
                (scores_key, rows, value_key, leaf.probability),
                lambda: _draw_leaf(leaf, [scores[row] for row in rows], options.trial_count),
            )
        except CellError as error:
            raise error.with_reason(f"In the row {format_quoted(leaf.name)}: {error.reason}") from None
        return sample

    leaf_samples = {leaf.name: draw_cached_leaf(leaf) for leaf in wbs.leaves}
    values = wbs.evaluate_tree({name: sample.values for name, sample in leaf_samples.items()})
    # A cached sample keeps its sorted values.
    samples = leaf_samples | {
        name: Sample(values[name])
        for name, item in wbs.elements.items()
        if name in wbs.children or item.factor_bases
    }
    inputs = [
        NamedInput(
            value.name,
            scores[row_by_variable[variable]],
            frozenset(name for name, listed in variables.items() if variable in listed),
        )
        for variable, value in named_inputs.items()
    ]
    return Rollup(wbs, samples, leaf_samples, inputs, repair_change)


def _list_variables(leaf: Element) -> list[Variable]:
    """Return the variables of `leaf`: its own error, its inputs, and last a discrete risk's occurrence."""
    key, variables = normalize_text(leaf.name), []
    if isinstance(leaf.value, UncertainValue):
        variables.append(_identify_input(leaf.value) or ("error", key))
    elif isinstance(leaf.value, CaseEstimate):
        variables.append(("error", key))
        for index, value in enumerate(leaf.value.inputs.values()):
            variables.append(_identify_input(value) or ("unnamed input", key, str(index)))
    return variables + [("occurrence", key)] * (leaf.probability is not None)


def _list_curve_variables(wbs: Wbs) -> dict[str, list[Variable]]:
    """Return, for each lot that shares its learning curve with another, the curve's parameter errors."""
    lots_by_model: dict[str, dict[str, CaseEstimate]] = {}
    for leaf in wbs.leaves:
        estimate = leaf.value
        if (
            isinstance(estimate, CaseEstimate)
            and leaf.probability is None
            and len(estimate.error_loadings) > 1
        ):
            lots_by_model.setdefault(estimate.model_fingerprint, {})[leaf.name] = estimate
    # A curve is named after a lot, since its fingerprint would make the draws depend on the unit of cost.
    return {
        name: [("curve", min(lots), str(index)) for index in range(1, len(estimate.error_loadings))]
        for lots in lots_by_model.values()
        if len(lots) > 1
        for name, estimate in lots.items()
    }


def _identify_input(value: UncertainValue) -> Variable | None:
    return ("input", normalize_text(value.name)) if value.name else None


def _collect_named_inputs(wbs: Wbs) -> dict[Variable, UncertainValue]:
    values: list[UncertainValue] = []
    for leaf in wbs.leaves:
        if isinstance(leaf.value, UncertainValue):
            values.append(leaf.value)
        elif isinstance(leaf.value, CaseEstimate):
            values += leaf.value.inputs.values()
    named_values = [value for value in values if value.name]
    require_consistent_names(named_values)
    return {variable: value for value in named_values if (variable := _identify_input(value))}


def _label_correlated_variables(wbs: Wbs, variables: dict[str, list[Variable]]) -> dict[Variable, list[str]]:
    """Return the elements' own errors, each with the names that may label it in a correlation matrix."""
    labels: dict[Variable, list[str]] = {}
    for leaf in wbs.leaves:
        if variables[leaf.name] and leaf.probability is None:
            input_names = (
                [leaf.value.name] if isinstance(leaf.value, UncertainValue) and leaf.value.name else []
            )
            labels.setdefault(variables[leaf.name][0], []).extend([leaf.name, *input_names])
    return labels


def _estimate_relative_spreads(wbs: Wbs, labels: list[list[str]]) -> FloatArray:
    """Return a rough spread of the cost of each variable in `labels`, over the largest one.

    Rounding to a power of two lets most edits keep the cached draws of the other elements.
    """

    def estimate_spread(leaf: Element) -> float:
        if isinstance(value := leaf.value, UncertainValue):
            spreads = {"normal": value.sigma, "lognormal": value.sigma * value.likely}
            spread = spreads.get(value.shape, (value.high - value.low) / 4)
        else:
            spread = value.error_spread if isinstance(value, CaseEstimate) else 0.0
        return spread * abs(sum(wbs.points[base] for base in leaf.factor_bases) if leaf.factor_bases else 1)

    spreads = np.array(
        [
            sum(estimate_spread(wbs.elements[name]) for name in names if name in wbs.elements)
            for names in labels
        ]
    )
    shares = np.maximum(spreads / (spreads.max(initial=0) or 1), MIN_RELATIVE_SPREAD)
    return np.asarray(2 ** np.round(np.log2(shares)))


def _draw_leaf(leaf: Element, scores: list[FloatArray], trial_count: int) -> Sample:
    """Return the draws of `leaf`, before any factor, from the `scores` of its variables."""
    occurs = True if leaf.probability is None else scores.pop() > -ndtri(leaf.probability)
    if isinstance(leaf.value, UncertainValue):
        values = transform_scores(leaf.value, scores[0])
    elif isinstance(leaf.value, CaseEstimate):
        input_end = 1 + len(leaf.value.inputs)
        curve_scores = scores[input_end:]
        error_scores = (
            leaf.value.error_loadings @ np.array([scores[0], *curve_scores]) if curve_scores else scores[0]
        )
        values = leaf.value.draw_costs(error_scores, scores[1:input_end])
    else:
        values = np.full(trial_count, leaf.value)
    return Sample(values * occurs)
