"""The Cost ML menu."""

from tests.calc.office import wait_until
from tests.calc.sheets import (
    MESSAGE,
    assert_cells_equal,
    assert_formula_result,
    choose_command,
    dismiss_message,
    kill_engine,
)
from xlcostml import call
from xlcostml.functions.examples import CASE_RANGE, HISTORY_RANGE
from xlcostml.hosts.calc.menu_commands import MENU_COMMANDS
from xlcostml.hosts.calc.sheet_encoding import convert_formula
from xlcostml.workbooks.templates import TEMPLATES

CONFIRMATION, PROGRESS = "Compare all methods", "Cost ML: working"
SLOW_TABLE = [
    ["Cost", "a", "b"],
    *([100 + n * n % 97 + n, 1 + n % 89, 1 + n * 7 % 61] for n in range(20_000)),
]


def start_comparison(calc, table):
    calc.write_cells("Data!B3", table)
    calc.select_range("Data!C5")
    choose_command(calc, "Compare all methods...")


def read_all_text(calc):
    ranges = (calc.read_range(f"{sheet}!A1:L60") for sheet in calc.get_state()["sheets"])
    return "\n".join(cell for rows in ranges for row in rows for cell in row if isinstance(cell, str))


def test_compare_expands_selection_and_uses_confirmed_drivers(calc, account):
    start_comparison(calc, HISTORY_RANGE.value)
    dialog = calc.get_dialog(CONFIRMATION)
    assert "'Data'!B3:F17" in dialog["text"]
    assert dialog["selected_items"] == [["Cost"], ["Weight", "Life", "Orbit"]]
    calc.select_item(CONFIRMATION, 1, "Life", False)
    calc.press_button(CONFIRMATION, "Compare")
    assert wait_until(lambda: calc.select_other_document() or calc.get_dialog(MESSAGE)) is True
    report = read_all_text(calc)
    ranking = call("CML_COMPARE", HISTORY_RANGE.value, None, None, "drivers=Weight, Orbit")
    assert all(row[ranking[0].index("Method")] in report for row in ranking[1:])
    scores = [
        cell
        for sheet in calc.get_state()["sheets"]
        for row in calc.read_range(f"{sheet}!A1:L60")
        for cell in row
    ]
    best_score = next(cell for cell in ranking[1][1:] if isinstance(cell, float) and cell % 1)
    assert any(isinstance(cell, float) and abs(cell / best_score - 1) < 1e-9 for cell in scores)
    assert not calc.get_state()["url"].startswith("file:")
    assert calc.get_dialog(PROGRESS) is None
    calc.close_all()
    assert not [
        path
        for path in account.temporary_directory.rglob("*")
        if path.is_file() and path.read_bytes()[:2] == b"PK"
    ]


def test_ambiguous_cost_column_requires_user_choice(calc):
    start_comparison(
        calc, [["Mass", "Dev cost", "Unit cost"], *([r[2], r[1], r[3]] for r in HISTORY_RANGE.value[1:])]
    )
    assert calc.get_dialog(CONFIRMATION)["selected_items"] == [[], []]
    calc.select_item(CONFIRMATION, 0, "Unit cost")
    dialog = wait_until(lambda: calc.get_dialog(CONFIRMATION), lambda actual: actual["selected_items"][1])
    assert dialog["selected_items"][0] == ["Unit cost"]
    assert "Mass" in dialog["selected_items"][1]
    calc.press_button(CONFIRMATION, "Cancel")
    assert wait_until(lambda: calc.get_dialog(CONFIRMATION) is None)


def test_comparison_shows_progress_and_can_be_cancelled(calc):
    start_comparison(calc, SLOW_TABLE)
    calc.press_button(CONFIRMATION, "Compare")
    wait_until(lambda: calc.get_dialog(PROGRESS), lambda actual: actual and "Comparing" in actual["text"])
    calc.press_button(PROGRESS, "Cancel")
    assert wait_until(lambda: calc.get_dialog(PROGRESS) is None)
    assert_formula_result(calc, "P1", "=CML_VERSION()", call("CML_VERSION"))
    assert not calc.select_other_document()


def test_comparison_reports_engine_restart(calc):
    start_comparison(calc, SLOW_TABLE)
    calc.press_button(CONFIRMATION, "Compare")
    wait_until(lambda: calc.get_dialog(PROGRESS))
    kill_engine(calc)
    assert "restarted" in dismiss_message(calc)


def test_explain_error_shows_reason_of_selected_cell(calc):
    calc.enter_formula("P1", "=CML_KNN(A1:E15,40,H1:J2)")
    calc.enter_formula("P2", "=CML_KNN(A1:E15,50,H1:J2)")
    calc.select_range("P1")
    choose_command(calc, "Explain error")
    assert dismiss_message(calc) == call("CML_KNN", HISTORY_RANGE.value, 40, CASE_RANGE.value).reason
    calc.select_range("P3")
    choose_command(calc, "Explain error")
    assert dismiss_message(calc) == "That cell shows no error."


def test_empty_selection_shows_message(calc):
    calc.select_range("Z40")
    choose_command(calc, "Compare all methods...")
    assert dismiss_message(calc)
    assert calc.get_dialog(CONFIRMATION) is None


def test_menu_lists_templates_and_opened_template_recalculates(calc):
    assert {template.title for template in TEMPLATES.values()} < set(calc.get_menu_commands())
    choose_command(calc, TEMPLATES["my_estimate"].title)
    assert wait_until(calc.select_other_document)
    assert "14 rows" in read_all_text(calc)
    calc.write_cells("Data!A16", [["Oak", 800, 2500, 100, "GEO"]])
    assert wait_until(lambda: "15 rows" in read_all_text(calc))


def insert_live_sheet(calc, command_name, sheet_name):
    command = MENU_COMMANDS[command_name]
    calc.select_range("Bob's, past!C5")
    choose_command(calc, f"{command.title}...")
    calc.press_button(command.title, command.button_label)
    assert wait_until(lambda: sheet_name in calc.get_state()["sheets"] or calc.get_dialog(MESSAGE)) is True


def test_fit_inserts_live_sheet_as_one_undo_step(calc):
    table = [list(row) for row in HISTORY_RANGE.value]
    calc.write_cells("Bob's, past!B3", table)
    insert_live_sheet(calc, "fit=RIDGE", "CML RIDGE")
    options = calc.get_value("CML RIDGE!B5")
    assert "form=auto" in options
    assert_cells_equal(calc, "CML RIDGE!B6", call("CML_RIDGE_FIT", table, None, options))
    model = calc.get_value("CML RIDGE!B6")
    summary = call("CML_SUMMARY", model)
    assert_cells_equal(calc, f"CML RIDGE!A13:B{12 + len(summary)}", summary)
    assert_cells_equal(calc, "CML RIDGE!D13:H17", [row[:5] for row in call("CML_COEF", model)])
    assert set(calc.read_range("CML RIDGE!A11:AZ11")[0]) == {""}
    insert_live_sheet(calc, "fit=RIDGE", "CML RIDGE 2")
    calc.dispatch_command(".uno:Undo")
    assert calc.get_state()["sheets"][-1] == "CML RIDGE"
    table[1][1] = 300
    calc.write_cells("Bob's, past!B3", table)
    case = calc.read_range("CML RIDGE!E10:G10")
    assert_cells_equal(calc, "CML RIDGE!B10", call("CML_RIDGE", table, None, case, options))


def test_check_inserts_findings_and_reports_missing_rows(calc):
    calc.write_cells("Bob's, past!B3", HISTORY_RANGE.value)
    insert_live_sheet(calc, "check", "CML check")
    findings = call("CML_CHECK", HISTORY_RANGE.value, None, calc.get_value("CML check!B5"))
    assert_cells_equal(calc, f"CML check!A8:D{7 + len(findings)}", findings)
    assert calc.get_value("CML check!A6") == ""
    formula = calc.get_formula("CML check!A8")[1:-1]
    for row_count, notice in (
        (len(findings) - 3, "Rows missing below: 3."),
        (len(findings) + 2, "Surplus rows below: 2."),
    ):
        calc.select_range("CML check!A8:D99")
        calc.dispatch_command(".uno:ClearContents")
        calc.enter_formula(f"CML check!A8:D{7 + row_count}", formula)
        assert calc.get_value("CML check!A6").startswith(notice)


def test_commands_omit_hidden_rows_and_columns(calc):
    calc.hide_cells("Data!A6:A7", "Rows")
    calc.hide_cells("Data!E1", "Columns")
    start_comparison(calc, HISTORY_RANGE.value)
    dialog = calc.get_dialog(CONFIRMATION)
    calc.press_button(CONFIRMATION, "Cancel")
    assert "Past programs: 12." in dialog["text"]
    assert dialog["selected_items"] == [["Cost"], ["Weight", "Orbit"]]
    wait_until(lambda: calc.get_dialog(CONFIRMATION) is None)


def test_commands_read_number_formats_of_any_locale(calc):
    calc.write_cells("Bob's, past!B3", HISTORY_RANGE.value)
    # In Finnish, T is the code for hours.
    calc.set_number_format("Bob's, past!E4:E17", "[TT]:MM", "fi", "FI")
    calc.select_range("Bob's, past!C5")
    choose_command(calc, "Check data...")
    calc.press_button("Check data", "Check")
    assert "durations" in dismiss_message(calc)


def test_resize_result_grows_and_shrinks_without_overwriting(calc):
    calc.enter_formula("P1", "=CML_OLS(A1:E15)")
    calc.write_cells("P9", [["note"]])
    choose_command(calc, "Resize result")
    assert "P1:P14" in dismiss_message(calc)
    assert calc.get_value("P9") == "note"
    calc.write_cells("P9", [[None]])
    choose_command(calc, "Resize result")
    assert_cells_equal(calc, "P1:P14", call("CML_OLS", HISTORY_RANGE.value))
    calc.enter_formula("R1:S20", "=CML_OLS(A1:E15)")
    choose_command(calc, "Resize all results")
    assert_cells_equal(calc, "R14:S15", [[calc.get_value("P14"), ""], ["", ""]])
    calc.dispatch_command(".uno:Undo")
    assert calc.get_formula("S20") == "{=CML_OLS(A1:E15)}"


def test_formula_conversion_preserves_text_and_sheet_names():
    formula = """=CML_X('a,b''!'!A1,Data!B2,"c,d!;",{1,2;3,4})"""
    assert convert_formula(formula) == """=CML_X($'a,b''!'.A1;$Data.B2;"c,d!;";{1;2|3;4})"""
