"""Error values as arguments of `call`."""

import pickle

import pytest

from xlcostml import CellError, call
from xlcostml.errors import FitError, ModelCacheMissError


@pytest.mark.parametrize(
    "error", [CellError("#REF!", "Cause."), FitError("Cause."), ModelCacheMissError("Cause.")]
)
def test_error_in_a_table_keeps_its_class_code_and_reason(error):
    result = call("CML_OLS", [["Cost", "Size"], [1, 1], [3, error], [2, 3], [4, 4]])
    assert (type(result), result.code) == (type(error), error.code)
    assert result.reason.startswith('"Size" is') and result.reason.endswith("Cause.")
    assert pickle.loads(pickle.dumps(result)) == result
