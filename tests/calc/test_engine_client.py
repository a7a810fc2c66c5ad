"""The engine client distinguishes a long calculation from a hang. These tests need no LibreOffice."""

import sys
from contextlib import contextmanager

import pytest

from xlcostml import call
from xlcostml.hosts.calc.extension import engine_client
from xlcostml.hosts.calc.extension.engine_client import (
    MAX_CACHED_RANGES,
    EngineClient,
    EngineUnavailableError,
)

HEARTBEAT_TIMEOUT_SECONDS = 4
# The real worker with a stub request handler, which imports quickly. Each start is logged to `argv[1]`.
STUB_WORKER_SCRIPT = """
import json, sys, time, types
from xlcostml.hosts.calc import worker

def handle_request(line):
    command, seconds = json.loads(line)
    print("a library's stray output")
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        time.sleep(seconds) if command == "sleep" else sum(range(1000))
    return b'["done"]\\n'

stub = types.SimpleNamespace(RequestHandler=lambda: types.SimpleNamespace(handle_request=handle_request))
sys.modules["xlcostml.hosts.calc.request_handler"] = stub
print("started", file=open(sys.argv[1], "a"), flush=True)
worker.HEARTBEAT_INTERVAL_SECONDS = 0.1
worker.main()
"""


@contextmanager
def open_client(command, **settings):
    engine = EngineClient(command, **settings)
    try:
        yield engine
    finally:
        engine.stop_engine()


@pytest.fixture
def start_log(tmp_path):
    return tmp_path / "start_log"


@pytest.fixture
def stub_client(start_log):
    with open_client(
        [sys.executable, "-c", STUB_WORKER_SCRIPT, str(start_log)],
        heartbeat_timeout_seconds=HEARTBEAT_TIMEOUT_SECONDS,
    ) as engine:
        yield engine


def test_heartbeat_prevents_timeout_during_long_calculation(stub_client):
    assert stub_client.send_request("compute", 1.5 * HEARTBEAT_TIMEOUT_SECONDS) == "done"


def test_requests_fail_fast_after_hang_until_reset(stub_client, start_log):
    with pytest.raises(EngineUnavailableError, match="stopped responding"):
        stub_client.send_request("sleep", 3600)
    previous_log = start_log.read_text()
    with pytest.raises(EngineUnavailableError):
        stub_client.send_request("compute", 0)
    assert start_log.read_text() == previous_log
    stub_client.reset_failure_state()
    assert stub_client.send_request("compute", 0) == "done"


def test_request_timeout_stops_calculation(stub_client, monkeypatch):
    monkeypatch.setattr(engine_client, "REQUEST_TIMEOUT_SECONDS", 1)
    with pytest.raises(EngineUnavailableError, match="was stopped"):
        stub_client.send_request("compute", 3600)


def test_error_names_missing_interpreter(tmp_path):
    with pytest.raises(EngineUnavailableError, match=r"gone.*--doctor"):
        EngineClient([str(tmp_path / "gone")]).send_request("call", "CML_VERSION")


def test_range_cache_is_correct_after_eviction_and_restart():
    tables = [
        (("Cost", "x"), *((float(slope * x + x % 3), float(x)) for x in range(1, 30)))
        for slope in range(1, MAX_CACHED_RANGES + 3)
    ]
    with open_client([sys.executable, "-m", "xlcostml.hosts.calc.worker"]) as engine:
        for table in (*tables, *reversed(tables), *tables[::2]):
            assert engine.send_request("call", "CML_OLS_FIT", table) == call("CML_OLS_FIT", table)
        engine.stop_engine()
        assert engine.send_request("call", "CML_OLS_FIT", tables[0]) == call("CML_OLS_FIT", tables[0])
