"""Rows, columns and numbers that look like history but are not, and the reverse."""

import numpy as np
import pytest

from tests.tables.helpers import (
    get_driver_names,
    get_excluded_names,
    get_fit_inputs,
    get_read_error,
    read_cells,
    replace_cell,
)
from xlcostml.tables.cases import read_cases
from xlcostml.tables.grid import SheetRows
from xlcostml.tables.joining import join_ranges
from xlcostml.tables.reader import read_table

HEADER = ["Obra", "Coste", "Luz", "Ancho"]
BODY = [
    ["Ebro", 412.5, 131, 12.4],
    ["Tajo", 198.1, 77, 9.1],
    ["Duero", 733.9, 204, 14.8],
    ["Miño", 265.4, 118, 7.5],
    ["Segura", 151.7, 42, 11.2],
    ["Turia", 587.3, 163, 16.9],
    ["Júcar", 344.2, 149, 8.3],
    ["Genil", 902.6, 311, 13.6],
]
CLEAN = [HEADER, *BODY]
CASE = ["Nuevo", None, 100, 10]


def build_summary_row(label, rows, statistic=np.sum):
    return [label, *statistic([row[1:] for row in rows], axis=0).round(1).tolist()]


TOTAL = build_summary_row("Итого", BODY)
INDEX_TABLE = [["Año", "IPC"], *([2010 + i, 100 + i * i] for i in range(8))]
LAYOUTS = {
    "total below": [*CLEAN, TOTAL],
    "total above": [HEADER, TOTAL, *BODY],
    "total among the rows": [HEADER, *BODY[:2], TOTAL, *BODY[2:]],
    "total of rounded numbers": [*CLEAN, ["Todas", TOTAL[1] + 0.1, TOTAL[2] - 1, TOTAL[3]]],
    "total that averages a rate": [*CLEAN, [*TOTAL[:3], 11.7]],
    "total of the cost alone": [*CLEAN, ["Todas", TOTAL[1], None, None]],
    "average, then total": [*CLEAN, build_summary_row("Среднее", BODY, np.mean), TOTAL],
    "subtotals below": [
        HEADER,
        *BODY[:3],
        build_summary_row("Norte", BODY[:3]),
        *BODY[3:],
        build_summary_row("Sur", BODY[3:]),
        TOTAL,
    ],
    "subtotals above": [
        HEADER,
        build_summary_row("Norte", BODY[:4]),
        *BODY[:4],
        build_summary_row("Sur", BODY[4:]),
        *BODY[4:],
    ],
    "footer under a total": [*CLEAN, TOTAL, ["Reserva", 360, 5, 2], [None, None, None, "17%"]],
    "footer under a labeled total": [*CLEAN, ["Total", *TOTAL[1:]], ["Reserva", 360, 5, 2]],
    "index table on the right": [[*row, None, *other] for row, other in zip(CLEAN, INDEX_TABLE, strict=True)],
    "index table on the left": [[*other, None, *row] for row, other in zip(CLEAN, INDEX_TABLE, strict=True)],
    **{
        f"counter headed {header}": [[row[0], i or header, *row[1:]] for i, row in enumerate(CLEAN)]
        for header in (None, "Pos.", "Item", "Lfd. Nr.")
    },
}


@pytest.mark.parametrize("cells", LAYOUTS.values(), ids=LAYOUTS)
def test_result_equals_that_of_the_clean_table(cells):
    table = read_cells(cells)
    assert get_fit_inputs(table) == get_fit_inputs(read_cells(CLEAN))
    assert (len(table.rows), bool(table.exclusions)) == (8, True)


@pytest.mark.parametrize("is_total_above", [False, True])
@pytest.mark.parametrize("case_index", [0, 2, 4])
def test_subtotals_may_include_the_drivers_of_a_case(case_index, is_total_above):
    cells = [HEADER]
    for label, programs in (("Norte", BODY[:4]), ("Sur", BODY[4:])):
        group = [*programs[:case_index], CASE, *programs[case_index:]]
        total = build_summary_row(label, [*programs, [CASE[0], 0, *CASE[2:]]])
        cells += [total, *group] if is_total_above else [*group, total]
    table = read_cells(cells)
    assert table.cost.tolist() == [row[1] for row in BODY]
    assert (len(table.case_indexes), get_excluded_names(table, "row")) == (2, ["Norte", "Sur"])


def test_subtotal_is_left_out_after_one_of_its_costs_is_deleted():
    cells = [
        HEADER,
        *BODY[:5],
        build_summary_row("Norte", BODY[:5]),
        *BODY[5:],
        build_summary_row("Sur", BODY[5:]),
    ]
    table = read_cells(replace_cell(2, 1, None, cells))
    assert (len(table.cost), get_excluded_names(table, "row")) == (7, ["Norte", "Sur"])


def test_subtotals_with_thousands_points_are_left_out():
    programs = [[name, round(cost), span, width] for name, cost, span, width in BODY]
    rows = [
        *programs[:4],
        build_summary_row("Norte", programs[:4]),
        *programs[4:],
        build_summary_row("Sur", programs[4:]),
    ]
    texts = [[name, f"{cost:,.0f}".replace(",", "."), span, width] for name, cost, span, width in rows]
    table = read_table(SheetRows([HEADER, *texts], separator=";"))
    assert table.cost.tolist() == [row[1] for row in programs]


def test_case_below_a_total_is_kept():
    table = read_cells([*CLEAN, TOTAL, ["Reserva", 360, 5, 2], CASE])
    assert (table.get_cases().names, get_excluded_names(table, "row")) == (("Nuevo",), ["Итого", "Reserva"])


@pytest.mark.parametrize(
    "rows",
    [
        [[100, 1], [200, 2], [300, 3]],
        [[100, 1], [200, 2], [300, 3], [600, 6]],
        [[10, 5], [20, 10], [30, 15], [40, 20], [50, 25], [150, 75]],
        [[10.1, 7], [22.4, 9], [31.3, 15], [63.8, 24], [70.2, 31]],
    ],
)
def test_sum_by_chance_or_proportion_is_a_program(rows):
    assert len(read_cells([["Cost", "Size"], *rows]).cost) == len(rows)


@pytest.mark.parametrize("names", [("Std", "Max"), ("Mode", "Range"), ("Sum", "Median"), ("Min", "Max")])
def test_products_named_like_statistics_are_programs(names):
    assert len(read_cells(replace_cell(8, 0, names[1], replace_cell(7, 0, names[0], CLEAN))).cost) == 8


def test_two_histories_side_by_side_raise():
    assert "A:D and F:I" in get_read_error([[*row, None, *row] for row in CLEAN]).reason


def test_counter_is_never_the_cost():
    cells = [[i or "Sıra", *row] for i, row in enumerate(replace_cell(0, 1, "Tutar", CLEAN))]
    assert read_cells(cells).cost_name == "Tutar"


@pytest.mark.parametrize("header", ["Floors", "Engines", "Unit", "Lot"])
def test_count_that_happens_to_be_consecutive_is_a_driver(header):
    assert header in get_driver_names(read_cells([[*row, i or header] for i, row in enumerate(CLEAN)]))


def test_counter_is_kept_without_headers_or_as_its_own_range():
    assert len(read_cells([[*row[1:], i + 1] for i, row in enumerate(BODY)]).columns) == 3
    ranges = [[row[2:] for row in CLEAN], [[i or "Pos"] for i in range(9)]]
    assert "Pos" in get_driver_names(read_cells(join_ranges([row[1:2] for row in CLEAN], ranges)))


def test_unit_number_is_a_driver_if_the_cost_follows_it():
    rows = [[i, round(900 * i**-0.2) + i % 3, 5 + i % 4] for i in range(1, 9)]
    assert get_driver_names(read_cells([["Hull No", "Hours"], *(row[:2] for row in rows)])) == ["Hull No"]
    assert get_driver_names(read_cells([["Ship No", "Hours", "Crew"], *rows])) == ["Ship No", "Crew"]


def test_model_without_a_driver_must_be_requested():
    cells = [row[:2] for row in CLEAN]
    assert "drivers=none" in get_read_error(cells).reason
    assert read_cells(cells, drivers=("none",)).columns == ()


def test_category_with_few_rows_a_level_is_excluded_unless_named():
    cells = [["Cost", "Size", "Town"], *([50 + i * i % 47, 3 + i * i % 19, f"T{i % 18}"] for i in range(36))]
    assert get_excluded_names(read_cells(cells), "column") == ["Town"]
    assert get_driver_names(read_cells(cells, drivers=("Town",))) == ["Town"]


@pytest.mark.parametrize("last_lines", [[["@data"]], [["BEGIN"]], [["@data"], []]])
def test_preamble_is_not_a_header(last_lines):
    preamble = [["column 1: span"], ["column 2: width"], ["column 3: cost"], *last_lines]
    assert "no header row" in get_read_error([*preamble, *([*row[2:], row[1]] for row in BODY)]).reason


@pytest.mark.parametrize(
    "values", [[640, 1.215, 380, 2.48], ["640", "1.200", "380", "2.485"], [640, 1.21, 380, 2.4]]
)
def test_dot_thousands_among_whole_numbers_raise(values):
    assert "row 3" in get_read_error([["Cost", "Size"], *zip([5, 9, 4, 12], values, strict=True)]).reason


@pytest.mark.parametrize("values", [[640, 1.5, 380, 2.5], [640, 1.215, 38.25, 120], [640, 1.215, 1380, 120]])
def test_small_fractions_among_large_numbers_are_read(values):
    assert read_cells([["Cost"], *([value] for value in values)]).cost.tolist() == values


@pytest.mark.parametrize(("factor", "text"), [(1e3, "1,000 times more"), (1e-6, "1,000,000 times less")])
def test_first_caution_names_a_cost_in_the_wrong_unit(factor, text):
    caution = read_cells(replace_cell(4, 1, 265.4 * factor, CLEAN)).cautions[0]
    assert f'("Miño"), about {text}' in caution


def test_blank_rows_above_a_distant_note_do_not_count_toward_the_row_limit():
    assert len(read_cells([*CLEAN, *[()] * 300_000, ["Source: ministry"]]).cost) == 8


def test_two_digit_fiscal_years_reach_the_2050s():
    table = read_cells([["Cost", "Start"], [5, "FY98"], [9, "FY31"], [7, "FY58"]])
    assert table.rows.drivers.values[:, 0].tolist() == [1998, 2031, 2058]


def test_distribution_is_its_likely_value_in_a_case_and_an_error_in_the_history():
    text = "triangular(80, 100, 150)"
    table = read_cells([*CLEAN, CASE, ["Otro", None, text, 10]])
    for cases in (table.get_cases(), read_cases([[text, text], [text, 10]], table)):
        assert (cases.drivers.values[1].tolist(), cases.uncertain_values[1, 0].high) == ([100, 10], 150)
    assert "actual number" in get_read_error(replace_cell(2, 2, text, CLEAN), missing="impute").reason
