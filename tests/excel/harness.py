"""Runs a built add-in's own VBA in pyOpenVBA's in-memory Excel. The DLL is whatever object is handed in."""

import io
import re
import zipfile
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree import ElementTree

from pyopenvba import ExcelFile
from pyopenvba._a1 import Area
from pyopenvba.apps.excel import ExcelApplication
from pyopenvba.apps.excel._calc import as_vba
from pyopenvba.apps.excel._engine_book import ERROR_NUMBERS, model_value, scalar
from pyopenvba.apps.excel._model import Range, Workbook
from pyopenvba.exceptions import VBARuntimeError
from pyopenvba.formula._calc import registry, values
from pyopenvba.formula._calc.nodes import Missing
from pyopenvba.interpreter._parse import parse_module
from pyopenvba.interpreter._runtime import ModuleRuntime
from pyopenvba.interpreter._values import EMPTY, MISSING, VBAArray, VBAErrorValue, VBAInt, error

from tests.excel.com import FakeDll, to_python, to_vba
from tests.excel.members import StubObject, get_book_state
from tests.excel.recalculation import find_uncalculated_cells, read_as_empty
from xlcostml.errors import CellError

YES, NO, OK, CANCEL = (VBAInt(number, "Long") for number in (6, 7, 1, 2))
ADD_IN_DIRECTORY = "/XLSTART"
ERROR_CODES = {number: code for code, number in ERROR_NUMBERS.items()}
# The values of Application.EnableCancelKey.
DISABLED, INTERRUPT, ERROR_HANDLER = 0, 1, 2
USER_INTERRUPT = 18


class BreakDialog(BaseException):
    """VBA's "Code execution has been interrupted", which no error handler can trap."""


class Excel:
    """Excel with the add-in loaded and one empty workbook. An address may name a sheet of the active one."""

    def __init__(self, xlam, dll=None):
        self.dll = dll or FakeDll()
        self.app = ExcelApplication()
        self.application = self.app.application
        self.application.harness = self
        self.callers, self.protected_views, self.is_in_wizard = [], 0, False
        # The status bar at each DoEvents, and a function to run there, as a user might press a key.
        self.statuses, self.on_do_events = [], lambda: None
        self.application.cancel_key, self.on_formula_entry = INTERRUPT, lambda: None
        self.add_in = self.application._this_workbook = Workbook(
            self.application, "xlcostml.xlam", ADD_IN_DIRECTORY
        )
        with zipfile.ZipFile(io.BytesIO(xlam)) as archive:
            self.ribbon = ElementTree.fromstring(archive.read("customUI/customUI14.xml"))
        interpreter = self.app.interpreter
        for module in _parse_modules(xlam):
            interpreter.modules[module.name.lower()] = ModuleRuntime(module, interpreter)
        interpreter.bind_document("ThisWorkbook", self.add_in)
        for udf in interpreter.module("CmlFunctions").parsed.procedures:
            _register_udf(udf.name)
        self._install_windows_stubs()
        self.raise_event("Workbook_Open")
        self.app.add_workbook()

    @property
    def book(self):
        return self.app.workbook

    @property
    def dialogs(self):
        """The text of each dialog so far."""
        return [prompt for _, prompt, _, _ in self.app.dialogs]

    def get_range(self, address):
        name, _, cells = address.rpartition("!")
        sheet = self.book.sheet_named(name.strip("'")) if name else self.book.active_sheet
        return sheet.vba_get("Range", [cells])

    def set_values(self, address, rows):
        """Type one value, or rows of them from `address` on. Text stays text."""
        rows = rows if isinstance(rows, list | tuple) else [[rows]]
        block = self.get_range(address).vba_get("Resize", [len(rows), len(rows[0])])
        block.vba_set("Value2", _to_vba_array([[_to_cell_input(cell) for cell in row] for row in rows]))
        self.recalculate_books()

    def enter_formula(self, address, formula, kind="Formula2"):
        """Enter a formula, and return all that it shows."""
        self.get_range(address).vba_set(kind, formula)
        self.recalculate_books()
        return self.get_spill(address)

    def get_value(self, address):
        """One value or a list of rows. An error is a CellError with no reason."""
        return _to_python_value(self.get_range(address).vba_get("Value2"))

    def get_spill(self, address):
        """The value of a cell, or all that spills from it."""
        block = self.get_range(address)
        spills = block.single and block.vba_get("HasSpill")
        return _to_python_value((block.vba_get("SpillingToRange") if spills else block).vba_get("Value2"))

    def recalculate_books(self):
        """Calculate what an edit left stale, and raise AfterCalculate as Excel would."""
        for book in self.app.workbooks():
            book.calculator.recalculated()
        self.raise_event("App_AfterCalculate")

    def run_statements(self, *statements):
        """Run VBA `statements` as a user's macro."""
        name = f"Macro{len(self.app.interpreter.modules)}"
        self.app.add_module("\n".join([f"Sub Run{name}()", *statements, "End Sub"]), name=name)
        self.app.run(f"Run{name}")

    def press_escape(self):
        """Press Esc while the add-in's VBA is running."""
        if self.application.cancel_key == INTERRUPT:
            raise BreakDialog
        if self.application.cancel_key == ERROR_HANDLER:
            raise error(USER_INTERRUPT)

    def select_range(self, address):
        block = self.get_range(address)
        block.sheet.vba_get("Activate")
        block.vba_get("Select")

    def click_button(self, label, *answers):
        """Press the ribbon's button with this id or tag. Dialogs take `answers`, then their defaults."""
        (button,) = (item for item in self.ribbon.iter() if label in (item.get("id"), item.get("tag")))
        self.app.answer_dialogs(*answers)
        self.app.run(button.get("onAction"), StubObject(ID=button.get("id"), Tag=button.get("tag", "")))
        self.recalculate_books()

    def open_workbook(self, path, links=()):
        """Open a workbook whose formulas name the add-ins in `links`, or are bare without any."""
        book = self.app.open_workbook(path)
        self.mark_loaded(book, links)
        self.raise_event("App_WorkbookOpen", book)
        self.raise_event("App_WorkbookActivate", book)
        self.recalculate_books()
        return book

    def mark_loaded(self, book, links=()):
        get_book_state(book).links = list(links)
        if not links:
            for sheet in book.sheets_:
                get_book_state(book).unbound |= {
                    (sheet.name, *cell_key) for cell_key, cell in sheet.cells_.items() if cell.formula
                }

    def raise_event(self, handler, *arguments):
        listens = self.add_in.vba_document.variables["app"].get() is self.application
        if self.application.enable_events and (listens or not handler.startswith("App_")):
            self.app.run(f"ThisWorkbook.{handler}", *arguments)

    def _install_windows_stubs(self):
        memory = {}

        def get_string_pointer(_, arguments, __):
            # Windows reads UTF-16, where two units may make one letter.
            text = arguments[0].encode("utf-16", "surrogatepass").decode("utf-16")
            memory.setdefault(hash(text), text)
            return VBAInt(hash(text), "LongLong")

        def run_events(*_):
            self.statuses.append(self.application.vba_get("StatusBar"))
            self.on_do_events()
            return EMPTY

        def start_server(command, mode):
            outcome = self.dll.start_server(command, int(mode))
            engine = (
                StubObject(CallUDF=lambda *request: _invoke_udf(outcome, *request))
                if callable(outcome)
                else outcome
            )
            return VBAArray([(0, 0)], items=[engine or EMPTY])

        windows = StubObject(
            LoadLibrary=lambda path: float(self.dll.load_library(memory[path])),
            GetDirectory=lambda buffer: memory.update({buffer: self.dll.get_current_directory()}) or 1.0,
            SetDirectory=lambda path: float(self.dll.set_current_directory(memory[path])),
            Activate=start_server,
        )
        self.app.interpreter._intrinsics = self.app.interpreter._intrinsics | {
            "strptr": get_string_pointer,
            "doevents": run_events,
        }
        self.app.add_module(Path(__file__).with_name("dll_calls.bas").read_text(), name="DllCalls")
        self.app.run("UseWindows", windows)


def read_vba_modules(xlam):
    with TemporaryDirectory() as directory:
        Path(directory, "built.xlam").write_bytes(xlam)
        with ExcelFile(Path(directory, "built.xlam")) as file:
            return file.vba_modules()


@cache
def _parse_modules(xlam):
    """pyOpenVBA cannot run Declare, and connects no WithEvents: the harness raises the events itself."""
    modules = []
    for name, source in read_vba_modules(xlam).items():
        runnable = re.sub(r"(?m)^(Private Declare |Attribute \w+\.).*$|WithEvents ", "", source)
        kind = "class" if "Attribute VB_Base" in source else "standard"
        modules.append(parse_module(runnable, name=name, kind="document" if name == "ThisWorkbook" else kind))
    return modules


def _invoke_udf(call_udf, module, udf, arguments):
    request = to_python(arguments)
    try:
        reply = call_udf(module, udf, request)
    except VBARuntimeError:
        raise
    except Exception as failure:
        raise error(462, str(failure)) from failure
    return to_vba(reply)


def _register_udf(name):
    def udf(context, *nodes):
        book = context.book.book
        excel, sheet = book.application.harness, book.sheet_named(context.sheet)
        cell_key = (context.row, context.column)
        is_foreign = any(link.endswith(r"\xlcostml.xlam") for link in get_book_state(book).links)
        if is_foreign or (sheet.name, *cell_key) in get_book_state(book).unbound:
            return scalar(VBAErrorValue(ERROR_NUMBERS["#NAME?"]))
        arguments = [
            MISSING if isinstance(n, Missing) else _to_udf_argument(book, context.evaluate_array(n))
            for n in nodes
        ]
        excel.callers.append(
            Range(sheet, [sheet.array_formulas.get(cell_key) or Area(*cell_key, *cell_key, sheet.name)])
        )
        try:
            if uncalculated_cells := find_uncalculated_cells(arguments):
                with read_as_empty(uncalculated_cells):
                    excel.app.interpreter.run(name, arguments)
            result = excel.app.interpreter.run(name, arguments)
        finally:
            excel.callers.pop()
        if not isinstance(result, VBAArray):
            return scalar(result)
        assert not any(isinstance(item, str) and len(item) > 255 for item in result.items), "Excel refuses it"
        height = result.bounds[0][1]
        return values.Array([[scalar(item) for item in result.items[row::height]] for row in range(height)])

    registry.function(name, registry.LAZY, minimum=0, maximum=255)(udf)


def _to_udf_argument(book, value):
    if isinstance(value, values.Reference):
        areas = [Area(area.top, area.left, area.bottom, area.right, area.sheet) for area in value.areas]
        return Range(book.sheet_named(areas[0].sheet), areas)
    if not isinstance(value, values.Array):
        return as_vba(model_value(value))
    rows = [[as_vba(model_value(item)) for item in row] for row in value.rows]
    # Excel hands over a one-row array with a single dimension.
    return VBAArray([(1, len(rows[0]))], items=rows[0]) if len(rows) == 1 else _to_vba_array(rows)


def _to_vba_array(rows):
    items = [cell for column in zip(*rows, strict=True) for cell in column]
    return VBAArray([(1, len(rows)), (1, len(rows[0]))], items=items)


def _to_cell_input(cell):
    if isinstance(cell, CellError):
        return VBAErrorValue(ERROR_NUMBERS[cell.code])
    return (
        EMPTY
        if cell is None
        else f"'{cell}"
        if isinstance(cell, str)
        else cell
        if isinstance(cell, bool)
        else float(cell)
    )


def _to_python_value(value):
    if isinstance(value, VBAArray):
        height = value.bounds[0][1]
        return [[_to_python_value(item) for item in value.items[row::height]] for row in range(height)]
    value = as_vba(value)
    return (
        CellError(ERROR_CODES[value.number])
        if isinstance(value, VBAErrorValue)
        else None
        if value is EMPTY
        else value
    )
