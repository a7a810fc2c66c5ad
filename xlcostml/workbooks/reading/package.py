"""Locate the parts of a zipped workbook, and limit their unpacked size."""

import posixpath
import re
from xml.etree import ElementTree
from zipfile import ZipFile

from xlcostml.tables import limits
from xlcostml.workbooks.reading.scan import COPY_TABLE_HINT

# The parts that are loaded whichever worksheet is read.
SHARED_PART_PATTERN = re.compile(r"(?i)(sharedStrings|styles|workbook)[^/]*$|\.rels$|\]\.xml$")


def require_part_size_limits(archive: ZipFile, file_name: str) -> None:
    """Reject an `archive` whose shared parts decompress to too many bytes, as a zip bomb does."""
    shared_bytes = sum(
        part.file_size for part in archive.infolist() if SHARED_PART_PATTERN.search(part.filename)
    )
    description = f"megabytes of text and styles in {file_name}"
    limits.require_at_most(shared_bytes / 1e6, limits.MAX_TEXT_MEGABYTES, description, COPY_TABLE_HINT)


def require_sheet_size_limit(archive: ZipFile, part_name: str) -> None:
    """Reject a worksheet at `part_name` that decompresses to too many bytes."""
    megabytes = archive.getinfo(part_name).file_size / 1e6
    limits.require_at_most(megabytes, limits.MAX_SHEET_MEGABYTES, "megabytes in one sheet", COPY_TABLE_HINT)


def _read_relationships(archive: ZipFile, part_name: str) -> list[tuple[str, str, str]]:
    """Return the ID, type and target part of each relationship of `part_name`, which is "" for the root."""
    directory, file_name = posixpath.split(part_name)
    root = ElementTree.fromstring(archive.read(posixpath.join(directory, "_rels", f"{file_name}.rels")))
    # A target is relative to the part's directory, unless it starts with a slash.
    return [
        (
            element.attrib["Id"],
            element.attrib["Type"].rpartition("/")[2],
            posixpath.normpath(posixpath.join(directory, element.attrib["Target"])).lstrip("/"),
        )
        for element in root
    ]


def find_workbook_parts(archive: ZipFile) -> tuple[str, dict[str, str]]:
    """Return the name of the workbook's part, and those of its related parts by both ID and type."""
    [workbook_part] = (part for _, kind, part in _read_relationships(archive, "") if kind == "officeDocument")
    relationships = _read_relationships(archive, workbook_part)
    return workbook_part, {key: part for *keys, part in relationships for key in keys}
