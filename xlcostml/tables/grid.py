"""Convert rows of cells to columns that record the kind of each cell."""

import math
import struct
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import compress, repeat
from operator import countOf, iadd, ne
from statistics import median
from typing import Any, cast

import numpy as np

from xlcostml.tables import limits
from xlcostml.tables.parsing.cells import (
    BLANK,
    BOOLEAN,
    ERROR,
    MAX_MAGNITUDE,
    NUMBER,
    NUMERIC_KINDS,
    TEXT_NUMBER,
    WORD,
    parse_cell,
    parse_distinct_cells,
)
from xlcostml.tables.parsing.numbers import ParsedNumber, parse_number_text
from xlcostml.tables.types import Cell, FloatArray, IndexArray, Rows

_NUMBER_TYPES = frozenset((float, int, np.float64, np.int64))
_NON_NUMERIC_TYPES = frozenset((str, bool, type(None)))
# A number of smaller magnitude is finite and cannot be a COM error code.
MAX_FAST_PATH_MAGNITUDE = 2e9
# Rows per block: a block fits in the CPU cache, and a non-numeric cell slows only its own block.
_BLOCK_ROW_COUNT = 2048


class SheetRows(list[Sequence[Cell]]):
    """Rows that start at A1 of a sheet or file, so that errors give the source's own row numbers.

    For a text file, `separator` is its field separator and `decimal_marks` the marks that its numbers
    imply.
    """

    def __init__(
        self, rows: Iterable[Sequence[Cell]] = (), separator: str = "", decimal_marks: str = ""
    ) -> None:
        super().__init__(rows)
        self.separator = separator
        self.decimal_marks = decimal_marks


@dataclass(frozen=True, eq=False)
class Column:
    """One column. Numbers are in `values`, and all other cells in `non_numeric_cells`.

    `source_index` is the column's index in the input rows.
    """

    source_index: int
    non_numeric_cells: list[Cell]
    kinds: bytes
    values: FloatArray

    def get_cell(self, row_index: int) -> Cell:
        """Return the cell at `row_index`."""
        return (
            float(self.values[row_index])
            if self.kinds[row_index] == NUMBER
            else self.non_numeric_cells[row_index]
        )

    @cached_property
    def cells(self) -> list[Cell]:
        """All the cells, numeric or not, in row order."""
        return (
            list(map(self.get_cell, range(len(self.kinds))))
            if NUMBER in self.kinds
            else self.non_numeric_cells
        )

    def take(self, indexes: IndexArray) -> "Column":
        """Return the rows at `indexes`, which must be ascending."""
        if len(indexes) == len(self.kinds):
            return self
        if len(indexes) and (run := slice(int(indexes[0]), int(indexes[-1]) + 1)).stop - run.start == len(
            indexes
        ):
            return Column(self.source_index, self.non_numeric_cells[run], self.kinds[run], self.values[run])
        kinds = np.frombuffer(self.kinds, np.uint8)[indexes].tobytes()
        is_all_numbers = kinds.count(NUMBER) == len(indexes)
        non_numeric_cells: list[Cell] = (
            [None] * len(indexes) if is_all_numbers else [self.non_numeric_cells[i] for i in indexes.tolist()]
        )
        return Column(self.source_index, non_numeric_cells, kinds, self.values[indexes])

    def find_rows(self, *kinds: int) -> list[int]:
        """Return the indexes of the cells that have any of `kinds`."""
        if not self.count_kinds(*kinds):
            return []
        mask = self.kinds.translate(bytes(kind in kinds for kind in range(ERROR + 1)).ljust(256))
        return np.frombuffer(mask, np.bool_).nonzero()[0].tolist()

    def count_kinds(self, *kinds: int) -> int:
        """Count the cells that have any of `kinds`."""
        return sum(map(self.kinds.count, kinds))

    def parse_numbers_leniently(self) -> FloatArray:
        """Return `values` with the numbers stored as text, without checking units or ambiguity."""
        if TEXT_NUMBER not in self.kinds:
            return self.values
        values, rows = self.values.copy(), self.find_rows(TEXT_NUMBER)
        numbers = {row: number for row in rows if (number := parse_number_text(str(self.get_cell(row))))}
        decimal_mark = max((number.implied_decimal_mark for number in numbers.values()), default="")
        decimal_mark = decimal_mark or self.infer_mark_from_magnitude(numbers.values())
        values[list(numbers)] = [number.get_value(decimal_mark) for number in numbers.values()]
        return values

    def infer_mark_from_magnitude(self, text_numbers: Collection[ParsedNumber]) -> str:
        """Return the decimal mark that puts the ambiguous `text_numbers` closest to the other numbers.

        Return "" if either kind is missing.
        """
        ambiguous = [number for number in text_numbers if number.is_ambiguous]
        others = self.values[self.find_rows(NUMBER)].tolist() if ambiguous else []
        others += [number.get_value() for number in text_numbers if not number.is_ambiguous]
        if not ambiguous or not any(others):
            return ""
        log_median = median(math.log(abs(value)) for value in others if value)
        return min(
            ".,",
            key=lambda mark: abs(
                median(math.log(abs(number.get_value(mark))) for number in ambiguous) - log_median
            ),
        )

    @cached_property
    def words(self) -> frozenset[str]:
        """The distinct texts that are neither numbers nor dates."""
        cells = cast("list[str]", self.non_numeric_cells)
        is_all_words = self.kinds.count(WORD) == len(self.kinds)
        return frozenset(cells if is_all_words else map(cells.__getitem__, self.find_rows(WORD)))

    @cached_property
    def is_mostly_numbers(self) -> bool:
        """Whether the column is numeric. Its words are then missing values, even if one fills most rows."""
        number_count, other_count = self.count_kinds(*NUMERIC_KINDS), self.count_kinds(WORD, BOOLEAN)
        if not number_count or number_count >= other_count:
            return number_count > 0
        distinct_count = len(set(map(self.get_cell, self.find_rows(*NUMERIC_KINDS))))
        return BOOLEAN not in self.kinds and distinct_count > len(self.words)


@dataclass(frozen=True)
class Grid:
    """The non-empty columns. `source_row_indexes` gives each row's index in the input."""

    columns: list[Column]
    source_row_indexes: IndexArray

    def get_row(self, index: int) -> list[Cell]:
        """Return the cells of the row at `index`."""
        return [column.get_cell(index) for column in self.columns]


def read_grid(cells: Rows) -> Grid:
    """Convert `cells` to columns, enforcing the size limits."""
    rows, source_row_indexes = _drop_blank_rows(cells)
    limits.require_row_limit(len(rows))
    width = max(map(len, rows), default=0)
    if width > limits.MAX_DRIVERS or width * len(rows) > limits.MAX_CELLS:
        width = measure_used_width(rows)
        limits.require_size_limit(len(rows), width)
        rows = [row[:width] for row in rows]
    blocks = [
        _read_block(rows[start : start + _BLOCK_ROW_COUNT], width)
        for start in range(0, len(rows), _BLOCK_ROW_COUNT)
    ]
    columns = [_concatenate_columns(segments) for segments in zip(*blocks, strict=True)]
    return Grid([column for column in columns if column.kinds.count(BLANK) < len(rows)], source_row_indexes)


def flatten_rows(rows: Rows) -> list[Cell]:
    """Return the cells of `rows` as one list, in row-major order."""
    return reduce(iadd, rows, [])


def is_blank_row(row: Sequence[Cell]) -> bool:
    """Return whether every cell of `row` is None or ""."""
    none_count = row.count(None)
    return none_count == len(row) or none_count + row.count("") == len(row)


def measure_used_width(rows: Rows) -> int:
    """Return the number of columns up to the last non-blank cell of `rows`."""
    width = 0
    for row in rows:
        if len(row) > width and not is_blank_row(row[width:]):
            width = next(j for j in range(len(row), 0, -1) if not is_blank_row(row[j - 1 : j]))
    return width


def _drop_blank_rows(cells: Rows) -> tuple[Rows, IndexArray]:
    """Drop the blank rows of a whole-column reference by comparing rows, not individual cells."""
    source_row_indexes = np.arange(len(cells))
    if len(cells) < 1000:
        return cells, source_row_indexes
    # Several passes, because rows of formulas that return "" may precede the empty rows.
    # The middle row is blank when a stray note lies far below the table.
    for position in (1, 1, 0, 0, 0.5):
        index = int(position * (len(cells) - 1))
        if len(cells) and is_blank_row(cells[index]):
            mask = bytes(map(ne, cells, repeat(cells[index])))
            cells, source_row_indexes = (
                list(compress(cells, mask)),
                source_row_indexes[np.frombuffer(mask, np.bool_)],
            )
    return cells, source_row_indexes


def _read_block(rows: Rows, width: int) -> list[Column]:
    flat = flatten_rows(rows)
    if len(flat) < width * len(rows):
        flat = flatten_rows([[*row, *[None] * (width - len(row))] for row in rows])
    # Slicing one flat list is several times faster than zip.
    return [read_column(source_index, flat[source_index::width]) for source_index in range(width)]


def _concatenate_columns(segments: Sequence[Column]) -> Column:
    if len(segments) == 1:
        return segments[0]
    non_numeric_cells: list[Cell] = []
    for segment in segments:
        non_numeric_cells += segment.non_numeric_cells
    kinds = b"".join(segment.kinds for segment in segments)
    return Column(
        segments[0].source_index,
        non_numeric_cells,
        kinds,
        np.concatenate([segment.values for segment in segments]),
    )


def read_column(source_index: int, cells: Sequence[object]) -> Column:
    """Parse the non-empty `cells` into the column at `source_index`."""
    # Checking the middle cell first spares most numeric columns the scan.
    if type(cells[len(cells) // 2]) in _NON_NUMERIC_TYPES and _NON_NUMERIC_TYPES.issuperset(map(type, cells)):
        return _read_distinct_cells(source_index, cells)
    row_count, numbers = len(cells), list(cells)
    # The first cell is usually a header, which must not disable the fast path.
    numbers[0] = 0.0
    slow_path_rows = [0]
    if countOf(map(type, numbers), float) < row_count and not _NUMBER_TYPES.issuperset(map(type, numbers)):
        slow_path_rows += [i for i, cell in enumerate(numbers) if type(cell) not in _NUMBER_TYPES]
        if 2 * len(slow_path_rows) > row_count:
            return _read_column_by_cell(source_index, cells)
        for i in slow_path_rows:
            numbers[i] = 0.0
    try:
        # struct converts a list about twice as fast as numpy does.
        values = np.empty(row_count)
        struct.pack_into(f"{row_count}d", values.data, 0, *numbers)
    except (OverflowError, struct.error):
        return _read_column_by_cell(source_index, cells)
    if not np.abs(values).max() < MAX_FAST_PATH_MAGNITUDE:
        slow_path_rows += np.flatnonzero(
            ~((values > -MAX_FAST_PATH_MAGNITUDE) & (values <= MAX_MAGNITUDE))
        ).tolist()
    kinds = bytearray([NUMBER]) * row_count
    non_numeric_cells: list[Cell] = [None] * row_count
    for i in slow_path_rows:
        kinds[i], non_numeric_cells[i], values[i] = parse_cell(cells[i])
    return Column(source_index, non_numeric_cells, bytes(kinds), values)


def _read_column_by_cell(source_index: int, cells: Sequence[object]) -> Column:
    """Parse every one of `cells`. A dictionary of the distinct ones would treat 1 and True as equal."""
    kinds, non_numeric_cells, values = zip(*map(parse_cell, cells), strict=True)
    return Column(source_index, list(non_numeric_cells), bytes(kinds), np.array(values))


def _read_distinct_cells(source_index: int, cells: Sequence[Any]) -> Column:
    """Return the column of `cells`, which must all be text, Booleans or None, and so have no numbers."""
    parsed_by_cell = parse_distinct_cells(cells)
    kind_by_cell = {cell: kind for cell, (kind, _, _) in parsed_by_cell.items()}
    value_by_cell = {cell: value for cell, (_, value, _) in parsed_by_cell.items()}
    kinds = bytes(map(kind_by_cell.get, cells, repeat(WORD)))
    return Column(
        source_index, list(map(value_by_cell.get, cells, cells)), kinds, np.full(len(cells), np.nan)
    )


def format_column_letters(column_index: int) -> str:
    """Return the letters of a zero-based `column_index`: 0 is "A" and 26 is "AA"."""
    return (format_column_letters(column_index // 26 - 1) if column_index >= 26 else "") + chr(
        65 + column_index % 26
    )
