"""A worksheet writer that sizes columns, rows and page breaks to the content."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from xlcostml.errors import CellError
from xlcostml.workbooks.charts import ChartRange
from xlcostml.workbooks.styles import (
    BOOLEAN_FORMAT,
    WorkbookWriter,
    apply_number_format,
    choose_number_format,
)
from xlcostml.workbooks.text_metrics import CELL_PADDING, measure_column_width, measure_text_height

# Sizes are in pixels.
ROW_HEIGHT, MAX_ROW_HEIGHT, MAX_HEADER_WORD_WIDTH = 19, 545, 150
# Height divided by width of the printable area: the smaller of Letter's and A4's.
PORTRAIT_ASPECT_RATIO, LANDSCAPE_ASPECT_RATIO = 1.29, 0.66
MIN_PAGE_WIDTH, MAX_SHRINK_RATIO = 720, 1.2


@dataclass(frozen=True)
class ColumnSpec:
    """A table column that merges `span` sheet columns.

    An empty `number_format` means text, and "auto" chooses a format for each number.
    """

    title: str = ""
    number_format: str = ""
    span: int = 1


@dataclass(frozen=True)
class Formula:
    """A formula's `text` and the `value` that is cached in the file."""

    text: str
    value: float | str | CellError


CellContent: TypeAlias = str | float | bool | Formula | CellError | None


class WorksheetWriter:
    """Adds the sheet `name` to `workbook` and writes it top to bottom, with `row_index` as the cursor.

    `widths` are the minimum column widths in pixels. Call `finalize_layout` after the last write.
    """

    def __init__(
        self, workbook: WorkbookWriter, name: str, widths: Sequence[int], is_landscape: bool = False
    ) -> None:
        self.workbook, self.name, self.sheet = workbook, name, workbook.add_sheet(name, is_landscape)
        self.sheet.set_default_row(ROW_HEIGHT * 0.75)
        self.row_index = 0
        self.is_single_page = False
        self._column_widths = list(widths)
        self._aspect_ratio = LANDSCAPE_ASPECT_RATIO if is_landscape else PORTRAIT_ASPECT_RATIO
        self._text_cells: list[tuple[int, int, int, str, tuple[str, ...]]] = []
        self._row_heights: dict[int, float] = {}
        self._charts: list[tuple[range, Any, str, float, float]] = []
        # Rows that must print on the same page as the row above.
        self._keep_with_previous: set[int] = set()

    def write_title(self, text: str, subtitle: str = "") -> None:
        """Write `text` as the sheet's title, followed by `subtitle` if there is one."""
        self.write_paragraph(text, "title")
        if subtitle:
            self.write_paragraph(subtitle, "note")
        self.write_spacer()

    def write_heading(self, text: str) -> None:
        """Write `text` as a section heading, which prints on the same page as the next row."""
        self.write_paragraph(text, "heading")
        self._keep_with_previous.update((self.row_index, self.row_index + 1))
        self.write_spacer(4)

    def write_paragraph(self, text: str, style: str = "text") -> None:
        """Write `text` across all columns, in `style`."""
        self.write_cell(self.row_index, 0, text, ColumnSpec(span=len(self._column_widths)), style)
        self.row_index += 1

    def write_bullets(self, lines: Iterable[str], style: str = "text") -> None:
        """Write each of `lines` as a bulleted paragraph in `style`."""
        for line in lines:
            self.write_paragraph(f"•  {line}", style)

    def write_link(self, text: str, sheet_name: str) -> None:
        """Write `text` as a hyperlink to the sheet `sheet_name`."""
        self.write_paragraph(text, "link")
        self.sheet.write_url(
            self.row_index - 1, 0, f"internal:'{sheet_name}'!A1", self.workbook.get_format("link"), text
        )

    def write_spacer(self, height: int = 12) -> None:
        """Write an empty row of `height` pixels."""
        self._row_heights[self.row_index] = height
        self.row_index += 1

    def write_table(
        self,
        columns: Sequence[ColumnSpec],
        rows: Iterable[Sequence[CellContent]],
        row_styles: Mapping[int, str] | None = None,
    ) -> list[ChartRange]:
        """Write `rows`, under a header if any of `columns` has a title. Return each column's data range.

        `row_styles` maps an index in `rows` to an additional style.
        """
        start_indexes = [sum(column.span for column in columns[:index]) for index in range(len(columns))]
        if any(column.title for column in columns):
            self._write_header(columns, start_indexes)
        first_row_index = self.row_index
        # Fast path for long tables: a number no larger than one already in its column needs no measuring.
        max_magnitudes = [-1.0] * len(columns)
        min_magnitudes = [0.01 * ("%" in column.number_format) for column in columns]
        cell_formats = [
            self.workbook.get_format("cell", align="right", num_format=column.number_format)
            for column in columns
        ]
        for row_offset, row in enumerate(rows):
            if row_styles and row_offset in row_styles:
                self.write_row(columns, row, "cell", row_styles[row_offset])
                continue
            if len(row) != len(columns):
                self.write_row(columns, row, "cell")
                continue
            for index, content in enumerate(row):
                if type(content) is float and min_magnitudes[index] <= abs(content) <= max_magnitudes[index]:
                    self.sheet.write_number(
                        self.row_index, start_indexes[index], content, cell_formats[index]
                    )
                    continue
                self.write_cell(self.row_index, start_indexes[index], content, columns[index], "cell")
                if type(content) is float and _uses_column_format(content, columns[index]):
                    max_magnitudes[index] = abs(content)
            self.row_index += 1
        return [[self.name, first_row_index, index, self.row_index - 1, index] for index in start_indexes]

    def write_row(self, columns: Sequence[ColumnSpec], contents: Sequence[CellContent], *styles: str) -> None:
        """Write `contents` as one row. If there are more `columns`, the last value spans the remainder."""
        start_index = 0
        for index, (column, content) in enumerate(zip(columns, contents, strict=False)):
            if index == len(contents) - 1 < len(columns) - 1:
                column = ColumnSpec(span=sum(remaining.span for remaining in columns[index:]))
            self.write_cell(self.row_index, start_index, content, column, *styles)
            start_index += column.span
        self.row_index += 1

    def write_cell(
        self,
        row_index: int,
        start_index: int,
        content: CellContent,
        column: ColumnSpec,
        *styles: str,
        **properties: Any,
    ) -> None:
        """Write `content` at `row_index` and column `start_index`, without moving the cursor.

        Text is never parsed as a formula. A `CellError` or a non-finite number is written as "n/a". `styles`
        and `properties` are as in `WorkbookWriter.get_format`.
        """
        value = content.value if isinstance(content, Formula) else content
        if isinstance(content, CellError) or (isinstance(value, float) and not math.isfinite(value)):
            content = value = "n/a"
        if column.number_format:
            properties = {"align": "right", **properties}
        elif start_index:
            properties = {"align": "left", "indent": 1, **properties}
        if isinstance(value, str):
            properties = {"text_wrap": True, "quote_prefix": value.startswith(tuple("=+-@")), **properties}
            self._text_cells.append((row_index, start_index, column.span, value, styles))
        elif isinstance(value, int | float) and not isinstance(value, bool):
            properties["num_format"] = self.widen_for_number(start_index, column, value)
        elif isinstance(value, bool):
            properties["num_format"] = BOOLEAN_FORMAT
        cell_format = self.workbook.get_format(*styles, **properties)
        if column.span > 1:
            self.sheet.merge_range(
                row_index, start_index, row_index, start_index + column.span - 1, "", cell_format
            )
        self._write_content(row_index, start_index, content, cell_format)

    def widen_for_number(self, start_index: int, column: ColumnSpec, value: float) -> str:
        """Widen `column`, at `start_index`, to display `value`. Return the number format for `value`."""
        value_format = _resolve_number_format(value, column.number_format)
        self._widen_column(
            start_index, column, 7 * len(apply_number_format(value, value_format)) + CELL_PADDING
        )
        return value_format

    def add_chart(self, chart: Any, description: str, row_count: int = 20) -> None:
        """Add `chart` at the cursor, `row_count` rows high, with `description` as its alternative text."""
        self.insert_chart(self.reserve_rows(row_count), chart, description)

    def add_chart_grid(self, charts: Sequence[tuple[Any, str]], row_count: int = 16) -> None:
        """Add `charts`, each with its alternative text, two abreast. An odd first one has the full width."""
        if odd_count := len(charts) % 2:
            self.add_chart(*charts[0], row_count)
        for pair in zip(charts[odd_count::2], charts[odd_count + 1 :: 2], strict=True):
            reserved_rows = self.reserve_rows(row_count)
            for left, (chart, description) in zip((0.0, 0.5), pair, strict=True):
                self.insert_chart(reserved_rows, chart, description, left, 0.5)

    def reserve_rows(self, row_count: int) -> range:
        """Skip `row_count` rows and return them, for a chart whose data is written below it."""
        reserved_rows = range(self.row_index, self.row_index + row_count)
        self._keep_with_previous.update(reserved_rows[1:])
        self.row_index += row_count
        self.write_spacer()
        return reserved_rows

    def insert_chart(
        self, reserved_rows: range, chart: Any, description: str, left: float = 0.0, width: float = 1.0
    ) -> None:
        """Insert `chart` in `reserved_rows`. `left` and `width` are fractions of the sheet's width."""
        # XlsxWriter does not escape control characters in a chart's alternative text.
        self._charts.append(
            (reserved_rows, chart, "".join(filter(str.isprintable, description)), left, width)
        )

    def repeat_header(self, row_index: int) -> None:
        """Repeat the row at `row_index` at the top of each printed page."""
        self.sheet.repeat_rows(row_index)

    def finalize_layout(self) -> None:
        """Apply the column widths, row heights, charts, print area and page breaks."""
        for index, width in enumerate(self._column_widths):
            self.sheet.set_column_pixels(index, index, width)
        for row_index, start_index, span, text, styles in self._text_cells:
            height = measure_text_height(
                text, sum(self._column_widths[start_index : start_index + span]), styles
            )
            if height > self._row_heights.get(row_index, ROW_HEIGHT):
                self._row_heights[row_index] = min(height, MAX_ROW_HEIGHT)
        for row_index, height in self._row_heights.items():
            self.sheet.set_row_pixels(row_index, height)
        sheet_width = sum(self._column_widths)
        for rows, chart, description, left, width_share in self._charts:
            chart.set_size(
                {"width": int(sheet_width * width_share) - 4, "height": len(rows) * ROW_HEIGHT - 4}
            )
            offsets = {"x_offset": 1 + int(sheet_width * left), "y_offset": 1}
            self.sheet.insert_chart(rows.start, 0, chart, {"description": description, **offsets})
        self.sheet.print_area(0, 0, max(self.row_index - 1, 0), len(self._column_widths) - 1)
        self.sheet.set_h_pagebreaks(self._compute_page_breaks())

    def shrink_to_one_page(self) -> None:
        """Scale a finalized sheet to one page, if `is_single_page` or it is short enough."""
        height = self.row_index * ROW_HEIGHT + sum(
            height - ROW_HEIGHT for height in self._row_heights.values()
        )
        is_short = height < MAX_SHRINK_RATIO * self._compute_page_height()
        if self.is_single_page or (is_short and self.sheet.fit_width == 1):
            self.sheet.fit_to_pages(1, 1)
            self.sheet.set_h_pagebreaks([])

    def _write_header(self, columns: Sequence[ColumnSpec], start_indexes: Sequence[int]) -> None:
        for start_index, column in zip(start_indexes, columns, strict=True):
            word_width = measure_column_width(column.title.split(), 0, MAX_HEADER_WORD_WIDTH)
            self._widen_column(start_index, column, word_width - 8)
        self.write_row(columns, [column.title for column in columns], "header")
        self._keep_with_previous.add(self.row_index)

    def _widen_column(self, start_index: int, column: ColumnSpec, width: int) -> None:
        if column.span == 1:
            self._column_widths[start_index] = max(self._column_widths[start_index], width)

    def _compute_page_height(self) -> float:
        return max(sum(self._column_widths), MIN_PAGE_WIDTH) * self._aspect_ratio

    def _write_content(
        self, row_index: int, start_index: int, content: CellContent, cell_format: Any
    ) -> None:
        if isinstance(content, Formula):
            cached_value = content.value.code if isinstance(content.value, CellError) else content.value
            self.sheet.write_formula(row_index, start_index, content.text, cell_format, cached_value)
        elif isinstance(content, str) and content.startswith("<r>"):
            # write_string would copy this text into the file as unescaped XML.
            self.sheet.write_rich_string(
                row_index, start_index, content[:1], cell_format, content[1:], cell_format
            )
        elif isinstance(content, str) and content:
            self.sheet.write_string(row_index, start_index, content, cell_format)
        else:
            self.sheet.write(row_index, start_index, content, cell_format)

    def _compute_page_breaks(self) -> list[int]:
        """Return page breaks that split no chart or heading. Breaks after the last one are automatic."""
        page_height = self._compute_page_height()
        breaks, used_height, block_top, block_height = [], 0.0, 0, 0.0
        for row_index in range(max(self._keep_with_previous, default=0) + 1):
            if row_index not in self._keep_with_previous:
                block_top, block_height = row_index, 0.0
            height = self._row_heights.get(row_index, ROW_HEIGHT)
            used_height, block_height = used_height + height, block_height + height
            if used_height > page_height and block_height < used_height:
                breaks.append(block_top)
                used_height = block_height
        return breaks


def _uses_column_format(value: float, column: ColumnSpec) -> bool:
    """Return whether `value` is displayed in the unmodified number format of `column`."""
    column_format = column.number_format
    return (
        column.span == 1
        and math.isfinite(value)
        and bool(column_format)
        and _resolve_number_format(value, column_format) == column_format
    )


def _resolve_number_format(value: float, column_format: str) -> str:
    if column_format == "auto":
        return "#,##0" if value == round(value) and abs(value) < 1e15 else choose_number_format([value], 4)
    # Use scientific notation for extreme values, so that one of them does not widen the column.
    if "%" in column_format:
        unsigned_format = column_format.partition(";")[0].lstrip("+")
        if value and not float(apply_number_format(value, unsigned_format).rstrip("%").replace(",", "")):
            # A value that rounds to zero would otherwise display as "-0%" or "+0%".
            return f"{unsigned_format};{unsigned_format}"
        return "0.0E+00%" if abs(value) >= 1e4 else column_format
    return "0.0E+00" if abs(value) >= 1e15 else column_format
