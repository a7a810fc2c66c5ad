"""Cell formulas, through the installed add-in's VBA, xlwings' DLL and its COM server."""

from datetime import date

import pytest

from benchmarks.simulated import simulate_cost_table
from tests.excel.harness import Excel
from tests.wine.real_dll import RealDll
from xlcostml import CellError, call
from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.functions.examples import CASE_RANGE, HISTORY_RANGE

OLS = '=CML_OLS(A1:E15,"power",H1:J2)'


def to_displayed_value(result):
    if isinstance(result, list):
        return [to_displayed_value(item) for item in result]
    return "" if result is None else result


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_shows_exactly_what_call_gives(excel, dll, name):
    shown = excel.enter_formula("A30", FUNCTIONS[name].example.formula)
    assert not isinstance(shown, CellError), excel.enter_formula("P1", "=CML_WHY(A30)")
    if name != "CML_WHY":
        assert shown == to_displayed_value(dll.send_request("evaluate_example", name))


@pytest.mark.parametrize("name", ["CML_OLS", "CML_MUPE", "CML_RIDGE", "CML_SVR", "CML_KNN", "CML_FOREST"])
def test_windows_estimates_what_this_system_estimates(excel, name):
    expected = call(name, HISTORY_RANGE.value, None, CASE_RANGE.value)
    assert excel.enter_formula("P1", f"={name}(A1:E15,,H1:J2)") == pytest.approx(expected, rel=1e-6)


def test_an_edit_recalculates_a_whole_column_formula(excel):
    excel.set_values("R1", [["Cost", "Size"], [1, 1], [3, 2], [2, 3], [4, 4]])
    assert excel.enter_formula("P1", "=CML_OLS(R:S,,5)") == pytest.approx(4.5)
    excel.set_values("R5", 9)
    assert excel.get_value("P1") == pytest.approx(9.5)


@pytest.mark.parametrize("code", ["#N/A", "#DIV/0!", "#REF!"])
def test_an_error_in_the_data_propagates_and_is_explained(excel, code):
    excel.set_values("C4", CellError(code))
    assert excel.enter_formula("P1", OLS) == CellError(code)
    assert excel.enter_formula("P2", '=IFERROR(P1,"caught")') == "caught"
    assert "Weight" in excel.enter_formula("P3", "=CML_WHY(P1)")


def test_a_bad_case_is_a_real_error_in_its_own_row(excel):
    excel.set_values("H3", [["heavy", 60, "LEO"]])
    [good], [bad] = excel.enter_formula("P1", '=CML_OLS(A1:E15,"power",H1:J3)')
    assert good == pytest.approx(call("CML_OLS", HISTORY_RANGE.value, "power", CASE_RANGE.value))
    assert bad == CellError("#VALUE!")


def test_unicode_text_round_trips_through_com(excel):
    names = ["Спутник", "北斗", "Ariane-é", "قمر", "Rocket 🚀"]
    excel.set_values(
        "R1", [["Name", "Стоимость", "質量"], *([name, 10 * n, n] for n, name in enumerate(names, 1))]
    )
    model = excel.enter_formula("P1", '=CML_KNN_FIT(R1:T6,2,"cost=Стоимость")')
    assert "Стоимость" in model
    nearest = excel.enter_formula("A30", "=CML_NEIGHBORS(P1,0.5,5)")
    assert [row[0] for row in nearest[1:]] == names


def test_dates_round_trip_through_com(excel):
    past = [["Cost", "Start"], *([cost, date(2000 + n, 3, 1)] for n, cost in enumerate((5, 6, 8, 9, 13)))]
    serials = [[cost, (start - date(1899, 12, 30)).days] for cost, start in past[1:]]
    excel.set_values("R1", [past[0], *serials])
    excel.get_range("S2:S6").vba_set("NumberFormat", "yyyy-mm-dd")
    assert excel.enter_formula("P1", '=INDEX(CML_OLS(R1:S6,"power"),5,1)') == pytest.approx(
        call("CML_OLS", past, "power")[4][0]
    )


def test_escape_interrupts_a_formula_that_is_being_polled(excel, dll, monkeypatch):
    excel.set_values("R1", simulate_cost_table(400, 5))
    send_request = dll.send_request

    def press_escape_on_poll(*request):
        if request[-1] == ("poll",) and not pressed:
            pressed.append(True)
            excel.press_escape()
        return send_request(*request)

    pressed = []
    monkeypatch.setattr(dll, "send_request", press_escape_on_poll)
    assert excel.enter_formula("Z1", "=CML_COMPARE(R1:W401)") == CellError("#N/A")
    assert "Esc" in excel.enter_formula("P1", "=CML_WHY(Z1)")
    assert excel.enter_formula("P2", OLS) > 0


def test_a_second_excel_has_an_engine_of_its_own_which_ends_with_it(windows, excel, dll):
    excel.enter_formula("P1", OLS)
    first = set(dll.send_request("list_engines"))
    other = RealDll(windows)
    try:
        assert Excel(windows.addin.read_bytes(), other).enter_formula("A1", "=CML_VERSION()") == call(
            "CML_VERSION"
        )
        assert windows.to_local_path(other.get_current_directory()) == windows.home
        started = set(dll.send_request("list_engines")) - first
        library_paths = " ".join(dll.send_request("list_libraries", list(started)))
    finally:
        other.close()
    assert "numpy" in library_paths and "pandas" not in library_paths
    assert dll.send_request("wait_for_exit", list(started))


# Last, since each test has new VBA, which would not know of the dead engine.
def test_a_killed_engine_is_restarted_and_refits_its_models(excel, dll):
    excel.enter_formula("P1", '=CML_OLS_FIT(A1:E15,"power")')
    excel.enter_formula("P2", "=CML_PREDICT(P1,H1:J2)")
    before = dll.send_request("list_engines")
    assert dll.send_request("kill_engine")
    excel.set_values("H2", 900)
    case = [CASE_RANGE.value[0], (900, 60, "LEO")]
    assert excel.get_value("P2") == pytest.approx(call("CML_OLS", HISTORY_RANGE.value, "power", case))
    assert dll.send_request("list_engines") not in ([], before)
