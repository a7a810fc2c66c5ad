"""Simulated lots, and an independent implementation of their cost."""

import numpy as np

from xlcostml import call

QUANTITIES = np.array([2, 5, 9, 14, 12, 24, 30, 21])
LAST = np.cumsum(QUANTITIES)
FIRST = LAST - QUANTITIES + 1


def sum_lot_costs(t1, exponent, first=FIRST, last=LAST, theory="unit"):
    if theory == "cumulative":
        return t1 * (np.power(last, exponent + 1) - np.power(np.subtract(first, 1), exponent + 1))
    return np.array(
        [t1 * (np.arange(f, e + 1.0) ** exponent).sum() for f, e in zip(first, last, strict=True)]
    )


TOTALS = sum_lot_costs(100, np.log2(0.85)) * np.random.default_rng(3).lognormal(0, 0.08, len(FIRST))


def build_table(columns):
    values = (np.asarray(column, dtype=object).tolist() for column in columns.values())
    return [list(columns), *map(list, zip(*values, strict=True))]


LOTS = build_table({"First unit": FIRST, "Last unit": LAST, "Lot cost": TOTALS})


def fit_coefficients(data, options=None):
    model = call("CML_LEARN_FIT", data, None, options)
    assert isinstance(model, str), model
    return [row[1] for row in call("CML_COEF", model)[1:]]
