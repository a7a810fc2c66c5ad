"""The template for text search, keywords, clustering and overrun probability, on synthetic programs."""

from xlcostml.functions.formulas import Call, Reference
from xlcostml.workbooks.charts import Axis, create_bar_chart
from xlcostml.workbooks.live.blocks import CellBlock, build_live_formula
from xlcostml.workbooks.live.writer import (
    DECIMAL_FORMAT,
    INTEGER_FORMAT,
    SHARE_FORMAT,
    TEXT_FORMAT,
    LiveSheetWriter,
    LiveWorkbookWriter,
)
from xlcostml.workbooks.templates import sheets
from xlcostml.workbooks.templates.analogies_data import simulate_analogies_table
from xlcostml.workbooks.worksheet_writer import ColumnSpec

NOTICE = "programs on the Data sheet are made up, descriptions included. Paste your own over them."
CONSTRUCTION_NOTE = (
    'By construction: there are three families, "cryogenic" adds 80% to the cost, "heritage" takes 40% off, '
    "and heavier programs overrun more often."
)
CASE: list[list[str | float]] = [
    ["Weight", "Life", "Orbit", "Description"],
    [1000, 60, "HEO", "Cryogenically cooled SAR, with folding antennas"],
]


def write_template(workbook: LiveWorkbookWriter) -> None:
    """Write the template's sheets to `workbook`."""
    similar = LiveSheetWriter(workbook, "Similar", [190, 90, 250, 300])
    keywords = LiveSheetWriter(workbook, "Keywords", [240, 160, 160, 160])
    families = LiveSheetWriter(workbook, "Families", [110] * 7)
    overruns = LiveSheetWriter(workbook, "Overruns", [240, 160, 160, 160])
    table = sheets.write_input_sheet(
        workbook,
        "Data",
        simulate_analogies_table(),
        [TEXT_FORMAT, INTEGER_FORMAT, INTEGER_FORMAT, TEXT_FORMAT, DECIMAL_FORMAT, TEXT_FORMAT, TEXT_FORMAT],
        _write_family_column,
    )
    titles = {
        similar: "Which past programs read like this one?",
        keywords: "Which words go with cost?",
        families: "Which families of programs are there?",
        overruns: "How likely is an overrun?",
    }
    for writer, title in titles.items():
        writer.write_title(title, sheets.ADD_IN_NOTE if writer is similar else "")
        sheets.SyntheticDataNotice("Made-up", NOTICE, CONSTRUCTION_NOTE).write(
            writer, table, name_column_index=5
        )

    similar.write_heading("The new program")
    case = similar.write_block(CASE, [INTEGER_FORMAT, INTEGER_FORMAT, TEXT_FORMAT, TEXT_FORMAT], "input")
    similar.write_spacer()
    _write_similar(similar, table.get_entire_columns(1, 6), case)
    _write_keywords(keywords, table, case.reference)
    _write_families(families, table.get_entire_columns(1, 5))
    _write_overruns(overruns, table.get_entire_columns(0, 3), case.reference)
    for writer in titles:
        writer.finalize_layout()


def _write_similar(writer: LiveSheetWriter, data: Reference, case: CellBlock) -> None:
    writer.write_heading("The best matches")
    matches = writer.write_spill(
        Call("CML_SIMILAR", data, case.get_cell(1, 3), 8),
        [TEXT_FORMAT, SHARE_FORMAT, TEXT_FORMAT, DECIMAL_FORMAT],
    )
    writer.write_spacer()
    title = "What the best matches cost"
    writer.add_chart(
        create_bar_chart(
            writer.workbook,
            title,
            matches.get_chart_range(0),
            matches.get_chart_range(3),
            "Program",
            Axis("Cost", INTEGER_FORMAT),
        ),
        title,
        15,
    )


def _write_keywords(writer: LiveSheetWriter, table: CellBlock, case: Reference) -> None:
    data = table.get_entire_columns(1, 6)
    writer.write_heading("The new program's estimate, without and with its description")
    rows: list[list[object]] = [["Least squares in logs on", "Estimate", "Held-out typical miss"]]
    for label, model in (
        ("The drivers", Call("CML_OLS_FIT", table.get_entire_columns(1, 5), "power")),
        ("The drivers and the description", Call("CML_OLS_FIT", data, "power", "text=Description")),
    ):
        rows.append(
            [
                label,
                build_live_formula(Call("CML_PREDICT", model, case)),
                build_live_formula(Call("CML_SCORE", model, "Typical miss")),
            ]
        )
    writer.write_block(rows, [TEXT_FORMAT, DECIMAL_FORMAT, SHARE_FORMAT])
    writer.write_spacer()
    writer.write_heading("Words that matter once weight, life and orbit are accounted for")
    writer.write_unbounded_spill(Call("CML_KEYWORDS", data), [TEXT_FORMAT, "+0%;-0%", INTEGER_FORMAT])


def _write_families(writer: LiveSheetWriter, data: Reference) -> None:
    writer.write_heading("Each family; the Data sheet shows every program's")
    writer.write_unbounded_spill(
        Call("CML_CLUSTER", data, None, "show=profile"),
        [INTEGER_FORMAT, INTEGER_FORMAT, DECIMAL_FORMAT, INTEGER_FORMAT, INTEGER_FORMAT, TEXT_FORMAT],
    )


def _write_family_column(writer: LiveSheetWriter, table: CellBlock) -> None:
    column_index = len(table.rows[0]) + 1
    writer.sheet.write_string(0, column_index, "Family", writer.workbook.get_format("header", align="right"))
    call = Call("CML_CLUSTER", table.get_entire_columns(1, 5))
    labels = writer.write_array(1, column_index, call, [INTEGER_FORMAT])
    writer.write_size_notice(0, column_index + 1, ColumnSpec(), call, labels)


def _write_overruns(writer: LiveSheetWriter, data: Reference, case: Reference) -> None:
    outcome = writer.write_labeled_value("The outcome in the first column", "yes", TEXT_FORMAT, "input")
    writer.write_spacer()
    for method, title in (
        ("logistic", "Penalised logistic regression"),
        ("knn", "Nearest neighbours"),
        ("forest", "Random forest"),
    ):
        writer.write_heading(title)
        writer.write_labeled_value(
            "Chance for the new program",
            build_live_formula(Call("CML_CLASSIFY", data, outcome, case, f"method={method}")),
            SHARE_FORMAT,
            "highlight",
        )
        writer.write_spill(
            Call("CML_CLASSIFY", data, outcome, None, f"method={method}; show=score"), [TEXT_FORMAT, "0.000"]
        )
        writer.write_spacer()
    writer.write_paragraph(
        "A lower Brier score is better. An AUC of 0.5 is a coin toss, and 1 is perfect.", "note"
    )
