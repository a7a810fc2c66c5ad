"""No input gives a traceback, NaN, infinity or an error without a reason."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.simulated import assert_no_error, simulate_programs
from xlcostml import CellError, call
from xlcostml.errors import FitError
from xlcostml.functions.dispatch import FUNCTIONS, evaluate_formula
from xlcostml.models.registry import METHODS

HEADER, *ROWS = simulate_programs(9)
RNG = np.random.default_rng(0)
EDGE_CASE_TABLES = {
    "one row": [HEADER, ROWS[0]],
    "two rows": [HEADER, *ROWS[:2]],
    "three rows": [HEADER, *ROWS[:3]],
    "constant cost": [HEADER, *([5.0, *row[1:]] for row in ROWS)],
    "all costs zero": [HEADER, *([0.0, *row[1:]] for row in ROWS)],
    "a negative cost": [HEADER, *ROWS, [-4.0, *ROWS[0][1:]]],
    "duplicate rows": [HEADER, *ROWS[:2] * 4],
    "identical rows": [HEADER, *ROWS[:1] * 6],
    "no drivers": [[row[0]] for row in (HEADER, *ROWS)],
    "a perfect line": [["Cost", "Weight"], *([2.0 * size, size] for size in range(1, 8))],
    "more drivers than rows": RNG.uniform(1, 9, (6, 12)).tolist(),
    "tiny values": (RNG.uniform(1, 9, (8, 3)) * 1e-12).tolist(),
    "huge values": (RNG.uniform(1, 9, (8, 3)) * 1e14).tolist(),
    "values from 1e-12 to 1e15": (10 ** RNG.uniform(-12, 15, (9, 3))).tolist(),
}
CELLS = st.sampled_from(
    [
        None,
        "",
        " ",
        "?",
        "abc",
        "=1+1",
        "power",
        "1,000",
        True,
        0,
        -1,
        0.5,
        3,
        1e-300,
        1e300,
        math.nan,
        math.inf,
    ]
) | st.sampled_from([CellError("#N/A"), CellError("#REF!"), "OLS | Cost | 9 rows | #" + "0" * 20, "\ud800"])
ARGUMENTS = CELLS | st.lists(st.lists(CELLS, max_size=4), max_size=4)


def assert_valid_cells(result):
    if isinstance(result, list):
        assert len({len(row) for row in result}) == 1
    for cell in (cell for row in result for cell in row) if isinstance(result, list) else [result]:
        if isinstance(cell, CellError):
            assert cell.reason
            assert "report it" not in cell.reason, cell.reason
        else:
            assert type(cell) in (str, bool) or (type(cell) is float and math.isfinite(cell))


def get_expected_fit_error(method, table_name, form):
    """Return part of the reason why `method` cannot fit the table in `form`, or None if it must fit."""
    uses_percent_errors = method in ("MUPE", "ZMPE")
    if table_name in ("two rows", "three rows", "more drivers than rows"):
        return "coefficients" if uses_percent_errors or method in ("OLS", "GD") else None
    if table_name in ("all costs zero", "a negative cost"):
        return "Cost is" if uses_percent_errors or form == "power" else None
    if table_name == "values from 1e-12 to 1e15" and uses_percent_errors and form == "linear":
        return "did not converge"
    return None


@pytest.mark.parametrize("table_name", EDGE_CASE_TABLES)
@pytest.mark.parametrize("method", METHODS)
def test_every_method_fits_edge_case_tables_or_fails_as_expected(method, table_name):
    table = EDGE_CASE_TABLES[table_name]
    case = [table[1][1:]]
    for form in ("linear", "power"):
        assert_valid_cells(call("CML_TUNE", table, method, None, f"form={form}"))
        model = call("CML_FIT", table, method, f"form={form}")
        if expected_reason := get_expected_fit_error(method, table_name, form):
            assert isinstance(model, FitError)
            assert expected_reason in model.reason
        else:
            estimates = np.ravel(call("CML_PREDICT", assert_no_error(model)))
            assert estimates.dtype == float, estimates
            assert len(estimates) >= len(table) - 1
        for function in FUNCTIONS.values():
            names = [argument.name for argument in function.arguments if not argument.optional]
            if names[:1] == ["model"]:
                assert_valid_cells(
                    call(
                        function.name, *({"model": model, "x": case, "p": 0.9, "budget": 5}[n] for n in names)
                    )
                )


@pytest.mark.parametrize("table", EDGE_CASE_TABLES.values(), ids=EDGE_CASE_TABLES)
def test_table_functions_handle_edge_case_tables(table):
    described = [[*row, f"alpha beta{index % 2} gamma{index % 3}"] for index, row in enumerate(table)]
    for name in ("CML_COMPARE", "CML_CHECK"):
        assert_valid_cells(call(name, table, [table[1][1:]]))
    assert_valid_cells(call("CML_CLUSTER", table))
    assert_valid_cells(call("CML_CLUSTER", table, 2, "show=profile"))
    assert_valid_cells(call("CML_KEYWORDS", described))
    assert_valid_cells(call("CML_SIMILAR", described, "alpha"))
    for options in ("method=logistic", "method=knn; show=score", "method=forest"):
        assert_valid_cells(call("CML_CLASSIFY", table, table[1][0], None, options))


@pytest.mark.parametrize("function", [f for f in FUNCTIONS.values() if f.arguments], ids=lambda f: f.name)
@settings(max_examples=25)
@given(argument_index=st.integers(0, 3), argument=ARGUMENTS)
def test_arbitrary_argument_returns_valid_cells(function, argument_index, argument):
    arguments = [*map(evaluate_formula, function.example.operands), *[None] * 4][: len(function.arguments)]
    arguments[argument_index % len(arguments)] = argument
    assert_valid_cells(call(function.name, *arguments))
