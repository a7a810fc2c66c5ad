"""The reported form of an equation: digits, centered years, coefficient kinds and native formulas."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from tests.models.parametric.helpers import get_coefficient_values, simulate_unit_table
from xlcostml import call
from xlcostml.models import MUPE, OLS, SVR, ZMPE, Bayes, ElasticNet, GradientDescent, Lasso, Ridge
from xlcostml.models.parametric.formatting import format_equation, get_reported_equation, list_coefficients

METHODS = [OLS, MUPE, ZMPE, GradientDescent, Ridge, Lasso, ElasticNet, Bayes, SVR]
_rng = np.random.default_rng(0)
HISTORY = pd.DataFrame({"Mass": np.exp(_rng.normal(5, 1, 15)), "Year": np.arange(2011.0, 2026)})
COST = (
    HISTORY["Mass"] ** 0.6 * 0.55 ** (HISTORY["Year"] - 2018) * np.exp(_rng.normal(0, 0.1, 15))
).to_numpy()
CENTERED = sm.add_constant(np.column_stack([np.log(HISTORY["Mass"]), HISTORY["Year"] - 2018]))
CELLS = [["Cost", *HISTORY.columns], *np.column_stack([COST, HISTORY]).tolist()]


def evaluate_text(text, frame):
    """Evaluate the right-hand side of an equation or a native formula on the columns of `frame`."""
    expression = text.split("=", 1)[1].replace("^", "**")
    # Decimal arithmetic does not overflow in the intermediate factors.
    expression = re.sub(r"\b\d+\.?\d*(e[+-]\d+)?", r"Decimal('\g<0>')", expression)
    functions = {"Decimal": Decimal, "exp": Decimal.exp, "EXP": Decimal.exp, "LN": Decimal.ln}
    rows = frame.astype(float).map(Decimal).to_dict("records")
    return np.array([eval(expression, functions, row) for row in rows], dtype=float)


def assert_text_reproduces_fit(model, frame, cost):
    text = format_equation(get_reported_equation(model.fit(frame, cost)), "Cost")
    assert evaluate_text(text, frame) == pytest.approx(model.predict(frame), rel=1e-3), text


@pytest.mark.parametrize("form", ["linear", "factor", "power", "exponential", "triad"])
@pytest.mark.parametrize("seed", range(5))
def test_text_reproduces_fitted_values_despite_cancellation(form, seed):
    x, cost = simulate_unit_table(25, 2, seed, noise=0.05)
    offset = 1.0 if form == "triad" else 10.0**seed
    frame = pd.DataFrame({"A": offset + x[:, 0], "B": (offset + x[:, 1]) * 1e4})
    assert_text_reproduces_fit(OLS(form), frame, cost)


def test_text_reproduces_a_cubic_in_the_year():
    years = np.arange(1995.0, 2020)
    frame = pd.DataFrame({"Year": years, "Square": years**2, "Cube": years**3})
    assert_text_reproduces_fit(OLS(), frame, 90 + 0.04 * (years - 2003) ** 3 + np.sin(years))


def test_well_conditioned_equation_keeps_short_coefficients():
    text = format_equation(get_reported_equation(OLS("power").fit(*simulate_unit_table(20, 1))), "Cost")
    assert re.fullmatch(r"Cost = \d\d\.\d\d? \* x1\^\d\.\d{4}", text)


@pytest.mark.parametrize("method", METHODS)
def test_year_is_centered_in_reports_and_not_in_estimator_attributes(method):
    model = method(form="power").fit(HISTORY, COST)
    assert [row.term for row in list_coefficients(model.equation_)] == ["Constant", "Mass", "Year - 2018"]
    assert get_coefficient_values(model)[0] == pytest.approx(
        model.predict(HISTORY.assign(Mass=1, Year=2018))[0]
    )
    assert model.term_names_ == ["Mass", "Year"]
    log_estimates = (
        model.intercept_ + np.column_stack([np.log(HISTORY["Mass"]), HISTORY["Year"]]) @ model.coef_
    )
    assert np.exp(log_estimates) == pytest.approx(model.predict(HISTORY))
    assert_text_reproduces_fit(model, HISTORY, COST)


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (OLS("power"), sm.OLS(np.log(COST), CENTERED)),
        (MUPE(), sm.GLM(COST, CENTERED, sm.families.Gamma(sm.families.links.Log()))),
    ],
    ids=["OLS", "MUPE"],
)
def test_centered_constant_has_the_standard_error_of_a_centered_fit(model, reference):
    rows, results = list_coefficients(model.fit(HISTORY, COST).equation_), reference.fit()
    assert [row.fitted_value for row in rows] == pytest.approx(results.params, abs=1e-6)
    assert [row.fitted_standard_error for row in rows] == pytest.approx(results.bse, rel=1e-5)
    assert [row.t_statistic for row in rows] == pytest.approx(results.tvalues, abs=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        *(method(form="power", fixed={"Constant": 2}) for method in METHODS),
        *(method(bounds={"Constant": (2, None)}) for method in (MUPE, ZMPE, SVR)),
        Bayes({"Constant": (2, 1e-6)}),
    ],
    ids=str,
)
def test_constraints_on_the_constant_apply_at_the_year_origin(model):
    model.fit(HISTORY, COST)
    assert model.predict(HISTORY.assign(Mass=1, Year=2018))[0] == pytest.approx(2)
    assert any("at its bound" in warning for warning in model.get_warnings()) == bool(model.bounds)


@pytest.mark.parametrize("name", ["Year", "Year - 2018"])
def test_year_is_constrained_by_either_name(name):
    for model in OLS("power", fixed={name: 0.6}), MUPE(bounds={name: (0.6, 1)}), Bayes({name: (0.6, 1e-9)}):
        assert get_coefficient_values(model.fit(HISTORY, COST))[2] == pytest.approx(0.6)


def test_lookup_of_the_uncentered_year_fails_only_in_logs():
    assert call("CML_COEF", call("CML_OLS_FIT", CELLS, "linear"), "Year") < 0
    assert (
        'Did you mean "Year - 2018"' in call("CML_COEF", call("CML_OLS_FIT", CELLS, "power"), "Year").reason
    )


@pytest.mark.parametrize(
    ("form", "expected"),
    [
        ("linear", ["Constant", "Slope", "Slope"]),
        ("power", ["Multiplier", "Exponent", "Multiplier"]),
        ("exponential", ["Multiplier"] * 3),
    ],
)
def test_coefficient_kinds(form, expected):
    assert [row.kind for row in list_coefficients(OLS(form).fit(HISTORY, COST).equation_)] == expected


@pytest.mark.parametrize("key", ["OLS", "AUTO"])
@pytest.mark.parametrize("drivers", ["Mass, Year", "Year, Mass"])
def test_formula_follows_the_table_order_and_matches_the_equation(key, drivers):
    model = call(f"CML_{key}_FIT", CELLS, "power", f"drivers={drivers}")
    formula = call("CML_FORMULA", model, "B2:C2")
    assert "LN(B2)" in formula
    assert "(C2-2018)" in formula
    estimates = evaluate_text(formula, HISTORY.set_axis(["B2", "C2"], axis=1))
    assert estimates == pytest.approx(evaluate_text(call("CML_EQUATION", model), HISTORY), rel=1e-3)
    assert estimates == pytest.approx(COST, rel=0.4)
