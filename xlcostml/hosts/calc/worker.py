"""The engine process for Calc: one JSON line per request and reply. See `extension/engine_client.py`."""

import os
import threading
import time
from typing import BinaryIO

HEARTBEAT_INTERVAL_SECONDS = 1.0
# CPU time per interval that counts as progress; more than the heartbeat thread itself uses.
MIN_CPU_SECONDS = 0.005


class Heartbeat:
    """Writes an empty line to `output_stream` in each interval in which a request used the CPU."""

    def __init__(self, output_stream: BinaryIO) -> None:
        self.is_busy = True
        self._output_stream = output_stream
        self._parent_pid = os.getppid()
        threading.Thread(target=self._send_heartbeats, daemon=True).start()

    def _send_heartbeats(self) -> None:
        last_cpu_seconds = 0.0
        while os.getppid() == self._parent_pid:
            if self.is_busy and time.process_time() - last_cpu_seconds > MIN_CPU_SECONDS:
                last_cpu_seconds = time.process_time()
                try:
                    self._output_stream.write(b"\n")
                    self._output_stream.flush()
                except OSError:
                    break
            time.sleep(HEARTBEAT_INTERVAL_SECONDS)
        # Calc has exited, so no process will read the reply.
        os._exit(1)


def main() -> None:
    """Serve requests from stdin until it is closed."""
    # Hide both pipes from libraries: one may print, and on Windows an import may block on stdin.
    input_stream, output_stream = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    heartbeat = Heartbeat(output_stream)
    # Import after the heartbeat starts: a first import from a slow disk may exceed the client's timeout.
    from xlcostml.hosts.calc.request_handler import RequestHandler
    from xlcostml.models.parallel import limit_blas_threads

    handler = RequestHandler()
    # This process runs only the engine, so set the limit once instead of for each call.
    with limit_blas_threads():
        for line in input_stream:
            heartbeat.is_busy = True
            reply = handler.handle_request(line)
            heartbeat.is_busy = False
            output_stream.write(reply)
            output_stream.flush()


if __name__ == "__main__":
    main()
