"""Extract the table's columns and headers from the surrounding cells."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.detection.header_keywords import (
    CostScore,
    is_sequence_header,
    is_size_header,
    score_cost_header,
)
from xlcostml.tables.detection.headers import Header, find_matching_columns, read_headers
from xlcostml.tables.detection.layout import Layout, detect_layout
from xlcostml.tables.detection.statistics import is_counter
from xlcostml.tables.detection.sum_rows import find_sum_rows
from xlcostml.tables.detection.summary_rows import find_summary_rows
from xlcostml.tables.grid import Column, Grid, SheetRows, format_column_letters, read_grid
from xlcostml.tables.names import normalize_name
from xlcostml.tables.parsing.cells import BLANK, ERROR, NUMERIC_KINDS, TEXT_NUMBER, WORD, format_cell_text
from xlcostml.tables.parsing.numbers import parse_number_text
from xlcostml.tables.table import Exclusion
from xlcostml.tables.types import IndexArray, Rows


@dataclass(frozen=True)
class TableRegion:
    """The body of a table, with one entry per program in each column and in `source_row_indexes`."""

    columns: list[Column]
    headers: list[Header]
    source_row_indexes: IndexArray
    header_row_indexes: list[int]
    detached_columns: frozenset[int]
    exclusions: list[Exclusion]
    source: Rows
    is_transposed: bool
    # Each row's number among the programs before any was excluded, or None if none was.
    program_numbers: IndexArray | None = None
    # The source index of a labeled total of all the rows above it.
    grand_total_index: int | None = None

    def format_location(self, row_index: int) -> str:
        """Return the source location of `row_index` for a message, such as "row 7"."""
        return _format_location(int(self.source_row_indexes[row_index]), self.source, self.is_transposed)

    def drop_totals(self, cost_index: int | None) -> "TableRegion":
        """Return the region without the rows whose values are totals, and the footer below a grand total."""
        columns = [column for j, column in enumerate(self.columns) if j not in self.detached_columns]
        numeric_columns = (c for c in columns if c.is_mostly_numbers and not is_counter(c.values))
        cost = next(numeric_columns, None) if cost_index is None else self.columns[cost_index]
        if cost is None:
            return self
        others = [column for column in columns if column is not cost]
        sum_rows, grand_total = find_sum_rows(others, cost)
        reasons = dict.fromkeys(sum_rows, "summarizes other rows")
        total_index = self.grand_total_index if grand_total is None else self.source_row_indexes[grand_total]
        if total_index is not None:
            for row in np.flatnonzero(self.source_row_indexes > total_index).tolist():
                kinds = [column.kinds[row] for column in others]
                is_case = cost.kinds[row] not in NUMERIC_KINDS and (
                    WORD in kinds or 2 * kinds.count(BLANK) < len(kinds)
                )
                if not is_case:
                    reasons.setdefault(row, "is below the total")
        exclusions = {}
        for row, reason in sorted(reasons.items()):
            label = next((str(c.get_cell(row)) for c in columns if c.kinds[row] == WORD), "No label")
            exclusions[row] = Exclusion("row", label[:60], f"{self.format_location(row)} {reason}")
        return replace(self.drop_rows(exclusions), program_numbers=None) if exclusions else self

    def drop_rows(self, exclusions: dict[int, Exclusion]) -> "TableRegion":
        """Return the region without the rows that are the keys of `exclusions`."""
        kept_rows = np.delete(np.arange(len(self.source_row_indexes)), list(exclusions))
        return replace(
            self,
            columns=[column.take(kept_rows) for column in self.columns],
            source_row_indexes=self.source_row_indexes[kept_rows],
            exclusions=[*self.exclusions, *exclusions.values()],
            program_numbers=kept_rows + 1
            if self.program_numbers is None
            else self.program_numbers[kept_rows],
        )

    @property
    def separator(self) -> str:
        """The field separator of the source text file, or "" for any other source."""
        return self.source.separator if isinstance(self.source, SheetRows) else ""

    @cached_property
    def decimal_marks(self) -> str:
        """The decimal marks that the numbers anywhere in the table imply."""
        texts = {
            str(c.get_cell(i)) for c in self.columns if c.is_mostly_numbers for i in c.find_rows(TEXT_NUMBER)
        }
        marks = {number.implied_decimal_mark for text in texts if (number := parse_number_text(text))}
        return "".join(
            sorted(marks.union(self.source.decimal_marks if isinstance(self.source, SheetRows) else ""))
        )

    def describe_location(self) -> str:
        """Return a sentence that states where the table was found."""
        top, bottom = (
            min([*self.header_row_indexes, int(self.source_row_indexes[0])]),
            int(self.source_row_indexes[-1]),
        )
        source_indexes = [
            column.source_index for j, column in enumerate(self.columns) if j not in self.detached_columns
        ]
        left, right = source_indexes[0], source_indexes[-1]
        if self.is_transposed:
            top, bottom, left, right = left, right, top, bottom
        if isinstance(self.source, SheetRows):
            address = f"{format_column_letters(left)}{top + 1}:{format_column_letters(right)}{bottom + 1}"
        else:
            address = f"rows {top + 1} to {bottom + 1} of the range"
        header = ("no header row", "one header row", "two header rows", "three header rows")[
            len(self.header_row_indexes)
        ]
        return f"The table is in {address}, with {'one program a column' if self.is_transposed else header}."


def _format_location(source_index: int, source: Rows, is_transposed: bool) -> str:
    if isinstance(source, SheetRows):
        return f"column {format_column_letters(source_index)}" if is_transposed else f"row {source_index + 1}"
    return f"{'column' if is_transposed else 'row'} {source_index + 1} of the range"


def read_region(cells: Rows, cost_name: str | None = None) -> TableRegion:
    """Locate the table in `cells`. `cost_name`, if given, helps to detect a transposed table."""
    grid = read_grid(cells)
    layout = detect_layout(grid)
    if _is_transposed(grid, layout, cost_name):
        return _read_transposed(cells, grid, layout)
    return _extract_region(grid, layout, cells, is_transposed=False)


def _is_transposed(grid: Grid, layout: Layout, cost_name: str | None) -> bool:
    """Return whether the programs are columns: a label in the first column names the cost, and no header."""
    first_column = grid.columns[0]
    if (
        len(grid.columns) < 3
        or not 1 < len(layout.body_rows) <= 100
        or first_column.kinds[layout.body_rows[-1]] != WORD
    ):
        return False
    header_texts = [format_cell_text(cell) for row in layout.header_rows for cell in grid.get_row(row)[1:]]
    if any(score_cost_header(text) or is_size_header(text) for text in header_texts):
        return False
    labels = [format_cell_text(first_column.get_cell(row)) for row in layout.body_rows.tolist()]
    if len(set(labels)) < len(labels):
        return False
    if cost_name is not None:
        is_label = find_matching_columns(cost_name, [Header(label, label) for label in labels])
        return bool(is_label) and normalize_name(cost_name) not in map(normalize_name, header_texts)
    best_score = max(map(score_cost_header, labels))
    return best_score >= CostScore.EXACT_WITH_UNIT or (
        best_score == CostScore.STRONG
        and any(is_size_header(label) or is_sequence_header(label) for label in labels)
    )


def _read_transposed(cells: Rows, grid: Grid, layout: Layout) -> TableRegion:
    rows = [*layout.header_rows[-1:], *layout.body_rows.tolist()]
    source_indexes = np.array([column.source_index for column in grid.columns])
    transposed = read_grid([[column.get_cell(row) for row in rows] for column in grid.columns])
    columns = [
        replace(c, source_index=int(grid.source_row_indexes[rows[c.source_index]]))
        for c in transposed.columns
    ]
    transposed_grid = Grid(columns, source_indexes[transposed.source_row_indexes])
    return _extract_region(transposed_grid, detect_layout(transposed_grid), cells, is_transposed=True)


def _extract_region(grid: Grid, layout: Layout, source: Rows, *, is_transposed: bool) -> TableRegion:
    body, skipped = layout.body_rows, dict(layout.skipped_rows)
    columns = [column.take(body) for column in grid.columns]
    labels = {}
    attached_columns = [column for j, column in enumerate(columns) if j not in layout.detached_columns]
    summaries, grand_total = find_summary_rows(attached_columns) if len(body) else ({}, None)
    grand_total_index = None if grand_total is None else int(grid.source_row_indexes[body[grand_total]])
    if summaries:
        labels = {int(body[row]): label for row, label in summaries.items()}
        skipped |= dict.fromkeys(labels, "it summarizes other rows")
        body = np.delete(body, list(summaries))
        columns = [column.take(body) for column in grid.columns]
    if not len(body):
        _raise_for_no_programs(grid)
    exclusions = []
    for row, reason in sorted(skipped.items()):
        location = _format_location(int(grid.source_row_indexes[row]), source, is_transposed)
        label = labels.get(row, next(filter(None, map(format_cell_text, grid.get_row(row)))))
        exclusions.append(Exclusion("row", label[:60], reason.replace("it", location, 1)))

    has_header = [any(column.kinds[row] != BLANK for row in layout.header_rows) for column in grid.columns]
    kept_indexes = [
        j for j, column in enumerate(columns) if has_header[j] or column.kinds.count(BLANK) < len(body)
    ]
    columns = [columns[j] for j in kept_indexes]
    if layout.header_rows:
        rows = [[grid.columns[j].get_cell(row) for j in kept_indexes] for row in layout.header_rows]
        headers = read_headers(rows, [column.source_index for column in columns])
    else:
        headers = [Header(f"Column {format_column_letters(column.source_index)}") for column in columns]
    detached_columns = frozenset(
        index for index, j in enumerate(kept_indexes) if j in layout.detached_columns
    )
    header_row_indexes = [int(grid.source_row_indexes[row]) for row in layout.header_rows]
    return TableRegion(
        columns,
        headers,
        grid.source_row_indexes[body],
        header_row_indexes,
        detached_columns,
        exclusions,
        source,
        is_transposed,
        grand_total_index=grand_total_index,
    )


def _raise_for_no_programs(grid: Grid) -> None:
    if any(column.count_kinds(*NUMERIC_KINDS, ERROR) for column in grid.columns):
        raise InputError("The data has only totals, headers or notes. Select the rows of past programs too.")
    raise InputError("The data has a header but no rows under it. Select the rows of past programs too.")
