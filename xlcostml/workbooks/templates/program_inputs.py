"""The program_estimate template's sheets from the then-year history to the WBS."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from xlcostml.functions.formulas import Call, Reference, format_operand
from xlcostml.workbooks.live.blocks import CellBlock, build_live_formula, evaluate_to_rows
from xlcostml.workbooks.live.size_notice import LAST_ROW_INDEX
from xlcostml.workbooks.live.writer import (
    COST_FORMAT,
    DECIMAL_FORMAT,
    GENERAL_FORMAT,
    INTEGER_FORMAT,
    SHARE_FORMAT,
    TEXT_FORMAT,
    LiveSheetWriter,
    LiveWorkbookWriter,
)
from xlcostml.workbooks.templates import program_data
from xlcostml.workbooks.worksheet_writer import ColumnSpec, Formula

YEAR_FORMAT = "0"
MAX_HISTORY_ROWS = 500
HISTORY_NOTE = "White columns are in constant $M. Add rows below."
INDEX_TITLE = "Simulated price index. Paste your agency's table over this sheet."
DRIVER_BOUNDS = {
    "Payload mass": (240, 280, 400),
    "Power": (1_500, 1_800, 2_400),
    "Data rate": (150, 200, 300),
}
CER_OPTIONS = {
    "Bus": "cost=Bus cost; drivers=Payload mass, Power",
    "Payload": "cost=Payload cost; drivers=Payload mass, Data rate",
}
PRODUCTION_QUANTITY = 16
WBS_HEADER = ("Element", "Parent", "Estimate", "Low", "Likely", "High", "Factor of", "Probability", "Basis")
# Columns A to Z.
LAST_COLUMN_INDEX = 25


@dataclass(frozen=True)
class PriceBasis:
    """The cell with the `base_year` of constant dollars, and the range of the price `index`."""

    base_year: Reference
    index: Reference


def write_index(writer: LiveSheetWriter) -> Reference:
    """Write the simulated price index, and return its range."""
    # An unwrapped title extends over the empty cells beside it, and leaves no merged cell to paste over.
    writer.sheet.write_string(0, 0, INDEX_TITLE, writer.workbook.get_format(bold=True))
    writer.row_index += 1
    rows: list[Sequence[Any]] = [["Year", "Index"], *program_data.simulate_price_index().items()]
    writer.write_block(rows, [YEAR_FORMAT, "0.0000"], "input")
    return CellBlock(writer.name, 0, 0, [[INDEX_TITLE, None], *rows]).get_entire_columns(0, LAST_COLUMN_INDEX)


def write_history(
    writer: LiveSheetWriter, rows: Sequence[Sequence[Any]], cost_headers: Sequence[str], basis: PriceBasis
) -> CellBlock:
    """Write `rows`, and beside them their last columns in constant dollars, headed `cost_headers`."""
    header, cost_count = rows[0], len(cost_headers)
    formats = [YEAR_FORMAT if name == "Year" else INTEGER_FORMAT for name in header[1:-cost_count]]
    writer.write_block(rows, [TEXT_FORMAT, *formats, *[DECIMAL_FORMAT] * cost_count], "input")
    padded_rows = [*rows[1:], *[[None] * len(header)] * (MAX_HISTORY_ROWS + 1 - len(rows))]
    table = CellBlock(writer.name, 1, 0, padded_rows, has_header=False)
    years = table.get_columns(header.index("Year"), header.index("Year"))
    costs = table.get_columns(len(header) - cost_count, len(header) - 1)
    call = Call("CML_INFLATE", costs, years, basis.base_year, basis.index, "from=then-year")
    for column_index, name in enumerate(cost_headers, len(header)):
        writer.write_cell(0, column_index, name, ColumnSpec(number_format=DECIMAL_FORMAT), "header")
    constant_costs = writer.write_array(1, len(header), call, [DECIMAL_FORMAT] * cost_count)
    unconverted_rows = table.get_address(MAX_HISTORY_ROWS, 0, LAST_ROW_INDEX - 1, 0)
    warning = f"Rows after the first {MAX_HISTORY_ROWS} are not converted or fitted."
    note = Formula(f'=IF(COUNTA({unconverted_rows}),"{warning}","{HISTORY_NOTE}")', HISTORY_NOTE)
    writer.write_cell(0, len(header) + cost_count, note, ColumnSpec(), "note")
    writer.sheet.freeze_panes(1, 0)
    full_rows = [
        [*row, *added] for row, added in zip(rows, [cost_headers, *constant_costs.rows], strict=False)
    ]
    return CellBlock(writer.name, 0, 0, full_rows)


def write_models(writer: LiveSheetWriter, history: CellBlock, lots: CellBlock) -> dict[str, Call]:
    """Write the uncertain inputs, the CERs and the learning curve. Return each model's CML_ESTIMATE call."""
    case = _write_uncertain_inputs(writer)
    estimates = {}
    for name, options_text in CER_OPTIONS.items():
        writer.write_heading(f"{name} development: a CER on the History sheet")
        method = writer.write_labeled_value("Method", "OLS", TEXT_FORMAT, "input")
        options = writer.write_labeled_value("Options", f"form=power; {options_text}", TEXT_FORMAT, "input")
        data = history.get_entire_columns(0, history.column_count - 1)
        estimates[name] = _write_model(writer, Call("CML_FIT", data, method, options), case)
    writer.write_heading("Production: a learning curve on the Lots sheet")
    last_built = lots.rows[-1][2]
    rows = [["First unit", "Last unit"], [last_built + 1, last_built + PRODUCTION_QUANTITY]]
    units = writer.write_block(rows, [INTEGER_FORMAT] * 2, "input")
    theory = writer.write_labeled_value("Theory", "unit", TEXT_FORMAT, "input")
    options = writer.write_labeled_value("Options", "cost=Lot cost; basis=total", TEXT_FORMAT, "input")
    fit = Call("CML_LEARN_FIT", lots.get_entire_columns(0, lots.column_count - 1), theory, options)
    return estimates | {"Production": _write_model(writer, fit, units.reference)}


def _write_uncertain_inputs(writer: LiveSheetWriter) -> Reference:
    """Write each driver's bounds and its CML_UNCERTAIN cell. Return the case that those cells make."""
    writer.write_heading("The new program's uncertain inputs")
    writer.write_paragraph(
        "Mass is in kg, power in W and data rate in Mbit/s. Payload mass drives both CERs, and takes one "
        "value in both in each trial.",
        "note",
    )
    formats = [TEXT_FORMAT, *[INTEGER_FORMAT] * len(DRIVER_BOUNDS)]
    rows = zip(("Low", "Likely", "High"), *DRIVER_BOUNDS.values(), strict=True)
    bounds = writer.write_block([["Bound", *DRIVER_BOUNDS], *rows], formats, "input")
    writer.write_spacer()
    calls = [
        Call(
            "CML_UNCERTAIN",
            *(bounds.get_cell(row_offset, offset) for row_offset in (1, 2, 3)),
            f"name={name}",
        )
        for offset, name in enumerate(DRIVER_BOUNDS, 1)
    ]
    case = writer.write_block(
        [["Case", *DRIVER_BOUNDS], ["As the CERs read it", *map(build_live_formula, calls)]], formats
    )
    writer.write_spacer()
    return case.get_columns(1, len(DRIVER_BOUNDS))


def _write_model(writer: LiveSheetWriter, fit: Call, case: Reference) -> Call:
    """Write the model cell of `fit` and its results for `case`. Return the CML_ESTIMATE call."""
    model = writer.write_labeled_value("Model", build_live_formula(fit))
    [[equation]] = evaluate_to_rows(equation_call := Call("CML_EQUATION", model))
    writer.write_labeled_value(
        "Equation", Formula(f'=IFERROR({format_operand(equation_call)},"None")', equation)
    )
    for label, call, number_format in (
        ("Held-out typical miss", Call("CML_SCORE", model, "Typical miss"), SHARE_FORMAT),
        ("Point estimate", Call("CML_PREDICT", model, case), COST_FORMAT),
    ):
        writer.write_labeled_value(label, build_live_formula(call), number_format)
    writer.write_spacer()
    return Call("CML_ESTIMATE", model, case)


def add_wbs_sheet(workbook: LiveWorkbookWriter) -> LiveSheetWriter:
    """Add an empty WBS sheet to `workbook`. Its formulas are inline, for the user to copy."""
    widths = [190, 110, 330, 60, 60, 60, 180, 84, 250]
    return LiveSheetWriter(workbook, "WBS", widths, is_landscape=True, has_inline_formulas=True)


def write_wbs(writer: LiveSheetWriter, estimates: dict[str, Call]) -> Reference:
    """Write the example WBS, whose modelled elements are `estimates`, and return its range."""
    bus, payload, production = map(build_live_formula, estimates.values())
    factor = build_live_formula(Call("CML_UNCERTAIN", 0.08, 0.1, 0.15))
    no_bounds = [None] * 3
    rows: list[Sequence[Any]] = [
        WBS_HEADER,
        ["Development", None, None, *no_bounds, None, None, "The sum of its children"],
        ["Bus", "Development", bus, *no_bounds, None, None, "CER on simulated programs"],
        ["Payload", "Development", payload, *no_bounds, None, None, "CER on simulated programs"],
        ["Ground software", "Development", None, 60, 80, 150, None, None, "Simulated triangle"],
        ["Production", None, production, *no_bounds, None, None, "Learning curve on simulated lots"],
        ["Launch", None, 180, *no_bounds, None, None, "Simulated fixed price"],
        ["Management", None, factor, *no_bounds, "Development, Production", None, "Simulated factor"],
        ["Payload redesign", None, None, 40, 60, 110, None, 0.3, "Simulated risk"],
    ]
    formats = [TEXT_FORMAT, TEXT_FORMAT, *[GENERAL_FORMAT] * 4, TEXT_FORMAT, SHARE_FORMAT, TEXT_FORMAT]
    writer.sheet.freeze_panes(1, 0)
    return writer.write_block(rows, formats, "input").get_entire_columns(0, LAST_COLUMN_INDEX)
