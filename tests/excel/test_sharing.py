"""Workbooks that come from elsewhere, and copies that go to reviewers."""

import tempfile

import openpyxl
import pytest
import xlsxwriter

from tests.excel.harness import INTERRUPT
from tests.excel.members import get_book_state
from xlcostml import CellError, call
from xlcostml.functions.examples import CASE_RANGE, HISTORY_RANGE

ESTIMATE = ("CML_OLS", HISTORY_RANGE.value, None, CASE_RANGE.value)
ELSEWHERE = r"C:\Users\Someone\AppData\Roaming\Microsoft\Excel\XLSTART\xlcostml.xlam"


def write(path, formulas=True, is_protected=False):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for row, cells in enumerate(HISTORY_RANGE.value):
            sheet.write_row(row, 0, cells)
        sheet.write_row("H2", CASE_RANGE.value[1])
        sheet.write_string("H5", "=CML_KNN(A1:E15)")
        sheet.write_formula("H6", '="CML_KNN("&MY_CML_KNN(1)&CML_RATE(2)', None, "kept")
        if formulas:
            # The estimate stands before its model.
            sheet.write_formula("L1", '=IFERROR(CML_PREDICT(L2,H2:J2),"caught")')
            sheet.write_formula("L2", "=CML_OLS_FIT(A1:E15)", None, call("CML_OLS_FIT", HISTORY_RANGE.value))
            sheet.write_dynamic_array_formula("M1:M14", "=CML_PREDICT(L2)")
            sheet.write_array_formula("N1:N14", "{=CML_PREDICT(L2)}")
        if is_protected:
            sheet.protect()
    return path


def test_bare_formulas_are_bound_and_keep_their_kind(excel, tmp_path):
    book = excel.open_workbook(write(tmp_path / "bare.xlsx"))
    assert excel.get_value("L1") == call(*ESTIMATE)
    assert excel.get_spill("M1") == excel.get_value("N1:N14") == call("CML_OLS", HISTORY_RANGE.value)
    assert excel.get_range("M1").vba_get("HasSpill") and excel.get_range("N1").vba_get("HasArray")
    assert sorted(cell_key[1:] for cell_key in get_book_state(book).entered) == [
        (1, 12),
        (1, 13),
        (1, 14),
        (2, 12),
    ]
    assert book.saved and not excel.dialogs and excel.application.enable_events


def test_a_link_to_another_pcs_add_in_is_repointed_and_other_links_are_kept(excel, tmp_path):
    others = [r"C:\Rates\inflation.xlsx", r"C:\Tools\not_xlcostml.xlam"]
    book = excel.open_workbook(write(tmp_path / "shared.xlsx"), [ELSEWHERE, *others])
    assert get_book_state(book).links == [excel.add_in.FullName(), *others]
    assert excel.get_value("L1") == call(*ESTIMATE)
    assert not get_book_state(book).entered


def test_model_cells_are_recalculated_on_opening(excel, tmp_path):
    excel.enter_formula("Q1", "=CML_OLS_FIT(A1:E15)")
    excel.app.save(tmp_path / "own.xlsx")
    excel.book.vba_get("Close")
    excel.dll.kill_engine()
    excel.open_workbook(tmp_path / "own.xlsx", [excel.add_in.FullName()])
    assert len(excel.dll.starts) == 2
    assert call("CML_PREDICT", excel.get_value("Q1"), CASE_RANGE.value) == call(*ESTIMATE)


def test_other_workbooks_are_left_alone_and_start_no_python(excel, tmp_path):
    book = excel.open_workbook(write(tmp_path / "other.xlsx", formulas=False))
    assert not excel.dll.starts and not excel.dll.loaded
    assert not get_book_state(book).entered and book.saved and not excel.dialogs


def test_a_workbook_that_leaves_protected_view_is_connected_once_active(excel, tmp_path):
    excel.protected_views = 1
    excel.open_workbook(write(tmp_path / "downloaded.xlsx"))
    assert excel.get_value("L1") == call(*ESTIMATE)


def test_a_workbook_that_opened_before_the_add_in_is_connected(excel, tmp_path):
    excel.mark_loaded(excel.app.open_workbook(write(tmp_path / "first.xlsx")))
    excel.raise_event("Workbook_Open")
    assert excel.get_value("L1") == call(*ESTIMATE)


def test_an_excel_without_dynamic_arrays_binds_them_too(excel, tmp_path, older_excel):
    excel.open_workbook(write(tmp_path / "bare.xlsx"))
    assert excel.get_value("L1") == call(*ESTIMATE) and not excel.dialogs


@pytest.mark.parametrize("links", [[], [ELSEWHERE]])
def test_a_protected_sheet_is_reported_and_explain_error_connects_it_later(excel, tmp_path, links):
    excel.open_workbook(write(tmp_path / "locked.xlsx", is_protected=True), links)
    assert "Unprotect" in excel.dialogs[0] and excel.get_value("L2") == CellError("#NAME?")
    excel.book.active_sheet.vba_get("Unprotect")
    excel.select_range("L2")
    excel.click_button("explain")
    assert excel.get_value("L1") == call(*ESTIMATE)


@pytest.fixture
def estimating(excel, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    excel.enter_formula("P1", '=CML_OLS_FIT(A1:E15,"power")')
    excel.enter_formula("P2", "=CML_FORMULA(P1,H2:J2)")
    excel.enter_formula("P3", "=2*CML_PREDICT(P1,H1:J2)")
    excel.enter_formula("P4", "=P3/2")
    excel.enter_formula("P5", "=CML_KNN(A1:E15,40)")
    excel.enter_formula("P6", "=IFERROR(SUM(Q1#),0)")
    excel.enter_formula("Q1", "=CML_PREDICT(P1)")
    excel.enter_formula("R1:V5", "=CML_COEF(P1)", "FormulaArray")
    excel.app.evaluate('ActiveWorkbook.Names.Add("Fitted", "=Sheet1!$Q$1#")')
    excel.app.evaluate('ActiveWorkbook.Names.Add("Guess", "=CML_PREDICT(Sheet1!$P$1,Sheet1!$H$1:$J$2)")')
    excel.enter_formula("P7", "=Guess+1")
    excel.app.save(tmp_path / "estimate.xlsx")
    yield excel
    assert not list((tmp_path / "temp").iterdir()), "a temporary file was left behind"
    assert len(excel.app.workbooks()) == 1 and excel.application.enable_events


def test_review_copy_replaces_addin_formulas_with_values(estimating, tmp_path):
    excel, shown = estimating, estimating.get_value("P1:V14")
    excel.click_button("review", str(tmp_path / "review.xlsx"))
    assert excel.dialogs[0] == "estimate for review.xlsx" and excel.dialogs[1].startswith("Saved")

    copy = openpyxl.load_workbook(tmp_path / "review.xlsx")
    assert [cell.coordinate for row in copy.active for cell in row if cell.data_type == "f"] == ["P4"]
    assert {name: found.value for name, found in copy.defined_names.items()} == {
        "Fitted": "'Sheet1'!$Q$1:$Q$14"
    }
    saved = openpyxl.load_workbook(tmp_path / "review.xlsx", data_only=True).active["P1:V14"]
    expected = [cell.code if isinstance(cell, CellError) else cell for row in shown for cell in row]
    assert [cell.value for row in saved for cell in row] == pytest.approx(expected)
    assert excel.get_value("P1:V14") == shown and excel.get_range("P1").vba_get("HasFormula")


@pytest.mark.parametrize(
    ("target", "advice"), [("estimate.xlsx", "the workbook itself"), ("gone/review.xlsx", "was not saved")]
)
def test_a_copy_that_cannot_be_saved_leaves_nothing_behind(estimating, tmp_path, target, advice):
    before = (tmp_path / "estimate.xlsx").read_bytes()
    estimating.click_button("review", str(tmp_path / target))
    assert advice in estimating.dialogs[-1]
    assert (tmp_path / "estimate.xlsx").read_bytes() == before


def test_cancelling_the_save_dialog_saves_nothing(estimating):
    estimating.click_button("review", False)
    assert len(estimating.dialogs) == 1


@pytest.mark.parametrize(
    ("setup", "obstacle"),
    [("ActiveSheet.Protect", "protected"), ('Range("A1:F15").AutoFilter(5, "LEO")', "filtered")],
)
def test_a_sheet_that_cannot_be_frozen_is_named_before_any_copy_is_made(estimating, setup, obstacle):
    estimating.app.evaluate(setup)
    estimating.click_button("review")
    (message,) = estimating.dialogs
    assert message.startswith(f"The sheet Sheet1 is {obstacle}.")


def test_a_sheet_that_hides_its_formulas_is_named_by_the_review_copy(estimating):
    estimating.run_statements("Cells.FormulaHidden = True", "ActiveSheet.Protect")
    estimating.click_button("review")
    (message,) = estimating.dialogs
    assert message.startswith("The sheet Sheet1 is protected")


def test_opening_a_workbook_does_not_change_another_macros_search(excel, tmp_path):
    column = excel.get_range("E1:E15")
    first_match = column.vba_get("Find", ["GEO"])
    excel.open_workbook(write(tmp_path / "other.xlsx", formulas=False))
    assert column.vba_get("FindNext", [first_match]).vba_get("Value2") == "GEO"


def test_escape_while_a_workbook_opens_leaves_it_connected_and_events_enabled(excel, tmp_path):
    excel.on_formula_entry = excel.press_escape
    excel.open_workbook(write(tmp_path / "bare.xlsx"))
    assert excel.get_value("L1") == call(*ESTIMATE)
    assert excel.application.enable_events and excel.application.cancel_key == INTERRUPT


def test_a_formula_is_found_in_a_used_range_that_is_read_in_blocks(excel, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "wide.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "start")
        sheet.write_formula("CW201", "=cml_version()")
    excel.open_workbook(tmp_path / "wide.xlsx")
    assert excel.get_value("CW201") == call("CML_VERSION")
