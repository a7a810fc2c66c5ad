"""Read the cells of a delimited text file or a workbook."""

import re
from dataclasses import dataclass
from pathlib import Path

from xlcostml.errors import InputError
from xlcostml.tables.grid import SheetRows
from xlcostml.tables.names import format_quoted
from xlcostml.tables.types import Rows
from xlcostml.workbooks.reading.cell_range import CellRange, parse_cell_range
from xlcostml.workbooks.reading.delimited import read_delimited_file
from xlcostml.workbooks.reading.formatting import NO_FORMATTING, SheetFormatting

_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xltx", ".xltm", ".xlsb", ".xls", ".ods")
_BINARY_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAVE_AS_HINT = "Open it in Excel or LibreOffice and save it as .xlsx or .csv."


@dataclass(frozen=True)
class Source:
    """The `cells` of a file, their `formatting`, and a description of `where` they came from.

    `cells` start at A1 for any requested range, so that errors give the file's own row numbers.
    """

    cells: Rows
    where: str
    formatting: SheetFormatting = NO_FORMATTING


def read_file(
    path: Path, sheet: str | None = None, cell_range: str | None = None, encoding: str | None = None
) -> Source:
    """Read the delimited text file or the workbook at `path`.

    `sheet` defaults to the worksheet that holds the table, and `cell_range` (such as A1:E48) to all of it.
    `encoding` applies to text files, and defaults to UTF-8, or UTF-16 after its byte-order mark.
    """
    path, bounds = Path(path), CellRange()
    if cell_range:
        sheet_prefix, _, cell_range = cell_range.rpartition("!")
        sheet = sheet or re.sub(r"^'(.*)'$", r"\1", sheet_prefix).replace("''", "'") or None
        bounds = parse_cell_range(cell_range)
    try:
        cells, formatting, where = _read_cells(path, sheet, bounds, encoding)
    except FileNotFoundError as error:
        raise InputError(f"There is no file {path}. Check its name and directory.") from error
    except PermissionError as error:
        raise InputError(
            f"{path} cannot be opened: another program has locked it, or read permission is denied."
        ) from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}.") from error
    where += f", {cell_range.strip().upper().replace('$', '')}" if cell_range else ""
    if not any(cell not in (None, "") for row in cells for cell in row):
        raise InputError(f"{where} is empty. Choose the file, sheet or range that holds the table.")
    return Source(cells, where, formatting)


def _read_cells(
    path: Path, sheet: str | None, bounds: CellRange, encoding: str | None
) -> tuple[SheetRows, SheetFormatting, str]:
    suffix = path.suffix.lower()
    if path.is_dir():
        raise InputError(f"{path} is a directory. Name the .xlsx or .csv file in it that holds the table.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a regular file. Save the table as .xlsx or .csv.")
    with path.open("rb") as file:
        signature = file.read(4)
    if not signature:
        raise InputError(f"{path.name} is empty. Save or export the table again.")
    if suffix not in _TEXT_SUFFIXES + _WORKBOOK_SUFFIXES:
        kind = f"is a {suffix} file" if suffix else "has no extension"
        raise InputError(
            f"{path.name} {kind}; only .xlsx, .xlsm, .xlsb, .xls, .ods, .csv, .tsv and .txt are read. "
            f"{_SAVE_AS_HINT}"
        )
    if suffix in _WORKBOOK_SUFFIXES:
        # Imported here, so that the hosts, which import this package, do not load calamine.
        from xlcostml.workbooks.reading.workbook import read_workbook

        cells, formatting, title = read_workbook(path, sheet, bounds)
        return cells, formatting, f"{path.name}, sheet {title}"
    if signature in _BINARY_SIGNATURES:
        raise InputError(f"{path.name} is a workbook or an archive, not text. {_SAVE_AS_HINT}")
    if sheet:
        raise InputError(
            f"{path.name} is a text file, so it has no sheet {format_quoted(sheet)}. Leave the sheet out."
        )
    return read_delimited_file(path, bounds, encoding), NO_FORMATTING, path.name
