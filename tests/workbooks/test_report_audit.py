"""The Audit sheet's formulas, parsed and evaluated on the Data sheet, reproduce the report's values."""

import ast
import datetime
import re

import pytest

from tests.functions.role_columns import add_role_columns
from tests.report_helpers import (
    add_name_column,
    get_text_cells,
    open_workbook,
    read_sheet_table,
    run_analysis,
    simulate_lots,
)
from tests.simulated import assert_no_error, get_first_column, simulate_programs, to_records
from xlcostml import CellError, call
from xlcostml.examples import NUCLEAR_PLANTS
from xlcostml.workbooks.normalization import parse_normalization
from xlcostml.workbooks.reading import read_file
from xlcostml.workbooks.report import render_report

TOKEN_PATTERN = re.compile(r'"(?:[^"]|"")*"|Data![$\w:]+|\{[^}]*\}|\w+\(|[\d.]+|[,)&]')


def evaluate_formula(formula, data):
    """Evaluate `formula`, made of nested CML_ calls and literals, against the sheet `data`."""
    tokens = TOKEN_PATTERN.findall(formula)
    assert "=" + "".join(tokens) == formula
    calls, is_concatenated = [["", None]], False
    for token in tokens:
        if token.endswith("(") and token[0] != '"':
            calls.append([token[:-1], None])
        elif token == ",":
            calls[-1].append(None)
        elif token == ")":
            result = call(*calls.pop())
            calls[-1][-1] = result
        elif token != "&":
            value = _parse_operand(token, data)
            calls[-1][-1] = calls[-1][-1] + value if is_concatenated else value
        is_concatenated = token == "&"
    return assert_no_error(calls[0][1])


def _parse_operand(token, data):
    if token[0] == '"':
        return token[1:-1].replace('""', '"')
    if token[0] == "{":
        return [[float(row)] for row in token[1:-1].split(";")]
    if token[0] != "D":
        return ast.literal_eval(token)
    cells = data[token.removeprefix("Data!").replace("$", "")]
    return [[cell.value for cell in row] for row in cells] if ":" in token else cells.value


def assert_values_equal(displayed, computed):
    computed = ["n/a" if isinstance(value, CellError) else value for value in computed]
    assert computed
    assert displayed == [
        pytest.approx(value, rel=1e-7) if isinstance(value, float) else value for value in computed
    ]


def assert_columns_equal(displayed, computed, *titles):
    assert_values_equal(
        [row[titles[0]] for row in displayed], [row[titles[-1]] for row in to_records(computed)]
    )


def assert_report_reproduced(analysis):
    workbook = open_workbook(render_report(analysis))
    assert not any("may differ" in text for text in get_text_cells(workbook["Audit"]))
    results = {
        row["Result"]: evaluate_formula(row["Formula"], workbook["Data"])
        for row in read_sheet_table(workbook["Audit"], "Result")
    }
    if analysis.comparison:
        ranking = {
            key: row
            for row in read_sheet_table(workbook["Ranking"], "Rank")
            for key in row["Method"].split(", ")
        }
        expected = to_records(results["Ranking"])
        assert list(ranking) == [row["Method"] for row in expected]
        rmse = "Test RMSE" if analysis.fitted_model.context.folds.is_test_split else "RMSE"
        assert_values_equal(
            [row["RMSE"] or "n/a" for row in ranking.values()], [row[rmse] for row in expected]
        )
    if valid_cases := [
        case for index, case in enumerate(analysis.estimates) if index not in analysis.cases.errors
    ]:
        displayed = read_sheet_table(
            workbook["Estimates" if len(analysis.estimates) > 1 else "Summary"], "Case"
        )
        displayed = [
            [value for title, value in row.items() if title.startswith(("Estimate", "Low", "High"))]
            for row in displayed
            if row["Case"] in {case.name for case in valid_cases}
        ]
        estimates = results["Estimates"]
        assert_values_equal(
            [row[0] for row in displayed],
            get_first_column(estimates) if len(valid_cases) > 1 else [estimates],
        )
        assert_values_equal(
            [bound for row in displayed for bound in row[1:]],
            [bound for row in results["80% prediction intervals"] for bound in row],
        )
    assert_columns_equal(
        read_sheet_table(workbook["Residuals"], "Program"),
        results["Residuals"],
        "Held-out estimate",
        "Held-out",
    )
    assert_columns_equal(read_sheet_table(workbook["Residuals"], "Program"), results["Residuals"], "Fitted")
    assert_values_equal(
        [read_sheet_table(workbook["Accuracy"], "Estimates")[0]["RMSE"]], [dict(results["Accuracy"])["RMSE"]]
    )
    properties = {row[0]: row[1] for row in workbook["Model"].iter_rows(values_only=True)}
    assert_values_equal([properties["RMSE (cost units)"]], [dict(results["Model"])["RMSE (cost units)"]])
    assert_columns_equal(
        read_sheet_table(workbook["Importance"], "Driver"), results["Importance"], "Importance"
    )
    curves = read_sheet_table(workbook["S-curve"], "Probability")
    for name in list(curves[0])[1:]:
        [result] = [
            value
            for title, value in results.items()
            if title.startswith("S-curve") and title.endswith(name[-20:])
        ]
        assert_values_equal([row[name] for row in curves], [row[-1] for row in result])
    [explanation] = [value for title, value in results.items() if title.startswith("Explanation")]
    assert_columns_equal(read_sheet_table(workbook["Explanation"], "Term"), explanation, "Running cost")
    if equation := results.get(f"Equation: {analysis.fitted_model.spec.method.key}"):
        assert_columns_equal(read_sheet_table(workbook["Model"], "Term"), equation, "Coefficient")
    if analysis.fitted_model.spec.method.reads_lots:
        return results
    [nearest] = [value for title, value in results.items() if title.startswith("Nearest")]
    assert_values_equal(
        [row["Distance"] for row in read_sheet_table(workbook["Nearest"], "Program")[1:4]],
        [row[1] for row in nearest[1:4]],
    )
    checked = {row["Finding"][:40] for row in to_records(results["Checks"])}
    training_findings = [
        row
        for row in read_sheet_table(workbook["Checks"], "Check")
        if row["Check"] not in ("Case", "Extrapolation")
    ]
    assert {row["Finding"][:40] for row in training_findings} <= checked
    return results


def make_irregular_table():
    """Return a table with a title, a total, blanks, mixed column types, quotes and an invalid case."""
    header, *rows = add_name_column(simulate_programs(34))
    header = ["Name", 'Cost; "then"', "Weight, dry", "=Life", "Orbit", "Block", "Tested", "When", "Set"]
    for index, row in enumerate(rows):
        row += [
            index % 3 + 1,
            index % 5 < 2,
            datetime.date(1990 + index * 7 % 30, 3, 1),
            "test" if index % 4 else "train",
        ]
    rows[3][2] = "TBD"
    rows[5][1] = rows[6][1] = rows[7][1] = None
    rows[5][4] = "MEO"
    return [["Bus history"], [], header, *rows, ["Total", sum(row[1] or 0 for row in rows)]]


IRREGULAR_TABLE_OPTIONS = 'cost="Cost; ""then"""; categories=Block'


def test_example_is_reproduced_for_every_method():
    results = assert_report_reproduced(run_analysis(read_file(NUCLEAR_PLANTS).cells, methods=""))
    assert sum(title.startswith("Equation") for title in results) >= 13
    assert "Tree" not in results


@pytest.mark.parametrize(
    "options", ["test=Set", "test=0.3; seed=4", "folds=4; repeats=3; rank=mae; k=2; form=power"]
)
def test_irregular_table_is_reproduced(options):
    assert_report_reproduced(run_analysis(make_irregular_table(), f"{IRREGULAR_TABLE_OPTIONS}; {options}"))


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("ENET", "lambda={0.1,0.02}; form=power; scale=no"),
        ("BAYES", "prior Weight=0.5 +/- 0.01; prior Orbit=GEO=1.1 +/- 0.1"),
        ("MUPE", "min Weight=0.9; max Life=0.1"),
        ("NEURAL", "nodes={3,2}; decay=1; starts=1; folds=2"),
        ("OLS", "form=power; estimate=mean"),
        ("ZMPE", "form=triad; drivers=Weight"),
    ],
)
def test_single_method_is_reproduced_with_its_options(method, options):
    assert_report_reproduced(run_analysis(simulate_programs(20), options, method=method))


@pytest.mark.parametrize(
    "options",
    [
        "weights=Trust; group=Family; time=Year; exclude=Drop; drivers=Weight, Life, Orbit",
        "weights=Trust; group=none; time=Year; exclude=Drop; fix Weight=0.7; drivers=Weight, Orbit, Year",
    ],
)
def test_row_options_and_imputed_cells_are_reproduced(options):
    table = add_role_columns(simulate_programs(26))
    table[4][1] = table[9][3] = table[-1][0] = table[-2][0] = table[-2][3] = None
    analysis = run_analysis(table, options, methods="AUTO OLS")
    assert_report_reproduced(analysis)
    texts = " ".join(get_text_cells(open_workbook(render_report(analysis))["Checks"]))
    for expected in ("weighted by Trust", "earlier Year", "Weight is missing", "Orbit is missing"):
        assert expected in texts
    assert ('value in "Family"' in texts) == ("Family" in options)


def test_uncertain_driver_widens_the_interval_and_is_reproduced():
    certain, uncertain = (
        run_analysis([*simulate_programs(20), [None, weight, 55, "GEO"]], methods="OLS")
        for weight in (400, call("CML_UNCERTAIN", 200, 400, 1_500))
    )
    assert uncertain.estimates[0].cost == certain.estimates[0].cost
    assert uncertain.estimates[0].high > 1.2 * certain.estimates[0].high
    ranking = to_records(assert_report_reproduced(uncertain)["Ranking"])
    assert [row["High 80%"] for row in ranking if row["Verdict"] == "Recommended"] == [
        pytest.approx(uncertain.estimates[0].high)
    ]


@pytest.mark.parametrize("arguments", [{"method": "LEARN"}, {"methods": "LEARN OLS"}])
@pytest.mark.parametrize("columns", [(0, 1, 2, 4), (0, 3, 4)], ids=["first and last unit", "quantities"])
def test_lots_are_reproduced(arguments, columns):
    table = [[row[index] for index in columns] for row in simulate_lots()]
    results = assert_report_reproduced(run_analysis(table, **arguments))
    assert "Equation: LEARN" in results


def test_normalized_costs_are_reproduced():
    header, *rows = simulate_programs(16)
    table = [[*header, "Year"], *([*row, 2000 + index] for index, row in enumerate(rows))]
    request = parse_normalization("Year", 2020, 0.03)
    assert_report_reproduced(run_analysis(table, methods="OLS", normalization=request))


def test_text_model_is_reproduced():
    kinds = ("optical imager with cryocooler", "radar mapper", "optical relay", "small radar with thrusters")
    header, *rows = simulate_programs(24)
    table = [["About", *header], *([kinds[index % 4], *row] for index, row in enumerate(rows))]
    table[-1][1] = None
    assert_report_reproduced(run_analysis(table, "text=About", method="RIDGE"))


def test_audit_warns_when_the_data_sheet_does_not_round_trip():
    # Only the FY prefix identifies these as years. The Data sheet has plain numbers, which parse as sizes.
    table = [["Cost", "Size"], *([10 + n * n % 7, f"FY{10 + n}"] for n in range(8))]
    assert any(
        "may differ" in text
        for text in get_text_cells(open_workbook(render_report(run_analysis(table)))["Audit"])
    )


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("UCP_Dataset.csv", "cost=Real_Effort_Person_Hours"),
        ("transit_cost.csv", "cost=real_cost; drivers=length, tunnel, stations, rr"),
        ("us_space_science_missions.csv", "cost=LCC (M$); drivers=Mass, Division, Mission Launch Date"),
        ("Residential-Building-Data-Set.xlsx", "cost=V-10; drivers=V-2, V-5, V-7"),
    ],
)
def test_public_files_are_reproduced(public_data, name, options):
    assert_report_reproduced(
        run_analysis(read_file(public_data / "messy" / name).cells, options, methods="RIDGE")
    )
