"""A workbook recovers when the engine evicts a model, dies or cannot start."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import pytest

from tests.excel.harness import Excel
from tests.excel.recalculation import AUTOMATIC, MANUAL
from xlcostml import CellError
from xlcostml.errors import ModelCacheMissError
from xlcostml.fitting.cache import MODEL_CACHE, capture_result
from xlcostml.fitting.fitted_model import get_cached_model
from xlcostml.functions.declaration import Argument
from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.functions.examples import HISTORY_RANGE
from xlcostml.hosts.excel.builder import build_xlam
from xlcostml.hosts.excel.engine import Engine


def count_fits(excel):
    return sum(request[1] == "CML_OLS_FIT" for request in excel.dll.requests)


@pytest.fixture
def estimate(excel):
    excel.enter_formula("Q1", "=CML_OLS_FIT(A1:E15)")
    return excel.enter_formula("Q2", "=CML_PREDICT(Q1,H1:J2)")


def test_an_evicted_model_is_fitted_again(excel, estimate):
    MODEL_CACHE.clear()
    assert excel.enter_formula("Q3", "=CML_PREDICT(Q1,H2:J2)") == estimate


def test_a_killed_engine_restarts_and_its_models_return(excel, estimate):
    excel.dll.kill_engine()
    excel.set_values("H2", 600)
    assert excel.get_value("Q2") == estimate
    assert len(excel.dll.starts) == 2


def test_recovery_works_under_manual_calculation(excel, estimate):
    excel.application.vba_set("Calculation", MANUAL)
    MODEL_CACHE.clear()
    excel.get_range("Q2").vba_get("Calculate")
    assert excel.get_value("Q2") == CellError("#N/A")
    excel.recalculate_books()
    assert excel.get_value("Q2") == estimate


def test_recovery_reaches_a_model_on_a_protected_sheet(excel, estimate):
    excel.book.active_sheet.vba_get("Protect")
    excel.app.evaluate("Worksheets.Add(After:=Worksheets(1))")
    MODEL_CACHE.clear()
    assert excel.enter_formula("Sheet2!A1", "=CML_PREDICT(Sheet1!Q1,Sheet1!H1:J2)") == estimate


def test_recovery_reaches_a_model_in_a_row_that_a_filter_hides(excel, estimate):
    excel.enter_formula("Q1", "=1")
    excel.enter_formula("Q4", "=CML_OLS_FIT(A1:E15)")
    excel.get_range("A1:F15").vba_get("AutoFilter", [5, "LEO"])
    MODEL_CACHE.clear()
    assert excel.enter_formula("Q20", "=CML_PREDICT(Q4,H1:J2)") == estimate


def test_a_model_pasted_as_text_causes_one_recalculation_and_no_more(excel, estimate):
    excel.set_values("Q5", excel.enter_formula("Q5", "=CML_KNN_FIT(A1:E15)"))
    MODEL_CACHE.clear()
    assert excel.enter_formula("Q6", "=CML_PREDICT(Q5,H1:J2)") == CellError("#N/A")
    after_one = count_fits(excel)
    assert after_one > 1
    excel.get_range("Q6").vba_get("Calculate")
    excel.recalculate_books()
    assert count_fits(excel) == after_one
    assert "pasted as text" in excel.enter_formula("Q7", "=CML_WHY(Q6)")


def test_an_engine_that_cannot_start_is_explained_and_tried_again_later(excel):
    now = datetime(2030, 1, 1, 12)
    excel.app.freeze_clock(now)
    excel.dll.start_failure = "Could not create Python process."
    assert excel.enter_formula("Q1", "=CML_OLS(A1:E15,,H1:J2)") == CellError("#VALUE!")
    reason = excel.enter_formula("Q2", "=CML_WHY(Q1)")
    assert "Could not create Python process" in reason and "--doctor" in reason
    assert len(excel.dll.starts) == 1

    excel.dll.start_failure = None
    excel.app.freeze_clock(now + timedelta(seconds=11))
    assert excel.enter_formula("Q1", "=CML_OLS(A1:E15,,H1:J2)") > 0


def test_an_engine_that_fails_every_request_gives_the_cause_and_is_not_restarted_per_cell(excel, monkeypatch):
    def fail_import(engine, *request, depth=3):
        if depth:
            fail_import(engine, *request, depth=depth - 1)
        raise ImportError("DLL load failed while importing _typeconv")

    monkeypatch.setattr(Engine, "handle_request", fail_import)
    excel.app.freeze_clock(datetime(2030, 1, 1, 12))
    assert excel.enter_formula("Q1:Q10", "=CML_VERSION()") == [[CellError("#VALUE!")]] * 10
    assert len(excel.dll.starts) == 2
    assert "DLL load failed" in excel.enter_formula("R1", "=CML_WHY(Q1)")


def add_sheets(excel, sheet_count):
    for _ in range(sheet_count):
        excel.app.evaluate("Worksheets.Add(After:=Worksheets(Worksheets.Count))")


@pytest.fixture
def remote_estimate(excel):
    """The model is in Sheet1!Q1, and its estimate on the active sheet, Sheet2."""
    excel.enter_formula("Q1", "=CML_OLS_FIT(A1:E15)")
    add_sheets(excel, 1)
    excel.set_values("A1", [[600, 60, "LEO"]])
    return excel.enter_formula("E1", "=CML_PREDICT(Sheet1!Q1,A1:C1)")


def test_an_edit_after_reopening_uses_a_model_on_another_sheet(excel, remote_estimate, tmp_path):
    excel.app.save(tmp_path / "saved.xlsx")
    excel.book.vba_get("Close")
    excel.dll.kill_engine()
    excel.open_workbook(tmp_path / "saved.xlsx", [excel.add_in.FullName()])
    excel.set_values("Sheet2!A1", 600)
    assert excel.get_value("Sheet2!E1") == remote_estimate


@pytest.mark.parametrize(
    "statements",
    [
        ['Sheet.Range("Q1").FormulaHidden = True', "Sheet.Protect"],
        [
            'ActiveWorkbook.Names.Add "Fit", "=CML_OLS_FIT(Sheet1!$A$1:$E$15)"',
            'Sheet.Range("Q1").Formula = "=Fit"',
        ],
    ],
    ids=["hidden formula", "defined name"],
)
def test_recovery_reaches_a_model_whose_formula_does_not_show_the_function(
    excel, remote_estimate, statements
):
    excel.run_statements("Set Sheet = Worksheets(1)", *statements)
    excel.recalculate_books()
    excel.dll.kill_engine()
    excel.set_values("A1", 600)
    assert excel.get_value("E1") == remote_estimate


def test_recovery_keeps_calculation_disabled_on_a_sheet(excel, remote_estimate):
    sheet = excel.book.sheet_named("Sheet1")
    sheet.vba_set("EnableCalculation", False)
    excel.dll.kill_engine()
    excel.set_values("A1", 600)
    assert sheet.vba_get("EnableCalculation") is False


@pytest.mark.parametrize("mode", [AUTOMATIC, MANUAL])
def test_recovery_follows_a_chain_of_handles_into_a_range_argument(monkeypatch, mode):
    def derive_handle(label):
        MODEL_CACHE.put(("model", "0" * 12), get_cached_model(label))
        return "derived"

    def read_handle(handle):
        if MODEL_CACHE.get(("model", "0" * 12)) is None:
            raise ModelCacheMissError(f"{handle} is not in memory.")
        return 7.0

    def read_handles(rows):
        return [
            ["Element", "Cost"],
            *([name, capture_result(partial(read_handle, cell))] for name, cell in rows),
        ]

    for name, compute in (("CML_DERIVE", derive_handle), ("CML_TOTAL", read_handles)):
        changes = {"arguments": (Argument("source", "Handles."),), "returns_model": compute is derive_handle}
        monkeypatch.setitem(
            FUNCTIONS, name, replace(FUNCTIONS["CML_OLS_FIT"], name=name, compute=compute, **changes)
        )
    excel = Excel(build_xlam())
    add_sheets(excel, 2)
    # Each sheet depends on the next, which is the reverse of the order in which they are searched.
    excel.set_values("Sheet3!A1", HISTORY_RANGE.value)
    excel.enter_formula("Sheet3!Q1", "=CML_OLS_FIT(A1:E15)")
    excel.enter_formula("Sheet2!A1", '=IFERROR(CML_DERIVE(Sheet3!Q1),"")')
    excel.enter_formula("Sheet1!B1", "=Sheet2!A1")
    excel.enter_formula("Sheet1!D1", "=CML_TOTAL(A1:B1)")
    excel.enter_formula("Sheet1!G1", "=2*E2")
    excel.select_range("Sheet1!A1")
    excel.application.vba_set("Calculation", mode)
    excel.dll.kill_engine()
    excel.set_values("A1", "Bus")
    excel.book.active_sheet.vba_get("Calculate")
    excel.recalculate_books()
    assert excel.get_value("D2:G2") == [["Bus", 7, None, None]] and excel.get_value("G1") == 14
    assert excel.application.calculation == mode
