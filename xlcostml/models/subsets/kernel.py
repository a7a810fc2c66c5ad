"""Branch and bound for the best subsets, depth first.

A node at depth `d` has included or excluded each of the first `d` candidates. It has the cross products of
the undecided columns given the included ones, which yield its SSE. It also has their inverse cross products
in the equation with every candidate not excluded. That equation's SSE, plus the `j`-th smallest increase from
dropping one undecided candidate, is a lower bound on the SSE of every descendant that drops `j` of them.
"""

from xlcostml.jit import compile_kernel, compile_subroutine
from xlcostml.models.subsets.problem import MIN_PIVOT, MIN_SSE
from xlcostml.tables.types import FloatArray, IndexArray

# Subsets within this factor of a threshold are recorded too, so that the caller can break ties.
TIE_FACTOR = 1 + 1e-6
# The fields of a node. A slot is the index of its matrix in the stack of products or of inverses.
MASK, SIZE, COLUMN_COUNT, PRODUCT_SLOT, INVERSE_SLOT, VISIT_COUNT = range(6)


@compile_kernel()
def search_tree(
    products: FloatArray,
    inverses: FloatArray,
    starts: IndexArray,
    penalties: FloatArray,
    max_column_count: int,
    best_scores: FloatArray,
    score_rows: IndexArray,
    nodes: IndexArray,
    increases: FloatArray,
    found_masks: IndexArray,
    found_scores: FloatArray,
) -> int:
    """Record each subset that is among the best when it is visited, and return their number.

    `products` and `inverses` are stacks of lower triangles, with the root's in slot 0. Candidate `i` has the
    columns from `starts[i]` to `starts[i + 1]`. Row `score_rows[size]` of `best_scores` holds the ascending
    scores that a subset of that size competes with. `nodes`, all zero, and `increases` are workspace.
    """
    found_count, depth, candidate_count = 0, 0, len(starts) - 1
    target, last_rank = starts[candidate_count], best_scores.shape[1] - 1
    while depth >= 0:
        nodes[depth, VISIT_COUNT] += 1
        visit_count = nodes[depth, VISIT_COUNT]
        if depth == candidate_count or visit_count == 3:
            depth -= 1
            continue
        if visit_count == 1 and not _is_promising(
            inverses, starts, penalties, max_column_count, best_scores, score_rows, nodes, increases, depth
        ):
            depth -= 1
            continue
        start, end, child = starts[depth], starts[depth + 1], depth + 1
        for field in range(VISIT_COUNT):
            nodes[child, field] = nodes[depth, field]
        nodes[child, VISIT_COUNT] = 0
        # The first visit includes the candidate, which updates the products. The second updates the inverse.
        is_included = visit_count == 1
        if is_included and nodes[depth, COLUMN_COUNT] + end - start > max_column_count:
            continue
        slot_field = PRODUCT_SLOT if is_included else INVERSE_SLOT
        if not _eliminate_candidate(
            products if is_included else inverses, nodes[depth, slot_field], child, start, end
        ):
            continue
        nodes[child, slot_field] = child
        if is_included:
            nodes[child, MASK] += 1 << depth
            nodes[child, SIZE] += 1
            nodes[child, COLUMN_COUNT] += end - start
            score = max(products[child, target, target], MIN_SSE) * penalties[nodes[child, COLUMN_COUNT]]
            score_row = score_rows[nodes[child, SIZE]]
            is_recorded = score <= best_scores[score_row, last_rank] * TIE_FACTOR
            for row in range(target + 1, products.shape[1]):
                is_recorded &= products[child, row, target] >= 0
            if is_recorded:
                found_masks[found_count], found_scores[found_count] = nodes[child, MASK], score
                found_count += 1
                for rank in range(last_rank + 1):
                    if score < best_scores[score_row, rank]:
                        score, best_scores[score_row, rank] = best_scores[score_row, rank], score
        depth = child
    return found_count


@compile_subroutine(forceinline=True)
def _eliminate_candidate(stack: FloatArray, source: int, destination: int, start: int, end: int) -> bool:
    """Eliminate the columns from `start` to `end` of slot `source`. Return whether they are independent."""
    for column in range(start, end):
        pivot = stack[source, column, column]
        if not pivot > MIN_PIVOT:
            return False
        for row in range(column + 1, stack.shape[1]):
            factor = stack[source, row, column] / pivot
            for other in range(column + 1, min(row + 1, stack.shape[2])):
                update = factor * stack[source, other, column]
                stack[destination, row, other] = stack[source, row, other] - update
        source = destination
    return True


@compile_subroutine(forceinline=True)
def _is_promising(
    inverses: FloatArray,
    starts: IndexArray,
    penalties: FloatArray,
    max_column_count: int,
    best_scores: FloatArray,
    score_rows: IndexArray,
    nodes: IndexArray,
    increases: FloatArray,
    depth: int,
) -> bool:
    """Return whether the node at `depth` may have a descendant that is among the best of its size."""
    slot, target, undecided_count = nodes[depth, INVERSE_SLOT], inverses.shape[2] - 1, len(starts) - 1 - depth
    min_width = target
    for count in range(undecided_count):
        start, end, increase = starts[depth + count], starts[depth + count + 1], 0.0
        min_width = min(min_width, end - start)
        for column in range(start, end):
            slope = inverses[slot, target, column]
            increase = max(increase, slope * slope / inverses[slot, column, column])
        index = count + 1
        while index > 1 and increases[index - 1] > increase:
            increases[index] = increases[index - 1]
            index -= 1
        increases[index] = increase
    increases[0] = 0.0
    for added_count in range(1, undecided_count + 1):
        column_count = nodes[depth, COLUMN_COUNT] + added_count * min_width
        if column_count > max_column_count:
            break
        min_sse = increases[undecided_count - added_count] - inverses[slot, target, target]
        threshold = best_scores[score_rows[nodes[depth, SIZE] + added_count], best_scores.shape[1] - 1]
        if max(min_sse, MIN_SSE) * penalties[column_count] <= threshold * TIE_FACTOR:
            return True
    return False
