"""The results of a simulated WBS: statistics, the allocation of a budget, and the drivers of risk."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from xlcostml.risk.sampling import Sample
from xlcostml.risk.wbs import TOTAL, Wbs
from xlcostml.tables.types import FloatArray

# A tornado bar runs from this percentile of a driver to its complement.
TORNADO_PROBABILITY = 0.1
INPUT_BIN_COUNT = 20


class RiskDriver(NamedTuple):
    """An element or a named input, with the mean total at its 10th (`low`) and 90th (`high`) percentile."""

    name: str
    kind: Literal["Element", "Input"]
    variance_share: float
    low: float
    high: float


class NamedInput(NamedTuple):
    """An input's normal `scores` in every trial, and the leaves that use it."""

    name: str
    scores: FloatArray
    leaf_names: frozenset[str]


@dataclass(frozen=True, eq=False)
class Rollup:
    """The `samples` of every element of `wbs`, and its named `inputs`.

    `leaf_samples` are the draws of the leaves before any factor multiplies its bases.
    """

    wbs: Wbs
    samples: Mapping[str, Sample]
    leaf_samples: Mapping[str, Sample]
    inputs: Sequence[NamedInput]
    # The largest change that the repair of an impossible correlation matrix made, or 0.
    repair_change: float

    @property
    def total(self) -> Sample:
        return self.samples[TOTAL]

    @cached_property
    def variance_shares(self) -> dict[str, float]:
        """Each element's covariance with the total, over the total's variance. Children sum to the parent."""
        if not self.total.varies:
            return dict.fromkeys(self.samples, 0.0)
        deviations = self.total.values - self.total.mean
        weights = deviations / (deviations @ deviations)
        weight_sum = float(weights.sum())
        return {
            name: float(sample.values @ weights) - sample.mean * weight_sum if sample.varies else 0.0
            for name, sample in self.samples.items()
        } | {TOTAL: 1.0}

    def allocate_budget(self, probability: float) -> dict[str, float]:
        """Return each element's mean plus its variance share of the reserve at `probability`.

        The floating-point sum of an element's children equals its own amount, in any order.
        """
        budget = float(self.total.ppf(np.array([probability]))[0])
        amounts = {
            leaf.name: self.samples[leaf.name].mean
            + self.variance_shares[leaf.name] * (budget - self.total.mean)
            for leaf in self.wbs.leaves
        }
        # Multiples of one power of two add without rounding.
        step = math.ulp(max(math.fsum(map(abs, amounts.values())), abs(budget)))
        amounts = {name: round(amount / step) * step for name, amount in amounts.items()}
        largest = max(amounts, key=lambda name: (self.samples[name].varies, abs(amounts[name])))
        amounts[largest] += round(budget / step) * step - math.fsum(amounts.values())
        for name in self.wbs.evaluation_order:
            if name in self.wbs.children:
                amounts[name] = math.fsum(amounts[child] for child in self.wbs.children[name])
        return amounts

    def rank_drivers(self) -> list[RiskDriver]:
        """Return the uncertain leaves and the named inputs, largest variance share first."""
        drivers = [
            self._describe_element(leaf.name) for leaf in self.wbs.leaves if self.samples[leaf.name].varies
        ]
        if self.total.varies:
            drivers += map(self._describe_input, self.inputs)
        return sorted(drivers, key=lambda driver: (-round(abs(driver.variance_share), 12), driver.name))

    def _describe_element(self, name: str) -> RiskDriver:
        """Vary the element `name` alone, with every other at its mean."""
        sample = self.samples[name]
        bounds = sample.ppf(np.array([TORNADO_PROBABILITY, 1 - TORNADO_PROBABILITY]))
        if bounds[0] == bounds[1]:
            # A rare risk has equal percentiles, so its bar shows its mean impact.
            bounds = np.sort([bounds[0], sample.values[sample.values != bounds[0]].mean()])
        low, high = (self.total.mean - sample.mean + bounds).tolist()
        return RiskDriver(name, "Element", self.variance_shares[name], low, high)

    def _describe_input(self, named_input: NamedInput) -> RiskDriver:
        """Estimate the mean total at each value of `named_input`, from bins of its scores.

        Other leaves stay at their means, or their correlation with the input would count as its effect.
        """
        name, scores, leaf_names = named_input
        totals = self.wbs.evaluate_tree(
            {
                leaf: sample.values if leaf in leaf_names else sample.mean
                for leaf, sample in self.leaf_samples.items()
            }
        )[TOTAL]
        totals = totals + (self.total.mean - totals.mean())
        bins: Sequence[FloatArray] = np.array_split(totals[np.argsort(scores)], INPUT_BIN_COUNT)
        means = np.array([values.mean() for values in bins])
        centers = (np.arange(INPUT_BIN_COUNT) + 0.5) / INPUT_BIN_COUNT
        low, high = np.interp([TORNADO_PROBABILITY, 1 - TORNADO_PROBABILITY], centers, means).tolist()
        return RiskDriver(name, "Input", float(means.var()) / self.total.standard_deviation**2, low, high)
