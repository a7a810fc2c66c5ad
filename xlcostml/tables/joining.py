"""Join separate `known_y` and `known_x` ranges, as LINEST takes them, into one table."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import zip_longest

from xlcostml.errors import CellError, InputError
from xlcostml.tables.detection.cost_column import detect_cost_column
from xlcostml.tables.detection.header_keywords import COST_MARK, DRIVER_MARK
from xlcostml.tables.detection.headers import is_units_row
from xlcostml.tables.detection.identifiers import is_id_column
from xlcostml.tables.detection.roles import MANY_LEVELS_REASON, assign_column_roles
from xlcostml.tables.detection.statistics import is_counter
from xlcostml.tables.driver_columns import LEAK_REASON
from xlcostml.tables.grid import is_blank_row
from xlcostml.tables.limits import require_row_limit, require_size_limit
from xlcostml.tables.parsing.cells import BLANK, NUMBER, TEXT_NUMBER, WORD, parse_cell
from xlcostml.tables.reader import TableReader
from xlcostml.tables.region import TableRegion, read_region
from xlcostml.tables.table import ReadOptions
from xlcostml.tables.types import Cell, Rows


def join_ranges(known_y: Rows, known_x: Sequence[Rows]) -> list[list[Cell]]:
    """Join `known_y` and each of `known_x` side by side, so that `known_y` is read as the cost."""
    ranges = [known_y, *known_x]
    if not all(any(map(len, cell_range)) for cell_range in ranges):
        raise InputError("known_y or a known_x is empty. Select the cells of past programs.")
    if len(known_y) == 1 and len(known_y[0]) > 1:
        ranges = [
            list(zip_longest(*cell_range)) if len(cell_range[0]) == len(known_y[0]) else cell_range
            for cell_range in ranges
        ]
        ranges[0] = [[cell] for cell in known_y[0]]
    elif max(map(len, known_y)) > 1:
        raise InputError("known_y must be one column or one row: the cost. Give other columns as known_x.")
    ranges = _align_heights(ranges)
    widths = [max(map(len, cell_range)) for cell_range in ranges]
    require_size_limit(len(ranges[0]), sum(widths))
    rows = [
        [
            cell
            for row, width in zip(row_segments, widths, strict=True)
            for cell in (*row, *[None] * (width - len(row)))
        ]
        for row_segments in zip(*ranges, strict=True)
    ]
    region = _mark_first_column_as_cost(rows)
    single_indexes = {sum(widths[:k]) for k, width in enumerate(widths) if width == 1}
    _mark_excluded_drivers(rows, region, single_indexes)
    return rows


def _mark_excluded_drivers(rows: list[list[Cell]], region: TableRegion, single_indexes: set[int]) -> None:
    """Mark each header that detection would exclude as a leak, for its many levels, or as a counter.

    A counter is marked only at `single_indexes`, the columns that are a known_x of their own.
    """
    if not region.header_row_indexes or len(region.columns) < 3:
        return
    options = ReadOptions(missing="drop", drop_cost_copies=True)
    try:
        reader = TableReader(*assign_column_roles(region, options), options)
        with suppress(CellError):
            reader.read()
    except CellError:
        return
    for index, (column, header) in enumerate(zip(region.columns[1:], region.headers[1:], strict=True), 1):
        reason = reader.excluded_columns.get(index, "")
        is_single_counter = column.source_index in single_indexes and is_counter(column.values)
        if (
            LEAK_REASON in reason
            or MANY_LEVELS_REASON in reason
            or (is_single_counter and is_id_column(column, header))
        ):
            rows[_find_label_row(rows, region)][column.source_index] = f"{header.label} {DRIVER_MARK}".strip()


def _find_label_row(rows: list[list[Cell]], region: TableRegion) -> int:
    *above, last = region.header_row_indexes
    return above[-1] if above and is_units_row([parse_cell(cell)[1] for cell in rows[last]]) else last


def _align_heights(ranges: list[Rows]) -> list[Rows]:
    height = max(map(len, ranges))
    if height > 1000:
        # Whole columns: stop at the last row that any of them uses.
        while height > 1 and all(
            len(cell_range) < height or is_blank_row(cell_range[height - 1]) for cell_range in ranges
        ):
            height -= 1
        ranges = [cell_range[:height] for cell_range in ranges]
        require_row_limit(height)
    first_row_kinds = [_classify_first_row(cell_range) for cell_range in ranges]
    full_height_kinds = {
        kind for kind, cell_range in zip(first_row_kinds, ranges, strict=True) if len(cell_range) == height
    }
    short_indexes = [i for i, cell_range in enumerate(ranges) if len(cell_range) < height]
    if not short_indexes and {"header", "number"} <= full_height_kinds:
        raise InputError(
            "Some of the ranges start with a header and others with a number, so their rows do not line up. "
            "Include the header row in all of them, or in none."
        )
    if short_indexes and (
        "header" not in full_height_kinds
        or "number" in full_height_kinds
        or any(len(ranges[i]) < height - 1 or first_row_kinds[i] == "header" for i in short_indexes)
    ):
        mismatch_index = next(i for i, cell_range in enumerate(ranges) if len(cell_range) != len(ranges[0]))
        raise InputError(
            f"known_y has {len(ranges[0]):,} rows, "
            f"but known_x number {mismatch_index} has {len(ranges[mismatch_index]):,}. "
            "Select the same rows in each."
        )
    # A range that lacks only its header gets one.
    column_index = 0
    for i, cell_range in enumerate(ranges):
        width = max(map(len, cell_range))
        if i in short_indexes:
            ranges[i] = [_generate_headers(column_index, width), *cell_range]
        column_index += width
    return ranges


def _generate_headers(first_index: int, count: int) -> list[Cell]:
    return [f"x{index}" if index else "Cost" for index in range(first_index, first_index + count)]


def _classify_first_row(cell_range: Rows) -> str:
    """Return "header" for text above numbers, "number" for a data row, and "" if it is unclear."""
    first_row, *below = ([parse_cell(cell) for cell in row] for row in cell_range[:6])
    numeric_columns = {
        j for row in below for j, (kind, _, _) in enumerate(row) if kind in (NUMBER, TEXT_NUMBER)
    }
    if any(kind == WORD and j in numeric_columns for j, (kind, _, _) in enumerate(first_row)):
        return "header"
    return (
        "number" if any(kind == NUMBER and not 1900 <= value <= 2100 for kind, _, value in first_row) else ""
    )


def _mark_first_column_as_cost(rows: list[list[Cell]]) -> TableRegion:
    region = read_region(rows)
    if not region.is_transposed and not _is_first_column_cost(region):
        if region.header_row_indexes:
            name = region.headers[0].label if region.columns[0].source_index == 0 else ""
            rows[_find_label_row(rows, region)][0] = f"{name or 'Cost'} {COST_MARK}"
        else:
            rows.insert(0, [f"Cost {COST_MARK}", *_generate_headers(1, len(rows[0]) - 1)])
        region = read_region(rows)
    if (
        region.is_transposed
        or not _is_first_column_cost(region)
        or region.columns[0].count_kinds(BLANK) == len(region.source_row_indexes)
    ):
        raise InputError("known_y has no costs. Select the costs of past programs.")
    return region


def _is_first_column_cost(region: TableRegion) -> bool:
    try:
        return (
            region.columns[0].source_index == 0
            and detect_cost_column(region, range(len(region.columns))) == 0
        )
    except CellError:
        return False
