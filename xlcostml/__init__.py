"""Machine learning and regression for cost estimators. Every spreadsheet host uses `call`."""

from typing import TYPE_CHECKING, Any

from xlcostml.errors import CellError
from xlcostml.version import __version__

if TYPE_CHECKING:
    from xlcostml.functions.dispatch import call

__all__ = ["CellError", "__version__", "call"]


def __getattr__(name: str) -> Any:
    """Import the engine on first use of `call`, so that the installer and `--help` start quickly."""
    if name != "call":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from xlcostml.functions.dispatch import call

    globals()["call"] = call
    return call
