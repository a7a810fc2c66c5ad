"""Scan an .xlsx worksheet. Regular expressions are used because an XML parser is several times slower."""

import io
import re
from collections.abc import Iterator
from functools import lru_cache
from xml.etree import ElementTree
from zipfile import ZipFile

from xlcostml.tables import limits
from xlcostml.tables.grid import format_column_letters
from xlcostml.workbooks.reading.cell_range import (
    MAX_SHEET_COLUMNS,
    MAX_SHEET_ROWS,
    CellRange,
    parse_cell_range,
    parse_column_letters,
)
from xlcostml.workbooks.reading.package import (
    SHARED_PART_PATTERN,
    find_workbook_parts,
    require_sheet_size_limit,
)
from xlcostml.workbooks.reading.scan import WorksheetScan, find_unit_styles

_CHUNK_BYTES = 1 << 22
_MAX_ROW_MEGABYTES = 20
_TRUE_VALUES = ("1", "true")
_PREFIX = re.compile(rb"(</?)\w+:")
_ROW_START = re.compile(rb"<row\b([^>]*)>")
_ROW_NUMBER = re.compile(rb"\sr=[\"'](\d+)")
_HIDDEN = re.compile(rb"\s(?:hidden=[\"'](?:1|true)|(?:ht|width)=[\"']0(?:\.0*)?)[\"']")
_COLUMN = re.compile(rb"<col\s[^>]*>")
_MERGED = re.compile(rb"<mergeCell ref=\"([A-Z]+\d+:[A-Z]+\d+)\"")
_CELL_START = re.compile(rb"<c\b([^>]*)>")
_ADDRESS = re.compile(rb"\sr=[\"']([A-Z]+)\d+[\"']")
_FILLED_CELL = re.compile(rb"<c r=\"([A-Z]+)\d+\"([^>]*(?<!/)>.*?</c>)", re.DOTALL)
_STYLED_CELL = re.compile(rb"<c r=\"([A-Z]+)\d+\"[^>]*?\ss=[\"'](\d+)")
_FORMULA = re.compile(rb"<c r=\"([A-Z]+)\d+\"([^>]*)>\s*<f\b(?:[^>]*/>|[^>]*>[^<]*</f>)\s*(?:<v>([^<]*))?")


class XlsxScanner:
    """Scans the worksheets of the Transitional or Strict workbook in `archive`."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        workbook_part, parts = find_workbook_parts(archive)
        workbook = ElementTree.fromstring(archive.read(workbook_part))
        self._sheet_parts = {
            sheet.attrib["name"]: parts.get(value, "")
            for sheet in workbook.iterfind("{*}sheets/{*}sheet")
            for key, value in sheet.attrib.items()
            if key.endswith("}id")
        }
        self._recalculates_on_load = any(
            element.get("fullCalcOnLoad") in _TRUE_VALUES for element in workbook.iterfind("{*}calcPr")
        )
        styles = ElementTree.fromstring(archive.read(parts["styles"]) if "styles" in parts else "<none/>")
        unit_styles = find_unit_styles(
            [int(style.get("numFmtId", 0)) for style in styles.iterfind("{*}cellXfs/{*}xf")],
            {
                int(element.attrib["numFmtId"]): element.attrib["formatCode"]
                for element in styles.iterfind("{*}numFmts/{*}numFmt")
            },
        )
        self._unit_styles = {b"%d" % index: code for index, code in unit_styles.items()}

    def scan_worksheet(self, sheet_name: str, bounds: CellRange) -> WorksheetScan:
        """Scan `sheet_name`. Formulas count only within `bounds`, and limits only for a whole sheet."""
        scan, zero_address, has_results = WorksheetScan(), "", False
        filled_row_count, cell_count, is_whole_sheet = 0, 0, bounds == CellRange()
        for row_index, xml in self._iter_rows(sheet_name, scan):
            if (cell_end := xml.rfind(b"</c>")) < 0:
                continue
            last_cell = _ADDRESS.search(xml, xml.rfind(b"<c ", 0, cell_end))
            scan.include_cell(row_index, _parse_column_index(last_cell[1]) if last_cell else 0)
            if is_whole_sheet and (value_count := xml.count(b"</v>") + xml.count(b"</is>")):
                value_count -= xml.count(b"<v></v>")
                filled_row_count, cell_count = filled_row_count + (value_count > 0), cell_count + value_count
                limits.require_row_limit(filled_row_count)
                limits.require_at_most(
                    cell_count - limits.MAX_COLUMNS, limits.MAX_CELLS, "cells", "Select fewer with --range."
                )
            for letters, style in _STYLED_CELL.findall(xml) if self._unit_styles else ():
                if style in self._unit_styles:
                    scan.add_format(row_index, _parse_column_index(letters), self._unit_styles[style])
            for letters, attributes, value in _FORMULA.findall(xml) if b"<f" in xml else ():
                if value not in (b"", b"0"):
                    has_results = True
                elif bounds.contains(row_index, _parse_column_index(letters)):
                    address = f"{letters.decode()}{row_index + 1}"
                    if value:
                        zero_address = zero_address or address
                    # A formula that gives "" is saved as an empty string.
                    elif b't="str"' not in attributes:
                        scan.uncached_formula_address = scan.uncached_formula_address or address
        # Some libraries save 0 for every formula and ask Excel to recalculate on opening.
        if self._recalculates_on_load and not has_results:
            scan.uncached_formula_address = scan.uncached_formula_address or zero_address
        return scan

    def compact_worksheet(self, sheet_name: str, bounds: CellRange) -> tuple[io.BytesIO, list[int]]:
        """Return a workbook with only the filled rows of `sheet_name` in `bounds`, and their row indexes.

        The cells move to the top left, so that a distant cell does not make calamine allocate the gap.
        """
        rows: list[bytes] = []
        row_indexes: list[int] = []
        width = 0
        for row_index, xml in self._iter_rows(sheet_name, WorksheetScan()):
            if row_index >= bounds.bottom:
                break
            cells = [
                (column_index - bounds.left, content)
                for letters, content in _FILLED_CELL.findall(xml)
                if bounds.contains(row_index, column_index := _parse_column_index(letters))
            ]
            if cells:
                row_indexes.append(row_index)
                width = max(width, max(cells)[0] + 1)
                limits.require_size_limit(len(row_indexes), width)
                content = b"".join(_format_cell_start(len(rows), index) + rest for index, rest in cells)
                rows.append(b"<row>%s</row>" % content)
        buffer = io.BytesIO()
        with ZipFile(buffer, "w") as copy:
            sheet_xml = b"<worksheet><sheetData>%s</sheetData></worksheet>" % b"".join(rows)
            copy.writestr(self._sheet_parts[sheet_name], sheet_xml)
            for name in self._archive.namelist():
                if SHARED_PART_PATTERN.search(name):
                    copy.writestr(name, self._archive.read(name))
        buffer.seek(0)
        return buffer, row_indexes

    def _iter_rows(self, sheet_name: str, scan: WorksheetScan) -> Iterator[tuple[int, bytes]]:
        """Yield each row's index and cells, and record hidden rows, hidden columns and merges in `scan`."""
        row_index = -1
        for xml in _iter_row_chunks(self._archive, self._sheet_parts[sheet_name]):
            for tag in filter(_HIDDEN.search, _COLUMN.findall(xml)):
                first, last = sorted(map(int, re.findall(rb"\s(?:min|max)=[\"'](\d+)", tag)))
                scan.hidden_columns.update(range(first - 1, min(last, MAX_SHEET_COLUMNS)))
            scan.merged_ranges += [parse_cell_range(ref.decode()) for ref in _MERGED.findall(xml)]
            has_addresses = xml.count(b'<c r="') == xml.count(b"<c ") and b"<c>" not in xml
            has_addresses &= b"<c/>" not in xml
            _, *parts = _ROW_START.split(xml)
            for attributes, cells in zip(parts[::2], parts[1::2], strict=True):
                row_number = _ROW_NUMBER.search(attributes)
                row_index = int(row_number[1]) - 1 if row_number else row_index + 1
                limits.require_at_most(row_index + 1, MAX_SHEET_ROWS, "rows in one sheet")
                if _HIDDEN.search(attributes):
                    scan.hidden_rows.add(row_index)
                yield row_index, cells if has_addresses else _add_cell_addresses(cells, row_index)


@lru_cache(maxsize=MAX_SHEET_COLUMNS)
def _parse_column_index(letters: bytes) -> int:
    return parse_column_letters(letters.decode()) - 1


def _format_cell_start(row_index: int, column_index: int) -> bytes:
    return f'<c r="{format_column_letters(column_index)}{row_index + 1}"'.encode()


def _add_cell_addresses(xml: bytes, row_index: int) -> bytes:
    """Make the optional address the first attribute of each cell in the row `xml`."""
    column_index = -1

    def rewrite_tag(tag: re.Match[bytes]) -> bytes:
        nonlocal column_index
        address = _ADDRESS.search(tag[1])
        column_index = _parse_column_index(address[1]) if address else column_index + 1
        limits.require_at_most(column_index + 1, MAX_SHEET_COLUMNS, "cells in one row")
        return _format_cell_start(row_index, column_index) + _ADDRESS.sub(b"", tag[1]) + b">"

    return _CELL_START.sub(rewrite_tag, xml)


def _iter_row_chunks(archive: ZipFile, part_name: str) -> Iterator[bytes]:
    """Yield the XML of `part_name` without namespace prefixes, in chunks that never split a row."""
    require_sheet_size_limit(archive, part_name)
    with archive.open(part_name) as stream:
        remainder = stream.read(_CHUNK_BYTES)
        prefix = re.search(rb"<(\w+:)?worksheet\b", remainder)
        row_start = b"<%srow" % (prefix[1] or b"" if prefix else b"")
        while remainder:
            xml, remainder = remainder, stream.read(_CHUNK_BYTES)
            if remainder:
                start = xml.rfind(row_start)
                split_index = start if start >= 0 else max(xml.rfind(b"<"), 0)
                xml, remainder = xml[:split_index], xml[split_index:] + remainder
                limits.require_at_most(len(remainder) / 1e6, _MAX_ROW_MEGABYTES, "megabytes in one row")
            yield xml if row_start == b"<row" else _PREFIX.sub(rb"\1", xml)
