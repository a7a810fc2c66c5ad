"""Builds xlcostml.xlam, on any operating system."""

import io
import sys
import zipfile
from collections.abc import Iterable, Mapping
from importlib import metadata, resources
from pathlib import Path, PurePath, PureWindowsPath
from string import Template
from tempfile import TemporaryDirectory
from xml.sax.saxutils import escape, quoteattr

from pyopenvba import ExcelFile, VBAModuleKind  # type: ignore[import-untyped]
from pyopenvba.cfb import CFB  # type: ignore[import-untyped]

from xlcostml.functions.declaration import WorksheetFunction
from xlcostml.functions.dispatch import FUNCTIONS
from xlcostml.hosts.commands import FIT_METHODS, get_template_titles
from xlcostml.hosts.excel.wrappers import render_build_module, render_functions_module
from xlcostml.version import __version__

SOURCES = resources.files("xlcostml.hosts.excel")
# xlwings imports pandas if it can, for converters that the engine does not use. None makes that import fail.
SERVE_SCRIPT = (
    "import sys; sys.modules['pandas'] = None; import xlwings; del sys.modules['pandas']; "
    "xlwings.serve('$(CLSID)')"
)
# MS-OVBA 2.3.4.1: a writer gives version 0xFFFF and no performance cache, so Excel compiles the source.
EMPTY_VBA_PROJECT_STREAM = bytes.fromhex("cc61 ffff 00 0000")


def build_engine_command(python: PurePath) -> str:
    """Return the command that starts the engine from the directory of `python`.

    The DLL substitutes the class id. -I keeps the working directory and PYTHONPATH off the import path.
    """
    return f'".\\{python.name}" -I -c "{SERVE_SCRIPT}"'


def build_xlam(python: Path | None = None, dll_directory: Path | None = None) -> bytes:
    """Return an .xlam archive that starts `python` through the xlwings DLLs in `dll_directory`."""
    interpreter = PureWindowsPath(python or Path(sys.executable).with_name("pythonw.exe"))
    dll_path, xlwings_version = str(PureWindowsPath(dll_directory or sys.prefix)), metadata.version("xlwings")
    functions = list(FUNCTIONS.values())
    launch_settings = {
        "GetPythonDirectory": str(interpreter.parent),
        "GetEngineCommand": build_engine_command(interpreter),
        "GetDllDirectory": dll_path,
    }
    modules = {
        "CmlFunctions.bas": render_functions_module(functions),
        "CmlBuild.bas": render_build_module(functions, launch_settings),
    }
    for name in sorted(source.name for source in (SOURCES / "vba").iterdir()):
        modules[name] = _render_source(f"vba/{name}", xlwings=xlwings_version)

    parts = _build_package_parts(modules)
    generated_parts = {
        "customUI/customUI14.xml": _render_ribbon(),
        "docProps/core.xml": _render_source("parts/core.xml", version=__version__),
        # Read by the doctor command and by IT reviewers, not by the VBA.
        "docProps/custom.xml": _render_source(
            "parts/custom.xml",
            python=escape(str(interpreter)),
            dll_directory=escape(dll_path),
            xlwings=xlwings_version,
        ),
    }
    parts |= {name: text.encode() for name, text in generated_parts.items()}
    for name, closing_tag, addition in (
        ("[Content_Types].xml", b"</Types>", _render_source("parts/types.xml")),
        ("_rels/.rels", b"</Relationships>", _render_source("parts/relations.xml")),
        (
            "xl/workbook.xml",
            b"</extLst>",
            _render_source("parts/wizard.xml", functions=_render_argument_help(functions)),
        ),
    ):
        parts[name] = parts[name].replace(closing_tag, addition.strip().encode() + closing_tag)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, part in parts.items():
            # ZipInfo's fixed default timestamp makes builds reproducible.
            archive.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _render_source(source: str, **values: str) -> str:
    return Template(SOURCES.joinpath(source).read_text("ascii")).safe_substitute(values)


def _build_package_parts(modules: Mapping[str, str]) -> dict[str, bytes]:
    """Return the parts of an empty Excel add-in whose VBA project contains `modules`."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "xlcostml.xlam")
        with ExcelFile.create_new(path) as file:
            for file_name, source in modules.items():
                name, _, extension = file_name.partition(".")
                code = source.replace("\n", "\r\n")
                if name in file.module_names():
                    file.set_module(name, file.get_module(name) + code)
                else:
                    kind = VBAModuleKind.standard if extension == "bas" else VBAModuleKind.other
                    module = file.vba_project().add_module(name, code, kind=kind)
                    module.is_private = extension == "cls" or "\nOption Private Module" in source
            file.vba_project().delete_module("Module1")
            file.save()
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name) for name in archive.namelist()}
    storage = CFB.from_bytes(parts["xl/vbaProject.bin"])
    storage.write_stream_in_storage("VBA", "_VBA_PROJECT", EMPTY_VBA_PROJECT_STREAM)
    return parts | {"xl/vbaProject.bin": storage.to_bytes()}


def _render_ribbon() -> str:
    def render_buttons(command: str, labels: Mapping[str, str]) -> str:
        # A single ampersand would mark a shortcut key.
        return "".join(
            f'<button id="{command}_{index}" tag={quoteattr(key)} onAction="CmlRibbon.OnCostMlCommand" '
            f"label={quoteattr(label.replace('&', '&&'))}/>"
            for index, (key, label) in enumerate(labels.items())
        )

    methods = {key: f"{method.title} (CML_{key})" for key, method in FIT_METHODS.items()}
    return _render_source(
        "parts/ribbon.xml",
        methods=render_buttons("fit", methods),
        templates=render_buttons("template", get_template_titles()),
    )


def _render_argument_help(functions: Iterable[WorksheetFunction]) -> str:
    """Return the XML that Application.MacroOptions would store; a hidden add-in cannot call it."""
    return "".join(
        f'<x14:definedName name="{function.name}">'
        f'<x14:argumentDescriptions count="{len(function.arguments)}">'
        + "".join(
            f'<x14:argumentDescription index="{index}">{escape(argument.help)}</x14:argumentDescription>'
            for index, argument in enumerate(function.arguments)
        )
        + "</x14:argumentDescriptions></x14:definedName>"
        for function in functions
        if function.arguments
    )
