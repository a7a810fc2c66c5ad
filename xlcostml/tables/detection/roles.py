"""Assign each column a role: cost, driver, row names, descriptions or row metadata."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.categories import CHECK_MARKS, normalize_level, read_labels
from xlcostml.tables.detection.cost_column import detect_cost_column
from xlcostml.tables.detection.header_keywords import is_hardware_header
from xlcostml.tables.detection.headers import Header, find_column
from xlcostml.tables.detection.identifiers import (
    has_malformed_numbers,
    is_id_column,
    is_name_column,
    is_remark_header,
)
from xlcostml.tables.detection.statistics import compute_trend_score, is_counter
from xlcostml.tables.grid import Column
from xlcostml.tables.limits import MAX_DRIVERS, require_at_most
from xlcostml.tables.names import format_quoted, normalize_text
from xlcostml.tables.numeric_columns import is_numeric_column
from xlcostml.tables.parsing.cells import BLANK, ERROR, PLACEHOLDER, WORD
from xlcostml.tables.region import TableRegion
from xlcostml.tables.table import ReadOptions
from xlcostml.tables.types import IndexArray

_IDENTIFIER_REASON = "it identifies programs"
MANY_LEVELS_REASON = "it has too many categories"


@dataclass(frozen=True)
class ColumnRoles:
    """Column indexes into a region. `driver_indexes` is None unless the options name the drivers."""

    cost_index: int | None
    text_index: int | None
    test_index: int | None
    category_indexes: frozenset[int]
    driver_indexes: list[int] | None
    weights_index: int | None = None
    group_index: int | None = None
    time_index: int | None = None
    exclude_index: int | None = None

    @property
    def reserved_indexes(self) -> set[int]:
        """The columns whose role prevents them from being drivers. A time column may be one."""
        indexes = (
            self.cost_index, self.text_index, self.test_index,
            self.weights_index, self.group_index, self.exclude_index,
        )  # fmt: skip
        return {index for index in indexes if index is not None}

    @property
    def named_indexes(self) -> set[int]:
        """The columns that the user names as drivers, which detection never excludes."""
        return {*self.category_indexes, *(self.driver_indexes or ())}


def assign_column_roles(region: TableRegion, options: ReadOptions) -> tuple[TableRegion, ColumnRoles]:
    """Resolve the columns that `options` names, and detect the cost.

    The returned region has default headers if it had none, and no totals.
    """
    region = add_default_headers(region, options)
    headers = region.headers
    cost_index, text_index, test_index, weights_index, time_index = (
        None if name is None else find_column(name, headers)
        for name in (options.cost, options.text, options.test, options.weights, options.time)
    )
    group_index, exclude_index = (
        None if name is None or is_option_off(name) else find_column(name, headers)
        for name in (options.group, options.exclude)
    )
    category_indexes = frozenset(find_column(name, headers) for name in options.categories)
    driver_indexes = (
        None
        if options.drivers is None
        else list(dict.fromkeys(find_column(n, headers) for n in options.drivers if not is_option_off(n)))
    )
    assigned = {text_index, test_index, *category_indexes, *(driver_indexes or ())}
    assigned |= {weights_index, group_index, time_index, exclude_index}
    if options.exclude is None:
        exclude_index = _find_exclude_column(region, {cost_index, *assigned})
        assigned.add(exclude_index)
    if cost_index is None:
        candidates = [
            index for index in range(len(headers)) if index not in assigned or headers[index].has_cost_mark
        ]
        if options.outcome is not None:
            cost_index = _find_outcome_column(region, candidates)
        else:
            cost_index = detect_cost_column(region, candidates, is_required=options.needs_cost)
    role_indexes = {"weights": weights_index, "group": group_index, "exclude": exclude_index}
    for option, index in (role_indexes | {"time": time_index}).items():
        if index is not None and (
            index == cost_index or (option != "time" and index in (driver_indexes or ()))
        ):
            raise InputError(
                f"{option}= names {format_quoted(headers[index].name)}, so it cannot be "
                f"{'the cost' if index == cost_index else 'a driver'} too. Name another column."
            )
    if cost_index is not None and cost_index in assigned:
        raise InputError(
            f"{format_quoted(headers[cost_index].name)} is the cost, so it cannot be a driver too. "
            "Name other columns."
        )
    if test_index is not None and test_index in (driver_indexes or ()):
        raise InputError(
            f"{format_quoted(headers[test_index].name)} marks the test rows, so it cannot be a driver too."
        )
    if text_index is None and options.needs_text:
        text_index = _find_description_column(
            region, [index for index in range(len(headers)) if index != cost_index and index not in assigned]
        )
    if driver_indexes is not None:
        driver_indexes = [index for index in driver_indexes if index != text_index]
    return region.drop_totals(cost_index if options.outcome is None else None), ColumnRoles(
        cost_index,
        text_index,
        test_index,
        category_indexes,
        driver_indexes,
        weights_index,
        group_index,
        time_index,
        exclude_index,
    )


def is_option_off(name: str | None) -> bool:
    """Return whether the value `name` of `group=`, `exclude=` or `drivers=` turns the default off."""
    return name is not None and normalize_text(name) == "none"


def _find_exclude_column(region: TableRegion, assigned: set[int | None]) -> int | None:
    """Return the column headed Exclude or Excluded, unless it holds amounts or is in `assigned`."""
    for index, (column, header) in enumerate(zip(region.columns, region.headers, strict=True)):
        if index not in assigned and normalize_text(header.label).rstrip("?: ") in ("exclude", "excluded"):
            values = column.parse_numbers_leniently()
            if not column.is_mostly_numbers or np.isin(values[~np.isnan(values)], (0, 1)).all():
                return index
    return None


def add_default_headers(region: TableRegion, options: ReadOptions) -> TableRegion:
    """Name the columns "Cost", "x1", "x2" and so on if `region` has no header row."""
    if region.header_row_indexes:
        return region
    all_indexes = range(len(region.columns))
    cost_index: int | None
    if options.outcome is not None:
        cost_index = _find_outcome_column(region, list(all_indexes))
    else:
        cost_index = detect_cost_column(
            region, all_indexes, is_required=options.needs_cost or options.cost is not None
        )
    headers, driver_count = [], 0
    for index, (column, header) in enumerate(zip(region.columns, region.headers, strict=True)):
        if index == cost_index:
            name = "Cost" if options.outcome is None else "Outcome"
            header = Header(name, has_cost_mark=options.cost is None)
        elif not is_name_column(column, header):
            driver_count += 1
            header = Header(f"x{driver_count}")
        headers.append(header)
    return replace(region, headers=headers)


def _find_outcome_column(region: TableRegion, candidates: list[int]) -> int:
    """Return the first of `candidates` that holds neither names nor IDs."""
    for index in candidates:
        column, header = region.columns[index], region.headers[index]
        if header.has_cost_mark or not (
            is_name_column(column, header) or (header.label and is_id_column(column, header))
        ):
            return index
    raise InputError("The data has no column of outcomes. Put it first, or name it with cost=.")


def _find_description_column(region: TableRegion, candidates: list[int]) -> int:
    """Return the text column among `candidates` that has the most words."""
    text_indexes = [
        index
        for index in candidates
        if region.columns[index].words and not is_numeric_column(region.columns[index], region.headers[index])
    ]
    if not text_indexes:
        raise InputError("The data has no column of descriptions. Include one, or name it with text=.")
    if len(text_indexes) == 1:
        return text_indexes[0]
    word_counts = {index: len(" ".join(region.columns[index].words).split()) for index in text_indexes}
    return max(text_indexes, key=lambda index: (word_counts[index], region.headers[index].name))


def select_driver_columns(
    region: TableRegion, roles: ColumnRoles, history_indexes: IndexArray
) -> tuple[list[int], int | None, dict[int, str]]:
    """Return the driver indexes, the row-name index, and the exclusion reasons of the other columns."""
    driver_indexes, id_indexes, exclusion_reasons = [], [], {}
    skipped_indexes = roles.reserved_indexes.union(roles.driver_indexes or ())
    for index in range(len(region.columns)):
        if index in skipped_indexes:
            continue
        column = region.columns[index].take(history_indexes)
        reason = "" if index in roles.category_indexes else _get_exclusion_reason(region, index, column)
        if reason == _IDENTIFIER_REASON and 2 * column.count_kinds(BLANK, PLACEHOLDER) <= len(
            history_indexes
        ):
            id_indexes.append(index)
        elif reason or roles.driver_indexes is not None:
            if index != roles.time_index:
                exclusion_reasons[index] = reason or "it is not among the drivers named"
        else:
            driver_indexes.append(index)
    if roles.driver_indexes is None:
        unit_indexes = [
            i for i in id_indexes if _is_unit_number(region, i, roles, has_drivers=bool(driver_indexes))
        ]
        driver_indexes += unit_indexes[:1]
        id_indexes = [index for index in id_indexes if index not in driver_indexes]
    # Text makes a better row name than a number does.
    name_index = min(id_indexes, key=lambda index: is_counter(region.columns[index].values), default=None)
    exclusion_reasons |= {index: _IDENTIFIER_REASON for index in id_indexes if index != name_index}
    driver_indexes = sorted(driver_indexes if roles.driver_indexes is None else roles.driver_indexes)
    require_at_most(len(driver_indexes), MAX_DRIVERS, "drivers", "Name the ones to use with drivers=.")
    return driver_indexes, roles.group_index if name_index is None else name_index, exclusion_reasons


def _is_unit_number(region: TableRegion, index: int, roles: ColumnRoles, *, has_drivers: bool) -> bool:
    """Return whether the ID column at `index` is a driver after all, because the cost follows it.

    Beside other drivers, it must number hardware whose cost falls.
    """
    if roles.cost_index is None or (has_drivers and not is_hardware_header(region.headers[index].label)):
        return False
    if region.columns[index].words:
        return False
    cost = region.columns[roles.cost_index].parse_numbers_leniently()
    score = compute_trend_score(region.columns[index].values, cost)
    return score < -2 if has_drivers else abs(score) > 1.7


def _get_exclusion_reason(region: TableRegion, column_index: int, column: Column) -> str:
    """Return why `column` is not a driver, or "" if it is one."""
    header, row_count = region.headers[column_index], len(column.kinds)
    empty_count = column.count_kinds(BLANK, PLACEHOLDER)
    if empty_count == row_count:
        return "it is empty"
    if header.has_driver_mark:
        return ""
    if column_index in region.detached_columns:
        return "it is outside the table"
    if region.header_row_indexes and not header.label and 2 * empty_count > row_count:
        return "it has no header and is mostly empty"
    if region.header_row_indexes and is_id_column(column, header):
        return _IDENTIFIER_REASON
    if WORD not in column.kinds or is_numeric_column(column, header):
        return ""
    if is_remark_header(header):
        return "it holds remarks"
    has_check_marks = CHECK_MARKS.issuperset(map(normalize_text, column.words))
    if not has_check_marks and is_name_column(column, header):
        return "" if has_malformed_numbers(column, header) else _IDENTIFIER_REASON
    filled_count = row_count - empty_count
    if _has_too_many_levels(len(column.words), filled_count):
        level_count = len(set(map(normalize_level, column.words)))
        if _has_too_many_levels(level_count, filled_count):
            return f"{MANY_LEVELS_REASON}: {level_count:,} in {filled_count:,} past programs"
    return ""


def _has_too_many_levels(level_count: int, row_count: int) -> bool:
    """Return whether each level has too few rows. Hundreds of levels need more, as they slow a fit."""
    return level_count >= 10 and row_count < level_count * (
        2 if level_count < 15 else 3 if level_count < 100 else 20
    )


def read_row_names(region: TableRegion, column_index: int | None) -> tuple[str, ...]:
    """Return the labels at `column_index`, with "Row n" for a missing label or if the index is None."""
    numbers = region.program_numbers
    if column_index is None:
        if numbers is None:
            return _generate_row_names(len(region.source_row_indexes))
        return tuple(f"Row {number}" for number in numbers.tolist())
    column = region.columns[column_index]
    names = read_labels(column)
    for row in column.find_rows(BLANK, PLACEHOLDER, ERROR):
        names[row] = f"Row {row + 1 if numbers is None else numbers[row]}"
    return tuple(names)


@lru_cache(maxsize=2)
def _generate_row_names(row_count: int) -> tuple[str, ...]:
    return tuple(f"Row {row + 1}" for row in range(row_count))
