"""The state that the sheet writers of one report share."""

from contextlib import suppress
from functools import cached_property

import numpy as np

from xlcostml.errors import CellError
from xlcostml.evaluation.diagnostics.residuals import Residuals, compute_residuals
from xlcostml.evaluation.importance import Importance, compute_importances
from xlcostml.evaluation.validated_model import ModelSpec, ValidatedModel
from xlcostml.models.registry import METHODS
from xlcostml.tables.table import Cases
from xlcostml.tables.types import FloatArray, IndexArray
from xlcostml.workbooks.analysis import Analysis, CaseEstimate, estimate_cases
from xlcostml.workbooks.report.data_layout import DataSheetLayout, find_table_options
from xlcostml.workbooks.report.workbook import ReportWorkbook
from xlcostml.workbooks.styles import choose_cost_format
from xlcostml.workbooks.worksheet_writer import ColumnSpec


class ReportContext(ReportWorkbook):
    """The workbook being written for `analysis`, and cached results that several sheets use."""

    def __init__(self, analysis: Analysis, source_id: str = "") -> None:
        self.analysis, self.fitted_model, self.table = analysis, analysis.fitted_model, analysis.table
        super().__init__(f"Cost estimate: {self.table.cost_name}", source_id)
        self.cost_format = choose_cost_format(self.table.cost.tolist())
        self.layout = DataSheetLayout.from_table(
            self.table, self.table.case_indexes[self.estimated_case_indexes].tolist()
        )
        # This parses the whole table again. Do it before the sheets exist, to lower peak memory.
        self.data_sheet_options = find_table_options(self.table, self.layout)

    def build_cost_columns(self, *titles: str) -> list[ColumnSpec]:
        """Return one column in the report's cost format for each of `titles`."""
        return [ColumnSpec(title, self.cost_format) for title in titles]

    @cached_property
    def residuals(self) -> Residuals:
        """The fitted model's residuals."""
        return compute_residuals(self.fitted_model)

    @cached_property
    def importance(self) -> list[Importance]:
        """The fitted model's driver importances, largest first."""
        return compute_importances(self.fitted_model)

    @cached_property
    def cer_fit(self) -> ValidatedModel:
        """The fit that the CER sheet documents: the best equation of a comparison, or the fitted model."""
        comparison = self.analysis.comparison
        return comparison.best_equation.fit if comparison and comparison.best_equation else self.fitted_model

    @cached_property
    def adjustment_fit(self) -> ValidatedModel:
        """The equation that adjusts a past cost to other drivers: `cer_fit`, or ridge if that has none.

        A flexible model reproduces each past cost, so every adjusted cost would merely echo its estimate.
        """
        if not self.cer_fit.model.equation_:
            form = "power" if self.cer_fit.model.is_log_space else "linear"
            with suppress(CellError):
                return ValidatedModel(self.cer_fit.context, ModelSpec(METHODS["RIDGE"], {"form": form}))
        return self.cer_fit

    @cached_property
    def _adjustment_estimates(self) -> FloatArray:
        return self.adjustment_fit.training_set.to_source_order(self.adjustment_fit.fitted_values)

    def adjust_costs(self, history_indexes: IndexArray, estimates: FloatArray) -> FloatArray:
        """Move the costs at `history_indexes` to drivers for which `adjustment_fit` gives `estimates`."""
        costs, fitted = self.table.cost[history_indexes], self._adjustment_estimates[history_indexes]
        is_ratio = self.adjustment_fit.model.design_.form.is_multiplicative
        return costs * estimates / fitted if is_ratio else costs + estimates - fitted

    @cached_property
    def learning_fits(self) -> list[ValidatedModel]:
        """The learning curves that were fitted, best first."""
        return [entry.fit for entry in self.analysis.entries if entry.fit and entry.spec.method.reads_lots]

    @cached_property
    def tree_fit(self) -> ValidatedModel | None:
        """The regression tree, if it is the fitted model or was named among the methods to compare."""
        due_methods = (self.fitted_model.spec.method, *self.analysis.methods)
        fits = (entry.fit for entry in self.analysis.entries if entry.spec.method in due_methods)
        return next((fit for fit in fits if fit and fit.spec.method.has_tree), None)

    @cached_property
    def estimates_by_method(self) -> dict[str, tuple[CaseEstimate, ...]]:
        """The estimates of all cases, keyed by each distinct method that ran, best method first."""
        fits = (entry.fit for entry in self.analysis.entries if entry.fit and not entry.identical_to)
        return {fit.spec.method.key: estimate_cases(fit, self.analysis.cases) for fit in fits}

    @cached_property
    def estimated_case_indexes(self) -> list[int]:
        """The indexes of the cases that have an estimate."""
        return [index for index, case in enumerate(self.analysis.estimates) if np.isfinite(case.cost)]

    @cached_property
    def featured_row_indexes(self) -> list[int]:
        """The table rows that per-case sheets show: the estimated cases, or else the median program."""
        if self.estimated_case_indexes:
            return [int(self.table.case_indexes[index]) for index in self.estimated_case_indexes]
        fitted_values = self.fitted_model.fitted_values
        median_index = np.argsort(fitted_values, kind="stable")[len(fitted_values) // 2]
        return [int(self.table.history_indexes[self.fitted_model.training_set.source_rows[median_index]])]

    def get_featured_cases(self, max_count: int) -> Cases:
        """Return the first `max_count` rows of `featured_row_indexes` as cases."""
        return self.table.rows.take(np.array(self.featured_row_indexes[:max_count]))

    def format_featured_note(self, max_count: int) -> str:
        """Return a sentence if the featured cases are an example or are limited to `max_count`, else ""."""
        if not self.estimated_case_indexes:
            name = self.get_featured_cases(1).names[0]
            return (
                f" There is no case to estimate, so the example is a new program with the drivers of {name}, "
                "whose estimate is the median of the history."
            )
        case_count = len(self.estimated_case_indexes)
        return (
            f" Only the first {max_count} of the {case_count:,} cases are shown."
            if case_count > max_count
            else ""
        )
