"""The training rows in a canonical order, so that no result depends on the order of the input."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from xlcostml.errors import FitError
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.encoding import Encoding
from xlcostml.preprocessing.form_selection import select_form
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.preprocessing.grouping import detect_groups
from xlcostml.preprocessing.imputation import Imputer
from xlcostml.preprocessing.keywords import Keyword, find_keywords
from xlcostml.preprocessing.splitters import Splitter
from xlcostml.preprocessing.weights import normalize_weights
from xlcostml.tables.metadata import RowMetadata
from xlcostml.tables.names import format_quoted
from xlcostml.tables.table import DriverMatrix
from xlcostml.tables.types import FloatArray, IndexArray

# Lenient, because a spurious keyword driver harms a fit less than a missing one.
KEYWORD_FALSE_POSITIVE_RATE = 0.3


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """Past programs in ascending order of cost, with their designs cached.

    `source_rows` holds each row's index in the input, which is also its index in `source_names`.
    `drivers` has no blanks: `imputer`, fitted to these rows alone, has filled those of `raw_drivers`.
    """

    drivers: DriverMatrix
    cost: FloatArray
    metadata: RowMetadata
    column_order: tuple[int, ...]
    source_rows: IndexArray
    source_names: tuple[str, ...]
    cost_name: str
    imputer: Imputer
    # A sentence that states any automatic grouping.
    grouping_note: str = ""
    _designs: dict[tuple[str, bool], Design] = field(default_factory=dict, init=False)
    _keywords: dict[tuple[str, float], list[Keyword]] = field(default_factory=dict, init=False)

    @classmethod
    def from_drivers(
        cls,
        drivers: DriverMatrix,
        cost: FloatArray,
        names: tuple[str, ...] = (),
        cost_name: str = "Cost",
        metadata: RowMetadata | None = None,
    ) -> "TrainingSet":
        """Sort, impute and group the rows. `names` and `cost_name` appear in messages."""
        metadata = metadata or RowMetadata()
        column_order = _compute_column_order(drivers, cost)
        order = _compute_row_order(drivers, cost, column_order, metadata)
        imputer, cost, metadata = Imputer(drivers.take(order)), cost[order], metadata.take(order)
        completed = imputer.fill_blanks(imputer.drivers)
        ungrouped = cls(completed, cost, metadata, column_order, order, names, cost_name, imputer)
        groups, note = detect_groups(
            imputer.drivers, cost, metadata.groups, lambda: ungrouped.get_design(ungrouped.best_form)
        )
        if not note:
            return ungrouped
        return replace(ungrouped, metadata=replace(metadata, groups=groups), grouping_note=note)

    def __len__(self) -> int:
        return len(self.cost)

    @property
    def raw_drivers(self) -> DriverMatrix:
        """The drivers with NaN for each blank."""
        return self.imputer.drivers

    def get_imputed_cells(self) -> list[tuple[str, str, str]]:
        """Return the row name, driver name and formatted value of each imputed cell, in the input's order."""
        cells = np.argwhere(np.isnan(self.raw_drivers.values))
        imputed_cells = []
        for row_index, column_index in cells[np.argsort(self.source_rows[cells[:, 0]], kind="stable")]:
            driver, value = self.drivers.columns[column_index], self.drivers.values[row_index, column_index]
            text = driver.levels[int(value)] if driver.kind == "category" else driver.format_value(value)
            imputed_cells.append((self.get_row_name(row_index), driver.name, text))
        return imputed_cells

    @cached_property
    def splitter(self) -> Splitter:
        """The source of the outer folds of these rows."""
        return Splitter(len(self.cost), self.metadata)

    @cached_property
    def weights(self) -> FloatArray | None:
        """The row weights, scaled to a mean of 1, or None if they are equal."""
        return normalize_weights(self.metadata.weights)

    def get_row_name(self, row_index: int) -> str:
        """Return the name of the row at `row_index`, or its number in the input."""
        source_index = self.source_rows[row_index]
        return self.source_names[source_index] if self.source_names else f"Row {source_index + 1}"

    def take(self, row_indexes: IndexArray) -> "TrainingSet":
        """Return the rows at `row_indexes`, which must ascend. Their blanks are imputed from them alone."""
        imputer = Imputer(self.raw_drivers.take(row_indexes))
        drivers = (
            imputer.drivers
            if self.drivers.values is self.raw_drivers.values
            else imputer.fill_blanks(imputer.drivers)
        )
        return replace(
            self,
            drivers=drivers if self.drivers.descriptions else replace(drivers, descriptions=None),
            imputer=imputer,
            cost=self.cost[row_indexes],
            metadata=self.metadata.take(row_indexes),
            source_rows=self.source_rows[row_indexes],
        )

    def select_columns(self, *column_indexes: int) -> "TrainingSet":
        """Return the same rows with only the drivers at `column_indexes`, and no descriptions."""
        return replace(self, drivers=replace(self.drivers, descriptions=None), column_order=column_indexes)

    def to_source_order(self, values: FloatArray) -> FloatArray:
        """Reorder `values`, one for each row, from the canonical order to the input's."""
        return values[np.argsort(self.source_rows)]

    @property
    def has_positive_cost(self) -> bool:
        return bool(self.cost[0] > 0)

    def require_positive_cost(self, required_by: str, hint: str) -> None:
        """Raise FitError, naming `required_by` and the fix `hint`, unless every cost is positive."""
        if not self.has_positive_cost:
            raise FitError(
                f"{self.cost_name} is {self.cost[0]:g} for {format_quoted(self.get_row_name(0))}, but "
                f"{required_by} needs every cost above zero. Correct that row, or {hint}."
            )

    def get_design(self, form: str, encodes_all_levels: bool = True) -> Design:
        """Return the cached design for `form`, a FunctionalForm or its value.

        `encodes_all_levels=False` omits a reference level from each category.
        """
        key = form, encodes_all_levels or all(len(column.levels) <= 2 for column in self.drivers.columns)
        if key not in self._designs:
            self._designs[key] = self._build_design(FunctionalForm(form), encodes_all_levels)
        return self._designs[key]

    def get_keywords(self, form: str, false_positive_rate: float) -> list[Keyword]:
        """Return the cached keywords that explain cost under `form`, at `false_positive_rate`."""
        key = form, false_positive_rate
        if key not in self._keywords:
            design = self.select_columns(*self.column_order).get_design(form)
            self._keywords[key] = find_keywords(design, self.drivers.descriptions or (), false_positive_rate)
        return self._keywords[key]

    @cached_property
    def best_form(self) -> FunctionalForm:
        """The form that `form=auto` selects for these rows."""
        if not self.has_positive_cost:
            return FunctionalForm.LINEAR
        return select_form(self.get_design(FunctionalForm.LINEAR), self.get_design(FunctionalForm.POWER))

    def _build_design(self, form: FunctionalForm, encodes_all_levels: bool) -> Design:
        if form.is_log_space:
            self.require_positive_cost(f"the {form} form", "use form=linear")
        encoding = Encoding.fit(self.drivers, self.column_order, form, encodes_all_levels)
        if self.drivers.descriptions is not None:
            keywords = self.get_keywords(form, KEYWORD_FALSE_POSITIVE_RATE)
            spellings = {keyword.key: keyword.spelling for keyword in keywords}
            encoding = encoding.with_keywords(spellings, len(self.drivers.columns))
        return Design(form, encoding, encoding.encode(self.drivers), self.cost, self.metadata, self.imputer)


def _compute_column_order(drivers: DriverMatrix, cost: FloatArray) -> tuple[int, ...]:
    """Order columns by the moments of their range-scaled values, which no unit or origin changes.

    `cost` only breaks ties, so the order leaks almost nothing.
    """
    if not drivers.columns:
        return ()
    scaled = drivers.values.copy(order="F")
    is_blank = np.isnan(scaled)
    counts = np.maximum(len(scaled) - is_blank.sum(axis=0), 1)
    scaled -= np.fmin.reduce(scaled)
    ranges = np.fmax.reduce(scaled)
    scaled /= np.where(ranges > 0, ranges, 1.0)
    scaled[is_blank] = 0.0
    weights = cost / (np.abs(cost).max() or 1.0)
    moments = np.array([scaled.sum(axis=0), np.einsum("ij,ij->j", scaled, scaled), weights @ scaled]) / counts
    # Rounded, because the last digits of a sum depend on the row order. The offset keeps simple fractions
    # away from the rounding boundaries.
    rounded_moments = np.floor(moments.T * 1e7 + 1 / np.pi).tolist()

    def get_sort_key(column_index: int) -> tuple[object, ...]:
        driver = drivers.columns[column_index]
        return driver.kind == "category", rounded_moments[column_index], driver.name

    return tuple(sorted(range(len(drivers.columns)), key=get_sort_key))


def _compute_row_order(
    drivers: DriverMatrix, cost: FloatArray, column_order: tuple[int, ...], metadata: RowMetadata
) -> IndexArray:
    """Sort by `cost`, then by each driver in `column_order`. Each key sorts only the rows still tied."""
    order = np.argsort(cost)
    equals_next = np.diff(cost[order]) == 0
    for key in _iterate_sort_keys(drivers, column_order, metadata) if equals_next.any() else ():
        tied = np.flatnonzero(np.append(equals_next, False) | np.append(False, equals_next))
        run_ids = np.cumsum(np.append(True, ~equals_next)[tied])
        order[tied] = order[tied][np.lexsort([key[order[tied]], run_ids])]
        equals_next &= key[order[1:]] == key[order[:-1]]
        if not equals_next.any():
            break
    return order


def _iterate_sort_keys(
    drivers: DriverMatrix, column_order: tuple[int, ...], metadata: RowMetadata
) -> Iterator[FloatArray]:
    for column_index in column_order:
        yield np.fmin(drivers.values[:, column_index], np.inf)
    if drivers.descriptions is not None:
        ranks = {text: rank for rank, text in enumerate(sorted(set(drivers.descriptions)))}
        yield np.array([ranks[text] for text in drivers.descriptions], dtype=np.float64)
    for key in (metadata.weights, metadata.time, metadata.is_test, metadata.groups):
        if key is not None:
            yield key.astype(np.float64)
