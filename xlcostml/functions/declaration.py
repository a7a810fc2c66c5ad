"""Declaration of worksheet functions, once each, on the Python functions that compute them.

The VBA wrappers, Calc's interface, wizard help, CML_HELP and the reference page are generated from these
declarations.
"""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from xlcostml.fitting.options import Option
from xlcostml.functions.formulas import Call, Operand
from xlcostml.tables.types import Value

ComputeT = TypeVar("ComputeT", bound=Callable[..., Value])


@dataclass(frozen=True)
class Argument:
    """One argument of a worksheet function."""

    name: str
    help: str
    optional: bool = False
    # What a host sends for a reference. "values": its cells. "failure": the error and reason recorded for
    # that cell. "addresses": its address as text, unless its cells themselves hold addresses.
    transfer_mode: Literal["values", "failure", "addresses"] = "values"


@dataclass(frozen=True)
class WorksheetFunction:
    """A worksheet function's name, help, arguments, options and implementation."""

    name: str
    help: str
    arguments: tuple[Argument, ...]
    compute: Callable[..., Value]
    group: str
    # A worked example on the ranges in `examples`.
    example: Call
    returns_model: bool
    options: Mapping[str, Option]
    # Whether the arguments are columns of one table, so that a host must pad whole-column references equally.
    aligns_ranges: bool = False
    # Whether a call can take seconds, so that a host must not run it for a function wizard's preview.
    is_slow: bool = False

    @property
    def signature(self) -> str:
        """The name and arguments, with optional arguments in brackets."""
        names = (f"[{argument.name}]" if argument.optional else argument.name for argument in self.arguments)
        return f"{self.name}({', '.join(names)})"


DATA = Argument("data", "Past programs: one range, with or without a header row.")
MODEL = Argument("model", "A cell that holds a model, from CML_FIT or any CML_..._FIT.")
X = Argument("x", "The drivers of each case: matched by name under a header row, otherwise by position.")
OPTIONAL_X = replace(X, optional=True)
METHOD = Argument("method", 'A method\'s name, such as "RIDGE". CML_HELP() lists them.')
OPTIONS = Argument("options", 'A range of names and values, or text such as "form=power; cost=Price".', True)

FUNCTION_REGISTRY: dict[str, WorksheetFunction] = {}


def declare_function(
    name: str,
    *arguments: Argument,
    group: str,
    example: tuple[Operand, ...],
    help: str = "",
    returns_model: bool = False,
    options: Mapping[str, Option] | None = None,
    aligns_ranges: bool = False,
    is_slow: bool = False,
) -> Callable[[ComputeT], ComputeT]:
    """Return a decorator that registers the worksheet function `name` with `arguments`.

    `group` is its section of the reference page, and `example` holds the operands of its worked example.
    `help` defaults to the decorated function's docstring, so that docstring is written for spreadsheet users.
    """

    def register_function(compute: ComputeT) -> ComputeT:
        text = help or " ".join((inspect.getdoc(compute) or "").split())
        FUNCTION_REGISTRY[name] = WorksheetFunction(
            name,
            text,
            arguments,
            compute,
            group,
            Call(name, *example),
            returns_model,
            options or {},
            aligns_ranges,
            is_slow,
        )
        return compute

    return register_function
