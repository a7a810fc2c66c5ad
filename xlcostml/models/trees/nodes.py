"""The array representation of a fitted regression tree."""

from dataclasses import dataclass

from xlcostml.tables.types import FloatArray, IndexArray


@dataclass(frozen=True, eq=False)
class TreeNodes:
    """Parallel arrays with one entry per node, root first. Several trees may follow each other.

    A case goes `left` if design column `term_index` is at most `threshold`. A leaf has `term_index` -1.
    `value` is the node's mean target, in the transformed space of the functional form.
    """

    term_index: IndexArray
    threshold: FloatArray
    left: IndexArray
    right: IndexArray
    value: FloatArray
    row_count: IndexArray
