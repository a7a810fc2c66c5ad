"""Roll up, Document CER, learning curves and cost conversion, through the menu."""

import pytest

from tests.calc.office import wait_until
from tests.calc.sheets import MESSAGE, assert_cells_equal, choose_command, dismiss_message, kill_engine
from tests.hosts.command_inputs import INDEX, LOTS, MATRIX, assert_contains_number, build_wbs
from xlcostml import call
from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.functions.examples import HISTORY_RANGE
from xlcostml.workbooks.rollup_report.analysis import analyze_wbs
from xlcostml.workbooks.rollup_report.wbs_file import read_wbs_file


def list_report_cells(calc):
    assert wait_until(lambda: calc.select_other_document() or calc.get_dialog(MESSAGE)) is True
    sheets = calc.get_state()["sheets"]
    return [cell for sheet in sheets for row in calc.read_range(f"{sheet}!A1:N70") for cell in row]


def enter_wbs(calc):
    """Enter the WBS on the sheet WBS, and its model and its case on the first sheet."""
    sheet = calc.get_state()["sheets"][0]
    calc.enter_formula("P1", "=CML_OLS_FIT(A1:E15)")
    calc.write_cells(
        "WBS!A1", [[None if "Estimate " in str(cell) else cell for cell in row] for row in build_wbs()]
    )
    calc.enter_formula("WBS!B2", f"=CML_ESTIMATE(${sheet}.P1,${sheet}.H2:J2)")
    assert_cells_equal(calc, "WBS!B2", build_wbs()[1][1])


def test_roll_up_recovers_estimates_and_uses_the_inputs(calc):
    enter_wbs(calc)
    calc.write_cells("WBS!H1", MATRIX)
    calc.hide_cells("WBS!A4", "Rows")
    kill_engine(calc)
    calc.select_range("WBS!A2")
    choose_command(calc, "Roll up...")
    assert "included in the total: Launch" in calc.get_dialog("Roll up")["text"]
    calc.type_text("Roll up", "Correlation", "1.5")
    calc.press_button("Roll up", "Preview")
    wait_until(lambda: "from -1 to 1" in calc.get_dialog("Roll up")["text"])
    calc.type_text("Roll up", "Correlation", "WBS.H1:J3")
    calc.type_text("Roll up", "Options", "budget=0.8")
    calc.press_button("Roll up", "Roll up")
    assert_contains_number(
        list_report_cells(calc), call("CML_ROLLUP", build_wbs(), MATRIX, None, "budget=0.8")[1][-1]
    )


@pytest.mark.parametrize("suffix", [".ods", ".xlsx"])
def test_rollup_recovers_after_a_restart_and_a_reopen_and_the_file_rolls_up(calc, output_directory, suffix):
    enter_wbs(calc)
    budget = call("CML_ROLLUP", build_wbs(), 0.5)[1][-1]
    calc.enter_formula("WBS!E10:O14", "=CML_ROLLUP(A1:B4,0.5)")
    kill_engine(calc)
    calc.enter_formula("WBS!B4", "70")
    assert_cells_equal(calc, "WBS!O11", budget + 10)
    path = output_directory / f"program{suffix}"
    calc.save_document(str(path))
    calc.close_all()
    kill_engine(calc)
    calc.open_document(str(path))
    calc.enter_formula("WBS!B4", "80")
    assert_cells_equal(calc, "WBS!O11", budget + 20)
    MODEL_CACHE.clear()
    saved = read_wbs_file(path, None, None, None)
    assert analyze_wbs(saved.source.cells, saved.correlation).budget == pytest.approx(budget + 10)


def test_document_cer_refits_the_selected_model(calc):
    calc.enter_formula("P1", "=CML_OLS_FIT(A1:E15)")
    coefficient = call("CML_COEF", call("CML_OLS_FIT", [row[:5] for row in HISTORY_RANGE.value]))[2][1]
    calc.select_range("C4")
    choose_command(calc, "Document CER")
    assert "C4 holds no model" in dismiss_message(calc)
    kill_engine(calc)
    calc.select_range("P1")
    choose_command(calc, "Document CER")
    assert_contains_number(list_report_cells(calc), coefficient)


@pytest.mark.parametrize(
    ("title", "button"), [("Learning curve (CML_LEARN)", "Fit"), ("Compare all methods", "Compare")]
)
def test_costs_are_converted_before_a_report(calc, title, button):
    calc.write_cells("Index!A1", INDEX)
    calc.write_cells("Lots!A1", LOTS)
    calc.select_range("Lots!A2")
    choose_command(calc, f"{title}...")
    inputs = {"Options": "basis=total", "To adjust": "Year", "Base year": "2025", "Index:": "Index!A1:B8"}
    for label, text in inputs.items():
        calc.type_text(title, label, text)
    calc.press_button(title, button)
    assert_contains_number(list_report_cells(calc), 700 * 1.25**6)
