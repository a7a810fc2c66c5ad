"""The Ranking sheet, and the short ranking on the Summary sheet."""

from collections.abc import Sequence
from dataclasses import replace

from xlcostml.evaluation.comparison import ComparisonEntry
from xlcostml.evaluation.metrics import format_metric_name
from xlcostml.evaluation.recommendation import Comparison
from xlcostml.fitting.ranking import HELD_OUT_METRICS, get_verdict
from xlcostml.workbooks.report import narrative
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.sheets.estimate_charts import add_error_chart, add_method_chart
from xlcostml.workbooks.report.sheets.model import build_metric_column
from xlcostml.workbooks.worksheet_writer import CellContent, ColumnSpec, WorksheetWriter

TOP_METHOD_COUNT = 5


def write_ranking(context: ReportContext) -> None:
    """Write the Ranking sheet of a comparison: every distinct model with all its metrics, and a chart."""
    if (comparison := context.analysis.comparison) is None:
        return
    metrics = narrative.select_metrics(comparison, HELD_OUT_METRICS)
    metric_columns = [build_metric_column(context, name) for name in metrics]
    training_label = "All-rows" if comparison.context.folds.is_test_split else "Training"
    training_title = f"{training_label} {format_metric_name(comparison.metric)}"
    columns = [ColumnSpec("Rank", "0"), *map(ColumnSpec, ("Method", "Verdict", "What it is", "Form"))]
    columns += [*metric_columns, replace(metric_columns[0], title=training_title)]
    if context.estimated_case_indexes:
        columns += context.build_cost_columns("Estimate", "Low", "High")
    writer = context.add_sheet("Ranking", [42, 138, 130, 170, 80, *[58] * (len(columns) - 5)])
    writer.write_title(
        "Ranking", f"{_describe_ranking(context, comparison)} Methods that give the same model share a row."
    )
    entries, rows = narrative.merge_identical_entries(comparison.entries), []
    for keys, entry in entries:
        row: list[CellContent] = [entry.rank, keys, get_verdict(entry)]
        if (fit := entry.fit) is None:
            row.append(entry.failure.reason if entry.failure else "")
        else:
            row += [narrative.describe_entry(fit), fit.model.design_.form.value]
            row += [getattr(fit.held_out.scores, name) for name in metrics]
            row += [getattr(fit.training_scores, comparison.metric), *_get_case_values(context, entry)]
        rows.append(row)
    writer.write_table(columns, rows, _build_row_styles(entries))
    writer.write_paragraph(narrative.METRICS_NOTE, "note")
    writer.write_spacer()
    if context.estimated_case_indexes:
        add_method_chart(context, writer)
    else:
        add_error_chart(context, writer, comparison)


def write_short_ranking(context: ReportContext, writer: WorksheetWriter, comparison: Comparison) -> None:
    """Write the top methods, the two answers and the baselines of `comparison`, in ten sheet columns."""
    baselines = {
        entry.identical_to or entry.spec.method
        for entry in comparison.entries
        if entry.spec.method.is_baseline
    }
    ranked = [pair for pair in narrative.merge_identical_entries(comparison.entries) if pair[1].fit]
    entries = [
        (keys, entry)
        for index, (keys, entry) in enumerate(ranked)
        if index < TOP_METHOD_COUNT
        or entry.is_recommended
        or entry.is_best_equation
        or entry.spec.method.reads_lots
        or entry.spec.method in baselines
    ]
    metrics = narrative.select_metrics(comparison, ("typical_miss", "pred25"))
    case_columns = context.build_cost_columns("Estimate") if context.estimated_case_indexes else []
    columns = [ColumnSpec("Rank", "0"), ColumnSpec("Method", span=2), ColumnSpec("Verdict", span=2)]
    columns.append(ColumnSpec("What it is", span=5 - len(metrics) - len(case_columns)))
    columns += [*(build_metric_column(context, name) for name in metrics), *case_columns]
    writer.write_heading("The top methods and the baselines")
    writer.write_table(
        columns,
        (
            [
                *(entry.rank, keys, get_verdict(entry), narrative.describe_entry(entry.fit)),
                *(getattr(entry.fit.held_out.scores, name) for name in metrics),
                *_get_case_values(context, entry)[:1],
            ]
            for keys, entry in entries
            if entry.fit
        ),
        _build_row_styles(entries),
    )
    writer.write_paragraph(_describe_ranking(context, comparison), "note")
    writer.write_link("The Ranking sheet has every method.", "Ranking")
    if context.learning_fits:
        writer.write_link("The Learning curves sheet plots each curve.", "Learning curves")


def _describe_ranking(context: ReportContext, comparison: Comparison) -> str:
    names = [context.analysis.cases.names[index] for index in context.estimated_case_indexes[:1]]
    return (
        f"By {format_metric_name(comparison.metric)} on held-out programs: "
        f"{comparison.context.folds.description}." + "".join(f" Estimates are for {name}." for name in names)
    )


def _get_case_values(context: ReportContext, entry: ComparisonEntry) -> list[float]:
    """Return the estimate, low and high that `entry` gives the first estimated case, if there is one."""
    if not context.estimated_case_indexes:
        return []
    estimate = context.estimates_by_method[entry.spec.method.key][context.estimated_case_indexes[0]]
    return [estimate.cost, estimate.low, estimate.high]


def _build_row_styles(entries: Sequence[tuple[str, ComparisonEntry]]) -> dict[int, str]:
    return {index: "highlight" for index, (_, entry) in enumerate(entries) if entry.is_recommended}
