"""Read a column as categories. `LEO`, `leo` and `LEO ` are the same level."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import cast

import numpy as np

from xlcostml.errors import CellError, InputError
from xlcostml.tables.grid import Column
from xlcostml.tables.names import format_quoted, format_quoted_list, normalize_name, normalize_text
from xlcostml.tables.parsing.cells import (
    BLANK,
    BOOLEAN,
    ERROR,
    NUMBER,
    PLACEHOLDER,
    TEXT_NUMBER,
    WORD,
    format_cell_text,
    parse_boolean,
)
from xlcostml.tables.parsing.numbers import parse_number_text
from xlcostml.tables.types import Cell, FloatArray, IndexArray

# The level of the blank cells in a column of check marks.
UNCHECKED_LEVEL = "(blank)"
CHECK_MARKS = frozenset(("x", "\u2713", "\u2714", "\u2611", "\u2705"))
_REGION_CODES = frozenset(("eu", "emea", "apac", "latam", "sa", "europe", "asia"))


@lru_cache(maxsize=8192)
def normalize_level(label: str) -> str:
    """Return the comparison key of `label`. Symbols are significant: C, C# and C++ differ, as do A and A-."""
    number = parse_number_text(label)
    if number and not number.unit and not number.is_ambiguous and abs(number.get_value()) < 1e15:
        return format_cell_text(number.get_value())
    return normalize_name(re.sub(r"(?<=[^\W\d])-(?=\w)|(?<=\w)\.$", "", normalize_text(label))) or label


def read_labels(column: Column) -> list[str]:
    """Return the text of each cell of `column`, or "" for a missing value."""
    if column.kinds.count(WORD) == len(column.kinds):
        labels = cast("list[str]", column.cells)
        # Words are already trimmed, and any whitespace but a space is unprintable.
        if (text := " ".join(labels)).isprintable() and "  " not in text:
            return list(labels)
    if BOOLEAN in column.kinds and NUMBER in column.kinds:
        labels = list(map(format_cell_text, column.cells))
    else:
        texts = {cell: format_cell_text(cell) for cell in set(column.cells)}
        labels = list(map(texts.__getitem__, column.cells))
    missing_rows = column.find_rows(PLACEHOLDER, ERROR)
    has_regions = bool(missing_rows) and not _REGION_CODES.isdisjoint(map(normalize_text, column.words))
    for row in missing_rows:
        labels[row] = "NA" if has_regions and labels[row] == "NA" else ""
    if (
        BLANK in column.kinds
        and 0 < len(column.words) <= 2
        and CHECK_MARKS.issuperset(map(normalize_text, column.words))
    ):
        for row in column.find_rows(BLANK) if not column.count_kinds(NUMBER, TEXT_NUMBER) else ():
            labels[row] = UNCHECKED_LEVEL
    return labels


class Levels:
    """The levels of a categorical driver, with lookup by any equivalent spelling."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = tuple(names)
        self._indexes: dict[str | bool | None, int] = {
            normalize_level(name): i for i, name in enumerate(names)
        }
        if _is_boolean_label_set(names):
            self._indexes |= {parse_boolean(name): i for i, name in enumerate(names)}

    def find_index(self, cell: Cell) -> int | None:
        """Return the index of the level that `cell` names, or None."""
        index = self._indexes.get(normalize_level(format_cell_text(cell) or UNCHECKED_LEVEL))
        return self._indexes.get(parse_boolean(cell)) if index is None else index

    def make_unknown_level_error(self, driver_name: str, cell: Cell, location: str) -> CellError:
        """Return the error for a `cell` at `location` that is not a level of `driver_name`."""
        return InputError(
            f"{format_quoted(driver_name)} is {format_quoted(format_cell_text(cell))} in {location}, "
            "which no past program has. "
            f"Use {format_quoted_list(self.names, 'or')}."
        )


def _is_boolean_label_set(labels: Sequence[str]) -> bool:
    """Return whether all `labels` mean yes or no. T or F mixed with Y or N are other codes."""
    keys = {normalize_text(label) for label in labels}
    return not (keys & {"t", "f"} and keys & {"y", "n"}) and all(
        parse_boolean(label) is not None for label in labels
    )


def read_levels(labels: list[str], history_indexes: IndexArray) -> tuple[Levels, FloatArray, list[list[str]]]:
    """Encode `labels` with the levels that occur at `history_indexes`.

    Return the levels, each row's level index (NaN if it has none), and the groups of merged spellings.
    """
    counts = Counter(
        labels if len(history_indexes) == len(labels) else [labels[row] for row in history_indexes.tolist()]
    )
    counts.pop("", None)
    is_boolean = len(counts) < 20 and _is_boolean_label_set(list(counts))
    spellings: dict[object, list[str]] = {}
    for label in sorted(counts, key=lambda label: (-counts[label], label)):
        spellings.setdefault(parse_boolean(label) if is_boolean else normalize_level(label), []).append(label)
    groups = sorted(spellings.values(), key=lambda group: (normalize_text(group[0]), group[0]))
    levels = Levels([group[0] for group in groups])
    level_indexes = {label: levels.find_index(label) if label else None for label in set(labels)}
    codes = {label: math.nan if index is None else float(index) for label, index in level_indexes.items()}
    values = np.fromiter(map(codes.__getitem__, labels), np.float64, len(labels))
    return levels, values, [group for group in groups if len(group) > 1]
