"""The sheets that a review board reads first. Every table is simulated."""

import math
import re
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from tests.report_helpers import (
    add_name_column,
    get_text_cells,
    open_workbook,
    read_archive_parts,
    read_chart_data,
    read_properties,
    read_sheet_table,
    run_analysis,
    simulate_lots,
)
from tests.simulated import simulate_programs, to_records
from xlcostml import call
from xlcostml.fitting.fitted_model import get_cached_model
from xlcostml.workbooks.charts import Axis, split_floating_bar
from xlcostml.workbooks.normalization import parse_normalization
from xlcostml.workbooks.report import render_cer_sheet, render_report
from xlcostml.workbooks.report.answers import describe_disagreement
from xlcostml.workbooks.report.workbook import ReportWorkbook
from xlcostml.workbooks.worksheet_writer import ColumnSpec

CASE = [400.0, 55.0, "GEO"]


def make_table(row_count=30):
    return [*add_name_column(simulate_programs(row_count)), ["New", None, *CASE]]


def render_workbook(table, *arguments, **keywords):
    return open_workbook(render_report(run_analysis(table, *arguments, **keywords)))


@pytest.fixture(scope="module")
def power_fit():
    """Return the report of a power equation, its model cell and its coefficients by term."""
    model = call("CML_OLS_FIT", make_table(), "power")
    coefficients = {row["Term"]: row["Coefficient"] for row in to_records(call("CML_COEF", model))}
    return render_workbook(make_table(), "form=power", method="OLS"), model, coefficients


def test_summary_statistics_match_the_log_t_distribution(power_fit):
    workbook, model, _ = power_fit
    [row] = read_sheet_table(workbook["Summary"], "Case")
    df, median = dict(call("CML_SUMMARY", model))["Degrees of freedom"], row["Estimate (median)"]
    distribution = stats.t(df, math.log(median), math.log(row["High (90%)"] / median) / stats.t.ppf(0.9, df))
    limits = dict(zip(("lb", "ub"), distribution.ppf([0.0002, 0.9998]), strict=True))
    mean, mean_square = (
        distribution.expect(lambda x, power=power: math.exp(power * x), conditional=True, **limits)
        for power in (1, 2)
    )
    assert median == pytest.approx(call("CML_PREDICT", model, [CASE]))
    assert row["70% value"] == pytest.approx(math.exp(distribution.ppf(0.7)))
    assert row["Mean"] == pytest.approx(mean, rel=0.002)
    assert row["CV"] == pytest.approx(math.sqrt(mean_square / mean**2 - 1), rel=0.02)


def test_mean_estimate_is_not_called_a_median():
    summary = render_workbook(make_table(), "form=power; estimate=mean", method="OLS")["Summary"]
    assert "Estimate" in read_sheet_table(summary, "Case")[0]
    assert "median" not in get_text_cells(summary)[2]


def test_summary_prints_on_one_page_with_the_top_methods_and_every_baseline():
    table = make_table() + [[f"Far {number}", None, 1e5 * number, 55, "GEO"] for number in range(1, 30)]
    workbook = render_workbook(table, "folds=3", methods="OLS MUPE ZMPE RIDGE LASSO ENET BAYES KNN TREE")
    assert workbook["Summary"].page_setup.fitToHeight in (None, 1)
    assert not workbook["Summary"].row_breaks.brk
    short, full = (
        [row["Method"] for row in read_sheet_table(workbook[name], "Rank")] for name in ("Summary", "Ranking")
    )
    assert short[:5] == full[:5]
    assert len(short) < len(full)
    assert {"Plain average", "Best single driver", "Linear OLS", "Log OLS"} <= set(
        ", ".join(short).split(", ")
    )


def test_driver_chart_holds_the_other_drivers_at_the_case(power_fit):
    workbook, model, coefficients = power_fit
    columns = read_chart_data(workbook)
    cases = [[weight, *CASE[1:]] for weight in columns["CER (OLS): x"]]
    assert columns["CER (OLS): y"] == pytest.approx(np.ravel(call("CML_PREDICT", model, cases)))
    band = np.column_stack([columns["80% prediction interval: y"], columns["High (90%): y"]])
    assert band == pytest.approx(np.array(call("CML_INTERVAL", model, cases)))
    _, cost, _, life, orbit = make_table()[1]
    orbit_ratio = coefficients.get("Orbit=GEO", 1) / coefficients.get(f"Orbit={orbit}", 1)
    expected = cost * (CASE[1] / life) ** coefficients["Life"] * orbit_ratio
    assert columns["Past programs, adjusted: y"][0] == pytest.approx(expected)


def test_collinear_driver_follows_the_main_one_and_cautions_the_cer():
    header, *rows = simulate_programs(20)
    table = [
        [*header, "Wet mass"],
        *([*row, row[1] * (1.5 + index % 3 / 100)] for index, row in enumerate(rows)),
    ]
    workbook = render_workbook(table, "form=power", method="MUPE")
    assert max(read_chart_data(workbook)["CER (MUPE): y"]) < 3 * max(row[0] for row in rows)
    assert any("except those that move with" in text for text in get_text_cells(workbook["Summary"]))
    for name in ("Summary", "CER"):
        assert any("has a VIF of" in text for text in get_text_cells(workbook[name]))


def test_disagreement_of_the_two_answers_is_a_caution():
    analysis = run_analysis(make_table(), "folds=3", methods="AUTO")
    assert not describe_disagreement(analysis)
    [case] = analysis.estimates
    [text] = describe_disagreement(replace(analysis, estimates=(replace(case, cost=3 * case.high),)))
    assert "disagree on New" in text


def test_nearest_costs_are_adjusted_by_the_equation(power_fit):
    workbook, _, coefficients = power_fit
    _, *programs = read_sheet_table(workbook["Nearest"], "Program")
    assert len(programs) == 5
    for row in programs:
        factor = (CASE[0] / row["Weight"]) ** coefficients["Weight"] * (
            CASE[1] / row["Life"]
        ) ** coefficients["Life"]
        factor *= coefficients.get("Orbit=GEO", 1) / coefficients.get(f"Orbit={row['Orbit']}", 1)
        assert row["Adjusted to the case"] == pytest.approx(row["Cost"] * factor)


def test_adjusted_costs_do_not_echo_a_model_that_interpolates():
    case, *programs = read_sheet_table(
        render_workbook(make_table(), "k=1", method="KNN")["Nearest"], "Program"
    )
    assert programs[0]["Adjusted to the case"] != pytest.approx(case["Adjusted to the case"])


def test_s_curve_marks_the_estimate_the_mean_and_70_percent(power_fit):
    [row], columns = read_sheet_table(power_fit[0]["Summary"], "Case"), read_chart_data(power_fit[0])
    points = {}
    for name in ("Estimate (median)", "Mean", "70% value"):
        [[cost], [points[name]]] = [
            cells for title, cells in columns.items() if title.startswith(f"{name}: ")
        ][::-1]
        assert cost == pytest.approx(row[name])
    assert 0.499 < points["Estimate (median)"] < 0.501 < points["Mean"] < points["70% value"] == 0.7


def test_waterfall_bars_join_the_running_costs(power_fit):
    costs = [row["Running cost"] for row in read_sheet_table(power_fit[0]["Explanation"], "Term")]
    columns = read_chart_data(power_fit[0])
    assert columns["Offset"] == pytest.approx([0, *np.minimum(costs[:-1], costs[1:]), 0])
    assert columns["Above zero"] == pytest.approx([costs[0], *np.abs(np.diff(costs)), costs[-1]])


@pytest.mark.parametrize(
    ("ends", "expected"), [((5, 2), (2, 3, 0)), ((-1, 4), (0, 4, -1)), ((-2, -5), (-2, 0, -3))]
)
def test_floating_bar_can_cross_zero(ends, expected):
    assert split_floating_bar(*ends) == expected


def test_residual_charts_name_the_outlier_as_text():
    table = make_table()
    table[7][:2] = "=Outlier!A1", table[7][1] * 8
    charts = read_archive_parts(
        render_report(run_analysis(table, "form=power", method="OLS")), r"charts/chart\d"
    )
    error_charts = [chart.replace("\u2060", "") for chart in charts if "Error against" in chart]
    titles = {re.search("Error against ([^<]*)", chart)[1] for chart in error_charts}
    assert {"the estimate", "Weight"} <= titles
    assert all("<a:t>=Outlier!A1</a:t>" in chart for chart in error_charts)


def test_tree_sheet_appears_when_a_tree_is_named():
    assert "Tree" in render_workbook(make_table(12), methods="TREE").sheetnames


def test_cer_sheet_of_a_model_cell_documents_the_equation():
    header, *rows = add_name_column(simulate_programs(20))
    header[1:3] = "Cost (FY24 $M)", "Weight (kg)"
    table = [[*header, "Exclude"], [*rows[0], "Cancelled"], *([*row, None] for row in rows[1:])]
    model = call("CML_OLS_FIT", table, "power")
    workbook = open_workbook(render_cer_sheet(get_cached_model(model), "Sheet1!A1:F21"))
    assert workbook.sheetnames == ["CER"]
    sheet, properties = workbook["CER"], read_properties(workbook["CER"])
    assert call("CML_EQUATION", model) in properties
    expected = {
        "Analyst": None,
        "Source of the data": "Sheet1!A1:F21",
        "Dollar year": "2024",
        "Weight (kg)": "kg",
    }
    assert {label: properties[label] for label in expected} == expected
    assert properties["SPE"] == pytest.approx(dict(call("CML_SUMMARY", model))["SPE"])
    weights = [row[2] for row in rows[1:]]
    limits = read_sheet_table(sheet, "Driver")[0]["Valid range"].split(" to ")
    assert list(map(float, limits)) == pytest.approx([min(weights), max(weights)], rel=1e-5)
    [exclusion] = [row for row in read_sheet_table(sheet, "Left out") if row["What"] == "Row"]
    assert exclusion["Left out"] == "Program 1"
    assert "Cancelled" in exclusion["Reason"]
    best = to_records(call("CML_SELECT", table, None, "form=power"))[0]
    assert read_sheet_table(sheet, "Sets of drivers, by least squares")[0]["BIC"] == pytest.approx(
        best["BIC"]
    )


def test_cer_sheet_admits_that_a_baseline_validates_better():
    model = get_cached_model(call("CML_OLS_FIT", simulate_programs(40), "exponential"))
    assert "Lower held-out error: justify the choice" in get_text_cells(
        open_workbook(render_cer_sheet(model))["CER"]
    )


def test_cer_sheet_of_a_published_equation_claims_no_data():
    model = get_cached_model(call("CML_CER", "Effort = 2.94 * KSLOC^1.1", 0.3, 20))
    sheet = open_workbook(render_cer_sheet(model))["CER"]
    assert [row["Coefficient"] for row in read_sheet_table(sheet, "Term")] == pytest.approx([2.94, 1.1])
    assert read_properties(sheet)["SPE"] == 0.3
    assert "Held-out typical miss" not in read_properties(sheet)
    assert read_properties(sheet)["Fit statistics"] is None


@pytest.mark.parametrize("arguments", [{"method": "LEARN"}, {"methods": "LEARN RIDGE"}])
def test_learning_curve_is_plotted_on_log_axes(arguments):
    content = render_report(run_analysis(simulate_lots(), "theory=unit", **arguments))
    workbook = open_workbook(content)
    charts = [chart for chart in read_archive_parts(content, r"charts/chart\d") if "Learning curve," in chart]
    assert {chart.count("<c:logBase") for chart in charts} == {2}
    *past, future = read_sheet_table(workbook["Learning curves"], "Lot")
    assert [row["Actual average"] for row in past] == pytest.approx(
        [row[4] / row[3] for row in simulate_lots()[1:-1]]
    )
    assert future["Estimated total"] == pytest.approx(call("CML_LEARN", simulate_lots(), "unit", [[96, 125]]))
    assert future["Estimated average"] == pytest.approx(100 * 0.85 ** math.log2(future["Midpoint"]), rel=0.03)


def test_report_states_the_base_year_and_index_and_marks_projected_years():
    header, *rows = add_name_column(simulate_programs(8))
    table = [[*header, "Year"], *([*row, 2018 + index] for index, row in enumerate(rows))]
    index = [["Year", "Index"], *([year, 1.02 ** (year - 2018)] for year in range(2018, 2024))]
    request = parse_normalization("Year", 2020, index, "rate=0.02")
    workbook = render_workbook(table, method="OLS", normalization=request)
    for name in ("Summary", "CER", "Normalization", "Audit"):
        assert any(
            "constant 2020 money" in text and "index" in text for text in get_text_cells(workbook[name])
        )
    listed = read_sheet_table(workbook["Normalization"], "Program")
    assert [row["Year"] for row in listed if row["Note"]] == [2024, 2025]
    assert [row["Factor"] for row in listed] == pytest.approx([1.02 ** (2 - index) for index in range(8)])


def test_percent_that_rounds_to_zero_has_no_sign():
    report = ReportWorkbook("Percents")
    report.add_sheet("Errors", [80]).write_table([ColumnSpec("", "+0%;-0%;0%")], [[0.5], [-0.004], [-0.006]])
    formats = [cell.number_format for [cell] in open_workbook(report.to_bytes())["Errors"].iter_rows()]
    assert formats == ["+0%;-0%;0%", "0%;0%", "+0%;-0%;0%"]


def test_share_axis_ends_at_100_percent():
    assert Axis.from_shares("Share", [1.0]).high == 1
