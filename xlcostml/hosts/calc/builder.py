"""Builds the Calc extension (.oxt) from the function declarations."""

import io
import json
import re
import sys
import zipfile
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from string import Template
from xml.sax.saxutils import escape

from xlcostml.functions.declaration import Argument, WorksheetFunction
from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.hosts.calc.extension.declarations import (
    DECLARATIONS_FILENAME,
    LAST_RESULT_FUNCTION,
    WRAPPER_FUNCTION,
)
from xlcostml.hosts.calc.menu_commands import MENU_COMMANDS
from xlcostml.version import __version__

PACKAGE_DIRECTORY = Path(__file__).with_name("package")
EXTENSION_DIRECTORY = Path(__file__).with_name("extension")
# LibreOffice puts this directory's parent on the import path.
ARCHIVE_MODULE_DIRECTORY = "pythonpath/xlcostml_calc"
INTERNAL_FUNCTIONS = {
    WRAPPER_FUNCTION: (
        "Passes a range to a CML_ function by reference.",
        (Argument("cells", "A cell or a range."),),
    ),
    LAST_RESULT_FUNCTION: (
        "Returns the result of the preceding CML_ call, so that Calc can compare its text.",
        (),
    ),
}
INTERNAL_FUNCTION_NOTE = "The extension inserts it where needed, and removes it from a saved .xlsx."
# The titles of the commands that `extension/menu.py` runs itself.
EXTENSION_COMMANDS = {
    "explain": "Explain error",
    "resize": "Resize result",
    "resize_all": "Resize all results",
}
FOR_EACH_PATTERN = re.compile(r"^.*For each \w+:.*\n(.*\n)", re.MULTILINE)


def build_oxt(python: Path | None = None) -> bytes:
    """Return an .oxt archive whose engine runs on `python` (default: the current interpreter)."""
    parts = {
        name: _read_text(PACKAGE_DIRECTORY / name)
        for name in ("META-INF/manifest.xml", "Jobs.xcu", "services.py")
    }
    parts["description.xml"] = Template(_read_text(PACKAGE_DIRECTORY / "description.xml")).substitute(
        version=__version__
    )
    parts["XFunctions.idl"] = _expand_template("XFunctions.idl", map(_build_idl_method, FUNCTIONS.values()))
    parts["Addons.xcu"] = _expand_template("Addons.xcu", ({"item": item} for item in _build_menu_items()))
    for path in (*EXTENSION_DIRECTORY.glob("*.py"), *EXTENSION_DIRECTORY.glob("*.xdl")):
        parts[f"{ARCHIVE_MODULE_DIRECTORY}/{path.name}"] = _read_text(path)
    # Do not resolve symlinks: a virtual environment's interpreter links to one without its packages.
    parts[f"{ARCHIVE_MODULE_DIRECTORY}/{DECLARATIONS_FILENAME}"] = _serialize_declarations(
        (python or Path(sys.executable)).absolute()
    )
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in sorted(parts.items()):
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _expand_template(name: str, items: Iterable[dict[str, str]]) -> str:
    """Return package file `name`, with the line after its "For each" comment repeated for `items`."""
    return FOR_EACH_PATTERN.sub(
        lambda match: "".join(map(Template(match[1]).substitute, items)), _read_text(PACKAGE_DIRECTORY / name)
    )


def _build_menu_items() -> list[str]:
    """Return the XML of the menu's top-level items. A submenu is at the position of its first command."""
    entries = [
        (name, command.title + "..." * bool(command.button_label), command.submenu)
        for name, command in MENU_COMMANDS.items()
    ]
    entries += [(name, title, "") for name, title in EXTENSION_COMMANDS.items()]
    items: dict[str, str] = {}
    for index, (name, title, submenu) in enumerate(entries):
        url = f'<prop oor:name="URL"><value>service:org.xlcostml.Menu?{name}</value></prop>'
        if submenu:
            items[submenu] = items.get(submenu, "") + _build_menu_node(index, title, url)
        else:
            items[title] = url
    submenus = {submenu for _, _, submenu in entries}
    return [
        _build_menu_node(index, title, f'<node oor:name="Submenu">{xml}</node>' if title in submenus else xml)
        for index, (title, xml) in enumerate(items.items())
    ]


def _build_menu_node(index: int, title: str, content: str) -> str:
    # LibreOffice sorts the items by node name.
    title_xml = f'<prop oor:name="Title"><value>{escape(title)}</value></prop>'
    return f'<node oor:name="m{index:03}" oor:op="replace">{title_xml}{content}</node>'


def _build_idl_method(function: WorksheetFunction) -> dict[str, str]:
    # Parameters are numbered because an argument name may be an IDL keyword.
    parameters = "".join(f", [in] any p{index}" for index in range(len(function.arguments)))
    result = "any" if function.returns_model else "sequence< sequence<any> >"
    return {"name": function.name, "parameters": parameters, "result": result}


def _build_declaration(
    help_text: str, arguments: Iterable[Argument], returns_model: bool = False
) -> dict[str, object]:
    return {"help": help_text, "arguments": list(map(asdict, arguments)), "returns_model": returns_model}


def _serialize_declarations(python: Path) -> str:
    functions = {
        **{
            name: _build_declaration(function.help, function.arguments, function.returns_model)
            for name, function in FUNCTIONS.items()
        },
        **{
            name: _build_declaration(f"{text} {INTERNAL_FUNCTION_NOTE}", arguments)
            for name, (text, arguments) in INTERNAL_FUNCTIONS.items()
        },
    }
    commands = {
        name: {"title": item.title, "selection_mode": item.selection_mode, "button_label": item.button_label}
        for name, item in MENU_COMMANDS.items()
    }
    return json.dumps({"python": str(python), "functions": functions, "commands": commands}, indent=1)
