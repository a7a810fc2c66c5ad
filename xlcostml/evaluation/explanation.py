"""The steps from the typical program's estimate to one case's estimate, for every method."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from xlcostml.errors import CellError, FitError, InputError
from xlcostml.evaluation.shapley import (
    MAX_EXACT_PLAYERS,
    compute_exact_shapley,
    compute_product_shapley,
    compute_sampled_shapley,
)
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.models.base import CostModel
from xlcostml.models.learning.equation import LearningEquation
from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.formatting import get_reported_equation
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.encoding import Term
from xlcostml.tables.table import Cases, Driver
from xlcostml.tables.types import FloatArray, IndexArray

# Effects that differ by less than this fraction of their total are sorted by name.
EFFECT_DECIMALS = 9


@dataclass(frozen=True)
class ExplanationStep:
    """One row of an explanation. `effect` is None for the first, and `running_cost` includes it."""

    kind: Literal["typical", "driver", "adjustment"]
    term: str
    value: float | str
    effect: float | None
    running_cost: float


@dataclass(frozen=True)
class Explanation:
    """The typical program, the drivers by descending effect, then any adjustment to an equation."""

    steps: tuple[ExplanationStep, ...]
    # Whether effects are factors, as opposed to amounts.
    is_multiplicative: bool
    # False if the Shapley values were sampled.
    is_exact: bool


def explain_estimate(fit: ValidatedModel, case: Cases) -> Explanation:
    """Explain the estimate of `fit` for the one row of `case`. Raise its CellError if it has no estimate."""
    if len(case) != 1:
        raise InputError(f"x has {len(case):,} cases, but an explanation is of one. Give x one row.")
    [estimate] = fit.predict(case)
    if isinstance(estimate, CellError):
        raise estimate.copy()
    model, design = fit.model, fit.model.design_
    typical, [encoded] = build_typical_row(design), fit.encode_cases(case)[1]
    equation = get_reported_equation(model, fit.spec.method.has_underlying_equation)
    if isinstance(equation, LearningEquation):
        return _explain_lot(equation, encoded, estimate)
    term_columns = np.array([term.column_index for term in design.terms], np.intp)
    drivers = dict(enumerate(fit.table.columns)) | {term.column_index: term.driver for term in design.terms}
    # Only an equation that is linear in its terms can take the probabilities of a blank category's levels.
    is_linear = equation is not None and not equation.form.has_scale_factor
    completed, shifts = (encoded, {}) if is_linear else _complete_categories(model, encoded)
    if equation is None:
        start, effects, is_exact = _attribute_model(model, typical, completed, term_columns)
    else:
        start, effects, is_exact = *_attribute_equation(equation, typical, completed, term_columns), True
    effects |= {index: effects.get(index, 0.0) + shift for index, shift in shifts.items()}
    total = sum(map(abs, effects.values())) or 1.0
    if not np.isfinite(start + total):
        raise FitError(f"The effects of {case.names[0]} overflow. Check the units of its drivers.")

    def convert_to_cost(target: float) -> float:
        return float(np.exp(target) if model.is_log_space else target)

    def get_sort_key(index: int) -> tuple[float, str]:
        return -round(abs(effects.get(index, 0.0)) / total, EFFECT_DECIMALS), drivers[index].name

    description = ("" if is_exact else "Effects are approximate. ") + _describe_row(design, typical)
    name = "Typical program" if fit.has_history else "Base case"
    steps = [ExplanationStep("typical", name, description, None, convert_to_cost(start))]
    running, order = start, sorted(drivers, key=get_sort_key)
    is_adjusted = equation is not None and (model.equation_ is None or model.estimate == "goldberger")
    for index in order:
        running += (effect := effects.get(index, 0.0))
        value = _get_case_value(case, drivers[index], index, design, encoded)
        cost = estimate if index == order[-1] and not is_adjusted else convert_to_cost(running)
        steps.append(ExplanationStep("driver", drivers[index].name, value, convert_to_cost(effect), cost))
    if is_adjusted:
        name = "Mean correction" if model.equation_ else "Similar programs"
        cost = steps[-1].running_cost
        effect = estimate / cost if model.is_log_space else estimate - cost
        steps.append(ExplanationStep("adjustment", name, "", effect, estimate))
    return Explanation(tuple(steps), model.is_log_space, is_exact)


def build_typical_row(design: Design) -> FloatArray:
    """Return the encoded typical program: each number's mean, and each category's or flag's mode."""
    row = design.column_means.copy()
    for indexes in _group_term_indexes(design):
        term = design.terms[indexes[0]]
        if term.driver.kind in ("category", "flag"):
            # The omitted level comes first, so that it wins a tie, as it did in the encoding.
            shares = np.append(1 - row[indexes].sum(), row[indexes]).round(EFFECT_DECIMALS)
            row[indexes] = np.arange(1, len(shares)) == shares.argmax()
    return row


def _explain_lot(curve: LearningEquation, lot: FloatArray, estimate: float) -> Explanation:
    """Explain the `estimate` of `lot` from T1: its first and last unit have no separate effects."""
    steps = [ExplanationStep("typical", "First unit (T1)", 1.0, None, float(np.exp(curve.intercept)))]
    factors = sorted(curve.decompose_log_cost(lot[None]).items(), key=lambda item: -abs(item[1][1][0]))
    for name, (values, log_effects) in factors:
        effect = float(np.exp(log_effects[0]))
        cost = estimate if len(steps) == len(factors) else steps[-1].running_cost * effect
        steps.append(ExplanationStep("driver", name, float(values[0]), effect, cost))
    return Explanation(tuple(steps), True, True)


def _attribute_equation(
    equation: Equation, typical: FloatArray, encoded: FloatArray, term_columns: IndexArray
) -> tuple[float, dict[int, float]]:
    """Return the target of `equation` at `typical`, and the effect of `encoded` by column index."""
    [start] = equation.evaluate(typical[None]).tolist()
    effects = np.bincount(term_columns, np.nan_to_num(equation.slopes) * (encoded - typical))
    if equation.form.has_scale_factor:
        effects = (start - equation.intercept) * compute_product_shapley(np.exp(effects))
    return start, dict(enumerate(effects.tolist()))


def _attribute_model(
    model: CostModel, typical: FloatArray, completed: FloatArray, term_columns: IndexArray
) -> tuple[float, dict[int, float], bool]:
    """Return the target of `model` at `typical`, Shapley values by column index, and their exactness."""
    # Players follow the terms' canonical order, so that sampling does not depend on the table's.
    used_indexes = model.get_used_column_indexes()
    players = [j for j in dict.fromkeys(term_columns[completed != typical].tolist()) if j in used_indexes]
    membership = (np.array(players, np.intp)[:, None] == term_columns).astype(np.float64)
    is_exact = len(players) <= MAX_EXACT_PLAYERS
    values = (compute_exact_shapley if is_exact else compute_sampled_shapley)(
        lambda coalitions: _predict_target(model, np.where(coalitions @ membership, completed, typical)),
        len(players),
    )
    effects = dict(zip(players, values.tolist(), strict=True))
    return float(_predict_target(model, typical[None])[0]), effects, is_exact


def _complete_categories(model: CostModel, encoded: FloatArray) -> tuple[FloatArray, dict[int, float]]:
    """Set each blank category of `encoded` to its most probable level.

    Also return, by column index, the change in the target from averaging over that category's levels.
    """
    design, completed, blanks = model.design_, encoded.copy(), []
    for indexes in _group_term_indexes(design):
        if design.terms[indexes[0]].level_index is not None and (encoded[indexes] % 1).any():
            probabilities = np.append(1 - encoded[indexes].sum(), encoded[indexes])
            levels = np.eye(len(probabilities))[:, 1:]
            completed[indexes] = levels[probabilities.round(EFFECT_DECIMALS).argmax()]
            blanks.append((indexes, levels, probabilities))
    shifts = {}
    for indexes, levels, probabilities in blanks:
        matrix = np.tile(completed, (len(levels) + 1, 1))
        matrix[1:, indexes] = levels
        targets = _predict_target(model, matrix)
        shifts[design.terms[indexes[0]].column_index] = float(probabilities @ (targets[1:] - targets[0]))
    return completed, shifts


def _predict_target(model: CostModel, matrix: FloatArray) -> FloatArray:
    """Return the estimates of `matrix`, with any mean correction, in logs if `model` is fitted in logs."""
    estimates = model.predict_matrix(matrix)
    return np.log(estimates) if model.is_log_space else estimates


def _group_term_indexes(design: Design) -> list[list[int]]:
    """Return the indexes of the terms of each driver of `design`, in the table's column order."""
    groups: dict[int, list[int]] = {}
    for index, term in enumerate(design.terms):
        groups.setdefault(term.column_index, []).append(index)
    return [groups[column_index] for column_index in sorted(groups)]


def _decode_number(term: Term, encoded_value: float) -> float:
    return float(encoded_value if term.shift is None else np.exp(encoded_value) - term.shift)


def _describe_row(design: Design, row: FloatArray) -> str:
    """Return the driver values of the encoded `row`, such as "Weight 560; Orbit LEO"."""
    reference_levels = {term.column_index: term.level_name for term in design.encoding.reference_levels}
    parts = []
    for indexes in _group_term_indexes(design):
        term = design.terms[indexes[0]]
        if term.level_index is None:
            text = term.driver.format_value(_decode_number(term, row[indexes[0]]))
        else:
            level_names = (design.terms[index].level_name for index in indexes if row[index])
            text = next(level_names, reference_levels.get(term.column_index, ""))
        parts.append(f"{term.driver.name} {text}")
    return "; ".join(parts)


def _get_case_value(
    case: Cases, driver: Driver, column_index: int, design: Design, encoded: FloatArray
) -> float | str:
    """Return the cell that shows `driver` of `case`, whose encoded row is `encoded`."""
    index = next((i for i, term in enumerate(design.terms) if term.column_index == column_index), None)
    if index is not None and column_index >= len(case.drivers.columns):
        return "yes" if encoded[index] else "no"
    value = float(case.drivers.values[0, column_index])
    if column_index in case.driver_errors.get(0, ()) or (np.isnan(value) and index is None):
        return "not used"
    if np.isnan(value) and index is not None:
        if driver.kind == "category":
            return "unknown (averaged)"
        return f"{driver.format_value(_decode_number(design.terms[index], encoded[index]))} (imputed)"
    if driver.kind == "category":
        return driver.levels[int(value)]
    return driver.format_value(value) if driver.kind == "date" else value
