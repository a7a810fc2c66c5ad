"""Installing again, offline, and removing. The last test leaves the PC without the add-in."""

import shutil

from tests.excel.harness import Excel
from tests.installer.project import copy_project
from tests.wine.real_dll import RealDll
from xlcostml import __version__


def evaluate_version_formula(windows):
    dll = RealDll(windows)
    try:
        return Excel(windows.addin.read_bytes(), dll).enter_formula("A1", "=CML_VERSION()")
    finally:
        dll.close()


def get_kernel_mtimes(windows):
    return {file: file.stat().st_mtime_ns for file in windows.environment.rglob("*.nb[ic]")}


def test_the_engine_finds_its_kernels_and_bytecode_compiled(windows):
    compiled = get_kernel_mtimes(windows)
    assert compiled
    package = windows.environment / "Lib/site-packages/xlcostml"
    for source in package.rglob("*.py"):
        assert list(source.parent.glob(f"__pycache__/{source.stem}.*.pyc")), source
    # Every test so far has used this environment, and a kernel that compiled would have been saved.
    assert max(compiled.values()) < windows.addin.stat().st_mtime_ns


def test_a_failed_upgrade_leaves_the_old_install_working(windows):
    before = windows.addin.read_bytes(), windows.environments
    broken = copy_project(windows.home / "broken")
    (broken / "xlcostml/installer/warm_up.py").write_text("raise ImportError('an injected fault')")
    # The failure comes before any library is needed, so there is no need to wait for them all.
    (broken / "requirements-pinned.txt").write_text("xlwings")
    output = windows.install_addin(source=broken, code=1)
    assert "an injected fault" in output
    assert "Nothing has been changed" in output
    assert (windows.addin.read_bytes(), windows.environments) == before
    assert __version__ in evaluate_version_formula(windows)


def test_an_engine_that_does_not_answer_is_not_installed(windows):
    before = windows.addin.stat().st_mtime_ns
    server = windows.environment / "Lib/site-packages/xlcostml/hosts/excel/server.py"
    original_source = server.read_bytes()
    server.write_text("raise ImportError('an injected fault')")
    try:
        install_command = (
            windows.environment / "Scripts/python.exe",
            "-m",
            "xlcostml.installer.spreadsheets",
            "excel",
        )
        assert "A live call through xlwings failed" in windows.run(*install_command, code=1)
    finally:
        server.write_bytes(original_source)
    assert windows.addin.stat().st_mtime_ns == before


def test_a_bundle_upgrades_with_no_index_and_replaces_the_old_environment(windows):
    old = windows.environment
    newer = copy_project(windows.home / "newer")
    (newer / "xlcostml/version.py").write_text('__version__ = "99.0"')
    bundle = windows.home / "made"
    windows.install_addin("--bundle", bundle, source=newer)
    shutil.rmtree(newer)
    moved_bundle = bundle.rename(windows.drive / "флешка #1")

    windows.install_addin(source=moved_bundle, variables={"PIP_FIND_LINKS": ""})
    shutil.rmtree(moved_bundle)
    assert windows.environment != old
    assert "99.0" in evaluate_version_formula(windows)


def test_uninstall_removes_all_of_it(windows):
    sibling = windows.addin.with_name("PERSONAL.XLSB")
    sibling.touch()
    assert "Removed the add-in from Excel" in windows.install_addin("--uninstall")
    assert not list((windows.home / "AppData").rglob("*xlcostml*"))
    assert sibling.exists()
    assert "not installed" in windows.install_addin("--doctor", code=1)
