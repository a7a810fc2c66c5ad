"""Validation of unit numbers."""

from collections.abc import Callable

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.types import FloatArray

MAX_UNIT = 10**12


def describe_invalid_lot(first: float, last: float, rate: float = 1.0) -> str:
    """Return why the lot from unit `first` to `last` at `rate` is invalid, with the fix; "" if it is not."""
    if not first >= 1:
        return f"the first unit is {first:.15g}. Number the units from 1."
    if not last >= first:
        return (
            f"the last unit, {last:.15g}, is before the first, {first:.15g}. "
            "Give the last unit's number, not the lot's quantity."
        )
    if last > MAX_UNIT:
        return f"the last unit is {last:.15g}, but the limit is {MAX_UNIT:,}. Check the unit numbers."
    return "" if rate > 0 else f"the rate is {rate:.15g}. Enter a rate above zero."


def require_valid_history(lots: FloatArray, get_name: Callable[[int], str]) -> None:
    """Raise InputError unless the rows of `lots` (first, last and any rate) are valid, whole and disjoint."""
    for index, lot in enumerate(lots.tolist()):
        if description := describe_invalid_lot(*lot):
            raise InputError(f"{get_name(index)}: {description}")
        if lot[0] % 1 or lot[1] % 1:
            raise InputError(
                f"{get_name(index)} has {format_units(lot[0], lot[1])}. Enter whole unit numbers: the fit "
                "finds each lot's midpoint itself."
            )
    order = np.argsort(lots[:, 0], kind="stable")
    for position in np.flatnonzero(lots[order[1:], 0] <= lots[order[:-1], 1])[:1].tolist():
        earlier, later = (f"{get_name(i)} ({format_units(*lots[i, :2])})" for i in order[position:][:2])
        raise InputError(
            f"The lots overlap: {earlier} and {later}. Give each unit to one past lot, and fit one "
            "program at a time."
        )


def format_units(first: float, last: float) -> str:
    """Return text such as "units 4 to 8" or "unit 3"."""
    return f"unit {first:,.15g}" if first == last else f"units {first:,.15g} to {last:,.15g}"
