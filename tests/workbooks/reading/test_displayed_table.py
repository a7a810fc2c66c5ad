"""Hidden cells and number formats, in every workbook format and in a host's selection. All data is made up.

jobs.xlsx was written by XlsxWriter, and LibreOffice converted it to jobs.xls and jobs.ods. jobs.xlsb has the
first four columns: pyxlsbwriter wrote the values, and its records were edited to hide and format cells.
"""

import re
from pathlib import Path

import pytest

from tests.tables.helpers import get_driver_names, get_driver_values
from xlcostml.errors import CellError
from xlcostml.hosts.selection import Selection, preview_selection
from xlcostml.workbooks.read_policy import read_command_table
from xlcostml.workbooks.reading import read_file
from xlcostml.workbooks.reading.cell_range import parse_cell_range
from xlcostml.workbooks.reading.formatting import DURATION, SheetFormatting, parse_format_unit

SUFFIXES = (".xlsx", ".xls", ".ods", ".xlsb")
ROWS = [
    ["Program", "Cost", "Mass", "Margin"],
    ["Alder", 62, 140, 0.11],
    ["Birch", 165, 210, 0.17],
    ["Cedar", 88, 190, 0.05],
    ["Elm", 301, 520, 0.23],
    ["Fir", 140, 330, 0.08],
    ["New", None, 400, 0.1],
]


def build_formatting(rows=(), columns=(), formats=()):
    number_formats = [(parse_cell_range(address), code) for address, code in dict(formats).items()]
    return SheetFormatting(frozenset(rows), frozenset(columns), number_formats)


def read_jobs(suffix, **options):
    source = read_file(Path(__file__).with_name(f"jobs{suffix}"))
    return read_command_table(source.cells, {"cost": "Labour cost", **options}, source.formatting)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_each_format_gives_visible_rows_in_hours(suffix):
    table = read_jobs(suffix, drivers=("Area",))
    assert table.cost.tolist() == [7.5, 38.75, 86, 1500.25]
    assert table.get_cases().names == ("Roof F",)
    hidden_names = [item.name for item in table.exclusions if item.reason == "it is hidden"]
    assert sorted(hidden_names) == ["column D", "row 5"]


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
@pytest.mark.parametrize(
    ("driver", "reason"),
    [("Price", r'mixes units.*"\$" in row 2 and "£" in row 4'), ("Ratio", "#DIV/0! in row 3")],
)
def test_each_format_rejects_mixed_currencies_and_errors(suffix, driver, reason):
    with pytest.raises(CellError) as caught:
        read_jobs(suffix, drivers=(driver,))
    assert re.search(reason, caught.value.reason)


@pytest.mark.parametrize(
    ("code", "unit"),
    [
        *((code, DURATION) for code in ("[h]:mm", "h:mm", "[HH]:MM:SS", "mm:ss", "[m]")),
        *((code, "") for code in ("General", "0%", "0.0E+00", "h:mm AM/PM", "m/d/yy h:mm", "[$-409]mmm-yy")),
        ('"$"#,##0_);[Red]("$"#,##0)', "$"),
        ("_($* #,##0_);_($* (#,##0)", "$"),
        ("[$USD] 0", "$"),
        ('$#,##0,"K"', "$"),
        ('$0.0"M"', "$M"),
        ("#,##0.00\\ [$€-407]", "€"),
        ("[$THB] 0", "THB"),
        ('0 "kg"', "kg"),
    ],
)
def test_format_unit_is_parsed(code, unit):
    assert parse_format_unit(code) == unit


@pytest.mark.parametrize("is_transposed", [False, True])
def test_hidden_cells_leave_no_trace_in_the_table(is_transposed):
    cells, formatting = ROWS, build_formatting(rows=[2], columns=[3])
    if is_transposed:
        cells, formatting = list(zip(*ROWS, strict=True)), formatting.transpose()
    table = read_command_table(cells, {}, formatting)
    assert (table.cost.tolist(), get_driver_names(table)) == ([62, 88, 301, 140], ["Mass"])
    assert len(table.exclusions) == 2
    assert not re.search("Birch|Margin|165", repr(table))


@pytest.mark.parametrize("total", [756, 591], ids=["SUM", "SUBTOTAL"])
@pytest.mark.parametrize("label", ["Total", "Yhteensä"])
def test_total_of_a_filtered_table_is_not_history(total, label):
    cells = [*(row[:3] for row in ROWS[:6]), [label, total, 1390 if total == 756 else 1180]]
    assert read_command_table(cells, {}, build_formatting(rows=[2])).cost.tolist() == [62, 88, 301, 140]


def test_hidden_names_are_not_copied():
    cells = [*ROWS[:6], ["Alder to Fir total", 756, 1390, None]]
    assert not re.search("Alder|Program", repr(read_command_table(cells, {}, build_formatting(columns=[0]))))


def test_roles_are_assigned_before_hiding():
    with pytest.raises(CellError, match='"Cost", is hidden'):
        read_command_table(ROWS, {}, build_formatting(columns=[1]))
    table = read_command_table(ROWS, {"drivers": ("Margin",)}, build_formatting(columns=[3]))
    assert get_driver_values(table) == [0.11, 0.17, 0.05, 0.23, 0.08]


def test_rate_that_gives_the_cost_with_a_hidden_size_is_no_driver():
    costs, areas = [62, 165, 88, 301, 140, 97, 222, 415], [14, 21, 19, 52, 33, 12, 47, 58]
    rows = (
        [cost, area, cost / area, index**2 % 7]
        for index, (cost, area) in enumerate(zip(costs, areas, strict=True))
    )
    table = read_command_table([["Cost", "Area", "Rate", "Age"], *rows], {}, build_formatting(columns=[1]))
    assert get_driver_names(table) == ["Age"]
    assert "Area" not in repr(table)


def test_only_used_visible_cells_can_mix_units():
    formats = {"C2:C2": "[$£-809]0", "C3:C7": "$0"}
    assert len(read_command_table(ROWS, {}, build_formatting(rows=[1], formats=formats)).cost) == 4
    assert (
        len(read_command_table(ROWS, {"drivers": ("Margin",)}, build_formatting(formats=formats)).cost) == 5
    )
    with pytest.raises(CellError, match="mixes units"):
        read_command_table(ROWS, {}, build_formatting(formats=formats))


def test_plain_number_among_durations_is_rejected():
    with pytest.raises(CellError, match='"plain number" in row 6'):
        read_command_table(ROWS, {}, build_formatting(formats={"B2:B5": "[h]:mm"}))


def test_preview_counts_hidden_cells():
    selection = Selection(ROWS, "A!$A$1:$D$7", formatting=build_formatting(rows=[2, 3], columns=[3]))
    assert "Hidden rows left out: 2. Hidden columns left out: 1." in preview_selection(selection).text


def test_live_formulas_name_the_visible_drivers():
    selection = Selection(ROWS, "A!$A$1:$D$7", formatting=build_formatting(columns=[3]))
    assert selection.load_formula_table()[1] == {"drivers": ("Mass",)}


@pytest.mark.parametrize(
    ("formatting", "reason"),
    [
        (build_formatting(rows=[2]), "hidden programs"),
        (build_formatting(formats={"B:B": "[h]:mm"}), "as days"),
    ],
)
def test_live_formulas_are_refused_if_they_would_read_other_values(formatting, reason):
    with pytest.raises(CellError, match=reason):
        Selection(ROWS, "A!$A$1:$D$7", formatting=formatting).load_formula_table()
