"""Parse the formulas that the command line recomputes: constants, references, `&` and calls."""

import re

from xlcostml.errors import InputError
from xlcostml.functions.formulas import Call, Operand, Reference
from xlcostml.tables.names import format_quoted

CONCATENATE = "&"
MAX_NESTING_DEPTH = 64
_QUOTED_NAME = r"'(?:[^']|'')*'"
_TOKEN_PATTERN = re.compile(
    r'\s*(?:"(?P<text>(?:[^"]|"")*)"'
    r"|(?P<number>-?\d+(?:\.\d*)?(?:E[-+]?\d+)?(?![\w:!])%?)"
    # A function may follow the path of the add-in, or a prefix such as _xlfn.
    rf"|(?:(?:{_QUOTED_NAME}|\[\d+\]|[\w.]+)!)?(?:[\w.]+\.)?(?P<function>\w+)\("
    rf"|(?P<reference>(?:(?:{_QUOTED_NAME}|[\w.]+)!)?[\w.$:]+)"
    r"|(?P<symbol>[{}(),;&])|(?P<end>$))",
    re.IGNORECASE,
)


def parse_formula(formula: str) -> Operand:
    """Return the syntax tree of `formula`, in the notation of an .xlsx file. References have no value."""
    parser = _Parser(formula)
    operand = parser.parse_expression()
    parser.require_token("end")
    return operand


def parse_first_call(formula: str, function_name: str) -> Call:
    """Return the first call of `function_name` in `formula`, whatever surrounds it."""
    call = _Parser(formula[formula.upper().index(f"{function_name}(") :]).parse_operand()
    assert isinstance(call, Call)
    return call


class _Parser:
    def __init__(self, formula: str) -> None:
        self._formula, self._offset, self._depth = formula, 0, 0

    def parse_expression(self) -> Operand:
        operands = [self.parse_operand()]
        while self._accept_symbol(CONCATENATE):
            operands.append(self.parse_operand())
        return operands[0] if len(operands) == 1 else Call(CONCATENATE, *operands)

    def parse_operand(self) -> Operand:
        token = _TOKEN_PATTERN.match(self._formula, self._offset)
        if token and token["symbol"] in (",", ")"):
            return None
        if self._accept_symbol("{"):
            rows = [self._parse_list()]
            while self._accept_symbol(";"):
                rows.append(self._parse_list())
            self._require_symbol("}")
            return [list(map(self._require_constant, row)) for row in rows]
        token = self.require_token("text", "number", "function", "reference")
        if token["text"] is not None:
            return token["text"].replace('""', '"')
        if number := token["number"]:
            return float(number[:-1]) / 100 if number.endswith("%") else float(number)
        if reference := token["reference"]:
            return {"TRUE": True, "FALSE": False}.get(reference.upper(), Reference(reference, None))
        operands = self._parse_list()
        self._require_symbol(")")
        return Call(token["function"].upper(), *([] if operands == [None] else operands))

    def require_token(self, *kinds: str) -> re.Match[str]:
        token = _TOKEN_PATTERN.match(self._formula, self._offset)
        if token is None or token.lastgroup not in kinds:
            raise self._make_error()
        self._offset = token.end()
        return token

    def _parse_list(self) -> list[Operand]:
        self._depth += 1
        if self._depth > MAX_NESTING_DEPTH:
            raise self._make_error()
        operands = [self.parse_expression()]
        while self._accept_symbol(","):
            operands.append(self.parse_expression())
        self._depth -= 1
        return operands

    def _require_constant(self, operand: Operand) -> float | str:
        if not isinstance(operand, int | float | str):
            raise self._make_error()
        return operand

    def _accept_symbol(self, symbol: str) -> bool:
        token = _TOKEN_PATTERN.match(self._formula, self._offset)
        if token is None or token["symbol"] != symbol:
            return False
        self._offset = token.end()
        return True

    def _require_symbol(self, symbol: str) -> None:
        if not self._accept_symbol(symbol):
            raise self._make_error()

    def _make_error(self) -> InputError:
        return InputError(f"only a spreadsheet can calculate {format_quoted(self._formula[self._offset :])}")
