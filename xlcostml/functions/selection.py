"""The worksheet function that searches subsets of the drivers."""

from dataclasses import replace

from xlcostml.evaluation.driver_search import search_drivers
from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.fitting.fingerprints import compute_settings_fingerprint
from xlcostml.fitting.fitted_model import load_validation_context
from xlcostml.fitting.options import (
    METHOD_OPTIONS,
    MODEL_OPTIONS,
    TABLE_OPTIONS,
    VALIDATION_OPTIONS,
    parse_options,
    set_option_once,
)
from xlcostml.fitting.specs import build_model_spec
from xlcostml.fitting.values import as_count, is_omitted
from xlcostml.functions.declaration import DATA, OPTIONS, Argument, declare_function
from xlcostml.functions.examples import HISTORY_RANGE
from xlcostml.models.registry import METHODS
from xlcostml.preprocessing.forms import AUTO_FORM
from xlcostml.tables.types import Cell, Value

HEADER = (
    "Drivers",
    "Count",
    "Typical miss",
    "Adjusted R2",
    "SPE",
    "Cp",
    "BIC",
    "Max p",
    "Max VIF",
    "Equation",
)
SELECT_OPTIONS = {
    **TABLE_OPTIONS,
    **VALIDATION_OPTIONS,
    "form": replace(
        METHOD_OPTIONS["form"], help="linear, power, exponential, factor or auto.", default=AUTO_FORM
    ),
    **{name: METHOD_OPTIONS[name] for name in ("keep", "sign", "fix")},
}


@declare_function(
    "CML_SELECT",
    DATA,
    Argument("max_drivers", "The most drivers in one equation; if omitted, as many as the rows allow.", True),
    OPTIONS,
    group="Evaluation",
    example=(HISTORY_RANGE, 2, "keep=Weight"),
    options=SELECT_OPTIONS,
    is_slow=True,
)
def select_drivers(data: Value, max_drivers: Value, options: Value) -> Value:
    """The best three equations with each number of drivers, lowest BIC first. The typical miss is held out,
    with the search repeated in every fold.
    """
    parsed_options = parse_options(options, MODEL_OPTIONS)
    if not is_omitted(max_drivers):
        set_option_once(parsed_options, "max_drivers", as_count(max_drivers, "max_drivers"))
    parameters = build_model_spec(METHODS["SUBSET"], parsed_options).parameters
    context, fingerprint = load_validation_context(data, parsed_options)
    search = MODEL_CACHE.get_or_compute(
        ("selection", compute_settings_fingerprint(fingerprint, sorted(parameters.items()))),
        lambda: search_drivers(context, parameters),
    )
    rows: list[list[Cell]] = [
        [
            ", ".join(entry.driver_names) or "none",
            len(entry.driver_names),
            search.validation_error or entry.typical_miss,
            *(entry.adjusted_r2, entry.spe, entry.cp, entry.bic, entry.max_p, entry.max_vif),
            entry.equation_text,
        ]
        for entry in search.alternatives
    ]
    if not search.is_exact:
        rows.append([search.description, *[""] * (len(HEADER) - 1)])
    return [HEADER, *rows]
