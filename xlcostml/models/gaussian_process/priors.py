"""The priors of `Auto`, which are the same for every table.

`benchmarks/priors.py` selects these values across public tables, and validates that selection by leaving one
table out. Variances are relative to that of the target, and drivers are standardized.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Priors:
    # Medians. The first two are totals, which the drivers share.
    slope_variance: float = 0.5
    distance_weight: float = 0.5
    local_variance: float = 0.2
    noise_variance: float = 0.2
    # Standard deviations of the logs of single hyperparameters.
    slope_std: float = 1.5
    distance_std: float = 0.7
    local_std: float = 1.0
    # A size's share of each total is its relative spread in logs, raised to this power.
    slope_spread_exponent: float = 1.5
    distance_spread_exponent: float = 1.0
    # The shares of a category or flag, and of a year or date, relative to the widest size.
    category_slope_share: float = 1.0
    category_distance_share: float = 2.5
    year_slope_share: float = 0.4
    year_distance_share: float = 1.0
    # The correlation of two slopes, as a fraction of the correlation of their drivers.
    slope_correlation: float = 0.4
    # The additive prediction can be negative or diverge, so its log ratio to the power one is clipped.
    max_log_ratio: float = 0.25
    # The exponent of each row's error in the likelihood of a blend weight.
    blend_sharpness: float = 1.0


PRIORS = Priors()
