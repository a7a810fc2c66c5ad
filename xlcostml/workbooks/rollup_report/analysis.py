"""A WBS simulated for a report, with the settings that the report states."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlcostml.fitting.options import parse_options
from xlcostml.fitting.rollups import (
    DEFAULT_BUDGET_PROBABILITY,
    ROLLUP_OPTIONS,
    build_simulation_options,
    compute_rollup,
)
from xlcostml.functions.dispatch import suppress_numeric_warnings
from xlcostml.models.parallel import limit_blas_threads
from xlcostml.risk.rollup import Rollup
from xlcostml.risk.simulation import SimulationOptions
from xlcostml.risk.wbs import TOTAL
from xlcostml.risk.wbs_reader import list_element_names
from xlcostml.tables.types import Rows, Value
from xlcostml.workbooks.reading.formatting import NO_FORMATTING, SheetFormatting
from xlcostml.workbooks.styles import apply_number_format, choose_cost_format

# An element of this share of the total shows three digits. More would imply a precision that trials lack.
MIN_RESOLVED_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class RollupAnalysis:
    """`hidden_names` are the elements in hidden rows, which `rollup` includes."""

    rollup: Rollup
    options: SimulationOptions
    budget_probability: float
    source_location: str
    hidden_names: tuple[str, ...]

    @property
    def point(self) -> float:
        return self.rollup.wbs.points[TOTAL]

    @cached_property
    def budget(self) -> float:
        return float(self.rollup.total.ppf(np.array([self.budget_probability]))[0])

    @property
    def budget_label(self) -> str:
        return f"{100 * self.budget_probability:.6g}% budget"

    @cached_property
    def cost_format(self) -> str:
        """One number format for the costs of all elements."""
        return choose_cost_format([self.rollup.total.mean * MIN_RESOLVED_SHARE])

    def format_cost(self, cost: float) -> str:
        """Return `cost` as the report's cells display it."""
        return apply_number_format(cost, self.cost_format)


def analyze_wbs(
    cells: Rows,
    correlation: Value = None,
    options: Value = None,
    source_location: str = "",
    formatting: SheetFormatting = NO_FORMATTING,
) -> RollupAnalysis:
    """Simulate the WBS in `cells`. `correlation` and `options` are as in CML_ROLLUP.

    Hidden rows count, as in a formula: collapsing an outline must not lower the total.
    """
    settings = parse_options(options, ROLLUP_OPTIONS)
    simulation_options = build_simulation_options(correlation, settings)
    with suppress_numeric_warnings(), limit_blas_threads():
        rollup = compute_rollup(cells, simulation_options)
    return RollupAnalysis(
        rollup,
        simulation_options,
        settings.get("budget", DEFAULT_BUDGET_PROBABILITY),
        source_location,
        tuple(list_element_names(cells, formatting.hidden_rows)),
    )
