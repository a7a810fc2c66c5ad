"""The base class of methods that fit an equation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar, Self

from xlcostml.models.base import CostModel
from xlcostml.models.parameter_checks import check_choice
from xlcostml.models.parametric.coefficient_names import is_pair
from xlcostml.models.parametric.fixed_terms import add_fixed_terms
from xlcostml.models.parametric.solvers.bounds import Bounds, BoundsSpec, FixedSpec, check_fixed
from xlcostml.models.parametric.solvers.regression import Regression
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.forms import AUTO_FORM, FunctionalForm
from xlcostml.preprocessing.training_set import TrainingSet

ALL_FORMS = ("linear", "power", "exponential", "factor", "triad", "auto")


class EquationModel(CostModel):
    """A method whose fit sets `equation_`.

    `fixed` maps a term, "Constant" or a triad's "Factor" to the value of its reported coefficient.
    """

    supported_forms: ClassVar[tuple[str, ...]] = ("linear", "power", "exponential", "auto")
    supported_estimates: ClassVar[tuple[str, ...]] = ("median", "mean", "duan")

    supports_weights = True

    fixed: FixedSpec = None
    bounds: BoundsSpec = None

    def build_design(self, training_set: TrainingSet) -> Design:
        return add_fixed_terms(self._select_design(training_set), training_set, self._list_fixed_names())

    def fit_design(self, design: Design) -> Self:
        check_choice("estimate", self.estimate, self.supported_estimates)
        self.bounds_ = self._resolve_bounds(design)
        super().fit_design(design)
        if self.equation_ is not None and self.bounds_.fixed_values is not None:
            self.equation_ = replace(self.equation_, is_fixed=self.bounds_.is_fixed)
        return self

    def _select_design(self, training_set: TrainingSet) -> Design:
        """Return the design of `training_set` in this model's form, before fixed terms are added."""
        if self.form == AUTO_FORM and self._constrains_coefficients():
            # Selecting the form from the data could turn a bound on an exponent into a bound on a slope.
            return training_set.get_design(FunctionalForm.POWER, self.encodes_all_levels)
        return super().build_design(training_set)

    def _constrains_coefficients(self) -> bool:
        """Return whether any bounds, priors or fixed coefficients are specified."""
        return bool(self.bounds or self.fixed)

    def _list_fixed_names(self) -> list[str]:
        """Return the names in `fixed`, and those with equal `bounds`."""
        bounds = self.bounds if isinstance(self.bounds, Mapping) else {}
        return [
            *check_fixed(self.fixed),
            *(
                name
                for name, pair in bounds.items()
                if is_pair(pair) and pair[0] is not None and pair[0] == pair[1]
            ),
        ]

    def _resolve_bounds(self, design: Design) -> Bounds:
        return Bounds.from_spec(design, self.bounds, self.fixed)

    def _build_regression(self, design: Design) -> Regression:
        return Regression(design, self._resolve_bounds(design).fixed_values if self.fixed else None)

    @property
    def requires_positive_cost(self) -> bool:
        return any(form.is_log_space for form in FunctionalForm if form == self.form)
