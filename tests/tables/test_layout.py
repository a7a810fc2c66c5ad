"""Layout detection among titles, notes, totals and other tables."""

from datetime import date

import pytest

from tests.tables.helpers import (
    BODY,
    CLEAN,
    COSTS,
    HEADER,
    get_driver_names,
    get_excluded_names,
    get_fit_inputs,
    get_read_error,
    make_cost_table,
    read_cells,
    replace_cell,
)
from xlcostml.tables.grid import SheetRows
from xlcostml.tables.reader import read_column_names

SUM, MEAN = sum(COSTS), sum(COSTS) / 5
LAYOUTS = {
    "title": [["Bus costs"], *CLEAN],
    "title over the cost": [[None, "Bus costs, FY20"], [], *CLEAN],
    "blank rows": [[None] * 4, [""] * 4, HEADER, [], *BODY[:2], [" ", None], *BODY[2:], [None] * 4],
    "double spaced": [row for line in CLEAN for row in (line, [])],
    "details above": [["Prepared by", "J. Doe"], ["Base year", 2020], ["Date", date(2024, 1, 5)], *CLEAN],
    "details and a gap": [["Report:", "Cost history"], ["Rows:", 5], [], *CLEAN],
    "not at A1": [["Title"], [], *([None, None, *row] for row in CLEAN)],
    "group row": [[None, "Outcome", "Design", None], *CLEAN],
    "units row": [HEADER, [None, "FY20 $M", "kg", None], *BODY],
    "units in brackets": [HEADER, ["-", "($M)", "(kg)", "-"], *BODY],
    "one unit": [HEADER, [None, None, "kg", None], *BODY],
    "group and units": [["Title"], [None, "Outcome", "Design"], HEADER, ["Units", "$M", "kg", "type"], *BODY],
    "units in words": [HEADER, ["name", "BY20$K", "kg dry", "at launch"], *BODY],
    "symbols under the header": [HEADER, [None, "y", "x1", "x2"], *BODY],
    "numbered columns": [HEADER, ["(1)", "(2)", "(3)", "(4)"], *BODY],
    "numbered columns above": [[1, 2, 3, 4], *CLEAN],
    "section headings": [HEADER, [None, "Earth"], *BODY[:2], [], [None, "Planets"], *BODY[2:]],
    "taller table beside": [
        [*left, None, *right]
        for left, right in zip(
            [*CLEAN, *[[None] * 4] * 15],
            [["Year", "Index"], *([2000 + i, 1.1] for i in range(20))],
            strict=True,
        )
    ],
    "fit statistics below": [*CLEAN, [], ["Slope", 0.2, 1, "LEO"], ["Intercept", 4, 1, "LEO"]],
    "total under another name": [*CLEAN, ["Portfolio", SUM, 4970, "LEO"]],
    "rounded average": [*CLEAN, ["Fleet average", 223, 994, "LEO"]],
    "notes below": [*CLEAN, [], ["Source: agency budgets"], ["* Launch is not included in any of these"]],
    "note under the cost": [*CLEAN, [None, "All costs in FY20 dollars"]],
    "note split at a comma": [*CLEAN, ["Source: agency budgets", 2020]],
    "labelled figure below": [*CLEAN, [], ["Inflation:", 1.03]],
    "small table below": [*CLEAN, [], ["Assumption", "Value", "Low"], ["Fee", 0.1, 0.05]],
    "header repeated": [HEADER, *BODY[:3], [], ["Page 2"], HEADER, *BODY[3:]],
    "header repeated without a gap": [HEADER, *BODY[:3], HEADER, *BODY[3:]],
    "remarks beside": [[*HEADER, None, "Rate"], [*BODY[0], None, 0.03], *BODY[1:]],
    "remark without a header": [HEADER, [*BODY[0], "check this"], *BODY[1:]],
    "spacer column": [[*row[:2], None, *row[2:]] for row in CLEAN],
    "total": [*CLEAN, ["Total", SUM, 4970, None]],
    "total of the cost alone": [*CLEAN, [], ["TOTAL:", SUM]],
    "total on top": [HEADER, ["Grand Total", SUM, 4970, None], *BODY],
    "total in the middle": [HEADER, *BODY[:2], ["Total", SUM, 4970, None], *BODY[2:]],
    "total in other words": [*CLEAN, ["Total for the five missions", SUM, 4970, None]],
    "total without a label": [*CLEAN, [None, SUM, 4970, None]],
    "total under the category": [*CLEAN, [None, SUM, 4970, "Total"]],
    "average without a label": [*CLEAN, [None, MEAN, 994, None]],
    "statistics": [
        *CLEAN,
        ["Average", 223, 994],
        ["Median", 150, 820],
        ["Std. Dev.", 1, 2],
        ["Max", 410, 1900],
    ],
    "subtotals": [HEADER, *BODY[:2], ["East total", 460, 1800], *BODY[2:], ["West total", 655.5, 3170]],
    "Summe": [*CLEAN, ["Summe", "1.115,5", None, None]],
    "transposed": [list(row) for row in zip(*CLEAN, strict=True)],
    "tuples": tuple(map(tuple, CLEAN)),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_table_is_invariant_to_surrounding_cells(layout):
    table = read_cells(LAYOUTS[layout])
    assert get_fit_inputs(table) == get_fit_inputs(read_cells(CLEAN))
    assert len(table.rows) == 5


def test_notes_report_the_table_location():
    cells = LAYOUTS["not at A1"]
    assert read_cells(SheetRows(cells)).notes[0] == "The table is in C3:F8, with one header row."
    assert read_cells(cells).notes[0] == "The table is in rows 3 to 8 of the range, with one header row."
    assert read_cells(cells).source_row_indexes.tolist() == [3, 4, 5, 6, 7]


def test_summary_rows_are_listed():
    assert get_excluded_names(read_cells(LAYOUTS["statistics"]), "row") == [
        "Average",
        "Median",
        "Std. Dev.",
        "Max",
    ]


@pytest.mark.parametrize("name", ["Total Ozone Mapper", "MAX", "Solar Max", "Mean Sea Level", "Count", "N"])
@pytest.mark.parametrize("row", [1, 3, 5])
def test_program_named_like_a_summary_is_kept(name, row):
    assert read_cells(replace_cell(row, 0, name)).cost.tolist() == COSTS


@pytest.mark.parametrize(
    "levels",
    [
        ["Low", "High", "Low", "High", "Average"],
        ["Average", "Rich", "Average", "Rich", "Average"],
        ["Partial", "Total", "Partial", "Partial", "Total"],
        ["Min", "Max", "Min", "Max", "Max"],
    ],
)
def test_category_named_like_a_summary_is_kept(levels):
    assert len(read_cells(make_cost_table("Grade", levels)).cost) == 5


def test_last_program_equal_to_the_sum_is_kept():
    assert len(read_cells([["Cost", "x"], [1, 2], [2, 3], [3, 5], [4, 9], [10, 11]]).cost) == 5
    assert len(read_cells([["Cost", "x"], [1, 2], [2, 3], [3, 5], [4, 9], [None, 19]]).case_indexes) == 1


@pytest.mark.parametrize(
    ("header", "names"),
    [
        (["Cost", 2019, 2020], ["2019", "2020"]),
        (["Outlay", "FY19", "FY20"], ["FY19", "FY20"]),
        (["Dev", 2019.0, "Mass"], ["2019", "Mass"]),
        ([2018, 2019, 2020], ["2019", "2020"]),
        (["Cost", 1, 2], ["1", "2"]),
        (["Dev", date(2020, 1, 1), date(2021, 1, 1)], ["2020-01-01", "2021-01-01"]),
        (["Cost", "Mass", "mass"], ["Mass", "mass (2)"]),
        (["Cost", None, "Mass"], ["Column B", "Mass"]),
        (["Cost", None, ""], ["Column B", "Column C"]),
        (["Cost", "=1+1", 'a"b'], ["=1+1", 'a"b']),
        (["Cost", "Dry\nmass ", "@x"], ["Dry mass", "@x"]),
    ],
)
def test_numeric_blank_and_duplicate_headers_are_detected(header, names):
    table = read_cells([header, [10, 5, 7], [20, 8, 3], [35, 6, 9]])
    assert (get_driver_names(table), table.cost.tolist()) == (names, [10, 20, 35])


def test_repeated_headers_take_the_name_of_their_group():
    cells = [
        [None, "Bus", None, "Payload", None],
        ["Cost", "Mass", "Power", "Mass", "Power"],
        [9, 1, 2, 3, 4],
    ]
    assert get_driver_names(read_cells(cells)) == ["Bus Mass", "Bus Power", "Payload Mass", "Payload Power"]


def test_two_row_header_matches_its_combined_name():
    cells = [["Dry", "Unit"], ["Mass", "Cost"], [1, 10], [2, 25]]
    assert read_cells(cells, cost="unit cost", drivers=("Dry Mass",)).cost.tolist() == [10, 25]


def test_units_row_identifies_the_cost():
    assert read_cells([["Dry", "Bus"], ["kg", "$M"], [1, 10], [2, 25]]).cost_name == "Bus"


@pytest.mark.parametrize("first", [[2000, 1995], [1995, 2010], [1950.0, 3.0], ["TBD", 4]])
def test_first_data_row_is_not_read_as_a_header(first):
    table = read_cells([first, [1500, 2001], [2600, 2003]])
    assert (table.cost_name, get_driver_names(table), table.rows.names) == (
        "Cost",
        ["x1"],
        ("Row 1", "Row 2", "Row 3"),
    )


def test_a_table_without_headers_keeps_its_names_and_categories():
    table = read_cells([["Bus costs"], [], *BODY])
    assert (get_driver_names(table), table.rows.names[0], table.cost.tolist()) == (
        ["x1", "x2"],
        "Aqua",
        COSTS,
    )


@pytest.mark.parametrize("row", [1, 3, 5])
@pytest.mark.parametrize("gap", [[], [[]]])
def test_a_word_for_the_only_number_does_not_split_the_table(row, gap):
    cells = replace_cell(row, 1, "classified", [line[:2] for line in CLEAN])
    table = read_cells([*cells[:row], *gap, *cells[row:]], drivers=())
    assert (table.cost_name, len(table.cost), len(table.case_indexes)) == ("Cost", 4, 1)


def test_cases_under_their_own_header_join_the_table():
    table = read_cells([*CLEAN, [], ["Program", None, "Mass", "Orbit"], ["New", None, 900, "GEO"]])
    assert table.get_cases().names == ("New",)


def test_case_may_have_only_a_category():
    table = read_cells([*(row[1::2] for row in CLEAN), [None, "GEO"]])
    assert table.get_cases().drivers.values.tolist() == [[0.0]]


def test_two_tables_are_rejected():
    other = [["Ship", "Price", "Length", "Yard"], *BODY[:4]]
    assert "two tables" in get_read_error([*CLEAN, [], *other]).reason


def test_whole_columns_read_like_the_table():
    cells = [*CLEAN, *[[""] * 4] * 2000, *[[None] * 4] * 1_046_000]
    assert get_fit_inputs(read_cells(cells)) == get_fit_inputs(read_cells(CLEAN))


def test_whole_rows_read_like_the_table():
    assert get_fit_inputs(read_cells([[*row, *[None] * 16_380] for row in CLEAN])) == get_fit_inputs(
        read_cells(CLEAN)
    )


def test_column_names_are_read_when_the_cost_is_ambiguous():
    assert read_column_names([["Dev cost", "Unit cost", None], [1, 2, 3]]) == (
        "Dev cost",
        "Unit cost",
        "Column C",
    )
    assert read_column_names(BODY) == ("Column A", "Cost", "x1", "x2")


@pytest.mark.parametrize("dashes", [[None, "-", None], ["---", "---", "---"]])
def test_row_of_dashes_below_the_header_is_not_a_case(dashes):
    table = read_cells([["Cost", "Mass", "Life"], dashes, [5, 1, 7], [7, 2, 3], [9, 4, 8]])
    assert (table.cost.tolist(), len(table.case_indexes), get_driver_names(table)) == (
        [5, 7, 9],
        0,
        ["Mass", "Life"],
    )
