"""Worksheet functions for uncertain inputs and the risk roll-up."""

import math
from collections.abc import Sequence

import numpy as np

from xlcostml.errors import InputError
from xlcostml.fitting.fitted_model import get_cached_model
from xlcostml.fitting.option_parsers import make_choice_parser, parse_header_option
from xlcostml.fitting.options import Option, Options, parse_options
from xlcostml.fitting.rollups import (
    DEFAULT_BUDGET_PROBABILITY,
    ROLLUP_OPTIONS,
    build_simulation_options,
    compute_rollup,
    register_estimate,
)
from xlcostml.fitting.values import as_number, as_probability, as_rows, get_nonblank_cells, is_omitted
from xlcostml.functions.declaration import MODEL, Argument, X, declare_function
from xlcostml.functions.estimation import require_cases
from xlcostml.functions.examples import CASE_RANGE, EQUATION_MODEL
from xlcostml.risk.rollup import Rollup
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.parsing.uncertain import BOUNDED_SHAPES, SHAPES, UncertainValue
from xlcostml.tables.types import Cell, Value

GROUP = "Risk"
DEFAULT_PROBABILITIES = (0.5, 0.7, 0.8)
CURVE_PROBABILITIES = (0.01, *(percent / 100 for percent in range(5, 100, 5)), 0.99)
MAX_PROBABILITY_COUNT = 1_000
UNCERTAIN_OPTIONS = {
    "shape": Option(
        make_choice_parser(*SHAPES, triangle="triangular"),
        "triangular, pert, uniform, normal or lognormal. The last two take likely as the median.",
        "triangular",
    ),
    "cv": Option(as_number, "The standard deviation over the mean, of a normal or lognormal.", "none"),
    "sigma": Option(as_number, "The standard deviation of a normal, or of a lognormal's logarithm.", "none"),
    "coverage": Option(as_number, "The share of outcomes between low and high, such as 0.7.", "1"),
    "name": Option(parse_header_option, "Cells with one name share one draw.", "none"),
}
_EXAMPLE_WBS = (("Element", "Low", "Likely", "High"), ("Bus", 80, 100, 160), ("Payload", 40, 50, 90))


@declare_function(
    "CML_UNCERTAIN",
    Argument("low", "The lowest value. Leave it out for a normal or lognormal."),
    Argument("likely", "The most likely value, or the median of a normal or lognormal."),
    Argument("high", "The highest value. Leave it out for a normal or lognormal."),
    Argument("options", 'Text such as "shape=pert; name=Mass", or a range of names and values.', True),
    group=GROUP,
    example=(500, 600, 900, "coverage=0.7; name=Weight"),
    options=UNCERTAIN_OPTIONS,
)
def describe_uncertain_value(low: Value, likely: Value, high: Value, options: Value) -> Value:
    """A distribution in one cell, to stand for a numeric driver in x or for an estimate in a WBS."""
    settings = parse_options(options, UNCERTAIN_OPTIONS)
    shape, name = settings.get("shape", "triangular"), settings.get("name", "")
    if shape not in BOUNDED_SHAPES:
        if not (is_omitted(low) and is_omitted(high)) or "coverage" in settings:
            raise InputError(f"A {shape} takes likely with cv or sigma. Leave out low, high and coverage.")
        median = as_number(likely, "likely")
        return UncertainValue(shape, median, sigma=_compute_sigma(shape, median, settings), name=name).text
    if "cv" in settings or "sigma" in settings:
        raise InputError(f"cv and sigma do not apply to the {shape} shape. Add shape=lognormal or normal.")
    lower, upper = as_number(low, "low"), as_number(high, "high")
    mode = (lower + upper) / 2 if shape == "uniform" and is_omitted(likely) else as_number(likely, "likely")
    return UncertainValue(shape, mode, lower, upper, coverage=settings.get("coverage", 1.0), name=name).text


@declare_function(
    "CML_ESTIMATE", MODEL, X, group=GROUP, example=(EQUATION_MODEL, CASE_RANGE), returns_model=True
)
def describe_estimate(model: Value, x: Value) -> Value:
    """One cell that stands for a case's whole cost distribution, for the Estimate column of a WBS."""
    fitted_model = get_cached_model(model)
    return register_estimate(fitted_model, require_cases(x, fitted_model.fit.table))


@declare_function(
    "CML_ROLLUP",
    Argument(
        "wbs", "A table headed Element; Estimate or Low, Likely, High; Parent or WBS; Factor of; Probability."
    ),
    Argument(
        "correlation", "The rank correlation between elements: a number (0.3) or a labelled matrix.", True
    ),
    Argument("p", "The probabilities of the percentile columns; 0.5, 0.7 and 0.8 if omitted.", True),
    Argument("options", 'Text such as "budget=0.8; show=curve", or a range of names and values.', True),
    group=GROUP,
    example=(_EXAMPLE_WBS,),
    options=ROLLUP_OPTIONS,
)
def roll_up_wbs(wbs: Value, correlation: Value, p: Value, options: Value) -> Value:
    """The cost distribution of a WBS and of each element, with a budget allocated to the elements."""
    settings = parse_options(options, ROLLUP_OPTIONS)
    probabilities = [as_probability(cell, "p") for cell in get_nonblank_cells(p, "p")]
    require_at_most(len(probabilities), MAX_PROBABILITY_COUNT, "probabilities in p")
    rollup = compute_rollup(as_rows(wbs, "wbs"), build_simulation_options(correlation, settings))
    if settings.get("show") == "curve":
        rows = tabulate_curve(rollup, probabilities or CURVE_PROBABILITIES)
    elif settings.get("show") == "drivers":
        rows = [("Driver", "Kind", "Variance share", "Low", "High"), *rollup.rank_drivers()]
    else:
        budget_probability = settings.get("budget", DEFAULT_BUDGET_PROBABILITY)
        rows = tabulate_elements(rollup, probabilities or DEFAULT_PROBABILITIES, budget_probability)
    if rollup.repair_change:
        rows.append([describe_repair(rollup), *[None] * (len(rows[0]) - 1)])
    return rows


def tabulate_elements(
    rollup: Rollup, probabilities: Sequence[float], budget_probability: float
) -> list[Sequence[Cell]]:
    """Return a header and one row an element, with one percentile column for each of `probabilities`."""
    percentile_names = [f"P{100 * probability:.6g}" for probability in probabilities]
    statistic_names = ("Element", "Point", "Point percentile", "Mean", "Std dev", "CV")
    rows: list[Sequence[Cell]] = [(*statistic_names, *percentile_names, "Variance share", "Allocated")]
    allocation, levels = rollup.allocate_budget(budget_probability), np.array(probabilities)
    for name in rollup.wbs.elements:
        sample, point = rollup.samples[name], rollup.wbs.points[name]
        deviation = sample.standard_deviation
        cv = deviation / abs(sample.mean) if sample.mean else None
        statistics = name, point, sample.cdf(point), sample.mean, deviation, cv
        rows.append(
            (*statistics, *sample.ppf(levels).tolist(), rollup.variance_shares[name], allocation[name])
        )
    return rows


def tabulate_curve(rollup: Rollup, probabilities: Sequence[float]) -> list[Sequence[Cell]]:
    """Return a header and the total cost at each of `probabilities`."""
    costs = rollup.total.ppf(np.array(probabilities)).tolist()
    return [("Probability", "Cost"), *zip(probabilities, costs, strict=True)]


def describe_repair(rollup: Rollup) -> str:
    """Return a sentence that says how much the correlation matrix of `rollup` had to change."""
    return (
        "The correlations are impossible together, so they were repaired to the nearest possible ones. "
        f"The largest change is {rollup.repair_change:.3g}."
    )


def _compute_sigma(shape: str, median: float, settings: Options) -> float:
    if ("cv" in settings) == ("sigma" in settings):
        raise InputError(f"A {shape} needs one of cv and sigma, such as cv=0.25.")
    if "sigma" in settings:
        return float(settings["sigma"])
    if not 0 <= (cv := float(settings["cv"])) < 5:
        raise InputError(f"cv is {cv:g}, but it must be a fraction from 0 to below 5. For 25%, enter 0.25.")
    return math.sqrt(math.log1p(cv**2)) if shape == "lognormal" else cv * abs(median)
