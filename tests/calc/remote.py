"""Executes user actions in Calc, read as JSON lines from stdin. It runs on a Python that has uno."""

import faulthandler
import json
import sys
import threading
import time
import traceback
from contextlib import suppress

import uno
import unohelper
from com.sun.star.awt import XCallback
from com.sun.star.beans import PropertyValue
from com.sun.star.connection import NoConnectException
from com.sun.star.lang import DisposedException, Locale
from com.sun.star.table import TableSortField
from com.sun.star.util.NumberFormat import DATE, LOGICAL

COMMAND_TIMEOUT_SECONDS = 900
FILTERS = {"xlsx": "Calc MS Excel 2007 XML", "ods": "calc8"}


def make_properties(**values):
    return tuple(PropertyValue(Name=name, Value=value) for name, value in values.items())


class MainThreadTask(unohelper.Base, XCallback):
    def __init__(self, action):
        self.action, self.done, self.error = action, threading.Event(), None

    def notify(self, _):
        try:
            self.value = self.action()
        except Exception:
            self.error = traceback.format_exc()
        self.done.set()


class Remote:
    def __init__(self, pipe):
        local = uno.getComponentContext()
        resolver = local.ServiceManager.createInstance("com.sun.star.bridge.UnoUrlResolver")
        self.context = self.document = None
        while self.context is None:
            try:
                self.context = resolver.resolve(f"uno:pipe,name={pipe};urp;StarOffice.ComponentContext")
            except NoConnectException:
                time.sleep(0.1)
        self.desktop = self.create_service("frame.Desktop")

    def create_service(self, name):
        return self.context.ServiceManager.createInstanceWithContext(f"com.sun.star.{name}", self.context)

    def run_on_main_thread(self, action):
        """Run `action` on the main thread, the only one that may access windows."""
        task = MainThreadTask(action)
        self.create_service("awt.AsyncCallback").addCallback(task, None)
        task.done.wait()
        return {"error": task.error} if task.error else {"value": task.value}

    def open_document(self, path=None, read_only=False):
        url = uno.systemPathToFileUrl(path) if path else "private:factory/scalc"
        settings = make_properties(ReadOnly=True) if read_only else ()
        self.document = self.desktop.loadComponentFromURL(url, "_blank", 0, settings)

    def save_document(self, path=None):
        if path:
            kind = FILTERS[path.rpartition(".")[2]]
            self.document.storeAsURL(uno.systemPathToFileUrl(path), make_properties(FilterName=kind))
        else:
            self.document.store()

    def save_copy(self, path):
        self.document.storeToURL(uno.systemPathToFileUrl(path), make_properties(FilterName=FILTERS["xlsx"]))

    def _list_documents(self):
        return [component for component in self.desktop.Components if hasattr(component, "getSheets")]

    def close_all(self):
        for document in self._list_documents():
            document.close(True)

    def select_other_document(self):
        others = [other for other in self._list_documents() if other.RuntimeUID != self.document.RuntimeUID]
        if others:
            self.document = others[0]
        return bool(others)

    def get_state(self):
        return {
            "url": self.document.URL,
            "is_modified": self.document.isModified(),
            "undo_count": len(self.document.UndoManager.getAllUndoActionTitles()),
            "sheets": self.document.Sheets.ElementNames,
        }

    def get_range(self, address):
        sheet, _, cells = address.rpartition("!")
        sheets = self.document.Sheets
        if sheet and not sheets.hasByName(sheet):
            sheets.insertNewByName(sheet, sheets.Count)
        return (sheets[sheet] if sheet else sheets[0]).getCellRangeByName(cells)

    def write_cells(self, corner, rows):
        """Write `rows` at `corner`. {"date": serial} is a date, and {"formula": text} a formula."""
        first_cell = self.get_range(corner)
        origin = first_cell.RangeAddress
        cell_range = first_cell.Spreadsheet.getCellRangeByPosition(
            origin.StartColumn,
            origin.StartRow,
            origin.StartColumn + len(rows[0]) - 1,
            origin.StartRow + len(rows) - 1,
        )
        cell_range.setDataArray(
            [[cell if type(cell) in (str, int, float) else "" for cell in row] for row in rows]
        )
        for row_offset, row in enumerate(rows):
            for column_offset, cell in enumerate(row):
                if cell is None or isinstance(cell, (bool, dict)):
                    self._write_typed_cell(cell_range.getCellByPosition(column_offset, row_offset), cell)

    def _write_typed_cell(self, cell, content):
        if content is None or (isinstance(content, dict) and "formula" in content):
            cell.setFormula(content["formula"] if content else "")
            return
        kind, value = (LOGICAL, content) if isinstance(content, bool) else (DATE, content["date"])
        cell.setValue(float(value))
        cell.NumberFormat = self.document.NumberFormats.getStandardFormat(kind, Locale())

    def dispatch_command(self, command, settings=None):
        frame = self.document.CurrentController.Frame
        frame.activate()
        self.create_service("frame.DispatchHelper").executeDispatch(
            frame, command, "", 0, make_properties(**settings or {})
        )

    def select_range(self, address):
        self.document.CurrentController.select(self.get_range(address))

    def enter_formula(self, address, text):
        """Enter `text` as from the keyboard; as an array formula if `address` is a range."""
        self.select_range(address)
        if ":" in address:
            self.dispatch_command(".uno:InsertMatrix", {"Formula": text})
        else:
            self.dispatch_command(".uno:EnterString", {"StringName": text})

    def fill_down(self, address):
        self.select_range(address)
        self.dispatch_command(".uno:FillDown")

    def enter_and_get_formula(self, address, text):
        """Enter `text` at `address`, and return the formula as it is before Calc becomes idle."""
        self.enter_formula(address, text)
        return self.get_formula(address.partition(":")[0])

    def set_values_and_read(self, address, values, result_address, is_locked=False):
        """Set `address` to each of `values` and read `result_address`, as a macro does, without idle time."""
        results = []
        if is_locked:
            self.document.addActionLock()
        for value in values:
            self.get_range(address).setFormula(str(value))
            results.append(self.read_range(result_address))
        if is_locked:
            self.document.removeActionLock()
        return results

    def recalculate_and_remove_sheet(self, name):
        """Recalculate, then remove the sheet `name` before Calc becomes idle."""
        self.document.calculateAll()
        self.document.Sheets.removeByName(name)

    def sort_range(self, address):
        fields = uno.Any("[]com.sun.star.table.TableSortField", (TableSortField(IsAscending=True),))
        self.get_range(address).sort(make_properties(SortFields=fields, ContainsHeader=False))

    def seek_goal(self, formula_address, variable_address, goal):
        cells = (self.get_range(address).CellAddress for address in (formula_address, variable_address))
        return self.document.seekGoal(*cells, repr(goal)).Result

    def define_name(self, name, content):
        self.document.NamedRanges.addNewByName(name, content, self.get_range("A1").CellAddress, 0)

    def protect_sheet(self, unlocked_address):
        protection = self.get_range(unlocked_address).CellProtection
        protection.IsLocked = False
        self.get_range(unlocked_address).CellProtection = protection
        self.document.Sheets[0].protect("")

    def hide_cells(self, address, axis):
        """Hide the "Rows" or "Columns" of `address`."""
        getattr(self.get_range(address), axis).IsVisible = False

    def set_number_format(self, address, code, language, country):
        locale, formats = Locale(language, country, ""), self.document.NumberFormats
        key = formats.queryKey(code, locale, True)
        self.get_range(address).NumberFormat = key if key >= 0 else formats.addNew(code, locale)

    def set_wrap_text(self, address):
        self.get_range(address).IsTextWrapped = True

    def recalculate_all(self):
        self.document.calculateAll()

    def read_range(self, address):
        """Return the values in `address`. An error is {"error": its text}."""
        cell_range = self.get_range(address)
        return [
            [
                {"error": cell_range.getCellByPosition(column_offset, row_offset).String}
                if cell is None
                else cell
                for column_offset, cell in enumerate(row)
            ]
            for row_offset, row in enumerate(cell_range.getDataArray())
        ]

    def get_value(self, address):
        return self.read_range(address)[0][0]

    def get_displayed_text(self, address):
        return self.get_range(address).getCellByPosition(0, 0).String

    def get_formula(self, address):
        return self.get_range(address).FormulaLocal

    def get_wizard_help(self):
        texts = (
            {item.Name: item.Value for item in entry}
            for entry in self.create_service("sheet.FunctionDescriptions")
        )
        return [
            [entry["Name"], entry["Description"], [[a.Name, a.Description] for a in entry["Arguments"] or ()]]
            for entry in texts
            if entry["Name"].startswith("CML_")
        ]

    def get_menu_commands(self):
        """Return the URL of each registered Cost ML menu command, by title."""
        node = self.create_service("configuration.ConfigurationProvider").createInstanceWithArguments(
            "com.sun.star.configuration.ConfigurationAccess",
            make_properties(nodepath="/org.openoffice.Office.Addons/AddonUI/OfficeMenuBar/org.xlcostml"),
        )
        return dict(self._iter_commands(node))

    def _iter_commands(self, node):
        for item in map(node.Submenu.getByName, node.Submenu.ElementNames):
            yield from [(item.Title.replace("~", ""), item.URL)] if item.URL else self._iter_commands(item)

    def _find_controls(self, title):
        toolkit = self.create_service("awt.Toolkit")
        for window in map(toolkit.getTopWindow, range(toolkit.TopWindowCount)):
            if hasattr(window, "endExecute") and window.isVisible() and window.getTitle() == title:
                return list(self._iter_controls(window))
        return []

    def _iter_controls(self, window):
        context = window.getAccessibleContext()
        for part in map(context.getAccessibleChild, range(context.getAccessibleChildCount())):
            is_frame = part.getAccessibleContext().getAccessibleChildCount() == 1 and not hasattr(
                part, "selectItem"
            )
            yield from self._iter_controls(part) if is_frame else [part]

    def get_dialog(self, title):
        """Return the text and the selected list items of the dialog `title`, or None if it is not open."""
        controls = self._find_controls(title)
        texts = [control.getText() for control in controls if hasattr(control, "getText")]
        selected_items = [
            control.getSelectedItems() for control in controls if hasattr(control, "getSelectedItems")
        ]
        return {"text": texts[-1], "selected_items": selected_items} if controls else None

    def select_item(self, title, list_index, item, is_selected=True):
        lists = [control for control in self._find_controls(title) if hasattr(control, "getSelectedItems")]
        lists[list_index].selectItem(item, is_selected)

    def type_text(self, title, label, text):
        """Enter `text` in the field that follows the label that starts with `label`."""
        controls = [control for control in self._find_controls(title) if hasattr(control, "getText")]
        index = next(index for index, control in enumerate(controls) if control.getText().startswith(label))
        controls[index + 1].setText(text)

    def press_button(self, title, label):
        contexts = (control.getAccessibleContext() for control in self._find_controls(title))
        next(context for context in contexts if context.getAccessibleName() == label).doAccessibleAction(0)


def main():
    faulthandler.dump_traceback_later(COMMAND_TIMEOUT_SECONDS, exit=True)
    remote = Remote(sys.argv[1])
    for line in sys.stdin:
        faulthandler.dump_traceback_later(COMMAND_TIMEOUT_SECONDS, exit=True)
        method, *arguments = json.loads(line)
        action = getattr(remote, method)
        print(json.dumps(remote.run_on_main_thread(lambda: action(*arguments))), flush=True)  # noqa: B023
    remote.run_on_main_thread(remote.close_all)
    with suppress(DisposedException):
        remote.desktop.terminate()


if __name__ == "__main__":
    main()
