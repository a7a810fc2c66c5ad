"""Normalize names, match user input to known names, and format names for messages."""

import difflib
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from xlcostml.errors import InputError

MAX_LISTED_NAMES = 20


@lru_cache(maxsize=4096)
def normalize_text(text: str) -> str:
    """Return `text` in lowercase, without accents or invisible characters, and with single spaces."""
    if not text.isascii():
        letters = unicodedata.normalize("NFKD", text)
        # Remove Latin accents only: in other scripts, combining marks distinguish words.
        text = "".join(
            c for c in letters if not "\u0300" <= c <= "\u036f" and unicodedata.category(c) != "Cf"
        )
    return " ".join(text.casefold().split())


def normalize_name(name: str) -> str:
    """Return the comparison key of `name`, which ignores case, accents, spaces and underscores."""
    return normalize_text(name).replace(" ", "").replace("_", "")


def format_quoted(value: object) -> str:
    """Return `value` in double quotes for a message, truncated to 60 characters."""
    text = " ".join((f"{value:.15g}" if isinstance(value, float) else str(value)).split())
    return f'"{text}"' if len(text) <= 60 else f'"{text[:57]}..."'


def format_quoted_list(names: Sequence[str], conjunction: str = "and") -> str:
    """Return `names` quoted and joined by commas, with `conjunction` before the last."""
    items = [format_quoted(name) for name in names[:MAX_LISTED_NAMES]]
    if len(names) > MAX_LISTED_NAMES:
        items.append(f"{len(names) - MAX_LISTED_NAMES:,} more")
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def find_name_matches(query: str, names: Sequence[str]) -> list[int]:
    """Return the indexes of `query` in `names`, under the strictest normalization that gives a match."""
    for normalize in (str.strip, normalize_text, normalize_name):
        key = normalize(query)
        if indexes := [i for i, name in enumerate(names) if normalize(name) == key]:
            return indexes
    return []


def format_suggestion(query: str, names: Sequence[str]) -> str:
    """Return a sentence that suggests the name closest to `query`, or lists `names` if none is close."""
    key, names_by_key = normalize_name(query)[:200], {normalize_name(name)[:200]: name for name in names}
    close_keys = difflib.get_close_matches(key, names_by_key, n=1) or [
        k for k in names_by_key if len(key) > 2 and key in k
    ]
    if len(close_keys) == 1:
        return f"Did you mean {format_quoted(names_by_key[close_keys[0]])}?"
    return f"Choose from {format_quoted_list(names, 'or')}." if names else "There is none to choose from."


def find_name_index(query: str, names: Sequence[str], noun: str) -> int:
    """Return the index of `query` in `names`, or raise InputError. `noun` is, for example, "column"."""
    indexes = find_name_matches(query, names)
    if not indexes:
        raise InputError(
            f"There is no {noun} named {format_quoted(query)}. {format_suggestion(query, names)}"
        )
    if len(indexes) > 1:
        alternatives = format_quoted_list([names[i] for i in indexes], "or")
        raise InputError(f"The {noun} {format_quoted(query)} could be {alternatives}. Spell it exactly.")
    return indexes[0]
