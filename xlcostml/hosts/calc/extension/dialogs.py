"""The extension's modeless dialogs, whose layouts are in the .xdl files."""

from __future__ import annotations

from typing import Any, Callable

import unohelper
from com.sun.star.awt import XActionListener, XItemListener, XTopWindowListener

from .declarations import EXTENSION_DIRECTORY
from .office import create_service, schedule_callback


class Dialog(unohelper.Base, XActionListener, XItemListener, XTopWindowListener):
    """Displays the layout `name`.xdl with `text`. Its "close" button and its title bar both close it."""

    def __init__(self, name: str, text: str) -> None:
        self.is_open = True
        self._actions: dict[str, Callable[[], None]] = {}
        self._window = create_service("awt.DialogProvider").createDialog(
            (EXTENSION_DIRECTORY / f"{name}.xdl").as_uri()
        )
        self._window.addTopWindowListener(self)
        self.add_handler("close", self.close)
        self.set_text(text)
        self._window.setVisible(True)

    def get_control(self, name: str) -> Any:
        """Return the control whose id is `name`."""
        return self._window.getControl(name)

    def set_title(self, title: str) -> None:
        """Display `title` in the title bar."""
        self._window.setTitle(title)

    def set_text(self, text: str) -> None:
        """Display `text` in the dialog's "text" control."""
        self.get_control("text").setText(text)

    def add_handler(self, name: str, action: Callable[[], None]) -> None:
        """Call `action` when the button `name` is pressed, or the selection of the list `name` changes."""
        self._actions[name] = action
        control = self.get_control(name)
        if hasattr(control, "getSelectedItemPos"):
            control.addItemListener(self)
        else:
            control.addActionListener(self)

    def close(self) -> None:
        """Dispose of the window if it is still open."""
        if self.is_open:
            self.is_open = False
            self._window.dispose()

    def actionPerformed(self, event: Any) -> None:
        # A window cannot be disposed of inside its own event handler.
        action = self._actions[event.Source.getModel().Name]
        schedule_callback(lambda: action() if self.is_open else None)

    itemStateChanged = actionPerformed

    def windowClosing(self, _: Any) -> None:
        schedule_callback(self.close)

    def _ignore_event(self, _: Any) -> None:
        pass

    windowOpened = windowClosed = windowMinimized = windowNormalized = _ignore_event
    windowActivated = windowDeactivated = disposing = _ignore_event


def show_message(text: str) -> None:
    """Display `text` in a message dialog."""
    Dialog("message", text)
