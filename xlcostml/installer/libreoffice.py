"""Locate LibreOffice, and install, remove and test the extension for the current user."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from xlcostml.hosts.calc.extension.declarations import DECLARATIONS_FILENAME

EXTENSION_ID = "org.xlcostml"
SMOKE_TEST_WORKBOOK = Path(__file__).with_name("smoke_test.fods")
TIMEOUT_SECONDS = 300
# With these set for our Python, LibreOffice would load parts of it into its own, and crash.
PYTHON_ENVIRONMENT_VARIABLES = ("PYTHONHOME", "PYTHONPATH", "LD_LIBRARY_PATH")
ROOT_USER_HINT = "Run this as the user who will use Calc, without sudo."
PYTHON_SUPPORT_HINT = (
    "LibreOffice needs its Python support. On Debian or Ubuntu install the package python3-uno; on Fedora, "
    "libreoffice-pyuno."
)


class CalcSetupError(Exception):
    """An extension install step failed. The message states the cause and the fix."""


@dataclass(frozen=True)
class LibreOffice:
    """An installation: `program_directory` holds soffice and unopkg; `profile` defaults to the user's."""

    program_directory: Path
    profile: Path | None = None

    def build_command(self, tool: str, *arguments: str) -> list[str]:
        # On Windows only the .com executable blocks and writes to the console.
        executable = self.program_directory / (f"{tool}.com" if os.name == "nt" else tool)
        profile = [f"-env:UserInstallation={self.profile.as_uri()}"] if self.profile else []
        return [str(executable), *arguments, *profile]


def find_libreoffice() -> LibreOffice | None:
    offices = map(LibreOffice, _iter_program_directories())
    return next((office for office in offices if Path(office.build_command("unopkg")[0]).is_file()), None)


def check_prerequisites(office: LibreOffice) -> None:
    """Raise CalcSetupError if `office` cannot install the extension now."""
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        raise CalcSetupError(f"LibreOffice installs no extension for root. {ROOT_USER_HINT}")
    # On macOS the scripts are in a sibling directory.
    if not any(
        (office.program_directory / directory / "pythonloader.py").exists()
        for directory in (".", "../Resources")
    ):
        raise CalcSetupError(PYTHON_SUPPORT_HINT)
    _require_closed(office)


def install_extension(office: LibreOffice, python: Path | None = None) -> None:
    """Install into `office` an extension that starts `python`. A failure keeps the previous one."""
    from xlcostml.hosts.calc.builder import build_oxt

    check_prerequisites(office)
    with tempfile.TemporaryDirectory() as directory:
        package = Path(directory, "xlcostml.oxt")
        package.write_bytes(build_oxt(python))
        _require_success(_run_tool(office, "unopkg", "add", "--force", str(package)), "install the extension")


def uninstall_extension(office: LibreOffice) -> bool:
    """Remove the extension from `office`, and return whether it was installed."""
    if _find_installed_declarations(office) is None:
        return False
    _require_closed(office)
    _require_success(_run_tool(office, "unopkg", "remove", EXTENSION_ID), "remove the extension")
    return True


def get_installed_python(office: LibreOffice) -> Path | None:
    """Return the interpreter that the extension in `office` starts, or None if it is not installed."""
    declarations = _find_installed_declarations(office)
    try:
        return Path(json.loads(declarations.read_bytes())["python"]) if declarations else None
    except (ValueError, KeyError) as error:
        raise CalcSetupError(f"{declarations} is damaged. Install the extension again.") from error


def run_smoke_test(office: LibreOffice) -> str:
    """Fit a known line in headless Calc, and return the engine's version."""
    with tempfile.TemporaryDirectory() as directory:
        workbook_path = Path(shutil.copy(SMOKE_TEST_WORKBOOK, directory))
        options = "csv:Text - txt - csv (StarCalc):9,,76"
        process = _run_tool(
            office,
            "soffice",
            "--headless",
            "--convert-to",
            options,
            "--outdir",
            directory,
            str(workbook_path),
        )
        try:
            version, fit_check, reason = (
                workbook_path.with_suffix(".csv").read_text("utf-8").splitlines()[0].split("\t")
            )
        except (OSError, IndexError, ValueError) as error:
            hint = "Calc did not open a workbook. Close LibreOffice and try again."
            raise CalcSetupError(f"{hint} {process.stderr}".strip()) from error
    if version.startswith("#NAME"):
        raise CalcSetupError(
            "Calc does not know the CML_ functions. Restart LibreOffice if it is open, or install the "
            f"extension again. {PYTHON_SUPPORT_HINT}"
        )
    if fit_check != "1":
        raise CalcSetupError(f"A formula in Calc gave no right answer. Install the extension again. {reason}")
    return version


def _iter_program_directories() -> Iterator[Path]:
    for name in ("soffice", "libreoffice"):
        if launcher := shutil.which(name):
            yield Path(launcher).resolve().parent
    if sys.platform == "win32":
        import winreg

        for root in (winreg.HKEY_CURRENT_USER, winreg.HKEY_LOCAL_MACHINE):
            with suppress(OSError):
                yield Path(winreg.QueryValue(root, r"SOFTWARE\LibreOffice\UNO\InstallPath"))
        for variable in ("PROGRAMW6432", "PROGRAMFILES", "PROGRAMFILES(X86)"):
            if directory := os.environ.get(variable):
                yield Path(directory, "LibreOffice", "program")
    elif sys.platform == "darwin":
        for applications in (Path("/Applications"), Path.home() / "Applications"):
            yield applications / "LibreOffice.app/Contents/MacOS"
    else:
        for parent in ("/usr/lib", "/usr/lib64", "/opt"):
            yield from sorted(Path(parent).glob("libreoffice*/program"), reverse=True)


def _list_profile_directories(office: LibreOffice) -> list[Path]:
    if office.profile:
        return [office.profile]
    home = Path.home()
    settings = (os.environ.get("APPDATA"), os.environ.get("XDG_CONFIG_HOME"))
    parents = (*map(Path, filter(None, settings)), home / ".config", home / "Library/Application Support")
    return [parent / name / "4" for parent in parents for name in ("libreoffice", "LibreOffice")]


def _find_installed_declarations(office: LibreOffice) -> Path | None:
    for profile in _list_profile_directories(office):
        cache = profile / "user/uno_packages/cache"
        for declarations in cache.glob(f"uno_packages/*/*/pythonpath/xlcostml_calc/{DECLARATIONS_FILENAME}"):
            # A removed extension's directory can remain, but is not in this index.
            package_index = (cache / "uno_packages.pmap").read_bytes()
            if declarations.parents[3].name.rstrip("_").encode() in package_index:
                return declarations
    return None


def _require_closed(office: LibreOffice) -> None:
    """Raise if `office` is running: unopkg would delegate to that process and can hang."""
    if any((profile / ".lock").exists() for profile in _list_profile_directories(office)):
        raise CalcSetupError(
            "LibreOffice is open. Close all its windows and try again. If none is open, it did not end "
            "cleanly: start it and close it."
        )


def _build_environment() -> dict[str, str]:
    environment = {
        name: value for name, value in os.environ.items() if name not in PYTHON_ENVIRONMENT_VARIABLES
    }
    if sys.platform == "linux":
        # LibreOffice embeds the system's Python, which takes its prefix from the first python3 on PATH.
        environment["PATH"] = os.pathsep.join(("/usr/bin", *os.get_exec_path()))
    return environment


def _run_tool(office: LibreOffice, tool: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            office.build_command(tool, *arguments),
            env=_build_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CalcSetupError(
            f"LibreOffice's {tool} did not run: {error}. Close LibreOffice and try again."
        ) from error


def _require_success(process: subprocess.CompletedProcess[str], task: str) -> None:
    if not process.returncode:
        return
    output = " ".join((process.stdout + process.stderr).split())
    raise CalcSetupError(f"LibreOffice could not {task}. Close it and try again. It said: {output}")
