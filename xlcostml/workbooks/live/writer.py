"""The writer for a template's sheets. Its methods return references that later formulas can use."""

import io
import re
import zipfile
from collections.abc import Sequence
from typing import Any

from xlsxwriter.utility import xl_rowcol_to_cell

from xlcostml.functions.formulas import Call, Reference, format_operand
from xlcostml.workbooks.live.blocks import CellBlock, evaluate_to_rows
from xlcostml.workbooks.live.size_notice import build_size_notice
from xlcostml.workbooks.styles import ORANGE, WorkbookWriter
from xlcostml.workbooks.worksheet_writer import CellContent, ColumnSpec, Formula, WorksheetWriter

TEXT_FORMAT = ""
DECIMAL_FORMAT = "#,##0.0"
INTEGER_FORMAT = "#,##0"
SHARE_FORMAT = "0%"
GENERAL_FORMAT = "General"
# Suits costs of any magnitude in a pasted table. Negative numbers need their own section to keep the sign.
COST_FORMAT = "[>=100]#,##0;[<0]-#,##0.00;0.00"
# For a column that mixes text with numbers of any magnitude.
MIXED_FORMAT = "[>=1000]#,##0;[<0]-#,##0.0###;0.0###"
LINE_HEIGHT_POINTS, DEFAULT_COLUMN_WIDTH, TEXT_COLUMN_WIDTH = 15, 64, 220
MESSAGE_HEIGHT = 34
FORMULAS_SHEET_NAME = "Formulas"
FORMULAS_NOTE = "The CML_ formulas behind single cells of the other sheets. There is nothing to enter here."
_UNTYPED_EMPTY_RESULT = re.compile(rb'(<c r="\w+"(?: s="\d+")?)(?=(?: cm="1")?><f[^>]*>[^<]*</f><v></v>)')


def _is_live_formula(content: CellContent) -> bool:
    return isinstance(content, Formula) and "CML_" in content.text


def _mark_empty_results_as_text(content: bytes) -> bytes:
    """Return the .xlsx `content` with a type on each cached "", which XlsxWriter saves as no value at all."""
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(output, "w") as target:
        for part in source.infolist():
            target.writestr(part, _UNTYPED_EMPTY_RESULT.sub(rb'\1 t="str"', source.read(part)))
    return output.getvalue()


def _choose_alignment(number_format: str, column_index: int) -> dict[str, Any]:
    if number_format not in (TEXT_FORMAT, MIXED_FORMAT):
        return {"align": "right"}
    return {"align": "left", "indent": 1} if column_index else {}


class LiveWorkbookWriter(WorkbookWriter):
    """A workbook whose single-cell CML_ formulas are on its last sheet, and are displayed by reference.

    They must be dynamic arrays, or Excel shows them with `@`. But an array cannot be in a merged cell, and
    Calc without the extension discards an array's cached value, whereas it keeps that of a reference.
    """

    def __init__(self, title: str) -> None:
        super().__init__(title)
        self._formula_rows: list[list[Any]] = [["Used in", "For", "Result"]]

    def add_formula(self, used_in: str, label: str, formula: Formula) -> Reference:
        """Add `formula`, described by `used_in` and `label`, to the Formulas sheet, and return its cell."""
        self._formula_rows.append([used_in, label, formula])
        # The title, note and spacer precede the header.
        row_index = len(self._formula_rows) + 2
        return CellBlock(FORMULAS_SHEET_NAME, row_index, 2, [[formula.value]]).get_cell(0, 0)

    def to_bytes(self) -> bytes:
        """Write the Formulas sheet, close the workbook and return the content of its .xlsx file."""
        if len(self._formula_rows) > 1:
            writer = LiveSheetWriter(self, FORMULAS_SHEET_NAME, [170, 260, 480], has_inline_formulas=True)
            writer.write_title(FORMULAS_SHEET_NAME, FORMULAS_NOTE)
            writer.write_block(self._formula_rows, [TEXT_FORMAT, TEXT_FORMAT, MIXED_FORMAT])
            writer.finalize_layout()
        return _mark_empty_results_as_text(super().to_bytes())


class LiveSheetWriter(WorksheetWriter):
    """A `WorksheetWriter` that also writes CML_ formulas, with the engine's results as cached values.

    Unless `has_inline_formulas`, a single-cell CML_ formula goes to the workbook's Formulas sheet.
    """

    workbook: LiveWorkbookWriter
    # The formula, row count and column count of a dynamic array that starts at the next cell written.
    _pending_spill: tuple[Call | Reference, int, int] | None = None
    _column_formats: Sequence[str] = ()

    def __init__(
        self,
        workbook: LiveWorkbookWriter,
        name: str,
        widths: Sequence[int],
        is_landscape: bool = False,
        has_inline_formulas: bool = False,
    ) -> None:
        super().__init__(workbook, name, widths, is_landscape)
        self._has_inline_formulas = has_inline_formulas

    def write_block(
        self, rows: Sequence[Sequence[Any]], formats: Sequence[str], *styles: str, has_header: bool = True
    ) -> CellBlock:
        """Write `rows` of constants and single-cell formulas, with one of `formats` for each column."""
        first_row_index = self.row_index
        columns = [ColumnSpec(number_format=number_format) for number_format in formats]
        for index, row in enumerate(rows):
            self.write_row(columns, row, *(["header"] if has_header and not index else ["cell", *styles]))
        values = [[cell.value if isinstance(cell, Formula) else cell for cell in row] for row in rows]
        return CellBlock(self.name, first_row_index, 0, values, has_header)

    def write_spill(
        self, call: Call, formats: Sequence[str], has_header: bool = True, is_unbounded: bool = False
    ) -> CellBlock:
        """Write `call` as a dynamic array formula under its size notice. Columns past `formats` are text.

        `is_unbounded` means that nothing will be written below it.
        """
        rows = evaluate_to_rows(call)
        formats = [*formats, *[TEXT_FORMAT] * (len(rows[0]) - len(formats))][: len(rows[0])]
        self._column_widths += [TEXT_COLUMN_WIDTH] * (len(formats) - self.column_count)
        block = CellBlock(self.name, self.row_index + 1, 0, rows)
        self.write_size_notice(
            self.row_index, 0, ColumnSpec(span=self.column_count), call, block, is_unbounded
        )
        self._keep_with_previous.update((self.row_index, self.row_index + 1))
        self.row_index += 1
        self._pending_spill = call, len(rows), len(rows[0])
        return self.write_block(rows, formats, "text", has_header=has_header)

    def write_size_notice(
        self,
        row_index: int,
        start_index: int,
        column: ColumnSpec,
        call: Call,
        block: CellBlock,
        is_unbounded: bool = True,
    ) -> None:
        """Write at `row_index` and `start_index` the notice for `block`, which displays `call`."""
        row_count = self.workbook.add_formula(
            block.reference.address.replace("$", "").replace("'", ""),
            f"Row count of {call.name}",
            Formula(f"=ROWS({format_operand(call)})", block.row_count),
        )
        notice = Formula(f"={build_size_notice(block, row_count.address, is_unbounded)}", "")
        self._column_widths += [TEXT_COLUMN_WIDTH] * (start_index + 1 - self.column_count)
        self.write_cell(row_index, start_index, notice, column, bold=True, font_color=ORANGE, text_wrap=False)

    def write_unbounded_spill(
        self, call: Call, formats: Sequence[str], lines_per_row: int = 1, has_header: bool = True
    ) -> CellBlock:
        """Write `call` as the sheet's last content, where the row count depends on the data.

        `formats` and the height `lines_per_row` apply to every row below, so that the result can grow.
        """
        block = self.write_spill(call, formats, has_header, is_unbounded=True)
        self.sheet.set_default_row(LINE_HEIGHT_POINTS * lines_per_row)
        self._column_formats = formats
        return block

    def write_array(
        self,
        row_index: int,
        column_index: int,
        content: Call | Reference,
        formats: Sequence[str],
        has_header: bool = False,
    ) -> CellBlock:
        """Write `content` as a dynamic array at `row_index` and `column_index`; the cursor stays."""
        rows = evaluate_to_rows(content)
        self._pending_spill = content, len(rows), len(rows[0])
        self._column_widths += [DEFAULT_COLUMN_WIDTH] * (column_index + len(rows[0]) - self.column_count)
        for row_offset, cells in enumerate(rows):
            style = "header" if has_header and not row_offset else "text"
            for offset, (cell, number_format) in enumerate(zip(cells, formats, strict=True)):
                # A cell that is empty now needs the format of the number that it may hold later.
                self.write_cell(
                    row_index + row_offset,
                    column_index + offset,
                    cell,
                    ColumnSpec(number_format=number_format),
                    style,
                    num_format=number_format or GENERAL_FORMAT,
                )
        return CellBlock(self.name, row_index, column_index, rows, has_header)

    def write_labeled_value(
        self, label: str, content: CellContent, number_format: str = TEXT_FORMAT, *styles: str
    ) -> Reference:
        """Write `label` and `content` in one row, and return the cell of `content`.

        Without a `number_format`, `content` spans the remaining columns.
        """
        column = ColumnSpec(
            number_format=number_format, span=1 if number_format else len(self._column_widths) - 1
        )
        self.write_cell(self.row_index, 0, label, ColumnSpec(), "cell")
        self.write_cell(self.row_index, 1, content, column, "cell", *styles, align="left", indent=1)
        self.row_index += 1
        cached_value = content.value if isinstance(content, Formula) else content
        return CellBlock(self.name, self.row_index - 1, 1, [[cached_value]]).get_cell(0, 0)

    def write_message(self, message: Formula) -> Reference:
        """Write the warning `message` across the sheet in a row of two lines, and return its cell."""
        self.write_cell(self.row_index, 0, message, ColumnSpec(span=self.column_count), font_color=ORANGE)
        self.write_spacer(MESSAGE_HEIGHT)
        return CellBlock(self.name, self.row_index - 1, 0, [[message.value]]).get_cell(0, 0)

    @property
    def column_count(self) -> int:
        """The number of columns that have a width."""
        return len(self._column_widths)

    def write_cell(
        self,
        row_index: int,
        start_index: int,
        content: CellContent,
        column: ColumnSpec,
        *styles: str,
        **properties: Any,
    ) -> None:
        """Write `content` as the base class does, aligned according to the number format of `column`."""
        if _is_live_formula(content) and not self._has_inline_formulas:
            assert isinstance(content, Formula)
            label = next((text for index, _, _, text, _ in self._text_cells if index == row_index), "")
            used_in = f"{self.name}!{xl_rowcol_to_cell(row_index, start_index)}"
            content = Formula(f"={self.workbook.add_formula(used_in, label, content).address}", content.value)
        super().write_cell(
            row_index,
            start_index,
            content,
            column,
            *styles,
            **_choose_alignment(column.number_format, start_index) | properties,
        )

    def widen_for_number(self, start_index: int, column: ColumnSpec, value: float) -> str:
        """Widen as the base class does, but keep a percent format's sign, because `value` may recalculate."""
        value_format = super().widen_for_number(start_index, column, value)
        return column.number_format if "%" in column.number_format else value_format

    def finalize_layout(self) -> None:
        """Apply the layout, and the column formats of an unbounded spill."""
        super().finalize_layout()
        for index, number_format in enumerate(self._column_formats):
            cell_format = self.workbook.get_format(
                "text", num_format=number_format, **_choose_alignment(number_format, index)
            )
            self.sheet.set_column_pixels(index, index, self._column_widths[index], cell_format)
        # Clear the print area, because spilled results and pasted tables can outgrow it.
        self.sheet.print_area_range = ""

    def _write_content(
        self, row_index: int, start_index: int, content: CellContent, cell_format: Any
    ) -> None:
        if isinstance(content, Formula) and _is_live_formula(content):
            cell = row_index, start_index
            self.sheet.write_dynamic_array_formula(*cell, *cell, content.text, cell_format, content.value)
            return
        if self._pending_spill is None:
            super()._write_content(row_index, start_index, content, cell_format)
            return
        (array, row_count, column_count), self._pending_spill = self._pending_spill, None
        last_cell = row_index + row_count - 1, start_index + column_count - 1
        self.sheet.write_dynamic_array_formula(
            row_index, start_index, *last_cell, f"={format_operand(array)}", cell_format, content
        )
