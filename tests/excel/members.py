"""Members of Excel's object model that pyOpenVBA lacks, modelled on Microsoft's reference.

`application.harness` is the harness that a member reports to.
"""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from pyopenvba.apps.excel._io import load_workbook, save_workbook
from pyopenvba.apps.excel._model import Application, Range, Workbook, Workbooks
from pyopenvba.interpreter._objects import MemberSpec, VBAObject
from pyopenvba.interpreter._values import EMPTY, VBAArray, VBAErrorValue, VBAInt, error

FILE_FORMATS = {"": 51, ".xlsx": 51, ".xlsm": 52, ".csv": 6}


class StubObject(VBAObject):
    """An object with the given properties. A function among them takes arguments."""

    def __init__(self, **properties):
        self.properties = {name.lower(): value for name, value in properties.items()}

    def vba_get(self, name, args=(), named=None):
        value = self.properties[name.lower()]
        return value(*args) if callable(value) else value


def register_member(owner, *parameters, setter=None, name=None):
    def decorator(function):
        member_name = name or function.__name__
        kind = "method" if parameters else "property"
        owner._vba_members[member_name.lower()] = MemberSpec(
            member_name, kind, function, setter, parameters=parameters
        )
        return function

    return decorator


def get_book_state(book):
    """`links` are the add-ins that it names; `unbound` the cells whose function Excel has not looked up."""
    return vars(book).setdefault("state", SimpleNamespace(links=[], unbound=set(), entered=[]))


@register_member(Application)
def Caller(application):
    callers = application.harness.callers
    return callers[-1] if callers else VBAErrorValue(2023)


@register_member(
    Application, setter=lambda application, value: setattr(application, "cancel_key", int(value))
)
def EnableCancelKey(application):
    return VBAInt(application.cancel_key, "Long")


@register_member(Application)
def ProtectedViewWindows(application):
    return StubObject(Count=VBAInt(application.harness.protected_views, "Long"))


@register_member(Application, "Index")
def CommandBars(application, index):
    return StubObject(Controls=lambda _: StubObject(Enabled=not application.harness.is_in_wizard))


@register_member(Application, "InitialFilename", "FileFilter", "FilterIndex", "Title")
def GetSaveAsFilename(application, initial, *_):
    application.interpreter.dialogs.append(("SaveAs", initial, "", 0))
    return application.interpreter.answers.pop(0)


@register_member(Workbooks, "Template")
def Add(books, template):
    if not isinstance(template, str):
        return books.Add(template)
    book = load_workbook(books.application, Path(template))
    book.name, book.path = Path(template).stem + "1", ""
    books.books.append(book)
    books.application.activate_book(book)
    books.application.harness.mark_loaded(book)
    return book


@register_member(Workbooks, "Filename", "UpdateLinks")
def Open(books, filename, _):
    book = books.Open(filename)
    books.application.harness.raise_event("App_WorkbookOpen", book)
    return book


@register_member(Workbook)
def IsAddin(book):
    return book.name.endswith(".xlam")


@register_member(Workbook)
def FileFormat(book):
    return VBAInt(FILE_FORMATS[Path(book.name).suffix], "Long")


@register_member(Workbook, "Filename")
def SaveCopyAs(book, filename):
    save_workbook(book, Path(filename))
    return EMPTY


@register_member(Workbook, "Filename", "FileFormat")
def SaveAs(book, filename, _):
    if not Path(filename).parent.is_dir():
        raise error(1004, "Microsoft Excel cannot access the file.")
    return book.SaveAs(filename)


@register_member(Workbook, "Type")
def LinkSources(book, _):
    links = get_book_state(book).links
    return VBAArray([(1, len(links))], items=list(links)) if links else EMPTY


@register_member(Workbook, "Name", "NewName", "Type")
def ChangeLink(book, name, new_name, _):
    if any(sheet.ProtectContents() for sheet in book.sheets_):
        raise error(1004)
    get_book_state(book).links[get_book_state(book).links.index(name)] = new_name
    book.calculator.rebuild()
    return EMPTY


def _wrap_formula_getter(getter):
    def get_formula(block):
        if block.sheet.ProtectContents() and block.FormulaHidden() is not False:
            raise error(1004, "Application-defined or object-defined error")
        return getter(block)

    return get_formula


def _wrap_formula_setter(setter):
    def set_formula(block, formula):
        book, cell_key = (
            block.sheet.book,
            (block.sheet.name, block.first.top, block.first.left),
        )
        if block.sheet.ProtectContents():
            raise error(1004, "The cell is on a protected sheet.")
        book.application.harness.on_formula_entry()
        get_book_state(book).unbound.discard(cell_key)
        get_book_state(book).entered.append(cell_key)
        setter(block, formula)

    return set_formula


def _guard_protected_sheet(block, member, guard=Range.guard_set):
    """pyOpenVBA stops at a formula on a protected sheet, where Excel raises an error."""
    if not member.lower().startswith("formula"):
        guard(block, member)


Range.guard_set = _guard_protected_sheet
for _name in ("formula", "formula2", "formulaarray"):
    _member = Range._vba_members[_name]
    Range._vba_members[_name] = replace(
        _member, getter=_wrap_formula_getter(_member.getter), setter=_wrap_formula_setter(_member.setter)
    )
