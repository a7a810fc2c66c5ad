"""Description search by cosine similarity of TF-IDF vectors over unigrams and bigrams."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse

import numpy as np

from xlcostml.errors import InputError
from xlcostml.preprocessing.term_matrix import build_term_document_matrix
from xlcostml.tables.parsing.tokens import extract_acronyms, extract_terms, stem_word, tokenize_words

ACRONYM_LENGTHS = range(3, 7)


@dataclass(frozen=True)
class Match:
    """A description that matches a query."""

    row_index: int
    similarity: float
    # The shared terms in descending IDF order, as spelled in the description.
    words: tuple[str, ...]


class DescriptionIndex:
    """A TF-IDF index of `descriptions`, built once per table."""

    def __init__(self, descriptions: Sequence[str]) -> None:
        self.vocabulary, self.term_matrix = build_term_document_matrix(descriptions)
        if not self.vocabulary:
            raise InputError("The descriptions have no words to match. Name their column with text=.")
        self.descriptions = descriptions
        self.idf = 1 + np.log((1 + len(descriptions)) / (1 + np.diff(self.term_matrix.indptr)))
        # The lower bound avoids division by zero for a description without terms.
        self.norms = np.sqrt(np.maximum(self.idf**2 @ self.term_matrix, 1))
        self.acronyms = set().union(*map(extract_acronyms, filterfalse(str.islower, descriptions)))

    @cached_property
    def initials(self) -> list[str]:
        """The first letters of each description's words."""
        return ["".join(word[0] for word in tokenize_words(text)) for text in self.descriptions]

    def find_matches(self, text: str, max_matches: int) -> list[Match]:
        """Return up to `max_matches` descriptions that share a term with `text`, most similar first."""
        keys = sorted(key for key in self._expand_query(text) if key in self.vocabulary)
        if not keys:
            return []
        term_indexes = [self.vocabulary[key] for key in keys]
        query = self.idf[term_indexes]
        similarity = np.round(
            query**2 @ self.term_matrix[term_indexes] / np.linalg.norm(query) / self.norms, 12
        )
        cutoff = max(np.sort(similarity)[-min(max_matches, len(similarity))], 1e-12)
        row_indexes = sorted(
            np.flatnonzero(similarity >= cutoff).tolist(),
            key=lambda index: (-similarity[index], self.descriptions[index]),
        )
        keys_by_idf = [keys[index] for index in np.argsort(-query, kind="stable")]
        return [
            Match(row_index, float(similarity[row_index]), self._find_shared_terms(row_index, keys_by_idf))
            for row_index in row_indexes[:max_matches]
        ]

    def _find_shared_terms(self, row_index: int, keys: list[str]) -> tuple[str, ...]:
        """Return the spellings of the `keys` in a description, except bigrams whose words are both listed."""
        description_terms = extract_terms(self.descriptions[row_index])
        spellings = [description_terms[key] for key in keys if key in description_terms]
        unigrams = {spelling for spelling in spellings if " " not in spelling}
        return tuple(
            spelling
            for spelling in spellings
            if " " not in spelling or not unigrams.issuperset(spelling.split())
        )

    def _expand_query(self, text: str) -> set[str]:
        """Return the terms of `text`, plus indexed acronyms of its phrases and expansions of its acronyms."""
        keys, query_words = set(extract_terms(text)), tokenize_words(text)
        initials = "".join(word[0] for word in query_words)
        keys |= {stem_word(acronym) for acronym in self.acronyms if acronym in initials}
        for word in query_words:
            if len(word) in ACRONYM_LENGTHS and (
                word in self.acronyms or stem_word(word) not in self.vocabulary
            ):
                keys |= extract_terms(self._expand_acronym(word)).keys()
        return keys

    def _expand_acronym(self, acronym: str) -> str:
        """Return the most frequent indexed phrase whose initials are `acronym`, or an empty string."""
        phrases = Counter(
            " ".join(tokenize_words(text)[start : start + len(acronym)])
            for text, initials in zip(self.descriptions, self.initials, strict=True)
            if (start := initials.find(acronym)) >= 0
        )
        return min(phrases, key=lambda phrase: (-phrases[phrase], phrase), default="")
