"""The report's content. Every table except the nuclear plants is simulated."""

import datetime
import io
import re
import tempfile
from xml.etree import ElementTree

import openpyxl
import pytest

from tests.report_helpers import (
    add_name_column,
    get_text_cells,
    open_workbook,
    read_archive_parts,
    read_chart_data,
    read_sheet_table,
    run_analysis,
)
from tests.simulated import simulate_programs, to_records
from xlcostml import CellError, call
from xlcostml.examples import NUCLEAR_PLANTS
from xlcostml.workbooks.analysis import analyse
from xlcostml.workbooks.charts import Axis
from xlcostml.workbooks.reading import read_file
from xlcostml.workbooks.report import render_report
from xlcostml.workbooks.styles import apply_number_format, choose_cost_format


@pytest.fixture(scope="module")
def plants_report():
    cells = read_file(NUCLEAR_PLANTS).cells
    analysis = analyse(cells, {}, where="nuclear_plants.csv")
    return cells, analysis, render_report(analysis)


def make_table_with_cases(row_count, case_count):
    table = add_name_column(simulate_programs(row_count + case_count))
    for row in table[1 + row_count :]:
        row[1] = None
    return table


def test_ranking_matches_cml_compare_with_identical_models_on_one_row(plants_report):
    cells, analysis, content = plants_report
    workbook = open_workbook(content)
    summary, displayed = workbook.worksheets[0], read_sheet_table(workbook["Ranking"], "Rank")
    expected = [
        row for row in to_records(call("CML_COMPARE", cells)) if not row["Verdict"].startswith("Same")
    ]
    assert "Log OLS, OLS, GD" in [row["Method"] for row in displayed]
    for actual_row, expected_row in zip(displayed, expected, strict=True):
        assert (actual_row["Method"].split(", ")[0], actual_row["Verdict"] or "") == (
            expected_row["Method"],
            expected_row["Verdict"],
        )
        assert [
            actual_row[title] for title in ("Typical miss", "RMSE", "Estimate", "Low", "High")
        ] == pytest.approx(
            [expected_row[title] for title in ("Typical miss", "RMSE", "Estimate", "Low 80%", "High 80%")]
        )
    [best] = [row for row in expected if row["Verdict"] == "Recommended"]
    sentence = (
        f"is {best['Estimate']:.0f}, with an 80% prediction interval "
        f"of {best['Low 80%']:.0f} to {best['High 80%']:.0f}."
    )
    assert sentence in get_text_cells(summary)[2]
    assert any(text.startswith("The best plain equation is") for text in get_text_cells(summary))
    assert len(analysis.table.cost) == 32


def test_all_sheets_exist_and_print_one_page_wide(plants_report):
    workbook = open_workbook(plants_report[2])
    assert workbook.sheetnames == [
        *("Summary", "CER", "Explanation", "S-curve", "Nearest", "Ranking", "Model", "Accuracy"),
        *("Residuals", "Importance", "Equations", "Checks", "Data", "Audit", "Chart data"),
    ]
    assert all(sheet.sheet_properties.pageSetUpPr.fitToPage and sheet.print_area for sheet in workbook)


def test_formulas_are_native_and_have_cached_values(plants_report):
    formulas = re.findall(
        r"<f>(.*?)</f><v>(.*?)</v>", "".join(read_archive_parts(plants_report[2], "worksheets/sheet"))
    )
    assert len(formulas) >= 12
    assert all("CML_" not in formula and 300 < float(saved) < 900 for formula, saved in formulas)


def test_every_chart_has_a_title_and_two_axis_titles(plants_report):
    charts = read_archive_parts(plants_report[2], r"charts/chart\d")
    assert {chart.count("<c:title>") for chart in charts} == {3}


def test_rendering_creates_no_temporary_file(plants_report, monkeypatch):
    monkeypatch.setattr(tempfile, "mkstemp", lambda *_, **__: pytest.fail("wrote a temporary file"))
    assert render_report(plants_report[1]).startswith(b"PK")


@pytest.mark.parametrize(("power", "is_log"), [(0.2, False), (3, True)])
def test_axes_are_logarithmic_when_costs_span_orders_of_magnitude(power, is_log):
    header, *rows = simulate_programs(30)
    content = render_report(run_analysis([header, *([cost**power, *rest] for cost, *rest in rows)]))
    [scatter] = [
        chart for chart in read_archive_parts(content, r"charts/chart\d") if "Actual against" in chart
    ]
    assert scatter.count("<c:logBase") == scatter.count("(log scale)") == 2 * is_log


@pytest.mark.parametrize("values", [(0.0012, 0.0013), (-4, 950), (3e-4, 8e2), (2e11, 9e12), (5, 5), (0, 0)])
def test_axis_limits_cover_all_values(values):
    axis = Axis.from_values("Cost", values)
    assert axis.low <= min(values) <= max(values) <= axis.high
    assert axis.low < axis.high


@pytest.mark.parametrize(
    ("costs", "expected"),
    [
        ((0.00123456, 0.02), "0.00123"),
        ((4.5678, 30), "4.57"),
        ((123456.7, 9e5), "123,457"),
        ((4.567e8, 9e9), "457m"),
        ((1.2345e12, 9e12), "1,235bn"),
        ((1.2345e-11, 9e-11), "1.23E-11"),
    ],
)
def test_cost_format_shows_at_least_three_digits(costs, expected):
    assert apply_number_format(costs[0], choose_cost_format(costs)) == expected


def test_report_without_cases_explains_how_to_add_one_and_labels_the_example():
    workbook = open_workbook(render_report(run_analysis(add_name_column(simulate_programs(9)))))
    assert any("leave its cost blank" in text for text in get_text_cells(workbook["Summary"]))
    for name in ("S-curve", "Nearest"):
        assert any("the example is a new program" in text for text in get_text_cells(workbook[name]))


def test_all_200_cases_are_listed_and_an_invalid_case_fails_only_its_row():
    table = make_table_with_cases(30, 200)
    table[32][4] = "MEO"
    workbook = open_workbook(render_report(run_analysis(table, "missing=error")))
    estimates = read_sheet_table(workbook["Estimates"], "Case")
    assert [row["Case"] for row in estimates] == [row[0] for row in table[31:]]
    assert [row["Case"] for row in estimates if row["Estimate"] == "n/a"] == ["Program 32"]
    assert '"MEO"' in estimates[1]["Note"]
    assert any("The Estimates sheet has all 200" in text for text in get_text_cells(workbook["Summary"]))


def test_excluded_rows_are_grouped_in_the_summary_and_listed_individually():
    table = add_name_column(simulate_programs(400))
    for row in table[1:151]:
        row[2] = None
    table = [[*row, row[1] * 1000 if index else "In thousands"] for index, row in enumerate(table)]
    workbook = open_workbook(render_report(run_analysis(table, "cost=Cost; missing=drop", method="OLS")))
    [line] = [text for text in get_text_cells(workbook["Summary"]) if "is blank" in text]
    assert line.startswith('•  Left out: 150 rows, because "Weight" is blank: Program 1, Program 2')
    listed = [row["Name"] for row in read_sheet_table(workbook["Left out"], "What")]
    assert listed == ["In thousands", *(row[0] for row in table[1:151])]


def test_zero_cost_lists_log_methods_with_their_error_reason():
    table = make_table_with_cases(15, 1)
    table[3][1] = 0
    workbook = open_workbook(render_report(run_analysis(table, "form=power", methods="MUPE")))
    summary, ranking = workbook["Summary"], workbook["Ranking"]
    failed = {
        row["Method"]: row["What it is"] for row in read_sheet_table(ranking, "Rank") if not row["Rank"]
    }
    assert all("Program 3" in failed[method] for method in ("MUPE", "Log OLS"))
    assert any("rules out logs" in text for text in get_text_cells(summary))


def test_test_split_charts_only_test_rows_and_adds_train_and_test_sheet():
    workbook = open_workbook(render_report(run_analysis(add_name_column(simulate_programs(40)), "test=0.25")))
    held_out = [row["Held-out estimate"] for row in read_sheet_table(workbook["Residuals"], "Program")]
    assert (len(held_out), held_out.count("n/a")) == (40, 30)
    assert read_chart_data(workbook)["Held-out estimate"] == [value for value in held_out if value != "n/a"]
    assert all(row["Test RMSE"] > 0 for row in read_sheet_table(workbook["Train and test"], "Method"))


def test_test_split_does_not_label_model_statistics_as_training_rows():
    sheet = open_workbook(render_report(run_analysis(simulate_programs(40), "test=0.25", method="OLS")))[
        "Model"
    ]
    assert not any("training rows" in text for text in get_text_cells(sheet))


def test_yearly_multiplier_has_enough_digits_for_exponentiation(plants_report):
    [cell] = [
        row[2]
        for row in open_workbook(plants_report[2])["Model"].iter_rows()
        if str(row[0].value).startswith("Permit year - ")
    ]
    displayed = float(apply_number_format(cell.value, cell.number_format))
    assert (displayed / cell.value) ** 50 == pytest.approx(1, abs=1e-4)


def test_large_table_is_listed_in_full_and_chart_states_its_sample_size():
    workbook = open_workbook(render_report(run_analysis(simulate_programs(2100), method="OLS")))
    assert workbook["Data"].max_row == 2101
    assert any("shows 2,000 of the 2,100 programs" in text for text in get_text_cells(workbook["Accuracy"]))


def test_streamed_rows_equal_those_that_xlsxwriter_writes(monkeypatch):
    table = [
        [*row, *((index % 2 == 0, datetime.date(2000 + index, 1, 2)) if index else ("Tested", "Launch"))]
        for index, row in enumerate(make_table_with_cases(14, 1))
    ]
    table[8][0], table[9][0], table[10][2] = "=1+1 <r>&", "Zoë </sheetData>", None
    analysis = run_analysis(table, method="RIDGE")
    expected = list(open_workbook(render_report(analysis))["Data"].values)
    monkeypatch.setattr("xlcostml.workbooks.report.sheets.data.MAX_MEASURED_ROWS", 2)
    content = render_report(analysis)
    sheet = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)["Data"]
    assert list(sheet.values) == [
        tuple(pytest.approx(cell, rel=1e-15) if isinstance(cell, float) else cell for cell in row)
        for row in expected
    ]
    assert sheet["A10"].data_type == "s"


def test_residuals_sheet_keeps_the_largest_errors_above_the_row_limit(monkeypatch):
    monkeypatch.setattr("xlcostml.workbooks.report.sheets.residuals.MAX_RESIDUAL_ROWS", 5)
    table = add_name_column(simulate_programs(20))
    sheet = open_workbook(render_report(run_analysis(table, method="OLS")))["Residuals"]
    residuals = to_records(call("CML_RESIDUALS", call("CML_OLS_FIT", table, "auto")))
    residuals.sort(key=lambda row: -abs(row["Actual"] - row["Held-out"]))
    assert {row["Program"] for row in read_sheet_table(sheet, "Program")} == {
        row["Name"] for row in residuals[:5]
    }
    assert any("the 5 largest errors" in text for text in get_text_cells(sheet))


def test_validation_failure_is_reported():
    workbook = open_workbook(
        render_report(run_analysis([["Cost", "Weight"], [1, 2], [3, 6], [None, 4]], method="OLS"))
    )
    assert any("could not be validated" in text for text in get_text_cells(workbook["Summary"]))
    [case] = read_sheet_table(workbook["Summary"], "Case")
    assert (case["Estimate"], case["Low (10%)"]) == (pytest.approx(2), "n/a")


def test_tree_sheet_has_one_box_per_rule_in_the_column_for_its_depth():
    table = simulate_programs(40)
    sheet = open_workbook(render_report(run_analysis(table, "depth=2", method="TREE")))["Tree"]
    boxes = {
        ((cell.column - 1) // 3, int(match[1]))
        for row in sheet.iter_rows()
        for cell in row
        if (match := re.search(r"\((\d+) programs?\)", str(cell.value)))
    }
    assert boxes == {
        (rule["Depth"], rule["Rows"])
        for rule in to_records(call("CML_RULES", call("CML_TREE_FIT", table, 2)))
    }


def test_nearest_programs_with_duplicate_names_show_their_own_drivers():
    table = [
        ["ID", "Cost", "Weight"],
        *(["A" if number < 3 else f"B{number}", 10 + number // 3, number] for number in range(1, 12)),
        ["New", "?", 1.4],
    ]
    nearest = read_sheet_table(
        open_workbook(render_report(run_analysis(table, method="OLS")))["Nearest"], "Program"
    )
    assert [row["Weight"] for row in nearest] == [1.4, 1, 2, 3, 4, 5]


def test_user_text_is_never_written_as_a_formula():
    table = make_table_with_cases(12, 1)
    table[0] = ["Name", "=1+1 Data!A1", "@x", 'a"b', "<r><t>x</t></r>"]
    table[1][0], table[2][0], table[-1][0] = "=ABS(-2)", "{=1+1}", "Data!B2"
    content = render_report(run_analysis(table, 'cost="=1+1 Data!A1"'))
    workbook = openpyxl.load_workbook(io.BytesIO(content))
    assert [cell.value for cell in workbook["Data"][1]] == table[0]
    assert {"=ABS(-2)", "{=1+1}"} < set(get_text_cells(workbook["Residuals"]))
    assert {s.title for s in workbook for row in s.iter_rows() for cell in row if cell.data_type == "f"} == {
        "Equations"
    }
    charts = "".join(read_archive_parts(content, r"charts/chart\d"))
    assert set(re.findall(r"<c:f>([^!]*)!", charts)) == {"'Chart data'", "'S-curve'"}


@pytest.mark.parametrize("measured_row_count", [0, 100])
def test_control_characters_in_names_produce_well_formed_xml(monkeypatch, measured_row_count):
    monkeypatch.setattr("xlcostml.workbooks.report.sheets.data.MAX_MEASURED_ROWS", measured_row_count)
    table = make_table_with_cases(12, 1)
    table[0][1], table[0][2], table[-1][0], table[1][4] = "Cost\x1b", "Weight\x02", "New\x07 & <b>", "L\x01EO"
    for part in read_archive_parts(render_report(run_analysis(table)), r"\.(xml|rels)$"):
        assert ElementTree.fromstring(part).tag


def test_long_name_increases_row_height_and_dates_keep_their_type():
    table = [
        [*row, datetime.date(2000 + index, 1, 2) if index else "Launch"]
        for index, row in enumerate(add_name_column(simulate_programs(10)))
    ]
    table[1][0] = "Geostationary Operational Environmental Satellite " * 4
    sheet = open_workbook(render_report(run_analysis(table, method="RIDGE")))["Data"]
    assert sheet.row_dimensions[2].height >= 4 * 12
    assert sheet["F2"].value == datetime.datetime(2001, 1, 2)


@pytest.mark.parametrize("method", ["", "OLS"])
def test_progress_callback_can_cancel_the_analysis(method):
    def cancel_job(completed_count, total_count):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_analysis(simulate_programs(12), method=method, progress=cancel_job)


@pytest.mark.parametrize(
    "table",
    [
        [["Cost"], [1], [4], [2], [8]],
        [["Cost", "Weight"], *([5, number] for number in range(1, 7)), ["?", 3]],
        [["Cost", "Weight"], *([number - 3, 7] for number in range(1, 7)), ["?", 3]],
        [
            ["Cost", "Weight"],
            *([number * number, number] for number in range(1, 7)),
            ["?", 1e200],
            ["?", -1],
            ["?", "TBD"],
        ],
        [
            ["Cost", *"abcdef"],
            *([number + 1, *((number * k) % 7 + k for k in range(1, 7))] for number in range(4)),
        ],
    ],
    ids=["no drivers", "constant cost", "constant driver", "extreme cases", "more drivers than rows"],
)
def test_degenerate_table_produces_no_nan_or_inf_text(table):
    for sheet in open_workbook(render_report(run_analysis(table))):
        assert not any(re.search(r"\b(nan|inf)\b", text, re.IGNORECASE) for text in get_text_cells(sheet))


def test_too_few_rows_raises_cell_error():
    with pytest.raises(CellError, match="at least 3 past programs"):
        run_analysis(simulate_programs(2))
