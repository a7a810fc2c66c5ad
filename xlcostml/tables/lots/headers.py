"""Classify the headers of a table of lots."""

import re
from collections.abc import Sequence
from enum import StrEnum
from functools import lru_cache

from xlcostml.errors import InputError
from xlcostml.tables.detection.header_keywords import (
    NUMBERING_WORDS,
    is_calendar_header,
    make_word_set,
    tokenize_header,
)
from xlcostml.tables.names import format_quoted, format_quoted_list

TOTAL, AVERAGE = BASES = ("total", "average")


_ITEM = make_word_set(
    "unit unite unidad einheit aircraft airframe ship hull boat vehicle satellite spacecraft missile "
    "engine article item tail"
)
_ITEMS = frozenset(f"{word}s" for word in _ITEM) | {"pieces", "unidades", "einheiten"}
_SERIAL = make_word_set("serial sn sequence seq baunummer seriennummer 号機")
_LOT = make_word_set("lot batch block lrip los lote lotto tranche ロット")
_FIRST = make_word_set(
    "first start starting from begin beginning 1 st von erste premiere premier desde primera"
)
_LAST = make_word_set("last end ending to through thru final bis letzte derniere dernier hasta ultima")
_QUANTITY = make_word_set(
    "quantity quantities qty qnty size count buy menge stuckzahl anzahl losgrosse quantite cantidad quantita "
    "数量 台数 機数"
)
_CUMULATIVE = make_word_set(
    "cum cumul cumulative running kumuliert kumulierte cumule cumulee acumulado acumulada"
)
_FILLERS = make_word_set(
    "of in the per ea each total production produced built procured procurement bought delivered order"
)
_YEARLY = make_word_set("annual yearly year yr")
_AVERAGE = make_word_set(
    "average avg ave mean auc aupc apuc pauc lac urf each apiece unit unitaire unitario moyen medio promedio"
)


class LotRole(StrEnum):
    """What a column says about a lot. The value is its name in a message."""

    FIRST = "first unit"
    LAST = "last unit"
    UNIT = "unit number"
    QUANTITY = "lot quantity"
    # A header such as "Aircraft" or "Units": the values decide between a unit number and a quantity.
    ITEMS = "units"
    CUMULATIVE = "cumulative quantity"
    RATE = "rate"
    LOT = "lot number"
    YEAR = "year"


@lru_cache(maxsize=4096)
def classify_lot_header(header: str) -> LotRole | None:
    """Return the role that `header` names, or None."""
    tokens = set(tokenize_header(re.sub(r"(?i)\bs/n\b", "serial", header)))
    words = tokens - _FILLERS - NUMBERING_WORDS
    nouns = _ITEM | _ITEMS | _SERIAL | _LOT
    for role, keywords in ((LotRole.FIRST, _FIRST), (LotRole.LAST, _LAST)):
        if words & keywords - {"1"} and words <= keywords | nouns:
            return role
    if words & _CUMULATIVE and words <= _CUMULATIVE | _QUANTITY | nouns:
        return LotRole.CUMULATIVE
    if "rate" in words and words <= {"rate"} | _YEARLY | _ITEMS:
        return LotRole.RATE
    is_count = words & _QUANTITY or (words & nouns - _LOT and tokens & {"of", "per", "in"} | words & _YEARLY)
    if is_count and words != {"size"} and words <= _QUANTITY | _YEARLY | nouns - _SERIAL:
        return LotRole.QUANTITY
    if words and words <= _LOT | {"id", "name"} and words & _LOT:
        return LotRole.LOT
    if words and words <= nouns:
        if words & _LOT:
            return LotRole.QUANTITY if words & _ITEMS else None
        is_numbered = words & _SERIAL or words == {"unit"} or (tokens & NUMBERING_WORDS and words <= _ITEM)
        return LotRole.UNIT if is_numbered else LotRole.ITEMS
    return LotRole.YEAR if is_calendar_header(header) else None


def find_lot_columns(headers: Sequence[str]) -> dict[LotRole, int]:
    """Return the index in `headers` of each role. Raise InputError if two columns claim a role in the fit."""
    indexes: dict[LotRole, int] = {}
    for index, header in enumerate(headers):
        role = classify_lot_header(header)
        is_repeated = role is not None and indexes.setdefault(role, index) != index
        if is_repeated and role in (LotRole.FIRST, LotRole.LAST, LotRole.UNIT, LotRole.QUANTITY):
            names = format_quoted_list([headers[indexes[role]], header], "or")
            raise InputError(f"The {role} could be {names}. Name the columns to use with drivers=.")
    return indexes


def infer_cost_basis(header: str) -> str | None:
    """Return whether the cost `header` names a lot's total or its average unit cost, or None if unclear."""
    tokens = tokenize_header(header)
    words, text = set(tokens), " ".join(tokens)
    if words & _CUMULATIVE or "cac" in words or "累計" in text:
        raise InputError(
            f"{format_quoted(header)} is a running total or average, but either theory is fitted to each "
            "lot's own cost. Subtract the previous running total from each, or name another with cost=."
        )
    if words & _AVERAGE or re.search(
        rf"\bper ({'|'.join(_ITEM)}|copy|piece)\b|\bunitcost|stuck|durchschnitt|単価|平均", text
    ):
        return AVERAGE
    is_total = words & (_LOT - {"los"} | {"total", "totals", "totale", "sum", "extended"})
    return TOTAL if is_total or re.search(r"\bgesamt|\bloskosten|総|合計", text) else None
