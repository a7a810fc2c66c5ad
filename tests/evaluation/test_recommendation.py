"""The recommendation, the best equation, identical models and the options that reproduce each row."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats

from tests.functions.role_columns import add_role_columns
from tests.report_helpers import run_analysis
from tests.simulated import simulate_programs, to_records
from xlcostml import call
from xlcostml.cli.text_report import format_text_report
from xlcostml.evaluation.paired_losses import PairedLosses
from xlcostml.evaluation.recommendation import _estimate_selected_loss, _find_winner
from xlcostml.models.parametric.ols import OLS


def get_verdicts(*arguments):
    verdicts = {row["Method"]: row["Verdict"] for row in to_records(call("CML_COMPARE", *arguments))}
    assert [text for text in verdicts.values() if "recommended" in text.lower()] == ["Recommended"]
    return verdicts


def make_losses(totals):
    return PairedLosses("mae", np.array(totals), np.ones(len(totals[0])), 1.0)


def make_step_table(row_count):
    """Return costs that a tree fits almost exactly, and a smooth model does not."""
    generator = np.random.default_rng(0)
    sizes = generator.permutation(
        [*generator.uniform(1, 4.9, row_count // 2), *generator.uniform(5, 9, row_count // 2)]
    )
    costs = np.where(sizes < 5, 10, 100) * generator.uniform(0.999, 1.001, len(sizes))
    return [
        ["Cost", "Size", "Other"],
        *np.column_stack([costs, sizes, generator.uniform(1, 9, len(sizes))]).tolist(),
    ]


def test_auto_is_recommended_beside_the_best_equation_when_a_lead_is_within_chance():
    analysis = run_analysis(simulate_programs(20, seed=1), methods="AUTO OLS")
    best, *_ = analysis.entries
    assert (best.spec.method.key, best.is_best_equation) == ("Log OLS", True)
    assert analysis.fitted_model.spec.method.key == "AUTO"
    comparison = analysis.comparison
    assert comparison.recommendation.expected_error == pytest.approx(
        analysis.fitted_model.held_out.scores.typical_miss
    )
    assert comparison.best_equation.expected_error >= comparison.recommendation.expected_error
    text = " ".join(format_text_report(analysis).split())
    assert "The best plain equation is least squares in logs" in text
    assert "within chance" in text


def test_challenger_that_beats_auto_is_recommended():
    assert get_verdicts(make_step_table(60), None, "AUTO, TREE")["TREE"] == "Recommended"


def test_auto_is_recommended_below_ten_rows_even_against_an_exact_equation():
    table = [
        ["Cost", "A", "B"],
        *(
            [50 + 2 * a + 3 * b, a, b]
            for a, b in zip(range(3, 30, 3), [5, 1, 8, 2, 9, 4, 7, 3, 6], strict=True)
        ),
    ]
    verdicts = get_verdicts(table, None, "AUTO")
    assert (verdicts["AUTO"], verdicts["Linear OLS"]) == ("Recommended", "Best equation")


def test_method_with_a_nonpositive_estimate_is_not_recommended():
    table = [["Cost", "Size"], *([10 * size - 90 + size % 2, size] for size in range(10, 30))]
    assert get_verdicts(table, [[20]], "KNN")["Linear OLS"] in ("Recommended", "Same as Best single driver")
    rows = to_records(call("CML_COMPARE", table, [[20], [2]], "KNN"))
    assert {row["Verdict"] for row in rows if row["Method"] == "Linear OLS"} == {"Estimate not positive"}
    assert [row["Estimate: Case 2"] > 0 for row in rows if row["Verdict"] == "Recommended"] == [True]


def test_paired_test_matches_scipy_and_allows_for_the_number_of_challengers():
    incumbent, challenger = np.random.default_rng(3).normal([[1.0], [0.8]], 0.2, (2, 12))
    p_value = stats.ttest_rel(incumbent, challenger, alternative="greater").pvalue
    losses = make_losses([incumbent, challenger])
    assert losses.is_significantly_better(1, 0, p_value * 1.001)
    assert not losses.is_significantly_better(1, 0, p_value * 0.999)
    max_challenger_count = int(0.05 / p_value)
    for challenger_count, expected in ((max_challenger_count, 1), (max_challenger_count + 1, 0)):
        losses = make_losses([incumbent, challenger, *[incumbent + 1] * (challenger_count - 1)])
        assert _find_winner(losses, 0, range(challenger_count + 1)) == expected


def test_paired_test_over_groups_matches_cluster_robust_regression():
    table = add_role_columns(simulate_programs(23))
    comparison = run_analysis(table, "group=Family; drivers=Weight, Life; rank=mae", methods="OLS").comparison
    best, worst = (comparison.entries[index].fit.held_out for index in (0, -1))
    gains = np.abs(worst.cost - worst.estimates) - np.abs(best.cost - best.estimates)
    groups = comparison.context.training_set.metadata.groups[best.row_indexes]
    reference = sm.OLS(gains, np.ones(len(gains))).fit(
        cov_type="cluster", cov_kwds={"groups": groups}, use_t=True
    )
    last_index, p_value = len(comparison.entries) - 1, reference.pvalues[0] / 2
    assert comparison.losses.is_significantly_better(0, last_index, p_value * 1.001)
    assert not comparison.losses.is_significantly_better(0, last_index, p_value * 0.999)


def test_expected_error_removes_the_optimism_of_choosing_among_equal_methods():
    samples = [make_losses(totals) for totals in np.random.default_rng(0).exponential(1, (100, 15, 20))]
    assert np.mean([losses.means.min() for losses in samples]) < 0.7
    corrected = [
        _estimate_selected_loss(losses, lambda sample: sample.means.argmin(), ()) for losses in samples
    ]
    assert np.mean(corrected) == pytest.approx(1, abs=0.1)


def test_identical_models_share_one_fit_per_fold(monkeypatch):
    fitted_forms, fit = [], OLS._fit

    def record_fit(model, design):
        if type(model) is OLS and len(design.cost) < 18:
            fitted_forms.append(design.form)
        fit(model, design)

    monkeypatch.setattr(OLS, "_fit", record_fit)
    verdicts = get_verdicts(simulate_programs(18, seed=5, noise_sd=0.05), None, "OLS, GD")
    assert verdicts["OLS"] == verdicts["GD"] == "Same as Log OLS"
    assert sorted(fitted_forms) == ["linear"] * 18 + ["power"] * 18


@pytest.mark.parametrize(
    "options",
    [
        "weights=Trust; group=Family; exclude=Drop; missing=impute; drivers=Weight, Life",
        "time=Year; missing=drop; drivers=Weight, Life; fix Weight=0.7; depth=2; lambda=0.3; scale=no",
    ],
)
def test_options_column_reproduces_each_row(options):
    table = add_role_columns(simulate_programs(16))
    table[2][2] = None
    for row in to_records(call("CML_COMPARE", table, [[400, 55]], "OLS, RIDGE, TREE, AUTO", options)):
        assert list(row)[-1] == "Options"
        model = call("CML_FIT", table, row["Method"], row["Options"])
        assert call("CML_SCORE", model, "RMSE") == pytest.approx(row["RMSE"])
        assert call("CML_PREDICT", model, [[400, 55]]) == pytest.approx(row["Estimate"])


def test_only_drivers_that_the_model_uses_caution_a_case():
    table = [*simulate_programs(30), [None, 400, 9_000, "GEO"]]
    for method, expected in (("OLS", True), ("Best single driver", False)):
        findings = run_analysis(table, method=method).findings
        assert any(finding.is_caution and "Life is 9000" in finding.text for finding in findings) == expected
