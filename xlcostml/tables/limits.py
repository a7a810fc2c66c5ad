"""Input size limits."""

from xlcostml.errors import InputError

MAX_ROWS = 250_000
MAX_DRIVERS = 500
MAX_CELLS = 6_000_000
MAX_COLUMNS = 2_000
MAX_TEXT_MEGABYTES = 150
MAX_SHEET_MEGABYTES = 400
MAX_CATEGORIES = 1_000
MAX_TERMS = 2_000
MAX_ENCODED_CELLS = 30_000_000


def require_at_most(count: float, limit: int, description: str, hint: str = "") -> None:
    """Raise InputError if `count` exceeds `limit`. `description` names what is counted; `hint` is the fix."""
    if count > limit:
        raise InputError(f"{count:,.0f} {description} is more than the limit of {limit:,}. {hint}".strip())


def require_row_limit(row_count: int) -> None:
    """Raise InputError if `row_count`, which includes one header row, exceeds MAX_ROWS."""
    require_at_most(row_count - 1, MAX_ROWS, "rows", "Select fewer.")


def require_size_limit(row_count: int, column_count: int) -> None:
    """Raise InputError if a range of `row_count` by `column_count` exceeds MAX_COLUMNS or MAX_CELLS."""
    require_at_most(column_count, MAX_COLUMNS, "columns", "Select only the table.")
    require_at_most((row_count - 1) * column_count, MAX_CELLS, "cells", "Select fewer rows or columns.")
