"""Helpers that compare Calc's cells with the engine's results."""

import os
import signal
from datetime import date

import pytest
from xlsxwriter.utility import xl_cell_to_rowcol, xl_range

from tests.calc.office import wait_until
from xlcostml import CellError

MESSAGE = "Cost ML"


def to_expected_cells(result):
    rows = result if isinstance(result, list) else [[result]]
    return [[_to_expected_cell(cell) for cell in row] for row in rows]


def _to_expected_cell(cell):
    if isinstance(cell, CellError):
        return {"error": cell.code}
    return cell if isinstance(cell, str) else "" if cell is None else pytest.approx(float(cell), rel=1e-12)


def to_input_cells(rows):
    """Encode `rows` for `Remote.write_cells`."""
    return [[_to_input_cell(cell) for cell in row] for row in rows]


def _to_input_cell(cell):
    if isinstance(cell, CellError):
        return {"formula": {"#N/A": "=NA()", "#DIV/0!": "=1/0"}[cell.code]}
    return {"date": (cell - date(1899, 12, 30)).days} if isinstance(cell, date) else cell


def assert_cells_equal(calc, address, result):
    expected = to_expected_cells(result)
    try:
        wait_until(lambda: calc.read_range(address), lambda actual: actual == expected)
    except TimeoutError:
        # Gives pytest's cell-by-cell diff.
        assert calc.read_range(address) == expected
        raise


def assert_formula_result(calc, corner, formula, result):
    """Enter `formula` at `corner` in a range of the size of `result`, and compare the two."""
    rows, (top, left) = to_expected_cells(result), xl_cell_to_rowcol(corner)
    address = xl_range(top, left, top + len(rows) - 1, left + len(rows[0]) - 1)
    calc.enter_formula(address, formula)
    assert_cells_equal(calc, address, result)


def kill_engine(calc):
    engine_pid = calc.find_engine_pid()
    os.kill(engine_pid, signal.SIGKILL)
    wait_until(lambda: calc.find_engine_pid() != engine_pid)


def choose_command(calc, title):
    calc.dispatch_command(calc.get_menu_commands()[title])


def dismiss_message(calc):
    text = wait_until(lambda: calc.get_dialog(MESSAGE))["text"]
    calc.press_button(MESSAGE, "Close")
    wait_until(lambda: calc.get_dialog(MESSAGE) is None)
    return text
