"""Calc recovers when the engine dies, hangs or evicts a model."""

import os
import signal

from tests.calc.office import wait_until
from tests.calc.sheets import assert_cells_equal, assert_formula_result, kill_engine
from xlcostml import call
from xlcostml.fitting.cache import MAX_CACHE_ENTRIES
from xlcostml.functions.examples import CASE_RANGE, HISTORY_RANGE

HEAVIER_CASE = [[900, 60, "LEO"]]


def enter_model_and_estimate(calc):
    calc.enter_formula("P1", "=CML_OLS_FIT(A1:E15)")
    assert_formula_result(
        calc, "P2", "=CML_PREDICT(P1,H1:J2)", call("CML_OLS", HISTORY_RANGE.value, None, CASE_RANGE.value)
    )


def test_killed_engine_is_restarted_and_models_are_refitted(calc):
    enter_model_and_estimate(calc)
    calc.protect_sheet("H2")
    for weight in (900, 1000):
        kill_engine(calc)
        calc.enter_formula("H2", str(weight))
        assert_cells_equal(calc, "P2", call("CML_OLS", HISTORY_RANGE.value, None, [[weight, 60, "LEO"]]))


def test_model_in_range_argument_is_refitted_despite_unrecoverable_model(calc):
    calc.write_cells("Q1", [[call("CML_KNN_FIT", HISTORY_RANGE.value, 6, "seed=986")]])
    calc.enter_formula("P1", "=CML_OLS_FIT(A1:E15)")
    # The wrapper passes the handle inside a range.
    calc.enter_formula("P2", "=CML_PREDICT(CML_CELLS(P1),H1:J2)")
    calc.enter_formula("Q2", "=CML_PREDICT(CML_CELLS(Q1),H1:J2)")
    assert calc.get_value("Q2") == {"error": "#N/A"}
    kill_engine(calc)
    calc.enter_formula("H2", "900")
    assert_cells_equal(calc, "P2", call("CML_OLS", HISTORY_RANGE.value, None, HEAVIER_CASE))


def test_hung_engine_is_restarted(calc):
    enter_model_and_estimate(calc)
    hung_pid = calc.find_engine_pid()
    os.kill(hung_pid, signal.SIGSTOP)
    calc.enter_formula("H2", "900")
    assert_cells_equal(calc, "P2", call("CML_OLS", HISTORY_RANGE.value, None, HEAVIER_CASE))
    assert calc.find_engine_pid() not in (hung_pid, None)


def test_evicted_model_is_refitted(calc):
    enter_model_and_estimate(calc)
    calc.enter_formula("R1", "=CML_RIDGE_FIT($A$1:$E$15,ROW())")
    fit_range = f"R1:R{MAX_CACHE_ENTRIES}"
    calc.fill_down(fit_range)
    assert len({label for (label,) in calc.read_range(fit_range)}) == MAX_CACHE_ENTRIES
    calc.select_range(fit_range)
    calc.dispatch_command(".uno:ClearContents")
    calc.enter_formula("H2", "900")
    assert_cells_equal(calc, "P2", call("CML_OLS", HISTORY_RANGE.value, None, HEAVIER_CASE))


def test_pasted_model_label_triggers_only_one_recalculation(calc):
    calc.write_cells("P1", [[call("CML_KNN_FIT", HISTORY_RANGE.value, 6, "seed=987")]])
    calc.enter_formula("P2", "=CML_PREDICT(P1,H1:J2)")
    calc.enter_formula("P3", "=CML_WHY(P2)")
    assert "not in memory" in wait_until(lambda: calc.get_value("P3"), lambda actual: isinstance(actual, str))
    assert calc.get_value("P2") == {"error": "#N/A"}
    # A full recalculation would change this random value.
    calc.enter_formula("P4", "=RAND.NV()")
    random_value = calc.get_value("P4")
    calc.enter_formula("H2", "900")
    assert [calc.get_value("P2"), calc.get_value("P4"), calc.get_value("P4")] == [
        {"error": "#N/A"},
        random_value,
        random_value,
    ]


def test_modules_in_working_directory_are_not_imported(calc, account):
    # LibreOffice's working directory, as when it is started by opening a file there.
    shadowing_module, marker_file = account.home / "numpy.py", account.home / "imported"
    shadowing_module.write_text(f"open({str(marker_file)!r}, 'w')")
    calc.enter_formula("P1", "=CML_VERSION()")
    calc.get_value("P1")
    kill_engine(calc)
    try:
        enter_model_and_estimate(calc)
    finally:
        shadowing_module.unlink()
    assert not marker_file.exists()
