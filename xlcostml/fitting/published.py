"""A model made from the text of a published equation, with no data behind it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlcostml.errors import CellError, FitError, InputError, NotApplicableError
from xlcostml.evaluation.validated_model import ModelSpec, ValidatedModel, ValidationContext
from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.fitting.fingerprints import compute_settings_fingerprint
from xlcostml.fitting.fitted_model import MAX_COST_NAME_LENGTH, FittedModel, format_label
from xlcostml.fitting.published_cases import PublishedTable, build_placeholder_rows
from xlcostml.models.base import CostModel
from xlcostml.models.distributions import LogStudentT, PredictiveDistribution, StudentT
from xlcostml.models.learning.encoding import LotEncoding
from xlcostml.models.learning.equation import LearningEquation
from xlcostml.models.parametric.equation import Equation, get_origins
from xlcostml.models.parametric.equation_parser import parse_equation
from xlcostml.models.registry import Method
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.encoding import Encoding, Term
from xlcostml.preprocessing.imputation import Imputer
from xlcostml.tables.lots.headers import AVERAGE, TOTAL, LotRole
from xlcostml.tables.lots.reader import LotTable
from xlcostml.tables.table import Cases, Table
from xlcostml.tables.types import IndexArray, SummaryItem

MAX_SPE = 3
PUBLISHED_METHOD = Method("CER", "Published equation", "base", "CostModel")


class PublishedEquation(CostModel):
    """The given `equation`. Its design has one row, at which every term vanishes and leaves the constant."""

    def __init__(self, equation: Equation, table: Table) -> None:
        terms = equation.terms
        is_curve = isinstance(equation, LearningEquation)
        encoding = (
            LotEncoding(terms) if is_curve else Encoding(terms, reference_levels=_list_other_levels(terms))
        )
        row = np.ones(len(terms)) if is_curve else get_origins(equation.form, terms)
        imputer = Imputer(table.rows.drivers)
        self.design_ = Design(equation.form, encoding, row[None], np.ones(1), table.metadata, imputer)
        self.form, self.equation_, self.mean_factor_ = equation.form, equation, 1.0

    def get_used_terms(self) -> Sequence[Term]:
        return self.design_.terms


class PublishedFit(ValidatedModel):
    """The equation in `text`, whose actual cost is its estimate times a log-t error.

    `spe` is that error's coefficient of variation, or None if it is unknown. `df` may be infinite.
    """

    has_history = False

    def __init__(self, text: str, spe: float | None, df: float) -> None:
        cost_name, equation = parse_equation(text)
        self.text, self.spe, self.df = text, spe, df
        self.context = ValidationContext(_build_table(cost_name, equation))
        self.spec = ModelSpec(PUBLISHED_METHOD)
        self.validation_result = None
        self.model = PublishedEquation(equation, self.table)

    def predict_case_distribution(
        self, cases: Cases
    ) -> tuple[IndexArray, PredictiveDistribution, dict[int, CellError]]:
        if self.spe is None:
            raise NotApplicableError(
                "A published equation without spe has no interval. Give CML_CER its standard percent error."
            )
        indexes, _, estimates, errors = self._estimate_cases(cases)
        is_valid = estimates > 0
        for index, estimate in zip(indexes[~is_valid].tolist(), estimates[~is_valid], strict=True):
            errors[index] = FitError(
                f"{cases.names[index]}: the estimate is {estimate:.4g}, but a percent error needs one above "
                "zero. Check its drivers."
            )
        scales = np.full(is_valid.sum(), math.sqrt(math.log1p(self.spe**2)))
        return indexes[is_valid], LogStudentT(StudentT(np.log(estimates[is_valid]), scales, self.df)), errors

    def summarize_equation(self) -> list[SummaryItem]:
        """Return the rows of CML_SUMMARY."""
        items: list[SummaryItem] = [
            ("Method", PUBLISHED_METHOD.title),
            ("Cost column", self.table.cost_name),
            ("Drivers", ", ".join(driver.name for driver in self.table.columns) or "none"),
            ("Form", self.model.design_.form.value),
            ("Estimates", "the median cost"),
            ("Equation", self.text),
            ("SPE", "not given, so there is no interval" if self.spe is None else self.spe),
            ("Degrees of freedom", "not given" if math.isinf(self.df) else self.df),
            ("Caution", "Its data are unknown, so no case is checked for extrapolation or for its units."),
        ]
        return items + [
            ("Caution", f"Any {driver.name} other than {', '.join(driver.levels[1:])} is the base category.")
            for driver in self.table.columns
            if driver.levels
        ]

    @property
    def _rejects_nonpositive(self) -> bool:
        return False


@dataclass(frozen=True)
class _PublishedModel(FittedModel):
    fit: PublishedFit

    @cached_property
    def label(self) -> str:
        error = "no SPE" if self.fit.spe is None else f"SPE {100 * self.fit.spe:.4g}%"
        prefix = f"{PUBLISHED_METHOD.key} | {self.fit.table.cost_name[:MAX_COST_NAME_LENGTH]} | {error}"
        return format_label(prefix, self.fit.text, self.fingerprint)


def get_or_parse_model(text: str, spe: float | None = None, df: float | None = None) -> FittedModel:
    """Return the cached model of the equation `text`, whose `spe` has `df` degrees of freedom."""
    if spe is not None and not 0 <= spe < MAX_SPE:
        hint = f" For {spe:g}%, enter {spe / 100:g}." if 0 < spe < 100 * MAX_SPE else ""
        raise InputError(f"spe is {spe:g}, but it must be a fraction from 0 to below {MAX_SPE}.{hint}")
    if df is not None and spe is None:
        raise InputError(f"df is {df:g}, but spe is omitted. Give spe too, or omit df.")
    if df is not None and df < 1:
        raise InputError(f"df is {df:g}, but it must be at least 1: the rows minus the coefficients.")
    fingerprint = compute_settings_fingerprint(PUBLISHED_METHOD.key, text, spe, df)
    return MODEL_CACHE.get_or_compute(
        ("model", fingerprint), lambda: _PublishedModel(PublishedFit(text, spe, df or math.inf), fingerprint)
    )


def _build_table(cost_name: str, equation: Equation) -> Table:
    drivers = list({term.column_index: term.driver for term in equation.terms}.values())
    fields = build_placeholder_rows(drivers), np.arange(1), np.arange(0), cost_name, np.empty(0)
    if not isinstance(equation, LearningEquation):
        return PublishedTable(*fields)
    headers = dict(zip((LotRole.FIRST, LotRole.LAST, LotRole.RATE), (d.name for d in drivers), strict=False))
    basis = TOTAL if equation.is_total else AVERAGE
    return LotTable(*fields, basis=basis, source_headers={LotRole.UNIT: "Unit", **headers})


def _list_other_levels(terms: Sequence[Term]) -> tuple[Term, ...]:
    return tuple(Term(term.driver, term.column_index, 0) for term in terms if term.level_index == 1)
