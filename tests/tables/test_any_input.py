"""Property tests: any input gives a finite table or a CellError, and the size limits are enforced."""

import math
from collections import Counter
from contextlib import suppress
from datetime import date, time, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tables.helpers import (
    BODY,
    CLEAN,
    HEADER,
    get_driver_names,
    get_read_error,
    make_cost_table,
    read_cells,
    replace_cell,
)
from xlcostml.errors import CellError
from xlcostml.tables import limits
from xlcostml.tables.cases import read_cases
from xlcostml.tables.joining import join_ranges
from xlcostml.tables.parsing.dates import date_to_serial, parse_date_text
from xlcostml.tables.parsing.numbers import parse_number, parse_number_text

WORDS = ["Cost", "Mass", "ID", "Year", "Total", "Average", "LEO", "x", "?", "", "kg", "$M", "Note:", "test"]
NUMERIC_TEXTS = [
    "1,200",
    "1.5",
    "2,5",
    "5 kg",
    "$3",
    "15%",
    "01/02/2024",
    "2024-01-31",
    "FY19",
    "3 lanes",
    "#N/A",
]
EDGE_VALUES = [
    None,
    True,
    False,
    math.nan,
    math.inf,
    1e99,
    1e-300,
    2019,
    2020,
    date(2024, 1, 31),
    time(6),
    timedelta(2),
]
CELLS = st.one_of(
    st.integers(0, 9), st.sampled_from(WORDS + NUMERIC_TEXTS + EDGE_VALUES), st.floats(), st.text(max_size=4)
)
RANGES = st.lists(st.lists(CELLS, max_size=5), max_size=8)
EDITS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 3), CELLS), max_size=6)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "missing": st.just("drop"),
        "drop_cost_copies": st.booleans(),
        "needs_cost": st.booleans(),
        "needs_text": st.booleans(),
        "outcome": st.sampled_from([None, None, 1, "LEO"]),
        "cost": st.sampled_from([None, "Cost", "Mass"]),
        "categories": st.sampled_from([(), ("Mass",)]),
        "test": st.sampled_from([None, None, None, "Orbit"]),
    },
)


def apply_edits(edits):
    cells = CLEAN
    for row, column, cell in edits:
        cells = replace_cell(row, column, cell, cells)
    return cells


@st.composite
def case_ranges(draw, table):
    """Ranges of the shape that `table` expects, with or without a header, and arbitrary ranges."""
    names = [*get_driver_names(table), *filter(None, [table.text_name])]
    width = max(len(names), 1)
    cells = st.one_of(CELLS, st.integers(1, 2000), st.sampled_from(["LEO", "geo"]))
    rows = draw(st.lists(st.lists(cells, min_size=width, max_size=width), min_size=1, max_size=4))
    return draw(st.one_of(st.just(rows), st.just([names, *rows]), RANGES))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("tables", "option_sets", "min_completed_share"),
    [
        pytest.param(st.one_of(RANGES, EDITS.map(apply_edits)), OPTIONS, 0.15, id="any cells and options"),
        pytest.param(EDITS.map(apply_edits), st.just({"missing": "drop"}), 0.4, id="edited table"),
    ],
)
def test_any_cells_give_a_finite_table_or_a_cell_error(tables, option_sets, min_completed_share):
    counts = Counter()

    @settings(max_examples=300)
    @given(tables, option_sets, st.data())
    def check_example(cells, options, data):
        counts["started"] += 1
        with suppress(CellError):
            table = read_cells(cells, **options)
            assert np.isfinite(table.rows.drivers.values).all()
            assert len(table.cost) == len(table.history_indexes) > 0
            assert np.isfinite(table.cost).all() or not options.get("needs_cost", True)
            assert not table.get_history().errors
            cases = read_cases(data.draw(case_ranges(table)), table)
            assert np.isfinite(cases.drivers.values).all()
            counts["completed"] += 1

    check_example()
    # A rejected input skips the assertions, so enough inputs must be accepted.
    assert counts["completed"] >= min_completed_share * counts["started"]


def test_joined_ranges_always_use_known_y_as_cost():
    counts = Counter()

    @settings(max_examples=150)
    @given(st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=6))
    def check_example(rows):
        counts["started"] += 1
        with suppress(CellError):
            cells = join_ranges([row[:1] for row in rows], [[row[1:] for row in rows]])
            table = read_cells(cells, missing="drop")
            known_y = [cells[index][0] for index in table.source_row_indexes[table.history_indexes]]
            pairs = zip(table.cost, known_y, strict=True)
            assert all(cost == cell for cost, cell in pairs if type(cell) in (int, float))
            counts["completed"] += 1

    check_example()
    assert counts["completed"] >= 0.25 * counts["started"]


@given(st.permutations(range(7)), st.permutations(range(4)))
def test_table_is_invariant_to_row_and_column_order(rows, columns):
    body = [*BODY, ["Kepler", "$600", "1,050.5", "leo"], ["New", None, 300, "geo"]]
    table = read_cells([[line[j] for j in columns] for line in (HEADER, *(body[i] for i in rows))])
    order = [0, 1, *(HEADER.index(name) for name in get_driver_names(table))]
    expected = read_cells([[line[j] for j in order] for line in (HEADER, *body)])
    assert table.columns == expected.columns
    for get_values in (lambda t: t.cost.tolist(), lambda t: t.get_history().drivers.values.tolist()):
        first, second = (
            dict(zip(t.get_history().names, get_values(t), strict=True)) for t in (table, expected)
        )
        assert first == second


@settings(max_examples=200)
@given(st.text("0123456789.,+-eE%$() '/:kgJanFY\u00a0\u0663²", max_size=12))
def test_parsers_return_finite_values_for_any_text(text):
    with suppress(CellError):
        number = parse_number(text)
        assert number is None or math.isfinite(number)
    day = parse_date_text(text)
    assert day is None or math.isfinite(day.get_serial())


@given(st.integers(-(10**13), 10**13), st.sampled_from([",.", ".,", " ,", "'."]))
def test_amount_round_trips_in_each_locale(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number_text(text).get_value() == cents / 100


@given(
    st.dates(date(1901, 1, 1), date(2099, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%d %b %Y", "%B %d, %Y"]),
)
def test_date_round_trips_in_each_format(day, date_format):
    assert parse_date_text(day.strftime(date_format)).get_serial("day") == date_to_serial(day)


@pytest.mark.parametrize(
    ("rows", "columns", "expected_limit"),
    [
        (limits.MAX_ROWS + 2, 2, "250,000"),
        (20_000, 400, "6,000,000"),
        (3, limits.MAX_DRIVERS + 2, "500"),
        (3, 5000, "2,000"),
    ],
)
def test_oversized_input_error_names_the_limit(rows, columns, expected_limit):
    assert f"limit of {expected_limit}" in get_read_error([[2.5] * columns] * rows).reason


def test_too_many_categories_are_rejected():
    cells = make_cost_table("Site", [f"site {i % 1001}" for i in range(4000)])
    assert "limit of 1,000" in get_read_error(cells, drivers=("Site",)).reason


def test_max_driver_count_is_accepted():
    assert len(read_cells([[2.5] * (limits.MAX_DRIVERS + 1)] * 3).columns) == limits.MAX_DRIVERS
