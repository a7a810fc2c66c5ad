"""Read a table as its sheet displays it: without hidden cells, and in the units of its number formats."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from xlcostml.errors import CellError, InputError
from xlcostml.tables.detection.roles import ColumnRoles, assign_column_roles
from xlcostml.tables.grid import format_column_letters, read_column
from xlcostml.tables.names import format_quoted
from xlcostml.tables.parsing.cells import NUMBER, format_cell_text
from xlcostml.tables.reader import TableReader
from xlcostml.tables.region import TableRegion, read_region
from xlcostml.tables.table import Exclusion, ReadOptions, Table
from xlcostml.tables.types import BoolArray, Rows
from xlcostml.workbooks.reading.formatting import DURATION, SheetFormatting, parse_format_unit

HOURS_PER_DAY = 24
HIDDEN_REASON = "it is hidden"


@dataclass(frozen=True)
class DisplayedTable:
    """A `table`, and how it differs from the one that a formula reads from the same cells."""

    table: Table
    hidden_row_count: int
    hidden_column_count: int
    # The headers of the columns that were converted from days to hours.
    duration_names: tuple[str, ...]


def read_displayed_table(cells: Rows, options: ReadOptions, formatting: SheetFormatting) -> DisplayedTable:
    """Read the table in `cells` with `options`. Column roles are assigned before `formatting` hides any."""
    region, roles = assign_column_roles(read_region(cells, options.cost), options)
    region = _redact_hidden_labels(region, formatting)
    if region.is_transposed:
        formatting = formatting.transpose()
    region, hidden_row_count = _drop_hidden_rows(region, formatting.hidden_rows)
    hidden_columns = _exclude_hidden_columns(region, roles, formatting.hidden_columns)
    excluded_columns = hidden_columns | (
        _find_leaks(region, roles, options, hidden_columns) if hidden_columns else {}
    )
    region = _clear_columns(region, excluded_columns)
    if hidden_row_count:
        # SUBTOTAL sums only the visible rows.
        region = region.drop_totals(roles.cost_index)
    unit_masks = _find_unit_masks(region, formatting)
    table = TableReader(_convert_durations(region, unit_masks), roles, options).read()
    used_indexes = _get_role_indexes(roles) | {
        index
        for index, header in enumerate(region.headers)
        if any(driver.name == header.name for driver in table.columns)
    }
    used_masks = {index: masks for index, masks in sorted(unit_masks.items()) if index in used_indexes}
    for index, masks in used_masks.items():
        _require_one_unit(region, index, masks)
    duration_names = tuple(region.headers[j].name for j, masks in used_masks.items() if DURATION in masks)
    visible_exclusions = (
        item for item in table.exclusions if item.axis == "row" or item.name not in excluded_columns
    )
    table = replace(
        table,
        exclusions=(*excluded_columns.values(), *visible_exclusions),
        notes=(
            *table.notes,
            *(f"The durations in {format_quoted(name)} were read as hours." for name in duration_names),
        ),
    )
    return DisplayedTable(table, hidden_row_count, len(hidden_columns), duration_names)


def _redact_hidden_labels(region: TableRegion, formatting: SheetFormatting) -> TableRegion:
    """Rename the excluded rows of `region`, such as subtotals, whose label is in no visible cell."""
    if not region.exclusions or not (formatting.hidden_rows or formatting.hidden_columns):
        return region
    visible_labels = {
        format_cell_text(cell)[:60]
        for row_index, row in enumerate(region.source)
        if row_index not in formatting.hidden_rows
        for column_index, cell in enumerate(row)
        if isinstance(cell, str) and column_index not in formatting.hidden_columns
    }
    exclusions = [
        item if item.name in visible_labels else replace(item, name="(no visible label)")
        for item in region.exclusions
    ]
    return replace(region, exclusions=exclusions)


def _drop_hidden_rows(region: TableRegion, hidden_indexes: frozenset[int]) -> tuple[TableRegion, int]:
    is_hidden = np.isin(region.source_row_indexes, list(hidden_indexes))
    if not is_hidden.any():
        return region, 0
    if is_hidden.all():
        raise InputError("Every program in the table is hidden. Unhide them, or clear the filter.")
    exclusions = {
        row: Exclusion("row", region.format_location(row), HIDDEN_REASON)
        for row in np.flatnonzero(is_hidden).tolist()
    }
    return region.drop_rows(exclusions), len(exclusions)


def _get_role_indexes(roles: ColumnRoles) -> set[int]:
    time_indexes = () if roles.time_index is None else (roles.time_index,)
    return {*roles.reserved_indexes, *roles.named_indexes, *time_indexes}


def _exclude_hidden_columns(
    region: TableRegion, roles: ColumnRoles, hidden_indexes: frozenset[int]
) -> dict[str, Exclusion]:
    """Return, by header, the exclusions of the hidden columns that have no role."""
    exclusions, role_indexes = {}, _get_role_indexes(roles)
    for index, column in enumerate(region.columns):
        if column.source_index not in hidden_indexes:
            continue
        name = region.headers[index].name
        if index == roles.cost_index:
            raise InputError(
                f"The cost, {format_quoted(name)}, is hidden. Unhide it, or name another column with cost=."
            )
        if index not in role_indexes:
            location = (
                f"row {column.source_index + 1}"
                if region.is_transposed
                else f"column {format_column_letters(column.source_index)}"
            )
            exclusions[name] = Exclusion("column", location, HIDDEN_REASON)
    return exclusions


def _find_leaks(
    region: TableRegion, roles: ColumnRoles, options: ReadOptions, hidden_names: Collection[str]
) -> dict[str, Exclusion]:
    """Return, by header, the visible columns that give the cost together with one of `hidden_names`."""
    try:
        table = TableReader(region, roles, options).read()
    except CellError:
        # The error may be in a hidden column. Any other is raised again when the visible columns are read.
        return {}
    cost_name = format_quoted(table.cost_name)
    return {
        item.name: replace(item, reason=f"it is computed from {cost_name} and a hidden column")
        for item in table.exclusions
        if item.axis == "column"
        and item.name not in hidden_names
        and cost_name in item.reason
        and any(format_quoted(name) in item.reason for name in hidden_names)
    }


def _clear_columns(region: TableRegion, names: Collection[str]) -> TableRegion:
    """Blank the columns headed `names`, which keeps the indexes of the other columns valid."""
    columns = [
        read_column(column.source_index, [None] * len(column.kinds)) if header.name in names else column
        for column, header in zip(region.columns, region.headers, strict=True)
    ]
    return replace(region, columns=columns) if names else region


def _find_unit_masks(region: TableRegion, formatting: SheetFormatting) -> dict[int, dict[str, BoolArray]]:
    """Return, by column index and unit, the mask of the numbers whose format displays that unit."""
    unit_masks: dict[int, dict[str, BoolArray]] = {}
    unit_ranges = [
        (bounds, unit) for bounds, code in formatting.number_formats if (unit := parse_format_unit(code))
    ]
    for index, column in enumerate(region.columns if unit_ranges else ()):
        masks: dict[str, BoolArray] = {}
        for bounds, unit in unit_ranges:
            if bounds.left <= column.source_index < bounds.right:
                start, stop = region.source_row_indexes.searchsorted((bounds.top, bounds.bottom))
                if unit not in masks:
                    masks[unit] = np.zeros(len(column.kinds), np.bool_)
                masks[unit][start:stop] = True
        is_number = np.frombuffer(column.kinds, np.uint8) == NUMBER
        if masks := {unit: mask & is_number for unit, mask in masks.items() if (mask & is_number).any()}:
            unit_masks[index] = masks
    return unit_masks


def _convert_durations(region: TableRegion, unit_masks: dict[int, dict[str, BoolArray]]) -> TableRegion:
    """Convert the durations of `region` to hours. A sheet stores them in days."""
    columns = list(region.columns)
    for index, masks in unit_masks.items():
        if DURATION in masks:
            days = columns[index].values
            # Rounding to the microsecond makes 86:00 exactly 86.
            hours = np.round(days * HOURS_PER_DAY * 3600, 6) / 3600
            columns[index] = replace(columns[index], values=np.where(masks[DURATION], hours, days))
    return replace(region, columns=columns) if unit_masks else region


def _require_one_unit(region: TableRegion, column_index: int, masks: dict[str, BoolArray]) -> None:
    """Raise InputError if `masks` has two units, or durations beside numbers that may be days or hours."""
    column = region.columns[column_index]
    if DURATION in masks and len(masks) == 1:
        is_number = np.frombuffer(column.kinds, np.uint8) == NUMBER
        masks = masks | {"plain number": is_number & ~masks[DURATION] & (column.values != 0)}
    first_rows = sorted((int(mask.argmax()), unit) for unit, mask in masks.items() if mask.any())
    if len(first_rows) > 1:
        first, second = (
            f"{format_quoted(unit)} in {region.format_location(row)}" for row, unit in first_rows[:2]
        )
        raise InputError(
            f"{format_quoted(region.headers[column_index].name)} mixes units: its number formats show "
            f"{first} and {second}. Put the column in one unit."
        )
