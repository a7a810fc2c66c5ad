"""Failures as spreadsheet error values, each with a reason."""

from copy import copy
from typing import Any, ClassVar, Self


class CellError(ValueError):
    """An error value such as `#N/A`. Raised inside the package; `call` returns it and accepts it."""

    def __init__(self, code: str, reason: str = "") -> None:
        super().__init__(reason or code)
        self.code = code
        self.reason = reason

    def __repr__(self) -> str:
        return f"CellError({self.code!r}, {self.reason!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CellError) and (self.code, self.reason) == (other.code, other.reason)

    def __hash__(self) -> int:
        return hash((self.code, self.reason))

    def __reduce__(self) -> tuple[type["CellError"], tuple[Any, ...]]:
        return type(self), (self.code, self.reason)

    def with_reason(self, reason: str) -> Self:
        """Return an error of the same class and code, with another `reason`."""
        error = self.copy()
        error.reason, error.args = reason, (reason,)
        return error

    def copy(self) -> Self:
        """Return an equal error without a traceback, which would keep the caller's data alive."""
        return copy(self)


class _FixedCodeError(CellError):
    """An error whose class determines its `code`."""

    CODE: ClassVar[str]

    def __init__(self, reason: str) -> None:
        super().__init__(self.CODE, reason)

    def __reduce__(self) -> tuple[type[CellError], tuple[Any, ...]]:
        return type(self), (self.reason,)


class InputError(_FixedCodeError):
    """An argument, option or cell is invalid."""

    CODE = "#VALUE!"


class FitError(_FixedCodeError):
    """The input is valid, but the computation has no numerical result."""

    CODE = "#NUM!"


class NotApplicableError(_FixedCodeError):
    """The requested result is not defined for this model or table."""

    CODE = "#N/A"


class ModelCacheMissError(NotApplicableError):
    """A model cell names a fit that is not in the cache. A host then recalculates the model cells."""
