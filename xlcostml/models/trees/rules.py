"""A fitted tree's splits and leaves, converted to the units of the input table."""

import math
from dataclasses import dataclass

from xlcostml.errors import NotApplicableError
from xlcostml.models.base import CostModel
from xlcostml.models.trees.nodes import TreeNodes
from xlcostml.preprocessing.encoding import Term


@dataclass(frozen=True)
class Split:
    """A binary split. A case goes `left` if its driver is at most `threshold`, or is not `term`'s level."""

    term: Term
    threshold: float
    left: "Node"
    right: "Node"

    def format_conditions(self) -> tuple[str, str]:
        """Return the conditions of the left and right branches as text."""
        name = self.term.driver.name
        if self.term.level_index is not None:
            return f"{name} is not {self.term.level_name}", f"{name} is {self.term.level_name}"
        if self.term.driver.kind == "flag":
            return f"{name} is 0", f"{name} is 1"
        threshold_text = self.term.driver.format_value(self.threshold)
        return f"{name} <= {threshold_text}", f"{name} > {threshold_text}"


@dataclass(frozen=True)
class Node:
    """A tree node with its training `row_count` and its `estimate` in cost units. A leaf has no `split`."""

    row_count: int
    estimate: float
    split: Split | None = None


def extract_rule_tree(model: CostModel) -> Node:
    """Return the root node of `model`'s tree. Raise `NotApplicableError` if it is not a regression tree."""
    nodes: TreeNodes | None = getattr(model, "tree_", None)
    if nodes is None:
        raise NotApplicableError("Only a regression tree has rules. Fit one with CML_TREE_FIT.")

    def build_node(index: int) -> Node:
        value = float(nodes.value[index])
        row_count = int(nodes.row_count[index])
        estimate = math.exp(value) * model.mean_factor_ if model.is_log_space else value
        if nodes.term_index[index] < 0:
            return Node(row_count, estimate)
        term, threshold = model.design_.terms[nodes.term_index[index]], float(nodes.threshold[index])
        if term.shift is not None:
            threshold = math.exp(threshold) - term.shift
        left, right = build_node(int(nodes.left[index])), build_node(int(nodes.right[index]))
        return Node(row_count, estimate, Split(term, float(f"{threshold:.12g}"), left, right))

    return build_node(0)
