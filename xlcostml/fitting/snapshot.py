"""Copies of ranges, to detect quickly whether a formula passes the same cells as an earlier one."""

from functools import cached_property
from itertools import compress, count, islice

from xlcostml.fitting.fingerprints import hash_arguments
from xlcostml.tables.grid import flatten_rows
from xlcostml.tables.types import Rows

SAMPLED_ROW_COUNT = 8
# One float object and two pointers to it.
BYTES_PER_CELL = 48


def hash_row_sample(rows: Rows) -> bytes:
    """Hash a sample of `rows`. Equal ranges have equal hashes; different ranges can collide."""
    return hash_arguments(len(rows), [*rows[:: len(rows) // SAMPLED_ROW_COUNT + 1], rows[-1]])


class RangeSnapshot:
    """A copy of `rows`. Comparing lists is several times faster than hashing them."""

    def __init__(self, rows: Rows) -> None:
        # Allocating thousands of row lists triggers garbage collection, so `_rows` is built lazily.
        self._cells = flatten_rows(rows)
        self._widths, self._row_types = list(map(len, rows)), list(map(type, rows))

    @property
    def nbytes(self) -> int:
        """The approximate memory size of the copy."""
        return BYTES_PER_CELL * len(self._cells)

    def matches(self, rows: Rows) -> bool:
        """Return whether `rows` equals the copy, distinguishing TRUE from 1 and FALSE from 0."""
        rows = rows if isinstance(rows, list) else list(rows)
        try:
            return self._rows == rows and self._boolean_like_types == self._get_boolean_like_types(rows)
        except (TypeError, ValueError):
            # Some values, such as pandas.NA, raise when a comparison is converted to bool.
            return False

    @cached_property
    def _rows(self) -> Rows:
        """The copied rows in their original types, because a list never equals a tuple."""
        cells, shapes = iter(self._cells), zip(self._row_types, self._widths, strict=True)
        return [(tuple if row_type is tuple else list)(islice(cells, width)) for row_type, width in shapes]

    @cached_property
    def _boolean_like_indexes(self) -> list[int]:
        """The indexes of cells equal to 0 or 1, which `==` does not distinguish from booleans."""
        return list(compress(count(), map({0, 1}.__contains__, self._cells)))

    @cached_property
    def _boolean_like_types(self) -> list[type]:
        return self._get_boolean_like_types(self._rows)

    def _get_boolean_like_types(self, rows: Rows) -> list[type]:
        cells = flatten_rows(rows) if self._boolean_like_indexes else []
        return [type(cells[index]) for index in self._boolean_like_indexes]
