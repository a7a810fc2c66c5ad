"""The roll-up report and the `rollup` command, on simulated structures, against CML_ROLLUP."""

import re
import zipfile

import openpyxl
import pytest
import xlsxwriter

from tests.report_helpers import get_text_cells, open_workbook, read_sheet_table
from tests.test_cli import run_cli, write_csv  # noqa: F401
from xlcostml import CellError, call
from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.functions.examples import HISTORY_RANGE
from xlcostml.functions.formulas import format_operand
from xlcostml.workbooks.rollup_report.formula_parser import parse_formula

# ruff: noqa: F811
WBS = [
    ["Element", "Parent", "Estimate", "Factor of", "Probability"],
    ["Bus", "Space", "triangular(80, 100, 160)", None, None],
    ["=Launch", None, 60, None, None],
    ["Space", None, None, None, None],
    ["Payload", "Space", "lognormal(50; sigma=0.3)", None, None],
    ["Management", None, 0.1, "Space", None],
    ["Slip", None, 25, None, 0.3],
]
HISTORY = [row[:5] for row in HISTORY_RANGE.value]


def assert_allocation_equal(path, wbs, correlation=None, options=None):
    header, *rows = call("CML_ROLLUP", wbs, correlation, None, options)
    actual = read_sheet_table(open_workbook(path.read_bytes())["Allocation"], "Element")
    for title in ("Point", "Mean", "P80", "Allocated"):
        expected = {row[0]: row[header.index(title)] for row in rows if row[1] is not None}
        assert {row["Element"]: row[title] for row in actual} == pytest.approx(expected, rel=1e-12)


def write_program(path, model_formula='=[1]!CML_OLS_FIT(History,,"form="&H1)', saved_weight=600):
    """Write a workbook as Excel saves one, with the model on another sheet. Return its WBS."""
    model = call("CML_OLS_FIT", HISTORY, None, "form=power")
    cases = [[call("CML_UNCERTAIN", 500, 600, 900), 60, "LEO"], [800, 72, "GEO"]]
    estimates = [call("CML_ESTIMATE", model, [case]) for case in cases]
    if saved_weight != 600:
        estimates[0] = call("CML_ESTIMATE", model, [[saved_weight, 60, "LEO"]])
    wbs = [["Element", "Estimate"], ["Bus", estimates[0]], ["Relay", estimates[1]], ["Launch", 60]]
    with xlsxwriter.Workbook(path) as workbook:
        models, sheet = workbook.add_worksheet("Bob's models"), workbook.add_worksheet("WBS")
        for index, row in enumerate(HISTORY):
            models.write_row(index, 0, row)
        models.write("H1", "power")
        models.write_formula("H2", model_formula, None, model)
        workbook.define_name("History", "='Bob''s models'!$A$1:$E$15")
        for index, row in enumerate(wbs):
            sheet.write_row(index + 30, 1, row)
        for index, case in enumerate(cases):
            sheet.write_row(index + 31, 5, case)
            formula = f"=CML_ESTIMATE('Bob''s models'!$H$2,F{index + 32}:H{index + 32})"
            sheet.write_formula(index + 31, 2, formula, None, estimates[index])
        sheet.write("A1", 0.6)
        sheet.write_formula("B40", '=INDEX(CML_ROLLUP(B31:C34,A1,,"budget=0.8"),2,4)', None, 1)
        sheet.set_row(32, options={"hidden": True})
    return wbs


def test_report_equals_the_formula_and_has_no_formulas(run_cli, tmp_path):
    write_csv(tmp_path / "wbs.csv", WBS)
    exit_code, stdout, stderr = run_cli(
        "rollup", "wbs.csv", "--correlation", "0.5", "--options", "budget=0.8"
    )
    assert (exit_code, stderr) == (0, "") and max(map(len, stdout.splitlines())) < 80
    path = tmp_path / "wbs-rollup.xlsx"
    assert_allocation_equal(path, WBS, 0.5, "budget=0.8")
    budget = call("CML_ROLLUP", WBS, 0.5, 0.8)[1][6]
    assert f"The 80% budget is {budget:,.1f}" in stdout
    workbook = openpyxl.load_workbook(path)
    assert not any(cell.data_type == "f" for sheet in workbook for row in sheet for cell in row)
    assert len(workbook["Summary"]._charts) == 2
    names = [row["Element"] for row in read_sheet_table(workbook["Allocation"], "Element")]
    assert names == ["Total", "=Launch", "Space", "Bus", "Payload", "Management", "Slip"]
    assert "Triangular (low 80, likely 100, high 160)" in get_text_cells(workbook["Assumptions"])
    assert run_cli("rollup", "wbs.csv")[0] == 0
    assert "--overwrite" in run_cli("rollup", "wbs.csv", "--out", write_other_file(tmp_path))[2]


def write_other_file(directory):
    (directory / "other.xlsx").write_bytes(b"user data")
    return "other.xlsx"


def test_correlation_matrix_is_read_from_a_file_and_its_repair_is_reported(run_cli, tmp_path):
    wbs = [["Element", "Low", "Likely", "High"], *([name, 1, 2, 5] for name in "ABC")]
    matrix = [[None, "A", "B", "C"], ["A", 1, None, None], ["B", 0.9, 1, None], ["C", -0.9, 0.9, 1]]
    write_csv(tmp_path / "wbs.csv", wbs)
    write_csv(tmp_path / "matrix.csv", matrix)
    assert "repaired" in run_cli("rollup", "wbs.csv", "--correlation", "matrix.csv")[1]
    assert_allocation_equal(tmp_path / "wbs-rollup.xlsx", wbs, matrix)


def test_wbs_without_uncertainty_is_reported(run_cli, tmp_path):
    write_csv(tmp_path / "wbs.csv", [["Element", "Estimate"], ["A", 5], ["B", 0]])
    assert "5.000 in every trial" in run_cli("rollup", "wbs.csv")[1]


def test_saved_estimates_are_recomputed_and_a_hidden_row_counts(run_cli, tmp_path):
    wbs = write_program(tmp_path / "program.xlsx")
    MODEL_CACHE.clear()
    exit_code, stdout, stderr = run_cli("rollup", "program.xlsx")
    assert (exit_code, stderr) == (0, "")
    assert "Hidden rows are included in the total: Relay." in stdout
    assert_allocation_equal(tmp_path / "program-rollup.xlsx", wbs, 0.6, "budget=0.8")
    assert run_cli("rollup", "program.xlsx", "--range", "WBS!B31:C34")[0] == 0
    assert_allocation_equal(tmp_path / "program-rollup.xlsx", wbs)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"model_formula": "=CML_OLS_FIT(OFFSET(A1,0,0,15,5))"}, "only a spreadsheet can calculate OFFSET"),
        ({"model_formula": "=CML_OLS_FIT(A1:E15,H1*2)"}, 'only a spreadsheet can calculate "*2)"'),
        ({"model_formula": "=CML_OLS_FIT(H2)"}, "circular"),
        ({"model_formula": "=H3"}, "no CML_ formula"),
        ({"saved_weight": 700}, "its formula now gives"),
    ],
)
def test_estimate_that_cannot_be_recomputed_names_its_row_and_the_menu(
    run_cli, tmp_path, arguments, expected
):
    write_program(tmp_path / "program.xlsx", **arguments)
    exit_code, _, stderr = run_cli("rollup", "program.xlsx")
    assert exit_code == 1 and expected in stderr and '"Bus" in row 32' in stderr and "Roll up" in stderr
    assert not (tmp_path / "program-rollup.xlsx").exists()


def test_shared_formula_moves_its_relative_references(run_cli, tmp_path):

    wbs = write_program(tmp_path / "source.xlsx")
    with (
        zipfile.ZipFile(tmp_path / "source.xlsx") as source,
        zipfile.ZipFile(tmp_path / "program.xlsx", "w") as copy,
    ):
        for name in source.namelist():
            xml = re.sub(rb"<f>[^<]*F33:H33\)</f>", b'<f t="shared" si="0"/>', source.read(name))
            copy.writestr(
                name, xml.replace(b"<f>CML_ESTIMATE", b'<f t="shared" ref="C32:C33" si="0">CML_ESTIMATE')
            )
    assert run_cli("rollup", "program.xlsx")[0] == 0
    assert_allocation_equal(tmp_path / "program-rollup.xlsx", wbs, 0.6, "budget=0.8")


def test_wbs_sheet_is_found_among_others(run_cli, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"strings_to_formulas": False}) as workbook:
        for rows in (HISTORY, WBS):
            sheet = workbook.add_worksheet()
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    assert "sheet Sheet2" in run_cli("rollup", "book.xlsx")[1]


@pytest.mark.parametrize(
    ("name", "content"), [("a.xlsx", b"PK\x03\x04 damaged"), ("a.ods", b""), ("a.csv", b"x,y\n1,2\n")]
)
def test_bad_file_is_one_line_without_an_internal_error(run_cli, tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    exit_code, _, stderr = run_cli("rollup", name)
    assert exit_code == 1 and (name in stderr or "header row" in stderr)


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        (
            '\'C:\\a b\\xlcostml.xlam\'!CML_X(\'a!b\'!$A$1:B2,,"say ""(""")',
            'CML_X(\'a!b\'!$A$1:B2,,"say ""(""")',
        ),
        ('_xludf.cml_x( {1,-2.5E3;"a",TRUE}, 50%, 3:5)', 'CML_X({1,-2500;"a",TRUE},0.5,3:5)'),
    ],
)
def test_formula_syntax_is_parsed(formula, expected):
    assert format_operand(parse_formula(formula)) == expected


@pytest.mark.parametrize("formula", ["CML_X(", "CML_X(1))", "A1+1", "Table1[Cost]", "F(" * 2000])
def test_unsupported_syntax_is_an_input_error(formula):
    with pytest.raises(CellError, match="only a spreadsheet"):
        parse_formula(formula)


def test_program_template_rolls_up_to_its_own_budget(run_cli, tmp_path):
    run_cli("template", "program_estimate")
    MODEL_CACHE.clear()
    assert run_cli("rollup", "program_estimate.xlsx")[::2] == (0, "")
    report = open_workbook((tmp_path / "program_estimate-rollup.xlsx").read_bytes())
    budget = read_sheet_table(report["Allocation"], "Element")[0]["Allocated"]
    template = open_workbook((tmp_path / "program_estimate.xlsx").read_bytes())
    saved_values = [
        cell for sheet in template for row in sheet.values for cell in row if isinstance(cell, float)
    ]
    assert pytest.approx(budget, rel=1e-9) in saved_values
