"""The built file: what it holds, what it starts, and what Excel would refuse."""

import io
import re
import subprocess
import sys
import zipfile
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

import pytest
from pyopenvba.cfb import CFB
from pyopenvba.interpreter._preprocess import DEFAULT_CONSTANTS
from pyopenvba.vba import parse_vba_project

from tests.excel.harness import Excel, read_vba_modules
from xlcostml.functions.declaration import Argument
from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.hosts.commands import FIT_METHODS
from xlcostml.hosts.excel.builder import build_xlam
from xlcostml.hosts.excel.wrappers import render_functions_module
from xlcostml.workbooks.templates import TEMPLATES

COMMAND = (
    """".\\pythonw.exe" -I -c "import sys; sys.modules['pandas'] = None; import xlwings; """
    '''del sys.modules['pandas']; xlwings.serve('$(CLSID)')"'''
)


def read_package_parts(xlam):
    with zipfile.ZipFile(io.BytesIO(xlam)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("directory", [r"C:\Users\Иван 成本 😀\R&D $(x)", "D:\\" + "é" * 200])
def test_python_starts_from_any_directory_and_restores_the_working_directory(directory):
    excel = Excel(build_xlam(Path(rf"{directory}\Scripts\pythonw.exe"), Path(directory)))
    excel.enter_formula("A1", "=CML_VERSION()")
    assert excel.dll.loaded == [rf"{directory}\xlwings64-{metadata.version('xlwings')}.dll"]
    assert excel.dll.starts == [(rf"{directory}\Scripts", COMMAND)]
    assert excel.dll.directory == "C:\\Documents"


def test_32_bit_excel_loads_the_32_bit_dll(monkeypatch):
    monkeypatch.setitem(DEFAULT_CONSTANTS, "Win64", False)
    excel = Excel(build_xlam(dll_directory=Path(r"C:\Office 32")))
    excel.enter_formula("A1", "=CML_VERSION()")
    assert excel.dll.loaded[0].endswith(f"xlwings32-{metadata.version('xlwings')}.dll")


def test_a_workbook_cannot_choose_what_runs(excel):
    excel.book.active_sheet.vba_set("Name", "xlwings.conf")
    excel.set_values("A20", [["INTERPRETER_WIN", "other.exe"], ["PYTHONPATH", "C:\\Shared"]])
    excel.enter_formula("Q1", "=CML_VERSION()")
    assert excel.dll.starts == [(str(Path(sys.executable).parent).replace("/", "\\"), COMMAND)]


def test_declare_statements_are_unreachable_from_formulas(xlam):
    declaring = [
        source for source in read_vba_modules(xlam).values() if re.search(r"(?m)^\w* ?Declare ", source)
    ]
    assert declaring and all("Attribute VB_Creatable = False" in source for source in declaring)


def test_package_has_only_product_modules_and_no_author_metadata(xlam):
    assert {name for name in read_vba_modules(xlam) if not name.startswith("Cml")} == {
        "ThisWorkbook",
        "Sheet1",
    }
    parts = read_package_parts(xlam)
    properties = {
        item.tag.partition("}")[2]: item.text for item in ElementTree.fromstring(parts["docProps/core.xml"])
    }
    assert properties["creator"] == "xlcostml" and "lastModifiedBy" not in properties
    assert b"absPath" not in parts["xl/workbook.xml"]


def test_every_part_is_well_formed_and_every_relation_has_its_part(xlam):
    parts = read_package_parts(xlam)
    trees = {name: ElementTree.fromstring(part) for name, part in parts.items() if not name.endswith(".bin")}
    targets = {relation.get("Target") for relation in trees["_rels/.rels"]}
    assert {"customUI/customUI14.xml", "docProps/custom.xml"} <= targets <= set(parts)


def test_the_wizard_has_help_for_every_function_and_argument(xlam):
    book = ElementTree.fromstring(read_package_parts(xlam)["xl/workbook.xml"])
    argument_help = {
        name.get("name"): [item.text for item in name[0]] for name in book.iterfind(".//{*}definedName")
    }
    source = read_vba_modules(xlam)["CmlFunctions"]
    for name, function in FUNCTIONS.items():
        assert argument_help.get(name, []) == [argument.help for argument in function.arguments]
        assert f'Attribute {name}.VB_Description = "{function.help[:20]}' in source


def test_the_ribbon_offers_every_method_and_template_under_ids_of_their_own(excel):
    ids = [item.get("id") for item in excel.ribbon.iter() if item.get("id")]
    assert len(ids) == len(set(ids))
    assert [item.get("tag") for item in excel.ribbon.iter() if item.get("tag")] == [*FIT_METHODS, *TEMPLATES]


@pytest.mark.parametrize(
    "change",
    [
        {"help": "x" * 256},
        {"help": "Coût"},
        {"arguments": (Argument("data", "x" * 256),)},
        {"arguments": (Argument("scale", "A word that VBA reserves."),)},
        {"arguments": tuple(Argument(f"argument{number}", "One of many.") for number in range(30))},
    ],
)
def test_the_build_fails_on_what_excel_would_refuse(change):
    with pytest.raises(ValueError, match="CML_KNN"):
        render_functions_module([replace(FUNCTIONS["CML_KNN"], **change)])


def test_the_vba_project_has_no_performance_cache_and_marks_its_private_modules(xlam):
    """MS-OVBA 2.3.4.1 (_VBA_PROJECT) and 2.3.4.2.3.2.10 (MODULEPRIVATE)."""
    storage = CFB.from_bytes(read_package_parts(xlam)["xl/vbaProject.bin"])
    assert storage.get_stream_in_storage("VBA", "_VBA_PROJECT") == bytes.fromhex("cc61 ffff 00 0000")
    private_names = {module.name for module in parse_vba_project(storage).modules if module.is_private}
    assert private_names == set(read_vba_modules(xlam)) - {"CmlFunctions", "ThisWorkbook", "Sheet1"}


def test_engines_start_without_workbook_libraries():
    script = (
        "import sys, xlcostml.hosts.excel.engine, xlcostml.hosts.calc.request_handler; print(*sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert not {"xlsxwriter", "pandas", "scipy.stats"} & set(process.stdout.split())
