"""Each case's estimate with its default prediction interval, and the confidence of a budget."""

from contextlib import suppress

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.validated_model import CaseResults, ValidatedModel
from xlcostml.models.distributions import compute_interval_probabilities
from xlcostml.risk.estimates import predict_percentiles, replace_uncertain_rows
from xlcostml.tables.table import Cases
from xlcostml.tables.types import FloatArray

DEFAULT_INTERVAL_LEVEL = 0.8


def predict_with_intervals(fit: ValidatedModel, cases: Cases) -> CaseResults:
    """Return `fit.predict_with_intervals`, with bounds that include any uncertain inputs of `cases`."""
    rows = fit.predict_with_intervals(cases)
    if cases.uncertain_values:
        # If `fit` has no interval, the bounds in `rows` already hold that error.
        with suppress(CellError):
            bounds = predict_percentiles(fit, cases, compute_interval_probabilities(DEFAULT_INTERVAL_LEVEL))
            return [row[:1] + pair for row, pair in zip(rows, bounds, strict=True)]
    return rows


def predict_confidences(fit: ValidatedModel, cases: Cases, budgets: FloatArray) -> CaseResults:
    """Return the probability that each of `cases` costs at most each value in its row of `budgets`."""
    valid_indexes, distribution, _ = fit.predict_case_distribution(cases)
    # A case without a finite median fails as it does in CML_PERCENTILE.
    rows: CaseResults = [row * budgets.shape[1] for row in fit.predict_percentiles(cases, np.array([0.5]))]
    probabilities = distribution.cdf(budgets[valid_indexes]).tolist()
    for index, row in zip(valid_indexes.tolist(), probabilities, strict=True):
        if not isinstance(rows[index][0], CellError):
            rows[index] = row
    return replace_uncertain_rows(
        fit, cases, rows, lambda sample, index: [sample.cdf(budget) for budget in budgets[index]]
    )
