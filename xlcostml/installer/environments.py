"""The add-in's private Python environment.

Each install builds a new environment beside the old one. Replacing the add-in switches over atomically, and
the old environment is deleted afterwards.
"""

import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from xlcostml.installer.base import InstallError, MessageCallback, Spreadsheet, run_python
from xlcostml.installer.sources import install_packages, make_environment, require_supported_python
from xlcostml.installer.spreadsheets import list_spreadsheets, report_installation

# Only matching names are deleted, so the directory may contain other files.
_ENVIRONMENT_PATTERN = re.compile(r"xlcostml-(excel|calc)-[0-9a-f]{6}")
_LOCK_FILE_NAME = "xlcostml-install.lock"


def get_default_directory() -> Path:
    """Return the per-user directory for environments on this platform."""
    if sys.platform == "win32":
        return Path(os.environ["LOCALAPPDATA"], "xlcostml")
    if sys.platform == "darwin":
        return Path.home() / "Library/Application Support/xlcostml"
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "xlcostml")


def install_private_environment(
    spreadsheet: Spreadsheet, source: Path, print_message: MessageCallback, directory: Path | None = None
) -> None:
    """Build an environment from `source` in `directory`, and point `spreadsheet`'s add-in at it."""
    require_supported_python(source)
    spreadsheet.require_ready()
    previous_directory = _find_active_directory(spreadsheet)
    directory = (directory or previous_directory or get_default_directory()).resolve()
    with _lock_directory(directory):
        environment = directory / f"xlcostml-{spreadsheet.key}-{secrets.token_hex(3)}"
        try:
            python = _build_environment(environment, source, print_message)
            print_message(f"4/4 Installing the add-in into {spreadsheet.title} and testing it...")
            install_arguments = ("-m", "xlcostml.installer.spreadsheets", spreadsheet.key)
            run_python(python, *install_arguments, failure_message="The add-in was not installed.")
        except BaseException:
            # Ctrl+C may come just after the switch.
            if _find_active_environment(spreadsheet) != environment:
                shutil.rmtree(environment, ignore_errors=True)
                print_message("Nothing has been changed.")
            raise
        _delete_environments(spreadsheet, {directory, previous_directory}, print_message, keep=environment)
    print_message(f"The command line is {python.with_stem('xlcostml')}")
    report_installation(spreadsheet, print_message)


def uninstall_addins(key: str | None, print_message: MessageCallback, directory: Path | None = None) -> None:
    """Remove the add-in and its environments from the spreadsheet named `key`, or from all."""
    for spreadsheet in list_spreadsheets(key):
        directories = {get_default_directory(), directory, _find_active_directory(spreadsheet)}
        if spreadsheet.uninstall_addin():
            print_message(f"Removed the add-in from {spreadsheet.title}.")
        else:
            print_message(f"{spreadsheet.title} does not have the add-in.")
        _delete_environments(spreadsheet, directories, print_message)
        for lock_directory in directories:
            if lock_directory and (lock_directory / _LOCK_FILE_NAME).exists():
                # Releasing the lock deletes the file that a killed install left.
                with suppress(InstallError), _lock_directory(lock_directory):
                    pass
    _remove_default_directory_if_empty()


def _build_environment(environment: Path, source: Path, print_message: MessageCallback) -> Path:
    print_message(f"1/4 Making a private Python environment in {environment}...")
    python = make_environment(environment)
    print_message("2/4 Installing the libraries...")
    install_packages(python, source)
    print_message("3/4 Compiling for this computer, so that no formula has to wait for that...")
    with ThreadPoolExecutor() as executor:
        executor.submit(_compile_bytecode, python)
        run_python(python, "-m", "xlcostml.installer.warm_up", failure_message="The methods do not run here.")
    return python


def _compile_bytecode(python: Path) -> None:
    """Precompile the libraries of `python`. This is an optimization, so failures are ignored."""
    site_packages = next(python.parents[1].glob("[Ll]ib/**/site-packages"))
    # Half of the libraries' files are tests, which are never imported.
    exclude_pattern = r"site-packages.*[\\/](tests?|[Dd]emos)[\\/]"
    with suppress(InstallError):
        run_python(python, "-m", "compileall", "-q", "-x", exclude_pattern, site_packages, failure_message="")


def _find_active_environment(spreadsheet: Spreadsheet) -> Path | None:
    python = spreadsheet.find_installed_python()
    # The interpreter itself may be a link out of the environment.
    return python.parent.parent.resolve() if python else None


def _find_active_directory(spreadsheet: Spreadsheet) -> Path | None:
    environment = _find_active_environment(spreadsheet)
    return environment.parent if environment and _ENVIRONMENT_PATTERN.fullmatch(environment.name) else None


def _delete_environments(
    spreadsheet: Spreadsheet,
    directories: set[Path | None],
    print_message: MessageCallback,
    keep: Path | None = None,
) -> None:
    for directory in {directory.resolve() for directory in directories if directory}:
        for environment in directory.glob(f"xlcostml-{spreadsheet.key}-*"):
            if environment == keep or not _ENVIRONMENT_PATTERN.fullmatch(environment.name):
                continue
            # Windows would let a running Python delete only a part of itself.
            if sys.platform != "win32" or environment.name != Path(sys.prefix).name:
                shutil.rmtree(environment, ignore_errors=True)
            if environment.exists():
                print_message(f"{environment} is still in use. Delete it later: the add-in does not need it.")


def _remove_default_directory_if_empty() -> None:
    with suppress(OSError):
        get_default_directory().rmdir()


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Lock `directory` against a concurrent install. The OS releases the lock if the process is killed."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock = (directory / _LOCK_FILE_NAME).open("ab")
    except OSError as error:
        raise InstallError(
            f"{directory} cannot be written: {error.strerror}. Name another with --folder."
        ) from error
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        lock.close()
        raise InstallError("Another install of xlcostml is running. Wait for it to end.") from None
    try:
        yield
    finally:
        lock.close()
        with suppress(OSError):
            (directory / _LOCK_FILE_NAME).unlink()
        _remove_default_directory_if_empty()
