"""Reads what Calc drops from an .xlsx, and restores the names that Excel expects in one that it has saved."""

from __future__ import annotations

import html
import io
import os
import re
import shutil
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape

from .declarations import SERVICE_NAME, WRAPPER_FUNCTION
from .formula_text import strip_extension_syntax

FORMULA_PART_PATTERN = re.compile(r"xl/(?:worksheets/[^/]+|tables/[^/]+|workbook)\.xml")
FORMULA_ELEMENT_PATTERN = re.compile(
    r"(<(f|formula[12]?|definedName|calculatedColumnFormula)(?: [^>]*)?(?<!/)>)([^<]*)(</\2>)"
)
EXTENSION_SYNTAX_PATTERN = re.compile(f"{re.escape(SERVICE_NAME)}|{WRAPPER_FUNCTION}".encode(), re.IGNORECASE)
# Cell metadata (cm) marks an array formula as dynamic.
SPILL_PATTERN = re.compile(rb'<c [^>]*\bcm="\d+"[^>]*><f [^>]*\bref="(\w+:\w+)"[^>]*>[^<]*CML_')

# Locked files to retry. On Windows, Calc locks a file while it is open.
_pending_paths: set[Path] = set()


def read_spill_addresses(path: Path) -> set[str]:
    """Return the A1 addresses, without sheets, of the spilled CML_ results in the .xlsx at `path`."""
    try:
        with zipfile.ZipFile(path) as archive:
            if "xl/metadata.xml" not in archive.namelist():
                return set()
            parts = map(archive.read, filter(FORMULA_PART_PATTERN.fullmatch, archive.namelist()))
            return {address.decode() for part in parts for address in SPILL_PATTERN.findall(part)}
    except (OSError, zipfile.BadZipFile):
        # The file is locked or encrypted.
        return set()


def restore_names(path: Path | None = None) -> bool:
    """Restore the function names in `path` and in pending files. Return whether none remains pending."""
    _pending_paths.update([path] if path else [])
    for pending_path in list(_pending_paths):
        try:
            _rewrite_file(Path(os.path.realpath(pending_path)))
        except (FileNotFoundError, zipfile.BadZipFile):
            # The file was deleted, or is encrypted.
            pass
        except OSError:
            continue
        _pending_paths.discard(pending_path)
    return not _pending_paths


def _rewrite_file(path: Path) -> None:
    original_stat = path.stat()
    content = _strip_workbook(path.read_bytes())
    if content is None:
        return
    descriptor, name = tempfile.mkstemp(".tmp", ".xlcostml-", path.parent)
    temporary_path = Path(name)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        with suppress(OSError):
            shutil.copymode(path, temporary_path)
            if hasattr(os, "chown"):
                os.chown(temporary_path, -1, original_stat.st_gid)
        # Preserve the modification time, or Calc's next save warns that another user changed the file.
        os.utime(temporary_path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
        if path.stat().st_mtime_ns == original_stat.st_mtime_ns:
            temporary_path.replace(path)
    finally:
        with suppress(OSError):
            temporary_path.unlink()


def _strip_workbook(workbook: bytes) -> bytes | None:
    """Return `workbook` without extension syntax in its formulas, or None if it has none."""
    with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
        changed_parts = {}
        for name in filter(FORMULA_PART_PATTERN.fullmatch, archive.namelist()):
            part = archive.read(name)
            if (
                EXTENSION_SYNTAX_PATTERN.search(part)
                and (stripped_part := FORMULA_ELEMENT_PATTERN.sub(_strip_element, part.decode()).encode())
                != part
            ):
                changed_parts[name] = stripped_part
        if not changed_parts:
            return None
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as rewritten:
            for entry in archive.infolist():
                rewritten.writestr(entry, changed_parts.get(entry.filename) or archive.read(entry))
    return content.getvalue()


def _strip_element(element: re.Match[str]) -> str:
    if "CML_" not in element[3].upper():
        return element[0]
    return (
        element[1] + escape(strip_extension_syntax(html.unescape(element[3])), {"\r": "&#13;"}) + element[4]
    )
