"""Restoring function names changes only a saved file's formulas. These tests need no LibreOffice."""

import stat
import zipfile
from pathlib import Path

import openpyxl
import pytest
import xlsxwriter

from xlcostml.hosts.calc.extension.saved_files import restore_names

PREFIX = "ORG.XLCOSTML.ADDIN."
TEXT = f'{PREFIX}CML_KNN("<&>")'
FORMULAS = {
    f"={PREFIX}CML_OLS({PREFIX}CML_CELLS('a), (b'!A:D),,{{1,2}})<5": "=CML_OLS('a), (b'!A:D,,{1,2})<5",
    f'={PREFIX}CML_WHY(IFERROR({PREFIX}CML_KNN(A1:B9,40),"the CML_ error"))': ("=CML_WHY(CML_KNN(A1:B9,40))"),
    f'=IF({PREFIX}CML_COEF(B1)>="",{PREFIX}CML_RESULT()&"",{PREFIX}CML_RESULT())': "=CML_COEF(B1)",
    f'="{PREFIX}CML_CELLS(A1)"&{PREFIX}CML_VERSION()': f'="{PREFIX}CML_CELLS(A1)"&CML_VERSION()',
    '=IFERROR(MY.CML_X(1),"é")': '=IFERROR(MY.CML_X(1),"é")',
}


@pytest.fixture
def saved_path(tmp_path):
    path = tmp_path / "estimate.xlsx"
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        for row, formula in enumerate(FORMULAS):
            sheet.write_formula(row, 0, formula, None, TEXT)
        sheet.write_string(0, 1, TEXT)
    return path


def read_formulas(path):
    return [cell.value for cell in openpyxl.load_workbook(path).active["A"]]


def read_non_worksheet_parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist() if "worksheets/" not in name}


def test_only_formulas_change(saved_path):
    saved_path.chmod(0o640)
    original_stat, parts = saved_path.stat(), read_non_worksheet_parts(saved_path)
    assert restore_names(saved_path)
    assert read_formulas(saved_path) == list(FORMULAS.values())
    assert {
        cell.value for row in openpyxl.load_workbook(saved_path, data_only=True).active for cell in row
    } == {
        TEXT,
        None,
    }
    assert read_non_worksheet_parts(saved_path) == parts
    assert saved_path.stat().st_mtime_ns == original_stat.st_mtime_ns
    assert stat.S_IMODE(saved_path.stat().st_mode) == stat.S_IMODE(original_stat.st_mode)


def test_locked_file_is_unchanged_and_rewritten_on_retry(saved_path, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError("The file is in use.")

    content = saved_path.read_bytes()
    with monkeypatch.context() as locked:
        locked.setattr(Path, "replace", raise_permission_error)
        assert not restore_names(saved_path)
    assert saved_path.read_bytes() == content
    assert list(saved_path.parent.iterdir()) == [saved_path]
    assert restore_names()
    assert read_formulas(saved_path) == list(FORMULAS.values())


def test_encrypted_workbook_is_unchanged(tmp_path):
    path = tmp_path / "secret.xlsx"
    path.write_bytes(b"\xd0\xcf\x11\xe0 encrypted")
    assert restore_names(path)
    assert path.read_bytes() == b"\xd0\xcf\x11\xe0 encrypted"
