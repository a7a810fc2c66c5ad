"""Runs under Wine in Excel's place: it holds xlwings' DLL and makes the Windows calls that the VBA asks for.

Each line on standard input names a function below with its arguments, and gets one line in answer.
"""

import ctypes
import json
import os
import sys
from contextlib import suppress
from pathlib import Path

import pywintypes
import variants
import win32api
import win32con
import win32event
import win32process

from xlcostml.errors import CellError
from xlcostml.functions.dispatch import FUNCTIONS, evaluate_formula
from xlcostml.installer import com_client
from xlcostml.installer.base import InstallError
from xlcostml.workbooks.templates import render_template


class Process:
    def load_library(self, path):
        self.dll = Path(path)
        return bool(ctypes.windll.kernel32.LoadLibraryW(path))

    def get_current_directory(self):
        return str(Path.cwd())

    def set_current_directory(self, path):
        return bool(ctypes.windll.kernel32.SetCurrentDirectoryW(path))

    def start_server(self, command, mode):
        """What went wrong, if anything."""
        try:
            self.server = com_client.activate_server(self.dll, command, mode)
        except InstallError as error:
            return str(error)

    def call_udf(self, module, function, arguments):
        return variants.invoke_member(self.server, "CallUDF", module, function, arguments)

    def evaluate_example(self, name):
        """What `call` gives on this same Windows Python, with no bridge between."""
        return evaluate_formula(FUNCTIONS[name].example)

    def write_template(self, name, path):
        Path(path).write_bytes(render_template(name))

    def list_engines(self):
        """The ids of the engine's processes. Nothing else on this PC runs pythonw."""
        process_ids = []
        for process_id in win32process.EnumProcesses():
            with suppress(pywintypes.error):
                handle = win32api.OpenProcess(win32con.PROCESS_ALL_ACCESS, False, process_id)
                if win32process.GetModuleFileNameEx(handle, 0).lower().endswith("pythonw.exe"):
                    process_ids.append(process_id)
        return process_ids

    def list_libraries(self, process_ids):
        """Return the paths of the DLLs and extension modules that `process_ids` have loaded."""
        return [
            win32process.GetModuleFileNameEx(handle, module)
            for handle in open_processes(process_ids)
            for module in win32process.EnumProcessModules(handle)
        ]

    def kill_engine(self):
        engines = self.list_engines()
        for handle in open_processes(engines):
            # An environment's pythonw takes the real one with it.
            with suppress(pywintypes.error):
                win32api.TerminateProcess(handle, 1)
        return bool(engines) and self.wait_for_exit(engines)

    def wait_for_exit(self, process_ids):
        waits = [win32event.WaitForSingleObject(handle, 120_000) for handle in open_processes(process_ids)]
        return win32event.WAIT_TIMEOUT not in waits


def open_processes(process_ids):
    for process_id in process_ids:
        with suppress(pywintypes.error):
            yield win32api.OpenProcess(win32con.PROCESS_ALL_ACCESS, False, process_id)


def as_json(value):
    assert isinstance(value, CellError), value
    return {"error": value.code}


if __name__ == "__main__":
    # The DLL lets the engine inherit what it can, and the engine prints a greeting.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    ctypes.windll.ole32.CoInitialize(None)
    process = Process()
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            answer = {"result": getattr(process, name)(*arguments)}
        except Exception as failure:
            answer = {"failure": repr(failure)}
        print(json.dumps(answer, default=as_json), file=answers, flush=True)
