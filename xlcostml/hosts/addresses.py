"""Resolves a reference passed to an argument that expects cell addresses."""

import re

from xlcostml.functions.formula_export import ADDRESS_PATTERN
from xlcostml.tables.types import Value

ADDRESS_LIST_PATTERN = re.compile(rf"=?{ADDRESS_PATTERN.pattern}(?:\s*[,;]\s*{ADDRESS_PATTERN.pattern})*")


def resolve_addresses(address: Value, contents: Value) -> Value:
    """Return the reference's `contents` if every cell holds addresses, and otherwise its own `address`."""
    cells = [cell for row in contents for cell in row] if isinstance(contents, list) else [contents]
    contains_addresses = all(
        isinstance(cell, str) and ADDRESS_LIST_PATTERN.fullmatch(cell.strip()) for cell in cells
    )
    return contents if contains_addresses else address
