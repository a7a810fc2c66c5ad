"""Every button of the ribbon, pressed through the built add-in's own VBA."""

import tempfile
import threading
from pathlib import Path
from unittest.mock import Mock

import pytest

from tests.excel.harness import CANCEL, NO, OK, YES
from xlcostml import CellError, call
from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.functions.examples import HISTORY_RANGE
from xlcostml.hosts import commands
from xlcostml.hosts.excel.engine import Engine
from xlcostml.hosts.jobs import Job
from xlcostml.hosts.selection import Selection
from xlcostml.models.registry import METHODS


@pytest.fixture(autouse=True)
def temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    yield
    assert not list(tmp_path.iterdir()), "a temporary file was left behind"


@pytest.fixture
def excel(excel):
    excel.select_range("C4")
    return excel


def list_cell_values(excel, sheet=None):
    rows = excel.app.sheet(sheet or excel.book.active_sheet.name).rows()
    return [cell for row in rows for cell in row if cell is not None]


def list_sheet_names(excel):
    return [sheet.name for sheet in excel.app.sheets()]


def test_compare_opens_a_report_and_leaves_the_workbook_alone(excel):
    excel.set_values("A16", [["=1+1", None, 600, 60, "LEO"]])
    own, before = excel.book, list_cell_values(excel)
    own.saved = True
    excel.click_button("compare", YES)
    (question,) = excel.dialogs
    assert "A1:F16" in question and 'Cost: "Cost"' in question and '"Weight", "Life" and "Orbit"' in question
    assert excel.book is not own and not excel.book.path
    assert "=1+1" in list_cell_values(excel, 1) and "Ranking" in list_sheet_names(excel)
    assert any("%" in status and "Esc" in status for status in excel.statuses)
    assert excel.application.vba_get("StatusBar") is False
    excel.app.activate_workbook(own)
    assert own.saved and list_cell_values(excel) == before and list_sheet_names(excel) == ["Sheet1"]


def test_esc_stops_the_work_and_shows_nothing(excel, monkeypatch):
    stopped = threading.Event()

    def run_forever(progress):
        try:
            while not stopped.wait(0.01):
                progress(1, 2)
        finally:
            stopped.set()

    monkeypatch.setattr(commands, "start_report", lambda _: Job("Comparing", run_forever))
    excel.on_do_events = excel.press_escape
    excel.click_button("compare", YES)
    assert stopped.wait(30)
    assert len(excel.dialogs) == 1 and len(excel.app.workbooks()) == 1
    assert excel.application.vba_get("StatusBar") is False


def test_a_cancelled_comparison_ends_without_a_report():
    job = commands.start_report(Selection(HISTORY_RANGE.value, "Sheet1!$A$1:$E$15"))
    job.cancel()
    with pytest.raises(CellError, match="cancelled"):
        job.get_result()


def test_a_second_click_during_a_job_is_ignored(excel):
    excel.on_do_events = lambda: excel.click_button("help")
    excel.click_button("check", YES)
    assert len(excel.app.workbooks()) == 1 and list_sheet_names(excel) == ["Sheet1", "CML check"]


def test_an_engine_killed_during_a_job_is_reported(excel):
    excel.on_do_events = excel.dll.kill_engine
    excel.click_button("check", YES)
    assert "Try again" in excel.dialogs[-1] and list_sheet_names(excel) == ["Sheet1"]


@pytest.mark.parametrize("method", METHODS)
def test_fit_inserts_live_formulas_that_do_not_collide(excel, method):
    excel.click_button(method, YES)
    assert len(excel.dialogs) == 1 and list_sheet_names(excel) == ["Sheet1", f"CML {method}"]
    assert excel.get_value("B10") == call(
        f"CML_{method}", HISTORY_RANGE.value, None, excel.get_value("E10:G10"), excel.get_value("B5")
    )
    assert excel.get_value("C10") < excel.get_value("D10")
    assert {"Summary", "Method", "Nutmeg"} <= set(list_cell_values(excel))
    assert not any(spill.blocked for spill in excel.book.active_sheet.spills.values())


def test_a_fitted_sheet_follows_its_inputs_options_and_data(excel):
    excel.select_range("A:E")
    excel.click_button("OLS", YES)
    excel.set_values("E10", 900)
    excel.set_values("B5", excel.get_value("B5").replace("form=auto", "form=power"))
    excel.set_values("Sheet1!A16", [["Oak", 800, 2500, 96, "LEO"]])
    assert excel.get_value("B10") == call(
        "CML_OLS", excel.get_value("Sheet1!A1:E16"), "power", excel.get_value("E10:G10")
    )
    assert "Oak" in list_cell_values(excel)


def test_fit_estimates_the_tables_own_cases_and_keeps_text_as_text(excel):
    excel.set_values("A16", [["=1+1", "?", 600, 60, "LEO"]])
    excel.set_values("C1", '=Mass; "dry", kg')
    excel.click_button("OLS", YES)
    assert excel.get_value("A10") == "=1+1" and excel.get_value("E9") == '=Mass; "dry", kg'
    assert excel.get_value("B10") == call("CML_OLS", HISTORY_RANGE.value, "auto", [[600, 60, "LEO"]])


def test_fit_keeps_an_incomplete_row_and_reports_an_excluded_copy_of_the_cost(excel):
    excel.set_values("F1", [["In thousands"], *([row[1] * 1000] for row in HISTORY_RANGE.value[1:])])
    excel.set_values("C5", None)
    excel.click_button("OLS", YES)
    for text in (excel.dialogs[0], excel.get_value("B7")):
        assert "In thousands" in text
    assert "14 rows" in excel.get_value("B6") and "thousands" not in excel.get_value("B6")


def test_fit_works_from_a_sheet_with_an_awkward_name_and_twice(excel):
    excel.book.active_sheet.vba_set("Name", "Bob's data")
    for _ in range(2):
        excel.app.evaluate("Worksheets(1).Activate")
        excel.click_button("KNN", YES)
    assert list_sheet_names(excel) == ["Bob's data", "CML KNN 2", "CML KNN"]
    assert excel.get_value("B6").startswith("KNN | Cost | 14 rows")


def test_without_dynamic_arrays_each_result_is_an_array_of_its_size(excel, older_excel):
    excel.click_button("OLS", YES)
    assert excel.get_range("C10").vba_get("CurrentArray").vba_get("Address") == "$C$10:$D$10"
    assert "Nutmeg" in list_cell_values(excel) and not excel.book.active_sheet.spills


def test_a_method_that_cannot_fit_says_why_and_adds_no_sheet(excel):
    excel.set_values("B2", 0)
    excel.click_button("MUPE", YES)
    assert "Alder" in excel.dialogs[-1] and list_sheet_names(excel) == ["Sheet1"]


@pytest.mark.parametrize("answers", [("3", "4, 5"), ("weight", "Life; orbit")])
def test_the_cost_and_drivers_can_be_changed_by_number_or_header(excel, answers):
    excel.click_button("OLS", NO, *answers, "none", YES)
    assert 'Cost: "Weight"\nDrivers: "Life" and "Orbit"' in excel.dialogs[-1]
    assert excel.get_value("B5") == "cost=Weight; drivers=Life, Orbit; form=auto; missing=impute"


def test_the_dialog_asks_when_two_columns_could_be_the_cost(excel):
    excel.set_values("B1", [["Dev cost", "Unit cost"]])
    excel.click_button("check", OK, "Unit cost", "all", YES)
    assert "Dev cost" in excel.dialogs[0] and "3 = Unit cost" in excel.dialogs[1]
    assert "The cost is Unit cost." in list_cell_values(excel)


def test_a_mistyped_header_is_asked_for_again(excel):
    excel.click_button("check", NO, "Cost", "Wieght", CANCEL)
    assert 'Did you mean "Weight"?' in excel.dialogs[-1]


@pytest.mark.parametrize("answers", [(CANCEL,), (NO, ""), (NO, "2", "")])
def test_cancelling_the_dialog_does_nothing(excel, answers):
    excel.click_button("OLS", *answers)
    assert len(excel.dialogs) == len(answers) and list_sheet_names(excel) == ["Sheet1"]


def test_a_cell_in_an_excel_table_stands_for_that_table(excel):
    excel.app.evaluate('ActiveSheet.ListObjects.Add(1, Range("A1:E12"), , 1)')
    excel.click_button("check", CANCEL)
    assert "A1:E12" in excel.dialogs[0]


@pytest.mark.parametrize(
    ("setup", "advice"),
    [
        ('Range("Z99").Select', "Select a cell inside your table"),
        ('Range("A1:B9,D1:D9").Select', "one block"),
        ("ActiveSheet.Protect", "Select the whole table"),
        ("ActiveWorkbook.Close", "Open a workbook first"),
    ],
)
def test_unsupported_selection_is_rejected_with_a_hint(excel, setup, advice):
    excel.app.evaluate(setup)
    excel.click_button("OLS")
    (message,) = excel.dialogs
    assert advice in message


def test_check_lists_what_cml_check_finds(excel):
    excel.click_button("check", YES)
    assert excel.get_spill("A8") == call("CML_CHECK", excel.get_value("Sheet1!A1:F15"))


def test_explain_error_gives_the_selected_cells_reason_even_after_a_restart(excel):
    excel.enter_formula("Q1", "=CML_KNN(A1:E15,40)")
    excel.enter_formula("Q2", "=CML_KNN(A1:E15,50)")
    excel.dll.kill_engine()
    for cell in ("Q1", "A1"):
        excel.select_range(cell)
        excel.click_button("explain")
    assert excel.dialogs[0].startswith("k is 40") and excel.dialogs[1] == "That cell shows no error."


def test_explain_error_names_text_in_a_column_of_numbers(excel):
    excel.set_values("C4", "heavy")
    excel.enter_formula("Q1", "=CML_OLS(A1:E15,,H1:J2)")
    excel.select_range("Q1")
    excel.click_button("explain")
    assert "Weight" in excel.dialogs[0] and "Cedar" in excel.dialogs[0]


def test_a_missing_temporary_directory_is_created(tmp_path):
    engine = Engine(tmp_path / "Temp")
    assert Path(engine.handle_request("scratch")[-1]).is_relative_to(tmp_path / "Temp")
    engine.handle_request("end")
    (tmp_path / "Temp").rmdir()


def test_help_opens_a_workbook_that_lists_every_function(excel):
    own = excel.book
    excel.click_button("help")
    excel.set_values("B4", "knn")
    assert excel.book is not own
    assert {function.signature for function in FUNCTIONS.values()} | {"k="} <= set(list_cell_values(excel))
    assert not isinstance(excel.get_value("A7"), CellError)


@pytest.mark.parametrize("address", ["C4", "A:F", "B1:E15"])
def test_a_command_leaves_out_hidden_rows_and_columns(excel, address):
    excel.run_statements("Rows(3).Hidden = True", "Columns(4).Hidden = True")
    excel.select_range(address)
    excel.click_button("compare", CANCEL)
    assert "Past programs: 13." in excel.dialogs[0]
    assert 'Drivers: "Weight" and "Orbit"' in excel.dialogs[0]


def test_live_formulas_are_refused_for_a_filtered_table(excel):
    excel.get_range("A1:F15").vba_get("AutoFilter", [5, "LEO"])
    excel.click_button("OLS", YES)
    assert "hidden programs" in excel.dialogs[-1] and list_sheet_names(excel) == ["Sheet1"]


def test_a_command_receives_number_formats_relative_to_the_selection(excel, monkeypatch):
    start_check_sheet = Mock(wraps=commands.start_check_sheet)
    monkeypatch.setattr(commands, "start_check_sheet", start_check_sheet)
    excel.get_range("C4:C6").vba_set("NumberFormat", '0 "kg"')
    excel.select_range("B1:E15")
    excel.click_button("check", YES)
    formatted_cells = {
        (row, block.left, code)
        for block, code in start_check_sheet.call_args.args[0].formatting.number_formats
        for row in range(block.top, block.bottom)
    }
    assert formatted_cells == {(row, 1, '0 "kg"') for row in (3, 4, 5)}


@pytest.mark.parametrize("number_format", ["[h]:mm", "h:mm"])
def test_live_formulas_are_refused_for_durations(excel, number_format):
    excel.set_values("D2", [[0.1 + row / 20] for row in range(14)])
    excel.get_range("D2:D15").vba_set("NumberFormat", number_format)
    excel.click_button("OLS", YES)
    assert "durations" in excel.dialogs[-1]


def test_the_report_leaves_out_a_hidden_program(excel):
    excel.run_statements("Rows(3).Hidden = True", 'Range("B3").Value2 = 987654')
    excel.click_button("compare", YES)
    values = [value for name in list_sheet_names(excel) for value in list_cell_values(excel, name)]
    assert "Nutmeg" in values and 987654 not in values


def test_protected_structure_prevents_a_live_sheet(excel):
    excel.app.evaluate("ActiveWorkbook.Protect")
    excel.click_button("OLS", YES)
    assert "structure is protected" in excel.dialogs[-1] and list_sheet_names(excel) == ["Sheet1"]
