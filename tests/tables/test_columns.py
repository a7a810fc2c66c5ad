"""Column role detection: cost, driver, row names, descriptions and test split."""

import math

import numpy as np
import pytest

from tests.tables.helpers import (
    CLEAN,
    get_driver_names,
    get_excluded_names,
    get_fit_inputs,
    get_read_error,
    make_cost_table,
    read_cells,
    replace_cell,
)
from xlcostml.tables.detection.driver_kinds import infer_numeric_driver


def make_numeric_table(headers):
    names = headers.split(", ")
    return [names, *([3.5 + row**column + 7 * row for column in range(len(names))] for row in range(1, 7))]


@pytest.mark.parametrize(
    ("headers", "cost"),
    [
        ("MM, KLOC", "MM"),
        ("actual_cost, start_price", "actual_cost"),
        ("HoursActual, HoursEstimate", "HoursActual"),
        ("HoursEstimate, HoursActual", "HoursActual"),
        ("Weight, Price", "Price"),
        ("Changes, Total Hours", "Total Hours"),
        ("Flight hours, Cost", "Cost"),
        ("# of spacecraft, LCC (M$)", "LCC (M$)"),
        ("Year, Bus Cost, Mass", "Bus Cost"),
        ("Development, Mass", "Development"),
        ("Year, Development, Mass", "Development"),
        ("Unit, Touch, Mass", "Touch"),
        ("Lot, Lot size, Average", "Average"),
        ("Lot No., Qty, AUC", "AUC"),
        ("Project_No, Development, Mass", "Development"),
        ("Cost year, Mass, Cost", "Cost"),
        ("Mass, Cost (FY20 $M), Cost per kg", "Cost (FY20 $M)"),
        ("Mass, Cost base year 2020", "Cost base year 2020"),
        ("Mass, Then year cost", "Then year cost"),
        ("Mass, Cost to date", "Cost to date"),
        ("Mass, Cost per year", "Cost per year"),
        ("Mass, Low cost flag, Price", "Price"),
        ("Mass, Launch cost", "Launch cost"),
        ("Mass, T1", "T1"),
        ("Weight, Estimated cost", "Estimated cost"),
        ("Labor rate ($/hr), Labor hours", "Labor hours"),
        ("Price index, Effort", "Effort"),
        ("Gewicht, Baukosten", "Baukosten"),
        ("Masse, Coût", "Coût"),
        ("KLOC, person-months", "person-months"),
        ("x1, x2, y", "y"),
        ("y, x1", "y"),
    ],
)
def test_cost_column_is_detected_from_headers(headers, cost):
    assert read_cells(make_numeric_table(headers)).cost_name == cost


@pytest.mark.parametrize(
    "headers",
    [
        "Mass, Dev cost, Unit cost",
        "Development, Mass, Flight hours",
        "Price, Material cost",
        "Cost, Total cost",
        "Cost, Cost",
        "Labor hours, Material cost",
        "Development, Start price",
    ],
)
def test_ambiguous_cost_column_is_rejected(headers):
    assert "cost=" in get_read_error(make_numeric_table(headers)).reason


def test_cost_or_drivers_option_resolves_ambiguity():
    cells = make_numeric_table("Mass, Dev cost, Unit cost")
    assert read_cells(cells, cost=" unit_COST").cost_name == "Unit cost"
    assert read_cells(cells, drivers=("Mass", "Dev cost")).cost_name == "Unit cost"
    assert (
        read_cells(make_numeric_table("Mass (kg), Dev ($M)"), cost="Dev", drivers=("mass",)).cost_name
        == "Dev ($M)"
    )


@pytest.mark.parametrize("cells", [[None] * 3, ["?"] * 3, ["high", "low", "high"], ["~5", "~6", "~9"]])
def test_invalid_cost_column_does_not_fall_back_to_a_driver(cells):
    rows = [["Mass", "Cost"], *([mass, cell] for mass, cell in zip((5, 7, 9), cells, strict=True))]
    assert '"Cost" has no numbers' in get_read_error(rows).reason


def test_table_may_have_no_drivers():
    for cells in ([["Cost"], [1], [100]], [[1], [100]]):
        table = read_cells(cells)
        assert (table.cost.tolist(), table.rows.drivers.values.shape) == ([1, 100], (2, 0))


@pytest.mark.parametrize(
    "header",
    [
        "ID",
        "No.",
        "#",
        "Project_No",
        "ProjectID",
        "Hull No",
        "Work order #",
        "Serial number",
        "S/N",
        "Project",
        "Unnamed: 0",
        None,
    ],
)
def test_a_column_of_ids_names_the_rows(header):
    table = read_cells([[header, "Development", "Mass"], [1, 10, 5], [2, 20, 8], [3, 35, 6]])
    assert (table.cost_name, get_driver_names(table), table.rows.names) == (
        "Development",
        ["Mass"],
        ("1", "2", "3"),
    )


@pytest.mark.parametrize(
    "header",
    [
        "No. of engines",
        "# of spacecraft",
        "Lot No",
        "Unit #",
        "Mach number",
        "Index",
        "Grid",
        "Engines",
        "Aircraft",
    ],
)
def test_count_column_is_not_an_id(header):
    assert get_driver_names(read_cells(make_cost_table(header, [2, 4, 3, 8]))) == [header]


def test_inner_diameter_is_not_an_id():
    assert get_driver_names(read_cells(make_cost_table("Pipe ID", [2.5, 4.25, 3.0]))) == ["Pipe ID"]


def test_first_identifier_names_rows_and_others_are_excluded():
    extra = [["Contract", "Notes"], *([f"N-{i}", "see above"] for i in range(5))]
    table = read_cells([row + extra_cells for row, extra_cells in zip(CLEAN, extra, strict=True)])
    assert (table.rows.names[0], get_excluded_names(table, "column")) == ("Aqua", ["Contract", "Notes"])


def test_names_may_be_numbers():
    table = read_cells([["Model", "Development"], [737, 10], [747, 20], ["A320", 15], [777, 30]], drivers=())
    assert (table.rows.names, table.cost_name) == (("737", "747", "A320", "777"), "Development")


def test_drivers_and_categories_override():
    table = read_cells(CLEAN, drivers=("orbit", "Program", "Mass"), categories=("Mass",))
    assert [(driver.name, len(driver.levels)) for driver in table.columns] == [
        ("Program", 5),
        ("Mass", 5),
        ("Orbit", 2),
    ]
    assert read_cells(CLEAN, drivers=()).columns == ()


def test_constant_and_duplicate_drivers_are_kept():
    cells = [["Cost", "A", "B", "C"], [1, 5, 2, 2], [4, 5, 3, 3], [9, 5, 7, 7]]
    assert get_driver_names(read_cells(cells)) == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("name", "values", "kind", "shift"),
    [
        ("Mass", [5, 9, 20], "number", 0),
        ("Tunnel", [0, 2.5, 20], "number", 2.5),
        ("Margin", [-1, 0, 3], "number", None),
        ("New", [0, 1, 1], "flag", None),
        ("Share", [0, 0.25, 1], "number", 0.25),
        ("Launch year", [1990, 2000, 2010], "year", None),
        ("start_year_persian", [81, 84, 88], "year", None),
        ("x1", [1990, 1994, 2000, 2001, 2010], "year", None),
        ("Mass", [1990, 1994, 2000, 2001, 2010], "number", 0),
        ("Launch", [36000, 38000, 41000], "date", None),
        ("Launch mass", [36000, 38000, 41000], "number", 0),
        ("Design life (yr)", [3, 5, 15], "number", 0),
        ("Years of experience", [3, 5, 15], "number", 0),
        ("Units per year", [3, 5, 15], "number", 0),
        ("First year revenue", [15000, 30000, 70000], "number", 0),
        ("UPDATE", [3, 5, 15], "number", 0),
    ],
)
def test_driver_kind_and_shift_are_inferred(name, values, kind, shift):
    driver = infer_numeric_driver(name, np.array(values, float))
    assert (driver.kind, driver.shift) == (kind, shift)


def test_a_case_to_estimate_changes_no_role():
    assert get_fit_inputs(read_cells([*CLEAN, ["Aqua", None, 0, "MEO"]])) == get_fit_inputs(read_cells(CLEAN))


@pytest.mark.parametrize(
    ("header", "test", "train"),
    [
        ("Set", "Test", "train"),
        ("Set", "test", None),
        ("Set", None, "Training"),
        ("Holdout", True, False),
        ("Holdout", "T", "F"),
        ("Holdout", "yes", "no"),
        ("Holdout", 1, 0),
        ("Holdout", 1, None),
        ("Holdout", "x", None),
        ("train", "F", "T"),
        ("Is training", None, "x"),
        ("Train/test", "test", "train"),
    ],
)
def test_a_column_can_mark_the_test_rows(header, test, train):
    table = read_cells(make_cost_table(header, [train, test, train, train, test]), test=header)
    assert (table.metadata.is_test.tolist(), table.columns) == ([False, True, False, False, True], ())


def test_description_column_is_not_a_driver():
    texts = ["Scope", "small imager on a new bus", "radar", None, "radar", "two cameras and a relay"]
    cells = [[*row, text] for row, text in zip(CLEAN, texts, strict=True)]
    for table in (read_cells(cells, text="scope"), read_cells(cells, needs_text=True)):
        assert (table.text_name, get_driver_names(table)) == ("Scope", ["Mass", "Orbit"])
        assert table.rows.drivers.descriptions[1:3] == ("radar", "")


def test_optional_cost_requires_a_strong_header():
    table = read_cells(make_numeric_table("Development, Mass"), needs_cost=False)
    assert (table.cost_name, get_driver_names(table), len(table.cost)) == ("", ["Development", "Mass"], 6)
    table = read_cells(replace_cell(2, 1, None), needs_cost=False)
    assert (table.cost_name, len(table.cost), math.isnan(table.cost[1])) == ("Cost", 5, True)


@pytest.mark.parametrize("header", [[["Name", "Description"]], []])
def test_text_search_needs_no_numbers(header):
    cells = [
        *header,
        ["Aqua", "a large water cycle observatory"],
        ["Juno", "a spinning polar orbiter of Jupiter"],
    ]
    table = read_cells(cells, needs_cost=False, needs_text=True)
    assert (table.rows.names, len(table.rows.drivers.descriptions)) == (("Aqua", "Juno"), 2)


@pytest.mark.parametrize(
    ("cells", "outcome"),
    [
        (["Overran", "on plan", "overran ", "?", "on plan"], "OVERRAN"),
        ([True, False, True, None, False], True),
        ([0, 1, 0, None, 1], 0),
        (["yes", "no", "Y", None, "N"], True),
    ],
)
def test_an_outcome_is_one_where_the_first_column_equals_it(cells, outcome):
    rows = [[first, *row[1:3]] for first, row in zip(["Result", *cells], CLEAN, strict=True)]
    table = read_cells(rows, outcome=outcome)
    assert (table.cost.tolist(), table.case_indexes.tolist()) == ([1, 0, 1, 0], [3])
    assert get_driver_names(table) == ["Cost", "Mass"]


def test_outcome_table_may_have_only_categories():
    table = read_cells(
        [["Result", "Orbit"], ["late", "LEO"], ["on time", "GEO"], ["late", "LEO"]], outcome="late"
    )
    assert table.cost.tolist() == [1, 0, 1]
