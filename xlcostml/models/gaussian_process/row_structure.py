"""The weights and groups of the training rows, as the process's noise model uses them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.splitters import Splitter
from xlcostml.tables.types import BoolArray, FloatArray


@dataclass(frozen=True, eq=False)
class RowStructure:
    """A row's noise variance is inversely proportional to its entry in `weights`.

    The rows of a group of `splitter` share a random effect, which a new case does not.
    """

    weights: FloatArray
    splitter: Splitter

    @classmethod
    def from_design(cls, design: Design) -> "RowStructure":
        return cls(design.row_weights, design.splitter)

    @cached_property
    def has_groups(self) -> bool:
        return not self.splitter.has_independent_rows

    @cached_property
    def is_same_group(self) -> BoolArray:
        """A square mask of the pairs of rows that are held out together, including the diagonal."""
        codes = self.splitter.group_codes
        return np.asarray(codes[:, None] == codes)

    @cached_property
    def group_sizes(self) -> FloatArray:
        """The size of each row's group."""
        return self.sum_within_groups(np.ones(len(self.weights)))

    @cached_property
    def group_weights(self) -> FloatArray:
        """The mean weight of each row's group."""
        return self.sum_within_groups(self.weights) / self.group_sizes

    @cached_property
    def shares(self) -> FloatArray:
        """Each row's share in an average of errors, summing to 1. A group counts as one row."""
        shares = self.weights / self.group_sizes
        return np.asarray(shares / shares.sum())

    @cached_property
    def effective_count(self) -> float:
        """Kish's effective number of groups."""
        return float(1 / (self.shares @ self.sum_within_groups(self.shares)))

    def sum_within_groups(self, values: FloatArray) -> FloatArray:
        """Return, for each row, the sum of `values` over its group."""
        codes = self.splitter.group_codes
        return np.asarray(np.bincount(codes, values)[codes], dtype=np.float64)


def merge_copies(design: Design) -> Design:
    """Return `design` with one row for the identical rows of each group, at their mean weight."""
    if design.splitter.has_independent_rows:
        return design
    codes = design.splitter.group_codes
    candidates = np.flatnonzero(np.bincount(codes)[codes] > 1)
    keys = np.column_stack([design.cost[candidates], codes[candidates], design.matrix[candidates]])
    _, first_indexes, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    if len(first_indexes) == len(candidates):
        return design
    representatives = np.arange(len(codes))
    representatives[candidates] = candidates[first_indexes][inverse]
    row_indexes, copy_counts = np.unique(representatives, return_counts=True)
    merged = design.take(row_indexes)
    if design.weights is None:
        return merged
    weights = np.bincount(representatives, design.weights)[row_indexes] / copy_counts
    return replace(merged, metadata=replace(merged.metadata, weights=weights))
