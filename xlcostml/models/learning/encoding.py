"""The design of a learning curve: each lot's first unit, last unit and any rate, untransformed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from xlcostml.errors import CellError, InputError
from xlcostml.preprocessing.design import Design
from xlcostml.preprocessing.encoding import Encoding, Term
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.lots.units import describe_invalid_lot, require_valid_history
from xlcostml.tables.names import format_quoted
from xlcostml.tables.table import DriverMatrix

BASIS_HINT = "Say which with the option basis=total or basis=average."


@dataclass(frozen=True)
class LotEncoding(Encoding):
    """An encoding whose terms are the first unit, the last unit and optionally the rate."""

    # Without a cost basis, only a single unit has a defined cost.
    requires_single_units: bool = False

    def find_row_errors(self, drivers: DriverMatrix, names: Sequence[str]) -> dict[int, CellError]:
        errors: dict[int, CellError] = {}
        for index, (first, last, *rate) in enumerate(self.encode(drivers).tolist()):
            description = describe_invalid_lot(first, last, *rate)
            if not description and self.requires_single_units and last > first:
                description = f"units {first:,.15g} to {last:,.15g} have a total and an average. {BASIS_HINT}"
            if description:
                errors[index] = InputError(f"{names[index]}: {description}")
        return errors


def build_lot_design(training_set: TrainingSet, has_rate: bool, requires_single_units: bool) -> Design:
    """Return the design of `training_set`, whose drivers are a unit number, or a first and a last unit.

    If `has_rate`, a third driver is the rate.
    """
    drivers = training_set.raw_drivers
    column_count = len(drivers.columns)
    if not 1 <= column_count <= 2 + has_rate or any(driver.kind == "category" for driver in drivers.columns):
        raise InputError(
            f"A learning curve cannot take these {column_count} drivers. Give numbers: a unit number, "
            "or the first and the last unit, then optionally the rate if rate=True."
        )
    training_set.require_positive_cost("a learning curve", "leave it out")
    column_indexes = range(column_count) if column_count > 1 else (0, 0)
    terms = tuple(Term(drivers.columns[index], index) for index in column_indexes)
    encoding = LotEncoding(terms, requires_single_units=requires_single_units)
    matrix = encoding.encode(drivers)
    order = np.argsort(training_set.source_rows)
    require_valid_history(matrix[order], lambda index: training_set.get_row_name(order[index]))
    if requires_single_units and (matrix[:, 1] > matrix[:, 0]).any():
        raise InputError(
            f"{format_quoted(training_set.cost_name)} could be each lot's total or its average unit cost. "
            f"{BASIS_HINT}"
        )
    return Design(
        FunctionalForm.POWER, encoding, matrix, training_set.cost, training_set.metadata, training_set.imputer
    )
