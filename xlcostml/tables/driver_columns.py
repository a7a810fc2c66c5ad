"""Read and encode driver columns, and find those that leak the cost or are mostly missing."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.categories import read_labels, read_levels
from xlcostml.tables.cell_errors import make_region_cell_error
from xlcostml.tables.detection.driver_kinds import infer_numeric_driver, make_calendar_driver
from xlcostml.tables.detection.header_keywords import is_cost_header
from xlcostml.tables.detection.identifiers import has_malformed_numbers, is_name_column
from xlcostml.tables.detection.leaks.search import find_leaks
from xlcostml.tables.detection.leaks.series import MIN_LEAK_ROWS, Series
from xlcostml.tables.detection.statistics import compute_trend_score
from xlcostml.tables.limits import MAX_CATEGORIES, require_at_most
from xlcostml.tables.names import format_quoted, format_quoted_list
from xlcostml.tables.numeric_columns import NumericColumn, is_numeric_column, read_numeric_column
from xlcostml.tables.parsing.cells import BLANK, PLACEHOLDER, WORD
from xlcostml.tables.parsing.numbers import FISCAL_YEAR
from xlcostml.tables.parsing.uncertain import UncertainValue, parse_uncertain_text
from xlcostml.tables.region import TableRegion
from xlcostml.tables.table import Driver
from xlcostml.tables.targets import require_no_errors
from xlcostml.tables.types import BoolArray, FloatArray, IndexArray

LEAK_REASON = "so it leaks the cost"
_MIN_ROWS_TO_DROP_COLUMNS = 20


@dataclass
class DriverColumn:
    """A driver before encoding: `numeric` values, or `labels` until the history rows are known."""

    column_index: int
    name: str
    is_missing: BoolArray
    numeric: NumericColumn = field(default_factory=lambda: NumericColumn(np.empty(0)))
    labels: list[str] | None = None
    uncertain_values: dict[int, UncertainValue] = field(default_factory=dict)

    @property
    def expected(self) -> str:
        return "a category" if self.labels is not None else "a date" if self.numeric.is_date else "a number"


def read_driver_column(
    region: TableRegion, column_index: int, past_indexes: IndexArray, *, is_category: bool
) -> DriverColumn:
    """Read the column at `column_index` as numbers, unless `is_category` or its history is text."""
    require_no_errors(region, column_index, past_indexes)
    column, header = region.columns[column_index], region.headers[column_index]
    # Infer the type from the history only, so that a case to estimate never changes the fit.
    past_column = column.take(past_indexes)
    is_numeric = (
        is_numeric_column(past_column, header)
        or past_column.count_kinds(BLANK, PLACEHOLDER) == len(past_indexes)
        or (is_name_column(past_column, header) and has_malformed_numbers(past_column, header))
    )
    if is_category or not is_numeric:
        labels = read_labels(column)
        is_missing = ~np.fromiter(map(bool, labels), np.bool_, len(labels))
        return DriverColumn(column_index, header.name, is_missing, labels=labels)
    numeric = read_numeric_column(region, column_index)
    texts = {row: str(column.get_cell(row)) for row in column.find_rows(WORD)}
    uncertain_values = {row: value for row, text in texts.items() if (value := parse_uncertain_text(text))}
    for row, value in uncertain_values.items():
        if row in past_indexes:
            raise make_region_cell_error(region, column_index, row, "a past program's actual number")
        numeric.values[row] = value.likely
    return DriverColumn(column_index, header.name, np.isnan(numeric.values), numeric, None, uncertain_values)


def encode_driver(
    region: TableRegion,
    driver: DriverColumn,
    history_indexes: IndexArray,
    values: FloatArray,
    notes: list[str],
) -> Driver:
    """Write the encoded values of `driver` into `values`, append to `notes`, and return its `Driver`."""
    name, numeric = driver.name, driver.numeric
    if driver.labels is None:
        values[:] = numeric.values
        if numeric.is_date or numeric.unit == FISCAL_YEAR:
            kind: Literal["date", "year"] = "date" if numeric.is_date else "year"
            return make_calendar_driver(name, kind, numeric.values[history_indexes])
        inferred = infer_numeric_driver(name, numeric.values[history_indexes])
        unit = numeric.unit or region.headers[driver.column_index].unit
        return replace(inferred, unit=unit) if unit else inferred
    levels, values[:], merged_spellings = read_levels(driver.labels, history_indexes)
    hint = "Group them, or leave the column out with drivers=."
    require_at_most(len(levels.names), MAX_CATEGORIES, f"categories in {format_quoted(name)}", hint)
    notes += [
        f"In {format_quoted(name)}, {format_quoted_list(group)} are one category."
        for group in merged_spellings
    ]
    return Driver(name, "category", levels.names)


def find_incomplete_columns(
    drivers: list[DriverColumn], cost: FloatArray, past_indexes: IndexArray, *, drops_rows: bool
) -> dict[int, str]:
    """Return the reason to exclude each column that is mostly missing, by column index.

    If `drops_rows`, also exclude columns until most rows are complete. The main driver always stays.
    """
    row_count = len(past_indexes)
    masks = {driver.column_index: driver.is_missing[past_indexes] for driver in drivers}
    counts = {index: np.count_nonzero(mask) for index, mask in masks.items()}
    if not any(counts.values()):
        return {}
    missing_per_row = np.sum(list(masks.values()), axis=0)
    main_driver = _find_main_driver(drivers, cost, past_indexes)

    def get_drop_priority(driver: DriverColumn) -> tuple[bool, bool, bool, int, str]:
        count = int(counts[driver.column_index])
        return driver is main_driver, 2 * count <= row_count, driver.labels is None, -count, driver.name

    reasons = {}
    for driver in sorted(drivers, key=get_drop_priority)[:-1]:
        count = counts[driver.column_index]
        # Drop a category sooner than a numeric driver, which is usually more informative.
        drops_too_many = (
            drops_rows
            and row_count >= _MIN_ROWS_TO_DROP_COLUMNS
            and np.count_nonzero(missing_per_row) > row_count / (2 if driver.labels is None else 3)
        )
        if 2 * count > row_count or (drops_too_many and count > 0.05 * row_count):
            missing_per_row -= masks[driver.column_index]
            reasons[driver.column_index] = f"it is missing for {count:,} of {row_count:,} past programs"
    return reasons


def _find_main_driver(drivers: list[DriverColumn], cost: FloatArray, rows: IndexArray) -> DriverColumn | None:
    """Return the numeric driver whose rank correlation with `cost` has the largest z-score above 2."""
    scores = [
        (abs(compute_trend_score(driver.numeric.values[rows], cost[rows])), driver.name, driver)
        for driver in drivers
        if driver.labels is None
    ]
    score, _, main_driver = max(scores, key=lambda item: item[:2], default=(0.0, "", None))
    return main_driver if score > 2 else None


def screen_for_leaks(
    drivers: list[DriverColumn], cost: Series, rows: IndexArray, kept_indexes: set[int], *, drops_leaks: bool
) -> tuple[dict[int, str], list[str]]:
    """Return the reason to exclude each driver computed from `cost` in `rows`, by column index, and cautions.

    A leak in `kept_indexes` gets only a caution. Any other raises InputError unless `drops_leaks`.
    """
    indexes = {
        Series(driver.name, driver.numeric.values[rows], driver.numeric.is_date): driver.column_index
        for driver in drivers
        if driver.labels is None
    }
    leaks = find_leaks(list(indexes), cost)
    reasons, cautions = {}, []
    for series, index in indexes.items():
        name, looks_like_cost = format_quoted(series.name), is_cost_header(series.name)
        is_proven = len(rows) >= MIN_LEAK_ROWS or (drops_leaks and looks_like_cost)
        if series not in leaks:
            if looks_like_cost and index not in kept_indexes:
                cautions.append(
                    f"The driver {name} looks like a cost too. "
                    "If it is not known before the estimate is made, leave it out with drivers=."
                )
        # The only driver is a cost factor, and x1 or x2 is a term of a textbook equation.
        elif (
            index in kept_indexes or len(drivers) == 1 or not is_proven or re.fullmatch(r"x\d*", series.name)
        ):
            cautions.append(
                f"{name} {leaks[series]}. If it is computed from the cost, the fit is invalid: "
                "exclude it with drivers=."
            )
        elif drops_leaks:
            reasons[index] = f"it {leaks[series]}, {LEAK_REASON}"
        else:
            raise InputError(
                f"{name} {leaks[series]}, {LEAK_REASON}. Remove it from the data, or list the drivers with "
                "drivers=. A column that drivers= names is kept."
            )
    return reasons, cautions
