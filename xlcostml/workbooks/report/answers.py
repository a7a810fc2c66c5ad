"""The sentences that state the recommendation and the best equation, in the report and the printout."""

import math
import textwrap

from xlcostml.errors import CellError
from xlcostml.evaluation.diagnostics.finding import format_truncated_list
from xlcostml.evaluation.metrics import format_error, format_metric_name
from xlcostml.evaluation.recommendation import MIN_ROWS_TO_CHALLENGE, Choice, Comparison
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.fitting.summary import describe_fit
from xlcostml.workbooks.analysis import Analysis, estimate_cases
from xlcostml.workbooks.report.case_statistics import BUDGET_PROBABILITY, compute_case_statistics
from xlcostml.workbooks.report.narrative import describe_method
from xlcostml.workbooks.styles import apply_number_format, choose_cost_format

MAX_EQUATION_LENGTH = 450


def format_answer(analysis: Analysis) -> str:
    """Return the estimate and distribution of the only case of `analysis`, or "" if there is no such one."""
    if len(analysis.cases) != 1 or math.isnan(analysis.estimates[0].cost):
        return ""
    [case], statistics = analysis.estimates, compute_case_statistics(analysis.fitted_model, analysis.cases)
    number_format = choose_cost_format(analysis.table.cost.tolist())
    cost, low, high, budget = (
        apply_number_format(value, number_format)
        for value in (case.cost, case.low, case.high, statistics.budget)
    )
    noun = "median estimate" if statistics.is_median else "estimate"
    answer = f"{case.name}: the {noun} of {analysis.table.cost_name} is {cost}"
    if case.error_reason or math.isnan(statistics.budget):
        return f"{answer}."
    probability_note = (
        "" if statistics.is_median else f", and {statistics.estimate_probability:.0%} within {cost}"
    )
    return (
        f"{answer}, with an 80% prediction interval of {low} to {high}. "
        f"The cost has a {BUDGET_PROBABILITY:.0%} probability of staying within {budget}{probability_note}."
    )


def format_recommendation(analysis: Analysis) -> str:
    """Return the method of `analysis`, its held-out error, and why it was chosen."""
    fit, comparison = analysis.fitted_model, analysis.comparison
    if comparison:
        sentences = [
            f"Use {describe_method(fit)}.",
            _describe_expected_error(comparison.recommendation, comparison.metric),
            _describe_sample_size(fit),
            _explain_recommendation(comparison),
            _compare_with_average(analysis, comparison),
        ]
    else:
        metric = "typical_miss" if fit.training_set.has_positive_cost else "rmse"
        sentences = [
            f"This is {describe_method(fit)}, not compared with other methods.",
            _describe_performance(fit, metric),
            "" if isinstance(fit.validation_result, CellError) else _describe_sample_size(fit),
        ]
    return " ".join(filter(None, sentences))


def describe_best_equation(analysis: Analysis) -> list[str]:
    """Return a paragraph on the best plain equation and then its text, unless it is the recommendation."""
    comparison = analysis.comparison
    if (
        not comparison
        or not comparison.best_equation
        or comparison.best_equation.fit is analysis.fitted_model
    ):
        return []
    fit, metric = comparison.best_equation.fit, comparison.metric
    error, recommended_error = (
        format_error(choice.expected_error, metric)
        for choice in (comparison.best_equation, comparison.recommendation)
    )
    contrast = "the same as" if error == recommended_error else f"against {recommended_error} for"
    sentences = [
        f"The best plain equation is {describe_method(fit)}.",
        f"Allowing for the choice among equations, expect its {format_metric_name(metric)} to be {error}, "
        f"{contrast} the recommendation.",
        "The recommendation does not use the fixed coefficients."
        if "fix" in analysis.options and "fixed" not in analysis.fitted_model.spec.parameters
        else "",
        _describe_estimate(analysis, fit),
    ]
    return [" ".join(filter(None, sentences)), format_equation_line(fit)]


def describe_disagreement(analysis: Analysis) -> list[str]:
    """Return a caution if any case's estimate is outside the best equation's 80% prediction interval."""
    comparison = analysis.comparison
    if (
        not comparison
        or not comparison.best_equation
        or comparison.best_equation.fit is analysis.fitted_model
    ):
        return []
    pairs = zip(analysis.estimates, estimate_cases(comparison.best_equation.fit, analysis.cases), strict=True)
    names = [case.name for case, other in pairs if case.cost < other.low or case.cost > other.high]
    text = (
        f"The two answers disagree on {format_truncated_list(names)}: the recommended estimate is outside "
        "the best equation's 80% prediction interval. The Explanation sheet shows what it rests on."
    )
    return [text] if names else []


def format_equation_line(fit: ValidatedModel) -> str:
    """Return the equation of `fit`, truncated to `MAX_EQUATION_LENGTH`, or "" if it has none."""
    properties = dict(describe_fit(fit))
    text = str(properties.get("Equation", ""))
    if "Underlying equation" in properties:
        text = f"Its equation part, before the correction: {properties['Underlying equation']}"
    return textwrap.shorten(text, MAX_EQUATION_LENGTH, placeholder=" ...")


def _describe_estimate(analysis: Analysis, fit: ValidatedModel) -> str:
    """Return a sentence with the estimate of `fit` if `analysis` has exactly one case, else ""."""
    if len(analysis.cases) != 1:
        return ""
    [case], number_format = estimate_cases(fit, analysis.cases), choose_cost_format(fit.table.cost.tolist())
    if math.isnan(case.cost):
        return ""
    cost, low, high = (
        apply_number_format(value, number_format) for value in (case.cost, case.low, case.high)
    )
    interval_text = "" if case.error_reason else f", with an 80% prediction interval of {low} to {high}"
    return f"For {case.name} it estimates {fit.table.cost_name} at {cost}{interval_text}."


def _format_score(fit: ValidatedModel, metric: str) -> str:
    return format_error(getattr(fit.held_out.scores, metric), metric)


def _describe_performance(fit: ValidatedModel, metric: str) -> str:
    try:
        score = _format_score(fit, metric)
    except CellError as error:
        return f"It could not be validated. {error.reason}"
    return f"On programs that it had not seen, its {format_metric_name(metric)} was {score}."


def _describe_expected_error(choice: Choice, metric: str) -> str:
    performance, expected = (
        _describe_performance(choice.fit, metric),
        format_error(choice.expected_error, metric),
    )
    if expected == _format_score(choice.fit, metric):
        return performance
    return f"{performance} Allowing for the choice among methods, expect {expected}."


def _describe_sample_size(fit: ValidatedModel) -> str:
    group_count = fit.training_set.splitter.group_count
    if group_count >= MIN_ROWS_TO_CHALLENGE:
        return ""
    return f"Measured on only {group_count} programs, that figure can be several times too low."


def _explain_recommendation(comparison: Comparison) -> str:
    fits = [entry.fit for entry in comparison.entries if entry.fit]
    best, incumbent, metric = fits[0], comparison.incumbent, comparison.metric
    if comparison.recommended is not incumbent:
        return f"It beat {incumbent.spec.method.key} ({_format_score(incumbent, metric)}) in a paired test."
    if best is incumbent:
        return f"That is the best of the {len(fits)} ranked."
    if comparison.entries[0].has_nonpositive_estimate:
        reason = "it estimates a cost of zero or less"
    elif len(comparison.context.training_set) < MIN_ROWS_TO_CHALLENGE:
        reason = f"fewer than {MIN_ROWS_TO_CHALLENGE} programs cannot rank methods"
    else:
        reason = "a paired test finds that lead within chance"
    return f"{best.spec.method.key} scored {_format_score(best, metric)}, but {reason}."


def _compare_with_average(analysis: Analysis, comparison: Comparison) -> str:
    average = next((e for e in comparison.entries if e.spec.method.ignores_drivers and e.fit), None)
    if average is None or average.fit is None:
        return ""
    # One cost in the wrong unit hides every driver's effect, and has its own caution.
    score = _format_score(average.fit, comparison.metric)
    if average.is_tied and not analysis.table.cost_unit_caution:
        return f"No method clearly beat the plain average ({score}), so these drivers say little about cost."
    return "" if average.is_recommended else f"The plain average scored {score}."
