"""Locate the table among titles, notes and other tables."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.detection.adjacent_tables import find_detached_columns
from xlcostml.tables.detection.header_keywords import (
    NUMBERING_WORDS,
    RECORD_WORDS,
    is_cost_header,
    tokenize_header,
)
from xlcostml.tables.detection.headers import is_units_row
from xlcostml.tables.grid import Column, Grid
from xlcostml.tables.names import format_quoted, normalize_name
from xlcostml.tables.parsing.cells import (
    BLANK,
    BOOLEAN,
    DATE,
    NUMBER,
    NUMERIC_KINDS,
    TEXT_DATE,
    TEXT_NUMBER,
    WORD,
    format_cell_text,
)
from xlcostml.tables.parsing.numbers import parse_number_text
from xlcostml.tables.types import IndexArray

_FOOTNOTE = re.compile(r"(?:foot)?notes?\b[ \d]*[:.-]|sources?\b ?:|n\.b\. |nb:|```", re.IGNORECASE)
_NOTE = re.compile(rf"{_FOOTNOTE.pattern}|.*:$|# \D", re.IGNORECASE)
_MAX_SEARCH_ROWS = 30


@dataclass(frozen=True)
class Layout:
    """Row and column indexes into a grid. `detached_columns` are separate from the table."""

    header_rows: list[int]
    body_rows: IndexArray
    skipped_rows: dict[int, str] = field(default_factory=dict)
    detached_columns: frozenset[int] = frozenset()


@dataclass
class _Block:
    """Heading rows, and the data rows from `start` up to but excluding `end`."""

    headings: list[int]
    start: int
    end: int


def detect_layout(grid: Grid) -> Layout:
    """Return the header, body and skipped rows of the main table in `grid`."""
    if not grid.columns:
        raise InputError("The data is empty. Select the table of past programs, with its header row.")
    if _is_simple_table(grid):
        return Layout([0], np.arange(1, len(grid.source_row_indexes)))
    return _LayoutDetector(grid).find_layout()


def _is_simple_table(grid: Grid) -> bool:
    """Return whether `grid` is one row of text above columns that each hold one kind of cell."""
    row_count = len(grid.source_row_indexes) - 1
    kinds = [column.kinds for column in grid.columns]
    is_uniform = row_count > 0 and all(
        k[0] == WORD and k[1] != BLANK and k.count(k[1], 1) == row_count for k in kinds
    )
    has_no_gap = grid.columns[-1].source_index - grid.columns[0].source_index < len(kinds)
    return is_uniform and has_no_gap and any(k[1] == NUMBER for k in kinds)


def _parse_year(column: Column, row: int) -> float | None:
    """Return the cell of `column` at `row` as a year, or None."""
    number = parse_number_text(str(column.get_cell(row))) if column.kinds[row] == TEXT_NUMBER else None
    value = number.get_value() if number else float(column.values[row])
    return value if 1900 <= value <= 2100 and value.is_integer() else None


class _LayoutDetector:
    """Splits a grid into blocks at its headings: rows of text above the numeric columns."""

    def __init__(self, grid: Grid) -> None:
        self.source_row_indexes = grid.source_row_indexes
        self.detached_columns = find_detached_columns(grid)
        self.columns = [column for j, column in enumerate(grid.columns) if j not in self.detached_columns]
        self.width, self.height = len(self.columns), len(grid.source_row_indexes)
        kinds = np.frombuffer(b"".join(c.kinds for c in self.columns), np.uint8).reshape(self.width, -1)
        is_number, is_word = (kinds >= NUMBER) & (kinds <= BOOLEAN), kinds == WORD
        words_below = (is_word & np.logical_or.accumulate(is_number, axis=1)).sum(axis=1)
        self.is_numeric_column = is_number.sum(axis=1) >= np.maximum(words_below, 1)
        self.filled_counts = (kinds != BLANK).sum(axis=0)
        self.number_counts = is_number[self.is_numeric_column].sum(axis=0)
        self.word_counts = is_word[self.is_numeric_column].sum(axis=0)
        self.is_all_text = is_word.sum(axis=0) == self.filled_counts
        self.filled_rows = np.flatnonzero(self.filled_counts)

    def find_layout(self) -> Layout:
        """Return the layout of the block that has the most numbers."""
        blocks = self._split_blocks()
        main = max(blocks, key=lambda block: (self._count_numbers(block), block.end - block.start))
        header_rows, start = self._find_header_rows(main)
        in_body = np.zeros(self.height, np.bool_)
        in_body[start : main.end] = True
        skipped: dict[int, str] = {}
        if header_rows and start < main.end and self._is_column_number_row(start):
            in_body[start], skipped[start] = False, "it numbers the columns"
        for block in blocks:
            if block is main:
                continue
            if header_rows and block.headings and self._is_repeated_header(block, header_rows):
                in_body[block.start : block.end] = True
                continue
            self._reject_second_table(block, main)
            first = (block.headings or [block.start])[0]
            for row in self.filled_rows[
                (self.filled_rows >= first) & (self.filled_rows < block.end)
            ].tolist():
                if row > main.start or (
                    self.number_counts[row] and self.filled_counts[row] == self.width > 2
                ):
                    skipped[row] = "it is outside the table"
        in_body &= self.filled_counts > 0
        may_be_note = (self.filled_counts <= 2) & ((self.filled_counts < self.width) | (self.word_counts > 0))
        may_be_note[:3] = may_be_note[-10:] = True
        for row in np.flatnonzero(in_body & may_be_note).tolist():
            if self._is_note(row):
                in_body[row], skipped[row] = False, "it is a note or a heading"
        return Layout(header_rows, np.flatnonzero(in_body), skipped, self.detached_columns)

    def _get_texts(self, row: int) -> list[str]:
        return [format_cell_text(column.get_cell(row)) for column in self.columns]

    def _count_numbers(self, block: _Block) -> int:
        return int(self.number_counts[block.start : block.end].sum())

    def _has_cost_header(self, row: int) -> bool:
        return any(is_cost_header(column.get_cell(row)) for column in self.columns)

    def _has_distinct_words(self, row: int) -> bool:
        """Distinguish a heading from a program that has the same word, such as "secret", for every number."""
        return (
            bool(self.word_counts[row] > 1)
            and len(set(self._get_texts(row)) - {""}) == self.filled_counts[row]
        )

    def _is_column_number_row(self, row: int) -> bool:
        """Match (1), (2), (3) below the headers, which Excel stores as negative numbers."""
        texts, counts = self._get_texts(row), range(1, self.width + 1)
        styles = ["({})", "[{}]", "-{}"] + ["{}"] * (not self.is_numeric_column.all())
        return self.width > 2 and any(texts == [style.format(n) for n in counts] for style in styles)

    def _is_units_row(self, row: int) -> bool:
        return not self.number_counts[row] and is_units_row([column.get_cell(row) for column in self.columns])

    def _is_after_blank(self, row: int) -> bool:
        return bool(
            row == 0
            or not self.filled_counts[row - 1]
            or self.source_row_indexes[row] - self.source_row_indexes[row - 1] > 1
        )

    def _find_headings(self) -> list[int]:
        is_wide = self.filled_counts >= min(2, self.width)
        wide_rows = np.flatnonzero(is_wide & (2 * self.filled_counts > self.width))[
            :_MAX_SEARCH_ROWS
        ].tolist()
        if not self.is_numeric_column.any():
            return [row for row in wide_rows[:1] if self._is_text_heading(row)]
        is_heading = (
            is_wide & (self.number_counts == 0) & (2 * self.word_counts >= self.is_numeric_column.sum())
        )
        for row in wide_rows:
            if self.number_counts[row] and self._is_numbered_heading(row):
                is_heading[row] = True
            elif self.number_counts[row] and self.filled_counts[row] == self.width:
                break
        return np.flatnonzero(is_heading).tolist()

    def _is_text_heading(self, row: int) -> bool:
        """In a table without numbers, match short labels that do not recur in their columns."""
        labels = ((column, column.get_cell(row)) for column in self.columns if column.kinds[row] != BLANK)
        return all(len(str(cell).split()) <= 3 and column.cells.count(cell) == 1 for column, cell in labels)

    def _is_numbered_heading(self, row: int) -> bool:
        """Return whether `row` has years, dates or other numbers as headers."""
        numeric_columns = [column for column in self.columns if column.kinds[row] in NUMERIC_KINDS]
        words = [
            str(c.get_cell(row))
            for c, is_numeric in zip(self.columns, self.is_numeric_column, strict=True)
            if is_numeric and c.kinds[row] == WORD
        ]
        if any(map(is_cost_header, words)):
            return not any(_NOTE.match(word) for word in words) and not self.number_counts[:row].any()
        below = self.filled_rows[self.filled_rows > row][:_MAX_SEARCH_ROWS].tolist()
        date_kinds = (DATE, TEXT_DATE)
        if not below or not numeric_columns:
            return False
        if all(
            c.kinds[row] in date_kinds and c.kinds[below[0]] in (NUMBER, TEXT_NUMBER) for c in numeric_columns
        ):
            return len(numeric_columns) > 1 or bool(words)
        years = [year for column in numeric_columns if (year := _parse_year(column, row))]
        if len(set(years)) < len(numeric_columns) or all(
            _parse_year(c, i) for c in numeric_columns for i in below[:5]
        ):
            return False
        steps = {later - earlier for earlier, later in pairwise(years)}
        has_id_header = any(
            set(tokenize_header(text)) <= RECORD_WORDS | NUMBERING_WORDS | {"id"}
            for text in self._get_texts(row)
            if text
        )
        return (
            bool(words) or has_id_header or steps in ({1}, {-1}) or (len(years) > 2 and steps in ({2}, {5}))
        )

    def _split_blocks(self) -> list[_Block]:
        blocks = [_Block([], 0, self.height)]
        for row in self._find_headings():
            last = blocks[-1]
            has_data = self.number_counts[last.start : row].any()
            if last.headings and not has_data:
                if not self._is_first_program(row, last.headings[-1]):
                    last.headings.append(row)
                    last.start = row + 1
            elif not has_data or self._is_table_start(row, last):
                last.end = row
                blocks.append(_Block([row], row + 1, self.height))
        return blocks

    def _is_first_program(self, row: int, above: int) -> bool:
        """Match a program that has text for all its numbers, directly below a complete header."""
        is_complete = len(set(self._get_texts(above)) - {""}) == self.width and self._has_cost_header(above)
        return is_complete and not (
            self._has_cost_header(row) or self._is_units_row(row) or self._has_distinct_words(row)
        )

    def _is_table_start(self, row: int, previous_block: _Block) -> bool:
        if self._has_cost_header(row) or any(
            self._get_texts(row) == self._get_texts(above) for above in previous_block.headings
        ):
            return True
        if (
            self._has_distinct_words(row)
            and np.count_nonzero(self.number_counts[previous_block.start : row]) < 3
        ):
            return True
        above = slice(max(previous_block.start, row - _MAX_SEARCH_ROWS), row)
        max_filled_count = self.filled_counts[above][self.number_counts[above] > 0].max(initial=0)
        is_separated = self._is_after_blank(row) or (
            self.filled_counts[row - 1] == 1 and not self.number_counts[row - 1]
        )
        is_different = (
            self.word_counts[row] > 1
            or self.filled_counts[row] < max_filled_count
            or not previous_block.headings
        )
        return bool(self.filled_counts[row] > max_filled_count or (is_separated and is_different))

    def _find_header_rows(self, block: _Block) -> tuple[list[int], int]:
        """Return the header rows of `block`, and the index of its first data row."""
        below = self.filled_rows[self.filled_rows >= block.start][:_MAX_SEARCH_ROWS].tolist()
        if not block.headings:
            # Titles, or a header with most of its cells empty.
            first = next((row for row in below if self.number_counts[row]), 0)
            titles = [row for row in below if row < first and self.is_all_text[row]]
            is_header = bool(titles and self.word_counts[titles[-1]] and not self._is_after_blank(first))
            if (
                len(titles) > (1 if is_header else self.width)
                and self.width > 1 == self.filled_counts[titles[-1]]
            ):
                self._reject_preamble(titles[-1])
            if is_header:
                return titles[-1:], titles[-1] + 1
            return [], max((row + 1 for row in titles if self.filled_counts[row] == 1), default=block.start)
        header_rows = block.headings[-1:]
        if self._get_texts(header_rows[0])[0].startswith("@"):
            self._reject_preamble(header_rows[0])
        if (
            len(block.headings) > 1
            and self._is_units_row(header_rows[0])
            and self.filled_counts[block.headings[-2]] >= self.filled_counts[header_rows[0]]
        ):
            header_rows = block.headings[-2:]
        elif (
            below
            and self._is_units_row(below[0])
            and (self.word_counts[below[0]] or "-" in "".join(self._get_texts(below[0])))
        ):
            header_rows.append(below[0])
        while (
            len(header_rows) < 3
            and not self._is_after_blank(header_rows[0])
            and self._is_group_row(header_rows[0] - 1)
        ):
            header_rows.insert(0, header_rows[0] - 1)
        return header_rows, header_rows[-1] + 1

    def _reject_preamble(self, row: int) -> None:
        """Raise InputError for the last line of a preamble, which may name the columns in another syntax."""
        if not self._has_cost_header(row) or self._get_texts(row)[0].startswith("@"):
            text = format_quoted(next(filter(None, self._get_texts(row))))
            raise InputError(
                f"The data has lines of text such as {text} in row {self.source_row_indexes[row] + 1}, but "
                "no header row. Put one name above each column, or select only the numbers, cost first."
            )

    def _is_group_row(self, row: int) -> bool:
        texts = self._get_texts(row)
        is_title = bool(texts[0]) and (self.filled_counts[row] == 1 or bool(_NOTE.match(texts[0])))
        return not is_title and bool(self.is_all_text[row] or (self.filled_counts[row] > 1 and not texts[0]))

    def _is_repeated_header(self, block: _Block, header_rows: list[int]) -> bool:
        """Return whether `block` repeats the header, as after a page break or above the cases to estimate."""
        pairs = (
            zip(self._get_texts(a), self._get_texts(b), strict=True)
            for a in block.headings
            for b in header_rows
        )
        return any(
            all(
                not repeated or normalize_name(repeated) == normalize_name(original)
                for repeated, original in pair
            )
            for pair in pairs
        )

    def _reject_second_table(self, block: _Block, main: _Block) -> None:
        program_count = np.count_nonzero(self.number_counts[block.start : block.end])
        has_cost_header = bool(block.headings) and self._has_cost_header(block.headings[-1])
        if (
            program_count >= 3
            and (has_cost_header or 2 * self._count_numbers(block) > self._count_numbers(main))
            and block.headings
        ):
            first, second = sorted(
                self.source_row_indexes[(b.headings or [b.start])[0]] + 1 for b in (block, main)
            )
            raise InputError(
                f"The data holds two tables with different headers, at rows {first} and {second}. "
                "Select one of them (on the command line, with --range)."
            )

    def _is_note(self, row: int) -> bool:
        j, column = next((j, c) for j, c in enumerate(self.columns) if c.kinds[row] != BLANK)
        if column.kinds[row] != WORD:
            return False
        text = str(column.get_cell(row))
        if _FOOTNOTE.match(text):
            return True
        if _NOTE.match(text):
            is_short = self.filled_counts[row] <= 2 and self.filled_counts[row] < self.width
            return bool(
                is_short or not self.number_counts[row] or (self.width == 2 and self._is_after_blank(row))
            )
        if self.filled_counts[row] > 1 or (not self.is_numeric_column.any() and self.width == 1):
            return False
        if self.is_numeric_column[j]:
            return self.width > 1 or " " in text
        # A row with only a name or a category may still be a case to estimate.
        is_sentence = len(text.split()) > 4 or ":" in text or text[0] in "*(["
        return bool(self.is_numeric_column.sum() > 1 or (is_sentence and self._is_after_blank(row)))
