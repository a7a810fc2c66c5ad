"""The learning curve method."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from xlcostml.errors import CellError, FitError, InputError
from xlcostml.models.base import CostModel
from xlcostml.models.distributions import StudentT
from xlcostml.models.grouped_errors import GroupCorrection
from xlcostml.models.learning.encoding import build_lot_design
from xlcostml.models.learning.equation import (
    MIDPOINT_NAME,
    PARAMETER_NAMES,
    RATE_NAME,
    LearningEquation,
    compute_quantities,
)
from xlcostml.models.learning.lot_sums import CUMULATIVE_THEORY, THEORIES, UNIT_THEORY, check_slope
from xlcostml.models.learning.solver import LOSS_FUNCTIONS, fit_parameters
from xlcostml.models.parameter_checks import check_boolean, check_choice, check_positive
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.encoding import Encoding, Term
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.lots.headers import AVERAGE, BASES, TOTAL
from xlcostml.tables.names import find_name_index
from xlcostml.tables.table import Driver
from xlcostml.tables.types import BoolArray, FloatArray, SummaryItem

STARTING_EXPONENT = math.log2(0.85)
RANK_TOLERANCE = 1e-9
MIN_PLAUSIBLE_SLOPE = 0.6
MIN_RATE_T_STATISTIC = 2
# The other cost basis is suggested if it divides the RMS residual by more than this.
BASIS_RESIDUAL_RATIO = 2


class LearningCurve(CostModel):
    """Fit exact lot costs. By `theory`, `T1 * x^b` is the cost of unit `x` or the average up to it.

    `error_model` selects least squares in logs, MUPE or ZMPE. `basis` says whether a cost is a lot's total or
    its average per unit; with None, every lot must be one unit. `rate` multiplies the cost by `R^c`. `fixed`
    maps T1, Slope or Rate slope to its value.
    """

    supported_forms = ("power",)
    supports_weights = True
    has_calibrated_distribution = True

    def __init__(
        self,
        theory: str = UNIT_THEORY,
        basis: str | None = None,
        error_model: str = "log",
        rate: bool = False,
        fixed: Mapping[str, float] | None = None,
        estimate: str = "median",
        form: str = "power",
    ) -> None:
        self.theory = theory
        self.basis = basis
        self.error_model = error_model
        self.rate = rate
        self.fixed = fixed
        self.estimate = estimate
        self.form = form

    @property
    def requires_positive_cost(self) -> bool:
        return True

    @property
    def estimates_mean(self) -> bool:
        return self.error_model != "log"

    def build_design(self, training_set: TrainingSet) -> Design:
        check_choice("form", self.form, self.supported_forms)
        check_choice("theory", self.theory, THEORIES)
        check_choice("error_model", self.error_model, tuple(LOSS_FUNCTIONS))
        check_choice("estimate", self.estimate, ("median", "mean", "duan"))
        if self.basis is not None:
            check_choice("basis", self.basis, BASES)
        has_rate = check_boolean("rate", self.rate)
        return build_lot_design(training_set, has_rate, requires_single_units=self.basis is None)

    def predict_distribution(self, matrix: FloatArray) -> StudentT:
        """Return the log-t whose variance is `s^2 + g'Vg`, with the gradient `g` of each lot's log cost."""
        log_costs, gradient = self._evaluate_free_gradient(matrix)
        scale = self._log_sd * np.sqrt(1 + np.square(gradient @ self._whitening).sum(axis=1))
        distribution = StudentT(log_costs + self._median_offset, scale, self.curve_.degrees_of_freedom)
        if self.design_.splitter.has_independent_rows or not self.curve_.degrees_of_freedom:
            return distribution
        correction = GroupCorrection.fit(self.build_linearized_design())
        slope_gradient = gradient[:, int(self.curve_.is_free[0]) :]
        return distribution if correction is None else correction.apply(distribution, slope_gradient)

    def compute_error_loadings(self, matrix: FloatArray) -> FloatArray:
        """Return, for each lot of `matrix`, unit-length weights on independent standard normal errors.

        The first is the lot's own scatter. The others are the parameter error, which every lot shares, so the
        correlation of two lots' log errors is the dot product of their other weights.
        """
        shared = self._evaluate_free_gradient(matrix)[1] @ self._whitening
        loadings = np.column_stack([np.ones(len(matrix)), shared])
        return np.asarray(loadings / np.linalg.norm(loadings, axis=1, keepdims=True))

    def build_linearized_design(self) -> Design:
        """Return a log-linear design with the leverage, residuals and free exponents of this fit."""
        design, curve = self.design_, self.curve_
        log_costs, gradient = curve.evaluate_with_gradient(design.matrix, curve.parameters)
        is_free = list(curve.is_free[1:])
        names = compress((MIDPOINT_NAME, RATE_NAME), is_free)
        terms = tuple(Term(Driver(name), index) for index, name in enumerate(names))
        matrix = gradient[:, 1:][:, is_free]
        target = design.target - log_costs + curve.intercept + matrix @ curve.exponents[is_free]
        return replace(design, encoding=Encoding(terms), matrix=matrix, cost=np.exp(target))

    def get_summary_items(self) -> list[SummaryItem]:
        curve, matrix = self.curve_, self.design_.matrix
        values = [math.exp(curve.intercept) * self.mean_factor_, *(2**curve.exponents).tolist()]
        weights = self.design_.weights
        log_averages = self.design_.target - curve.is_total * np.log(compute_quantities(matrix))
        variance = float(np.cov(log_averages, aweights=weights, ddof=0))
        squared_error = np.average((self.design_.target - curve.evaluate(matrix)) ** 2, weights=weights)
        return [
            *zip(PARAMETER_NAMES, values, strict=False),
            ("Learning exponent b", float(curve.exponents[0])),
            *(("Rate exponent c", float(exponent)) for exponent in curve.exponents[1:]),
            # The R2 of totals is mostly that of the lot sizes.
            (
                "R2 of average unit costs (logs)",
                1 - float(squared_error) / variance if variance else math.nan,
            ),
            ("Units in the history", float(compute_quantities(matrix).sum())),
            ("Last unit in the history", float(matrix[:, 1].max())),
        ]

    def get_warnings(self) -> list[str]:
        curve, warnings = self.curve_, []
        slope = 2 ** curve.exponents[0]
        if curve.is_free[1] and slope > 1 + 1e-9:
            warnings.append(
                f"The slope is {slope:.1%}, so unit cost rises with quantity. Check that the costs are in "
                "constant dollars, and check basis."
            )
        elif curve.is_free[1] and slope < MIN_PLAUSIBLE_SLOPE:
            warnings.append(
                f"The slope is {slope:.1%}, which is unusually steep. Check that the costs are recurring "
                "costs only, and check basis."
            )
        if curve.has_rate and curve.is_free[2]:
            exponent, error = curve.exponents[1], self._log_sd * np.linalg.norm(self._whitening[-1])
            if exponent > 1e-9:
                warnings.append(
                    f"The rate slope is {2**exponent:.1%}, which has the wrong sign: unit cost rises with "
                    "the rate. Remove rate=yes."
                )
            if abs(exponent) < MIN_RATE_T_STATISTIC * error:
                warnings.append(
                    f"The rate term is not significant (t = {exponent / error:.2f}): rate and cumulative "
                    "quantity usually rise together. Remove rate=yes, or use fix Rate slope=."
                )
        return warnings + self._check_basis()

    def _fit(self, design: Design) -> None:
        start, is_free = self._resolve_parameters()
        free_count, row_count = int(is_free.sum()), len(design.cost)
        if row_count < free_count:
            raise FitError(
                f"This learning curve has {free_count} parameters, but the data has {row_count} past "
                f"lot{'s' * (row_count > 1)}. Add lots, or assume a slope, as in fix Slope=0.85."
            )
        curve = LearningEquation(
            design.form,
            design.terms,
            start[0],
            np.ones(len(design.terms)),
            degrees_of_freedom=row_count - free_count,
            theory=self.theory,
            is_total=self.basis == TOTAL,
            exponents=start[1:],
            is_free=tuple(is_free.tolist()),
            parameter_errors=np.full(len(start), math.nan),
        )

        def compute_residuals(parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
            log_costs, gradient = curve.evaluate_with_gradient(design.matrix, parameters)
            is_feasible = parameters[1] > -1 or self.theory != CUMULATIVE_THEORY
            return design.target - (log_costs if is_feasible else np.nan), gradient

        weights = design.row_weights
        parameters = fit_parameters(compute_residuals, start, is_free, weights, self.error_model)
        residuals, gradient = compute_residuals(parameters)
        self._whitening = self._compute_whitening(gradient[:, is_free] * np.sqrt(weights)[:, None])
        # MUPE and ZMPE estimate the mean, but the distribution is centered on the median.
        self._median_offset = float(weights @ residuals) / row_count if is_free[0] else 0.0
        residual_df = curve.degrees_of_freedom or math.nan
        self._log_sd = math.sqrt(weights @ (residuals - self._median_offset) ** 2 / residual_df)
        # As for its other forms, ZMPE has no standard errors.
        errors = curve.parameter_errors.copy()
        if self.error_model != "zmpe":
            scatter = np.expm1(residuals) if self.estimates_mean else residuals
            errors[is_free] = np.sqrt(weights @ scatter**2 / residual_df * np.square(self._whitening).sum(1))
        self.equation_ = self.curve_ = replace(
            curve, intercept=float(parameters[0]), exponents=parameters[1:], parameter_errors=errors
        )
        self.settings_ = {"theory": self.theory, "fit": self.error_model}
        self.settings_ |= {"basis": self.basis} if self.basis else {}

    def _resolve_parameters(self) -> tuple[FloatArray, BoolArray]:
        """Return the starting or fixed value of log T1 and of each exponent, and a mask of the free ones."""
        names = PARAMETER_NAMES[: 2 + bool(self.rate)]
        start, is_free = np.array([0.0, STARTING_EXPONENT, 0.0][: len(names)]), np.ones(len(names), bool)
        if not isinstance(self.fixed, Mapping | None):
            raise InputError(f'fixed is {self.fixed!r}. Give a mapping, such as {{"Slope": 0.85}}.')
        for name, value in (self.fixed or {}).items():
            index = find_name_index(str(name), PARAMETER_NAMES, "term")
            if index == len(names):
                raise InputError(f"fix {name} needs a rate term. Add rate=yes.")
            theory = self.theory if index == 1 else UNIT_THEORY
            label = f"fix {names[index]}"
            start[index] = (
                check_slope(label, value, theory) if index else math.log(check_positive(label, value))
            )
            is_free[index] = False
        if self.error_model == "zmpe" and not is_free[0] and is_free.any():
            raise InputError("fit=zmpe removes the bias by scaling T1, so T1 cannot be fixed. Use fit=mupe.")
        return start, is_free

    def _compute_whitening(self, jacobian: FloatArray) -> FloatArray:
        """Return `W` such that `W @ W.T` is the inverse of `jacobian.T @ jacobian`."""
        _, singular_values, rotation = np.linalg.svd(jacobian, full_matrices=False)
        if len(singular_values) and singular_values[-1] <= RANK_TOLERANCE * max(singular_values[0], 1):
            raise FitError(
                "The rate slope cannot be estimated: the rate is constant, or proportional to the unit "
                "number. Remove rate=yes, or add a Rate column that varies."
                if self.rate
                else "The slope cannot be estimated from these unit numbers. Add lots, or use fix Slope=0.85."
            )
        return np.asarray(rotation.T / singular_values)

    def _evaluate_free_gradient(self, matrix: FloatArray) -> tuple[FloatArray, FloatArray]:
        log_costs, gradient = self.curve_.evaluate_with_gradient(matrix, self.curve_.parameters)
        return log_costs, gradient[:, list(self.curve_.is_free)]

    def _check_basis(self) -> list[str]:
        """Return a warning if the other cost basis is plausible, and this one is not or fits far worse."""
        if self.basis is None or self.curve_.degrees_of_freedom < 2:
            return []
        basis = AVERAGE if self.basis == TOTAL else TOTAL
        try:
            other = LearningCurve(self.theory, basis, "log", self.rate, self.fixed)
            other.fit_design(self.design_)
        except CellError:
            return []
        slope, other_slope = (2 ** model.curve_.exponents[0] for model in (self, other))
        fits_better = self._log_sd > max(BASIS_RESIDUAL_RATIO * other._log_sd, 1e-9)
        if not _is_plausible(other_slope) or (_is_plausible(slope) and not fits_better):
            return []
        return [
            f"The costs were read with basis={self.basis}, but basis={basis} looks more likely: it gives a "
            f"slope of {other_slope:.1%} and a standard error in logs of {other._log_sd:.3f}, against "
            f"{slope:.1%} and {self._log_sd:.3f}. Check the cost column."
        ]

    def _compute_mean_factor(self, design: Design) -> float:
        return 1.0 if self.estimates_mean else super()._compute_mean_factor(design)


def _is_plausible(slope: float) -> bool:
    return MIN_PLAUSIBLE_SLOPE <= slope <= 1 + 1e-9
