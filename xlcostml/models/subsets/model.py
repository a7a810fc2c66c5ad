"""Least squares on the best subset of the drivers."""

from collections.abc import Mapping, Sequence

from xlcostml.errors import InputError
from xlcostml.models.distributions import StudentT
from xlcostml.models.parameter_checks import check_choice, check_integer
from xlcostml.models.parametric.ols import OLS
from xlcostml.models.parametric.solvers.bounds import FixedSpec
from xlcostml.models.subsets.candidates import CandidateSet
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.limits import MAX_TERMS
from xlcostml.tables.names import find_name_index, format_quoted
from xlcostml.tables.types import FloatArray, SummaryItem

SIGNS = {"+": 1, "-": -1}


class Subset(OLS):
    """Least squares on the subset of at most `max_drivers` drivers that has the lowest BIC.

    Every subset has the drivers named in `keep` or `fixed`. `sign` maps a driver to "+" or "-": a subset in
    which its slope has the other sign is rejected. `design_` has only the selected drivers.
    """

    supported_forms = ("linear", "power", "exponential", "factor", "auto")  # type: ignore[assignment]

    def __init__(
        self,
        max_drivers: int | None = None,
        form: str = "auto",
        keep: Sequence[str] | None = None,
        sign: Mapping[str, str] | None = None,
        estimate: str = "median",
        fixed: FixedSpec = None,
    ) -> None:
        super().__init__(form, estimate=estimate, fixed=fixed)
        self.max_drivers = max_drivers
        self.keep = keep
        self.sign = sign

    def build_design(self, training_set: TrainingSet) -> Design:
        candidates = self.build_candidates(training_set)
        self._search_description, self._is_exact = candidates.description, candidates.is_exact
        encoding = candidates.design.encoding
        self.candidate_terms_ = sorted(
            encoding.terms + encoding.constant_terms, key=lambda term: term.sort_key
        )
        return candidates.select_design(candidates.search()[0])

    def build_candidates(self, training_set: TrainingSet) -> CandidateSet:
        """Return the drivers of `training_set` as candidates, under this model's constraints."""
        regression = self._build_regression(super().build_design(training_set))
        names = [driver.name for driver in training_set.drivers.columns]
        keep = (self.keep,) if isinstance(self.keep, str) else () if self.keep is None else self.keep
        if not isinstance(keep, Sequence):
            raise InputError(f"keep is {format_quoted(keep)}. Give a list of driver names.")
        return CandidateSet(
            regression,
            {find_name_index(str(name), names, "driver") for name in keep},
            self._resolve_signs(training_set),
            None if self.max_drivers is None else check_integer("max_drivers", self.max_drivers, MAX_TERMS),
        )

    def predict_distribution(self, matrix: FloatArray) -> StudentT | None:
        """Return None: the textbook interval ignores the selection, so held-out errors are used."""
        return None

    def get_summary_items(self) -> list[SummaryItem]:
        return [
            ("Search", self._search_description),
            ("Selection", "Standard errors and p values do not allow for the search. Held-out errors do."),
        ]

    def get_warnings(self) -> list[str]:
        return super().get_warnings() + ([] if self._is_exact else [self._search_description])

    def _fit(self, design: Design) -> None:
        super()._fit(design)
        self.settings_ = {"selected": ", ".join(list_driver_names(design)) or "none"}
        if not self._is_exact:
            self.settings_["search"] = "approximate"

    def _resolve_signs(self, training_set: TrainingSet) -> dict[int, int]:
        """Return `sign` as 1 or -1 by the column index in `training_set`."""
        if self.sign is not None and not isinstance(self.sign, Mapping):
            raise InputError(f'sign is {format_quoted(self.sign)}. Map each driver name to "+" or "-".')
        drivers = training_set.drivers.columns
        signs: dict[int, int] = {}
        for name, symbol in (self.sign or {}).items():
            index = find_name_index(str(name), [driver.name for driver in drivers], "driver")
            sign = SIGNS[check_choice(f"sign {name}", symbol, tuple(SIGNS))]
            if drivers[index].kind == "category":
                raise InputError(f"sign {name} names a category, which has no single slope. Remove it.")
            if signs.setdefault(index, sign) != sign:
                raise InputError(f"{drivers[index].name} has both signs in sign. Remove one entry.")
        return signs


def list_driver_names(design: Design) -> tuple[str, ...]:
    """Return the name of each driver in `design`, in the table's column order."""
    return tuple(dict.fromkeys(term.driver.name for term in sorted(design.terms, key=lambda t: t.sort_key)))
