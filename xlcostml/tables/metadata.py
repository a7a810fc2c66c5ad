"""Per-row data that is neither a driver nor the cost."""

import hashlib
from dataclasses import dataclass, fields
from typing import Any

from xlcostml.tables.types import BoolArray, FloatArray, IndexArray


@dataclass(frozen=True, eq=False)
class RowMetadata:
    """One array per column role, with one entry per row, or None if the table has no such column.

    Slicing and fingerprinting iterate over the fields, so a new role needs only a new field.
    """

    # Relative row weights.
    weights: FloatArray | None = None
    # Group codes: rows with the same code are held out together. `group=none` gives each row its own.
    groups: IndexArray | None = None
    # The sort key for forward validation.
    time: FloatArray | None = None
    # The user's own test split.
    is_test: BoolArray | None = None

    def take(self, indexes: IndexArray) -> "RowMetadata":
        """Return the metadata of the rows at `indexes`."""
        arrays = self._get_arrays()
        return type(self)(**{name: array[indexes] for name, array in arrays.items()}) if arrays else self

    def compute_fingerprint(self) -> bytes:
        """Return a digest that differs whenever any field differs."""
        digest = hashlib.sha256()
        for name, array in self._get_arrays().items():
            digest.update(f"{name}:{array.nbytes}:".encode() + array.tobytes())
        return digest.digest()

    def _get_arrays(self) -> dict[str, Any]:
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: array for name, array in arrays.items() if array is not None}
