"""Conversion of a table's costs to the constant money of one base year, before a command fits them."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from xlcostml.costing.inflation import MoneyBasis, PriceIndex
from xlcostml.costing.years import parse_period, parse_year
from xlcostml.errors import CellError, InputError
from xlcostml.fitting.options import Options, parse_options
from xlcostml.fitting.price_indexes import INFLATION_OPTIONS, load_price_index
from xlcostml.models.registry import Method
from xlcostml.tables.detection.headers import find_matching_columns
from xlcostml.tables.detection.roles import assign_column_roles
from xlcostml.tables.names import find_name_index, format_quoted
from xlcostml.tables.region import read_region
from xlcostml.tables.table import Exclusion, Table
from xlcostml.tables.types import Cell, Rows, Value
from xlcostml.workbooks.read_policy import build_command_read_options, read_command_table
from xlcostml.workbooks.reading.formatting import NO_FORMATTING, SheetFormatting

INDEX_OPTIONS = {name: option for name, option in INFLATION_OPTIONS.items() if name != "to"}
_THEN_YEAR_PATTERN = re.compile(r"(?<![a-z])(?:ty|ry|then.?year|real.?year|nominal)(?![a-z])", re.IGNORECASE)
_BASE_YEAR_PATTERN = re.compile(
    r"(?<![a-z\d])(?:[fbc]y ?'?(?:\d{4}|\d\d)|(?:19|20)\d\d)(?!\d)", re.IGNORECASE
)


@dataclass(frozen=True)
class NormalizationRequest:
    """`year` is the header of the column with each cost's year, or one year for all.

    `index` is as in CML_INFLATE, and `options` are parsed INDEX_OPTIONS.
    """

    year: str
    base_year: int
    index: Value
    options: Options = field(default_factory=dict)


class NormalizedRow(NamedTuple):
    """A past program: `cost` is `original_cost`, in money of `year`, times `factor`."""

    name: str
    year: int
    original_cost: float
    factor: float
    cost: float


@dataclass(frozen=True)
class NormalizationRecord:
    """What a report prints about a conversion. `year_name` is "" if one year applies to all `rows`."""

    base_year: int
    index_name: str
    basis: MoneyBasis
    year_name: str
    original_cost_name: str
    # The years in use whose index value is a forecast, or an extension past the last year.
    projected_years: tuple[int, ...]
    rows: tuple[NormalizedRow, ...]

    def describe(self) -> str:
        """Return sentences that state the base year, the source years, the index and its projections."""
        years = f"the year in {format_quoted(self.year_name)}" if self.year_name else self.rows[0].year
        text = (
            f"Costs are in constant {self.base_year} money, converted from {self.basis} money of {years} "
            f"with the index {self.index_name}."
        )
        projected = ", ".join(map(str, self.projected_years))
        return f"{text} The index is projected for {projected}." if projected else text


def parse_normalization(
    year: str, base_year: Cell, index: Value, options: Value = None
) -> NormalizationRequest:
    """Return the request for the user's inputs. `options` is unparsed, such as "from=then-year"."""
    return NormalizationRequest(
        year.strip(), parse_year(base_year, "The base year"), index, parse_options(options, INDEX_OPTIONS)
    )


def read_normalized_table(
    cells: Rows,
    options: Options,
    formatting: SheetFormatting = NO_FORMATTING,
    request: NormalizationRequest | None = None,
    method: Method | None = None,
) -> tuple[Table, NormalizationRecord | None]:
    """Read `cells` as `read_command_table` does, and convert the costs if there is a `request`.

    The conversion follows the reading, since totals and columns computed from the cost are recognized only
    at the original prices.
    """
    read_table = partial(read_command_table, cells, formatting=formatting, method=method)
    table = read_table(options)
    if request is None:
        return table, None
    year_name, year_cells = _read_year_column(cells, options | {"cost": table.cost_name}, request.year)
    _check_cost_header(table.cost_name, year_name, request.year)
    if "drivers" not in options and any(driver.name == year_name for driver in table.columns):
        drivers = tuple(driver.name for driver in table.columns if driver.name != year_name)
        table = _merge_exclusions(table, read_table(options | {"drivers": drivers}), year_name)
    record = _convert_costs(table, year_name, year_cells, request)
    return _apply_record(table, record), record


def find_base_year(cost_name: str) -> int | None:
    """Return the base year that the header `cost_name` states, as "Cost (FY20 $M)" does, or None."""
    match = _BASE_YEAR_PATTERN.search(cost_name)
    period = parse_period(re.sub("(?i)^by", "FY", match[0])) if match else None
    return period.year if period else None


def _apply_record(table: Table, record: NormalizationRecord) -> Table:
    return replace(
        table,
        cost=np.array([row.cost for row in record.rows]),
        cost_name=_format_cost_name(table.cost_name, record.base_year),
        notes=(*table.notes, record.describe()),
    )


def _read_year_column(cells: Rows, options: Options, year: str) -> tuple[str, dict[int, Cell]]:
    """Return the header that `year` names and its cells by source index, or blanks if `year` is a year."""
    read_options = build_command_read_options(options)
    region, _ = assign_column_roles(read_region(cells, read_options.cost), read_options)
    matches = find_matching_columns(year, region.headers)
    if not matches and parse_period(year):
        return "", {}
    names = [header.name for header in region.headers]
    index = matches[0] if len(matches) == 1 else find_name_index(year, names, "column")
    return names[index], dict(
        zip(region.source_row_indexes.tolist(), region.columns[index].cells, strict=True)
    )


def _check_cost_header(cost_name: str, year_name: str, year: str) -> None:
    """Raise InputError if `cost_name` states a base year other than `year`, which would inflate twice."""
    if year_name == cost_name:
        raise InputError(f"{format_quoted(year_name)} is the cost. Name the column with each cost's year.")
    stated_year = find_base_year(cost_name)
    if stated_year and (year_name or stated_year != parse_year(year, "year")):
        raise InputError(
            f"The header {format_quoted(cost_name)} says that the costs are in {stated_year} money already. "
            f"Give {stated_year} as their year, or correct the header."
        )


def _merge_exclusions(table: Table, narrowed: Table, year_name: str) -> Table:
    """Return `narrowed`, which is `table` without the driver `year_name`, with the reasons of both."""
    exclusions = (
        *(item for item in narrowed.exclusions if item.axis == "row"),
        *(item for item in table.exclusions if item.axis == "column"),
        Exclusion("column", year_name, "it is the year of the money; name it with drivers= to use it"),
    )
    return replace(narrowed, exclusions=exclusions, cautions=table.cautions)


def _convert_costs(
    table: Table, year_name: str, year_cells: dict[int, Cell], request: NormalizationRequest
) -> NormalizationRecord:
    options = {"from": "then-year"} if _THEN_YEAR_PATTERN.search(table.cost_name) else {}
    options |= request.options
    price_index = load_price_index(request.index, options)
    if price_index.weighted_levels and "from" not in options:
        raise InputError(
            "The index has a weighted column, which applies to then-year costs only. Say which these are: "
            "from=then-year or from=constant."
        )
    basis: MoneyBasis = request.options.get(
        "from", "then-year" if year_name or options.get("from") else "constant"
    )
    base_level = price_index.compute_level(request.base_year)
    assert table.source_row_indexes is not None
    source_indexes = table.source_row_indexes[table.history_indexes].tolist()
    rows = []
    for name, source_index, cost in zip(
        table.get_history().names, source_indexes, table.cost.tolist(), strict=True
    ):
        try:
            year = parse_year(
                year_cells[source_index] if year_name else request.year, format_quoted(year_name or "year")
            )
            factor = base_level / price_index.compute_level(year, basis)
        except CellError as error:
            raise InputError(f"For {format_quoted(name)}: {error.reason}") from None
        rows.append(NormalizedRow(name, year, cost, factor, cost * factor))
    projected_years = _list_projected_years(price_index, {request.base_year, *(row.year for row in rows)})
    return NormalizationRecord(
        request.base_year,
        _describe_index(price_index, basis),
        basis,
        year_name,
        table.cost_name,
        projected_years,
        tuple(rows),
    )


def _describe_index(price_index: PriceIndex, basis: MoneyBasis) -> str:
    details = []
    if basis == "then-year" and price_index.outlay_shares:
        details.append(
            f"weighted by the outlays {' '.join(f'{share:.4g}' for share in price_index.outlay_shares)}"
        )
    elif basis == "then-year" and price_index.weighted_levels:
        details.append("with its weighted column")
    if price_index.extension_rate is not None and not price_index.is_constant_rate:
        details.append(f"extended at {100 * price_index.extension_rate:.6g}% a year")
    return ", ".join([price_index.name, *details])


def _list_projected_years(price_index: PriceIndex, years: set[int]) -> tuple[int, ...]:
    if price_index.is_constant_rate:
        return ()
    last_year = max([*price_index.raw_levels, *price_index.weighted_levels])
    first_projected_year = price_index.first_projected_year or last_year + 1
    return tuple(sorted(year for year in years if year >= first_projected_year))


def _format_cost_name(cost_name: str, base_year: int) -> str:
    """Return `cost_name` with `base_year` in place of the price basis that it states."""
    name = _BASE_YEAR_PATTERN.sub("", _THEN_YEAR_PATTERN.sub("", cost_name))
    name = re.sub(r"\(\)|\[\]", "", re.sub(r"(?<=[(\[])[\s,]+|[\s,]+(?=[)\]])", "", name))
    return f"{' '.join(name.split()).strip(' ,_') or 'Cost'} BY{base_year}"
