"""A method's validation error as a function of its hyperparameters."""

from collections.abc import Sequence
from typing import Any

from xlcostml.errors import NotApplicableError
from xlcostml.evaluation.validated_model import ModelSpec, ValidationContext
from xlcostml.models.tuning import ValidationCurve
from xlcostml.preprocessing.design import Design


def compute_method_validation_curve(
    context: ValidationContext, spec: ModelSpec, candidates: Sequence[tuple[Any, ...]] = ()
) -> tuple[Design, ValidationCurve]:
    """Return the design of `context` and the validation curve of `spec` at `candidates`.

    Without `candidates`, this is the curve that the method itself uses for tuning.
    """
    model = spec.build_model()
    design = model.build_design(context.training_set)
    candidates = candidates or model.get_candidates(design)
    if not candidates:
        raise NotApplicableError(f"{spec.method.key} has no setting to tune.")
    return design, model.compute_validation_curve(design, candidates)
