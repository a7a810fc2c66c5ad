"""Rectangular blocks of cells that pair an address with values, so that later formulas can refer to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xlsxwriter.utility import quote_sheetname, xl_col_to_name, xl_range_abs

from xlcostml.errors import CellError
from xlcostml.functions.dispatch import evaluate_formula
from xlcostml.functions.formulas import Call, Reference, format_operand
from xlcostml.workbooks.charts import ChartRange
from xlcostml.workbooks.worksheet_writer import Formula


@dataclass(frozen=True)
class CellBlock:
    """The values `rows`, whose top-left cell is at the zero-based `row_index` and `column_index`.

    An empty `sheet_name` gives unqualified addresses. The methods take offsets from the top-left cell.
    """

    sheet_name: str
    row_index: int
    column_index: int
    rows: Sequence[Sequence[Any]]
    has_header: bool = True

    @property
    def row_count(self) -> int:
        """The number of rows, including the header."""
        return len(self.rows)

    @property
    def column_count(self) -> int:
        """The number of columns."""
        return len(self.rows[0])

    @property
    def reference(self) -> Reference:
        """A reference to the whole block."""
        return Reference(self.get_address(0, 0, self.row_count - 1, self.column_count - 1), self.rows)

    def get_address(self, top: int, left: int, bottom: int, right: int) -> str:
        """Return the absolute address of the offsets (`top`, `left`) to (`bottom`, `right`), inclusive."""
        first_cell = self.row_index + top, self.column_index + left
        last_cell = self.row_index + bottom, self.column_index + right
        return self._qualify_address(xl_range_abs(*first_cell, *last_cell))

    def get_cell(self, row_offset: int, column_offset: int) -> Reference:
        """Return a reference to the cell at `row_offset` and `column_offset`."""
        address = self.get_address(row_offset, column_offset, row_offset, column_offset)
        return Reference(address, self.rows[row_offset][column_offset])

    def get_row(self, row_offset: int, first_column_offset: int = 0) -> Reference:
        """Return a reference to the row at `row_offset`, from `first_column_offset` to its last cell."""
        row = self.rows[row_offset]
        address = self.get_address(row_offset, first_column_offset, row_offset, len(row) - 1)
        return Reference(address, [row[first_column_offset:]])

    def get_columns(self, first_offset: int, last_offset: int) -> Reference:
        """Return a reference to every row of the columns from `first_offset` to `last_offset`."""
        address = self.get_address(0, first_offset, self.row_count - 1, last_offset)
        return Reference(address, [row[first_offset : last_offset + 1] for row in self.rows])

    def get_entire_columns(self, first_offset: int, last_offset: int) -> Reference:
        """Return a whole-column reference, such as `$A:$F`, from `first_offset` to `last_offset`.

        The user can then paste a longer table without editing a formula.
        """
        first, last = (xl_col_to_name(self.column_index + offset) for offset in (first_offset, last_offset))
        rows = self.get_columns(first_offset, last_offset).value
        return Reference(self._qualify_address(f"${first}:${last}"), rows)

    def get_chart_range(self, column_offset: int) -> ChartRange:
        """Return the chart range of the column at `column_offset`, without its header."""
        top, bottom = self.row_index + self.has_header, self.row_index + self.row_count - 1
        column_index = self.column_index + column_offset
        return [self.sheet_name, top, column_index, bottom, column_index]

    def build_lookup(self, key: str, key_header: str, value_header: str, fallback_key: str = "") -> Formula:
        """Return an INDEX/MATCH formula for `value_header` in the row where `key_header` equals `key`.

        If no row has `key`, it uses the row of `fallback_key`.
        """
        key_offset, value_offset = self.rows[0].index(key_header), self.rows[0].index(value_header)
        value = next(
            row[value_offset] for name in (key, fallback_key) for row in self.rows if row[key_offset] == name
        )
        key_address, value_address = (
            self.get_address(0, offset, self.row_count - 1, offset) for offset in (key_offset, value_offset)
        )
        match = f"MATCH({format_operand(key)},{key_address},0)"
        if fallback_key:
            match = f"IFERROR({match},MATCH({format_operand(fallback_key)},{key_address},0))"
        return Formula(f"=INDEX({value_address},{match})", value)

    def _qualify_address(self, address: str) -> str:
        return f"{quote_sheetname(self.sheet_name)}!{address}" if self.sheet_name else address


def evaluate_to_rows(
    content: Call | Reference | str | float, *, raise_errors: bool = True
) -> list[list[Any]]:
    """Return the cell values that `content`, a formula or a constant, produces on a sheet.

    A formula that fails raises its `CellError`, or yields it as the only cell if `raise_errors` is false.
    """
    result = evaluate_formula(content)
    if raise_errors and isinstance(result, CellError):
        raise result
    return result if isinstance(result, list) else [[result]]


def build_live_formula(call: Call) -> Formula:
    """Return the single-cell formula `call`, with the engine's result as its cached value."""
    [[value]] = evaluate_to_rows(call)
    return Formula(call.formula, value)
