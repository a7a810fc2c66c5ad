"""Range addresses, and the resolution of reference text to ranges."""

from __future__ import annotations

import re
from functools import lru_cache, reduce
from typing import Any, Iterator, NamedTuple

from .formula_text import QUOTED_NAME_PATTERN, STRING_PATTERN, TABLE_COLUMNS_PATTERN

MAX_ROW_INDEX, MAX_COLUMN_INDEX = 1_048_575, 16_383
SHEET_PATTERN = rf"(?:\$?({QUOTED_NAME_PATTERN}|\w+)\.)?"
CELL_PATTERN = r"(?:\$?([A-Z]{1,3}))?(?:\$?(\d+))?"
ADDRESS_PATTERN = re.compile(rf"{SHEET_PATTERN}{CELL_PATTERN}(?::{SHEET_PATTERN}{CELL_PATTERN})?")
TABLE_REFERENCE_PATTERN = re.compile(rf"([\w.]+){TABLE_COLUMNS_PATTERN}")
RELATIVE_REFERENCE_PATTERN = re.compile(r"(?:^|[.:])[A-Z]{1,3}\$?\d+(?:$|:)|(?:^|[.:])\$[A-Z]{1,3}\d+(?:$|:)")
# A call that returns a reference. Its arguments may nest parentheses two levels deep.
REFERENCE_FUNCTION_PATTERN = re.compile(
    r"(OFFSET|INDIRECT|INDEX)\(([^();]*)(?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
)
OPERAND_PATTERN = re.compile(
    rf"{STRING_PATTERN}|((?:{QUOTED_NAME_PATTERN}|[\w.$:])+(?:{TABLE_COLUMNS_PATTERN})?)(\()?"
)
MAX_NAME_DEPTH = 8


class RangeAddress(NamedTuple):
    """A rectangular range, with 0-based inclusive bounds."""

    sheet: str
    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        """The row count and the column count."""
        return self.bottom - self.top + 1, self.right - self.left + 1

    @property
    def cell_count(self) -> int:
        return self.shape[0] * self.shape[1]

    def intersect(self, other: RangeAddress) -> RangeAddress | None:
        """Return the intersection with `other`, a range on the same sheet, or None if it is empty."""
        top, bottom = max(self.top, other.top), min(self.bottom, other.bottom)
        left, right = max(self.left, other.left), min(self.right, other.right)
        return RangeAddress(self.sheet, top, left, bottom, right) if top <= bottom and left <= right else None

    def get_cells(self, document: Any) -> Any:
        """Return this range's UNO cell range in `document`."""
        sheet = document.getSheets().getByName(self.sheet)
        return sheet.getCellRangeByPosition(self.left, self.top, self.right, self.bottom)

    def format_a1(self, absolute_marker: str = "", with_sheet: bool = False) -> str:
        """Format as an Excel A1 address, with `absolute_marker` before each coordinate."""
        corners = dict.fromkeys(((self.left, self.top), (self.right, self.bottom)))
        cells = ":".join(
            f"{absolute_marker}{_format_column_letters(column)}{absolute_marker}{row + 1}"
            for column, row in corners
        )
        return "'{}'!{}".format(self.sheet.replace("'", "''"), cells) if with_sheet else cells


class ResolvedReference(NamedTuple):
    """A reference's target. Unless `is_exact`, it lies within `area`, or anywhere if that is None."""

    area: RangeAddress | None
    is_exact: bool


def convert_uno_address(sheet: str, address: Any) -> RangeAddress:
    """Convert the UNO `address` on `sheet` to a `RangeAddress`."""
    return RangeAddress(sheet, address.StartRow, address.StartColumn, address.EndRow, address.EndColumn)


def get_range_address(cells: Any) -> RangeAddress:
    """Return the address of the UNO cell range `cells`."""
    return convert_uno_address(cells.getSpreadsheet().getName(), cells.getRangeAddress())


def get_array_range(cell: Any) -> Any:
    """Return the cell range of the array formula that contains `cell`."""
    cursor = cell.getSpreadsheet().createCursorByRange(cell)
    cursor.collapseToCurrentArray()
    return cursor


def resolve_reference(document: Any, sheet: str, text: str, depth: int = 0) -> ResolvedReference | None:
    """Resolve `text` in a formula on `sheet`. Return None if it is, or may be, a value."""
    area = _parse_address(sheet, text)
    if area:
        is_known = not (depth and RELATIVE_REFERENCE_PATTERN.search(text))
        return ResolvedReference(area if is_known else None, is_known)
    table, function_match = (
        TABLE_REFERENCE_PATTERN.fullmatch(text),
        REFERENCE_FUNCTION_PATTERN.fullmatch(text),
    )
    if table and document.DatabaseRanges.hasByName(table[1]):
        cells = document.DatabaseRanges.getByName(table[1]).getReferredCells()
        if "#this row" in text.lower():
            return ResolvedReference(None, False)
        return ResolvedReference(get_range_address(cells), text.lower().endswith("[[#all]]"))
    if function_match and (
        function_match[1] != "INDEX" or resolve_reference(document, sheet, function_match[2].strip(), depth)
    ):
        return ResolvedReference(None, False)
    if depth < MAX_NAME_DEPTH and re.fullmatch(r"[^\W\d][\w.]*", text):
        for names in (document.getSheets().getByName(sheet).NamedRanges, document.NamedRanges):
            if names.hasByName(text):
                return resolve_reference(document, sheet, names.getByName(text).getContent(), depth + 1)
    return None


def iter_referenced_ranges(document: Any, sheet: str, formula: str) -> Iterator[RangeAddress]:
    """Yield the ranges that `formula` references. Calc's own precedent list omits other sheets."""
    for operand, is_function in OPERAND_PATTERN.findall(formula):
        target = resolve_reference(document, sheet, operand) if operand and not is_function else None
        if target and target.area:
            yield target.area


@lru_cache(maxsize=50_000)
def _parse_address(sheet: str, text: str) -> RangeAddress | None:
    match = ADDRESS_PATTERN.fullmatch(text)
    if not match:
        return None
    sheet_name, left, top, other_sheet, right, bottom = match.groups()
    is_range = (left or top) and (bool(left), bool(top)) == (bool(right), bool(bottom))
    if other_sheet not in (None, sheet_name) or not (is_range or (left and top and not (right or bottom))):
        return None
    if sheet_name:
        sheet = sheet_name[1:-1].replace("''", "'") if sheet_name.startswith("'") else sheet_name
    rows = (int(top) - 1, int(bottom or top) - 1) if top else (0, MAX_ROW_INDEX)
    columns = (
        (_parse_column_letters(left), _parse_column_letters(right or left)) if left else (0, MAX_COLUMN_INDEX)
    )
    if min(rows) < 0 or max(rows) > MAX_ROW_INDEX or max(columns) > MAX_COLUMN_INDEX:
        return None
    return RangeAddress(sheet, min(rows), min(columns), max(rows), max(columns))


def _parse_column_letters(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + ord(letter) - ord("A") + 1, letters, 0) - 1


def _format_column_letters(column_index: int) -> str:
    return (_format_column_letters(column_index // 26 - 1) if column_index >= 26 else "") + chr(
        ord("A") + column_index % 26
    )
