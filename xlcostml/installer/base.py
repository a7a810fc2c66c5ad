"""The interface that the installer requires of a spreadsheet, and shared helpers."""

import os
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

MessageCallback = Callable[[str], object]

REINSTALL_HINT = "Run `python install_addin.py` again."


class InstallError(Exception):
    """An install step failed. The message states the cause and the fix."""


@dataclass(frozen=True)
class Finding:
    """The result of one diagnostic check. `remedy` is empty if the check passed."""

    text: str
    remedy: str = ""
    # False if the condition only might prevent the add-in from running.
    is_certain: bool = True

    def format_text(self) -> str:
        """Return the indented lines that the installer and the diagnostics print."""
        if not self.remedy:
            return f"  ok       {self.text}"
        label = "PROBLEM" if self.is_certain else "caution"
        return f"  {label}  {self.text}\nWhat to do: {self.remedy}".replace("\n", "\n" + " " * 11)


class Spreadsheet(Protocol):
    """A spreadsheet application that can host the add-in."""

    key: str
    title: str

    def is_present(self) -> bool: ...

    def require_ready(self) -> None:
        """Raise InstallError if the add-in cannot be installed now. Runs before any slow step."""

    def install_addin(self) -> None:
        """Install and test an add-in that runs the current interpreter. A failure keeps the previous one."""

    def uninstall_addin(self) -> bool:
        """Remove the add-in, and return whether it was installed."""

    def find_installed_python(self) -> Path | None:
        """Return the interpreter that the installed add-in starts, or None."""

    def run_diagnostics(self) -> Iterator[Finding]: ...


def run_python(
    python: Path, *arguments: str | Path, failure_message: str, timeout_seconds: float | None = None
) -> str:
    """Run `python` with `arguments` and return its standard output.

    A failure raises InstallError with `failure_message` and the last lines of the output.
    """
    # The spreadsheet starts Python without NUMBA_ variables, so the kernel cache must not depend on them.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    try:
        process = subprocess.run(
            [python, "-I", "-X", "utf8", *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=environment,
            timeout=timeout_seconds,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise InstallError(
            f"{failure_message}\n  It timed out after {timeout_seconds:.0f} seconds."
        ) from None
    except OSError as error:
        raise InstallError(f"{failure_message}\n  {python} does not start: {error.strerror}") from error
    if process.returncode:
        output_lines = (
            process.stderr.strip() or process.stdout.strip() or f"Exit code {process.returncode}."
        ).splitlines()
        raise InstallError("\n  ".join([failure_message, *output_lines[-8:]]))
    return process.stdout.strip()
