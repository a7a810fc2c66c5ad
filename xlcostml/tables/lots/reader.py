"""Read cells into a `LotTable`, whose drivers are each lot's first unit, last unit and any rate."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from xlcostml.errors import CellError, InputError
from xlcostml.tables.detection.header_keywords import is_cost_header
from xlcostml.tables.detection.headers import Header, find_column
from xlcostml.tables.detection.roles import assign_column_roles
from xlcostml.tables.detection.statistics import is_counter
from xlcostml.tables.lots.headers import LotRole, classify_lot_header, infer_cost_basis
from xlcostml.tables.lots.layout import LAYOUT_HINT, LotLayout, LotUnits, find_lot_layout, read_lot_units
from xlcostml.tables.lots.units import format_units, require_valid_history
from xlcostml.tables.names import format_quoted
from xlcostml.tables.reader import TableReader, read_column_names
from xlcostml.tables.region import TableRegion, read_region
from xlcostml.tables.table import Cases, Driver, DriverMatrix, Exclusion, ReadOptions, Table
from xlcostml.tables.types import Rows

FIRST_UNIT_NAME, LAST_UNIT_NAME = "First unit", "Last unit"
UNUSED_COLUMN_REASON = "a learning curve does not use it"
# Beyond this ratio of lot sizes, a cost that is far from the others does not suggest another unit.
MAX_COMPARABLE_SIZE_RATIO = 10


@dataclass(frozen=True)
class LotOptions:
    """`basis` is the user's cost basis, or None. `reads_rate` makes any rate column a driver."""

    basis: str | None = None
    reads_rate: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class LotTable(Table):
    """A table of lots. `basis` is None if neither the options nor the cost's header give it."""

    basis: str | None
    # The header of each column from which the units were read.
    source_headers: dict[LotRole, str]


def read_lots(
    cells: Rows,
    options: ReadOptions,
    lot_options: LotOptions,
    read_costs: Callable[[ReadOptions], Table] | None = None,
) -> LotTable:
    """Read the lots in `cells`. Rows without a cost are the cases, and their units count.

    `read_costs` replaces the reading of the costs and row metadata. It receives options that select no
    driver, and may leave rows out: their units count too.
    """
    region = read_region(cells, options.cost)
    headerless_note = "" if region.header_row_indexes else region.describe_location()
    if headerless_note:
        region = _name_headerless_columns(region)
    layout = find_lot_layout(region, options, lot_options.reads_rate)
    options = replace(
        options,
        cost=options.cost or _select_cost_column(region, lot_options.basis),
        drivers=tuple(
            region.headers[index].name
            for index in layout.uses.values()
            if options.weights is None or index != find_column(options.weights, region.headers)
        ),
        categories=(),
        text=None,
    )
    region, roles = assign_column_roles(region, options)
    cost_header = region.headers[roles.cost_index or 0]
    inferred_basis = infer_cost_basis(cost_header.full_label)
    units = read_lot_units(region, layout)
    options = replace(options, cost=cost_header.name, drivers=())
    if read_costs is None:
        table = TableReader(region, replace(roles, driver_indexes=[]), options).read()
        if headerless_note:
            table = replace(table, notes=(headerless_note, *table.notes[1:]))
    else:
        table = read_costs(options)
    return _attach_units(table, region, layout, units, lot_options.basis or inferred_basis)


def pair_with_lots(table: Table, cells: Rows, options: ReadOptions, lot_options: LotOptions) -> Table:
    """Return `table`, which `options` read from `cells`, with its `lots` and those of its rows set."""
    try:
        # A table whose costs were converted has another name for them.
        cost_name = table.cost_name if table.cost_name in read_column_names(cells) else options.cost
        lots = read_lots(cells, replace(options, cost=cost_name, drivers=None), lot_options, lambda _: table)
    except CellError as error:
        return replace(table, lots=error.copy())
    return replace(table, rows=replace(table.rows, lots=lots.rows), lots=lots)


def has_lot_headers(table: Table) -> bool:
    """Return whether the headers of `table` describe the lots or units of one program.

    A table of programs often has a quantity or a serial number, so a unit number must be a driver, and a
    quantity beside other drivers needs a lot number, or else one row a year and no program names.
    """
    columns = list(zip(table.columns, table.rows.drivers.values.T, strict=True))
    numbers = {
        classify_lot_header(driver.name): values for driver, values in columns if driver.kind == "number"
    }
    other_names = [driver.name for driver in table.columns if driver.kind == "category"]
    other_names += [
        table.name_column_header,
        *(item.name for item in table.exclusions if item.axis == "column"),
    ]
    roles = {*numbers, *map(classify_lot_header, other_names)}
    has_quantity = LotRole.QUANTITY in roles or LotRole.ITEMS in numbers
    if numbers.keys() & {LotRole.FIRST, LotRole.LAST}:
        return has_quantity or roles >= {LotRole.FIRST, LotRole.LAST}
    if LotRole.UNIT in numbers or (LotRole.LOT in roles and has_quantity):
        return True
    if table.name_column_header and classify_lot_header(table.name_column_header) is not LotRole.YEAR:
        return False
    if len(columns) == 1:
        return LotRole.QUANTITY in numbers or (
            LotRole.ITEMS in numbers and is_counter(numbers[LotRole.ITEMS])
        )
    years = (values for driver, values in columns if driver.kind == "year")
    return has_quantity and any(len(set(values)) == len(values) > np.ptp(values) / 2 for values in years)


def _name_headerless_columns(region: TableRegion) -> TableRegion:
    """Name three columns without headers, if exactly one adjacent pair can be the first and last units."""
    candidates = []
    for start in (0, 1) if len(region.columns) == 3 else ():
        lots = np.column_stack([column.values for column in region.columns[start : start + 2]])
        try:
            require_valid_history(lots, str)
        except CellError:
            continue
        candidates.append(["Cost"] * start + [FIRST_UNIT_NAME, LAST_UNIT_NAME] + ["Cost"] * (1 - start))
    if len(candidates) != 1:
        raise InputError(f"The data has no header row, so its unit numbers are unknown. {LAYOUT_HINT}")
    # A header row index keeps these names from being replaced by the default ones.
    headers = [Header(name, name) for name in candidates[0]]
    return replace(region, headers=headers, header_row_indexes=region.source_row_indexes[:1].tolist())


def _select_cost_column(region: TableRegion, basis: str | None) -> str | None:
    """Return the header of the only cost column on `basis`, or None to let detection choose."""
    names = []
    for header in region.headers if basis else ():
        try:
            if is_cost_header(header.label_with_unit) and infer_cost_basis(header.full_label) == basis:
                names.append(header.name)
        except CellError:
            continue
    return names[0] if len(names) == 1 else None


def _attach_units(
    table: Table, region: TableRegion, layout: LotLayout, units: LotUnits, basis: str | None
) -> LotTable:
    """Return `table`, which was read from `region`, with `units` as its drivers."""
    assert table.source_row_indexes is not None
    region_rows = np.searchsorted(region.source_row_indexes, table.source_row_indexes)
    values = units.values[region_rows]
    source_headers = {role: region.headers[index].name for role, index in layout.uses.items()}
    errors = {row: error for row, error in table.rows.errors.items() if row not in table.rows.driver_errors}
    unit_errors = {
        row: units.errors[key] for row, key in enumerate(region_rows.tolist()) if key in units.errors
    }
    if invalid_rows := unit_errors.keys() & set(table.history_indexes.tolist()):
        raise unit_errors[min(invalid_rows)]
    history = values[table.history_indexes]
    require_valid_history(
        history, lambda index: region.format_location(region_rows[table.history_indexes[index]]).capitalize()
    )
    names, name_header = table.rows.names, table.name_column_header
    if not name_header or name_header in source_headers.values():
        name_header = ""
        names = tuple(
            name if row in unit_errors else format_units(*lot[:2]).capitalize()
            for row, (name, lot) in enumerate(zip(names, values.tolist(), strict=True))
        )
    values[list(unit_errors)] = history[0]
    has_both_columns = LotRole.FIRST in source_headers and LotRole.LAST in source_headers
    driver_names = (
        list(source_headers.values())[:2] if has_both_columns else [FIRST_UNIT_NAME, LAST_UNIT_NAME]
    )
    driver_names += [source_headers[LotRole.RATE]] if LotRole.RATE in source_headers else []
    source = table.rows.drivers
    drivers = DriverMatrix(
        tuple(Driver(name, shift=0.0) for name in driver_names),
        values,
        time=source.time,
        weights=source.weights,
    )
    unused_names = [
        *(driver.name for driver in table.columns),
        *(item.name for item in table.exclusions if item.axis == "column"),
    ]
    sizes = history[:, 1] - history[:, 0] + 1
    unit_caution = table.cost_unit_caution if sizes.max() <= MAX_COMPARABLE_SIZE_RATIO * sizes.min() else ""
    changes: dict[str, Any] = {
        "rows": Cases(names, drivers, dict(sorted((errors | unit_errors).items()))),
        "exclusions": (
            *(item for item in table.exclusions if item.axis == "row"),
            *(
                Exclusion("column", name, UNUSED_COLUMN_REASON)
                for name in unused_names
                if name not in source_headers.values()
            ),
        ),
        "notes": (*table.notes, units.note, *_describe_basis(table.cost_name, basis)),
        "cautions": tuple(text for text in table.cautions if text != table.cost_unit_caution or unit_caution),
        "cost_unit_caution": unit_caution,
        "name_column_header": name_header,
        "text_name": "",
        "driver_count_after_text": 0,
        "imputes_missing": False,
        "imputed_cells": (),
        "has_reordered_drivers": False,
    }
    inherited = {field.name: getattr(table, field.name) for field in fields(Table)}
    return LotTable(**inherited | changes, basis=basis, source_headers=source_headers)


def _describe_basis(cost_name: str, basis: str | None) -> list[str]:
    return [f"{format_quoted(cost_name)} is each lot's {basis} cost, and so are the estimates."] * bool(basis)
