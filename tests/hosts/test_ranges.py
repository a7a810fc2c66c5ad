"""Both hosts align trimmed ranges by the same rule."""

import json

import pytest

from xlcostml import call
from xlcostml.hosts.calc.request_handler import RequestHandler
from xlcostml.hosts.excel.engine import Engine
from xlcostml.hosts.ranges import TrimmedRange, unwrap_ranges

COSTS = (("Cost",), (10.0,), (20.0,), (35.0,))
DRIVERS = (("Mass",), (1.0,), (2.0,), (3.0,), (4.0,))
JOINED_TABLE = [["Cost", "Mass"], [10, 1], [20, 2], [35, 3], [None, 4]]


def join_ranges(*ranges):
    return call("CML_DATA", *unwrap_ranges("CML_DATA", ranges))


@pytest.mark.parametrize("drivers", [DRIVERS, TrimmedRange(DRIVERS, 95), TrimmedRange(DRIVERS, 5_000)])
def test_trimmed_costs_are_padded_to_driver_height(drivers):
    assert join_ranges(TrimmedRange(COSTS, 96), drivers) == JOINED_TABLE


def test_range_that_starts_below_its_header_stays_one_row_shorter():
    assert join_ranges(TrimmedRange(COSTS[1:], 96), TrimmedRange(DRIVERS, 95)) == JOINED_TABLE


def test_whole_rows_are_padded_to_driver_width():
    costs, drivers = (list(zip(*rows, strict=True)) for rows in (COSTS, DRIVERS))
    assert join_ranges(TrimmedRange(costs, 0, 96), TrimmedRange(drivers, 0, 95)) == JOINED_TABLE


def test_padding_does_not_exceed_original_size():
    costs = TrimmedRange(COSTS[:2], 1)
    assert unwrap_ranges("CML_DATA", [costs, DRIVERS, None]) == [[*COSTS[:2], [None]], DRIVERS, None]


def test_other_functions_get_unpadded_ranges():
    assert unwrap_ranges("CML_OLS", [DRIVERS, "power", TrimmedRange(COSTS, 96)]) == [DRIVERS, "power", COSTS]


def test_both_hosts_join_whole_columns_identically():
    expected = [["" if cell is None else cell for cell in row] for row in JOINED_TABLE]
    calc_arguments = [
        {"trimmed": rows, "omitted_shape": [1_048_576 - len(rows), 0]} for rows in (COSTS, DRIVERS)
    ]
    calc_reply = RequestHandler().handle_request(json.dumps(["call", "CML_DATA", *calc_arguments]).encode())
    assert json.loads(calc_reply) == [expected]
    excel_arguments = [
        ("range", rows + ((None,),) * 9, ("Sheet1", 1, 1), True, False) for rows in (COSTS, DRIVERS)
    ]
    excel_reply = Engine().handle_request("call", "CML_DATA", None, excel_arguments)
    assert excel_reply == [0, 5, 2, *(cell for row in expected for cell in row)]
