"""A host-independent description of a sheet of live formulas, which a host inserts into an open workbook."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from xlcostml.functions.formulas import Call, Reference
from xlcostml.tables.types import Cell
from xlcostml.workbooks.live.blocks import CellBlock, evaluate_to_rows
from xlcostml.workbooks.styles import PERCENT_FORMAT, choose_number_format

# A "table" has a header row. A "list" has labels and values of mixed types. Long text wraps in both.
BlockStyle: TypeAlias = Literal["title", "label", "input", "plain", "table", "list"]

# In characters.
MIN_COLUMN_WIDTH, MAX_COLUMN_WIDTH = 13, 60
PERCENT_HEADERS = ("Importance", "Percent error", "Held-out percent error")


@dataclass(frozen=True, kw_only=True)
class LiveBlock(CellBlock):
    """The cells that `content` currently fills. A `str` is literal text, even if it starts with `=`.

    `number_formats` maps the offset of each numeric column to its number format.
    """

    content: Call | str | float
    style: BlockStyle
    number_formats: Mapping[int, str]


@dataclass
class LiveSheet:
    """The `blocks` of a sheet, in dependency order. `column_widths` maps column indexes to characters."""

    name: str
    blocks: list[LiveBlock] = field(default_factory=list)
    column_widths: dict[int, int] = field(default_factory=dict)

    def add_block(
        self,
        row_index: int,
        column_index: int,
        content: Call | str | float,
        style: BlockStyle,
        number_format: str = "",
    ) -> Reference:
        """Evaluate `content`, add it at `row_index` and `column_index`, and return its top-left cell.

        A "table" `style` ignores `number_format` and derives each column's format from its values.
        """
        rows = evaluate_to_rows(content, raise_errors=False)
        number_formats = {}
        for offset, cells in enumerate(zip(*rows, strict=True)):
            if style in ("label", "table", "list"):
                self._widen_column(column_index + offset, cells)
            if column_format := _choose_column_format(cells) if style == "table" else number_format:
                number_formats[offset] = column_format
        # Addresses are unqualified, because the host renames the sheet if its name is in use.
        block = LiveBlock(
            "", row_index, column_index, rows, has_header=style == "table",
            content=content, style=style, number_formats=number_formats,
        )  # fmt: skip
        self.blocks.append(block)
        return block.get_cell(0, 0)

    def add_results(self, row_index: int, results: Mapping[str, Call]) -> None:
        """Add each formula in `results` under its heading, side by side from `row_index`.

        No result lies below another, so each can spill further when the data grows.
        """
        column_index = 0
        for heading, call in results.items():
            self.add_block(row_index, column_index, heading, "label")
            self.add_block(
                row_index + 1, column_index, call, "list" if call.name == "CML_SUMMARY" else "table"
            )
            column_index += self.blocks[-1].column_count + 1

    def _widen_column(self, column_index: int, cells: Sequence[Cell]) -> None:
        text_width = max((len(cell) + 2 for cell in cells if isinstance(cell, str)), default=0)
        current_width = self.column_widths.get(column_index, MIN_COLUMN_WIDTH)
        self.column_widths[column_index] = min(max(text_width, current_width), MAX_COLUMN_WIDTH)


def _choose_column_format(cells: Sequence[Cell]) -> str:
    numbers = [cell for cell in cells if isinstance(cell, float)]
    if all(number.is_integer() for number in numbers):
        return "General" if numbers else ""
    return PERCENT_FORMAT if cells[0] in PERCENT_HEADERS else choose_number_format(numbers)
