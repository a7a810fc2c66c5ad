"""Detection of generated reports, which are safe to overwrite."""

import hashlib
import os
import zipfile
from pathlib import Path

REPORT_SIGNATURE = "Report written by xlcostml"


def compute_source_id(path: Path, location: str) -> str:
    """Identify the sheet and range `location` of the file `path`. A hash keeps the directory private."""
    return hashlib.sha256(ascii((os.path.normcase(path.resolve()), location)).encode()).hexdigest()[:16]


def format_signature(source_id: str) -> str:
    """Return the document property that marks a report of the table that `source_id` identifies."""
    return f"{REPORT_SIGNATURE} ({source_id})" if source_id else REPORT_SIGNATURE


def is_unmodified_report(path: Path, source_id: str) -> bool:
    """Return whether `path` is a report of `source_id` that no spreadsheet application has saved since."""
    try:
        with zipfile.ZipFile(path) as archive:
            with archive.open("docProps/core.xml") as properties:
                has_signature = format_signature(source_id).encode() in properties.read(10_000)
            with archive.open("xl/workbook.xml") as workbook:
                # XlsxWriter's build number. Excel and Calc replace it when they save.
                return has_signature and b'rupBuild="4505"' in workbook.read(10_000)
    except (OSError, KeyError, RuntimeError, zipfile.BadZipFile):
        return False
