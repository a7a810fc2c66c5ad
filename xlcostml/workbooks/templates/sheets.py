"""The sheets and sections that several templates share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from xlcostml.functions.formulas import Call, Reference, format_operand
from xlcostml.workbooks.charts import Axis, create_interval_chart
from xlcostml.workbooks.live.blocks import CellBlock, build_live_formula
from xlcostml.workbooks.live.writer import (
    COST_FORMAT,
    GENERAL_FORMAT,
    INTEGER_FORMAT,
    SHARE_FORMAT,
    TEXT_FORMAT,
    LiveSheetWriter,
    LiveWorkbookWriter,
)
from xlcostml.workbooks.styles import CELL_STYLES
from xlcostml.workbooks.text_metrics import measure_column_width
from xlcostml.workbooks.worksheet_writer import ColumnSpec, Formula

ADD_IN_NOTE = "Yellow cells are inputs. Without the xlcostml add-in, read this workbook in Protected View."
ESTIMATE_HEADERS = ("Estimate", "80% interval: low", "80% interval: high")
MAX_COLUMN_WIDTH = 420


def write_input_sheet(
    workbook: LiveWorkbookWriter,
    name: str,
    rows: Sequence[Sequence[Any]],
    formats: Sequence[str],
    write_extra_columns: Callable[[LiveSheetWriter, CellBlock], None] | None = None,
) -> CellBlock:
    """Write `rows` at A1 of a new sheet `name`, with nothing above or below, so the user can paste over it.

    `formats` has one number format for each column. `write_extra_columns` can add formulas beside the table.
    """
    texts = ([cell for cell in column if isinstance(cell, str)] for column in zip(*rows, strict=True))
    writer = LiveSheetWriter(
        workbook,
        name,
        [measure_column_width(column_texts, 80, MAX_COLUMN_WIDTH) for column_texts in texts],
        len(formats) > 6,
    )
    table = writer.write_block(rows, formats, "input")
    if write_extra_columns:
        write_extra_columns(writer, table)
    writer.sheet.freeze_panes(1, 0)
    writer.repeat_header(0)
    writer.finalize_layout()
    return table


@dataclass(frozen=True)
class SyntheticDataNotice:
    """A notice that counts the rows whose names start with `name_prefix`. `text` follows the count."""

    name_prefix: str
    text: str
    construction_note: str = ""

    def write(self, writer: LiveSheetWriter, data: CellBlock, name_column_index: int = 0) -> None:
        """Write the notice as a formula, so that it updates when the user pastes real rows over `data`."""
        names = data.get_entire_columns(name_column_index, name_column_index)
        count_formula = f'COUNTIF({names.address},"{self.name_prefix}*")'
        row_count = sum(row[name_column_index].startswith(self.name_prefix) for row in data.rows)
        text = f" {self.text} {self.construction_note}".rstrip()
        fallback_text = f"No row of the {data.sheet_name} sheet is marked {self.name_prefix.lower()}."
        formula = f'=IF({count_formula}=0,"{fallback_text}",{count_formula}&{format_operand(text)})'
        write_notice(writer, Formula(formula, f"{row_count}{text}"))


def write_notice(writer: LiveSheetWriter, notice: Formula) -> None:
    """Write `notice` across the sheet, in the caution style."""
    writer.write_cell(writer.row_index, 0, notice, ColumnSpec(span=writer.column_count), "caution")
    writer.row_index += 1
    writer.write_spacer()


def add_comparison_sheet(workbook: LiveWorkbookWriter, case_count: int = 1) -> LiveSheetWriter:
    """Add an empty Comparison sheet to `workbook`, with columns for `case_count` cases."""
    return LiveSheetWriter(
        workbook,
        "Comparison",
        [48, 136, 116, *[72] * 3, 96, *[72] * 3, 96, 72, *[96] * 3 * case_count, 64, 470],
        is_landscape=True,
    )


def write_comparison(
    writer: LiveSheetWriter, data: Reference, cases: Reference, options: Reference | None = None
) -> CellBlock:
    """Write the CML_COMPARE formula for `data`, `cases` and `options`, and return its result block."""
    writer.write_paragraph(
        "Errors are on programs that each fit had not seen; the three training columns are on those it had. "
        "AUTO is recommended unless another method beats it in a paired test.",
        "note",
    )
    case_count = len(cases.value) - 1
    held_out_formats = [*[SHARE_FORMAT] * 3, COST_FORMAT, SHARE_FORMAT, SHARE_FORMAT]
    training_formats = [SHARE_FORMAT, COST_FORMAT, SHARE_FORMAT]
    formats = [INTEGER_FORMAT, TEXT_FORMAT, TEXT_FORMAT, *held_out_formats, *training_formats]
    ranking = writer.write_spill(
        Call("CML_COMPARE", data, cases, None, options),
        [*formats, *[COST_FORMAT] * 3 * case_count],
    )
    top, bottom = ranking.row_index + 1, ranking.row_index + len(ranking.rows) - 1
    highlight_format = writer.workbook.xlsx.add_format(CELL_STYLES["highlight"])
    rule = {"type": "formula", "criteria": f'=$C{top + 1}="Recommended"', "format": highlight_format}
    writer.sheet.conditional_format(top, 0, bottom, writer.column_count - 1, rule)
    return ranking


def write_residuals(writer: LiveSheetWriter, model: Reference) -> None:
    """Write CML_RESIDUALS of `model` as the sheet's last content."""
    writer.write_unbounded_spill(
        Call("CML_RESIDUALS", model),
        [TEXT_FORMAT, *[COST_FORMAT] * 4, SHARE_FORMAT, SHARE_FORMAT, "0.00", "0.00", GENERAL_FORMAT],
    )


def create_method_chart(chart_data: LiveSheetWriter, ranking: CellBlock, title: str, cost_title: str) -> Any:
    """Return a chart of the first case's estimate and prediction interval by each method in `ranking`."""
    estimate_index = next(index for index, name in enumerate(ranking.rows[0]) if name.startswith("Estimate"))
    row_offsets = range(1, len(ranking.rows))
    points = [
        (
            ranking.get_cell(row_offset, 1),
            *(ranking.get_cell(row_offset, estimate_index + offset) for offset in range(3)),
        )
        for row_offset in row_offsets
    ]
    return create_estimates_chart(chart_data, points, title, cost_title)


def create_estimates_chart(
    chart_data: LiveSheetWriter, points: Sequence[Sequence[Reference]], title: str, cost_title: str
) -> Any:
    """Return an interval chart of `points`, each a name, estimate, low and high.

    Writes the lengths of the error bars to `chart_data`.
    """
    chart_data.write_heading(title)
    rows = [
        [
            build_reference_formula(name),
            build_reference_formula(estimate),
            _build_difference_formula(estimate, low),
            _build_difference_formula(high, estimate),
            build_reference_formula(high),
        ]
        for name, estimate, low, high in points
    ]
    block = chart_data.write_block(
        [["Method", "Estimate", "Down to low", "Up to high", "High"], *rows],
        [TEXT_FORMAT, *[COST_FORMAT] * 4],
    )
    chart_data.write_spacer()
    names, estimates, minus_errors, plus_errors, highs = map(block.get_chart_range, range(5))
    chart = create_interval_chart(
        chart_data.workbook, title, names, estimates, minus_errors, plus_errors, Axis(cost_title, low=0)
    )
    # Calc autoscales the axis to the series but not to error bars, so add the highs as a hidden series.
    chart.add_series({"categories": names, "values": highs, "line": {"none": True}})
    return chart


def add_chart_data_sheet(workbook: LiveWorkbookWriter, column_count: int = 5) -> LiveSheetWriter:
    """Add the Chart data sheet to `workbook`, and return its writer."""
    writer = LiveSheetWriter(workbook, "Chart data", [200, *[110] * (column_count - 1)])
    writer.write_title("Chart data", "The charts read these cells. There is nothing to enter here.")
    return writer


def build_reference_formula(cell: Reference) -> Formula:
    """Return a formula that displays `cell`."""
    return Formula(f"={cell.address}", cell.value)


def build_estimate_formulas(model: Reference, x: Reference) -> list[Formula]:
    """Return the formulas under `ESTIMATE_HEADERS`, for `model` and the one case in `x`."""
    bounds = (Call("CML_PERCENTILE", model, x, probability) for probability in (0.1, 0.9))
    return [build_live_formula(call) for call in (Call("CML_PREDICT", model, x), *bounds)]


def build_typical_miss_formula(model: Reference) -> Formula:
    """Return a formula for the held-out typical miss of `model`."""
    return build_live_formula(Call("CML_SCORE", model, "Typical miss"))


def _build_difference_formula(larger: Reference, smaller: Reference) -> Formula:
    return Formula(f"={larger.address}-{smaller.address}", larger.value - smaller.value)


def write_numbered_list(writer: LiveSheetWriter, items: Sequence[str]) -> None:
    """Write `items` as numbered paragraphs."""
    for number, item in enumerate(items, 1):
        writer.write_paragraph(f"{number}. {item}")
    writer.write_spacer()
