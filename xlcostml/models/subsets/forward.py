"""Forward selection, which orders the candidates for the exact search, and shortlists them past its limit."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from xlcostml.models.subsets.problem import MIN_PIVOT, MIN_SSE, SubsetProblem, round_scores
from xlcostml.tables.types import FloatArray


def select_forward(problem: SubsetProblem, step_count: int) -> list[int]:
    """Return `step_count` candidate indexes in order of entry, ignoring sign constraints.

    Once no candidate can enter, the rest follow by their score alone.
    """
    products, widths, starts = problem.products.copy(), problem.widths, problem.starts
    target_index = products.shape[1] - 1
    category_indexes = np.flatnonzero(widths > 1).tolist()
    penalties = problem.column_penalty**widths
    order: list[int] = []
    column_count, diagonal, target_products = 0, products.diagonal(), products[target_index]
    first_scores = np.ones(len(widths))
    while len(order) < step_count:
        pivots, covariances = diagonal[starts], target_products[starts]
        is_blocked = pivots <= MIN_PIVOT
        slopes = covariances / np.maximum(pivots, MIN_PIVOT)
        gains = slopes * covariances
        for index in category_indexes:
            if not is_blocked[index]:
                gains[index] = _compute_block_gain(
                    products, slice(starts[index], starts[index] + widths[index])
                )
                is_blocked[index] = gains[index] < 0
        step_scores = np.maximum(target_products[-1] - gains, MIN_SSE) * penalties
        step_scores[is_blocked | (widths > problem.max_column_count - column_count)] = np.inf
        if not order:
            first_scores = step_scores
        best_index = int(round_scores(step_scores).argmin())
        if step_scores[best_index] == np.inf:
            break
        order.append(best_index)
        for column in range(starts[best_index], starts[best_index] + widths[best_index]):
            products -= products[:, column, None] * (products[column] / diagonal[column])
            column_count += 1
    remaining = (i for i in np.argsort(round_scores(first_scores), kind="stable").tolist() if i not in order)
    return [*order, *remaining][:step_count]


def _compute_block_gain(products: FloatArray, columns: slice) -> float:
    """Return the fall in SSE from adding `columns` of `products`, or -1 if they are linearly dependent."""
    factor, status = dpotrf(products[columns, columns], lower=True)
    if status or factor.diagonal().min() ** 2 <= MIN_PIVOT:
        return -1.0
    projection = dtrtrs(factor, products[columns, -1], lower=True)[0]
    return float(projection @ projection)
