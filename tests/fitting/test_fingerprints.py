"""Tables that differ only in their row metadata must not share a cached fit."""

from dataclasses import fields, replace

import numpy as np
import pytest

from tests.simulated import assert_no_error, simulate_programs
from xlcostml import call
from xlcostml.fitting.fingerprints import compute_table_fingerprint
from xlcostml.tables.metadata import RowMetadata
from xlcostml.tables.reader import read_table
from xlcostml.tables.table import ReadOptions

HEADER, *ROWS = simulate_programs(20)


@pytest.mark.parametrize("field_name", [field.name for field in fields(RowMetadata)])
def test_fingerprint_covers_every_metadata_field(field_name):
    table = read_table([HEADER, *ROWS], ReadOptions())
    arrays = (None, np.arange(len(ROWS)) < 5, np.arange(len(ROWS)) >= 15)
    tables = [replace(table, metadata=RowMetadata(**{field_name: array})) for array in arrays]
    assert len(set(map(compute_table_fingerprint, tables))) == len(tables)


def test_changing_the_test_rows_changes_the_model_and_its_score():
    def fit_with_test_rows(test_indexes):
        rows = ([*row, "test" if index in test_indexes else "train"] for index, row in enumerate(ROWS))
        return assert_no_error(call("CML_OLS_FIT", [[*HEADER, "Set"], *rows], "power", "test=Set"))

    first, second = fit_with_test_rows(range(5)), fit_with_test_rows(range(15, 20))
    assert first != second
    assert call("CML_SCORE", first, "RMSE") != pytest.approx(call("CML_SCORE", second, "RMSE"))


def test_editing_a_case_that_lacks_an_unused_driver_changes_its_estimate():
    small, large = (
        call(
            "CML_PREDICT",
            call("CML_FIT", [*simulate_programs(20), [None, weight, None, "GEO"]], "Best single driver"),
        )
        for weight in (400, 800)
    )
    assert small[-1][0] < large[-1][0]
