"""The UNO service for the Cost ML menu, whose commands are listed in Addons.xcu."""

from __future__ import annotations

import base64
from typing import Any, Sequence

import uno
import unohelper
from com.sun.star.beans import PropertyValue
from com.sun.star.task import XJobExecutor

from .declarations import get_command
from .dialogs import Dialog, show_message
from .engine_client import EngineUnavailableError
from .error_tracing import call_engine, find_first_error
from .office import ENGINE, create_service, schedule_callback
from .reading import RangeTooLargeError, read_formatting, read_range, trim_to_used_area
from .references import get_range_address, resolve_reference
from .sheet_writing import SheetWriteError, insert_sheet, resize_results
from .values import BLANK_CELL, is_error, make_error

POLL_INTERVAL_SECONDS = 0.1
# The number of text fields in columns.xdl.
MAX_PROMPT_COUNT = 5


class MenuService(unohelper.Base, XJobExecutor):
    """Executes menu commands on the current document."""

    def __init__(self, _: Any) -> None:
        pass

    def trigger(self, command: str) -> None:
        """Execute `command`, a key of the builder's `EXTENSION_COMMANDS` or of `MENU_COMMANDS`."""
        try:
            _run_command(create_service("frame.Desktop").getCurrentComponent(), command)
        except (RangeTooLargeError, SheetWriteError) as error:
            show_message(str(error))
        finally:
            ENGINE.reset_failure_state()


def _run_command(document: Any, command: str) -> None:
    selection = document.getCurrentSelection()
    if command == "resize_all":
        resize_results(document)
    elif command not in ("explain", "resize") and get_command(command)["selection_mode"] == "none":
        _monitor_job(document, _send_request("start", command))
    elif not hasattr(selection, "getRangeAddress"):
        show_message("Select one cell, or one contiguous range, first.")
    elif command == "explain":
        error = find_first_error(document, get_range_address(selection))
        show_message(call_engine("CML_WHY", [error or BLANK_CELL]))
    elif command == "resize":
        resize_results(document, get_range_address(selection))
    else:
        mode = get_command(command)["selection_mode"]
        table = _SelectedTable(document, selection, command)
        if mode == "cell":
            _monitor_job(document, table.send_request("start"))
            return
        preview = table.send_request("preview")
        if is_error(preview):
            show_message(preview["reason"])
        else:
            (_ColumnsDialog if mode == "columns" else _ConfirmationDialog)(table, preview)


class _SelectedTable:
    """The cells of `selection` for `command`. One cell expands to its region, unless the mode is "cell"."""

    def __init__(self, document: Any, selection: Any, command: str) -> None:
        self.document, self.command, mode = document, command, get_command(command)["selection_mode"]
        if get_range_address(selection).cell_count == 1 and mode != "cell":
            selection = selection.getSpreadsheet().createCursorByRange(selection)
            selection.collapseToCurrentRegion()
        self._area = trim_to_used_area(document, get_range_address(selection))
        self._cells = read_range(document, self._area)
        if mode != "columns" and _send_request("has_uncached_models", self._cells) is True:
            document.calculateAll()
            self._cells = read_range(document, self._area)
        self._formatting = read_formatting(document, self._area)

    def send_request(
        self, request: str, choices: tuple[str, str] = ("", ""), answers: Sequence[Any] = ()
    ) -> Any:
        """Send `request` with the fields of a `Selection`. `choices` are its cost and drivers."""
        address = self._area.format_a1("$", with_sheet=True)
        return _send_request(
            request, self.command, self._cells, address, *choices, self._formatting, *answers
        )

    def read_answer(self, text: str) -> Any:
        """Return the cells that `text` addresses or names, or else `text`."""
        target = resolve_reference(
            self.document, self._area.sheet, text.strip().lstrip("=").replace("!", ".")
        )
        if not (target and target.area and self.document.getSheets().hasByName(target.area.sheet)):
            return text
        return read_range(self.document, trim_to_used_area(self.document, target.area))


class _ConfirmationDialog:
    """Shows `preview` of `table` with a text field for each prompt, and starts the table's command."""

    def __init__(self, table: _SelectedTable, preview: dict[str, Any]) -> None:
        self._table, command = table, get_command(table.command)
        self._prompts = _send_request("prompts", table.command)
        self._dialog = Dialog(command["selection_mode"], preview["text"])
        self._dialog.set_title(command["title"])
        self._dialog.get_control("start").setLabel(command["button_label"])
        for index in range(MAX_PROMPT_COUNT):
            label, field = (self._dialog.get_control(f"{kind}{index}") for kind in ("label", "input"))
            if index < len(self._prompts):
                label.setText(self._prompts[index]["label"])
            elif field:
                field.setVisible(False)
        self._dialog.add_handler("refresh", self._refresh_preview)
        self._dialog.add_handler("start", self._start_command)

    def _get_choices(self) -> tuple[str, str]:
        return "", ""

    def _send_inputs(self, request: str) -> Any:
        texts = (self._dialog.get_control(f"input{index}").getText() for index in range(len(self._prompts)))
        try:
            answers = [
                self._table.read_answer(text) if self._prompts[index]["accepts_range"] else text
                for index, text in enumerate(texts)
            ]
        except RangeTooLargeError as error:
            return make_error("#VALUE!", str(error))
        return self._table.send_request(request, self._get_choices(), answers)

    def _refresh_preview(self) -> None:
        self._validate_inputs()

    def _validate_inputs(self) -> bool:
        """Show how the current inputs are read, and return whether they are valid."""
        preview = self._send_inputs("preview")
        self._dialog.set_text(preview.get("text") or preview["reason"])
        return bool(preview.get("is_valid"))

    def _start_command(self) -> None:
        if self._validate_inputs():
            job_id = self._send_inputs("start")
            self._dialog.close()
            _monitor_job(self._table.document, job_id)


class _ColumnsDialog(_ConfirmationDialog):
    """Also lets the user choose the cost column and the drivers."""

    def __init__(self, table: _SelectedTable, preview: dict[str, Any]) -> None:
        super().__init__(table, preview)
        self._cost_list, self._driver_list = map(self._dialog.get_control, ("cost", "drivers"))
        for list_box in (self._cost_list, self._driver_list):
            list_box.addItems(tuple(preview["headers"]), 0)
        self._show_preview(preview)
        self._dialog.add_handler(
            "cost", lambda: self._show_preview(table.send_request("preview", (self._get_choices()[0], "")))
        )
        self._dialog.add_handler("drivers", self._refresh_preview)

    def _get_choices(self) -> tuple[str, str]:
        """Return the selected cost column and drivers as 1-based column numbers."""
        cost_index = self._cost_list.getSelectedItemPos()
        drivers = ", ".join(
            str(index + 1) for index in self._driver_list.getSelectedItemsPos() if index != cost_index
        )
        return str(cost_index + 1) if cost_index >= 0 else "", drivers or "none"

    def _show_preview(self, preview: dict[str, Any]) -> None:
        self._dialog.set_text(preview.get("text") or preview["reason"])
        if preview.get("is_valid"):
            for list_box, numbers in (
                (self._cost_list, preview["cost"]),
                (self._driver_list, preview["drivers"]),
            ):
                selected_indexes = tuple(
                    int(number) - 1 for number in numbers.split(",") if number.strip().isdigit()
                )
                uno.invoke(
                    list_box.getModel(),
                    "setPropertyValue",
                    ("SelectedItems", uno.Any("[]short", selected_indexes)),
                )


def _send_request(command: str, *arguments: Any) -> Any:
    try:
        return ENGINE.send_request(command, *arguments)
    except EngineUnavailableError as error:
        ENGINE.reset_failure_state()
        return make_error("#N/A", str(error))


def _monitor_job(document: Any, job_id: Any) -> None:
    """Display the progress of `job_id`, then open its workbook or insert its sheet in `document`.

    Closing the dialog cancels the job.
    """
    if is_error(job_id):
        show_message(job_id["reason"])
        return
    dialog = Dialog("progress", "Starting...")

    def poll_job() -> None:
        reply = _send_request("poll" if dialog.is_open else "cancel", job_id)
        if not dialog.is_open:
            return
        if "status" in reply:
            dialog.set_text(reply["status"])
            schedule_callback(poll_job, POLL_INTERVAL_SECONDS)
            return
        dialog.close()
        if is_error(reply):
            show_message(reply["reason"])
        elif "sheet" in reply:
            try:
                insert_sheet(document, reply["sheet"])
            except SheetWriteError as error:
                show_message(str(error))
        else:
            _open_workbook(base64.b64decode(reply["workbook"]))

    schedule_callback(poll_job)


def _open_workbook(workbook: bytes) -> None:
    """Open `workbook` from memory as a new document, so that nothing is written to disk."""
    stream = create_service("io.SequenceInputStream")
    stream.initialize((uno.ByteSequence(workbook),))
    settings = {"InputStream": stream, "FilterName": "Calc MS Excel 2007 XML", "AsTemplate": True}
    properties = tuple(PropertyValue(Name=name, Value=value) for name, value in settings.items())
    create_service("frame.Desktop").loadComponentFromURL("private:stream", "_blank", 0, properties)
