"""The support vector regression method: parameter validation and the tuning of C."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from xlcostml.errors import FitError, InputError
from xlcostml.models.parameter_checks import check_boolean, check_choice, check_non_negative, check_positive
from xlcostml.models.parametric.equation_model import EquationModel
from xlcostml.models.parametric.solvers.bounds import BoundsSpec, FixedSpec
from xlcostml.models.svr.loss import EpsilonTube
from xlcostml.models.svr.problem import SCREENING_TOLERANCE, LinearSVRProblem
from xlcostml.models.tuning import ValidationCurve
from xlcostml.models.tuning_splits import count_held_out_rows, describe_tuning_sample, get_tuning_splits
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.forms import AUTO_FORM, FunctionalForm
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.types import FloatArray, SummaryItem

C_GRID = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 100.0)
# C is tuned on the fewest of five folds that hold out this many rows, or on all five.
TUNING_SAMPLE_SIZE = 100
MAX_RBF_ROWS = 2_000


class SVR(EquationModel):
    """Minimize `sum(b^2)/2 + C * sum(w * max(error - epsilon, 0))`, for row weights `w` with mean 1.

    loss="percent"   `abs(y - f) / f` on a power equation, whose exponents are `b`. The default.
    loss="log"       `abs(ln(y / f))` on the same equation.
    loss="absolute"  `abs(y - f)` divided by the median cost, on a linear equation of standardized drivers.

    Either of `form` and `loss` implies the other; if both are None, the form is power. If `C` is None,
    cross-validation selects it. `penalize_constant` includes the constant in `b`, and `bounds` constrains the
    reported coefficients. `kernel="rbf"` uses scikit-learn's SVR with `gamma`, in log space for the power
    form.
    """

    tuned_parameters = ("C",)

    def __init__(
        self,
        epsilon: float = 0.15,
        C: float | None = None,
        form: str | None = None,
        loss: str | None = None,
        kernel: str = "linear",
        gamma: float | None = None,
        penalize_constant: bool = False,
        bounds: BoundsSpec = None,
        estimate: str = "median",
        fixed: FixedSpec = None,
    ) -> None:
        self.epsilon = epsilon
        self.C = C
        self.form = form  # type: ignore[assignment]
        self.loss = loss
        self.kernel = kernel
        self.gamma = gamma
        self.penalize_constant = penalize_constant
        self.bounds = bounds
        self.estimate = estimate
        self.fixed = fixed

    def _select_design(self, training_set: TrainingSet) -> Design:
        if self.form is None or (self.form == AUTO_FORM and self.loss is not None):
            return training_set.get_design(
                FunctionalForm.LINEAR if self.loss == "absolute" else FunctionalForm.POWER
            )
        return super()._select_design(training_set)

    def get_candidates(self, design: Design) -> Sequence[tuple[float, ...]]:
        tube = self._build_tube(design)
        # A target SD far above the median implies proportionally larger slopes, and so a larger C.
        relative_std = float(design.target.std()) / tube.target_scale if tube.loss == "absolute" else 1.0
        return [(c * 10 ** int(np.log10(max(3 * relative_std, 1))),) for c in C_GRID]

    def compute_validation_curve(self, design: Design, values: Sequence[tuple[Any, ...]]) -> ValidationCurve:
        if self.kernel == "rbf":
            return super().compute_validation_curve(design, values)
        c_values = [check_positive("C", c) for (c,) in values]
        problem, sorted_c_values = self._build_problem(design), sorted(set(c_values))
        splits = get_tuning_splits(design, TUNING_SAMPLE_SIZE)
        fold_residuals = [problem.compute_held_out_residuals(split, sorted_c_values) for split in splits]
        weights = design.row_weights[np.concatenate([held_out for _, held_out in splits])]
        mse = np.hstack(fold_residuals) ** 2 @ weights / weights.sum()
        errors = np.where(np.isnan(mse), np.inf, np.sqrt(mse))
        return ValidationCurve(
            self.tuned_parameters,
            tuple((c,) for c in c_values),
            errors[np.searchsorted(sorted_c_values, c_values)],
            tolerance=10 * SCREENING_TOLERANCE,
        )

    def get_summary_items(self) -> list[SummaryItem]:
        residuals = self.design_.target - self._predict(self.design_.matrix)
        if self.equation_ is None:
            return [
                ("Objective", self.rbf_fit_.compute_objective()),
                *self.tube_.get_summary_items(residuals, tolerance=1e-3),
            ]
        row_count = len(residuals)
        sample_items = (
            describe_tuning_sample("C", count_held_out_rows(self.design_, TUNING_SAMPLE_SIZE), row_count)
            if self.tuning_
            else []
        )
        return [
            ("Objective", self.objective_),
            *self.tube_.get_summary_items(residuals, tolerance=1e-7),
            *sample_items,
        ]

    def get_warnings(self) -> list[str]:
        warnings = [] if self.equation_ is None else self.bounds_.get_warnings(self.equation_)
        if self.penalize_constant and self.is_log_space:
            warnings.append("The constant is penalised, so the estimate changes with the unit of cost.")
        return warnings

    def _fit(self, design: Design) -> None:
        self.tube_ = tube = self._build_tube(design)
        if self.C is None:
            candidates = self.get_candidates(design)
            if design.terms and np.ptp(design.target) > 0:
                self.tuning_ = self.compute_validation_curve(design, candidates)
            c = self.tuning_.best_parameters["C"] if self.tuning_ else 1.0
        else:
            c = check_positive("C", self.C)
        self.settings_ = {"epsilon": tube.epsilon, "C": c, "loss": tube.loss, "kernel": self.kernel}
        if self.kernel == "rbf":
            self._fit_rbf(design, c)
            return
        problem = self._build_problem(design)
        parameters = problem.find_minimum(c)
        if parameters is None:
            raise FitError(f"Support vector regression did not converge with C={c:g}. Use a C closer to 1.")
        self.settings_["penalize_constant"] = bool(self.penalize_constant)
        self.objective_ = float(problem.compute_objective(parameters[None], c)[0])
        self.equation_ = problem.build_equation(parameters)

    @property
    def requires_positive_cost(self) -> bool:
        return self.loss != "absolute" if self.form is None else super().requires_positive_cost

    def _fit_rbf(self, design: Design, c: float) -> None:
        from xlcostml.models.svr.rbf import RBFFit

        gamma = 1 / max(len(design.terms), 1) if self.gamma is None else check_positive("gamma", self.gamma)
        self.settings_["gamma"] = gamma
        self.rbf_fit_ = RBFFit(design, self.tube_, c, gamma)

    def _predict(self, matrix: FloatArray) -> FloatArray:
        return self.rbf_fit_.predict(matrix) if self.equation_ is None else self.equation_.evaluate(matrix)

    def _build_problem(self, design: Design) -> LinearSVRProblem:
        bounds = self._resolve_bounds(design)
        return LinearSVRProblem.from_design(
            design, self._build_tube(design), bounds, bool(self.penalize_constant)
        )

    def _build_tube(self, design: Design) -> EpsilonTube:
        """Validate the combination of parameters, and return the loss that it specifies for `design`."""
        is_rbf = check_choice("kernel", self.kernel, ("linear", "rbf")) == "rbf"
        is_log_space = design.form.is_log_space
        default_loss = ("log" if is_rbf else "percent") if is_log_space else "absolute"
        loss = (
            default_loss
            if self.loss is None
            else check_choice("loss", self.loss, ("percent", "log", "absolute"))
        )
        if (loss == "absolute") == is_log_space:
            required_form = FunctionalForm.LINEAR if is_log_space else FunctionalForm.POWER
            raise InputError(
                f"loss={loss} requires form={required_form}, not form={design.form}. Omit loss or form."
            )
        if is_rbf and loss == "percent":
            raise InputError("kernel=rbf has no percent loss. Use loss=log, or omit loss.")
        if (
            check_boolean("penalize_constant", self.penalize_constant) or self._constrains_coefficients()
        ) and is_rbf:
            raise InputError(
                "kernel=rbf has no coefficients for bounds, fix or penalize_constant. Use kernel=linear."
            )
        if self.gamma is not None and not is_rbf:
            raise InputError("gamma applies only to kernel=rbf. Add kernel=rbf, or omit gamma.")
        if is_rbf:
            require_at_most(len(design.cost), MAX_RBF_ROWS, "rows for kernel=rbf", "Use kernel=linear.")
        epsilon = check_non_negative("epsilon", self.epsilon)
        if loss == "percent" and epsilon >= 1:
            raise InputError(f"epsilon is {epsilon:g}. Enter a fraction below 1, such as 0.15 for 15%.")
        return EpsilonTube.from_design(design, loss, epsilon)
