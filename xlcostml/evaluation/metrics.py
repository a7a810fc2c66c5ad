"""Accuracy metrics of estimates against actual costs."""

import math
from dataclasses import dataclass

import numpy as np

from xlcostml.preprocessing.log_errors import compute_log_errors
from xlcostml.preprocessing.weights import compute_mean
from xlcostml.tables.types import FloatArray

METRIC_TITLES = {
    "typical_miss": "Typical miss",
    "mape": "MAPE",
    "pred25": "PRED(25)",
    "rmse": "RMSE",
    "r2": "R2",
    "bias": "Bias",
    "mae": "MAE",
    "log_rmse": "Log RMSE",
    "spe": "SPE",
    "grsq": "GRSQ",
}


@dataclass(frozen=True)
class Scores:
    """Accuracy metrics. NaN marks one that is undefined, such as a percent error of a zero cost."""

    typical_miss: float
    mape: float
    pred25: float
    rmse: float
    r2: float
    bias: float
    mae: float
    log_rmse: float
    # Divided by the row count, since held-out rows consume no degrees of freedom.
    spe: float
    grsq: float


def compute_scores(cost: FloatArray, estimates: FloatArray, weights: FloatArray | None = None) -> Scores:
    """Compute every metric of `estimates` against `cost`, both in cost units, with relative row `weights`."""
    errors, undefined = cost - estimates, np.full(len(cost), math.nan)
    log_errors = compute_log_errors(cost, estimates) if cost.min() > 0 else undefined
    relative_errors = np.abs(errors / cost) if cost.all() else undefined
    percent_errors = errors / estimates if estimates.all() else undefined
    return Scores(
        typical_miss=float(np.expm1(compute_mean(log_errors, weights))),
        mape=compute_mean(relative_errors, weights),
        pred25=compute_mean(relative_errors <= 0.25 + 1e-12, weights) if cost.all() else math.nan,
        rmse=compute_rms(errors, weights),
        r2=compute_r2(cost, estimates, weights),
        bias=compute_mean(percent_errors, weights),
        mae=compute_mean(np.abs(errors), weights),
        log_rmse=compute_rms(log_errors, weights),
        spe=compute_rms(percent_errors, weights),
        grsq=_compute_squared_correlation(cost, estimates, weights),
    )


def compute_rms(values: FloatArray, weights: FloatArray | None = None) -> float:
    """Return the root mean square of `values`, with relative `weights`."""
    return math.sqrt(values @ values / len(values) if weights is None else compute_mean(values**2, weights))


def compute_sd(values: FloatArray, weights: FloatArray | None = None) -> float:
    """Return the population standard deviation of `values`, with relative `weights`."""
    return compute_rms(values - compute_mean(values, weights), weights)


def compute_r2(actual: FloatArray, estimates: FloatArray, weights: FloatArray | None = None) -> float:
    """Return the R2 of `estimates` against `actual` with `weights`, or NaN if `actual` is constant."""
    if actual.min() == actual.max():
        return math.nan
    return float(
        1 - np.square(np.divide(compute_rms(actual - estimates, weights), compute_sd(actual, weights)))
    )


def _compute_squared_correlation(
    cost: FloatArray, estimates: FloatArray, weights: FloatArray | None
) -> float:
    if cost.min() == cost.max() or estimates.min() == estimates.max():
        return math.nan
    first, second = (values - compute_mean(values, weights) for values in (cost, estimates))
    covariance = compute_mean(first * second, weights)
    correlation = np.float64(covariance) / compute_rms(first, weights) / compute_rms(second, weights)
    return float(np.minimum(correlation**2, 1.0))


def compute_adjusted_r2(r2: float, row_count: int, parameter_count: int) -> float:
    """Adjust `r2` for `parameter_count`, or return NaN unless `row_count` exceeds it."""
    return (
        1 - (1 - r2) * (row_count - 1) / (row_count - parameter_count)
        if row_count > parameter_count
        else math.nan
    )


def compute_losses(metric: str, cost: FloatArray, estimates: FloatArray) -> FloatArray:
    """Return the loss of each of `estimates` against `cost` under the ranking `metric`. Lower is better."""
    if metric == "typical_miss":
        return compute_log_errors(cost, estimates)
    errors = np.abs(cost - estimates)
    if metric == "mape":
        return errors / cost
    return errors if metric == "mae" else errors**2


def format_error(value: float, metric: str) -> str:
    """Format `value` of the ranking `metric` for a sentence."""
    if metric in ("typical_miss", "mape"):
        return f"{value:,.0%}" if value >= 0.0995 else f"{value:.1%}"
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def format_metric_name(metric: str) -> str:
    """Return the title of `metric` for use inside a sentence."""
    return METRIC_TITLES[metric].replace("Typical", "typical")
