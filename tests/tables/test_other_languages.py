"""Simulated tables whose headers are not English, or say nothing, so that the values must decide."""

import numpy as np
import pytest

from tests.tables.helpers import get_driver_names, get_excluded_names, get_read_error, read_cells
from xlcostml import call

MASS = np.array([310.0, 1240, 560, 2900, 180, 830, 1710, 420, 2250, 95])
COST = (2 * MASS**0.8 * np.array([1.5, 0.7, 1.1, 0.8, 0.6, 1.4, 1.3, 0.9, 1.0, 1.6])).round(1)
NAMES = np.array(["Iltis", "Luchs", "Dachs", "Biber", "Wiesel", "Otter", "Marder", "Fuchs", "Keiler", "Igel"])


def make_table(columns):
    return [list(columns), *map(list, zip(*(np.asarray(c).tolist() for c in columns.values()), strict=True))]


def simulate_lots():
    rng = np.random.default_rng(3)
    lots, quantities = np.tile(np.arange(1.0, 5), 10), rng.integers(5, 40, 40).astype(float)
    cost = np.repeat(COST, 4) * lots**-0.1 * quantities**-0.15 * rng.lognormal(0, 0.03, 40)
    return {"Kosten": cost.round(1), "Masse": np.repeat(MASS, 4), "Los": lots, "Stück": quantities}


def get_group_counts(columns):
    return [row[-1] for row in call("CML_CHECK", make_table(columns)) if row[0] == "Groups"]


@pytest.mark.parametrize("header", ["Vorhaben", "Opération", "案件名"])
@pytest.mark.parametrize("has_lot_number", [True, False])
def test_repeated_names_group_lots_under_any_header(header, has_lot_number):
    columns = {header: np.repeat(NAMES, 4)} | simulate_lots()
    if not has_lot_number:
        del columns["Los"]
    table = read_cells(make_table(columns))
    assert (table.group_name, len(table.group_labels)) == (header, 10)
    assert header not in get_driver_names(table)


@pytest.mark.parametrize("omitted", ["", "Los"])
def test_unnamed_lots_with_different_quantities_are_grouped(omitted):
    assert get_group_counts({name: c for name, c in simulate_lots().items() if name != omitted}) == [10]


def test_independent_rows_with_recurring_sizes_are_not_grouped():
    columns = simulate_lots()
    columns["Kosten"] = (columns["Masse"] ** 0.8 * np.random.default_rng(1).lognormal(0, 0.3, 40)).round(1)
    assert get_group_counts(columns) == []


def test_category_with_its_own_property_stays_a_driver():
    rng = np.random.default_rng(2)
    area, codes = rng.lognormal(6, 0.8, 42).round(), np.arange(42) % 6
    cost = (area * rng.lognormal(0, 0.2, 42)).round()
    columns = {"Kosten": cost, "Fläche": area, "Werkstoff": NAMES[codes], "Dichte": MASS[codes]}
    assert get_driver_names(read_cells(make_table(columns))) == ["Fläche", "Werkstoff", "Dichte"]


def test_french_count_is_not_a_spanish_name():
    columns = {"Coût": COST, "Masse": MASS, "Nombre": [2.0, 7, 3, 9, 2, 5, 7, 4, 6, 8]}
    assert get_driver_names(read_cells(make_table(columns))) == ["Masse", "Nombre"]


@pytest.mark.parametrize("header", ["費用", "開発費", "契約額", "工数", "Стоимость", "Importe", "Montant HT"])
def test_cost_header_is_found_after_a_driver(header):
    assert read_cells(make_table({"Superficie": MASS, header: COST})).cost_name == header


@pytest.mark.parametrize("header", ["番号", "項番", "N° d'ordre", "Nº de orden"])
def test_counter_is_not_a_driver(header):
    columns = {header: np.arange(1.0, 11), "Cost": COST, "Mass": MASS}
    assert get_driver_names(read_cells(make_table(columns))) == ["Mass"]


def test_labeled_subtotal_of_two_rows_is_excluded():
    cells = make_table({"案件名": NAMES, "費用": COST, "質量": MASS})
    cells.insert(3, ["小計", COST[:2].sum().item(), MASS[:2].sum().item()])
    assert get_excluded_names(read_cells(cells), "row") == ["小計"]


def test_rate_times_size_times_count_is_a_leak():
    count = np.array([2.0, 7, 3, 9, 12, 5, 7, 4, 6, 8])
    columns = {"Kosten": COST, "Qa": MASS, "Qb": count, "Qc": (COST / MASS / count).round(4)}
    assert get_driver_names(read_cells(make_table(columns), drop_cost_copies=True)) == ["Qa", "Qb"]


def test_size_is_kept_when_the_cost_was_computed_from_a_precise_rate():
    rate = (COST / MASS).round(2)
    columns = {"Kosten": (MASS * rate).round(), "Qa": rate, "Qb": MASS}
    assert get_driver_names(read_cells(make_table(columns), drop_cost_copies=True)) == ["Qb"]


def test_cell_error_gives_the_default_program_name():
    cells = make_table({"Cost": COST, "Mass": MASS})
    cells[3][1] = None
    assert 'row 4 of the range (program "Row 3")' in get_read_error(cells).reason


@pytest.mark.parametrize("header", ["燃費", "電力消費"])
def test_consumption_is_not_the_cost(header):
    assert read_cells(make_table({"実績": COST, header: MASS})).cost_name == "実績"


def test_actual_cost_outranks_a_forecast():
    columns = {"Coût prévu": MASS, "Coût réel": COST}
    assert read_cells(make_table(columns)).cost_name == "Coût réel"
