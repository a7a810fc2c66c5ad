"""Worksheet functions for a published CER and for the confidence of a budget."""

import numpy as np

from xlcostml.errors import CellError
from xlcostml.fitting.cache import capture_result
from xlcostml.fitting.case_results import predict_confidences
from xlcostml.fitting.fitted_model import get_cached_model
from xlcostml.fitting.published import get_or_parse_model
from xlcostml.fitting.values import as_number, as_rows, as_text, is_blank, is_omitted
from xlcostml.functions.declaration import MODEL, Argument, X, declare_function
from xlcostml.functions.estimation import GROUP, require_cases
from xlcostml.functions.examples import CASE_RANGE, EQUATION_MODEL
from xlcostml.tables.limits import MAX_CELLS, require_at_most
from xlcostml.tables.types import Cell, Value


@declare_function(
    "CML_CER",
    Argument("equation", 'An equation as CML_EQUATION prints one, such as "Effort = 2.94 * KSLOC^1.1".'),
    Argument("spe", "Its standard percent error as a fraction, such as 0.3. Without it, no interval.", True),
    Argument("df", "Its degrees of freedom. If omitted, the error is lognormal.", True),
    group=GROUP,
    example=("Cost = 1.5 * Weight^0.8 * 1.2^[Orbit=GEO]", 0.3, 12),
    returns_model=True,
)
def parse_published_equation(equation: Value, spe: Value, df: Value) -> Value:
    """A model cell from a published equation, whose estimate is the median. With several drivers, x needs
    headers.
    """
    return get_or_parse_model(
        as_text(equation, "equation"),
        None if is_omitted(spe) else as_number(spe, "spe"),
        None if is_omitted(df) else as_number(df, "df"),
    ).label


@declare_function(
    "CML_CONFIDENCE",
    *(
        MODEL,
        X,
        Argument("budget", "A cost, or a range of costs. With one row a case, each case has its own."),
    ),
    group=GROUP,
    example=(EQUATION_MODEL, CASE_RANGE, 250),
)
def compute_budget_confidences(model: Value, x: Value, budget: Value) -> Value:
    """The probability that a case's cost stays within budget: the inverse of CML_PERCENTILE."""
    fit = get_cached_model(model).fit
    cases, rows = require_cases(x, fit.table), list(as_rows(budget, "budget"))
    while len(rows) > 1 and len(rows) != len(cases) and all(map(is_blank, rows[-1])):
        rows.pop()
    width = max([1, *map(len, rows)])
    require_at_most(len(rows) * width, MAX_CELLS, "cells in budget")
    cells = np.array(
        [[_read_budget(cell) for cell in [*row, *[None] * (width - len(row))]] for row in rows or [[]]],
        object,
    )
    # As in CML_PERCENTILE, a column of budgets gives one column a case.
    is_transposed = len(cells) not in (1, len(cases)) and width in (1, len(cases))
    shape = cells.shape
    cells = cells.T if is_transposed else cells if len(cells) in (1, len(cases)) else cells.reshape(1, -1)
    require_at_most(len(cases) * cells.shape[1], MAX_CELLS, "cases times budgets")
    cells = np.broadcast_to(cells, (len(cases), cells.shape[1]))
    is_error = np.vectorize(lambda cell: isinstance(cell, CellError), [bool])(cells)
    confidences = predict_confidences(fit, cases, np.where(is_error, 0.0, cells).astype(np.float64))
    results = np.where(is_error, cells, np.array(confidences, object))
    table: list[list[Cell]] = (
        results.reshape(shape) if len(cases) == 1 else results.T if is_transposed else results
    ).tolist()
    return table


def _read_budget(cell: Cell) -> float | CellError:
    return capture_result(lambda: as_number(cell, "budget"))
