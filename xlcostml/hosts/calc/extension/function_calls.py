"""Evaluates one worksheet function call: restores Calc's arguments and calls the engine."""

from __future__ import annotations

import json
import secrets
from typing import Any, Iterator, Sequence

from .declarations import get_functions, get_transfer_mode
from .document_state import DocumentState, get_document_state
from .error_tracing import call_engine, find_first_error
from .formula_index import ParameterKey
from .formula_text import ERROR_SENTINEL
from .office import ENGINE, is_spreadsheet, schedule_callback
from .reading import (
    RangeTooLargeError,
    apply_format_types,
    drop_trailing_blank_rows,
    trim_to_used_area,
)
from .references import MAX_ROW_INDEX, RangeAddress, get_range_address
from .values import BLANK_CELL, as_grid, is_error, make_error, mark_trimmed

# Random, so that no text in a document can be mistaken for a range handle.
RANGE_HANDLE_PREFIX = f"cells {secrets.token_hex(8)} "
AMBIGUOUS_ZERO_REASON = (
    "Calc passes a blank cell as 0, and other formulas here pass a real 0. Unprotect the sheet and "
    "recalculate, or omit the argument."
)
ARGUMENT_ERROR_REASON = (
    "An argument of that formula is an error. Call CML_WHY on the cell where it originates."
)


class _AmbiguousZeroError(Exception):
    """An argument of 0 may be either a number or a blank cell."""


def create_range_handle(cells: Any) -> str:
    """Encode the address of `cells` as the text that the wrapper function returns."""
    return RANGE_HANDLE_PREFIX + json.dumps(get_range_address(cells))


def evaluate_function(document: Any, function: str, arguments: Sequence[Any]) -> Any:
    """Return the result of `function` on the `arguments` that Calc passed from `document`."""
    if not is_spreadsheet(document):
        # A macro that calls through FunctionAccess has no document.
        schedule_callback(ENGINE.reset_failure_state)
        return call_engine(function, arguments)
    state = get_document_state(document)
    try:
        values = [
            _restore_argument(state, (function, argument_index), value)
            for argument_index, value in enumerate(arguments)
        ]
    except RangeTooLargeError as error:
        return make_error("#VALUE!", str(error))
    except _AmbiguousZeroError:
        state.has_ambiguous_zero = True
        return make_error("#N/A", AMBIGUOUS_ZERO_REASON)
    result = state.latest_result = call_engine(function, values)
    if not get_functions()[function]["returns_model"] and _has_text(result):
        state.text_interner.text_functions.add(function)
    if _has_cache_miss(result):
        state.record_cache_miss(frozenset(_iter_texts(values)))
    return result


def get_latest_result(document: Any) -> Any:
    """Return the result of the latest call in `document`, or #N/A if there is none."""
    latest = get_document_state(document).latest_result if is_spreadsheet(document) else None
    return make_error("#N/A", "") if latest is None else latest


def _has_text(result: Any) -> bool:
    return any(str in map(type, row) for row in as_grid(result))


def _has_cache_miss(result: Any) -> bool:
    return any(type(cell) is dict and cell.get("is_cache_miss") for row in as_grid(result) for cell in row)


def _iter_texts(values: Sequence[Any]) -> Iterator[str]:
    """Yield the text in `values` and in their ranges, any of which may be the handle of a model."""
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, tuple):
            yield from _iter_texts(value)


def _restore_argument(state: DocumentState, parameter: ParameterKey, value: Any) -> Any:
    """Restore the blanks, Booleans, dates and errors that Calc dropped from `value`."""
    formula_index = state.formula_index
    if isinstance(value, str) and value.startswith(RANGE_HANDLE_PREFIX):
        return _read_wrapped_argument(
            state, parameter, RangeAddress(*json.loads(value[len(RANGE_HANDLE_PREFIX) :]))
        )
    if get_transfer_mode(*parameter) == "failure" and value in (ERROR_SENTINEL, ((ERROR_SENTINEL,),)):
        latest = (cell for row in as_grid(state.latest_result) for cell in row)
        return next(filter(is_error, latest), make_error("#VALUE!", ARGUMENT_ERROR_REASON))
    if value is None or isinstance(value, str):
        return value
    if value == 0 and formula_index.classify_zero(parameter) != "zero":
        if formula_index.classify_zero(parameter) == "either":
            raise _AmbiguousZeroError
        return BLANK_CELL
    rows = value if isinstance(value, tuple) else ((value,),)
    layout = (formula_index.get_layouts(parameter) or {}).get((len(rows), len(rows[0])))
    if len(rows) > MAX_ROW_INDEX:
        # A whole column that has just been entered and is not yet wrapped.
        used_rows = apply_format_types(state.document, drop_trailing_blank_rows(rows), layout or ())
        return mark_trimmed(used_rows, (len(rows), len(rows[0])))
    rows = apply_format_types(state.document, rows, layout or ())
    return rows if isinstance(value, tuple) else rows[0][0]


def _read_wrapped_argument(state: DocumentState, parameter: ParameterKey, area: RangeAddress) -> Any:
    if get_transfer_mode(*parameter) == "failure":
        return find_first_error(state.document, area) or BLANK_CELL
    rows = state.range_cache.read_range(area)
    if get_transfer_mode(*parameter) == "addresses":
        is_on_other_sheet = any(
            use.area == area and use.formula.sheet != area.sheet
            for use in state.formula_index.uses.get(parameter, ())
        )
        return {
            "address": trim_to_used_area(state.document, area).format_a1(with_sheet=is_on_other_sheet),
            "contents": rows,
        }
    return rows
