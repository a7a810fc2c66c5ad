"""The inner folds and row samples that methods tune their parameters on."""

import numpy as np

from xlcostml.errors import FitError
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.splitters import Split
from xlcostml.tables.types import FloatArray, SummaryItem

INNER_FOLD_COUNT = 5


def require_rows_to_validate(design: Design) -> None:
    """Raise FitError unless `design` has the two rows that holding one out requires."""
    if len(design.cost) < 2:
        raise FitError("One past program is too few to validate on. Add more rows.")


def get_inner_splits(design: Design, fold_count: int = INNER_FOLD_COUNT) -> list[Split]:
    """Return the `fold_count` inner folds of `design`, from its splitter."""
    require_rows_to_validate(design)
    return design.splitter.split(fold_count)


def get_tuning_splits(design: Design, min_held_out_rows: int) -> list[Split]:
    """Return the inner folds of `design`, or only as many as hold out `min_held_out_rows` groups."""
    return get_inner_splits(design)[: -(-min_held_out_rows * INNER_FOLD_COUNT // design.splitter.group_count)]


def count_held_out_rows(design: Design, min_held_out_rows: int) -> int:
    """Return the number of rows that `get_tuning_splits(design, min_held_out_rows)` holds out."""
    return sum(len(held_out) for _, held_out in get_tuning_splits(design, min_held_out_rows))


def zero_rounding_errors(errors: FloatArray, target: FloatArray) -> FloatArray:
    """Zero the `errors` that are negligible beside `target`, so that rounding cannot rank exact fits."""
    return np.where(errors > 1e-13 * np.abs(target).max(), errors, 0.0)


def describe_tuning_sample(parameter_name: str, held_out_count: int, row_count: int) -> list[SummaryItem]:
    """Return a summary row if tuning `parameter_name` held out only `held_out_count` of `row_count` rows."""
    if held_out_count == row_count:
        return []
    return [
        (f"Rows held out to choose {parameter_name}", f"A sample of {held_out_count:,} of the {row_count:,}")
    ]
