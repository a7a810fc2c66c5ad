"""Value encodings between Calc and the engine.

Types that JSON lacks are sent to the engine as objects: {"error", "reason"}, {"boolean"}, {"serial"} for a
date, {"address", "contents"} for a reference, {"trimmed", "omitted_shape"} for a trimmed range, and
{"cache_key", "rows"} for a cached range. `reading.read_formatting` describes a selection's formatting.
An error is returned to Calc as a NaN whose payload is its number.
"""

from __future__ import annotations

import struct
from typing import Any, Tuple

# Distinct from None, an omitted argument, which as x means every row of the data.
BLANK_CELL = ((None,),)
CALC_ERROR_NUMBERS = {
    "#N/A": 32767,
    "#VALUE!": 519,
    "#NUM!": 503,
    "#DIV/0!": 532,
    "#REF!": 524,
    "#NAME?": 525,
    "#NULL!": 521,
}
CALC_ERROR_CODES = {number: code for code, number in CALC_ERROR_NUMBERS.items()}
QUIET_NAN = 0x7FF8 << 48
ERROR_VALUES = {
    code: struct.unpack("<d", struct.pack("<Q", QUIET_NAN | number))[0]
    for code, number in CALC_ERROR_NUMBERS.items()
}


class TrimmedRows(Tuple[Any, ...]):
    """The rows of a range without its trailing blank rows and columns, which `omitted_shape` counts."""

    omitted_shape: tuple[int, int]


def mark_trimmed(rows: tuple[Any, ...], full_shape: tuple[int, int]) -> tuple[Any, ...]:
    """Return `rows`, as `TrimmedRows` if it is smaller than `full_shape`."""
    omitted_shape = full_shape[0] - len(rows), full_shape[1] - len(rows[0])
    if not any(omitted_shape):
        return rows
    trimmed_rows = TrimmedRows(rows)
    trimmed_rows.omitted_shape = omitted_shape
    return trimmed_rows


def make_error(code: str, reason: str) -> dict[str, Any]:
    """Encode the error `code` with its `reason`."""
    return {"error": code, "reason": reason}


def is_error(value: Any) -> bool:
    """Return whether `value` is an encoded error."""
    return isinstance(value, dict) and "error" in value


def convert_calc_error(number: int, reason: str = "") -> dict[str, Any]:
    """Encode Calc's error `number`. Calc-specific errors (Err:5xx) become #VALUE!."""
    return make_error(CALC_ERROR_CODES.get(number, "#VALUE!"), reason)


def as_grid(result: Any) -> list[list[Any]]:
    """Return `result` as rows; a scalar becomes one cell."""
    return result if isinstance(result, list) else [[result]]


def to_calc(result: Any) -> tuple[tuple[float | str, ...], ...]:
    """Convert the engine's `result` to the rows that Calc expects."""
    return tuple(
        tuple(ERROR_VALUES[cell["error"]] if type(cell) is dict else cell for cell in row)
        for row in as_grid(result)
    )
