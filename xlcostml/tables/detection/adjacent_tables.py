"""Separate the table from notes and other tables beyond a blank column."""

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.detection.header_keywords import is_cost_header
from xlcostml.tables.grid import Column, Grid, format_column_letters
from xlcostml.tables.parsing.cells import BLANK, WORD


def find_detached_columns(grid: Grid) -> frozenset[int]:
    """Return the column groups that have a very different height from the table, or their own rows."""
    groups: list[list[Column]] = []
    for column in grid.columns:
        if not groups or column.source_index > groups[-1][-1].source_index + 1:
            groups.append([])
        groups[-1].append(column)
    if len(groups) == 1:
        return frozenset()
    heights = [
        len(grid.source_row_indexes) - min(column.count_kinds(BLANK) for column in group) for group in groups
    ]
    cost_indexes = [
        k for k, group in enumerate(groups) if len(group) > 1 and heights[k] > 4 and _has_cost_header(group)
    ]
    table_height = max([heights[k] for k in cost_indexes] or heights)
    indexes = [k for k, height in enumerate(heights) if table_height / 2 < height < 2 * table_height]
    main = min(indexes, key=lambda k: (k not in cost_indexes, _has_even_steps(groups[k][0]), k))
    kept_indexes = [k for k in indexes if k == main or not _is_other_table(groups[k], groups[main])]
    detached = (column for k, group in enumerate(groups) if k not in kept_indexes for column in group)
    return frozenset(map(grid.columns.index, detached))


def _has_cost_header(group: list[Column]) -> bool:
    return any(is_cost_header(cell) for column in group for cell in column.non_numeric_cells[:10])


def _has_even_steps(column: Column) -> bool:
    """Return whether `column` is the key of a look-up table, such as consecutive years."""
    values = column.parse_numbers_leniently()
    steps = np.diff(values[~np.isnan(values)])
    return len(steps) > 3 and bool(steps[0]) and bool((steps == steps[0]).all())


def _has_names(column: Column) -> bool:
    return len(column.words) == column.count_kinds(WORD) > 5 and not column.is_mostly_numbers


def _is_other_table(group: list[Column], main: list[Column]) -> bool:
    """Return whether `group` is a look-up table beside `main`. Raise if it may be a second history."""
    if len(group) < 2 or sum(column.is_mostly_numbers for column in main) < 2:
        return False
    has_key = any(map(_has_names, main[:2])) or _has_even_steps(main[0])
    if not has_key and group[0].source_index < main[0].source_index and not _has_even_steps(group[0]):
        return False
    first_rows = [min(len(c.kinds) - len(c.kinds.lstrip(bytes([BLANK]))) for c in g) for g in (group, main)]
    end_rows = [max(len(c.kinds.rstrip(bytes([BLANK]))) for c in g) for g in (group, main)]
    is_offset = first_rows[0] > first_rows[1] + 2 or end_rows[0] > end_rows[1] + 1
    has_steps = _has_even_steps(group[0])
    is_lookup = has_steps and not _has_cost_header(group) and (has_key or len(group) == 2)
    if is_lookup and (_has_cost_header(main) or not _has_even_steps(main[0])):
        return True
    if is_offset or (has_key and (has_steps or _has_names(group[0]))):
        first, second = (
            f"{format_column_letters(g[0].source_index)}:{format_column_letters(g[-1].source_index)}"
            for g in sorted((main, group), key=lambda g: g[0].source_index)
        )
        raise InputError(
            f"The data holds two tables side by side, in its columns {first} and {second}. Select one "
            "(on the command line, with --range), or delete the blank column if they are one table."
        )
    return False
