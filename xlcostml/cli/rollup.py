"""The `rollup` command: read a WBS from a file, simulate it, print the result and write a report."""

import textwrap
from pathlib import Path

from xlcostml.cli.output import resolve_report_path
from xlcostml.cli.references import read_value_or_range
from xlcostml.fitting.options import format_options, parse_options
from xlcostml.fitting.rollups import ROLLUP_OPTIONS
from xlcostml.workbooks.charts import truncate_middle
from xlcostml.workbooks.rollup_report import narrative
from xlcostml.workbooks.rollup_report.analysis import RollupAnalysis, analyze_wbs
from xlcostml.workbooks.rollup_report.renderer import render_rollup_report
from xlcostml.workbooks.rollup_report.wbs_file import read_wbs_file
from xlcostml.workbooks.saving import write_file_atomically

LINE_WIDTH, MAX_PRINTED_ELEMENTS = 79, 40


def run_rollup(
    file: Path,
    *,
    sheet: str | None,
    cell_range: str | None,
    encoding: str | None,
    correlation: str | None,
    options: str,
    output_path: Path | None,
    overwrite: bool,
) -> None:
    """Roll up the WBS in `file`. `correlation` and `options` override those of the file's CML_ROLLUP."""
    settings = parse_options(options, ROLLUP_OPTIONS)
    wbs = read_wbs_file(file, sheet, cell_range, encoding)
    source = wbs.source
    output_path, source_id = resolve_report_path(
        file, source.where, "rollup", output_path, overwrite=overwrite
    )
    analysis = analyze_wbs(
        source.cells,
        wbs.correlation if correlation is None else read_value_or_range(correlation, file, encoding),
        format_options(parse_options(wbs.options, ROLLUP_OPTIONS) | settings),
        source.where,
        source.formatting,
    )
    write_file_atomically(output_path, render_rollup_report(analysis, source_id), source=file)
    print(f"{_format_rollup(analysis)}\n\nWrote {output_path}")


def _format_rollup(analysis: RollupAnalysis) -> str:
    rollup, wbs = analysis.rollup, analysis.rollup.wbs
    allocation = rollup.allocate_budget(analysis.budget_probability)
    lines = [f"{'Element':<30}{'Point':>13}{'Mean':>13}{'Allocated':>13}{'Variance':>10}"]
    for name in wbs.outline_order[:MAX_PRINTED_ELEMENTS]:
        label = truncate_middle(" " * wbs.get_depth(name) + name).replace("…", "~")
        costs = wbs.points[name], rollup.samples[name].mean, allocation[name]
        amounts = "".join(f" {analysis.format_cost(cost):>12}" for cost in costs)
        lines.append(f"{label:<30}{amounts}{rollup.variance_shares[name]:>z10.0%}")
    omitted_count = len(wbs.elements) - MAX_PRINTED_ELEMENTS
    paragraphs = [
        *[f"The report has {omitted_count:,} more elements."] * (omitted_count > 0),
        narrative.describe_budget(analysis),
        f"Source: {analysis.source_location}. Rank correlation: {narrative.describe_correlation(analysis)}.",
        *narrative.list_cautions(analysis),
    ]
    for paragraph in paragraphs:
        lines += ["", *textwrap.wrap(paragraph, LINE_WIDTH)]
    # Remove terminal control codes that a cell may contain.
    return "\n".join("".join(filter(str.isprintable, line)) for line in lines)
