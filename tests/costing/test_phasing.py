"""CML_PHASE against a published spread and independent distribution functions."""

from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from xlcostml import call


def get_costs(*arguments):
    header, *rows = call("CML_PHASE", *arguments)
    assert header == ["Year", "Share", "Cost"]
    return {year: cost for year, _, cost in rows}


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ("beta", "front=0.6", [12.3456, 30.4576, 32.8256, 20.2176, 4.1536]),
        (None, None, [5.792, 25.952, 36.512, 25.952, 5.792]),
        ("beta", "front=40%", [4.1536, 20.2176, 32.8256, 30.4576, 12.3456]),
        ("rayleigh", None, [13.4917, 30.7753, 29.6520, 18.2446, 7.8364]),
        ("weibull", "alpha=2.5; beta=1.7; level=0.15", [16.8192, 27.1321, 25.3174, 18.6854, 12.0460]),
        ([["Share"], [10], [20], [30], [25], [15]], None, [10, 20, 30, 25, 15]),
        ([[0.75, 0.25]], None, [30, 30, 20, 10, 10]),
    ],
)
def test_yearly_percentages(shape, options, expected):
    costs = get_costs(100, 2027, "FY31", shape, options)
    assert list(costs) == list(range(2027, 2032))
    assert list(costs.values()) == pytest.approx(expected, abs=5e-5)


def test_beta_curve_is_a_mixture_of_beta_distributions():
    times = np.linspace(0, 1, 8)
    expected = np.diff(0.64 * stats.beta(2, 4).cdf(times) + 0.36 * stats.beta(3, 3).cdf(times))
    assert list(get_costs(1, 2030, 2036, "beta", "front=0.7").values()) == pytest.approx(expected)


def test_partial_years_match_the_cases_example_workbook():
    costs = get_costs(31_500_000, date(2013, 12, 1), "2018-11-30", "uniform")
    assert list(costs) == list(range(2014, 2020))
    assert list(costs.values()) == pytest.approx([5_247_123.29, *[6_300_000] * 4, 1_052_876.71], abs=0.005)


def test_fiscal_year_is_named_by_the_year_in_which_it_ends():
    dates = date(2026, 10, 1), date(2027, 9, 30)
    assert get_costs(365, *dates, "uniform") == {2027: 365}
    assert get_costs(365, *dates, "uniform", "fiscal_start=1") == pytest.approx({2026: 92, 2027: 273})


@given(
    st.floats(-1e12, 1e12),
    st.integers(40_000, 50_000),
    st.integers(0, 9_000),
    st.sampled_from(["beta", "rayleigh"]),
)
def test_years_sum_to_the_total_exactly(total, start, duration, shape):
    costs = list(get_costs(total, start, start + duration, shape).values())
    assert sum(costs) == sum(costs[::-1]) == total


def test_result_passes_to_inflate_whole_or_by_column():
    phased = call("CML_PHASE", 100, 2027, 2028, "uniform")
    years, _, costs = ([[cell] for cell in column] for column in zip(*phased, strict=True))
    by_column = call("CML_INFLATE", costs, 2026, years, 0.1, "to=then-year")
    assert by_column == [["Cost"], [pytest.approx(55)], [pytest.approx(60.5)]]
    whole = call("CML_INFLATE", phased, 2026, None, 0.1, "to=then-year")
    assert whole[2] == pytest.approx([2028, 60.5 / 115.5, 60.5])


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ((2030, 2027), "before start_time"),
        ((2027, 47_000), "two years, or two dates"),
        ((2027.5, 2030), "must be a year"),
        ((1, 5), "must be a year"),
        ((2027, 2030, "beta", "front=60"), "between 0.1875 and 0.8125"),
        ((2027, 2030, "uniform", "front=0.6"), "front does not apply"),
        ((2027, 2030, [[0.5, 0.4]]), "sum to 0.9"),
        ((2027, 2030, "60:40"), "no shape value"),
    ],
)
def test_invalid_input_names_the_cause(arguments, expected_text):
    assert expected_text in call("CML_PHASE", 100, *arguments).reason
