"""The best subsets of each size: by enumeration if there are few candidates, else by branch and bound."""

from typing import NamedTuple

import numpy as np

from xlcostml.models.subsets.forward import select_forward
from xlcostml.models.subsets.problem import (
    MIN_PIVOT,
    MIN_SSE,
    SubsetProblem,
    eliminate_columns,
    round_scores,
)
from xlcostml.tables.types import FloatArray, IndexArray

MAX_EXACT_CANDIDATES = 20
# Enumeration needs no compiled kernel. It is used up to this many subsets times squared columns.
MAX_ENUMERATED_CANDIDATES, MAX_ENUMERATED_CELLS = 12, 2**12 * 50**2
# It makes singular cross products invertible. Their bounds are then lowered by `SINGULAR_SLACK`.
SINGULAR_RIDGE, SINGULAR_SLACK = 1e-10, 1e-4


class ScoredSubset(NamedTuple):
    """The `candidate_indexes` of a subset, and its `rank` from 0 among the subsets of its size."""

    candidate_indexes: list[int]
    rank: int
    sse: float
    column_count: int


def find_best_subsets(problem: SubsetProblem, count_per_size: int | None) -> list[ScoredSubset]:
    """Return the best `count_per_size` nonempty subsets of each size, best first, or for None only the best.

    Past `MAX_EXACT_CANDIDATES`, only the candidates that forward selection enters first are searched.
    """
    count = len(problem.widths)
    if count <= MAX_ENUMERATED_CANDIDATES and 2**count * problem.products.size <= MAX_ENUMERATED_CELLS:
        # The widest come first, while there are few subsets to hold their columns.
        order = np.argsort(-problem.widths, kind="stable").tolist()
        masks, scores = _enumerate_subsets(problem.take(order))
    else:
        order = select_forward(problem, min(count, MAX_EXACT_CANDIDATES))
        masks, scores = _search_with_bounds(problem.take(order), count_per_size)
    keys = round_scores(scores)
    if count_per_size is None:
        is_best = keys == keys.min(initial=np.inf)
        masks, scores, keys = masks[is_best], scores[is_best], keys[is_best]
    # Ties go to the earliest candidates in the original order, which rounding error cannot change.
    sorted_order = np.sort(order)
    is_member = (masks[:, None] & (1 << np.argsort(order))) != 0
    sizes = is_member.sum(axis=1)
    by_size = np.lexsort([is_member @ (1 << np.arange(len(order))), keys, sizes])
    ranks = np.empty(len(masks), np.intp)
    ranks[by_size] = np.arange(len(masks)) - np.searchsorted(sizes[by_size], sizes[by_size])
    best = by_size[ranks[by_size] < (count_per_size or 1)]
    best = best[np.argsort(keys[best], kind="stable")][: None if count_per_size else 1]
    column_counts = is_member[best] @ problem.widths[sorted_order]
    sses = scores[best] / problem.column_penalty**column_counts
    members = [sorted_order[row].tolist() for row in is_member[best]]
    return list(map(ScoredSubset, members, ranks[best].tolist(), sses.tolist(), column_counts.tolist()))


def _enumerate_subsets(problem: SubsetProblem) -> tuple[IndexArray, FloatArray]:
    """Return the bit mask and the score of every admissible nonempty subset of `problem`."""
    products, column_counts, is_valid = problem.products[:, :, None], np.zeros(1, np.intp), np.ones(1, bool)
    for width in problem.widths.tolist():
        included, is_independent = eliminate_columns(products, width)
        products = np.concatenate([products[width:, width:], included], axis=2)
        column_counts = np.concatenate([column_counts, column_counts + width])
        is_valid = np.concatenate([is_valid, is_valid & is_independent])
    is_valid &= (column_counts <= problem.max_column_count) & (products[1:, 0] >= 0).all(axis=0)
    masks = is_valid.nonzero()[0]
    masks = masks[(masks > 0) & (np.bitwise_count(masks) <= problem.max_size)]
    return masks, np.maximum(products[0, 0, masks], MIN_SSE) * problem.column_penalty ** column_counts[masks]


def _search_with_bounds(problem: SubsetProblem, count_per_size: int | None) -> tuple[IndexArray, FloatArray]:
    """Return the bit masks and scores of admissible subsets that include the best `count_per_size`."""
    # Imported here, so that small tables neither import numba nor wait for compilation.
    from xlcostml.models.subsets import kernel

    count, column_count = len(problem.widths), problem.products.shape[1]
    products = np.empty((count + 1, *problem.products.shape))
    inverses = np.empty((count + 1, column_count, column_count))
    products[0], inverses[0] = problem.products, _invert_products(problem.products[:column_count])
    # Row 0 is for the sizes that are not allowed. Without `count_per_size`, all others compete in row 1.
    best_scores = np.full((count + 1, count_per_size or 1), np.inf)
    best_scores[0] = -np.inf
    sizes = np.arange(count + 1)
    masks, scores = np.empty(2**count, np.intp), np.empty(2**count)
    found_count = kernel.search_tree(
        products,
        inverses,
        np.append(problem.starts, column_count - 1),
        problem.column_penalty ** np.arange(column_count),
        problem.max_column_count,
        best_scores,
        np.where(sizes <= problem.max_size, sizes if count_per_size else 1, 0),
        np.zeros((count + 1, kernel.VISIT_COUNT + 1), np.intp),
        np.empty(count + 1),
        masks,
        scores,
    )
    return masks[:found_count], scores[:found_count]


def _invert_products(products: FloatArray) -> FloatArray:
    """Return `[[inverse, slopes], [slopes, -SSE]]` for `products`, with the SSE less its possible error."""
    eigenvalues, eigenvectors = np.linalg.eigh(products[:-1, :-1])
    if eigenvalues[0] <= MIN_PIVOT:
        eigenvalues, slack = np.maximum(eigenvalues, 0) + SINGULAR_RIDGE, SINGULAR_SLACK
    else:
        slack = 1e-13 / eigenvalues[0]
    factor = np.vstack([eigenvectors, products[-1, :-1] @ eigenvectors])
    inverse: FloatArray = (factor / eigenvalues) @ factor.T
    inverse[-1, -1] += slack - products[-1, -1]
    return inverse
