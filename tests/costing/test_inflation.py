"""CML_INFLATE against published conversions, and index tables as people paste them."""

import csv
from datetime import date

import pytest

from xlcostml import CellError, call

# Simulated: exactly 2%, 3% and 5% growth.
LEVELS = {2020: 100, 2021: 102, 2022: 105.06, 2023: 110.313}
RATES = {2021: 2, 2022: 3, 2023: 5}


@pytest.fixture
def read_index(public_data):
    def read_rows(name):
        with (public_data / "estimating" / name).open() as file:
            return list(csv.reader(file))

    return read_rows


def inflate(*arguments):
    return call("CML_INFLATE", *arguments)


def test_cpi_u_matches_the_published_annual_averages():
    # Bureau of Labor Statistics: 172.2 for 2000 and 258.811 for 2020.
    assert inflate(172.2, 2000, "FY20", "cpi-u") == pytest.approx(258.811)


def test_single_rate_compounds_in_both_directions():
    assert inflate(100, 1990, 1992, "10%") == pytest.approx(121)
    assert inflate(121, 2032, 2030, 0.1) == pytest.approx(100)


def test_outlays_give_the_weighted_indexes_of_cebok_module_5():
    assert inflate(1, 2020, 2020, 0.1, "to=then-year; outlays=0.4 0.3 0.2 0.1") == pytest.approx(
        1.0952, abs=1e-4
    )
    raw = list(enumerate((1, 1.016, 1.0323, 1.0539, 1.0761), 2020))
    options = "to=then-year; outlays=.5233 .361 .0579 .0393 .0185"
    assert inflate(1, 2020, 2020, raw, options) == pytest.approx(1.0109, abs=5e-5)


def test_joint_inflation_calculator_examples(read_index):
    index = read_index("navy_apn_2014.csv")
    assert inflate(100_000, 2012, 2014, index) == pytest.approx(103_022.50, abs=0.01)
    assert inflate(100_000, 2012, 2005, index, "to=then-year") == pytest.approx(90_032.15, abs=0.01)
    both = "from=then-year; to=then-year"
    assert inflate(101_781.83, 2006, 2008, index, both) == pytest.approx(105_717.19, abs=0.01)


# The published rates are rounded. Omitting the transition quarter would lose 2.1%.
@pytest.mark.parametrize(("options", "tolerance"), [(None, 2e-4), ("column=rate_percent", 3e-3)])
def test_nasa_index_includes_the_transition_quarter(read_index, options, tolerance):
    index = read_index("nasa_nnsi_fy.csv")
    factors = inflate(1, [[1969], [2000], [1976]], [[2024], [2025], [1977]], index, options)
    assert [factor for (factor,) in factors] == pytest.approx([10.308, 1.922, 1.108], rel=tolerance)


def test_several_index_columns_are_asked_for_by_name(read_index):
    index = read_index("omb_deflators_fy.csv")
    assert '"gdp_price_index", "defense_outlays"' in inflate(1, 1969, 2023, index).reason
    assert inflate(1, 1969, 2023, index, "column=gdp_price_index") == pytest.approx(6.50, abs=0.005)


def make_monthly_rows(format_month, months):
    rows = [[format_month(year, month), level + month - sum(months) / len(months)]
            for year, level in LEVELS.items() for month in months]  # fmt: skip
    return [["Date", "Price"], *rows, [format_month(2024, 1), 500]]


@pytest.mark.parametrize(
    "index",
    [
        list(LEVELS.items()),
        list(LEVELS.items())[::-1],
        [list(LEVELS), list(LEVELS.values())],
        [["Table 3: 2020 = 100", None], [None, None], ["FY", "Index"], *LEVELS.items(), ["Source: x", None]],
        [[f"FY{year % 100}", level] for year, level in LEVELS.items()],
        [[f"{year} estimate", str(level)] for year, level in LEVELS.items()],
        [[f"{year - 1}-{year % 100}", level] for year, level in LEVELS.items()],
        [[year, f"{level:.3f}".replace(".", ",")] for year, level in LEVELS.items()],
        make_monthly_rows(lambda year, month: f"{year}-T{(month + 2) // 3}", (1, 4, 7, 10)),
        [["Year", "Inflation"], *RATES.items()],
        [["Jahr", "Teuerung"], *RATES.items()],
        [[year, f"{rate}%"] for year, rate in RATES.items()],
        [["Year", "Rate %"], *([year, rate / 100] for year, rate in RATES.items())],
        [["Year", "Weighted", "Raw"], *([year, level + year % 9, level] for year, level in LEVELS.items())],
        make_monthly_rows(lambda year, month: date(year, month, 1), range(1, 13)),
        make_monthly_rows(lambda year, month: (date(year, month, 1) - date(1899, 12, 30)).days, range(1, 13)),
        make_monthly_rows(lambda year, month: f"{month}/1/{year}", range(1, 13)),
        make_monthly_rows(lambda year, month: f"{year} Q{(month + 2) // 3}", (1, 4, 7, 10)),
        [["Year", *(date(2000, month, 1).strftime("%b") for month in range(1, 13)), "HALF1"],
         *([year, *[level] * 12, 1] for year, level in LEVELS.items())],
    ],
)  # fmt: skip
def test_index_layouts_give_one_result(index):
    assert inflate(100, 2020, 2023, index) == pytest.approx(110.313)
    assert "ends in 2023" in inflate(100, 2020, 2024, index).reason
    assert inflate(100, 2020, 2024, index, "rate=0.1") == pytest.approx(110.313 * 1.1)


@pytest.mark.parametrize(
    ("header", "values", "expected_text"),
    [
        ("前年比", [1.0, 1.1, 1.2, 1.4, 1.5], "levels or percentage rates"),
        ("Variación anual", [2.0] * 5, "levels or percentage rates"),
        ("Annual factor", [1.02] * 5, "levels or percentage rates"),
        ("Vorjahr=100", [102, 102.1, 101.9, 102, 102.2], "levels or percentage rates"),
        ("Multiplier", [1.52, 1.37, 1.22, 1.09, 1], "multipliers to a base year"),
    ],
)
def test_column_that_may_not_hold_price_levels_is_refused(header, values, expected_text):
    assert expected_text in inflate(1, 2020, 2024, [["Year", header], *enumerate(values, 2020)]).reason


def test_weighted_index_alone_converts_to_its_base_year_only():
    index = [["Year", "Weighted index (2021 = 1)"], [2020, 0.99], [2021, 1.02], [2022, 1.05]]
    assert inflate(105, 2022, 2021, index, "from=then-year") == pytest.approx(100)
    assert "needs a raw index" in inflate(105, 2022, 2020, index, "from=then-year").reason


def test_result_keeps_the_shape_header_blanks_and_cases_and_a_bad_row_fails_alone():
    costs = [["Cost"], [100], [None], ["?"], ["$1,000"], [5]]
    header, first, blank, case, text, bad = inflate(
        costs, [["Year"], [2020], [2020], [None], [2021], [20]], 2021, 0.1
    )
    assert [header, blank, case] == [["Cost"], [None], ["?"]]
    assert first + text == pytest.approx([110, 1000])
    assert "from_year must be a year" in bad[0].reason


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        ((1, 2020, 2021, 3), "enter 0.03"),
        ((1, 2020, 2021, None), "index is blank"),
        ((1, 2020, 2021, "GDP"), "only bundled index"),
        ((1, 45_000, 2021, 0.02), "is a date"),
        ((1, 2020, date(2021, 1, 1), 0.02), "is a date"),
        ((1, 1900, 2021, "CPI-U"), "no value for 1900"),
        ((1, 2020, 2021, [["Year", "Rate"], [2020, 0.5], [2021, 0.3]]), "percentages or fractions"),
        (
            (1, 2020, 2021, [["Year", "Rate"], [2020, 0.02], [2021, 0.03], [2022, 2.5]]),
            "percentages or fractions",
        ),
        ((1, 2020, 2021, [[2020, 2.1], [2021, 2.2], [2022, 2.3]]), "price levels or percentage rates"),
        ((1, 2020, 2023, [["Year", "Rate %"], [2021, 2], [2023, 3]]), "no rate for 2022"),
        ((1, 2020, 2021, [[2020, 100], [2020, 101], [2021, 102]]), "2 values for 2020"),
        ((1, 2020, 2021, 0.02, "to=then-year; outlays=0.5 0.4"), "sum to 0.9"),
        ((1, 2022, 2023, list(LEVELS.items()), "to=then-year; outlays=0.5 0.5"), "2024 is needed"),
        (([[1], [2], [3]], [[2020], [2021]], 2021, 0.02), "from_year has 2 rows"),
    ],
)
def test_ambiguous_or_invalid_input_names_the_cause(arguments, expected_text):
    error = inflate(*arguments)
    assert isinstance(error, CellError)
    assert expected_text in error.reason
