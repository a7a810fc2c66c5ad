"""Reading tables of lots, and comparing methods on them."""

import numpy as np
import pytest

from tests.models.simulated_lots import FIRST, LAST, LOTS, QUANTITIES, TOTALS, build_table, fit_coefficients
from xlcostml import CellError, call
from xlcostml.functions.examples import HISTORY_RANGE
from xlcostml.models.registry import LOT_METHODS
from xlcostml.tables.lots.headers import infer_cost_basis
from xlcostml.tables.lots.reader import has_lot_headers
from xlcostml.tables.reader import read_table
from xlcostml.workbooks.read_policy import read_command_table
from xlcostml.workbooks.reading.formatting import SheetFormatting

YEARS, NUMBERS, AVERAGES = np.arange(2011, 2019), np.arange(1, 9), TOTALS / QUANTITIES
LOT_NAMES = [f"Lot {number}" for number in NUMBERS]
PROGRAM_NAMES = [f"Program {letter}" for letter in "ABCDEFGH"]
YEARLY = build_table({"FY": YEARS, "Qty": QUANTITIES, "Total cost": TOTALS})
UNITS = build_table({"Unit": [1, 2, 4, 8], "Hours": [100, 80, 64, 51.2]})


def reverse_rows(table):
    return [table[0], *table[:0:-1]]


def compare_by_method(*arguments):
    header, *rows = call("CML_COMPARE", *arguments)
    return {row[1]: dict(zip(header, row, strict=True)) for row in rows}


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (reverse_rows(LOTS), ""),
        (LOTS[1:], "basis=total"),
        (build_table({"Cost": TOTALS, "A": FIRST, "B": LAST})[1:], "basis=total"),
        (build_table({"Cost": AVERAGES, "To": LAST, "From": FIRST}), "basis=average"),
        (build_table({"Von": FIRST, "Bis": LAST, "Kosten": TOTALS}), "basis=total; drivers=Von, Bis"),
        (build_table({"first_unit": FIRST, "lot_size": QUANTITIES, "avg_unit_cost": AVERAGES}), ""),
        (build_table({"Cum qty": LAST, "Units in lot": QUANTITIES, "AUC ($M)": AVERAGES}), ""),
        (build_table({"Lot": NUMBERS, "Aircraft": QUANTITIES, "Cost per aircraft": AVERAGES}), ""),
        (reverse_rows(build_table({"Lot": LOT_NAMES, "Units": QUANTITIES, "Lot cost": TOTALS})), ""),
        (reverse_rows(YEARLY), ""),
        ([["Widget program"], [], *YEARLY, ["Total", QUANTITIES.sum().item(), TOTALS.sum().item()]], ""),
        (build_table({"Quantity": QUANTITIES, "Total cost": TOTALS, "Unit cost": AVERAGES}), "basis=average"),
    ],
)  # fmt: skip
def test_every_layout_gives_the_same_curve(data, options):
    assert fit_coefficients(data, options) == pytest.approx(fit_coefficients(LOTS))


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        *((header, "total") for header in ("Lot cost", "Total hours", "lot_total_usd", "Cost per lot")),
        *((header, "average") for header in ("Unit cost", "Lot average cost", "Total cost per ship", "APUC")),
        *((header, None) for header in ("Cost", "Recurring flyaway ($M)", "Hours")),
    ],
)
def test_header_decides_the_basis(header, expected):
    assert infer_cost_basis(header) == expected


def test_other_columns_are_ignored_and_listed():
    columns = {"FY": YEARS, "Qty": QUANTITIES, "Total cost": TOTALS, "Index": 1.02**NUMBERS}
    data = build_table(columns | {"Notes": ["Strike in March", *[None] * 7]})
    assert fit_coefficients(data) == pytest.approx(fit_coefficients(LOTS))
    assert dict(call("CML_SUMMARY", call("CML_LEARN_FIT", data)))["Columns not used"] == "FY, Index, Notes"


def test_omitted_lots_keep_their_units():
    expected = pytest.approx(fit_coefficients([LOTS[0], *LOTS[3:]]))
    assert fit_coefficients([YEARLY[0], [2011, 2, None], [2012, 5, "?"], *YEARLY[3:]]) == expected
    excluded = build_table({"Qty": QUANTITIES, "Lot cost": TOTALS, "Exclude": ["Prototype"] * 2 + [None] * 6})
    assert fit_coefficients(excluded) == expected
    formatting = SheetFormatting(hidden_rows=frozenset({1, 2}))
    table = read_command_table(YEARLY, {}, formatting, LOT_METHODS["LEARN"])
    assert table.rows.drivers.values[:, 0].tolist() == FIRST[2:].tolist()


def test_future_lots_are_cases_on_the_basis_of_the_cost():
    expected = np.ravel(call("CML_LEARN", LOTS, None, [[118, 137], [138, 167]]))
    data = [*YEARLY, [2019, 20, None], [2020, 30, None], [2021, "TBD", None], [2022, 10, None]]
    *_, first, second, unknown, later = (row[0] for row in call("CML_LEARN", data))
    assert [first, second] == pytest.approx(expected)
    assert unknown == later
    assert '"Qty" is "TBD"' in later.reason
    averages = build_table({"Quantity": QUANTITIES, "Unit cost": AVERAGES})
    for x in (
        [["Quantity"], [20], [30]],
        [["Last", "From"], [137, 118], [167, 138]],
        [["Qty", "First"], [20, 118], [30, 138]],
    ):
        assert np.ravel(call("CML_LEARN", averages, None, x)) == pytest.approx(expected / [20, 30])


def test_invalid_quantity_in_x_fails_that_lot_and_the_later_ones():
    [[first], [second], [third]] = call("CML_LEARN", YEARLY, None, [["Qty"], [20], [2.5], [30]])
    assert first == pytest.approx(call("CML_LEARN", YEARLY, None, [118, 137]))
    assert all('lot quantity of case 2 is "2.5"' in error.reason for error in (second, third))


def test_data_passed_as_x_keeps_its_unit_numbers():
    assert call("CML_LEARN", YEARLY, None, YEARLY) == call("CML_LEARN", YEARLY)


def test_single_units_need_a_basis_only_for_a_lot():
    assert call("CML_LEARN", UNITS, None, 16) == pytest.approx(40.96)
    [[single], [lot]] = call("CML_LEARN", UNITS, None, [[16, 16], [1, 2]])
    assert single == pytest.approx(40.96)
    assert "basis=total or basis=average" in lot.reason
    assert call("CML_LEARN", UNITS, None, [1, 2], "basis=total") == pytest.approx(180)
    assert call("CML_LEARN", UNITS, None, [1, 2], "basis=average") == pytest.approx(90)


def test_rate_column_replaces_the_quantity():
    rates = np.array([2, 4, 12, 12, 6, 24, 36, 12])
    totals = np.ravel(call("CML_LOT_COST", 50, 0.9, FIRST[:, None], LAST[:, None])) * rates ** np.log2(0.95)
    data = build_table({"First": FIRST, "Last": LAST, "Annual rate": rates, "Lot cost": totals})
    assert fit_coefficients(data, "rate=yes") == pytest.approx([50, 0.9, 0.95])
    assert call("CML_LEARN", data, None, [1, 1, 4], "rate=yes") == pytest.approx(50 * 0.95**2)


@pytest.mark.parametrize(
    ("data", "options", "expected"),
    [
        ([*LOTS, [110, 130, 700]], "", "The lots overlap: Row 9 of the range (units 97 to 117) and Row 10"),
        ([*LOTS, [130, 12, 700]], "", "not the lot's quantity"),
        ([*LOTS, [130.5, 140, 700]], "", "whole unit numbers"),
        ([*LOTS, [130, None, 700]], "", '"Last unit" is blank in row 10'),
        ([*LOTS, [130, 140, 0]], "", "needs every cost above zero"),
        ([*YEARLY, [2019, 0, 12]], "", '"Qty" is 0 in row 10'),
        (build_table({"Qty": QUANTITIES, "Cost": TOTALS}), "", "basis=total or basis=average"),
        (build_table({"Qty": QUANTITIES, "Cum average cost": AVERAGES}), "", "running total or average"),
        (build_table({"Lot": NUMBERS + 2, "Qty": QUANTITIES, "Lot cost": TOTALS}), "", '"Lot" has no lot 1'),
        (build_table({"Units": LAST, "Unit cost": AVERAGES}), "", "unit numbers or lot quantities"),
        (build_table({"First": FIRST, "Last": LAST, "Qty": QUANTITIES + 1, "AUC": AVERAGES}), "", "span 2"),
        ([row[1:] for row in YEARLY[1:]], "", "no header row"),
        (HISTORY_RANGE.value, "", "A learning curve needs unit numbers"),
        (UNITS, "rate=yes", "The rate slope cannot be estimated"),
        (LOTS, "fix Rate slope=0.95", "Add rate=yes"),
        (LOTS, "rate=0.3", "Use yes or no"),
        (LOTS, "form=linear", "no linear form"),
        (LOTS, "fit=zmpe; fix T1=100", "T1 cannot be fixed"),
    ],
)  # fmt: skip
def test_invalid_table_names_the_cause(data, options, expected):
    error = call("CML_LEARN_FIT", data, None, options)
    assert isinstance(error, CellError)
    assert expected in error.reason


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"First unit": FIRST, "Last unit": LAST}, True),
        ({"FY": YEARS, "Qty": QUANTITIES}, True),
        ({"Lot": NUMBERS, "Qty": QUANTITIES}, True),
        ({"Unit": LAST}, True),
        ({"Program": PROGRAM_NAMES, "Year": YEARS, "Qty": QUANTITIES}, False),
        ({"Lot": LOT_NAMES, "Aircraft": QUANTITIES}, True),
        ({"Ship": NUMBERS}, True),
        ({"Aircraft": PROGRAM_NAMES, "Mass": 3.5 * LAST}, False),
        ({"Serial No": NUMBERS, "Mass": 3.5 * LAST}, False),
        ({"Units": 10 * QUANTITIES}, False),
        ({"Mass": 3.5 * LAST, "Quantity": QUANTITIES}, False),
        ({"Start": YEARS, "End": YEARS + QUANTITIES % 4}, False),
        ({"Lot size": 100 * LAST, "Rooms": QUANTITIES}, False),
    ],
)  # fmt: skip
def test_table_of_programs_is_not_taken_for_lots(columns, expected):
    assert has_lot_headers(read_table(build_table(columns | {"Total cost": TOTALS}))) == expected


def test_comparison_rows_of_the_curves_are_reproducible():
    data = [*YEARLY, [2019, 20, None]]
    rows = compare_by_method(data, None, "OLS, LEARN", "folds=3; fit=mupe; fix Slope=0.86")
    for key in "LEARN", "LEARN cumulative", "OLS":
        model = call("CML_FIT", data, key, rows[key]["Options"])
        assert rows[key]["RMSE"] == pytest.approx(call("CML_SCORE", model, "RMSE"))
        assert rows[key]["Estimate"] == pytest.approx(call("CML_PREDICT", model)[-1][0])
    assert rows["OLS"]["RMSE"] == compare_by_method(data, None, "OLS", "folds=3")["OLS"]["RMSE"]


@pytest.mark.parametrize(
    ("data", "x"),
    [(YEARLY, [2019, 20]), (YEARLY, [["Qty", "FY"], [20, 2019]]), (LOTS, [118, 137])],
)
def test_comparison_estimates_x_with_the_curves(data, x):
    estimate = compare_by_method(data, x, "LEARN")["LEARN"]["Estimate"]
    assert estimate == pytest.approx(call("CML_LEARN", LOTS, None, [118, 137]))


def test_default_comparison_recommends_the_curve_on_its_own_lots():
    rows = compare_by_method(LOTS)
    assert rows["LEARN"]["Verdict"] == "Recommended"
    assert rows["LEARN cumulative"]["Rank"] > 0


def test_comparison_states_why_a_curve_could_not_run():
    rows = compare_by_method(build_table({"Qty": QUANTITIES, "Cost": TOTALS}), None, "LEARN")
    assert rows["LEARN"]["Verdict"] == "Could not run"
    assert "basis=total" in rows["LEARN"]["Note"]
