"""The entry point that the add-in's VBA calls through xlwings' COM server."""

import os
import sys
from pathlib import Path
from typing import Any

import xlwings

from xlcostml.hosts.excel.engine import Engine


def _find_temporary_root() -> Path | None:
    """Return a fallback for TEMP if the DLL's ANSI copy of the environment has corrupted its path."""
    if sys.platform == "win32" and not Path(os.environ.get("TEMP", "?")).is_dir():
        from win32com.shell import shell, shellcon

        return Path(shell.SHGetFolderPath(0, shellcon.CSIDL_LOCAL_APPDATA, None, 0), "Temp")
    return None


ENGINE = Engine(_find_temporary_root())


# Without "raw", xlwings would turn error cells into blanks.
@xlwings.func
@xlwings.arg("request", "raw")
@xlwings.ret("raw")
def handle_request(*request: Any) -> list[Any]:
    """Return the packed reply to `request`: a request name followed by its arguments."""
    return ENGINE.handle_request(*request)
