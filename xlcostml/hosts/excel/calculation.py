"""Handles function calls from Excel cells, and propagates error reasons between cells."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from xlcostml.errors import CellError, ModelCacheMissError
from xlcostml.functions.dispatch import FUNCTIONS, call
from xlcostml.hosts.excel import marshalling
from xlcostml.hosts.excel.error_reasons import CellAddress, ErrorReasonCache, Result
from xlcostml.hosts.ranges import TrimmedRange, unwrap_ranges
from xlcostml.tables.types import Cell, Value

# Errors that Excel itself generates, for which no function has recorded a reason.
EXCEL_ERROR_REASONS = {
    "#SPILL!": "The result needs more cells than are free. Clear the cells below and to the right of the "
    "formula, and keep it outside any Excel table.",
    "#NAME?": "Excel does not recognize a name in that formula. Check its spelling, and put text such as "
    '"power" in quotes.',
}


class CellCallHandler:
    """Evaluates the calls from cells, and records their errors for CML_WHY."""

    def __init__(self) -> None:
        self._reasons = ErrorReasonCache()
        self._latest_error: tuple[CellAddress | None, str, CellError] | None = None
        # For each calling cell and function, the inputs that have requested a recalculation and still fail.
        self._requested_inputs: dict[tuple[CellAddress | None, str], set[int]] = {}

    def handle_call(self, name: str, packed_caller: Any, packed_arguments: Any) -> list[Any]:
        """Evaluate function `name` on `packed_arguments` for the cell `packed_caller`; return the reply."""
        caller = marshalling.unpack_address(packed_caller)
        try:
            arguments = list(map(marshalling.unpack_argument, packed_arguments or ()))
        except CellError as error:
            self._record_result(caller, name, error.copy())
            return marshalling.pack_reply(error)
        is_explain_call = any(argument.transfer_mode == "failure" for argument in FUNCTIONS[name].arguments)
        values = [self._attach_reasons(argument, caller, name, is_explain_call) for argument in arguments]
        result = call(name, *unwrap_ranges(name, values))
        self._record_result(caller, name, result)
        first_value, origin = (values[0], arguments[0].origin) if values else (None, None)
        lacks_reason = is_explain_call and isinstance(first_value, CellError) and not first_value.reason
        is_recoverable = ModelCacheMissError in map(type, _iter_cells(result)) or (
            lacks_reason and origin is not None
        )
        return marshalling.pack_reply(
            result, self._get_reply_status((caller, name), arguments, is_recoverable)
        )

    def _get_reply_status(
        self,
        formula: tuple[CellAddress | None, str],
        arguments: Sequence[marshalling.UnpackedArgument],
        is_recoverable: bool,
    ) -> marshalling.ReplyStatus:
        """Request one recalculation per `formula` and `arguments`, so that a pasted label cannot loop."""
        if not is_recoverable and formula not in self._requested_inputs:
            return marshalling.ReplyStatus.DONE
        requested_inputs = self._requested_inputs.setdefault(formula, set())
        # A model's label may be any text cell of any argument.
        texts = (cell for argument in arguments for cell in _iter_cells(argument.value) if type(cell) is str)
        inputs = hash((*(argument.origin for argument in arguments), *texts))
        if is_recoverable and inputs not in requested_inputs:
            requested_inputs.add(inputs)
            return marshalling.ReplyStatus.NEEDS_RECALCULATION
        if not is_recoverable:
            requested_inputs.discard(inputs)
            if not requested_inputs:
                del self._requested_inputs[formula]
        return marshalling.ReplyStatus.DONE

    def _record_result(self, caller: CellAddress | None, name: str, result: Result) -> None:
        if isinstance(result, CellError):
            self._latest_error = caller, name, result
        if caller is not None:
            self._reasons.record_result(caller, result)

    def _attach_reasons(
        self,
        argument: marshalling.UnpackedArgument,
        caller: CellAddress | None,
        name: str,
        is_explain_call: bool,
    ) -> Value | TrimmedRange:
        """Return the value of `argument`, with the recorded reason attached if it is an error."""
        value, origin = argument.value, argument.origin
        if is_explain_call and isinstance(value, list):
            for row_offset, row in enumerate(value):
                for column_offset, cell in enumerate(row):
                    if isinstance(cell, CellError):
                        address = origin and CellAddress(
                            origin.sheet, origin.row + row_offset, origin.column + column_offset
                        )
                        return self._attach_reason(cell, address, is_explain_call)
        if isinstance(value, list) and any(argument.omitted_shape):
            return TrimmedRange(value, *argument.omitted_shape)
        if not isinstance(value, CellError):
            return value
        if not argument.is_reference and self._latest_error:
            # A call nested in this formula has just failed.
            address, inner_name, error = self._latest_error
            if address == caller and inner_name != name and error.code == value.code:
                return error
        return self._attach_reason(value, origin, is_explain_call)

    def _attach_reason(
        self, cell_error: CellError, address: CellAddress | None, is_explain_call: bool
    ) -> Cell:
        resolved_error = cell_error if address is None else self._reasons.attach_reason(address, cell_error)
        if is_explain_call and not resolved_error.reason and cell_error.code in EXCEL_ERROR_REASONS:
            return CellError(cell_error.code, EXCEL_ERROR_REASONS[cell_error.code])
        return resolved_error


def _iter_cells(value: Value) -> Iterator[Cell]:
    return chain.from_iterable(value if isinstance(value, list) else [[value]])  # type: ignore[list-item]
