"""A numeric column with its rounding, and the test of a match within that rounding."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xlcostml.tables.detection.statistics import infer_rounding_step
from xlcostml.tables.types import FloatArray

MIN_LEAK_ROWS = 6
# A fixed multiple is worth a caution with fewer rows.
MIN_MULTIPLE_ROWS = 4
# A few rows may have been edited since the column was computed.
MIN_MATCHING_SHARE = 0.9


@dataclass(eq=False)
class Series:
    """A numeric column over the past programs. `values` is NaN where it is missing."""

    name: str
    values: FloatArray
    is_date: bool = False

    @cached_property
    def step(self) -> float:
        """The step to which the values are rounded."""
        return infer_rounding_step(self.values)

    @cached_property
    def logs(self) -> FloatArray:
        """The logarithms, NaN where a value is not positive."""
        return np.log(np.where(self.values > 0, self.values, np.nan))

    @cached_property
    def log_error(self) -> FloatArray:
        """The most that rounding can change `logs`, capped because a small integer is usually exact."""
        return np.minimum(self.step / 2 / np.abs(self.values), 0.05)


def is_match(errors: FloatArray, tolerance: FloatArray | float, min_count: int = MIN_LEAK_ROWS) -> bool:
    """Return whether nearly all the `errors` that are not NaN are within `tolerance`."""
    known_count = np.count_nonzero(errors == errors)
    return bool(
        np.count_nonzero(np.abs(errors) <= tolerance) >= max(min_count, MIN_MATCHING_SHARE * known_count)
    )
