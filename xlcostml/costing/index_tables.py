"""Read a price index from cells, laid out as agencies publish it."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise, zip_longest
from pathlib import Path

from xlcostml.costing.index_series import TRANSITION_QUARTER, IndexSeries, compute_levels
from xlcostml.costing.inflation import PriceIndex
from xlcostml.costing.years import Period, is_transition_quarter, parse_period, parse_split_year
from xlcostml.errors import CellError, InputError
from xlcostml.tables.limits import require_at_most
from xlcostml.tables.names import find_name_index, format_quoted, format_quoted_list
from xlcostml.tables.parsing.cells import format_cell_text
from xlcostml.tables.parsing.dates import parse_date_text
from xlcostml.tables.parsing.numbers import parse_number_text
from xlcostml.tables.types import Cell, Rows

MAX_INDEX_CELLS = 200_000
_PROJECTED_TEXT = re.compile(r"proj|estimate|forecast")


@cache
def load_cpi_u() -> PriceIndex:
    """Return the bundled annual averages of the US CPI-U (Bureau of Labor Statistics, series CUUR0000SA0)."""
    _, *rows = csv.reader(Path(__file__).with_name("cpi_u.csv").read_text(encoding="utf-8").splitlines())
    return PriceIndex(f"CPI-U (BLS, to {rows[-1][0]})", {int(year): float(level) for year, level in rows})


def read_index_table(rows: Rows, column: str | None = None, weighted_column: str | None = None) -> PriceIndex:
    """Return the index in `rows`. `column` and `weighted_column` are headers that select among several."""
    require_at_most(len(rows) * len(rows[0]), MAX_INDEX_CELLS, "cells in index", "Select only the index.")
    columns, period_index = _find_period_column(rows)
    periods = _parse_periods(columns[period_index])
    series = _merge_month_columns(
        [
            column_series
            for index, cells in enumerate(columns)
            if index != period_index and (column_series := _read_series(cells, periods, index))
        ]
    )
    raw, weighted = _select_series(series, column, weighted_column)
    weighted_levels = compute_levels(weighted) if weighted else {}
    header = (raw or weighted or series[0]).header
    return PriceIndex(
        format_quoted(header),
        compute_levels(raw) if raw else _infer_base_level(header, weighted_levels),
        weighted_levels,
        first_projected_year=_find_first_projected_year(columns, periods),
    )


def _find_period_column(rows: Rows) -> tuple[list[Sequence[Cell]], int]:
    """Return the columns of `rows`, transposed if the years run across, and the index of the years."""
    candidates: list[tuple[int, list[Sequence[Cell]], int]] = []
    for columns in (list[Sequence[Cell]](zip_longest(*rows)), list(rows)):
        for index, cells in enumerate(columns[:12]):
            years = [period.year for period in _parse_periods(cells).values()]
            step_count = sum(abs(later - earlier) <= 1 for earlier, later in pairwise(years))
            # Whole-number price levels can parse as dates, but not as dates that span years in small steps.
            candidates.append((step_count * (len(set(years)) > 1) + len(years), columns, index))
    score, columns, index = max(candidates, key=lambda candidate: candidate[0])
    if score < 2:
        raise InputError(
            "index has no column of years. Select the years together with their price levels or rates, "
            'or give one yearly rate or "CPI-U".'
        )
    return columns, index


def _parse_periods(cells: Sequence[Cell]) -> dict[int, Period]:
    """Return the period of each data row, by row index."""
    split_years = {
        index: Period(year) for index, cell in enumerate(cells) if (year := parse_split_year(cell))
    }
    # One label such as 2011-12 can be a month.
    if len(split_years) > 1 and 2 * len(split_years) > sum(parse_period(cell) is not None for cell in cells):
        return split_years
    return {
        index: period
        for index, cell in enumerate(cells)
        if (period := TRANSITION_QUARTER if is_transition_quarter(cell) else parse_period(cell))
    }


def _read_series(cells: Sequence[Cell], periods: dict[int, Period], column_index: int) -> IndexSeries | None:
    """Return the numbers in `cells` by period, or None if the column is mostly text or blank."""
    values, has_percent_signs = [], False
    for row_index, period in periods.items():
        cell = cells[row_index] if row_index < len(cells) else None
        number = _parse_index_number(cell) if isinstance(cell, str) else cell
        if isinstance(number, int | float) and not isinstance(number, bool) and number == number:
            values.append((period, float(number)))
            has_percent_signs |= isinstance(cell, str) and "%" in cell
        elif isinstance(cell, CellError) and cell.code != "#N/A":
            raise CellError(cell.code, f"index has {cell.code} for {period.year}. Correct that cell.")
    text_count = sum(isinstance(cells[i], str) and cells[i] != "" for i in periods if i < len(cells))
    if not values or 2 * len(values) < text_count:
        return None
    first_row_index = min(row for row, period in periods.items() if period == values[0][0])
    header_parts: list[str] = []
    # A header can span two rows, and a blank row can separate it from the data.
    for cell in reversed(cells[:first_row_index]):
        if isinstance(cell, str) and any(map(str.isalpha, cell.replace("%", "p"))) and cell.lower() != "n/a":
            header_parts.insert(0, format_cell_text(cell))
        elif header_parts:
            break
    header = " ".join(header_parts[-2:]) or f"Column {column_index + 1}"
    return IndexSeries(header, tuple(sorted(values, key=lambda item: item[0])), has_percent_signs)


def _parse_index_number(text: str) -> float | None:
    """Return the number in `text`. In an index, 1,025 has a decimal comma, as 1.025 has a decimal point."""
    number = parse_number_text(text)
    if number is None or number.unit not in ("", "%"):
        return None
    return number.get_value("," if "," in text else ".")


def _merge_month_columns(series: list[IndexSeries]) -> list[IndexSeries]:
    """Return one monthly series if `series` has a column for each month, and otherwise `series`."""
    values, month_count = [], 0
    for column in series:
        if parse_date_text(text := f"{column.header.split()[-1]} 2000") and (month := parse_period(text)):
            values += [(Period(period.year, month.month), value) for period, value in column.values]
            month_count += 1
    return [IndexSeries("Mean of the months", tuple(sorted(values)))] if month_count in (4, 12) else series


def _select_series(
    series: list[IndexSeries], column: str | None, weighted_column: str | None
) -> tuple[IndexSeries | None, IndexSeries | None]:
    """Return the raw and the weighted series. Levels take precedence over rates, which are rounded."""
    if not series:
        raise InputError("index has years but no numbers beside them. Include the price levels or rates.")

    def find_series(header: str) -> IndexSeries:
        return series[find_name_index(header, [candidate.header for candidate in series], "index column")]

    def choose_series(candidates: list[IndexSeries], option: str) -> IndexSeries | None:
        if len(candidates) > 1:
            headers = [candidate.header for candidate in candidates]
            raise InputError(
                f"index has several columns that could be meant: {format_quoted_list(headers, 'or')}. "
                f"Name one with an option such as {option}={headers[0]}."
            )
        return candidates[0] if candidates else None

    raw = find_series(column) if column else None
    levels = [candidate for candidate in series if not candidate.is_rate and candidate is not raw]
    if weighted_column:
        weighted: IndexSeries | None = find_series(weighted_column)
    elif not raw and len(levels) == 2 and all(re.fullmatch(r"Column \d+", s.header) for s in levels):
        weighted = levels[1]
    else:
        weighted = choose_series([candidate for candidate in levels if candidate.is_weighted], "weighted")
    if raw and raw.is_weighted and not weighted:
        return None, raw
    if not raw:
        rates = [candidate for candidate in series if candidate.is_rate]
        raw_levels = [s for s in levels if s is not weighted and not s.is_weighted]
        raw = choose_series(raw_levels or rates, "column")
    if raw and weighted and raw.is_rate:
        # Chained rates have an arbitrary base, so they cannot be compared with weighted levels.
        return _rebase_rates(raw, weighted), weighted
    return raw, weighted


def _rebase_rates(rates: IndexSeries, weighted: IndexSeries) -> IndexSeries | None:
    """Return `rates` as levels on the base year that the header of `weighted` names, or None."""
    levels = compute_levels(rates)
    for year, level in _infer_base_level(weighted.header, compute_levels(weighted)).items():
        if year in levels:
            values = tuple((Period(other), level * levels[other] / levels[year]) for other in levels)
            return replace(rates, header=f"{rates.header} index", values=values, has_percent_signs=False)
    return None


def _infer_base_level(header: str, weighted_levels: dict[int, float]) -> dict[int, float]:
    """Return the raw level of the base year in `header`, which is 1 or 100 by definition."""
    years = re.findall(r"(?<!\d)(?:19|20)\d\d(?!\d)", header)
    if len(years) != 1 or int(years[0]) not in weighted_levels:
        return {}
    return {int(years[0]): 100.0 if weighted_levels[int(years[0])] > 10 else 1.0}


def _find_first_projected_year(columns: list[Sequence[Cell]], periods: dict[int, Period]) -> int | None:
    years = [
        period.year
        for cells in columns
        for row_index, period in periods.items()
        if row_index < len(cells) and _PROJECTED_TEXT.search(str(cells[row_index]).lower())
    ]
    return min(years, default=None)
