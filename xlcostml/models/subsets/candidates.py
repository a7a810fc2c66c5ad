"""The drivers of a design as the candidates of a best subsets search."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from xlcostml.errors import FitError, InputError
from xlcostml.models.parametric.solvers.least_squares import ROUNDING_TOLERANCE
from xlcostml.models.parametric.solvers.regression import Regression
from xlcostml.models.subsets.problem import MIN_PIVOT, MIN_SSE, SubsetProblem, eliminate_columns
from xlcostml.models.subsets.search import MAX_EXACT_CANDIDATES, find_best_subsets
from xlcostml.preprocessing.design import Design
from xlcostml.tables.types import FloatArray


class DriverSubset(NamedTuple):
    """The table's `column_indexes` of a subset, and its `rank` from 0 among the subsets of its size.

    `relative_sse` is its SSE as a fraction of the SSE without any free slope.
    """

    column_indexes: frozenset[int]
    rank: int
    relative_sse: float
    parameter_count: int


class CandidateSet:
    """The subsets of the drivers of `regression` that have all `kept_columns` and at most `max_drivers`.

    `signs` maps a column index to the sign, 1 or -1, that its slope must have. A driver with a fixed
    coefficient is kept.
    """

    def __init__(
        self,
        regression: Regression,
        kept_columns: Collection[int],
        signs: Mapping[int, int],
        max_drivers: int | None,
    ) -> None:
        self.regression, self.design = regression, regression.design
        # Copies of a row are no further evidence.
        self.row_count = len(self.design.distinct_row_indexes)
        self.term_columns = [self.design.terms[index].column_index for index in regression.free_terms]
        free_terms = set(regression.free_terms.tolist())
        self.kept_columns = frozenset(
            term.column_index
            for index, term in enumerate(self.design.terms)
            if term.column_index in kept_columns or index not in free_terms
        )
        if max_drivers is not None and max_drivers < len(self.kept_columns):
            raise InputError(
                f"max_drivers is {max_drivers}, but keep and fix name {len(self.kept_columns)} drivers. "
                "Raise max_drivers, or keep fewer."
            )
        self.columns = [index for index in dict.fromkeys(self.term_columns) if index not in self.kept_columns]
        self._signs, self._max_drivers = signs, max_drivers
        values = regression.apply_weights(
            np.column_stack([regression.matrix - regression.term_means, regression.centered_target])
        )
        products = values.T @ values
        norms = np.sqrt(products.diagonal())
        means = np.append(regression.term_means, regression.target_mean)
        self._norms = np.where(norms > ROUNDING_TOLERANCE * len(values) ** 0.5 * np.abs(means), norms, np.inf)
        # The cross products of the free terms and then the target, each scaled to a norm of 1.
        self.products: FloatArray = products / self._norms / self._norms[:, None]

    @property
    def is_exact(self) -> bool:
        """Whether the search covers every subset."""
        return len(self.columns) <= MAX_EXACT_CANDIDATES

    @property
    def description(self) -> str:
        """A sentence that states how the subsets are searched."""
        count = len(self.columns)
        if self.is_exact:
            return f"Exact search of {count} candidate driver{'s' * (count != 1)}, by BIC."
        return (
            f"Approximate search: forward selection shortlisted {MAX_EXACT_CANDIDATES} of {count} candidate "
            "drivers, and their subsets were searched exactly, by BIC."
        )

    def search(self, count_per_size: int | None = None) -> list[DriverSubset]:
        """Return the best `count_per_size` subsets of each size, or for None the best one, lowest BIC first.

        The subset without drivers is returned only if no other is admissible.
        """
        problem, kept_parameter_count = self._build_problem()
        target_products = problem.products[problem.products.shape[1] - 1 :, -1]
        kept_sse = max(float(target_products[0]), MIN_SSE)
        kept_only = DriverSubset(self.kept_columns, 0, kept_sse, kept_parameter_count)
        subsets = [
            DriverSubset(
                self.kept_columns.union(map(self.columns.__getitem__, indexes)),
                rank,
                sse,
                kept_parameter_count + column_count,
            )
            for indexes, rank, sse, column_count in (
                find_best_subsets(problem, count_per_size) if self.columns else ()
            )
        ]
        if (target_products[1:] >= 0).all() and (self.kept_columns or not subsets):
            bic = self.compute_bic(kept_only)
            subsets.insert(sum(self.compute_bic(subset) < bic for subset in subsets), kept_only)
        if not subsets:
            raise FitError(
                "No equation gives the drivers in keep the signs that sign requires. "
                "Remove a driver from keep, or remove its sign."
            )
        return subsets if count_per_size else subsets[:1]

    def compute_bic(self, subset: DriverSubset) -> float:
        """Return `n ln(SSE / SST) + p ln(n)` of `subset`, which no unit changes."""
        return self.row_count * math.log(subset.relative_sse) + subset.parameter_count * math.log(
            self.row_count
        )

    def compute_cp(self, subset: DriverSubset) -> float:
        """Return Mallows' Cp of `subset`, or NaN if the equation with every driver has no residual."""
        relative_sse, parameter_count = self._full_fit
        if parameter_count >= self.row_count or relative_sse <= MIN_SSE:
            return math.nan
        variance = relative_sse / (self.row_count - parameter_count)
        return subset.relative_sse / variance - self.row_count + 2 * subset.parameter_count

    def compute_max_vif(self, subset: DriverSubset) -> float:
        """Return the largest variance inflation factor of a slope of `subset`, or NaN if it has none."""
        indexes = self._list_estimated_indexes(subset)
        return float(max(np.linalg.inv(self.products[indexes][:, indexes]).diagonal(), default=math.nan))

    def compute_coefficients(self, subsets: Sequence[DriverSubset]) -> FloatArray:
        """Return the intercept and every slope of the design, in one row for each of `subsets`."""
        slopes = np.zeros((len(subsets), len(self.term_columns)))
        for row, subset in zip(slopes, subsets, strict=True):
            if len(indexes := np.array(self._list_estimated_indexes(subset), np.intp)):
                products = self.products.take(indexes, 0)
                row[indexes] = dposv(products.take(indexes, 1), products[:, -1])[1]
        slopes *= np.nan_to_num(self._norms[-1], posinf=0) / self._norms[:-1]
        intercepts = self.regression.target_mean - slopes @ self.regression.term_means
        return self.regression.expand_coefficients(intercepts, slopes)

    def select_design(self, subset: DriverSubset) -> Design:
        """Return the design with only the drivers of `subset`."""
        encoding, columns = self.design.encoding, subset.column_indexes
        indexes = [index for index, term in enumerate(encoding.terms) if term.column_index in columns]
        first_keyword_index = len(encoding.terms) - len(encoding.keyword_keys)
        encoding = replace(
            encoding,
            terms=tuple(encoding.terms[index] for index in indexes),
            constant_terms=(),
            reference_levels=tuple(
                term for term in encoding.reference_levels if term.column_index in columns
            ),
            keyword_keys=tuple(
                key
                for index, key in enumerate(encoding.keyword_keys, first_keyword_index)
                if index in indexes
            ),
        )
        return replace(self.design, encoding=encoding, matrix=self.design.matrix.take(indexes, 1))

    def _list_term_indexes(self, columns: Collection[int]) -> list[int]:
        return [index for index, column in enumerate(self.term_columns) if column in columns]

    def _list_estimated_indexes(self, subset: DriverSubset) -> list[int]:
        return self._independent_kept_indexes + self._list_term_indexes(
            subset.column_indexes - self.kept_columns
        )

    @cached_property
    def _independent_kept_indexes(self) -> list[int]:
        """The indexes of the kept free terms, without those that earlier ones determine."""
        indexes = self._list_term_indexes(self.kept_columns)
        products, independent_indexes = self.products[indexes][:, indexes, None], []
        for index in indexes:
            products, is_independent = eliminate_columns(products, 1)
            independent_indexes += [index] * bool(is_independent[0])
        return independent_indexes

    @cached_property
    def _full_fit(self) -> tuple[float, int]:
        """The relative SSE and the parameter count of the equation with every driver."""
        eigenvalues, eigenvectors = np.linalg.eigh(self.products[:-1, :-1])
        is_kept = eigenvalues > MIN_PIVOT / 100
        gains = (self.products[-1, :-1] @ eigenvectors[:, is_kept]) ** 2 / eigenvalues[is_kept]
        return float(self.products[-1, -1] - gains.sum()), len(gains) + self.regression.has_intercept

    def _build_problem(self) -> tuple[SubsetProblem, int]:
        """Return the problem that remains once the kept terms are eliminated, and their parameter count."""
        kept_indexes, has_intercept = self._independent_kept_indexes, self.regression.has_intercept
        indexes = kept_indexes + self._list_term_indexes(set(self.columns))
        constraints = [
            [*(-sign * (self.term_columns[index] == column) for index in indexes), 0]
            for column, sign in self._signs.items()
        ]
        indexes.append(-1)
        products = np.vstack([self.products[indexes][:, indexes], *constraints])
        max_parameter_count = self.row_count - 1
        if self._max_drivers is None and len(self.term_columns) + has_intercept > max_parameter_count:
            # With this many candidates, some subset nearly interpolates the rows by chance.
            max_parameter_count = min(max(self.row_count // 2, 2), max_parameter_count)
        kept_parameter_count = len(kept_indexes) + has_intercept
        problem = SubsetProblem(
            eliminate_columns(products[:, :, None], len(kept_indexes))[0][:, :, 0],
            np.array([self.term_columns.count(column) for column in self.columns], np.intp),
            self.row_count ** (1 / self.row_count),
            len(self.columns) if self._max_drivers is None else self._max_drivers - len(self.kept_columns),
            max_parameter_count - kept_parameter_count,
        )
        max_size = min(problem.max_size, max(problem.max_column_count, 0))
        return replace(problem, max_size=max_size), kept_parameter_count
