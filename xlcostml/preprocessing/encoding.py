"""The encoding of drivers as design matrix columns: logs, untransformed values and indicators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xlcostml.errors import CellError, InputError
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.tables.limits import MAX_ENCODED_CELLS, MAX_TERMS, require_at_most
from xlcostml.tables.parsing.tokens import extract_terms
from xlcostml.tables.table import Driver, DriverMatrix
from xlcostml.tables.types import BoolArray, FloatArray, IndexArray

MIN_SKEWNESS_TO_LOG = 1


@dataclass(frozen=True)
class Term:
    """One encoded column: the indicator of `level_index`, `ln(x + shift)`, or the untransformed driver."""

    driver: Driver
    column_index: int
    level_index: int | None = None
    shift: float | None = None

    @property
    def name(self) -> str:
        return self.driver.name if self.level_index is None else f"{self.driver.name}={self.level_name}"

    @property
    def sort_key(self) -> tuple[int, int]:
        """Sorts terms into the table's column order."""
        return self.column_index, self.level_index or 0

    @property
    def level_name(self) -> str:
        return "" if self.level_index is None else self.driver.levels[self.level_index]


@dataclass(frozen=True)
class Encoding:
    """The transformation learned from the training rows, which also encodes new cases."""

    terms: tuple[Term, ...]
    # Drivers that are constant in the training rows. They have no column.
    constant_terms: tuple[Term, ...] = ()
    # The omitted level of each category that has one.
    reference_levels: tuple[Term, ...] = ()
    # The keywords of the descriptions. Their terms come last.
    keyword_keys: tuple[str, ...] = ()

    @classmethod
    def fit(
        cls,
        drivers: DriverMatrix,
        column_order: Sequence[int],
        form: FunctionalForm,
        encodes_all_levels: bool,
    ) -> "Encoding":
        """Learn the terms of `form` for the columns of `drivers` in `column_order`.

        The most frequent level is the reference if `encodes_all_levels` is false or there are two levels.
        """
        terms: list[Term] = []
        constant_terms: list[Term] = []
        reference_levels: list[Term] = []
        is_varying = find_varying_columns(drivers.values)
        for index in column_order:
            driver = drivers.columns[index]
            if driver.kind != "category":
                term = Term(driver, index, shift=_get_log_shift(driver, drivers.values[:, index], form))
                # Without an intercept, the coefficient of a constant driver is identifiable.
                (terms if is_varying[index] or not form.has_intercept else constant_terms).append(term)
            elif not is_varying[index]:
                constant_terms.append(Term(driver, index))
            else:
                counts = np.bincount(drivers.values[:, index].astype(np.intp))
                levels = [Term(driver, index, level_index) for level_index in np.flatnonzero(counts).tolist()]
                if len(levels) == 2 or not encodes_all_levels:
                    reference_levels.append(Term(driver, index, int(counts.argmax())))
                    levels.remove(reference_levels[-1])
                terms += levels
        hint = "Use drivers= to name fewer, or merge rare categories."
        require_at_most(len(terms), MAX_TERMS, "drivers and categories", hint)
        require_at_most(len(terms) * len(drivers), MAX_ENCODED_CELLS, "rows times categories", hint)
        return cls(tuple(terms), tuple(constant_terms), tuple(reference_levels))

    def with_keywords(self, spellings: Mapping[str, str], first_column_index: int) -> "Encoding":
        """Return a copy with a flag for each key of `spellings`, numbered from `first_column_index`."""
        flags = (Driver(f"mentions {spelling}", "flag") for spelling in spellings.values())
        keyword_terms = (Term(flag, index) for index, flag in enumerate(flags, first_column_index))
        return replace(self, terms=(*self.terms, *keyword_terms), keyword_keys=tuple(spellings))

    def encode(self, drivers: DriverMatrix) -> FloatArray:
        """Return the design matrix of `drivers`, with one column for each term."""
        matrix = drivers.values.take(self._column_indexes, axis=1)
        log_indexes, shifts = self._log_shifts
        if len(log_indexes) == matrix.shape[1]:
            np.log(np.add(matrix, shifts, out=matrix), out=matrix)
        elif len(log_indexes):
            matrix[:, log_indexes] = np.log(matrix[:, log_indexes] + shifts)
        indicator_indexes, levels = self._indicator_levels
        if len(indicator_indexes):
            matrix[:, indicator_indexes] = matrix[:, indicator_indexes] == levels
        if self.keyword_keys:
            flags = [
                [key in row_terms for key in self.keyword_keys]
                for row_terms in map(extract_terms, drivers.descriptions or ())
            ]
            matrix = np.hstack([matrix, np.reshape(flags, (len(matrix), len(self.keyword_keys)))])
        return matrix

    def find_row_errors(self, drivers: DriverMatrix, names: Sequence[str]) -> dict[int, CellError]:
        """Return an error, by row index and labeled from `names`, where `drivers` has no logarithm."""
        if not np.count_nonzero(drivers.values <= 0):
            return {}
        log_indexes, shifts = self._log_shifts
        values = drivers.values.take(self._column_indexes[log_indexes], axis=1)
        errors: dict[int, CellError] = {}
        for row_index, index in np.argwhere((values < 0) | (values + shifts == 0)).tolist():
            errors[row_index] = InputError(
                f"{names[row_index]}: {self.terms[log_indexes[index]].name} is {values[row_index, index]:g}, "
                "which an equation in logs cannot take. Enter a value above zero, or use form=linear."
            )
        return errors

    @cached_property
    def _column_indexes(self) -> IndexArray:
        driver_terms = self.terms[: len(self.terms) - len(self.keyword_keys)]
        return np.array([term.column_index for term in driver_terms], np.intp)

    @cached_property
    def _log_shifts(self) -> tuple[IndexArray, FloatArray]:
        return _collect_non_null([term.shift for term in self.terms])

    @cached_property
    def _indicator_levels(self) -> tuple[IndexArray, FloatArray]:
        return _collect_non_null([term.level_index for term in self.terms])


def find_varying_columns(values: FloatArray) -> BoolArray:
    """Return a mask of the columns of `values` that are not constant."""
    # Comparing the first and last rows avoids a full scan of most columns.
    is_varying: BoolArray = values[0] != values[-1]
    if not is_varying.all():
        is_varying[~is_varying] = (values[:, ~is_varying] != values[0, ~is_varying]).any(axis=0)
    return is_varying


def _get_log_shift(driver: Driver, values: FloatArray, form: FunctionalForm) -> float | None:
    """Return the shift to add to `values` before taking logs, or None if `form` does not log `driver`."""
    if form.logs_skewed_drivers:
        centered = values - values.mean()
        squares = centered**2
        is_skewed = squares @ centered / len(values) > MIN_SKEWNESS_TO_LOG * squares.mean() ** 1.5
        return driver.shift if is_skewed else None
    return driver.shift if form.logs_drivers else None


def _collect_non_null(values: Sequence[float | None]) -> tuple[IndexArray, FloatArray]:
    """Return the indexes and the entries of `values` that are not None."""
    indexes = [index for index, value in enumerate(values) if value is not None]
    return np.array(indexes, dtype=np.intp), np.array([values[index] for index in indexes], dtype=np.float64)
