"""The host-independent live sheets. The tables are simulated."""

from collections import Counter
from itertools import product

import pytest

from tests.simulated import simulate_programs
from xlcostml import CellError, call
from xlcostml.fitting.specs import find_method
from xlcostml.functions.formulas import Call, Reference
from xlcostml.tables.reader import read_table
from xlcostml.workbooks.live.blocks import CellBlock, evaluate_to_rows
from xlcostml.workbooks.live.command_sheets import build_fit_sheet
from xlcostml.workbooks.read_policy import build_command_read_options


def build_sheet(cells, method_name):
    table = read_table(cells, build_command_read_options({}))
    return build_fit_sheet(find_method(method_name), Reference("Data!$A$1:$E$22", cells), table)


@pytest.mark.parametrize(("sheet_name", "prefix"), [("", ""), ("Past programs", "'Past programs'!")])
def test_block_references_are_offset_by_its_position(sheet_name, prefix):
    block = CellBlock(sheet_name, 2, 1, [["Name", "Cost"], ["A", 5.0]])
    assert block.reference.address == f"{prefix}$B$3:$C$4"
    assert (block.get_cell(1, 1).address, block.get_cell(1, 1).value) == (f"{prefix}$C$4", 5.0)
    assert block.get_entire_columns(0, 1).address == f"{prefix}$B:$C"


def test_failed_formula_raises_unless_raise_errors_is_false():
    invalid_call = Call("CML_SUMMARY", "not a model")
    with pytest.raises(CellError, match="not a model"):
        evaluate_to_rows(invalid_call)
    [[cell]] = evaluate_to_rows(invalid_call, raise_errors=False)
    assert isinstance(cell, CellError)


@pytest.mark.parametrize("method_name", ["OLS", "TREE"])
def test_fit_sheet_blocks_do_not_overlap(method_name):
    cell_counts = Counter(
        (block.row_index + row_offset, block.column_index + column_offset)
        for block in build_sheet(simulate_programs(20), method_name).blocks
        for row_offset, column_offset in product(range(block.row_count), range(block.column_count))
    )
    assert set(cell_counts.values()) == {1}


def test_fit_sheet_formulas_use_the_command_defaults_and_exclusions():
    header, *rows = simulate_programs(20)
    cells = [[*header, "In thousands"], *([*row, row[0] * 1000] for row in rows)]
    cells[1][1] = None
    case = [500.0, 50.0, "LEO"]
    cells.append([None, *case, 0.0])
    [estimate] = [
        block.rows[0][0]
        for block in build_sheet(cells, "OLS").blocks
        if isinstance(block.content, Call) and block.content.name == "CML_PREDICT"
    ]
    history = [row[:-1] for row in cells[:-1]]
    assert estimate == pytest.approx(call("CML_OLS", history, None, [case], "form=auto; missing=impute"))
