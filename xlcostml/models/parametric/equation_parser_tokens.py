"""The tokens of an equation's text, and errors that point at a character."""

import math
import re
from dataclasses import dataclass

from xlcostml.errors import InputError
from xlcostml.tables.names import format_quoted

NUMBER, NAME, END = "number", "name", "end"
_TOKEN_PATTERN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>[^\W\d]\w*)|\*\*|.", re.DOTALL
)
_SPACE_PATTERN = re.compile(r"\s*")
_OPERATOR_ALIASES = {"**": "^", "\u00d7": "*", "\u00b7": "*", "\u2212": "-", "\u2013": "-"}


@dataclass(frozen=True)
class Token:
    """`kind` is NUMBER, NAME, END or the operator itself. `level` is the category of `[Orbit=GEO]`."""

    kind: str
    text: str
    index: int
    level: str | None = None


class TokenReader:
    """Reads the tokens of `text` from `start_index`."""

    def __init__(self, text: str, start_index: int) -> None:
        self.text = text
        self._tokens: list[Token] = []
        self._next_token_index = 0
        self._scan_index = start_index

    def peek_token(self, offset: int = 0) -> Token:
        """Return the token `offset` after the next one. Scanning is lazy, so the first error is reported."""
        while len(self._tokens) <= self._next_token_index + offset:
            token, self._scan_index = scan_token(self.text, self._scan_index)
            self._tokens.append(token)
        return self._tokens[self._next_token_index + offset]

    def accept_token(self, *kinds: str) -> Token | None:
        """Consume and return the next token if its kind is one of `kinds`."""
        token = self.peek_token()
        self._next_token_index += token.kind in kinds
        return token if token.kind in kinds else None

    def require_token(self, kind: str, expected: str = "") -> Token:
        """Consume a token of `kind`, or raise an error that says what was `expected`."""
        if token := self.accept_token(kind):
            return token
        default = {NUMBER: "a number", NAME: "a driver", END: "the end"}.get(kind, f'"{kind}"')
        raise self.make_error(self.peek_token(), f"expected {expected or default}.")

    def require_sequence(self, *texts: str) -> None:
        """Consume one token for each of `texts`, which it must equal."""
        for text in texts:
            if (token := self.peek_token()).text != text:
                raise self.make_error(token, f"expected {format_quoted(text)}.")
            self.accept_token(token.kind)

    def read_sign(self) -> float:
        """Consume any sign, and return 1 or -1."""
        token = self.accept_token("+", "-")
        return -1.0 if token and token.kind == "-" else 1.0

    def read_number(self) -> float:
        """Consume a number, with any sign, and optionally in parentheses."""
        is_enclosed = self.accept_token("(")
        sign, token = self.read_sign(), self.require_token(NUMBER)
        if math.isinf(value := float(token.text)):
            raise self.make_error(token, "this number is too large. Use larger units.")
        if is_enclosed:
            self.require_token(")")
        return sign * value

    def make_error(self, token: Token, message: str) -> InputError:
        """Return the error `message`, located at `token`."""
        return make_syntax_error(self.text, token.index, message)


def make_syntax_error(text: str, index: int, message: str) -> InputError:
    """Return the error `message`, located at `index` of `text`."""
    excerpt = format_quoted(text[index : index + 20]) if text[index:].strip() else "the end"
    return InputError(f"In equation, at character {index + 1} ({excerpt}): {message}")


def scan_token(text: str, index: int) -> tuple[Token, int]:
    """Return the first token of `text` from `index`, and the index after it."""
    spaces = _SPACE_PATTERN.match(text, index)
    index = spaces.end() if spaces else index
    if not (match := _TOKEN_PATTERN.match(text, index)):
        return Token(END, "", index), index
    if match[0] == "[":
        return _scan_bracketed_name(text, index)
    token_text = _OPERATOR_ALIASES.get(match[0], match[0])
    return Token(match.lastgroup or token_text, token_text, index), match.end()


def _scan_bracketed_name(text: str, start_index: int) -> tuple[Token, int]:
    """Scan `[name]` or `[name=level]`. Brackets nest, and a backslash escapes the next character."""
    parts: list[list[str]] = [[]]
    depth, index = 1, start_index + 1
    while index < len(text):
        character = text[index]
        depth += (character == "[") - (character == "]")
        if not depth:
            name, *levels = ("".join(part).strip() for part in parts)
            if not name or "" in levels:
                raise make_syntax_error(text, start_index, "expected [driver] or [driver=category].")
            return Token(NAME, name, start_index, *levels), index + 1
        if character == "=" and len(parts) == 1:
            parts.append([])
        else:
            index += character == "\\"
            parts[-1].append(text[index : index + 1])
        index += 1
    raise make_syntax_error(text, start_index, 'this "[" is not closed. Add "]" after the name.')
