"""Resolution of the coefficient names in `bounds`, `priors` and `fixed`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from xlcostml.errors import InputError
from xlcostml.models.parametric.equation import format_term_name
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.encoding import Term
from xlcostml.tables.names import find_name_index


def resolve_coefficient_pairs(
    design: Design, parameter_name: str, pairs_by_name: Any, pair_description: str
) -> tuple[dict[int, tuple[str, Any, Any]], list[str]]:
    """Return `pairs_by_name` keyed by coefficient index, and a warning for each name with no coefficient.

    Indexes follow `Equation.standard_errors`: the constant, the terms of `design`, then a triad's factor.
    `parameter_name` and `pair_description` appear in the messages.
    """
    if pairs_by_name is None or (isinstance(pairs_by_name, Mapping) and not pairs_by_name):
        return {}, []
    if not isinstance(pairs_by_name, Mapping) or not all(is_pair(pair) for pair in pairs_by_name.values()):
        raise InputError(f"{parameter_name} must map each term name to {pair_description}.")
    index_by_name = {term.name: index + 1 for index, term in enumerate(design.terms)}
    index_by_name.setdefault("Constant", 0)
    index_by_name.setdefault("Factor", len(design.terms) + 1)
    pairs, warnings = {}, []
    for requested_name, (first, second) in pairs_by_name.items():
        name = find_coefficient(design, requested_name)[0]
        if name not in index_by_name:
            warnings.append(
                f"{name} has no coefficient, so its entry in {parameter_name} is ignored: "
                "it is constant in these rows, or is the reference level of its category."
            )
        elif index_by_name[name] in pairs:
            raise InputError(f"{name} appears twice in {parameter_name}. Remove one entry.")
        else:
            pairs[index_by_name[name]] = name, first, second
    return pairs, warnings


def find_coefficient(design: Design, requested_name: Any) -> tuple[str, Term | None]:
    """Return the exact name that matches `requested_name`, and its term unless it is a constant.

    The term may have no column in `design`. A centered year matches with or without its origin.
    """
    terms: dict[str, Term | None] = {}
    for term in _list_possible_terms(design):
        terms[term.name] = terms[format_term_name(design.form, term)] = term
    for name in ("Constant", "Factor")[: design.form.constant_count]:
        terms.setdefault(name, None)
    names = list(terms)
    name = names[find_name_index(str(requested_name), names, "term")]
    match = terms[name]
    return name if match is None else match.name, match


def is_fitted_as_log(design: Design, coefficient_index: int) -> bool:
    """Return whether the coefficient at `coefficient_index` is a multiplier, which is fitted as its log."""
    if coefficient_index == 0:
        return design.form.is_log_space
    is_term = coefficient_index <= len(design.terms)
    return is_term and design.form.is_multiplicative and design.terms[coefficient_index - 1].shift is None


def is_pair(value: Any) -> bool:
    """Return whether `value` is a sequence of two items."""
    return isinstance(value, tuple | list | np.ndarray) and len(value) == 2


def _list_possible_terms(design: Design) -> list[Term]:
    """Return every term that the drivers of `design` allow, including levels absent from its rows."""
    by_column = {term.column_index: term for term in design.terms + design.encoding.constant_terms}
    return [
        replace(term, level_index=level)
        for term in by_column.values()
        for level in range(len(term.driver.levels)) or [None]
    ]
