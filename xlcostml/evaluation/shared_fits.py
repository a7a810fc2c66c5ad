"""One fit per fold for all the least-squares entries of a comparison that are the same model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias, cast
from weakref import WeakKeyDictionary

from xlcostml.evaluation.validated_model import ModelSpec
from xlcostml.models.base import CostModel
from xlcostml.preprocessing.forms import AUTO_FORM
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.table import DriverMatrix
from xlcostml.tables.types import FloatArray

# The held-out estimates of each fold, by form and parameters. An entry is freed with its fold.
EstimatesByFold: TypeAlias = "WeakKeyDictionary[TrainingSet, dict[tuple[str, str], FloatArray]]"


@dataclass(frozen=True)
class _SharedLeastSquares:
    """A proxy for the unfitted model of `spec`. It reuses an equal fit from `estimates_by_fold`."""

    spec: ModelSpec
    estimates_by_fold: EstimatesByFold

    def fit_and_predict(self, training_set: TrainingSet, drivers: DriverMatrix) -> FloatArray:
        model = self.spec.build_model()
        form = training_set.best_form if model.form == AUTO_FORM else model.form
        # Standardization does not change the least-squares solution.
        parameters = [
            item for item in sorted(self.spec.parameters.items()) if item[0] not in ("form", "scale")
        ]
        estimates, key = self.estimates_by_fold.setdefault(training_set, {}), (form, repr(parameters))
        if key not in estimates:
            estimates[key] = model.fit_and_predict(training_set, drivers)
        return estimates[key]


def build_model_factories(specs: Sequence[ModelSpec]) -> list[Callable[[], CostModel]]:
    """Return one model factory for each of `specs`, for `cross_validate`."""
    estimates_by_fold: EstimatesByFold = WeakKeyDictionary()
    return [
        cast("Callable[[], CostModel]", partial(_SharedLeastSquares, spec, estimates_by_fold))
        if spec.method.is_full_least_squares or spec.method.converges_to_least_squares
        else spec.build_model
        for spec in specs
    ]
