"""Parsing cells as numbers, dates and categories."""

import math
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pytest

from tests.tables.helpers import (
    CLEAN,
    COSTS,
    get_driver_values,
    get_excluded_names,
    get_read_error,
    make_cost_table,
    read_cells,
    replace_cell,
)
from xlcostml.errors import CellError
from xlcostml.tables.grid import read_column
from xlcostml.tables.parsing.cells import parse_boolean, parse_cell
from xlcostml.tables.parsing.numbers import parse_number


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ([" 12 ", "1.2E3", "(350)", "+4", "'7"], [12, 1200, -350, 4, 7]),
        (["$2,100", "$3,400", "($1,350)", "$ (20)", "-$5"], [2100, 3400, -1350, -20, -5]),
        (["15%", "7.5 %", 0.2, "1.1%"], [0.15, 0.075, 0.2, 0.011]),
        (["721.9 kg", "1,200 kg", "34kg", "5 Kgs"], [721.9, 1200, 34, 5]),
        (["1\u00a0234,5", "12\u202f000", "\u00a03,25"], [1234.5, 12000, 3.25]),
        (["1.234,5", "2.000", "7"], [1234.5, 2000, 7]),
        (["1,234.5", "2,000", "1,000,000"], [1234.5, 2000, 1e6]),
        (["1'234.5", "12,34,567", "5-", "\u22123", "１２"], [1234.5, 1234567, -5, -3, 12]),
        (["1,200", "950", "2,100"], [1200, 950, 2100]),
        (["1,200", 950, 2100], [1200, 950, 2100]),
        (["3.595", "1.900", "2.125"], [3.595, 1.9, 2.125]),
        (["0,125", "1,125"], [0.125, 1.125]),
        (["$1.2M", "$15 million", "USD 3m"], [1.2, 15, 3]),
        (["1.200,50 €", "EUR 80", 40], [1200.5, 80, 40]),
        (["12 berths", "1 berth", "4 berths"], [12, 1, 4]),
        (["FY19", "FY 2020", 2021], [2019, 2020, 2021]),
        ([np.float32(1.5), np.int8(2), Decimal("0.9407596136"), 10**12], [1.5, 2, 0.9407596136, 1e12]),
        ([1e-12, 1e15, -3e9], [1e-12, 1e15, -3e9]),
        ([1, 0, True, 0], [1, 0, 1, 0]),
    ],
)
def test_number_formats_are_parsed(cells, values):
    assert get_driver_values(read_cells(make_cost_table("Size", cells))) == values


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["700 kg", "900 lb", "20 kg"], "mixes units"),
        ([700, "900 lb", 20], "mixes units"),
        (["$1.2M", "$950K"], "mixes units"),
        (["$1.2M", "$3M", 950000], "mixes units"),
        (["$5", "€6"], "mixes units"),
        (["15%", 20, "10%"], "mixes units"),
        (["1,200", "2,100"], "ambiguous"),
        (["1,5", "2.5", "1,200"], "ambiguous"),
        (["1.200", "950", "2.100"], "ambiguous"),
        (["01/02/2024", "03/04/2024"], "day or the month"),
        (["13/02/2024", "02/13/2024", "03/04/2024"], "day or the month"),
        (["2024-01-31", "2024-02-30", "2024-03-01"], "needs a date"),
        ([date(2020, 1, 1), date(2021, 1, 1), 2022], "needs a date"),
        (["~500", "~700", "10-12"], "needs a number"),
        (["1:30", "2:15", "3:00"], "needs a number"),
        ([5, "12²", 7], "needs a number"),
    ],
)
def test_ambiguous_or_malformed_column_is_rejected(cells, cause):
    assert cause in get_read_error(make_cost_table("Size", cells)).reason


def test_lot_labels_are_parsed_as_numbers():
    assert get_driver_values(read_cells(make_cost_table("Lot", ["Lot 1", "LOT 2", "Lot #4"]))) == [1, 2, 4]


def test_header_unit_applies_to_unitless_numbers():
    assert get_driver_values(read_cells(make_cost_table("Mass (kg)", [700, "900 kg", 20]))) == [700, 900, 20]
    assert "mixes units" in get_read_error(make_cost_table("Mass (kg)", ["700 lb", "900 lb", 20])).reason


def test_decimal_mark_is_inferred_from_another_column():
    assert get_driver_values(read_cells([["Cost", "Size"], ["10,5", "1.200"], ["20,25", "2.100"]])) == [
        1200,
        2100,
    ]


@pytest.mark.parametrize(
    "cell",
    [
        date(2024, 1, 31), datetime(2024, 1, 31), np.datetime64("2024-01-31"), 45322, "45322", "2024-01-31",
        "2024/1/31", "2024-01-31T00:00:00Z", "31/01/2024", "1/31/24", "31.01.2024", "1/31/2024 12:00 AM",
        "31 Jan 2024", "31-JAN-24", "January 31st, 2024", "Wednesday, January 31, 2024", "31. Januar 2024",
    ],
)  # fmt: skip
def test_date_formats_give_the_same_serial(cell):
    table = read_cells(make_cost_table("Launch date", [cell, cell]))
    assert (get_driver_values(table), table.columns[0].kind) == ([45322, 45322], "date")


@pytest.mark.parametrize("cell", ["Apr 2024", "Apr-24", "2024-04", "4/2024", "Q2 2024", "2024Q2", 20240401])
def test_a_month_or_quarter_is_its_first_day(cell):
    assert get_driver_values(read_cells(make_cost_table("Award date", [cell, cell]))) == [45383, 45383]


def test_unambiguous_date_determines_the_column_order():
    assert get_driver_values(read_cells(make_cost_table("When", ["01/02/2024", "13/02/2024"]))) == [
        45323,
        45335,
    ]
    assert get_driver_values(read_cells(make_cost_table("When", ["01/02/2024", "02/13/2024"]))) == [
        45293,
        45335,
    ]


@pytest.mark.parametrize("cell", ["4 years", 0, 98, 45322])
def test_invalid_year_is_a_missing_value(cell):
    assert len(read_cells(make_cost_table("Start year", [1999, cell, 2004, 2010]), missing="drop").cost) == 3


@pytest.mark.parametrize("cell", ["TBD", "n/a", "-", "classified", "?", "", " ", None, math.nan, True])
def test_one_word_among_numbers_is_a_missing_value(cell):
    cells = replace_cell(2, 2, cell)
    assert '"Terra"' in get_read_error(cells).reason
    table = read_cells(cells, missing="drop")
    assert (table.columns[0].kind, get_driver_values(table)) == ("number", [700, 450, 1900, 820])
    assert (get_excluded_names(table, "row"), list(table.rows.errors), len(table.rows)) == (
        ["Terra"],
        [1],
        5,
    )
    assert len(table.case_indexes) == 0


def test_repeated_word_among_numbers_is_not_a_category():
    table = read_cells(make_cost_table("Size", [5, "secret", "secret", "secret", 9]), missing="drop")
    assert get_driver_values(table) == [5, 9]


@pytest.mark.parametrize("cell", [None, "", "?", "TBD", "pending"])
def test_a_row_without_a_cost_is_a_case_to_estimate(cell):
    table = read_cells([["x", "cost"], [1, 2], [2, cell], [3, 6], [4, 8]])
    assert (table.cost.tolist(), table.history_indexes.tolist()) == ([2, 6, 8], [0, 2, 3])
    assert table.get_cases().drivers.values.tolist() == [[2]]


def test_malformed_cost_is_not_read_as_a_case():
    assert '"34O"' in get_read_error(replace_cell(2, 1, "34O")).reason


def test_invalid_case_fails_only_its_own_row():
    extra = [
        ["A", None, None, "LEO"],
        ["B", "?", 5, "MEO"],
        ["C", None, CellError("#N/A"), "LEO"],
        ["D", "", 5, "leo"],
    ]
    table = read_cells([*CLEAN, *extra])
    assert {row: error.code for row, error in table.get_cases().errors.items()} == {
        0: "#VALUE!",
        1: "#VALUE!",
        2: "#N/A",
    }
    assert table.cost.tolist() == COSTS


def test_mostly_missing_column_is_dropped_instead_of_rows():
    cells = [[*row, cell] for row, cell in zip(CLEAN, ["Power", 5, None, None, None, 7], strict=True)]
    table = read_cells(cells, missing="drop")
    assert (len(table.cost), get_excluded_names(table, "column")) == (5, ["Power"])
    assert len(read_cells(cells, missing="drop", drivers=("Power",)).cost) == 2


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        (CellError("#REF!"), "#REF!"),
        (-2146826246, "#N/A"),
        (-2146826281.0, "#DIV/0!"),
        ("#N/A", "#N/A"),
        ("#DIV/0!", "#DIV/0!"),
        ("#WERT!", "#VALUE!"),
        ("########", "#VALUE!"),
        (math.inf, "#NUM!"),
        (10**400, "#NUM!"),
    ],
    ids=lambda value: str(value)[:12],
)
@pytest.mark.parametrize("column", [1, 2, 3])
@pytest.mark.parametrize("row", [0, 1, 5])
def test_error_cell_propagates(cell, code, column, row):
    assert get_read_error(replace_cell(row, column, cell), missing="drop").code == code


def test_error_in_an_unused_column_is_ignored():
    assert read_cells(replace_cell(2, 2, CellError("#N/A")), drivers=("Orbit",)).cost.tolist() == COSTS
    assert read_cells(replace_cell(2, 0, CellError("#N/A"))).rows.names[1] == "Row 2"


@pytest.mark.parametrize(
    ("cells", "levels", "values"),
    [
        (["LEO", "leo", "LEO ", "geo", "LEO."], ("geo", "LEO"), [1, 1, 1, 0, 1]),
        (["Semi-detached", "semidetached", "Organic", "Organic"], ("Organic", "Semi-detached"), [1, 1, 0, 0]),
        (["C", "C#", "C++", "C", "C#"], ("C", "C#", "C++"), [0, 1, 2, 0, 1]),
        (["Zoë", "Zoe\u0308", "Zoë", "a"], ("a", "Zoë"), [1, 1, 1, 0]),
        ([True, False, "true"], ("FALSE", "TRUE"), [1, 0, 1]),
        (["Yes", "Y", "No", "No", "Yes"], ("No", "Yes"), [1, 1, 0, 0, 1]),
        (["x", None, None, "X", "x"], ("(blank)", "x"), [1, 0, 0, 1, 1]),
        (["None", "Ion", "None", "Ion"], ("Ion", "None"), [1, 0, 1, 0]),
        (["2D", "3D", "3D"], ("2D", "3D"), [0, 1, 1]),
        (["NA", "EU", "NA", "EU"], ("EU", "NA"), [1, 0, 1, 0]),
        (["A", "B", "A", "B", 3], ("3", "A", "B"), [1, 2, 1, 2, 0]),
        (
            ["2 stage", "3 stage", "single", "single", "2 stage"],
            ("2 stage", "3 stage", "single"),
            [0, 1, 2, 2, 0],
        ),
    ],
)
def test_category_spellings_are_merged(cells, levels, values):
    table = read_cells(make_cost_table("Kind", cells))
    assert (table.columns[0].levels, get_driver_values(table)) == (levels, values)
    assert read_cells(make_cost_table("Kind", cells[::-1])).columns == table.columns


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0,15", 0.15),
        ("15%", 0.15),
        (" 7 ", 7),
        ("1e-3", 0.001),
        ("1.000", 1),
        ("1,000.5", 1000.5),
        (",5", 0.5),
    ],
)
def test_an_option_may_be_typed_with_a_decimal_comma(text, value):
    assert parse_number(text) == value


@pytest.mark.parametrize(
    "text", ["", "nan", "inf", "1e999", "1_000", "--1", "1,2,3", "5 kg", "0x10", ".", "1..2", "1 2"]
)
def test_non_numeric_text_parses_to_none(text):
    assert parse_number(text) is None


def test_single_thousands_comma_is_ambiguous():
    with pytest.raises(CellError, match="ambiguous"):
        parse_number("1,000")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Yes", " y ", "ON", "Oui", True, 1.0], True),
        (["no", "N", "off", "Nein", False, 0], False),
        (["maybe", "", None, 2], None),
    ],
)
def test_boolean_words_are_parsed(cells, expected):
    assert {parse_boolean(cell) for cell in cells} == {expected}


@pytest.mark.parametrize(
    "text",
    ["Wide field camera", "Wide field camera ", "Wide  field\tcamera", "(blank)", "September 2019", "ditto",
     "Cafe\u0301 equipment", "Zero\u200bwidth space", "#GETTING_DATA", "USD 1,200.50",
     "FALSE   ", "Err:502 "],
)  # fmt: skip
def test_text_column_is_parsed_as_its_cells_are(text):
    cells = ["Header", text, None, True, text]
    column = read_column(0, cells)
    assert [(kind, repr(cell)) for kind, cell in zip(column.kinds, column.cells, strict=True)] == [
        (kind, repr(value)) for kind, value, _ in map(parse_cell, cells)
    ]
