"""The formatting that changes what a command reads: hidden rows and columns, and number formats."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from xlcostml.tables.parsing.units import CURRENCY_PATTERN, normalize_unit
from xlcostml.workbooks.reading.cell_range import CellRange

DURATION = "duration"
# Quoted text, an escaped character, a currency tag, padding, and a color, condition or locale tag.
_NON_CODE_PATTERN = re.compile(r'"([^"]*)"|\\(.)|\[\$([^\]-]*)[^\]]*\]|[_*].|\[(?![hms]+\])[^\]]*\]')


@dataclass(frozen=True)
class SheetFormatting:
    """The formatting of some cells. Indexes are zero-based, relative to the first cell, and may exceed them.

    `number_formats` pairs a range with its en-US format code. A cell in no range has the General format.
    """

    hidden_rows: frozenset[int] = frozenset()
    hidden_columns: frozenset[int] = frozenset()
    number_formats: Sequence[tuple[CellRange, str]] = ()

    def transpose(self) -> "SheetFormatting":
        """Return the formatting of the transposed cells."""
        number_formats = [
            (CellRange(left, top, right, bottom), code)
            for (top, left, bottom, right), code in self.number_formats
        ]
        return SheetFormatting(self.hidden_columns, self.hidden_rows, number_formats)


NO_FORMATTING = SheetFormatting()


@lru_cache(maxsize=1024)
def parse_format_unit(format_code: str) -> str:
    """Return the unit that `format_code` displays, such as "£" or "kg", or DURATION, or "" for none."""
    # Separate the literal text from the codes with NUL, then keep the section for positive numbers.
    marked = _NON_CODE_PATTERN.sub(
        lambda match: "\0" + "".join(match.groups("")).replace(";", "") + "\0", format_code.lower()
    )
    parts = marked.partition(";")[0].replace("general", "0").split("\0")
    codes = "".join(parts[::2])
    if re.search(r"\[[hms]+\]|[hm]:|:[ms]|^\W*h+\W*m*\W*$", codes):
        return "" if re.search(r"[dy]|a/p|am/pm", codes) else DURATION
    if not re.search("[0#?]", codes):
        return ""
    literal = "".join(
        part if index % 2 else re.sub(r"e[-+]|[-+0#?.,()%/]", "", part) for index, part in enumerate(parts)
    )
    # A trailing comma scales the display only, so the K or M after it is not the value's unit.
    if re.search(r"[0#],+(?![0#,])", codes):
        literal = currency[0] if (currency := re.search(CURRENCY_PATTERN, literal)) else ""
    tagged_currency = re.search(r"\[\$([^\]-]+)", format_code)
    return normalize_unit(literal.strip("()+- ")) or (
        normalize_unit(tagged_currency[1]) or tagged_currency[1] if tagged_currency else ""
    )
