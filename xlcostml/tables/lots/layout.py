"""Find the columns that locate each lot, and derive every row's first and last unit."""

from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

from xlcostml.errors import CellError, InputError
from xlcostml.tables.cell_errors import make_region_cell_error
from xlcostml.tables.detection.header_keywords import tokenize_header
from xlcostml.tables.detection.headers import find_column
from xlcostml.tables.lots.headers import LotRole, classify_lot_header, find_lot_columns
from xlcostml.tables.names import format_quoted, format_quoted_list
from xlcostml.tables.numeric_columns import is_numeric_column, read_numeric_column
from xlcostml.tables.region import TableRegion
from xlcostml.tables.table import ReadOptions
from xlcostml.tables.types import FloatArray, IndexArray

# Larger lot numbers are labels or years, which do not count the earlier lots.
MAX_SEQUENTIAL_LOT_NUMBER = 99
_MAX_INFERRED_COLUMNS = 30
_LAYOUTS: tuple[tuple[LotRole, ...], ...] = (
    (LotRole.FIRST, LotRole.LAST),
    (LotRole.FIRST, LotRole.QUANTITY),
    (LotRole.LAST, LotRole.QUANTITY),
    (LotRole.CUMULATIVE, LotRole.QUANTITY),
    (LotRole.QUANTITY,),
    (LotRole.UNIT,),
)
LAYOUT_HINT = (
    'Head one column "Unit", two columns "First unit" and "Last unit", or one column "Quantity" with the '
    "lots in build order."
)


@dataclass(frozen=True)
class LotLayout:
    """The column index of each role that the fit `uses`, and of every role that the table has."""

    uses: dict[LotRole, int]
    indexes: dict[LotRole, int]


@dataclass(frozen=True, eq=False)
class LotUnits:
    """The first unit, last unit and any rate of each row of a region, and the errors of invalid rows."""

    values: FloatArray
    errors: dict[int, CellError] = field(default_factory=dict)
    note: str = ""


def find_lot_layout(region: TableRegion, options: ReadOptions, reads_rate: bool) -> LotLayout:
    """Return the layout of `region`, from its headers or from `options.drivers`. Raise InputError if none."""
    named = [find_column(name, region.headers) for name in options.drivers or ()]
    # The weights may be the quantities themselves.
    reserved = {
        find_column(name, region.headers)
        for name in (options.cost, options.weights)
        if name is not None and (name == options.cost or classify_lot_header(name) is not LotRole.QUANTITY)
    }
    labels = [
        header.label if (index in named or not named) and index not in reserved else ""
        for index, header in enumerate(region.headers)
    ]
    # "Buy" above 1, 2, 3 numbers the lots if another column has their quantities.
    roles_by_index = dict(enumerate(map(classify_lot_header, labels)))
    counts = [i for i, role in roles_by_index.items() if role in (LotRole.QUANTITY, LotRole.ITEMS)]
    for index in counts if len(counts) > 1 else ():
        if tokenize_header(labels[index])[0] == "buy" and _is_numbering(region, index):
            labels[index] = "Lot"
    indexes = {
        role: index
        for role, index in find_lot_columns(labels).items()
        if role in (LotRole.LOT, LotRole.YEAR) or _has_numbers(region, index)
    }
    if LotRole.ITEMS in indexes:
        indexes.setdefault(_classify_items(region, indexes), indexes[LotRole.ITEMS])
    if len(named) > 1 and not indexes.keys() & {LotRole.FIRST, LotRole.LAST, LotRole.QUANTITY, LotRole.UNIT}:
        indexes |= dict(zip((LotRole.FIRST, LotRole.LAST, LotRole.RATE), named, strict=False))
    unknown = [i for i, label in enumerate(labels) if label and not classify_lot_header(label)]
    if not any(all(role in indexes for role in roles) for roles in _LAYOUTS):
        indexes |= _infer_unit_columns(region, [i for i in unknown if _has_numbers(region, i)])
    if LotRole.QUANTITY in indexes and LotRole.LOT not in indexes:
        # Under an unknown header, only a countdown is evidence of the order: a rank looks alike otherwise.
        for index in unknown:
            if _is_numbering(region, index) and (np.diff(region.columns[index].values) == -1).all():
                indexes[LotRole.LOT] = index
    roles = next((roles for roles in _LAYOUTS if all(role in indexes for role in roles)), None)
    # Without a lot number, a cumulative quantity may be the number of a single unit.
    if roles is None and indexes.keys() >= {LotRole.CUMULATIVE, LotRole.LOT}:
        roles = (LotRole.CUMULATIVE,)
    if roles is None:
        names = format_quoted_list([header.name for header in region.headers])
        raise InputError(f"A learning curve needs unit numbers, but the data has only {names}. {LAYOUT_HINT}")
    if reads_rate and LotRole.RATE in indexes:
        roles = (*roles, LotRole.RATE)
    return LotLayout({role: indexes[role] for role in roles}, indexes)


def read_lot_units(region: TableRegion, layout: LotLayout) -> LotUnits:
    """Return the units of every row of `region`, including those that the fit will exclude."""
    columns: dict[LotRole, FloatArray] = {}
    errors: dict[int, CellError] = {}
    for role, index in layout.uses.items():
        columns[role] = values = read_numeric_column(region, index).values
        is_quantity = role is LotRole.QUANTITY
        is_invalid = ~((values >= 0) & (values % 1 == 0)) if is_quantity else np.isnan(values)
        for row in np.flatnonzero(is_invalid).tolist():
            expected = "a whole number of 0 or more" if is_quantity else "a number"
            errors.setdefault(row, make_region_cell_error(region, index, row, expected))
    names = {role: format_quoted(region.headers[index].name) for role, index in layout.uses.items()}
    note = f"The lots are read from {' and '.join(f'{name} ({role})' for role, name in names.items())}."
    first = columns.get(LotRole.FIRST, columns.get(LotRole.UNIT))
    last = columns.get(LotRole.LAST, columns.get(LotRole.CUMULATIVE, columns.get(LotRole.UNIT)))
    if first is None and last is None:
        order, order_name = _find_build_order(region, layout)
        last = _accumulate_quantities(columns[LotRole.QUANTITY], order, errors)
        note += f" Units are numbered from 1, in the order of {order_name}."
    elif first is None and LotRole.QUANTITY not in columns:
        assert last is not None
        if errors:
            raise errors[min(errors)]
        _find_build_order(region, layout)  # Raises if a lot is missing.
        order = np.argsort(last, kind="stable")
        first = np.empty(len(last))
        first[order] = np.append(0, last[order][:-1]) + 1
        note += " Each lot starts after the one before, and the first at unit 1."
    if LotRole.QUANTITY in columns:
        quantities = columns[LotRole.QUANTITY]
        if first is None:
            assert last is not None
            first = last - quantities + 1
        last = first + quantities - 1
        for row in np.flatnonzero(quantities == 0).tolist():
            location = region.format_location(row)
            errors[row] = InputError(f"{names[LotRole.QUANTITY]} is 0 in {location}. Leave that row out.")
    elif LotRole.FIRST in columns and LotRole.QUANTITY in layout.indexes:
        _check_quantities(region, layout, columns[LotRole.LAST] - columns[LotRole.FIRST] + 1, errors)
    rates = [columns[LotRole.RATE]] if LotRole.RATE in columns else []
    return LotUnits(np.array([first, last, *rates]).T, errors, note)


def _has_numbers(region: TableRegion, index: int) -> bool:
    return is_numeric_column(region.columns[index], region.headers[index])


def _is_numbering(region: TableRegion, index: int) -> bool:
    values = np.sort(region.columns[index].values)
    return len(values) > 2 and bool((np.diff(values) == 1).all())


def _infer_unit_columns(region: TableRegion, candidates: list[int]) -> dict[LotRole, int]:
    """Return the only two `candidates` whose values are the first and last units of consecutive lots."""
    pairs = []
    for first_index, last_index in permutations(candidates[:_MAX_INFERRED_COLUMNS], 2):
        order = np.argsort(region.columns[first_index].values)
        first, last = (region.columns[index].values[order] for index in (first_index, last_index))
        if len(order) > 2 and (first[1:] == last[:-1] + 1).all() and (first <= last).all():
            pairs.append({LotRole.FIRST: first_index, LotRole.LAST: last_index})
    return pairs[0] if len(pairs) == 1 else {}


def _classify_items(region: TableRegion, indexes: dict[LotRole, int]) -> LotRole:
    """Return whether the column headed like "Aircraft" or "Units" holds unit numbers or quantities."""
    index = indexes[LotRole.ITEMS]
    values = read_numeric_column(region, index).values
    values = values[~np.isnan(values)]
    if indexes.keys() & {LotRole.LOT, LotRole.FIRST, LotRole.LAST} or len(set(values)) < len(values):
        return LotRole.QUANTITY
    if len(values) > 2 and (np.diff(np.sort(values)) == 1).all():
        return LotRole.UNIT
    is_sorted = (np.diff(values) > 0).all() or (np.diff(values) < 0).all()
    if LotRole.QUANTITY in indexes or LotRole.UNIT in indexes:
        return LotRole.ITEMS
    if LotRole.YEAR in indexes and not is_sorted:
        return LotRole.QUANTITY
    raise InputError(
        f"{format_quoted(region.headers[index].name)} could hold unit numbers or lot quantities. "
        'Head it "Unit" or "Quantity".'
    )


def _find_build_order(region: TableRegion, layout: LotLayout) -> tuple[IndexArray, str]:
    """Return the row indexes by year and lot number, where those are complete, and the name of that order."""
    row_count, keys, names = len(region.source_row_indexes), [], []
    for role in (LotRole.LOT, LotRole.YEAR):
        index = layout.indexes.get(role)
        if index is None or not _has_numbers(region, index):
            continue
        values = read_numeric_column(region, index).values
        # Lot numbers that restart, as at full-rate production, give no order.
        if np.isnan(values).any() or (role is LotRole.LOT and len(set(values)) < row_count):
            continue
        names.append(format_quoted(region.headers[index].name))
        keys.append(values)
        if role is LotRole.LOT:
            _require_every_lot(values, names[-1])
    order = np.lexsort([np.arange(row_count), *keys])
    return order, "the rows" if (np.diff(order) == 1).all() else names[-1]


def _require_every_lot(numbers: FloatArray, name: str) -> None:
    """Raise InputError if the lot `numbers` skip a lot, whose units the quantities would not count."""
    if numbers.min() > MAX_SEQUENTIAL_LOT_NUMBER or (numbers % 1).any():
        return
    known = set(numbers.tolist())
    missing = next(number for number in range(1, len(numbers) + 2) if number not in known)
    if missing < numbers.max():
        raise InputError(
            f"{name} has no lot {missing}, so the quantities do not give the later unit numbers. Add each "
            'missing lot with its quantity and a blank cost, or add a column "First unit".'
        )


def _accumulate_quantities(
    quantities: FloatArray, order: IndexArray, errors: dict[int, CellError]
) -> FloatArray:
    """Return each row's last unit. An invalid quantity adds its error to every later row in `errors`."""
    first_error = None
    for row in order.tolist() if errors else ():
        if first_error := first_error or errors.get(row):
            errors.setdefault(row, first_error)
    last = np.empty(len(order))
    last[order] = np.cumsum(quantities[order])
    return last


def _check_quantities(
    region: TableRegion, layout: LotLayout, unit_counts: FloatArray, errors: dict[int, CellError]
) -> None:
    """Add to `errors` each row whose stated quantity differs from its count in `unit_counts`."""
    index = layout.indexes[LotRole.QUANTITY]
    stated = read_numeric_column(region, index).values
    for row in np.flatnonzero(np.abs(stated - unit_counts) > 0).tolist():
        errors[row] = InputError(
            f"{format_quoted(region.headers[index].name)} is {stated[row]:,.15g} in "
            f"{region.format_location(row)}, but its first and last unit span {unit_counts[row]:,.15g}. "
            "Correct one, or name the columns to use with drivers=."
        )
