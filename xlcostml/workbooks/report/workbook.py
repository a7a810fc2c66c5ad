"""A signed workbook of laid-out sheets, with a last sheet for the numbers behind its charts."""

from collections.abc import Mapping, Sequence
from typing import Any

from xlcostml.workbooks.charts import Axis, ChartRange, Series, create_scatter_chart
from xlcostml.workbooks.report.signature import format_signature
from xlcostml.workbooks.report.streamed_rows import StreamedRows
from xlcostml.workbooks.styles import BOOLEAN_FORMAT, NAVY, ORANGE, PERCENT_FORMAT, WorkbookWriter
from xlcostml.workbooks.worksheet_writer import CellContent, ColumnSpec, WorksheetWriter

CHART_DATA_SHEET_NAME = "Chart data"
# In probability. A label this close to the previous one moves to the other side of the curve.
MIN_LABEL_GAP = 0.05


class ReportWorkbook:
    """A report named `title` that is being written, signed with `source_id`."""

    def __init__(self, title: str, source_id: str = "") -> None:
        self.workbook = WorkbookWriter(title[:200], format_signature(source_id))
        self._streamed_rows: list[StreamedRows] = []
        self._writers: list[WorksheetWriter] = []
        self._chart_columns: list[tuple[str, Sequence[CellContent]]] = []

    def add_sheet(self, name: str, widths: Sequence[int], is_landscape: bool = False) -> WorksheetWriter:
        """Add the sheet `name`, with minimum column `widths` in pixels, and return its writer."""
        self._writers.append(WorksheetWriter(self.workbook, name, widths, is_landscape))
        return self._writers[-1]

    def stream_rows(
        self, writer: WorksheetWriter, columns: Sequence[ColumnSpec], rows: Sequence[Sequence[CellContent]]
    ) -> None:
        """End the sheet of `writer` with `rows` of its table of `columns`, without holding their cells."""
        style_indexes = []
        for index, column in enumerate(columns):
            properties = {"align": "left", "indent": int(index > 0), "num_format": BOOLEAN_FORMAT}
            if column.number_format:
                numbers = [value for row in rows if type(value := row[index]) is float]
                for number in (min(numbers), max(numbers)) if numbers else ():
                    writer.widen_for_number(index, column, number)
                properties = {"align": "right", "num_format": column.number_format}
            # XlsxWriter has no public way to register a format that none of its own cells uses.
            style_indexes.append(self.workbook.get_format("cell", **properties)._get_xf_index())
        self._streamed_rows.append(StreamedRows(writer.sheet.index, writer.row_index, style_indexes, rows))
        writer.row_index += len(rows)

    def add_chart_data(self, columns: Mapping[str, Sequence[CellContent]]) -> list[ChartRange]:
        """Add `columns`, keyed by title, to the Chart data sheet, and return their ranges."""
        start_index = len(self._chart_columns)
        self._chart_columns += columns.items()
        return [
            [CHART_DATA_SHEET_NAME, 1, column_index, len(cells), column_index]
            for column_index, cells in enumerate(columns.values(), start_index)
        ]

    def add_series(self, name: str, x: Sequence[float], y: Sequence[float], **appearance: Any) -> Series:
        """Add `x` and `y` to the Chart data sheet, and return them as a `Series` with `appearance`."""
        x_range, y_range = self.add_chart_data({f"{name}: x": x, f"{name}: y": y})
        return Series(name, x_range, y_range, **appearance)

    def create_s_curve_chart(
        self,
        title: str,
        cost_axis: Axis,
        curves: Sequence[Series],
        markers: Mapping[str, tuple[float, float]],
    ) -> Any:
        """Return a chart of `curves`. `markers` maps a label to its (cost, probability) point."""
        series, previous_probability, is_left = list(curves), -1.0, False
        for label, (cost, probability) in sorted(markers.items(), key=lambda item: item[1]):
            is_left = not is_left and probability - previous_probability < MIN_LABEL_GAP
            appearance = {"labels": [label], "label_position": "left" if is_left else "right"}
            color = ORANGE if label == next(iter(markers)) else NAVY
            series.append(self.add_series(label, [cost], [probability], color=color, **appearance))
            previous_probability = probability
        probability_axis = Axis("Probability", PERCENT_FORMAT, low=0, high=1, step=0.1)
        return create_scatter_chart(self.workbook, title, cost_axis, probability_axis, series, marker_size=9)

    def to_bytes(self) -> bytes:
        """Write the Chart data sheet, finalize every sheet, and return the content of the .xlsx file."""
        if self._chart_columns:
            writer = self.add_sheet(
                CHART_DATA_SHEET_NAME, [130] * len(self._chart_columns), is_landscape=True
            )
            for column_index, (title, cells) in enumerate(self._chart_columns):
                column = ColumnSpec(number_format="" if isinstance(cells[0], str) else "auto")
                writer.write_cell(0, column_index, title, column, "header")
                for row_index, cell in enumerate(cells, 1):
                    if cell is not None:
                        writer.write_cell(row_index, column_index, cell, column)
            writer.row_index = 1 + max(len(cells) for _, cells in self._chart_columns)
        for writer in self._writers:
            writer.finalize_layout()
            writer.shrink_to_one_page()
        content = self.workbook.to_bytes()
        for rows in self._streamed_rows:
            content = rows.append_to(content)
        return content
