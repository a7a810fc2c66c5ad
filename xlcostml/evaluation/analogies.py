"""Nearest-neighbor search for the past programs that are analogies of a case."""

from dataclasses import dataclass

import numpy as np

from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.models.incomplete_cases import estimate_cases, find_case_errors
from xlcostml.models.neighbors.distance import compute_distances
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.tables.table import Cases

DEFAULT_ANALOGY_COUNT = 5


@dataclass(frozen=True)
class Analogy:
    """A past program, with its distance from a case and the rank of that distance."""

    name: str
    distance: float
    rank: int
    cost: float
    # Index into `Table.cost`.
    source_row_index: int


def find_nearest_programs(
    fit: ValidatedModel, case: Cases, analogy_count: int | None = None
) -> list[Analogy]:
    """Return the `analogy_count` programs nearest to `case` on all drivers of `fit`, nearest first.

    Programs tied at the last rank are all included. The count defaults to a KNN model's own `k`.
    """
    training_set, model = fit.training_set, fit.model
    design = training_set.get_design(FunctionalForm.POWER if model.is_log_space else FunctionalForm.LINEAR)
    for error in (find_case_errors(model, case.drivers, case.names) | case.errors).values():
        raise error.with_traceback(None)
    drivers = training_set.imputer.fill_blanks(estimate_cases(model, case.drivers).drivers)
    for error in design.encoding.find_row_errors(drivers, case.names).values():
        raise error
    is_knn = "k" in model.settings_
    analogy_count = min(analogy_count or model.settings_.get("k", DEFAULT_ANALOGY_COUNT), len(training_set))
    [case_distances] = compute_distances(
        design, design.encoding.encode(drivers), model.scale if is_knn else True
    )
    order = np.argsort(case_distances, kind="stable")
    ranks = np.searchsorted(case_distances[order], case_distances[order] * (1 - 1e-9)) + 1
    return [
        Analogy(
            training_set.get_row_name(row_index),
            float(case_distances[row_index]),
            int(rank),
            float(training_set.cost[row_index]),
            int(training_set.source_rows[row_index]),
        )
        for row_index, rank in zip(order[ranks <= analogy_count], ranks, strict=False)
    ]
