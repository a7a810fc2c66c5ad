"""Type aliases shared by all layers."""

from collections.abc import Sequence
from datetime import date
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from xlcostml.errors import CellError

FloatArray: TypeAlias = NDArray[np.float64]
IndexArray: TypeAlias = NDArray[np.intp]
BoolArray: TypeAlias = NDArray[np.bool_]

Cell: TypeAlias = float | int | str | bool | date | CellError | None
Rows: TypeAlias = Sequence[Sequence[Cell]]
Value: TypeAlias = Cell | Rows
# A (label, value) row of a summary.
SummaryItem: TypeAlias = tuple[str, float | str]
