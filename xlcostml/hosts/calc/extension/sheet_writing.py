"""Inserts a live sheet in a document, and resizes array formulas to their results."""

from __future__ import annotations

from contextlib import contextmanager
from itertools import chain, count
from typing import Any, Iterator

from com.sun.star.sheet.CellFlags import DATETIME, FORMULA, STRING, VALUE
from com.sun.star.table.CellHoriJustify import LEFT, RIGHT
from com.sun.star.table.CellVertJustify2 import TOP

from .error_tracing import evaluate_single_call
from .formula_index import iter_formulas
from .reading import ENGLISH_LOCALE
from .references import MAX_COLUMN_INDEX, MAX_ROW_INDEX, RangeAddress, get_array_range, get_range_address
from .rewriting import suspend_change_tracking
from .values import as_grid, is_error

CONTENT_FLAGS = VALUE | DATETIME | STRING | FORMULA
BOLD = {"CharWeight": 150.0}
WRAPPED = {"IsTextWrapped": True, "VertJustify": TOP}
STYLE_PROPERTIES: dict[str, dict[str, Any]] = {
    "title": {**BOLD, "CharHeight": 14.0},
    "label": BOLD,
    "input": {"CharColor": 0x0000FF, "CellBackColor": 0xFFF9DB},
    "plain": {},
    "table": WRAPPED,
    "list": WRAPPED,
    "notice": {**BOLD, "CharColor": 0xD9730D},
}
HEADER_PROPERTIES = {**BOLD, "CellBackColor": 0xE8F0FA}
# In hundredths of a millimeter.
CHARACTER_WIDTH = 200
MAX_LISTED_FAILURES = 5


class SheetWriteError(Exception):
    """The document cannot be edited as requested. The message is for the user."""


def insert_sheet(document: Any, description: dict[str, Any]) -> None:
    """Append and activate the sheet in `description`, a result of `sheet_encoding.encode_sheet`."""
    if document.isProtected():
        raise SheetWriteError("Cannot add a sheet to a protected workbook. Unprotect its structure first.")
    sheets, base_name = document.getSheets(), description["name"]
    names = chain([base_name], (f"{base_name} {suffix}" for suffix in count(2)))
    name = next(name for name in names if not sheets.hasByName(name))
    with _group_edits(document, f"Insert {name}"):
        sheets.insertNewByName(name, sheets.getCount())
        sheet = sheets.getByName(name)
        for column_index, width in description["column_widths"]:
            sheet.getColumns().getByIndex(column_index).Width = width * CHARACTER_WIDTH
        for block in description["blocks"]:
            _write_block(document, RangeAddress(name, *block["bounds"]), block)
    document.getCurrentController().setActiveSheet(sheet)


def resize_results(document: Any, selection: RangeAddress | None = None) -> None:
    """Enter each formula that is one CML_ call over the size of its result. No other cell is overwritten.

    This applies to the formulas in `selection`, or else to every array formula in `document`.
    """
    areas = _find_results(document, selection)
    if not areas:
        raise SheetWriteError("There is no CML_ result to resize. Select a cell with a CML_ formula.")
    with _group_edits(document, "Resize results"):
        failures = [
            f"{area.format_a1(with_sheet=True)} was not resized: {reason}"
            for area in areas
            # Among all results, a single cell that cannot be evaluated is not a block.
            if (reason := _resize_result(document, area)) and (selection or area.cell_count > 1)
        ]
    if failures:
        raise SheetWriteError("\n".join(failures[:MAX_LISTED_FAILURES]))


def resize_spills(document: Any, addresses: set[str]) -> None:
    """Resize the results at `addresses`, which spilled in Excel, without an undo step or a modification."""
    areas = [area for area in _find_results(document, None) if area.format_a1() in addresses]
    if areas:
        with suspend_change_tracking(document):
            document.enableAutomaticCalculation(True)
            for area in areas:
                _resize_result(document, area)


def _find_results(document: Any, selection: RangeAddress | None) -> list[RangeAddress]:
    """Return the ranges of the CML_ formulas that intersect `selection`, or else of all CML_ arrays."""
    areas: list[RangeAddress] = []
    for formula in sorted(iter_formulas(document, "cml_")):
        area = RangeAddress(formula.sheet, formula.row, formula.column, formula.row, formula.column)
        is_array = formula.text.startswith("{")
        if not ((selection.sheet == area.sheet and selection.intersect(area)) if selection else is_array):
            continue
        if not any(known.sheet == area.sheet and known.intersect(area) for known in reversed(areas)):
            areas.append(get_range_address(get_array_range(area.get_cells(document))) if is_array else area)
    return areas


def _resize_result(document: Any, area: RangeAddress) -> str:
    """Resize the formula in `area`. Return "", or the reason why that is not possible."""
    cells = area.get_cells(document)
    text = cells.getCellByPosition(0, 0).getFormula()
    text = text[1:-1] if text.startswith("{") else text
    result = evaluate_single_call(document, area.sheet, text)
    if result is None:
        return "it is not one CML_ call on references and constants. Enter it with Ctrl+Shift+Enter."
    if is_error(result):
        return str(result["reason"])
    rows = as_grid(result)
    target = area._replace(bottom=area.top + len(rows) - 1, right=area.left + len(rows[0]) - 1)
    if target == area:
        return ""
    if cells.getSpreadsheet().isProtected():
        return "its sheet is protected."
    if target.bottom > MAX_ROW_INDEX or target.right > MAX_COLUMN_INDEX:
        return "its result extends past the edge of the sheet."
    target_cells = target.get_cells(document)
    obstacles = target_cells.queryContentCells(CONTENT_FLAGS)
    overlap = area._replace(bottom=min(area.bottom, target.bottom), right=min(area.right, target.right))
    obstacles.removeRangeAddress(overlap.get_cells(document).getRangeAddress())
    if obstacles.hasElements():
        return f"it needs {target.format_a1()}, which has other contents. Move them first."
    cells.clearContents(CONTENT_FLAGS)
    target_cells.setArrayFormula(text)
    return ""


@contextmanager
def _group_edits(document: Any, title: str) -> Iterator[None]:
    """Record the edits to `document` as the undo step `title`, and calculate each as it is made."""
    if document.isReadonly():
        raise SheetWriteError("The workbook is read-only. Choose Edit > Edit Mode, or save a copy.")
    undo, was_automatic = document.getUndoManager(), document.isAutomaticCalculationEnabled()
    undo.enterUndoContext(title)
    document.addActionLock()
    # Otherwise an array formula is calculated from precedents that have no value yet.
    document.enableAutomaticCalculation(True)
    try:
        yield
    finally:
        document.enableAutomaticCalculation(was_automatic)
        document.removeActionLock()
        undo.leaveUndoContext()


def _write_block(document: Any, area: RangeAddress, block: dict[str, Any]) -> None:
    cells = area.get_cells(document)
    _set_properties(cells, {"HoriJustify": LEFT, **STYLE_PROPERTIES[block["style"]]})
    for offset, code in block["number_formats"]:
        column = area._replace(left=area.left + offset, right=area.left + offset).get_cells(document)
        column.NumberFormat = document.getNumberFormats().addNewConverted(
            code, ENGLISH_LOCALE, ENGLISH_LOCALE
        )
        if block["style"] == "table":
            column.HoriJustify = RIGHT
    if block["style"] == "table":
        _set_properties(area._replace(bottom=area.top).get_cells(document), HEADER_PROPERTIES)
    if "value" in block:
        # setDataArray never parses text as a formula.
        cells.setDataArray(((block["value"],),))
    elif area.cell_count == 1:
        cells.getCellByPosition(0, 0).setFormula(block["formula"])
    else:
        cells.setArrayFormula(block["formula"])


def _set_properties(cells: Any, properties: dict[str, Any]) -> None:
    for name, value in properties.items():
        setattr(cells, name, value)
