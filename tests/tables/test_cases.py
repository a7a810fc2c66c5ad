"""Matching new cases to drivers, and joining separate ranges into one table."""

from datetime import date

import pytest

from tests.tables.helpers import CLEAN, get_driver_names, make_cost_table, read_cells
from xlcostml.errors import CellError
from xlcostml.tables.cases import read_cases
from xlcostml.tables.joining import join_ranges

TABLE = read_cells(CLEAN)


def read_case_values(cells, table=TABLE):
    cases = read_cases(cells, table)
    assert not cases.errors
    return cases.drivers.values.tolist()


@pytest.mark.parametrize(
    "cells",
    [
        [[900, "LEO"]],
        [(" 900 ", "leo ")],
        [[900], ["LEO"]],
        [["ORBIT", "mass"], ["LEO", 900]],
        [["Cost", "Orbit", "Extra", "Mass "], [None, "LEO", CellError("#N/A"), 900]],
        [["New programs"], ["Mass", "Orbit"], ["kg", None], [900, "LEO"]],
        [["Orbit", "LEO"], ["Mass", 900]],
        [["Mass", "Orbit"], [900, "LEO"], *[[None, None]] * 5000],
    ],
)
def test_a_case_matches_by_name_or_position(cells):
    assert read_case_values(cells) == [[900, 1]]


def test_cases_keep_their_names():
    assert read_cases(CLEAN, TABLE).names[:2] == ("Aqua", "Terra")
    assert read_cases([[1, "LEO"], [2, "GEO"]], TABLE).names == ("Case 1", "Case 2")


def test_invalid_case_fails_only_its_own_row():
    cells = [
        ["TBD", "LEO"],
        [5, "MEO"],
        [5, "GEO"],
        [-2146826246, "LEO"],
        [5],
        [float("inf"), "LEO"],
        [None, None],
    ]
    cases = read_cases(cells, TABLE)
    assert (len(cases), cases.get_valid_indexes().tolist()) == (7, [2])
    assert '"GEO" or "LEO"' in cases.errors[1].reason
    assert cases.errors[3].code == "#N/A"


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ([[900]], "needs 2"),
        ([[1, 900, "LEO"]], "needs 2"),
        ([["Mass", "Power"], [1, 2]], 'no column headed "Orbit"'),
        ([["Weight", "Path"], [1, "LEO"]], 'no column headed "Mass"'),
        ([["Mass", "Orbit", "Mass"], [1, "LEO", 2]], "more than one"),
        ([["Mass", "Orbit"]], "no case"),
        ([], "empty"),
    ],
)
def test_a_wrong_shape_is_an_error(cells, cause):
    with pytest.raises(CellError, match=cause):
        read_cases(cells, TABLE)


def test_with_one_driver_a_column_is_many_cases():
    table = read_cells(CLEAN, drivers=("Mass",))
    assert read_case_values([[1], [2]], table) == read_case_values([["mass"], [1], [2]], table) == [[1], [2]]


def test_without_drivers_each_row_is_a_case():
    assert read_case_values([[1], [2]], read_cells(CLEAN, drivers=())) == [[], []]


def test_a_category_may_share_the_name_of_a_driver():
    table = read_cells([["Cost", "Power", "Kind"], [1, 5, "Power"], [2, 6, "Thermal"], [4, 9, "Power"]])
    assert read_case_values([[7, "Power"], [8, "Thermal"]], table) == [[7, 0], [8, 1]]


def test_years_as_headers_match_by_name():
    table = read_cells([["Cost", 2019, 2020], [10, 5, 7], [20, 8, 3]])
    assert read_case_values([[2020, 2019], [1, 2]], table) == [[2, 1]]


@pytest.mark.parametrize(
    ("history", "cell", "value"),
    [
        (["700 kg", "1,200.5 kg"], "1,500 kg", 1500),
        (["700 kg", "900 kg"], "500 lb", None),
        ([700, 900], "500 lb", None),
        ([700, 900], "1,500", None),
        ([700, 900], "$1,500", 1500),
        ([0.1, 0.2], "15%", 0.15),
        ([0, 1], True, 1),
        ([True, False], 1, 1),
        (["yes", "no"], False, 0),
        (["x", None, None], None, 0),
        ([date(2020, 1, 1), date(2021, 1, 1)], "31 Jan 2024", 45322),
        ([date(2020, 1, 1), date(2021, 1, 1)], 45322, 45322),
        ([date(2020, 1, 1), date(2021, 1, 1)], 2024, None),
        ([date(2020, 1, 1), date(2021, 1, 1)], "01/02/2024", None),
        (["FY19", "FY20"], "FY24", 2024),
        (["FY19", "FY20"], 45322, None),
    ],
)
def test_case_value_is_parsed_like_its_driver(history, cell, value):
    cases = read_cases([[cell]], read_cells(make_cost_table("Driver", history)))
    assert (None if cases.errors else cases.drivers.values[0, 0]) == value


def test_case_descriptions_are_read():
    table = read_cells([["Cost", "Scope", "Mass"], [1, "a radar", 5], [2, "two cameras", 6]], text="Scope")
    for cells in ([["a lidar", 7]], [["Mass", "Scope"], [7, "a lidar"]]):
        cases = read_cases(cells, table)
        assert (cases.drivers.descriptions, cases.drivers.values.tolist()) == (("a lidar",), [[7]])


def make_column(*cells):
    return [[cell] for cell in cells]


@pytest.mark.parametrize(
    ("y", "x", "is_marked"),
    [
        ("Cost", "Mass", False),
        ("Development", "Mass", False),
        ("Mass", "Cost", True),
        ("Dev cost", "Unit cost", True),
        ("Year", "Mass", True),
        ("ID", "Mass", True),
    ],
)
def test_known_y_is_the_cost_for_any_headers(y, x, is_marked):
    cells = join_ranges(make_column(y, 10, 20, 35), [make_column(x, 5, 8, 6)])
    table = read_cells(cells)
    assert (table.cost_name, table.cost.tolist(), get_driver_names(table)) == (y, [10, 20, 35], [x])
    assert cells[0] == [f"{y} [cost]" if is_marked else y, x]


def test_ranges_join_side_by_side():
    joined = [[10, 1, 2, 7], [20, 3, 4, 8]]
    assert join_ranges(make_column(10, 20), [[[1, 2], [3, 4]], make_column(7, 8)]) == joined
    assert join_ranges([[10, 20]], [[[1, 3], [2, 4]], [[7, 8]]]) == joined


def test_missing_range_header_is_generated():
    assert join_ranges(make_column("Cost", 10, 20), [make_column(5, 8)]) == [["Cost", "x1"], [10, 5], [20, 8]]
    assert read_cells(join_ranges(make_column(10, 20), [make_column("Price", 5, 8)])).cost.tolist() == [
        10,
        20,
    ]


@pytest.mark.parametrize(
    ("y", "x", "cause"),
    [
        (make_column(1, 2, 3), make_column(1, 2), "same rows"),
        (make_column("Cost", 2, 3), make_column(1, 2, 3), "line up"),
        ([[1, 2], [3, 4]], make_column(1, 2), "one column"),
        ([[None, float("nan")]], [["", "Mass", "Source: x"], ["[cost]", 2019, 5.5]], "no costs"),
        (make_column(None, None), make_column(1, 2), "no costs"),
    ],
)
def test_misaligned_ranges_are_rejected(y, x, cause):
    with pytest.raises(CellError, match=cause):
        join_ranges(y, [x])


def test_label_in_known_y_does_not_transpose_the_table():
    with pytest.raises(CellError, match="no costs"):
        join_ranges(make_column("Mass", "Cost"), [[[1, 2, 7], [3, 1, 5]]])
