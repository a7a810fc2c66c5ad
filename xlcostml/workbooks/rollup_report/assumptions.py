"""The Assumptions sheet of the roll-up report: the settings, and every element's distribution."""

import math

from xlcostml.models.parametric.formatting import format_equation, get_reported_equation
from xlcostml.risk.estimates import CaseEstimate
from xlcostml.risk.wbs import Element, get_point
from xlcostml.tables.names import format_quoted
from xlcostml.tables.parsing.uncertain import BOUNDED_SHAPES, UncertainValue
from xlcostml.version import __version__
from xlcostml.workbooks.report.workbook import ReportWorkbook
from xlcostml.workbooks.rollup_report import narrative
from xlcostml.workbooks.rollup_report.analysis import RollupAnalysis
from xlcostml.workbooks.worksheet_writer import ColumnSpec

METHOD_NOTE = (
    "Each trial draws the inputs, evaluates each model, and applies its prediction error, truncated at "
    "its 0.1th and 99.9th percentiles. The trials are scrambled Sobol points, correlated through a normal "
    "copula. A discrete risk is independent of the other rows, and is not in the point estimate."
)


def write_assumptions(report: ReportWorkbook, analysis: RollupAnalysis) -> None:
    """Write the Assumptions sheet, and a Correlation sheet if the correlation is a matrix."""
    writer, wbs = report.add_sheet("Assumptions", [170, 420, 90, 150], is_landscape=True), analysis.rollup.wbs
    writer.write_title("Assumptions", METHOD_NOTE)
    settings = {
        "Source": analysis.source_location or "Cells given by the caller",
        "Rank correlation": narrative.describe_correlation(analysis).capitalize(),
        "Options": f"budget={analysis.budget_probability:g}; trials={analysis.options.trial_count}; "
        f"seed={analysis.options.seed}",
        "Version": f"xlcostml {__version__}",
    }
    writer.write_table([ColumnSpec(), ColumnSpec(span=3)], settings.items())
    writer.write_spacer()
    writer.write_heading("Elements")
    leaves = [wbs.elements[name] for name in wbs.outline_order if name not in wbs.children]
    writer.write_table(
        [
            ColumnSpec("Element"),
            ColumnSpec("Basis of estimate"),
            ColumnSpec("Probability", "0.0%"),
            ColumnSpec("Factor of"),
        ],
        (
            (
                leaf.name + " (hidden row)" * (leaf.name in analysis.hidden_names),
                _describe_basis(leaf),
                leaf.probability,
                ", ".join(leaf.factor_bases),
            )
            for leaf in leaves
        ),
    )
    if not isinstance(matrix := analysis.options.correlation, float):
        rows = [row for row in matrix if row]
        writer = report.add_sheet("Correlation", [170, *[80] * (len(rows[0]) - 1)], is_landscape=True)
        writer.write_title("Rank correlation, as given")
        columns = [ColumnSpec("Element"), *(ColumnSpec(str(cell or ""), "0.00") for cell in rows[0][1:])]
        writer.write_table(
            columns,
            (
                [
                    cell if isinstance(cell, str | int | float) else None
                    for cell in [*row, *[None] * len(columns)][: len(columns)]
                ]
                for row in rows[1:]
            ),
        )


def _describe_basis(leaf: Element) -> str:
    if isinstance(leaf.value, CaseEstimate):
        return _describe_estimate(leaf.value)
    if isinstance(leaf.value, UncertainValue):
        text = _describe_distribution(leaf.value)
        return text[0].upper() + text[1:]
    if leaf.factor_bases:
        return f"Fixed at {100 * get_point(leaf.value):.6g}%"
    return f"Fixed at {leaf.value:,.10g}"


def _describe_distribution(value: UncertainValue) -> str:
    if value.shape in BOUNDED_SHAPES:
        parts = [f"low {value.low:,.6g}", f"likely {value.likely:,.6g}", f"high {value.high:,.6g}"]
    else:
        parts = [f"median {value.likely:,.6g}", f"sigma {value.sigma:,.4g}"]
    parts += [f"bounds hold {value.coverage:.0%}"] * (value.coverage < 1)
    parts += [f"shared as {format_quoted(value.name)}"] * bool(value.name)
    return f"{'PERT' if value.shape == 'pert' else value.shape} ({', '.join(parts)})"


def _describe_estimate(estimate: CaseEstimate) -> str:
    fit, drivers = estimate.fit, estimate.case.drivers
    row_count = len(fit.table.cost)
    lines = [fit.spec.method.title + (f", fitted to {row_count:,} rows" if row_count else "")]
    if equation := get_reported_equation(fit.model):
        lines.append(format_equation(equation, fit.table.cost_name))
    for index, (driver, value) in enumerate(zip(drivers.columns, drivers.values[0].tolist(), strict=True)):
        if index in estimate.inputs:
            text = _describe_distribution(estimate.inputs[index])
        elif math.isnan(value):
            text = "not given"
        else:
            text = driver.levels[int(value)] if driver.kind == "category" else driver.format_value(value)
        lines.append(f"{driver.name}: {text}")
    return "\n".join(lines)
