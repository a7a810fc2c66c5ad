"""`call`, the entry point for every host, which dispatches a function name to its implementation."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from xlcostml.errors import CellError, FitError, InputError

# Importing these modules registers their functions.
from xlcostml.functions import (  # noqa: F401
    analogies,
    cer,
    costing,
    estimation,
    evaluation,
    explanation,
    learning,
    risk,
    selection,
)
from xlcostml.functions.declaration import FUNCTION_REGISTRY, WorksheetFunction
from xlcostml.functions.formulas import Call, Operand, Reference
from xlcostml.functions.help import record_error
from xlcostml.functions.results import as_cells
from xlcostml.logs import report_internal_error
from xlcostml.models.parallel import limit_blas_threads
from xlcostml.tables.dataframes import convert_pandas_to_rows
from xlcostml.tables.names import format_suggestion
from xlcostml.tables.types import Cell, Value

FUNCTIONS: dict[str, WorksheetFunction] = FUNCTION_REGISTRY
_PLAIN_TYPES = frozenset((list, tuple, str, float, int, type(None)))


def call(name: str, *arguments: Any) -> Cell | list[list[Cell]]:
    """Run the worksheet function `name` on `arguments`, and return a scalar or a list of rows.

    An argument is a scalar, a list of rows, a numpy array, or a pandas DataFrame, which is read as a range
    with a header row. None is a blank cell or an omitted argument. A failure is returned as a CellError,
    never raised.
    """
    try:
        result = as_cells(_dispatch_call(name, arguments))
    except CellError as error:
        # The traceback would keep the caller's data alive.
        result = error.copy()
    except MemoryError:
        result = FitError("There is not enough memory for this. Use fewer rows, drivers or trees.")
    except Exception as exception:
        result = FitError(report_internal_error(name, exception))
    if (first_error := _find_first_error(result)) is not None:
        record_error(name, first_error)
    return result


def evaluate_formula(operand: Operand) -> Value:
    """Return the value that a spreadsheet would show for `operand`, evaluating nested calls."""
    if isinstance(operand, Call):
        return call(operand.name, *map(evaluate_formula, operand.operands))
    return operand.value if isinstance(operand, Reference) else operand


@contextmanager
def suppress_numeric_warnings() -> Iterator[None]:
    """Suppress numpy and Python warnings. The engine reports an overflow as an error value instead."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        yield


def _dispatch_call(name: str, arguments: Sequence[Any]) -> Value:
    function = FUNCTIONS.get(name.upper())
    if function is None:
        raise CellError("#NAME?", f"There is no function {name}. {format_suggestion(name, list(FUNCTIONS))}")
    omitted_count = len(function.arguments) - len(arguments)
    if omitted_count < 0:
        raise InputError(f"Too many arguments. The function is {function.signature}.")
    with suppress_numeric_warnings(), limit_blas_threads():
        return function.compute(*map(_convert_argument, arguments), *[None] * omitted_count)


def _convert_argument(argument: Any) -> Value:
    """Convert an array or a DataFrame to a list of rows. A flat list is one row."""
    if type(argument) not in _PLAIN_TYPES:
        argument = convert_pandas_to_rows(argument)
        if isinstance(argument, np.ndarray | np.generic):
            argument = argument.tolist()
    if isinstance(argument, list | tuple) and not (argument and isinstance(argument[0], list | tuple)):
        return [argument]
    value: Value = argument
    return value


def _find_first_error(result: Cell | list[list[Cell]]) -> CellError | None:
    """Return `result` if it is an error, otherwise the first error in its first column, or None."""
    cells = (row[0] for row in result) if isinstance(result, list) else (result,)
    return next((cell for cell in cells if isinstance(cell, CellError)), None)
