"""Worksheet functions that fit models and predict costs."""

import numpy as np

from xlcostml.errors import InputError
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.fitting.case_results import DEFAULT_INTERVAL_LEVEL
from xlcostml.fitting.fitted_model import get_cached_model, get_or_fit_model
from xlcostml.fitting.options import METHOD_OPTIONS, MODEL_OPTIONS
from xlcostml.fitting.published_cases import NO_DATA_ERROR, PublishedTable, read_published_cases
from xlcostml.fitting.specs import find_method
from xlcostml.fitting.values import as_probability, as_rows, as_text, get_nonblank_cells, is_omitted
from xlcostml.functions.declaration import (
    DATA,
    METHOD,
    MODEL,
    OPTIONAL_X,
    OPTIONS,
    Argument,
    X,
    declare_function,
)
from xlcostml.functions.examples import CASE_RANGE, COST_RANGE, EQUATION_MODEL, HISTORY_RANGE, WEIGHT_RANGE
from xlcostml.functions.formulas import Operand
from xlcostml.models.distributions import compute_interval_probabilities
from xlcostml.models.registry import METHODS, Method
from xlcostml.risk import estimates
from xlcostml.tables.joining import join_ranges
from xlcostml.tables.limits import MAX_CELLS, require_at_most
from xlcostml.tables.lots.cases import read_any_cases
from xlcostml.tables.table import Cases, Table
from xlcostml.tables.types import Rows, Value

GROUP = "Estimation"
MAX_DRIVER_RANGES = 12


def resolve_cases(x: Value, table: Table) -> Cases:
    """Return the cases in `x`, or the rows of `table` that have no cost if `x` is None."""
    if x is None:
        return table.get_cases()
    return (read_published_cases if isinstance(table, PublishedTable) else read_any_cases)(
        as_rows(x, "x"), table
    )


def require_cases(x: Value, table: Table) -> Cases:
    """Return the result of `resolve_cases`, or raise InputError if there are no cases."""
    cases = resolve_cases(x, table)
    if not len(cases) and not len(table.cost):
        raise NO_DATA_ERROR.copy()
    if not len(cases):
        raise InputError(
            "There is no case to estimate. Give its drivers as x, or add a row with a blank cost."
        )
    return cases


def predict_rows(fit: ValidatedModel, x: Value) -> Rows:
    """Return one row per case in `x`, or per row of the table of `fit` if `x` is None, with its estimate."""
    return fit.predict_rows(fit.table.rows if x is None else require_cases(x, fit.table))


def declare_method(
    method: Method,
    data: Argument = DATA,
    x: Argument = OPTIONAL_X,
    examples: tuple[Operand, Operand] = (HISTORY_RANGE, CASE_RANGE),
) -> None:
    """Declare CML_<key> and CML_<key>_FIT for `method`. `examples` are `data` and `x` in its help."""
    setting = Argument(
        method.primary_option,
        f"{METHOD_OPTIONS[method.primary_option].help} Omit it for the default.",
        True,
    )

    @declare_function(
        f"CML_{method.key}",
        *(data, setting, x, OPTIONS),
        group="Methods",
        example=(examples[0], method.example_value, examples[1]),
        help=f"{method.title}: an estimate for each case in x, or without x for each row of data.",
    )
    def predict_with_method(data: Value, setting: Value, x: Value, options: Value) -> Value:
        return predict_rows(get_or_fit_model(method, data, setting, options).fit, x)

    @declare_function(
        f"CML_{method.key}_FIT",
        *(data, setting, OPTIONS),
        group="Methods",
        example=(examples[0], method.example_value),
        help=f"{method.title}: a model cell, for functions such as CML_PREDICT and CML_SUMMARY.",
        returns_model=True,
    )
    def fit_method(data: Value, setting: Value, options: Value) -> Value:
        return get_or_fit_model(method, data, setting, options).label


for _method in METHODS.values():
    declare_method(_method)


@declare_function(
    "CML_FIT",
    DATA,
    METHOD,
    OPTIONS,
    group=GROUP,
    example=(HISTORY_RANGE, "KNN", "k=3; form=power"),
    returns_model=True,
    options=MODEL_OPTIONS,
)
def fit_named_method(data: Value, method: Value, options: Value) -> Value:
    """A model, with the method named in a cell. Give its setting as an option, such as k=7."""
    return get_or_fit_model(find_method(as_text(method, "method")), data, None, options).label


@declare_function("CML_PREDICT", MODEL, OPTIONAL_X, group=GROUP, example=(EQUATION_MODEL, CASE_RANGE))
def predict_costs(model: Value, x: Value) -> Value:
    """A model's estimate for each case in x, or without x for each row of its data."""
    return predict_rows(get_cached_model(model).fit, x)


@declare_function(
    "CML_INTERVAL",
    *(
        MODEL,
        X,
        Argument("level", "The coverage probability of the prediction interval; 0.8 if omitted.", True),
    ),
    group=GROUP,
    example=(EQUATION_MODEL, CASE_RANGE),
)
def predict_intervals(model: Value, x: Value, level: Value) -> Value:
    """The lower and upper bounds of each case's prediction interval, one row per case."""
    fit = get_cached_model(model).fit
    cases = require_cases(x, fit.table)
    coverage = DEFAULT_INTERVAL_LEVEL if is_omitted(level) else as_probability(level, "level")
    return estimates.predict_percentiles(fit, cases, compute_interval_probabilities(coverage))


@declare_function(
    "CML_PERCENTILE",
    *(MODEL, X, Argument("p", "A probability such as 0.8, or a column of them for an S-curve.")),
    group=GROUP,
    example=(EQUATION_MODEL, CASE_RANGE, ((0.2,), (0.5,), (0.8,))),
)
def predict_percentiles(model: Value, x: Value, p: Value) -> Value:
    """The cost that a case stays under with probability p. A column of p gives one row per probability and
    one column per case; otherwise there is one row per case.
    """
    fit = get_cached_model(model).fit
    probabilities = [as_probability(cell, "p") for cell in get_nonblank_cells(p, "p") or [None]]
    cases = require_cases(x, fit.table)
    require_at_most(len(cases) * len(probabilities), MAX_CELLS, "cases times probabilities")
    by_case = estimates.predict_percentiles(fit, cases, np.array(probabilities))
    return list(zip(*by_case, strict=True)) if len(as_rows(p, "p")) > 1 else by_case


@declare_function(
    "CML_DATA",
    Argument("known_y", "The costs: one column, with or without its header."),
    Argument("known_x", "One or more columns of drivers, for the same rows."),
    *(Argument(f"known_x{number}", "More drivers.", True) for number in range(2, MAX_DRIVER_RANGES + 1)),
    group=GROUP,
    example=(COST_RANGE, WEIGHT_RANGE),
    aligns_ranges=True,
)
def join_data_ranges(known_y: Value, *known_x: Value) -> Value:
    """One table from separate ranges, given as for LINEST. Use it wherever a function takes data."""
    return join_ranges(as_rows(known_y, "known_y"), [as_rows(x, "known_x") for x in known_x if x is not None])
