"""Access to LibreOffice's services and main thread, and the shared engine client."""

from __future__ import annotations

import threading
import traceback
from typing import Any, Callable

import uno
import unohelper
from com.sun.star.awt import XCallback

from .declarations import get_engine_command
from .engine_client import EngineClient

ENGINE = EngineClient(get_engine_command())


def create_service(name: str) -> Any:
    """Instantiate the UNO service `com.sun.star.<name>`."""
    context = uno.getComponentContext()
    return context.getServiceManager().createInstanceWithContext(f"com.sun.star.{name}", context)


def is_spreadsheet(document: Any) -> bool:
    """Return whether `document` is a Calc document."""
    return hasattr(document, "getSheets")


def schedule_callback(action: Callable[[], None], delay_seconds: float = 0.0) -> None:
    """Queue `action` on LibreOffice's main thread after `delay_seconds`."""
    if delay_seconds:
        timer = threading.Timer(delay_seconds, schedule_callback, (action,))
        timer.daemon = True
        timer.start()
    else:
        create_service("awt.AsyncCallback").addCallback(_Callback(action), None)


class _Callback(unohelper.Base, XCallback):
    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def notify(self, _: Any) -> None:
        try:
            self._action()
        except Exception:
            # An exception that reached the event loop would terminate LibreOffice.
            traceback.print_exc()
