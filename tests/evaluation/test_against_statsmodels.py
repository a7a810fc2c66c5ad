"""Least-squares coefficients, statistics, prediction intervals and diagnostics match statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.outliers_influence import variance_inflation_factor

from tests.simulated import simulate_programs, to_records
from xlcostml import call

TABLE = simulate_programs(20)
FRAME = pd.DataFrame(TABLE[1:], columns=TABLE[0])
CASE = {"Weight": [900.0], "Life": [40.0], "Orbit": ["HEO"]}
FORMULAS = {
    "linear": "Cost ~ Weight + Life + Orbit",
    "power": "np.log(Cost) ~ np.log(Weight) + np.log(Life) + Orbit",
}
# Reorders the statsmodels parameters as CML_COEF lists them. Both use GEO as the reference level.
TERM_ORDER = [0, 3, 4, 1, 2]


@pytest.fixture(params=FORMULAS)
def fitted_models(request):
    inverse_transform = np.exp if request.param == "power" else np.positive
    return (
        call("CML_OLS_FIT", TABLE, request.param),
        smf.ols(FORMULAS[request.param], FRAME).fit(),
        inverse_transform,
    )


def test_coefficients_match(fitted_models):
    model, reference, inverse_transform = fitted_models
    actual = pd.DataFrame(to_records(call("CML_COEF", model)))
    assert actual["Term"].tolist() == ["Constant", "Weight", "Life", "Orbit=HEO", "Orbit=LEO"]
    values = reference.params.to_numpy()[TERM_ORDER]
    assert actual["Coefficient"].tolist() == pytest.approx(
        [inverse_transform(values[0]), *values[1:3], *inverse_transform(values[3:])]
    )
    assert actual["Std error"][1:3].tolist() == pytest.approx(reference.bse.to_numpy()[3:])
    assert actual["t"].tolist() == pytest.approx(reference.tvalues.to_numpy()[TERM_ORDER])
    assert actual["p"].tolist() == pytest.approx(reference.pvalues.to_numpy()[TERM_ORDER])


def test_summary_statistics_match(fitted_models):
    model, reference, inverse_transform = fitted_models
    actual, space = dict(call("CML_SUMMARY", model)), "logs" if inverse_transform is np.exp else "cost units"
    estimates = inverse_transform(reference.fittedvalues)
    errors = FRAME.Cost / estimates - 1
    expected = {
        f"R2 ({space})": reference.rsquared,
        f"Adjusted R2 ({space})": reference.rsquared_adj,
        f"Standard error ({space})": reference.scale**0.5,
        "F": reference.fvalue,
        "p of F": reference.f_pvalue,
        "RMSE (cost units)": ((FRAME.Cost - estimates) ** 2).mean() ** 0.5,
        "SPE": ((errors**2).sum() / reference.df_resid) ** 0.5,
        "GRSQ": np.corrcoef(FRAME.Cost, estimates)[0, 1] ** 2,
        "Bias": errors.mean(),
    }
    assert {name: actual[name] for name in expected} == pytest.approx(expected)


def test_prediction_intervals_match(fitted_models):
    model, reference, inverse_transform = fitted_models
    expected = inverse_transform(reference.get_prediction(pd.DataFrame(CASE)).conf_int(obs=True, alpha=0.1))
    assert np.array(
        call("CML_INTERVAL", model, [[value for [value] in CASE.values()]], 0.9)
    ) == pytest.approx(expected)


def test_residuals_and_leave_one_out_scores_match(fitted_models):
    model, reference, inverse_transform = fitted_models
    actual, influence = pd.DataFrame(to_records(call("CML_RESIDUALS", model))), reference.get_influence()
    held_out = inverse_transform(reference.model.endog - influence.resid_press)
    assert actual["Leverage"].tolist() == pytest.approx(influence.hat_matrix_diag)
    assert actual["Cook's D"].tolist() == pytest.approx(list(influence.cooks_distance[0]))
    assert actual["Held-out"].tolist() == pytest.approx(held_out)
    cost = FRAME.Cost.to_numpy()
    scores = dict(call("CML_SCORE", model)[1:])
    assert scores["MAPE"] == pytest.approx(np.mean(abs(cost - held_out) / cost))
    assert scores["PRED(25)"] == pytest.approx(np.mean(abs(cost - held_out) / cost <= 0.25))
    assert scores["R2"] == pytest.approx(1 - np.mean((cost - held_out) ** 2) / cost.var())
    assert scores["Typical miss"] == pytest.approx(np.exp(np.mean(abs(np.log(held_out / cost)))) - 1)


def test_score_on_test_data_matches(fitted_models):
    model, reference, inverse_transform = fitted_models
    test_table = simulate_programs(8, seed=5)
    frame = pd.DataFrame(test_table[1:], columns=test_table[0])
    expected = ((frame.Cost - inverse_transform(reference.predict(frame))) ** 2).mean() ** 0.5
    assert call("CML_SCORE", model, "rmse", [row[::-1] for row in test_table]) == pytest.approx(expected)
    assert call("CML_SCORE", model, "rmse", test_table[1:]) == pytest.approx(expected)


def test_max_vif_matches():
    drivers = smf.ols(FORMULAS["power"], FRAME).exog
    [actual] = [
        row["Value"]
        for row in to_records(call("CML_CHECK", TABLE, None, "form=power"))
        if row["Check"] == "Collinearity"
    ]
    assert actual == pytest.approx(max(variance_inflation_factor(drivers, i) for i in range(1, 5)))
