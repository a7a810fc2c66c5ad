"""CML_CHECK, CML_RESIDUALS, CML_IMPORTANCE, CML_RULES and CML_TUNE."""

import numpy as np
import pytest
from scipy.spatial import Delaunay

from tests.simulated import simulate_programs, to_records
from xlcostml import call


def get_cautions(table, case=None, options=None):
    return {
        row["Check"]: row["Finding"]
        for row in to_records(call("CML_CHECK", table, case, options))
        if row["Status"] == "Caution"
    }


def test_well_conditioned_table_has_no_cautions():
    assert get_cautions(simulate_programs(60), [[400, 55, "GEO"]]) == {}


def test_extrapolation_caution_names_the_driver_and_value():
    assert "Weight is 90,000" in get_cautions(simulate_programs(60), [[90_000, 55, "GEO"]])["Extrapolation"]


def test_convex_hull_includes_its_boundary():
    table = [["Cost", "A", "B"], [1, 1, 1], [2, 9, 1], [3, 1, 9], [4, 2, 2]]
    findings = [row[2] for row in call("CML_CHECK", table, [[5, 5], [5.1, 5]], "form=linear")]
    assert "inside their convex hull" in findings[-2]
    assert "outside their convex hull" in findings[-1]


def test_convex_hull_cautions_only_for_a_case_with_high_leverage():
    generator = np.random.default_rng(0)
    drivers = generator.normal(0, 1, (40, 8))
    drivers[:, 1] = drivers[:, 0] + 0.1 * drivers[:, 1]
    cost = drivers.sum(axis=1) + generator.normal(0, 1, 40)
    table = [["Cost", *"ABCDEFGH"], *np.column_stack([cost, drivers]).tolist()]
    typical_case, uncorrelated_case = [0.6, 0.6, -0.8, 0.8, 0.8, -0.8, 0.8, 0.8], [1, -1, 0, 0, 0, 0, 0, 0]
    for case, expected_status in ((typical_case, "OK"), (uncorrelated_case, "Caution")):
        [finding] = [row for row in call("CML_CHECK", table, [case]) if row[0] == "Extrapolation"]
        assert "outside their convex hull" in finding[2]
        assert finding[1] == expected_status


def test_cautions_come_first_led_by_a_cost_in_the_wrong_unit():
    table = simulate_programs(20)
    table[3][0] *= 1_000
    table[5][1] = None
    findings = to_records(call("CML_CHECK", table, [[90_000, 55, "GEO"]]))
    statuses = [row["Status"] for row in findings]
    assert statuses == sorted(statuses)
    assert statuses.count("Caution") > 2
    assert findings[0]["Check"] == "Cost unit"
    assert "1,000 times" in findings[0]["Finding"]


def test_single_driver_caution_agrees_with_the_ranking():
    caution_count = 0
    for seed in range(12):
        values = np.exp(np.random.default_rng(seed).normal(5, 0.5, (14, 4)))
        values[:, 0] *= values[:, 1] * values[:, 2] ** 0.4
        table = [["Cost", "A", "B", "C"], *values.tolist()]
        if "Simpler equation" in get_cautions(table):
            caution_count += 1
            methods = [row["Method"] for row in to_records(call("CML_COMPARE", table, None, "OLS, RIDGE"))]
            assert methods.index("Best single driver") < min(map(methods.index, ("OLS", "RIDGE")))
    assert 0 < caution_count < 12


def test_sign_flip_caution_names_the_driver():
    generator = np.random.default_rng(0)
    mass = generator.uniform(100, 200, 40)
    volume = mass + generator.normal(0, 10, 40)
    table = [
        ["Cost", "Mass", "Volume"],
        *np.column_stack([3 * mass - volume + generator.normal(0, 3, 40), mass, volume]).tolist(),
    ]
    assert get_cautions(table)["Sign flip"].startswith("Volume raises cost alone, but lowers it")


def test_row_with_missing_driver_is_reported():
    assert "Weight" in get_cautions([*simulate_programs(30), [100, None, 50, "LEO"]])["Row left out"]


def test_outlier_is_flagged_and_not_removed():
    header, *rows = simulate_programs(30, noise_sd=0.1)
    rows[4][0] *= 5
    table = [["Program", *header], *([f"Sat {chr(65 + i % 26)}{i}", *row] for i, row in enumerate(rows))]
    residuals = to_records(call("CML_RESIDUALS", call("CML_OLS_FIT", table, "power")))
    assert len(residuals) == 30
    assert "Sat E4" in [row["Name"] for row in residuals if row["Outlier"]]
    assert sum(row["Outlier"] for row in residuals) <= 2


@pytest.mark.parametrize("form", ["linear", "power"])
@pytest.mark.parametrize("z_score", [-3.01, -2.99, 2.99, 3.01])
def test_outlier_threshold_is_three_robust_standard_deviations(form, z_score):
    # Whatever its size, the last error is extreme, so the median is 0 and the MAD is 1 unit.
    sign = np.sign(z_score)
    errors = np.array([-1.7, -1.3, -1, -0.6, -0.3, 0, 0.2, 0.5, 1.1, 1.5, 1.4826 * abs(z_score)]) * sign
    costs = 100 * np.exp(0.1 * errors) if form == "power" else 100 + errors
    table = [["Cost", "Size"], *([cost, 1.0 + index] for index, cost in enumerate(costs.tolist()))]
    # The held-out errors of a mean are proportional to the deviations from it, which preserves z-scores.
    residuals = to_records(call("CML_RESIDUALS", call("CML_FIT", table, "Plain average", f"form={form}")))
    assert [row["Outlier"] for row in residuals] == [False] * 10 + [abs(z_score) > 3]


@pytest.mark.parametrize("method", ["OLS", "SVR", "KNN", "TREE", "FOREST", "AUTO", "NEURAL"])
def test_importance_ranks_the_dominant_driver_first(method):
    header, *rows = simulate_programs(80, noise_sd=0.1)
    noise = np.random.default_rng(9).uniform(1, 9, 80).tolist()
    table = [[*header, "Noise"], *([*row, value] for row, value in zip(rows, noise, strict=True))]
    importances = dict(call("CML_IMPORTANCE", call("CML_FIT", table, method, "form=power"))[1:])
    assert next(iter(importances)) == "Weight"
    assert importances["Noise"] < importances["Orbit"]
    assert sum(importances.values()) == pytest.approx(1)


def test_rules_use_untransformed_units():
    table = [["Cost", "Weight"], [10, 1], [10, 2], [1000, 8], [1000, 16]]
    rules = to_records(call("CML_RULES", call("CML_TREE_FIT", table, 1, "form=power")))
    assert [(row["Rule"], row["Rows"]) for row in rules] == [
        ("All programs", 4),
        ("Weight <= 4", 2),
        ("Weight > 4", 2),
    ]
    assert [row["Estimate"] for row in rules] == pytest.approx([100, 10, 1000])


@pytest.mark.parametrize(
    ("method", "parameter_name"),
    [("RIDGE", "lambda1"), ("LASSO", "lambda2"), ("KNN", "k"), ("TREE", "depth")],
)
def test_validation_curve_minimum_equals_tuned_parameter(method, parameter_name):
    table = simulate_programs(40)
    [best] = [row for row in to_records(call("CML_TUNE", table, method)) if row["Lowest"]]
    assert dict(call("CML_SUMMARY", call("CML_FIT", table, method)))[parameter_name] == best[parameter_name]


def test_regularization_path_matches_fitted_coefficients():
    table = simulate_programs(40)
    for row in to_records(call("CML_TUNE", table, "LASSO", [[1], [50]])):
        assert row["Weight"] == pytest.approx(
            call("CML_COEF", call("CML_LASSO_FIT", table, row["lambda2"]), "Weight")
        )


def test_tuned_parameter_at_grid_boundary_produces_caution():
    table = [["Cost", "Size"], *([2.0 * size, size] for size in range(1, 30))]
    assert any(
        "edge of the range" in str(text) for _, text in call("CML_SUMMARY", call("CML_RIDGE_FIT", table))
    )


def test_convex_hull_of_large_training_set_matches_qhull():
    generator = np.random.default_rng(0)
    drivers, cases = generator.normal(0, 1, (3_000, 3)), generator.uniform(-2.6, 2.6, (40, 3))
    table = [["Cost", "A", "B", "C"], *np.column_stack([drivers.sum(axis=1), drivers]).tolist()]
    findings = [row[2] for row in call("CML_CHECK", table, cases)]
    inside_names = {text.split(" is ")[0] for text in findings if "inside their convex hull" in text}
    is_inside = [f"Case {number}" in inside_names for number in range(1, 41)]
    assert is_inside == (Delaunay(drivers).find_simplex(cases) >= 0).tolist()
    assert 0 < sum(is_inside) < 40
