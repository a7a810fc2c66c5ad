"""Detect the columns that name or annotate programs, and so are not drivers."""

import re
from functools import lru_cache

import numpy as np

from xlcostml.tables.detection.header_keywords import (
    NUMBERING_WORDS,
    RECORD_WORDS,
    REMARK_WORDS,
    is_sequence_header,
    is_size_header,
    make_word_set,
    score_cost_header,
    tokenize_header,
)
from xlcostml.tables.detection.headers import Header
from xlcostml.tables.detection.statistics import is_counter
from xlcostml.tables.grid import Column
from xlcostml.tables.names import normalize_name
from xlcostml.tables.numeric_columns import is_numeric_column
from xlcostml.tables.parsing.cells import (
    BLANK,
    BOOLEAN,
    ERROR,
    NUMBER,
    NUMERIC_KINDS,
    PLACEHOLDER,
    WORD,
    parse_boolean,
)

_ID_WORDS = frozenset(
    ("id", "uid", "uuid", "guid", "identifier", "wbs", "clin", "sn", "recordnumber", "rowid")
)
_CODE_WORDS = frozenset(("code", "key", "index", "idx", "unnamed", "0", "line"))
_COUNTER_WORDS = make_word_set(
    "pos position posicion posten data point lfd laufende nummer counter zeile ligne fila ordre "
    "orden numero 項番 連番 通番 序号"
)


@lru_cache(maxsize=4096)
def _classify_id_header(header: str) -> str:
    """Return whether `header` heads IDs: "yes", "no", or only if "distinct" or "consecutive"."""
    words = tokenize_header(header)
    # The French and Spanish "of" in "N° d'ordre" and "Nº de orden".
    word_set = {*words[:1], *(word for word in words if word not in ("d", "de"))}
    if not words:
        return "consecutive"
    if is_sequence_header(header) or score_cost_header(header) or "of" in word_set:
        return "no"
    if (
        normalize_name(header) in ("no", "no.", "nr", "nr.", "#", "n°", "s/n", "番号")
        or words[-1] in _ID_WORDS
        or words[0] in ("id", "wbs")
    ):
        return "yes"
    if len(words) == 1 and words[0].removesuffix("id").removesuffix("no") in RECORD_WORDS - word_set:
        return "yes"
    if words[-1] in NUMBERING_WORDS and len(words) > 1:
        # "Engines #" and "Mach number" are drivers; "Hull No" and "Work order #" are not.
        is_count = words[-1] in ("number", "num") or words[-2].endswith("s") or is_size_header(header)
        return (
            "yes" if word_set <= RECORD_WORDS | NUMBERING_WORDS else "consecutive" if is_count else "distinct"
        )
    if word_set <= RECORD_WORDS | NUMBERING_WORDS | _CODE_WORDS | _COUNTER_WORDS:
        return (
            "distinct"
            if word_set - {"s"} <= RECORD_WORDS | {"code", "key"} and word_set != {"s"}
            else "consecutive"
        )
    return "no"


def is_id_column(column: Column, header: Header) -> bool:
    """Return whether `column` holds IDs, judged by `header` and, if that is inconclusive, by its values."""
    header_class = _classify_id_header(header.label)
    if header_class == "no" or header.error or header.has_driver_mark:
        return False
    if not header.label and column.source_index > 0:
        return is_counter(column.values) and bool(np.nanmin(column.values) <= 1)
    values = column.values[~np.isnan(column.values)]
    are_integers = bool((values == np.rint(values)).all())
    if header_class == "yes":
        # "Pipe ID" with fractions is an inner diameter.
        return (
            are_integers
            or len(tokenize_header(header.label)) == 1
            or not RECORD_WORDS.isdisjoint(tokenize_header(header.label))
        )
    if len(values) < 2 or not are_integers or len(np.unique(values)) < len(values):
        return False
    span = float(values.max() - values.min()) + 1
    return (
        header_class == "distinct"
        or (values.min() in (0, 1) and span == len(values))
        or (values.min() in (0, 1) and is_counter(values))
        or (not header.label and span < 2 * len(values))
    )


def is_remark_header(header: Header) -> bool:
    """Return whether `header` names a column of notes, comments or references."""
    words = [word for word in tokenize_header(header.label) if not word.isdigit()]
    return bool(words) and words[-1] in REMARK_WORDS and (len(words) == 1 or words[-1] != "link")


def is_name_column(column: Column, header: Header) -> bool:
    """Return whether `column` is text whose values are nearly all distinct."""
    if is_numeric_column(column, header) or BOOLEAN in column.kinds or WORD not in column.kinds:
        return False
    filled_count = len(column.kinds) - column.count_kinds(BLANK, PLACEHOLDER, ERROR)
    distinct_count = len(column.words) + len(
        {column.get_cell(row) for row in column.find_rows(*NUMERIC_KINDS)}
    )
    if distinct_count <= 0.5 * filled_count or all(parse_boolean(word) is not None for word in column.words):
        return False
    distinct_count -= len(column.words) - len({" ".join(word.casefold().split()) for word in column.words})
    # A few rows can be mostly distinct by chance, so the threshold decreases with the row count.
    return distinct_count > filled_count * (0.8 if filled_count < 8 else 0.74 if filled_count < 100 else 0.5)


def has_malformed_numbers(column: Column, header: Header) -> bool:
    """Return whether `column` is a measure entered as "~500" or "10-12", rather than a column of names."""
    if not is_size_header(header.label) and not score_cost_header(header.label):
        return all(re.fullmatch(r"\d+(:\d\d)+", word) for word in column.words)
    first_characters = [
        word.lstrip("~<>≈=$€£ ").removeprefix("about ").removeprefix("approx. ")[:1] for word in column.words
    ]
    return 2 * (sum(map(str.isdigit, first_characters)) + column.count_kinds(NUMBER)) > len(first_characters)
