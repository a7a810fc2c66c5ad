"""`call` from Python: pandas arguments and the scope of the BLAS thread limit."""

from dataclasses import replace
from datetime import date

import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from tests.simulated import assert_no_error, simulate_programs
from xlcostml import call
from xlcostml.functions.dispatch import FUNCTIONS

HEADER, *ROWS = simulate_programs(15)
FRAME = pd.DataFrame(ROWS, columns=HEADER)


def get_blas_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_dataframe_is_read_as_a_range_with_headers():
    expected = assert_no_error(call("CML_OLS_FIT", [HEADER, *ROWS], "power"))
    assert call("CML_OLS_FIT", FRAME, "power") == expected


def test_dataframe_cases_are_matched_by_column_name():
    cases = pd.DataFrame({"Orbit": ["geo"], "Life": [60], "Weight": [500]})
    expected = assert_no_error(call("CML_OLS", FRAME, "power", [500, 60, "GEO"]))
    assert call("CML_OLS", FRAME, "power", cases) == expected


def test_dataframe_dates_and_missing_costs_match_cells():
    rows = [[*row, date(2000 + index, 1, 1)] for index, row in enumerate([*ROWS, [None, 500, 60, "GEO"]])]
    frame = pd.DataFrame(rows, columns=[*HEADER, "Launch"]).astype({"Launch": "datetime64[ns]"})
    assert call("CML_OLS", frame) == assert_no_error(call("CML_OLS", [[*HEADER, "Launch"], *rows]))


def test_series_is_one_column_with_its_name_as_header():
    expected = [row[:2] for row in (HEADER, *ROWS)]
    assert call("CML_DATA", FRAME["Cost"], FRAME["Weight"]) == assert_no_error(
        call("CML_DATA", [row[:1] for row in expected], [row[1:] for row in expected])
    )


def test_empty_dataframe_is_an_input_error():
    assert call("CML_OLS", pd.DataFrame()).code == "#VALUE!"


@pytest.mark.parametrize("divisor", [1, 0], ids=["success", "exception"])
def test_blas_threads_are_limited_during_a_call_only(monkeypatch, divisor):
    counts_during_call = []

    def record_thread_counts():
        counts_during_call.append(get_blas_thread_counts())
        return 1 / divisor

    function = replace(FUNCTIONS["CML_VERSION"], compute=record_thread_counts)
    monkeypatch.setitem(FUNCTIONS, "CML_VERSION", function)
    with threadpool_limits(2, user_api="blas"):
        expected = get_blas_thread_counts()
        call("CML_VERSION")
        assert get_blas_thread_counts() == expected
    assert counts_during_call == [{1} if expected else set()]
