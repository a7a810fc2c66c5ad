"""Row weights and groups in the equation methods, against statsmodels, scikit-learn and refits."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from tests.models.parametric.helpers import get_coefficient_values, get_standard_errors, simulate_unit_table
from xlcostml import call
from xlcostml.models import MUPE, OLS, SVR, ZMPE, Bayes, ElasticNet, GradientDescent, Lasso, Ridge
from xlcostml.models.baselines import compute_single_driver_errors
from xlcostml.models.classification import BinaryClassifier
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.dataframes import read_training_drivers
from xlcostml.tables.metadata import RowMetadata

X, COST = simulate_unit_table(24)
COUNTS = np.random.default_rng(1).integers(1, 6, 24)
WEIGHTS = COUNTS / COUNTS.mean()
GROUPS = np.arange(24) % 6
METHODS = [OLS, MUPE, ZMPE, GradientDescent, Ridge, Lasso, ElasticNet, Bayes, SVR]


def build_training_set(drivers, cost, **metadata):
    return TrainingSet.from_drivers(read_training_drivers(drivers)[0], cost, metadata=RowMetadata(**metadata))


def test_weighted_black_box_equation_and_interval_match_the_reference(public_data):
    cost, weight_lb = pd.read_csv(public_data / "reference/hu2015_blackbox.csv").to_numpy().T
    model = OLS().fit(weight_lb[:, None], cost, sample_weight=1 / weight_lb)
    assert get_coefficient_values(model) == pytest.approx([10.75025, 21.70516], abs=5e-6)
    cells = [["Cost", "Mass", "Credibility"], *np.column_stack([cost, weight_lb, 1 / weight_lb]).tolist()]
    fit = call("CML_OLS_FIT", cells, "linear", "weights=Credibility")
    interval = call("CML_INTERVAL", fit, [["Mass", "Credibility"], [3, 1 / 3]])
    assert np.ravel(interval) == pytest.approx([34.886, 116.846], abs=5e-4)


@pytest.mark.parametrize("model", [OLS(), OLS("factor"), GradientDescent(), Ridge(0)], ids=str)
def test_least_squares_matches_statsmodels_wls(model):
    columns = X if model.form == "factor" else sm.add_constant(X)
    reference = sm.WLS(COST, columns, WEIGHTS).fit()
    model.fit(X, COST, sample_weight=COUNTS)
    assert get_coefficient_values(model) == pytest.approx(reference.params)
    assert get_standard_errors(model) == pytest.approx(reference.bse)
    expected = reference.get_prediction(columns, weights=1.0).conf_int(obs=True, alpha=0.2)
    assert model.predict_interval(X) == pytest.approx(expected)


def test_zero_weight_removes_a_degree_of_freedom():
    model = OLS().fit(X, COST, sample_weight=np.append(0, COUNTS[1:]))
    assert model.equation_.degrees_of_freedom == 19
    assert get_standard_errors(model) == pytest.approx(
        sm.WLS(COST[1:], sm.add_constant(X[1:]), COUNTS[1:]).fit().bse
    )


def test_power_mupe_matches_a_weighted_gamma_glm():
    family = sm.families.Gamma(sm.families.links.Log())
    reference = sm.GLM(COST, sm.add_constant(np.log(X)), family, var_weights=COUNTS).fit(tol=1e-14)
    model = MUPE().fit(X, COST, sample_weight=COUNTS)
    assert model.predict(X) == pytest.approx(reference.fittedvalues)
    assert get_standard_errors(model)[1:] == pytest.approx(reference.bse[1:])


def test_nonlinear_least_squares_matches_weighted_curve_fit():
    model = OLS("power", space="unit").fit(X[:, :1], COST, sample_weight=COUNTS)
    values, covariance = optimize.curve_fit(
        lambda x, a, b: a * x**b, X[:, 0], COST, [50, 1], sigma=COUNTS**-0.5, xtol=1e-14, ftol=1e-14
    )
    assert get_coefficient_values(model) == pytest.approx(values, rel=1e-6)
    assert get_standard_errors(model) == pytest.approx(np.sqrt(covariance.diagonal()), rel=1e-5)


@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (Ridge(0.3), linear_model.Ridge(24 * 0.3)),
        (Lasso(16), linear_model.Lasso(8, tol=1e-12)),
        (ElasticNet(0.5, 9), linear_model.ElasticNet(5, l1_ratio=0.9, tol=1e-12)),
    ],
    ids=str,
)
def test_penalized_fits_match_sklearn(model, reference):
    standardized = StandardScaler().fit_transform(X, sample_weight=WEIGHTS)
    expected = reference.fit(standardized, COST, sample_weight=WEIGHTS).predict(standardized)
    assert model.fit(X, COST, sample_weight=COUNTS).predict(X) == pytest.approx(expected)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_log_svr_matches_libsvm(kernel):
    inputs = (
        np.log(X) if kernel == "linear" else StandardScaler().fit_transform(np.log(X), sample_weight=WEIGHTS)
    )
    reference = svm.SVR(kernel=kernel, C=0.5, epsilon=0.15, gamma=1 / 3, tol=1e-8)
    expected = np.exp(reference.fit(inputs, np.log(COST), sample_weight=WEIGHTS).predict(inputs))
    model = SVR(C=0.5, loss="log", kernel=kernel).fit(X, COST, sample_weight=COUNTS)
    assert model.predict(X) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "model",
    [
        *(method(form) for method in (MUPE, ZMPE) for form in ("linear", "power", "triad")),
        ZMPE(bounds={"Constant": (75, None)}),
        OLS("power", estimate="mean"),
        GradientDescent(0.1, 5),
        SVR(C=1.0),
    ],
    ids=str,
)
def test_integer_weights_equal_repeated_rows(model):
    repeated = clone(model)
    if isinstance(model, SVR):
        repeated.set_params(C=1 / COUNTS.mean())
    repeated.fit(X.repeat(COUNTS, axis=0), COST.repeat(COUNTS))
    assert model.fit(X, COST, sample_weight=COUNTS).predict(X) == pytest.approx(repeated.predict(X))


def test_bayes_with_vague_priors_matches_wls():
    model = Bayes({f"x{number}": (0, 1e6) for number in (1, 2, 3)}, "linear").fit(
        X, COST, sample_weight=COUNTS
    )
    reference = sm.WLS(COST, sm.add_constant(X), COUNTS).fit()
    assert get_coefficient_values(model) == pytest.approx(reference.params)
    ratios = get_standard_errors(model) / reference.bse
    assert ratios == pytest.approx(np.full(4, ratios[0]))


@pytest.mark.parametrize("method", METHODS)
def test_rescaling_the_weights_changes_nothing(method):
    first, second = (method().fit(X, COST, sample_weight=COUNTS * unit) for unit in (1, 3e-7))
    assert get_coefficient_values(first) == pytest.approx(get_coefficient_values(second))
    assert get_standard_errors(first) == pytest.approx(get_standard_errors(second), nan_ok=True)
    assert first.predict(X) != pytest.approx(method().fit(X, COST).predict(X), rel=1e-3)


def test_weighted_ridge_leave_one_out_matches_refits():
    model = Ridge().fit(X, COST, sample_weight=COUNTS)
    standardized, errors = StandardScaler().fit_transform(X, sample_weight=WEIGHTS), []
    for index, is_kept in enumerate(~np.eye(24, dtype=bool)):
        refit = linear_model.Ridge(24 * 0.2).fit(standardized[is_kept], COST[is_kept], WEIGHTS[is_kept])
        errors.append(COST[index] - refit.predict(standardized[[index]])[0])
    [error] = model.compute_validation_curve(model.design_, [(0.2,)]).errors
    assert error == pytest.approx(np.sqrt(np.average(np.square(errors), weights=WEIGHTS)))


@pytest.mark.parametrize("model", [Ridge(0.2), Lasso(4.0), ElasticNet(0.2, 4.0)], ids=str)
@pytest.mark.parametrize("fixed", [None, {"x1": 40.0}], ids=str)
def test_grouped_validation_matches_refits_without_each_group(model, fixed):
    model, residuals = clone(model).set_params(fixed=fixed), np.empty(24)
    for is_held_out in np.arange(6)[:, None] == GROUPS:
        model.fit(X[~is_held_out], COST[~is_held_out], sample_weight=COUNTS[~is_held_out])
        residuals[is_held_out] = COST[is_held_out] - model.predict(X[is_held_out])
    model.fit(X, COST, sample_weight=COUNTS, groups=GROUPS)
    penalty = tuple(model.settings_[name] for name in model.tuned_parameters)
    [error] = model.compute_validation_curve(model.design_, [penalty]).errors
    assert error == pytest.approx(np.sqrt(np.average(residuals**2, weights=COUNTS)))


@pytest.mark.parametrize("groups", [np.arange(24), GROUPS])
def test_single_driver_errors_match_refits_without_each_group(groups):
    frame = pd.DataFrame(
        {"size": X[:, 0], "orbit": np.array(["LEO", "GEO", "MEO", "LEO"])[np.arange(24) % 4]}
    )
    training_set = build_training_set(frame, COST, weights=COUNTS * 1.0, groups=groups)
    errors = compute_single_driver_errors(training_set, training_set.get_design("linear", False))
    for column_index, columns in enumerate([X[:, :1], pd.get_dummies(frame["orbit"]).to_numpy(float)]):
        residuals = np.empty(24)
        for is_held_out in np.unique(groups)[:, None] == groups:
            refit = linear_model.LinearRegression().fit(
                columns[~is_held_out], COST[~is_held_out], COUNTS[~is_held_out]
            )
            residuals[is_held_out] = COST[is_held_out] - refit.predict(columns[is_held_out])
        assert errors[column_index] == pytest.approx(np.sqrt(np.average(residuals**2, weights=COUNTS)))


def test_weighted_logistic_regression_matches_sklearn():
    outcome = (np.median(COST) < COST) * 1.0
    model = BinaryClassifier().fit_training_set(build_training_set(X, outcome, weights=COUNTS * 1.0))
    design = model.design_
    reference = linear_model.LogisticRegression(C=model.settings_["C"], tol=1e-12)
    reference.fit(design.standardized, design.cost, design.weights)
    assert model.slopes_ * design.column_scales == pytest.approx(reference.coef_[0], rel=1e-5)
