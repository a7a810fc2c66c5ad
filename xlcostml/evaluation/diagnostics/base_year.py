"""The check for costs that may be in the money of different years."""

import re
from collections.abc import Iterator

import numpy as np

from xlcostml.evaluation.diagnostics.finding import Finding
from xlcostml.tables.parsing.dates import serial_to_date
from xlcostml.tables.table import Table

MIN_YEAR_SPAN = 10
# A stated base year, or a quantity that inflation does not affect. "Real year" is NASA's then-year.
_EXEMPT_HEADER_PATTERN = re.compile(
    r"(?<![a-z\d])(?:[fbc]y ?'?(?:\d{4}|\d\d)|(?:19|20)\d\d)(?!\d)"
    r"|(?<![a-z])(?:constant|real(?!.?year)|base.?year"
    r"|normali[sz]ed|deflated|inflated|adjusted|indexed|hrs|days|weeks|months?|fte|pm)(?![a-z])|effort|hours",
    re.IGNORECASE,
)


def check_base_year(table: Table) -> Iterator[Finding]:
    """Yield a caution if the history of `table` spans MIN_YEAR_SPAN years and its cost has no base year."""
    if _EXEMPT_HEADER_PATTERN.search(table.cost_name):
        return
    drivers = table.rows.drivers
    columns = list(zip(table.columns, drivers.values.T, strict=True))
    if table.time_column and drivers.time is not None:
        columns.append((table.time_column, drivers.time))
    spans = []
    for driver, values in columns:
        history = values[table.history_indexes]
        if driver.kind in ("year", "date") and np.isfinite(history).any():
            bounds = float(np.nanmin(history)), float(np.nanmax(history))
            first, last = (
                serial_to_date(bound).year if driver.kind == "date" else int(bound) for bound in bounds
            )
            spans.append((last - first, driver.name, first, last))
    if spans and max(spans)[0] >= MIN_YEAR_SPAN:
        span, name, first, last = max(spans)
        yield Finding(
            "Base year",
            True,
            f"{name} runs from {first} to {last}, and the header {table.cost_name} states no base year. "
            "Costs in each year's own money make the estimate too low: convert them to one base year first. "
            "If they are converted already, add the year to the header, such as FY2025.",
            span,
        )
