"""The UNO service that receives the document events listed in Jobs.xcu."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import uno
import unohelper
from com.sun.star.task import XJob

from .document_state import get_document_state
from .office import is_spreadsheet, schedule_callback
from .saved_files import read_spill_addresses, restore_names
from .sheet_writing import resize_spills

EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xltx", ".xltm")


class DocumentEventService(unohelper.Base, XJob):
    """Updates a document's formulas when it is opened, saved or closed."""

    def __init__(self, _: Any) -> None:
        pass

    def execute(self, groups: Any) -> None:
        """Handle the event described by the "Environment" entry of `groups`."""
        environment = {
            entry.Name: entry.Value
            for group in groups
            if group.Name == "Environment"
            for entry in group.Value
        }
        event, document = environment.get("EventName"), environment.get("Model")
        if event == "OnCloseApp":
            restore_names()
        elif not is_spreadsheet(document):
            return
        elif event == "OnUnload":
            # Calc releases its file lock just after this event.
            if not restore_names():
                schedule_callback(_retry_pending_files, 1.0)
        elif event in ("OnSaveDone", "OnSaveAsDone"):
            _handle_save(document)
        elif event in ("OnSave", "OnSaveAs", "OnCopyTo"):
            get_document_state(document).run_pending_update()
        else:
            _handle_open(document)


def _get_excel_path(document: Any) -> Path | None:
    url = document.getURL()
    is_excel_file = url.startswith("file:") and url.lower().endswith(EXCEL_SUFFIXES)
    return Path(uno.fileUrlToSystemPath(url)) if is_excel_file else None


def _handle_open(document: Any) -> None:
    get_document_state(document).handle_open()
    if (path := _get_excel_path(document)) and (addresses := read_spill_addresses(path)):
        resize_spills(document, addresses)


def _handle_save(document: Any) -> None:
    if path := _get_excel_path(document):
        restore_names(path)


def _retry_pending_files() -> None:
    restore_names()
