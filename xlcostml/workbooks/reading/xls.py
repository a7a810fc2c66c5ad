"""Scan an .xls worksheet with xlrd, which reads the formatting that calamine omits."""

import io
from pathlib import Path

import xlrd

from xlcostml.workbooks.reading.cell_range import CellRange
from xlcostml.workbooks.reading.scan import WorksheetScan, find_unit_styles


class XlsScanner:
    """Scans the worksheets of the Excel 97-2003 workbook at `path`."""

    def __init__(self, path: Path) -> None:
        self._book = xlrd.open_workbook(
            file_contents=path.read_bytes(),
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
        )
        self._unit_styles = find_unit_styles(
            [style.format_key for style in self._book.xf_list],
            {key: item.format_str for key, item in self._book.format_map.items() if item.format_str},
        )

    def scan_worksheet(self, sheet_name: str, bounds: CellRange) -> WorksheetScan:
        """Scan `sheet_name`. `bounds` has no effect, since this format stores every formula's value."""
        sheet = self._book.sheet_by_name(sheet_name)
        scan = WorksheetScan(
            hidden_rows={index for index, row in sheet.rowinfo_map.items() if row.hidden},
            hidden_columns={index for index, column in sheet.colinfo_map.items() if column.hidden},
            merged_ranges=[
                CellRange(top, left, bottom, right) for top, bottom, left, right in sheet.merged_cells
            ],
        )
        for row_index in range(sheet.nrows):
            for column_index, cell_type in enumerate(sheet.row_types(row_index)):
                if cell_type not in (xlrd.XL_CELL_EMPTY, xlrd.XL_CELL_BLANK):
                    scan.include_cell(row_index, column_index)
                    if code := self._unit_styles.get(sheet.cell_xf_index(row_index, column_index)):
                        scan.add_format(row_index, column_index, code)
        return scan
