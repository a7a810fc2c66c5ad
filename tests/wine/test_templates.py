"""The templates, recalculated by the installed add-in on the real bridge."""

import re

import openpyxl
import pytest

from tests.excel.test_templates import find_cell, to_comparable
from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.workbooks.templates import TEMPLATES


def load_cells(file, **load_options):
    sheets = openpyxl.load_workbook(file, **load_options)
    return {
        f"'{sheet.title}'!{cell.coordinate}": cell for sheet in sheets for row in sheet.rows for cell in row
    }


@pytest.mark.parametrize("name", [name for name in TEMPLATES if name != "self_check"])
def test_a_template_recalculates_to_the_values_that_call_saved_in_it(windows, excel, dll, name):
    file = windows.home / f"{name}.xlsx"
    dll.send_request("write_template", name, windows.to_windows_path(file))
    dll.requests.clear()
    excel.open_workbook(file)

    formulas = [
        getattr(cell.value, "text", cell.value) for cell in load_cells(file).values() if cell.data_type == "f"
    ]
    used = set(re.findall(r"(CML_\w+)\(", " ".join(formulas)))
    assert used and used - {"CML_WHY"} <= {request[1] for request in dll.requests}
    for address, cell in load_cells(file, data_only=True).items():
        saved = (
            pytest.approx(cell.value, rel=1e-9)
            if type(cell.value) in (int, float)
            else to_comparable(cell.value)
        )
        assert to_comparable(excel.get_value(address)) == saved, address


def test_the_self_check_from_the_ribbon_passes_every_function(excel):
    excel.click_button("self_check")
    assert excel.dialogs == []
    assert find_cell(excel, f"0 of {len(FUNCTIONS)} pass")
    find_cell(excel, "Type yes to run").vba_get("Offset", [0, 1]).vba_set("Value2", "yes")
    excel.recalculate_books()
    assert find_cell(excel, f"{len(FUNCTIONS)} of {len(FUNCTIONS)} pass")
