"""Fill numba's kernel cache, so that no formula waits for compilation.

`python -m xlcostml.installer.warm_up [FUNCTION ...]` compiles the kernels of some functions, or of all.
"""

import gc
import sys
from collections.abc import Iterable

import numpy as np

from xlcostml.errors import CellError
from xlcostml.functions.dispatch import FUNCTIONS, call, evaluate_formula
from xlcostml.installer.base import InstallError

# The subset search uses its kernel only for more candidate drivers than its example has.
SUBSET_KERNEL_DRIVER_COUNT = 13


def evaluate_examples(function_names: Iterable[str]) -> None:
    """Evaluate the example of each of `function_names`, and raise InstallError if one fails."""
    # Garbage collection would repeatedly scan the compiler's millions of long-lived objects.
    gc.disable()
    try:
        for example in (FUNCTIONS[name].example for name in function_names):
            _require_success(example.formula, evaluate_formula(example))
    finally:
        gc.enable()


def compile_kernels() -> None:
    """Compile every kernel by using it, and raise InstallError if a function fails."""
    evaluate_examples(FUNCTIONS)
    header = ["Cost", *(f"Size {index}" for index in range(SUBSET_KERNEL_DRIVER_COUNT))]
    rows = np.random.default_rng(0).uniform(1, 2, (20, len(header))).tolist()
    _require_success("CML_SUBSET_FIT", call("CML_SUBSET_FIT", [header, *rows]))


def _require_success(formula: str, result: object) -> None:
    if isinstance(result, CellError):
        raise InstallError(f"{formula} gave {result.code}: {result.reason}")


if __name__ == "__main__":
    try:
        if sys.argv[1:]:
            evaluate_examples(sys.argv[1:])
        else:
            compile_kernels()
    except InstallError as error:
        sys.exit(str(error))
