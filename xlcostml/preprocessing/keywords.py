"""Selection of description terms that are associated with cost, controlling for the other drivers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import scipy

from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.term_matrix import build_term_document_matrix
from xlcostml.tables.parsing.tokens import extract_terms
from xlcostml.tables.types import FloatArray

MIN_DOCUMENT_FREQUENCY = 2
MAX_KEYWORDS = 30
PERMUTATION_COUNT = 99


@dataclass(frozen=True)
class Keyword:
    """A selected term: its stemmed `key`, most frequent `spelling` and document frequency `count`."""

    key: str
    spelling: str
    count: int
    # The regression coefficient in the design's target space, fitted jointly with the drivers and keywords.
    effect: float


def find_keywords(design: Design, descriptions: Sequence[str], false_positive_rate: float) -> list[Keyword]:
    """Select terms of `descriptions` by forward selection, stopping with a max-statistic permutation test.

    `false_positive_rate` is the probability of selecting any term if the descriptions are independent of
    cost.
    """
    keys, spellings, term_matrix = _build_candidate_matrix(descriptions)
    row_count, counts = len(descriptions), np.asarray(term_matrix.sum(axis=1)).ravel()
    drivers = np.column_stack([np.ones(row_count), design.standardized])
    basis = scipy.linalg.orth(drivers, rcond=1e-9)
    # The squared norm of each term's indicator vector after projecting out `basis`.
    residual_squared_norms = counts - np.square(term_matrix @ basis).sum(axis=1)
    selected: list[int] = []
    rng, max_exceedances = np.random.default_rng(0), round(false_positive_rate * (PERMUTATION_COUNT + 1))
    while keys and len(selected) < MAX_KEYWORDS and row_count - basis.shape[1] > 2:
        residuals = _compute_residuals(design.target, basis)
        if np.linalg.norm(residuals) <= 1e-9 * np.linalg.norm(design.target):
            break
        weights = np.where(
            residual_squared_norms > 1e-6, 1 / np.sqrt(np.maximum(residual_squared_norms, 1e-6)), 0
        )
        correlations = _compute_partial_correlations(term_matrix, weights, residuals)
        best_index = int(np.argmax(correlations >= correlations.max() * (1 - 1e-9)))
        null_maxima = (
            _compute_partial_correlations(
                term_matrix, weights, _compute_residuals(rng.permutation(residuals), basis)
            ).max()
            for _ in range(PERMUTATION_COUNT)
        )
        threshold = correlations[best_index] * (1 - 1e-9)
        if len(list(islice(filter(threshold.__le__, null_maxima), max_exceedances))) == max_exceedances:
            break
        selected.append(best_index)
        direction = (
            _compute_residuals(term_matrix[[best_index]].toarray().ravel(), basis) * weights[best_index]
        )
        basis = np.column_stack([basis, direction])
        residual_squared_norms = residual_squared_norms - np.square(term_matrix @ direction)
    if not selected:
        return []
    effects = np.linalg.lstsq(np.column_stack([term_matrix[selected].toarray().T, drivers]), design.target)[0]
    return [
        Keyword(keys[index], spellings[index], int(counts[index]), float(effect))
        for index, effect in zip(selected, effects, strict=False)
    ]


def _compute_partial_correlations(
    term_matrix: "scipy.sparse.csr_array", weights: FloatArray, residuals: FloatArray
) -> FloatArray:
    """Return each term's absolute partial correlation with `residuals`. `weights` are inverse term norms."""
    return np.asarray(np.abs(term_matrix @ residuals) * weights / np.linalg.norm(residuals))


def _compute_residuals(values: FloatArray, basis: FloatArray) -> FloatArray:
    """Return `values` minus their projection onto the orthonormal `basis`."""
    return values - basis @ (basis.T @ values)


def _build_candidate_matrix(
    descriptions: Sequence[str],
) -> tuple[list[str], list[str], "scipy.sparse.csr_array"]:
    """Return the keys, spellings and term-document matrix of the candidate terms in `descriptions`.

    Unigrams precede bigrams, so a tie selects the unigram.
    """
    document_terms = [extract_terms(text) for text in descriptions]
    vocabulary, term_matrix = build_term_document_matrix(descriptions)
    counts = np.diff(term_matrix.indptr).tolist()
    spellings: dict[str, str] = {}
    spelling_counts = Counter(pair for document in document_terms for pair in document.items())
    for (key, spelling), _ in spelling_counts.most_common():
        if MIN_DOCUMENT_FREQUENCY <= counts[vocabulary[key]] <= len(document_terms) - MIN_DOCUMENT_FREQUENCY:
            spellings.setdefault(key, spelling)
    keys = sorted(spellings, key=lambda key: (" " in spellings[key], key))
    return keys, [spellings[key] for key in keys], term_matrix[[vocabulary[key] for key in keys]]
