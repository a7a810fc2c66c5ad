"""Parses and edits the CML_ calls in formula text, in Calc's notation or that of an .xlsx file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Iterable

from .declarations import LAST_RESULT_FUNCTION, SERVICE_NAME, WRAPPER_FUNCTION, get_functions

QUOTED_NAME_PATTERN = r"'(?:[^']|'')*'"
STRING_PATTERN = r'"(?:[^"]|"")*"'
# A function name's prefix: Excel's link to its add-in, `_xludf.`, or this extension's service.
PREFIX_PATTERN = rf"{QUOTED_NAME_PATTERN}(?:!|#\$?)|\[\d+\]!|[\w.]+[!.]"
FUNCTION_NAME_PATTERN = r"cml_\w+|(?<=_xlfn\.)(?:anchorarray|single)"
TABLE_COLUMNS_PATTERN = r"\[(?:[^\[\]]|\[[^\]]*\])*\]"
TOKEN_PATTERN = re.compile(
    rf"{STRING_PATTERN}|(?<![\w.])({PREFIX_PATTERN})?({FUNCTION_NAME_PATTERN})\(|{QUOTED_NAME_PATTERN}|{TABLE_COLUMNS_PATTERN}|[(){{}};,]",
    re.IGNORECASE,
)
# Passed to CML_WHY instead of the error of a nested call. Saved .ods files contain this text.
ERROR_SENTINEL = "the CML_ error"
IFERROR_WRAPPER_PATTERN = re.compile(rf'IFERROR\((.*)[;,]"{ERROR_SENTINEL}"\)', re.DOTALL)
# Only text is >= "", and an error propagates.
INTERN_PREFIX, INTERN_SUFFIX = "IF(", f'>="";{LAST_RESULT_FUNCTION}()&"";{LAST_RESULT_FUNCTION}())'
INTERN_SUFFIX_PATTERN = re.compile(
    rf'>=""[;,][\w.]*{LAST_RESULT_FUNCTION}\(\)&""[;,][\w.]*{LAST_RESULT_FUNCTION}\(\)\)'
)


@dataclass(frozen=True)
class Span:
    """The offsets `start:end` in a formula, with their text or its replacement."""

    start: int
    end: int
    text: str


@dataclass(frozen=True)
class FunctionCall:
    """A parsed call. `head` spans the prefix to the opening parenthesis; `end` follows the closing one."""

    name: str
    head: Span
    arguments: tuple[Span, ...]
    end: int

    @property
    def is_declared(self) -> bool:
        """Whether the engine declares this function."""
        return self.name not in (WRAPPER_FUNCTION, LAST_RESULT_FUNCTION) and self.name in get_functions()

    @property
    def is_bound(self) -> bool:
        """Whether the name is qualified with this extension's service."""
        return self.head.text.upper().startswith(SERVICE_NAME.upper())


@lru_cache(maxsize=20_000)
def parse_calls(formula: str) -> tuple[FunctionCall, ...]:
    """Return the calls in `formula` of CML_ functions and of Excel's `#` and `@`, by start offset."""
    calls = []
    unclosed: list[tuple[re.Match[str], list[int]]] = []
    for token in TOKEN_PATTERN.finditer(formula):
        if token[2] or token[0] in ("(", "{"):
            unclosed.append((token, [token.end()]))
        elif unclosed and token[0] in (";", ","):
            unclosed[-1][1].append(token.end())
        elif unclosed and token[0] in (")", "}"):
            opening, starts = unclosed.pop()
            if opening[2]:
                ends = (*starts[1:], token.end())
                arguments = tuple(_strip_span(formula, start, end - 1) for start, end in zip(starts, ends))
                head = Span(opening.start(), opening.end(), opening[0])
                calls.append(FunctionCall(opening[2].upper(), head, arguments, token.end()))
    return tuple(sorted(calls, key=lambda call: call.head.start))


def parse_single_call(text: str) -> FunctionCall | None:
    """Return the call that spans all of `text`, or None."""
    return next((call for call in parse_calls(text) if (call.head.start, call.end) == (0, len(text))), None)


def find_outermost_calls(formula: str) -> list[FunctionCall]:
    """Return the calls of engine functions in `formula` that are not nested in another."""
    calls: list[FunctionCall] = []
    for call in parse_calls(formula):
        if call.is_declared and not (calls and call.head.start < calls[-1].end):
            calls.append(call)
    return calls


def unwrap_argument(argument: str) -> str:
    """Return `argument` without its enclosing wrapper call, if it has one."""
    call = parse_single_call(argument)
    return call.arguments[0].text if call and call.name == WRAPPER_FUNCTION else argument


def apply_edits(formula: str, edits: Iterable[Span]) -> str:
    """Return `formula` with each span in `edits` replaced by its text. Spans must not overlap."""
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end), reverse=True):
        formula = formula[: edit.start] + edit.text + formula[edit.end :]
    return formula


def build_wrap_edits(argument: Span) -> list[Span]:
    """Return edits that put `argument` in the wrapper, or in IFERROR if it is a call.

    Without IFERROR, Calc would propagate the nested call's error and skip the enclosing call.
    """
    before, after = (
        ("IFERROR(", f';"{ERROR_SENTINEL}")')
        if parse_single_call(argument.text)
        else (f"{WRAPPER_FUNCTION}(", ")")
    )
    return [Span(argument.start, argument.start, before), Span(argument.end, argument.end, after)]


def build_intern_edits(call: FunctionCall) -> list[Span]:
    """Return edits that intern the text in the result of `call`, so that Calc can compare it."""
    return [Span(call.head.start, call.head.start, INTERN_PREFIX), Span(call.end, call.end, INTERN_SUFFIX)]


def match_intern_suffix(formula: str, call: FunctionCall) -> re.Match[str] | None:
    """Return the match of the interning suffix after `call` in `formula`, or None."""
    return (
        INTERN_SUFFIX_PATTERN.match(formula, call.end)
        if formula.endswith(INTERN_PREFIX, 0, call.head.start)
        else None
    )


def strip_extension_syntax(formula: str) -> str:
    """Return `formula` without this extension's service prefixes and edits, as Excel expects it."""
    edits = []
    for call in parse_calls(formula):
        if call.name == WRAPPER_FUNCTION:
            edits += [Span(call.head.start, call.head.end, ""), Span(call.end - 1, call.end, "")]
        elif call.is_bound and call.name != LAST_RESULT_FUNCTION:
            edits.append(Span(call.head.start, call.head.end, f"{call.name}("))
        if suffix_match := match_intern_suffix(formula, call):
            edits += [
                Span(call.head.start - len(INTERN_PREFIX), call.head.start, ""),
                Span(*suffix_match.span(), ""),
            ]
        for argument in call.arguments:
            if iferror_match := IFERROR_WRAPPER_PATTERN.fullmatch(argument.text):
                edits.append(Span(argument.start, argument.start + iferror_match.start(1), ""))
                edits.append(Span(argument.start + iferror_match.end(1), argument.end, ""))
    return apply_edits(formula, edits)


def _strip_span(formula: str, start: int, end: int) -> Span:
    text = formula[start:end]
    start += len(text) - len(text.lstrip())
    return Span(start, start + len(text.strip()), text.strip())
