"""The result of tuning a method's parameters on its training rows."""

from dataclasses import dataclass
from typing import Any

from xlcostml.tables.types import FloatArray


@dataclass(frozen=True, eq=False)
class ValidationCurve:
    """The held-out RMSE of each candidate, on the target's scale.

    Each of `candidates` has one value for each of `parameter_names`. An infinite error marks a candidate
    that could not be fitted.
    """

    parameter_names: tuple[str, ...]
    candidates: tuple[tuple[Any, ...], ...]
    errors: FloatArray
    error_name: str = "Held-out RMSE"
    # For penalized methods: the intercept and the slopes, one row for each candidate.
    coefficient_path: FloatArray | None = None
    # Errors within this relative tolerance are tied. It must exceed their rounding and convergence errors.
    tolerance: float = 1e-9

    @property
    def best_index(self) -> int:
        """The first candidate with the lowest error, within `tolerance`, which makes it unit-invariant."""
        return int((self.errors <= self.errors.min() * (1 + self.tolerance)).argmax())

    @property
    def best_parameters(self) -> dict[str, Any]:
        return dict(zip(self.parameter_names, self.candidates[self.best_index], strict=True))

    def find_boundary_parameters(self) -> list[str]:
        """Return the names of the parameters whose best value is the lowest or highest of their grid."""
        grids = [sorted(set(column)) for column in zip(*self.candidates, strict=True)]
        return [
            name
            for (name, best_value), grid in zip(self.best_parameters.items(), grids, strict=True)
            if len(grid) > 1 and best_value in (grid[0], grid[-1])
        ]
