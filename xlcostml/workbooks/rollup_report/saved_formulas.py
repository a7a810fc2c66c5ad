"""Read the CML_ formulas and the defined names of an .xlsx or .ods file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from xlsxwriter.utility import xl_cell_to_rowcol

from xlcostml.workbooks.reading.package import (
    find_workbook_parts,
    require_part_size_limits,
    require_sheet_size_limit,
)

_TABLE, _OFFICE = (f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("table", "office"))
_ODS_TOKEN_PATTERN = re.compile(r"""("(?:[^"]|"")*")|\[((?:'(?:[^']|'')*'|[^]'])*)\]|([;|])""")
_ODS_ADDRESS_PATTERN = re.compile(r"\$?('(?:[^']|'')*'|[^.']*)\.([\w$]+)(?::.*\.([\w$]+))?")


class SavedFormula(NamedTuple):
    """A formula's `text`, in .xlsx notation, and its `saved_value`.

    A shared formula has the text of its first cell, and its `offset` in rows and columns from there.
    """

    sheet: str
    text: str
    saved_value: str = ""
    offset: tuple[int, int] = (0, 0)


@dataclass
class SavedFormulas:
    """`names` is keyed by sheet ("" for the workbook) and lower-case name; `spills` by sheet and anchor."""

    formulas: list[SavedFormula] = field(default_factory=list)
    names: dict[tuple[str, str], str] = field(default_factory=dict)
    spills: dict[tuple[str, str], str] = field(default_factory=dict)


def read_saved_formulas(path: Path) -> SavedFormulas:
    """Return the formulas in `path` that mention CML_. A file of another format has none."""
    saved = SavedFormulas()
    if is_zipfile(path):
        with ZipFile(path) as archive:
            require_part_size_limits(archive, path.name)
            if "content.xml" in archive.namelist():
                _read_ods(archive, saved)
            elif "xl/workbook.bin" not in archive.namelist():
                _read_xlsx(archive, saved)
    saved.formulas = [formula for formula in saved.formulas if "CML_" in formula.text.upper()]
    return saved


def _iter_elements(archive: ZipFile, part_name: str) -> Iterator[ElementTree.Element]:
    require_sheet_size_limit(archive, part_name)
    with archive.open(part_name) as stream:
        yield from (element for _, element in ElementTree.iterparse(stream))


def _read_xlsx(archive: ZipFile, saved: SavedFormulas) -> None:
    workbook_part, parts = find_workbook_parts(archive)
    workbook = ElementTree.fromstring(archive.read(workbook_part))
    sheets = workbook.findall("{*}sheets/{*}sheet")
    for name in workbook.iterfind("{*}definedNames/{*}definedName"):
        scope = (
            sheets[int(name.attrib["localSheetId"])].attrib["name"] if "localSheetId" in name.attrib else ""
        )
        saved.names[scope, name.attrib["name"].lower()] = name.text or ""
    for sheet in sheets:
        title = sheet.attrib["name"]
        [part_name] = (parts[value] for key, value in sheet.attrib.items() if key.endswith("}id"))
        shared: dict[str, tuple[str, tuple[int, int]]] = {}
        for row in (item for item in _iter_elements(archive, part_name) if item.tag.endswith("}row")):
            for cell in row.iterfind("{*}c[{*}f]"):
                [formula], address = cell.findall("{*}f"), cell.get("r", "A1")
                text, origin = formula.text or "", (position := xl_cell_to_rowcol(address))
                if formula.get("t") == "shared":
                    text, origin = shared.setdefault(formula.attrib["si"], (text, position))
                elif formula.get("t") == "array":
                    saved.spills[title, address] = formula.attrib["ref"]
                offset = position[0] - origin[0], position[1] - origin[1]
                saved.formulas.append(SavedFormula(title, text, cell.findtext("{*}v", ""), offset))
            row.clear()


def _read_ods(archive: ZipFile, saved: SavedFormulas) -> None:
    # An element ends before its sheet does, so the sheet's name is not yet known.
    cells: list[tuple[str, str]] = []
    for element in _iter_elements(archive, "content.xml"):
        if formula := element.get(f"{_TABLE}formula"):
            text = element.get(f"{_OFFICE}string-value") or "".join(element.itertext())
            cells.append((_convert_ods_formula(formula.partition("=")[2]), text))
        elif element.tag == f"{_TABLE}table-row":
            element.clear()
        elif element.tag == f"{_TABLE}table":
            title = element.attrib[f"{_TABLE}name"]
            saved.formulas += [SavedFormula(title, *cell) for cell in cells]
            cells.clear()
            _read_ods_names(element, title, saved)
        elif element.tag == f"{_OFFICE}spreadsheet":
            _read_ods_names(element, "", saved)


def _read_ods_names(parent: ElementTree.Element, scope: str, saved: SavedFormulas) -> None:
    for name in parent.iterfind(f"{_TABLE}named-expressions/{_TABLE}named-range"):
        address = name.attrib[f"{_TABLE}cell-range-address"]
        saved.names[scope, name.attrib[f"{_TABLE}name"].lower()] = _convert_ods_formula(f"[{address}]")


def _convert_ods_formula(formula: str) -> str:
    """Convert the references and separators of `formula` from OpenFormula to .xlsx notation."""

    def convert_token(token: re.Match[str]) -> str:
        if token[2] and (address := _ODS_ADDRESS_PATTERN.fullmatch(token[2])):
            sheet, *corners = address.groups()
            return f"{sheet}!" * bool(sheet) + ":".join(filter(None, corners))
        return {";": ",", "|": ";"}.get(token[0], token[0])

    return _ODS_TOKEN_PATTERN.sub(convert_token, formula)
