"""The term-document matrix, against `extract_terms` on each description."""

import numpy as np
import pytest

from xlcostml.preprocessing.term_matrix import build_term_document_matrix
from xlcostml.tables.parsing.tokens import extract_terms

FRAGMENTS = (
    *(
        "wide",
        "field",
        "widefield",
        "Wide-Field",
        "Telescopes",
        "telescope's",
        "U.S.",
        "A.B",
        "C++",
        "x",
        "7",
    ),
    *(
        "the",
        "of",
        "café",
        "Straße",
        "雷达",
        "\u00a8",
        "\u200b",
        "-",
        "/",
        ",",
        ".",
        "(",
        "\n",
        "\u00a0",
        "'s",
    ),
)


@pytest.mark.parametrize("seed", range(20))
def test_each_column_holds_the_terms_of_its_description(seed):
    rng = np.random.default_rng(seed)
    descriptions = [
        "".join(rng.choice(FRAGMENTS) + rng.choice(["", " ", " "]) for _ in range(rng.integers(12)))
        for _ in range(30)
    ]
    vocabulary, matrix = build_term_document_matrix(descriptions)
    assert set(vocabulary) == set().union(*map(extract_terms, descriptions))
    expected = [[key in extract_terms(text) for text in descriptions] for key in vocabulary]
    np.testing.assert_array_equal(matrix.toarray(), expected)


@pytest.mark.parametrize("descriptions", [[], [""], ["", " - "], ["of the", "x"]])
def test_descriptions_without_terms_give_an_empty_vocabulary(descriptions):
    vocabulary, matrix = build_term_document_matrix(descriptions)
    assert (vocabulary, matrix.shape) == ({}, (0, len(descriptions)))
