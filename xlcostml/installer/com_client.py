"""Call the engine as CmlBridge.bas does, through xlwings' DLL and COM server, without Excel."""

import ctypes
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from xlcostml.hosts.excel.builder import build_engine_command
from xlcostml.hosts.excel.marshalling import ReplyStatus
from xlcostml.installer.base import InstallError

START_MODE, STOP_MODE = 1, -1


class _Variant(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_uint64), ("pointer", ctypes.c_void_p), ("record", ctypes.c_void_p))


def activate_server(dll: Path, command: str, mode: int) -> int:
    """Start or stop (`mode`) the COM server that `command` runs, and return its IDispatch address."""
    result = _Variant()
    if sys.platform != "win32":
        raise InstallError("xlwings' DLL runs only on Windows.")
    if ctypes.WinDLL(str(dll)).XLPyDLLActivateAuto(ctypes.byref(result), command.encode("mbcs"), mode):
        raise InstallError(ctypes.wstring_at(result.pointer))
    return result.pointer or 0


@contextmanager
def connect_engine(dll: Path, python: Path) -> Iterator[Callable[..., Any]]:
    """Yield a function like `xlcostml.call` that returns the engine's flat reply."""
    import pythoncom  # type: ignore[import-untyped]

    # The DLL keeps one class id for each command, and COM may still know an engine that has ended.
    command = f"{build_engine_command(python)} {uuid4()}"
    with chdir(python.parent):
        server = pythoncom.ObjectFromAddress(
            activate_server(dll, command, START_MODE), pythoncom.IID_IDispatch
        )
    call_udf = (server.GetIDsOfNames("CallUDF"), 0, pythoncom.DISPATCH_METHOD, True)
    send_request = partial(server.Invoke, *call_udf, "xlcostml.hosts.excel.server", "handle_request")

    def call(name: str, *arguments: object) -> Any:
        request = ("call", name, None, [("value", argument) for argument in arguments])
        reply = send_request(request)
        while reply[0] == ReplyStatus.PENDING:
            reply = send_request(("poll",))
        return reply

    try:
        yield call
    finally:
        activate_server(dll, command, STOP_MODE)


def check_estimate(dll: Path, python: Path) -> str:
    """Fit a known line through `dll` and `python`, and raise InstallError if the estimate is wrong."""
    # The least-squares line through these is 0.5 + 0.8 * Size.
    table = (("Cost", "Size"), (1.0, 1.0), (3.0, 2.0), (2.0, 3.0), (4.0, 4.0))
    with connect_engine(dll, python) as call:
        *_, estimate = call("CML_OLS", table, "linear", 5.0)
    if not isinstance(estimate, float) or not math.isclose(estimate, 4.5):
        raise InstallError(f"CML_OLS gave {estimate!r} where 4.5 is right.")
    return f"CML_OLS gave {estimate:g}, which is right"


if __name__ == "__main__":
    try:
        print(check_estimate(Path(sys.argv[1]), Path(sys.argv[2])))
    except Exception as error:
        sys.exit(str(error))
