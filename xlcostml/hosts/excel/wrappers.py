"""Generates VBA modules: a wrapper for each declared function, and the build's settings."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from xlcostml.functions.declaration import Argument, WorksheetFunction
from xlcostml.tables.limits import MAX_CELLS

MAX_WIZARD_TEXT_LENGTH = 255
MAX_LINE_LENGTH = 1_023
# VBA keywords that are plausible argument names. pyvbaanalysis reports the others.
RESERVED_WORD_PATTERN = re.compile(
    "array|case|circle|close|date|each|end|input|len|like|loop|next|on|open|option|print|return|scale|select|"
    "set|shared|single|static|stop|string|tab|to|type|write",
    re.IGNORECASE,
)


def render_functions_module(functions: Iterable[WorksheetFunction]) -> str:
    """Return the source of CmlFunctions.bas, with a wrapper for each of `functions`."""
    lines = ['Attribute VB_Name = "CmlFunctions"', "' Generated from the declarations.", "Option Explicit"]
    for function in functions:
        _require_within_limits(function)
        lines += ["", *_render_wrapper(function)]
    return _join_module_lines(lines)


def render_build_module(functions: Sequence[WorksheetFunction], launch_settings: Mapping[str, str]) -> str:
    """Return the source of CmlBuild.bas: getters for `launch_settings` and the names of `functions`."""
    getter_values = {
        **launch_settings,
        "GetFunctionNames": f" {' '.join(function.name for function in functions)} ",
        "GetModelFunctionNames": f" {' '.join(f.name for f in functions if f.returns_model)} ",
    }
    lines = ['Attribute VB_Name = "CmlBuild"', "' Generated for this installation.", "Option Explicit"]
    lines += ["Option Private Module", "", f"Public Const MAX_CELLS As Long = {MAX_CELLS}"]
    for name, text in getter_values.items():
        lines += ["", f"Public Function {name}() As String", "    Dim result As String"]
        lines += [f"    result = result & {expression}" for expression in _encode_string_expressions(text)]
        lines += [f"    {name} = result", "End Function"]
    return _join_module_lines(lines)


def _render_wrapper(function: WorksheetFunction) -> Iterator[str]:
    name, arguments = function.name, function.arguments
    # All are optional in VBA: for a missing argument, Excel would return #VALUE! without a reason.
    parameters = ", ".join(f"Optional {argument.name} As Variant" for argument in arguments)
    yield f"Public Function {name}({parameters}) As Variant"
    yield f"Attribute {name}.VB_Description = {_quote_string(function.help)}"
    if function.is_slow:
        yield f"    If TryDeferCalculation() Then {name} = CVErr(xlErrNA): Exit Function"
    if any(argument.transfer_mode == "failure" for argument in arguments):
        yield f'    {name} = GetErrorReason("{name}", {", ".join(argument.name for argument in arguments)})'
    else:
        packed = f"Array({', '.join(map(_render_pack_call, arguments))})" if arguments else "Empty"
        yield f'    {name} = CallFunction("{name}", {packed})'
    yield "End Function"


def _render_pack_call(argument: Argument) -> str:
    return f"{'PackAddresses' if argument.transfer_mode == 'addresses' else 'PackArgument'}({argument.name})"


def _require_within_limits(function: WorksheetFunction) -> None:
    names = [argument.name for argument in function.arguments]
    for text in (function.help, ",".join(names), *(argument.help for argument in function.arguments)):
        if len(text) > MAX_WIZARD_TEXT_LENGTH:
            raise ValueError(
                f"{function.name}: wizard text exceeds {MAX_WIZARD_TEXT_LENGTH} characters: {text}"
            )
    for name in names:
        if RESERVED_WORD_PATTERN.fullmatch(name) or not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name):
            raise ValueError(f"{function.name}: {name!r} is not a valid VBA argument name.")


def _join_module_lines(lines: Sequence[str]) -> str:
    for line in lines:
        if len(line) > MAX_LINE_LENGTH or not line.isascii():
            raise ValueError(f"A VBA line must be ASCII and at most {MAX_LINE_LENGTH:,} characters: {line}")
    return "\n".join(lines) + "\n"


def _quote_string(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _encode_string_expressions(text: str) -> Iterator[str]:
    """Yield VBA expressions that concatenate to `text`. VBA source is ANSI, so non-ASCII uses ChrW."""
    for ascii_text, other_character in re.findall("([ -~]{1,200})|(.)", text, re.DOTALL):
        units = memoryview(other_character.encode("utf-16-le", "surrogatepass")).cast("H")
        yield _quote_string(ascii_text) if ascii_text else " & ".join(f"ChrW({unit})" for unit in units)
