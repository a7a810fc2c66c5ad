"""The ribbon's commands, through the installed add-in on the real bridge."""

from tests.excel.harness import CANCEL, YES
from xlcostml.models.registry import METHODS


def collect_cell_values(excel):
    return {cell.value for sheet in excel.book.sheets_ for cell in sheet.cells_.values()}


def test_compare_opens_a_report_and_leaves_no_file_behind(windows, excel):
    data = excel.book
    excel.select_range("A1:E15")
    excel.click_button("compare", YES)
    assert len(excel.dialogs) == 1, excel.dialogs
    assert excel.book is not data
    assert {"Nutmeg", *METHODS} <= collect_cell_values(excel)
    assert not list(windows.drive.glob("**/Temp/xlcostml-*"))


def test_report_uses_the_user_temporary_directory(windows, excel, dll):
    excel.enter_formula("P1", "=CML_VERSION()")
    *_, temporary_file = dll.send_request(
        "call_udf", "xlcostml.hosts.excel.server", "handle_request", ["scratch"]
    )
    dll.send_request("call_udf", "xlcostml.hosts.excel.server", "handle_request", ["end"])
    assert windows.to_local_path(temporary_file).is_relative_to(windows.home)


def test_fit_inserts_a_sheet_of_live_formulas(excel):
    excel.select_range("A1:E15")
    excel.click_button("RIDGE", YES)
    assert len(excel.dialogs) == 1, excel.dialogs
    sheet = excel.book.active_sheet
    live = [cell for cell in sheet.cells_.values() if "CML_" in (cell.formula or "")]
    assert any("CML_RIDGE_FIT" in cell.formula and "Cost" in cell.value for cell in live)


def test_hidden_rows_and_number_formats_cross_the_bridge(excel):
    excel.run_statements("Rows(3).Hidden = True", 'Range("D2:D15").NumberFormat = "[h]:mm"')
    excel.select_range("A1:E15")
    excel.click_button("compare", CANCEL)
    assert "Past programs: 13." in excel.dialogs[0]
    excel.run_statements("Rows(3).Hidden = False")
    excel.click_button("OLS", YES)
    assert "durations" in excel.dialogs[-1]


def test_explain_error_names_the_column_and_the_row(excel):
    excel.set_values("C4", "heavy")
    excel.enter_formula("P1", "=CML_OLS(A1:E15,,H1:J2)")
    excel.select_range("P1")
    excel.click_button("explain")
    assert "Weight" in excel.dialogs[-1]
    assert "Cedar" in excel.dialogs[-1]
