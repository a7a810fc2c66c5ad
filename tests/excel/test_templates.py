"""The templates, opened from the ribbon and worked out again through the built add-in's own VBA."""

import io
import re
from functools import cache
from itertools import chain
from pathlib import Path

import openpyxl
import pytest
from openpyxl.utils import get_column_letter

from tests.bus import BUS, NEW_BUS
from tests.excel.members import get_book_state
from xlcostml import CellError, call
from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.hosts import commands
from xlcostml.workbooks.templates import TEMPLATES, render_template

RELEASED_TEMPLATE_DIRECTORY = Path(__file__).parents[1] / "calc/fixtures/0.1.0"
render_cached_template = cache(render_template)


def to_comparable(value):
    return value.code if isinstance(value, CellError) else "" if value is None else value


def find_cell(excel, text, sheet_name=None):
    """The first cell that holds `text`, in the sheet `sheet_name` or in any."""
    matches = (
        (sheet, cell_key)
        for sheet in excel.book.sheets_
        for cell_key, cell in sorted(sheet.cells_.items())
        if cell.value == text and sheet_name in (None, sheet.name)
    )
    sheet, cell_key = next(matches)
    return sheet.vba_get("Cells", list(cell_key))


@pytest.mark.parametrize("name", TEMPLATES)
def test_every_formula_gives_its_saved_value(excel, name, monkeypatch):
    content = render_cached_template(name)
    monkeypatch.setattr(commands, "render_template", lambda _: content)
    # Starting the engine forgets the fits that were made while rendering.
    excel.click_button(name)
    assert not excel.dialogs and excel.book.name == f"{name}1"
    excel.book.calculator.rebuild()
    formulas = openpyxl.load_workbook(io.BytesIO(content))
    ours = {
        (sheet.title, cell.row, cell.column)
        for sheet in formulas
        for row in sheet
        for cell in row
        if cell.data_type == "f" and "CML_" in getattr(cell.value, "text", cell.value)
    }
    assert ours and set(get_book_state(excel.book).entered) == ours
    for sheet in openpyxl.load_workbook(io.BytesIO(content), data_only=True):
        shown = excel.get_value(f"'{sheet.title}'!{sheet.dimensions}")
        for cell, value in zip(chain(*sheet[sheet.dimensions]), chain(*shown), strict=True):
            saved = cell.value
            expected = pytest.approx(saved, rel=1e-9) if isinstance(saved, float) else to_comparable(saved)
            assert to_comparable(value) == expected, f"{sheet.title}!{cell.coordinate}"


def test_the_self_check_passes_once_it_is_switched_on(excel):
    excel.click_button("self_check")
    label = find_cell(excel, "Type yes to run")
    switch, result = (label.vba_get("Offset", [down, 1]) for down in (0, 1))
    assert result.vba_get("Value2") == f"0 of {len(FUNCTIONS)} pass"
    switch.vba_set("Value2", "yes")
    assert result.vba_get("Value2") == f"{len(FUNCTIONS)} of {len(FUNCTIONS)} pass"


def test_my_estimate_takes_a_table_of_another_size(excel):
    excel.click_button("my_estimate")
    excel.application.vba_set("Calculation", -4135)
    for sheet, rows in (("Data", BUS), ("Case", [BUS[0][1:], *NEW_BUS])):
        excel.book.sheet_named(sheet).vba_get("UsedRange").vba_get("ClearContents")
        excel.set_values(f"{sheet}!A1", rows)
    excel.application.vba_set("Calculation", -4105)
    excel.recalculate_books()
    cells = [cell for sheet in excel.app.sheets() for row in sheet.rows() for cell in row]
    assert call("CML_AUTO", BUS, None, NEW_BUS) in cells
    assert not any(spill.blocked for sheet in excel.book.sheets_ for spill in sheet.spills.values())
    failed_formulas = {
        cell.formula
        for sheet in excel.book.sheets_
        for (row, column), cell in list(sheet.cells_.items())
        if cell.formula
        and isinstance(excel.get_value(f"'{sheet.name}'!{get_column_letter(column)}{row}"), CellError)
    }
    # Linear OLS estimates a negative cost for this case, so its row of the comparison rightly shows #NUM!.
    verdict = find_cell(excel, "Estimate not positive", "Comparison")
    expected_pattern = rf"([=-]Comparison!\$[A-Z]+\${int(verdict.vba_get('Row'))})+"
    assert [formula for formula in failed_formulas if not re.fullmatch(expected_pattern, formula)] == []


@pytest.mark.parametrize("name", TEMPLATES)
def test_no_formula_is_shown_with_an_implicit_intersection_operator(name):
    """Excel shows @ before a VBA function in a formula that the file does not mark as an array formula."""
    plain_formulas = [
        f"{sheet.title}!{cell.coordinate}"
        for sheet in openpyxl.load_workbook(io.BytesIO(render_cached_template(name)))
        for cell in chain(*sheet)
        if cell.data_type == "f" and isinstance(cell.value, str) and "CML_" in cell.value
    ]
    assert not plain_formulas


@pytest.mark.parametrize(
    "path", sorted(RELEASED_TEMPLATE_DIRECTORY.glob("*.xlsx")), ids=lambda path: path.stem
)
def test_a_template_of_release_0_1_0_recalculates_without_new_errors(excel, path):
    book = excel.open_workbook(path)
    book.calculator.rebuild()
    excel.recalculate_books()
    # The self-check calls no function until it is switched on.
    assert not excel.dialogs and (excel.dll.requests or path.stem == "self_check")
    for sheet in openpyxl.load_workbook(path, data_only=True):
        shown = excel.get_value(f"'{sheet.title}'!{sheet.dimensions}")
        for cell, value in zip(chain(*sheet[sheet.dimensions]), chain(*shown), strict=True):
            assert cell.data_type == "e" or not isinstance(value, CellError), (
                f"{sheet.title}!{cell.coordinate}"
            )
