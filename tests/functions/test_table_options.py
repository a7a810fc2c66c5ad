"""The weights, group, time, exclude, impute and fix options in formulas, and the default form."""

import numpy as np
import pytest
import statsmodels.api as sm

from tests.functions.role_columns import add_role_columns
from tests.report_helpers import run_analysis
from tests.simulated import assert_no_error, simulate_programs, to_records
from xlcostml import call
from xlcostml.functions.examples import OUTCOMES_RANGE

ROW_OPTIONS = "weights=Trust; group=Family; time=Year; exclude=Drop; missing=impute"
CASE = [[400, 55, "GEO"]]
SETTINGS = {"RIDGE": 0.1, "LASSO": 1, "ENET": [[0.1, 1]], "KNN": 3, "TREE": 2, "FOREST": 20, "BOOST": 20}


def get_summary(model):
    return dict(assert_no_error(call("CML_SUMMARY", model)))


def test_summary_and_check_state_every_role_exclusion_and_imputed_cell():
    table = add_role_columns(simulate_programs(80))
    for index, row in enumerate(table[11:71]):
        row[1 + index % 3] = None
    for result in (
        call("CML_SUMMARY", call("CML_OLS_FIT", table, "power", ROW_OPTIONS)),
        call("CML_CHECK", table, None, ROW_OPTIONS),
    ):
        text = str(assert_no_error(result))
        for expected in ("weighted by Trust", 'value in "Family"', "40 groups", "earlier Year", "Cancelled"):
            assert expected in text
        assert sum(row[0] == "Imputed" for row in result) == 60


def test_weighted_statistics_and_diagnostics_match_statsmodels():
    table = add_role_columns(simulate_programs(25))
    values = np.array([[*row[:3], row[4]] for row in table[1:]])
    design, root_weights = sm.add_constant(values[:, 1:3]), np.sqrt(values[:, 3] / values[:, 3].mean())
    expected = sm.WLS(values[:, 0], design, root_weights**2).fit()
    model = call("CML_OLS_FIT", table, None, "weights=Trust; drivers=Weight, Life")
    summary = get_summary(model)
    labels = ("R2 (cost units)", "Adjusted R2 (cost units)", "F", "Standard error (cost units)")
    assert [summary[label] for label in labels] == pytest.approx(
        [expected.rsquared, expected.rsquared_adj, expected.fvalue, np.sqrt(expected.scale)]
    )
    influence = sm.OLS(values[:, 0] * root_weights, design * root_weights[:, None]).fit().get_influence()
    residuals = to_records(call("CML_RESIDUALS", model))
    assert [row["Cook's D"] for row in residuals] == pytest.approx(influence.cooks_distance[0])


def test_diagnostics_with_a_fixed_exponent_match_a_regression_on_the_free_terms():
    table = [row[:3] for row in simulate_programs(25)]
    logs = np.log(table[1:])
    expected = sm.OLS(logs[:, 0] - 0.7 * logs[:, 1], sm.add_constant(logs[:, 2])).fit()
    cooks_d = expected.get_influence().cooks_distance[0]
    residuals = to_records(call("CML_RESIDUALS", call("CML_OLS_FIT", table, "power", "fix Weight=0.7")))
    assert [row["Cook's D"] for row in residuals] == pytest.approx(cooks_d)
    values = {
        row["Check"]: row["Value"] for row in to_records(call("CML_CHECK", table, None, "fix Weight=0.7"))
    }
    assert (values["Significance"], values["Influential row"]) == pytest.approx(
        (expected.rsquared, cooks_d.max())
    )
    assert "Wieght" in call("CML_CHECK", table, None, "fix Wieght=0.7").reason


@pytest.mark.parametrize("name", ["CML_CLUSTER", "CML_KEYWORDS"])
def test_function_that_cannot_use_weights_says_so(name):
    arguments = [None] * (name == "CML_CLUSTER")
    result = call(name, add_role_columns(simulate_programs(12)), *arguments, "weights=Trust")
    assert "cannot use row weights" in result.reason


def test_cluster_and_classify_impute_a_blank_driver():
    table = [list(row) for row in OUTCOMES_RANGE.value]
    table[3][2] = None
    for result in (
        call("CML_CLASSIFY", table, "yes", None, "missing=impute"),
        call("CML_CLUSTER", [[*row[1:], "x"][:2] for row in table], 2, "missing=impute"),
    ):
        assert [type(row[0]) for row in assert_no_error(result)] == [float] * 14


def test_coefficient_table_marks_kinds_and_t_is_the_ratio_of_its_last_columns():
    model = call("CML_OLS_FIT", simulate_programs(25), "power", "fix Weight=0.7")
    constant, weight, life, *levels = to_records(call("CML_COEF", model))
    assert (weight["Coefficient"], weight["Kind"], life["Kind"]) == (0.7, "Exponent, fixed", "Exponent")
    for row in (constant, *levels):
        assert row["Kind"] == "Multiplier"
        assert row["Fitted value"] == pytest.approx(np.log(row["Coefficient"]))
        assert row["t"] == pytest.approx(row["Fitted value"] / row["Fitted std error"])


def test_auto_gives_its_equation_part_with_a_label():
    table = [*(row[:3] for row in simulate_programs(20)), [None, 400, 55]]
    model = call("CML_AUTO_FIT", table)
    assert call("CML_EQUATION", model).startswith("Cost (equation part) = ")
    rows = to_records(call("CML_COEF", model))
    assert all(row["Kind"].endswith("equation part") for row in rows)
    constant, weight, life = (row["Coefficient"] for row in rows)
    expected = get_summary(model)["Row 21: the equation gives"]
    assert constant * 400**weight * 55**life == pytest.approx(expected)
    assert repr(weight) in call("CML_FORMULA", model)


@pytest.mark.parametrize("key", [*SETTINGS, "NEURAL"])
def test_formula_selects_its_form_unless_the_setting_is_given(key):
    table = simulate_programs(20)
    assert call(f"CML_{key}_FIT", table) == call("CML_FIT", table, key, "form=auto")
    setting = SETTINGS.get(key, 2)
    assert call(f"CML_{key}", table, setting, CASE) == call(f"CML_{key}", table, setting, CASE, "form=linear")


@pytest.mark.parametrize("key", ["OLS", "GD"])
def test_least_squares_stays_linear_in_a_formula_but_not_in_a_command(key):
    table = simulate_programs(20)
    assert get_summary(call(f"CML_{key}_FIT", table))["Form"] == "linear"
    assert run_analysis(table, method=key).fitted_model.model.design_.form == "power"


@pytest.mark.parametrize(("options", "expected"), [("lambda1=1", "linear"), ("fix Weight=0.7", "power")])
def test_command_does_not_select_the_form_of_a_given_setting_or_coefficient(options, expected):
    assert run_analysis(simulate_programs(20), options, method="RIDGE").fitted_model.model.form == expected
