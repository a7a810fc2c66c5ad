"""CML_WHY gives the reason of the very cell that it points at."""

import pytest

from xlcostml import CellError
from xlcostml.hosts.excel import error_reasons
from xlcostml.hosts.excel.error_reasons import CellAddress, ErrorReasonCache


def test_each_cell_has_its_own_reason(excel):
    excel.enter_formula("Q1", "=CML_KNN(A1:E15,40,H1:J2)")
    excel.enter_formula("Q2", '=CML_KNN(A1:E15,3,H1:J2,"colour=red")')
    assert excel.enter_formula("R1", "=CML_WHY(Q1)").startswith("k is 40")
    assert "colour" in excel.enter_formula("R2", "=CML_WHY(Q2)")


def test_the_same_address_on_another_sheet_is_another_cell(excel):
    excel.enter_formula("Q1", "=CML_KNN(A1:E15,40,H1:J2)")
    excel.app.evaluate("Worksheets.Add(After:=Worksheets(1))")
    excel.enter_formula("Sheet2!Q1", "=CML_KNN(Sheet1!A1:E15,50)")
    assert excel.enter_formula("Sheet2!R1", "=CML_WHY(Sheet1!Q1)").startswith("k is 40")


def test_a_cell_inside_a_spill_has_its_own_reason(excel):
    excel.set_values("H3", [[700, 48, "MEO"], [800, 48, "HEO"]])
    excel.enter_formula("Q1", "=CML_OLS(A1:E15,,H1:J4)")
    assert excel.enter_formula("R1", "=CML_WHY(Q1)") == "That cell shows no error."
    assert "HEO" in excel.enter_formula("R3", "=CML_WHY(Q3)")
    assert "MEO" in excel.enter_formula("R2", "=CML_WHY(Q2)")
    assert "MEO" in excel.enter_formula("R4", "=CML_WHY(Q1:Q3)")


def test_a_reason_follows_its_error_through_a_model_cell(excel):
    excel.enter_formula("Q1", "=CML_KNN_FIT(A1:E15,40)")
    excel.enter_formula("Q2", "=CML_KNN_FIT(A1:E15,50)")
    excel.enter_formula("Q3", "=CML_PREDICT(Q1,H1:J2)")
    assert excel.enter_formula("R1", "=CML_WHY(Q3)").startswith("k is 40")


def test_a_reason_follows_its_error_out_of_a_nested_call(excel):
    excel.enter_formula("Q1", "=CML_PREDICT(CML_KNN_FIT(A1:E15,40),H1:J2)")
    assert excel.enter_formula("R1", "=CML_WHY(Q1)").startswith("k is 40")


def test_a_replaced_formula_does_not_inherit_a_reason(excel):
    excel.enter_formula("Q1", "=CML_KNN(A1:E15,40,H1:J2)")
    excel.enter_formula("Q1", '=1+"a"')
    assert not excel.enter_formula("R1", "=CML_WHY(Q1)").startswith("k is 40")


def test_an_error_older_than_the_engine_is_still_explained(excel):
    excel.set_values("H3", [[700, 48, "MEO"]])
    excel.enter_formula("Q1", "=CML_OLS(A1:E15,,H1:J3)")
    excel.dll.kill_engine()
    assert "MEO" in excel.enter_formula("R1", "=CML_WHY(Q2)")


def test_a_blocked_spill_is_explained(excel):
    excel.set_values("Q5", "in the way")
    assert excel.enter_formula("Q1", "=CML_OLS(A1:E15)") == CellError("#SPILL!")
    assert "Clear the cells" in excel.enter_formula("R1", "=CML_WHY(Q1)")


def test_without_a_cell_the_latest_reasons_are_listed(excel):
    excel.enter_formula("Q1", "=CML_KNN(A1:E15,40,H1:J2)")
    assert excel.enter_formula("R1", "=CML_WHY()")[1][:2] == ["CML_KNN", "#VALUE!"]


def test_oldest_reasons_are_evicted_first(monkeypatch):
    monkeypatch.setattr(error_reasons, "MAX_STORED_ERRORS", 3)
    known, shown = ErrorReasonCache(), CellError("#NUM!")
    for row in range(5):
        known.record_result(CellAddress("Sheet1", row, 1), CellError("#NUM!", f"row {row}"))
    kept = [known.attach_reason(CellAddress("Sheet1", row, 1), shown).reason for row in range(5)]
    assert kept == ["", "", "row 2", "row 3", "row 4"]


@pytest.mark.parametrize("restarts_engine", [False, True])
def test_a_reason_follows_plain_references_across_sheets(excel, restarts_engine):
    excel.enter_formula("Q1", "=CML_KNN(A1:E15,40,H1:J2)")
    excel.run_statements('ActiveSheet.Name = "Ann\'s data!"', "Worksheets.Add After:=Worksheets(1)")
    excel.enter_formula("A1", "='Ann''s data!'!$Q$1")
    excel.enter_formula("A2", "=A1")
    excel.enter_formula("A3", "=1+A1")
    if restarts_engine:
        excel.dll.kill_engine()
    assert excel.enter_formula("B2", "=CML_WHY(A2)").startswith("k is 40")
    assert not excel.enter_formula("B3", "=CML_WHY(A3)").startswith("k is 40")
    if restarts_engine:
        excel.dll.kill_engine()
    excel.select_range("A2")
    excel.click_button("explain")
    assert excel.dialogs[-1].startswith("k is 40")
