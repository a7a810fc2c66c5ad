"""A DataFrame is read with the same rules as cells."""

import subprocess
import sys
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from tests.tables.helpers import BODY, CLEAN, HEADER, read_cells
from xlcostml.errors import CellError
from xlcostml.tables.dataframes import convert_pandas_to_rows, read_case_drivers, read_training_drivers

FRAME = pd.DataFrame(
    {
        "Mass": [700.0, 1100.0, 450.0, 1900.0],
        "Orbit": ["LEO", "GEO", "leo", "LEO "],
        "When": pd.to_datetime(["2024-01-31", "2020-01-01", "2021-06-30", "2019-03-01"]),
        "Crewed": [True, False, False, True],
        "Power": ["1,5 kW", "2.000 kW", "3 kW", "4 kW"],
    }
)


def test_dataframe_converts_to_header_and_rows():
    assert convert_pandas_to_rows(pd.DataFrame(BODY, columns=HEADER, index=list("abcde"))) == CLEAN


def test_default_column_labels_are_not_a_header():
    assert convert_pandas_to_rows(pd.DataFrame(BODY)) == BODY


def test_multiindex_columns_convert_to_several_header_rows():
    frame = pd.DataFrame({("Bus", "Mass"): [1], ("Payload", "Mass"): [2]})
    assert convert_pandas_to_rows(frame) == [["Bus", "Payload"], ["Mass", "Mass"], [1, 2]]


def test_series_converts_to_one_column():
    assert convert_pandas_to_rows(pd.Series([1, 2], name="Cost")) == [["Cost"], [1], [2]]
    assert convert_pandas_to_rows(pd.Series([1, 2])) == [[1], [2]]


@pytest.mark.parametrize("value", [None, 1.5, "text", CLEAN, np.ones((2, 2))])
def test_other_values_are_returned_unchanged(value):
    assert convert_pandas_to_rows(value) is value


@pytest.mark.parametrize(
    ("values", "dtype", "expected"),
    [
        ([1.5, None], "float64", 1.5),
        ([2, None], "Int64", 2),
        ([True, None], "boolean", True),
        (["LEO", None], "string", "LEO"),
        (["LEO", None], "category", "LEO"),
        ([np.float32(1.5), pd.NA], object, 1.5),
        (["2024-01-31 06:00", None], "datetime64[ns]", datetime(2024, 1, 31, 6)),
        (["2024-01-31 06:00", None], "datetime64[ns, UTC]", datetime(2024, 1, 31, 6)),
        ([date(2024, 1, 31), None], object, date(2024, 1, 31)),
        (["2024-04", None], "period[M]", datetime(2024, 4, 1)),
        (["36h", None], "timedelta64[ns]", 1.5),
    ],
)
def test_each_dtype_converts_to_builtin_cells(values, dtype, expected):
    rows = convert_pandas_to_rows(pd.Series(values, dtype=dtype))
    assert rows == [[expected], [None]]
    assert type(rows[0][0]) is type(expected)


def test_training_drivers_equal_those_read_from_cells():
    drivers, schema = read_training_drivers(FRAME)
    table = read_cells(convert_pandas_to_rows(FRAME.assign(Cost=[5, 9, 4, 20])))
    assert drivers.columns == schema.columns == table.columns
    assert drivers.values.tolist() == table.rows.drivers.values.tolist()
    assert [driver.kind for driver in drivers.columns] == ["number", "category", "date", "category", "number"]
    assert drivers.values[:, 1].tolist() == [1, 0, 1, 1]
    assert drivers.values[0, 2] == 45322


def test_every_training_row_and_column_is_kept():
    frame = pd.DataFrame({"ID": [1, 2, 3], "Program": ["A", "B", "Total"], "Cost": [1.0, 2.0, 3.0]})
    drivers, _ = read_training_drivers(frame)
    assert ([driver.name for driver in drivers.columns], len(drivers)) == (["ID", "Program", "Cost"], 3)


def test_single_row_with_integer_labels_is_read():
    assert read_training_drivers(pd.DataFrame([[2.0, 3.0]]))[0].values.tolist() == [[2, 3]]


def test_numeric_categorical_dtype_is_a_category():
    _, schema = read_training_drivers(pd.DataFrame({"Block": pd.Categorical([10, 20, 10])}))
    assert schema.columns[0].levels == ("10", "20")
    assert read_case_drivers(pd.DataFrame({"Block": [20]}), schema).values.tolist() == [[1]]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(Mass=[1, None, 3, 4]), r'"Mass" is blank in row 2\. Fill it in\.$'),
        (FRAME.assign(Mass=[1, 2, np.inf, 4]), '"Mass" is #NUM! in row 3'),
        (FRAME.iloc[:0], "at least one row"),
    ],
)
def test_invalid_training_frame_is_rejected(frame, message):
    with pytest.raises(CellError, match=message):
        read_training_drivers(frame)


def test_cases_are_read_with_the_training_schema():
    drivers, schema = read_training_drivers(FRAME)
    assert read_case_drivers(FRAME, schema).values.tolist() == drivers.values.tolist()
    case = pd.DataFrame([[5, "geo", "31 Jan 2024", "yes", "1.200 kW"]])
    assert read_case_drivers(case, schema).values.tolist() == [[5, 0, 45322, 1, 1200]]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (FRAME.assign(Orbit="MEO"), '"Orbit" is "MEO" in case 1'),
        (FRAME.assign(Mass=[1, None, 3, 4]), '"Mass" is blank in case 2'),
        (FRAME[["Mass"]], "one column for each"),
    ],
)
def test_invalid_case_frame_is_rejected(frame, message):
    with pytest.raises(CellError, match=message):
        read_case_drivers(frame, read_training_drivers(FRAME)[1])


def test_array_columns_get_generated_names():
    array = np.array([[1.0, 5.0], [0.0, 7.0]])
    _, schema = read_training_drivers(array)
    assert [(driver.name, driver.kind) for driver in schema.columns] == [("x1", "flag"), ("x2", "number")]
    assert read_case_drivers(array, schema).values.tolist() == array.tolist()


def test_module_does_not_import_pandas():
    script = (
        "import sys; from xlcostml.tables.dataframes import convert_pandas_to_rows; "
        "convert_pandas_to_rows([[1]]); assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
