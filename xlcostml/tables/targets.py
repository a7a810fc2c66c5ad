"""Read the columns that are not drivers: the cost, a binary outcome and the test split."""

import re

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.categories import CHECK_MARKS, UNCHECKED_LEVEL, read_labels, read_levels
from xlcostml.tables.cell_errors import make_header_error, make_region_cell_error
from xlcostml.tables.names import format_quoted, format_quoted_list, normalize_text
from xlcostml.tables.numeric_columns import read_numeric_column
from xlcostml.tables.parsing.cells import (
    BLANK,
    ERROR,
    PLACEHOLDER,
    WORD,
    format_cell_text,
    parse_boolean,
    parse_cell,
)
from xlcostml.tables.region import TableRegion
from xlcostml.tables.types import BoolArray, Cell, FloatArray, IndexArray

_TEST = re.compile(r"test|hold|held|valid|val$")
_TRAIN = re.compile(r"train|fit$|learn|calib")


def require_no_errors(region: TableRegion, column_index: int, row_indexes: IndexArray | None = None) -> None:
    """Raise the first error value in the column's header or `row_indexes` (by default, in all rows)."""
    column = region.columns[column_index]
    if region.headers[column_index].error:
        raise make_header_error(region, column_index)
    if ERROR in column.kinds:
        error_rows = (
            column.find_rows(ERROR)
            if row_indexes is None
            else np.intersect1d(column.find_rows(ERROR), row_indexes).tolist()
        )
        if error_rows:
            raise make_region_cell_error(region, column_index, int(error_rows[0]))


def read_cost(region: TableRegion, column_index: int) -> tuple[FloatArray, str, list[int]]:
    """Return each row's cost (NaN if unknown), the unit, and the rows whose cost is unreadable.

    A word such as TBD is an unknown cost. Text that contains a digit is an unreadable one.
    """
    require_no_errors(region, column_index)
    column, numeric = region.columns[column_index], read_numeric_column(region, column_index)
    if numeric.is_date:
        raise InputError(
            f"{format_quoted(region.headers[column_index].name)} holds dates, not costs. "
            "Name the cost with cost=."
        )
    unreadable_rows = [
        row
        for row in np.flatnonzero(np.isnan(numeric.values)).tolist()
        if column.kinds[row] not in (BLANK, PLACEHOLDER)
        and (
            column.kinds[row] != WORD
            or re.search(r"\d|^\W?inf(?:inity)?$", str(column.get_cell(row)).lower())
        )
    ]
    return numeric.values, numeric.unit, unreadable_rows


def read_outcome(region: TableRegion, column_index: int, outcome: Cell) -> FloatArray:
    """Return 1 where the column equals `outcome`, 0 where it differs, and NaN where it is missing."""
    require_no_errors(region, column_index)
    labels = read_labels(region.columns[column_index])
    levels, values, _ = read_levels(labels, np.arange(len(labels)))
    outcome_index = levels.find_index(parse_cell(outcome)[1])
    if outcome_index is None:
        hint = f"Use {format_quoted_list(levels.names, 'or')}" if levels.names else "Fill the column in"
        raise InputError(
            f"No row of {format_quoted(region.headers[column_index].name)} is "
            f"{format_quoted(format_cell_text(outcome))}. "
            f"{hint}, or name the column of outcomes with cost=."
        )
    return np.where(np.isnan(values), np.nan, values == outcome_index)


def read_test_split(region: TableRegion, column_index: int, history_indexes: IndexArray) -> BoolArray:
    """Return the test mask of `history_indexes`. Under a header such as "train", yes marks a training row."""
    require_no_errors(region, column_index, history_indexes)
    name, labels = region.headers[column_index].name, read_labels(region.columns[column_index])
    distinct_labels = {normalize_text(labels[row]) for row in history_indexes.tolist()} - {UNCHECKED_LEVEL}
    marks_training = bool(_TRAIN.search(normalize_text(name))) and not _TEST.search(normalize_text(name))
    is_test_by_label: dict[str, bool] = {}
    for label in distinct_labels - {""}:
        if _TEST.match(label) or _TRAIN.match(label):
            is_test_by_label[label] = bool(_TEST.match(label))
        elif (is_marked := label in CHECK_MARKS or parse_boolean(label)) is not None:
            is_test_by_label[label] = is_marked != marks_training
    # A blank cell belongs to the set that no label names.
    labeled_sets = set(is_test_by_label.values())
    is_test_by_label[""] = is_test_by_label[UNCHECKED_LEVEL] = (
        not labeled_sets.pop() if len(labeled_sets) == 1 else marks_training
    )
    for row in history_indexes.tolist():
        if normalize_text(labels[row]) not in is_test_by_label:
            raise InputError(
                f"{format_quoted(name)} is {format_quoted(labels[row])} in {region.format_location(row)}. "
                "Mark each row test or train, TRUE or FALSE, yes or no, 1 or 0, or x or blank."
            )
    is_test = np.array(
        [is_test_by_label[normalize_text(labels[row])] for row in history_indexes.tolist()], np.bool_
    )
    if is_test.all() or not is_test.any():
        raise InputError(
            f"{format_quoted(name)} marks {'every' if is_test.all() else 'no'} past program as a test row. "
            "Mark some for testing and leave the rest for fitting."
        )
    return is_test
