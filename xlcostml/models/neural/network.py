"""Weight layout, training and prediction for one tanh network."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from xlcostml.models.neural import kernel
from xlcostml.models.neural.kernel import STRIDE, TrainingProblem
from xlcostml.tables.types import FloatArray, IndexArray

LayerSizes = tuple[int, ...]

BLOCK_SIZE = 256
# The vectorized loops process this many values per iteration, and their scalar remainder loop is slow.
VECTOR_WIDTH = 16
CACHE_LINE_BYTES = 64
# For a smaller array, reading its address takes longer than alignment saves.
MIN_ALIGNED_SIZE = 2_000


@dataclass(frozen=True, eq=False)
class Network:
    """A fitted network. Each matrix in `layers` has one row per node: its weights, then its bias."""

    layers: tuple[FloatArray, ...]

    def predict(self, inputs: FloatArray) -> FloatArray:
        """Return the network's output for each row of the scaled `inputs`."""
        *hidden_layers, output_layer = self.layers
        outputs = np.empty(len(inputs))
        for start in range(0, len(inputs), BLOCK_SIZE):
            values = inputs[start : start + BLOCK_SIZE]
            for layer in hidden_layers:
                values = np.tanh(values @ layer[:, :-1].T + layer[:, -1])
            outputs[start : start + BLOCK_SIZE] = values @ output_layer[0, :-1] + output_layer[0, -1]
        return outputs

    def sum_squared_weights(self) -> float:
        """Return the sum that decay multiplies, which excludes the biases."""
        return float(sum(np.vdot(layer[:, :-1], layer[:, :-1]) for layer in self.layers))


@dataclass(frozen=True, eq=False)
class WeightLayout:
    """The offsets of a network's weights in the kernel's flat, padded weight vector."""

    input_count: int
    layer_table: IndexArray
    # 1 for a penalized weight; 0 for a bias or padding.
    decay_mask: FloatArray
    # Each weight is initialized uniformly between minus and plus its bound.
    init_bounds: FloatArray

    def split_layers(self, weights: FloatArray) -> tuple[FloatArray, ...]:
        """Return one view of `weights` per layer, without padding."""
        layers, fan_in = [], self.input_count
        for width, node_count, start in self.layer_table.tolist():
            layers.append(
                weights[start : start + node_count * width].reshape(node_count, width)[:, : fan_in + 1]
            )
            fan_in = node_count
        return tuple(layers)


@lru_cache(maxsize=16)
def build_weight_layout(input_count: int, layer_sizes: LayerSizes) -> WeightLayout:
    """Return the layout of a network with `input_count` inputs and hidden layers of `layer_sizes`."""
    table, start = [], 0
    for fan_in, fan_out in pairwise((input_count, *layer_sizes, 1)):
        table.append((_round_up(fan_in + 1, STRIDE), fan_out, start))
        start += table[-1][0] * fan_out
    layout = WeightLayout(
        input_count, np.array(table, dtype=np.intp), *np.zeros((2, _round_up(start, VECTOR_WIDTH)))
    )
    for layer in layout.split_layers(layout.decay_mask):
        layer[:, :-1] = 1.0
    for layer_index, layer in enumerate(layout.split_layers(layout.init_bounds)):
        # With smaller initial weights between hidden layers, decay collapses a deep network to a constant.
        layer[:] = (2.0 if 0 < layer_index < len(layer_sizes) else 1.0) / np.sqrt(layer.shape[1])
    return layout


class Trainer:
    """Fits networks of any size to fixed, scaled `inputs` and `target`, with optional `row_weights`."""

    def __init__(self, inputs: FloatArray, target: FloatArray, row_weights: FloatArray | None = None) -> None:
        self.row_count, self.input_count = inputs.shape
        block_count = -(-self.row_count // BLOCK_SIZE)
        block_length = _round_up(-(-self.row_count // block_count), VECTOR_WIDTH)
        width = _round_up(self.input_count + 1, STRIDE)
        columns = np.zeros((width + 2, block_count * block_length))
        columns[: self.input_count, : self.row_count] = inputs.T
        columns[self.input_count, : self.row_count] = 1.0
        columns[width, : self.row_count] = target
        columns[width + 1, : self.row_count] = 1.0 if row_weights is None else row_weights
        table = columns.reshape(width + 2, block_count, block_length)
        self._blocks = (
            _copy_aligned(table[:width].swapaxes(0, 1)),
            _copy_aligned(table[width]),
            _copy_aligned(table[width + 1]),
        )

    def train_network(
        self,
        layer_sizes: LayerSizes,
        decay: float,
        rng: np.random.Generator,
        tolerance: float,
        max_evaluations: int,
    ) -> Network | None:
        """Train one network from a random initialization drawn from `rng`.

        Return None if the gradient norm per row does not reach `tolerance` within `max_evaluations`.
        """
        layout = build_weight_layout(self.input_count, layer_sizes)
        problem = self.build_problem(layer_sizes, decay)
        weights = (2 * rng.random(len(layout.init_bounds)) - 1) * layout.init_bounds
        # Size the L-BFGS history so that its update costs about half of a pass over the rows.
        history_size = min(max(self.row_count // 8, 32), 200)
        scratch = _allocate_aligned(4 + 2 * history_size, len(weights)), np.empty((2, history_size))
        converged = kernel.minimize_lbfgs(
            problem, weights, tolerance * self.row_count, max_evaluations, *scratch
        )
        return Network(layout.split_layers(weights)) if converged else None

    def build_problem(self, layer_sizes: LayerSizes, decay: float) -> TrainingProblem:
        """Return the kernel's data and buffers for `layer_sizes` and the L2 penalty `decay`."""
        outputs = _allocate_aligned(
            len(layer_sizes) + 1, _round_up(max(layer_sizes) + 1, STRIDE), self._blocks[0].shape[2]
        )
        outputs[:] = 0.0
        for layer_index, node_count in enumerate(layer_sizes):
            outputs[layer_index, node_count] = 1.0
        layout = build_weight_layout(self.input_count, layer_sizes)
        return TrainingProblem(
            *self._blocks,
            layout.layer_table,
            decay * layout.decay_mask,
            outputs,
            _allocate_aligned(*outputs.shape),
        )


def count_weights(input_count: int, layer_sizes: LayerSizes) -> int:
    """Return the number of weights and biases in a network."""
    return sum((fan_in + 1) * fan_out for fan_in, fan_out in pairwise((input_count, *layer_sizes, 1)))


def estimate_work_per_row(input_count: int, layer_sizes: LayerSizes) -> int:
    """Return the relative cost of the loss and gradient for one row: 1 per weight and 8 per tanh node."""
    return count_weights(input_count, layer_sizes) + 8 * sum(layer_sizes)


def _allocate_aligned(*shape: int) -> FloatArray:
    """Return an empty array aligned to a cache line. Unaligned vector loads are about 25% slower."""
    size = math.prod(shape)
    if size < MIN_ALIGNED_SIZE:
        return np.empty(shape)
    buffer = np.empty(size + CACHE_LINE_BYTES // 8)
    return buffer[-buffer.ctypes.data % CACHE_LINE_BYTES // 8 :][:size].reshape(shape)


def _copy_aligned(values: FloatArray) -> FloatArray:
    copy = _allocate_aligned(*values.shape)
    copy[:] = values
    return copy


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
