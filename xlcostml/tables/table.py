"""The result of reading a table: the history, the cases to estimate and the exclusions."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from xlcostml.errors import CellError
from xlcostml.tables.metadata import RowMetadata
from xlcostml.tables.parsing.dates import serial_to_date
from xlcostml.tables.parsing.uncertain import UncertainValue
from xlcostml.tables.types import BoolArray, Cell, FloatArray, IndexArray


@dataclass(frozen=True)
class Driver:
    """A driver column. It enters a power equation as `(x + shift)^b`, or as `c^x` if `shift` is None."""

    name: str
    kind: Literal["number", "flag", "year", "date", "category"] = "number"
    levels: tuple[str, ...] = ()
    shift: float | None = None
    unit: str = ""
    # The value that a year or a date is measured from, in an equation fitted in logs.
    origin: float = 0.0

    def format_value(self, value: float) -> str:
        """Format a numeric `value` of this driver for a message."""
        if self.kind == "date":
            return serial_to_date(value).isoformat()
        if 1e5 <= abs(value) < 1e15:
            return f"{value:,.0f}"
        return f"{value:,.6g}" if abs(value) >= 1e4 else f"{value:.6g}"


@dataclass(frozen=True, eq=False)
class DriverMatrix:
    """Driver values, one row per program. A category is its index in `levels`; a date is its Excel serial.

    Under `missing=impute` a value to impute is NaN. `time` and `weights` are the columns that those
    options name, NaN where unknown.
    """

    columns: tuple[Driver, ...]
    values: FloatArray
    descriptions: tuple[str, ...] | None = None
    time: FloatArray | None = None
    # Which NaN values are unknown categories and not blanks, or None if none is.
    is_new_level: BoolArray | None = None
    weights: FloatArray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, indexes: IndexArray) -> "DriverMatrix":
        """Return the rows at `indexes`."""
        texts = self.descriptions
        return DriverMatrix(
            self.columns,
            self.values.take(indexes, axis=0),
            None if texts is None else tuple(texts[i] for i in indexes),
            None if self.time is None else self.time[indexes],
            None if self.is_new_level is None else self.is_new_level[indexes],
            None if self.weights is None else self.weights[indexes],
        )


@dataclass(frozen=True, eq=False)
class Cases:
    """Named rows of drivers. A row in `errors` fails on its own, and its values are undefined."""

    names: tuple[str, ...]
    drivers: DriverMatrix
    errors: dict[int, CellError] = field(default_factory=dict)
    # For a row that fails only because of its drivers: the error of each invalid cell, by driver index.
    driver_errors: dict[int, dict[int, CellError]] = field(default_factory=dict)
    # The cells that hold a distribution, by row and driver index. `drivers` has their likely values.
    uncertain_values: dict[tuple[int, int], UncertainValue] = field(default_factory=dict)
    # In a comparison on a table of lots, the same cases with the drivers of `Table.lots`.
    lots: "Cases | None" = None

    def __len__(self) -> int:
        return len(self.names)

    def take(self, indexes: IndexArray) -> "Cases":
        """Return the cases at `indexes`, with their errors reindexed."""
        old_indexes = indexes.tolist()
        pairs = (
            [(new, old) for new, old in enumerate(old_indexes) if old in self.errors] if self.errors else []
        )
        return Cases(
            tuple(map(self.names.__getitem__, old_indexes)),
            self.drivers.take(indexes),
            {new: self.errors[old] for new, old in pairs},
            {new: self.driver_errors[old] for new, old in pairs if old in self.driver_errors},
            {
                (new, j): self.uncertain_values[old, j]
                for new, old in enumerate(old_indexes if self.uncertain_values else ())
                for j in range(len(self.drivers.columns))
                if (old, j) in self.uncertain_values
            },
            None if self.lots is None else self.lots.take(indexes),
        )

    def restrict_errors(self, used_driver_indexes: Collection[int]) -> "Cases":
        """Return the cases without the errors of unused drivers. Those cells hold a placeholder."""
        errors = {row: error for row, error in self.errors.items() if row not in self.driver_errors}
        for row, cell_errors in self.driver_errors.items():
            if used_indexes := [index for index in cell_errors if index in used_driver_indexes]:
                errors[row] = cell_errors[used_indexes[0]]
        return replace(self, errors=dict(sorted(errors.items())))

    def get_valid_indexes(self) -> IndexArray:
        """Return the indexes of the cases that have no error."""
        return np.delete(np.arange(len(self)), list(self.errors))


@dataclass(frozen=True)
class Exclusion:
    """A row or a column that the reader excluded, with the reason."""

    axis: Literal["row", "column"]
    name: str
    reason: str


@dataclass(frozen=True)
class ImputedCell:
    """A driver cell that is NaN under `missing=impute`. `text` is the cell's text, "" if blank."""

    row_index: int
    row_name: str
    driver_name: str
    text: str
    is_case: bool


@dataclass(frozen=True)
class ReadOptions:
    """The user's options for reading a table. Whatever is left unset is detected from the cells."""

    cost: str | None = None
    drivers: tuple[str, ...] | None = None
    categories: tuple[str, ...] = ()
    text: str | None = None
    test: str | None = None
    weights: str | None = None
    # For `group` and `exclude`, "none" turns the default off.
    group: str | None = None
    time: str | None = None
    exclude: str | None = None
    missing: Literal["error", "drop", "impute"] = "error"
    # A column computed from the cost is an error in a formula. The ribbon and the command line exclude it.
    drop_cost_copies: bool = False
    # Clustering and text search need no cost: every row is then history, and an unknown cost is NaN.
    needs_cost: bool = True
    # Text search uses the column with the most words as the descriptions when `text` is None.
    needs_text: bool = False
    # For yes/no outcomes, the "cost" is 1 where the first column equals this and 0 elsewhere.
    outcome: Cell = None


@dataclass(frozen=True, eq=False)
class Table:
    """`rows` holds every program in source order; `history_indexes` and `case_indexes` index into it.

    `cost` and `metadata` have one entry per history row.
    """

    rows: Cases
    history_indexes: IndexArray
    case_indexes: IndexArray
    cost_name: str
    cost: FloatArray
    text_name: str = ""
    metadata: RowMetadata = field(default_factory=RowMetadata)
    exclusions: tuple[Exclusion, ...] = ()
    # How the table was read, in sentences: where it was found, units, spellings that were merged.
    notes: tuple[str, ...] = ()
    # Warnings about the table itself, such as a driver that is the cost in other units.
    cautions: tuple[str, ...] = ()
    # The first of `cautions` if it is about a cost in the wrong unit, which explains any others; else "".
    cost_unit_caution: str = ""
    # For reading new cases: the header of the row names, the position of the description column,
    # and the decimal mark of numbers stored as text.
    name_column_header: str = ""
    driver_count_after_text: int = 0
    decimal_mark: str = ""
    # The index of each of `rows` in the input cells.
    source_row_indexes: IndexArray | None = None
    # The headers of the columns in `metadata`, or "". `group_labels` is indexed by group code.
    weights_name: str = ""
    group_name: str = ""
    group_labels: tuple[str, ...] = ()
    time_column: Driver | None = None
    # Whether `missing=impute` applies, also to new cases, and the cells of `rows` that it left as NaN.
    imputes_missing: bool = False
    imputed_cells: tuple[ImputedCell, ...] = ()
    # Whether `drivers=` lists the drivers in another order than the table, so that `x` needs headers.
    has_reordered_drivers: bool = False
    # In a comparison on a table of lots: the same rows and costs read as lots, or why they cannot be.
    lots: "Table | CellError | None" = None

    @property
    def columns(self) -> tuple[Driver, ...]:
        """The drivers, in the column order of `rows.drivers.values`."""
        return self.rows.drivers.columns

    def get_history(self) -> Cases:
        """Return the programs with a known cost, in the order of `cost` and `metadata`."""
        return (
            self.rows if len(self.history_indexes) == len(self.rows) else self.rows.take(self.history_indexes)
        )

    def get_cases(self) -> Cases:
        """Return the programs whose cost is blank or `?`."""
        return self.rows.take(self.case_indexes)
