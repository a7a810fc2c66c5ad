"""Roll up, Document CER, learning curves and cost conversion, through the ribbon."""

import pytest

from tests.excel.harness import NO, OK, YES
from tests.excel.recalculation import AUTOMATIC, MANUAL
from tests.hosts.command_inputs import INDEX, LOTS, MATRIX, assert_contains_number, build_wbs
from xlcostml import call
from xlcostml.fitting.cache import MODEL_CACHE


def list_report_cells(excel):
    assert len(excel.app.workbooks()) == 2, excel.dialogs[-1]
    return [cell for sheet in excel.app.sheets() for row in sheet.rows() for cell in row if cell is not None]


def enter_wbs(excel):
    """Enter the WBS on a second sheet. Its model and its case are on the first."""
    excel.enter_formula("Q1", "=CML_OLS_FIT(A1:E15)")
    excel.app.evaluate("Worksheets.Add(After:=Worksheets(1))")
    excel.set_values("Sheet2!A1", build_wbs())
    excel.enter_formula("Sheet2!B2", "=CML_ESTIMATE(Sheet1!Q1,Sheet1!H2:J2)")
    excel.select_range("A2")


@pytest.mark.parametrize("mode", [AUTOMATIC, MANUAL])
def test_roll_up_recovers_estimates_and_uses_the_answers(excel, mode):
    enter_wbs(excel)
    excel.set_values("Sheet2!H1", MATRIX)
    excel.run_statements("Rows(4).Hidden = True")
    excel.application.vba_set("Calculation", mode)
    MODEL_CACHE.clear()
    excel.click_button("rollup", NO, "1.5", "none", OK, "Sheet2!H1:J3", "budget=0.8", YES)
    assert "from -1 to 1" in excel.dialogs[3] and "included in the total: Launch" in excel.dialogs[-1]
    assert_contains_number(
        list_report_cells(excel), call("CML_ROLLUP", build_wbs(), MATRIX, None, "budget=0.8")[1][-1]
    )


def test_rollup_formula_recovers_after_a_restart(excel):
    enter_wbs(excel)
    excel.enter_formula("Sheet2!E10", "=CML_ROLLUP(A1:B4)")
    excel.dll.kill_engine()
    MODEL_CACHE.clear()
    excel.set_values("Sheet2!B4", 70)
    actual = excel.get_value("Sheet2!O11")
    assert actual == pytest.approx(call("CML_ROLLUP", build_wbs())[1][-1] + 10)


def test_rollup_formula_recovers_after_a_reopen(excel, tmp_path):
    enter_wbs(excel)
    excel.enter_formula("Sheet2!E10", "=INDEX(CML_ROLLUP(A1:B4),2,11)")
    path = tmp_path / "program.xlsx"
    excel.run_statements(f'ActiveWorkbook.SaveAs "{path}"', "ActiveWorkbook.Close False")
    MODEL_CACHE.clear()
    excel.open_workbook(path)
    excel.set_values("Sheet2!B4", 70)
    actual = excel.get_value("Sheet2!E10")
    assert actual == pytest.approx(call("CML_ROLLUP", build_wbs())[1][-1] + 10)


def test_roll_up_of_another_table_names_the_headers(excel):
    excel.select_range("C4")
    excel.click_button("rollup")
    assert "header row with Element" in excel.dialogs[-1]


def test_document_cer_refits_the_selected_model(excel):
    coefficient = call("CML_COEF", excel.enter_formula("Q1", "=CML_OLS_FIT(A1:E15)"))[2][1]
    excel.select_range("C4")
    excel.click_button("cer")
    assert "C4 holds no model" in excel.dialogs[-1]
    MODEL_CACHE.clear()
    excel.select_range("Q1")
    excel.click_button("cer")
    assert_contains_number(list_report_cells(excel), coefficient)
    assert excel.app.sheets()[0].name == "CER"


@pytest.mark.parametrize(
    ("button", "answers"),
    [
        ("LEARN", (NO, "Cost", "all", "basis=total", "4", "2025", "W1:X8", "none")),
        ("OLS", (NO, "Cost", "1, 2, 4", "Year", "FY25", "25%", "none", "none")),
        ("compare", (NO, "Cost", "1", "none", "Year", "2025", "W1:X8", "none")),
    ],
)
def test_costs_are_converted_before_a_report(excel, button, answers):
    excel.set_values("R1", LOTS)
    excel.set_values("W1", INDEX)
    excel.select_range("R2")
    excel.click_button(button, *answers, YES)
    assert "constant 2025 money" in excel.dialogs[-1]
    assert 'The column "Year" is left out' in excel.dialogs[-1] or button != "OLS"
    assert_contains_number(list_report_cells(excel), 700 * 1.25**6)
