"""A syntax tree for CML_ formulas, from which both the formula text and its result are derived."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from xlcostml.tables.types import Value


@dataclass(frozen=True, eq=False)
class Reference:
    """A cell address or a defined name, with the value that it refers to."""

    address: str
    value: Any


Operand: TypeAlias = "Value | Reference | Call"


class Call:
    """A call of the worksheet function `name` on `operands`."""

    def __init__(self, name: str, *operands: Operand) -> None:
        self.name = name
        self.operands = operands

    @property
    def formula(self) -> str:
        """The formula text, with its leading equals sign."""
        return f"={format_operand(self)}"


def format_operand(operand: Operand) -> str:
    """Return `operand` in formula syntax. A string is always quoted and escaped."""
    if isinstance(operand, Call):
        return f"{operand.name}({','.join(map(format_operand, operand.operands)).rstrip(',')})"
    if isinstance(operand, Reference):
        return operand.address
    if isinstance(operand, str):
        # A string literal in a formula is limited to 255 characters.
        chunks = (operand[start : start + 255] for start in range(0, len(operand) or 1, 255))
        return "&".join('"' + chunk.replace('"', '""') + '"' for chunk in chunks)
    if isinstance(operand, Sequence):
        return "{" + ";".join(",".join(map(format_operand, row)) for row in operand) + "}"
    if isinstance(operand, float):
        return repr(float(operand)).upper().removesuffix(".0")
    return "" if operand is None else str(operand).upper()
