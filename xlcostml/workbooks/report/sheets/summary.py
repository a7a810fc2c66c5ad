"""The Summary sheet: one printed page that leads with the answer."""

from dataclasses import replace

import numpy as np

from xlcostml.workbooks.charts import truncate_middle
from xlcostml.workbooks.report import answers, narrative
from xlcostml.workbooks.report.case_statistics import BUDGET_PROBABILITY, compute_case_statistics
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.sheets.driver_chart import add_driver_chart
from xlcostml.workbooks.report.sheets.learning import add_learning_chart
from xlcostml.workbooks.report.sheets.model import write_scores_table
from xlcostml.workbooks.report.sheets.ranking import write_short_ranking
from xlcostml.workbooks.styles import PERCENT_FORMAT
from xlcostml.workbooks.worksheet_writer import ColumnSpec, WorksheetWriter

MAX_SUMMARY_CASES, MAX_SUMMARY_CAUTIONS, MAX_DATA_NOTES = 5, 5, 4
MAX_NOTE_LENGTH = 450
COLUMN_WIDTHS = (44, 76, 76, 64, 84, 110, 110, 100, 100, 100)


def write_summary(context: ReportContext) -> None:
    """Write the Summary sheet."""
    analysis, writer = context.analysis, context.add_sheet("Summary", COLUMN_WIDTHS)
    writer.is_single_page = True
    basis_note = f" {analysis.normalization.describe()}" if analysis.normalization else ""
    writer.write_title(
        f"Estimate of {context.table.cost_name}", narrative.describe_training_data(analysis) + basis_note
    )
    answer, recommendation = answers.format_answer(analysis), answers.format_recommendation(analysis)
    if answer or not analysis.estimates:
        writer.write_paragraph(answer or recommendation, "callout")
        writer.write_spacer(6)
    if analysis.estimates:
        _write_estimates(context, writer)
        writer.write_spacer(6)
        writer.write_paragraph(recommendation)
    else:
        writer.write_paragraph(narrative.NO_CASE_NOTE, "note")
    writer.write_spacer(6)
    _write_equation(context, writer)
    _write_cautions(context, writer)
    if context.cer_fit in context.learning_fits:
        add_learning_chart(context, writer, context.cer_fit)
    else:
        add_driver_chart(context, writer)
    if analysis.comparison:
        write_short_ranking(context, writer, analysis.comparison)
    else:
        writer.write_heading("Accuracy")
        write_scores_table(context, writer, label_span=4)
    _write_data_notes(context, writer)


def _write_estimates(context: ReportContext, writer: WorksheetWriter) -> None:
    analysis = context.analysis
    estimates = analysis.estimates[:MAX_SUMMARY_CASES]
    statistics = [
        compute_case_statistics(context.fitted_model, analysis.cases.take(np.array([index])))
        for index in range(len(estimates))
    ]
    medians = {figures.is_median for figures in statistics if np.isfinite(figures.mean)}
    estimate_column, *cost_columns = context.build_cost_columns(
        "Estimate (median)" if medians == {True} else "Estimate",
        *("Mean", f"{BUDGET_PROBABILITY:.0%} value", "Low (10%)", "High (90%)"),
    )
    writer.write_table(
        [
            ColumnSpec("Case", span=3),
            replace(estimate_column, span=2),
            *cost_columns,
            ColumnSpec("CV", PERCENT_FORMAT),
        ],
        (
            (case.name, case.cost, figures.mean, figures.budget, case.low, case.high, figures.cv)
            for case, figures in zip(estimates, statistics, strict=True)
        ),
        {0: "highlight"} if len(estimates) == 1 else None,
    )
    if any(figures.has_heavy_tail for figures in statistics):
        writer.write_paragraph(
            "Rare, very large overruns raise the mean and the CV well above what the 80% interval implies. "
            "The percentiles are the steadier guide.",
            "note",
        )
    if len(analysis.estimates) > MAX_SUMMARY_CASES:
        writer.write_link(
            f"The Estimates sheet has all {len(analysis.estimates):,} cases.",
            "Estimates",
        )


def _write_equation(context: ReportContext, writer: WorksheetWriter) -> None:
    if equation := answers.format_equation_line(context.cer_fit):
        writer.write_heading("Best plain equation" if context.analysis.comparison else "Equation")
        writer.write_paragraph(equation, "highlight")
        for paragraph in answers.describe_best_equation(context.analysis)[:1]:
            writer.write_paragraph(paragraph)
        writer.write_spacer(6)


def _write_cautions(context: ReportContext, writer: WorksheetWriter) -> None:
    cautions = narrative.select_summary_cautions(context.analysis, context.cer_fit)
    # Only a cost in the wrong unit precedes this, since that explains every other caution.
    start_index = int(bool(context.table.cost_unit_caution))
    cautions[start_index:start_index] = answers.describe_disagreement(context.analysis)
    writer.write_heading("Cautions")
    if not cautions:
        writer.write_paragraph("The checks found nothing that bears on this model.", "note")
    texts = (truncate_middle(text, MAX_NOTE_LENGTH) for text in cautions[:MAX_SUMMARY_CAUTIONS])
    writer.write_bullets(texts, "caution")
    if len(cautions) > MAX_SUMMARY_CAUTIONS:
        writer.write_link(f"The Checks sheet has {len(cautions) - MAX_SUMMARY_CAUTIONS:,} more.", "Checks")
    writer.write_spacer()


def _write_data_notes(context: ReportContext, writer: WorksheetWriter) -> None:
    """Write what was left out and how the rows were used, with a link to the full list."""
    exclusions = [f"Left out: {line}" for line in narrative.describe_exclusions(context.table)]
    if not (notes := [*exclusions, *narrative.describe_row_treatment(context.analysis)]):
        return
    writer.write_spacer(6)
    writer.write_heading("How the data was used")
    writer.write_bullets(truncate_middle(note, MAX_NOTE_LENGTH) for note in notes[:MAX_DATA_NOTES])
    if exclusions:
        writer.write_link("The Left out sheet lists each row and column that was not used.", "Left out")
    if len(notes) > max(MAX_DATA_NOTES, len(exclusions)):
        writer.write_link("The Checks sheet has the rest of how the table was read.", "Checks")
