"""Numba kernels that fit and evaluate single trees, forests and boosted ensembles.

They are in one module because numba's cache is not invalidated by a change to a callee in another module. Hot
indexes are unsigned, which avoids the negative-index check, and the inner loops avoid unpredictable branches.
"""

from typing import Any, NamedTuple

import numpy as np

from xlcostml.jit import compile_kernel, compile_subroutine
from xlcostml.models.trees.structures import (
    GrowthLimits,
    Int8Array,
    NodeArray,
    RankEncoding,
    UInt32Array,
    Workspace,
)
from xlcostml.tables.types import FloatArray, IndexArray

# The gain that a later split must exceed, and the codes on each side of this driver's best split. The first
# code is -1 if no split of this driver exceeded the earlier gain.
SplitCandidate = tuple[float, Any, Any]

# Gains that differ by less than this fraction of the node's squared error are tied; the first is selected.
TIE_TOLERANCE = 1e-10
# A node is pure if its targets differ by less than this fraction of their mean.
PURITY_TOLERANCE = 1e-14
# Indexing this converts a Boolean to a float without a branch.
ZERO_OR_ONE = np.array([0.0, 1.0])

jit_kernel = compile_kernel()
jit_inline = compile_subroutine(forceinline=True)


class NodeStatistics(NamedTuple):
    """The statistics of a node that are needed to compute the gain of a split."""

    weight: float
    # The mean of `centered`. It is rounding error, but matters when targets differ only in their last digits.
    mean_residual: float
    # No gain can exceed the mean squared error.
    mse: float
    min_leaf_weight: float


@jit_inline
def _draw_integer(state: Any, upper_bound: int) -> tuple[Any, int]:
    """Return the next `state` of Knuth's 64-bit LCG, and an integer below `upper_bound` from its top bits."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, int(np.intp(((state >> np.uint64(32)) * np.uint64(upper_bound)) >> np.uint64(32)))


@jit_inline
def _mix_bits(state: Any) -> Any:
    """Return a hash of `state`, by SplitMix64's two multiplications, to decorrelate nearby seeds."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    return (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)


@jit_inline
def _find_weighted_row(value: float, cumulative_weights: FloatArray) -> int:
    """Return the first index at which `cumulative_weights` reaches `value`."""
    low, high = 0, len(cumulative_weights) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative_weights[middle] < value else (low, middle)
    return low


@jit_inline
def _exceeds_gain(weight: float, centered: float, node: NodeStatistics, min_gain: float) -> bool:
    """Return whether `_compute_gain` may exceed `min_gain`. It is cheaper, and is false for most splits."""
    return (centered - weight * node.mean_residual) ** 2 > min_gain * weight * (node.weight - weight)


@jit_inline
def _compute_gain(weight: float, centered: float, node: NodeStatistics) -> float:
    """Return the SSE reduction per unit of `node` weight, for a child with sums `weight` and `centered`."""
    return (centered - weight * node.mean_residual) ** 2 / (weight * (node.weight - weight))


@jit_inline
def _has_large_leaves(weight: float, node: NodeStatistics) -> bool:
    """Return whether a child of `weight` and its sibling both have the minimum weight of a leaf."""
    return min(weight, node.weight - weight) >= node.min_leaf_weight


@jit_inline
def _find_split_in_sorted_rows(
    codes: UInt32Array, rows: UInt32Array, workspace: Workspace, node: NodeStatistics, min_gain: float
) -> SplitCandidate:
    """Search `rows`, which are sorted by code, for a split whose gain exceeds `min_gain`."""
    weight = centered = 0.0
    best_index = -1
    for i in range(len(rows) - 1):
        row = rows[i]
        weight += workspace.weight[row]
        centered += workspace.centered[row]
        if _exceeds_gain(weight, centered, node, min_gain) and (
            _has_large_leaves(weight, node) & (codes[row] != codes[rows[i + 1]])
        ):
            best_index, min_gain = i, _compute_gain(weight, centered, node) + TIE_TOLERANCE * node.mse
    if best_index < 0:
        return min_gain, -1, -1
    return min_gain, np.intp(codes[rows[best_index]]), np.intp(codes[rows[best_index + 1]])


@jit_inline
def _find_split_in_histogram(
    codes: UInt32Array,
    code_count: int,
    is_category: bool,
    rows: UInt32Array,
    workspace: Workspace,
    node: NodeStatistics,
    min_gain: float,
) -> SplitCandidate:
    """Search a histogram of the codes of `rows` for a split whose gain exceeds `min_gain`.

    A numeric split separates all codes up to a threshold. A categorical split separates one code from the
    rest.
    """
    histogram = workspace.histogram
    for code in range(2 * code_count):
        histogram[code] = 0.0
    for row in rows:
        code = codes[row]
        updated_sums = (
            histogram[2 * code] + workspace.weight[row],
            histogram[2 * code + 1] + workspace.centered[row],
        )
        histogram[2 * code], histogram[2 * code + 1] = updated_sums
    weight = centered = 0.0
    best_code = -1
    for code in range(np.uint32(is_category), np.uint32(code_count)):
        if is_category:
            weight = centered = 0.0
        weight += histogram[2 * code]
        centered += histogram[2 * code + 1]
        if _exceeds_gain(weight, centered, node, min_gain) and _has_large_leaves(weight, node):
            best_code, min_gain = (
                int(np.intp(code)),
                _compute_gain(weight, centered, node) + TIE_TOLERANCE * node.mse,
            )
    next_code = best_code + 1
    while (best_code >= 0) & (next_code < code_count) & (histogram[2 * next_code] == 0):
        next_code += 1
    return min_gain, best_code, next_code


@jit_inline
def _partition_rows(
    rows: UInt32Array, goes_right: Int8Array, output: UInt32Array, left: Any, right: Any
) -> None:
    """Stably partition `rows` by `goes_right` into `output`, starting at the indexes `left` and `right`."""
    for i in range(len(rows)):
        side = np.intp(goes_right[rows[i]])
        output[np.uint64(right if side else left + i)] = rows[i]
        left -= side
        right += side


@jit_inline
def _compute_threshold(low: float, high: float) -> float:
    """Return the midpoint of `low` and `high` plus a tolerance, so that a value at the midpoint goes left."""
    midpoint = low / 2 + high / 2
    midpoint += min(1e-13 * (abs(midpoint) + high - low), (high - low) / 4)
    return midpoint if midpoint < high else low


@jit_inline
def _start_leaf(
    span: Any, depth: int, rows: tuple[int, int], cases: tuple[int, int], weight: float, total: float
) -> None:
    """Fill `span` with the slices `rows` and `cases`, its `weight`, and the target's weighted `total`."""
    span.depth, span.weight, span.mean = depth, weight, total / weight
    span.start, span.stop = rows
    span.case_start, span.case_stop = cases


@jit_inline
def _add_leaf(
    parameters: GrowthLimits, workspace: Workspace, nodes: NodeArray, root: int, node: int, stack_size: int
) -> int:
    """Store `node` as a leaf, push it if it may need a split, and return the new `stack_size`."""
    span, entry = workspace.spans[node], nodes[root + node]
    entry.term, entry.left, entry.value = -1, root + node, span.mean
    workspace.stack[stack_size] = node
    is_reached = (span.case_stop > span.case_start) | (len(workspace.cases) == 0)
    is_large = (span.weight >= parameters.min_split_weight) & (span.stop - span.start > 1)
    return int(stack_size + (is_reached & is_large & (span.depth < parameters.max_depth)))


@jit_inline
def _find_best_split(
    ranks: RankEncoding,
    parameters: GrowthLimits,
    workspace: Workspace,
    sorted_rows: UInt32Array,
    first: int,
    last: int,
    node: NodeStatistics,
    state: Any,
) -> tuple[int, int, int]:
    """Return the best driver for `sorted_rows[:, first:last]`, or -1, and the codes around its split."""
    driver_order = workspace.driver_order
    for driver in range(len(driver_order)):
        driver_order[driver] = driver
    min_gain, best_driver, left_code, right_code = -1.0, -1, -1, -1
    for tried_count in range(len(driver_order)):
        if best_driver >= 0 and (0 < parameters.max_features <= tried_count or min_gain > node.mse):
            break
        driver = tried_count
        if parameters.max_features:
            state, offset = _draw_integer(state, len(driver_order) - tried_count)
            driver = int(np.intp(driver_order[tried_count + offset]))
            driver_order[tried_count + offset] = driver_order[tried_count]
        codes, sorted_index = ranks.codes[driver], ranks.sorted_index[driver]
        rows = sorted_rows[max(sorted_index, 0)][first:last]
        if sorted_index >= 0:
            min_gain, low, high = _find_split_in_sorted_rows(codes, rows, workspace, node, min_gain)
        else:
            code_count = ranks.bin_offsets[driver + 1] - ranks.bin_offsets[driver]
            min_gain, low, high = _find_split_in_histogram(
                codes, code_count, ranks.is_category[driver], rows, workspace, node, min_gain
            )
        if low >= 0:
            best_driver, left_code, right_code = driver, low, high
    return best_driver, left_code, right_code


@jit_kernel
def grow_tree(
    ranks: RankEncoding,
    target: FloatArray,
    parameters: GrowthLimits,
    workspace: Workspace,
    nodes: NodeArray,
    root: int,
) -> int:
    """Fit a tree to the rows with nonzero weight, store it in `nodes` from `root`, and return its size.

    If `workspace` has cases, a node that none of them reaches is not split. Each node seeds its own random
    numbers, so that leaves the other nodes unchanged.
    """
    weight, goes_right, spans = workspace.weight, workspace.goes_right, workspace.spans
    cases, case_indexes, stack = workspace.cases, workspace.case_indexes, workspace.stack
    row_count, total_weight, total = 0, 0.0, 0.0
    for row in range(len(weight)):
        goes_right[row] = weight[row] == 0
        row_count += weight[row] > 0
        total_weight += weight[row]
        total += weight[row] * target[row]
    for sorted_index in range(len(ranks.sorted_rows)):
        _partition_rows(
            ranks.sorted_rows[sorted_index],
            goes_right,
            workspace.sorted_rows[0, sorted_index],
            np.intp(0),
            np.intp(row_count),
        )
    tree_seed = workspace.random_state[0] = _draw_integer(workspace.random_state[0], 1)[0]
    zero = np.intp(0)
    _start_leaf(spans[0], zero, (zero, row_count), (zero, len(cases)), total_weight, total)
    tree_size, stack_size = 1, _add_leaf(parameters, workspace, nodes, root, zero, zero)
    while stack_size:
        stack_size -= 1
        node = np.intp(stack[stack_size])
        span = spans[node]
        first, last, depth, mean = span.start, span.stop, span.depth, span.mean
        sorted_rows = workspace.sorted_rows[depth & 1]
        rows = sorted_rows[0][first:last]
        sse = residual_sum = 0.0
        for row in rows:
            centered = workspace.centered[row] = weight[row] * (target[row] - mean)
            residual_sum += centered
            sse += centered * (target[row] - mean)
        if sse <= span.weight * (PURITY_TOLERANCE * mean) ** 2:
            continue
        statistics = NodeStatistics(
            span.weight, residual_sum / span.weight, sse / span.weight, parameters.min_leaf_weight
        )
        state = _mix_bits(tree_seed + np.uint64(depth * len(weight) + first))
        driver, left_code, right_code = _find_best_split(
            ranks, parameters, workspace, sorted_rows, first, last, statistics, state
        )
        if driver < 0:
            continue

        term, threshold = ranks.first_term[driver], 0.5
        if ranks.is_category[driver]:
            term += left_code - 1
            min_right_code, max_right_code = left_code, left_code
        else:
            start = ranks.bin_offsets[driver]
            threshold = _compute_threshold(
                ranks.bin_maxima[start + left_code], ranks.bin_minima[start + right_code]
            )
            min_right_code, max_right_code = right_code, len(ranks.bin_minima)
        entry = nodes[root + node]
        entry.term, entry.left, entry.value = term, root + tree_size, threshold
        codes, split_index = ranks.codes[driver], last
        left_weight = left_total = right_weight = right_total = 0.0
        for row in rows:
            goes_right[row] = right = (codes[row] >= min_right_code) & (codes[row] <= max_right_code)
            split_index -= right
            share = weight[row] * ZERO_OR_ONE[np.uint32(right)]
            right_weight += share
            right_total += share * target[row]
            left_weight += weight[row] - share
            left_total += (weight[row] - share) * target[row]
        case_split_index = span.case_start
        for i in range(span.case_start, span.case_stop):
            case = case_indexes[i]
            case_indexes[i], case_indexes[case_split_index] = case_indexes[case_split_index], case
            case_split_index += not cases[case, term] > threshold
        left_slices = (first, split_index), (span.case_start, case_split_index)
        right_slices = (split_index, last), (case_split_index, span.case_stop)
        _start_leaf(spans[tree_size], depth + 1, *left_slices, left_weight, left_total)
        _start_leaf(spans[tree_size + 1], depth + 1, *right_slices, right_weight, right_total)
        previous_stack_size = stack_size
        for _ in range(2):
            stack_size = _add_leaf(parameters, workspace, nodes, root, tree_size, stack_size)
            tree_size += 1
        for sorted_index in range(len(sorted_rows) if stack_size > previous_stack_size else 0):
            _partition_rows(
                sorted_rows[sorted_index][first:last],
                goes_right,
                workspace.sorted_rows[~depth & 1, sorted_index],
                first,
                split_index,
            )
    return tree_size


@compile_subroutine()
def _add_tree_predictions(
    nodes: NodeArray,
    root: int,
    matrix: FloatArray,
    rows: UInt32Array,
    totals: FloatArray,
    node_buffer: UInt32Array,
) -> None:
    """Add the predictions of the tree at `root` to `totals[rows]`. Rows are traversed in blocks for speed."""
    for first in range(0, len(rows), len(node_buffer)):
        block = rows[first : first + len(node_buffer)]
        for i in range(len(block)):
            node_buffer[i] = root
        # The bitwise AND in `terms` is negative only if every row of the block is at a leaf.
        terms = nodes[root].term
        while terms >= 0:
            terms = -1
            for i in range(len(block)):
                entry = nodes[node_buffer[i]]
                value = matrix[block[i], np.uint32(max(entry.term, 0))]
                node_buffer[i] = child = np.uint32(entry.left + ((value > entry.value) & (entry.term >= 0)))
                terms &= nodes[child].term
        for i in range(len(block)):
            totals[block[i]] += nodes[node_buffer[i]].value


@jit_kernel
def add_ensemble_predictions(
    nodes: NodeArray,
    roots: IndexArray,
    matrix: FloatArray,
    rows: UInt32Array,
    totals: FloatArray,
    node_buffer: UInt32Array,
) -> None:
    """Add the predictions of all trees in `roots` to `totals[rows]`."""
    for root in roots:
        _add_tree_predictions(nodes, root, matrix, rows, totals, node_buffer)


@jit_kernel
def grow_bagged_trees(
    ranks: RankEncoding,
    matrix: FloatArray,
    target: FloatArray,
    row_weights: FloatArray,
    cumulative_weights: FloatArray,
    sample_size: int,
    parameters: GrowthLimits,
    workspace: Workspace,
    nodes: NodeArray,
    roots: IndexArray,
    totals: FloatArray,
    oob_counts: FloatArray,
    errors: FloatArray,
) -> int:
    """Fit each tree to a bootstrap sample of `sample_size` rows, and return the total node count.

    Rows are drawn uniformly if `cumulative_weights` is empty, and otherwise in proportion to their weights.
    `totals` and `oob_counts` accumulate each row's out-of-bag predictions. `errors` receives the out-of-bag
    MSE, with `row_weights`, after each tree. All three are skipped if `workspace` has cases.
    """
    weight, oob_rows = workspace.weight, workspace.sorted_rows[0, 0]
    node_count: Any = np.intp(0)
    for tree_index in range(len(roots)):
        for row in range(len(target)):
            weight[row] = 0.0
        state = workspace.random_state[0]
        for _ in range(sample_size):
            if len(cumulative_weights):
                state, draw = _draw_integer(state, 1 << 31)
                row = _find_weighted_row(
                    (draw + 0.5) / (1 << 31) * cumulative_weights[-1], cumulative_weights
                )
            else:
                state, row = _draw_integer(state, len(target))
            weight[row] += 1.0
        workspace.random_state[0] = state
        roots[tree_index] = node_count
        node_count += grow_tree(ranks, target, parameters, workspace, nodes, node_count)
        if len(workspace.cases):
            continue
        row_count = 0
        for row in range(len(target)):
            oob_rows[row_count] = row
            row_count += weight[row] == 0
        for row in oob_rows[:row_count]:
            oob_counts[row] += 1
        _add_tree_predictions(
            nodes, roots[tree_index], matrix, oob_rows[:row_count], totals, workspace.node_buffer
        )
        sse = oob_weight = 0.0
        for row in range(len(target)):
            if oob_counts[row] > 0:
                sse += row_weights[row] * (totals[row] / oob_counts[row] - target[row]) ** 2
                oob_weight += row_weights[row]
        errors[tree_index] = sse / oob_weight if oob_weight else np.inf
    return int(node_count)


@jit_kernel
def grow_boosted_trees(
    ranks: RankEncoding,
    matrix: FloatArray,
    residuals: FloatArray,
    row_weights: FloatArray,
    training: UInt32Array,
    held_out: UInt32Array,
    sample_size: int,
    rate: float,
    parameters: GrowthLimits,
    workspace: Workspace,
    nodes: NodeArray,
    roots: IndexArray,
    sse: FloatArray,
) -> int:
    """Fit each tree to the `residuals` of `sample_size` training rows, and return the total node count.

    A leaf stores its negated step, so adding a tree's predictions updates `residuals` in place. `sse`
    receives the sum of squared `held_out` residuals, with `row_weights`, after each tree.
    """
    node_count: Any = np.intp(0)
    for tree_index in range(len(roots)):
        remaining_draws, state = sample_size, workspace.random_state[0]
        for training_index in range(len(training)):
            state, draw = _draw_integer(state, len(training) - training_index)
            is_drawn = int(draw < remaining_draws)
            workspace.weight[training[training_index]] = (
                ZERO_OR_ONE[np.uint32(is_drawn)] * row_weights[training[training_index]]
            )
            remaining_draws -= is_drawn
        workspace.random_state[0] = state
        tree_size = grow_tree(ranks, residuals, parameters, workspace, nodes, node_count)
        for node in range(node_count, node_count + tree_size):
            if nodes[node].term < 0:
                nodes[node].value *= -rate
        _add_tree_predictions(
            nodes, node_count, matrix, ranks.sorted_rows[0], residuals, workspace.node_buffer
        )
        for row in held_out:
            sse[tree_index] += row_weights[row] * residuals[row] ** 2
        roots[tree_index] = node_count
        node_count += tree_size
    return int(node_count)
