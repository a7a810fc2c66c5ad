"""Building the extension, and installing it with unopkg."""

import ast
import io
import json
import subprocess
import sys
import zipfile
from xml.etree import ElementTree

import pytest

from tests.calc.office import find_uno_python, run_as_user
from xlcostml import __version__
from xlcostml.hosts.calc.builder import build_oxt
from xlcostml.installer import libreoffice
from xlcostml.installer.calc import Calc


def test_extension_records_interpreter_and_supports_python_38(tmp_path):
    python = tmp_path / "Иван's python"
    assert build_oxt(python) == build_oxt(python)
    with zipfile.ZipFile(io.BytesIO(build_oxt(python))) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert json.loads(parts["pythonpath/xlcostml_calc/declarations.json"])["python"] == str(python)
    imported = set()
    for name, content in parts.items():
        if name.endswith((".xml", ".xcu", ".xdl")):
            ElementTree.fromstring(content)
        for node in ast.walk(ast.parse(content, feature_version=(3, 8))) if name.endswith(".py") else ():
            if isinstance(node, ast.Import):
                imported.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names == {"com", "org", "uno", "unohelper", "xlcostml_calc"}


def test_install_as_root_is_rejected(tmp_path, monkeypatch):
    monkeypatch.setattr(libreoffice.os, "geteuid", lambda: 0, raising=False)
    with pytest.raises(libreoffice.CalcSetupError, match="without sudo"):
        libreoffice.install_extension(libreoffice.LibreOffice(tmp_path))


def test_install_verify_replace_and_uninstall(account, output_directory):
    def run_steps(*steps):
        return run_as_user(
            account, output_directory / "profile", f"*[{', '.join(steps)}], sep='\\n'"
        ).splitlines()

    get_python, smoke_test = "libreoffice.get_installed_python(office)", "libreoffice.run_smoke_test(office)"
    uninstall = "libreoffice.uninstall_extension(office)"
    missing_python = output_directory / "no python"
    assert run_steps(f"libreoffice.install_extension(office, Path({str(missing_python)!r}))", get_python)[
        1
    ] == str(missing_python)
    assert str(missing_python) in run_steps(smoke_test)[0]
    outputs = run_steps(
        "libreoffice.install_extension(office, python)",
        get_python,
        smoke_test,
        uninstall,
        get_python,
        uninstall,
    )
    assert outputs[1:] == [str(account.python), __version__, "True", "None", "False"]
    assert "does not know the CML_ functions" in run_steps(smoke_test)[0]


def test_install_ignores_another_python_on_path(account, output_directory, monkeypatch):
    script = "import sys; print('python%d.%d' % sys.version_info[:2])"
    version = subprocess.check_output([find_uno_python(), "-c", script], text=True).strip()
    # The files by which Python recognizes an installation of its own minor version.
    for name in ("bin/python3", f"lib/{version}/os.py", f"lib/{version}/lib-dynload/empty"):
        (output_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (output_directory / name).touch(0o755)
    monkeypatch.setenv("PATH", str(output_directory / "bin"), prepend=":")
    steps = "libreoffice.install_extension(office, python), libreoffice.run_smoke_test(office)"
    assert run_as_user(account, output_directory / "profile", steps) == f"None {__version__}"


def test_corrupt_extension_is_reported_and_can_be_replaced_or_removed(account, output_directory, monkeypatch):
    profile, install = output_directory / "profile", "libreoffice.install_extension(office, python)"
    office = libreoffice.LibreOffice(libreoffice.find_libreoffice().program_directory, profile)
    monkeypatch.setattr(libreoffice, "find_libreoffice", lambda: office)
    run_as_user(account, profile, install)
    for repair, expected_python in (
        (install, account.python),
        ("libreoffice.uninstall_extension(office)", None),
    ):
        for declarations in profile.rglob("declarations.json"):
            declarations.write_text('{"pyt')
        (finding,) = Calc().run_diagnostics()
        assert "is damaged" in finding.remedy
        assert Calc().find_installed_python() is None
        run_as_user(account, profile, repair)
        assert Calc().find_installed_python() == expected_python
    assert "not installed" in next(Calc().run_diagnostics()).text


def test_running_calc_allows_smoke_test_and_blocks_changes(account, calc):
    check = "libreoffice.get_installed_python(office), libreoffice.run_smoke_test(office)"
    assert run_as_user(account, calc.profile, check) == f"{account.python} {__version__}"
    for change in ("install_extension", "uninstall_extension"):
        assert "LibreOffice is open" in run_as_user(account, calc.profile, f"libreoffice.{change}(office)")
