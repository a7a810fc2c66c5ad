"""Reads ranges with the errors, Booleans and dates that Calc's `getDataArray` omits."""

from __future__ import annotations

from datetime import date
from typing import Any, Iterable, Tuple

from com.sun.star.lang import Locale
from com.sun.star.util.NumberFormat import DATE, LOGICAL

from .references import RangeAddress, convert_uno_address
from .values import convert_calc_error, mark_trimmed

Rows = Tuple[Tuple[Any, ...], ...]
# A number format type (LOGICAL or DATE) and the range that has it.
FormatRegion = Tuple[int, RangeAddress]

EXCEL_EPOCH = date(1899, 12, 30)
ENGLISH_LOCALE = Locale("en", "US", "")
# A larger range is trimmed to the sheet's used area.
MAX_UNTRIMMED_CELLS = 15_000
# Twice the engine's limit, since blank cells count here. It keeps Calc from running out of memory.
MAX_READ_CELLS = 12_000_000


class RangeTooLargeError(Exception):
    """A range exceeds `MAX_READ_CELLS`. The message is for the user."""


def trim_to_used_area(document: Any, area: RangeAddress) -> RangeAddress:
    """Clip `area` to the sheet's used area if it exceeds `MAX_UNTRIMMED_CELLS`."""
    if area.cell_count <= MAX_UNTRIMMED_CELLS:
        return area
    cursor = document.getSheets().getByName(area.sheet).createCursor()
    cursor.gotoEndOfUsedArea(False)
    used_end = cursor.getRangeAddress()
    return area._replace(
        bottom=max(area.top, min(area.bottom, used_end.EndRow)),
        right=max(area.left, min(area.right, used_end.EndColumn)),
    )


def read_range(document: Any, reference: RangeAddress) -> Rows:
    """Return the cells of `reference`, encoded for the engine. A large range is trimmed."""
    area = trim_to_used_area(document, reference)
    if area.cell_count > MAX_READ_CELLS:
        raise RangeTooLargeError(
            f"{area.format_a1()} exceeds the limit of {MAX_READ_CELLS:,} cells. Select only the table."
        )
    cells = area.get_cells(document)
    rows = tuple(
        row if None not in row else _restore_errors(cells, row_offset, row)
        for row_offset, row in enumerate(cells.getDataArray())
    )
    regions = clip_regions(area, find_format_regions(document, area.sheet, cells))
    if area.bottom < reference.bottom:
        rows = drop_trailing_blank_rows(rows)
    return mark_trimmed(apply_format_types(document, rows, regions), reference.shape)


def read_formatting(document: Any, area: RangeAddress) -> dict[str, Any]:
    """Return the hidden rows and columns and en-US number formats of `area`, relative to its first cell."""
    cells, formats = area.get_cells(document), document.getNumberFormats()
    visible = [
        convert_uno_address(area.sheet, item) for item in cells.queryVisibleCells().getRangeAddresses()
    ]
    visible_rows = {index for part in visible for index in range(part.top, part.bottom + 1)}
    visible_columns = {index for part in visible for index in range(part.left, part.right + 1)}
    number_formats = []
    for same_format_ranges in cells.getUniqueCellFormatRanges():
        key = same_format_ranges.getPropertyValue("NumberFormat")
        if key:
            code = _get_english_format_code(formats, key)
            for item in same_format_ranges.getRangeAddresses():
                top, left = item.StartRow - area.top, item.StartColumn - area.left
                bottom, right = item.EndRow + 1 - area.top, item.EndColumn + 1 - area.left
                number_formats.append(((top, left, bottom, right), code))
    return {
        "hidden_rows": [offset for offset in range(area.shape[0]) if area.top + offset not in visible_rows],
        "hidden_columns": [
            offset for offset in range(area.shape[1]) if area.left + offset not in visible_columns
        ],
        "number_formats": number_formats,
    }


def _get_english_format_code(formats: Any, key: int) -> str:
    number_format = formats.getByKey(key)
    english_key = formats.addNewConverted(number_format.FormatString, number_format.Locale, ENGLISH_LOCALE)
    return str(formats.getByKey(english_key).FormatString)


def drop_trailing_blank_rows(rows: Rows) -> Rows:
    """Return `rows` without its trailing blank rows, keeping at least one row."""
    blank = ("",) * len(rows[0])
    return rows[
        : next((row_count for row_count in range(len(rows), 1, -1) if rows[row_count - 1] != blank), 1)
    ]


def find_format_regions(document: Any, sheet: str, cells: Any) -> list[FormatRegion]:
    """Return the Boolean and date regions of `cells`, which Calc marks only by number format."""
    formats = document.getNumberFormats()
    regions = []
    for same_format_ranges in cells.getUniqueCellFormatRanges():
        key = same_format_ranges.getPropertyValue("NumberFormat")
        kind = formats.getByKey(key).getPropertyValue("Type") & (DATE | LOGICAL) if key else 0
        if kind:
            regions += [
                (kind, convert_uno_address(sheet, address))
                for address in same_format_ranges.getRangeAddresses()
            ]
    return regions


def clip_regions(area: RangeAddress, sheet_regions: Iterable[FormatRegion]) -> tuple[FormatRegion, ...]:
    """Return the parts of `sheet_regions` inside `area`, relative to its top-left cell."""
    parts = ((kind, area.intersect(region)) for kind, region in sheet_regions)
    return tuple(
        (
            kind,
            RangeAddress(
                "", part.top - area.top, part.left - area.left, part.bottom - area.top, part.right - area.left
            ),
        )
        for kind, part in parts
        if part
    )


def apply_format_types(document: Any, rows: Rows, regions: tuple[FormatRegion, ...]) -> Rows:
    """Return `rows` with the numbers in `regions` encoded as dates or Booleans."""
    if not regions:
        return rows
    epoch = document.NullDate
    epoch_offset_days = (date(epoch.Year, epoch.Month, epoch.Day) - EXCEL_EPOCH).days
    grid = list(map(list, rows))
    for kind, region in regions:
        for row in grid[region.top : region.bottom + 1]:
            for column_offset in range(region.left, region.right + 1):
                value = row[column_offset]
                if type(value) is float and kind == DATE:
                    row[column_offset] = {"serial": value + epoch_offset_days}
                elif value in (0.0, 1.0):
                    row[column_offset] = {"boolean": value == 1}
    return tuple(map(tuple, grid))


def _restore_errors(cells: Any, row_offset: int, row: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(
        convert_calc_error(cells.getCellByPosition(column_offset, row_offset).getError())
        if value is None
        else value
        for column_offset, value in enumerate(row)
    )
