"""Decodes the extension's JSON requests, dispatches them and encodes the replies.

The menu commands are imported on first use, so that the first formula does not load the workbook builders.
"""

import base64
import json
from collections.abc import Callable
from dataclasses import asdict
from datetime import date, datetime, time, timedelta
from typing import Any

from xlcostml.errors import CellError, ModelCacheMissError
from xlcostml.functions.dispatch import call
from xlcostml.hosts.addresses import resolve_addresses
from xlcostml.hosts.jobs import JobRegistry
from xlcostml.hosts.prompts import collect_inputs, list_prompts
from xlcostml.hosts.ranges import TrimmedRange, unwrap_ranges
from xlcostml.hosts.selection import Selection
from xlcostml.tables.parsing.dates import date_to_serial, serial_to_date
from xlcostml.tables.types import Cell, Rows, Value
from xlcostml.workbooks.reading.cell_range import CellRange
from xlcostml.workbooks.reading.formatting import SheetFormatting

MAX_DATE_SERIAL = 2_958_465


class RequestHandler:
    """Holds the state of one engine process: its cached ranges and its jobs."""

    def __init__(self) -> None:
        self._cached_ranges: dict[int, Value] = {}
        self._jobs: JobRegistry[Any] = JobRegistry()
        self._commands: dict[str, Callable[..., Any]] = {
            "call": _call_function,
            "prompts": lambda name: [prompt._asdict() for prompt in list_prompts(*name.split("="))],
            "has_uncached_models": _has_uncached_models,
            "preview": _preview_selection,
            "start": self._start_job,
            "poll": self._poll_job,
            "cancel": self._jobs.cancel_job,
        }

    def handle_request(self, line: bytes) -> bytes:
        """Execute the JSON request in `line`, `[command, *arguments]`, and return the reply line."""
        command, *arguments = json.loads(line, object_hook=self._decode_object)
        try:
            reply = self._commands[command](*map(_restore_blanks, arguments))
        except CellError as error:
            reply = _encode_cell(error)
        return json.dumps([reply]).encode() + b"\n"

    def _decode_object(self, item: dict[str, Any]) -> Any:
        """Decode a JSON object; `extension/values.py` lists the types."""
        if "cache_key" in item:
            if "rows" in item:
                self._cached_ranges[item["cache_key"]] = tuple(_restore_blanks(item["rows"]))
            return self._cached_ranges[item["cache_key"]]
        if "trimmed" in item:
            return TrimmedRange(_restore_blanks(item["trimmed"]), *item["omitted_shape"])
        if "address" in item:
            return resolve_addresses(item["address"], item["contents"])
        if "number_formats" in item:
            number_formats = [(CellRange(*bounds), code) for bounds, code in item["number_formats"]]
            return SheetFormatting(
                frozenset(item["hidden_rows"]), frozenset(item["hidden_columns"]), number_formats
            )
        if "serial" in item:
            return _decode_date(item["serial"])
        return item["boolean"] if "boolean" in item else CellError(item["error"], item["reason"])

    def _start_job(self, command_name: str, *selection_fields: Any) -> str:
        from xlcostml.hosts.calc.menu_commands import MENU_COMMANDS

        arguments = [_build_selection(command_name, *selection_fields)] if selection_fields else []
        return self._jobs.add_job(MENU_COMMANDS[command_name].start_job(*arguments))

    def _poll_job(self, job_id: str) -> dict[str, Any]:
        from xlcostml.hosts.calc.sheet_encoding import encode_sheet

        if status := self._jobs.poll_status(job_id):
            return {"status": status}
        result = self._jobs.pop_result(job_id)
        if not isinstance(result, bytes):
            return {"sheet": encode_sheet(result)}
        return {"workbook": base64.b64encode(result).decode()}


def _call_function(name: str, *arguments: Value | TrimmedRange) -> Any:
    result = call(name, *unwrap_ranges(name, arguments))
    if not isinstance(result, list):
        return _encode_cell(result)
    return [[cell if type(cell) is float else _encode_cell(cell) for cell in row] for row in result]


def _has_uncached_models(cells: Rows) -> bool:
    from xlcostml.hosts.commands import has_uncached_models

    return has_uncached_models(cells)


def _build_selection(
    command_name: str,
    cells: Rows,
    address: str,
    cost: str,
    drivers: str,
    formatting: SheetFormatting,
    *answers: Value,
) -> Selection:
    inputs = collect_inputs(list_prompts(*command_name.split("=")), answers)
    return Selection(cells, address, cost, drivers, formatting, inputs)


def _preview_selection(command_name: str, *selection_fields: Any) -> dict[str, Any]:
    from xlcostml.hosts.commands import preview_command

    selection = _build_selection(command_name, *selection_fields)
    action, _, method_name = command_name.partition("=")
    preview = preview_command(action, method_name, selection)
    return asdict(preview) | {"headers": selection.read_headers() if preview.columns else ()}


def _restore_blanks(argument: Any) -> Any:
    """Replace Calc's "" for a blank cell with None. Cached ranges (tuples) are already converted."""
    if not isinstance(argument, list):
        return argument
    return [[None if cell == "" else cell for cell in row] if "" in row else row for row in argument]


def _decode_date(serial: float) -> Cell:
    if not 0 <= serial < MAX_DATE_SERIAL:
        return serial
    return (
        datetime.combine(serial_to_date(serial // 1), time()) + timedelta(serial % 1)
        if serial % 1
        else serial_to_date(serial)
    )


def _encode_cell(cell: Cell) -> float | str | dict[str, Any]:
    """Convert `cell` to a type that a Calc cell can hold: a number, text or an error."""
    if isinstance(cell, CellError):
        return {
            "error": cell.code,
            "reason": cell.reason,
            "is_cache_miss": isinstance(cell, ModelCacheMissError),
        }
    if isinstance(cell, date):
        return date_to_serial(cell)
    return cell if isinstance(cell, str) else "" if cell is None else float(cell)
