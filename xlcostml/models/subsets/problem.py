"""A best subsets problem as cross products, and the elimination step that every search shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xlcostml.tables.types import BoolArray, FloatArray, IndexArray

# A column is dependent if the columns before it leave less than this fraction of its sum of squares.
MIN_PIVOT = 1e-8
# A smaller fraction of the total sum of squares is rounding error, so all exact fits tie.
MIN_SSE = 1e-12


@dataclass(frozen=True, eq=False)
class SubsetProblem:
    """The choice among candidates, each a run of `widths` columns of `products`.

    `products` has the cross products of the candidates' columns and then of the target, each scaled to a norm
    of 1 before any kept column was eliminated. Each further row is a sign constraint: it starts as minus the
    sign in the constrained column, so that elimination leaves sign times coefficient in the last column.

    A subset's score is `SSE * column_penalty ** column_count`, which orders subsets as BIC does.
    """

    products: FloatArray
    widths: IndexArray
    column_penalty: float
    max_size: int
    max_column_count: int

    @cached_property
    def starts(self) -> IndexArray:
        """The index of each candidate's first column."""
        return np.cumsum(self.widths) - self.widths

    def list_columns(self, candidate_indexes: Sequence[int]) -> list[int]:
        """Return the column indexes of the candidates at `candidate_indexes`."""
        starts, widths = self.starts.tolist(), self.widths.tolist()
        return [starts[index] + offset for index in candidate_indexes for offset in range(widths[index])]

    def take(self, candidate_indexes: list[int]) -> "SubsetProblem":
        """Return the problem with only the candidates at `candidate_indexes`, in that order."""
        row_count, column_count = self.products.shape
        columns = [*self.list_columns(candidate_indexes), column_count - 1]
        products = self.products[[*columns, *range(column_count, row_count)]][:, columns]
        return replace(self, products=products, widths=self.widths[candidate_indexes])


def eliminate_columns(products: FloatArray, column_count: int) -> tuple[FloatArray, BoolArray]:
    """Regress the first `column_count` columns out of `products`, whose last axis indexes a batch.

    Return the products of the other columns, and whether the eliminated ones were linearly independent.
    A dependent column is skipped.
    """
    is_independent = np.ones(products.shape[2], bool)
    for _ in range(column_count):
        pivots = products[0, 0]
        is_regular = pivots > MIN_PIVOT
        is_independent &= is_regular
        update = products[1:, :1] * (products[0, 1:] / np.where(is_regular, pivots, np.inf))
        products = np.subtract(products[1:, 1:], update, out=update)
    return products, is_independent


def round_scores(scores: FloatArray) -> FloatArray:
    """Return a sort key of `scores` in which differences that are only rounding error tie."""
    return np.floor(np.log(scores) * 1e7 + 1 / np.pi)
