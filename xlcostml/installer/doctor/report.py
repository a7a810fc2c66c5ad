"""Print the diagnostic findings."""

from xlcostml.installer.base import MessageCallback
from xlcostml.installer.spreadsheets import choose_spreadsheet, list_spreadsheets


def print_diagnostics(key: str | None, print_message: MessageCallback) -> bool:
    """Diagnose the spreadsheet `key`, or each that has the add-in. Return True if no problem is found."""
    installed = [spreadsheet for spreadsheet in list_spreadsheets(key) if spreadsheet.find_installed_python()]
    problem_count = 0
    for spreadsheet in installed or [choose_spreadsheet(key)]:
        print_message(spreadsheet.title)
        for finding in spreadsheet.run_diagnostics():
            print_message(finding.format_text())
            problem_count += bool(finding.remedy) and finding.is_certain
    print_message(
        f"{problem_count} problem{'s' * (problem_count > 1)} found." if problem_count else "No problem found."
    )
    return not problem_count
