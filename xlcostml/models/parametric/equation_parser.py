"""Parse the text of an equation, as `format_equation` writes it. Nothing is evaluated as code."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from xlcostml.errors import InputError
from xlcostml.models.learning.equation import LearningEquation
from xlcostml.models.learning.lot_sums import CUMULATIVE_THEORY, THEORY_TITLES, UNIT_THEORY, check_slope
from xlcostml.models.parametric.equation import Equation, get_origins
from xlcostml.models.parametric.equation_parser_tokens import (
    END,
    NAME,
    NUMBER,
    Token,
    TokenReader,
    make_syntax_error,
    scan_token,
)
from xlcostml.models.parametric.formatting import MAX_EXPONENT
from xlcostml.preprocessing.encoding import Term
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.tables.categories import CHECK_MARKS, UNCHECKED_LEVEL, normalize_level
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.names import format_quoted, normalize_text
from xlcostml.tables.table import Driver

# The capacity of an Excel cell.
MAX_EQUATION_LENGTH = 32_767
# The level of a category that its equation does not name.
OTHER_LEVEL = "(other)"
# With the opposite word as the other level, any spelling of yes or no matches.
_OTHER_LEVELS = {
    **dict.fromkeys(("yes", "y", "true"), "no"),
    **dict.fromkeys(("no", "false"), "yes"),
    **dict.fromkeys(CHECK_MARKS, UNCHECKED_LEVEL),
}
_SLOPE_NOTE_PATTERN = re.compile(r"\(([a-z ]+), ([0-9]+\.?[0-9]*)% slope(?:, (lot total|unit average))?\)")
_FORMS_HINT = "Write a + b * x + c * y, or a * x^b * c^y, or a + b * x^c."


@dataclass(frozen=True)
class _Factor:
    """`(driver + shift)^slope`, or `exp(slope * (driver - origin))` if `shift` is None."""

    token: Token
    slope: float
    shift: float | None = None
    origin: float = 0.0
    # Whether it is the driver alone, with no exponent.
    is_plain: bool = False


@dataclass
class _Product:
    """`sign * exp(log_magnitude)` times `factors`. `value` is that coefficient, which may overflow."""

    token: Token
    sign: float
    value: float
    log_magnitude: float = 0.0
    factors: list[_Factor] = field(default_factory=list)


def parse_equation(text: str) -> tuple[str, Equation]:
    """Return the cost name and the equation in `text`, or raise InputError with the character's position."""
    require_at_most(len(text), MAX_EQUATION_LENGTH, "characters in equation")
    cost_name, start_index = _split_cost_name(text)
    reader = TokenReader(text, start_index)
    if _is_learning_curve(reader):
        return cost_name, _parse_learning_curve(reader)
    products = [_parse_product(reader)]
    while reader.peek_token().kind in ("+", "-"):
        products.append(_parse_product(reader))
    reader.require_token(
        END,
        "+, -, * or the end. Put a name with spaces or symbols in [brackets], and write 1,500.5 as 1500.5",
    )
    return cost_name, _build_equation(reader, products)


def _split_cost_name(text: str) -> tuple[str, int]:
    """Return the left-hand side of `text`, and the index after its equals sign."""
    with suppress(InputError):
        name, index = scan_token(text, 0)
        sign, index = scan_token(text, index)
        if name.kind == NAME and sign.kind == "=":
            return name.text, index
    left_side, sign_text, _ = text.partition("=")
    # In "2 * 1.3^[Orbit=GEO]", the first equals sign belongs to a category.
    if not sign_text or not left_side.strip() or re.search(r"[*^+]\s*\[[^\]]*$", left_side):
        raise make_syntax_error(text, 0, 'expected a name and "=" first, as in Cost = 2.94 * Mass^0.7.')
    return left_side.strip(), len(left_side) + 1


def _parse_product(reader: TokenReader) -> _Product:
    sign = reader.read_sign() * reader.read_sign()
    product, power = _Product(reader.peek_token(), sign, sign), 1.0
    while True:
        factor = _parse_factor(reader, product, power)
        if factor is not None:
            is_plain = factor.is_plain and power > 0
            product.factors.append(replace(factor, slope=power * factor.slope, is_plain=is_plain))
        if not (operator := reader.accept_token("*", "/")):
            return product
        power = 1.0 if operator.kind == "*" else -1.0


def _parse_factor(reader: TokenReader, product: _Product, power: float) -> _Factor | None:
    """Return the next factor if it has a driver. Otherwise multiply `product` by it, raised to `power`."""
    token = reader.peek_token()
    is_call = token.kind == NAME and reader.peek_token(1).kind == "("
    if is_call and token.text.lower() != "exp":
        raise reader.make_error(
            token, "the only function is exp. Put a name with a unit in brackets, as in [Mass (kg)]."
        )
    if not is_call and token.kind != NUMBER:
        name, shift = _parse_operand(reader, "a number or a driver")
        if not reader.accept_token("^"):
            return _Factor(name, 1.0, shift, is_plain=not shift)
        return _Factor(name, reader.read_number(), shift)
    if is_call:
        reader.require_sequence(token.text, "(")
        logarithm = reader.read_number()
        if reader.accept_token("*"):
            name, shift = _parse_operand(reader)
            reader.require_token(")")
            return _Factor(name, logarithm, origin=-shift)
        reader.require_token(")")
        value = _compute_exp(logarithm)
    else:
        value = reader.read_number()
        logarithm = math.log(value) if value else -math.inf
    if not math.isfinite(logarithm) and (power < 0 or reader.peek_token().kind == "^"):
        raise reader.make_error(token, "a divisor or a base must be above 0.")
    if reader.accept_token("^"):
        name, shift = _parse_operand(reader)
        return _Factor(name, logarithm, origin=-shift)
    product.value *= value if power > 0 else _compute_exp(-logarithm)
    product.log_magnitude += power * logarithm
    return None


def _parse_operand(reader: TokenReader, expected: str = "a driver") -> tuple[Token, float]:
    """Parse `driver`, `(driver)` or `(driver + number)`, and return the driver and that number."""
    if not reader.accept_token("("):
        return reader.require_token(NAME, expected), 0.0
    name = reader.require_token(NAME)
    shift = reader.read_number() if reader.peek_token().kind in ("+", "-") and name.level is None else 0.0
    reader.require_token(")")
    return name, shift


def _compute_exp(logarithm: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.exp(logarithm))


def _build_equation(reader: TokenReader, products: list[_Product]) -> Equation:
    """Return the sum of `products` in the one functional form that expresses it."""
    variable = [product for product in products if product.factors]
    constants = [product for product in products if not product.factors]
    intercept = sum(product.value for product in constants)
    nonlinear = [
        product for product in variable if len(product.factors) > 1 or not product.factors[0].is_plain
    ]
    if not nonlinear:
        form = FunctionalForm.LINEAR if constants else FunctionalForm.FACTOR
        terms = _build_terms(reader, [replace(product.factors[0], shift=None) for product in variable])
        equation = Equation(form, terms, intercept, np.array([product.value for product in variable]))
    elif len(variable) > 1:
        token = max(nonlinear[0].token, variable[1].token, key=lambda token: token.index)
        raise reader.make_error(token, f"a product of powers can only be added to a constant. {_FORMS_HINT}")
    else:
        [product] = variable
        terms, slopes = _build_terms(reader, product.factors), np.array([f.slope for f in product.factors])
        offset = float(slopes @ get_origins(FunctionalForm.POWER, terms))
        if constants or product.sign < 0 or product.log_magnitude == -math.inf:
            factor = product.value * _compute_exp(-offset) if abs(offset) < MAX_EXPONENT else math.inf
            equation = Equation(FunctionalForm.TRIAD, terms, intercept, slopes, factor)
        else:
            has_power = any(term.shift is not None for term in terms)
            form = FunctionalForm.POWER if has_power else FunctionalForm.EXPONENTIAL
            equation = Equation(form, terms, product.log_magnitude - offset, slopes)
    if not np.isfinite([equation.intercept, equation.factor, *equation.slopes]).all():
        raise reader.make_error(products[0].token, "a coefficient overflows. Use larger units.")
    return equation


def _build_terms(reader: TokenReader, factors: list[_Factor]) -> tuple[Term, ...]:
    """Return one term for each of `factors`. Drivers are numbered in order of first appearance."""
    groups: dict[str, list[_Factor]] = {}
    for factor in factors:
        token, group = factor.token, groups.setdefault(normalize_text(factor.token.text), [])
        if token.level is not None and factor.shift is not None:
            raise reader.make_error(
                token, "a category is 0 or 1, so it must be an exponent: 1.3^[Orbit=GEO]."
            )
        levels = [other.token.level and normalize_level(other.token.level) for other in group]
        if group and (token.level is None or None in levels or normalize_level(token.level) in levels):
            raise reader.make_error(token, f"{format_quoted(token.text)} appears twice. Combine its terms.")
        group.append(factor)
    terms = {}
    for column_index, group in enumerate(groups.values()):
        first, names = group[0], [factor.token.level for factor in group if factor.token.level is not None]
        driver = Driver(first.token.text, shift=first.shift, origin=first.origin)
        if names:
            other = (
                _OTHER_LEVELS.get(normalize_text(names[0]), OTHER_LEVEL) if len(names) == 1 else OTHER_LEVEL
            )
            # The other level comes first, so that a named level with the same spelling overrides it.
            driver = Driver(first.token.text, "category", (other, *names))
        for level_index, factor in enumerate(group, 1):
            terms[factor.token] = Term(driver, column_index, level_index if names else None, driver.shift)
    return tuple(terms[factor.token] for factor in factors)


def _is_learning_curve(reader: TokenReader) -> bool:
    """Return whether the next tokens are `T1 * sum(`, `T1 * mean(` or `T1 * (last^`."""
    if reader.peek_token().kind != NUMBER or reader.peek_token(1).kind != "*":
        return False
    if reader.peek_token(2).text in ("sum", "mean"):
        return reader.peek_token(3).kind == "("
    return reader.peek_token(2).kind == "(" and reader.peek_token(4).kind == "^"


def _parse_learning_curve(reader: TokenReader) -> LearningEquation:
    """Parse the text of `LearningEquation.format_text`. Its closing note of theory and slope is optional."""
    t1_token, t1 = reader.peek_token(), reader.read_number()
    if not t1:
        raise reader.make_error(t1_token, "the first unit's cost must be above 0.")
    reader.require_token("*")
    function = reader.accept_token(NAME)
    reader.require_token("(")
    variable = reader.require_token(NAME)
    reader.require_token("^")
    exponent_token, exponents = reader.peek_token(), [reader.read_number()]
    if function:
        reader.require_sequence("for", variable.text, "from")
        first = reader.require_token(NAME)
        reader.require_sequence("to")
        last = reader.require_token(NAME)
    else:
        reader.require_sequence("-", "(")
        first, last = reader.require_token(NAME), variable
        reader.require_sequence("-", "1", ")", "^")
        if (token := reader.peek_token()) and reader.read_number() != exponents[0]:
            raise reader.make_error(token, f"expected the first exponent again, {exponents[0]:g}.")
        exponents[0] -= 1
    reader.require_token(")")
    names, quantity = [first, last], ("(", last.text, "-", first.text, "+", "1", ")")
    is_total = function.text == "sum" if function else not reader.accept_token("/")
    if not function and not is_total:
        reader.require_sequence(*quantity)
    if reader.accept_token("*"):
        if rate := reader.accept_token(NAME):
            names.append(rate)
        else:
            reader.require_sequence(*quantity)
        reader.require_token("^")
        exponents.append(reader.read_number())
    theory, slope = UNIT_THEORY if function else CUMULATIVE_THEORY, _compute_exp(exponents[0] * math.log(2))
    try:
        check_slope("slope", slope, theory)
    except InputError:
        message = f"this exponent gives a slope of {slope:.4g}, which {THEORY_TITLES[theory]} cannot take."
        raise reader.make_error(exponent_token, f"{message} Check its sign.") from None
    _check_slope_note(reader, theory, slope, "lot total" if is_total else "unit average")
    terms = _build_terms(reader, [_Factor(name, 1.0, 0.0) for name in names])
    return LearningEquation(
        FunctionalForm.POWER,
        tuple(replace(term, shift=None) for term in terms),
        math.log(t1),
        np.ones(len(terms)),
        theory=theory,
        is_total=is_total,
        exponents=np.array(exponents),
        is_free=(True,) * (1 + len(exponents)),
        parameter_errors=np.full(1 + len(exponents), math.nan),
    )


def _check_slope_note(reader: TokenReader, theory: str, slope: float, basis: str) -> None:
    """Require the rest of the text to be empty, or a note that agrees with `theory`, `slope` and `basis`."""
    token = reader.peek_token()
    if not (note := _SLOPE_NOTE_PATTERN.fullmatch(reader.text[token.index :].rstrip())):
        reader.require_token(END)
    elif (
        note[1] != THEORY_TITLES[theory]
        or abs(float(note[2]) - 100 * slope) > 0.1
        or note[3] not in (None, basis)
    ):
        expected = f"({THEORY_TITLES[theory]}, {slope:.2%} slope, {basis})"
        raise reader.make_error(token, f"the equation is {expected}. Correct or remove this note.")
