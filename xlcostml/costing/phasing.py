"""Spread a total cost over fiscal years."""

import math
from collections.abc import Callable, Sequence
from datetime import date, timedelta

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.types import FloatArray

# Maps the elapsed share of the schedule to the share of the cost that has been spent.
SpendingCurve = Callable[[FloatArray], FloatArray]

DEFAULT_FISCAL_START_MONTH = 10
MIN_FRONT_SHARE, MAX_FRONT_SHARE = 0.1875, 0.8125
# The customary Rayleigh curve ends the schedule at 97% of the untruncated curve.
RAYLEIGH_ALPHA = -math.log(0.03)


def make_beta_curve(front_share: float = 0.5) -> SpendingCurve:
    """Return NASA's beta curve that spends `front_share` of the cost by half time."""
    if not MIN_FRONT_SHARE <= front_share <= MAX_FRONT_SHARE:
        raise InputError(
            f"front is {front_share:g}, but a beta curve spends between {MIN_FRONT_SHARE} and "
            f"{MAX_FRONT_SHARE} of the cost by half time. Enter a share such as 0.6."
        )
    # The weights of Beta(2,4) and Beta(3,3) in a mixture with Beta(4,2).
    early_weight = max(front_share - 0.5, 0) / 0.3125
    middle_weight = 1 - abs(front_share - 0.5) / 0.3125
    return lambda t: 10 * t**2 * (1 - t) ** 2 * (early_weight + middle_weight * t) + t**4 * (5 - 4 * t)


def make_weibull_curve(alpha: float = RAYLEIGH_ALPHA, beta: float = 2.0, level: float = 0.0) -> SpendingCurve:
    """Return the curve proportional to `level*t + 1 - exp(-alpha*t^beta)`. The defaults are Rayleigh's."""
    if alpha <= 0 or beta <= 0 or level < 0:
        raise InputError(
            f"alpha ({alpha:g}) and beta ({beta:g}) must be above 0, and level ({level:g}) at least 0."
        )
    return lambda t: (level * t - np.expm1(-alpha * t**beta)) / (level - math.expm1(-alpha))


def make_share_curve(shares: Sequence[float], elapsed_shares: FloatArray) -> SpendingCurve:
    """Return a curve that spends `shares` in equal parts of the schedule, or by year if the counts match.

    `elapsed_shares` is the elapsed share of the schedule at each year boundary.
    """
    is_by_year = len(shares) == len(elapsed_shares) - 1
    knots = elapsed_shares if is_by_year else np.linspace(0, 1, len(shares) + 1)
    return lambda t: np.interp(t, knots, np.cumsum([0, *shares]))


def convert_dates_to_years(start: date, end: date, fiscal_start_month: int) -> tuple[float, float]:
    """Return the period from `start` to `end`, both included, in fractional fiscal years."""

    def convert_date(day: date) -> float:
        calendar_year = day.year - (day.month < fiscal_start_month)
        first_day, next_first_day = (date(calendar_year + offset, fiscal_start_month, 1) for offset in (0, 1))
        # A fiscal year is named by the calendar year in which it ends.
        return calendar_year + (fiscal_start_month > 1) + (day - first_day) / (next_first_day - first_day)

    return convert_date(start), convert_date(end + timedelta(days=1))


def split_schedule(start: float, end: float) -> tuple[range, FloatArray]:
    """Return the years from fractional year `start` to `end`, and the elapsed share at their boundaries."""
    years = range(math.floor(start), math.ceil(end))
    return years, np.clip((np.arange(years.start, years.stop + 1) - start) / (end - start), 0, 1)


def split_exactly(total: float, cumulative_shares: FloatArray) -> FloatArray:
    """Return the parts of `total` between `cumulative_shares`. Their floating-point sum is `total`."""
    # Multiples of one power of two add without rounding, in any order.
    step = math.ulp(total)
    cumulative = np.round(total * np.clip(cumulative_shares, 0, 1) / step) * step
    cumulative[0], cumulative[-1] = 0, total
    return np.diff(cumulative)
