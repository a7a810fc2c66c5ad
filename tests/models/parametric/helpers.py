"""Tables and assertions shared by the tests of the parametric methods."""

import numpy as np
import pandas as pd
import pytest

from tests.bus import BUS
from tests.bus import NEW_BUS as NEW_BUS_ROWS
from tests.models.simulated_tables import simulate_table
from xlcostml.errors import CellError
from xlcostml.models.parametric.formatting import list_coefficients
from xlcostml.preprocessing.splitters import Splitter
from xlcostml.tables.table import RowMetadata

BUSES = pd.DataFrame(BUS[1:], columns=["Cost", "Weight", "Schedule", "Life"])
BUS_COST = BUSES.pop("Cost").to_numpy()
NEW_BUS = pd.DataFrame(NEW_BUS_ROWS, columns=BUSES.columns)


def simulate_unit_table(row_count, driver_count=3, seed=0, noise=0.25):
    """Return `row_count` rows of `driver_count` drivers near 1, and their costs."""
    sizes, cost = simulate_table(row_count, driver_count, seed, noise)
    return sizes / 20, cost


def split_rows(row_count, fold_count):
    """Return the `fold_count` splits that a model uses for `row_count` independent rows."""
    return Splitter(row_count, RowMetadata()).split(fold_count)


def get_coefficient_values(model):
    """Return the reported coefficients of `model`."""
    return np.array([coefficient.value for coefficient in list_coefficients(model.equation_)])


def get_standard_errors(model):
    """Return the standard errors of the reported coefficients of `model`."""
    return np.array([coefficient.standard_error for coefficient in list_coefficients(model.equation_)])


def evaluate_reference_equation(form, values, x):
    """Evaluate `form` with reported coefficients `values` at `x`, independently of the package."""
    if form == "linear":
        return values[0] + x @ values[1:]
    if form == "factor":
        return x @ values
    if form == "triad":
        return values[0] + values[1] * np.prod(x ** values[2:], axis=1)
    return values[0] * np.prod(x ** values[1:] if form == "power" else values[1:] ** x, axis=1)


def get_fit_error_reason(model, x, cost, code):
    """Assert that fitting `model` to `x` and `cost` fails with `code`, and return the reason."""
    with pytest.raises(CellError) as error_info:
        model.fit(x, cost)
    assert error_info.value.code == code, error_info.value.reason
    return error_info.value.reason
