"""CML_CONFIDENCE as the inverse of CML_PERCENTILE."""

import numpy as np
import pytest

from xlcostml import call
from xlcostml.errors import CellError
from xlcostml.fitting.specs import ALL_METHODS
from xlcostml.functions.examples import HISTORY_RANGE

HEADER = ["Weight", "Life", "Orbit"]
CASES = [HEADER, [600, 60, "LEO"], [3000, 100, "GEO"], [900, None, None]]
PROBABILITIES = [0.3, 0.5, 0.7, 0.95]


def fit_model(method="OLS", form="power"):
    return call("CML_FIT", HISTORY_RANGE.value, method, f"form={form}; missing=impute")


@pytest.mark.parametrize("form", ["power", "linear"])
@pytest.mark.parametrize("method", [key for key, method in ALL_METHODS.items() if not method.reads_lots])
def test_confidence_inverts_percentile(method, form):
    model = fit_model(method, form)
    budgets = call("CML_PERCENTILE", model, CASES, [PROBABILITIES])
    confidences = np.array(call("CML_CONFIDENCE", model, CASES, budgets))
    assert confidences == pytest.approx(np.array([PROBABILITIES] * 3), abs=1e-8)


@pytest.mark.parametrize("x", [CASES, CASES[:2]])
@pytest.mark.parametrize("p", [0.7, [[p] for p in PROBABILITIES], [PROBABILITIES]])
def test_result_has_the_shape_of_the_percentiles(x, p):
    budgets = call("CML_PERCENTILE", fit_model(), x, p)
    confidences = np.array(call("CML_CONFIDENCE", fit_model(), x, budgets))
    assert confidences == pytest.approx(np.broadcast_to(p, np.shape(budgets)))


def test_confidence_includes_uncertain_inputs():
    x = [HEADER, [call("CML_UNCERTAIN", 500, 600, 2500), 60, "LEO"]]
    budget = call("CML_PERCENTILE", fit_model(), x, 0.7)
    assert call("CML_CONFIDENCE", fit_model(), x, budget) == pytest.approx(0.7, abs=1e-4)
    assert call("CML_CONFIDENCE", fit_model(), CASES[:2], budget) > 0.8


@pytest.mark.parametrize("method", ["OLS", "KNN"])
def test_extreme_budgets_give_zero_and_one(method):
    [confidences] = call("CML_CONFIDENCE", fit_model(method), CASES[:2], [[-5, 0, 1e30]])
    assert confidences == pytest.approx([0, 0, 1], abs=1e-6)


def test_invalid_case_or_budget_fails_its_own_row():
    x = [HEADER, ["heavy", 60, "LEO"], CASES[1], CASES[1]]
    [[bad_case], [bad_budget], [confidence]] = call(
        "CML_CONFIDENCE", fit_model(), x, [[250], ["ample"], [250]]
    )
    assert isinstance(bad_case, CellError)
    assert "budget must be a number" in bad_budget.reason
    assert confidence == call("CML_CONFIDENCE", fit_model(), CASES[:2], 250)
