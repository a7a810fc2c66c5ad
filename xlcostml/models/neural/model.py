"""The neural network method: parameter validation, tuning and averaging over random starts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xlcostml.errors import FitError, InputError
from xlcostml.models.base import CostModel
from xlcostml.models.neural.network import LayerSizes, count_weights, estimate_work_per_row
from xlcostml.models.neural.search import MIN_VALIDATION_ROWS, NetworkSearch
from xlcostml.models.parameter_checks import (
    check_integer,
    check_non_negative,
    check_optional_integer,
    check_seed,
)
from xlcostml.models.tuning import ValidationCurve
from xlcostml.models.tuning_splits import count_held_out_rows, describe_tuning_sample
from xlcostml.preprocessing.design import Design
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.types import FloatArray, SummaryItem

MAX_NODES = 200
MAX_LAYERS = 6
MAX_WEIGHTS = 20_000
MAX_STARTS = 20
MAX_DECAY = 1_000_000
# Limit on rows * `estimate_work_per_row` * starts.
MAX_WORK = 60_000_000

# Decay limits the flexibility, so this many nodes predict better than a count selected by validation.
DEFAULT_NODES = 8
CANDIDATE_NODE_COUNTS = (1, 2, 4, DEFAULT_NODES)
DEFAULT_STARTS = 3
# Rows are subsampled above this count, or if the default network would exceed MAX_WORK.
MAX_TRAINING_ROWS = 30_000
# A tuned decay is multiplied by each of these in turn until a start converges.
DECAY_MULTIPLIERS = (1, 5, 25)


class Neural(CostModel):
    """A tanh multilayer perceptron that minimizes `SSE + decay * sum(weights^2)` on standardized data.

    `nodes` is the size of one hidden layer or a tuple of sizes, and `decay` is scikit-learn's `alpha`,
    tuned if None. The prediction is the mean over the random `starts` that converge. `SSE` has the row
    weights, scaled to a mean of 1.
    """

    tuned_parameters = ("nodes",)
    supports_weights = True

    def __init__(
        self,
        nodes: int | tuple[int, ...] | None = DEFAULT_NODES,
        decay: float | None = None,
        starts: int | None = DEFAULT_STARTS,
        seed: int = 0,
        form: str = "linear",
        estimate: str = "median",
    ) -> None:
        self.nodes = nodes
        self.decay = decay
        self.starts = starts
        self.seed = seed
        self.form = form
        self.estimate = estimate

    def get_candidates(self, design: Design) -> Sequence[tuple[Any, ...]]:
        return [(nodes,) for nodes in CANDIDATE_NODE_COUNTS]

    def compute_validation_curve(self, design: Design, values: Sequence[tuple[Any, ...]]) -> ValidationCurve:
        search = self._create_search(design)
        sizes = [_validate_layer_sizes(nodes, design) for (nodes,) in values]
        _require_work_limit(sum(search.estimate_work(nodes) for nodes in sizes))
        decay = self._resolve_decay(search, (DEFAULT_NODES,))
        errors = np.sqrt([result.mse for result in search.validate_networks(sizes, decay)])
        errors[np.isfinite(errors)] *= search.scaler.target_std
        return ValidationCurve(
            self.tuned_parameters, tuple((_to_nodes_setting(nodes),) for nodes in sizes), errors
        )

    def get_summary_items(self) -> list[SummaryItem]:
        items: list[SummaryItem] = [
            ("Weights in a network", sum(layer.size for layer in self.networks_[0].layers)),
            ("Starts that converged and were averaged", len(self.networks_)),
        ]
        if len(self.sample_.cost) > 1 and self.decay is None:
            held_out_count = count_held_out_rows(self.sample_, MIN_VALIDATION_ROWS)
            items += describe_tuning_sample("decay", held_out_count, len(self.design_.cost))
        return items

    def get_warnings(self) -> list[str]:
        sample_size, row_count = len(self.sample_.cost), len(self.design_.cost)
        if sample_size == row_count:
            return []
        return [
            "To limit training time, the network was fitted on "
            f"a sample of {sample_size:,} of the {row_count:,} rows."
        ]

    def _fit(self, design: Design) -> None:
        nodes = _validate_layer_sizes(DEFAULT_NODES if self.nodes is None else self.nodes, design)
        search = self._create_search(design)
        starts = check_optional_integer("starts", self.starts, MAX_STARTS, DEFAULT_STARTS)
        _require_work_limit(search.estimate_work(nodes) * max(starts, DEFAULT_STARTS))
        decay = self._resolve_decay(search, nodes)
        for multiplier in DECAY_MULTIPLIERS if self.decay is None else (1,):
            if networks := search.fit_networks(nodes, multiplier * decay, starts):
                break
        else:
            raise FitError(
                f"The network did not converge from any start with decay={multiplier * decay:g}. "
                "Raise decay, or use fewer nodes."
            )
        self.networks_, self.scaler_, self.sample_ = networks, search.scaler, search.sample
        self.settings_ = {
            "nodes": _to_nodes_setting(nodes),
            "decay": multiplier * decay,
            "starts": starts,
            "seed": search.seed,
        }

    def _predict(self, matrix: FloatArray) -> FloatArray:
        inputs = self.scaler_.transform(matrix)
        output = sum(network.predict(inputs) for network in self.networks_) / len(self.networks_)
        return np.asarray(self.scaler_.target_mean + self.scaler_.target_std * output)

    def _create_search(self, design: Design) -> NetworkSearch:
        max_feasible_rows = MAX_WORK // (
            DEFAULT_STARTS * estimate_work_per_row(len(design.terms), (DEFAULT_NODES,))
        )
        return NetworkSearch(design, min(MAX_TRAINING_ROWS, max_feasible_rows), check_seed(self.seed))

    def _resolve_decay(self, search: NetworkSearch, nodes: LayerSizes) -> float:
        if self.decay is None:
            return search.choose_decay(nodes)
        decay = check_non_negative("decay", self.decay)
        require_at_most(decay, MAX_DECAY, "for decay", "Enter a smaller number, such as 1.")
        return decay


def _validate_layer_sizes(nodes: Any, design: Design) -> LayerSizes:
    """Return the `nodes` parameter as a tuple of layer sizes, or raise `InputError`."""
    sizes = list(nodes) if isinstance(nodes, tuple | list | np.ndarray) else [nodes]
    if not sizes:
        raise InputError("nodes is empty. Enter a number of nodes, or one number for each hidden layer.")
    require_at_most(len(sizes), MAX_LAYERS, "hidden layers", "Enter fewer layer sizes in nodes.")
    layers = tuple(check_integer("nodes", size, MAX_NODES) for size in sizes)
    require_at_most(count_weights(len(design.terms), layers), MAX_WEIGHTS, "weights", "Use fewer nodes.")
    return layers


def _to_nodes_setting(nodes: LayerSizes) -> int | LayerSizes:
    return nodes[0] if len(nodes) == 1 else nodes


def _require_work_limit(work: int) -> None:
    hint = "Training would take too long. Use fewer nodes, layers, starts or rows."
    require_at_most(work, MAX_WORK, "operations per iteration", hint)
