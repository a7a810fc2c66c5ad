"""Formulas entered in Calc give the same results as `xlcostml.call`."""

from datetime import date

import pytest

from tests.calc.office import wait_until
from tests.calc.sheets import assert_cells_equal, assert_formula_result, to_input_cells
from xlcostml import CellError, call
from xlcostml.functions.dispatch import FUNCTIONS, evaluate_formula
from xlcostml.functions.examples import CASE_RANGE, HISTORY_RANGE

TOO_MANY_NEIGHBORS = call("CML_KNN", HISTORY_RANGE.value, 40, CASE_RANGE.value)
LAUNCHES = [
    ["Cost", "Mass", "Reused", "Launched"],
    *([40 + 7 * n + n * n % 5, 100 + n * n, n % 3 == 0, date(2001 + n, 1 + n, 9)] for n in range(10)),
]


def replace_cell(rows, row, column, cell):
    rows = [list(line) for line in rows]
    rows[row][column] = cell
    return rows


@pytest.mark.parametrize("name", FUNCTIONS)
def test_example_matches_engine_result(calc, name):
    example = FUNCTIONS[name].example
    assert_formula_result(calc, "P1", example.formula, evaluate_formula(example))


def test_wizard_has_help_for_every_function_and_argument(calc):
    wizard = {name: texts for name, *texts in calc.get_wizard_help()}
    assert set(wizard) == {*FUNCTIONS, "CML_CELLS", "CML_RESULT"}
    for name, function in FUNCTIONS.items():
        assert wizard[name] == [function.help, [[item.name, item.help] for item in function.arguments]]


def test_unambiguous_formula_is_not_rewritten(calc):
    calc.write_cells("P2", [[None]])
    assert_formula_result(
        calc, "P1", "=CML_KNN(A1:E15,P2,H1:J2)", call("CML_KNN", HISTORY_RANGE.value, None, CASE_RANGE.value)
    )
    assert calc.get_formula("P1") == "=CML_KNN(A1:E15,P2,H1:J2)"


def test_blank_and_zero_are_distinguished_in_fill_down(calc):
    settings = [None, 0, 5, None]
    calc.write_cells("P1", [[setting] for setting in settings])
    calc.enter_formula("Q1", "=CML_RIDGE($A$1:$E$15,P1,$H$1:$J$2)")
    calc.fill_down("Q1:Q4")
    expected = [[call("CML_RIDGE", HISTORY_RANGE.value, setting, CASE_RANGE.value)] for setting in settings]
    assert expected[0] != expected[1]
    assert_cells_equal(calc, "Q1:Q4", expected)
    calc.write_cells("P1", [[0], [None]])
    assert_cells_equal(calc, "Q1:Q2", [expected[1], expected[0]])


@pytest.mark.parametrize("reference", ["Penalty", "INDEX(P1:P3,2)", "OFFSET(P1,1,0)", "$Inputs.B2"])
def test_indirectly_referenced_blank_is_not_zero(calc, reference):
    calc.write_cells("Inputs!A1", [["lambda"]])
    calc.define_name("Penalty", "$Inputs.$B$2")
    expected = call("CML_RIDGE", HISTORY_RANGE.value, None, CASE_RANGE.value)
    assert_formula_result(calc, "Q1", f"=CML_RIDGE(A1:E15,{reference},H1:J2)", expected)


def test_blank_case_is_an_error_not_an_omitted_argument(calc):
    error = call("CML_OLS", [row[1:3] for row in HISTORY_RANGE.value], None, [[None]])
    assert isinstance(error, CellError)
    assert_formula_result(calc, "P1", "=CML_OLS(B1:C15,,Q1)", error)


def test_ambiguous_blank_on_protected_sheet_returns_na(calc):
    calc.write_cells("P1", [[1], [0]])
    calc.enter_formula("Q1:R1", "=CML_RIDGE(A1:E15,P1,H1:J2)")
    calc.enter_formula("Q2:R2", "=CML_RIDGE(A1:E15,P2,H1:J2)")
    # An array formula on a protected sheet cannot be changed.
    calc.protect_sheet("P1")
    calc.write_cells("P1", [[None]])
    assert calc.get_value("Q1") == {"error": "#N/A"}


def test_result_text_supports_lookup_and_comparison(calc):
    coefficients = call("CML_COEF", call("CML_OLS_FIT", HISTORY_RANGE.value))
    term, value = coefficients[3][:2]
    assert_formula_result(calc, "P1", "=CML_COEF(CML_OLS_FIT(A1:E15))", coefficients)
    assert calc.get_formula("P1") == "{=CML_COEF(CML_OLS_FIT(A1:E15))}"
    calc.write_cells("AE1", [[{"formula": "=CML_OLS_FIT(A1:E15)"}], [{"formula": "=CML_KNN_FIT(A1:E15)"}]])
    expected_by_formula = {
        f'=VLOOKUP("{term}",P1:Q5,2,0)': value,
        "=VLOOKUP(P4,P1:Q5,2,0)": value,
        f'=VLOOKUP("{term}",CML_COEF(AE1),2,0)': value,
        f'=COUNTIF(P1:P5,"{term}")': 1,
        f'=EXACT(INDEX(CML_COEF(AE1),4,1),"{term}")': 1,
        f'=CML_VERSION()="{call("CML_VERSION")}"': 1,
        "=AE1=AE2": 0,
    }
    for row, (formula, expected) in enumerate(expected_by_formula.items(), 1):
        assert_formula_result(calc, f"AD{row}", formula, expected)
    assert_cells_equal(calc, "P1:T5", [row[:5] for row in coefficients])
    calc.write_cells("C4", to_input_cells([[CellError("#DIV/0!")]]))
    assert_cells_equal(calc, "P1:Q2", [[CellError("#DIV/0!")] * 2] * 2)


def test_booleans_and_dates_keep_their_types(calc):
    calc.write_cells("P1", to_input_cells(LAUNCHES))
    model = call("CML_OLS_FIT", LAUNCHES, "power")
    assert_formula_result(calc, "V1", '=CML_OLS_FIT(P1:S11,"power")', model)
    assert calc.get_formula("V1") == '=CML_OLS_FIT(P1:S11,"power")'
    # The same numbers without their formats are a different table, although Calc passes identical values.
    numbers = calc.read_range("P1:S11")
    calc.write_cells("P21", numbers)
    assert call("CML_OLS_FIT", numbers, "power") != model
    assert_formula_result(calc, "V2", '=CML_OLS_FIT(P21:S31,"power")', call("CML_OLS_FIT", numbers, "power"))
    calc.recalculate_all()
    assert_cells_equal(calc, "V1", model)


@pytest.mark.parametrize("code", ["#N/A", "#DIV/0!"])
def test_data_error_propagates_with_reason(calc, code):
    calc.enter_formula("P1", "=CML_OLS(A1:E15,,H1:J2)")
    calc.enter_formula("P2", "=CML_WHY(P1)")
    calc.write_cells("C4", to_input_cells([[CellError(code)]]))
    error = call("CML_OLS", replace_cell(HISTORY_RANGE.value, 3, 2, CellError(code)), None, CASE_RANGE.value)
    assert error.code == code
    assert_cells_equal(calc, "P1:P2", [[error], [error.reason]])


def test_invalid_case_fails_only_its_row_with_own_reason(calc):
    cases = [*CASE_RANGE.value, [CellError("#N/A"), 60, "LEO"], [600, 60, "MEO"]]
    calc.write_cells("H1", to_input_cells(cases))
    estimates = call("CML_OLS", HISTORY_RANGE.value, None, cases)
    assert_formula_result(calc, "P1", "=CML_OLS(A1:E15,,H1:J4)", estimates)
    calc.enter_formula("Q1", "=CML_WHY(P1)")
    calc.fill_down("Q1:Q3")
    assert_cells_equal(
        calc, "Q1:Q3", [["That cell shows no error."], *([row[0].reason] for row in estimates[1:])]
    )


def test_why_returns_referenced_cell_reason_not_latest(calc):
    calc.enter_formula("P1", "=CML_KNN_FIT(A1:E15,40)")
    calc.enter_formula("P2", "=1.1*CML_PREDICT(P1,H1:J2)")
    calc.enter_formula("P3", '=CML_ENET(A1:E15,{-1,5},H1:J2,"seed=1")')
    calc.enter_formula("Q1", "=CML_WHY(P1)")
    calc.fill_down("Q1:Q3")
    reasons = [TOO_MANY_NEIGHBORS.reason] * 2 + [
        call("CML_ENET", HISTORY_RANGE.value, [[-1, 5]], CASE_RANGE.value).reason
    ]
    assert_cells_equal(calc, "Q1:Q3", [[reason] for reason in reasons])


def test_whole_columns_match_table_and_include_new_rows(calc):
    calc.write_cells("Data!A1", [row[1:3] for row in HISTORY_RANGE.value])
    table = [list(row[1:3]) for row in HISTORY_RANGE.value]
    assert_formula_result(calc, "P1", "=CML_OLS_FIT($Data.A:B)", call("CML_OLS_FIT", table))
    wrapped = "=CML_OLS_FIT(CML_CELLS($Data.A:B))"
    assert wait_until(lambda: calc.get_formula("P1"), wrapped.__eq__) == wrapped
    calc.write_cells("Data!A16", [[800, 2500]])
    assert_cells_equal(calc, "P1", call("CML_OLS_FIT", [*table, [800, 2500]]))


@pytest.mark.parametrize("costs", ["Data", "Costs"])
def test_cml_data_aligns_whole_columns_when_last_cost_is_blank(calc, costs):
    calc.write_cells("Data!A1", [*HISTORY_RANGE.value, ["Oak", None, 900, 60, "LEO"]])
    calc.write_cells("Data!Z40", [["a note far below"]])
    calc.write_cells("Costs!A1", HISTORY_RANGE.value)
    data = f"CML_DATA(${costs}.B:B,$Data.C:E)"
    assert_formula_result(
        calc, "P1", f"=CML_OLS({data},,H1:J2)", call("CML_OLS", HISTORY_RANGE.value, None, CASE_RANGE.value)
    )
    calc.enter_formula("P2", f"=CML_KNN({data},40,H1:J2)")
    assert_formula_result(calc, "P3", "=CML_WHY(P2)", TOO_MANY_NEIGHBORS.reason)


def test_wrapping_reference_adds_no_undo_step(calc):
    calc.enter_formula("P1", "=CML_KNN(A1:E15,40,H1:J2)")
    initial_undo_count = calc.get_state()["undo_count"]
    calc.enter_formula("P2", "=1")
    undo_count_per_entry = calc.get_state()["undo_count"] - initial_undo_count
    assert_formula_result(calc, "P3", "=CML_WHY(P1)", TOO_MANY_NEIGHBORS.reason)
    assert calc.get_state()["undo_count"] == initial_undo_count + 2 * undo_count_per_entry
    calc.dispatch_command(".uno:Undo")
    assert calc.get_formula("P3") == ""


def test_cml_formula_uses_addresses_from_refs(calc):
    model = call("CML_OLS_FIT", HISTORY_RANGE.value)
    calc.write_cells("New case!B2", [CASE_RANGE.value[1]])
    calc.write_cells("P5", [["H2:J2"]])
    for corner, refs, addresses in (
        ("P1", "H2:J2", "H2:J2"),
        ("P2", "$'New case'.B2:D2", "'New case'!B2:D2"),
        ("P3", "P5", "H2:J2"),
    ):
        formula = f"=CML_FORMULA(CML_OLS_FIT(A1:E15),{refs})"
        assert_formula_result(calc, corner, formula, call("CML_FORMULA", model, addresses))


IRREGULAR_TABLES = {
    "a blank cost is a case": [["Cost", "x"], [2, 1], [None, 2], [6, 3], [8, 4]],
    "a blank driver is not zero": replace_cell(HISTORY_RANGE.value, 5, 2, None),
    "a zero is not blank": replace_cell(HISTORY_RANGE.value, 5, 2, 0),
    "text in a numeric column": replace_cell(HISTORY_RANGE.value, 5, 2, "TBD"),
    "numbers as text": replace_cell(replace_cell(HISTORY_RANGE.value, 2, 1, "$2,100"), 3, 2, "\u00a0260 "),
    "a title and a total": [
        ["Buses", *[None] * 4],
        [None] * 5,
        *HISTORY_RANGE.value,
        ["Total", 4091, None, None, None],
    ],
    "category with different case and spacing": replace_cell(HISTORY_RANGE.value, 1, 4, "leo "),
    "special characters in headers": [
        ['a"b', "Цена 😀", "@x\ny"],
        *(row[:3] for row in HISTORY_RANGE.value[1:]),
    ],
    "full precision": [["Cost", "x"], [0.9407596136, 1e-12], [1e15, 1 / 3], [0.1 + 0.2, 7], [5, 2]],
}


@pytest.mark.parametrize("kind", IRREGULAR_TABLES)
def test_irregular_table_reaches_engine_unchanged(calc, kind):
    table = IRREGULAR_TABLES[kind]
    calc.write_cells("Data!A1", table)
    block = f"$Data.A1:{'ABCDE'[len(table[0]) - 1]}{len(table)}"
    assert_formula_result(calc, "P1", f"=CML_OLS_FIT({block})", call("CML_OLS_FIT", table))
    assert_formula_result(calc, "Q1", f"=CML_OLS({block})", call("CML_OLS", table))


def test_empty_string_result_is_a_missing_value(calc):
    calc.write_cells("C6", [[{"formula": '=""'}]])
    expected = call("CML_OLS_FIT", replace_cell(HISTORY_RANGE.value, 5, 2, None), None, "missing=drop")
    assert_formula_result(calc, "P1", '=CML_OLS_FIT(A1:E15,,"missing=drop")', expected)
