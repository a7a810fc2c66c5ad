"""Opt-in logging of unexpected exceptions to the file that `XLCOSTML_LOG` names.

The log holds no cell values. An exception's message can quote one, so only exception types and stack frames
are written. This module imports only the standard library.
"""

import os
import platform
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from xlcostml.version import __version__

LOG_PATH_VARIABLE = "XLCOSTML_LOG"
BUG_REPORT_HINT = f"Please report it. Set {LOG_PATH_VARIABLE} to a file path to log the traceback."


def log_exception(operation: str, exception: BaseException) -> None:
    """Append the type and stack frames of `exception` to the log file, if `XLCOSTML_LOG` names one.

    `operation` says what failed, such as a function name, and must not contain user data. An unwritable log
    file is ignored, so that logging never replaces the original failure.
    """
    log_path = os.environ.get(LOG_PATH_VARIABLE)
    if not log_path:
        return
    timestamp = datetime.now().astimezone().isoformat(timespec="seconds")
    header = (
        f"{timestamp} {operation} failed (xlcostml {__version__}, Python {platform.python_version()}, "
        f"{sys.platform}, process {os.getpid()})\n"
    )
    record = "".join([header, *_format_exception(exception, set()), "\n"])
    # One unbuffered append keeps the records of concurrent threads and processes apart.
    with suppress(OSError), Path(log_path).open("ab", buffering=0) as log_file:
        log_file.write(record.encode(errors="backslashreplace"))


def report_internal_error(operation: str, exception: BaseException) -> str:
    """Log the unexpected `exception`, and return the message that tells the user that `operation` failed."""
    log_exception(operation, exception)
    return (
        f"{operation} failed with an internal error ({type(exception).__name__}: {exception}). "
        f"{BUG_REPORT_HINT}"
    )


def _format_exception(exception: BaseException, visited_ids: set[int]) -> Iterator[str]:
    """Yield the lines for `exception`, its causes and its group members, without their messages."""
    if id(exception) in visited_ids:
        return
    visited_ids.add(id(exception))
    if (cause := exception.__cause__ or exception.__context__) is not None:
        yield from _format_exception(cause, visited_ids)
    yield "Traceback (most recent call last):\n"
    yield from traceback.format_tb(exception.__traceback__)
    yield f"{type(exception).__module__}.{type(exception).__qualname__}\n".removeprefix("builtins.")
    if isinstance(exception, BaseExceptionGroup):
        for member in exception.exceptions:
            yield from _format_exception(member, visited_ids)
