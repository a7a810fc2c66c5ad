"""The `Spreadsheet` implementation for LibreOffice Calc."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xlcostml.installer import libreoffice as extension
from xlcostml.installer.base import REINSTALL_HINT, Finding, InstallError, run_python

_RESTORE_SCRIPT = "from xlcostml.installer.libreoffice import *; install_extension(find_libreoffice())"


class Calc:
    key = "calc"
    title = "LibreOffice Calc"

    def is_present(self) -> bool:
        return extension.find_libreoffice() is not None

    def require_ready(self) -> None:
        with _use_libreoffice() as office:
            extension.check_prerequisites(office)

    def install_addin(self) -> None:
        with _use_libreoffice() as office:
            previous_python = self.find_installed_python()
            extension.install_extension(office, Path(sys.executable))
            try:
                extension.run_smoke_test(office)
            except BaseException:
                # Calc can only test an installed extension, so a failure is rolled back.
                if previous_python and previous_python.exists():
                    run_python(
                        previous_python,
                        "-c",
                        _RESTORE_SCRIPT,
                        failure_message="The previous add-in could not be restored.",
                    )
                else:
                    extension.uninstall_extension(office)
                raise

    def uninstall_addin(self) -> bool:
        if not self.is_present():
            return False
        with _use_libreoffice() as office:
            return extension.uninstall_extension(office)

    def find_installed_python(self) -> Path | None:
        # A damaged extension must not prevent a reinstall.
        with suppress(InstallError), _use_libreoffice() as office:
            return extension.get_installed_python(office)
        return None

    def run_diagnostics(self) -> Iterator[Finding]:
        try:
            with _use_libreoffice() as office:
                python = extension.get_installed_python(office)
                if python is None:
                    yield Finding("The add-in is not installed.", "Run `python install_addin.py --for calc`.")
                elif not python.exists():
                    yield Finding(f"The add-in's Python is missing: {python}.", REINSTALL_HINT)
                else:
                    yield Finding(f"The add-in is installed, and starts {python}.")
                    yield Finding(
                        f"A live formula in Calc was answered by version {extension.run_smoke_test(office)}."
                    )
        except InstallError as error:
            yield Finding("The add-in could not be tested.", str(error))


@contextmanager
def _use_libreoffice() -> Iterator[extension.LibreOffice]:
    """Yield the LibreOffice installation, converting its errors to InstallError."""
    office = extension.find_libreoffice()
    if office is None:
        raise InstallError("LibreOffice was not found. Install it first, with Calc and its Python support.")
    try:
        yield office
    except extension.CalcSetupError as error:
        raise InstallError(str(error)) from error
