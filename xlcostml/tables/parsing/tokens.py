"""Tokenize and stem descriptions, so that variants of a word or a bigram match."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import Any

from Stemmer import Stemmer

from xlcostml.tables.names import normalize_text

# Deliberately short: standard stop lists drop words such as "system" and "fire", which describe programs.
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be by for from had has have in into is it its of on or that the their this "
        "to was were which will with",
    )
)
DOTTED_ACRONYM = re.compile(r"\b(?:[^\W\d_]\.){2,}(?:[^\W\d_]\b)?")
ACRONYM = re.compile(r"\b([A-Z]{3,6})s?\b")
WORD_OR_CLAUSE_END = re.compile(r"([^\W_]+(?:\+\+|#)?)|[.,;:()!?]")
POSSESSIVE = re.compile(r"['\u2019]s\b")
MAX_WORD_LENGTH = 60
MIN_UNIGRAM_LENGTH = 2


@lru_cache(maxsize=50_000)
def stem_word(word: str) -> str:
    """Return the English Snowball stem of `word`."""
    # A stemmer is not thread-safe, so each call creates one, without a cache.
    return str(Stemmer("english", 0).stemWord(word[:MAX_WORD_LENGTH]))


def tokenize_words(text: str) -> list[str]:
    """Return the normalized words of `text`, without stop words."""
    return list(filter(None, tokenize_with_breaks(text)))


def extract_acronyms(text: str) -> set[str]:
    """Return the uppercase words of `text` in lowercase, or none if the whole text is uppercase."""
    if text.isupper() and " " in text:
        return set()
    return set(map(str.lower, ACRONYM.findall(_remove_acronym_dots(text))))


def build_bigram_key(first: Any, second_stem: Any) -> Any:
    """Return the key of the word `first` followed by `second_stem`; both may be object arrays of text.

    It is one word, so that "wide field", "wide-field" and "widefield" match.
    """
    return first + second_stem


@lru_cache(maxsize=20_000)
def extract_terms(text: str) -> dict[str, str]:
    """Map the key of each word and bigram in `text` to its spelling."""
    tokens = tokenize_with_breaks(text)
    spellings = {stem_word(word): word for word in tokens if len(word) >= MIN_UNIGRAM_LENGTH}
    for first, second in pairwise(tokens):
        if first and second:
            spellings.setdefault(build_bigram_key(first, stem_word(second)), f"{first} {second}")
    return spellings


def tokenize_with_breaks(text: str) -> list[str]:
    """Return the words of `text`, with "" for each stop word and each clause boundary.

    No token depends on the text beyond the whitespace around it.
    """
    tokens = WORD_OR_CLAUSE_END.findall(POSSESSIVE.sub("", normalize_text(_remove_acronym_dots(text))))
    return ["" if word in STOP_WORDS else word for word in tokens]


def _remove_acronym_dots(text: str) -> str:
    return DOTTED_ACRONYM.sub(lambda match: match[0].replace(".", ""), text) if "." in text else text
