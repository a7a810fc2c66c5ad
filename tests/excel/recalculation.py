"""Replaces pyOpenVBA's recalculation members with those of Microsoft's "Excel Recalculation"."""

from contextlib import contextmanager

from pyopenvba.apps.excel._model import Range, Worksheet
from pyopenvba.interpreter._values import EMPTY

from tests.excel.members import register_member

AUTOMATIC, MANUAL = -4105, -4135


def mark_dirty(sheet, cell_keys):
    for row, column in cell_keys:
        if sheet.cells_[row, column].formula:
            sheet.cells_[row, column].stale = True
            sheet.book.calculator.wrote(sheet.name, row, column)
    sheet.book.calculator.recalculated()


@register_member(Range)
def Dirty(block):
    """Modelled as a no-op off the active sheet, where Excel-DNA's issue 256 reports that it is faulty."""
    if block.sheet is block.sheet.book.active_sheet:
        mark_dirty(block.sheet, block.cell_positions())
    return EMPTY


def calculate_range(block):
    """Forces the range only in manual mode."""
    calculator = block.sheet.book.calculator
    calculator.recalculated() if calculator.automatic else block.Calculate()
    return EMPTY


def calculate_sheet(sheet):
    """Calculates the dirty cells of this sheet only, from the current values of the other sheets."""
    application = sheet.book.application
    other_sheets = (other for other in sheet.book.sheets_ if other is not sheet)
    dirty_cells = [cell for other in other_sheets for cell in other.cells_.values() if cell.stale]
    mode, application.calculation = application.calculation, AUTOMATIC
    for cell in dirty_cells:
        cell.stale = False
    for row, column in list(sheet.cells_):
        sheet.book.calculator.value_of(sheet.name, row, column)
    for cell in dirty_cells:
        cell.stale = True
    application.calculation = mode
    return EMPTY


def set_enable_calculation(sheet, is_enabled):
    was_enabled, sheet.is_calculation_enabled = EnableCalculation(sheet), bool(is_enabled)
    if is_enabled and not was_enabled:
        mark_dirty(sheet, list(sheet.cells_))


@register_member(Worksheet, setter=set_enable_calculation)
def EnableCalculation(sheet):
    return vars(sheet).get("is_calculation_enabled", True)


def find_uncalculated_cells(arguments):
    """The dirty formula cells in the ranges among `arguments`."""
    return [
        cell
        for block in arguments
        if isinstance(block, Range) and block.sheet.book.calculator.automatic
        for cell_key, cell in block.sheet.cells_.items()
        if cell.stale and cell.formula and any(area.contains(*cell_key) for area in block.areas)
    ]


@contextmanager
def read_as_empty(cells):
    """Excel may call a function before its precedents are calculated, and they then read as Empty."""
    values = [cell.value for cell in cells]
    for cell in cells:
        cell.value, cell.stale = EMPTY, False
    try:
        yield
    finally:
        for cell, value in zip(cells, values, strict=True):
            cell.value, cell.stale = value, True


register_member(Range, name="Calculate")(calculate_range)
register_member(Worksheet, name="Calculate")(calculate_sheet)
