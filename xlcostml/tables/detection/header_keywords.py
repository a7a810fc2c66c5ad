"""Classify a column by the keywords in its header."""

import re
from enum import IntEnum
from functools import lru_cache

from xlcostml.tables.names import normalize_text
from xlcostml.tables.parsing.units import CANONICAL_UNITS, find_header_units, is_monetary_unit

# CML_DATA adds this to the header of known_y when detection would otherwise select another column.
COST_MARK = "[cost]"
# CML_DATA adds this to the header of a known_x that detection would otherwise exclude.
DRIVER_MARK = "[driver]"


def make_word_set(words: str) -> frozenset[str]:
    """Return the set of the space-separated `words`."""
    return frozenset(words.split())


_COST = make_word_set(
    "cost costs kosten cout couts coste costes costo costos costi custo kostnad koszt стоимость затраты "
    "費用 原価 コスト 成本 费用"
)
_MONEY = _COST | make_word_set(
    "price prices lcc capex opex spend spent spending expense expenses expenditure expenditures outlay auc "
    "aupc apuc pauc nre preis prix precio preco prezzo цена"
)
_EFFORT = make_word_set(
    "effort aufwand esfuerzo manhours manhrs manmonths mandays workhours personmonths personhours 工数"
)
_HOURS = make_word_set("hours hour hrs stunden heures horas")
_PEOPLE = make_word_set("man person staff labor labour work")
_WORK = _PEOPLE | make_word_set(
    "total actual actuals act real final direct touch engineering eng design development dev production "
    "manufacturing mfg assembly project task billed charged worked unit"
)
_OUTCOME = make_word_set("total actual actuals act real final")
_FORECAST = make_word_set(
    "estimate estimates estimated est planned plan budget budgeted baseline initial original start starting "
    "bid quoted quote prelim preliminary predicted forecast target proposed expected fitted prior previous "
    "geschatzte geplante prevu estime previsto estimado"
)
_COST_ATTRIBUTES = make_word_set(
    "index idx indices factor ratio growth overrun variance share percent pct % type code category class "
    "center centre driver drivers basis source rank rating score level flag id multiplier deflator inflation "
    "escalation currency method model risk plus"
)
_WEAK_COST_WORDS = make_word_set(
    "amount value budget estimate total eac bac t1 tfu bid funding investment "
    "betrag montant importe presupuesto"
)
_IGNORED_WORDS = make_word_set(
    "in of the k m b mm mn bn fy by ty cy thousands millions usd eur gbp musd kusd meur keur $ ht ttc"
)
YEAR_WORDS = make_word_set("year yr fy cy jahr annee ano anno vintage год 年 年度")
DATE_WORDS = make_word_set("date datum fecha")
_SEQUENCE = make_word_set("unit units lot lots qty quantity sequence seq month quarter period block batch")
_HARDWARE = make_word_set("aircraft ship vehicle satellite spacecraft")
SIZE_WORDS = make_word_set(
    "mass weight wt power length width height depth diameter area volume size thrust speed range capacity "
    "sloc ksloc esloc loc kloc fp afp duration schedule life age count quantity qty rate staff pages "
    "gewicht masse poids peso flache surface superficie"
)
EVENT_WORDS = make_word_set(
    "launch launched start started end ended finish finished completion completed award awarded delivery "
    "delivered signed opened closed ioc atp pdr cdr contract project first flight on of"
)
NUMBERING_WORDS = make_word_set("no nr num number # nbr 番号")
RECORD_WORDS = make_word_set(
    "project proj program programme mission system record row item case obs observation serial part contract "
    "job order task ref reference sample entry sr sl s name model aircraft ship vehicle satellite spacecraft "
    "product plant building projekt projet proyecto"
)
_PROGRAM_WORDS = make_word_set(
    "program programme programm programa programma project proj projekt projet proyecto projeto progetto "
    "name nom nombre nome naam проект программа"
)
_PRICE_BASIS_WORDS = make_word_set(
    "ty by cy fy then base nominal real constant current escalated inflated deflated adjusted indexed today "
    "preisstand courants constants corrientes constantes correnti costanti"
)
_RATE_WORDS = make_word_set("per pro je par por rate unit ratio productivity % percent share growth overrun")
REMARK_WORDS = make_word_set(
    "note notes comment comments remark remarks url link citation reference references"
)
# 燃費 (fuel economy) and 消費 (consumption) are not money.
_MONEY_COMPOUND = re.compile(
    r"..(cost|costs|kosten|price|preis)$|^(cost|kosten)(?!al|um|ar)"
    r"|((?<![燃消])[費费]用?|原価|コスト|成本|価格|价格|額|円)$"
)


class CostScore(IntEnum):
    """How strongly a header indicates the cost column."""

    NONE = 0
    WEAK = 1  # Flight hours
    LIKELY = 2  # Estimated cost, Price per kg
    STRONG = 3  # Bus cost, Total hours, LCC (M$)
    EXACT_WITH_UNIT = 4  # Cost ($M)
    EXACT = 5  # Cost


@lru_cache(maxsize=4096)
def tokenize_header(header: str) -> tuple[str, ...]:
    """Split `header` into lowercase words: `HoursActual` and `hours_actual` both give hours, actual."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", header[:200])
    text = normalize_text(spaced).replace("n°", "no ").replace("/", " per ")
    return tuple(re.findall(r"\bt1\b|[^\W\d_]+|\d+|[#%$]", text))


@lru_cache(maxsize=4096)
def score_cost_header(header: str) -> CostScore:
    """Return how strongly `header` indicates the cost column."""
    tokens = tokenize_header(header)
    words = {word for word in tokens if word not in _IGNORED_WORDS and not word.isdigit()}
    if tokens in (("mm",), ("pm",)) or (words and words <= {"actual", "actuals"}):
        return CostScore.STRONG
    if words & _COST_ATTRIBUTES or is_calendar_header(header):
        return CostScore.NONE
    if len(words) == 1 and words <= _COST:
        return CostScore.EXACT if len(tokens) == 1 else CostScore.EXACT_WITH_UNIT
    is_rate = "rate" in words or ("per" in words and tokens[-1] not in ("unit", "each", "item", "copy"))
    if _has_money_term(header, words) or _has_effort_term(words):
        return CostScore.LIKELY if is_rate or words & _FORECAST else CostScore.STRONG
    if words and words <= _WEAK_COST_WORDS | _FORECAST | _OUTCOME and words & _WEAK_COST_WORDS:
        return CostScore.LIKELY
    return CostScore.WEAK if words & _HOURS and not is_rate else CostScore.NONE


def _has_money_term(header: str, words: set[str]) -> bool:
    if words & _MONEY or any(is_monetary_unit(unit.split("/")[0]) for unit in find_header_units(header)):
        return True
    # Compound words, such as "unitcost" and "Baukosten".
    return any(map(_MONEY_COMPOUND.search, words))


def _has_effort_term(words: set[str]) -> bool:
    if words & _EFFORT or any("effort" in word for word in words):
        return True
    if words & _HOURS:
        return bool(words & _PEOPLE) or words <= _HOURS | _WORK | _FORECAST
    return bool(words & {"man", "person", "staff"} and words & {"months", "month", "days", "weeks", "years"})


def is_cost_header(cell: object) -> bool:
    """Return whether `cell` is text that clearly heads a cost."""
    return isinstance(cell, str) and (score_cost_header(cell) >= CostScore.STRONG or cell.endswith(COST_MARK))


def is_forecast_header(header: str) -> bool:
    """Return whether `header` names a figure that is known in advance, such as a budget."""
    return not _FORECAST.isdisjoint(tokenize_header(header))


def is_rate_header(header: str) -> bool:
    """Return whether `header` names a quotient, such as "Cost per m2" or "Growth %"."""
    return not _RATE_WORDS.isdisjoint(tokenize_header(header))


def is_rank_header(header: str) -> bool:
    """Return whether `header` names a rank or a percentile."""
    return any(
        word.startswith(("rank", "percentil")) or word in ("rang", "rango")
        for word in tokenize_header(header)
    )


def is_hardware_header(header: str) -> bool:
    """Return whether `header` names a product that is built in series, as "Ship No" does."""
    return not _HARDWARE.isdisjoint(tokenize_header(header))


@lru_cache(maxsize=4096)
def is_other_price_basis(header: str, cost_header: str) -> bool:
    """Return whether `header` is `cost_header` at other prices, as "Cost TY$" is for "Cost"."""
    stems, bases = [], []
    for text in (header, cost_header):
        words = set(tokenize_header(text))
        money_words = words & {"$", "dollars", "prices", "euros", "usd", "eur", "gbp", "year", "money"}
        years = {word for word in words if word.isdigit()}
        basis = words & _PRICE_BASIS_WORDS
        bases.append(
            basis | years if basis or money_words or find_header_units(text) or "(" in text else set()
        )
        stems.append(words - basis - years - money_words - _IGNORED_WORDS - _COST - _OUTCOME)
    return (
        bases[0] != bases[1]
        and stems[0] <= stems[1]
        and bool(stems[0] or score_cost_header(header) or "$" in header)
    )


def is_actual_cost_header(header: str) -> bool:
    """Return whether `header` is like "Total cost" or "Actual cost", which tie with "Cost"."""
    words = set(tokenize_header(header))
    return bool(words & _OUTCOME and words & _COST) and score_cost_header(header) == CostScore.STRONG


@lru_cache(maxsize=4096)
def is_calendar_header(header: str) -> bool:
    """Return whether `header` names a year or a date.

    "Launch year" and "FY" do; "Life (yr)", "Units per year" and "Cost, base year 2020" do not.
    """
    words = tokenize_header(re.sub(r"(?<=\w)\s*[(\[].*", "", header))
    word_set = set(words)
    if not word_set & (YEAR_WORDS | DATE_WORDS) or word_set & (SIZE_WORDS | _PEOPLE | {"per", "to", "exp"}):
        return False
    if word_set & (_MONEY | _EFFORT | _HOURS | {"$", "experience"}):
        return words[-1] in ("year", "date") and not word_set & {"then", "$", "experience"}
    return not any(map(str.isdigit, words))


@lru_cache(maxsize=4096)
def is_sequence_header(header: str) -> bool:
    """Return whether `header` counts time or production (Year, Unit, Lot), and so is never the cost."""
    words = set(tokenize_header(header))
    remaining_words = (
        words
        - NUMBERING_WORDS
        - {"first", "last", "size", "midpoint", "cum", "cumulative", "production", "of"}
        - EVENT_WORDS
    )
    return (
        is_calendar_header(header)
        or (bool(remaining_words) and remaining_words <= _SEQUENCE)
        or (len(words) == 1 and words <= _HARDWARE)
    )


@lru_cache(maxsize=4096)
def is_record_header(header: str) -> bool:
    """Return whether `header` names what a row is, as "Building" and "Program ID" do."""
    words = set(tokenize_header(header)) - NUMBERING_WORDS - {"id", "title"}
    return bool(words) and words <= RECORD_WORDS | _PROGRAM_WORDS


def is_program_header(header: str) -> bool:
    """Return whether `header` heads the names of programs, and not their types."""
    words = tokenize_header(header)
    return is_record_header(header) and (
        words[-1] in _PROGRAM_WORDS or words[0] in _PROGRAM_WORDS or words[-1] == "id"
    )


def is_size_header(header: str) -> bool:
    """Return whether `header` names a physical or technical measure."""
    words = tokenize_header(header)
    has_unit = len(words) > 1 and words[-1] in CANONICAL_UNITS and words[-1] not in _IGNORED_WORDS
    return has_unit or not SIZE_WORDS.isdisjoint(words) or (len(words) > 1 and words[0] in NUMBERING_WORDS)
