"""Worksheet functions for help, error reasons and the version."""

from collections import deque

from xlcostml.errors import CellError
from xlcostml.fitting.options import METHOD_OPTIONS, TABLE_OPTIONS, VALIDATION_OPTIONS, Option
from xlcostml.fitting.specs import get_method_defaults
from xlcostml.fitting.summary import format_setting_value
from xlcostml.fitting.values import as_rows, as_text, is_omitted
from xlcostml.functions.declaration import FUNCTION_REGISTRY, Argument, WorksheetFunction, declare_function
from xlcostml.functions.examples import CASE_RANGE, HISTORY_RANGE
from xlcostml.functions.formulas import Call
from xlcostml.models.registry import LOT_METHODS, METHODS
from xlcostml.tables.names import find_name_index, normalize_name
from xlcostml.tables.types import Cell, Value
from xlcostml.version import __version__

GROUP = "Help"
RECENT_ERRORS: deque[tuple[str, CellError]] = deque(maxlen=10)


def record_error(function: str, error: CellError) -> None:
    """Add `error` to the recent errors. A propagated error is listed once, under its first `function`."""
    if not RECENT_ERRORS or RECENT_ERRORS[0][1] != error:
        RECENT_ERRORS.appendleft((function, error.copy()))


@declare_function(
    "CML_WHY",
    Argument(
        "cell",
        "A cell that shows an error. If omitted, recent errors are listed.",
        True,
        transfer_mode="failure",
    ),
    group=GROUP,
    example=(Call("CML_KNN", HISTORY_RANGE, 40, CASE_RANGE),),
)
def explain_error(cell: Value) -> Value:
    """Why a cell shows an error, and what to do about it."""
    if cell is None:
        rows = [(function, error.code, error.reason) for function, error in RECENT_ERRORS]
        return [("Function", "Error", "Reason"), *rows] if rows else "No CML_ formula has failed."
    cells = [cell] if isinstance(cell, CellError) else (item for row in as_rows(cell, "cell") for item in row)
    error = next((item for item in cells if isinstance(item, CellError)), None)
    if error is None:
        return "That cell shows no error."
    # An error propagated by a native formula has no reason, so use the latest error with that code.
    latest = (
        f"The latest {error.code} came from {name}: {recorded.reason}"
        for name, recorded in RECENT_ERRORS
        if recorded.code == error.code
    )
    return error.reason or next(latest, f"That {error.code} did not come from a CML_ formula.")


@declare_function(
    "CML_HELP",
    Argument("name", 'A function or a method, such as "KNN". If omitted, every function is listed.', True),
    group=GROUP,
    example=("KNN",),
)
def show_help(name: Value) -> Value:
    """The functions, or one function's arguments and options with their defaults."""
    if is_omitted(name):
        return [
            ("Function", "What it does"),
            *((function.signature, function.help) for function in FUNCTION_REGISTRY.values()),
        ]
    query = as_text(name, "name").lstrip("=")
    names = list(FUNCTION_REGISTRY)
    full_name = query if normalize_name(query).startswith("cml") else f"CML_{query}"
    function = FUNCTION_REGISTRY[names[find_name_index(full_name, names, "function")]]
    return [
        ("Item", "Meaning", "Default"),
        (function.signature, function.help, ""),
        *((argument.name, argument.help, "") for argument in function.arguments),
        *((f"{name}=", text, default) for name, text, default in describe_options(function)),
    ]


def get_method_key(function: WorksheetFunction) -> str | None:
    """Return the key of the method if `function` is its CML_<key> or CML_<key>_FIT, and otherwise None."""
    key = function.name.removeprefix("CML_").removesuffix("_FIT")
    return key if key in METHODS | LOT_METHODS else None


def describe_options(function: WorksheetFunction) -> list[tuple[str, str, Cell]]:
    """Return the name, help and default of each option of `function`."""
    if key := get_method_key(function):
        options = {
            name: option for name, option in METHOD_OPTIONS.items() if name in get_method_defaults(key)
        }
        return [
            (name, option.help, _describe_method_default(key, name, option))
            for name, option in (options | TABLE_OPTIONS | VALIDATION_OPTIONS).items()
        ]
    takes_any_method = function.options.keys() >= METHOD_OPTIONS.keys()
    return [
        (
            name,
            option.help,
            "the method's own" if takes_any_method and option is METHOD_OPTIONS.get(name) else option.default,
        )
        for name, option in function.options.items()
    ]


def _describe_method_default(key: str, name: str, option: Option) -> Cell:
    """Return the default of the option `name` for the method `key`, as a number or as help text."""
    if key in option.default_by_method:
        return option.default_by_method[key]
    value = get_method_defaults(key).get(name) if name in METHOD_OPTIONS else None
    return option.default if value is None else format_setting_value(value)


@declare_function("CML_VERSION", group=GROUP, example=())
def get_version() -> Value:
    """The version of the add-in."""
    return __version__
