"""The options weights, group, time, exclude and missing=impute, and the order of `drivers=`."""

import numpy as np
import pytest

from tests.tables.helpers import (
    BODY,
    CLEAN,
    COSTS,
    HEADER,
    get_driver_names,
    get_excluded_names,
    get_read_error,
    read_cells,
    replace_cell,
)
from xlcostml.errors import InputError
from xlcostml.tables.cases import read_cases
from xlcostml.tables.labeled_cases import read_labeled_cases

NAMES = ["Elm", "Ash", "Oak", "Fir", "Yew"]
LOTS = [[name, lot, 90.0 + 37 * i - lot, 50.0 + i * i] for i, name in enumerate(NAMES) for lot in (1, 2, 3)]


def add_column(header, cells, table=CLEAN):
    return [[*row, cell] for row, cell in zip(table, [header, *cells], strict=True)]


def test_weights_are_metadata_and_a_zero_weight_excludes_the_row():
    table = read_cells(add_column("Trust", [2, 0, 1, "0.5", 3]), weights="trust")
    assert table.metadata.weights.tolist() == [2, 1, 0.5, 3]
    assert read_cases([["Trust", "Mass", "Orbit"], [4, 5, "LEO"]], table).drivers.weights.tolist() == [4]
    assert (get_driver_names(table), table.weights_name) == (["Mass", "Orbit"], "Trust")
    assert [(entry.name, entry.reason) for entry in table.exclusions] == [
        ("Terra", '"Trust" gives it a weight of 0')
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([1, -2, 1, 1, 1], "0 or more"),
        ([1, None, 1, 1, 1], "is blank in row 3"),
        ("ababa", "weights=W needs"),
    ],
)
def test_invalid_weights_raise(cells, message):
    assert message in get_read_error(add_column("W", cells), weights="W").reason


@pytest.mark.parametrize("option", ["weights", "group", "exclude"])
def test_role_column_cannot_be_a_named_driver(option):
    assert f"{option}= names" in get_read_error(CLEAN, drivers=("Mass",), **{option: "Mass"}).reason


@pytest.mark.parametrize("keep", [None, "-", 0, "N", "no", False])
@pytest.mark.parametrize(("header", "options"), [("Exclude", {}), ("Omit", {"exclude": "Omit"})])
def test_exclude_column_gives_the_reason(keep, header, options):
    cells = replace_cell(2, 2, "#REF!", add_column(header, [keep, "Cancelled", keep, keep, keep]))
    table = read_cells(cells, **options)
    assert (table.cost.tolist(), get_driver_names(table)) == ([120, 95.5, 410, 150], ["Mass", "Orbit"])
    assert (table.exclusions[0].name, table.exclusions[0].reason) == ("Terra", f'"{header}" is "Cancelled"')


def test_excluded_header_over_amounts_is_a_driver():
    assert "Excluded" in get_driver_names(read_cells(add_column("Excluded", [12, 0, 40, 3.5, 7])))


def test_unnamed_rows_keep_their_numbers_after_an_exclusion():
    table = read_cells([row[1:] for row in add_column("Exclude", [0, 1, 0, 0, 0])])
    assert (get_excluded_names(table, "row"), table.rows.names[:2]) == (["Row 2"], ("Row 1", "Row 3"))


@pytest.mark.parametrize("header", ["Program", "Project name", "Proyecto", "Aircraft"])
def test_repeated_names_are_groups_and_no_driver(header):
    cells = [[header, "Lot", "Cost", "Mass"], *LOTS]
    table = read_cells(cells)
    assert [table.group_labels[code] for code in table.metadata.groups] == [row[0] for row in LOTS]
    assert get_driver_names(table) == ["Lot", "Mass"]
    assert "5 groups" in table.notes[-1]
    assert read_cells(cells, group="none").metadata.groups.tolist() == list(range(15))
    assert read_cells(cells[:-3]).metadata.groups is None
    assert read_cells(cells, drivers=(header, "Mass")).metadata.groups is None


def test_repeated_types_stay_a_driver():
    rows = [[name, cost, mass + lot**2] for name, lot, cost, mass in LOTS]
    assert get_driver_names(read_cells([["Building", "Cost", "Area"], *rows])) == ["Building", "Area"]


def test_named_group_merges_spellings_and_separates_blanks():
    table = read_cells(add_column("Family", ["b", "A", "B ", None, None]), group="Family")
    assert table.metadata.groups.tolist() == [1, 0, 1, 2, 3]
    assert "one group" in get_read_error(add_column("Family", "aaaaa"), group="Family").reason


@pytest.mark.parametrize("drivers", [None, ("Mass",)])
def test_time_reaches_the_history_and_the_cases(drivers):
    cells = add_column("Year", [2001, 1999, 2010, 2004, 2004, 2020], [*CLEAN, ["New", None, 900, "LEO"]])
    table = read_cells(cells, time="Year", drivers=drivers)
    assert ("Year" in get_driver_names(table)) == (drivers is None)
    assert table.metadata.time.tolist() == [2001, 1999, 2010, 2004, 2004]
    assert table.get_cases().drivers.time.tolist() == [2020]
    assert read_cases([["Year", "Mass", "Orbit"], [2030, 5, "LEO"]], table).drivers.time.tolist() == [2030]


def test_impute_leaves_nan_and_lists_the_cells():
    cells = [*replace_cell(2, 2, "TBD"), ["New", None, 900, "Lunar"], ["Typo", None, "9O0", "LEO"]]
    table = read_cells(cells, missing="impute")
    assert table.cost.tolist() == COSTS
    assert np.argwhere(np.isnan(table.rows.drivers.values)).tolist() == [[1, 0], [5, 1]]
    assert [(cell.row_name, cell.driver_name, cell.text, cell.is_case) for cell in table.imputed_cells] == [
        ("Terra", "Mass", "TBD", False),
        ("New", "Orbit", "Lunar", True),
    ]
    assert list(table.rows.errors) == [6]
    cases = read_cases([[None, "LEO"], [5, "Lunar"], [None, None], ["#N/A", "LEO"]], table)
    assert (np.isnan(cases.drivers.values[:2]).tolist(), list(cases.errors)) == (
        [[True, False], [False, True]],
        [2, 3],
    )
    assert np.argwhere(cases.drivers.is_new_level).tolist() == [[1, 1]]
    assert np.argwhere(table.get_cases().drivers.is_new_level).tolist() == [[0, 1]]
    with pytest.raises(InputError, match="no cost"):
        read_labeled_cases([[None, 5, "LEO"]], table)


def test_impute_drops_a_program_without_any_driver():
    table = read_cells([HEADER, ["Empty", 80.0, None, None], *BODY], missing="impute")
    assert (table.cost.tolist(), get_excluded_names(table, "row")) == (COSTS, ["Empty"])


@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_main_driver_is_never_dropped(missing):
    rng = np.random.default_rng(0)
    size, noise = rng.lognormal(size=(2, 30))
    rows = [
        [s * rng.uniform(1, 2), s if i < 14 else None, n]
        for i, (s, n) in enumerate(zip(size, noise, strict=True))
    ]
    assert "Size" in get_driver_names(read_cells([["Cost", "Size", "Crew"], *rows], missing=missing))


def test_errors_of_unused_drivers_can_be_removed():
    table = read_cells([*CLEAN, ["A", None, 900, "Lunar"], ["B", None, None, "LEO"]])
    for cases in (table.get_cases(), read_cases([[900, "Lunar"], [None, "LEO"]], table)):
        assert (list(cases.errors), list(cases.restrict_errors([0]).errors)) == ([0, 1], [1])
        assert cases.drivers.values[0, 0] == 900


def test_drivers_follow_the_table_and_another_order_needs_headers():
    table = read_cells(CLEAN, drivers=("Orbit", "Mass"))
    assert get_driver_names(table) == ["Mass", "Orbit"]
    assert read_cases([["Orbit", "Mass"], ["GEO", 7]], table).drivers.values.tolist() == [[7, 0]]
    with pytest.raises(InputError, match="Include a header row"):
        read_cases([["GEO", 7]], table)
    assert not read_cases([[7, "GEO"]], read_cells(CLEAN, drivers=("Mass", "Orbit"))).errors
