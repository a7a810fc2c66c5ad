"""Each of doctor's checks against an injected fault. tests/wine plants some in a real registry too."""

import shutil
import zipfile
from pathlib import Path, PureWindowsPath

import pytest

from xlcostml.hosts.excel.builder import build_xlam
from xlcostml.installer.base import InstallError
from xlcostml.installer.doctor import excel as doctor_excel
from xlcostml.installer.doctor import report as doctor
from xlcostml.installer.excel import Excel
from xlcostml.installer.installed_addin import get_addin_path, read_engine_config
from xlcostml.installer.spreadsheets import report_installation
from xlcostml.installer.windows import WindowsSystem

EXCEL = r"HKLM\Software\Microsoft\Windows\CurrentVersion\App Paths\excel.exe"
DEFENDER = r"HKLM\Software\Policies\Microsoft\Windows Defender"
RULES = rf"{DEFENDER}\Windows Defender Exploit Guard\ASR\Rules"
CHILD_PROCESSES = "d4f940ab-401b-4efc-aadc-ad5f3c50688a"
USER_KEY, POLICY_KEY = r"HKCU\Software\Microsoft\Office\16.0", r"HKCU\Software\Policies\Microsoft\Office\16.0"
NO_TRUSTED_LOCATIONS = {rf"{POLICY_KEY}\Excel\Security\Trusted Locations": {"alllocationsdisabled": 1}}
CACHE_ENTRY = "00020813-0000-0000-C000-000000000046x0x1x9"


class FakeSystem:
    """Also stands for Excel, as far as doctor needs it."""

    title = "Excel"

    def __init__(self, directory):
        self.directory = directory
        self.keys = {EXCEL: {"": str(directory / "Office/EXCEL.EXE")}}
        self.system = WindowsSystem(
            directory / "AppData", directory / "Temp", lambda key: self.keys.get(key, {}), {}
        )
        self.addin = get_addin_path(self.system)
        self.install_addin(directory / "Иван Петров")

    def install_addin(self, environment):
        self.environment = environment
        for name in ("Scripts/pythonw.exe", "xlwings32-1.2.dll", "xlwings64-1.2.dll"):
            create_file(environment / name)
        named = {"Python": environment / "Scripts/pythonw.exe", "DllFolder": environment, "Xlwings": "1.2"}
        entries = "".join(
            f'<property name="{name}"><text>{text}</text></property>' for name, text in named.items()
        )
        with zipfile.ZipFile(create_file(self.addin), "w") as addin:
            addin.writestr("docProps/custom.xml", f"<Properties>{entries}</Properties>")

    def find_installed_python(self):
        return self.environment

    def run_diagnostics(self):
        return doctor_excel.diagnose_excel(self.system)

    def list_problems(self):
        return [f"{finding.text} {finding.remedy}" for finding in self.run_diagnostics() if finding.remedy]


def create_file(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()
    return file


def corrupt_addin(addin):
    """Inside the compressed data, so that the file still opens as an archive."""
    content, name = bytearray(build_xlam()), b"docProps/custom.xml"
    content[content.index(name) + len(name)] = 0xFF
    addin.write_bytes(content)


@pytest.fixture
def fake(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor_excel, "run_smoke_test", lambda _: "an estimate")
    return FakeSystem(tmp_path)


def test_valid_installation_has_no_problems(fake):
    for sibling in ("~$xlcostml.xlam", "other.xlam"):
        create_file(fake.addin.with_name(sibling))
    assert fake.list_problems() == []


@pytest.mark.parametrize(
    ("inject_fault", "expected_text"),
    [
        (lambda fake: fake.addin.unlink(), "not installed"),
        (lambda fake: fake.addin.write_text("half a file"), "damaged"),
        (lambda fake: corrupt_addin(fake.addin), "damaged"),
        (lambda fake: (fake.environment / "xlwings32-1.2.dll").unlink(), "xlwings32-1.2.dll is missing"),
        (
            lambda fake: (fake.environment / "xlwings64-1.2.dll").rename(
                fake.environment / "xlwings64-1.3.dll"
            ),
            "names xlwings64-1.2.dll, but another version is there",
        ),
        (lambda fake: shutil.rmtree(fake.environment / "Scripts"), "Python is missing"),
        (lambda fake: fake.install_addin(fake.directory / "OneDrive - Agency/env"), "in OneDrive"),
        (lambda fake: create_file(Path(f"{fake.addin}:Zone.Identifier")), "marked as downloaded"),
        (
            lambda fake: (fake.system.temp_directory / "gen_py/3.11" / CACHE_ENTRY).mkdir(parents=True),
            "cache is stale",
        ),
        (
            lambda fake: (fake.environment / "Lib/site-packages/win32com/gen_py" / CACHE_ENTRY).mkdir(
                parents=True
            ),
            "cache is stale",
        ),
        (lambda fake: create_file(fake.addin.with_name("xlcostml (1).xlam")), "another copy"),
        (lambda fake: create_file(fake.directory / "Office/XLSTART/xlcostml.xlam"), "another copy"),
        (
            lambda fake: fake.system.excel_processes.update({12: True, 34: False}),
            "without a window (process 34)",
        ),
    ],
)
def test_file_or_process_fault_is_the_only_problem(fake, inject_fault, expected_text):
    inject_fault(fake)
    (problem,) = fake.list_problems()
    assert expected_text in problem


@pytest.mark.parametrize(
    ("keys", "expected_text"),
    [
        ({EXCEL: {}}, "does not list Excel"),
        ({EXCEL: {"": r"C:\Program Files\WindowsApps\Office\EXCEL.exe"}}, "Microsoft Store"),
        ({RULES: {CHILD_PROCESSES: "1"}}, "stops Office from starting Python"),
        ({RULES.replace(r"\Policies", ""): {CHILD_PROCESSES: 6}}, "stops Office from starting Python"),
        (
            {rf"{DEFENDER}\Policy Manager": {"asrrules": f"a=2|{CHILD_PROCESSES.upper()}=1"}},
            "starting Python",
        ),
        ({RULES: {"92e97fa1-2edf-4476-bdd6-9dd0b4dddc7b": "1"}}, "macros that call Windows"),
        ({rf"{POLICY_KEY}\Common": {"vbaoff": 1}}, "VBA is turned off"),
        ({rf"{USER_KEY}\Excel\Security": {"disablealladdins": 1}}, "disable all add-ins"),
        ({rf"{POLICY_KEY}\Excel\Security": {"requireaddinsig": 1}}, "signed add-ins"),
        (NO_TRUSTED_LOCATIONS, "asks before it runs"),
        (NO_TRUSTED_LOCATIONS | {rf"{POLICY_KEY}\Excel\Security": {"vbawarnings": 4}}, "will not run"),
        ({rf"{POLICY_KEY}\Common\Security\Trusted Locations": {"allow user locations": 0}}, "are restricted"),
        ({rf"{USER_KEY}\Excel\Options": {"open1": r'"D:\Old\xlcostml.xlam"'}}, r"D:\Old\xlcostml.xlam"),
    ],
)
def test_registry_fault_is_the_only_problem(fake, keys, expected_text):
    fake.keys.update(keys)
    (problem,) = fake.list_problems()
    assert expected_text in problem


@pytest.mark.parametrize(
    "keys",
    [
        {RULES: {CHILD_PROCESSES: "2"}},
        {rf"{POLICY_KEY}\Excel\Security": {"vbawarnings": 4}},
        {
            rf"{POLICY_KEY}\Excel\Security": {"requireaddinsig": 0},
            rf"{USER_KEY}\Excel\Security": {"requireaddinsig": 1},
        },
        {rf"{USER_KEY}\Excel\Options": {"open": '/R "SOLVER.XLAM"'}},
    ],
    ids=[
        "a rule that only audits",
        "macros off outside trusted matches",
        "overruled by policy",
        "other add-ins",
    ],
)
def test_harmless_setting_is_not_reported(fake, keys):
    fake.keys.update(keys)
    assert fake.list_problems() == []


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [("hr = -2147221164", "COM could not reach it"), ("Python process exited", "--folder")],
)
def test_a_failed_live_call_is_quoted_with_its_remedy(fake, monkeypatch, failure, remedy):
    def fail(_):
        raise InstallError(failure)

    monkeypatch.setattr(doctor_excel, "run_smoke_test", fail)
    (problem,) = fake.list_problems()
    assert failure in problem
    assert remedy in problem


def test_a_caution_passes_and_a_problem_fails(fake, monkeypatch, capsys):
    monkeypatch.setattr(doctor, "list_spreadsheets", lambda _: [fake])
    fake.system.excel_processes[34] = False
    assert doctor.print_diagnostics(None, print)
    assert "caution  Excel is running without a window" in capsys.readouterr().out
    fake.addin.unlink()
    assert not doctor.print_diagnostics(None, print)
    assert "What to do: Run `python install_addin.py`.\n1 problem found." in capsys.readouterr().out


def test_doctor_reads_what_a_real_add_in_starts(fake):
    directory = PureWindowsPath(r"C:\Users\Иван & Co\env")
    fake.addin.write_bytes(build_xlam(directory / "Scripts/pythonw.exe", directory))
    engine = read_engine_config(fake.system)
    assert (str(engine.python), str(engine.dll_directory)) == (
        rf"{directory}\Scripts\pythonw.exe",
        str(directory),
    )


@pytest.mark.parametrize(
    ("keys", "expected_text"),
    [
        ({RULES: {CHILD_PROCESSES: "1"}}, "Defender's rule"),
        ({rf"{POLICY_KEY}\Excel\Security": {"requireaddinsig": 1}}, "requires signed add-ins"),
        ({EXCEL: {"": r"C:\Program Files\WindowsApps\Office\EXCEL.EXE"}}, "Microsoft Store"),
    ],
)
def test_an_install_that_excel_cannot_run_is_not_reported_as_installed(
    fake, monkeypatch, keys, expected_text
):
    monkeypatch.setattr("xlcostml.installer.excel.inspect_system", lambda: fake.system)
    messages = []
    report_installation(Excel(), messages.append)
    assert messages.pop().startswith("Installed.") and not messages
    fake.keys.update(keys)
    with pytest.raises(InstallError, match="cannot run them"):
        report_installation(Excel(), messages.append)
    (message,) = messages
    assert expected_text in message
