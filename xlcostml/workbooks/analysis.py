"""Analysis of a table, from cells to estimates and diagnostics, for the report and the command line."""

import math
from contextlib import suppress
from dataclasses import dataclass

from xlcostml.errors import CellError
from xlcostml.evaluation.comparison import ComparisonEntry, ProgressCallback
from xlcostml.evaluation.diagnostics.checks import check_training_set
from xlcostml.evaluation.diagnostics.finding import Finding
from xlcostml.evaluation.recommendation import Comparison, recommend_methods
from xlcostml.evaluation.validated_model import ValidatedModel, ValidationContext
from xlcostml.fitting.case_results import predict_with_intervals
from xlcostml.fitting.options import Options
from xlcostml.fitting.specs import (
    apply_command_form,
    build_model_spec,
    build_validation_options,
    compare_with_options,
    get_default_form,
)
from xlcostml.functions.dispatch import suppress_numeric_warnings
from xlcostml.models.parallel import limit_blas_threads
from xlcostml.models.registry import Method
from xlcostml.preprocessing.forms import AUTO_FORM, FunctionalForm
from xlcostml.tables.table import Cases, Table
from xlcostml.tables.types import Rows
from xlcostml.workbooks.normalization import NormalizationRecord, NormalizationRequest, read_normalized_table
from xlcostml.workbooks.read_policy import pair_command_table
from xlcostml.workbooks.reading.formatting import NO_FORMATTING, SheetFormatting


@dataclass(frozen=True)
class CaseEstimate:
    """A case's estimated `cost` and 80% prediction interval. `error_reason` explains any NaN."""

    name: str
    cost: float
    low: float
    high: float
    error_reason: str = ""


@dataclass(frozen=True, eq=False)
class Analysis:
    """The result of `analyse`, and the input of `render_report`."""

    source_location: str
    options: Options
    # The recommended method, or the single method requested.
    fitted_model: ValidatedModel
    # None if a single method was requested.
    comparison: Comparison | None
    # The methods requested for the comparison. Empty means all.
    methods: tuple[Method, ...]
    cases: Cases
    estimates: tuple[CaseEstimate, ...]
    findings: tuple[Finding, ...]
    # None if the costs are used as given.
    normalization: NormalizationRecord | None = None

    @property
    def table(self) -> Table:
        """The table as it was read. A learning curve in a comparison has its own, with other drivers."""
        return self.context.table

    @property
    def context(self) -> ValidationContext:
        """The training set and folds of `table`."""
        return self.comparison.context if self.comparison else self.fitted_model.context

    @property
    def entries(self) -> tuple[ComparisonEntry, ...]:
        """The comparison's entries, best first, or one entry for the single method requested."""
        return (
            self.comparison.entries
            if self.comparison
            else (ComparisonEntry(self.fitted_model.spec, self.fitted_model),)
        )


def analyse(
    cells: Rows,
    options: Options,
    *,
    where: str = "",
    method: Method | None = None,
    methods: tuple[Method, ...] = (),
    progress: ProgressCallback | None = None,
    formatting: SheetFormatting = NO_FORMATTING,
    normalization: NormalizationRequest | None = None,
) -> Analysis:
    """Read the table in `cells` using `options`, fit it, and estimate the rows that have no cost.

    Fits only `method` if it is given. Otherwise compares `methods`, or every method, with the baselines.
    `where` names the source in the report. `progress` receives the completed and total step counts, and can
    raise to cancel. `formatting` holds what the sheet hides and its number formats. `normalization` first
    converts the costs to one base year.
    Raises `CellError` if the table cannot be read or fitted.
    """
    with suppress_numeric_warnings(), limit_blas_threads():
        table, record = read_normalized_table(cells, options, formatting, normalization, method)
        if method is None:
            table = pair_command_table(table, cells, options, methods)
        context = ValidationContext(table, build_validation_options(options))
        cases = table.get_cases()
        if method is None:
            comparison = recommend_methods(compare_with_options(context, options, methods, progress), cases)
            fit = comparison.recommended
        else:
            comparison = None
            fit = _fit_single_method(context, method, options, progress or (lambda *_: None))
        check_options = select_check_options(fit, options, comparison)
        findings = tuple(
            check_training_set(context, cases, check_options["form"], check_options.get("fix"), fit)
        )
        return Analysis(
            where, options, fit, comparison, methods, cases, estimate_cases(fit, cases), findings, record
        )


def select_check_options(fit: ValidatedModel, options: Options, comparison: Comparison | None) -> Options:
    """Return the form and any fixed coefficients for least-squares diagnostics, as options of CML_CHECK.

    The form is that in the `options` of a `comparison`, so that the checks agree with its ranking, and
    otherwise that of `fit`. Factor and triad become auto, where their coefficients do not apply.
    """
    name = options.get("form", get_default_form(options)) if comparison else fit.model.design_.form.value
    form = None if name == AUTO_FORM else FunctionalForm(name)
    if (
        form is None
        or form.has_scale_factor
        or not form.has_intercept
        or (form.is_log_space and not fit.training_set.has_positive_cost)
    ):
        return {"form": AUTO_FORM}
    return {"form": name} | ({"fix": options["fix"]} if "fix" in options else {})


def estimate_cases(fit: ValidatedModel, cases: Cases) -> tuple[CaseEstimate, ...]:
    """Return the estimate and 80% prediction interval that `fit` gives for each of `cases`."""
    estimates = []
    for name, cells in zip(cases.names, predict_with_intervals(fit, cases), strict=True):
        error_reason = next((cell.reason for cell in cells if isinstance(cell, CellError)), "")
        cost, low, high = (math.nan if isinstance(cell, CellError) else cell for cell in cells)
        estimates.append(CaseEstimate(name, cost, low, high, error_reason))
    return tuple(estimates)


def _fit_single_method(
    context: ValidationContext, method: Method, options: Options, progress: ProgressCallback
) -> ValidatedModel:
    progress(0, 2)
    fit = ValidatedModel(context, build_model_spec(method, apply_command_form(method, options)))
    progress(1, 2)
    # Validate now, under the progress bar. If validation fails, the report states the reason.
    with suppress(CellError):
        _ = fit.held_out
    progress(2, 2)
    return fit
