"""A work breakdown structure: its elements, their evaluation order and their point estimates."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any

from xlcostml.errors import InputError
from xlcostml.risk.estimates import CaseEstimate
from xlcostml.tables.names import format_quoted
from xlcostml.tables.parsing.uncertain import UncertainValue

ElementValue = float | UncertainValue | CaseEstimate

TOTAL = "Total"
# A typed sum may be rounded, by at most this share.
MAX_ROUNDING_SHARE = 0.005


@dataclass(frozen=True)
class Element:
    """One row. A leaf has a `value`; a parent's `value`, if any, is only checked against its children."""

    name: str
    parent: str | None = TOTAL
    value: ElementValue | None = None
    # The elements whose sum `value` multiplies.
    factor_bases: tuple[str, ...] = ()
    # The chance of a discrete risk, or None for a cost that always occurs.
    probability: float | None = None


@dataclass(frozen=True, eq=False)
class Wbs:
    """`elements` by name, in sheet order after TOTAL, which is the root."""

    elements: Mapping[str, Element]
    # Sorted, so that floating-point sums do not depend on the order of the rows.
    children: dict[str, list[str]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        for name in sorted(self.elements):
            if (parent := self.elements[name].parent) is not None:
                self.children.setdefault(parent, []).append(name)
        for element in self.elements.values():
            self._check_role(element)
        for name in reversed(list(self.elements)):
            self._check_typed_sum(name)
        for element in self.elements.values():
            self._check_factor_bases(element)

    @cached_property
    def leaves(self) -> list[Element]:
        return [self.elements[name] for name in sorted(self.elements) if name not in self.children]

    @cached_property
    def evaluation_order(self) -> list[str]:
        """The names, each after its children and its factor bases."""
        graph = {
            name: self.children.get(name, element.factor_bases) for name, element in self.elements.items()
        }
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = " -> ".join(map(format_quoted, reversed(error.args[1])))
            raise InputError(
                f"These elements depend on each other in a cycle: {cycle}. Change a Parent or a Factor of."
            ) from None

    @cached_property
    def outline_order(self) -> list[str]:
        """The names, each parent before its descendants, with siblings in sheet order."""
        sheet_indexes = {name: index for index, name in enumerate(self.elements)}
        order, pending = [], [TOTAL]
        while pending:
            order.append(name := pending.pop())
            pending += sorted(self.children.get(name, ()), key=sheet_indexes.__getitem__, reverse=True)
        return order

    @cached_property
    def points(self) -> dict[str, float]:
        """The point estimate of each element. That of a discrete risk is 0."""
        points: dict[str, float] = {}
        for name in self.evaluation_order:
            element = self.elements[name]
            if name in self.children:
                points[name] = sum(points[child] for child in self.children[name])
            elif element.probability is not None:
                points[name] = 0.0
            else:
                base = sum(points[base] for base in element.factor_bases) if element.factor_bases else 1
                points[name] = get_point(element.value) * base
        return points

    def evaluate_tree(self, leaf_values: Mapping[str, Any]) -> dict[str, Any]:
        """Return the value of every element, from `leaf_values`: numbers, or arrays of one a trial."""
        values = dict(leaf_values)
        for name in self.evaluation_order:
            if terms := self.children.get(name, self.elements[name].factor_bases):
                total = values[terms[0]] + 0.0
                for term in terms[1:]:
                    total += values[term]
                values[name] = total if name in self.children else total * values[name]
        return values

    def get_depth(self, name: str) -> int:
        """Return the number of ancestors of the element `name`."""
        depth = 0
        while (parent := self.elements[name].parent) is not None:
            name, depth = parent, depth + 1
        return depth

    def _check_role(self, element: Element) -> None:
        name = format_quoted(element.name)
        if element.name not in self.children and element.value is None:
            raise InputError(f"{name} has no estimate and no children. Enter its estimate, or 0.")
        if element.name in self.children and (element.factor_bases or element.probability is not None):
            raise InputError(
                f"{name} is the sum of its children, so it cannot have a Factor of or a Probability. "
                "Move that to a child."
            )
        if element.name in self.children and not isinstance(element.value, float | None):
            raise InputError(
                f"{name} is the sum of its children, so it cannot have a distribution. Clear it."
            )

    def _check_factor_bases(self, element: Element) -> None:
        bases = set(element.factor_bases)
        for base in element.factor_bases:
            ancestor = self.elements[base].parent
            while ancestor is not None and ancestor not in bases:
                ancestor = self.elements[ancestor].parent
            if ancestor is not None:
                raise InputError(
                    f"{format_quoted(element.name)} is a Factor of {format_quoted(base)} and of "
                    f"{format_quoted(ancestor)}, which includes it, so it would count twice. Keep one."
                )

    def _check_typed_sum(self, name: str) -> None:
        typed, point = self.elements[name].value, self.points[name]
        if name in self.children and isinstance(typed, float) and not matches_sum(typed, [point]):
            raise InputError(
                f"{format_quoted(name)} is typed as {typed:.10g}, but its children's point estimates sum to "
                f"{point:.10g}. Clear its estimate, or correct the children."
            )


def get_point(value: ElementValue | None) -> float:
    """Return the point estimate of `value`, or 0 for None."""
    if isinstance(value, UncertainValue):
        return value.likely
    return value.point if isinstance(value, CaseEstimate) else value or 0.0


def matches_sum(typed: float, parts: Sequence[float]) -> bool:
    """Return whether `typed` is the sum of `parts`, up to rounding at its own last digit."""
    total = math.fsum(parts)
    decimal_count = next((count for count in range(9) if round(typed, count) == typed), 9)
    tolerance = min(0.5 * 10.0**-decimal_count, MAX_ROUNDING_SHARE * abs(total))
    return math.isclose(typed, total, rel_tol=1e-9, abs_tol=tolerance)
