"""Export of an equation or a tree as a native spreadsheet formula, which needs no add-in."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from xlcostml.errors import InputError, NotApplicableError
from xlcostml.evaluation.validated_model import ValidatedModel
from xlcostml.functions.formulas import format_operand
from xlcostml.models.learning.equation import LearningEquation
from xlcostml.models.learning.lot_sums import EXPLICIT_TERM_COUNT, UNIT_THEORY, list_correction_terms
from xlcostml.models.parametric.equation import Equation, get_origins
from xlcostml.models.parametric.equation_parser import OTHER_LEVEL
from xlcostml.models.parametric.formatting import get_reported_equation, sort_terms_by_column
from xlcostml.models.trees.rules import Node, extract_rule_tree
from xlcostml.preprocessing.encoding import Term
from xlcostml.tables.categories import Levels
from xlcostml.tables.names import format_quoted
from xlcostml.tables.table import Driver

MAX_FORMULA_LENGTH = 8_192
MAX_LITERAL_LENGTH = 255
MAX_NESTING_DEPTH = 56

_SHEET = r"(?:(?:'(?:[^'\[\]]|'')+'|[\w.]+)!)?"
_CELL = r"(\$?)([A-Za-z]{1,3})(\$?)([0-9]{1,7})"
ADDRESS_PATTERN = re.compile(rf"({_SHEET}){_CELL}(?::{_CELL})?")
DEFINED_NAME_PATTERN = re.compile(r"[^\W\d][\w.]*")
RESERVED_NAME_PATTERN = re.compile(
    r"[A-Za-z]{1,3}[0-9]+|[Rr][0-9]*(?:[Cc][0-9]*)?|[Cc][0-9]*|(?i:true|false)"
)


def build_native_formula(fit: ValidatedModel, references: Sequence[str]) -> str:
    """Return `fit` as a formula. `references` holds the cell of each driver, in the table's order.

    A method that corrects an underlying equation exports that equation, without the correction.
    """
    model = fit.model
    if model.design_.encoding.keyword_keys:
        raise NotApplicableError(
            "A model on descriptions has no native formula, because a formula cannot stem words."
        )
    if model.estimate == "goldberger" and model.is_log_space:
        raise NotApplicableError(
            "Goldberger's factor differs for each case. Use estimate=mean for a native formula."
        )
    if equation := get_reported_equation(model, fit.spec.method.has_underlying_equation):
        formula = "=" + _build_equation_formula(equation, references)
    elif fit.spec.method.has_tree:
        formula = "=" + _build_tree_formula(extract_rule_tree(model), references)
    else:
        raise NotApplicableError(
            "Only an equation or a single tree can be written as a formula. Use CML_PREDICT."
        )
    if len(formula) > MAX_FORMULA_LENGTH:
        raise NotApplicableError(
            f"The formula has {len(formula):,} characters, but the limit is {MAX_FORMULA_LENGTH:,}. "
            "Use fewer drivers or a smaller tree."
        )
    return formula


def parse_references(texts: Sequence[str], drivers: Sequence[Driver]) -> list[str]:
    """Return one reference per driver from `texts`: addresses (B2:D2 or B2,C2,F2) or defined names."""
    parts = [part.strip() for text in texts for part in re.findall(r"(?:'[^']*'|[^,;])+", text.lstrip("="))]
    references = [cell for part in parts for cell in _expand_address(part, len(drivers))]
    if len(references) != len(drivers):
        raise InputError(
            f"refs names {len(references)} cells, but the model has {len(drivers)} drivers: "
            f"{', '.join(driver.name for driver in drivers)}."
        )
    return references


def build_defined_names(drivers: Sequence[Driver]) -> list[str]:
    """Convert the headers of `drivers` to unique, valid defined names."""
    names: list[str] = []
    for driver in drivers:
        name = re.sub(r"\W+", "_", driver.name).strip("_")
        name = name if DEFINED_NAME_PATTERN.fullmatch(name) else f"_{name}"
        while RESERVED_NAME_PATTERN.fullmatch(name) or name.casefold() in map(str.casefold, names):
            name += "_"
        names.append(name)
    return names


def _expand_address(text: str, max_cell_count: int) -> list[str]:
    """Expand the range address `text` into cell addresses. A cell or a defined name is kept as it is."""
    match = ADDRESS_PATTERN.fullmatch(text)
    if not match and not DEFINED_NAME_PATTERN.fullmatch(text):
        raise InputError(
            f"{format_quoted(text)} is not a cell reference. "
            'Give refs as text, such as "B2:D2" or "B2,C2,F2".'
        )
    if not match or match[7] is None:
        return [text]
    from xlsxwriter.utility import xl_cell_to_rowcol, xl_col_to_name

    (top, left), (bottom, right) = (xl_cell_to_rowcol(match[i].upper() + match[i + 2]) for i in (3, 7))
    if (bottom - top + 1) * (right - left + 1) > max_cell_count:
        raise InputError(f"{text} has more cells than the model's {max_cell_count} drivers.")
    return [
        f"{match[1]}{match[2]}{xl_col_to_name(column)}{match[4]}{row + 1}"
        for row in range(top, bottom + 1)
        for column in range(left, right + 1)
    ]


def _build_equation_formula(equation: Equation, references: Sequence[str]) -> str:
    """Format `equation`. Products are summed in logs, so that an intermediate factor cannot overflow."""
    if isinstance(equation, LearningEquation):
        return _build_learning_formula(equation, references)
    form = equation.form
    parts = [format_operand(equation.constant)] if form.has_intercept and not form.has_scale_factor else []
    slopes = [(term, float(equation.slopes[i])) for i, term in sort_terms_by_column(equation)]
    nonzero_slopes = [(term, slope) for term, slope in slopes if slope and not math.isnan(slope)]
    for column_index, group in groupby(nonzero_slopes, key=lambda pair: pair[0].column_index):
        column_slopes = list(group)
        term, slope = column_slopes[0]
        if term.level_index is not None:
            parts.append(
                _build_level_lookup(
                    term.driver,
                    references[column_index],
                    {t.level_index: slope for t, slope in column_slopes},
                )
            )
        else:
            [origin] = get_origins(form, [term]).tolist()
            operand = _build_term_formula(term, references[column_index], origin)
            parts.append(f"{format_operand(slope)}*{operand}")
    total = "".join(part if part[0] == "-" else f"+{part}" for part in parts).lstrip("+") or "0"
    if form.has_scale_factor:
        return f"{format_operand(equation.intercept)}+({format_operand(equation.factor)})*EXP({total})"
    return f"EXP({total})" if form.is_log_space else total


def _build_learning_formula(curve: LearningEquation, references: Sequence[str]) -> str:
    """Format `curve`. Its unit sum is the model's own series, which is not volatile and has no size limit."""
    first, last = references[:2]
    exponent, quantity = float(curve.exponents[0]), f"({last}-{first}+1)"
    b, power = format_operand(exponent), format_operand(exponent + 1)
    if curve.theory == UNIT_THEORY:
        offsets = format_operand([range(EXPLICIT_TERM_COUNT)])
        low, high = f"({first}+{EXPLICIT_TERM_COUNT})", f"({last}+{EXPLICIT_TERM_COUNT + 1})"
        coefficients, powers = (format_operand([row]) for row in list_correction_terms(exponent))
        is_harmonic = abs(exponent + 1) < 1e-8
        integral = f"LN({high}/{low})" if is_harmonic else f"({high}^({power})-{low}^({power}))/({power})"
        lot = (
            f"SUMPRODUCT(({first}+{offsets})^({b})-({last}+1+{offsets})^({b}))+{integral}"
            f"+SUMPRODUCT({coefficients}*({high}^{powers}-{low}^{powers}))"
        )
    else:
        lot = f"{last}^{power}-({first}-1)^{power}"
    rate = f"*{[*references, quantity][2]}^({format_operand(curve.exponents[1])})" if curve.has_rate else ""
    divisor = "" if curve.is_total else f"/{quantity}"
    return f"{format_operand(math.exp(curve.intercept))}*({lot}){divisor}{rate}"


def _build_term_formula(term: Term, reference: str, origin: float) -> str:
    if term.shift is None:
        return f"({reference}-{format_operand(origin)})" if origin else reference
    return f"LN({reference}+{format_operand(term.shift)})" if term.shift else f"LN({reference})"


def _build_level_lookup(driver: Driver, reference: str, slopes: Mapping[int | None, float]) -> str:
    """Return a lookup of the category in `reference` among `slopes`, which gives #N/A for an unknown one.

    MATCH is not used: it treats a category as a pattern, with different syntax in Excel and Calc.
    """
    if driver.levels[0] == OTHER_LEVEL:
        # A published equation does not name its base category, so any other text is that.
        terms = (
            f"{format_operand(slope)}*({_build_level_test(driver, index or 0, reference)})"
            for index, slope in slopes.items()
        )
        return f"({'+'.join(terms)})"
    aliases = _get_level_aliases(driver)
    values = [slopes.get(level, 0.0) for level in aliases.values()]
    is_match = f"{_build_normalized_reference(driver, reference)}=UPPER({format_operand([list(aliases)])})"
    return f"LOOKUP(2,1/({is_match}),{format_operand([values])})"


def _build_level_test(driver: Driver, level_index: int, reference: str) -> str:
    aliases = [alias for alias, index in _get_level_aliases(driver).items() if index == level_index]
    if len(aliases) == 1:
        return f"{_build_normalized_reference(driver, reference)}=UPPER({format_operand(aliases[0])})"
    return f"OR({_build_normalized_reference(driver, reference)}=UPPER({format_operand([aliases])}))"


def _get_level_aliases(driver: Driver) -> dict[str, int]:
    """Map each category name of `driver`, and each alias for yes, no or blank, to its level index."""
    if max(map(len, driver.levels)) > MAX_LITERAL_LENGTH:
        raise NotApplicableError(
            f"A category of {format_quoted(driver.name)} is too long for a formula: "
            f"the limit is {MAX_LITERAL_LENGTH} characters. Shorten it."
        )
    levels, level_names = Levels(driver.levels), {level.upper() for level in driver.levels}
    extra_aliases = (word for word in ("", "1", "0", "TRUE", "FALSE", "YES", "NO") if word not in level_names)
    return {
        word: level_index
        for word in (*driver.levels, *extra_aliases)
        if (level_index := levels.find_index(word)) is not None
    }


def _build_normalized_reference(driver: Driver, reference: str) -> str:
    # TRUE converts to localized text, so convert it to a number first.
    if Levels(driver.levels).find_index(True) is not None:
        reference = f"IF(ISLOGICAL({reference}),1*{reference},{reference})"
    return f"UPPER(TRIM({reference}))"


def _build_tree_formula(root: Node, references: Sequence[str]) -> str:
    """Format the tree at `root`, with guards that make an unknown category #N/A instead of "not equal"."""
    categorical_drivers = {
        term.column_index: term.driver for term in _iterate_split_terms(root) if term.level_index is not None
    }
    guards = (
        f"+{_build_level_lookup(driver, references[column_index], {})}"
        for column_index, driver in categorical_drivers.items()
    )
    return _build_node_formula(root, references, 0) + "".join(guards)


def _iterate_split_terms(node: Node) -> Iterator[Term]:
    if node.split:
        yield node.split.term
        yield from _iterate_split_terms(node.split.left)
        yield from _iterate_split_terms(node.split.right)


def _build_node_formula(node: Node, references: Sequence[str], depth: int) -> str:
    if node.split is None:
        return format_operand(node.estimate)
    if depth >= MAX_NESTING_DEPTH:
        raise NotApplicableError(
            f"The tree exceeds the formula nesting limit of {MAX_NESTING_DEPTH} levels. Use a smaller depth."
        )
    term, reference = node.split.term, references[node.split.term.column_index]
    left, right = (
        _build_node_formula(child, references, depth + 1) for child in (node.split.left, node.split.right)
    )
    if term.level_index is None:
        return f"IF({reference}<={format_operand(node.split.threshold)},{left},{right})"
    return f"IF({_build_level_test(term.driver, term.level_index, reference)},{right},{left})"
