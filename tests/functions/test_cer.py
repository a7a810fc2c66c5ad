"""CML_CER: round trips of printed equations on simulated tables, errors, and the functions of a model."""

import datetime
import math
import random
import re
from statistics import NormalDist

import numpy as np
import pytest
from scipy import stats

from xlcostml import call
from xlcostml.errors import CellError, InputError
from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.functions.examples import DESCRIPTIONS_RANGE
from xlcostml.models.parametric.equation_parser import parse_equation

COCOMO = "Effort = 2.94 * KSLOC^1.0997"
LOTS = [[1, 4, 5], [5, 14, 7], [15, 20, 9], [21, 45, 20], [46, 60, 12], [61, 100, 30]]


def simulate_table(headers=("Cost", "Mass", "Spares", "Year", "Start date", "Orbit", "Crewed", "Margin")):
    rng, rows = np.random.default_rng(0), []
    for index in range(36):
        mass, spares = float(rng.lognormal(6, 0.6)), float(rng.choice([0, 1 / 3, 2, 5.5]))
        year, margin = int(rng.integers(1990, 2020)), float(rng.normal())
        date = datetime.date(2001, 1, 1) + datetime.timedelta(int(rng.integers(5000)))
        orbit, crewed = ["LEO", "a=b]", "LEO", "GEO [high]"][index % 4], ["yes", "no", "no"][index % 3]
        factor = (1 + spares) ** 0.2 * 1.01 ** (year - 2000) * (1 + index % 4 / 9) * rng.lognormal(0, 0.05)
        rows.append([float(30 + mass**0.7 * factor), mass, spares, year, date, orbit, crewed, margin])
    return [list(headers), *rows]


def assert_round_trips(model, x):
    published = call("CML_CER", call("CML_EQUATION", model))
    assert isinstance(published, str), published
    expected = np.ravel(call("CML_PREDICT", model, x))
    assert np.ravel(call("CML_PREDICT", published, x)) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("method", "options"),
    [("OLS", f"form={form}") for form in ("linear", "power", "exponential", "factor", "triad")]
    + [(method, "form=power") for method in ("RIDGE", "LASSO", "MUPE", "SVR", "BAYES", "Plain average")]
    + [("RIDGE", "form=linear"), ("OLS", "form=power; estimate=mean; fix Mass=0.7")],
)
def test_printed_equation_round_trips(method, options):
    table = simulate_table()
    assert_round_trips(call("CML_FIT", table, method, options), table)


@pytest.mark.parametrize("form", ["power", "linear"])
@pytest.mark.parametrize(
    "headers",
    [
        ("Cost = price ($M)", "Mass [kg]", "Spare parts + kits", "FY", "Date", "Type=kind", "exp", "a] * [b"),
        ("[Cost", "2nd stage", "x^2", "Launch year", "Award date", "\u8f68\u9053", "sum", "back\\slash"),
    ],
)
def test_awkward_headers_round_trip(headers, form):
    table = simulate_table(headers)
    assert_round_trips(call("CML_FIT", table, "OLS", [["form", form], ["cost", headers[0]]]), table)


def test_keywords_round_trip():
    table = DESCRIPTIONS_RANGE.value
    model = call("CML_FIT", table, "OLS", "form=power; text=Description")
    assert "mentions" in call("CML_EQUATION", model)
    assert_round_trips(model, table)


def test_equation_part_of_auto_round_trips():
    table = simulate_table()
    model, x = call("CML_FIT", table, "AUTO"), table[:2]
    published = call("CML_CER", call("CML_EQUATION", model))
    assert call("CML_PREDICT", published, x) == pytest.approx(call("CML_EXPLAIN", model, x)[-2][3], rel=1e-3)


@pytest.mark.parametrize("theory", ["unit", "cumulative"])
@pytest.mark.parametrize("basis", ["total", "average"])
@pytest.mark.parametrize(("rate", "column_count"), [("no", 3), ("yes", 3), ("yes", 4)])
def test_learning_curve_round_trips(theory, basis, rate, column_count):
    rows = [
        [90 * (first + last) ** -0.2 * (last - first + 1) ** (basis == "total"), first, last, lot_rate]
        for first, last, lot_rate in LOTS
    ]
    table = [row[:column_count] for row in [["Cost", "First unit", "Last unit", "Rate"], *rows]]
    assert_round_trips(call("CML_LEARN_FIT", table, theory, f"basis={basis}; rate={rate}"), table)


@pytest.mark.parametrize(
    ("text", "x", "expected"),
    [
        (COCOMO, 50, 2.94 * 50**1.0997),
        ("y=x**(-2)*3/4", 2, 3 / 16),
        ("y = 10 / x", 4, 2.5),
        ("y = -5 + x - -1e1", 4, 9),
        ("y = 8 - 2 * x^0.5", 4, 4),
        ("y = 2 * exp(0.5 * x)", 4, 2 * math.e**2),
        ("y = exp(-800) * 2^x", 1200, math.exp(1200 * math.log(2) - 800)),
        ("y = 1 + 2 * 1.1^(Year - 2000)", 2002, 3.42),
        ("y = 2 * 3^(Year - 2000)", "FY2002", 18),
        ("y = 2 * 3^Crewed", "yes", 6),
        ("y = 2 * 3^[Crewed=Yes]", True, 6),
        ("y = 2 * 3^[Orbit=GEO]", "LEO", 2),
        ("y = 2 * 3^[Stealth=x]", [["Stealth", "Name"], [None, "A"]], 2),
        ("y = 7", 1, 7),
    ],
)
def test_typed_equation_has_its_arithmetic_value(text, x, expected):
    assert call("CML_PREDICT", call("CML_CER", text), x) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "position"),
    [
        ("2 * Mass", 1),
        ("y = 2 * Dry mass", 13),
        ("y = 2,5 * x", 6),
        ("y = 2 * x^", 11),
        ("y = 2 * [x", 9),
        ("y = 2 * ln(x)", 9),
        ("y = x^2 + z^2", 11),
        ("y = x^2 * 3^x", 13),
        ("y = 1e999 * x", 5),
        ("y = x / 0", 9),
        ("y = 1 + 2 * 3^(Year - 2000)", 5),
        ("y = 2 * x = 3", 11),
        ("y = 9 * sum(x^-0.2 for x from F to L) (unit theory, 80% slope)", 39),
    ],
)
def test_syntax_error_points_at_the_character(text, position):
    error = call("CML_CER", text)
    assert error.code == "#VALUE!"
    assert f"at character {position} " in error.reason


def test_mutated_text_parses_or_points_at_a_character():
    rng, parsed_count = random.Random(0), 0
    texts = [
        "y = 3 + 2.5 * (a + 1)^0.7 * 1.1^([b c] - 1990) * 1.2^[d=e] / exp(0.1 * f)",
        "[y\\=] = 1e3 - 2 * a + 4 * [d=e] + [d=f]",
        "y = 9 * (L^0.8 - (F - 1)^0.8) / (L - F + 1) * R^-0.1 (cumulative average theory, 87.06% slope)",
        "y = 9 * mean(x^-0.2 for x from F to L) * (L - F + 1)^-0.1",
    ]
    fragments = [*"0123456789+-*/^()[]=\\., ae\n\0\u00b2\U0001f680", "", "", "1e308", "exp(", "exp(-999)"]
    for _ in range(4000):
        characters = list(rng.choice(texts))
        for _ in range(rng.randint(1, 3)):
            index = rng.randrange(len(characters))
            characters[index : index + rng.choice([0, 1, 4])] = [rng.choice(fragments)]
        try:
            with np.errstate(all="ignore"):
                _, equation = parse_equation(text := "".join(characters))
        except InputError as error:
            assert 1 <= int(re.search(r"at character (\d+)", error.reason)[1]) <= len(text) + 1
        else:
            parsed_count += 1
            assert np.isfinite([equation.intercept, equation.factor, *equation.slopes]).all()
    assert 200 < parsed_count < 3000


@pytest.mark.parametrize(("df", "quantile"), [(None, NormalDist().inv_cdf(0.9)), (5, stats.t.ppf(0.9, 5))])
def test_interval_is_log_t_about_the_estimate(df, quantile):
    model, estimate = call("CML_CER", "Cost = 10 + 2 * Mass", 0.3, df), 110
    factor = math.exp(quantile * math.sqrt(math.log(1.09)))
    assert call("CML_INTERVAL", model, 50)[0] == pytest.approx([estimate / factor, estimate * factor])
    assert call("CML_CONFIDENCE", model, 50, estimate * factor) == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("spe", "df", "reason"),
    [(30, None, "enter 0.3"), (-1, None, "spe is -1"), (None, 5, "spe is omitted"), (0.3, 0, "df is 0")],
)
def test_invalid_spe_or_df_is_an_error(spe, df, reason):
    assert reason in call("CML_CER", COCOMO, spe, df).reason


def test_several_drivers_need_headers_and_a_bad_case_fails_alone():
    model = call("CML_CER", "Cost = 2 * Mass^0.5 * 3^[Orbit=GEO]")
    assert (
        'header row with the equation\'s "Mass" and "Orbit"'
        in call("CML_PREDICT", model, [[4, "GEO"]]).reason
    )
    rows = call("CML_PREDICT", model, [["orbit", "Mass"], ["geo", 4], [None, 4], ["GEO", -1], ["LEO", "big"]])
    assert rows[0] == pytest.approx([12])
    assert all(isinstance(cell, InputError) for [cell] in rows[1:])


@pytest.mark.parametrize(
    ("text", "x"),
    [(COCOMO, 50), ("Effort = 7", 1), ("Effort = 9 * sum(x^-0.2 for x from F to L)", [["F", "L"], [2, 5]])],
)
@pytest.mark.parametrize(
    "name", [name for name, function in FUNCTIONS.items() if "model" in [a.name for a in function.arguments]]
)
def test_function_of_a_model_works_or_says_why_not(name, text, x):
    values = {"model": call("CML_CER", text, 0.3), "x": x, "p": 0.7, "budget": 200}
    result = call(name, *(values.get(argument.name) for argument in FUNCTIONS[name].arguments))
    if name in ("CML_IMPORTANCE", "CML_NEIGHBORS", "CML_RESIDUALS", "CML_SCORE"):
        assert "a published equation has none" in result.reason
    elif name == "CML_RULES":
        assert "tree" in result.reason
    else:
        assert not isinstance(result, CellError), result


def test_score_uses_test_data():
    data = [["Cost", "Orbit"], [8, "GEO"], [3, "LEO"]]
    assert call("CML_SCORE", call("CML_CER", "Cost = 2 * 3^[Orbit=GEO]"), "RMSE", data) == pytest.approx(
        2.5**0.5
    )


def test_equation_without_spe_varies_with_its_inputs_alone():
    model = call("CML_CER", "Cost = 2 * Mass")
    assert call("CML_INTERVAL", model, 5).code == "#N/A"
    assert "Give its drivers as x" in call("CML_PREDICT", model).reason
    estimate = call("CML_ESTIMATE", model, call("CML_UNCERTAIN", 0, 3, 9))
    header, total, *_ = call("CML_ROLLUP", [["Element", "Estimate"], ["Bus", estimate]])
    assert total[header.index("Point")] == 6
    assert total[header.index("Mean")] == pytest.approx(8, rel=1e-3)


@pytest.mark.parametrize(("level", "text"), [("GEO", "GOE"), ("embedded", "Embeded"), ("organic", "orgamic")])
def test_misspelled_category_fails_its_own_row(level, text):
    model = call("CML_CER", f"y = 2 * 3^[Kind={level}]")
    results = [row[0] for row in call("CML_PREDICT", model, [["Kind"], [text], [level], ["(other)"]])]
    assert f'Did you mean "{level}"?' in results[0].reason
    assert results[1:] == pytest.approx([6, 2])


@pytest.mark.parametrize(
    ("level", "text"), [("Type A", "Type B"), ("Block1", "Block2"), ("Crewed", "Uncrewed")]
)
def test_similar_category_is_the_base(level, text):
    assert call("CML_PREDICT", call("CML_CER", f"y = 2 * 3^[Kind={level}]"), text) == pytest.approx(2)
