"""The reported form of an equation: its coefficients in data units, and its text."""

import math
import re
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Literal

import numpy as np
from scipy.special import stdtr

from xlcostml.models.base import CostModel
from xlcostml.models.learning.equation import PARAMETER_NAMES, LearningEquation
from xlcostml.models.parametric.equation import Equation, format_shift, format_term_name, get_origins
from xlcostml.preprocessing.encoding import Term
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.tables.types import FloatArray, IndexArray

MAX_EXPONENT = 700
# The text of an equation reproduces each fitted value to this fraction, which leaves a margin below 0.1%.
TEXT_TOLERANCE = 9e-4
# A fitted value below this fraction of the largest is rounding error.
NEGLIGIBLE_FRACTION = 1e-9
MAX_EXTRA_DIGITS = 14

CoefficientKind = Literal["Constant", "Slope", "Exponent", "Multiplier"]


@dataclass(frozen=True)
class Coefficient:
    """One row of a coefficient table, with NaN for undefined values.

    `t_statistic` is `fitted_value / fitted_standard_error`. A multiplier is fitted as its logarithm, so it is
    tested against 1.
    """

    term: str
    kind: CoefficientKind
    fitted_value: float = math.nan
    fitted_standard_error: float = math.nan
    degrees_of_freedom: float = 0.0
    is_fixed: bool = False

    @property
    def value(self) -> float:
        if self.kind != "Multiplier":
            return self.fitted_value
        return math.inf if abs(self.fitted_value) > MAX_EXPONENT else math.exp(self.fitted_value)

    @property
    def standard_error(self) -> float:
        return self.fitted_standard_error * (self.value if self.kind == "Multiplier" else 1)

    @property
    def t_statistic(self) -> float:
        return self.fitted_value / self.fitted_standard_error if self.fitted_standard_error > 0 else math.nan

    @property
    def p_value(self) -> float:
        return float(2 * stdtr(self.degrees_of_freedom, -abs(self.t_statistic)))


def get_reported_equation(model: CostModel, include_underlying: bool = False) -> Equation | None:
    """Return the equation of `model`, if any, with its mean correction included in the intercept.

    If `include_underlying` is true, a model that only has an underlying equation returns that.
    """
    equation = model.equation_
    if equation is None and include_underlying:
        equation = getattr(model, "underlying_equation_", None)
    if equation is None:
        return None
    intercept = equation.intercept + math.log(model.mean_factor_)
    return replace(equation, intercept=intercept, training_matrix=model.design_.matrix)


def sort_terms_by_column(equation: Equation) -> list[tuple[int, Term]]:
    """Return (slope index, term) pairs of `equation`, in the column order of the input table."""
    return sorted(enumerate(equation.terms), key=lambda entry: entry[1].sort_key)


def list_coefficients(equation: Equation, constant_terms: tuple[Term, ...] = ()) -> list[Coefficient]:
    """Return the constants of `equation`, then its slopes in column order.

    Redundant terms and `constant_terms`, which do not vary in the training rows, have the value NaN.
    """
    if isinstance(equation, LearningEquation):
        return _list_learning_coefficients(equation)
    form, errors, is_fixed = equation.form, equation.standard_errors, equation.is_fixed

    def build_coefficient(index: int, name: str, kind: CoefficientKind, value: float) -> Coefficient:
        error = math.nan if errors is None else float(errors[index])
        return Coefficient(
            name,
            kind,
            float(value),
            error,
            equation.degrees_of_freedom,
            is_fixed is not None and bool(is_fixed[index]),
        )

    def get_kind(term: Term) -> CoefficientKind:
        return "Slope" if not form.is_multiplicative else "Multiplier" if term.shift is None else "Exponent"

    constants = []
    if form.has_intercept:
        kind: CoefficientKind = "Multiplier" if form.is_log_space else "Constant"
        constants.append(build_coefficient(0, "Constant", kind, equation.constant))
    if form.has_scale_factor:
        constants.append(build_coefficient(-1, "Factor", "Slope", equation.factor))
    terms = [
        (term, build_coefficient(i + 1, format_term_name(form, term), get_kind(term), equation.slopes[i]))
        for i, term in enumerate(equation.terms)
    ] + [(term, Coefficient(term.name, get_kind(term))) for term in constant_terms]
    return constants + [coefficient for _, coefficient in sorted(terms, key=lambda pair: pair[0].sort_key)]


def format_equation(equation: Equation, cost_name: str) -> str:
    """Return `equation` as text, with `cost_name` as its left-hand side.

    Coefficients get as many digits as reproduce the fitted values of `equation.training_matrix` to 0.1%.
    """
    if "=" in cost_name:
        cost_name = f"[{_escape_name(cost_name, len(cost_name))}]"
    if isinstance(equation, LearningEquation):
        return equation.format_text(cost_name, list(map(_format_operand, equation.terms)))
    form = equation.form
    constant, *slopes, factor = _round_coefficients(equation)
    active_terms = [
        (term, slopes[i]) for i, term in sort_terms_by_column(equation) if abs(equation.slopes[i]) > 0
    ]
    if not form.is_multiplicative:
        parts = [constant] if form.has_intercept else []
        parts += [f"{slope} * {_format_operand(term)}" for term, slope in active_terms]
        return f"{cost_name} = {_format_sum(parts)}"
    factors = [_format_factor(form, term, slope) for term, slope in active_terms]
    if form.has_scale_factor:
        return f"{cost_name} = {_format_sum([constant, ' * '.join([factor, *factors])])}"
    return f"{cost_name} = {' * '.join([constant, *factors])}"


def _list_learning_coefficients(curve: LearningEquation) -> list[Coefficient]:
    """Return T1 and each slope of `curve`. A slope is the multiplier for one doubling, `exp(b * ln 2)`."""
    scales = np.array([1, *[math.log(2)] * len(curve.exponents)])
    values, errors = (curve.parameters * scales).tolist(), (curve.parameter_errors * scales).tolist()
    return [
        Coefficient(name, "Multiplier", value, error, curve.degrees_of_freedom, not is_free)
        for name, value, error, is_free in zip(PARAMETER_NAMES, values, errors, curve.is_free, strict=False)
    ]


def _round_coefficients(equation: Equation) -> list[str]:
    """Return the text of the constant, each slope and the factor of `equation`."""
    exact = np.concatenate([[equation.constant], np.nan_to_num(equation.slopes), [equation.factor]])
    extra_digits = np.zeros(len(exact), dtype=np.intp)
    texts, rounded = _format_coefficients(equation, exact, extra_digits)
    if equation.training_matrix is None:
        return texts
    matrix = equation.training_matrix - get_origins(equation.form, equation.terms)

    def evaluate_coefficients(values: FloatArray) -> FloatArray:
        return replace(equation, intercept=values[0], slopes=values[1:-1], factor=values[-1]).evaluate(matrix)

    fitted = evaluate_coefficients(exact)
    sizes = np.maximum(np.abs(fitted), max(NEGLIGIBLE_FRACTION * np.abs(fitted).max(), 1e-300))
    if equation.form.is_log_space:
        sizes = np.ones(len(fitted))
    while (errors := np.abs(evaluate_coefficients(rounded) - fitted) / sizes).max() > TEXT_TOLERANCE:
        # Refine the coefficients that contribute most to the error of the worst row.
        worst_index = errors.argmax()
        gradient = np.concatenate([[1.0], matrix[worst_index], [0.0]])
        if equation.form.has_scale_factor:
            gradient[-1] = 1 / (equation.factor or 1.0)
            gradient[1:] *= fitted[worst_index] - exact[0]
        contributions = np.abs(gradient * (rounded - exact)) * (extra_digits < MAX_EXTRA_DIGITS)
        if not contributions.max() > 0:
            break
        extra_digits += contributions >= contributions.max() / 2
        texts, rounded = _format_coefficients(equation, exact, extra_digits)
    return texts


def _format_coefficients(
    equation: Equation, values: FloatArray, extra_digits: IndexArray
) -> tuple[list[str], FloatArray]:
    """Return the text of each of `values`, with `extra_digits`, and the fitted value that it denotes."""
    form, entries = equation.form, []
    terms = (None, *equation.terms, None)
    for index, (term, value, extra) in enumerate(
        zip(terms, values.tolist(), extra_digits.tolist(), strict=True)
    ):
        if index == 0 and form.is_log_space:
            entries.append(_format_multiplier(value, 4 + extra))
        elif term is None or not form.is_multiplicative:
            entries.append((text := _format_number(value, 6 + extra), float(text)))
        elif term.shift is not None:
            entries.append((text := f"{value:.{4 + extra}f}", float(text)))
        else:
            # The base of a numeric driver can be close to 1, so its leading zeros do not count as digits.
            is_indicator = term.level_index is not None or term.driver.kind == "flag"
            zero_count = 0 if is_indicator or not value else max(int(-math.log10(abs(value))), 0)
            entries.append(_format_multiplier(value, 4 + zero_count + extra))
    return [text for text, _ in entries], np.array([value for _, value in entries])


def _format_factor(form: FunctionalForm, term: Term, coefficient: str) -> str:
    if term.shift is None:
        [origin], operand = get_origins(form, [term]), _format_operand(term)
        return f"{coefficient}^({operand}{format_shift(-origin)})" if origin else f"{coefficient}^{operand}"
    base = f"({_format_operand(term)} + {term.shift:.15g})" if term.shift else _format_operand(term)
    return f"{base}^{coefficient}"


def _format_operand(term: Term) -> str:
    if re.fullmatch(r"[^\W\d]\w*", term.name):
        return term.name
    return f"[{_escape_name(term.name, len(term.driver.name))}]"


def _escape_name(name: str, header_length: int) -> str:
    """Escape backslashes, unbalanced brackets and each "=" in the first `header_length` characters."""
    depths = list(accumulate((character == "[") - (character == "]") for character in name))
    special = "\\" if not depths or min(depths) >= 0 == depths[-1] else "\\[]"
    return "".join(
        "\\" * (character in special or (character == "=" and index < header_length)) + character
        for index, character in enumerate(name)
    )


def _format_multiplier(logarithm: float, digits: int) -> tuple[str, float]:
    """Return `exp(logarithm)` as text with `digits` significant digits, and the logarithm of that text."""
    if abs(logarithm) > MAX_EXPONENT:
        text = _format_number(logarithm, digits + 5)
        return f"exp({text})", float(text)
    text = _format_number(math.exp(logarithm), digits)
    return text, math.log(float(text))


def _format_number(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10**digits <= abs(value) < 1e12 else f"{value:.{min(digits, 17)}g}"


def _format_sum(parts: list[str]) -> str:
    signed = (f" - {part[1:]}" if part.startswith("-") else f" + {part}" for part in parts[1:])
    return parts[0] + "".join(signed) if parts else "0"
