"""Finds the reason for the error that a cell displays.

Calc does not identify the calling cell, so reasons cannot be stored by address. Instead, the cell's formula
is evaluated again by the engine, which caches its fits and errors. This also works after reopening a
document.
"""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, Sequence

from com.sun.star.sheet.FormulaResult import ERROR

from .declarations import get_transfer_mode
from .engine_client import EngineUnavailableError
from .formula_text import (
    STRING_PATTERN,
    FunctionCall,
    find_outermost_calls,
    parse_single_call,
    strip_extension_syntax,
)
from .office import ENGINE
from .reading import RangeTooLargeError, read_range, trim_to_used_area
from .references import (
    RangeAddress,
    convert_uno_address,
    get_array_range,
    get_range_address,
    iter_referenced_ranges,
    resolve_reference,
)
from .values import as_grid, convert_calc_error, is_error, make_error

CONSTANT_PATTERN = re.compile(rf"{STRING_PATTERN}|-?[\d.]+(?:E[-+]?\d+)?|(?:TRUE|FALSE)(?:\(\))?")
ARRAY_TOKEN_PATTERN = re.compile(rf"{CONSTANT_PATTERN.pattern}|\|")
MAX_TRACE_DEPTH = 12
OUTSIDE_RESULT_REASON = (
    "The array formula covers more cells than its result has. Enter it over a smaller range."
)
STALE_ERROR_REASON = "The error is out of date. Recalculate with Ctrl+Shift+F9."


class _UnsupportedExpressionError(Exception):
    """An argument is an expression that only Calc can evaluate."""


def call_engine(function: str, arguments: Sequence[Any]) -> Any:
    """Evaluate `function` on `arguments`. An engine failure gives #N/A, or its reason for CML_WHY."""
    try:
        return ENGINE.send_request("call", function, *arguments)
    except EngineUnavailableError as error:
        return str(error) if get_transfer_mode(function, 0) == "failure" else make_error("#N/A", str(error))


def find_first_error(document: Any, area: RangeAddress, depth: int = 0) -> dict[str, Any] | None:
    """Return the first error in `area`, with its reason if it originates in a CML_ formula."""
    error_addresses = (
        trim_to_used_area(document, area).get_cells(document).queryFormulaCells(ERROR).getRangeAddresses()
    )
    if not error_addresses:
        return None
    first = min(convert_uno_address(area.sheet, address) for address in error_addresses)
    cell = first.get_cells(document).getCellByPosition(0, 0)
    return convert_calc_error(
        cell.getError(), _trace_reason(document, cell, depth) if depth < MAX_TRACE_DEPTH else ""
    )


def evaluate_single_call(document: Any, sheet: str, formula: str) -> Any:
    """Return the result of `formula` on `sheet`, or None unless it is one CML_ call that can be evaluated."""
    call = parse_single_call(strip_extension_syntax(formula[1:]))
    with suppress(_UnsupportedExpressionError):
        return _evaluate_call(document, sheet, call, 0) if call and call.is_declared else None
    return None


def _trace_reason(document: Any, cell: Any, depth: int) -> str:
    """Return the reason for the error in `cell`, from its own CML_ calls or from its precedents."""
    cell_address, text = get_range_address(cell), cell.getFormula()
    is_array = text.startswith("{")
    array_address = get_range_address(get_array_range(cell)) if is_array else cell_address
    text = strip_extension_syntax(text[2:-1] if is_array else text[1:])
    for call in find_outermost_calls(text):
        with suppress(_UnsupportedExpressionError):
            rows = as_grid(_evaluate_call(document, cell_address.sheet, call, depth))
            # Calc repeats a single row or column across the array.
            row_offset = cell_address.top - array_address.top if len(rows) > 1 else 0
            column_offset = cell_address.left - array_address.left if len(rows[0]) > 1 else 0
            if row_offset >= len(rows) or column_offset >= len(rows[0]):
                return OUTSIDE_RESULT_REASON
            if is_error(rows[row_offset][column_offset]):
                return str(rows[row_offset][column_offset]["reason"])
            if call == parse_single_call(text):
                return STALE_ERROR_REASON
    for source in iter_referenced_ranges(document, cell_address.sheet, text):
        propagated_error = find_first_error(document, source, depth + 1)
        if propagated_error and propagated_error["reason"]:
            return str(propagated_error["reason"])
    return ""


def _evaluate_call(document: Any, sheet: str, call: FunctionCall, depth: int) -> Any:
    argument_spans = call.arguments if any(span.text for span in call.arguments) else ()
    try:
        return call_engine(
            call.name, [_evaluate_argument(document, sheet, span.text, depth) for span in argument_spans]
        )
    except RangeTooLargeError as error:
        return make_error("#VALUE!", str(error))


def _evaluate_argument(document: Any, sheet: str, text: str, depth: int) -> Any:
    if not text:
        return None
    call, target = parse_single_call(text), resolve_reference(document, sheet, text)
    if call and call.is_declared:
        return _evaluate_call(document, sheet, call, depth)
    if target and target.area and target.is_exact:
        cell_error = (
            find_first_error(document, target.area, depth + 1) if target.area.cell_count == 1 else None
        )
        return cell_error or read_range(document, target.area)
    if CONSTANT_PATTERN.fullmatch(text):
        return _parse_constant(text)
    if not re.fullmatch(rf"\{{(?:{STRING_PATTERN}|[^{{}}\"])*\}}", text):
        raise _UnsupportedExpressionError
    rows: list[list[Any]] = [[]]
    for token in ARRAY_TOKEN_PATTERN.findall(text):
        if token == "|":
            rows.append([])
        else:
            rows[-1].append(_parse_constant(token))
    return rows


def _parse_constant(text: str) -> str | bool | float:
    if text.startswith('"'):
        return text[1:-1].replace('""', '"')
    return text.startswith("T") if text[0] in "TF" else float(text)
