"""Formatting of a method comparison as rows of cells."""

import math
from itertools import chain

from xlcostml.errors import NotApplicableError
from xlcostml.evaluation.comparison import ComparisonEntry
from xlcostml.evaluation.metrics import METRIC_TITLES, compute_adjusted_r2, format_error
from xlcostml.evaluation.recommendation import Comparison
from xlcostml.evaluation.validated_model import ModelSpec, ValidatedModel
from xlcostml.fitting.case_results import predict_with_intervals
from xlcostml.fitting.options import TABLE_OPTIONS, VALIDATION_OPTIONS, Options, format_options
from xlcostml.fitting.summary import format_metric_title, format_setting_value
from xlcostml.fitting.values import MAX_ARRAY_TEXT_LENGTH
from xlcostml.models.parametric.formatting import format_equation
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.table import Cases
from xlcostml.tables.types import Cell

HELD_OUT_METRICS = ("typical_miss", "mape", "pred25", "rmse", "r2", "bias")
TRAINING_METRICS = ("typical_miss", "rmse", "r2")
MAX_COMPARISON_CASES = 1_000


def build_ranking_rows(comparison: Comparison, cases: Cases, options: Options) -> list[list[Cell]]:
    """Return a header and one row per method in `comparison`, with its metrics and estimates for `cases`.

    `options` are those of the comparison. The last column has the options that reproduce a row in CML_FIT.
    """
    require_at_most(
        len(cases), MAX_COMPARISON_CASES, "cases in a comparison", "Estimate them with CML_PREDICT."
    )
    is_split = comparison.context.folds.is_test_split
    if is_split:
        titles = ["Training adjusted R2", "Training RMSE", "Test adjusted R2", "Test RMSE"]
        titles += [
            format_metric_title(METRIC_TITLES[name], "Test") for name in HELD_OUT_METRICS if name != "rmse"
        ]
    else:
        titles = [METRIC_TITLES[name] for name in HELD_OUT_METRICS]
        titles += [format_metric_title(METRIC_TITLES[name], "Training") for name in TRAINING_METRICS]
    for name in cases.names:
        titles += [
            f"{title}: {name}" if len(cases) > 1 else title for title in ("Estimate", "Low 80%", "High 80%")
        ]

    rows: list[list[Cell]] = [
        ["Rank", "Method", "Verdict", *titles, "Form", "Equation" if is_split else "Note", "Options"]
    ]
    for entry in comparison.entries:
        leading_cells: list[Cell] = [entry.rank or entry.failure, entry.spec.method.key, get_verdict(entry)]
        options_cell = _build_options_cell(entry.spec, options)
        if entry.fit is None:
            reason = entry.failure.reason if entry.failure else ""
            rows.append([*leading_cells, *[entry.failure] * len(titles), "", reason, options_cell])
            continue
        metric_values, note = (
            _get_train_test_metrics(entry.fit)
            if is_split
            else (_get_cross_validation_metrics(entry.fit), _format_note(comparison, entry, entry.fit))
        )
        rows.append(
            [
                *leading_cells,
                *metric_values,
                *chain.from_iterable(predict_with_intervals(entry.fit, cases)),
                entry.fit.model.design_.form.value,
                note,
                options_cell,
            ]
        )
    return rows


def get_verdict(entry: ComparisonEntry) -> str:
    """Return the text of the Verdict column for `entry`."""
    if entry.failure:
        return "Could not run"
    if entry.is_recommended:
        return "Recommended"
    if entry.is_best_equation:
        return "Best equation"
    if entry.has_nonpositive_estimate:
        return "Estimate not positive"
    if entry.identical_to:
        return f"Same as {entry.identical_to.key}"
    return "Best score" if entry.rank == 1 else "Tied with best" if entry.is_tied else ""


def _format_note(comparison: Comparison, entry: ComparisonEntry, fit: ValidatedModel) -> str:
    """Return the settings of `fit` and, if `entry` was chosen, the error to expect from that choice."""
    parts, metric = [format_settings(fit)], comparison.metric
    choice = comparison.recommendation if entry.is_recommended else comparison.best_equation
    if choice and choice.fit is fit:
        expected_text = format_error(choice.expected_error, metric)
        if expected_text != format_error(getattr(fit.held_out.scores, metric), metric):
            parts.append(f"expect an error of {expected_text}, allowing for the choice among methods")
        if not entry.is_recommended and (recommended_error := comparison.recommendation.expected_error):
            ratio = choice.expected_error / recommended_error
            parts.append(f"{ratio:,.2f} times the error of {comparison.recommended.spec.method.key}")
    return "; ".join(filter(None, parts))


def _build_options_cell(spec: ModelSpec, options: Options) -> Cell:
    """Return the options text with which CML_FIT fits `spec` to the table of a comparison with `options`."""
    shared = {name: options[name] for name in TABLE_OPTIONS | VALIDATION_OPTIONS if name in options}
    if spec.method.reads_lots:
        # These choose the other methods' drivers, but CML_FIT would read them as a curve's lot columns.
        shared.pop("drivers", None)
    text = format_options({"form": spec.parameters["form"], **spec.parameters, **shared})
    if len(text) <= MAX_ARRAY_TEXT_LENGTH:
        return text
    return NotApplicableError(
        f"These options have {len(text):,} characters, but a cell of an array holds {MAX_ARRAY_TEXT_LENGTH}. "
        f"Give CML_FIT the comparison's options, with form={spec.parameters['form']}."
    )


def format_settings(fit: ValidatedModel) -> str:
    """Return the hyperparameters of `fit` as text, or a short description if it is a baseline."""
    if fit.spec.method.selects_single_driver:
        return fit.model.design_.terms[0].driver.name
    if fit.spec.method.ignores_drivers:
        return "geometric mean" if fit.model.is_log_space else "arithmetic mean"
    values = ((name, format_setting_value(value)) for name, value in fit.model.settings_.items())
    return "; ".join(
        f"{name}={value if isinstance(value, str) else format(value, '.4g')}" for name, value in values
    )


def _get_cross_validation_metrics(fit: ValidatedModel) -> list[float]:
    held_out, training = fit.held_out.scores, fit.training_scores
    return [
        *(getattr(held_out, name) for name in HELD_OUT_METRICS),
        *(getattr(training, name) for name in TRAINING_METRICS),
    ]


def _get_train_test_metrics(fit: ValidatedModel) -> tuple[list[float], str]:
    """Return the training and test metrics of `fit` on a single split, and the training equation."""
    [(training_rows, test_rows)] = fit.context.folds.splits
    (training, equation), test = fit.training_split_result, fit.held_out.scores
    metric_values = [
        compute_adjusted_r2(training.r2, len(training_rows), equation.parameter_count)
        if equation
        else math.nan,
        training.rmse,
        compute_adjusted_r2(test.r2, len(test_rows), equation.parameter_count) if equation else math.nan,
        test.rmse,
        *(getattr(test, name) for name in HELD_OUT_METRICS if name != "rmse"),
    ]
    return metric_values, format_equation(equation, fit.table.cost_name) if equation else ""
