"""Run every leak detector on a table."""

import numpy as np

from xlcostml.tables.detection.leaks.combinations import find_products, find_sums
from xlcostml.tables.detection.leaks.series import MIN_LEAK_ROWS, MIN_MULTIPLE_ROWS, Series
from xlcostml.tables.detection.leaks.transforms import find_other_years, find_transforms

_SAMPLE_SIZE = 12


def find_leaks(drivers: list[Series], cost: Series) -> dict[Series, str]:
    """Return each of `drivers` that is computed from `cost`, with a clause such as 'ranks "Cost"'."""
    if len(cost.values) < MIN_MULTIPLE_ROWS or not drivers:
        return {}
    # Rows spread over the costs, on which every combination of columns is screened.
    order = np.argsort(cost.values)
    sample_size = min(len(order), _SAMPLE_SIZE)
    sample = order[np.arange(sample_size) * (len(order) - 1) // (sample_size - 1)]
    sample_cost = cost.values[sample]
    if len(set(sample_cost.tolist())) < MIN_MULTIPLE_ROWS or sample_cost[0] > 0.95 * sample_cost[-1] > 0:
        return {}
    leaks: dict[Series, str] = {}
    with np.errstate(all="ignore"):
        values = np.array([driver.values[sample] for driver in drivers])
        finders = (find_transforms, find_other_years, find_sums, find_products)
        for find in finders if len(order) >= MIN_LEAK_ROWS else finders[:1]:
            for found, clause in list(find(drivers, cost, values, sample_cost)):
                leaks.setdefault(found, clause)
            if not leaks.keys().isdisjoint(drivers):
                values = values[[driver not in leaks for driver in drivers]]
                drivers = [driver for driver in drivers if driver not in leaks]
            if not drivers:
                break
    return leaks
