"""Bayesian regression against direct integration of the posterior, and in its limiting cases."""

import numpy as np
import pytest
from scipy import stats

from tests.models.parametric.helpers import (
    BUS_COST,
    BUSES,
    get_coefficient_values,
    get_standard_errors,
    simulate_unit_table,
)
from tests.models.simulated_tables import simulate_categorical_table
from xlcostml.models import OLS, Bayes
from xlcostml.models.parametric.formatting import list_coefficients


def integrate_posterior(x, y, priors, cases):
    """Return the posterior means, SDs and predictive CDF of `cases`, integrated over 1,500 error SDs."""
    x, cases = (np.column_stack([np.ones(len(part)), part]) for part in (x, cases))
    means, sds = np.zeros(x.shape[1]), np.append(3e3, 2.5 / x[:, 1:].std(axis=0)) * y.std()
    for index, prior in priors.items():
        means[index], sds[index] = prior
    sigmas = np.geomspace(1e-4, 50, 1500) * y.std()
    covariances = np.linalg.inv(x.T @ x / sigmas[:, None, None] ** 2 + np.diag(sds**-2.0))
    posterior_means = np.einsum("sij,sj->si", covariances, y @ x / sigmas[:, None] ** 2 + means / sds**2)
    deviance = (((y - posterior_means @ x.T) / sigmas[:, None]) ** 2).sum(axis=1) + (
        ((posterior_means - means) / sds) ** 2
    ).sum(axis=1)
    density = (
        (1 - len(y)) * np.log(sigmas) - sigmas / y.std() + (np.linalg.slogdet(covariances)[1] - deviance) / 2
    )
    weights = np.exp(density - density.max())
    weights /= weights.sum()
    mean = weights @ posterior_means
    sd = np.sqrt(weights @ (np.einsum("sii->si", covariances) + (posterior_means - mean) ** 2))
    predictive_sds = np.sqrt(sigmas[:, None] ** 2 + np.einsum("ci,sij,cj->sc", cases, covariances, cases))
    return (
        mean,
        sd,
        lambda values: weights @ stats.norm.cdf(values, posterior_means @ cases.T, predictive_sds),
    )


@pytest.mark.parametrize(
    ("row_count", "driver_count", "priors"),
    [(9, 3, {}), (9, 3, {1: (0.7, 0.1)}), (40, 3, {0: (3.5, 0.2), 2: (-1, 0.05)}), (6, 12, {})],
    ids=str,
)
def test_the_posterior_and_predictive_match_direct_integration(row_count, driver_count, priors):
    (x, cost), (cases, _) = (
        simulate_unit_table(row_count, driver_count),
        simulate_unit_table(5, driver_count, seed=1),
    )
    x, y, cases = np.log(x), np.log(cost), np.log(cases)
    named_priors = {f"x{index}" if index else "Constant": prior for index, prior in priors.items()}
    model = Bayes(named_priors, "linear").fit(x, y)
    mean, sd, cdf = integrate_posterior(x, y, priors, cases)
    assert get_coefficient_values(model) == pytest.approx(mean, abs=1e-4)
    assert get_standard_errors(model) == pytest.approx(sd, rel=1e-3)
    distribution = model.predict_distribution(cases[:, [term.column_index for term in model.equation_.terms]])
    for probability in (0.025, 0.1, 0.5, 0.8, 0.9, 0.975):
        quantiles = stats.t.ppf(
            probability, distribution.degrees_of_freedom, distribution.location, distribution.scale
        )
        assert cdf(quantiles) == pytest.approx(probability, abs=0.03 if 0.1 < probability < 0.9 else 0.01)


def test_weak_priors_converge_to_ols_with_many_rows():
    frame, cost = simulate_categorical_table(600)
    model, ols = Bayes().fit(frame, cost), OLS("power").fit(frame, cost)
    assert get_coefficient_values(model) == pytest.approx(get_coefficient_values(ols), rel=1e-3)
    assert get_standard_errors(model) == pytest.approx(get_standard_errors(ols), rel=0.01)
    assert model.equation_.degrees_of_freedom == pytest.approx(ols.equation_.degrees_of_freedom, rel=0.01)


def test_prior_shifts_exponent_and_reduces_its_standard_error():
    weak, informed = Bayes().fit(BUSES, BUS_COST), Bayes({"weight": (0.6, 0.1)}).fit(BUSES, BUS_COST)
    assert 0.6 < get_coefficient_values(informed)[1] < 0.63 < get_coefficient_values(weak)[1]
    assert get_standard_errors(informed)[1] < 0.1 < get_standard_errors(weak)[1]
    assert ("Prior: Weight", "0.6 +/- 0.1") in informed.get_summary_items()


def test_narrow_prior_fixes_exponent_multiplier_and_constant():
    frame, cost = simulate_categorical_table(40)
    multiplier = next(
        term.name for term in Bayes().fit(frame, cost).equation_.terms if term.level_index is not None
    )
    priors = {"mass": (0.5, 1e-6), multiplier: (1.8, 1e-6), "Constant": (3.0, 1e-6)}
    actual = {
        c.term: (c.value, c.standard_error)
        for c in list_coefficients(Bayes(priors).fit(frame, cost).equation_)
    }
    for name, prior in priors.items():
        assert actual[name] == pytest.approx(prior, rel=1e-4)


def test_diffuse_prior_preserves_precision_of_other_coefficients():
    wide, wider = (
        get_coefficient_values(Bayes({"Life": (0, sd)}).fit(BUSES, BUS_COST)) for sd in (1e4, 1e14)
    )
    assert wider == pytest.approx(wide)


def test_weak_priors_are_unit_invariant():
    x, cost = simulate_unit_table(10)
    units = np.array([1e-9, 1, 1e12])
    expected = 1e6 * Bayes(form="linear").fit(x, cost).predict(x)
    assert Bayes(form="linear").fit(x * units, 1e6 * cost).predict(x * units) == pytest.approx(expected)
