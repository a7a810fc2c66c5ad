"""Workbooks keep working formulas when they pass between Excel and Calc."""

import openpyxl
import pytest
import xlsxwriter

from tests.calc.office import wait_until
from tests.calc.sheets import assert_cells_equal, kill_engine
from xlcostml import call
from xlcostml.functions.examples import CASE_RANGE, HISTORY_RANGE

ESTIMATE = call("CML_KNN", HISTORY_RANGE.value, 3, CASE_RANGE.value)
STALE_VALUE = -1


def write_excel_workbook(path, formulas, arrays=None):
    """Write a workbook with stale cached values, so that only a recalculation gives correct ones."""
    with xlsxwriter.Workbook(path) as workbook:
        sheet, history_sheet = workbook.add_worksheet("Estimate"), workbook.add_worksheet("Bob's (past)")
        header, *programs = HISTORY_RANGE.value
        history_sheet.add_table(
            "A1:E15", {"name": "Programs", "data": programs, "columns": [{"header": h} for h in header]}
        )
        for row, cells in enumerate(CASE_RANGE.value):
            sheet.write_row(row, 7, cells)
        workbook.define_name("History", "='Bob''s (past)'!$A$1:$E$15")
        workbook.define_name("Fitted", "=CML_KNN_FIT(History,3)")
        for row, formula in enumerate(formulas):
            sheet.write_formula(row, 0, formula, None, STALE_VALUE)
        for address, formula in (arrays or {}).items():
            sheet.write_dynamic_array_formula(address, formula, None, STALE_VALUE)
    return path


def read_saved_formulas(path):
    sheet = openpyxl.load_workbook(path).worksheets[0]
    return {
        cell.coordinate: getattr(cell.value, "text", cell.value)
        for row in sheet
        for cell in row
        if cell.data_type == "f"
    }


@pytest.mark.parametrize("read_only", [False, True])
def test_excel_formulas_recalculate_on_open(calc, output_directory, read_only):
    formulas = [
        "=CML_KNN(History,3,H1:J2)",
        "=[1]!CML_KNN('Bob''s (past)'!A:E,3,H1:J2)",
        r"='C:\Users\Ann Lee\xlcostml.xlam'!CML_KNN(Programs[#All],3,H1:J2)",
        "=_xludf.CML_PREDICT(xlcostml.xlam!CML_KNN_FIT(History,3),H1:J2)",
        "=_xlfn.SINGLE(CML_KNN(History,3,H1:J2))",
        "=CML_PREDICT(Fitted,H1:J2)",
    ]
    calc.open_document(write_excel_workbook(output_directory / "excel.xlsx", formulas), read_only)
    assert_cells_equal(calc, "A1:A6", [[ESTIMATE]] * 6)
    assert not calc.get_state()["is_modified"]
    assert calc.get_state()["undo_count"] == 0


def test_spill_reference_resolves_to_array_range(calc, output_directory):
    arrays = {
        "C1:D15": "=CML_DATA(Programs[[#All],[Cost]],Programs[[#All],[Weight]])",
        "F1:F14": "=CML_OLS(ANCHORARRAY(C1))",
    }
    calc.open_document(
        write_excel_workbook(output_directory / "spill.xlsx", ["=SUM(ANCHORARRAY(F1))"], arrays)
    )
    table = [row[1:3] for row in HISTORY_RANGE.value]
    assert_cells_equal(calc, "F1:F14", call("CML_OLS", table))
    # The estimates of a line with an intercept sum to the costs.
    assert calc.get_value("A1") == pytest.approx(sum(row[0] for row in table[1:]))


def test_spilled_results_are_resized_on_open(calc, output_directory):
    arrays = dict.fromkeys(("C1:C5", "E1:E20"), "=CML_OLS('Bob''s (past)'!A1:E15)")
    calc.open_document(write_excel_workbook(output_directory / "resized.xlsx", [], arrays))
    expected = [*call("CML_OLS", HISTORY_RANGE.value), [None]]
    assert_cells_equal(calc, "C1:C15", expected)
    assert_cells_equal(calc, "E1:E15", expected)
    assert not calc.get_state()["is_modified"]
    assert calc.get_state()["undo_count"] == 0


def test_saved_xlsx_has_unqualified_names_and_recalculates(calc, output_directory):
    note = "ORG.XLCOSTML.ADDIN.CML_KNN(CML_CELLS(A1)) <&>"
    formulas = {
        "P1": "=CML_KNN(A1:E15,3,H1:J2)",
        "P2": "=CML_WHY(P3)",
        "P3": "=CML_KNN(A1:E15,40,H1:J2)",
        "P4": "=CML_WHY(CML_KNN(A1:E15,40,H1:J2))",
        "P5": f'="{note}"&CML_VERSION()',
        "Q1": '=MATCH("Life",INDEX(CML_COEF(CML_OLS_FIT(A1:E15)),0,1),0)',
    }
    for address, formula in formulas.items():
        calc.enter_formula(address, formula)
    calc.write_cells("P6", [[note]])
    wait_until(lambda: calc.get_value("P2") == calc.get_value("P4") != calc.get_value("P3"))
    actual, path = calc.read_range("P1:P6"), output_directory / "saved.xlsx"
    calc.save_document(path)
    assert read_saved_formulas(path) == formulas
    assert openpyxl.load_workbook(path, data_only=True).active["P1"].value == pytest.approx(ESTIMATE)
    calc.enter_formula("P7", "=CML_VERSION()")
    calc.save_document()
    assert read_saved_formulas(path) == formulas | {"P7": "=CML_VERSION()"}
    calc.close_all()
    assert list(output_directory.iterdir()) == [path]
    calc.open_document(path)
    calc.recalculate_all()
    assert calc.read_range("P1:P6") == actual


def test_exported_copy_recalculates_and_saves_unqualified_names(calc, output_directory):
    formula = "=CML_KNN(OFFSET(A1,0,0,15,5),3,H1:J2)"
    calc.enter_formula("P1", formula)
    calc.save_copy(output_directory / "copy.xlsx")
    calc.open_document(output_directory / "copy.xlsx")
    calc.recalculate_all()
    assert_cells_equal(calc, "P1", ESTIMATE)
    calc.save_document()
    assert read_saved_formulas(output_directory / "copy.xlsx") == {"P1": formula}


@pytest.mark.parametrize("kind", ["ods", "xlsx"])
def test_model_is_refitted_after_reopening_with_new_engine(calc, output_directory, kind):
    calc.enter_formula("P1", "=CML_OLS_FIT(A1:E15)")
    calc.enter_formula("P2", "=CML_PREDICT(P1,H1:J2)")
    calc.save_document(output_directory / f"model.{kind}")
    calc.close_all()
    kill_engine(calc)
    calc.open_document(output_directory / f"model.{kind}")
    calc.enter_formula("H2", "900")
    assert_cells_equal(calc, "P2", call("CML_OLS", HISTORY_RANGE.value, None, [[900, 60, "LEO"]]))
