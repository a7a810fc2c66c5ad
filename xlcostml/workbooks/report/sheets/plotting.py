"""Sampling, marker sizes and driver axes for the report's scatter charts."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from xlcostml.tables.table import Driver
from xlcostml.tables.types import IndexArray
from xlcostml.workbooks.charts import Axis

MAX_SCATTER_POINTS = 2_000
MONTH_FORMAT = "yyyy-mm"


def sample_rows(row_indexes: IndexArray, max_count: int = MAX_SCATTER_POINTS) -> IndexArray:
    """Return at most `max_count` of `row_indexes`, evenly spaced."""
    positions = np.linspace(0, len(row_indexes) - 1, min(len(row_indexes), max_count))
    return row_indexes[positions.round().astype(np.intp)]


def format_sample_note(sample_count: int, row_count: int) -> str:
    """Return a sentence if a chart shows only `sample_count` of `row_count` programs, else ""."""
    if sample_count == row_count:
        return ""
    return (
        f" The chart shows {sample_count:,} of the {row_count:,} programs, evenly spaced through the table."
    )


def choose_marker_size(point_count: int) -> int:
    """Return a marker size that keeps `point_count` points distinct."""
    return 7 if point_count <= 100 else 5 if point_count <= 500 else 3


def build_driver_axis(driver: Driver, values: Iterable[float]) -> Axis:
    """Return an axis that covers `values` of the numeric `driver`."""
    axis = Axis.from_values(
        driver.name, values, {"year": "General", "date": MONTH_FORMAT}.get(driver.kind, "")
    )
    return replace(axis, step=max(axis.step, 1)) if driver.kind == "year" and axis.step else axis
