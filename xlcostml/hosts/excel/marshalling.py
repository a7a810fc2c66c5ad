"""Converts values for COM. CmlArguments.bas packs the arguments, and CmlBridge.bas unpacks the replies."""

from dataclasses import dataclass
from datetime import date, datetime
from enum import IntEnum
from itertools import compress, count
from typing import Any

from xlcostml.errors import CellError, InputError, NotApplicableError
from xlcostml.hosts.addresses import resolve_addresses
from xlcostml.hosts.excel.error_reasons import CellAddress
from xlcostml.tables.limits import MAX_CELLS, require_at_most
from xlcostml.tables.parsing.cells import COM_ERROR_BASE, COM_ERROR_CODES, EXCEL_ERROR_NUMBERS
from xlcostml.tables.parsing.dates import date_to_serial
from xlcostml.tables.types import Cell, Rows, Value
from xlcostml.workbooks.reading.cell_range import CellRange
from xlcostml.workbooks.reading.formatting import SheetFormatting

# Excel does not accept the newer error values as a function's result.
MAX_RETURNABLE_ERROR_NUMBER = EXCEL_ERROR_NUMBERS["#N/A"]
SHEET_ROW_COUNT, SHEET_COLUMN_COUNT = 1_048_576, 16_384
PASSTHROUGH_TYPES = frozenset({float, str, bool, type(None)})


class ReplyStatus(IntEnum):
    """The first element of a reply. CmlBridge.bas defines the same values."""

    DONE = 0
    NEEDS_RECALCULATION = 1
    FAILED = 2
    PENDING = 3


@dataclass(frozen=True)
class UnpackedArgument:
    """An argument's value, and what is known of the range that it came from."""

    value: Value
    is_reference: bool = False
    # The top-left cell of a reference, unless its formula is known not to call a CML_ function.
    origin: CellAddress | None = None
    # The counts of trailing blank rows and columns that were trimmed from whole columns or rows.
    omitted_shape: tuple[int, int] = (0, 0)


def unpack_address(packed: tuple[str, int, int] | None) -> CellAddress | None:
    """Convert a `packed` (sheet, row, column) to a `CellAddress`."""
    return None if packed is None else CellAddress(*packed)


def unpack_argument(packed: tuple[Any, ...]) -> UnpackedArgument:
    """Convert one `packed` argument from VBA. Raises `CellError` if VBA could not send its value."""
    match packed:
        case "value", value:
            return UnpackedArgument(_decode_value(value))
        case "range", value, origin, is_open_below, is_open_right:
            return _unpack_range(value, unpack_address(origin), is_open_below, is_open_right)
        case "addresses", addresses, cells:
            contents = unpack_argument(cells).value if cells[0] == "range" else None
            return UnpackedArgument(resolve_addresses(addresses, contents))
        case "oversize", cell_count, limit:
            require_at_most(cell_count, MAX_CELLS, "cells", "Select only the table.")
            require_at_most(cell_count, int(limit), "cells", "Select fewer, or use 64-bit Excel.")
        case ("memory",):
            raise InputError(
                "Excel ran out of memory for this range. Select fewer cells, or use 64-bit Excel."
            )
        case ("cancelled",):
            raise NotApplicableError("The calculation was cancelled with Esc. Enter the formula again.")
    raise InputError("A range must be one block of cells. Join separate columns with CML_DATA.")


def unpack_formatting(
    row_flags: tuple[bool, ...], column_flags: tuple[bool, ...], format_runs: tuple[Any, ...]
) -> SheetFormatting:
    """Convert the hidden flags and the flat list `format_runs` that CmlFormatting.bas packs."""
    runs = (format_runs[index : index + 4] for index in range(0, len(format_runs), 4))
    return SheetFormatting(
        frozenset(compress(count(), row_flags)),
        frozenset(compress(count(), column_flags)),
        [
            (CellRange(top, left, top + row_count, left + 1), code)
            for top, left, row_count, code in runs
            if code != "General"
        ],
    )


def pack_reply(result: Value, status: ReplyStatus = ReplyStatus.DONE) -> list[Any]:
    """Pack `status`, the shape of `result` and its cells in a flat list; xlwings rejects a ragged one."""
    rows: Rows = result if isinstance(result, list | tuple) else [[result]]  # type: ignore[list-item]
    cells = (cell if type(cell) is float else _encode_cell(cell) for row in rows for cell in row)
    return [int(status), len(rows), len(rows[0]), *cells]


def _unpack_range(
    value: Any, origin: CellAddress | None, is_open_below: bool, is_open_right: bool
) -> UnpackedArgument:
    """Trim whole columns and rows, which VBA has clipped to the used range, to their own contents."""
    omitted_row_count = omitted_column_count = 0
    if origin and isinstance(value, tuple):
        if is_open_below:
            value = _drop_trailing_blank_rows(value)
            omitted_row_count = SHEET_ROW_COUNT - (origin.row - 1) - len(value)
        if is_open_right:
            value = _transpose_rows(_drop_trailing_blank_rows(_transpose_rows(value)))
            omitted_column_count = SHEET_COLUMN_COUNT - (origin.column - 1) - len(value[0])
    # A blank cell is not an omitted argument: as x, it must not mean "every row of data".
    decoded_value: Value = [[None]] if value is None else _decode_value(value)
    return UnpackedArgument(decoded_value, True, origin, (omitted_row_count, omitted_column_count))


def _drop_trailing_blank_rows(rows: tuple[Any, ...]) -> tuple[Any, ...]:
    row_count = len(rows)
    while row_count > 1 and all(cell in (None, "") for cell in rows[row_count - 1]):
        row_count -= 1
    return rows[:row_count]


def _transpose_rows(rows: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(zip(*rows, strict=True))


def _decode_value(value: Any) -> Value:
    if not isinstance(value, tuple):
        return _decode_cell(value)
    # Excel passes a one-row array with a single dimension.
    rows = value if value and isinstance(value[0], tuple) else (value,)
    return [
        row if PASSTHROUGH_TYPES.issuperset(map(type, row)) else list(map(_decode_cell, row)) for row in rows
    ]


def _decode_cell(value: Any) -> Cell:
    if type(value) is int:
        # An error cell arrives as an integer HRESULT, and every number in a cell as a float.
        is_error = 0 <= value - COM_ERROR_BASE <= 0xFFFF
        return CellError(COM_ERROR_CODES.get(value, "#VALUE!")) if is_error else float(value)
    if isinstance(value, datetime):
        # pywin32 labels every date as UTC.
        return datetime(*value.timetuple()[:6])
    cell: Cell = value
    return cell


def _encode_cell(cell: Cell) -> float | int | str | bool:
    if isinstance(cell, CellError):
        number = EXCEL_ERROR_NUMBERS[cell.code]
        return number if number <= MAX_RETURNABLE_ERROR_NUMBER else EXCEL_ERROR_NUMBERS["#VALUE!"]
    if isinstance(cell, date):
        return date_to_serial(cell)
    # Excel would show an empty cell of a result as 0.
    return "" if cell is None else cell if isinstance(cell, str | bool) else float(cell)
