"""The template for Roye, Jardine and Smart's software sustainment slides: their table, printed and live."""

from xlcostml.functions.formulas import Call, Reference
from xlcostml.workbooks.charts import Axis, Series, create_scatter_chart
from xlcostml.workbooks.live.blocks import CellBlock, build_live_formula
from xlcostml.workbooks.live.writer import (
    DECIMAL_FORMAT,
    GENERAL_FORMAT,
    INTEGER_FORMAT,
    SHARE_FORMAT,
    TEXT_FORMAT,
    LiveSheetWriter,
    LiveWorkbookWriter,
)
from xlcostml.workbooks.templates import sheets, sustainment_data

SOURCE = (
    "Roye, Jardine and Smart, Linear Regression: How to Make What's Old New Again (ICEAA 2022). "
    "SC is software changes."
)
NOTICE = (
    "records are simulated, since the slides print none. Paste the real table over the Data sheet, with "
    "train or test beside each record, and everything recalculates."
)
CONSTRUCTION_NOTE = (
    "By construction: least squares on the 221 training rows has the slides' equation, adjusted R2 and RMSE, "
    "and their test RMSE on the other 95. Any other agreement was not built in."
)
ERRATA = (
    "One test RMSE, 48,089, stands with an adjusted R2 of both 75% and 36%, which cannot both hold.",
    "The ridge, lasso and elastic net equations equal least squares, so the penalty was close to zero.",
    "Gradient descent had not converged. Stopped early on unscaled drivers, it leaves the constant and the "
    "slope of Duration far short, as it does here. Run to the end, it is least squares.",
)
COLUMNS = ["Training adjusted R2", "Training RMSE", "Test adjusted R2", "Test RMSE", "Equation"]
FORMATS = [TEXT_FORMAT, SHARE_FORMAT, INTEGER_FORMAT, SHARE_FORMAT, INTEGER_FORMAT, TEXT_FORMAT]
# The slides' methods are linear, whatever form a short formula would choose.
LINEAR_OPTIONS = "form=linear"
CASE = (("Release", "SC", "Duration"), ("Hypothetical release", 400, 24))
EARLY_STOP_OPTIONS = "scale=no; steps=100"
PENALTIES = {
    "RIDGE": ((0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100),),
    "LASSO": ((100, 300, 1_000, 3_000, 6_000, 10_000, 15_000, 20_000, 30_000, 60_000, 100_000),),
}
STEP_COUNTS = ((1, 3, 10, 30, 100, 1_000, 10_000, 100_000, 1_000_000),)


def write_template(workbook: LiveWorkbookWriter) -> None:
    """Write the template's sheets to `workbook`."""
    results = LiveSheetWriter(workbook, "Five methods", [220, *[84] * 4, 390], is_landscape=True)
    comparison = LiveSheetWriter(
        workbook, "Comparison", [44, 124, 104, *[72] * 9, 64, 360], is_landscape=True
    )
    paths = LiveSheetWriter(workbook, "Penalty paths", [160] * 6)
    descent = LiveSheetWriter(workbook, "Gradient descent", [240, 220, 220, 220])
    estimate = LiveSheetWriter(workbook, "Estimate", [240, *[120] * 4])
    table = sheets.write_input_sheet(
        workbook,
        "Data",
        sustainment_data.simulate_sustainment_table(),
        [TEXT_FORMAT, *[INTEGER_FORMAT] * 3, TEXT_FORMAT],
    )
    data = table.get_entire_columns(0, 4)
    titles = {
        results: "The slides' table, as printed and live",
        comparison: "The formulas behind the live table",
        paths: "How a penalty shrinks the slopes",
        descent: "Gradient descent, stopped early and converged",
        estimate: "What will the next release take?",
    }
    for writer, title in titles.items():
        writer.write_title(title, f"{SOURCE} {sheets.ADD_IN_NOTE}" if writer is results else "")
        sheets.SyntheticDataNotice("Simulated", NOTICE, CONSTRUCTION_NOTE).write(writer, table)

    results.write_heading("As printed")
    results.write_block([["Method", *COLUMNS], *sustainment_data.PRINTED_ROWS], FORMATS)
    results.write_spacer()
    results.write_heading("Live, on the Data sheet")
    split = f"{LINEAR_OPTIONS}; test=Set; rank=rmse"
    options = results.write_labeled_value("Options", split, TEXT_FORMAT, "input")
    early_options = results.write_labeled_value(
        "Options for the early stop", f"{split}; {EARLY_STOP_OPTIONS}", TEXT_FORMAT, "input"
    )
    results.write_spacer()
    converged = _write_ranking(
        comparison,
        "Penalties tuned, and gradient descent converged",
        data,
        "OLS, RIDGE, LASSO, ENET, GD",
        options,
    )
    stopped = _write_ranking(comparison, "Gradient descent stopped early", data, "GD", early_options)
    sources = {
        "Linear regression": (converged, "OLS"),
        "Ridge": (converged, "RIDGE"),
        "Lasso": (converged, "LASSO"),
        "Elastic net": (converged, "ENET"),
        "Gradient descent, stopped early": (stopped, "GD"),
        "Gradient descent, converged": (converged, "GD"),
    }
    rows = [
        [name, *(block.build_lookup(key, "Method", title) for title in COLUMNS)]
        for name, (block, key) in sources.items()
    ]
    results.write_block([["Method", *COLUMNS], *rows], FORMATS)
    results.write_spacer()
    results.write_heading("Errata")
    sheets.write_numbered_list(results, ERRATA)

    # The curves use every record, so they leave out the column that marks the split.
    _write_penalty_paths(paths, table.get_entire_columns(0, 3))
    _write_gradient_descent(descent, table.get_entire_columns(0, 3))
    _write_estimate(estimate, table.get_entire_columns(0, 3))
    for writer in titles:
        writer.finalize_layout()


def _write_estimate(writer: LiveSheetWriter, data: Reference) -> None:
    """Write an editable case, and its estimate by the slides' method and by AUTO."""
    writer.write_heading("The case")
    case = writer.write_block(CASE, [TEXT_FORMAT, INTEGER_FORMAT, INTEGER_FORMAT], "input").get_columns(1, 2)
    writer.write_spacer()
    writer.write_heading("Models, on every record")
    models = {
        label: writer.write_labeled_value(label, build_live_formula(fit))
        for label, fit in (
            ("Linear regression", Call("CML_OLS_FIT", data, "linear")),
            ("AUTO", Call("CML_AUTO_FIT", data)),
        )
    }
    writer.write_spacer()
    writer.write_heading("Estimate (hours)")
    rows = [
        [label, *sheets.build_estimate_formulas(model, case), sheets.build_typical_miss_formula(model)]
        for label, model in models.items()
    ]
    writer.write_block(
        [["Method", *sheets.ESTIMATE_HEADERS, "Held-out typical miss"], *rows],
        [TEXT_FORMAT, *[INTEGER_FORMAT] * 3, SHARE_FORMAT],
    )
    writer.write_spacer()
    writer.write_paragraph(
        "Linear regression assumes the same scatter in hours for every size, so its interval is too wide "
        "for a small release and too narrow for a large one if errors grow with size, as simulated here.",
        "note",
    )


def _write_ranking(
    writer: LiveSheetWriter, heading: str, data: Reference, methods: str, options: Reference
) -> CellBlock:
    writer.write_heading(heading)
    formats = [
        INTEGER_FORMAT,
        TEXT_FORMAT,
        TEXT_FORMAT,
        *FORMATS[1:5],
        *[SHARE_FORMAT] * 5,
        TEXT_FORMAT,
        TEXT_FORMAT,
    ]
    ranking = writer.write_spill(Call("CML_COMPARE", data, None, methods, options), formats)
    writer.write_spacer()
    return ranking


def _write_penalty_paths(writer: LiveSheetWriter, data: Reference) -> None:
    for key, penalties in PENALTIES.items():
        writer.write_heading(f"{key.capitalize()}, on every record")
        path = writer.write_spill(
            Call("CML_TUNE", data, key, penalties, LINEAR_OPTIONS),
            [GENERAL_FORMAT, INTEGER_FORMAT, GENERAL_FORMAT, INTEGER_FORMAT, DECIMAL_FORMAT, DECIMAL_FORMAT],
        )
        writer.write_spacer()
        slopes = [
            Series(path.rows[0][offset], path.get_chart_range(0), path.get_chart_range(offset), is_line=True)
            for offset in (4, 5)
        ]
        title = f"{key.capitalize()}: slopes by penalty"
        axes = Axis.from_values("Penalty", penalties[0]), Axis("Hours for one more", INTEGER_FORMAT)
        writer.add_chart(create_scatter_chart(writer.workbook, title, *axes, slopes), title, 14)


def _write_gradient_descent(writer: LiveSheetWriter, data: Reference) -> None:
    writer.write_heading("Equations, on every record")
    for label, options in (("After 100 steps, unscaled", EARLY_STOP_OPTIONS), ("Converged", None)):
        writer.write_labeled_value(
            label, build_live_formula(Call("CML_EQUATION", Call("CML_GD_FIT", data, None, options)))
        )
    writer.write_labeled_value(
        "Least squares", build_live_formula(Call("CML_EQUATION", Call("CML_OLS_FIT", data)))
    )
    writer.write_spacer()
    curves = []
    for name, options in (("Unscaled drivers", "scale=no"), ("Standardised drivers", None)):
        writer.write_heading(name)
        loss = writer.write_spill(
            Call("CML_TUNE", data, "GD", STEP_COUNTS, options),
            [INTEGER_FORMAT, INTEGER_FORMAT, GENERAL_FORMAT],
        )
        curves.append(Series(name, loss.get_chart_range(0), loss.get_chart_range(1), is_line=True))
        writer.write_spacer()
    title = "Standardising saves almost all the steps"
    axes = (
        Axis.from_values("Steps", STEP_COUNTS[0]),
        Axis("Training loss (millions of squared hours)", "#,##0,,"),
    )
    writer.add_chart(create_scatter_chart(writer.workbook, title, *axes, curves), title, 15)
