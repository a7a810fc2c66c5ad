"""Shares one reading of a large range among the formulas of a recalculation.

Calc reports an edit only after it may have calculated some formulas, and reports nothing for Goal Seek or
MULTIPLE.OPERATIONS. So each reuse checks the column sums, which Goal Seek changes, and the formula results,
which both change. `release_ranges` then compares every cell, which finds any edit that kept the sums.
"""

from __future__ import annotations

from typing import Any

from com.sun.star.sheet.CellFlags import FORMULA
from com.sun.star.sheet.GeneralFunction import SUM

from .reading import Rows, read_range
from .references import RangeAddress

# With fewer rows, reading a range is about as fast as checking it.
MIN_CACHED_ROWS = 300
MAX_CACHED_RANGES = 6
# A range with more separate blocks of formulas is as fast to read whole.
MAX_FORMULA_BLOCKS = 50


class _CachedRange:
    """The `rows` of `area`, with the means to check that they are current."""

    def __init__(self, document: Any, area: RangeAddress, rows: Rows) -> None:
        self.rows, self.was_reused = rows, False
        cells = area.get_cells(document)
        # In one sum, a column of large numbers would hide a small change to another.
        last_row = area.shape[0] - 1
        self._columns = [
            cells.getCellRangeByPosition(index, 0, index, last_row) for index in range(len(rows[0]))
        ]
        formulas = cells.queryContentCells(FORMULA)
        # A sum omits hidden cells.
        is_visible = cells.queryVisibleCells().getRangeAddresses() == (cells.getRangeAddress(),)
        self._is_checkable = is_visible and formulas.getCount() <= MAX_FORMULA_BLOCKS
        self._formula_blocks = list(formulas) if self._is_checkable else []
        self._checksum = self._compute_checksum()

    def has_same_checksum(self) -> bool:
        """Return whether the sums and the formula results are unchanged."""
        return self._checksum is not None and self._checksum == self._compute_checksum()

    def _compute_checksum(self) -> tuple[list[float], list[Rows]] | None:
        if not self._is_checkable:
            return None
        results = [block.getDataArray() for block in self._formula_blocks]
        # A range with an error, which is None here, has no sum.
        if any(None in row for rows in results for row in rows):
            return None
        return [column.computeFunction(SUM) for column in self._columns], results


class RangeCache:
    """The large ranges of `document` that were read since the last `release_ranges`."""

    def __init__(self, document: Any) -> None:
        self._document = document
        self._entries: dict[RangeAddress, _CachedRange] = {}

    def read_range(self, area: RangeAddress) -> Rows:
        """Return the cells of `area`, as `reading.read_range` does."""
        entry = self._entries.get(area)
        if entry and self._has_immediate_events() and entry.has_same_checksum():
            entry.was_reused = True
            return entry.rows
        rows = read_range(self._document, area)
        if len(rows) >= MIN_CACHED_ROWS and (entry or len(self._entries) < MAX_CACHED_RANGES):
            self._entries[area] = _CachedRange(self._document, area, rows)
        return rows

    def release_ranges(self) -> bool:
        """Empty the cache, and return whether a formula may have been given outdated cells."""
        entries, self._entries = self._entries, {}
        return any(
            entry.was_reused
            and self._document.getSheets().hasByName(area.sheet)
            and entry.has_same_checksum()
            and entry.rows != read_range(self._document, area)
            for area, entry in entries.items()
        )

    def _has_immediate_events(self) -> bool:
        """Return whether an edit raises a modify event at once. A macro can defer or disable those."""
        document = self._document
        return bool(
            document.isSetModifiedEnabled()
            and not (document.isActionLocked() or document.hasControllersLocked())
        )
