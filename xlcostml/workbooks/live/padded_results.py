"""Results in a block of fixed size, padded with "", so that they can grow or shrink without a spill."""

from collections.abc import Sequence
from typing import Any

from xlsxwriter.utility import xl_col_to_name

from xlcostml.errors import CellError
from xlcostml.functions.formulas import Call, Reference, format_operand
from xlcostml.workbooks.live.blocks import CellBlock, evaluate_to_rows
from xlcostml.workbooks.live.writer import FORMULAS_SHEET_NAME, LiveSheetWriter
from xlcostml.workbooks.worksheet_writer import Formula


def build_padded_result(call: Call, row_indexes: range, column_indexes: range) -> Reference:
    """Return an array expression for the cells of `call` at `row_indexes` and `column_indexes`.

    A cell is "" if it is outside the result or an error. `build_result_status` reports a failed `call`.
    """
    # ROW and COLUMN read the Formulas sheet, where the user inserts no rows that would shift the indexes.
    row_numbers = f"ROW({FORMULAS_SHEET_NAME}!$Z${row_indexes.start + 1}:$Z${row_indexes.stop})"
    first, last = xl_col_to_name(column_indexes[0]), xl_col_to_name(column_indexes[-1])
    column_numbers = f"COLUMN({FORMULAS_SHEET_NAME}!${first}$1:${last}$1)"
    result = evaluate_to_rows(call)

    def get_cell(row_index: int, column_index: int) -> Any:
        cell = result[row_index][column_index] if row_index < len(result) else None
        return "" if cell is None or isinstance(cell, CellError) else cell

    rows = [
        [get_cell(row_index, column_index) for column_index in column_indexes] for row_index in row_indexes
    ]
    return Reference(f'IFERROR(INDEX({format_operand(call)},{row_numbers},{column_numbers}),"")', rows)


def write_padded_table(
    writer: LiveSheetWriter, call: Call, row_count: int, formats: Sequence[str], header: Sequence[str] = ()
) -> CellBlock:
    """Write `row_count` rows of `call` under `header`, or under its own header if `header` is empty."""
    top = writer.row_index
    if header:
        writer.write_block([header], formats)
    content = build_padded_result(call, range(bool(header), row_count + 1), range(len(formats)))
    block = writer.write_array(writer.row_index, 0, content, formats, has_header=not header)
    writer.row_index += block.row_count
    return CellBlock(writer.name, top, 0, [header, *block.rows] if header else block.rows)


def build_result_status(call: Call, max_row_count: int) -> Formula:
    """Return a formula for the reason why `call` fails, or the count of its rows past `max_row_count`."""
    text = format_operand(call)
    overflow = (
        f'"Only the first {max_row_count} of "&(ROWS({text})-1)&" rows are listed. '
        f'For all of them, enter {call.name} on a new sheet."'
    )
    notice = f'IF(ROWS({text})>{max_row_count + 1},{overflow},"")'
    return Formula(f"=IF(ISERROR(INDEX({text},1,1)),CML_WHY({text}),{notice})", "")
