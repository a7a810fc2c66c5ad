"""install_addin.py before it installs anything: the Python that runs it, and the versions it fetches."""

import ast
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import install_addin
from tests.installer.project import ROOT
from xlcostml.installer import sources, spreadsheets
from xlcostml.installer.base import InstallError

LINES = (ROOT / "requirements-pinned.txt").read_text().splitlines()
PINS = {canonicalize_name(pin.name): pin for pin in (Requirement(line) for line in LINES if line[0] != "#")}
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def get_pinned_version(pin):
    (exact,) = pin.specifier
    assert exact.operator == "=="
    return exact.version


def test_it_needs_only_the_standard_library():
    program = "import install_addin, xlcostml.installer.doctor.report, xlcostml.installer.environments"
    bare = [sys.executable, "-S", "-E", "-c", program]
    subprocess.run(bare, cwd=ROOT, check=True)


def test_script_parses_on_old_python():
    assert ast.parse((ROOT / "install_addin.py").read_text(), feature_version=(3, 6))


@pytest.mark.parametrize("version", [(3, 10, 4), (3, 15, 0)])
def test_a_python_without_wheels_is_told_which_to_use(monkeypatch, version):
    monkeypatch.setattr(sys, "argv", ["install_addin.py"])
    with pytest.raises(SystemExit) as exit_info, monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", version)
        install_addin.main()
    assert f"This is Python 3.{version[1]}" in str(exit_info.value)
    assert "3.11 to 3.14" in str(exit_info.value)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("maxsize", 2**31 - 1, "32-bit"),
        ("base_prefix", r"C:\Program Files\WindowsApps\Python", "Microsoft Store"),
    ],
)
def test_unsupported_python_is_rejected(monkeypatch, name, value, reason):
    with pytest.raises(InstallError, match=reason), monkeypatch.context() as patch:
        patch.setattr(sys, name, value)
        sources.require_supported_python(ROOT)


def test_a_bundle_for_another_python_says_which(tmp_path):
    (tmp_path / "made-for.txt").write_text("Python 3.9 on win32, amd64\n")
    with pytest.raises(InstallError, match=r"made for Python 3\.9 on win32, amd64, and this is Python 3"):
        sources.require_supported_python(tmp_path)


def test_bundle_never_overwrites_a_directory(tmp_path):
    with pytest.raises(InstallError, match="exists already"):
        sources.make_bundle(ROOT, tmp_path, print)


def test_without_a_spreadsheet_it_says_what_to_install(monkeypatch):
    for spreadsheet in spreadsheets.list_spreadsheets():
        monkeypatch.setattr(type(spreadsheet), "is_present", lambda _: False)
    with pytest.raises(InstallError, match="neither Excel for Windows nor LibreOffice"):
        spreadsheets.choose_spreadsheet(None)


def test_every_dependency_is_pinned_to_a_version_that_the_project_accepts():
    for requirement in map(Requirement, PROJECT["dependencies"]):
        assert get_pinned_version(PINS[canonicalize_name(requirement.name)]) in requirement.specifier


@pytest.mark.parametrize("system", [("win32", "Windows"), ("linux", "Linux"), ("darwin", "Darwin")])
def test_what_a_pinned_library_needs_is_pinned_too(system):
    marker_environment = {"sys_platform": system[0], "platform_system": system[1], "extra": ""}
    applicable = {
        name for name, pin in PINS.items() if not pin.marker or pin.marker.evaluate(marker_environment)
    }
    installed = {
        canonicalize_name(distribution.name): distribution for distribution in metadata.distributions()
    }
    for name in applicable & set(installed):
        # Another version may need other things.
        if installed[name].version == get_pinned_version(PINS[name]):
            needs = map(Requirement, installed[name].requires or ())
            needed = {
                canonicalize_name(need.name)
                for need in needs
                if not need.marker or need.marker.evaluate(marker_environment)
            }
            assert needed <= applicable, name
