"""Tables of lots as people keep them, with exact costs on an 85% curve."""

import numpy as np
import pytest

from xlcostml import call
from xlcostml.errors import CellError
from xlcostml.tables.lots.reader import LotOptions, read_lots
from xlcostml.tables.table import ReadOptions

LOT, QUANTITY = np.arange(1, 7), np.array([4, 8, 12, 20, 20, 24])
LAST = QUANTITY.cumsum()
FIRST = LAST - QUANTITY + 1
TOTAL = np.add.reduceat(1000 * np.arange(1, LAST[-1] + 1) ** np.log2(0.85), FIRST - 1)
AVERAGE = TOTAL / QUANTITY
LAYOUTS = {
    "German": {"Los": LOT, "Stückzahl": QUANTITY, "Gesamtkosten": TOTAL},
    "French": {"Lot": LOT, "Quantité": QUANTITY, "Coût unitaire": AVERAGE},
    "Spanish": {"Desde": FIRST, "Hasta": LAST, "Coste medio": AVERAGE},
    "Japanese": {"ロット": LOT, "数量": QUANTITY, "総費用": TOTAL},
    "unknown unit headers": {"B": LAST, "A": FIRST, "Lot cost": TOTAL},
    "buy numbers": {"Buy": LOT, "Units": QUANTITY, "Total cost": TOTAL},
    "newest first": {"Serie": LOT[::-1], "Qty": QUANTITY[::-1], "Unit cost": AVERAGE[::-1]},
    "cumulative quantity": {"Lot": LOT, "Cum qty": LAST, "Lot cost": TOTAL},
}


def make_table(columns):
    return [list(columns), *np.column_stack(list(columns.values())).astype(float).tolist()]


def fit_coefficients(columns, options=None):
    return [row[1] for row in call("CML_COEF", call("CML_LEARN_FIT", make_table(columns), None, options))[1:]]


@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_recovers_the_curve(name):
    assert fit_coefficients(LAYOUTS[name]) == pytest.approx([1000, 0.85])


def test_quantities_can_be_the_weights():
    columns = {"Qty": QUANTITY, "Lot cost": TOTAL * np.array([1.1, 0.9, 1, 1.05, 0.97, 1])}
    expected = fit_coefficients(columns | {"W": QUANTITY}, "weights=W")
    assert fit_coefficients(columns, "weights=Qty") == pytest.approx(expected)
    assert fit_coefficients(columns) != pytest.approx(expected)


def test_cumulative_quantity_without_lot_numbers_is_ambiguous():
    assert isinstance(call("CML_LEARN_FIT", make_table({"Cum qty": LAST, "Unit cost": AVERAGE})), CellError)


def test_note_on_headerless_lots_says_so():
    cells = make_table(LAYOUTS["Spanish"])[1:]
    assert "no header row" in read_lots(cells, ReadOptions(), LotOptions("average")).notes[0]


def test_comparison_options_reproduce_the_curve_despite_drivers():
    cells = make_table({"First unit": FIRST, "Last unit": LAST, "Unit cost": AVERAGE})
    rows = call("CML_COMPARE", cells, None, "OLS, LEARN", "drivers=Last unit")
    options = next(row[-1] for row in rows if row[1] == "LEARN")
    coefficients = call("CML_COEF", call("CML_FIT", cells, "LEARN", options))
    assert [row[1] for row in coefficients[1:]] == pytest.approx([1000, 0.85])
