"""The arrays and parameters that the tree kernels take."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from xlcostml.tables.types import BoolArray, FloatArray, IndexArray

UInt32Array = NDArray[np.uint32]
NodeArray = NDArray[Any]
Int8Array = NDArray[np.int8]

# `value` is a split's threshold or a leaf's prediction. The right child's index is `left + 1`.
# A leaf has `term` -1 and is its own left child.
NODE_DTYPE = np.dtype([("term", np.int32), ("left", np.uint32), ("value", np.float64)])
# A node's slices of `Workspace.sorted_rows` and `Workspace.case_indexes`, its weight and its mean target.
SPAN_DTYPE = np.dtype(
    [(name, np.intp) for name in ("depth", "start", "stop", "case_start", "case_stop")]
    + [("weight", np.float64), ("mean", np.float64)]
)


class RankEncoding(NamedTuple):
    """Integer codes for each driver, so that split search needs no sorting.

    A numeric driver's code is its rank or bin. A category's code is the 1-based index of its indicator, or 0
    for a level without one. Split search uses a histogram of codes, or presorted rows if there are many
    codes.
    """

    codes: UInt32Array
    # A code of driver j covers the values from bin_minima[i] to bin_maxima[i], where i = bin_offsets[j] +
    # code.
    bin_offsets: IndexArray
    bin_minima: FloatArray
    bin_maxima: FloatArray
    first_term: IndexArray
    is_category: BoolArray
    # Each driver's index in `sorted_rows`, or -1 if it uses a histogram.
    sorted_index: IndexArray
    # If no driver is sorted, it holds the rows in input order.
    sorted_rows: UInt32Array


class GrowthLimits(NamedTuple):
    """`TreeParameters` with sample counts converted to sums of weights."""

    max_depth: int
    min_leaf_weight: float
    min_split_weight: float
    max_features: int


class TreeParameters(NamedTuple):
    """Limits on tree growth, named as in scikit-learn."""

    max_depth: int
    min_samples_leaf: int
    min_samples_split: int
    # The number of drivers sampled per split. 0 evaluates all in order, so ties do not depend on a seed.
    max_features: int


class Workspace(NamedTuple):
    """Preallocated buffers and random state for the kernels."""

    random_state: NDArray[np.uint64]
    driver_order: UInt32Array
    # Each row's weight in the current tree: its multiplicity in a bootstrap sample, or else its row weight.
    weight: FloatArray
    # Double buffer for the sampled rows of `RankEncoding.sorted_rows`. A split partitions one into the other.
    sorted_rows: UInt32Array
    goes_right: Int8Array
    # Each row's weight times its deviation from the node mean.
    centered: FloatArray
    # Interleaved sums of `weight` and `centered` for each code.
    histogram: FloatArray
    # One record of SPAN_DTYPE for each node of the current tree.
    spans: NodeArray
    # The nodes that are still to be split.
    stack: UInt32Array
    # The only design rows that the trees will predict, or none if they may predict any.
    cases: FloatArray
    # The indexes of `cases`, which each split partitions in place.
    case_indexes: UInt32Array
    node_buffer: UInt32Array
