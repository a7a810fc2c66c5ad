"""Estimate cells and roll-ups, for every interface: their options, their cell text and their caches."""

import re

from xlcostml.errors import InputError, ModelCacheMissError
from xlcostml.fitting.cache import MODEL_CACHE, ModelCache
from xlcostml.fitting.fingerprints import FINGERPRINT_LENGTH, compute_settings_fingerprint
from xlcostml.fitting.fitted_model import FittedModel
from xlcostml.fitting.option_parsers import make_choice_parser, parse_nonnegative_integer
from xlcostml.fitting.options import Option, Options
from xlcostml.fitting.values import as_count, as_number, as_probability, as_rows, is_omitted
from xlcostml.risk.correlation import check_correlation
from xlcostml.risk.estimates import CaseEstimate, require_consistent_names
from xlcostml.risk.rollup import Rollup
from xlcostml.risk.simulation import (
    DEFAULT_CORRELATION,
    DEFAULT_TRIALS,
    MAX_TRIALS,
    MIN_TRIALS,
    SimulationOptions,
    simulate_wbs,
)
from xlcostml.risk.wbs_reader import read_wbs
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.table import Cases
from xlcostml.tables.types import Rows, Value

DEFAULT_BUDGET_PROBABILITY = 0.7
ROLLUP_OPTIONS = {
    "trials": Option(lambda value, name: as_count(value, name, MIN_TRIALS), "The number of trials.", "10000"),
    "seed": Option(parse_nonnegative_integer, "The seed of the trials.", "0"),
    "budget": Option(as_probability, "The probability whose total Allocated sums to.", "0.7"),
    "show": Option(
        make_choice_parser("elements", "curve", "drivers"),
        "curve gives the total's S-curve; drivers ranks elements and named inputs for a tornado chart.",
        "elements",
    ),
}
_ESTIMATE_PATTERN = re.compile(rf"Estimate \S+ \| .* \| #([0-9a-f]{{{FINGERPRINT_LENGTH}}})")
# Separate from MODEL_CACHE, so that a large WBS cannot evict the models that it refers to.
SAMPLE_CACHE = ModelCache()


def register_estimate(model: FittedModel, cases: Cases) -> str:
    """Cache the estimate of `model` for the one case in `cases`, and return its cell text."""
    if len(cases) != 1:
        raise InputError(
            f"x has {len(cases)} cases, but an estimate cell stands for one. Use one cell a case."
        )
    require_consistent_names(list(cases.uncertain_values.values()))
    drivers = cases.drivers
    fingerprint = compute_settings_fingerprint(
        model.fingerprint,
        drivers.values.tolist(),
        drivers.descriptions,
        # These change the prediction error, and so the cached draws.
        [
            None if values is None else values.tolist()
            for values in (drivers.time, drivers.weights, drivers.is_new_level)
        ],
        sorted(cases.uncertain_values.items()),
    )
    estimate = CaseEstimate(model.fit, cases, fingerprint, model.fingerprint)
    label = _format_estimate(estimate)
    MODEL_CACHE.put(("estimate", fingerprint), estimate)
    return label


def find_cached_estimate(text: str) -> CaseEstimate | None:
    """Return the estimate whose cell text is `text`, or None if `text` is no such text."""
    if not (match := _ESTIMATE_PATTERN.fullmatch(text)):
        return None
    estimate = MODEL_CACHE.get(("estimate", match[1]))
    if not isinstance(estimate, CaseEstimate):
        raise ModelCacheMissError(
            "This estimate is not in memory. Recalculate its cell. If it was pasted as text, enter its "
            "CML_ESTIMATE formula again."
        )
    if _format_estimate(estimate) != text:
        raise InputError("This estimate's text has been edited. Enter its CML_ESTIMATE formula again.")
    return estimate


def build_simulation_options(correlation: Value, options: Options) -> SimulationOptions:
    """Return the simulation settings for the argument `correlation` and the parsed ROLLUP_OPTIONS."""
    require_at_most(trial_count := options.get("trials", DEFAULT_TRIALS), MAX_TRIALS, "trials")
    rows = as_rows(DEFAULT_CORRELATION if is_omitted(correlation) else correlation, "correlation")
    is_number = len(rows) == 1 and len(rows[0]) == 1
    value = check_correlation(as_number(rows, "correlation"), "correlation") if is_number else rows
    return SimulationOptions(value, trial_count, options.get("seed", 0))


def compute_rollup(rows: Rows, options: SimulationOptions) -> Rollup:
    """Read the WBS in `rows` and simulate it with `options`."""
    return simulate_wbs(read_wbs(rows, find_cached_estimate), options, SAMPLE_CACHE.get_or_compute)


def _format_estimate(estimate: CaseEstimate) -> str:
    return f"Estimate {estimate.point:.6g} | {estimate.fit.spec.method.key} | #{estimate.fingerprint}"
