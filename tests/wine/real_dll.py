"""xlwings' real DLL and COM server, for the Excel harness. They are reached through excel_process.py."""

import json
import subprocess
import threading
from functools import partial
from pathlib import Path

from tests.wine.windows import TIMEOUT_SECONDS
from xlcostml.errors import CellError

STOP = -1


class RealDll:
    def __init__(self, windows):
        self._windows = windows
        self._process = windows.launch_process(
            *(windows.environment / "Scripts/python.exe", "-B", Path(__file__).with_name("excel_process.py")),
            **dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE),
        )
        self.requests = []
        self._stderr_lines = []
        threading.Thread(target=self._stderr_lines.extend, args=(self._process.stderr,), daemon=True).start()
        self.load_library = partial(self.send_request, "load_library")
        self.get_current_directory = partial(self.send_request, "get_current_directory")
        self.set_current_directory = partial(self.send_request, "set_current_directory")

    def start_server(self, command, mode):
        if failure := self.send_request("start_server", command, mode):
            print(f"start_server({command!r}, {mode}) failed: {failure}", *self._stderr_lines[-20:])
        return failure or (None if mode == STOP else self._call_udf)

    def send_request(self, *request):
        self._process.stdin.write(json.dumps(request, default=lambda date: {"date": date.isoformat()}) + "\n")
        self._process.stdin.flush()
        watchdog = threading.Timer(TIMEOUT_SECONDS, self._process.kill)
        watchdog.start()
        try:
            line = self._process.stdout.readline()
        finally:
            watchdog.cancel()
        assert line, "".join(self._stderr_lines)
        response = json.loads(
            line, object_hook=lambda item: CellError(item["error"]) if "error" in item else item
        )
        if "failure" in response:
            # The VBA turns this into #VALUE!, so pytest's captured output must keep the cause.
            print(f"{request[0]} failed: {response['failure']}", *self._stderr_lines[-20:])
            raise ConnectionError(response["failure"])
        return response["result"]

    def close(self):
        """As when the user quits Excel."""
        self._process.stdin.close()
        self._process.wait(TIMEOUT_SECONDS)

    def _call_udf(self, module, function, arguments):
        if arguments[0] != "poll":
            self.requests.append(arguments)
        reply = self.send_request("call_udf", module, function, arguments)
        # The harness opens the engine's files from outside Wine.
        if arguments[0] in ("workbook", "scratch") and reply[0] == 0:
            reply[-1] = str(self._windows.to_local_path(reply[-1]))
        return reply
