"""Helpers that build a report quickly and read its sheets."""

import io
import math
import re
import zipfile

import openpyxl

from xlcostml.fitting.options import COMPARE_OPTIONS, parse_options
from xlcostml.fitting.specs import find_method
from xlcostml.workbooks.analysis import analyse


def run_analysis(cells, options="", method="", methods="RIDGE KNN TREE", **kwargs):
    """Analyse `cells` with the single `method`, or else compare the space-separated `methods`."""
    method_arguments = (
        {"method": find_method(method)} if method else {"methods": tuple(map(find_method, methods.split()))}
    )
    return analyse(cells, parse_options(options, COMPARE_OPTIONS), **method_arguments, **kwargs)


def add_name_column(table):
    """Return `table` with a first column of row names: "Program 1", "Program 2" and so on."""
    return [["Name", *table[0]], *([f"Program {number}", *row] for number, row in enumerate(table[1:], 1))]


def open_workbook(content):
    """Load the .xlsx `content` with cached values in place of formulas."""
    return openpyxl.load_workbook(io.BytesIO(content), data_only=True)


def get_text_cells(sheet):
    """Return every text value on `sheet`."""
    return [cell for row in sheet.iter_rows(values_only=True) for cell in row if isinstance(cell, str)]


def read_sheet_table(sheet, first_title):
    """Return the rows, keyed by title, of the table on `sheet` whose header starts with `first_title`."""
    rows = sheet.iter_rows(values_only=True)
    header = next(row for row in rows if row[0] == first_title and any(row[1:]))
    records = []
    for row in rows:
        if all(cell is None for cell in row[1:]):
            break
        records.append({title: cell for title, cell in zip(header, row, strict=True) if title})
    return records


def read_archive_parts(content, pattern):
    """Return the text of each part of the .xlsx `content` whose name matches `pattern`."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return [archive.read(name).decode() for name in archive.namelist() if re.search(pattern, name)]


def read_chart_data(workbook):
    """Return the columns of the Chart data sheet of `workbook` by title. The first of equal titles wins."""
    columns = reversed(list(workbook["Chart data"].iter_cols(values_only=True)))
    return {title: [cell for cell in cells if cell is not None] for title, *cells in columns}


def read_properties(sheet):
    """Return the second cell of each row of `sheet`, keyed by the first. The first of equal keys wins."""
    return {row[0]: row[1] for row in reversed(list(sheet.iter_rows(values_only=True)))}


def simulate_lots():
    """Return eight simulated lots near an 85% unit curve with a T1 of 100, and one lot to estimate."""
    rows, first = [["Lot", "First unit", "Last unit", "Quantity", "Total cost"]], 1
    noise = (1.02, 0.97, 1.01, 1.03, 0.98, 0.99, 1.02, 0.98, None)
    for number, (quantity, factor) in enumerate(zip((3, 9, 5, 14, 8, 20, 11, 25, 30), noise, strict=True), 1):
        total = sum(100 * 0.85 ** math.log2(unit) for unit in range(first, first + quantity))
        rows.append([f"Lot {number}", first, first + quantity - 1, quantity, factor and total * factor])
        first += quantity
    return rows
