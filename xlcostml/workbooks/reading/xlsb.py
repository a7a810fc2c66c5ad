"""Scan an .xlsb worksheet. The record types and layouts are those of the [MS-XLSB] specification."""

import struct
from collections.abc import Iterator
from zipfile import ZipFile

from xlcostml.workbooks.reading.cell_range import MAX_SHEET_COLUMNS, CellRange
from xlcostml.workbooks.reading.package import find_workbook_parts, require_sheet_size_limit
from xlcostml.workbooks.reading.scan import WorksheetScan, find_unit_styles

_ROW, _FORMAT, _STYLE, _COLUMN, _SHEET, _MERGED_RANGE, _BEGIN_CELL_STYLES = 0, 44, 47, 60, 156, 176, 617
_FILLED_CELL_TYPES = frozenset((*range(2, 12), 62))


class XlsbScanner:
    """Scans the worksheets of the binary workbook in `archive`."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        workbook_part, parts = find_workbook_parts(archive)
        self._sheet_parts = {}
        for record_type, record in _iter_records(archive.read(workbook_part)):
            if record_type == _SHEET:
                relationship_id, offset = _read_string(record, 8)
                self._sheet_parts[_read_string(record, offset)[0]] = parts.get(relationship_id, "")
        format_ids: list[int] = []
        codes = {}
        for record_type, record in _iter_records(archive.read(parts["styles"]) if "styles" in parts else b""):
            if record_type == _FORMAT:
                codes[struct.unpack_from("<H", record)[0]] = _read_string(record, 2)[0]
            elif record_type == _BEGIN_CELL_STYLES:
                # The preceding style records belong to named styles.
                format_ids.clear()
            elif record_type == _STYLE:
                format_ids.append(struct.unpack_from("<H", record, 2)[0])
        self._unit_styles = find_unit_styles(format_ids, codes)

    def scan_worksheet(self, sheet_name: str, bounds: CellRange) -> WorksheetScan:
        """Scan `sheet_name`. `bounds` has no effect, since this format stores every formula's value."""
        scan, row_index = WorksheetScan(), 0
        require_sheet_size_limit(self._archive, self._sheet_parts[sheet_name])
        for record_type, record in _iter_records(self._archive.read(self._sheet_parts[sheet_name])):
            if record_type in _FILLED_CELL_TYPES:
                column_index, style = struct.unpack_from("<II", record)
                scan.include_cell(row_index, column_index)
                if code := self._unit_styles.get(style & 0xFFFFFF):
                    scan.add_format(row_index, column_index, code)
            elif record_type == _ROW:
                row_index, flags = struct.unpack_from("<I7xB", record)
                if flags & 0x10:
                    scan.hidden_rows.add(row_index)
            elif record_type == _COLUMN:
                first, last, flags = struct.unpack_from("<II8xH", record)
                if flags & 1:
                    scan.hidden_columns.update(range(first, min(last + 1, MAX_SHEET_COLUMNS)))
            elif record_type == _MERGED_RANGE:
                top, bottom, left, right = struct.unpack_from("<4I", record)
                scan.merged_ranges.append(CellRange(top, left, bottom + 1, right + 1))
        return scan


def _iter_records(content: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the type and the payload of each record in `content`."""
    offset = 0
    while offset < len(content):
        record_type, offset = _read_varint(content, offset)
        size, offset = _read_varint(content, offset)
        yield record_type, content[offset : offset + size]
        offset += size


def _read_varint(content: bytes, offset: int) -> tuple[int, int]:
    """Return the integer of up to four 7-bit groups at `offset`, and the offset after it."""
    value = 0
    for index in range(4):
        value |= (content[offset + index] & 0x7F) << 7 * index
        if content[offset + index] < 0x80:
            break
    return value, offset + index + 1


def _read_string(record: bytes, offset: int) -> tuple[str, int]:
    """Return the length-prefixed UTF-16 string at `offset`, and the offset after it. Null has length -1."""
    end = offset + 4 + 2 * max(struct.unpack_from("<i", record, offset)[0], 0)
    return record[offset + 4 : end].decode("utf-16-le"), end
