"""Native formulas, recalculated by LibreOffice, give the engine's estimates. The tables are simulated."""

import io
import shutil
import subprocess

import openpyxl
import pytest

from tests.report_helpers import read_sheet_table, run_analysis
from tests.simulated import assert_no_error, get_first_column, simulate_programs, to_records
from xlcostml import call
from xlcostml.models.registry import METHODS
from xlcostml.workbooks.report import render_report

pytestmark = pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")

MODELS = [
    *(
        (method, f"form={form}")
        for method in ("OLS", "MUPE", "ZMPE", "GD", "RIDGE", "LASSO", "ENET", "BAYES", "SVR")
        for form in METHODS[method].model_class.supported_forms
    ),
    ("OLS", "form=power; estimate=mean"),
    ("OLS", "form=power; space=unit"),
    ("SVR", "loss=log"),
    *(("TREE", f"form={form}; depth={depth}; leaf=1") for form in ("linear", "power") for depth in (2, 9)),
    ("TREE", "form=power; estimate=mean; depth=3"),
    ("Plain average", ""),
    ("Best single driver", ""),
]
# Levels that contain MATCH wildcards and formula syntax.
LEVELS = {"LEO": 'L"EO*', "GEO": "G?O, high", "HEO": "=H~O (1.5+)"}


def make_mixed_table():
    """Return a table with positive, zero-valued, category, boolean, flag, year and coded drivers."""
    rows = [["Cost", "Weight", "Life", "Orbit", "Tested", "Spare", "Year", "Block"]]
    for index, (cost, weight, life, orbit) in enumerate(simulate_programs(60, noise_sd=0.1)[1:]):
        is_tested, year, block = index % 3 == 0, 1990 + index * 7 % 30, index % 4 * 5 + 1
        cost *= (1 + is_tested) * 1.01 ** (year - 1990) * (1.5 if block == 11 else 1)
        rows.append(
            [
                cost + 200,
                weight,
                life * (index % 9 > 0),
                LEVELS[orbit],
                is_tested,
                index // 2 % 2,
                year,
                block,
            ]
        )
    return rows


def recalculate_workbook(workbook, directory):
    """Recalculate `workbook` with LibreOffice in `directory`. openpyxl saves no cached values."""
    workbook.save(directory / "book.xlsx")
    profile = f"-env:UserInstallation={(directory / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "out", "book.xlsx"]
    subprocess.run(command, cwd=directory, check=True, capture_output=True, timeout=300)
    return openpyxl.load_workbook(directory / "out" / "book.xlsx", data_only=True)


def sum_absolute_terms(model, form, case, estimate):
    """Return the scale of the rounding error in `estimate`. A product or a tree's leaf is a single term."""
    coefficients = call("CML_COEF", model)
    if form not in ("linear", "factor", "triad") or not isinstance(coefficients, list):
        return abs(estimate)
    values = {row["Term"]: row["Coefficient"] for row in to_records(coefficients)}
    if form == "triad":
        return abs(values["Constant"]) + abs(estimate - values["Constant"])
    sizes = {"Constant": 1} | case | {f"{name}={value}".upper(): 1 for name, value in case.items()}
    used = ((value, sizes.get(term, sizes.get(term.upper(), 0))) for term, value in values.items())
    return sum(abs(value * size) for value, size in used if isinstance(value, float))


@pytest.fixture(scope="module")
def exported_formulas(tmp_path_factory):
    header, *rows = data = make_mixed_table()
    cases = [row[1:] for row in rows] + [
        [2e4, 0.5, LEVELS["GEO"].lower() + " ", tested, True, 2040, "16"] for tested in ("true", "No", 1, 0)
    ]
    cases.append([500, 50, "MEO", True, 0, 2000, 1])
    workbook = openpyxl.Workbook()
    for number, case in enumerate(cases, 1):
        workbook.active.append(case)
        workbook.active.cell(number, 3).data_type = "s"
    models = [call("CML_FIT", data, method, f"{options}; categories=Block") for method, options in MODELS]
    for index, model in enumerate(models):
        for number in range(1, len(cases) + 1) if isinstance(model, str) else ():
            workbook.active.cell(
                number,
                len(header) + index,
                assert_no_error(call("CML_FORMULA", model, f"A{number}:G{number}")),
            )
    sheet = recalculate_workbook(workbook, tmp_path_factory.mktemp("formulas")).active
    results = list(
        sheet.iter_cols(min_col=len(header), max_col=len(header) + len(models) - 1, values_only=True)
    )
    return header[1:], cases, dict(zip(MODELS, zip(models, results, strict=True), strict=True))


@pytest.mark.parametrize(("method", "options"), MODELS)
def test_exported_formula_equals_the_estimate(exported_formulas, method, options):
    names, cases, results_by_model = exported_formulas
    model, results = results_by_model[method, options]
    form = dict(call("CML_SUMMARY", assert_no_error(model)))["Form"]
    estimates = get_first_column(call("CML_PREDICT", model, cases[:-1]))
    for case, result, estimate in zip(cases[:-1], results[:-1], estimates, strict=True):
        size = sum_absolute_terms(model, form, dict(zip(names, case, strict=True)), estimate)
        assert abs(result - estimate) <= 1e-12 * size


@pytest.mark.parametrize("model", [("OLS", "form=power"), ("TREE", "form=power; depth=9; leaf=1")])
def test_unknown_category_evaluates_to_na(exported_formulas, model):
    assert exported_formulas[2][model][1][-1] == "#N/A"


def test_report_equations_match_cached_values_and_respond_to_inputs(tmp_path):
    data, edited_inputs = make_mixed_table(), [900.0, 0.0, LEVELS["HEO"], False, 1.0, 2015.0, 11]
    data[1][0] = None
    methods = "OLS MUPE ZMPE GD RIDGE LASSO ENET BAYES SVR TREE"
    analysis = run_analysis(data, "categories=Block; folds=2", methods=methods)
    content = render_report(analysis)
    workbook = openpyxl.load_workbook(io.BytesIO(content))
    edited = workbook.copy_worksheet(workbook["Equations"])
    inputs = [row[1] for row in edited.iter_rows() if row[0].value in data[0][1:]]
    for cell, value in zip(inputs, edited_inputs, strict=True):
        cell.value = value
    inputs[2].data_type = "s"
    cached = openpyxl.load_workbook(io.BytesIO(content), data_only=True)["Equations"]
    result = recalculate_workbook(workbook, tmp_path)
    cached, recomputed, after_edit = (
        {row["Method"]: row["Estimate"] for row in read_sheet_table(sheet, "Method")}
        for sheet in (cached, result["Equations"], result[edited.title])
    )
    assert len(cached) == 14
    assert recomputed == pytest.approx(cached, rel=1e-12)
    expected = to_records(
        call("CML_COMPARE", data, [edited_inputs], methods.replace(" ", ","), "categories=Block; folds=2")
    )
    assert after_edit == pytest.approx({row["Method"]: row["Estimate"] for row in expected}, rel=1e-12)
