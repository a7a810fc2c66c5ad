"""The whole distribution of a case's cost: its uncertain inputs, the model and its prediction error."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from xlcostml.errors import CellError, FitError, InputError, NotApplicableError
from xlcostml.evaluation.validated_model import CaseResults, ValidatedModel
from xlcostml.models.distributions import MEAN_TAIL_PROBABILITY
from xlcostml.models.learning.model import LearningCurve
from xlcostml.risk.distributions import transform_scores
from xlcostml.risk.sampling import Sample, draw_scores
from xlcostml.tables.names import format_quoted, normalize_text
from xlcostml.tables.parsing.uncertain import UncertainValue
from xlcostml.tables.table import Cases
from xlcostml.tables.types import FloatArray

CASE_TRIAL_COUNT = 2**14
# Errors within this probability of either end are compressed, so that the others keep their percentiles.
COMPRESSED_TAIL_PROBABILITY = 0.01
# A size that is drawn at zero or less is raised to this percentile of its draws.
SIZE_FLOOR_PROBABILITY = 0.01


@dataclass(frozen=True, eq=False)
class CaseEstimate:
    """The model `fit` applied to `case`, which has one row. `fingerprint` identifies both."""

    fit: ValidatedModel
    case: Cases
    fingerprint: str = ""
    model_fingerprint: str = ""

    @cached_property
    def point(self) -> float:
        """The estimate at the likely values of the inputs."""
        [estimate] = self.fit.predict(self.case)
        if isinstance(estimate, CellError):
            raise estimate
        return estimate

    @cached_property
    def inputs(self) -> dict[int, UncertainValue]:
        """The uncertain drivers by column index, sorted by name so that column order is irrelevant."""
        columns = self.case.drivers.columns
        items = sorted(self.case.uncertain_values.items(), key=lambda item: columns[item[0][1]].name)
        return {column_index: value for (_, column_index), value in items}

    @cached_property
    def error_loadings(self) -> FloatArray:
        """The unit vector that splits the error into the case's own, then a learning curve's parameters'."""
        model = self.fit.model
        if not (isinstance(model, LearningCurve) and self.error_spread):
            return np.ones(1)
        return np.asarray(model.compute_error_loadings(self.case.drivers.values)[0])

    @cached_property
    def error_spread(self) -> float:
        """Roughly the standard deviation of the prediction error, or 0 if it cannot be computed."""
        try:
            low, high = self.draw_costs(np.array([-1.0, 1.0]), [np.zeros(2)] * len(self.inputs))
        except CellError:
            return 0.0
        return float(high - low) / 2

    def draw_costs(self, error_scores: FloatArray, input_scores: Sequence[FloatArray]) -> FloatArray:
        """Return one cost a trial, from the normal scores of the prediction error and of each input."""
        cases = self._draw_cases(input_scores) if self.inputs else self.case
        probabilities = _truncate_tails(ndtr(error_scores))
        try:
            _, distribution, errors = self.fit.predict_case_distribution(cases)
            for error in errors.values():
                raise FitError(f"A drawn input cannot be estimated. {error.reason} Narrow its distribution.")
            costs = distribution.ppf(probabilities[:, None] if self.inputs else probabilities).ravel()
        except NotApplicableError:
            # A published equation without a standard error varies with its inputs alone.
            costs = self.fit.model.predict_drivers(cases.drivers) * np.ones(len(error_scores))
        if not np.isfinite(costs).all():
            raise FitError("A trial's cost is too large to be a number. Check the units of the inputs.")
        return costs

    def draw_sample(self) -> Sample:
        """Return the costs of CASE_TRIAL_COUNT trials of this case alone."""
        keys = [normalize_text(value.name) or index for index, value in self.inputs.items()]
        require_consistent_names(list(self.inputs.values()))
        error_scores, *scores = draw_scores(1 + len(keys), CASE_TRIAL_COUNT, seed=0)
        return Sample(self.draw_costs(error_scores, [scores[keys.index(key)] for key in keys]))

    def _draw_cases(self, input_scores: Sequence[FloatArray]) -> Cases:
        trial_count = len(input_scores[0])
        drivers = self.case.drivers.take(np.zeros(trial_count, dtype=np.intp))
        for (column_index, value), scores in zip(self.inputs.items(), input_scores, strict=True):
            draws = transform_scores(value, scores)
            is_size = (
                drivers.columns[column_index].shift is not None and self.fit.model.design_.form.logs_drivers
            )
            if is_size and draws.min() <= 0:
                draws = np.maximum(draws, np.quantile(draws, SIZE_FLOOR_PROBABILITY))
            drivers.values[:, column_index] = draws
        return replace(self.case, names=self.case.names * trial_count, drivers=drivers, uncertain_values={})


def require_consistent_names(values: Sequence[UncertainValue]) -> None:
    """Raise an error if two of `values` share a name but not a distribution."""
    value_by_name: dict[str, UncertainValue] = {}
    for value in values:
        first = value_by_name.setdefault(normalize_text(value.name), value) if value.name else value
        if replace(first, name=value.name) != value:
            raise InputError(
                f"The input {format_quoted(value.name)} is both {first.text} and {value.text}. "
                "Give one name one distribution.",
            )


def predict_percentiles(fit: ValidatedModel, cases: Cases, probabilities: FloatArray) -> CaseResults:
    """Return `fit.predict_percentiles`, including the uncertainty of any uncertain inputs in `cases`."""
    rows = fit.predict_percentiles(cases, probabilities)
    return replace_uncertain_rows(fit, cases, rows, lambda sample, _: sample.ppf(probabilities).tolist())


def replace_uncertain_rows(
    fit: ValidatedModel,
    cases: Cases,
    rows: CaseResults,
    summarize: Callable[[Sample, int], list[float | CellError]],
) -> CaseResults:
    """Replace in `rows` each case that has uncertain inputs by `summarize(its sample, its row index)`."""
    for row_index in {row_index for row_index, _ in cases.uncertain_values}:
        if not isinstance(rows[row_index][0], CellError):
            try:
                sample = CaseEstimate(fit, cases.take(np.array([row_index]))).draw_sample()
                rows[row_index] = summarize(sample, row_index)
            except CellError as error:
                rows[row_index] = [error.copy()] * len(rows[row_index])
    return rows


def _truncate_tails(probabilities: FloatArray) -> FloatArray:
    """Compress the tails of `probabilities` to end at MEAN_TAIL_PROBABILITY: a log-t has no finite mean."""
    inner, outer = COMPRESSED_TAIL_PROBABILITY, MEAN_TAIL_PROBABILITY
    return np.interp(probabilities, [0, inner, 1 - inner, 1], [outer, inner, 1 - inner, 1 - outer])
