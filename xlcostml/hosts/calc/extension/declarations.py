"""Reads what the builder stored in the extension: the function declarations and the interpreter path."""

from __future__ import annotations

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

EXTENSION_DIRECTORY = Path(__file__).parent
DECLARATIONS_FILENAME = "declarations.json"
SERVICE_NAME = "org.xlcostml.AddIn"
# Internal functions: the wrapper passes a range by reference; the other returns the preceding call's result.
WRAPPER_FUNCTION, LAST_RESULT_FUNCTION = "CML_CELLS", "CML_RESULT"


@lru_cache(maxsize=None)
def _load_declarations() -> Any:
    return json.loads((EXTENSION_DIRECTORY / DECLARATIONS_FILENAME).read_bytes())


def get_engine_command() -> list[str]:
    """Return the command line that starts the engine process."""
    # -E and -P keep LibreOffice's Python settings and the working directory off the import path.
    return [_load_declarations()["python"], "-E", "-P", "-m", "xlcostml.hosts.calc.worker"]


def get_functions() -> dict[str, Any]:
    """Return `help`, `returns_model` and `arguments` by function name, internal functions included."""
    declared: dict[str, Any] = _load_declarations()["functions"]
    return declared


def get_command(name: str) -> dict[str, str]:
    """Return the `title`, `selection_mode` and `button_label` of the menu command `name`."""
    return dict(_load_declarations()["commands"][name])


def get_transfer_mode(function: str, argument_index: int) -> str:
    """Return the declared `transfer_mode` of argument `argument_index` of `function`."""
    arguments = get_functions()[function]["arguments"]
    return str(arguments[argument_index]["transfer_mode"]) if argument_index < len(arguments) else "values"
