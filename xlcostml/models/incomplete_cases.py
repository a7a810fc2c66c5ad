"""Estimates for cases with blanks, unknown categories or zeros, and the variance that those add."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from xlcostml.errors import CellError
from xlcostml.preprocessing.forms import AUTO_FORM
from xlcostml.tables.table import DriverMatrix
from xlcostml.tables.types import FloatArray, IndexArray

if TYPE_CHECKING:
    from xlcostml.models.base import CostModel

# A zero that has no logarithm is estimated at this fraction of the history's smallest value.
ZERO_FRACTION = 0.5
# One standard deviation of its logarithm.
ZERO_LOG_SD = 1.0
MAX_SCENARIO_ROWS = 2_000


@dataclass(frozen=True, eq=False)
class CaseEstimates:
    """The `estimates` of the completed `drivers`, and the `variances` that completion adds to the target.

    In the encoded `matrix`, the indicators of a blank category hold the probabilities of its levels.
    """

    drivers: DriverMatrix
    matrix: FloatArray
    estimates: FloatArray
    variances: FloatArray


def find_case_errors(model: "CostModel", drivers: DriverMatrix, names: Sequence[str]) -> dict[int, CellError]:
    """Return an error, by row index and labeled from `names`, where `model` cannot take `drivers`."""
    return model.design_.encoding.find_row_errors(_replace_nonpositive(model, drivers, ZERO_FRACTION), names)


def estimate_cases(model: "CostModel", drivers: DriverMatrix) -> CaseEstimates:
    """Estimate the cases in `drivers`, for which `find_case_errors` must find none."""
    design = model.design_
    incomplete = _replace_nonpositive(model, drivers, ZERO_FRACTION)
    completed = design.imputer.fill_blanks(incomplete)
    matrix = design.encoding.encode(completed)
    estimates = model.predict_matrix(matrix) if len(matrix) else np.empty(0)
    cases = CaseEstimates(completed, matrix, estimates, np.zeros(len(matrix)))
    if incomplete is not drivers:
        lower = _replace_nonpositive(model, drivers, ZERO_FRACTION * np.exp(-ZERO_LOG_SD))
        lower_estimates = model.predict_matrix(design.encoding.encode(design.imputer.fill_blanks(lower)))
        cases.variances[:] = _compute_deviations(model, lower_estimates, estimates) ** 2
    if completed is not incomplete:
        blank_indexes = np.flatnonzero(np.isnan(incomplete.values).any(axis=1))
        for start in range(0, len(blank_indexes), MAX_SCENARIO_ROWS):
            _average_over_blanks(model, cases, incomplete, blank_indexes[start : start + MAX_SCENARIO_ROWS])
    return cases


def _average_over_blanks(
    model: "CostModel", cases: CaseEstimates, incomplete: DriverMatrix, case_indexes: IndexArray
) -> None:
    """Update the `case_indexes` of `cases` in place, treating the effects of their blanks as additive."""
    scenarios = model.design_.imputer.build_scenarios(incomplete.take(case_indexes))
    row_indexes, probabilities = case_indexes[scenarios.row_indexes], scenarios.probabilities
    matrix = model.design_.encoding.encode(replace(incomplete.take(row_indexes), values=scenarios.values))
    deviations = _compute_deviations(model, model.predict_matrix(matrix), cases.estimates[row_indexes])
    # A blank number keeps its conditional median, so only the levels of a category move the estimate.
    level_probabilities = probabilities * scenarios.is_level
    means = np.bincount(scenarios.factor_indexes, level_probabilities * deviations)[scenarios.factor_indexes]
    variances = probabilities * scenarios.variance_factors * (deviations - means) ** 2
    np.add.at(cases.variances, row_indexes, variances)
    np.add.at(cases.matrix, row_indexes, level_probabilities[:, None] * (matrix - cases.matrix[row_indexes]))
    shifts = np.bincount(row_indexes, level_probabilities * deviations, len(cases.estimates))
    cases.estimates[:] = cases.estimates * np.exp(shifts) if model.is_log_space else cases.estimates + shifts


def _compute_deviations(model: "CostModel", estimates: FloatArray, references: FloatArray) -> FloatArray:
    """Return `estimates` minus `references`, on the scale of the target of `model`."""
    with np.errstate(all="ignore"):
        return np.asarray(np.log(estimates / references) if model.is_log_space else estimates - references)


def _replace_nonpositive(model: "CostModel", drivers: DriverMatrix, zero_fraction: float) -> DriverMatrix:
    """Replace the values of `drivers` that have no logarithm but need not stop `model`.

    A driver that `model` does not use becomes blank. A zero becomes `zero_fraction` of the history's smallest
    value if the model selected logs itself and prints no equation, which would contradict that estimate.
    """
    is_nonpositive = drivers.values <= 0
    if not np.count_nonzero(is_nonpositive):
        return drivers
    values, used_indexes = drivers.values, model.get_used_column_indexes()
    accepts_zero = model.form == AUTO_FORM and model.equation_ is None
    for term, encoded in zip(model.design_.terms, model.design_.matrix.T, strict=True):
        if term.shift is None or not is_nonpositive[:, term.column_index].any():
            continue
        column = values[:, term.column_index]
        if term.column_index not in used_indexes:
            is_replaced, replacement = (column < 0) | (column + term.shift == 0), np.nan
        else:
            is_replaced = (column + term.shift == 0) & (column == 0) & accepts_zero
            replacement = zero_fraction * np.exp(encoded.min())
        if is_replaced.any():
            values = values.copy() if values is drivers.values else values
            values[is_replaced, term.column_index] = replacement
    return drivers if values is drivers.values else replace(drivers, values=values)
