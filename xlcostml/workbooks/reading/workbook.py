"""Read the saved cell values of a workbook with calamine, and their formatting with the format's scanner."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import date, datetime, time, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol
from zipfile import ZipFile

import python_calamine as calamine

from xlcostml.errors import CellError, InputError
from xlcostml.logs import log_exception
from xlcostml.tables import limits
from xlcostml.tables.detection.header_keywords import CostScore, score_cost_header
from xlcostml.tables.grid import SheetRows, format_column_letters, is_blank_row, measure_used_width
from xlcostml.tables.names import find_name_index
from xlcostml.tables.parsing.cells import NUMERIC_KINDS, parse_cell
from xlcostml.tables.region import read_region
from xlcostml.tables.types import Cell, Rows
from xlcostml.workbooks.reading.cell_range import CellRange
from xlcostml.workbooks.reading.formatting import DURATION, SheetFormatting, parse_format_unit
from xlcostml.workbooks.reading.ods import OdsScanner
from xlcostml.workbooks.reading.package import require_part_size_limits
from xlcostml.workbooks.reading.scan import COPY_TABLE_HINT, WorksheetScan
from xlcostml.workbooks.reading.xlsb import XlsbScanner
from xlcostml.workbooks.reading.xlsx import XlsxScanner

_SAMPLE_ROW_COUNT = 300
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_ISO_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_FOREIGN_TYPES = frozenset((calamine.CellError, time, timedelta))


class _Scanner(Protocol):
    def scan_worksheet(self, sheet_name: str, bounds: CellRange) -> WorksheetScan: ...


def read_workbook(
    path: Path, sheet_name: str | None, bounds: CellRange
) -> tuple[SheetRows, SheetFormatting, str]:
    """Return the cells within `bounds`, their formatting and the sheet's name, which None detects."""
    with ExitStack() as resources:
        try:
            workbook = _Workbook(path, resources)
            sheet_name = _select_worksheet(workbook, sheet_name, bounds)
            scan = workbook.scanner.scan_worksheet(sheet_name, bounds)
            if scan.uncached_formula_address:
                raise InputError(
                    f"{path.name} has formulas with no saved values, "
                    f"such as {scan.uncached_formula_address} on sheet {sheet_name}. "
                    "Open it in Excel or LibreOffice, let it calculate, and save it."
                )
            rows = workbook.read_rows(sheet_name, scan, bounds)
        except (CellError, MemoryError, KeyboardInterrupt):
            raise
        # A damaged file can fail anywhere, with any exception. A Rust panic is not even an Exception.
        except BaseException as error:
            log_exception("Reading a workbook", error)
            raise InputError(
                f"{path.name} is damaged, is protected by a password, or is not a workbook. "
                "Open it in Excel or LibreOffice and save a copy as .xlsx, without a password."
            ) from error
    formatting = scan.build_formatting()
    _restore_durations(rows, formatting)
    for merged_range in scan.merged_ranges:
        _fill_merged_range(rows, merged_range, bounds)
    return rows, formatting, sheet_name


class _Workbook:
    """An open workbook. Its content, not its extension, determines its format."""

    scanner: _Scanner

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self._file = resources.enter_context(path.open("rb"))
        if self._file.read(4) == _OLE_SIGNATURE:
            # Imported here, since no other format needs xlrd.
            from xlcostml.workbooks.reading.xls import XlsScanner

            self.scanner = XlsScanner(path)
            return
        archive = resources.enter_context(ZipFile(self._file))
        require_part_size_limits(archive, path.name)
        if "content.xml" in archive.namelist():
            self.scanner = OdsScanner(archive)
            # calamine loads every sheet of this format on opening.
            for sheet_name, scan in self.scanner.scans.items():
                _require_dense_size_limit(scan, sheet_name)
        elif "xl/workbook.bin" in archive.namelist():
            self.scanner = XlsbScanner(archive)
        else:
            self.scanner = XlsxScanner(archive)

    @cached_property
    def reader(self) -> calamine.CalamineWorkbook:
        self._file.seek(0)
        return calamine.load_workbook(self._file)

    def read_rows(self, sheet_name: str, scan: WorksheetScan, bounds: CellRange) -> SheetRows:
        if scan.is_too_sparse and isinstance(self.scanner, XlsxScanner):
            content, row_indexes = self.scanner.compact_worksheet(sheet_name, bounds)
            compact_rows = _iter_rows(calamine.load_workbook(content), sheet_name)
            rows = dict(zip(row_indexes, compact_rows, strict=False))
            return _collect_rows(
                [*[None] * bounds.left, *rows[index]] if index in rows else ()
                for index in range(max(rows, default=-1) + 1)
            )
        _require_dense_size_limit(scan, sheet_name)
        return _collect_rows(bounds.mask_rows(_iter_rows(self.reader, sheet_name, scan), None))


def _require_dense_size_limit(scan: WorksheetScan, sheet_name: str) -> None:
    if scan.is_too_sparse:
        raise InputError(
            f"Sheet {sheet_name} extends to {format_column_letters(scan.column_count - 1)}{scan.row_count}, "
            f"which is more than the limit of {limits.MAX_CELLS:,} cells. {COPY_TABLE_HINT}"
        )


def _iter_rows(
    reader: calamine.CalamineWorkbook, sheet_name: str, scan: WorksheetScan | None = None
) -> Iterator[Sequence[Cell]]:
    """Yield the rows of `sheet_name` from A1."""
    sheet = reader.get_sheet_by_name(sheet_name, load_merged_cells=False)
    # Without `preserve_errors`, an error value is a blank, and an erroneous cost becomes a case.
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    for (row_index, column_index), code in scan.error_codes.items() if scan else ():
        rows += [[] for _ in range(row_index + 1 - len(rows))]
        rows[row_index] += [None] * (column_index + 1 - len(rows[row_index]))
        rows[row_index][column_index] = code
    for row in rows:
        yield row if _FOREIGN_TYPES.isdisjoint(map(type, row)) else list(map(_convert_cell, row))


def _convert_cell(cell: Any) -> Any:
    if isinstance(cell, calamine.CellError):
        return CellError(cell.value)
    return parse_cell(cell)[1] if isinstance(cell, time | timedelta) else cell


def _restore_durations(rows: SheetRows, formatting: SheetFormatting) -> None:
    """Convert to days the durations that calamine returns as dates or as ISO 8601 text."""
    for bounds, code in formatting.number_formats:
        if parse_format_unit(code) != DURATION:
            continue
        for row_index in range(bounds.top, min(bounds.bottom, len(rows))):
            row = rows[row_index] = list(rows[row_index])
            if bounds.left < len(row):
                row[bounds.left] = _convert_to_days(row[bounds.left])


def _convert_to_days(cell: Cell) -> Cell:
    if isinstance(cell, date):
        # Excel counts a 29 February 1900, so earlier serials are one lower.
        moment = cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        return (moment - datetime(1899, 12, 30)) / timedelta(days=1) - (moment < datetime(1900, 3, 1))
    if isinstance(cell, str) and (match := _ISO_DURATION.fullmatch(cell)):
        days, hours, minutes, seconds = (float(number) for number in match.groups("0")[1:])
        return (-1 if match[1] else 1) * (days + (hours + minutes / 60 + seconds / 3600) / 24)
    return cell


def _select_worksheet(workbook: _Workbook, sheet_name: str | None, bounds: CellRange) -> str:
    sheets = [
        item for item in workbook.reader.sheets_metadata if item.typ == calamine.SheetTypeEnum.WorkSheet
    ]
    names = [sheet.name for sheet in sheets]
    if sheet_name is not None:
        return names[find_name_index(sheet_name, names, "sheet")]
    names = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible] or names
    if len(names) == 1:
        return names[0]
    sample_bounds = bounds._replace(
        bottom=min(bounds.bottom, bounds.top + _SAMPLE_ROW_COUNT),
        right=min(bounds.right, bounds.left + limits.MAX_DRIVERS),
    )

    def score_worksheet(name: str) -> tuple[bool, bool, int, int]:
        scan = workbook.scanner.scan_worksheet(name, sample_bounds)
        score = _score_rows(workbook.read_rows(name, scan, sample_bounds))
        # With no table anywhere, the largest sheet gives the most useful message.
        return (*score, 0) if score[0] else (False, False, 0, scan.row_count * scan.column_count)

    return max(names, key=score_worksheet)


def _score_rows(rows: Rows) -> tuple[bool, bool, int]:
    """Return whether `rows` hold a table, whether that has a cost, and the count of numbers."""
    number_count = sum(
        parse_cell(cell)[0] in NUMERIC_KINDS for row in rows for cell in row if cell is not None
    )
    try:
        region = read_region(rows)
    except CellError:
        return number_count >= 6, False, number_count
    has_cost = any(score_cost_header(header.full_label) >= CostScore.STRONG for header in region.headers)
    is_table = len(region.source_row_indexes) >= 3 and len(region.columns) > 1
    return (
        is_table,
        is_table and has_cost and number_count >= 2 * len(region.source_row_indexes),
        number_count,
    )


def _collect_rows(source_rows: Iterable[Sequence[Cell]]) -> SheetRows:
    rows, filled_count, width, used_row_count = SheetRows(), 0, 0, 0
    for row in source_rows:
        if not row or is_blank_row(row):
            rows.append(())
            continue
        if len(row) > width and not is_blank_row(row[width:]):
            width = measure_used_width([row])
        rows.append(row[:width])
        filled_count, used_row_count = filled_count + 1, len(rows)
        limits.require_row_limit(filled_count)
        limits.require_size_limit(filled_count, width)
    del rows[used_row_count:]
    return rows


def _fill_merged_range(rows: SheetRows, merged_range: CellRange, bounds: CellRange) -> None:
    """Copy a merged label into every cell of `merged_range`. Titles and numbers are not copied."""
    top, left = merged_range.top, merged_range.left
    if top >= len(rows) or left >= len(rows[top]) or not isinstance(text := rows[top][left], str):
        return
    is_title = is_blank_row([*rows[top][:left], *rows[top][left + 1 :]])
    if is_title or parse_cell(text)[0] in NUMERIC_KINDS:
        return
    has_numbers = any(parse_cell(cell)[0] in NUMERIC_KINDS for cell in rows[top])
    right = left + 1 if has_numbers else min(merged_range.right, bounds.right, limits.MAX_COLUMNS)
    for row_index in range(top, min(merged_range.bottom, len(rows))):
        if rows[row_index]:
            row = [*rows[row_index], *[None] * (right - len(rows[row_index]))]
            row[left:right] = [text] * (right - left)
            rows[row_index] = row
