"""The Audit sheet: the report's provenance, and the CML_ formula that reproduces each result."""

from collections.abc import Iterator

from xlsxwriter.utility import xl_range_abs

from xlcostml.errors import CellError
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.fitting.fingerprints import compute_table_fingerprint
from xlcostml.fitting.options import TABLE_OPTIONS, VALIDATION_OPTIONS, Options, format_options
from xlcostml.fitting.ranking import format_settings
from xlcostml.functions.formulas import Call, Reference
from xlcostml.version import __version__
from xlcostml.workbooks.analysis import select_check_options
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.data_layout import DataSheetLayout
from xlcostml.workbooks.report.sheets.cases import MAX_CURVES, PROBABILITIES
from xlcostml.workbooks.worksheet_writer import ColumnSpec


def write_audit(context: ReportContext) -> None:
    """Write the Audit sheet."""
    analysis, table, writer = context.analysis, context.table, context.add_sheet("Audit", (220, 660))
    writer.write_title("Audit")
    try:
        validation = context.fitted_model.context.folds.description
    except CellError as error:
        validation = f"None. {error.reason}"
    properties = {
        "Source": analysis.source_location or "Cells given by the caller",
        "Fingerprint of the table as read": compute_table_fingerprint(table),
        "Cost column": table.cost_name,
        "Rows": f"{len(table.cost):,} past programs and {len(table.case_indexes):,} to estimate",
        **({"Normalization": analysis.normalization.describe()} if analysis.normalization else {}),
        "Settings given": format_options(analysis.options) or "None",
        "Validation": validation,
        "Seed": str(context.fitted_model.context.options.seed),
        "Version": f"xlcostml {__version__}",
    }
    writer.write_table([ColumnSpec(), ColumnSpec()], properties.items())
    writer.write_spacer()
    fits = [entry.fit for entry in analysis.entries if entry.fit and entry.fit.model.settings_]
    if fits:
        writer.write_heading("Settings in force, given or chosen")
        writer.write_table(
            [ColumnSpec(), ColumnSpec()], ((fit.spec.method.key, format_settings(fit)) for fit in fits)
        )
        writer.write_spacer()
    writer.write_heading("To reproduce each result")
    writer.write_paragraph(
        "These formulas are text, so that this workbook opens anywhere. With the add-in loaded, copy one "
        "from the formula bar into an empty sheet of this workbook. Each reads the Data sheet.",
        "note",
    )
    table_options, round_trips = context.data_sheet_options
    if not round_trips:
        writer.write_paragraph(
            "A formula reads the Data sheet differently from the source, so its results may differ. "
            "CML_CHECK shows how; point the formulas at the source to match this report.",
            "caution",
        )
    calls = _generate_audit_calls(context, context.layout, table_options)
    writer.write_table(
        [ColumnSpec("Result"), ColumnSpec("Formula")], ((name, call.formula) for name, call in calls)
    )


def _generate_audit_calls(
    context: ReportContext, layout: DataSheetLayout, table_options: Options
) -> Iterator[tuple[str, Call]]:
    """Yield the name of each result, and the formula that reproduces it from the Data sheet."""
    analysis, table, last_column_index = context.analysis, context.table, len(layout.cells[0]) - 1
    data = _build_data_reference(0, 0, len(layout.row_indexes), last_column_index)
    cases = _build_data_reference(0, 0, layout.case_count, last_column_index) if layout.case_count else None
    shared_options = {
        name: value for name, value in analysis.options.items() if name in VALIDATION_OPTIONS
    } | table_options

    def get_driver_reference(row_index: int) -> Reference:
        sheet_row_index = 1 + layout.row_indexes.index(row_index)
        indexes = range(2, 2 + len(table.columns) + bool(table.text_name))
        if is_curve:
            # A curve takes its first and last unit, which need not be adjacent in a comparison's table.
            indexes_by_name = [
                layout.cells[0].index(driver.name) for driver in context.fitted_model.table.columns
            ]
            indexes = range(indexes_by_name[0], indexes_by_name[0] + len(indexes_by_name))
            if list(indexes) != indexes_by_name:
                return _build_data_reference(0, 0, sheet_row_index, last_column_index)
        return _build_data_reference(sheet_row_index, indexes[0], sheet_row_index, indexes[-1])

    def build_fit_call(fit: ValidatedModel) -> Call:
        options = shared_options | dict(fit.spec.parameters)
        if fit.spec.method.reads_lots:
            options = {
                name: value for name, value in options.items() if name not in ("drivers", "categories")
            }
        return Call("CML_FIT", data, fit.spec.method.key, format_options(options))

    model_call, is_curve = build_fit_call(context.fitted_model), context.fitted_model in context.learning_fits
    if analysis.comparison:
        comparison_options = {
            name: value for name, value in analysis.options.items() if name not in TABLE_OPTIONS
        }
        methods = ", ".join(method.key for method in analysis.methods) or None
        yield (
            "Ranking",
            Call("CML_COMPARE", data, cases, methods, format_options(comparison_options | shared_options)),
        )
    if cases:
        yield "Estimates", Call("CML_PREDICT", model_call, cases)
        yield "80% prediction intervals", Call("CML_INTERVAL", model_call, cases, 0.8)
    yield "Model", Call("CML_SUMMARY", model_call)
    yield "Accuracy", Call("CML_SCORE", model_call)
    yield "Residuals", Call("CML_RESIDUALS", model_call)
    if table.columns or table.text_name:
        probabilities = [[probability] for probability in PROBABILITIES]
        for name, row_index in zip(
            context.get_featured_cases(MAX_CURVES).names, context.featured_row_indexes, strict=False
        ):
            title, x = "S-curve", get_driver_reference(row_index)
            if context.estimated_case_indexes and layout.role_headers.keys() & {"weights", "time"}:
                # Only under the header row does a case carry its weight and time.
                title = "S-curve, last column"
                x = _build_data_reference(0, 0, 1 + layout.row_indexes.index(row_index), last_column_index)
            yield f"{title}: {name}", Call("CML_PERCENTILE", model_call, x, probabilities)
        yield "Importance", Call("CML_IMPORTANCE", model_call)
        name, row_index = context.get_featured_cases(1).names[0], context.featured_row_indexes[0]
        yield f"Explanation: {name}", Call("CML_EXPLAIN", model_call, get_driver_reference(row_index))
        if not is_curve:
            yield f"Nearest: {name}", Call("CML_NEIGHBORS", model_call, get_driver_reference(row_index))
    check_options = shared_options | select_check_options(
        context.fitted_model, analysis.options, analysis.comparison
    )
    if not is_curve:
        yield "Checks", Call("CML_CHECK", data, None, format_options(check_options))
    for fit in (entry.fit for entry in analysis.entries if entry.fit):
        if fit is context.tree_fit:
            yield "Tree", Call("CML_RULES", build_fit_call(fit))
        elif fit.model.equation_ or fit.spec.method.has_underlying_equation:
            yield f"Equation: {fit.spec.method.key}", Call("CML_COEF", build_fit_call(fit))


def _build_data_reference(top: int, left: int, bottom: int, right: int) -> Reference:
    return Reference(f"Data!{xl_range_abs(top, left, bottom, right)}", None)
