"""Parse the units in numeric text and in headers."""

import re
from functools import lru_cache

from xlcostml.tables.names import normalize_text

# Each group is one unit; its first spelling is canonical.
_UNIT_SPELLINGS = (
    "kg kgs kilo kilos kilogram kilograms, g gram grams, mg, lb lbs lbm pound pounds, oz, t tonne tonnes mt,"
    "ton tons, m meter meters metre metres, km kms, cm, mm, um μm, nm, nmi, mi mile miles, ft feet foot,"
    "in inch inches, yd, m2 sqm, km2, ft2 sqft sf, gsf, ha, acre acres, m3, ft3 cuft, cy yd3, gal gallons,"
    "l liter liters litre litres, bbl, w watt watts, kw, mw, mwe, gw, wh, kwh, mwh, hp, v, kv, kva, kn, lbf,"
    "psi, bar, kpa, mpa, hz, khz, mhz, ghz, bps, kbps, mbps, gbps, kb, mb, gb, tb, db, mph, kph, kt kts"
    " knots, rpm, s sec secs seconds, ms, min mins minutes, h hr hrs hour hours, mh manhours, day days d,"
    "week weeks wk wks, month months mo mos, year years yr yrs, loc sloc, kloc ksloc, esloc, fp, fte,"
    "unit units ea each pcs, ° deg degrees, °c, °f, k thousand thousands, million millions mn mio,"
    "billion billions bn"
)
CANONICAL_UNITS = {
    spelling: group.split()[0] for group in _UNIT_SPELLINGS.split(",") for spelling in group.split()
}
_CURRENCY_CODES = (
    "aud brl cad chf cny czk dkk hkd inr jpy krw mxn nok nzd pln rub sek sgd zar kr zł r$ a$ c$ ¥ ₹ ₩ ₽"
)
CURRENCIES = {code: code.upper() for code in _CURRENCY_CODES.split()} | {
    **dict.fromkeys(("$", "us$", "usd", "dollar", "dollars"), "$"),
    **dict.fromkeys(("€", "eur", "euro", "euros"), "€"),
    **dict.fromkeys(("£", "gbp"), "£"),
}
_SCALES = {
    **dict.fromkeys(("k", "thousand", "thousands", "000", "000s"), "K"),
    **dict.fromkeys(("m", "mm", "mn", "mil", "mio", "million", "millions"), "M"),
    **dict.fromkeys(("b", "bn", "billion", "billions"), "B"),
    "": "",
}
CURRENCY_PATTERN = "|".join(map(re.escape, sorted(CURRENCIES, key=len, reverse=True)))
_MONEY = re.compile(f"(.*?)({CURRENCY_PATTERN})(.*)")
_BASE_YEAR = re.compile(r"\b(?:[fbct]y ?\d{0,4}|(?:19|20)\d\d)(?![a-z])")


@lru_cache(maxsize=1024)
def normalize_unit(text: str) -> str | None:
    """Return the canonical spelling of the unit `text`, such as "kg" or "$M", or None if it is unknown."""
    key = re.sub(r"[\s.^']", "", normalize_text(text))
    if key in ("", "%", "percent", "pct"):
        return key and "%"
    if key in CANONICAL_UNITS:
        return CANONICAL_UNITS[key]
    if "/" in key:
        parts = [normalize_unit(part) for part in key.split("/", 1)] if key.count("/") < 3 else [None]
        return "/".join(map(str, parts)) if all(parts) else None
    money = _MONEY.fullmatch(key)
    if money and money[1] + money[3] in _SCALES:
        return CURRENCIES[money[2]] + _SCALES[money[1] + money[3]]
    return None


def is_currency(unit: str) -> bool:
    """Return whether `unit` is a currency without a scale, such as "$" but not "$M"."""
    return unit in CURRENCIES.values()


def is_monetary_unit(unit: str) -> bool:
    """Return whether `unit` is a currency, with or without a scale."""
    return is_currency(unit) or (unit[-1:] in ("K", "M", "B") and is_currency(unit[:-1]))


def is_unit_label(text: str) -> bool:
    """Return whether `text`, from a cell below a header, is a unit: "kg", "(FY20 $M)", "[-]"."""
    text = normalize_text(text)
    if text[:1] + text[-1:] in ("()", "[]") or text in ("count", "#", "no.", "qty", "text", "date", "y/n"):
        return True
    return normalize_unit(_BASE_YEAR.sub("", text).removeprefix("in ")) is not None


@lru_cache(maxsize=1024)
def find_header_units(header: str) -> frozenset[str]:
    """Return the units in `header`, as in "Mass (kg)", "mass_kg" and "LCC, FY20 $M"."""
    text = _BASE_YEAR.sub(" ", normalize_text(header).replace("_", " "))
    parts = (
        re.findall(r"[(\[](.*?)[)\]]", text) + re.split(r"[\s,()\[\]]+", text) + re.findall("[$€£%]", text)
    )
    return frozenset(unit for part in parts if part != "in" and (unit := normalize_unit(part)))
