"""Convert dates and date text to Excel serial numbers."""

import re
from datetime import date, datetime
from functools import lru_cache
from typing import NamedTuple

from xlcostml.tables.names import format_quoted, normalize_text
from xlcostml.tables.parsing.numbers import expand_two_digit_year

_EPOCH = date(1899, 12, 30).toordinal()
# English first, then German, French and Spanish, without their accents.
_MONTH_NAMES = (
    "jan january januar janv janvier ene enero, feb february februar fevr fevrier febrero,"
    "mar march mrz marz mars marzo, apr april avr avril abr abril, may mai mayo, jun june juni juin junio,"
    "jul july juli juil juillet julio, aug august aout ago agosto, sep sept september septembre septiembre,"
    "oct october okt oktober octobre octubre, nov november novembre noviembre,"
    "dec december dez dezember decembre dic diciembre"
)
_MONTHS = {name: i + 1 for i, names in enumerate(_MONTH_NAMES.split(",")) for name in names.split()}
_WEEKDAY = re.compile(r"^(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?,? ")
_TIME = re.compile(r"(?:t|,? )(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)? ?(?:z|utc|[-+]\d\d:?\d\d)?$")
_YEAR, _SHORT_YEAR = r"(?P<year>(?:1[89]|2[01])\d\d)", r"(?P<year>(?:1[89]|2[01])?\d\d)"
_DAY, _MONTH_NAME = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<name>[a-z]{3,10})\.?"
_DATE_PATTERNS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_YEAR}([-/.])(?P<month>\d\d?)\2{_DAY}",
        rf"(?P<either>\d\d?)([-/]){_DAY}\2{_SHORT_YEAR}",
        rf"(?P<either>\d\d?)\. ?{_DAY}\. ?{_YEAR}",
        # With a short year only the padded form is a date: 1.2.10 is a WBS number.
        r"(?P<either>\d\d)\.(?P<day>\d\d)\.(?P<year>\d\d)",
        rf"{_DAY}\.?[-/ ]?{_MONTH_NAME},?[-/ ]?{_SHORT_YEAR}",
        rf"{_MONTH_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_SHORT_YEAR}",
        rf"{_YEAR}[-/ ]{_MONTH_NAME}(?:[-/ ]{_DAY})?",
        rf"{_MONTH_NAME},?[-/ ]{_YEAR}",
        rf"{_MONTH_NAME}(?:-| ?')(?P<year>\d\d)",
        rf"{_YEAR}[-/](?P<month>\d\d)",
        rf"(?P<month>\d\d?)/{_YEAR}",
        rf"q(?P<quarter>[1-4])[-/ ]?{_YEAR}",
        rf"{_YEAR}[-/ ]?q(?P<quarter>[1-4])",
    )
]


class ParsedDate(NamedTuple):
    """The serial for day-first and for month-first order; None where that order gives an invalid date."""

    day_first: float | None
    month_first: float | None

    @property
    def is_ambiguous(self) -> bool:
        """Whether both orders are valid and give different dates."""
        return None not in self and self.day_first != self.month_first

    @property
    def implied_order(self) -> str:
        """The only valid order, "day" or "month" first, or "" if both are valid."""
        return "day" if self.month_first is None else "month" if self.day_first is None else ""

    def get_serial(self, order: str = "day") -> float:
        """Return the serial. `order` ("day" or "month" first) matters only for an ambiguous date."""
        preferred, fallback = self if order == "day" else self[::-1]
        return preferred if preferred is not None else fallback or 0.0


def serial_to_date(serial: float) -> date:
    """Return the date of an Excel `serial`, clamped to the range of `datetime.date`."""
    return date.fromordinal(min(max(int(serial) + _EPOCH, 1), date.max.toordinal()))


def date_to_serial(day: date) -> float:
    """Return the Excel serial of `day`. The time of a datetime is the fractional part."""
    days = float(day.toordinal() - _EPOCH)
    if isinstance(day, datetime):
        days += (day.hour * 3600 + day.minute * 60 + day.second + day.microsecond / 1e6) / 86400
    return days


def _make_serial(year: int, month: int, day: int, seconds: float = 0.0) -> float | None:
    try:
        return date_to_serial(date(year, month, day)) + seconds / 86400
    except ValueError:
        return None


def parse_compact_date(number: float) -> float | None:
    """Return the serial of a `number` in the form YYYYMMDD, or None."""
    if not 19000101 <= number <= 21001231:
        return None
    return _make_serial(int(number) // 10000, int(number) // 100 % 100, int(number) % 100)


def describe_date_ambiguity(text: str) -> str:
    """Return a clause that says why the date `text` is ambiguous."""
    return f"{format_quoted(text)} could have the day or the month first"


@lru_cache(maxsize=4096)
def parse_date_text(text: str) -> ParsedDate | None:
    """Parse `text` as a date, or return None.

    A month or a quarter gives its first day. A time zone is ignored, because Excel has none.
    """
    if not 6 <= len(text) <= 60:
        return None
    text, seconds = _WEEKDAY.sub("", normalize_text(text)), 0.0
    if time := _TIME.search(text):
        hour, minute, second = int(time[1]), int(time[2]), float(time[3] or 0)
        if hour > (12 if time[4] else 23) or minute > 59 or second >= 60:
            return None
        hour = hour % 12 + 12 * (time[4] == "pm") if time[4] else hour
        text, seconds = text[: time.start()], hour * 3600 + minute * 60 + second
    parts = next(
        (match.groupdict() for pattern in _DATE_PATTERNS if (match := pattern.fullmatch(text))), None
    )
    if parts is None:
        return None
    year, day = expand_two_digit_year(int(parts["year"])), int(parts.get("day") or 1)
    if "either" in parts:
        leading = int(parts["either"])
        parsed = ParsedDate(
            _make_serial(year, day, leading, seconds), _make_serial(year, leading, day, seconds)
        )
    else:
        month = 3 * int(parts["quarter"]) - 2 if "quarter" in parts else int(parts.get("month", 0))
        value = _make_serial(year, _MONTHS.get(parts.get("name", ""), month), day, seconds)
        parsed = ParsedDate(value, value)
    return None if parsed == (None, None) else parsed
