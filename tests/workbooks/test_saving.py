"""Output files are written atomically, and never overwrite the input."""

import errno
import os

import pytest

from xlcostml.errors import CellError
from xlcostml.workbooks.saving import require_writable, write_file_atomically


@pytest.fixture
def report_path(tmp_path):
    path = tmp_path / "report.xlsx"
    path.write_bytes(b"old")
    return path


def test_write_replaces_the_file_keeps_its_mode_and_leaves_no_temporary_file(report_path):
    report_path.chmod(0o600)
    mode = report_path.stat().st_mode
    write_file_atomically(report_path, b"new")
    assert (report_path.read_bytes(), list(report_path.parent.iterdir()), report_path.stat().st_mode) == (
        b"new",
        [report_path],
        mode,
    )


@pytest.mark.parametrize(
    ("step", "error", "cause"),
    [
        ("os.fsync", OSError(errno.ENOSPC, "No space left on device"), "No space left"),
        ("pathlib.Path.replace", PermissionError(errno.EACCES, "in use"), "open in Excel"),
    ],
)
def test_failed_write_keeps_the_existing_file(report_path, monkeypatch, step, error, cause):
    def raise_error(*_):
        raise error

    monkeypatch.setattr(step, raise_error)
    with pytest.raises(CellError, match=cause):
        write_file_atomically(report_path, b"new")
    assert (report_path.read_bytes(), list(report_path.parent.iterdir())) == (b"old", [report_path])


@pytest.mark.parametrize("alias", ["same path", "letter case", "parent traversal", "symlink", "link"])
def test_source_file_is_never_overwritten(report_path, alias):
    names = {
        "same path": report_path.name,
        "letter case": "REPORT.xlsx",
        "parent traversal": f"../{report_path.parent.name}/{report_path.name}",
    }
    path = report_path.parent / names.get(alias, "other.xlsx")
    if alias not in names:
        try:
            getattr(os, alias)(report_path, path)
        except OSError:
            pytest.skip("this account cannot make links")
    with pytest.raises(CellError, match="holds the data"):
        write_file_atomically(path, b"new", source=report_path)
    assert report_path.read_bytes() == b"old"


@pytest.mark.skipif(os.name == "nt", reason="Windows itself refuses to replace an open workbook")
@pytest.mark.parametrize("lock", ["~$report.xlsx", ".~lock.report.xlsx#"])
def test_locked_workbook_is_rejected(report_path, lock):
    report_path.with_name(lock).touch()
    with pytest.raises(CellError, match="is open in Excel"):
        write_file_atomically(report_path, b"new")


def test_missing_parent_directory_and_directory_target_are_rejected(tmp_path):
    with pytest.raises(CellError, match="does not exist"):
        write_file_atomically(tmp_path / "missing" / "report.xlsx", b"new")
    with pytest.raises(CellError, match="is a directory"):
        write_file_atomically(tmp_path, b"new")


def test_require_writable_does_not_modify_the_file(report_path):
    require_writable(report_path)
    with pytest.raises(CellError, match="holds the data"):
        require_writable(report_path, source=report_path)
    assert (report_path.read_bytes(), list(report_path.parent.iterdir())) == (b"old", [report_path])
