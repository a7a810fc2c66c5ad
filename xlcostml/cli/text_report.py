"""Formatting of an analysis as plain text within 80 columns. Only the user's text can be non-ASCII."""

import math
import operator
import textwrap
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from xlcostml.cli.flags import rewrite_options_as_flags
from xlcostml.evaluation.diagnostics.finding import format_truncated_list
from xlcostml.evaluation.diagnostics.table_findings import list_reading_notes
from xlcostml.evaluation.metrics import METRIC_TITLES
from xlcostml.evaluation.recommendation import Comparison
from xlcostml.fitting.ranking import format_settings
from xlcostml.tables.table import Table
from xlcostml.workbooks.analysis import Analysis, estimate_cases
from xlcostml.workbooks.report import answers, narrative
from xlcostml.workbooks.report.case_statistics import compute_case_statistics
from xlcostml.workbooks.styles import apply_number_format, choose_cost_format, format_significant

LINE_WIDTH, MAX_NAME_LENGTH, MAX_PRINTED_CASES, MAX_PRINTED_DRIVERS = 79, 30, 20, 40


def format_text_report(analysis: Analysis) -> str:
    """Return the table description, ranking, recommendation, estimates and cautions of `analysis`."""
    model_title = "Recommendation" if analysis.comparison else "Model"
    cautions = narrative.collect_cautions(analysis)
    cautions["Cautions"] += answers.describe_disagreement(analysis)
    sections = {
        "Table": _wrap_paragraphs(_describe_table(analysis)),
        "Left out": _format_exclusions(analysis.table),
        "Ranking": _format_ranking(analysis, analysis.comparison) if analysis.comparison else [],
        model_title: _wrap_paragraphs(_describe_recommendation(analysis)),
        "Best plain equation": _wrap_paragraphs(answers.describe_best_equation(analysis)),
        "Estimates": _format_estimates(analysis),
        **{title: _wrap_paragraphs(lines, "- ") for title, lines in cautions.items()},
    }
    text = "\n\n".join("\n".join([title, *lines]) for title, lines in sections.items() if lines)
    # Remove terminal control codes that a cell may contain.
    return "".join(character if character.isprintable() or character == "\n" else " " for character in text)


def _describe_table(analysis: Analysis) -> Iterator[str]:
    table = analysis.table
    yield narrative.describe_training_data(analysis)
    yield from list_reading_notes(table)
    yield from narrative.describe_row_treatment(analysis)
    yield f"Cost: {table.cost_name}"
    constant_names, drivers = narrative.list_constant_drivers(analysis), []
    for driver in table.columns:
        detail = {"number": "", "category": f"{len(driver.levels)} categories"}.get(driver.kind, driver.kind)
        detail = "constant" if driver.name in constant_names else detail
        drivers.append(f"{driver.name} ({detail})" if detail else driver.name)
    yield f"Drivers: {format_truncated_list(drivers, MAX_PRINTED_DRIVERS) or 'none'}"


def _format_exclusions(table: Table) -> list[str]:
    lines = narrative.describe_exclusions(table)
    is_truncated = any(line.endswith((" more.", "other reasons.")) for line in lines)
    return _wrap_paragraphs(lines, "- ") + _wrap_paragraphs(["The report lists each one."] * is_truncated)


def _describe_recommendation(analysis: Analysis) -> Iterator[str]:
    fit = analysis.fitted_model
    yield answers.format_recommendation(analysis)
    yield answers.format_equation_line(fit)
    if fit.model.settings_:
        yield f"Settings: {format_settings(fit)}"


def _format_ranking(analysis: Analysis, comparison: Comparison) -> list[str]:
    metrics = narrative.select_metrics(comparison, ("typical_miss", "pred25", "rmse", "r2"))
    has_case = len(analysis.estimates) == 1 and not math.isnan(analysis.estimates[0].cost)
    rows = [["", "Method", *(METRIC_TITLES[name] for name in metrics), *["Estimate"] * has_case]]
    failures = []
    for keys, entry in narrative.merge_identical_entries(comparison.entries):
        key = entry.spec.method.key
        if entry.fit is None:
            failures.append(f"{key} could not run. {entry.failure.reason if entry.failure else ''}")
            continue
        marker = (
            "*" if entry.is_recommended else "+" if entry.is_best_equation else "=" * entry.is_tied or " "
        )
        row = [f"{entry.rank:>2} {marker}", keys]
        row += [_format_score(getattr(entry.fit.held_out.scores, name), name) for name in metrics]
        if has_case:
            row.append(_format_cost(estimate_cases(entry.fit, analysis.cases)[0].cost, analysis.table))
        rows.append(row)
    legend = (
        f"Errors are on held-out programs: {comparison.context.folds.description}.",
        "* recommended, + best plain equation, = statistically tied with the best.",
    )
    return [
        *_align_columns(rows, text_column_count=2),
        *_wrap_paragraphs(legend),
        *_wrap_paragraphs(failures, "- "),
    ]


def _format_estimates(analysis: Analysis) -> list[str]:
    if not analysis.estimates:
        return _wrap_paragraphs([narrative.NO_CASE_NOTE])
    rows = [["Case", "Estimate", "Mean", "70% value", "Low (10%)", "High (90%)", "CV"]]
    for index, case in enumerate(analysis.estimates[:MAX_PRINTED_CASES]):
        figures = compute_case_statistics(analysis.fitted_model, analysis.cases.take(np.array([index])))
        costs = case.cost, figures.mean, figures.budget, case.low, case.high
        name = " ".join(case.name.split())
        name = name if len(name) <= MAX_NAME_LENGTH else f"{name[: MAX_NAME_LENGTH - 11]}...{name[-8:]}"
        cv_text = f"{figures.cv:.0%}" if math.isfinite(figures.cv) else "n/a"
        rows.append([name, *(_format_cost(cost, analysis.table) for cost in costs), cv_text])
    remaining_count = len(analysis.estimates) - MAX_PRINTED_CASES
    lines = _align_columns(rows, text_column_count=1)
    if len(lines[0]) > LINE_WIDTH:
        # Long names or costs leave room only for the estimate and its interval.
        lines = _align_columns([[*row[:2], *row[4:6]] for row in rows], text_column_count=1)
    notes = [f"The report has {remaining_count:,} more."] * (remaining_count > 0)
    return lines + _wrap_paragraphs([*notes, answers.format_answer(analysis)])


def _format_score(value: float, metric: str) -> str:
    if not math.isfinite(value):
        return "n/a"
    if metric not in narrative.PERCENT_METRIC_FORMATS:
        # Abbreviate large values to keep the line within 80 columns.
        if value >= 1e12:
            return f"{value:.2E}"
        return f"{format_significant(value / 1e6)}m" if value >= 1e6 else format_significant(value)
    if abs(value) >= 100:
        return ">9,999%" if value > 0 else "<-9,999%"
    return apply_number_format(value, narrative.PERCENT_METRIC_FORMATS[metric])


def _format_cost(value: float, table: Table) -> str:
    if not math.isfinite(value):
        return "n/a"
    text = apply_number_format(value, choose_cost_format(table.cost.tolist()))
    return text if len(text) <= 13 else f"{value:.4E}"


def _align_columns(rows: Sequence[Sequence[str]], text_column_count: int) -> list[str]:
    """Left-align the first `text_column_count` columns of `rows`, and right-align the others."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    justifiers = [
        str.ljust if column_index < text_column_count else str.rjust for column_index in range(len(widths))
    ]
    padded_rows = (map(operator.call, justifiers, row, widths) for row in rows)
    return ["  " + "  ".join(cells) for cells in padded_rows]


def _wrap_paragraphs(paragraphs: Iterable[str], bullet: str = "") -> list[str]:
    indents = {"initial_indent": f"  {bullet}", "subsequent_indent": "  " + " " * len(bullet)}
    wrapper = textwrap.TextWrapper(LINE_WIDTH, break_on_hyphens=False, **indents)  # type: ignore[arg-type]
    return [line for text in paragraphs for line in wrapper.wrap(rewrite_options_as_flags(text))]
