"""Formulas typed into cells, through the built add-in's own VBA."""

import pytest

from tests.bus import BUS, BUS_DISTANCES, NEW_BUS
from xlcostml import CellError, call
from xlcostml.functions.dispatch import FUNCTIONS, evaluate_formula
from xlcostml.functions.examples import CASE_RANGE, HISTORY_RANGE

VALUE, NA = CellError("#VALUE!"), CellError("#N/A")


def to_displayed_value(result):
    """A cell keeps an error's code alone, and shows an empty result as empty text."""
    if isinstance(result, list):
        return [to_displayed_value(item) for item in result]
    return CellError(result.code) if isinstance(result, CellError) else "" if result is None else result


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_each_worked_example_shows_what_the_engine_gives(excel, function):
    shown = excel.enter_formula("Q1", function.example.formula)
    assert not isinstance(shown, CellError)
    assert shown == to_displayed_value(evaluate_formula(function.example))


def test_the_bus_rows_give_the_published_answers(excel):
    excel.set_values("A21", BUS)
    excel.set_values("B32", NEW_BUS)
    assert excel.enter_formula("Q1", '=CML_OLS(A21:D30,"power",B32:D32)') == pytest.approx(169.51, abs=0.005)
    knn = excel.enter_formula("Q2", '=CML_KNN(A21:D30,7,B32:D32,"form=power; scale=no")')
    assert knn == pytest.approx(232.23, abs=0.005)
    excel.enter_formula("Q3", '=CML_KNN_FIT(A21:D30,7,"form=power; scale=no")')
    _, *nearest = excel.enter_formula("Q4", "=CML_NEIGHBORS(Q3,B32:D32,9)")
    assert [row[1] for row in nearest] == pytest.approx(sorted(BUS_DISTANCES), abs=0.0005)


def test_the_svr_estimate_does_not_change_with_the_unit_of_cost(excel):
    excel.set_values("A21", BUS)
    excel.set_values("F21", [BUS[0], *([cost * 1e6, *drivers] for cost, *drivers in BUS[1:])])
    excel.set_values("B32", NEW_BUS)
    millions = excel.enter_formula("Q1", "=CML_SVR(A21:D30,,B32:D32)")
    assert excel.enter_formula("Q2", "=CML_SVR(F21:I30,,B32:D32)") == pytest.approx(millions * 1e6, rel=1e-6)


def test_without_x_one_estimate_a_row_spills(excel):
    assert excel.enter_formula("Q1", "=CML_OLS(A1:E15)") == call("CML_OLS", HISTORY_RANGE.value)
    assert excel.get_value("Q14") is not None


def test_an_argument_can_be_omitted_between_others(excel):
    assert excel.enter_formula("Q1", "=CML_KNN(A1:E15,,H1:J2)") == call(
        "CML_KNN", HISTORY_RANGE.value, None, CASE_RANGE.value
    )


def test_a_missing_required_argument_has_a_reason(excel):
    assert excel.enter_formula("Q1", "=CML_FIT(A1:E15)") == VALUE
    assert "method" in excel.enter_formula("Q2", "=CML_WHY(Q1)")


def test_a_blank_cell_as_x_is_an_error_and_not_every_row(excel):
    assert excel.enter_formula("Q1", "=CML_OLS(B1:C15,,Z9)") == VALUE


@pytest.mark.parametrize("data", ["A:E", "A1:E1048576"])
def test_whole_columns_end_where_the_sheet_does(excel, data):
    assert excel.enter_formula("Q1", f"=CML_OLS({data},,H1:J2)") == call(
        "CML_OLS", HISTORY_RANGE.value, None, CASE_RANGE.value
    )
    assert len(excel.dll.requests[-1][3][0][1]) == 15


def test_whole_columns_serve_for_cases_and_in_cml_data(excel):
    estimate = call("CML_OLS", HISTORY_RANGE.value, None, CASE_RANGE.value)
    excel.set_values("Z40", "a note far below")
    excel.set_values("A16", [["Oak", None, 900, 60, "LEO"]])
    assert excel.enter_formula("Q1", "=CML_OLS(A:E,,H:J)") == estimate
    assert excel.enter_formula("Q2", "=CML_OLS(CML_DATA(B:B,C:E),,H:J)") == estimate
    assert len(excel.enter_formula("R1", "=CML_OLS(A:E)")) == 15


def test_whole_columns_from_two_sheets_are_joined(excel):
    excel.app.evaluate("Worksheets.Add(After:=Worksheets(1))")
    excel.set_values("Sheet2!B1", [row[1:2] for row in HISTORY_RANGE.value])
    excel.set_values("Sheet2!F40", "a note far below")
    estimate = excel.enter_formula("Sheet1!Q1", "=CML_OLS(CML_DATA(Sheet2!B:B,C:E),,H1:J2)")
    assert estimate == call("CML_OLS", HISTORY_RANGE.value, None, CASE_RANGE.value)


def test_whole_rows_end_where_the_sheet_does(excel):
    excel.app.evaluate("Worksheets.Add(After:=Worksheets(1))")
    excel.set_values("Sheet2!A1", CASE_RANGE.value)
    excel.set_values("Sheet2!F9", "a note")
    assert excel.enter_formula("Sheet1!Q1", "=CML_OLS(A1:E15,,Sheet2!2:2)") == call(
        "CML_OLS", HISTORY_RANGE.value, None, CASE_RANGE.value
    )
    assert len(excel.dll.requests[-1][3][2][1][0]) == 6


def test_a_range_past_the_limit_is_refused_unread(excel):
    assert excel.enter_formula("A20", "=CML_OLS(B21:ZZ100000)") == VALUE
    assert "limit of 6,000,000" in excel.enter_formula("A19", "=CML_WHY(A20)")


def test_separate_ranges_point_to_cml_data(excel):
    assert excel.enter_formula("Q1", "=CML_OLS((B1:B15,D1:D15))") == VALUE
    assert "CML_DATA" in excel.enter_formula("Q2", "=CML_WHY(Q1)")


def test_an_edit_recalculates_the_model_and_its_estimate(excel):
    excel.enter_formula("Q1", "=CML_OLS_FIT(A1:E15)")
    before = excel.enter_formula("Q2", "=CML_PREDICT(Q1,H1:J2)")
    excel.set_values("B2", 620)
    assert (
        before != excel.get_value("Q2") == call("CML_OLS", excel.get_value("A1:E15"), None, CASE_RANGE.value)
    )


@pytest.mark.parametrize("code", ["#N/A", "#DIV/0!", "#REF!"])
def test_an_error_in_the_data_propagates_and_iferror_catches_it(excel, code):
    excel.set_values("C4", CellError(code))
    assert excel.enter_formula("Q1", "=CML_OLS(A1:E15,,H1:J2)") == CellError(code)
    assert excel.enter_formula("Q2", '=IFERROR(CML_OLS(A1:E15,,H1:J2),"caught")') == "caught"


def test_a_bad_case_is_a_real_error_in_its_own_row(excel):
    excel.set_values("H3", [[700, 48, "MEO"], [800, 48, "GEO"]])
    first, second, third = excel.enter_formula("Q1", "=CML_OLS(A1:E15,,H1:J4)")
    assert second == [VALUE] and min(first + third) > 0
    assert excel.enter_formula("R2", "=ISERROR(Q2)") is True


def test_currency_keeps_all_its_digits(excel):
    excel.set_values("B2", 0.9407596136)
    plain = excel.enter_formula("Q1", "=CML_OLS_FIT(A1:E15)")
    excel.get_range("B2:B15").vba_set("NumberFormat", "$#,##0.00")
    assert excel.enter_formula("Q2", "=CML_OLS_FIT(A1:E15)") == plain


def test_a_column_formatted_as_dates_is_read_as_dates(excel):
    excel.set_values("D1", [["Flew"], *([40_000 + 211 * row % 1_000] for row in range(14))])
    excel.get_range("D2:D15").vba_set("NumberFormat", "yyyy-mm-dd")
    findings = [row[2] for row in excel.enter_formula("Q1", "=CML_CHECK(A1:E15)")]
    assert any("Flew is a date" in finding for finding in findings)
    assert (
        excel.enter_formula("V1", "=CML_OLS(A1:E15,,C2:E2)")
        == excel.enter_formula("V2", "=CML_OLS(A1:E15)")[0][0]
    )


def test_a_date_comes_back_as_the_number_that_it_was(excel):
    table = [["Cost", "Flew"], [5, 10], [7, 40_000.25], [9, 41_000]]
    excel.set_values("Q1", table)
    excel.get_range("R2:R4").vba_set("NumberFormat", "yyyy-mm-dd")
    assert excel.enter_formula("T1", "=CML_DATA(Q1:Q4,R1:R4)") == table


def test_unicode_text_round_trips_through_com(excel):
    excel.set_values("B1", "Стоимость 成本")
    assert "Стоимость 成本" in excel.enter_formula("Q1", "=CML_OLS_FIT(A1:E15)")


def test_a_native_formula_stays_text_and_gives_the_estimate(excel):
    excel.enter_formula("Q1", '=CML_OLS_FIT(A1:E15,"power")')
    native = excel.enter_formula("Q2", "=CML_FORMULA(Q1,H2:J2)")
    assert native == call("CML_FORMULA", excel.get_value("Q1"), "H2:J2")
    assert excel.enter_formula("Q3", native) == pytest.approx(
        excel.enter_formula("Q4", "=CML_PREDICT(Q1,H2:J2)"), rel=1e-12
    )


@pytest.mark.parametrize(
    ("cell", "refs", "addresses"),
    [
        ("Q2", "(H2,I2,E3)", "H2,I2,E3"),
        ("Q2", "R1", "C9:E9"),
        ("Sheet2!A1", "Sheet1!H2:J2", "'Sheet1'!H2:J2"),
    ],
)
def test_refs_may_be_separate_cells_on_another_sheet_or_written_in_a_cell(excel, cell, refs, addresses):
    model = excel.enter_formula("Q1", "=CML_OLS_FIT(A1:E15)")
    excel.set_values("R1", "C9:E9")
    excel.app.evaluate("Worksheets.Add(After:=Worksheets(1))")
    excel.select_range("Sheet1!A1")
    assert excel.enter_formula(cell, f"=CML_FORMULA(Sheet1!Q1,{refs})") == call(
        "CML_FORMULA", model, addresses
    )


def test_a_ctrl_shift_enter_array_works(excel):
    assert excel.enter_formula("Q1:Q14", "=CML_OLS(A1:E15)", "FormulaArray") == call(
        "CML_OLS", HISTORY_RANGE.value
    )


def test_a_macro_can_call_a_function(excel):
    assert excel.app.evaluate('CML_KNN(Range("A1:E15"), 3, Range("H1:J2"))') == call(
        "CML_KNN", HISTORY_RANGE.value, 3, CASE_RANGE.value
    )


def test_slow_functions_wait_in_the_wizard_and_are_then_calculated(excel):
    excel.is_in_wizard = True
    excel.get_range("Q1").vba_set("Formula2", '=CML_TUNE(A1:E15,"KNN")')
    assert excel.get_value("Q1") == NA and not excel.dll.starts
    # The toolbars are also disabled while a workbook loads, and stay so here.
    excel.recalculate_books()
    assert excel.get_spill("Q1") == to_displayed_value(call("CML_TUNE", HISTORY_RANGE.value, "KNN"))
