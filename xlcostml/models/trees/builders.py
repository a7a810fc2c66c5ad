"""Functions that fit trees, forests and boosted ensembles to a matrix and a target."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

import numpy as np

from xlcostml.models.trees import kernel
from xlcostml.models.trees.nodes import TreeNodes
from xlcostml.models.trees.structures import (
    NODE_DTYPE,
    SPAN_DTYPE,
    GrowthLimits,
    NodeArray,
    RankEncoding,
    TreeParameters,
    Workspace,
)
from xlcostml.preprocessing.encoding import Term
from xlcostml.preprocessing.splitters import Split
from xlcostml.preprocessing.weights import compute_mean
from xlcostml.tables.types import FloatArray, IndexArray

MAX_DEPTH = 50
MAX_TREES = 5_000
# The number of rows that traverse a tree together.
BLOCK_SIZE = 64
# Up to this many distinct values, a histogram finds a split faster than presorted rows do.
MAX_HISTOGRAM_VALUES = 12
# A sum of weights is accurate to this fraction of the total weight.
WEIGHT_TOLERANCE = 1e-11


@dataclass(frozen=True, eq=False)
class RankEncodedMatrix:
    """A design matrix and its rank encoding, reusable across trees, targets and folds."""

    matrix: FloatArray
    ranks: RankEncoding

    @classmethod
    def from_matrix(
        cls, matrix: FloatArray, terms: tuple[Term, ...] = (), bin_count: int | None = None
    ) -> "RankEncodedMatrix":
        """Rank-encode `matrix`.

        If `terms` is given, the indicator columns of a category are encoded as one driver. If `bin_count` is
        given, each numeric driver is reduced to at most that many quantile bins.
        """
        matrix = _as_kernel_array(matrix)
        column_indexes = [term.column_index for term in terms] or range(matrix.shape[1])
        widths = np.array([len(list(run)) for _, run in groupby(column_indexes)], dtype=np.intp)
        first_term = np.cumsum(widths) - widths
        row_count = len(matrix)
        codes = np.empty((len(widths), row_count), dtype=np.uint32)
        sorted_index = np.full(len(widths), -1, dtype=np.intp)
        bin_minima, bin_maxima, sorted_rows = [np.empty(0)], [np.empty(0)], list[IndexArray]()
        for driver_index, (first, width) in enumerate(zip(first_term.tolist(), widths.tolist(), strict=True)):
            if width > 1:
                codes[driver_index] = matrix[:, first : first + width] @ np.arange(1.0, width + 1)
                minima = maxima = np.zeros(width + 1)
            else:
                values = matrix[:, first].copy()
                order = values.argsort()
                codes[driver_index, order], minima, maxima = _encode_ranks(values[order], bin_count)
                if len(minima) > (bin_count or MAX_HISTOGRAM_VALUES):
                    sorted_index[driver_index] = len(sorted_rows)
                    sorted_rows.append(order)
            bin_minima.append(minima)
            bin_maxima.append(maxima)
        bin_offsets = np.cumsum([len(minima) for minima in bin_minima], dtype=np.intp)
        bin_bounds = np.concatenate(bin_minima), np.concatenate(bin_maxima)
        return cls(
            matrix,
            RankEncoding(
                codes,
                bin_offsets,
                *bin_bounds,
                first_term,
                widths > 1,
                sorted_index,
                np.array(sorted_rows or [np.arange(row_count)], np.uint32),
            ),
        )

    @property
    def driver_count(self) -> int:
        return len(self.ranks.codes)


@dataclass(frozen=True, eq=False)
class TreeEnsemble:
    """Trees stored in one node array. The prediction is `intercept + factor * sum(leaf values)`."""

    nodes: NodeArray
    roots: IndexArray
    intercept: float
    factor: float

    def predict(self, matrix: FloatArray) -> FloatArray:
        """Return the ensemble's prediction for each row of `matrix`."""
        totals, rows = np.zeros(len(matrix)), np.arange(len(matrix), dtype=np.uint32)
        scratch = np.empty(BLOCK_SIZE, dtype=np.uint32)
        kernel.add_ensemble_predictions(
            self.nodes, self.roots, _as_kernel_array(matrix), rows, totals, scratch
        )
        return self.intercept + self.factor * totals


@dataclass(frozen=True, eq=False)
class ForestResult:
    """A fitted forest and its out-of-bag (OOB) statistics."""

    ensemble: TreeEnsemble
    # Each row's mean prediction from the trees that did not sample it; NaN if every tree did.
    oob_predictions: FloatArray
    # Out-of-bag mean squared error after each tree; infinite until some row is out of bag.
    staged_oob_mse: FloatArray
    sample_size: int
    parameters: TreeParameters


@dataclass(frozen=True, eq=False)
class BoostingResult:
    """A fitted boosted ensemble and its validation errors."""

    ensemble: TreeEnsemble
    # The held-out rows' sum of squared errors after each tree.
    staged_validation_sse: FloatArray
    # The ensemble's prediction for every row, including the held-out ones.
    fitted_values: FloatArray


def grow_trees(
    encoded: RankEncodedMatrix,
    target: FloatArray,
    max_depth: int,
    leaf_sizes: Sequence[int],
    samples: Sequence[IndexArray],
    weights: FloatArray | None = None,
) -> tuple[TreeNodes, IndexArray]:
    """Fit a squared-error tree with `weights` for each of `leaf_sizes` to each of `samples` of row indexes.

    Return the nodes of all the trees, and their roots with shape (leaf size, sample).
    """
    workspace, target = _allocate_workspace(encoded, 0), _as_kernel_array(target)
    roots = np.empty((len(leaf_sizes), len(samples)), dtype=np.intp)
    nodes, node_count, tree_spans = np.empty(2 * len(target) * roots.size, dtype=NODE_DTYPE), 0, []
    for sample_index, row_indexes in enumerate(samples):
        sample_weights = None if weights is None else weights[row_indexes]
        workspace.weight[:] = 0.0
        workspace.weight[row_indexes] = 1.0 if sample_weights is None else sample_weights
        for leaf_index, leaf in enumerate(leaf_sizes):
            limits = _build_growth_limits(TreeParameters(max_depth, leaf, 2 * leaf, 0), sample_weights)
            tree_size = kernel.grow_tree(encoded.ranks, target, limits, workspace, nodes, node_count)
            tree_spans.append(workspace.spans[:tree_size].tobytes())
            roots[leaf_index, sample_index] = node_count
            node_count += tree_size
    # numpy concatenates structured arrays slowly.
    nodes, spans = nodes[:node_count], np.frombuffer(b"".join(tree_spans), SPAN_DTYPE)
    is_split, left = nodes["term"] >= 0, nodes["left"].astype(np.intp)
    return TreeNodes(
        term_index=nodes["term"].astype(np.intp),
        threshold=np.where(is_split, nodes["value"], 0.0),
        left=np.where(is_split, left, -1),
        right=np.where(is_split, left + 1, -1),
        value=spans["mean"].copy(),
        row_count=spans["stop"] - spans["start"],
    ), roots


def grow_forest(
    encoded: RankEncodedMatrix,
    target: FloatArray,
    tree_count: int,
    parameters: TreeParameters,
    sample_size: int | None = None,
    seed: int = 0,
    weights: FloatArray | None = None,
    cases: FloatArray | None = None,
) -> ForestResult:
    """Fit `tree_count` trees, each to a bootstrap sample of `sample_size` rows (default: the row count).

    Rows are drawn in proportion to their `weights`. Given `cases`, a design matrix, only the branches that
    they reach are grown: the result predicts them as the whole forest would, and has no OOB statistics.
    """
    row_count = len(target)
    sample_size = sample_size or row_count
    nodes, roots = _allocate_nodes(tree_count, sample_size, parameters)
    totals, oob_counts, errors = np.zeros(row_count), np.zeros(row_count), np.full(tree_count, np.inf)
    workspace, target = _allocate_workspace(encoded, seed, cases), _as_kernel_array(target)
    node_count = kernel.grow_bagged_trees(
        encoded.ranks,
        encoded.matrix,
        target,
        _as_kernel_array(np.ones(row_count) if weights is None else weights),
        np.empty(0) if weights is None else weights.cumsum(),
        sample_size,
        _build_growth_limits(parameters),
        workspace,
        nodes,
        roots,
        totals,
        oob_counts,
        errors,
    )
    nodes.resize(node_count, refcheck=False)
    oob_predictions = np.divide(totals, oob_counts, out=np.full(row_count, np.nan), where=oob_counts > 0)
    return ForestResult(
        TreeEnsemble(nodes, roots, 0.0, 1 / tree_count), oob_predictions, errors, sample_size, parameters
    )


def grow_boosted_trees(
    encoded: RankEncodedMatrix,
    target: FloatArray,
    tree_count: int,
    rate: float,
    parameters: TreeParameters,
    sample_fraction: float = 1.0,
    seed: int = 0,
    split: Split | None = None,
    weights: FloatArray | None = None,
) -> BoostingResult:
    """Fit `tree_count` boosted trees, each to a random `sample_fraction` of the training rows.

    `rate` is the learning rate. `split` holds the training and validation indexes; by default all rows are
    used for training. `weights` apply to the loss, and not to the sampling.
    """
    training, held_out = split or (np.arange(len(target)), np.arange(0))
    training_weights = None if weights is None else weights[training]
    intercept = compute_mean(target[training], training_weights)
    sample_size = int(np.ceil(sample_fraction * len(training)))
    nodes, roots = _allocate_nodes(tree_count, sample_size, parameters, weights is not None)
    residuals = _as_kernel_array(target - intercept)
    staged_sse = np.zeros(tree_count)
    workspace = _allocate_workspace(encoded, seed)
    sampling = training.astype(np.uint32), held_out.astype(np.uint32), sample_size
    node_count = kernel.grow_boosted_trees(
        encoded.ranks,
        encoded.matrix,
        residuals,
        _as_kernel_array(np.ones(len(target)) if weights is None else weights),
        *sampling,
        float(rate),
        _build_growth_limits(parameters, training_weights),
        workspace,
        nodes,
        roots,
        staged_sse,
    )
    nodes.resize(node_count, refcheck=False)
    return BoostingResult(TreeEnsemble(nodes, roots, intercept, -1.0), staged_sse, target - residuals)


def _encode_ranks(ascending: FloatArray, bin_count: int | None) -> tuple[IndexArray, FloatArray, FloatArray]:
    """Return the code of each value in `ascending`, and the minimum and maximum value of each code."""
    # True at each index where a new code starts, and at the end.
    edges = np.ones(len(ascending) + 1, dtype=bool)
    edges[1:-1] = ascending[1:] > ascending[:-1]
    if bin_count is not None and np.count_nonzero(edges) - 1 > bin_count:
        starts = np.flatnonzero(edges)
        edges[starts] = np.diff(starts * bin_count // len(ascending), prepend=-1) > 0
    return edges[:-1].cumsum() - 1, ascending[edges[:-1]], ascending[edges[1:]]


def _build_growth_limits(parameters: TreeParameters, weights: FloatArray | None = None) -> GrowthLimits:
    """Convert the sample counts in `parameters` to multiples of the mean of `weights`.

    A minimum leaf size of 1 is no constraint, so a row of any weight may then form a leaf.
    """
    max_depth, leaf, split, max_features = parameters
    if weights is None:
        return GrowthLimits(max_depth, float(leaf), float(split), max_features)
    tolerance = WEIGHT_TOLERANCE * float(weights.sum())
    min_leaf_weight = leaf * float(weights.mean()) - tolerance if leaf > 1 else tolerance
    return GrowthLimits(max_depth, min_leaf_weight, 2 * min_leaf_weight, max_features)


def _allocate_nodes(
    tree_count: int, row_count: int, parameters: TreeParameters, is_weighted: bool = False
) -> tuple[NodeArray, IndexArray]:
    """Allocate the node and root arrays for the worst case. Untouched pages use no physical memory."""
    # One heavy row can fill a leaf if the rows are weighted.
    max_leaf_count = row_count if is_weighted else max(row_count // parameters.min_samples_leaf, 1)
    capacity = tree_count * (2 * min(max_leaf_count, 1 << parameters.max_depth) - 1)
    return np.empty(capacity, dtype=NODE_DTYPE), np.empty(tree_count, dtype=np.intp)


@lru_cache(maxsize=16)
def _derive_random_state(seed: int) -> int:
    return int(np.random.SeedSequence(seed).generate_state(2).view(np.uint64)[0])


def _allocate_workspace(encoded: RankEncodedMatrix, seed: int, cases: FloatArray | None = None) -> Workspace:
    cases = np.empty((0, 0)) if cases is None else _as_kernel_array(cases)
    row_count = len(encoded.matrix)
    max_code_count = max(row_count, encoded.matrix.shape[1]) + 2
    return Workspace(
        random_state=np.array([_derive_random_state(seed)], dtype=np.uint64),
        driver_order=np.arange(encoded.driver_count, dtype=np.uint32),
        weight=np.zeros(row_count),
        sorted_rows=np.empty((2, len(encoded.ranks.sorted_rows), row_count), dtype=np.uint32),
        goes_right=np.empty(row_count, dtype=np.int8),
        centered=np.empty(row_count),
        histogram=np.zeros(2 * max_code_count),
        spans=np.empty(2 * row_count, dtype=SPAN_DTYPE),
        stack=np.empty(row_count + 1, dtype=np.uint32),
        cases=cases,
        case_indexes=np.arange(len(cases), dtype=np.uint32),
        node_buffer=np.empty(BLOCK_SIZE, dtype=np.uint32),
    )


def _as_kernel_array(values: FloatArray) -> FloatArray:
    """Return `values` as a writable, C-contiguous float64 array, so that numba compiles one signature."""
    return np.array(values, np.float64, order="C", copy=None if values.flags.writeable else True)
