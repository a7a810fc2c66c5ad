"""Conversion of parsed options to read options, validation options and model specs."""

import inspect
from collections.abc import Sequence
from functools import cache
from typing import Any

from xlcostml.errors import InputError
from xlcostml.evaluation.comparison import (
    ProgressCallback,
    Ranking,
    compare_methods,
    select_ranking_metric,
)
from xlcostml.evaluation.validated_model import ModelSpec, ValidationContext
from xlcostml.fitting.options import METHOD_OPTIONS, TABLE_OPTIONS, Options, set_option_once
from xlcostml.models.learning.equation import PARAMETER_NAMES
from xlcostml.models.registry import BASELINES, LOT_METHODS, METHODS, Method
from xlcostml.preprocessing.folds import ValidationOptions
from xlcostml.preprocessing.forms import AUTO_FORM, FunctionalForm
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.lots.reader import LotOptions, has_lot_headers
from xlcostml.tables.names import find_name_index, normalize_name
from xlcostml.tables.table import ReadOptions, Table

MAX_FOLDS, MAX_REPEATS = 500, 20
# A method ignores these if they do not apply, so that one options range can serve every method.
SHARED_OPTIONS = ("scale", "seed", "estimate")
# Their values are coefficients, which mean different things in different forms.
TERM_OPTIONS = ("fix", "min", "max", "priors")
ALL_METHODS = BASELINES | METHODS | LOT_METHODS
_METHODS_BY_NAME = {
    normalize_name(name): method
    for method in ALL_METHODS.values()
    for name in (method.title, method.key, f"CML_{method.key}")
} | {"average": BASELINES["Plain average"], "elasticnet": METHODS["ENET"], "linest": BASELINES["Linear OLS"]}


def find_method(name: str) -> Method:
    """Return the method or baseline whose key, title or function name matches `name`."""
    keys = [*METHODS, "LEARN", *BASELINES]
    return (
        _METHODS_BY_NAME.get(normalize_name(name)) or ALL_METHODS[keys[find_name_index(name, keys, "method")]]
    )


def build_read_options(options: Options) -> ReadOptions:
    """Return the part of `options` that controls how a table is read."""
    test = options.get("test")
    table_options = {name: options[name] for name in TABLE_OPTIONS if name in options}
    return ReadOptions(**table_options, test=test if isinstance(test, str) else None)


def build_lot_options(options: Options) -> LotOptions:
    """Return the part of `options` that controls how lots are read."""
    return LotOptions(options.get("basis"), options.get("rate") == 1)


def compares_lots(table: Table, options: Options, methods: Sequence[Method] = ()) -> bool:
    """Return whether a comparison of `methods` (default: all) on `table` includes the learning curves."""
    if methods:
        return any(method.reads_lots for method in methods)
    return has_lot_headers(table) or not options.keys().isdisjoint(("theory", "basis", "fit"))


def build_validation_options(options: Options) -> ValidationOptions:
    """Return the part of `options` that controls validation splits."""
    require_at_most(options.get("folds", 0), MAX_FOLDS, "folds")
    require_at_most(options.get("repeats", 0), MAX_REPEATS, "repeats")
    test = options.get("test")
    test_fraction = test if isinstance(test, float) else None
    return ValidationOptions(
        options.get("folds"), options.get("repeats"), test_fraction, options.get("seed", 0)
    )


@cache
def get_method_defaults(key: str) -> dict[str, Any]:
    """Return the default of each option that the method `key` accepts, for help text."""
    defaults = {
        name: p.default for name, p in inspect.signature(ALL_METHODS[key].model_class).parameters.items()
    }
    if "fixed" in defaults:
        defaults["fix"] = defaults.pop("fixed")
    if "error_model" in defaults:
        defaults["fit"] = defaults.pop("error_model")
    if "bounds" in defaults:
        defaults |= {"min": defaults.pop("bounds"), "max": None}
    if ALL_METHODS[key].defaults_to_auto_form:
        defaults["form"] = f"auto, or {defaults['form']} if {ALL_METHODS[key].primary_option} is given"
    return defaults | ({"lambda": None} if ALL_METHODS[key].primary_option == "lambda" else {})


def build_model_spec(method: Method, options: Options, has_setting: bool = False) -> ModelSpec:
    """Return the spec of `method` with a formula's `options`. Raise InputError for another method's option.

    `has_setting` says that the method's setting is given outside `options`, which keeps the textbook form.
    """
    _require_applicable_options([method], options)
    if method.reads_lots and options.get("form", AUTO_FORM) not in (AUTO_FORM, method.fixed_form):
        raise InputError(f"A learning curve has no {options['form']} form. Remove form=.")
    if method.defaults_to_auto_form and not has_setting:
        options = apply_command_form(method, options)
    return _build_spec(method, options)


def apply_command_form(method: Method, options: Options) -> Options:
    """Return `options` with the data-selected form, unless they give a form or the setting of `method`."""
    setting_names = (
        ("lambda", "lambda1", "lambda2") if method.primary_option == "lambda" else (method.primary_option,)
    )
    if method.fixed_form or any(name in options for name in ("form", *setting_names)):
        return options
    return options | {"form": get_default_form(options)}


def get_default_form(options: Options) -> str:
    """Return auto, or power if `options` constrain a coefficient, whose meaning must not vary by fold."""
    return FunctionalForm.POWER.value if any(name in options for name in TERM_OPTIONS) else AUTO_FORM


def compare_with_options(
    context: ValidationContext,
    options: Options,
    methods: Sequence[Method] = (),
    progress: ProgressCallback | None = None,
) -> Ranking:
    """Compare the baselines and `methods` (default: all) on `context`. In `options`, form defaults to auto.

    `progress` is called with the completed and the total number of fits.
    """
    selected_methods = [
        method
        for method in ALL_METHODS.values()
        if method.is_baseline or (not method.reads_lots and method in (methods or METHODS.values()))
    ]
    if context.table.lots is not None:
        selected_methods += [LOT_METHODS["LEARN"]] if "theory" in options else LOT_METHODS.values()
    _require_applicable_options(selected_methods, options)
    metric = select_ranking_metric(context, options.get("rank"))
    specs = [
        _build_spec(
            method,
            _select_comparison_options(method, _split_lot_options(method, options, context.table), metric),
            is_shared=True,
        )
        for method in selected_methods
    ]
    return compare_methods(context, specs, metric, progress)


def _split_lot_options(method: Method, options: Options, table: Table) -> Options:
    """Return `options` with only the `rate` and `fix` values that are meant for the family of `method`."""
    if table.lots is None:
        return options
    curve_terms = set(map(normalize_name, PARAMETER_NAMES)) - {normalize_name(d.name) for d in table.columns}
    selected = {name: value for name, value in options.items() if name not in ("rate", "fix")}
    if "rate" in options and isinstance(options["rate"], bool) == method.reads_lots:
        selected["rate"] = options["rate"]
    fixed_values = {
        term: value
        for term, value in options.get("fix", {}).items()
        if (normalize_name(term) in curve_terms) == method.reads_lots
    }
    return selected | ({"fix": fixed_values} if fixed_values else {})


def _select_comparison_options(method: Method, options: Options, metric: str) -> Options:
    """Return the options of `method` in a comparison by `metric`. A baseline has no fixed coefficients."""
    if method.is_baseline:
        options = {name: value for name, value in options.items() if name not in TERM_OPTIONS}
    if method.ignores_drivers:
        return options | {"form": "power" if metric == "typical_miss" else "linear"}
    if method.fixed_form and options.get("form") != method.fixed_form:
        # Only a linear form that the user wrote may give a negative estimate.
        return options | {
            "form": AUTO_FORM if method.fixed_form == FunctionalForm.LINEAR else method.fixed_form
        }
    accepted_options = {name: options[name] for name in options if name in get_method_defaults(method.key)}
    return {"form": get_default_form(accepted_options), **options}


def _require_applicable_options(methods: Sequence[Method], options: Options) -> None:
    """Raise InputError if `options` has a method option that none of `methods` accepts."""
    for name in options:
        is_specific = name in METHOD_OPTIONS and name not in SHARED_OPTIONS
        if is_specific and not any(name in get_method_defaults(method.key) for method in methods):
            supporting_methods = ", ".join(
                key for key in (*METHODS, "LEARN") if name in get_method_defaults(key)
            )
            raise InputError(
                f"{name} is an option of {supporting_methods}, not of {methods[-1].key}. Remove it."
            )


def _build_spec(method: Method, options: Options, is_shared: bool = False) -> ModelSpec:
    """Build the spec of `method`. If `is_shared`, ignore a lambda whose length suits another method."""
    parameters = {name: value for name, value in options.items() if name in get_method_defaults(method.key)}
    penalties = parameters.pop("lambda", ())
    names = [name for name in ("lambda1", "lambda2") if name in get_method_defaults(method.key)]
    if len(penalties) == len(names):
        for name, penalty in zip(names, penalties, strict=True):
            set_option_once(parameters, name, penalty)
    elif penalties and not is_shared:
        expected = "two penalties, as {lambda1,lambda2}" if len(names) == 2 else "one penalty"
        raise InputError(f"{method.key} takes {expected}, but lambda has {len(penalties)}.")
    if "fit" in parameters:
        parameters["error_model"] = parameters.pop("fit")
    if method.reads_lots and parameters.get("rate") in (0, 1):
        parameters["rate"] = bool(parameters["rate"])
    if fixed_values := parameters.pop("fix", None):
        parameters["fixed"] = dict(sorted(fixed_values.items()))
    lower_bounds, upper_bounds = parameters.pop("min", {}), parameters.pop("max", {})
    if lower_bounds or upper_bounds:
        parameters["bounds"] = {
            term: (lower_bounds.get(term), upper_bounds.get(term))
            for term in sorted(lower_bounds | upper_bounds)
        }
    return ModelSpec(method, parameters)
