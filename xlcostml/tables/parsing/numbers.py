"""Parse numbers stored as text: `$2,100`, `(350)`, `15%`, `1.234,5`, `721.9 kg`."""

import math
import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from xlcostml.errors import InputError
from xlcostml.tables.names import format_quoted
from xlcostml.tables.parsing.units import CURRENCY_PATTERN, normalize_unit

FISCAL_YEAR = "FY"
# Budgets look decades ahead, so FY00 to FY58 are 2000 to 2058.
FISCAL_YEAR_PIVOT = 59
_MAX_TEXT_LENGTH = 80
_DASHES = str.maketrans("\u2212\u2013\u2012\u2010\u2019", "----'")
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<currency>(?:{CURRENCY_PATTERN})?) ?(?P<inner_sign>[-+]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,']| (?=[0-9]))*)(?P<exponent>(?:e[-+]?[0-9]{1,3}(?![0-9]))?)"
    r"(?P<last_sign>-$)? ?(?P<unit>.*)",
    re.IGNORECASE,
)
_BRACKETED = re.compile(r"([^\d(+-]*)\( ?([^()+-]*\d[^()]*)\)([^\d()]*)")
_FISCAL = re.compile(r"[fc]y ?'?((?:19|20)?[0-9]{2})", re.IGNORECASE)
# Groups of three, or India's groups of two before the last.
_DIGITS = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}([{other} '])(?:[0-9]{{3}}\2|(?<=,)[0-9]{{2}},)*[0-9]{{3}})"
        rf"(?:[{mark}]([0-9]*))?"
    )
    for mark, other in (".,", ",.")
}


class ParsedNumber(NamedTuple):
    """The value with a decimal point and with a decimal comma; None where that mark is invalid."""

    point_value: float | None
    comma_value: float | None
    unit: str = ""
    is_unit_known: bool = True

    @property
    def is_ambiguous(self) -> bool:
        """Whether both decimal marks are valid and give different values."""
        return None not in (self.point_value, self.comma_value) and self.point_value != self.comma_value

    @property
    def implied_decimal_mark(self) -> str:
        """The only valid decimal mark, or "" if both are valid."""
        return "." if self.comma_value is None else "," if self.point_value is None else ""

    def get_value(self, decimal_mark: str = ".") -> float:
        """Return the value. `decimal_mark` matters only for an ambiguous number."""
        preferred, fallback = (
            (self.comma_value, self.point_value)
            if decimal_mark == ","
            else (self.point_value, self.comma_value)
        )
        return preferred if preferred is not None else fallback or 0.0


def expand_two_digit_year(year: int, pivot: int = 30) -> int:
    """Expand a two-digit `year` to 20xx below `pivot`, else to 19xx. The default is Excel's."""
    return year if year > 99 else year + (2000 if year < pivot else 1900)


@lru_cache(maxsize=4096)
def parse_number_text(text: str) -> ParsedNumber | None:
    """Parse `text` as a number with an optional currency or unit, or return None."""
    if len(text) > _MAX_TEXT_LENGTH:
        return None
    if not text.isascii():
        # A superscript is a footnote or an exponent. NFKC would append it to the number.
        if re.search("[0-9 ][\u00b2\u00b3\u00b9\u00bc-\u00be\u2070-\u2089\u2150-\u215f\u2460-\u24ff]", text):
            return None
        text = unicodedata.normalize("NFKC", text).translate(_DASHES)
    text = " ".join(text.split()).removeprefix("'")
    if fiscal := _FISCAL.fullmatch(text):
        year = float(expand_two_digit_year(int(fiscal[1]), FISCAL_YEAR_PIVOT))
        return ParsedNumber(year, year, FISCAL_YEAR)
    if bracketed := _BRACKETED.fullmatch(text):
        text = "-" + "".join(bracketed.groups()).strip()
    parts = _NUMBER.fullmatch(text)
    if not parts:
        return None
    sign = parts["sign"] + parts["inner_sign"] + (parts["last_sign"] or "")
    unit = normalize_unit(parts["currency"] + parts["unit"]) or normalize_unit(
        parts["unit"] + parts["currency"]
    )
    if (
        unit is None
        and parts["currency"]
        and normalize_unit(parts["currency"]) == normalize_unit(parts["unit"])
    ):
        unit = normalize_unit(parts["unit"])
    if not parts["currency"] and not parts["unit"]:
        unit = ""
    elif not parts["currency"] and parts["unit"] in ("M", "B"):
        unit = "million" if parts["unit"] == "M" else "billion"
    # 3D, 5G and 2S are codes, not days, grams and seconds.
    if not parts["currency"] and re.search("[0-9][DGHLST]$", text):
        return None
    is_spaced_word = parts["unit"].replace("-", "").isalpha() and text.endswith(f" {parts['unit']}")
    if len(sign) > 1 or (unit is None and (parts["currency"] or not is_spaced_word)):
        return None
    exponent = int(parts["exponent"][1:] or 0) - (2 if unit == "%" else 0)
    point, comma = (_parse_digits(sign, parts["digits"], decimal_mark, exponent) for decimal_mark in ".,")
    if parts["exponent"] and point is not None and comma is not None:
        # Scientific notation has no thousands separators.
        point, comma = (
            (point, None) if "." in parts["digits"] else (None, comma) if point != comma else (point, comma)
        )
    if point is None and comma is None:
        return None
    if unit is None:
        return ParsedNumber(point, comma, parts["unit"].casefold().removesuffix("s"), is_unit_known=False)
    return ParsedNumber(point, comma, unit)


def _parse_digits(sign: str, digits: str, decimal_mark: str, exponent: int) -> float | None:
    parts = _DIGITS[decimal_mark].fullmatch(digits)
    if not parts:
        return None
    integer_part = parts[1].replace(parts[2], "").replace(",", "") if parts[2] else parts[1]
    value = float(f"{sign}0{integer_part}.{parts[3] or 0}e{exponent}")
    return value if math.isfinite(value) else None


def describe_ambiguity(text: str, number: ParsedNumber) -> str:
    """Return a clause that gives both values of the ambiguous `number` parsed from `text`."""
    point_value, comma_value = number.get_value("."), number.get_value(",")
    return f"{format_quoted(text)} is ambiguous: it could be {point_value:.15g} or {comma_value:.15g}"


def parse_number(text: str) -> float | None:
    """Parse `text` as a unitless number or a percentage, or return None. Raise if it is ambiguous."""
    number = parse_number_text(text)
    if number is None or number.unit not in ("", "%"):
        return None
    if number.is_ambiguous and "," in unicodedata.normalize("NFKC", text):
        raise InputError(f"{describe_ambiguity(text, number)}. Type the one that you mean.")
    return number.get_value()
