"""CML_ROLLUP on simulated structures, against moments, independent simulation and published values."""

import random
from datetime import date

import numpy as np
import pytest
from scipy import stats

from xlcostml import CellError, call
from xlcostml.fitting.rollups import SAMPLE_CACHE

TRIANGLES = [
    ["Element", "Low", "Likely", "High"],
    ["A", 80, 100, 160],
    ["B", 40, 50, 90],
    ["C", 150, 200, 350],
    ["D", 20, 30, 45],
    ["E", 60, 70, 130],
]
TREE = [
    ["Element", "Parent", "Estimate", "Factor of", "Probability"],
    ["Space", None, None, None, None],
    ["Bus", "Space", "triangular(80, 100, 160)", None, None],
    ["Payload", "space", "lognormal(50; sigma=0.3)", None, None],
    ["Launch", None, 60.1, None, None],
    ["Management", None, "10%", "Space, Launch", None],
    ["Slip", None, "pert(10, 20, 50)", None, 0.25],
]


def roll_up(*arguments):
    result = call("CML_ROLLUP", *arguments)
    assert not isinstance(result, CellError), result.reason
    return {row[0]: dict(zip(result[0], row, strict=True)) for row in result[1:]}


def test_five_triangles_match_an_independent_copula_simulation():
    draws = stats.multivariate_normal(cov=np.where(np.eye(5), 1, 2 * np.sin(0.05 * np.pi))).rvs(400_000, 1)
    low, likely, high = np.array([row[1:] for row in TRIANGLES[1:]]).T
    totals = (
        stats.triang((likely - low) / (high - low), low, high - low).ppf(stats.norm.cdf(draws)).sum(axis=1)
    )
    total = roll_up(TRIANGLES, None, [0.5, 0.8, 0.95])["Total"]
    assert [total[name] for name in ("P50", "P80", "P95")] == pytest.approx(
        np.quantile(totals, [0.5, 0.8, 0.95]), rel=3e-3
    )
    assert total["Std dev"] == pytest.approx(totals.std(), rel=5e-3)
    assert total["Point percentile"] == pytest.approx(np.mean(totals <= 450), abs=0.004)
    assert (total["Point"], total["Mean"]) == pytest.approx((450, 525), abs=0.05)


def test_moments_match_closed_forms():
    header, total, *_ = call("CML_ROLLUP", TRIANGLES, 0)
    assert ", ".join(header) == (
        "Element, Point, Point percentile, Mean, Std dev, CV, P50, P70, P80, Variance share, Allocated"
    )
    assert total[4] == pytest.approx(49.7633, rel=3e-3)
    rows = roll_up(TRIANGLES)
    assert [rows["A"][name] for name in ("Mean", "P50", "Std dev")] == pytest.approx(
        [113.33, 111.01, 17.0], abs=0.1
    )
    shares = [rows[name]["Variance share"] for name in "ABCDE"]
    assert shares == pytest.approx([0.15806, 0.08932, 0.57521, 0.03764, 0.13977], abs=0.004)


def test_lognormal_matches_the_gao_s_curve():
    total = roll_up(
        [["Element", "Estimate"], ["Program", "lognormal(908; sigma=0.35884)"]], None, [0.7, 0.3947]
    )
    assert [total["Total"][name] for name in ("P70", "P39.47")] == pytest.approx([1096, 825], abs=0.6)


def test_factors_and_risks_use_the_same_trial():
    rows = roll_up(TREE)
    assert rows["Management"]["Point"] == pytest.approx(21.01)
    assert rows["Management"]["Std dev"] == pytest.approx(0.1 * rows["Space"]["Std dev"])
    assert (rows["Slip"]["Point"], rows["Slip"]["P70"]) == (0, 0)
    mean, variance = 140 / 6, (140 / 6 - 10) * (50 - 140 / 6) / 7
    risk_variance = 0.25 * (variance + mean**2) - (0.25 * mean) ** 2
    assert (rows["Slip"]["Mean"], rows["Slip"]["Std dev"] ** 2) == pytest.approx(
        (mean / 4, risk_variance), rel=0.01
    )
    expected_variance = (1.1 * rows["Space"]["Std dev"]) ** 2 + risk_variance
    assert rows["Total"]["Std dev"] ** 2 == pytest.approx(expected_variance, rel=0.01)


@pytest.mark.parametrize("seed", range(5))
def test_allocation_sums_exactly_at_each_level(seed):
    rows = roll_up(TREE, None, 0.65, f"budget=0.65; seed={seed}")
    amounts = {name: row["Allocated"] for name, row in rows.items()}
    assert amounts["Bus"] + amounts["Payload"] == amounts["Space"]
    assert sum(amounts[name] for name in ("Slip", "Space", "Launch", "Management")) == amounts["Total"]
    assert amounts["Total"] == rows["Total"]["P65"]
    assert amounts["Launch"] == pytest.approx(60.1)


def test_result_is_independent_of_row_order_column_order_and_the_cache():
    expected = roll_up(TREE)
    SAMPLE_CACHE.clear()
    assert roll_up([row[::-1] for row in [TREE[0], *random.Random(0).sample(TREE[1:], 6)]]) == expected


def test_named_value_moves_together_across_elements():
    shared = call("CML_UNCERTAIN", 80, 100, 160, "name=Labor")
    rows = roll_up([["Element", "Estimate"], ["A", shared], ["B", shared]], 0)
    assert rows["Total"]["Std dev"] == pytest.approx(2 * rows["A"]["Std dev"])


def test_labelled_matrix_may_be_one_triangle_in_any_order():
    names = "EDCBA"
    matrix = [[None, *names], *([name, *[0.3] * index, 1] for index, name in enumerate(names))]
    assert roll_up(TRIANGLES, matrix) == roll_up(TRIANGLES, 0.3)


def test_impossible_matrix_is_repaired_and_the_change_is_stated():
    *_, note = call("CML_ROLLUP", TRIANGLES, -0.5)
    # The nearest equicorrelation of five variables is -1/4, a rank correlation of -0.2394.
    assert note[0].endswith("The largest change is 0.261.")


def test_curve_and_drivers():
    header, *curve = call("CML_ROLLUP", TRIANGLES, None, None, "show=curve")
    assert header == ["Probability", "Cost"]
    assert dict(map(tuple, curve))[0.7] == roll_up(TRIANGLES)["Total"]["P70"]
    drivers = roll_up(TRIANGLES, None, None, "show=drivers")
    assert list(drivers) == list("CAEBD")
    expected_bounds = 525 - 700 / 3 + stats.triang(0.25, 150, 200).ppf([0.1, 0.9])
    assert [drivers["C"]["Low"], drivers["C"]["High"]] == pytest.approx(expected_bounds, rel=1e-3)


@pytest.mark.parametrize(
    "total_row", [["Total", None, None, None], ["TOTAL:", 350, 450, 775], ["Program total", 350, 450, 775]]
)
def test_total_row_is_not_counted_twice(total_row):
    assert roll_up([["Budget", None, None, None], *TRIANGLES, total_row]) == roll_up(TRIANGLES)


def test_outline_codes_typed_as_text():
    rows = [
        ["WBS", "Element", "Estimate ($M)"],
        ["1.0", "Program", None],
        ["1.1", "A", 1],
        ["1.10", "B", None],
    ]
    result = roll_up([*rows, ["1.10.1", "C", 2], ["1.10.2.", "D", "$4"]])
    assert [result[name]["Point"] for name in ("Total", "Program", "A", "B")] == [7, 7, 1, 6]


def make_wbs(*rows):
    return [TREE[0], *([*row, *[None] * (5 - len(row))] for row in rows)]


@pytest.mark.parametrize(
    ("arguments", "expected_texts"),
    [
        ((make_wbs(["A", "C"], ["B", "A"], ["C", "B"], ["D", None, 1]),), ['"A"', '"B"', '"C"', "cycle"]),
        ((make_wbs(["P"], ["A", "P", 5], ["F", "P", 0.1, "P"]),), ['"P"', '"F"', "cycle"]),
        ((make_wbs(["Bus", None, 1], ["B", "Buss", 1]),), ['row "B"', 'Did you mean "Bus"']),
        ((make_wbs(["A", None, 0.1, "Z"]),), ['row "A"', 'Factor of is "Z"']),
        ((make_wbs(["A", None, 1], ["a ", None, 2]),), ['"a"', "unique"]),
        ((make_wbs(["P", None, 9], ["A", "P", 5], ["B", "P", 5]),), ['"P" is typed as 9', "sum to 10"]),
        ((make_wbs(["A", None, 5], ["Total", None, 6]),), ['"Total" is typed as 6']),
        (
            (make_wbs(["A", None, 5], ["B", None, 6], ["Subtotal", None, 11], ["C", None, 1]),),
            ["counted twice"],
        ),
        ((make_wbs(["A", None, "TBD"]),), ['"A" has no estimate']),
        ((make_wbs(["A", None, 5, None, 30]),), ['row "A"', "Probability is 30"]),
        ((make_wbs(["A", None, CellError("#REF!")]),), ['row "A"', "#REF!"]),
        (([*TRIANGLES, ["F", 9, 5, 1]],), ['row "F"', "above high"]),
        (([["WBS", "Element", "Estimate"], [1.1, "A", 1], [1.10, "B", 2]],), ['"A" and "B"', "as text"]),
        (([["WBS", "Element", "Estimate"], [date(2027, 1, 2), "A", 1]],), ['"A"', "as text"]),
        (([["WBS", "Element", "Estimate"], ["1", "A", 1], ["2.1", "B", 2]],), ['"B"', "parent's code"]),
        (
            (make_wbs(["A", None, "uniform(1, 2, 3; name=M)"], ["B", None, "pert(1, 2, 3; name=m)"]),),
            ["one name"],
        ),
        (([[1, 2], [3, 4]],), ["header row"]),
        ((TRIANGLES, 30), ["from -1 to 1"]),
        ((TRIANGLES, [[None, "A", "B"], ["A", 1, 0.2], ["B", 0.2, 1]]), ['"C", "D" and "E"']),
        ((TRIANGLES[:3], [[None, "A", "B"], ["A", 1, 0.2], ["B", 0.5, 1]]), ["differs across the diagonal"]),
        ((TRIANGLES, None, None, "trials=2000000"), ["limit of 1,000,000"]),
        ((make_wbs(*([f"E{index}", None, 1] for index in range(1001))),), ["limit of 1,000"]),
        (
            (make_wbs(*([f"E{index}", None, 1] for index in range(30))), None, None, "trials=1e6"),
            ["fewer trials"],
        ),
    ],
)
def test_invalid_wbs_names_the_row_and_the_cause(arguments, expected_texts):
    error = call("CML_ROLLUP", *arguments)
    assert isinstance(error, CellError)
    for text in expected_texts:
        assert text in error.reason


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        # SUM skips the text of a distribution.
        ([["A", "pert(1, 2, 3)", None], ["B", 5, None], ["Total program cost", 5, None]], "typed as 5"),
        ([["A", "pert(1, 2, 3)", None], ["B", 5, None], ["Ground subtotal", 5, None]], "counted twice"),
    ],
)
def test_stale_total_is_not_added_as_an_element(rows, expected):
    assert expected in call("CML_ROLLUP", [["Element", "Estimate", "Parent"], *rows]).reason


def test_factor_of_a_parent_and_its_child_is_rejected():
    wbs = [*TREE[:-2], ["Management", None, 0.1, "Space, Bus", None]]
    assert "count twice" in call("CML_ROLLUP", wbs).reason


def test_lots_of_one_learning_curve_share_its_parameter_error():
    random_generator = np.random.default_rng(3)
    units = np.arange(1.0, 41)
    costs = 100 * units**-0.2 * np.exp(random_generator.normal(0, 0.05, len(units)))
    model = call("CML_LEARN_FIT", [["Unit", "Unit cost"], *zip(units, costs, strict=True)])
    future_units = np.array([2e4, 3e4])
    estimates = [call("CML_ESTIMATE", model, [[unit, unit]]) for unit in future_units]
    rows = roll_up([["Element", "Estimate"], *zip("AB", estimates, strict=True)], 0)
    total, first, second = (rows[name]["Std dev"] for name in ("Total", "A", "B"))
    # The covariance of two OLS prediction errors, over the residual variance.
    design, cases = (np.vander(np.log(values), 2) for values in (units, future_units))
    covariance = np.eye(2) + cases @ np.linalg.inv(design.T @ design) @ cases.T
    expected = covariance[0, 1] / np.sqrt(covariance.diagonal().prod())
    assert expected > 0.6
    assert (total**2 - first**2 - second**2) / (2 * first * second) == pytest.approx(expected, abs=0.02)
    assert rows["A"]["P80"] == pytest.approx(call("CML_PERCENTILE", model, [[2e4, 2e4]], 0.8), rel=2e-3)


def test_input_is_not_credited_with_the_elements_that_correlate_with_it():
    wbs = [["Element", "Estimate"], ["A", "normal(10; sigma=1; name=Rate)"], ["B", "normal(900; sigma=100)"]]
    _, _, _, low, high = next(
        row for row in call("CML_ROLLUP", wbs, 0.6, None, "show=drivers") if row[0] == "Rate"
    )
    assert high - low == pytest.approx(2 * stats.norm.ppf(0.9), rel=0.03)
