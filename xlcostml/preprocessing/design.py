"""The design matrix: the training rows, encoded for one functional form."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlcostml.preprocessing.encoding import Encoding, Term, find_varying_columns
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.preprocessing.imputation import Imputer
from xlcostml.preprocessing.splitters import Splitter
from xlcostml.preprocessing.weights import compute_mean, normalize_weights
from xlcostml.tables.metadata import RowMetadata
from xlcostml.tables.types import FloatArray, IndexArray


@dataclass(frozen=True, eq=False)
class Design:
    """Encoded drivers with their cost. Models share one instance, so its arrays must not be modified."""

    form: FunctionalForm
    encoding: Encoding
    matrix: FloatArray
    cost: FloatArray
    metadata: RowMetadata
    # Completes cases that have blanks.
    imputer: Imputer

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.encoding.terms

    @cached_property
    def splitter(self) -> Splitter:
        """The source of every inner fold of these rows."""
        return Splitter(len(self.cost), self.metadata)

    @cached_property
    def target(self) -> FloatArray:
        """Log cost for a form in log space, and otherwise cost."""
        return np.log(self.cost) if self.form.is_log_space else self.cost

    @cached_property
    def weights(self) -> FloatArray | None:
        """The row weights, scaled to a mean of 1, or None if they are equal."""
        return normalize_weights(self.metadata.weights)

    @cached_property
    def row_weights(self) -> FloatArray:
        """`weights`, or ones if there are none."""
        return np.ones(len(self.cost)) if self.weights is None else self.weights

    @cached_property
    def target_mean(self) -> float:
        """The weighted mean of `target`."""
        return compute_mean(self.target, self.weights)

    @cached_property
    def target_median(self) -> float:
        """The unweighted median of `target`."""
        return float(np.median(self.target))

    @cached_property
    def column_means(self) -> FloatArray:
        """Each column's weighted mean."""
        if self.weights is not None:
            return self.weights @ self.matrix / len(self.matrix)
        return np.asarray(np.einsum("ij->j", self.matrix) / len(self.matrix))

    @cached_property
    def column_scales(self) -> FloatArray:
        """Each column's weighted population standard deviation, or 1 for a constant column."""
        centered = self.matrix - self.column_means
        if self.weights is not None:
            centered *= np.sqrt(self.weights)[:, None]
        standard_deviations = np.sqrt(np.einsum("ij,ij->j", centered, centered) / len(centered))
        return np.where(find_varying_columns(self.matrix), standard_deviations, 1.0)

    @cached_property
    def standardized(self) -> FloatArray:
        scales, centered = self.column_scales, self.matrix - self.column_means
        return np.divide(centered, scales, out=centered)

    @cached_property
    def distinct_row_indexes(self) -> IndexArray:
        """The row indexes without exact copies. Rows that are not grouped together are never copies."""
        if self.splitter.has_independent_rows:
            return np.arange(len(self.cost))
        rows = np.column_stack([self.splitter.group_codes, self.cost, self.matrix])
        return np.sort(np.unique(rows, axis=0, return_index=True)[1])

    def take(self, row_indexes: IndexArray) -> "Design":
        """Return the rows at `row_indexes` under the same encoding, so a column may become constant."""
        matrix, cost = self.matrix[row_indexes], self.cost[row_indexes]
        return Design(self.form, self.encoding, matrix, cost, self.metadata.take(row_indexes), self.imputer)
