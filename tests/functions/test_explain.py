"""CML_EXPLAIN against hand calculations and a brute-force Shapley oracle, on simulated tables."""

import math
from itertools import pairwise, permutations

import numpy as np
import pytest

from xlcostml import call
from xlcostml.errors import CellError
from xlcostml.evaluation import explanation
from xlcostml.evaluation.shapley import compute_exact_shapley, compute_sampled_shapley
from xlcostml.fitting.specs import ALL_METHODS
from xlcostml.functions.examples import DESCRIPTIONS_RANGE

NAMES = ["Mass", "Power", "Orbit", "Crewed"]
CASE = [900.0, 12.0, "MEO", 1]


def simulate_table(row_count=40):
    rng = np.random.default_rng(1)
    rows = []
    for index in range(row_count):
        mass, power = np.exp(rng.normal([6, 3], 0.6)).tolist()
        orbit, crewed = ["LEO", "GEO", "LEO", "MEO"][index % 4], int(index % 3 == 0)
        factor = {"LEO": 1, "GEO": 1.6, "MEO": 1.3}[orbit] * 1.4**crewed * math.exp(rng.normal(0, 0.1))
        rows.append([20 + mass**0.7 * power**0.3 * factor, mass, power, orbit, crewed])
    return [["Cost", *NAMES], *rows]


TABLE = simulate_table()


def explain(model, x):
    rows = call("CML_EXPLAIN", model, x)
    assert rows[0] == ["Term", "Value", "Effect", "Running cost"]
    return rows[1:]


def assert_effects_reach_estimate(model, x, is_log):
    rows = explain(model, x)
    for previous, row in pairwise(rows):
        assert row[3] == pytest.approx(previous[3] * row[2] if is_log else previous[3] + row[2], rel=1e-9)
    assert rows[-1][3] == call("CML_PREDICT", model, x)
    return {row[0]: row for row in rows}


@pytest.mark.parametrize(
    ("method", "form"),
    [
        (key, form)
        for key in ALL_METHODS
        for form in ("power", "linear")
        if key not in ("AUTO", "Linear OLS", "Log OLS") and not ALL_METHODS[key].reads_lots
    ]
    + [("MUPE", "triad")],
)
def test_effects_equal_mean_contributions_over_all_orders(method, form):
    model, is_log = call("CML_FIT", TABLE, method, f"form={form}"), form == "power"
    sizes = np.array([row[1:3] for row in TABLE[1:]])
    means = sizes.mean(axis=0) if form == "linear" else np.exp(np.log(sizes).mean(axis=0))
    typical = [*means.tolist(), "LEO", 0]
    expected = np.zeros(4)
    for order in permutations(range(4)):
        x = [[CASE[j] if j in order[:count] else typical[j] for j in range(4)] for count in range(5)]
        estimates = np.ravel(call("CML_PREDICT", model, [NAMES, *x]))
        expected[list(order)] += np.diff(np.log(estimates) if is_log else estimates) / 24
    rows = assert_effects_reach_estimate(model, [NAMES, CASE], is_log)
    assert rows["Typical program"][3] == pytest.approx(estimates[0])
    assert [rows[name][2] for name in NAMES] == pytest.approx(
        np.exp(expected) if is_log else expected, abs=1e-7
    )
    assert [rows[name][1] for name in NAMES] == CASE
    magnitudes = [abs(math.log(row[2]) if is_log else row[2]) for row in list(rows.values())[1:]]
    assert magnitudes == pytest.approx(sorted(magnitudes, reverse=True), abs=1e-7)


def test_auto_separates_equation_from_similar_programs():
    model = call("CML_FIT", TABLE, "AUTO", "form=power")
    rows = assert_effects_reach_estimate(model, [NAMES, CASE], True)
    assert list(rows)[-1] == "Similar programs"
    ratio = CASE[0] / math.exp(np.mean([math.log(row[1]) for row in TABLE[1:]]))
    assert rows["Mass"][2] == pytest.approx(ratio ** call("CML_COEF", model, "Mass"))


@pytest.mark.parametrize(
    ("method", "estimate"), [("OLS", "mean"), ("OLS", "goldberger"), ("KNN", "mean"), ("AUTO", "mean")]
)
def test_effects_reach_a_mean_estimate(method, estimate):
    model = call("CML_FIT", TABLE, method, f"form=power; estimate={estimate}")
    assert_effects_reach_estimate(model, [NAMES, CASE], True)


@pytest.mark.parametrize(
    ("method", "form"),
    [
        ("OLS", "power"),
        ("OLS", "triad"),
        ("AUTO", "power"),
        ("FOREST", "power"),
        ("KNN", "linear"),
        ("TREE", "power"),
    ],
)
@pytest.mark.parametrize("case", [[None, 12, "MEO", 1], [900, 12, None, 1], [900, None, "Lunar", None]])
def test_effects_reach_the_estimate_of_an_incomplete_case(method, form, case):
    model = call("CML_FIT", TABLE, method, f"form={form}; missing=impute")
    rows = assert_effects_reach_estimate(model, [NAMES, case], form == "power")
    assert rows["Orbit"][1] == ("MEO" if case[2] == "MEO" else "unknown (averaged)")
    assert str(rows["Mass"][1]).endswith("(imputed)") == (case[0] is None)


@pytest.mark.parametrize("method", ["OLS", "FOREST"])
def test_keyword_has_its_own_row(method):
    model = call("CML_FIT", DESCRIPTIONS_RANGE.value, method, "form=power; text=Description")
    x = [["Weight", "Life", "Orbit", "Description"], [600, 60, "LEO", "A cryogenic imager"]]
    _, value, effect, _ = assert_effects_reach_estimate(model, x, True)["mentions cryogenic"]
    assert value == "yes"
    assert effect > 1


def test_lot_is_explained_from_the_first_unit():
    model = call("CML_CER", "Cost = 100 * sum(x^-0.5 for x from First to Last) * Rate^-0.1")
    rows = assert_effects_reach_estimate(model, [[2, 4, 6]], True)
    assert rows["First unit (T1)"][3] == pytest.approx(100)
    assert rows["Quantity"][1:3] == pytest.approx([3, 3])
    assert rows["Lot midpoint"][2] == pytest.approx((2**-0.5 + 3**-0.5 + 4**-0.5) / 3)
    assert rows["Rate"][2] == pytest.approx(6**-0.1)


def test_uncertain_input_is_explained_at_its_likely_value():
    model, mass = call("CML_FIT", TABLE, "OLS"), call("CML_UNCERTAIN", 800, 900, 1500)
    assert explain(model, [NAMES, [mass, *CASE[1:]]]) == explain(model, [NAMES, CASE])


@pytest.mark.parametrize(("x", "reason"), [([CASE, CASE], "x has 2 cases"), ([["heavy", *CASE[1:]]], "Mass")])
def test_invalid_x_is_an_error(x, reason):
    error = call("CML_EXPLAIN", call("CML_FIT", TABLE, "OLS"), [NAMES, *x])
    assert isinstance(error, CellError)
    assert reason in error.reason


def test_sampling_is_exact_for_pairwise_interactions():
    matrix = np.random.default_rng(0).normal(size=(7, 7))

    def evaluate_game(coalitions):
        return (coalitions @ matrix * coalitions).sum(axis=1)

    expected = (matrix.sum(axis=0) + matrix.sum(axis=1)) / 2
    assert compute_exact_shapley(evaluate_game, 7) == pytest.approx(expected)
    assert compute_sampled_shapley(evaluate_game, 7) == pytest.approx(expected)


def test_sampled_effects_are_close_labeled_and_independent_of_column_order(monkeypatch):
    rng = np.random.default_rng(2)
    values = np.exp(rng.normal(size=(61, 14)))
    header = [f"Size {letter}" for letter in "ABCDEFGHIJKLMN"]
    costs = np.exp(np.log(values) @ np.linspace(0.6, 0, 14) + rng.normal(0, 0.1, 61))
    table = [["Cost", *header], *np.column_stack([costs, values])[1:].tolist()]
    x, options = [header, values[0].tolist()], "form=power; trees=50"
    model = call("CML_FIT", table, "FOREST", options)
    sampled = assert_effects_reach_estimate(model, x, True)
    assert sampled["Typical program"][1].startswith("Effects are approximate")
    reordered = explain(call("CML_FIT", [row[:1] + row[:0:-1] for row in table], "FOREST", options), x)
    assert [row[2] for row in reordered[1:]] == pytest.approx([row[2] for row in list(sampled.values())[1:]])
    monkeypatch.setattr(explanation, "MAX_EXACT_PLAYERS", 14)
    for name, _, effect, _ in explain(model, x)[1:]:
        assert sampled[name][2] == pytest.approx(effect, rel=0.01)
