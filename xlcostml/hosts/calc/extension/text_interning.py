"""Finds the CML_ results whose text another formula compares, and interns that text.

Calc compares strings by identity in its shared string pool, and does not intern those in an add-in's array.
Such a string equals no ordinary string and every other such string, so `=`, MATCH and COUNTIF silently give
wrong results. Concatenating "" interns it; `formula_text.build_intern_edits` makes that edit.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from typing import Any, Iterator

from .formula_index import Formula, iter_formulas
from .formula_text import (
    QUOTED_NAME_PATTERN,
    STRING_PATTERN,
    Span,
    apply_edits,
    build_intern_edits,
    find_outermost_calls,
    match_intern_suffix,
)
from .references import RangeAddress, iter_referenced_ranges

COMPARISON_PATTERN = re.compile(
    r"(?<![<>])=|<>|(?:MATCH|LOOKUP|[A-Z]IF|IFS|SWITCH|EXACT|UNIQUE|DGET|DSUM|DCOUNTA?)\("
)
LITERAL_PATTERN = re.compile(f"{STRING_PATTERN}|{QUOTED_NAME_PATTERN}")


class TextInterner:
    """Decides which formulas in `document` need the interning edit."""

    def __init__(self, document: Any) -> None:
        # The functions that have returned text in an array.
        self.text_functions: set[str] = set()
        self._document = document
        self._formulas_hash = 0

    def iter_edits(self, cml_formulas: list[Formula]) -> Iterator[tuple[Formula, list[Span]]]:
        """Yield interning edits for `cml_formulas`, or nothing if no formula changed since the last call."""
        uninterned_calls = [
            (formula, call)
            for formula in cml_formulas
            for call in find_outermost_calls(formula.text)
            if call.name in self.text_functions and not match_intern_suffix(formula.text, call)
        ]
        formulas = tuple(iter_formulas(self._document)) if uninterned_calls else ()
        previous_hash, self._formulas_hash = self._formulas_hash, hash((formulas, len(self.text_functions)))
        if previous_hash == self._formulas_hash:
            return
        # An array formula is listed for each of its cells, and any of them may be the one compared.
        compared = {(formula.sheet, formula.text) for formula in self._find_compared_formulas(formulas)}
        for formula, call in uninterned_calls:
            if (formula.sheet, formula.text) in compared:
                yield formula, build_intern_edits(call)

    def _find_compared_formulas(self, formulas: tuple[Formula, ...]) -> set[Formula]:
        """Return the `formulas` that contain a comparison, and their transitive precedents."""
        columns: dict[tuple[str, int], list[Formula]] = defaultdict(list)
        for formula in sorted(formulas):
            columns[formula.sheet, formula.column].append(formula)
        stack = [
            item
            for item in formulas
            if COMPARISON_PATTERN.search(LITERAL_PATTERN.sub("", item.text.lstrip("{=")))
        ]
        reachable = set(stack)
        visited_areas: set[RangeAddress] = set()
        while stack:
            formula = stack.pop()
            # The engine compares strings by value, so the arguments of CML_ calls need no interning.
            calls = [Span(call.head.start, call.end, "") for call in find_outermost_calls(formula.text)]
            for area in (
                set(iter_referenced_ranges(self._document, formula.sheet, apply_edits(formula.text, calls)))
                - visited_areas
            ):
                visited_areas.add(area)
                sources = set(_iter_formulas_in_area(area, columns)) - reachable
                reachable |= sources
                stack += sources
        return reachable


def _iter_formulas_in_area(
    area: RangeAddress, columns: dict[tuple[str, int], list[Formula]]
) -> Iterator[Formula]:
    for column_index in range(area.left, area.right + 1):
        column = columns.get((area.sheet, column_index), [])
        first, end = (bisect_left(column, (area.sheet, row)) for row in (area.top, area.bottom + 1))
        yield from column[first:end]
