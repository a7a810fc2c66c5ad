"""Worksheet functions for learning curves."""

from collections import defaultdict

import numpy as np

from xlcostml.costing.learning import ProductionBreak, compute_lot_totals
from xlcostml.errors import CellError, InputError
from xlcostml.fitting.options import METHOD_OPTIONS, Option, Options, parse_options
from xlcostml.fitting.values import as_count, as_number, as_rows, is_blank
from xlcostml.functions.declaration import Argument, declare_function
from xlcostml.functions.estimation import declare_method
from xlcostml.models.learning.lot_sums import UNIT_THEORY, check_slope
from xlcostml.models.parameter_checks import check_positive
from xlcostml.models.registry import LOT_METHODS
from xlcostml.tables.limits import MAX_CELLS, require_at_most
from xlcostml.tables.lots.units import describe_invalid_lot
from xlcostml.tables.types import Cell, Rows, Value

# Simulated lots.
EXAMPLE_LOTS = (("Quantity", "Lot cost"), (2, 187), (4, 281), (6, 362), (10, 498))
LOT_COST_OPTIONS = {
    "theory": METHOD_OPTIONS["theory"],
    "break": Option(as_count, "The last unit before a production break.", "none"),
    "loss": Option(as_number, "The share of the learning that the break loses, from 0 to 1.", "none"),
}

declare_method(
    LOT_METHODS["LEARN"],
    Argument(
        "data", "Past lots: a cost, and a unit number, a first and last unit, or quantities in build order."
    ),
    Argument("x", "The first and last unit of each lot to estimate.", True),
    (EXAMPLE_LOTS, ((23, 34),)),
)


@declare_function(
    "CML_LOT_COST",
    Argument("t1", "The cost of the first unit."),
    Argument("slope", "The factor on cost for each doubling of the unit number, such as 0.85."),
    Argument("first_unit", "The lot's first unit, or a range with one for each lot."),
    Argument("last_unit", "The lot's last unit. If omitted, the lot is first_unit alone.", True),
    Argument("options", 'Text such as "theory=cumulative", or a range of names and values.', True),
    group="Methods",
    example=(1000, 0.85, 4, 8),
    options=LOT_COST_OPTIONS,
)
def compute_lot_costs(t1: Value, slope: Value, first_unit: Value, last_unit: Value, options: Value) -> Value:
    """The total cost of a lot on an assumed learning curve, or of each lot in a range."""
    settings = parse_options(options, LOT_COST_OPTIONS)
    theory, production_break = settings.get("theory", UNIT_THEORY), _build_production_break(settings)
    arguments = {"t1": t1, "slope": slope, "first_unit": first_unit, "last_unit": last_unit}
    grid = _broadcast_arguments({name: as_rows(value, name) for name, value in arguments.items()})
    results = np.empty(grid.shape[:2], dtype=object)
    lots_by_exponent = defaultdict(list)
    for index, cells in enumerate(grid.reshape(-1, len(arguments)).tolist()):
        try:
            exponent = check_slope("slope", as_number(cells[1], "slope"), theory)
            lot = _parse_lot(cells[0], cells[2], cells[3])
            lots_by_exponent[exponent].append((index, *lot))
        except CellError as error:
            results.flat[index] = error.copy()
    for exponent, lots in lots_by_exponent.items():
        indexes, first_costs, first, last = np.array(lots).T
        totals = first_costs * compute_lot_totals(first, last, exponent, theory, production_break)
        results.flat[indexes.astype(np.intp)] = totals
    rows: Rows = results.tolist()
    return rows


def _build_production_break(settings: Options) -> ProductionBreak | None:
    if ("break" in settings) != ("loss" in settings):
        raise InputError("break and loss go together. Give both, as in break=4; loss=0.5.")
    return ProductionBreak(settings["break"], settings["loss"]) if "break" in settings else None


def _parse_lot(t1: Cell, first_unit: Cell, last_unit: Cell) -> tuple[float, float, float]:
    first = as_count(first_unit, "first_unit")
    last = first if is_blank(last_unit) else as_count(last_unit, "last_unit")
    if description := describe_invalid_lot(first, last):
        raise InputError(f"last_unit is invalid: {description}")
    return check_positive("t1", as_number(t1, "t1")), first, last


def _broadcast_arguments(arguments: dict[str, Rows]) -> np.ndarray:
    """Return `arguments` at one shape, stacked on a third axis. A single row or column is repeated."""
    shapes = {name: (max(len(rows), 1), max([1, *map(len, rows)])) for name, rows in arguments.items()}
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        sizes = ", ".join(f"{name} is {height} by {width}" for name, (height, width) in shapes.items())
        raise InputError(
            f"The ranges differ in size: {sizes}. Give one value, or one for each lot."
        ) from None
    require_at_most(shape[0] * shape[1], MAX_CELLS // len(arguments), "lots")
    grid = np.empty((*shape, len(arguments)), dtype=object)
    for index, (name, rows) in enumerate(arguments.items()):
        array = np.full(shapes[name], None, dtype=object)
        for row_index, row in enumerate(rows):
            array[row_index, : len(row)] = row
        grid[:, :, index] = array
    return grid
