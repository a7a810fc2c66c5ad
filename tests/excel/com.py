"""Values as COM carries them between VBA and Python, and a stand-in for xlwings' DLL."""

import traceback
from datetime import UTC
from importlib import import_module

from pyopenvba.apps.excel._calc import as_vba
from pyopenvba.interpreter._values import EMPTY, VBAArray, VBADate, VBAErrorValue, VBAInt

from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.functions.help import RECENT_ERRORS
from xlcostml.hosts.excel import server
from xlcostml.hosts.excel.engine import Engine

STOP = -1


def to_python(value):
    """What pywin32 hands the server: tuples, None for Empty, and an HRESULT for an error value."""
    if isinstance(value, VBAArray):
        items, height = [to_python(item) for item in value.items], value.bounds[0][1] - value.bounds[0][0] + 1
        return (
            tuple(items) if value.dimensions == 1 else tuple(tuple(items[i::height]) for i in range(height))
        )
    if isinstance(value, VBAInt):
        return int(value)
    if isinstance(value, VBADate):
        return value.to_datetime().replace(tzinfo=UTC)
    if isinstance(value, bool | str | float):
        return value
    if value is EMPTY:
        return None
    error = as_vba(value)
    assert isinstance(error, VBAErrorValue), f"{value!r} must not be sent to the engine"
    return error.number - 2146828288


def to_vba(value):
    """What VBA gets for a flat list."""
    if isinstance(value, list | tuple):
        return VBAArray([(0, len(value) - 1)], items=[to_vba(item) for item in value])
    assert type(value) in (int, float, bool, str), f"COM cannot carry {value!r}"
    return VBAInt(value, "Long") if type(value) is int else value


class FakeDll:
    """Runs the engine in this process. The harness takes any object with the first four methods."""

    def __init__(self):
        self.directory = "C:\\Documents"
        self.loaded = []
        # The directory and command of each start.
        self.starts = []
        # Every request but the polls, whose number depends on timing.
        self.requests = []
        self.on_request = lambda request: None
        self.start_failure = None
        self.is_running = False
        # The DLL keeps one class id for each command, and COM goes on routing it to an engine that has died.
        self.dead_commands = set()

    def load_library(self, path):
        self.loaded.append(path)
        return True

    def get_current_directory(self):
        return self.directory

    def set_current_directory(self, path):
        self.directory = path
        return True

    def start_server(self, command, mode):
        """CallUDF(module, function, arguments) as a function, or the text of what went wrong."""
        if mode == STOP:
            return self.kill_engine()
        self.starts.append((self.directory, command))
        if self.start_failure:
            return self.start_failure
        if command in self.dead_commands:
            return "Could not activate Python COM server, hr = -2147023174"
        MODEL_CACHE.clear()
        RECENT_ERRORS.clear()
        server.ENGINE = Engine()
        self.is_running = True
        return self._call_udf

    def kill_engine(self):
        self.dead_commands.update(command for _, command in self.starts)
        self.is_running = False

    def _call_udf(self, module, function, arguments):
        if not self.is_running:
            raise ConnectionError("The RPC server is unavailable.")
        if arguments[0] != "poll":
            self.requests.append(arguments)
        self.on_request(arguments)
        try:
            return getattr(import_module(module), function)(*arguments)
        except Exception as exception:
            # The DLL reverses the lines of a traceback.
            raise RuntimeError("\n".join(traceback.format_exc().splitlines()[:0:-1])) from exception
