"""Student's t noise model, which makes the fit robust to outliers."""

import numpy as np
from scipy.special import gammaln

from xlcostml.tables.types import FloatArray

DF_GRID = np.array([1, 1.5, 2, 3, 4, 6, 10, 20])
DEFAULT_DF = 4.0
SCALE_ITERATIONS = 6
_LOG_DENSITY_AT_ZERO = gammaln((DF_GRID + 1) / 2) - gammaln(DF_GRID / 2) - np.log(DF_GRID) / 2
_LOG_PRIOR = -(np.log(DF_GRID / DEFAULT_DF) ** 2) / 2


def estimate_df(squared_errors: FloatArray) -> float:
    """Return the posterior geometric mean of the degrees of freedom, given `squared_errors`.

    With few rows, the prior keeps the result near `DEFAULT_DF`.
    """
    squared_errors = squared_errors + 1e-12
    # np.median's overhead is several times this on a small table.
    median = np.sort(squared_errors)[len(squared_errors) // 2]
    relative_squares, df = squared_errors / median, DF_GRID[:, None]
    scales, factors = np.ones_like(df), (df + 1) / len(squared_errors)
    # Each step is the weighted mean of the squares, with weights (df + 1) / (df + squares / scales).
    inverse_squares = df / relative_squares
    for _ in range(SCALE_ITERATIONS):
        scales = factors * np.reciprocal(inverse_squares + 1 / scales).sum(1, keepdims=True)
    log_terms = np.log1p(relative_squares / (scales * df)).sum(axis=1)
    log_likelihood = (
        len(squared_errors) * (_LOG_DENSITY_AT_ZERO - np.log(scales[:, 0]) / 2)
        - (DF_GRID + 1) / 2 * log_terms
    )
    posterior = np.exp(log_likelihood - log_likelihood.max() + _LOG_PRIOR)
    return float(np.exp(posterior @ np.log(DF_GRID) / posterior.sum()))


def compute_noise_inflation(squared_errors: FloatArray, df: float) -> FloatArray:
    """Return each row's relative noise variance under a t distribution with `df` degrees of freedom.

    `squared_errors` are in units of the previous iteration's noise variance.
    """
    squared_errors = squared_errors + 1e-12
    scale = (df + 1) * (squared_errors / (df + squared_errors)).sum() / len(squared_errors)
    inflation = df * scale + squared_errors
    return np.asarray(inflation * ((1 / inflation).sum() / len(inflation)))
