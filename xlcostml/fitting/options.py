"""The declaration of every option, and the parsing and formatting of an options argument."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from xlcostml.errors import InputError
from xlcostml.fitting import option_parsers as values
from xlcostml.fitting.option_parsers import make_choice_parser
from xlcostml.fitting.values import as_count, as_number, as_rows, as_text, get_nonblank_cells, is_omitted
from xlcostml.preprocessing.forms import AUTO_FORM, FunctionalForm
from xlcostml.tables.names import find_name_index, format_quoted, normalize_name
from xlcostml.tables.parsing.cells import parse_boolean
from xlcostml.tables.types import Value

Options: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Option:
    """An option's value parser, help text and documented default."""

    parse: Callable[[Value, str], Any]
    help: str
    # The default, as help text. It is not shown for a method whose constructor has a default other than None.
    default: str = ""
    # The help text by method key, where methods differ. It takes precedence over the constructor's default.
    default_by_method: Mapping[str, str] = field(default_factory=dict)


TUNED_DEFAULT = "tuned by validation"
FORM_PARSER = make_choice_parser(
    *(form.value for form in FunctionalForm if form is not FunctionalForm.SKEWED),
    AUTO_FORM,
    log="power",
    loglog="power",
)


def _parse_rate(value: Value, name: str) -> float | bool:
    """Parse a learning rate, or the yes or no of a learning curve's rate term."""
    word = as_text(value, name)
    is_true = parse_boolean(word) if word.isalpha() else None
    return as_number(value, name) if is_true is None else is_true


TABLE_OPTIONS = {
    "cost": Option(values.parse_header_option, "The header of the cost column.", "read from the headers"),
    "drivers": Option(
        values.parse_name_list,
        "The headers of the drivers, separated by commas, or none.",
        "every usable column",
    ),
    "categories": Option(values.parse_name_list, "Numeric columns to treat as categories.", "none"),
    "text": Option(
        values.parse_header_option, "A column of descriptions whose words may drive cost.", "none"
    ),
    "missing": Option(
        make_choice_parser("error", "drop", "impute"),
        "error, drop or impute, for a blank driver. impute also estimates a case with a new category.",
        "error",
    ),
    "weights": Option(values.parse_header_option, "The header of a column of relative row weights.", "none"),
    "group": Option(
        values.parse_header_option,
        "The header of a column whose equal values mark rows to hold out together, or none.",
        "copies, near copies, and rows with one program name",
    ),
    "time": Option(
        values.parse_header_option,
        "The header of a year or date column: each program is validated on earlier ones only.",
        "none",
    ),
    "exclude": Option(
        values.parse_header_option,
        "The header of a column that gives the reason to leave a row out, or none.",
        "a column headed Exclude",
    ),
}
VALIDATION_OPTIONS = {
    "test": Option(
        values.parse_fraction_or_header,
        "Validate on one split instead of folds: a fraction such as 0.3, or the header of a column that "
        "marks the test rows. The model itself still uses every row.",
        "folds",
    ),
    "folds": Option(
        lambda value, name: as_count(value, name, minimum=2),
        "The number of cross-validation folds.",
        "leave-one-out up to 24 programs, 10 up to 2,000, then 5",
    ),
    "repeats": Option(as_count, "The number of cross-validation repeats.", "2 up to 40 programs, then 1"),
    "seed": Option(
        values.parse_nonnegative_integer, "The random seed for the folds and for randomized methods.", "0"
    ),
}
METHOD_OPTIONS = {
    "form": Option(
        FORM_PARSER,
        "linear, power (in logs) or auto; for some equations also exponential, factor or triad.",
        "power, or linear with loss=absolute",
    ),
    "estimate": Option(
        make_choice_parser("median", "mean", "duan", "ping", "goldberger"),
        "What a fit in logs estimates: median or mean. OLS also takes duan, ping or goldberger.",
        default_by_method=dict.fromkeys(("MUPE", "ZMPE"), "always the mean"),
    ),
    "scale": Option(values.parse_boolean_option, "no turns off standardizing the drivers."),
    "space": Option(
        make_choice_parser("log", "unit"),
        "unit fits a power or exponential equation by nonlinear least squares.",
    ),
    "lambda": Option(
        values.parse_number_list, "The penalty. An elastic net takes two: {lambda1,lambda2}.", TUNED_DEFAULT
    ),
    "lambda1": Option(as_number, "The L2 penalty, on squared slopes.", TUNED_DEFAULT),
    "lambda2": Option(as_number, "The L1 penalty, on absolute slopes.", TUNED_DEFAULT),
    "rate": Option(
        _parse_rate,
        "The learning rate. For LEARN, yes adds a production rate term.",
        default_by_method={
            "GD": "half the rate at which it diverges",
            "BOOST": "0.05, or 0.1 from 1,000 rows",
        },
    ),
    "steps": Option(as_count, "Stop gradient descent after this many steps.", "until it converges"),
    "priors": Option(
        values.parse_priors, "Rows of term, mean and sd. In text: prior Weight=0.7 +/- 0.1.", "weak"
    ),
    "epsilon": Option(as_number, "The error below which the loss is zero, as a fraction of the estimate."),
    "C": Option(as_number, "The weight of the loss relative to the penalty on slopes.", TUNED_DEFAULT),
    "loss": Option(
        make_choice_parser("percent", "log", "absolute"), "percent, log or absolute.", "follows the form"
    ),
    "kernel": Option(
        make_choice_parser("linear", "rbf"), "linear gives an equation; rbf gives a curve with none."
    ),
    "gamma": Option(
        as_number, "The coefficient of the rbf kernel, as in scikit-learn.", "1 over the number of terms"
    ),
    "penalize_constant": Option(
        values.parse_boolean_option, "yes penalizes the constant too, as the paper does."
    ),
    "k": Option(as_count, "The number of neighbors.", TUNED_DEFAULT),
    "depth": Option(
        as_count,
        "The maximum depth of a tree.",
        default_by_method={"TREE": TUNED_DEFAULT, "BOOST": "3, or 4 from 1,000 rows and 5 from 10,000"},
    ),
    "leaf": Option(
        as_count,
        "The minimum number of rows in a leaf.",
        default_by_method={
            "TREE": "tuned with depth, or 1 if depth is given",
            "FOREST": "1",
            "BOOST": "a quarter of the cube root of the rows",
        },
    ),
    "trees": Option(as_count, "The number of trees.", default_by_method={"BOOST": TUNED_DEFAULT}),
    "tries": Option(
        as_count, "The number of candidate drivers at each split.", "three quarters of the drivers"
    ),
    "nodes": Option(
        values.parse_layer_sizes, "Nodes in the hidden layer, or a row of layer sizes such as {8,4}."
    ),
    "decay": Option(as_number, "Weight decay.", "in proportion to the held-out error"),
    "starts": Option(as_count, "The number of randomly initialized networks to train and average."),
    "theory": Option(
        make_choice_parser(
            *("unit", "cumulative"),
            **dict.fromkeys(("crawford", "unittheory"), "unit"),
            **dict.fromkeys(("wright", "cumulativeaverage", "cumavg"), "cumulative"),
        ),
        "A learning curve's theory: unit (Crawford) or cumulative (Wright's cumulative average).",
        "unit",
    ),
    "basis": Option(
        make_choice_parser("total", "average"),
        "Whether the cost of a lot is its total or its average per unit.",
        "read from the cost's header",
    ),
    "fit": Option(make_choice_parser("log", "mupe", "zmpe"), "A learning curve's errors: log, mupe or zmpe."),
    "fix": Option(as_number, "Fixes a coefficient of an equation, as in fix Weight=0.7.", "none"),
    "max_drivers": Option(as_count, "The most drivers in one equation.", "as many as the rows allow"),
    "keep": Option(
        values.parse_name_list, "Drivers that every subset includes, separated by commas.", "none"
    ),
    "sign": Option(
        as_text, "Rejects subsets in which a slope has the other sign, as in sign Weight=+.", "none"
    ),
    "min": Option(as_number, "A coefficient's lower bound, as in min Weight=0.5.", "none"),
    "max": Option(as_number, "A coefficient's upper bound, as in max Constant=100.", "none"),
}
RANK_OPTION = Option(
    make_choice_parser("typical_miss", "mape", "rmse", "mae"),
    "The held-out error that ranks methods: typical miss, MAPE, RMSE or MAE.",
    "typical miss, or RMSE if a cost is zero or less",
)
MODEL_OPTIONS = TABLE_OPTIONS | VALIDATION_OPTIONS | METHOD_OPTIONS
COMPARE_OPTIONS = MODEL_OPTIONS | {"rank": RANK_OPTION}

SYNONYMS = {
    "learningrate": "rate",
    "penaliseconstant": "penalize_constant",
    "driver": "drivers",
    "groups": "group",
}
TERM_OPTION_EXAMPLES = {
    "min": "min Weight=0.5",
    "max": "max Weight=0.5",
    "fix": "fix Weight=0.7",
    "sign": "sign Weight=+",
}
TERM_OPTION_PATTERN = re.compile(r"(min|max|fix|prior|sign)[\s:.]+(.+)", re.IGNORECASE | re.DOTALL)
# A semicolon inside quotes or braces does not end an option.
OPTION_TEXT_PATTERN = re.compile(r'(?:"[^"]*"|\{[^{}]*\}|[^;\n])+')


def parse_options(argument: Value, known_options: Mapping[str, Option]) -> Options:
    """Parse `argument`, a range of names and values or text such as "k=3", against `known_options`."""
    options: Options = {}
    for raw_name, value in _iterate_name_value_pairs(argument):
        if (term_match := TERM_OPTION_PATTERN.fullmatch(raw_name)) and "priors" in known_options:
            _add_term_option(
                options, term_match[1].lower(), values.parse_header_option(term_match[2], raw_name), value
            )
            continue
        name = list(known_options)[
            find_name_index(SYNONYMS.get(normalize_name(raw_name), raw_name), list(known_options), "option")
        ]
        if name in TERM_OPTION_EXAMPLES:
            raise InputError(f"{name} needs a term, as in {TERM_OPTION_EXAMPLES[name]}.")
        if not is_omitted(value):
            set_option_once(options, name, known_options[name].parse(value, name))
    return options


def set_option_once(options: Options, name: str, value: Any) -> None:
    """Set `options[name]` to `value`. Raise InputError if it already has a different value."""
    if options.setdefault(name, value) != value:
        raise InputError(f"{name} is given twice, with different values. Keep one.")


def _add_term_option(options: Options, kind: str, term: str, value: Value) -> None:
    """Add a per-term option of `kind` min, max, fix, sign or prior, such as `sign Mass=+`, to `options`."""
    if is_omitted(value):
        return
    if kind == "prior":
        set_option_once(
            options.setdefault("priors", {}), term, values.parse_mean_and_sd(value, f"prior {term}")
        )
    else:
        parse = METHOD_OPTIONS[kind].parse
        set_option_once(options.setdefault(kind, {}), term, parse(value, f"{kind} {term}"))


def _iterate_name_value_pairs(argument: Value) -> Iterator[tuple[str, Value]]:
    for row in as_rows(argument, "options"):
        cells = get_nonblank_cells([row], "options")
        if not cells or [normalize_name(str(cell)) for cell in cells] in (
            ["option", "value"],
            ["name", "value"],
        ):
            continue
        first = as_text(cells[0], "options")
        # A category's term has an equals sign of its own: min Orbit=GEO.
        if len(row) > 1 and (
            "=" not in first.rstrip("=") or (len(cells) > 1 and TERM_OPTION_PATTERN.match(first))
        ):
            yield first.rstrip("=: "), cells[1] if len(cells) == 2 else [cells[1:]]
            continue
        for part in (
            part.strip() for cell in cells for part in OPTION_TEXT_PATTERN.findall(as_text(cell, "options"))
        ):
            if "=" in part:
                name, _, value = (
                    part.rpartition("=") if TERM_OPTION_PATTERN.match(part) else part.partition("=")
                )
                yield name.strip(), value.strip()
            elif part:
                raise InputError(
                    f'The option {format_quoted(part)} has no value. Write it like "form=power; k=7".'
                )


def format_options(options: Mapping[str, Any]) -> str:
    """Format `options`, or a method's parameters, as text that `parse_options` reads back unchanged."""
    return "; ".join(f"{name}={_format_value(value)}" for name, value in _flatten_term_options(options))


def _flatten_term_options(options: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Yield the name and value of each of `options`, with one pair per term for a per-term option."""
    for name, value in options.items():
        if name == "priors":
            for term, (mean, sd) in value.items():
                yield f"prior {_quote_text(term)}", f"{mean!r} +/- {sd!r}"
        elif name == "bounds":
            for term, bounds in value.items():
                for kind, bound in zip(("min", "max"), bounds, strict=True):
                    if bound is not None:
                        yield f"{kind} {_quote_text(term)}", bound
        elif name in (*TERM_OPTION_EXAMPLES, "fixed"):
            yield from (
                (f"{name.removesuffix('ed')} {_quote_text(term)}", number) for term, number in value.items()
            )
        else:
            yield "fit" if name == "error_model" else name, value


def _format_value(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return (", " if value and isinstance(value[0], str) else " ").join(map(_format_value, value))
    return _quote_text(str(value))


def _quote_text(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search('[,;"{}\n]', text) else text
