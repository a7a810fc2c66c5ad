"""Reading text files and workbooks in each supported format."""

import csv
import io
import re
import tracemalloc
import zipfile
from datetime import date

import openpyxl
import pytest
import xlsxwriter

from tests.tables.helpers import (
    get_driver_names,
    get_driver_values,
    get_excluded_names,
    get_fit_inputs,
    get_read_error,
    read_cells,
)
from xlcostml.errors import CellError
from xlcostml.tables import limits
from xlcostml.workbooks.reading import read_file
from xlcostml.workbooks.reading.formatting import SheetFormatting

ROWS = [
    ["Program", "Cost (€)", "Mass", "Launch", "Orbit"],
    ["Zoë", 1250.5, 721.9, date(2001, 3, 14), "LEO"],
    ["Aura, II", 2100.25, 11600, date(1999, 12, 18), "GEO"],
    ["Juno", 88.125, 1.125, date(2010, 2, 1), "LEO"],
    ["Dawn", 446, 1217.7, date(2007, 9, 27), "GEO"],
]
EXPECTED = get_fit_inputs(read_cells(ROWS))


def format_csv(rows=ROWS, separator=",", mark=".", **dialect):
    text = io.StringIO()
    formatted_rows = ([str(c).replace(".", mark) if isinstance(c, float) else c for c in row] for row in rows)
    csv.writer(text, delimiter=separator, **dialect).writerows(formatted_rows)
    return text.getvalue()


@pytest.fixture
def write_file(tmp_path):
    def write(text, name="costs.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return path

    return write


@pytest.fixture
def write_workbook(tmp_path):
    def write(name="costs.xlsx", edit=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in (sheets or {"Data": ROWS}).items():
            worksheet = book.create_sheet(title)
            for row in rows:
                worksheet.append(row)
        if edit:
            edit(worksheet)
        book.save(tmp_path / name)
        return tmp_path / name

    return write


def read_file_table(path, **options):
    return read_cells(read_file(path, **options).cells)


def get_error_reason(path, **options):
    with pytest.raises(CellError) as caught:
        read_file_table(path, **options)
    return caught.value.reason


def rewrite_sheet_xml(path, transform):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/worksheets/sheet1.xml"] = transform(parts["xl/worksheets/sheet1.xml"])
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(("separator", "mark"), [",.", ";,", ";.", "\t.", "\t,", ",,", "|."])
def test_separators_decimal_marks_and_encodings_give_the_same_table(write_file, separator, mark, encoding):
    assert (
        get_fit_inputs(
            read_file_table(write_file(format_csv(separator=separator, mark=mark), encoding=encoding))
        )
        == EXPECTED
    )


@pytest.mark.parametrize(
    "text",
    [
        format_csv(lineterminator="\r"),
        format_csv(quoting=csv.QUOTE_ALL),
        format_csv().replace("Juno", "Ju\0no"),
        "sep=;\r\n" + format_csv(separator=";"),
        "Costs, as of March, by program\n\n" + format_csv(separator=";", mark=","),
        "Costs, as of March\n" + format_csv() + ",,,,\n,,,,\nSource: budgets, 2020, tables 1, 2, 3, 4, 5\n",
        format_csv([[*row, None] for row in ROWS]),
        format_csv([ROWS[0], *([*row, None] for row in ROWS[1:])]),
    ],
)
def test_csv_dialects_give_the_same_table(write_file, text):
    assert get_fit_inputs(read_file_table(write_file(text))) == EXPECTED


@pytest.mark.parametrize("name", ["Zoë", "São Tomé", "£", "€", "A – B"])
@pytest.mark.parametrize("encoding", ["cp1252", "mac_roman", "utf-16-le"])
def test_file_that_does_not_state_its_encoding_needs_the_flag(write_file, name, encoding):
    text = f"Name,Cost,Mass\n{name},7,30\nB,9,50\n"
    assert read_file_table(write_file(text)).rows.names[0] == name
    path = write_file(text, encoding=encoding)
    assert "--encoding cp1252" in get_error_reason(path)
    assert read_file_table(path, encoding=encoding).rows.names[0] == name


def test_any_other_encoding_can_be_named(write_file):
    path = write_file("Name,Cost,Mass\nСоюз,7,30\nМир,9,50\n", encoding="cp1251")
    assert read_file_table(path, encoding="cp1251").rows.names == ("Союз", "Мир")
    assert "not in the encoding" in get_error_reason(path, encoding="utf-8")
    assert "no encoding named" in get_error_reason(path, encoding="klingon")


@pytest.mark.parametrize(
    ("text", "costs"),
    [
        ('Cost,Mass\n"1,200",5\n"2,100",6\n', [1200, 2100]),
        ("Cost,Mass\n1.200,5\n2.100,6\n", [1.2, 2.1]),
        ("Cost;Mass\n1.200;5,5\n2.100;6\n", [1200, 2100]),
        ("Cost;Mass\n1.200;5\n950;6\n", [1200, 950]),
        ("Cost;Mass\n1,200;5,5\n2,100;6\n", [1.2, 2.1]),
        ("12,5;3,5\n14,5;4,5\n", [12.5, 14.5]),
        ("Cost\n12,5\n14\n", [12.5, 14]),
        ("12,5\n14,6\n", [12, 14]),
        ("Title\n12,5\n14,6\n", [12.5, 14.6]),
        ("Cost    Mass\n12.5    3\n14      4\n", [12.5, 14]),
    ],
)
def test_decimal_mark_is_inferred_from_the_file(write_file, text, costs):
    assert read_file_table(write_file(text)).cost.tolist() == costs


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Cost;Mass\n1.200;5\n2.100;6\n", "ambiguous"),
        ("Name,Cost,Mass\nA,950,5\nB,1,200,6\nC,800,7\n", "Row 3 of costs.csv has 4 cells"),
        ("Cost,Mass\n1,200,6\n950,5\n800,7\n", "Row 2 of costs.csv has 3 cells"),
        ('Name,Cost,Mass\nA,1,5\n"B,2,6\nC,3,7\nD,4,8\n', "line 3"),
        ('Cost,Mass,Name\n1,5,A\n2,6,"B\n3,7,C\n', "line 3"),
        ("Title\n\nCost,Mass\n1,5\n2,#N/A\n", '"Mass" is #N/A in row 5'),
        ("", "empty"),
        (",,\n\n", "empty"),
    ],
)
def test_malformed_file_error_names_the_cause(write_file, text, cause):
    assert cause in get_error_reason(write_file(text))


def test_description_may_span_multiple_lines(write_file):
    path = write_file('Cost,Mass,Scope\n1,30,"a radar,\nwith 2, or 3, dishes"\n2,50,camera\n')
    assert read_file_table(path).cost.tolist() == [1, 2]


def test_codes_keep_their_leading_zeros(write_file):
    assert read_file_table(write_file("ID,Cost,Mass\n007,7,30\n010,9,50\n")).rows.names == ("007", "010")


@pytest.mark.parametrize("name", ["costs.xlsx", "costs.XLSM"])
def test_a_workbook_gives_the_same_table(write_workbook, name):
    source = read_file(write_workbook(name))
    assert (get_fit_inputs(read_cells(source.cells)), source.where) == (EXPECTED, f"{name}, sheet Data")


def test_worksheet_with_the_table_is_selected(write_workbook):
    cover = [["Cost study"], ["Total cost", 3885], ["Issued", date(2024, 1, 1)]]
    inflation_rows = [["Year", "Index"], *([1950 + i, 1.03**i] for i in range(70))]
    path = write_workbook(Cover=cover, Inflation=inflation_rows, Data=ROWS)
    assert read_file(path).where == "costs.xlsx, sheet Data"
    assert read_file(path, sheet="inflation").where == "costs.xlsx, sheet Inflation"
    assert 'Did you mean "Data"' in get_error_reason(path, sheet="Dta")


@pytest.mark.parametrize("target", [b"worksheets/renamed.xml", b"/xl/worksheets/renamed.xml"])
def test_worksheet_part_is_resolved_from_the_relationships(write_workbook, target):
    path = write_workbook(Cover=[["Cost study"]], Data=[["Cost", "Mass"], [1, 5], ["=A2*2", 6]])
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["xl/worksheets/renamed.xml"] = parts.pop("xl/worksheets/sheet2.xml")
    relationships = "xl/_rels/workbook.xml.rels"
    parts[relationships] = parts[relationships].replace(b"/xl/worksheets/sheet2.xml", target)
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    assert "such as A3 on sheet Data" in get_error_reason(path, sheet="Data")


def test_a_range_keeps_the_row_numbers_of_the_file(write_workbook, write_file):
    rows = [[1, 2, 3], [9, "Cost", "Mass", 9], [9, 10, 5, 9], [9, 20, None, 9], [9, 30, 7, 9], [9, 9, 9, 9]]
    for path in (write_workbook(Data=rows), write_file(format_csv(rows))):
        cells = read_file(path, cell_range="$b$2:C5").cells
        assert 'row 4 (program "Row 2")' in get_read_error(cells).reason
        assert read_cells(cells, missing="drop").notes[0].startswith("The table is in B2:C5")
        assert "not a range" in get_error_reason(path, cell_range="B2")


def test_merged_headers_and_categories_cover_their_cells(write_workbook):
    rows = [
        ["Study"],
        ["Cost", "Bus", None, "Orbit"],
        [None, "Mass", "Power"],
        [1, 5, 6, "LEO"],
        [2, 7, 9],
        [4, 8, 3, "GEO"],
    ]
    merges = ["A1:D1", "A2:A3", "B2:C2", "D2:D3", "D4:D5"]
    table = read_file_table(
        write_workbook(Data=rows, edit=lambda worksheet: [worksheet.merge_cells(area) for area in merges])
    )
    assert (get_driver_names(table), get_driver_values(table, 2)) == (["Mass", "Power", "Orbit"], [1, 1, 0])


def test_a_currency_format_loses_no_digits(write_workbook):
    path = write_workbook(
        Data=[["Cost"], [0.9407596136]],
        edit=lambda worksheet: setattr(worksheet["A2"], "number_format", "$0.00"),
    )
    assert read_file_table(path).cost.tolist() == [0.9407596136]


def test_formulas_without_saved_values_say_to_open_and_save(write_workbook):
    path = write_workbook(Data=[["Cost", "Mass"], [1, 5], ["=A2*2", 6]])
    assert "such as A3 on sheet Data. Open it" in get_error_reason(path)


@pytest.mark.parametrize(("value", "costs"), [(0, None), (2, [1, 2])])
def test_placeholder_zeros_are_not_read_as_results(tmp_path, value, costs):
    with xlsxwriter.Workbook(tmp_path / "costs.xlsx") as book:
        worksheet = book.add_worksheet()
        worksheet.write_column(0, 0, ["Cost", 1])
        worksheet.write_formula(2, 0, "=A2*2", None, value)
    if costs:
        assert read_file_table(tmp_path / "costs.xlsx").cost.tolist() == costs
    else:
        assert "no saved values" in get_error_reason(tmp_path / "costs.xlsx")


def test_a_formula_that_gave_empty_text_is_a_missing_value(write_workbook):
    path = write_workbook(Data=[["Cost", "Mass"], [1, 5], [2, '=""'], [3, 7]])
    rewrite_sheet_xml(path, lambda xml: xml.replace(b'<c r="B3">', b'<c r="B3" t="str">'))
    assert '"Mass" is blank in row 3' in get_error_reason(path)


@pytest.mark.parametrize("dimensions", [b"A1:XFD1048576", b"A1:A1"])
def test_declared_sheet_dimensions_are_ignored(write_workbook, dimensions):
    assert (
        get_fit_inputs(
            read_file_table(
                rewrite_sheet_xml(write_workbook(), lambda xml: xml.replace(b"A1:E5", dimensions))
            )
        )
        == EXPECTED
    )


def test_small_file_with_an_oversized_sheet_is_rejected(write_workbook):
    assert "limit of 2,000" in get_error_reason(
        write_workbook(edit=lambda worksheet: worksheet.cell(1_048_576, 16_384, 1))
    )
    rows = b"<row><c><v>1</v></c></row>" * (limits.MAX_ROWS + 10) + b"</sheetData>"
    assert "limit of 250,000" in get_error_reason(
        rewrite_sheet_xml(write_workbook(), lambda xml: xml.replace(b"</sheetData>", rows))
    )


def test_error_value_in_the_cost_is_not_a_case(write_workbook):
    path = write_workbook(Data=[["Cost", "Mass"], [1, 5], ["#DIV/0!", 6], [3, 7]])
    assert '"Cost" is #DIV/0! in row 3' in get_error_reason(path)


@pytest.mark.parametrize(("address", "cell_range"), [("AZ200000", None), ("XFD1048576", "A1:E9")])
def test_distant_cell_does_not_allocate_the_gap(write_workbook, address, cell_range):
    path = write_workbook(Cover=[["Study"]], Data=ROWS, edit=lambda sheet: sheet.__setitem__(address, "end"))
    cells = read_file(path, cell_range=cell_range).cells
    assert (cells[:5], cells[-1][-1]) == (ROWS, "GEO" if cell_range else "end")
    assert read_file(path, cell_range="B2:C3").cells == [(), [None, 1250.5, 721.9], [None, 2100.25, 11600]]


@pytest.mark.parametrize(
    "transform",
    [
        lambda xml: re.sub(rb' r="\w+"', b"", xml),
        lambda xml: re.sub(rb"<(/?)(?=\w)", rb"<\1x:", xml).replace(b"xmlns=", b"xmlns:x="),
    ],
    ids=["no addresses", "namespace prefix"],
)
@pytest.mark.parametrize("chunk_bytes", [150, 1 << 22])
def test_optional_xml_forms_give_the_same_source(write_workbook, monkeypatch, transform, chunk_bytes):
    def format_worksheet(worksheet):
        worksheet.row_dimensions[3].hidden = worksheet.column_dimensions["C"].hidden = True
        worksheet["B4"].number_format = "[$£-809]0"

    path = write_workbook(edit=format_worksheet)
    expected = read_file(path)
    assert expected.formatting == SheetFormatting({2}, {2}, [((3, 1, 4, 2), "[$£-809]0")])
    monkeypatch.setattr("xlcostml.workbooks.reading.xlsx._CHUNK_BYTES", chunk_bytes)
    assert read_file(rewrite_sheet_xml(path, transform)) == expected


def test_oversized_text_file_is_rejected_before_its_rows_are_kept(write_file, monkeypatch):
    path = write_file("Cost,Mass\n" + "12.5,700\n" * 2_000_000)
    monkeypatch.setattr(limits, "MAX_ROWS", 30_000)
    read_file(write_file("Cost,Mass\n12.5,700\n", "imports.csv"))
    tracemalloc.start()
    try:
        assert "limit of 30,000" in get_error_reason(path)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_text_file_with_too_many_rows_is_rejected(write_file):
    assert "limit of 250,000" in get_error_reason(write_file("1,2\n" * (limits.MAX_ROWS + 10)))


def test_cells_of_several_lines_count_as_one_row(write_file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 100)
    assert "limit of 100" in get_error_reason(write_file("Note,Cost\n" + '"one\ntwo",1\n' * 101))
    for first in ("", '5" gun,2\n', '5" gun,2\n6" gun,3\n'):
        text = "Note,Cost\n" + first + '"one\ntwo\nthree",1\n' * 90 + '7" gun,4\n'
        assert len(read_file(write_file(text)).cells) == 92 + first.count("gun")


@pytest.mark.parametrize(
    ("name", "signature", "cause"),
    [
        ("old.xls", b"\xd0\xcf\x11\xe0", "damaged"),
        ("calc.ods", b"PK\x03\x04", "damaged"),
        ("costs.numbers", b"PK\x03\x04", "save it as .xlsx"),
        ("locked.xlsx", b"\xd0\xcf\x11\xe0", "password"),
        ("cut.xlsx", b"PK\x03\x04", "damaged"),
        ("text.xlsx", b"Cost,Mass", "damaged"),
        ("renamed.csv", b"PK\x03\x04", "not text"),
    ],
)
def test_unsupported_file_error_gives_the_fix(write_file, name, signature, cause):
    assert cause in get_error_reason(write_file(signature + bytes(40), name))


def test_directory_and_missing_file_are_rejected(tmp_path):
    assert "is a directory" in get_error_reason(tmp_path)
    assert "There is no file" in get_error_reason(tmp_path / "costs.csv")


def test_every_public_table_reads_with_its_cost_first_and_all_its_drivers(public_data):
    paths = sorted((public_data / "cost").glob("*.csv"))
    assert len(paths) == 17
    for path in paths:
        header, *rows = csv.reader(path.read_text("utf-8").splitlines())
        table = read_cells(read_file(path).cells, drop_cost_copies=True)
        assert [table.cost_name, *get_driver_names(table)] == header
        assert table.cost.tolist() == [float(row[0]) for row in rows]


def read_messy_table(public_data, name, **options):
    return read_cells(
        read_file(public_data / "messy" / name).cells, missing="drop", drop_cost_copies=True, **options
    )


def test_a_public_file_with_decimal_commas_and_a_copy_of_the_cost(public_data):
    table = read_messy_table(public_data, "UCP_Dataset.csv")
    assert (table.cost[0], get_driver_values(table, get_driver_names(table).index("TCF"))[0]) == (7970, 0.81)
    assert "Real_P20" in get_excluded_names(table, "column")


def test_a_public_file_with_summary_rows_and_words_among_numbers(public_data):
    table = read_messy_table(
        public_data, "transit_cost.csv", cost="real_cost", drivers=("start_year", "tunnel_per")
    )
    assert (len(table.rows), table.get_history().drivers.values[0].tolist()) == (537, [2020, 0.8772])
    assert min(get_driver_values(table)) > 1900
    assert {"AVG", "MEDIAN", "STD", "N"} <= set(get_excluded_names(table, "row"))


def test_a_public_file_with_dollars_and_kilograms(public_data):
    table = read_messy_table(public_data, "us_space_science_missions.csv", drivers=("Mass",))
    assert (table.cost_name, 2100 in table.cost, 721.9 in get_driver_values(table)) == (
        "LCC (M$)",
        True,
        True,
    )


def test_a_public_workbook_with_two_header_rows(public_data):
    table = read_messy_table(public_data, "Residential-Building-Data-Set.xlsx", cost="V-10")
    assert (len(table.cost), len(table.columns), table.cost[:2].tolist()) == (372, 108, [410, 1000])
