"""Infer the kind of a numeric driver, and how it enters a power equation."""

from typing import Literal

import numpy as np

from xlcostml.tables.detection.header_keywords import (
    DATE_WORDS,
    EVENT_WORDS,
    YEAR_WORDS,
    is_calendar_header,
    is_size_header,
    score_cost_header,
    tokenize_header,
)
from xlcostml.tables.table import Driver
from xlcostml.tables.types import FloatArray

# The serials of 1927 to 2099. A formula receives dates as numbers, so only the header identifies them.
MIN_INFERRED_DATE_SERIAL, MAX_INFERRED_DATE_SERIAL = 10_000, 73_050


def infer_numeric_driver(name: str, values: FloatArray) -> Driver:
    """Return the `Driver` for a numeric column, from its `name` and its history `values`.

    A flag, a year, a date or a column with negative values has no natural zero, and enters as `c^x`. A size
    that is sometimes zero is shifted by its smallest positive value, which scales with its unit.
    """
    values = values[~np.isnan(values)]
    if not len(values):
        return Driver(name)
    low, high = float(values.min()), float(values.max())
    if low in (0, 1) and high in (0, 1) and _is_integer_valued(values):
        return Driver(name, "flag")
    if low >= MIN_INFERRED_DATE_SERIAL and high <= MAX_INFERRED_DATE_SERIAL and _is_date_header(name):
        return make_calendar_driver(name, "date", values)
    # "First year revenue" mentions a year without being one.
    is_calendar = is_calendar_header(name) and (
        high <= 2200 or tokenize_header(name)[-1] in YEAR_WORDS | DATE_WORDS
    )
    if is_calendar or (low >= 1900 and high <= 2100 and _is_year_column(name, values)):
        return make_calendar_driver(name, "year", values)
    if low < 0:
        return Driver(name)
    return Driver(name, shift=0.0 if low > 0 else float(values[values > 0].min()))


def make_calendar_driver(name: str, kind: Literal["year", "date"], values: FloatArray) -> Driver:
    """Return a driver of `kind` whose origin is the median of its history `values`."""
    return Driver(name, kind, origin=float(np.floor(np.median(values[~np.isnan(values)]))))


def _is_integer_valued(values: FloatArray) -> bool:
    return bool((values == np.rint(values)).all())


def _is_date_header(name: str) -> bool:
    words = tokenize_header(name)
    remaining_words = set(words) - EVENT_WORDS - YEAR_WORDS - {"month"}
    return bool(words) and (
        not remaining_words or (is_calendar_header(name) and not DATE_WORDS.isdisjoint(remaining_words))
    )


def _is_year_column(name: str, values: FloatArray) -> bool:
    words = tokenize_header(name)
    if _is_date_header(name) or "years" in words or not YEAR_WORDS.isdisjoint(words):
        return True
    return (
        len(values) >= 5
        and _is_integer_valued(values)
        and not is_size_header(name)
        and not score_cost_header(name)
    )
