"""The report renderer for the ribbon, Calc and the command line. A report needs no add-in."""

from xlcostml.fitting.fitted_model import FittedModel
from xlcostml.fitting.published import PublishedFit
from xlcostml.functions.dispatch import suppress_numeric_warnings
from xlcostml.models.parallel import limit_blas_threads
from xlcostml.workbooks.analysis import Analysis
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.sheets import (
    accuracy,
    audit,
    cases,
    cer,
    checks,
    data,
    equations,
    explanation,
    learning,
    model,
    ranking,
    residuals,
    summary,
    tree,
)
from xlcostml.workbooks.report.workbook import ReportWorkbook


def _write_cer(context: ReportContext) -> None:
    analysis = context.analysis
    # A learning curve has its own checks, which do not describe another method's equation.
    findings = None if context.learning_fits else analysis.findings
    cer.write_fitted_cer(
        context,
        context.cer_fit,
        analysis.source_location,
        analysis.comparison,
        analysis.normalization,
        findings,
    )


SHEET_WRITERS = (
    summary.write_summary,
    cases.write_estimates,
    _write_cer,
    learning.write_learning_curves,
    explanation.write_explanation,
    cases.write_s_curve,
    cases.write_nearest,
    ranking.write_ranking,
    model.write_model,
    accuracy.write_accuracy,
    accuracy.write_train_and_test,
    residuals.write_residuals,
    model.write_importance,
    tree.write_tree,
    equations.write_equations,
    checks.write_checks,
    checks.write_exclusions,
    data.write_normalization,
    data.write_data,
    audit.write_audit,
)


def render_report(analysis: Analysis, source_id: str = "") -> bytes:
    """Return the report on `analysis` as the content of an .xlsx file, signed with `source_id`."""
    with suppress_numeric_warnings(), limit_blas_threads():
        context = ReportContext(analysis, source_id)
        for write_sheet in SHEET_WRITERS:
            write_sheet(context)
        return context.to_bytes()


def render_cer_sheet(fitted_model: FittedModel, source_location: str = "") -> bytes:
    """Return an .xlsx file with the CER sheet of a model cell, whose data is at `source_location`."""
    with suppress_numeric_warnings(), limit_blas_threads():
        report = ReportWorkbook(f"CER for {fitted_model.fit.table.cost_name}")
        if isinstance(fitted_model.fit, PublishedFit):
            cer.write_published_cer(report, fitted_model.fit)
        else:
            cer.write_fitted_cer(report, fitted_model.fit, source_location)
        return report.to_bytes()
