"""Parameter validation, shared by the estimators and the worksheet functions.

Each check returns `value` as a plain Python value, or raises an InputError that names the parameter `name`.
"""

from collections.abc import Sequence
from numbers import Real
from typing import Any, cast

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.names import format_quoted, format_quoted_list

MAX_SEED = 2**32 - 1


def is_finite_number(value: Any) -> bool:
    """Return whether `value` is a real number, not a boolean, of magnitude below 1e300."""
    return (
        isinstance(value, Real) and not isinstance(value, bool) and bool(-1e300 < cast(float, value) < 1e300)
    )


def check_integer(name: str, value: Any, maximum: int, minimum: int = 1) -> int:
    """Require an integer from `minimum` to `maximum`. Accepts 7.0, which is how a cell stores 7."""
    if not is_finite_number(value) or value < minimum or value % 1:
        raise InputError(f"{name} is {format_quoted(value)}. Enter a whole number of {minimum} or more.")
    require_at_most(value, maximum, f"for {name}", "Enter a smaller number, or leave it out.")
    return int(value)


def check_optional_integer(name: str, value: Any, maximum: int, default: int) -> int:
    """Return `default` for None, and otherwise require an integer from 1 to `maximum`."""
    return default if value is None else check_integer(name, value, maximum)


def check_seed(value: Any) -> int:
    """Require a 32-bit random seed."""
    return check_integer("seed", value, MAX_SEED, minimum=0)


def check_non_negative(name: str, value: Any) -> float:
    """Require a finite number of zero or more."""
    if not is_finite_number(value) or value < 0:
        raise InputError(f"{name} is {format_quoted(value)}. Enter a number of zero or more.")
    return float(value)


def check_positive(name: str, value: Any) -> float:
    """Require a finite number above zero."""
    if not is_finite_number(value) or value <= 0:
        raise InputError(f"{name} is {format_quoted(value)}. Enter a number above zero.")
    return float(value)


def check_probability(name: str, value: Any) -> float:
    """Require a number strictly between 0 and 1."""
    if not is_finite_number(value) or not 0 < value < 1:
        raise InputError(
            f"{name} must be between 0 and 1, such as 0.8 or 80%, but it is {format_quoted(value)}."
        )
    return float(value)


def check_choice(name: str, value: Any, choices: Sequence[str]) -> str:
    """Require one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {format_quoted(value)}. Use {format_quoted_list(choices, 'or')}.")
    return value


def check_boolean(name: str, value: Any) -> bool:
    """Require True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} is {format_quoted(value)}. Use yes or no.")
    return bool(value)
