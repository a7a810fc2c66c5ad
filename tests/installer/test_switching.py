"""Which environments an install keeps. Building one is left to tests/wine and test_packaging.py."""

from pathlib import Path

import pytest

from tests.installer.project import ROOT
from xlcostml.installer import calc, environments
from xlcostml.installer.base import InstallError


class FakeSpreadsheet:
    key, title = "calc", "Calc"
    python = None
    # What happens just before and just after the add-in is replaced.
    before = after = staticmethod(lambda: None)

    def require_ready(self):
        pass

    def find_installed_python(self):
        return self.python

    def uninstall_addin(self):
        was_installed, self.python = bool(self.python), None
        return was_installed

    def switch_to(self, python, *_, **__):
        self.before()
        self.python = python
        self.after()

    def install_addin(self, directory=None):
        environments.install_private_environment(self, ROOT, print, directory)
        return self.python.parents[1]


def build_environment(environment, *_):
    (environment / "bin").mkdir(parents=True)
    return environment / "bin/python"


def make_failing_stub(failure):
    def fail(*_):
        raise failure

    return fail


@pytest.fixture
def spreadsheet(monkeypatch, tmp_path):
    spreadsheet = FakeSpreadsheet()
    monkeypatch.setattr(environments, "get_default_directory", lambda: tmp_path / "default")
    monkeypatch.setattr(environments, "list_spreadsheets", lambda _: [spreadsheet])
    monkeypatch.setattr(environments, "_build_environment", build_environment)
    monkeypatch.setattr(environments, "run_python", spreadsheet.switch_to)
    return spreadsheet


def test_upgrade_keeps_the_directory_and_deletes_the_old_environment(spreadsheet, tmp_path):
    old = spreadsheet.install_addin(tmp_path / "chosen")
    new = spreadsheet.install_addin()
    assert new != old
    assert list(tmp_path.glob("*/*")) == [new]
    assert new.parent.name == "chosen"


def test_changing_directory_removes_the_previous_one(spreadsheet, tmp_path):
    spreadsheet.install_addin()
    spreadsheet.install_addin(tmp_path / "chosen")
    assert [directory.name for directory in tmp_path.iterdir()] == ["chosen"]


@pytest.mark.parametrize("failure", [InstallError("no answer"), KeyboardInterrupt()])
def test_a_failure_before_the_switch_leaves_only_the_old_environment(spreadsheet, failure):
    old = spreadsheet.install_addin()
    spreadsheet.before = make_failing_stub(failure)
    with pytest.raises(type(failure)):
        spreadsheet.install_addin()
    assert list(old.parent.iterdir()) == [old]


def test_an_interruption_after_the_switch_keeps_what_the_add_in_now_needs(spreadsheet):
    spreadsheet.install_addin()
    spreadsheet.after = make_failing_stub(KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt):
        spreadsheet.install_addin()
    assert spreadsheet.python.parent.exists()


def test_a_second_install_at_the_same_time_is_refused(spreadsheet):
    spreadsheet.before = spreadsheet.install_addin
    with pytest.raises(InstallError, match="Another install"):
        spreadsheet.install_addin()


def test_unwritable_directory_is_named_in_the_error(spreadsheet, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InstallError, match=r"file.inside cannot be written"):
        spreadsheet.install_addin(tmp_path / "file/inside")


def test_uninstall_deletes_only_what_it_made(spreadsheet, tmp_path):
    others = {"xlcostml", "xlcostml-calc-notes", "xlcostml-excel-0a1b2c"}
    for name in others:
        (tmp_path / name).mkdir()
    spreadsheet.install_addin(tmp_path)
    environments.uninstall_addins(None, print)
    assert {entry.name for entry in tmp_path.iterdir()} == others


def test_uninstall_deletes_the_lock_file_of_a_killed_install(spreadsheet, tmp_path):
    (spreadsheet.install_addin().parent / "xlcostml-install.lock").touch()
    environments.uninstall_addins(None, print)
    assert not list(tmp_path.iterdir())


def test_uninstall_keeps_a_user_managed_environment(spreadsheet, tmp_path):
    spreadsheet.python = build_environment(tmp_path / "venv")
    environments.uninstall_addins(None, print)
    assert (tmp_path / "venv/bin").exists()


@pytest.mark.parametrize("has_previous", [True, False])
def test_calc_install_rolls_back_when_the_smoke_test_fails(monkeypatch, has_previous):
    extension, previous_python = calc.extension, Path(__file__) if has_previous else None
    installed = [previous_python]
    monkeypatch.setattr(extension, "find_libreoffice", object)
    monkeypatch.setattr(extension, "get_installed_python", lambda _: installed[-1])
    monkeypatch.setattr(extension, "install_extension", lambda _, python: installed.append(python))
    monkeypatch.setattr(extension, "uninstall_extension", lambda _: installed.append(None))
    monkeypatch.setattr(extension, "run_smoke_test", make_failing_stub(extension.CalcSetupError("no answer")))
    monkeypatch.setattr(calc, "run_python", lambda python, *_, **__: installed.append(python))
    with pytest.raises(InstallError, match="no answer"):
        calc.Calc().install_addin()
    assert len(installed) == 3
    assert installed[-1] == previous_python
