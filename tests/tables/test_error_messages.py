"""Snapshot test of the error messages. Set XLCOSTML_UPDATE_SNAPSHOTS=1 to rewrite error_messages.txt."""

import os
from datetime import date
from pathlib import Path

import openpyxl

from tests.tables.helpers import BODY, CLEAN, HEADER, make_cost_table, read_cells, replace_cell
from xlcostml.errors import CellError
from xlcostml.tables.cases import read_cases
from xlcostml.tables.grid import SheetRows
from xlcostml.tables.joining import join_ranges
from xlcostml.tables.parsing.numbers import parse_number
from xlcostml.workbooks.reading import read_file
from xlcostml.workbooks.saving import write_file_atomically

SNAPSHOT = Path(__file__).with_name("error_messages.txt")


def raise_case_error(cells, history=CLEAN):
    raise read_cases(cells, read_cells(history)).errors[0]


def read_bytes_as_file(name, content, **options):
    Path(name).write_bytes(content)
    read_file(Path(name), **options)


def read_rows_as_workbook(rows, **options):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("costs.xlsx")
    read_file(Path("costs.xlsx"), **options)


DATE_TABLE = make_cost_table("Launch", [date(2020, 1, 1), date(2021, 1, 1)])
FAILING_CALLS = {
    "empty": lambda: read_cells([[None]]),
    "header only": lambda: read_cells([HEADER]),
    "totals only": lambda: read_cells([HEADER, ["Total", 5, 6]]),
    "two tables": lambda: read_cells([*CLEAN, [], ["Ship", "Price", "Length", "Yard"], *BODY]),
    "no numbers": lambda: read_cells([["Name", "Orbit"], ["Aqua", "LEO"]]),
    "two costs": lambda: read_cells([["Dev cost", "Unit cost"], [1, 2]]),
    "unknown column": lambda: read_cells(CLEAN, drivers=("Mas",)),
    "unknown column without a close match": lambda: read_cells(CLEAN, cost="Hours"),
    "cost as a driver": lambda: read_cells(CLEAN, cost="Cost", drivers=("Cost",)),
    "cost without numbers": lambda: read_cells(CLEAN, cost="Orbit"),
    "dates as the cost": lambda: read_cells(DATE_TABLE, cost="Launch"),
    "blank driver": lambda: read_cells(replace_cell(2, 2, None)),
    "word in a file": lambda: read_cells(SheetRows(replace_cell(2, 2, "TBD", replace_cell(3, 3, None)))),
    "nothing complete": lambda: read_cells([["Cost", "A", "B"], [1, None, 2], [2, 3, None]], missing="drop"),
    "error value": lambda: read_cells(replace_cell(2, 2, -2146826246)),
    "error as a header": lambda: read_cells(replace_cell(0, 2, "#REF!")),
    "infinity": lambda: read_cells(replace_cell(2, 1, float("inf"))),
    "mixed units": lambda: read_cells(make_cost_table("Mass", ["700 kg", "900 lb"])),
    "ambiguous number": lambda: read_cells(make_cost_table("Mass", ["1,200", "2,100"])),
    "ambiguous date": lambda: read_cells(make_cost_table("Launch", ["01/02/2024"])),
    "ambiguous option": lambda: parse_number("1,000"),
    "too many rows": lambda: read_cells([[1]] * 300_001),
    "too many drivers": lambda: read_cells([[1] * 600]),
    "too many categories": lambda: read_cells(
        make_cost_table("Site", [f"s{i % 1001}" for i in range(3003)]), drivers=("Site",)
    ),
    "no driver": lambda: read_cells([row[:2] for row in CLEAN]),
    "invalid test label": lambda: read_cells(CLEAN, test="Program"),
    "no test rows": lambda: read_cells(make_cost_table("Set", ["train", "train"]), test="Set"),
    "test as a driver": lambda: read_cells(CLEAN, test="Orbit", drivers=("Orbit",)),
    "no descriptions": lambda: read_cells([["Cost"], [1]], needs_text=True),
    "no outcomes": lambda: read_cells([["Name"], ["Aqua"], ["Juno"]], outcome="late"),
    "unknown outcome": lambda: read_cells(CLEAN, cost="Orbit", outcome="MEO"),
    "x is empty": lambda: raise_case_error([]),
    "x too narrow": lambda: raise_case_error([[5]]),
    "x lacks a driver": lambda: raise_case_error([["Mass", "Orbt"], [5, "LEO"]]),
    "x repeats a driver": lambda: raise_case_error([["Mass", "Mass", "Orbit"], [5, 6, "LEO"]]),
    "x is a header": lambda: raise_case_error([["Mass", "Orbit"]]),
    "x in other units": lambda: raise_case_error([["Mass"], ["lb"], [5]], make_cost_table("Mass", ["5 kg"])),
    "blank in a case": lambda: raise_case_error([[None, "LEO"]]),
    "word in a case": lambda: raise_case_error([["heavy", "LEO"]]),
    "unknown category": lambda: raise_case_error([[5, "MEO"]]),
    "ambiguous number in a case": lambda: raise_case_error([["1,500", "LEO"]]),
    "ambiguous date in a case": lambda: raise_case_error([["01/02/2024"]], DATE_TABLE),
    "year for a date": lambda: raise_case_error([[2024]], DATE_TABLE),
    "ranges of other heights": lambda: join_ranges([[1], [2]], [[[1]]]),
    "misaligned ranges": lambda: join_ranges([["Cost"], [2]], [[[1], [2]]]),
    "wide known_y": lambda: join_ranges([[1, 2], [3, 4]], []),
    "blank known_y": lambda: join_ranges([[None], [None]], [[[1], [2]]]),
    "missing file": lambda: read_file(Path("absent.csv")),
    "directory": lambda: read_file(Path()),
    "empty file": lambda: read_bytes_as_file("costs.csv", b""),
    "old workbook": lambda: read_bytes_as_file("costs.xls", b"\xd0\xcf\x11\xe0"),
    "password": lambda: read_bytes_as_file("costs.xlsx", b"\xd0\xcf\x11\xe0"),
    "damaged": lambda: read_bytes_as_file("costs.xlsx", b"PK\x03\x04"),
    "sheet of a text file": lambda: read_bytes_as_file("costs.csv", b"1", sheet="Data"),
    "bad range": lambda: read_bytes_as_file("costs.csv", b"1", cell_range="A1-E9"),
    "empty range": lambda: read_bytes_as_file("costs.csv", b"1", cell_range="C1:E9"),
    "other encoding": lambda: read_bytes_as_file("costs.csv", b"Cost\n\x81\x8d\n"),
    "open quotation": lambda: read_bytes_as_file("costs.csv", b'Name,Cost\n"A,1\nB,2\n'),
    "stray separator": lambda: read_bytes_as_file("costs.csv", b"Name,Cost\nA,950\nB,1,200\n"),
    "unsaved formula": lambda: read_rows_as_workbook([["Cost"], ["=1+1"]]),
    "unknown sheet": lambda: read_rows_as_workbook([[1]], sheet="Data"),
    "output overwrites the source": lambda: write_file_atomically(
        Path("costs.xlsx"), b"", source=Path("costs.xlsx")
    ),
}


def capture_error(failing_call):
    try:
        failing_call()
    except CellError as error:
        return f"{error.code} {error.reason}"
    return "no error"


def test_error_messages_match_snapshot(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "".join(
        f"{name}\n    {capture_error(failing_call)}\n" for name, failing_call in FAILING_CALLS.items()
    )
    if os.environ.get("XLCOSTML_UPDATE_SNAPSHOTS"):
        SNAPSHOT.write_text(text, "utf-8")
    assert "no error" not in text
    assert text == SNAPSHOT.read_text("utf-8")
