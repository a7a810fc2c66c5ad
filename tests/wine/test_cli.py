"""The installed `xlcostml` command, on the Windows builds of its libraries."""

import csv

import openpyxl
import pytest

from xlcostml.functions.examples import HISTORY_RANGE


@pytest.fixture
def command(windows):
    return windows.environment / "Scripts/xlcostml.exe"


def test_compare_writes_a_report_to_a_path_outside_the_ansi_code_page(windows, command):
    table_path, report_path = windows.home / "данные.csv", windows.home / "报告.xlsx"
    with table_path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(HISTORY_RANGE.value)
    windows.run(command, "compare", table_path, "--out", report_path, "--methods", "OLS", "KNN")
    values = {value for sheet in openpyxl.load_workbook(report_path) for row in sheet.values for value in row}
    assert {"Nutmeg", "OLS", "KNN"} <= values


def test_a_missing_file_is_named_without_a_traceback(windows, command):
    output = windows.run(command, "compare", "missing.csv", code=1)
    assert "missing.csv" in output and "Traceback" not in output


def test_kernels_load_the_cpp_runtime_that_scikit_learn_bundles(windows):
    """This Python comes from conda-forge, whose own copy of the DLL would hide a missing preload."""
    program = "import xlcostml.jit, win32api as w; print(w.GetModuleFileName(w.GetModuleHandle('msvcp140')))"
    output = windows.run(windows.environment / "Scripts/python.exe", "-c", program)
    assert output.strip().endswith(r"sklearn\.libs\msvcp140.dll")
