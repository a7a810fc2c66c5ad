"""The UNO add-in service: Calc calls it to evaluate CML_ functions and to get the wizard's help."""

from __future__ import annotations

from functools import partial
from typing import Any

import unohelper
from com.sun.star.lang import XServiceName
from com.sun.star.sheet import LocalizedName, XAddIn, XCompatibilityNames
from org.xlcostml import XFunctions

from .declarations import LAST_RESULT_FUNCTION, SERVICE_NAME, WRAPPER_FUNCTION, get_functions
from .function_calls import create_range_handle, evaluate_function, get_latest_result
from .reading import ENGLISH_LOCALE
from .values import to_calc


class AddInService(unohelper.Base, XFunctions, XAddIn, XServiceName, XCompatibilityNames):
    """Implements `XFunctions` with one method for each declared function."""

    def __init__(self, _: Any) -> None:
        self._locale = ENGLISH_LOCALE
        internal_functions: dict[str, Any] = {
            WRAPPER_FUNCTION: _wrap_reference,
            LAST_RESULT_FUNCTION: _repeat_result,
        }
        for name in get_functions():
            setattr(self, name, internal_functions.get(name) or partial(_call_function, name))

    def getServiceName(self) -> str:
        return SERVICE_NAME

    def setLocale(self, locale: Any) -> None:
        self._locale = locale

    def getLocale(self) -> Any:
        return self._locale

    # The XAddIn interface misspells this name.
    def getProgrammaticFuntionName(self, name: str) -> str:
        return name

    def getDisplayFunctionName(self, name: str) -> str:
        return name

    def getCompatibilityNames(self, name: str) -> tuple[Any, ...]:
        return (LocalizedName(ENGLISH_LOCALE, name),)

    def getFunctionDescription(self, name: str) -> str:
        return str(get_functions().get(name, {}).get("help", ""))

    def getDisplayArgumentName(self, name: str, index: int) -> str:
        return _get_argument_field(name, index, "name")

    def getArgumentDescription(self, name: str, index: int) -> str:
        return _get_argument_field(name, index, "help")

    def getProgrammaticCategoryName(self, _: str) -> str:
        return "Add-In"

    def getDisplayCategoryName(self, _: str) -> str:
        return "Add-In"


def _call_function(name: str, document: Any, *arguments: Any) -> Any:
    cells = to_calc(evaluate_function(document, name, arguments))
    # A model is returned as a scalar, because Calc cannot compare text in an add-in's array.
    return cells[0][0] if get_functions()[name]["returns_model"] else cells


def _repeat_result(document: Any) -> Any:
    return to_calc(get_latest_result(document))


def _wrap_reference(_: Any, cells: Any) -> str:
    return create_range_handle(cells)


def _get_argument_field(function: str, index: int, field: str) -> str:
    """Return `field` of argument `index` of `function`. Index 0 is the hidden document argument."""
    arguments = get_functions().get(function, {}).get("arguments", ())
    return str(arguments[index - 1][field]) if 0 < index <= len(arguments) else ""
