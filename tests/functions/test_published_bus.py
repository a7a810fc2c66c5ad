"""The nine published bus rows. The expected values were computed with statsmodels and scikit-learn."""

import pytest

from tests.bus import BUS, BUS_DISTANCES, NEW_BUS
from tests.simulated import assert_no_error, get_first_column, to_records
from xlcostml import call


@pytest.mark.parametrize(
    ("function", "setting", "options", "expected"),
    [
        ("CML_OLS", "power", None, 169.51),
        ("CML_OLS", "power", "estimate=mean", 180.51),
        ("CML_OLS", "power", "estimate=ping", 180.71),
        ("CML_OLS", "power", "estimate=goldberger", 175.59),
        ("CML_KNN", 7, "form=power; scale=no", 232.23),
        ("CML_KNN", 3, [["form", "power"], ["scale", False]], 225.44),
        ("CML_MUPE", None, None, 173.81),
        ("CML_ZMPE", None, None, 159.42),
        ("CML_GD", None, "form=power", 169.51),
        ("CML_RIDGE", 0, "form=power", 169.51),
    ],
)
def test_estimates_for_the_new_bus(function, setting, options, expected):
    assert assert_no_error(call(function, BUS, setting, NEW_BUS, options)) == pytest.approx(
        expected, abs=0.005
    )


def test_distances_match_the_published_values():
    model = call("CML_KNN_FIT", BUS, 7, "form=power; scale=no")
    nearest = to_records(call("CML_NEIGHBORS", model, NEW_BUS, 9))
    assert {row["Name"]: round(row["Distance"], 3) for row in nearest} == {
        f"Row {number}": distance for number, distance in enumerate(BUS_DISTANCES, 1)
    }
    assert [row["Rank"] for row in nearest] == list(range(1, 10))
    assert len(to_records(call("CML_NEIGHBORS", model, NEW_BUS))) == 7


def test_log_ols_prints_its_equation_and_percentiles():
    model = call("CML_OLS_FIT", BUS, "power")
    text = "Bus Cost = 0.4094 * [Bus Weight]^0.8473 * Schedule^0.2779 * [Design Life]^0.0756"
    assert call("CML_EQUATION", model) == text
    assert text in model
    assert get_first_column(
        call("CML_PERCENTILE", model, NEW_BUS, [[0.1], [0.8], [0.9]])
    ).round().tolist() == [
        67,
        301,
        426,
    ]


def test_check_reports_collinearity_influence_and_extrapolation():
    cautions = " ".join(
        row["Finding"] for row in to_records(call("CML_CHECK", BUS, NEW_BUS)) if row["Status"] == "Caution"
    )
    assert "R2 in logs is 87%, but no driver is significant" in cautions
    assert "Bus Weight has a VIF of 11.9" in cautions
    assert "Row 5 has a Cook's D of 1.54" in cautions
    assert "inside every driver's range but outside their convex hull" in cautions
    assert "Bus Weight alone validates better" in cautions
    assert "0.54 against 0.85" in cautions


def test_best_equation_uses_weight_alone():
    [best] = [
        row for row in to_records(call("CML_COMPARE", BUS, NEW_BUS)) if row["Verdict"] == "Best equation"
    ]
    assert (best["Method"], best["Note"].split(";")[0]) == ("Best single driver", "Bus Weight")
