"""Detection of cases outside the training set's driver bounds or convex hull."""

from collections.abc import Iterator

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.diagnostics.finding import Finding
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.table import Cases
from xlcostml.tables.types import FloatArray

MAX_CHECKED_CASES = 50
MAX_LISTED_DRIVERS = 2
HULL_BATCH_SIZE = 500
HULL_TOLERANCE = 1e-7
# Outside the hull, errors on public tables are larger only beyond both of these thresholds.
HIGH_LEVERAGE_RATIO = 0.75
MIN_LEVERAGE_ROWS_PER_TERM = 3
EXTRAPOLATION_CHECK = "Extrapolation"


def check_extrapolation(
    training_set: TrainingSet, design: Design, cases: Cases, fit: ValidatedModel | None = None
) -> Iterator[Finding]:
    """Check `cases` against the driver bounds of `training_set` and the convex hull of `design`.

    With a `fit`, only the drivers that it uses are checked, and a case fails only if `fit` refuses it.
    """
    checked = cases.take(np.arange(min(len(cases), MAX_CHECKED_CASES)))
    column_indexes = fit.model.get_used_column_indexes() if fit else set(range(len(cases.drivers.columns)))
    completed = training_set.imputer.fill_blanks(checked.drivers)
    encoding_errors = design.encoding.find_row_errors(completed, checked.names)
    errors = encoding_errors | checked.errors
    if fit:
        errors = {
            index: cell for index, cell in enumerate(fit.predict(checked)) if isinstance(cell, CellError)
        }
    is_numeric = [term.level_index is None and term.column_index in column_indexes for term in design.terms]
    history = design.standardized[:, is_numeric]
    unreadable = checked.restrict_errors(column_indexes).errors
    for index, name in enumerate(checked.names):
        if index in errors:
            yield Finding("Case", True, errors[index].reason)
        if index in unreadable:
            continue
        if violations := _list_violations(training_set, checked.drivers.values[index], column_indexes):
            text = f"{name} is outside the range of the history: {_format_violations(violations)}"
            yield Finding(EXTRAPOLATION_CHECK, True, text)
        elif index not in errors and index not in encoding_errors:
            [encoded] = design.encoding.encode(completed.take(np.array([index])))
            yield _check_hull(
                name, history, ((encoded - design.column_means) / design.column_scales)[is_numeric]
            )
    if len(cases) > MAX_CHECKED_CASES:
        text = f"Only the first {MAX_CHECKED_CASES} of {len(cases):,} cases were checked."
        yield Finding(EXTRAPOLATION_CHECK, False, text)


def _list_violations(training_set: TrainingSet, values: FloatArray, column_indexes: set[int]) -> list[str]:
    """Describe each of `values`, at `column_indexes`, that is beyond the bounds of `training_set`."""
    violations = []
    for index, driver in enumerate(training_set.drivers.columns):
        if index not in column_indexes or driver.kind == "category":
            continue
        history, value = training_set.raw_drivers.values[:, index], values[index]
        low, high = np.nanmin(history), np.nanmax(history)
        if value < low - 1e-9 * abs(low) or value > high + 1e-9 * abs(high):
            violations.append(
                f"{driver.name} is {driver.format_value(value)}, "
                f"and the history runs from {driver.format_value(low)} to {driver.format_value(high)}"
            )
    return violations


def _check_hull(name: str, history: FloatArray, case: FloatArray) -> Finding:
    """Check the standardized numeric terms `case`, of the case `name`, against the rows of `history`."""
    prefix = f"{name} is inside every driver's range"
    if _is_inside_hull(history, case):
        return Finding(EXTRAPOLATION_CHECK, False, f"{prefix} and inside their convex hull.")
    if _has_high_leverage(history, case):
        reason = "no weighted average of past programs comes near this combination of drivers"
        return Finding(EXTRAPOLATION_CHECK, True, f"{prefix} but outside their convex hull: {reason}.")
    reason = "which is common with several drivers, and alone does not predict a larger error"
    return Finding(EXTRAPOLATION_CHECK, False, f"{prefix}. It is outside their convex hull, {reason}.")


def _has_high_leverage(history: FloatArray, case: FloatArray) -> bool:
    """Return whether the leverage of `case` is near or above the highest among the rows of `history`."""
    row_count, term_count = history.shape
    if row_count < MIN_LEVERAGE_ROWS_PER_TERM * term_count:
        return False
    inverse_gram = np.linalg.inv(history.T @ history + 1e-6 * np.eye(term_count))
    max_leverage = ((history @ inverse_gram) * history).sum(axis=1).max()
    return bool(case @ inverse_gram @ case > HIGH_LEVERAGE_RATIO * max_leverage)


def _format_violations(violations: list[str]) -> str:
    """Join the first `MAX_LISTED_DRIVERS` of `violations`, and append the count of the others."""
    text = "; ".join(violations[:MAX_LISTED_DRIVERS])
    omitted_count = len(violations) - MAX_LISTED_DRIVERS
    if omitted_count < 1:
        return f"{text}."
    if omitted_count == 1:
        return f"{text}. So is one more driver."
    return f"{text}. So are {omitted_count} more drivers."


def _is_inside_hull(history: FloatArray, case: FloatArray) -> bool:
    """Return whether `case` is a convex combination of the rows of `history`."""
    from scipy.optimize import nnls  # Slow to import, and most formulas never need it.

    points = np.column_stack([history - case, np.ones(len(history))])
    # The weighted offsets must sum to 0, and the weights to 1.
    target = np.eye(points.shape[1])[-1]
    # NNLS is slow on many rows, so it runs on an active set: the rows that reduce the residual fastest.
    active_indexes, previous_norm = np.arange(min(len(points), HULL_BATCH_SIZE)), np.inf
    while True:
        weights, residual_norm = nnls(points[active_indexes].T, target, maxiter=100 * len(target) + 1_000)
        if residual_norm < HULL_TOLERANCE:
            return True
        if residual_norm > previous_norm * (1 - 1e-9) or len(active_indexes) == len(points):
            return False
        negative_gradient = points @ (target - weights @ points[active_indexes])
        entering_indexes = np.argpartition(negative_gradient, -HULL_BATCH_SIZE)[-HULL_BATCH_SIZE:]
        active_indexes = np.union1d(active_indexes[weights > 0], entering_indexes)
        previous_norm = residual_norm
