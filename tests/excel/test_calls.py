"""Calls that are slow, cancelled, premature or too large for Excel's memory."""

import sys
import threading
from dataclasses import replace
from importlib import import_module

import pytest
from pyopenvba.interpreter._preprocess import DEFAULT_CONSTANTS
from pyopenvba.interpreter._values import error

from tests.excel.harness import INTERRUPT, Excel
from xlcostml import CellError
from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.hosts.excel.builder import build_xlam
from xlcostml.hosts.excel.call_thread import CallThread

TIMEOUT_SECONDS = 10
OUT_OF_MEMORY = 7


class SlowFunction:
    """Replaces CML_VERSION, and runs until `released` is set."""

    def __init__(self):
        self.released, self.interrupted = threading.Event(), threading.Event()

    def __call__(self):
        try:
            is_released = any(self.released.wait(0.01) for _ in range(TIMEOUT_SECONDS * 100))
        except KeyboardInterrupt:
            self.interrupted.set()
            raise
        return "finished" if is_released else "blocked Excel"


@pytest.fixture
def slow_function(monkeypatch):
    function = SlowFunction()
    monkeypatch.setitem(FUNCTIONS, "CML_VERSION", replace(FUNCTIONS["CML_VERSION"], compute=function))
    return function


def run_on_first_poll(excel, action):
    def handle_request(request):
        if request[0] == "poll":
            excel.dll.on_request = lambda _: None
            action()

    excel.dll.on_request = handle_request


def test_a_slow_formula_is_polled_and_does_not_block_in_one_com_call(excel, slow_function):
    run_on_first_poll(excel, slow_function.released.set)
    assert excel.enter_formula("Q1", "=CML_VERSION()") == "finished"


def test_escape_cancels_a_slow_formula_and_keeps_the_engine(excel, slow_function):
    excel.enter_formula("Q2", "=CML_OLS_FIT(A1:E15)")
    run_on_first_poll(excel, excel.press_escape)
    assert excel.enter_formula("Q1", "=CML_VERSION()") == CellError("#N/A")
    assert slow_function.interrupted.wait(TIMEOUT_SECONDS)
    assert "Esc" in excel.enter_formula("R1", "=CML_WHY(Q1)")
    assert excel.enter_formula("R2", "=CML_PREDICT(Q2,H1:J2)") > 0
    assert len(excel.dll.starts) == 1 and excel.application.cancel_key == INTERRUPT


def test_an_interrupt_waits_for_an_import_to_finish(tmp_path, monkeypatch):
    (tmp_path / "slow_module.py").write_text("import time\nfor _ in range(30): time.sleep(0.01)")
    monkeypatch.syspath_prepend(tmp_path)
    call_thread, function = CallThread(), SlowFunction()
    call_thread.start_call(lambda: import_module("slow_module") and function())
    while "slow_module" not in sys.modules:
        call_thread.poll_reply(0.01)
    call_thread.poll_reply(0.05)
    call_thread.start_call(lambda: ["next"])
    assert call_thread.poll_reply(TIMEOUT_SECONDS) == ["next"]
    assert function.interrupted.wait(TIMEOUT_SECONDS) and sys.modules.pop("slow_module")


def test_a_slow_formula_is_sent_again_if_the_engine_dies(excel, slow_function):
    def kill_engine():
        slow_function.released.set()
        excel.dll.kill_engine()
        raise error(462)

    run_on_first_poll(excel, kill_engine)
    assert excel.enter_formula("Q1", "=CML_VERSION()") == "finished"
    assert len(excel.dll.starts) == 2


def test_a_call_with_uncalculated_precedents_does_not_reach_the_engine(excel):
    excel.set_values("Z1", 100)
    excel.enter_formula("Q1", "=CML_OLS_FIT(R1:S5)")
    excel.set_values("R1", [["Cost", "Size"], [1, 1], [3, 2], [2, 3], [None, 4]])
    excel.enter_formula("R5", "=Z1")
    excel.dll.requests.clear()
    excel.set_values("Z1", 4)
    (request,) = excel.dll.requests
    assert request[3][0][1][-1] == (4, 4)


def test_a_blank_cell_beside_a_formula_is_not_taken_for_uncalculated(excel):
    excel.set_values("R1", [["Cost", "Size"], [1, 1], [3, 2], [2, 3], [4, 4], [None, 5]])
    excel.enter_formula("R5", "=2+2")
    assert excel.enter_formula("Q1", "=CML_OLS(R1:S6,,5)") == pytest.approx(4.5)


def test_32_bit_excel_refuses_a_range_that_would_exhaust_its_memory(monkeypatch, tmp_path):
    monkeypatch.setitem(DEFAULT_CONSTANTS, "Win64", False)
    # The harness caches the preprocessed modules of each distinct build.
    excel = Excel(build_xlam(dll_directory=tmp_path))
    assert excel.enter_formula("A1", "=CML_OLS(B3:AE100000)") == CellError("#VALUE!")
    assert "2,500,000" in (reason := excel.enter_formula("A2", "=CML_WHY(A1)")) and "64-bit" in reason


def test_running_out_of_memory_is_explained_and_does_not_restart_the_engine(excel):
    def fail_on_ranges(request):
        if request[1:2] == ("CML_OLS",) and request[3][0][0] == "range":
            raise error(OUT_OF_MEMORY)

    excel.dll.on_request = fail_on_ranges
    assert excel.enter_formula("Q1", "=CML_OLS(A1:E15)") == CellError("#VALUE!")
    assert "memory" in excel.enter_formula("R1", "=CML_WHY(Q1)")
    assert len(excel.dll.starts) == 1
