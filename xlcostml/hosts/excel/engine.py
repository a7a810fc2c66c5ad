"""Dispatches the requests from the add-in's VBA. No request takes a path or names code to run."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import astuple
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from xlcostml.errors import CellError, InputError
from xlcostml.fitting.values import as_rows
from xlcostml.functions.formulas import Call
from xlcostml.hosts.excel import marshalling
from xlcostml.hosts.excel.calculation import CellCallHandler
from xlcostml.hosts.excel.call_thread import CallThread
from xlcostml.hosts.jobs import Job, JobRegistry
from xlcostml.hosts.prompts import collect_inputs, list_prompts
from xlcostml.hosts.selection import Selection
from xlcostml.logs import report_internal_error
from xlcostml.tables.types import Cell, Rows, Value

if TYPE_CHECKING:
    from xlcostml.workbooks.live.sheet import LiveSheet

# Excel does not process Esc while it waits for a reply.
POLL_INTERVAL_SECONDS = 0.1
MAX_DELETE_ATTEMPTS = 20
DELETE_RETRY_SECONDS = 0.1


class Engine:
    """Serves one Excel process. It has at most one job, and one directory under `temporary_root`."""

    def __init__(self, temporary_root: Path | None = None) -> None:
        self._temporary_root = temporary_root
        self._call_handler = CellCallHandler()
        self._call_thread = CallThread()
        self._jobs: JobRegistry[Any] = JobRegistry()
        self._job_id = ""
        self._title = ""
        self._directory: TemporaryDirectory[str] | None = None

    @cached_property
    def _handlers(self) -> dict[str, Callable[..., Value]]:
        # Imported on first use, so that the first formula does not load the workbook builders.
        from xlcostml.hosts import commands

        return {
            "prompts": lambda action, method: list(list_prompts(action, method)) or None,
            "propose": lambda action, packed, method: [
                astuple(commands.preview_command(action, method, _unpack_selection(packed, action, method)))
            ],
            "has_uncached_models": lambda cells: commands.has_uncached_models(_unpack_cells(cells)),
            "compare": lambda packed, _: self._start_job(
                commands.start_report(_unpack_selection(packed, "compare")), "Cost report"
            ),
            "fit": lambda packed, method: self._start_job(
                commands.start_fit(_unpack_selection(packed, "fit", method), method), "Cost report"
            ),
            "check": lambda packed, _: self._start_job(
                commands.start_check_sheet(_unpack_selection(packed, "check"))
            ),
            "rollup": lambda packed, _: self._start_job(
                commands.start_rollup_report(_unpack_selection(packed, "rollup")), "Risk roll-up"
            ),
            "cer": lambda cells, address: self._start_job(
                commands.start_cer_sheet(Selection(_unpack_cells(cells), address)), "CER"
            ),
            "is_workbook": lambda: isinstance(self._jobs.get_job(self._job_id).get_result(), bytes),
            "template": lambda name: self._start_job(commands.start_template(name), name),
            "help": lambda: self._start_job(commands.start_help_sheet()),
            "wait": lambda: self._jobs.poll_status(self._job_id, POLL_INTERVAL_SECONDS),
            "workbook": self._write_workbook,
            "sheet": lambda: list(_iter_sheet_instructions(self._jobs.pop_result(self._job_id))),
            "scratch": lambda: str(self._get_temporary_path("Cost ML draft")),
            "end": self._end_job,
        }

    def handle_request(self, request: str, *arguments: Any) -> list[Any]:
        """Execute `request` with `arguments`. Never raises: the VBA treats an exception as a dead engine."""
        try:
            if request == "call":
                self._call_thread.start_call(partial(self._call_handler.handle_call, *arguments))
            if request in ("call", "poll"):
                return self._call_thread.poll_reply(POLL_INTERVAL_SECONDS)
            return marshalling.pack_reply(self._handlers[request](*arguments))
        except CellError as error:
            return marshalling.pack_reply(error.reason, marshalling.ReplyStatus.FAILED)
        except Exception as exception:
            reason = report_internal_error(f"The {request} request", exception)
            return marshalling.pack_reply(reason, marshalling.ReplyStatus.FAILED)

    def _start_job(self, job: Job[Any], title: str = "") -> str:
        self._end_job()
        self._job_id, self._title = self._jobs.add_job(job), title
        return job.status

    def _write_workbook(self) -> str:
        path = self._get_temporary_path(f"{self._title}.xlsx")
        path.write_bytes(self._jobs.pop_result(self._job_id))
        return str(path)

    def _get_temporary_path(self, name: str) -> Path:
        if self._temporary_root:
            self._temporary_root.mkdir(exist_ok=True)
        self._directory = self._directory or TemporaryDirectory(prefix="xlcostml-", dir=self._temporary_root)
        return Path(self._directory.name, name)

    def _end_job(self) -> None:
        self._jobs.cancel_job(self._job_id)
        directory, self._directory = self._directory, None
        if directory is not None:
            _delete_directory(directory)


def _delete_directory(directory: TemporaryDirectory[str]) -> None:
    """Delete `directory`, retrying because a virus scanner may briefly lock a new file."""
    for _ in range(MAX_DELETE_ATTEMPTS):
        with suppress(OSError):
            return directory.cleanup()
        time.sleep(DELETE_RETRY_SECONDS)
    raise InputError(
        f"Cannot delete {directory.name}, which is in use and contains your data. Please delete it."
    )


def _unpack_cells(packed: tuple[Any, ...]) -> Rows:
    return as_rows(marshalling.unpack_argument(packed).value, "The selection")


def _unpack_selection(packed: tuple[Any, ...], action: str, method_name: str = "") -> Selection:
    """Convert the request that ConfirmSelection in CmlSelection.bas builds for the command `action`."""
    cells, address, cost, drivers, formatting, answers = packed
    values = [marshalling.unpack_argument(answer).value if answer else None for answer in answers or ()]
    inputs = collect_inputs(list_prompts(action, method_name), values)
    return Selection(
        _unpack_cells(cells), address, cost, drivers, marshalling.unpack_formatting(*formatting), inputs
    )


def _iter_sheet_instructions(sheet: "LiveSheet") -> Iterator[tuple[Cell, ...]]:
    """Yield the instruction rows for `sheet` that WriteLiveSheet in CmlJobs.bas executes."""
    yield "name", 1, 1, 1, 1, sheet.name
    for column, width in sheet.column_widths.items():
        yield "width", 1, column + 1, 1, 1, width
    for block in sheet.blocks:
        top, left, content = block.row_index + 1, block.column_index + 1, block.content
        extent = top, left, block.row_count, block.column_count
        yield (
            ("formula", *extent, content.formula)
            if isinstance(content, Call)
            else ("value", *extent, content)
        )
        yield "style", *extent, block.style
        for column, number_format in block.number_formats.items():
            yield "format", top, left + column, block.row_count, 1, number_format
            if block.style == "table":
                yield "style", top, left + column, block.row_count, 1, "numbers"
