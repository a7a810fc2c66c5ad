"""The Equations sheet: each equation, and the tree, as a native formula on shared input cells."""

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.diagnostics.finding import format_truncated_list
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.fitting.summary import compute_case_corrections
from xlcostml.functions.formula_export import build_native_formula
from xlcostml.models.parametric.formatting import format_equation, get_reported_equation
from xlcostml.tables.table import Cases
from xlcostml.workbooks.charts import truncate_middle
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.data_layout import decode_driver_value
from xlcostml.workbooks.report.sheets.data import build_driver_column
from xlcostml.workbooks.report.sheets.model import MAX_CELL_TEXT_LENGTH
from xlcostml.workbooks.styles import DATE_FORMAT, apply_number_format
from xlcostml.workbooks.text_metrics import measure_column_width
from xlcostml.workbooks.worksheet_writer import CellContent, ColumnSpec, Formula, WorksheetWriter

MAX_VALIDATION_LIST_LENGTH = 255


def write_equations(context: ReportContext) -> None:
    """Write the Equations sheet, if any method has an equation or a tree."""
    fits = [entry.fit for entry in context.analysis.entries if entry.fit]
    fits = [
        fit
        for fit in fits
        if get_reported_equation(fit.model, include_underlying=True) or fit is context.tree_fit
    ]
    if not fits:
        return
    drivers = context.table.columns
    levels = (level for driver in drivers for level in driver.levels)
    widths = (
        measure_column_width((driver.name for driver in drivers), 150, 280),
        measure_column_width(levels, 100, 220),
        100,
        100,
    )
    writer = context.add_sheet("Equations", (*widths, 420))
    missing_equation_note = (
        ""
        if context.fitted_model in fits
        else f" {context.fitted_model.spec.method.key} has no single equation, so it is not here."
    )
    writer.write_title(
        "Live equations",
        "Change a yellow cell and every estimate follows. Each is a native formula at full precision, which "
        f"needs no add-in; the other sheets do not change.{missing_equation_note}",
    )
    # In a comparison, the learning curves have their own drivers.
    for table in dict.fromkeys(fit.table for fit in fits):
        _write_block(context, writer, [fit for fit in fits if fit.table is table])


def _write_block(context: ReportContext, writer: WorksheetWriter, fits: list[ValidatedModel]) -> None:
    """Write input cells for the drivers that `fits` share, and the formula of each."""
    case = fits[0].select_own_cases(context.get_featured_cases(1))
    imputed_note = ", with each blank imputed" * bool(np.isnan(case.drivers.values).any())
    noun = "units" if fits[0].spec.method.reads_lots else "drivers"
    writer.write_heading(f"Inputs: the {noun} of {case.names[0]}{imputed_note}")
    # A native formula needs a value for each blank.
    case = Cases(case.names, fits[0].training_set.imputer.fill_blanks(case.drivers))
    references = _write_inputs(writer, fits[0], case)
    writer.write_spacer()
    writer.write_heading(f"Estimates of {context.table.cost_name}")
    writer.write_table(
        [
            ColumnSpec("Method"),
            *context.build_cost_columns("Estimate"),
            ColumnSpec("Equation, rounded for reading", span=3),
        ],
        (_build_equation_row(fit, case, references) for fit in fits),
        {index: "highlight" for index, fit in enumerate(fits) if fit is context.fitted_model},
    )
    writer.write_spacer()


def _write_inputs(writer: WorksheetWriter, fit: ValidatedModel, case: Cases) -> list[str]:
    """Write an input cell for each driver, and return their addresses."""
    table, references = fit.table, []
    writer.write_table(
        [ColumnSpec("Driver"), ColumnSpec("Value", "General"), ColumnSpec("In the history", span=3)], ()
    )
    for column_index, (driver, value) in enumerate(zip(table.columns, case.drivers.values[0], strict=True)):
        number_format = build_driver_column(table, column_index).number_format
        history_values = fit.training_set.drivers.values[:, column_index]
        observed_values = format_truncated_list(driver.levels, 20)
        if number_format:
            limits = history_values.min(), history_values.max()
            observed_values = " to ".join(apply_number_format(limit, number_format) for limit in limits)
        row_index = writer.row_index
        writer.write_row(
            [ColumnSpec(), ColumnSpec(), ColumnSpec(span=3)], [driver.name, None, observed_values], "cell"
        )
        writer.write_cell(
            row_index,
            1,
            decode_driver_value(driver, value),
            ColumnSpec("", DATE_FORMAT if number_format == DATE_FORMAT else "General"),
            "input",
        )
        references.append(f"$B${row_index + 1}")
        choices = ",".join(driver.levels)
        is_valid_list = choices.count(",") == len(driver.levels) - 1 and '"' not in choices
        if is_valid_list and len(choices) <= MAX_VALIDATION_LIST_LENGTH:
            writer.sheet.data_validation(
                row_index, 1, row_index, 1, {"validate": "list", "source": list(driver.levels)}
            )
    return references


def _build_equation_row(fit: ValidatedModel, cases: Cases, references: list[str]) -> list[CellContent]:
    key, equation = fit.spec.method.key, get_reported_equation(fit.model, include_underlying=True)
    [estimate] = fit.predict(cases)
    if fit.spec.method.has_underlying_equation:
        key = f"{key}, equation part"
        estimate = next((value for _, value, _ in compute_case_corrections(fit, cases)), estimate)
    try:
        formula = build_native_formula(fit, references)
    except CellError as error:
        return [key, error, error.reason]
    text = format_equation(equation, fit.table.cost_name) if equation else "The rules on the Tree sheet"
    return [
        key,
        Formula(formula, estimate),
        truncate_middle(text, MAX_CELL_TEXT_LENGTH),
    ]
