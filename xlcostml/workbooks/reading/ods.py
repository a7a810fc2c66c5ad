"""Scan the worksheets of an OpenDocument spreadsheet."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from xlcostml.tables.grid import format_column_letters
from xlcostml.workbooks.reading.cell_range import MAX_SHEET_COLUMNS, MAX_SHEET_ROWS, CellRange
from xlcostml.workbooks.reading.package import require_sheet_size_limit
from xlcostml.workbooks.reading.scan import WorksheetScan

_TABLE, _OFFICE, _STYLE, _NUMBER = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("table", "office", "style", "datastyle")
)
_CALC_VALUE_TYPE = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}value-type"


class OdsScanner:
    """Scans every worksheet in `archive` at once, since they share one part."""

    def __init__(self, archive: ZipFile) -> None:
        require_sheet_size_limit(archive, "content.xml")
        self.scans: dict[str, WorksheetScan] = {}
        self._data_style_names: dict[str, str] = {}
        self._format_codes: dict[str, str] = {}
        self._start_worksheet()
        for part_name in ("styles.xml", "content.xml"):
            if part_name in archive.namelist():
                with archive.open(part_name) as stream:
                    for _, element in ElementTree.iterparse(stream):
                        self._scan_element(element)

    def scan_worksheet(self, sheet_name: str, bounds: CellRange) -> WorksheetScan:
        """Return the scan of `sheet_name`, whatever the `bounds`."""
        return self.scans[sheet_name]

    def _start_worksheet(self) -> None:
        self._scan, self._row_index = WorksheetScan(), 0
        self._column_styles: list[str] = []

    def _scan_element(self, element: Element) -> None:
        if element.tag == f"{_TABLE}table-row":
            self._scan_row(element)
            element.clear()
        elif element.tag == f"{_TABLE}table-column":
            start = len(self._column_styles)
            count = _get_count(element, "columns-repeated", MAX_SHEET_COLUMNS - start)
            self._column_styles += [element.get(f"{_TABLE}default-cell-style-name", "")] * count
            if _is_hidden(element):
                self._scan.hidden_columns.update(range(start, start + count))
        elif element.tag == f"{_TABLE}table":
            self.scans[element.get(f"{_TABLE}name", "")] = self._scan
            self._start_worksheet()
        elif element.tag == f"{_STYLE}style":
            inherited = self._data_style_names.get(element.get(f"{_STYLE}parent-style-name", ""), "")
            data_style_name = element.get(f"{_STYLE}data-style-name", inherited)
            self._data_style_names[element.get(f"{_STYLE}name", "")] = data_style_name
        elif element.tag.startswith(_NUMBER) and element.tag.endswith("-style"):
            self._format_codes[element.get(f"{_STYLE}name", "")] = _build_format_code(element)

    def _scan_row(self, row: Element) -> None:
        scan, top, left = self._scan, self._row_index, 0
        row_count = _get_count(row, "rows-repeated", MAX_SHEET_ROWS - top)
        self._row_index += row_count
        if _is_hidden(row):
            scan.hidden_rows.update(range(top, top + row_count))
        for cell in row:
            right = left + _get_count(cell, "columns-repeated", MAX_SHEET_COLUMNS - left)
            if cell.get(f"{_OFFICE}value-type"):
                scan.include_cell(top + row_count - 1, right - 1)
                for column_index in range(left, right):
                    if code := self._get_format_code(cell, column_index):
                        scan.add_format(top, column_index, code, row_count)
                if cell.get(f"{_TABLE}number-rows-spanned") or cell.get(f"{_TABLE}number-columns-spanned"):
                    bottom = top + _get_count(cell, "rows-spanned", MAX_SHEET_ROWS)
                    width = _get_count(cell, "columns-spanned", MAX_SHEET_COLUMNS)
                    scan.merged_ranges.append(CellRange(top, left, bottom, left + width))
                if cell.get(_CALC_VALUE_TYPE) == "error":
                    scan.error_codes[top, left] = "".join(cell[-1].itertext())
            elif cell.get(f"{_TABLE}formula") and not len(cell) and not scan.uncached_formula_address:
                scan.uncached_formula_address = f"{format_column_letters(left)}{top + 1}"
            left = right

    def _get_format_code(self, cell: Element, column_index: int) -> str:
        default_style = "".join(self._column_styles[column_index : column_index + 1])
        data_style_name = self._data_style_names.get(cell.get(f"{_TABLE}style-name", default_style), "")
        code = self._format_codes.get(data_style_name, "")
        if not code and (currency := cell.get(f"{_OFFICE}currency")):
            return f"[${currency}]0"
        return code or ("[h]:mm" if cell.get(f"{_OFFICE}value-type") == "time" else "")


def _build_format_code(data_style: Element) -> str:
    """Return a format code that displays the same unit as `data_style`, or "" if it has no literal text."""
    if data_style.tag == f"{_NUMBER}time-style":
        return "[h]:mm" if data_style.find(f"{_NUMBER}am-pm") is None else "h:mm AM/PM"
    number = data_style.find(f"{_NUMBER}number")
    if number is None:
        return ""
    text = "".join(part.text or "" for part in data_style.iterfind(f"{_NUMBER}text")).strip('-() "')
    currency = data_style.findtext(f"{_NUMBER}currency-symbol")
    scaling = "," if number.get(f"{_NUMBER}display-factor") else ""
    return f'[${currency or ""}]0{scaling}"{text}"' if currency or text else ""


def _get_count(element: Element, name: str, limit: int) -> int:
    """Return the `number-<name>` attribute of `element`, which defaults to 1, capped at `limit`."""
    return min(int(element.get(f"{_TABLE}number-{name}", 1)), limit)


def _is_hidden(element: Element) -> bool:
    return element.get(f"{_TABLE}visibility", "visible") != "visible"
