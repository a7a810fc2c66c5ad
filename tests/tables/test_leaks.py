"""Columns computed from the cost are excluded, and real drivers are not."""

import csv

import numpy as np
import pytest

from tests.tables.helpers import get_driver_names, get_excluded_names, get_read_error, read_cells
from tests.tables.simulated_histories import simulate_history
from xlcostml.tables.joining import join_ranges

COST = np.array([212.0, 88, 540, 131, 960, 305, 77, 418, 163, 702, 254, 119])
AREA = np.array([1450.0, 820, 2600, 1510, 5100, 1320, 430, 3300, 990, 2950, 2210, 610])
YEAR = np.array([2004.0, 2011, 2007, 2019, 2004, 2015, 2009, 2021, 2013, 2002, 2017, 2011])
NOISE = np.array([1.08, 0.93, 1.02, 0.85, 1.11, 0.97, 1.15, 0.9, 1.04, 0.95, 0.88, 1.06])
BID = (COST * NOISE).round()
RANK = (-COST).argsort().argsort() + 1.0


def make_table(columns, row_count=12):
    columns = {"Cost": COST, "Fläche": AREA, "Jahr": YEAR} | columns
    return [list(columns), *np.column_stack(list(columns.values())).tolist()[:row_count]]


LEAKS = {
    "multiple": {"Betrag": (COST * 0.913).round(1)},
    "rounded unit": {"Mrd": (COST / 1000).round(2)},
    "share": {"Anteil": (100 * COST / COST.sum()).round(1)},
    "rate": {"Kennwert": (1000 * COST / AREA).round(1)},
    "inverse rate": {"Leistung": AREA / COST},
    "rate with a constant": {"Spend per ft2": (COST / AREA / 10.764).round(5)},
    "parts": {"Rohbau": (BID * 0.4).round(1), "Ausbau": (COST - BID * 0.4).round(1)},
    "rank": {"Platz": RANK},
    "logarithm": {"lnK": np.log(COST).round(2)},
    "running total": {"Kumuliert": COST.cumsum()},
    "price index by year": {"Heute": (COST * 1.03 ** (2022 - YEAR)).round(1)},
    "price basis by header": {"Cost (FY20 $)": (COST * NOISE**2).round(1)},
}


@pytest.mark.parametrize("columns", LEAKS.values(), ids=LEAKS)
def test_leak_is_excluded_by_commands_and_an_error_in_formulas(columns):
    cells, name = make_table(columns), next(iter(columns))
    table = read_cells(cells, drop_cost_copies=True)
    assert (get_driver_names(table), get_excluded_names(table, "column")) == (
        ["Fläche", "Jahr"],
        list(columns),
    )
    assert get_read_error(cells).reason.startswith(f'"{name}"')
    assert get_driver_names(read_cells(cells, drivers=tuple(cells[0][1:]))) == cells[0][1:]
    joined = join_ranges([row[:1] for row in cells], [[row[1:] for row in cells]])
    assert get_driver_names(read_cells(joined)) == cells[0][1:]


@pytest.mark.parametrize("overrun", [COST - BID, (COST / BID - 1).round(3)])
def test_overrun_is_a_leak_but_its_estimate_is_not(overrun):
    table = read_cells(make_table({"Angebot": BID, "Abweichung": overrun}), drop_cost_copies=True)
    assert get_excluded_names(table, "column") == ["Abweichung"]


@pytest.mark.parametrize(
    "cells",
    [
        make_table({"Bid": BID}),
        make_table({"Unit": RANK}),
        make_table({"Parts": COST / 20 + 1}),
        make_table({"Cost": 2 * AREA + 3 * BID, "b": BID}),
        make_table({"Cost": 5 + AREA + BID, "b": BID}),
        make_table({"Cost": 3 * AREA * BID, "b": BID}),
        make_table({"Cost": 900 * RANK**-0.3, "Seriennummer": RANK}),
        make_table({"Betrag": COST * 2}, row_count=5),
        [["Cost", "Mass"], *([cost, 4 * cost] for cost in COST)],
        [["y", "x1", "x2"], *np.column_stack([AREA + BID, AREA, BID]).tolist()],
    ],
)
def test_real_drivers_are_kept(cells):
    assert get_driver_names(read_cells(cells)) == cells[0][1:]


@pytest.mark.parametrize("missing", ["drop", "impute"])
def test_blank_in_an_excluded_leak_costs_no_row(missing):
    cells = [*make_table({"Betrag": COST * 1000}), [None, 900, 2020, None]]
    cells[3][-1] = None
    table = read_cells(cells, drop_cost_copies=True, missing=missing)
    assert (table.cost.tolist(), table.rows.errors, table.imputed_cells) == (COST.tolist(), {}, ())


@pytest.mark.parametrize("row_count", [4, 6, 10, 60])
def test_simulated_histories_lose_no_driver_or_program(row_count):
    for seed in range(40):
        assert read_cells(simulate_history(seed, row_count), drop_cost_copies=True).exclusions == ()


def parse_field(text):
    try:
        return float(text)
    except ValueError:
        return text


def test_public_tables_lose_no_driver_or_program(public_data):
    paths = [*public_data.glob("cost/*.csv"), *public_data.glob("cost_more/*.csv")]
    assert len(paths) == 31
    for path in paths:
        header, *rows = csv.reader(path.read_text("utf-8").splitlines())
        table = read_cells([header, *([*map(parse_field, row)] for row in rows)], cost=header[0])
        assert (get_driver_names(table), len(table.cost)) == (header[1:], len(rows)), path.name
        assert not table.cost_unit_caution


def test_nist_sets_lose_no_term_or_row(public_data):
    degrees = {"Filip": 10, "Pontius": 2} | {f"Wampler{number}": 5 for number in range(1, 6)}
    paths = list(public_data.glob("nist/*.dat"))
    assert len(paths) == 12
    for path in paths:
        data = np.loadtxt(path, skiprows=60)
        powers = [data[:, 1:] ** power for power in range(1, degrees.get(path.stem, 1) + 1)]
        rows = np.hstack([data[:, :1], *powers]).tolist()
        names = [f"Term {letter}" for letter in "abcdefghij"[: len(rows[0]) - 1]]
        table = read_cells([["Cost", *names], *rows])
        assert (get_driver_names(table), len(table.cost)) == (names, len(rows)), path.name


@pytest.mark.parametrize("seed", [9010, 9156])
def test_coarsely_rounded_size_is_not_another_years_money(seed):
    assert "Size" in get_driver_names(read_cells(simulate_history(seed, 12), drop_cost_copies=True))
