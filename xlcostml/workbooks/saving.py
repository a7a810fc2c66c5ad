"""Atomic writing of output files."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from xlcostml.errors import CellError, InputError


def write_file_atomically(path: Path, content: bytes, *, source: Path | None = None) -> None:
    """Write `content` to `path`, which must not be the input file `source`.

    On failure, raises `InputError` and leaves any existing file unchanged.
    """
    require_writable(path, source=source)
    with _translate_os_errors(path):
        _replace_file(_resolve_symlinks(path), content)


def require_writable(path: Path, *, source: Path | None = None) -> None:
    """Raise `InputError` if `write_file_atomically` would reject `path`. Call it before a long job."""
    with _translate_os_errors(path):
        _check_target(_resolve_symlinks(path), path, source)


def _resolve_symlinks(path: Path) -> Path:
    return Path(os.path.realpath(path))


@contextmanager
def _translate_os_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except CellError:
        raise
    except PermissionError as error:
        raise InputError(
            f"{path} cannot be written: it is open in Excel or another program, or it is read-only. "
            "Close it, or choose another name."
        ) from error
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be written: {cause}. Choose another name or directory.") from error


def _check_target(target: Path, path: Path, source: Path | None) -> None:
    if source is not None and _is_same_file(target, source):
        raise InputError(f"{path} is the file that holds the data. Choose another name for the output.")
    if not target.parent.is_dir():
        raise InputError(f"The directory {path.parent} does not exist. Create it, or choose another.")
    if not os.access(target.parent, os.W_OK):
        raise InputError(f"The directory {path.parent} is read-only. Choose another.")
    if not target.exists():
        return
    if not target.is_file():
        raise InputError(
            f"{path} is a directory or a device, not a file. Give the name of the file to write."
        )
    # Only Windows blocks a write to an open workbook. Elsewhere, check for Excel's or Calc's lock file.
    lock_files = (target.with_name(f"~${target.name}"), target.with_name(f".~lock.{target.name}#"))
    if os.name != "nt" and any(lock.exists() for lock in lock_files):
        raise InputError(f"{path} is open in Excel or LibreOffice. Close it, or choose another name.")
    # Opening to append changes nothing, and fails if the file is read-only or locked by Excel.
    target.open("ab").close()


def _is_same_file(target: Path, source: Path) -> bool:
    # Ignore case on every platform, because the names would collide if copied to Windows or macOS.
    if str(target).casefold() == os.path.realpath(source).casefold():
        return True
    return target.exists() and source.exists() and target.samefile(source)


def _replace_file(target: Path, content: bytes) -> None:
    temporary_path = target.with_name(f".xlcostml-{secrets.token_hex(6)}.tmp")
    try:
        with temporary_path.open("xb") as file:
            if target.exists():
                # Copy the permissions before writing, so that a private report is never world-readable.
                with suppress(OSError):
                    shutil.copymode(target, temporary_path)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    finally:
        with suppress(OSError):
            temporary_path.unlink()
