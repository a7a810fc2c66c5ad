"""Input scaling, hyperparameter search and training of networks within a work budget."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from xlcostml.models.neural.network import LayerSizes, Network, Trainer, estimate_work_per_row
from xlcostml.models.tuning_splits import get_tuning_splits
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.encoding import find_varying_columns
from xlcostml.preprocessing.splitters import sample_rows_evenly
from xlcostml.preprocessing.weights import compute_mean
from xlcostml.tables.types import FloatArray, IndexArray

# A rounding difference can send the optimizer to another local minimum. Quantizing to this step makes the
# scaled data bit-identical in any unit of cost, and after a spreadsheet rounds it to 15 digits.
QUANTIZATION_STEP = 2.0**-20
# Convergence thresholds on the gradient norm per row, at a decay of 1 or more.
TOLERANCE = 3e-4
TUNING_TOLERANCE = 1e-3
MIN_VALIDATION_ROWS = 100

# Budgets in evaluations * rows * `estimate_work_per_row`, for the final fit and for one validation round.
FIT_BUDGET = 120_000_000_000
TUNING_BUDGET = 50_000_000_000
MAX_EVALUATIONS = 20_000

DECAY_PER_ERROR = 6.0
# Decay is divided by DECAY_STEP while the relative MSE is at most MAX_RELATIVE_MSE and each division reduces
# it to at most MAX_ERROR_RATIO of its previous value.
DECAY_STEP = 6.0
MAX_ERROR_RATIO = 0.6
MAX_RELATIVE_MSE = 0.5
MAX_DECAY_REDUCTIONS = 4
# If the penalty per row is below this fraction of the MSE, decay is not what limits the fit.
MIN_RELATIVE_PENALTY = 0.6


class NetworkValidation(NamedTuple):
    """The held-out `mse`, infinite if a fold did not converge, and the first fold's `penalty` per row.

    Both are relative to the variance of the target.
    """

    mse: float
    penalty: float = 0.0


@dataclass(frozen=True, eq=False)
class NetworkScaler:
    """Standardizes numeric terms and the target. Indicators are only centered, to not amplify rare levels."""

    center: FloatArray
    factors: FloatArray
    target_mean: float
    target_std: float

    @classmethod
    def from_design(cls, design: Design) -> "NetworkScaler":
        """Compute the scaling from the rows of `design`."""
        is_indicator = [term.level_index is not None or term.driver.kind == "flag" for term in design.terms]
        factors = np.where(is_indicator, 1.0, 1 / design.column_scales) * find_varying_columns(design.matrix)
        target = design.target
        std = math.sqrt(compute_mean((target - design.target_mean) ** 2, design.weights))
        return cls(design.column_means, factors, design.target_mean, std if np.ptp(target) > 0 else 0.0)

    def transform(self, matrix: FloatArray) -> FloatArray:
        """Return `matrix` as network inputs."""
        return (matrix - self.center) * self.factors


class NetworkSearch:
    """Tunes and fits networks on a sample of at most `max_rows` rows of `design`."""

    def __init__(self, design: Design, max_rows: int, seed: int) -> None:
        self.scaler = scaler = NetworkScaler.from_design(design)
        row_indexes = sample_rows_evenly(len(design.cost), max_rows)
        self.sample, self.row_count, self.seed = design.take(row_indexes), len(row_indexes), seed
        self._inputs = _quantize_values(scaler.transform(self.sample.matrix))
        self._target = _quantize_values(
            (self.sample.target - scaler.target_mean) / (scaler.target_std or 1.0)
        )
        self._weights = np.maximum(_quantize_values(self.sample.row_weights), QUANTIZATION_STEP)
        self.validated_decays: list[float] = []

    def estimate_work(self, layer_sizes: LayerSizes) -> int:
        """Return the relative cost of one loss and gradient evaluation for `layer_sizes`."""
        return self.row_count * estimate_work_per_row(self._inputs.shape[1], layer_sizes)

    def fit_networks(self, layer_sizes: LayerSizes, decay: float, start_count: int) -> list[Network]:
        """Train `start_count` randomly initialized networks, and return those that converged."""
        trainer, rng = Trainer(self._inputs, self._target, self._weights), np.random.default_rng(self.seed)
        max_evaluations = min(FIT_BUDGET // (start_count * self.estimate_work(layer_sizes)), MAX_EVALUATIONS)
        tolerance = _scale_tolerance(TOLERANCE, decay)
        networks = [
            trainer.train_network(layer_sizes, decay, rng, tolerance, max_evaluations)
            for _ in range(start_count)
        ]
        return [network for network in networks if network is not None]

    def validate_networks(self, candidates: Sequence[LayerSizes], decay: float) -> list[NetworkValidation]:
        """Cross-validate each of `candidates` at `decay`, within one tuning budget."""
        self.validated_decays.append(decay)
        work = len(self._folds) * sum(self.estimate_work(layer_sizes) for layer_sizes in candidates)
        max_evaluations = min(TUNING_BUDGET // work, MAX_EVALUATIONS)
        return [self._cross_validate(layer_sizes, decay, max_evaluations) for layer_sizes in candidates]

    def choose_decay(self, layer_sizes: LayerSizes) -> float:
        """Return a decay for `layer_sizes` that is proportional to the estimated noise variance.

        That is optimal under a normal prior on the weights. Held-out error estimates the noise variance once
        the decay is small enough not to dominate the error.
        """
        decay, min_decay = 1.0 / len(layer_sizes), max(1e-3, 2e-5 * self.row_count)
        error, penalty = (
            self.validate_networks([layer_sizes], decay)[0] if self.row_count > 1 else (np.inf, 0)
        )
        if np.isinf(error):
            return _round_decay(decay)
        max_decay = DECAY_PER_ERROR / len(layer_sizes)
        for _ in range(MAX_DECAY_REDUCTIONS):
            if error > MAX_RELATIVE_MSE or decay <= min_decay or penalty < MIN_RELATIVE_PENALTY * error:
                break
            reduced_decay = max(decay / DECAY_STEP, min_decay)
            reduced_error, penalty = self.validate_networks([layer_sizes], reduced_decay)[0]
            if reduced_error > MAX_ERROR_RATIO * error:
                break
            max_decay, decay, error = 2 * reduced_decay, reduced_decay, reduced_error
        return _round_decay(max(min(DECAY_PER_ERROR * error / len(layer_sizes), max_decay), min_decay))

    @cached_property
    def _folds(self) -> list[tuple[Trainer, IndexArray]]:
        splits = get_tuning_splits(self.sample, MIN_VALIDATION_ROWS)
        return [
            (
                Trainer(self._inputs[row_indexes], self._target[row_indexes], self._weights[row_indexes]),
                held_out,
            )
            for row_indexes, held_out in splits
        ]

    def _cross_validate(
        self, layer_sizes: LayerSizes, decay: float, max_evaluations: int
    ) -> NetworkValidation:
        rng, tolerance = np.random.default_rng(self.seed), _scale_tolerance(TUNING_TOLERANCE, decay)
        residuals, penalty = [], 0.0
        for trainer, held_out in self._folds:
            network = trainer.train_network(layer_sizes, decay, rng, tolerance, max_evaluations)
            if network is None:
                return NetworkValidation(np.inf)
            penalty = penalty or decay * network.sum_squared_weights() / trainer.row_count
            residuals.append(network.predict(self._inputs[held_out]) - self._target[held_out])
        weights = self._weights[np.concatenate([held_out for _, held_out in self._folds])]
        return NetworkValidation(compute_mean(np.concatenate(residuals) ** 2, weights), penalty)


def _scale_tolerance(tolerance: float, decay: float) -> float:
    """Tighten `tolerance` for a small `decay`, which implies small errors."""
    return tolerance * min(max(math.sqrt(decay), 0.03), 1.0)


def _quantize_values(values: FloatArray) -> FloatArray:
    return np.round(values / QUANTIZATION_STEP) * QUANTIZATION_STEP


def _round_decay(decay: float) -> float:
    """Round `decay` to two significant digits, so that the reported value reproduces the fit."""
    return float(f"{decay:.2g}")
