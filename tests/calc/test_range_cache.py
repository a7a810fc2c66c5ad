"""Formulas that share a large table follow every change to it, although the extension caches ranges."""

import pytest

from benchmarks.simulated import simulate_cost_table
from tests.calc.office import wait_until
from tests.calc.sheets import assert_cells_equal
from xlcostml import call

ROW_COUNT = 7600
CASES = [[2.0], [3.0], [5.0]]


def create_table():
    return [row[:2] for row in simulate_cost_table(ROW_COUNT, 4)]


def compute_estimates(table):
    return [[call("CML_OLS", table, "linear", [case])] for case in CASES]


@pytest.fixture(params=["$Data.$A$1:$B$7601", "$Data.$A:$B"])
def table(calc, request):
    """The table in Data!A1:B7601, which the formulas in Data!E1:E3 take through the wrapper."""
    table = create_table()
    calc.write_cells("Data!A1", table)
    calc.write_cells("Data!D1", CASES)
    calc.enter_formula("Data!E1", f'=CML_OLS({request.param},"linear",D1)')
    calc.fill_down("Data!E1:E3")
    assert_cells_equal(calc, "Data!E1:E3", compute_estimates(table))
    return table


def test_estimates_follow_edit_undo_and_redo(calc, table):
    original_estimates = compute_estimates(table)
    calc.enter_formula("Data!A30", "900")
    table[29][0] = 900
    assert calc.read_range("Data!E1:E3") == compute_estimates(table) != original_estimates
    calc.dispatch_command(".uno:Undo")
    assert calc.read_range("Data!E1:E3") == original_estimates
    calc.dispatch_command(".uno:Redo")
    assert calc.read_range("Data!E1:E3") == compute_estimates(table)


def test_estimates_follow_sorting_one_column(calc, table):
    calc.sort_range("Data!A2:A7601")
    for row, cost in zip(table[1:], sorted(row[0] for row in table[1:]), strict=True):
        row[0] = cost
    assert calc.read_range("Data!E1:E3") == compute_estimates(table)


def test_estimates_follow_each_macro_edit_without_idle_time(calc, table):
    costs = [500.0, 700.0, 500.0]
    expected = [compute_estimates([*table[:29], [cost, table[29][1]], *table[30:]]) for cost in costs]
    assert calc.set_values_and_read("Data!A30", costs, "Data!E1:E3") == expected


@pytest.mark.parametrize("is_locked", [False, True])
def test_estimates_follow_macro_edits_that_keep_the_sum(calc, is_locked):
    table = [[*row, "AB"[index % 2] if index else "Kind"] for index, row in enumerate(create_table())]
    calc.write_cells("Data!A1", table)
    calc.enter_formula("Data!E1", '=CML_OLS($Data.$A:$C,"linear",{2,"A"})')
    calc.fill_down("Data!E1:E3")
    # Calc calculates a formula in the edited row, for that row's height, before it reports the edit.
    calc.set_wrap_text("Data!A1:E3")
    levels = ["A", "B", "A", "B"]
    tables = ([table[0], [*table[1][:2], level], *table[2:]] for level in levels)
    expected = [[[call("CML_OLS", edited, "linear", [[2, "A"]])]] * 3 for edited in tables]
    assert expected[0] != expected[1]
    assert calc.set_values_and_read("Data!C2", levels, "Data!E1:E3", is_locked) == expected


def test_removing_the_sheet_of_a_cached_range_gives_reference_errors(calc, table):
    calc.write_cells("Other!A1", table)
    calc.enter_formula("Data!G1", '=CML_OLS($Other.$A:$B,"linear",D1)')
    calc.fill_down("Data!G1:G3")
    calc.recalculate_and_remove_sheet("Other")
    assert calc.read_range("Data!G1:G3") == [[{"error": "#REF!"}]] * 3
    assert calc.read_range("Data!E1:E3") == compute_estimates(table)


@pytest.mark.parametrize(
    ("variable", "is_hidden"), [("Data!A30", False), ("Data!A30", True), ("Data!G1", False)]
)
def test_goal_seek_sees_each_trial_value(calc, table, variable, is_hidden):
    if is_hidden:
        calc.hide_cells("Data!A30", "Rows")
    calc.write_cells("Data!G1", [[table[29][0]]])
    if variable == "Data!G1":
        calc.enter_formula("Data!A30", "=G1")
    table[29][0] = 900
    assert calc.seek_goal("Data!E2", variable, compute_estimates(table)[1][0]) == pytest.approx(900, rel=1e-4)


def test_goal_seek_changes_a_small_driver_beside_large_costs(calc):
    header, *rows = create_table()
    table = [header, *([cost * 1e12, size] for cost, size in rows)]
    calc.write_cells("Data!A1", table)
    calc.enter_formula("Data!E1", '=CML_OLS($Data.$A:$B,"linear",50)/1E6')
    table[29][1] += 5
    goal = call("CML_OLS", table, "linear", 50) / 1e6
    assert calc.seek_goal("Data!E1", "Data!B30", goal) == pytest.approx(table[29][1], rel=1e-4)


def test_multiple_operations_see_each_substituted_input(calc, table):
    calc.write_cells("Data!G1", [[table[29][0]], [500], [700]])
    calc.enter_formula("Data!A30", "=G1")
    original_estimates = compute_estimates(table)
    for row, cost in ((2, 500), (3, 700)):
        calc.enter_formula(f"Data!H{row}", f"=MULTIPLE.OPERATIONS(E2,G1,G{row})")
        table[29][0] = cost
        assert calc.get_value(f"Data!H{row}") == compute_estimates(table)[1][0]
    assert calc.read_range("Data!E1:E3") == original_estimates


def test_multiple_operations_see_a_substituted_category(calc):
    table = [[*row, "AB"[index % 2] if index else "Kind"] for index, row in enumerate(create_table())]
    calc.write_cells("Data!A1", table)
    calc.write_cells("Data!G1", [[1], [0], [1]])
    calc.enter_formula("Data!C2", '=IF(G1,"B","A")')
    calc.enter_formula("Data!E1", '=CML_OLS($Data.$A:$C,"linear",{2,"A"})')
    calc.enter_formula("Data!H2", "=MULTIPLE.OPERATIONS($E$1,$G$1,G2)")
    calc.fill_down("Data!H2:H3")
    calc.recalculate_all()
    tables = ([table[0], [*table[1][:2], level], *table[2:]] for level in "AB")
    assert calc.read_range("Data!H2:H3") == [
        [call("CML_OLS", edited, "linear", [[2, "A"]])] for edited in tables
    ]


@pytest.mark.parametrize("address", ["P1", "P1:P2"])
def test_typed_whole_columns_are_wrapped_before_first_calculation(calc, address):
    table = create_table()
    calc.write_cells("Data!A1", table)
    formula = calc.enter_and_get_formula(address, '=CML_OLS($Data.A:B,"linear",2)')
    assert formula.strip("{}") == '=CML_OLS(CML_CELLS($Data.A:B),"linear",2)'
    assert calc.get_value("P1") == compute_estimates(table)[0][0]
    calc.dispatch_command(".uno:Undo")
    assert calc.get_formula("P1") == ""
    calc.dispatch_command(".uno:Redo")
    assert calc.get_value("P1") == compute_estimates(table)[0][0]


def test_text_that_resembles_a_formula_is_not_wrapped(calc):
    assert calc.enter_and_get_formula("P1", "Try CML_OLS(A:B)") == "Try CML_OLS(A:B)"


@pytest.mark.parametrize("data", ["$Data.A:B", "OFFSET($Data.A1,0,0,7601,2)"])
def test_wrapped_formula_keeps_its_result_in_manual_calculation_mode(calc, data):
    table = create_table()
    calc.write_cells("Data!A1", table)
    calc.dispatch_command(".uno:AutomaticCalculation")
    calc.enter_formula("P1", f'=CML_OLS({data},"linear",2)')
    wait_until(lambda: "CML_CELLS" in calc.get_formula("P1"))
    assert calc.get_value("P1") == compute_estimates(table)[0][0]
    calc.write_cells("Data!A30", [[900]])
    assert calc.get_value("P1") == compute_estimates(table)[0][0]
