"""Read the columns that describe rows: exclusions, weights, groups and time."""

import numpy as np

from xlcostml.errors import InputError
from xlcostml.tables.categories import normalize_level, read_labels
from xlcostml.tables.cell_errors import make_region_cell_error
from xlcostml.tables.detection.header_keywords import is_program_header, is_record_header
from xlcostml.tables.detection.identifiers import is_id_column, is_name_column
from xlcostml.tables.detection.roles import ColumnRoles, is_option_off, read_row_names
from xlcostml.tables.detection.statistics import compute_trend_score
from xlcostml.tables.grid import Column
from xlcostml.tables.metadata import RowMetadata
from xlcostml.tables.names import format_quoted, normalize_text
from xlcostml.tables.numeric_columns import NumericColumn, is_numeric_column, read_numeric_column
from xlcostml.tables.parsing.cells import BLANK, NUMERIC_KINDS, format_cell_text, parse_boolean
from xlcostml.tables.region import TableRegion
from xlcostml.tables.table import Exclusion
from xlcostml.tables.targets import read_test_split, require_no_errors
from xlcostml.tables.types import FloatArray, IndexArray

MIN_AUTOMATIC_GROUPS = 5
# As a fraction of the total variance. Size classes such as Small to Huge leave ten times as much.
_MAX_WITHIN_GROUP_VARIANCE = 0.003


def drop_excluded_rows(region: TableRegion, roles: ColumnRoles) -> TableRegion:
    """Return `region` without the rows that the exclude column marks and the past programs of weight 0."""
    reasons: dict[int, str] = {}
    if roles.weights_index is not None and roles.cost_index is not None:
        weights = region.columns[roles.weights_index].parse_numbers_leniently()
        cost_kinds = region.columns[roles.cost_index].kinds
        reason = f"{format_quoted(region.headers[roles.weights_index].name)} gives it a weight of 0"
        zero_rows = np.flatnonzero(weights == 0).tolist()
        reasons = {row: reason for row in zero_rows if cost_kinds[row] in NUMERIC_KINDS}
    if roles.exclude_index is not None:
        require_no_errors(region, roles.exclude_index)
        name = format_quoted(region.headers[roles.exclude_index].name)
        for row, cell in enumerate(region.columns[roles.exclude_index].cells):
            text = format_cell_text(cell)
            if text.strip("-\u2013\u2014\u2212") and parse_boolean(normalize_level(text)) is not False:
                reasons[row] = f'{name} is "{text}"'
    if not reasons:
        return region
    if len(reasons) == len(region.source_row_indexes):
        raise InputError(f"Every row is left out, the first because {reasons[0]}. Keep some past programs.")
    name_indexes = (
        index
        for index, (column, header) in enumerate(zip(region.columns, region.headers, strict=True))
        if index not in roles.reserved_indexes
        and (
            is_name_column(column, header) or is_id_column(column, header) or is_program_header(header.label)
        )
    )
    names = read_row_names(region, next(name_indexes, roles.group_index))
    return region.drop_rows({row: Exclusion("row", names[row], reasons[row]) for row in sorted(reasons)})


def read_number_role(region: TableRegion, column_index: int, option: str, rows: IndexArray) -> NumericColumn:
    """Read the column that `option` (weights or time) names, and validate it in the history `rows`."""
    require_no_errors(region, column_index, rows)
    column, header = region.columns[column_index], region.headers[column_index]
    is_weights = option == "weights"
    expected = "numbers" if is_weights else "years, dates or numbers"
    numeric = read_numeric_column(region, column_index)
    if not is_numeric_column(column.take(rows), header) or (is_weights and numeric.is_date):
        raise InputError(
            f"{option}={header.name} needs a column of {expected}. Fill it in, or name another column."
        )
    if is_weights and len(negative_rows := rows[numeric.values[rows] < 0]):
        raise make_region_cell_error(region, column_index, int(negative_rows[0]), "a weight of 0 or more")
    return numeric


def read_groups(column: Column) -> tuple[IndexArray, tuple[str, ...]]:
    """Return the group code of each row of `column`, and the label of each code.

    Codes follow the sorted labels. Each blank row is a group of its own, with the label "".
    """
    labels = read_labels(column)
    keys = {label: normalize_level(label) for label in sorted(set(labels) - {""}, reverse=True)}
    spellings = dict(sorted({key: label for label, key in keys.items()}.items()))
    codes_by_key = {key: code for code, key in enumerate(spellings)}
    codes = np.array([codes_by_key[keys[label]] if label else -1 for label in labels], np.intp)
    blank_count = labels.count("")
    codes[codes < 0] = len(spellings) + np.arange(blank_count)
    return codes, (*spellings.values(), *[""] * blank_count)


def detect_group_column(region: TableRegion, roles: ColumnRoles, rows: IndexArray) -> int | None:
    """Return the column that names programs and repeats in the history `rows`, or None."""
    used_indexes = {*roles.reserved_indexes, *roles.named_indexes, *region.detached_columns, roles.time_index}
    if len(region.headers) - len(roles.reserved_indexes) < 2:
        return None
    candidates = []
    for index, header in enumerate(region.headers):
        if index in used_indexes or header.has_driver_mark or not header.label:
            continue
        column, is_program = region.columns[index], is_program_header(header.label)
        # "Nombre" is a name in Spanish and a count in French.
        if column.is_mostly_numbers and (not is_program or normalize_text(header.label) == "nombre"):
            continue
        if not column.is_mostly_numbers and len(column.words) < MIN_AUTOMATIC_GROUPS:
            continue
        column = column.take(rows)
        if len(set(map(normalize_level, column.words))) == len(rows) or 2 * column.count_kinds(BLANK) > len(
            rows
        ):
            continue
        codes, labels = read_groups(column)
        if (column.values % 1 > 0).any() or not MIN_AUTOMATIC_GROUPS <= len(labels) < len(rows):
            continue
        # Any other header may head a type instead, so the values must show programs.
        is_record = is_record_header(header.label)
        if (
            is_program
            or (is_record and is_name_column(column, header))
            or _has_size_per_group(region, roles, rows, codes, is_record=is_record)
        ):
            candidates.append((not is_record, len(labels), header.name, index))
    return min(candidates)[-1] if candidates else None


def _has_size_per_group(
    region: TableRegion, roles: ColumnRoles, rows: IndexArray, codes: IndexArray, *, is_record: bool
) -> bool:
    """Return whether the groups in `codes` are programs: a size varies between them but hardly within them.

    A type may have such a property too, as a material has a density. So unless the header `is_record`, the
    size must be the main driver, or another column must number the lots of each group.
    """
    counts = np.bincount(codes)
    if roles.cost_index is None or (2 * counts[counts > 1].sum() < len(rows) and not is_record):
        return False
    sizes: list[FloatArray] = []
    others: list[FloatArray] = []
    has_lot_number = False
    for index, column in enumerate(region.columns):
        if index in roles.reserved_indexes or not column.is_mostly_numbers:
            continue
        values = column.parse_numbers_leniently()[rows]
        if (is_known := ~np.isnan(values)).sum() < 0.8 * len(rows):
            continue
        known, known_codes = values[is_known], codes[is_known]
        known = np.log(known) if known.min() > 0 else known
        means = np.bincount(known_codes, known)[known_codes] / np.bincount(known_codes)[known_codes]
        is_size = np.var(known - means) < _MAX_WITHIN_GROUP_VARIANCE * np.var(known)
        (sizes if is_size and len(np.unique(means)) > len(counts) / 2 else others).append(values)
        lot_numbers = np.arange(1, len(rows) + 1) - np.repeat(np.cumsum(counts) - counts, counts)
        has_lot_number |= np.array_equal(values[np.lexsort([values, codes])], lot_numbers)
    if not sizes or is_record or has_lot_number:
        return bool(sizes)
    cost = region.columns[roles.cost_index].parse_numbers_leniently()[rows]
    size_score, other_score = (
        max((abs(compute_trend_score(values, cost)) for values in columns), default=0.0)
        for columns in (sizes, others)
    )
    return size_score > other_score


def read_metadata(
    region: TableRegion, roles: ColumnRoles, rows: IndexArray, group_option: str | None
) -> tuple[RowMetadata, tuple[str, ...], str]:
    """Return the groups and test split of the history `rows`, each group's label, and a note or ""."""
    is_test = None if roles.test_index is None else read_test_split(region, roles.test_index, rows)
    if roles.group_index is None:
        groups = np.arange(len(rows)) if is_option_off(group_option) else None
        return RowMetadata(groups=groups, is_test=is_test), (), ""
    require_no_errors(region, roles.group_index, rows)
    groups, labels = read_groups(region.columns[roles.group_index].take(rows))
    name = format_quoted(region.headers[roles.group_index].name)
    if len(labels) < 2:
        raise InputError(
            f"{name} puts every past program in one group, so none can be held out. "
            "Name another column with group=, or use group=none."
        )
    note = f"Rows that share a value in {name} are held out together: {len(labels):,} groups."
    if group_option is None:
        note += " It is not a driver. group=none turns this off."
    return RowMetadata(groups=groups, is_test=is_test), labels, note
