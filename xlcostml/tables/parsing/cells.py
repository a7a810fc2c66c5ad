"""Classify a cell and convert it to a plain Python value."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache
from itertools import filterfalse
from numbers import Real
from typing import Any

import numpy as np

from xlcostml.errors import CellError
from xlcostml.tables.names import normalize_text
from xlcostml.tables.parsing.dates import date_to_serial, parse_date_text
from xlcostml.tables.parsing.numbers import parse_number_text
from xlcostml.tables.parsing.units import CURRENCY_PATTERN
from xlcostml.tables.types import Cell

# Cell kinds are small integers, so that a column stores them as bytes, which are fast to count and search.
BLANK, NUMBER, DATE, TEXT_NUMBER, TEXT_DATE, BOOLEAN, WORD, PLACEHOLDER, ERROR = range(9)
NUMERIC_KINDS = (NUMBER, DATE, TEXT_NUMBER, TEXT_DATE)

# Squares of anything larger overflow in a fit.
MAX_MAGNITUDE = 1e100
EXCEL_ERROR_NUMBERS = {
    "#NULL!": 2000, "#DIV/0!": 2007, "#VALUE!": 2015, "#REF!": 2023, "#NAME?": 2029, "#NUM!": 2036,
    "#N/A": 2042, "#GETTING_DATA": 2043, "#SPILL!": 2045, "#CONNECT!": 2046, "#BLOCKED!": 2047,
    "#UNKNOWN!": 2048, "#FIELD!": 2049, "#CALC!": 2050, "#BUSY!": 2051,
}  # fmt: skip
# COM passes an error cell as the signed HRESULT 0x800A0000 plus Excel's error number.
COM_ERROR_BASE = 0x800A0000 - 2**32
COM_ERROR_CODES: dict[float, str] = {
    COM_ERROR_BASE + number: code for code, number in EXCEL_ERROR_NUMBERS.items()
}
_ERROR_CODES_BY_TEXT = {code: code for code in EXCEL_ERROR_NUMBERS} | {
    **dict.fromkeys(("#NV", "#N/D", "#N/B"), "#N/A"),
    **dict.fromkeys(("#WERT!", "#VALEUR!", "#¡VALOR!", "#VALOR!", "#VALORE!", "#WAARDE!"), "#VALUE!"),
    **dict.fromkeys(("#BEZUG!", "#¡REF!"), "#REF!"),
    **dict.fromkeys(("#ZAHL!", "#NOMBRE!", "#¡NUM!"), "#NUM!"),
    "#¡DIV/0!": "#DIV/0!",
}
_PLACEHOLDER_PATTERN = re.compile(
    r"\?+|\"|ditto|[$€£]? ?[-\u2010-\u2015\u2212]+|\.+|n[/.]?[ad]\.?|tb[acdr]|nan|null|<na>|\(blank\)"
)
_INVISIBLE_CHARACTERS = re.compile("[\x00-\x08\x0e-\x1f\x7f\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]")
# Trimmed ASCII text without digits, longer than any placeholder, can only be a word.
_PLAIN_PHRASE = re.compile(r"[A-Za-z][ -/:-~]{7,}+(?<! )")
# Prefilters that reject most names and codes before the full patterns run.
_NUMBER_PREFILTER = re.compile(rf"\W{{0,4}}(?:{CURRENCY_PATTERN}|[fc]y)?\W{{0,4}}\d")
_DATE_PREFILTER = re.compile(r"\d|q\d|(?:[adefjmnostw][^\W\d]{2,9})\W.*\d\d")

ParsedCell = tuple[int, Cell, float]


def parse_cell(cell: object) -> ParsedCell:
    """Return the kind of `cell`, its plain Python value, and its number (NaN unless stored as one)."""
    if cell is None:
        return BLANK, None, math.nan
    if isinstance(cell, str):
        return _parse_text_cell_cached(cell) if len(cell) <= 100 else _parse_text_cell(cell)
    if isinstance(cell, bool | np.bool_):
        return BOOLEAN, bool(cell), math.nan
    if isinstance(cell, CellError):
        return ERROR, cell, math.nan
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return parse_cell(cell.astype(f"{cell.dtype.kind}8[us]").item())
    if isinstance(cell, Real | Decimal):
        return _parse_numeric_cell(cell)
    if isinstance(cell, date):
        # pandas.NaT is a date instance that is unequal to itself.
        return (DATE, cell, date_to_serial(cell)) if cell == cell else parse_cell(None)
    if isinstance(cell, time):
        cell = timedelta(hours=cell.hour, minutes=cell.minute, seconds=cell.second)
    return parse_cell(cell / timedelta(days=1) if isinstance(cell, timedelta) else str(cell))


def parse_distinct_cells(cells: Iterable[Any]) -> dict[Any, ParsedCell]:
    """Parse each distinct text, Boolean or None of `cells`, except phrases that are an unchanged WORD."""
    distinct = set(cells)
    others = distinct & {None, True, False}
    return {
        cell: parse_cell(cell) for cell in (*others, *filterfalse(_PLAIN_PHRASE.fullmatch, distinct - others))
    }


def _parse_numeric_cell(cell: Real | Decimal) -> ParsedCell:
    try:
        number = float(cell)
    except (OverflowError, ValueError):
        number = math.inf
    if math.isnan(number):
        return BLANK, None, number
    if abs(number) > MAX_MAGNITUDE:
        return ERROR, CellError("#NUM!", "The number is infinite or too large to fit."), math.nan
    if number in COM_ERROR_CODES:
        return ERROR, CellError(COM_ERROR_CODES[number]), math.nan
    return NUMBER, number, number


def _parse_text_cell(text: str) -> ParsedCell:
    text = unicodedata.normalize(
        "NFC", text if text.isprintable() else _INVISIBLE_CHARACTERS.sub("", text)
    ).strip()
    if not text:
        return BLANK, None, math.nan
    lower = text.lower()
    if text[0] == "#" and text.upper() in _ERROR_CODES_BY_TEXT:
        return ERROR, CellError(_ERROR_CODES_BY_TEXT[text.upper()]), math.nan
    if lower.startswith(("####", "err:5")):
        return ERROR, CellError("#VALUE!", f"It was saved as {text[:10]}."), math.nan
    if lower in ("true", "false"):
        return BOOLEAN, lower == "true", math.nan
    if _PLACEHOLDER_PATTERN.fullmatch(lower):
        return PLACEHOLDER, text, math.nan
    if _NUMBER_PREFILTER.match(lower) and (number := parse_number_text(text)) and number.is_unit_known:
        is_error_value = abs(number.get_value()) > MAX_MAGNITUDE or number.get_value() in COM_ERROR_CODES
        return parse_cell(number.get_value()) if is_error_value else (TEXT_NUMBER, text, math.nan)
    return TEXT_DATE if _DATE_PREFILTER.match(lower) and parse_date_text(text) else WORD, text, math.nan


_parse_text_cell_cached = lru_cache(maxsize=16384)(_parse_text_cell)


def format_cell_text(cell: Cell) -> str:
    """Format `cell` as a single-line name or category label: 2019.0 becomes "2019"."""
    if isinstance(cell, str):
        return " ".join(cell.split())
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float | int):
        return f"{cell + 0.0:.15g}"
    if isinstance(cell, date):
        return cell.isoformat().removesuffix("T00:00:00")
    return "" if cell is None else cell.code


def parse_boolean(cell: Cell) -> bool | None:
    """Return True or False if `cell` is a word for yes or no, and None otherwise."""
    return _BOOLEAN_WORDS.get(normalize_text(format_cell_text(cell)).rstrip("."))


_BOOLEAN_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "ja", "oui", "si", "wahr", "vrai"), True),
    **dict.fromkeys(
        (
            "false",
            "f",
            "no",
            "n",
            "off",
            "0",
            "nein",
            "non",
            "falsch",
            "faux",
            "falso",
            "nee",
            "nej",
            "nao",
            "nie",
        ),
        False,
    ),
}
