"""The template that compares each function's example with the result stored when the workbook was built."""

from xlsxwriter.utility import xl_cell_to_rowcol

from xlcostml.functions.dispatch import FUNCTIONS, evaluate_formula
from xlcostml.functions.examples import EXAMPLE_RANGES
from xlcostml.functions.formulas import Call, Operand, Reference, format_operand
from xlcostml.workbooks.live.blocks import CellBlock
from xlcostml.workbooks.live.writer import GENERAL_FORMAT, TEXT_FORMAT, LiveSheetWriter, LiveWorkbookWriter
from xlcostml.workbooks.worksheet_writer import ColumnSpec, Formula

EXAMPLES_SHEET_NAME, NOT_RUN = "Examples", "not run"
# Compare only a prefix of text, because the last digits of a number in it vary between processors.
COMPARED_PREFIX_LENGTH = 18
TOLERANCE = "0.00001"


def write_template(workbook: LiveWorkbookWriter) -> None:
    """Write the template's sheets to `workbook`."""
    writer = LiveSheetWriter(workbook, "Self-check", [170, 90, 200, 330], has_inline_formulas=True)
    writer.write_title(
        "Self-check", "Each function runs its worked example on the made-up programs of the Examples sheet."
    )
    # The cached values are "not run", so that a workbook that never recalculates cannot show PASS.
    switch_address = writer.write_labeled_value("Type yes to run", "no", TEXT_FORMAT, "input").address
    origin = CellBlock(writer.name, writer.row_index + 2, 0, [])
    pass_count_formula = f'COUNTIF({origin.get_address(1, 1, len(FUNCTIONS), 1)},"PASS")'
    writer.write_labeled_value(
        "Result",
        Formula(f'={pass_count_formula}&" of {len(FUNCTIONS)} pass"', f"0 of {len(FUNCTIONS)} pass"),
        TEXT_FORMAT,
        "highlight",
    )
    writer.write_spacer()
    rows: list[list[object]] = [["Function", "Verdict", "Expected", "Here"]]
    for offset, function in enumerate(FUNCTIONS.values(), 1):
        formula, expected = _select_result_cell(function.example)
        expected_address = origin.get_address(offset, 2, offset, 2)
        actual_address = origin.get_address(offset, 3, offset, 3)
        match_condition = (
            f"FIND({expected_address},{actual_address})>0"
            if isinstance(expected, str)
            else f"ABS({actual_address}/{expected_address}-1)<{TOLERANCE}"
        )
        outcome = f'IFERROR(IF({match_condition},"PASS","FAIL"),"FAIL")'
        verdict = f'=IF({switch_address}="yes",{outcome},"{NOT_RUN}")'
        actual_formula = f'=IF({switch_address}="yes",{formula},"{NOT_RUN}")'
        rows.append([function.name, Formula(verdict, NOT_RUN), expected, Formula(actual_formula, NOT_RUN)])
    verdicts = writer.write_block(
        rows, [TEXT_FORMAT, TEXT_FORMAT, GENERAL_FORMAT, GENERAL_FORMAT]
    ).get_chart_range(1)[1:]
    for verdict, color in (("PASS", "#C6EFCE"), ("FAIL", "#FFC7CE")):
        rule = {"type": "cell", "criteria": "==", "value": f'"{verdict}"'}
        writer.sheet.conditional_format(
            *verdicts, rule | {"format": workbook.xlsx.add_format({"bg_color": color})}
        )
    writer.finalize_layout()
    _write_examples_sheet(
        LiveSheetWriter(
            workbook,
            EXAMPLES_SHEET_NAME,
            [80, *[60] * 4, 260, 20, *[60] * 3, 20, *[64] * 3],
            is_landscape=True,
        )
    )


def _select_result_cell(example: Call) -> tuple[str, float | str]:
    """Return a formula for one cell of `example`, and its value: the last nonzero number, or else a text."""
    formula, result = format_operand(_qualify_references(example)), evaluate_formula(example)
    if isinstance(result, list):
        cells = [
            (row_number, column_number, cell)
            for row_number, row in enumerate(result, 1)
            for column_number, cell in enumerate(row, 1)
        ]
        numbers = [entry for entry in cells if isinstance(entry[2], float) and abs(entry[2]) > 1e-6]
        row_number, column_number, result = numbers[-1] if numbers else cells[len(result[0])]
        formula = f"INDEX({formula},{row_number},{column_number})"
    return formula, result if isinstance(result, float) else str(result)[:COMPARED_PREFIX_LENGTH]


def _qualify_references(operand: Operand) -> Operand:
    if isinstance(operand, Call):
        return Call(operand.name, *map(_qualify_references, operand.operands))
    return (
        Reference(f"{EXAMPLES_SHEET_NAME}!{operand.address}", operand.value)
        if isinstance(operand, Reference)
        else operand
    )


def _write_examples_sheet(writer: LiveSheetWriter) -> None:
    for block in EXAMPLE_RANGES:
        top, left = xl_cell_to_rowcol(block.address.partition(":")[0])
        for row_index, cells in enumerate(block.value, top):
            for column_index, (cell, last_cell) in enumerate(zip(cells, block.value[-1], strict=True), left):
                writer.write_cell(
                    row_index,
                    column_index,
                    cell,
                    ColumnSpec(number_format=GENERAL_FORMAT * (not isinstance(last_cell, str))),
                    "cell" if row_index else "header",
                )
            writer.row_index = max(writer.row_index, row_index + 1)
    writer.write_spacer()
    writer.write_paragraph("These programs are made up.", "note")
    writer.finalize_layout()
