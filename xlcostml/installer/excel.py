"""The `Spreadsheet` implementation for Excel for Windows: one file in the user's XLSTART directory."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from xlcostml.errors import CellError
from xlcostml.installer.base import Finding, InstallError
from xlcostml.installer.doctor.excel import check_excel_settings, check_windowless_excel, diagnose_excel
from xlcostml.installer.installed_addin import (
    EngineConfig,
    get_addin_path,
    read_engine_config,
    run_smoke_test,
)
from xlcostml.installer.windows import inspect_system


class Excel:
    key = "excel"
    title = "Excel"

    def is_present(self) -> bool:
        return inspect_system().excel_path is not None

    def require_ready(self) -> None:
        _require_closed()

    def install_addin(self) -> None:
        import xlwings

        from xlcostml.hosts.excel.builder import build_xlam
        from xlcostml.workbooks.saving import write_file_atomically

        # pythonw opens no console.
        engine = EngineConfig(
            Path(sys.executable).with_name("pythonw.exe"), Path(sys.prefix), xlwings.__version__
        )
        if missing := engine.find_missing_dlls():
            raise InstallError(f"{missing[0]} is missing. Run `python install_addin.py`.")
        # Otherwise pywin32 uses TEMP, where disk cleanup corrupts the cache and the DLL garbles the path.
        with suppress(OSError):
            engine.com_cache_directory.mkdir(exist_ok=True)
        run_smoke_test(engine)
        _require_closed()
        file = get_addin_path(inspect_system())
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            write_file_atomically(file, build_xlam(engine.python, engine.dll_directory))
        except (CellError, OSError) as error:
            raise InstallError(f"The add-in could not be written to XLSTART. {error}") from error

    def uninstall_addin(self) -> bool:
        file = get_addin_path(inspect_system())
        if not file.exists():
            return False
        _require_closed()
        file.unlink()
        return True

    def find_installed_python(self) -> Path | None:
        engine = read_engine_config(inspect_system())
        return engine.python if engine else None

    def find_blocking_settings(self) -> list[Finding]:
        """Return the findings that may stop Excel from running an add-in that passed its smoke test."""
        return [finding for finding in check_excel_settings(inspect_system()) if finding.remedy]

    def run_diagnostics(self) -> Iterator[Finding]:
        return diagnose_excel(inspect_system())


def _require_closed() -> None:
    system = inspect_system()
    if any(system.excel_processes.values()):
        raise InstallError("Excel is open, and holds the add-in's files. Close Excel, and run this again.")
    if system.excel_processes:
        background_finding = check_windowless_excel(system)
        raise InstallError(
            f"Excel must be closed first. {background_finding.text} {background_finding.remedy}"
        )
