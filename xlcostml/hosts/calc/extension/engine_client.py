"""Starts the engine process and exchanges JSON lines with it over pipes.

While it computes, the engine sends an empty line every second as a heartbeat. A missing heartbeat identifies
a hung engine, independently of the duration of the request.
"""

from __future__ import annotations

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any, Sequence

from .values import TrimmedRows

HEARTBEAT_TIMEOUT_SECONDS = 20.0
# Calc is blocked while a formula computes. Menu commands run as jobs, which have no timeout.
REQUEST_TIMEOUT_SECONDS = 600.0
# The engine caches recently used large ranges, so that a filled-down formula sends its table once.
MAX_CACHED_RANGES = 6
MIN_CACHED_CELL_COUNT = 40
CREATE_NO_WINDOW = 0x08000000 if sys.platform == "win32" else 0


class EngineUnavailableError(Exception):
    """The engine did not reply. The message gives the cause and the fix."""


class EngineClient:
    """Runs `command` as the engine, and kills it after `heartbeat_timeout_seconds` without output."""

    def __init__(
        self, command: Sequence[str], heartbeat_timeout_seconds: float = HEARTBEAT_TIMEOUT_SECONDS
    ) -> None:
        self._command = command
        self._heartbeat_timeout_seconds = heartbeat_timeout_seconds
        self._lock = threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._cached_ranges: list[tuple[int, Any]] = []
        self._request_start_time: float | None = None
        self._last_output_time = 0.0
        self._failure_reason = ""

    def send_request(self, command: str, *arguments: Any) -> Any:
        """Send `command` with `arguments`, and return the decoded reply.

        A dead or hung engine is restarted once. After a second failure, every request raises
        `EngineUnavailableError` immediately, so that each cell does not wait for the timeout in turn.
        """
        with self._lock:
            if self._failure_reason:
                raise EngineUnavailableError(self._failure_reason)
            start_time = time.monotonic()
            for _ in range(2):
                with suppress(OSError):
                    return self._send_and_receive(command, arguments)
                self.stop_engine()
                if time.monotonic() - start_time > REQUEST_TIMEOUT_SECONDS:
                    self._failure_reason = (
                        f"The calculation exceeded {REQUEST_TIMEOUT_SECONDS / 60:.0f} minutes and was "
                        "stopped. Use fewer rows or methods, or Compare all methods on the Cost ML menu."
                    )
                    raise EngineUnavailableError(self._failure_reason)
            self._failure_reason = (
                f"The Cost ML engine ({self._command[0]}) did not start, or stopped responding. Recalculate "
                "with Ctrl+Shift+F9. If that does not help, run: python install_addin.py --doctor"
            )
            raise EngineUnavailableError(self._failure_reason)

    def reset_failure_state(self) -> None:
        """Clear the stored engine failure, so that the next request restarts the engine."""
        self._failure_reason = ""

    def stop_engine(self) -> None:
        """Kill the engine process, if there is one."""
        process, self._process = self._process, None
        if process is not None:
            process.kill()
            # Exiting the context manager closes the pipes and reaps the process.
            with suppress(OSError), process:
                pass

    def _send_and_receive(self, command: str, arguments: Sequence[Any]) -> Any:
        process = self._process or self._start_process()
        assert process.stdin and process.stdout
        request = f'["{command}",{",".join(map(self._encode_argument, arguments)) or "null"}]\n'.encode()
        self._last_output_time = self._request_start_time = time.monotonic()
        try:
            process.stdin.write(request)
            process.stdin.flush()
            for line in process.stdout:
                self._last_output_time = time.monotonic()
                if line.endswith(b"]\n"):
                    return json.loads(line)[0]
        finally:
            self._request_start_time = None
        raise BrokenPipeError

    def _encode_argument(self, argument: Any) -> str:
        encoded = self._encode_value(argument)
        if isinstance(argument, TrimmedRows):
            return f'{{"trimmed":{encoded},"omitted_shape":{json.dumps(argument.omitted_shape)}}}'
        return encoded

    def _encode_value(self, argument: Any) -> str:
        """Return `argument` as JSON, or only its cache key if the engine has cached that range."""
        if not isinstance(argument, tuple) or len(argument) * len(argument[0]) < MIN_CACHED_CELL_COUNT:
            return json.dumps(argument)
        for index, (cache_key, cached_rows) in enumerate(self._cached_ranges):
            if cached_rows == argument:
                # Keeping `argument` itself makes the next comparison with it fast.
                del self._cached_ranges[index]
                self._cached_ranges.insert(0, (cache_key, argument))
                return f'{{"cache_key":{cache_key}}}'
        cache_key = (
            self._cached_ranges.pop()[0]
            if len(self._cached_ranges) == MAX_CACHED_RANGES
            else len(self._cached_ranges)
        )
        self._cached_ranges.insert(0, (cache_key, argument))
        return f'{{"cache_key":{cache_key},"rows":{json.dumps(argument)}}}'

    def _start_process(self) -> subprocess.Popen[bytes]:
        self._cached_ranges = []
        self._process = process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            creationflags=CREATE_NO_WINDOW,
        )
        threading.Thread(target=self._run_watchdog, args=(process,), daemon=True).start()
        return process

    def _run_watchdog(self, process: subprocess.Popen[bytes]) -> None:
        """Kill `process` on a timeout, which unblocks the thread that is reading its output."""
        # Count checks instead of elapsed time, so that a system suspend does not cause a timeout.
        checks_per_timeout, silent_check_count, last_output_time = 20, 0, 0.0
        while self._process is process:
            time.sleep(self._heartbeat_timeout_seconds / checks_per_timeout)
            request_start_time = self._request_start_time
            silent_check_count = (
                silent_check_count + 1
                if request_start_time and last_output_time == self._last_output_time
                else 0
            )
            last_output_time = self._last_output_time
            if request_start_time and (
                silent_check_count >= checks_per_timeout
                or time.monotonic() - request_start_time > REQUEST_TIMEOUT_SECONDS
            ):
                process.kill()
