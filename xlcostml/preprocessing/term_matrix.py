"""The sparse term-document matrix of a set of descriptions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count

import numpy as np
import scipy

from xlcostml.tables.parsing.tokens import (
    MIN_UNIGRAM_LENGTH,
    build_bigram_key,
    stem_word,
    tokenize_with_breaks,
)
from xlcostml.tables.types import IndexArray


def build_term_document_matrix(
    descriptions: Sequence[str],
) -> tuple[dict[str, int], "scipy.sparse.csr_array"]:
    """Return the vocabulary (term key to row index) and the binary matrix of `descriptions`.

    The terms are those of `extract_terms`, but each distinct word and bigram is processed only once.
    """
    words, word_codes, document_indexes = _tokenize_descriptions(descriptions)
    lengths = np.array([len(word) for word in words], dtype=np.intp)
    is_unigram, is_word = lengths >= MIN_UNIGRAM_LENGTH, lengths[word_codes] > 0
    unigram_starts = np.flatnonzero(is_unigram[word_codes])
    bigram_starts = np.flatnonzero(is_word[:-1] & is_word[1:] & (np.diff(document_indexes) == 0))
    pairs, pair_codes = np.unique(
        word_codes[bigram_starts] * len(words) + word_codes[bigram_starts + 1], return_inverse=True
    )
    word_array, stems = np.array(words, dtype=object), np.array(list(map(stem_word, words)), dtype=object)
    bigram_keys = build_bigram_key(word_array[pairs // len(words)], stems[pairs % len(words)])
    vocabulary, term_codes = _factorize_values([*stems[is_unigram].tolist(), *bigram_keys.tolist()])
    key_indexes = np.append(
        is_unigram.cumsum()[word_codes[unigram_starts]] - 1, is_unigram.sum() + pair_codes
    )
    coordinates = term_codes[key_indexes], document_indexes[np.append(unigram_starts, bigram_starts)]
    matrix = scipy.sparse.csr_array(
        (np.ones(len(key_indexes)), coordinates), (len(vocabulary), len(descriptions))
    )
    matrix.data[:] = 1.0
    return vocabulary, matrix


def _tokenize_descriptions(descriptions: Sequence[str]) -> tuple[list[str], IndexArray, IndexArray]:
    """Return the distinct tokens of `descriptions`, and each occurrence's token and description indexes."""
    substring_counts: list[int] = []

    def split_description(text: str) -> list[str]:
        # Keeping every list at once would be slower.
        substrings = text.split()
        substring_counts.append(len(substrings))
        return substrings

    substrings, substring_codes = _factorize_values(chain.from_iterable(map(split_description, descriptions)))
    token_lists = list(map(tokenize_with_breaks, substrings))
    words, word_codes = _factorize_values(chain.from_iterable(token_lists))
    token_counts = np.array(list(map(len, token_lists)), dtype=np.intp)
    # Expand each occurrence of a substring to the range of its tokens in `word_codes`.
    repeats = token_counts[substring_codes]
    offsets = token_counts.cumsum()[substring_codes] - repeats.cumsum()
    document_indexes = np.arange(len(descriptions)).repeat(substring_counts)
    token_indexes = offsets.repeat(repeats) + np.arange(repeats.sum())
    return list(words), word_codes[token_indexes], document_indexes.repeat(repeats)


def _factorize_values(values: Iterable[str]) -> tuple[dict[str, int], IndexArray]:
    """Return the code of each distinct value, in order of appearance, and the codes of `values`."""
    code_by_value: defaultdict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(code_by_value.__getitem__, values), np.intp)
    return dict(code_by_value), codes
