"""The arguments of `fit` that have one entry for each row."""

from typing import Any

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.metadata import RowMetadata
from xlcostml.tables.types import FloatArray, IndexArray


def read_row_metadata(row_count: int, sample_weight: Any, groups: Any, time: Any) -> RowMetadata:
    """Validate `sample_weight`, `groups` and `time`, each None or of length `row_count`."""
    weights = None if sample_weight is None else _read_numbers("sample_weight", sample_weight, row_count)
    if weights is not None and weights.min() < 0:
        raise InputError(f"sample_weight has the negative weight {weights.min():g}. Use 0 or more.")
    if weights is not None and not weights.any():
        raise InputError("Every weight in sample_weight is zero. At least one must be above zero.")
    return RowMetadata(
        weights=weights,
        groups=None if groups is None else _read_groups(groups, row_count),
        time=None if time is None else _read_numbers("time", time, row_count),
    )


def _read_groups(groups: Any, row_count: int) -> IndexArray:
    if isinstance(groups, str) and groups == "none":
        return np.arange(row_count)
    labels = _read_column("groups", groups, row_count).tolist()
    # As in a worksheet, a row without a label is its own group.
    keys = [
        index if label is None or str(label) in ("", "nan", "<NA>", "NaT") else (label,)
        for index, label in enumerate(labels)
    ]
    codes = {key: code for code, key in enumerate(dict.fromkeys(keys))}
    return np.array([codes[key] for key in keys], np.intp)


def _read_numbers(name: str, values: Any, row_count: int) -> FloatArray:
    column = _read_column(name, values, row_count)
    try:
        is_date = column.dtype.kind == "M"
        numbers: FloatArray = (
            (column - column[0]) / np.timedelta64(1, "D") if is_date else column.astype(float)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    if not np.isfinite(numbers).all():
        index = np.isfinite(numbers).argmin()
        raise InputError(f"{name} is {column[index]} in row {index + 1}. Give every row a finite value.")
    return numbers


def _read_column(name: str, values: Any, row_count: int) -> Any:
    column = np.asarray(values)
    if column.shape != (row_count,):
        raise InputError(
            f"{name} has shape {column.shape}, but it needs one entry for each of {row_count} rows."
        )
    return column
