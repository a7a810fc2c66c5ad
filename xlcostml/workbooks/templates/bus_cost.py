"""The template for Roye and Smart's spacecraft buses: the printed results, and the five methods live."""

import math

import numpy as np

from xlcostml.functions.formulas import Call, Reference
from xlcostml.models.registry import METHODS
from xlcostml.workbooks.live.blocks import CellBlock, build_live_formula
from xlcostml.workbooks.live.writer import (
    DECIMAL_FORMAT,
    GENERAL_FORMAT,
    INTEGER_FORMAT,
    TEXT_FORMAT,
    LiveSheetWriter,
    LiveWorkbookWriter,
)
from xlcostml.workbooks.templates import bus_data, sheets
from xlcostml.workbooks.worksheet_writer import Formula

SOURCE = "Roye and Smart, Beyond Regression: Applying Machine Learning to Parametrics (Galorath)."
ERRATA = (
    "Table 1 ranks the nearest bus 47th, so the $750M KNN estimate may have averaged the farthest seven. The "
    "two nearest buses cost $249M and $188M; the other five would have to average $963M. This is likely, "
    "not proven.",
    "The printed SVR equation gives $278.76M for the new bus, or $334.51M with extensive testing, not the "
    "stated $467M. The Extensive Testing column is not printed.",
    "The forest's mean squared error of 38% is probably 0.38 in squared log units.",
)
NOTICE = (
    "of the buses are simulated, since the paper prints only nine. These results cannot confirm or refute "
    "its estimates. Paste the real table over the Data sheet and everything recalculates."
)
CONSTRUCTION_NOTE = (
    "By construction: the simulated costs scatter around the paper's SVR equation as widely as it "
    "reports, so methods will land near that equation, and the nine printed buses keep their printed ranks. "
    "Nothing was steered towards the paper's five estimates. The testing flag is assumed to be 0 on the nine."
)
METHOD_SETTINGS = {"KNN": 7, "NEURAL": None, "TREE": None, "FOREST": 500, "SVR": 0.15}
COST_TITLE = "Bus cost ($M)"
LOG_FORMAT = "0.000000"
DISTANCE_FORMAT = "0.000"
MONEY_FORMAT = "#,##0.00"


def write_template(workbook: LiveWorkbookWriter) -> None:
    """Write the template's sheets to `workbook`."""
    _write_paper_sheet(LiveSheetWriter(workbook, "The paper", [190, *[92] * 8]))
    writer = LiveSheetWriter(workbook, "Five methods", [190, *[130] * 5])
    comparison = sheets.add_comparison_sheet(workbook, case_count=2)
    table = sheets.write_input_sheet(
        workbook, "Data", bus_data.simulate_bus_table(), [TEXT_FORMAT, *[DECIMAL_FORMAT] * 4, INTEGER_FORMAT]
    )
    chart_data = sheets.add_chart_data_sheet(workbook)
    data = table.get_entire_columns(0, 5)
    for sheet, title in (
        (writer, "The paper's five methods, live"),
        (comparison, "Every method on the same folds"),
    ):
        sheet.write_title(title, sheets.ADD_IN_NOTE)
        sheets.SyntheticDataNotice("Simulated", NOTICE, CONSTRUCTION_NOTE).write(sheet, table)

    writer.write_heading("The new bus, both ways")
    drivers = np.exp(bus_data.NEW_BUS).round(3).tolist()
    rows = [["Bus", *table.rows[0][2:]], ["Without testing", *drivers, 0], ["With testing", *drivers, 1]]
    cases = writer.write_block(rows, [TEXT_FORMAT, *[DECIMAL_FORMAT] * 3, INTEGER_FORMAT], "input")
    writer.write_spacer()
    _write_five_methods(writer, chart_data, data, cases)
    ranking = sheets.write_comparison(comparison, data, cases.reference)
    comparison.write_spacer()
    title = "The new bus without testing: each method's estimate and 80% interval"
    comparison.add_chart(sheets.create_method_chart(chart_data, ranking, title, COST_TITLE), title, 24)
    for sheet in (writer, comparison, chart_data):
        sheet.finalize_layout()


def _write_five_methods(
    writer: LiveSheetWriter, chart_data: LiveSheetWriter, data: Reference, cases: CellBlock
) -> None:
    writer.write_heading("Models")
    options = writer.write_labeled_value("Options", "form=power", TEXT_FORMAT, "input")
    models = {
        key: writer.write_labeled_value(
            METHODS[key].title, build_live_formula(Call(f"CML_{key}_FIT", data, setting, options))
        )
        for key, setting in METHOD_SETTINGS.items()
    }
    writer.write_spacer()
    writer.write_heading("Estimates from the Data sheet ($M)")
    writer.write_paragraph(
        "The paper's own estimates are on its sheet. They come from other rows, so they are not comparable "
        "with these unless the Data sheet holds its 47 buses.",
        "note",
    )
    untested_case, tested_case = cases.get_row(1, 1), cases.get_row(2, 1)
    rows: list[list[object]] = [
        [
            "Method",
            "Without testing",
            "Its 80% interval: low",
            "Its 80% interval: high",
            "With testing",
            "Held-out typical miss",
        ]
    ]
    for key, model in models.items():
        rows.append(
            [
                METHODS[key].title,
                *sheets.build_estimate_formulas(model, untested_case),
                build_live_formula(Call("CML_PREDICT", model, tested_case)),
                sheets.build_typical_miss_formula(model),
            ]
        )
    results = writer.write_block(rows, [TEXT_FORMAT, *[INTEGER_FORMAT] * 4, "0%"])
    writer.write_spacer()
    title = "Without testing: estimates and 80% intervals from the Data sheet's rows"
    points = [
        [results.get_cell(row_offset, offset) for offset in range(4)] for row_offset in range(1, len(rows))
    ]
    chart = sheets.create_estimates_chart(chart_data, points, title, COST_TITLE)
    writer.add_chart(chart, title, 17)


def _write_paper_sheet(writer: LiveSheetWriter) -> None:
    writer.write_title("The paper as printed", f"{SOURCE} Nothing on this sheet is simulated.")
    writer.write_heading("The new bus and Table 1, in natural logs")
    new_bus = writer.write_block(
        [["", *bus_data.HEADERS], ["New bus", "?", *bus_data.NEW_BUS]], [TEXT_FORMAT, *[GENERAL_FORMAT] * 4]
    )
    writer.write_spacer()
    log_table = _write_printed_table(writer, new_bus)
    writer.write_heading("The same nine buses in their own units")
    rows = [
        [f"Bus {number}", *(_build_exp_formula(log_table.get_cell(number, offset)) for offset in range(1, 5))]
        for number in range(1, 10)
    ]
    rows.append(
        ["New bus", "?", *(_build_exp_formula(new_bus.get_cell(1, offset)) for offset in range(2, 5))]
    )
    buses = writer.write_block([["Bus", *bus_data.HEADERS], *rows], [TEXT_FORMAT, *[DECIMAL_FORMAT] * 4])
    data, x = Reference(buses.get_address(0, 0, 9, 4), buses.rows[:10]), buses.get_row(10, 2)
    writer.write_spacer()

    writer.write_heading("Estimates for the new bus ($M)")
    product = "*".join(
        f"{buses.get_cell(10, column_index).address}^{exponent}"
        for column_index, exponent in enumerate(bus_data.EXPONENTS, 2)
    )
    writer.write_paragraph(
        "The paper's SVR equation is 0.33 * Weight^0.66 * Schedule^0.57 * Life^0.23 * 1.20^Testing.", "note"
    )
    for label, testing in (("Its equation, without testing", 0), ("Its equation, with testing", 1)):
        value = bus_data.evaluate_printed_equation(np.array(buses.rows[10][2:]), testing)
        writer.write_labeled_value(
            label,
            Formula(f"={bus_data.CONSTANT}*{product}*{bus_data.TESTING_FACTOR}^{testing}", value),
            MONEY_FORMAT,
        )
    writer.write_labeled_value(
        "KNN on these nine, k = 7",
        build_live_formula(Call("CML_KNN", data, 7, x, "form=power; scale=no")),
        MONEY_FORMAT,
    )
    writer.write_labeled_value(
        "Log OLS on these nine", build_live_formula(Call("CML_OLS", data, "power", x)), MONEY_FORMAT
    )
    writer.write_spacer()
    writer.write_heading("The paper's five estimates, from all 47 buses ($M)")
    for key, estimate in bus_data.PRINTED_ESTIMATES.items():
        writer.write_labeled_value(METHODS[key].title, estimate, INTEGER_FORMAT)
    writer.write_spacer()
    writer.write_heading("Errata")
    sheets.write_numbered_list(writer, ERRATA)
    writer.finalize_layout()


def _write_printed_table(writer: LiveSheetWriter, new_bus: CellBlock) -> CellBlock:
    header = [
        "Bus",
        *bus_data.HEADERS,
        "Printed distance",
        "Printed rank of 47",
        "Distance, recomputed",
        "Nearest of the nine",
    ]
    distances = [math.dist(bus[1:4], bus_data.NEW_BUS) for bus in bus_data.PRINTED_ROWS]
    origin = CellBlock(writer.name, writer.row_index, 0, [])
    rows = [
        [
            f"Bus {number}",
            *printed,
            Formula(
                f"=SQRT(SUMXMY2({origin.get_address(number, 2, number, 4)},{new_bus.get_row(1, 2).address}))",
                distance,
            ),
            Formula(
                f"=RANK({origin.get_address(number, 7, number, 7)},{origin.get_address(1, 7, 9, 7)},1)",
                sorted(distances).index(distance) + 1,
            ),
        ]
        for number, (printed, distance) in enumerate(zip(bus_data.PRINTED_ROWS, distances, strict=True), 1)
    ]
    table = writer.write_block(
        [header, *rows],
        [TEXT_FORMAT, *[LOG_FORMAT] * 4, DISTANCE_FORMAT, INTEGER_FORMAT, DISTANCE_FORMAT, INTEGER_FORMAT],
    )
    writer.write_spacer()
    return table


def _build_exp_formula(cell: Reference) -> Formula:
    return Formula(f"=EXP({cell.address})", math.exp(cell.value))
