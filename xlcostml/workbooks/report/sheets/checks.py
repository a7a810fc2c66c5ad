"""The sheets that list the diagnostics and the excluded rows and columns."""

from xlcostml.evaluation.diagnostics.finding import Finding, sort_findings
from xlcostml.evaluation.diagnostics.table_findings import describe_table
from xlcostml.workbooks.report.answers import describe_disagreement
from xlcostml.workbooks.report.context import ReportContext
from xlcostml.workbooks.report.narrative import collect_cautions
from xlcostml.workbooks.text_metrics import measure_column_width
from xlcostml.workbooks.worksheet_writer import ColumnSpec


def write_checks(context: ReportContext) -> None:
    """Write the Checks sheet: the diagnostics of the data, and how the table was read."""
    writer = context.add_sheet("Checks", (150, 80, 560))
    writer.write_title(
        "Checks", "What a careful estimator would look for. No row was removed because of a check."
    )
    read_findings = [
        finding
        for finding in describe_table(context.analysis.context)
        if not finding.check.endswith("left out")
    ]
    listed_texts = {finding.text for finding in (*context.analysis.findings, *read_findings)}
    cautions = [*describe_disagreement(context.analysis), *collect_cautions(context.analysis)["Cautions"]]
    model_findings = [Finding("Estimate", True, text) for text in cautions if text not in listed_texts]
    for heading, findings in (
        ("The data", sort_findings(context.analysis.findings)),
        *([("The model and the cases", model_findings)] if model_findings else []),
        ("How the table was read", sort_findings(read_findings)),
    ):
        writer.write_heading(heading)
        writer.write_table(
            [ColumnSpec("Check"), ColumnSpec("Status"), ColumnSpec("Finding")],
            (
                (finding.check, "Caution" if finding.is_caution else "OK", finding.text)
                for finding in findings
            ),
            {index: "caution" for index, finding in enumerate(findings) if finding.is_caution},
        )
        writer.write_spacer()


def write_exclusions(context: ReportContext) -> None:
    """Write the Left out sheet, if the reader excluded any row or column."""
    if not (exclusions := context.table.exclusions):
        return
    writer = context.add_sheet(
        "Left out", (70, measure_column_width((exclusion.name for exclusion in exclusions), 150, 300), 480)
    )
    writer.write_title("Left out", "The rows and columns of the source that no method used.")
    writer.repeat_header(writer.row_index)
    writer.write_table(
        [ColumnSpec("What"), ColumnSpec("Name"), ColumnSpec("Reason")],
        (
            (exclusion.axis.capitalize(), exclusion.name, exclusion.reason)
            for exclusion in sorted(exclusions, key=lambda exclusion: exclusion.axis)
        ),
    )
