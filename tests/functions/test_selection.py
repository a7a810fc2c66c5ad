"""CML_SELECT and the method SUBSET."""

import numpy as np
import pandas as pd
import pytest

from xlcostml import call
from xlcostml.errors import CellError
from xlcostml.models import Subset

# Hald's cement data (Woods, Steinour and Starke, 1932).
HALD = [
    ["x1", "x2", "x3", "x4", "Cost"],
    *zip(
        (7, 1, 11, 11, 7, 11, 3, 1, 2, 21, 1, 11, 10),
        (26, 29, 56, 31, 52, 55, 71, 31, 54, 47, 40, 66, 68),
        (6, 15, 8, 8, 6, 9, 17, 22, 18, 4, 23, 9, 8),
        (60, 52, 20, 47, 33, 22, 6, 44, 22, 26, 34, 12, 12),
        (78.5, 74.3, 104.3, 87.6, 95.9, 109.2, 102.7, 72.5, 93.1, 115.9, 83.8, 113.3, 109.4),
        strict=True,
    ),
]


def select(data, options=None, max_drivers=None):
    header, *rows = call("CML_SELECT", data, max_drivers, options)
    return pd.DataFrame(rows, columns=header).set_index("Drivers")


def simulate_programs(row_count=36, seed=0):
    """Return a table whose cost depends on Mass, Power and Orbit, and not on Life or Bands."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        np.exp(rng.normal(4, 0.8, (row_count, 4))), columns=["Mass", "Power", "Life", "Bands"]
    )
    codes = rng.permutation(row_count) % 3
    cost = frame["Mass"] ** 0.7 * frame["Power"] ** 0.4 * np.exp(0.5 * codes + rng.normal(0, 0.15, row_count))
    return frame.assign(Orbit=np.array(["LEO", "MEO", "GEO"])[codes], Cost=cost)


def test_hald_matches_published_answers():
    table = select(HALD, "form=linear")
    assert list(table) == [
        "Count",
        "Typical miss",
        "Adjusted R2",
        "SPE",
        "Cp",
        "BIC",
        "Max p",
        "Max VIF",
        "Equation",
    ]
    assert sorted(table["Count"]) == [1, 1, 1, 2, 2, 2, 3, 3, 3, 4]
    assert table.index[0] == "x1, x2"
    assert table["BIC"].is_monotonic_increasing
    # Draper and Smith, Applied Regression Analysis.
    cp = table["Cp"][["x4", "x1, x2", "x1, x2, x4", "x1, x2, x3, x4"]]
    assert list(cp) == pytest.approx([138.7, 2.7, 3.0, 5.0], abs=0.05)
    # The full equation in R: summary(lm(...)) and diag(solve(cor(x))).
    full = table.loc["x1, x2, x3, x4", ["Adjusted R2", "Max p", "Max VIF"]]
    assert list(full) == pytest.approx([0.97356, 0.89592, 282.5129], abs=1e-4)


def test_hald_predicted_r2_of_kept_drivers_matches_olsrr():
    model = call("CML_SUBSET_FIT", HALD, 2, "form=linear; keep=x1, x2")
    assert call("CML_SCORE", model, "R2") == pytest.approx(0.965, abs=5e-4)


@pytest.mark.parametrize(
    "options",
    [
        "",
        "form=linear",
        "form=factor",
        "weights=Bands",
        "group=Team",
        "fix Life=0.1",
        "fix Constant=1",
        "missing=impute",
    ],
)
def test_first_row_is_subset_and_equals_ols_on_its_drivers(options):
    data = simulate_programs()
    if "group" in options:
        data["Team"] = [f"Team {index % 9}" for index in range(len(data))]
    if "impute" in options:
        data.loc[[2, 9], "Power"], data.loc[5, "Orbit"] = None, None
    winner, model = select(data, options).iloc[0], call("CML_SUBSET_FIT", data, None, options)
    assert winner["Typical miss"] == pytest.approx(call("CML_SCORE", model, "typical miss"))
    assert winner["Equation"] == call("CML_EQUATION", model)
    summary = dict(call("CML_SUMMARY", model))
    assert winner["SPE"] == pytest.approx(summary["SPE"])
    if "impute" not in options:
        ols = call("CML_OLS_FIT", data, summary["Form"], f"drivers={winner.name}; {options}")
        assert winner["Equation"] == call("CML_EQUATION", ols)


def test_pure_noise_scores_no_better_than_the_average():
    rng, ratios = np.random.default_rng(0), []
    for _ in range(8):
        data = pd.DataFrame(
            np.exp(rng.normal(4, 0.5, (30, 13))), columns=[*(f"x{i}" for i in range(12)), "Cost"]
        )
        average = call("CML_SCORE", call("CML_OLS_FIT", data, "power", "drivers=none"), "typical miss")
        table = select(data, "form=power", 4)
        preselected = call("CML_OLS_FIT", data, "power", f"drivers={table.index[0]}")
        misses = table["Typical miss"].iloc[0], table["Typical miss"].mean()
        ratios.append(np.array([*misses, call("CML_SCORE", preselected, "typical miss")]) / average)
    winner, all_rows, without_repeated_search = np.mean(ratios, axis=0)
    assert min(winner, all_rows) > 1 > without_repeated_search


def test_keep_sign_and_max_drivers_restrict_every_row():
    data = simulate_programs()
    assert select(data, max_drivers=3).index[0] == "Mass, Power, Orbit"
    table = select(data, [["keep", "life"], ["sign Power", "-"]], 3)
    assert all("Life" in names and "Power" not in names for names in table.index)
    assert set(table["Count"]) == {1, 2, 3}


def test_result_is_independent_of_order_and_units_with_a_duplicate_driver():
    data = simulate_programs()
    data["Launch"] = data["Mass"] * 2.2
    changed = data.sample(frac=1, random_state=0).iloc[:, ::-1] * 1
    changed[["Cost", "Power"]] *= 1e6
    original, other = (select(table, "form=linear").drop(columns="Equation") for table in (data, changed))
    assert [set(names.split(", ")) for names in original.index] == [set(n.split(", ")) for n in other.index]
    pd.testing.assert_frame_equal(original.reset_index(drop=True), other.reset_index(drop=True))


def test_copies_of_rows_do_not_change_bic():
    data = simulate_programs()
    assert dict(select(pd.concat([data] * 3))["BIC"]) == pytest.approx(dict(select(data)["BIC"]))


def test_approximate_search_is_stated_in_the_result():
    values = np.exp(np.random.default_rng(1).normal(size=(12, 30)))
    data = pd.DataFrame(values, columns=[f"x{i}" for i in range(30)]).assign(
        Cost=values[:, 3] * values[:, 7] ** 0.2
    )
    table = select(data, "form=power", 2)
    assert table.index[0] == "x3, x7"
    assert table.index[-1].startswith("Approximate search")
    assert (
        dict(call("CML_SUMMARY", call("CML_SUBSET_FIT", data, 2, "form=power")))["Search"] == table.index[-1]
    )


@pytest.mark.parametrize(
    ("max_drivers", "options", "message"),
    [
        (0, "", "max_drivers"),
        (1, "keep=Mass, Life", "keep and fix name 2 drivers"),
        (None, "keep=Thrust", "Thrust"),
        (None, "sign Mass=up", "sign Mass"),
        (None, "sign Orbit=+", "category"),
        (None, "keep=Mass; sign Mass=-", "No equation"),
        (None, "form=triad", "no triad form"),
        (None, "k=3", "option of KNN"),
    ],
)
def test_invalid_arguments_name_the_problem(max_drivers, options, message):
    error = call("CML_SELECT", simulate_programs(), max_drivers, options)
    assert isinstance(error, CellError)
    assert message in error.reason


def test_subset_is_the_best_equation_when_most_drivers_are_noise():
    data = simulate_programs(30)
    data[[f"x{i}" for i in range(12)]] = np.exp(np.random.default_rng(2).normal(size=(30, 12)))
    rows = call("CML_COMPARE", data, None, "SUBSET, OLS", "max_drivers=4")
    assert rows[1][1:3] == ["SUBSET", "Recommended"]


def test_estimator_reports_zero_for_rejected_drivers():
    frame = pd.DataFrame(HALD[1:], columns=HALD[0])
    model = Subset(form="linear").fit(frame.drop(columns="Cost"), frame["Cost"])
    assert model.term_names_ == ["x1", "x2", "x3", "x4"]
    assert list(model.coef_) == pytest.approx([1.4683, 0.6623, 0, 0], abs=1e-4)
