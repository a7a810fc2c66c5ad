"""doctor and the installer's refusals, against faults planted in a real registry, files and processes."""

import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.excel.harness import Excel
from tests.wine.real_dll import RealDll
from xlcostml import CellError

DEFENDER = r"HKLM\Software\Policies\Microsoft\Windows Defender\Windows Defender Exploit Guard\ASR\Rules"
SECURITY = r"HKCU\Software\Policies\Microsoft\Office\16.0\excel\security"
VISIBLE = 0x10000000


@contextmanager
def hide_file(file):
    hidden_path = file.rename(file.with_name("aside"))
    try:
        yield
    finally:
        hidden_path.rename(file)


@contextmanager
def run_fake_excel(windows, *, has_window):
    """A Python by Excel's name, which lasts until its input is closed."""
    shutil.copyfile(windows.python, windows.excel)
    show = f"ctypes.windll.user32.CreateWindowExW(0, 'static', '', {VISIBLE}, 0, 0, 9, 9, *[None] * 4)"
    program = f"import ctypes, sys; {show if has_window else 'pass'}; print(flush=True); sys.stdin.read()"
    python = windows.to_windows_path(windows.python.parent)
    variables = {"PYTHONHOME": python, "WINEPATH": python}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with windows.launch_process(windows.excel, "-c", program, variables=variables, **pipes) as process:
        assert process.stdout.readline()
        yield


def test_valid_installation_passes_with_a_live_call(windows):
    output = windows.install_addin("--doctor")
    assert "A live call through xlwings answered: CML_OLS gave 4.5" in output
    assert "What to do" not in output


def test_policies_a_leftover_excel_and_a_missing_dll_are_each_named(windows):
    rule = "D4F940AB-401B-4EFC-AADC-AD5F3C50688A"
    windows.run("reg", "add", DEFENDER, "/v", rule, "/d", "1", "/f")
    windows.run("reg", "add", SECURITY, "/v", "requireaddinsig", "/t", "REG_DWORD", "/d", "1", "/f")
    (dll,) = windows.environment.glob("xlwings32-*.dll")
    try:
        with hide_file(dll), run_fake_excel(windows, has_window=False):
            output = windows.install_addin("--doctor", code=1)
    finally:
        windows.run("reg", "delete", DEFENDER, "/f")
        windows.run("reg", "delete", SECURITY, "/f")
    for finding in (rule, "requires signed add-ins", "running without a window", f"{dll.name} is missing"):
        assert finding in output
    assert "3 problems found" in output


def test_a_python_that_exits_at_once_is_explained_in_the_cell_and_by_doctor(windows):
    with hide_file(windows.environment / "pyvenv.cfg"):
        output = windows.install_addin("--doctor", code=1)
    assert "PROBLEM  A live call through xlwings failed" in output
    assert "pyvenv.cfg" in output

    dll = RealDll(windows)
    try:
        dll.get_current_directory()
        with hide_file(windows.environment / "Lib/site-packages/xlwings"):
            excel = Excel(windows.addin.read_bytes(), dll)
            assert excel.enter_formula("A1", "=CML_VERSION()") == CellError("#VALUE!")
            assert "Python process exited" in excel.enter_formula("A2", "=CML_WHY(A1)")
    finally:
        dll.close()


@pytest.mark.parametrize("options", [(), ("--uninstall",)])
def test_an_open_excel_must_be_closed_first(windows, options):
    before = windows.addin.read_bytes(), windows.environments
    with run_fake_excel(windows, has_window=True):
        assert "Close Excel" in windows.install_addin(*options, code=1)
    assert (windows.addin.read_bytes(), windows.environments) == before
