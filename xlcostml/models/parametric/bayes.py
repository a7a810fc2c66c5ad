"""Bayesian regression with normal priors on the coefficients."""

import math
from collections.abc import Mapping

import numpy as np

from xlcostml.errors import InputError
from xlcostml.models.distributions import StudentT
from xlcostml.models.parameter_checks import check_positive, is_finite_number
from xlcostml.models.parametric.coefficient_names import is_fitted_as_log, resolve_coefficient_pairs
from xlcostml.models.parametric.equation import Equation
from xlcostml.models.parametric.equation_model import EquationModel
from xlcostml.models.parametric.solvers.bounds import FixedSpec
from xlcostml.models.parametric.solvers.posterior import Posterior
from xlcostml.preprocessing.design import Design
from xlcostml.tables.names import format_quoted
from xlcostml.tables.types import FloatArray, SummaryItem

# The default prior SD of a slope, in SDs of the target per SD of the driver.
WEAK_PRIOR_SCALE = 2.5
MAX_PRIOR_MAGNITUDE = 1e50


class Bayes(EquationModel):
    """The posterior mean of a linear equation with normal errors, in log space for power and exponential.

    `priors` maps a term, or "Constant", to the mean and SD of its reported coefficient. A multiplier's prior
    is lognormal, with that median and with SD/mean as the SD of its log. Other slopes have a weak prior
    centered on zero, the constant has a flat prior, and the error SD has an exponential prior whose mean is
    the SD of the target.
    """

    encodes_all_levels = False
    has_textbook_distribution = False

    def __init__(
        self,
        priors: Mapping[str, tuple[float, float]] | None = None,
        form: str = "power",
        estimate: str = "median",
        fixed: FixedSpec = None,
    ) -> None:
        self.priors = priors
        self.form = form
        self.estimate = estimate
        self.fixed = fixed

    def predict_distribution(self, matrix: FloatArray) -> StudentT | None:
        """Approximate each `matrix` row's posterior predictive by a t with the same 80% interval."""
        # Without priors, a constant target gives no information about the error variance.
        if not self.has_variation_ and not self.prior_items_:
            return None
        return StudentT(
            self._predict(matrix),
            self.posterior_.compute_predictive_scales(matrix),
            self.posterior_.degrees_of_freedom,
        )

    def get_summary_items(self) -> list[SummaryItem]:
        label = "Posterior error SD, in logs" if self.is_log_space else "Posterior error SD"
        return [*self.prior_items_, (label, self.posterior_.error_sd)]

    def get_warnings(self) -> list[str]:
        return self.warnings_

    def _constrains_coefficients(self) -> bool:
        return bool(self.priors or self.fixed)

    def _fit(self, design: Design) -> None:
        priors, self.warnings_ = resolve_coefficient_pairs(design, "priors", self.priors, "a mean and an SD")
        regression = self._build_regression(design)
        self.has_variation_ = regression.has_variation
        target_scale = 1.0 if design.form.is_log_space else abs(float(design.target[0])) or 1.0
        if self.has_variation_:
            target_scale = float(np.sqrt(np.average(regression.centered_target**2, weights=design.weights)))
        means = np.zeros(len(design.terms) + 1)
        sds = np.append(np.inf, WEAK_PRIOR_SCALE * target_scale / design.column_scales)
        is_fixed = self.bounds_.is_fixed[:-1]
        means[is_fixed], sds[is_fixed] = self.bounds_.lower[:-1][is_fixed], 0.0
        self.prior_items_: list[SummaryItem] = []
        for index, (name, mean, sd) in priors.items():
            if is_fixed[index]:
                raise InputError(f"{name} is fixed and also has a prior. Remove one of the two.")
            means[index], sds[index] = _convert_prior(name, mean, sd, is_fitted_as_log(design, index))
            self.prior_items_.append((f"Prior: {name}", f"{mean:g} +/- {sd:g}"))
        self.posterior_ = posterior = Posterior(design, means, sds, target_scale)
        fitted, standard_errors = posterior.compute_coefficients()
        self.equation_ = Equation(
            design.form,
            design.terms,
            float(fitted[0]),
            fitted[1:],
            standard_errors=np.where(is_fixed, np.nan, standard_errors),
            degrees_of_freedom=posterior.degrees_of_freedom,
        )


def _convert_prior(name: str, mean: float, sd: float, is_multiplier: bool) -> tuple[float, float]:
    """Validate the prior `mean` and `sd` of term `name`, and convert them to the fitted scale."""
    sd = check_positive(f"The prior SD of {name}", sd)
    if not is_finite_number(mean):
        raise InputError(f"The prior mean of {name} is {format_quoted(mean)}. Enter a number.")
    if is_multiplier and mean <= 0:
        raise InputError(
            f"The prior mean of {name} is {mean:g}, but {name} is a multiplier in this form. "
            "Enter a mean above zero."
        )
    if max(abs(mean), sd) > MAX_PRIOR_MAGNITUDE:
        raise InputError(
            f"The prior on {name} has mean {mean:g} and SD {sd:g}, but neither may exceed "
            f"{MAX_PRIOR_MAGNITUDE:g} in magnitude. Remove the term from priors."
        )
    return (math.log(mean), sd / mean) if is_multiplier else (mean, sd)
