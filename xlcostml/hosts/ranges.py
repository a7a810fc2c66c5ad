"""Ranges that a host has trimmed, such as whole columns, and their alignment for functions that join them."""

from collections.abc import Sequence
from dataclasses import dataclass

from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.tables.types import Rows, Value


@dataclass(frozen=True)
class TrimmedRange:
    """The `rows` of a range, and the counts of trailing blank rows and columns that the host omitted."""

    rows: Rows
    omitted_row_count: int = 0
    omitted_column_count: int = 0


def unwrap_ranges(function_name: str, arguments: Sequence[Value | TrimmedRange]) -> list[Value]:
    """Return `arguments` as plain values for `function_name`.

    If the function declares `aligns_ranges`, trimmed ranges are padded with blanks to a common size: a
    cost column that ends in blanks would otherwise be shorter than its drivers.
    """
    values = [argument.rows if isinstance(argument, TrimmedRange) else argument for argument in arguments]
    function = FUNCTIONS.get(function_name)
    if function is None or not function.aligns_ranges:
        return values
    ranges = {
        index: argument if isinstance(argument, TrimmedRange) else TrimmedRange(argument)
        for index, argument in enumerate(arguments)
        if isinstance(argument, TrimmedRange | list | tuple)
    }
    row_padding = _compute_padding([(len(item.rows), item.omitted_row_count) for item in ranges.values()])
    column_padding = _compute_padding(
        [(len(item.rows[0]) if item.rows else 0, item.omitted_column_count) for item in ranges.values()]
    )
    for (index, item), row_count, column_count in zip(
        ranges.items(), row_padding, column_padding, strict=True
    ):
        values[index] = _pad_rows(item.rows, row_count, column_count)
    return values


def _compute_padding(sizes: Sequence[tuple[int, int]]) -> list[int]:
    """Return the blanks to restore along one axis, for each (kept count, omitted count) in `sizes`."""
    max_full_size = max(map(sum, sizes), default=0)
    # A range that is exactly one shorter than the longest lacks only its header, and stays one shorter.
    aligned_sizes = [
        kept_count + (kept_count + omitted_count == max_full_size - 1) for kept_count, omitted_count in sizes
    ]
    target_size = max(aligned_sizes, default=0)
    return [
        min(omitted_count, target_size - aligned_size)
        for (_, omitted_count), aligned_size in zip(sizes, aligned_sizes, strict=True)
    ]


def _pad_rows(rows: Rows, row_count: int, column_count: int) -> Rows:
    """Append `row_count` blank rows and `column_count` blank columns to `rows`."""
    if column_count:
        rows = [[*row, *[None] * column_count] for row in rows]
    return [*rows, *[[None] * len(rows[0])] * row_count] if row_count else rows
