"""Parse and apply a range in A1 notation."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import NamedTuple, TypeVar

from xlcostml.errors import InputError
from xlcostml.tables.names import format_quoted

MAX_SHEET_ROWS, MAX_SHEET_COLUMNS = 1_048_576, 16_384
_CORNER = re.compile(r"\$?([A-Z]{1,3})?\$?([1-9][0-9]{0,6})?")

T = TypeVar("T")


class CellRange(NamedTuple):
    """Zero-based bounds. `bottom` and `right` are exclusive."""

    top: int = 0
    left: int = 0
    bottom: int = sys.maxsize
    right: int = sys.maxsize

    def contains(self, row_index: int, column_index: int) -> bool:
        """Return whether the cell at `row_index` and `column_index` is in the range."""
        return self.top <= row_index < self.bottom and self.left <= column_index < self.right

    def mask_rows(self, rows: Iterable[Sequence[T]], blank: T) -> Iterator[Sequence[T]]:
        """Yield `rows` with the cells outside the range removed or set to `blank`, preserving addresses."""
        padding = [blank] * self.left
        for row_index, row in enumerate(islice(rows, self.bottom)):
            if row_index < self.top or len(row) <= self.left:
                yield ()
            else:
                yield [*padding, *row[self.left : self.right]] if padding else row[: self.right]


def parse_column_letters(letters: str) -> int:
    """Return the one-based column number of `letters`: "A" is 1."""
    return reduce(lambda number, letter: 26 * number + ord(letter) - 64, letters, 0)


def parse_cell_range(text: str) -> CellRange:
    """Parse `text` such as A1:E48, B:F or 3:50, or raise InputError."""
    corners = [_CORNER.fullmatch(corner.strip()) for corner in text.upper().split(":")]
    columns = sorted(parse_column_letters(corner[1]) for corner in corners if corner and corner[1])
    rows = sorted(int(corner[2]) for corner in corners if corner and corner[2])
    is_range = len(corners) == 2 and {len(columns), len(rows)} in ({2}, {0, 2})
    if not is_range or max(columns, default=0) > MAX_SHEET_COLUMNS or max(rows, default=0) > MAX_SHEET_ROWS:
        raise InputError(f"{format_quoted(text)} is not a range of cells. Give one such as A1:E48 or B:F.")
    top, bottom = rows or (1, sys.maxsize)
    left, right = columns or (1, sys.maxsize)
    return CellRange(top - 1, left - 1, bottom, right)
