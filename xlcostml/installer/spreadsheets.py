"""Select a spreadsheet, and install an add-in that runs the current interpreter."""

import sys

from xlcostml.installer.base import InstallError, MessageCallback, Spreadsheet
from xlcostml.installer.calc import Calc
from xlcostml.installer.excel import Excel


def list_spreadsheets(key: str | None = None) -> list[Spreadsheet]:
    """Return the spreadsheets supported on this platform, preferred first, or only the one named `key`."""
    supported: list[Spreadsheet] = [Excel(), Calc()] if sys.platform == "win32" else [Calc()]
    matching = [spreadsheet for spreadsheet in supported if key in (None, spreadsheet.key)]
    if not matching:
        raise InstallError(
            f"There is no add-in for {key!r} here. It runs in excel on Windows, and in calc everywhere."
        )
    return matching


def choose_spreadsheet(key: str | None) -> Spreadsheet:
    """Return the spreadsheet named `key`, or else the first one that is present."""
    for spreadsheet in list_spreadsheets(key):
        if key or spreadsheet.is_present():
            return spreadsheet
    raise InstallError(
        "Found neither Excel for Windows nor LibreOffice Calc. Install one of them first; on macOS and Linux "
        "the formulas run in Calc. If Excel for Windows is there, add --for excel."
    )


def install_with_current_python(spreadsheet: Spreadsheet, print_message: MessageCallback) -> None:
    """Compile the kernels, and install an add-in into `spreadsheet` that runs `sys.executable`."""
    from xlcostml.installer.warm_up import compile_kernels

    spreadsheet.require_ready()
    print_message("Compiling the methods for this computer...")
    compile_kernels()
    print_message(f"Installing the add-in into {spreadsheet.title} and testing it...")
    spreadsheet.install_addin()
    report_installation(spreadsheet, print_message)


def report_installation(spreadsheet: Spreadsheet, print_message: MessageCallback) -> None:
    """Print an install's outcome. Raise InstallError if a setting stops `spreadsheet` from running it."""
    # Calc's smoke test runs in Calc itself, so no setting is left untested.
    findings = spreadsheet.find_blocking_settings() if isinstance(spreadsheet, Excel) else []
    for finding in findings:
        print_message(finding.format_text())
    if any(finding.is_certain for finding in findings):
        raise InstallError(
            f"The add-in's files are in place, but {spreadsheet.title} cannot run them until each "
            "PROBLEM above is fixed. Then check with `python install_addin.py --doctor`."
        )
    print_message(f"Installed. Start {spreadsheet.title} and type =CML_VERSION() in a cell.")


if __name__ == "__main__":
    # The last step of a private install, run by the new environment.
    try:
        choose_spreadsheet(sys.argv[1]).install_addin()
    except InstallError as error:
        sys.exit(str(error))
