"""What calamine does not report about a worksheet. Each file format has a scanner that collects it."""

from collections import defaultdict
from dataclasses import dataclass, field

from xlcostml.tables import limits
from xlcostml.workbooks.reading.cell_range import CellRange
from xlcostml.workbooks.reading.formatting import SheetFormatting, parse_format_unit

COPY_TABLE_HINT = "Copy the table to a new workbook."
# The built-in formats that display a unit. A workbook declares a currency format unless it is dollars.
_BUILTIN_FORMAT_CODES = {
    **dict.fromkeys((5, 6, 7, 8, 42, 44), "$0"),
    **dict.fromkeys((20, 21, 45, 46, 47), "[h]:mm"),
}


@dataclass
class WorksheetScan:
    """`row_count` and `column_count` extend from A1 to the last cell with a value."""

    row_count: int = 0
    column_count: int = 0
    hidden_rows: set[int] = field(default_factory=set)
    hidden_columns: set[int] = field(default_factory=set)
    merged_ranges: list[CellRange] = field(default_factory=list)
    # The address of a formula without a cached value, which calamine reads as a blank.
    uncached_formula_address: str = ""
    # The error values that calamine reads as blanks, by row and column index.
    error_codes: dict[tuple[int, int], str] = field(default_factory=dict)
    # For each column index and format code, the [top, bottom) bounds of the runs of rows.
    _format_runs: dict[tuple[int, str], list[list[int]]] = field(default_factory=lambda: defaultdict(list))

    @property
    def is_too_sparse(self) -> bool:
        """Whether calamine, which allocates every cell up to the last, would exceed the cell limit."""
        return self.row_count * self.column_count > limits.MAX_CELLS + limits.MAX_COLUMNS

    def include_cell(self, row_index: int, column_index: int) -> None:
        """Extend the used area to the cell at `row_index` and `column_index`."""
        self.row_count = max(self.row_count, row_index + 1)
        self.column_count = max(self.column_count, column_index + 1)

    def add_format(self, row_index: int, column_index: int, format_code: str, row_count: int = 1) -> None:
        """Record `format_code` for `row_count` cells, from `row_index` down."""
        runs = self._format_runs[column_index, format_code]
        if runs and runs[-1][1] == row_index:
            runs[-1][1] += row_count
        else:
            runs.append([row_index, row_index + row_count])

    def build_formatting(self) -> SheetFormatting:
        """Return the hidden rows and columns, and the recorded number formats."""
        number_formats = [
            (CellRange(top, column_index, bottom, column_index + 1), code)
            for (column_index, code), runs in self._format_runs.items()
            for top, bottom in runs
        ]
        return SheetFormatting(frozenset(self.hidden_rows), frozenset(self.hidden_columns), number_formats)


def find_unit_styles(style_format_ids: list[int], declared_codes: dict[int, str]) -> dict[int, str]:
    """Return the format code of each style that displays a unit, by its index in `style_format_ids`."""
    codes = _BUILTIN_FORMAT_CODES | declared_codes
    return {
        style_index: codes[format_id]
        for style_index, format_id in enumerate(style_format_ids)
        if parse_format_unit(codes.get(format_id, ""))
    }
