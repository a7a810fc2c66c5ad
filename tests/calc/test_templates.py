"""The templates and the tutorial in Calc. The pasted tables are simulated."""

import csv
import re
import shutil
import subprocess
import zipfile
from pathlib import Path

import openpyxl
import pytest

from tests.calc.office import wait_until
from tests.calc.sheets import assert_cells_equal, choose_command, kill_engine, to_expected_cells
from tests.simulated import simulate_programs
from tests.workbooks.test_templates import render_cached, simulate_wbs
from xlcostml import CellError, call
from xlcostml.examples import NUCLEAR_PLANTS
from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.installer.libreoffice import LibreOffice, find_libreoffice
from xlcostml.workbooks.templates import TEMPLATES

FIXTURE_DIRECTORY = Path(__file__).with_name("fixtures") / "0.1.0"
THEN_YEAR_LABEL = "Budget, in then-year dollars"
TUTORIAL = Path(__file__).parents[2] / "docs/tutorial.md"


def open_template(calc, output_directory, name):
    path = output_directory / f"{name}.xlsx"
    path.write_bytes(render_cached(name))
    calc.open_document(path)
    return openpyxl.load_workbook(path, data_only=True)


def get_used_range(sheet):
    return f"{sheet.title}!A1:{sheet.cell(sheet.max_row, sheet.max_column).coordinate}"


def is_same_value(saved, actual):
    if isinstance(actual, dict):
        return saved == actual["error"]
    return actual == (
        pytest.approx(float(saved), rel=1e-9, abs=1e-12) if isinstance(saved, int | float) else saved or ""
    )


@pytest.mark.parametrize("name", TEMPLATES)
def test_template_recalculates_to_saved_values(calc, output_directory, name):
    workbook = open_template(calc, output_directory, name)
    calc.recalculate_all()
    differences = [
        (sheet.title, cell.coordinate, cell.value, actual)
        for sheet in workbook
        for row, actual_row in zip(sheet.iter_rows(), calc.read_range(get_used_range(sheet)), strict=True)
        for cell, actual in zip(row, actual_row, strict=True)
        if not is_same_value(cell.value, actual)
    ]
    assert differences == []
    calc.save_document(output_directory / "again.xlsx")
    with zipfile.ZipFile(output_directory / "again.xlsx") as saved:
        formulas = b"".join(saved.read(part) for part in saved.namelist() if "worksheets/sheet" in part)
    assert re.search(rb"<f[^>]*>[^<]*CML_", formulas)
    assert not re.search(rb"XLCOSTML\.ADDIN|CML_CELLS|CML_RESULT", formulas)


@pytest.mark.parametrize("name", TEMPLATES)
def test_template_number_formats_display_the_sign_of_a_negative_value(calc, output_directory, name):
    workbook = open_template(calc, output_directory, name)
    addresses_by_format = {
        cell.number_format: f"{sheet.title}!{cell.coordinate}"
        for sheet in workbook
        for row in sheet.iter_rows()
        for cell in row
        if cell.data_type == "n" and cell.value is not None
    }
    assert addresses_by_format
    calc.open_document()
    for number_format, address in addresses_by_format.items():
        calc.set_number_format("A1", number_format, "en", "US")
        for value in (-0.75, -250, -5000):
            calc.write_cells("A1", [[value]])
            assert calc.get_displayed_text("A1").startswith("-"), (address, number_format, value)


def test_self_check_template_passes(calc, output_directory):
    sheet = open_template(calc, output_directory, "self_check").worksheets[0]
    label = next(cell for row in sheet for cell in row if cell.value == "Type yes to run")
    calc.enter_formula(label.offset(0, 1).coordinate, "yes")
    assert_cells_equal(calc, label.offset(1, 1).coordinate, f"{len(FUNCTIONS)} of {len(FUNCTIONS)} pass")


def read_all_cells(calc, workbook):
    return [cell for sheet in workbook for row in calc.read_range(get_used_range(sheet)) for cell in row]


def read_labeled_values(calc):
    return dict(calc.read_range("Estimate!A1:B45"))


def test_my_estimate_template_reports_missing_rows_until_resized(calc, output_directory):
    workbook = open_template(calc, output_directory, "my_estimate")
    table = simulate_programs(30)
    case = [table[0][1:], [1000 * table[1][1], *table[1][2:]]]
    calc.write_cells("Case!A1", case)
    calc.write_cells("Data!A1", [[*row, None] for row in table])
    ranking = call("CML_COMPARE", table, case, None, "form=auto")
    recommended = next(dict(zip(ranking[0], row, strict=True)) for row in ranking if "Recommended" in row)
    expected = pytest.approx(recommended["Estimate"])
    values = wait_until(lambda: read_labeled_values(calc), lambda actual: actual["Estimate"] == expected)
    assert values["Model"] == call("CML_FIT", table, recommended["Method"], recommended["Options"])
    statuses = [row[1] for row in call("CML_CHECK", table, case, "form=auto")]
    assert values["Cautions on the Checks sheet"] == statuses.count("Caution") > 0

    first_caution = call("CML_CHECK", table, case, "form=auto")[1][2]
    assert first_caution in values

    def read_notices():
        return [cell for cell in read_all_cells(calc, workbook) if "below: " in str(cell)]

    assert any(notice.startswith("Rows missing below: 16.") for notice in read_notices())
    choose_command(calc, "Resize all results")
    assert read_notices() == []
    running_costs = [cost for (cost,) in calc.read_range("Explanation!D8:D30") if cost]
    assert running_costs[-1] == expected
    terms = [term for (term,) in calc.read_range("Coefficients!A8:A30") if term]
    assert terms[:4] == ["Constant", *table[0][1:3], "Orbit=GEO"]
    last_residual = call("CML_RESIDUALS", values["Model"])[-1][:3]
    assert pytest.approx(last_residual) in calc.read_range("Residuals!A1:C50")


def find_errors(calc, workbook):
    return [cell for cell in read_all_cells(calc, workbook) if isinstance(cell, dict)]


def replace_sheet_contents(calc, sheet, rows):
    calc.select_range(get_used_range(sheet))
    calc.dispatch_command(".uno:ClearContents")
    calc.write_cells(f"{sheet.title}!A1", rows)


def wait_for_labeled_value(calc, sheet_name, label, expected):
    wait_until(
        lambda: dict(calc.read_range(f"{sheet_name}!A1:B30"))[label], lambda actual: actual == expected
    )


def test_program_estimate_takes_a_shorter_and_a_longer_wbs(calc, output_directory):
    workbook = open_template(calc, output_directory, "program_estimate")
    for element_count in (2, 60, 230):
        wbs = simulate_wbs(element_count)
        replace_sheet_contents(calc, workbook["WBS"], wbs)
        rollup = call("CML_ROLLUP", wbs)
        budget = call("CML_PHASE", rollup[1][-1], 2027, 2034, "beta", "front=0.6")
        expected = pytest.approx(sum(cost * 1.022 ** (year - 2026) for year, _, cost in budget[1:]), rel=1e-4)
        wait_for_labeled_value(calc, "Summary", THEN_YEAR_LABEL, expected)
        listed_rows = [row for row in calc.read_range("Roll-up!A7:K300") if row[0]]
        assert listed_rows == to_expected_cells(rollup[:202])
        assert ("of 231 rows" in calc.get_value("Roll-up!A6")) == (element_count == 230)
        assert find_errors(calc, workbook) == []
    assert calc.get_value("Summary!A4") == "Sheets with simulated data: History, Lots, Index."


def test_program_estimate_states_why_an_input_is_invalid(calc, output_directory):
    workbook = open_template(calc, output_directory, "program_estimate")
    for address, invalid, valid, reason in (
        ("WBS!B5", "Developmnt", "Development", "which is no element"),
        ("Summary!B12", "2020", "2040", "before start_time"),
    ):
        calc.enter_formula(address, invalid)
        wait_until(lambda reason=reason: reason in str(calc.read_range("Summary!A1:A30")))
        wait_for_labeled_value(calc, "Summary", THEN_YEAR_LABEL, "")
        assert find_errors(calc, workbook) == []
        calc.enter_formula(address, valid)
    assert [year for (year,) in calc.read_range("Budget!A9:A48") if year] == list(range(2027, 2041))


def test_program_estimate_fits_an_added_program_after_saving_and_reopening(calc, output_directory):
    open_template(calc, output_directory, "program_estimate")
    calc.save_document(output_directory / "again.xlsx")
    calc.close_all()
    kill_engine(calc)
    calc.open_document(output_directory / "again.xlsx")
    calc.write_cells("History!A26", [["Added", 2027, 300, 2000, 100, 204.4, 306.6]])
    wait_until(lambda: "25 rows" in str(calc.get_value("Models!B21")))
    assert calc.read_range("History!H26:I27") == [pytest.approx([200, 300]), ["", ""]]
    wait_until(lambda: calc.get_value("Summary!B17"))


@pytest.mark.parametrize("lot_count", [3, 12])
def test_learning_curve_takes_other_lots(calc, output_directory, lot_count):
    workbook = open_template(calc, output_directory, "learning_curve")
    lots = [["Lot", "First unit", "Last unit", "Total cost"]]
    lots += [[f"Lot {n}", 5 * n - 4, 5 * n, 900 * n**-0.3 + 9 * (n % 2)] for n in range(1, lot_count + 1)]
    replace_sheet_contents(calc, workbook["Data"], lots)
    calc.enter_formula("Estimate!B22", "7")
    units = [5 * lot_count + 51, 5 * lot_count + 57]
    expected = [[7, *units, pytest.approx(call("CML_LEARN", lots, "unit", [units]))]]
    wait_until(lambda: calc.read_range("Estimate!B22:E22"), lambda actual: actual == expected)
    choose_command(calc, "Resize all results")
    assert find_errors(calc, workbook) == []


def test_estimate_and_s_curve_keep_saved_values_without_extension(account, output_directory):
    path = output_directory / "plants.xlsx"
    path.write_bytes(render_cached("nuclear_plants"))
    office = LibreOffice(find_libreoffice().program_directory, output_directory / "profile")
    converted = output_directory / "converted"
    command = office.build_command(
        "soffice", "--headless", "--convert-to", "xlsx", "--outdir", converted, path
    )
    account.start_process(command, stdout=subprocess.DEVNULL).wait(120)
    saved, actual = (
        [
            cell.value
            for workbook in [openpyxl.load_workbook(directory / path.name, data_only=True)]
            for (cell,) in (*workbook["Estimate"]["B1:B30"], *workbook["Chart data"]["C7:C25"])
        ]
        for directory in (output_directory, converted)
    )
    assert all(isinstance(cost, float) for cost in saved[-19:])
    assert actual == pytest.approx(saved)


@pytest.mark.parametrize("name", sorted(path.name for path in FIXTURE_DIRECTORY.glob("*.xlsx")))
def test_template_of_first_release_recalculates_without_errors(calc, output_directory, name):
    path = Path(shutil.copy(FIXTURE_DIRECTORY / name, output_directory))
    calc.open_document(path)
    calc.recalculate_all()
    cells = read_all_cells(calc, openpyxl.load_workbook(path))
    assert [cell for cell in cells if isinstance(cell, dict)] == []


def test_tutorial_works_as_typed(calc):
    rows = csv.reader(NUCLEAR_PLANTS.read_text("utf-8").splitlines())
    calc.open_document()
    calc.write_cells(
        "A1", [[float(text) if re.fullmatch(r"[\d.]+", text) else text for text in row] for row in rows]
    )
    steps = re.findall(r"\| (\w+) \| `(=.*)` \| (.*) \| ?([\w:]*) \|", TUTORIAL.read_text("utf-8"))
    assert len(steps) > 10
    for cell, formula, documented_result, block in steps:
        calc.enter_formula(block or cell, formula)
        values = [value for row in calc.read_range(block or cell) for value in row]
        assert not any(isinstance(value, dict) for value in values), formula
        for text, value in zip(re.findall(r"\d+\.\d+", documented_result), values, strict=False):
            assert f"{value:.{len(text.partition('.')[2])}f}" == text
        # Resizing changes nothing if the documented block has the size of the result.
        displayed = calc.read_range("M1:AZ80")
        choose_command(calc, "Resize result")
        assert calc.read_range("M1:AZ80") == displayed, formula
        assert calc.get_dialog("Cost ML") is None
    calc.enter_formula("C5", "TBD")
    assert_cells_equal(calc, "M2", [[CellError("#VALUE!")]])
    calc.enter_formula("M16", "=CML_WHY(M1)")
    wait_until(lambda: "Capacity" in str(calc.get_value("M16")))


def test_tutorial_ends_with_the_documented_budgets(calc, output_directory):
    workbook = open_template(calc, output_directory, "program_estimate")
    text = TUTORIAL.read_text("utf-8")
    steps = re.findall(r"\| (\w+![A-Z]+\d+) \| `(.*)` \| .* \| ([\d,]+|blank) \|", text)
    assert len(steps) > 3
    assert f"{calc.get_value('Summary!B17'):,.0f} in then-year dollars" in text
    budgets = []
    for address, entry, _ in steps:
        calc.enter_formula(address, entry)
        budget = calc.get_value("Summary!B17")
        budgets.append(f"{budget:,.0f}" if budget else "blank")
    assert budgets == [documented_budget for _, _, documented_budget in steps]
    assert find_errors(calc, workbook) == []
