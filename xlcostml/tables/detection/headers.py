"""Derive column names from one or more header rows."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from xlcostml.errors import CellError
from xlcostml.tables.detection.header_keywords import COST_MARK, DRIVER_MARK, score_cost_header
from xlcostml.tables.grid import format_column_letters
from xlcostml.tables.names import find_name_index, find_name_matches, normalize_name
from xlcostml.tables.parsing.cells import format_cell_text
from xlcostml.tables.parsing.units import is_unit_label
from xlcostml.tables.types import Cell, Rows


class Header(NamedTuple):
    """A column header. `name` is unique in the table, `label` is the cell's text, `group` the text above."""

    name: str
    label: str = ""
    group: str = ""
    unit: str = ""
    has_cost_mark: bool = False
    error: CellError | None = None
    has_driver_mark: bool = False

    @property
    def label_with_unit(self) -> str:
        """The label, followed by any unit in parentheses."""
        return f"{self.label} ({self.unit})" if self.unit else self.label

    @property
    def full_label(self) -> str:
        """The group, the label and the unit."""
        return f"{self.group} {self.label_with_unit}".strip()


def is_units_row(row: Sequence[Cell]) -> bool:
    """Return whether `row` gives the units of the columns."""
    texts = [
        text
        for cell in row
        if (text := format_cell_text(cell)).strip("-\u2013\u2014") and normalize_name(text) != "n/a"
    ]
    unit_count = sum(isinstance(text, str) and is_unit_label(text) for text in texts)
    has_numbers = any(not isinstance(cell, str | None) for cell in row)
    is_dashes = not texts and any(format_cell_text(cell).startswith(tuple("-\u2013\u2014")) for cell in row)
    return not has_numbers and (
        is_dashes
        or 2 * unit_count > len(texts)
        or (len(texts) > 1 and normalize_name(texts[0]) in ("units", "unit:"))
    )


def read_headers(rows: Rows, source_indexes: Sequence[int]) -> list[Header]:
    """Return the headers of the columns at `source_indexes`.

    The last of `rows` that is not a units row names the columns; the rows above it name column groups.
    """
    units = [""] * len(source_indexes)
    if len(rows) > 1 and is_units_row(rows[-1]):
        rows, units = rows[:-1], [format_cell_text(cell).strip("()[]-") for cell in rows[-1]]
    if len(rows) > 1 and _is_description_row(rows[-1], rows[-2]):
        rows = [*rows[:-2], rows[-1], rows[-2]]
    if len(rows) == 1 and not any(units) and all(type(cell) is str for cell in rows[0]):
        return list(_build_headers_cached(tuple(rows[0]), tuple(source_indexes)))
    return _build_headers(rows, source_indexes, units)


def _is_description_row(lower: Sequence[Cell], upper: Sequence[Cell]) -> bool:
    """Return whether `upper` already names every column and `lower` only describes them."""
    names, texts = list(map(format_cell_text, upper)), list(map(format_cell_text, lower))
    if len(set(names) - {""}) < len(names):
        return False
    scores = [(max(map(score_cost_header, row)), -len(" ".join(row).split())) for row in (names, texts)]
    return scores[0] > scores[1]


@lru_cache(maxsize=64)
def _build_headers_cached(row: tuple[Cell, ...], source_indexes: tuple[int, ...]) -> list[Header]:
    """Cached, because a formula that is filled down reads the same header row repeatedly."""
    return _build_headers([row], source_indexes, [""] * len(row))


def _build_headers(rows: Rows, source_indexes: Sequence[int], units: list[str]) -> list[Header]:
    headers, group = [], ""
    for source_index, unit, *cells in zip(source_indexes, units, *rows, strict=True):
        texts = [format_cell_text(cell) for cell in cells]
        has_cost_mark = any(text.endswith(COST_MARK) for text in texts)
        *above, label = (text.removesuffix(COST_MARK).removesuffix(DRIVER_MARK).strip() for text in texts)
        upper = " ".join(dict.fromkeys(text for text in above if text and text != label))
        # A merged group name is stored in its first column only.
        group = (upper if label else "") if any(above) else group
        label = label or upper
        error = cells[-1] if isinstance(cells[-1], CellError) else None
        headers.append(
            Header(
                label or f"Column {format_column_letters(source_index)}",
                label,
                group,
                unit,
                has_cost_mark,
                error,
                any(text.endswith(DRIVER_MARK) for text in texts),
            )
        )
    return _deduplicate_names(headers)


def _deduplicate_names(headers: list[Header]) -> list[Header]:
    name_counts = Counter(normalize_name(header.name) for header in headers)
    if len(name_counts) == len(headers):
        return headers
    used_keys = {key for key, count in name_counts.items() if count == 1}
    unique_headers = []
    for header in headers:
        name = header.name
        if name_counts[normalize_name(name)] > 1:
            name = stem = header.full_label or name
            suffix = 1
            while normalize_name(name) in used_keys:
                suffix += 1
                name = f"{stem} ({suffix})"
            used_keys.add(normalize_name(name))
        unique_headers.append(header._replace(name=name))
    return unique_headers


def find_matching_columns(name: str, headers: Sequence[Header]) -> list[int]:
    """Return the indexes of the `headers` that match `name`, with or without their unit or group."""
    if exact := [index for index, header in enumerate(headers) if header.name == name]:
        return exact
    spellings = (
        (header.name for header in headers),
        (header.label for header in headers),
        (header.label_with_unit for header in headers),
        (f"{header.label} {header.unit}" for header in headers),
        (f"{header.group} {header.label}" for header in headers),
        (f"{header.label} {COST_MARK}" if header.has_cost_mark else header.group for header in headers),
        (header.label.split("(")[0].split("[")[0] for header in headers),
    )
    return next(
        (
            matches
            for names in spellings
            if name.strip() and (matches := find_name_matches(name, list(names)))
        ),
        [],
    )


def find_column(name: str, headers: Sequence[Header]) -> int:
    """Return the index of the one header that matches `name`, or raise InputError."""
    matches = find_matching_columns(name, headers)
    return (
        matches[0]
        if len(matches) == 1
        else find_name_index(name, [header.name for header in headers], "column")
    )
