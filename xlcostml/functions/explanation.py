"""Worksheet functions that describe a fitted model: summary, equation, importances, neighbors and rules."""

import textwrap
from collections.abc import Iterator

from xlcostml.errors import InputError, NotApplicableError
from xlcostml.evaluation.analogies import find_nearest_programs
from xlcostml.evaluation.explanation import explain_estimate
from xlcostml.evaluation.importance import compute_importances
from xlcostml.fitting.fitted_model import get_cached_model
from xlcostml.fitting.published import PublishedFit
from xlcostml.fitting.summary import summarize_fit
from xlcostml.fitting.values import MAX_ARRAY_TEXT_LENGTH, as_count, as_text, get_nonblank_cells, is_omitted
from xlcostml.functions.declaration import MODEL, Argument, declare_function
from xlcostml.functions.estimation import require_cases
from xlcostml.functions.examples import CASE_RANGE, EQUATION_MODEL, HISTORY_RANGE
from xlcostml.functions.formula_export import build_defined_names, build_native_formula, parse_references
from xlcostml.functions.formulas import Call
from xlcostml.models.base import CostModel
from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.formatting import (
    Coefficient,
    format_equation,
    get_reported_equation,
    list_coefficients,
)
from xlcostml.models.trees.rules import Node, extract_rule_tree
from xlcostml.tables.names import find_name_index, normalize_name
from xlcostml.tables.types import Cell, Value

GROUP = "Explanation"
COEFFICIENT_HEADER = (
    "Term",
    "Coefficient",
    "Std error",
    "t",
    "p",
    "Kind",
    "Fitted value",
    "Fitted std error",
)
EQUATION_PART = "equation part"
SINGLE_CASE = Argument(
    "x", "The drivers of one case: matched by name under a header row, otherwise by position."
)


def _require_equation(model: CostModel) -> Equation:
    equation = get_reported_equation(model, include_underlying=True)
    if equation is None:
        raise NotApplicableError(
            "This method has no single equation. CML_SUMMARY and CML_IMPORTANCE describe it."
        )
    return equation


@declare_function("CML_SUMMARY", MODEL, group=GROUP, example=(EQUATION_MODEL,))
def summarize_model(model: Value) -> Value:
    """The model's method, settings and equation, its training and validation statistics, and cautions."""
    rows: list[tuple[Cell, Cell]] = []
    for label, value in summarize_fit(get_cached_model(model).fit):
        if isinstance(value, str):
            lines = textwrap.wrap(value, MAX_ARRAY_TEXT_LENGTH)
            rows += [
                (f"{label} (continued)" if line_index else label, line)
                for line_index, line in enumerate(lines)
            ]
        else:
            rows.append((label, value))
    return rows


@declare_function(
    "CML_COEF",
    *(MODEL, Argument("term", 'A term such as "Weight" or "Constant", for its coefficient alone.', True)),
    group=GROUP,
    example=(EQUATION_MODEL,),
)
def build_coefficient_table(model: Value, term: Value) -> Value:
    """The coefficients of the printed equation (for AUTO, its equation part), with standard errors, t and p
    where valid. A multiplier is fitted as its log: t is Fitted value over Fitted std error.
    """
    estimator = get_cached_model(model).fit.model
    coefficients = list_coefficients(_require_equation(estimator), estimator.design_.encoding.constant_terms)
    if is_omitted(term):
        is_partial = estimator.equation_ is None
        return [COEFFICIENT_HEADER, *(_build_coefficient_row(row, is_partial) for row in coefficients)]
    term_name, names = as_text(term, "term"), [c.term for c in coefficients]
    if normalize_name(term_name) == "intercept" and "intercept" not in map(normalize_name, names):
        term_name = "Constant"
    return coefficients[find_name_index(term_name, names, "term")].value


def _build_coefficient_row(coefficient: Coefficient, is_partial: bool) -> tuple[Cell, ...]:
    """Return the cells of `coefficient`. `is_partial` marks a model that corrects its equation."""
    return (
        coefficient.term,
        coefficient.value,
        coefficient.standard_error,
        coefficient.t_statistic,
        coefficient.p_value,
        ", ".join([coefficient.kind, *["fixed"] * coefficient.is_fixed, *[EQUATION_PART] * is_partial]),
        coefficient.fitted_value,
        coefficient.fitted_standard_error,
    )


@declare_function("CML_EQUATION", MODEL, group=GROUP, example=(EQUATION_MODEL,))
def format_model_equation(model: Value) -> Value:
    """The equation, rounded for reading. For AUTO, the equation part, before similar programs correct it."""
    fit = get_cached_model(model).fit
    if isinstance(fit, PublishedFit):
        return fit.text
    left_side = fit.table.cost_name if fit.model.equation_ else f"{fit.table.cost_name} ({EQUATION_PART})"
    return format_equation(_require_equation(fit.model), left_side)


@declare_function(
    "CML_FORMULA",
    MODEL,
    Argument(
        "refs",
        "The drivers' cells in the table's order, such as \"B2:D2\". If omitted, their names are used.",
        optional=True,
        transfer_mode="addresses",
    ),
    group=GROUP,
    example=(EQUATION_MODEL, "H2:J2"),
)
def export_model_formula(model: Value, refs: Value) -> Value:
    """An equation, a tree or AUTO's equation part as a native formula at full precision, to recompute it
    without the add-in.
    """
    fit = get_cached_model(model).fit
    drivers, texts = fit.table.columns, [as_text(cell, "refs") for cell in get_nonblank_cells(refs, "refs")]
    return build_native_formula(
        fit, parse_references(texts, drivers) if texts else build_defined_names(drivers)
    )


@declare_function("CML_EXPLAIN", MODEL, SINGLE_CASE, group=GROUP, example=(EQUATION_MODEL, CASE_RANGE))
def explain_case(model: Value, x: Value) -> Value:
    """How one case's estimate is built from the typical program's, largest effect first. Effects are factors
    for a fit in logs, and amounts otherwise.
    """
    fit = get_cached_model(model).fit
    steps = explain_estimate(fit, require_cases(x, fit.table)).steps
    return [
        ("Term", "Value", "Effect", "Running cost"),
        *((s.term, s.value, "" if s.effect is None else s.effect, s.running_cost) for s in steps),
    ]


@declare_function("CML_IMPORTANCE", MODEL, group=GROUP, example=(EQUATION_MODEL,))
def list_importances(model: Value) -> Value:
    """The drivers, ranked by their share of the variation in the model's estimates."""
    return [
        ("Driver", "Importance"),
        *((item.driver, item.share) for item in compute_importances(get_cached_model(model).fit)),
    ]


@declare_function(
    "CML_NEIGHBORS",
    MODEL,
    SINGLE_CASE,
    Argument("k", "The number of neighbors. If omitted, a KNN model's own k, or 5.", True),
    group=GROUP,
    example=(Call("CML_KNN_FIT", HISTORY_RANGE, 3, "form=power"), CASE_RANGE),
)
def list_neighbors(model: Value, x: Value, k: Value) -> Value:
    """The past programs nearest to a case, for any model."""
    fit = get_cached_model(model).fit
    case = require_cases(x, fit.table)
    if len(case) > 1:
        raise InputError(f"CML_NEIGHBORS takes one case, but x has {len(case):,}. Give x one row.")
    nearest = find_nearest_programs(fit, case, None if is_omitted(k) else as_count(k, "k"))
    return [("Name", "Distance", "Rank", "Cost"), *((p.name, p.distance, p.rank, p.cost) for p in nearest)]


@declare_function("CML_RULES", MODEL, group=GROUP, example=(Call("CML_TREE_FIT", HISTORY_RANGE, 2),))
def list_tree_rules(model: Value) -> Value:
    """A tree's splits and leaves, each with the conditions that lead to it."""

    def iterate_nodes(node: Node, conditions: tuple[str, ...]) -> Iterator[tuple[Cell, ...]]:
        rule = " and ".join(conditions) or "All programs"
        yield "Split" if node.split else "Leaf", len(conditions), rule, node.row_count, node.estimate
        if node.split:
            for child, condition in zip(
                (node.split.left, node.split.right), node.split.format_conditions(), strict=True
            ):
                yield from iterate_nodes(child, (*conditions, condition))

    return [
        ("Node", "Depth", "Rule", "Rows", "Estimate"),
        *iterate_nodes(extract_rule_tree(get_cached_model(model).fit.model), ()),
    ]
