"""The sentences that describe an analysis in the report and on the command line."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate

from xlcostml.evaluation.comparison import ComparisonEntry
from xlcostml.evaluation.diagnostics.extrapolation import EXTRAPOLATION_CHECK
from xlcostml.evaluation.diagnostics.finding import format_truncated_list
from xlcostml.evaluation.diagnostics.table_findings import (
    describe_row_roles,
    list_imputed_cells,
    list_reading_cautions,
    list_table_cautions,
)
from xlcostml.evaluation.recommendation import Comparison
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.fitting.ranking import format_settings
from xlcostml.fitting.summary import collect_fit_cautions
from xlcostml.models.learning.equation import LearningEquation
from xlcostml.models.learning.lot_sums import THEORY_TITLES
from xlcostml.preprocessing.encoding import find_varying_columns
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.lots.reader import LotTable
from xlcostml.tables.names import format_quoted
from xlcostml.tables.table import Table
from xlcostml.workbooks.analysis import Analysis
from xlcostml.workbooks.charts import truncate_middle
from xlcostml.workbooks.styles import (
    PERCENT_FORMAT,
)

PERCENT_METRIC_FORMATS = {
    "typical_miss": "#,##0.0%",
    "mape": "#,##0.0%",
    "pred25": PERCENT_FORMAT,
    "r2": PERCENT_FORMAT,
    "bias": PERCENT_FORMAT,
}
LEAST_SQUARES_CHECKS = ("Significance", "Collinearity", "Sign flip", "Simpler equation", "Influential row")
LEAST_SQUARES_HEADING = "If you use least squares on all the drivers"
LOCATION_PATTERN = r'(?:row \d+|column [A-Z\d]+)(?: of the range)?(?: \(".*"\))?'
MAX_EXCLUSION_REASONS = 8
MAX_SIMILAR_CAUTIONS = 3
MAX_NAME_LIST_LENGTH = 240
METRICS_NOTE = (
    "Typical miss is the average error as a ratio, so that double and half count alike. MAPE is the mean "
    "error as a share of the actual cost, and PRED(25) the share of programs estimated within 25%. A bias "
    "above zero means that costs ran over their estimates."
)
NO_CASE_NOTE = (
    "There is no case to estimate. To get one, add a row with its drivers and leave its cost blank."
)


def describe_method(fit: ValidatedModel) -> str:
    """Return the method of `fit` as a noun phrase for use inside a sentence."""
    method = fit.spec.method
    if method.selects_single_driver:
        return f"least squares on {fit.model.design_.terms[0].driver.name} alone"
    if method.ignores_drivers:
        return f"the plain {'geometric ' * fit.model.is_log_space}average"
    if isinstance(curve := fit.model.equation_, LearningEquation):
        return f"a learning curve ({THEORY_TITLES[curve.theory]})"
    if method.fixed_form or method.has_underlying_equation:
        return method.phrase
    return f"{method.phrase} ({fit.model.design_.form} form)"


def describe_entry(fit: ValidatedModel) -> str:
    """Return a short description of the method of `fit`, for a table."""
    method = fit.spec.method
    if method.selects_single_driver:
        return f"{truncate_middle(format_settings(fit), 50)} alone"
    return format_settings(fit).capitalize() if method.ignores_drivers else method.description


def describe_training_data(analysis: Analysis) -> str:
    """Return a sentence with the program count, driver count and source of `analysis`."""
    table = analysis.table
    programs = format_count_noun(len(table.cost), "past program")
    counts = f"{programs} and {format_count_noun(len(table.columns), 'driver')}"
    if constant_count := len(list_constant_drivers(analysis)):
        counts += f" ({constant_count:,} constant)"
    if isinstance(table, LotTable):
        counts = format_count_noun(len(table.cost), "past lot")
    return f"{counts}, from {analysis.source_location}." if analysis.source_location else f"{counts}."


def list_constant_drivers(analysis: Analysis) -> list[str]:
    """Return the names of the drivers of `analysis` that have one value in the history."""
    drivers = analysis.context.training_set.drivers
    pairs = zip(analysis.table.columns, find_varying_columns(drivers.values), strict=False)
    return [driver.name for driver, is_varying in pairs if not is_varying]


def describe_row_treatment(analysis: Analysis) -> list[str]:
    """Return sentences on the weights, groups, time order and first imputed cells of `analysis`."""
    context = analysis.context
    imputed_texts = [finding.text for finding in list_imputed_cells(context)]
    return [
        *(finding.text for finding in describe_row_roles(context)),
        *_truncate_cautions(imputed_texts, "{:,} more cells were imputed. The Checks sheet lists each one."),
    ]


def collect_cautions(analysis: Analysis) -> dict[str, list[str]]:
    """Return the cautions of `analysis` by heading, most urgent first, without the exclusions."""
    fit, table = analysis.fitted_model, analysis.table
    error_reasons = list(dict.fromkeys(case.error_reason for case in analysis.estimates if case.error_reason))
    findings = [finding for finding in analysis.findings if finding.is_caution and finding.check != "Case"]
    extrapolations = [finding.text for finding in findings if finding.check == EXTRAPOLATION_CHECK]
    table_texts = {finding.text for finding in list_table_cautions(table)}
    # List least-squares diagnostics separately, or they would appear to describe the fitted method.
    is_other_method = not (fit.spec.method.is_full_least_squares or fit.spec.method.reads_lots)
    omits_drivers = len(fit.model.get_used_terms()) < len(fit.model.design_.terms)
    omits_drivers |= (
        fit.spec.method.selects_drivers
        or fit.spec.method.selects_single_driver
        or fit.spec.method.ignores_drivers
    )
    separate_checks = (*LEAST_SQUARES_CHECKS, *["Rows per driver"] * omits_drivers)
    least_squares_texts = [
        finding.text for finding in findings if is_other_method and finding.check in separate_checks
    ]
    texts = [
        *filter(None, [table.cost_unit_caution]),
        *_truncate_cautions(error_reasons, "{:,} more cases could not be estimated in full."),
        *_truncate_cautions(extrapolations, "At least {:,} more cases are outside the history."),
        *(finding.text for finding in list_reading_cautions(table)),
        *([] if fit.training_set.has_positive_cost else [_describe_nonpositive_cost(fit.training_set)]),
        *(text for text in collect_fit_cautions(fit) if text not in table_texts),
        *(
            finding.text
            for finding in findings
            if finding.check != EXTRAPOLATION_CHECK and finding.text not in least_squares_texts
        ),
    ]
    return {"Cautions": list(dict.fromkeys(texts))} | (
        {LEAST_SQUARES_HEADING: least_squares_texts} if least_squares_texts else {}
    )


def select_summary_cautions(analysis: Analysis, cer_fit: ValidatedModel) -> list[str]:
    """Return the cautions of `analysis` that bear on its fitted model or on the equation `cer_fit`."""
    cautions = collect_cautions(analysis)
    texts = cautions.get(LEAST_SQUARES_HEADING, []) if is_unpenalized_equation(cer_fit) else []
    return [*cautions["Cautions"], *(f"In the equation: {text}" for text in texts)]


def is_unpenalized_equation(fit: ValidatedModel) -> bool:
    """Return whether `fit` is an equation on all drivers with no penalty, to which collinearity matters."""
    method = fit.spec.method
    is_restricted = method.selects_drivers or method.selects_single_driver or method.ignores_drivers
    return bool(fit.model.equation_) and not (
        is_restricted or fit.model.encodes_all_levels or method.is_bayesian
    )


def describe_exclusions(table: Table) -> list[str]:
    """Return one line for each reason that excluded rows of `table`, then the same for its columns."""
    lines = []
    for axis in ("row", "column"):
        groups: dict[str, list[str]] = defaultdict(list)
        for exclusion in (exclusion for exclusion in table.exclusions if exclusion.axis == axis):
            # Remove the row or column location, so that otherwise equal reasons form one group.
            reason = re.sub(f" in (?:that row|{LOCATION_PATTERN})", "", exclusion.reason)
            groups[re.sub(f"^{LOCATION_PATTERN}", "it", reason)].append(exclusion.name)
        ordered = sorted(groups.items(), key=lambda group: -len(group[1]))
        for reason, names in ordered[:MAX_EXCLUSION_REASONS]:
            each = "each " * (len(names) > 1 and reason.startswith("it "))
            subject = format_count_noun(len(names), axis)
            lines.append(f"{subject}, {each}because {reason.rstrip('.')}: {_format_name_list(names)}.")
        if remaining_count := sum(len(names) for _, names in ordered[MAX_EXCLUSION_REASONS:]):
            lines.append(f"{format_count_noun(remaining_count, f'more {axis}')}, for other reasons.")
    return lines


def merge_identical_entries(entries: Sequence[ComparisonEntry]) -> list[tuple[str, ComparisonEntry]]:
    """Return the distinct models among `entries`, each with the keys of all the methods that give it."""
    return [
        (
            ", ".join(
                other.spec.method.key
                for other in entries
                if other is entry or other.identical_to == entry.spec.method
            ),
            entry,
        )
        for entry in entries
        if not entry.identical_to
    ]


def select_metrics(comparison: Comparison, candidates: Sequence[str]) -> list[str]:
    """Return the ranking metric of `comparison`, then the `candidates` that have a finite score.

    The result is no longer than `candidates`.
    """
    scores = [entry.fit.held_out.scores for entry in comparison.entries if entry.fit]
    available = (
        name
        for name in candidates
        if any(math.isfinite(getattr(method_scores, name)) for method_scores in scores)
    )
    return list(dict.fromkeys([comparison.metric, *available]))[: len(candidates)]


def format_count_noun(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, pluralized unless `count` is 1."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _describe_nonpositive_cost(training_set: TrainingSet) -> str:
    return (
        f"The cost of {format_quoted(training_set.get_row_name(0))} is {training_set.cost[0]:g}, which "
        "rules out logs and percentage errors. If that cost is unknown, leave it blank."
    )


def _truncate_cautions(texts: list[str], overflow_template: str) -> list[str]:
    if len(texts) <= MAX_SIMILAR_CAUTIONS + 1:
        return texts
    return [*texts[:MAX_SIMILAR_CAUTIONS], overflow_template.format(len(texts) - MAX_SIMILAR_CAUTIONS)]


def _format_name_list(names: list[str]) -> str:
    """Join as many of `names` as fit in `MAX_NAME_LIST_LENGTH` characters."""
    name_count = sum(length <= MAX_NAME_LIST_LENGTH for length in accumulate(len(name) + 2 for name in names))
    return format_truncated_list(
        names, max(name_count, 1), "; " if any("," in name for name in names) else ", "
    )
