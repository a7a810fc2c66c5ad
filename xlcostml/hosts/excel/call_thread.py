"""Runs formula calls off the COM thread, so that VBA can poll a slow one and interrupt it."""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from xlcostml.hosts.excel.marshalling import ReplyStatus, pack_reply

INTERRUPT_RETRY_SECONDS = 0.05


class CallThread:
    """Runs one call at a time. Starting a call interrupts the previous one, if it is unfinished."""

    def __init__(self) -> None:
        self._future: Future[list[Any]] | None = None
        self._start_thread()

    def start_call(self, compute_reply: Callable[[], list[Any]]) -> None:
        """Start `compute_reply`, whose result `poll_reply` returns."""
        if self._future is not None and not self._future.done():
            threading.Thread(
                target=_interrupt_call, args=(self._thread_id, self._future), daemon=True
            ).start()
            self._executor.shutdown(wait=False, cancel_futures=True)
            self._start_thread()
        self._future = self._executor.submit(compute_reply)

    def poll_reply(self, timeout_seconds: float) -> list[Any]:
        """Return the call's reply, or a PENDING reply if it is not ready within `timeout_seconds`."""
        assert self._future is not None, "poll_reply was called before start_call"
        if not wait([self._future], timeout_seconds).done:
            return pack_reply(None, ReplyStatus.PENDING)
        future, self._future = self._future, None
        return future.result()

    def _start_thread(self) -> None:
        self._executor = ThreadPoolExecutor(max_workers=1)
        self._thread_id = self._executor.submit(threading.get_ident).result()


def _interrupt_call(thread_id: int, future: Future[list[Any]]) -> None:
    """Raise KeyboardInterrupt in `thread_id` unless `future` completes. A running kernel returns first."""
    while not future.done():
        frame = sys._current_frames().get(thread_id)
        # An interrupted import can leave a library unusable for the rest of the process.
        if frame and all(
            "importlib" not in item.f_code.co_filename for item, _ in traceback.walk_stack(frame)
        ):
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread_id), ctypes.py_object(KeyboardInterrupt)
            )
            return
        time.sleep(INTERRUPT_RETRY_SECONDS)
