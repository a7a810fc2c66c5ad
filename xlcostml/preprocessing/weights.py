"""Relative row weights."""

import numpy as np

from xlcostml.tables.types import BoolArray, FloatArray


def normalize_weights(weights: FloatArray | None) -> FloatArray | None:
    """Scale the positive `weights` to a mean of 1. Equal weights give None, like no weights."""
    if weights is None or weights.min() == weights.max():
        return None
    scaled = weights / weights.max()
    return np.asarray(scaled / scaled.mean())


def compute_mean(values: FloatArray | BoolArray, weights: FloatArray | None = None) -> float:
    """Return the mean of `values`, with relative `weights`. np.average is much slower on few rows."""
    return float(values.sum() / len(values) if weights is None else values @ weights / weights.sum())


def compute_effective_count(weights: FloatArray) -> float:
    """Return Kish's effective sample size of `weights`."""
    return float(weights.sum() ** 2 / (weights @ weights))
