"""Worksheet functions for inflation and phasing."""

from collections.abc import Sequence
from datetime import date

import numpy as np

from xlcostml.costing import phasing
from xlcostml.costing.inflation import normalize_shares
from xlcostml.costing.years import MAX_YEAR, parse_year
from xlcostml.errors import CellError, InputError
from xlcostml.fitting.option_parsers import make_choice_parser
from xlcostml.fitting.options import Option, Options, parse_options
from xlcostml.fitting.price_indexes import INFLATION_OPTIONS, load_price_index
from xlcostml.fitting.values import (
    as_cell,
    as_count,
    as_number,
    as_rows,
    get_nonblank_cells,
    is_blank,
    is_omitted,
    propagate_error,
)
from xlcostml.functions.declaration import Argument, declare_function
from xlcostml.tables.names import format_quoted
from xlcostml.tables.parsing.cells import PLACEHOLDER, TEXT_NUMBER, WORD, parse_cell
from xlcostml.tables.parsing.dates import describe_date_ambiguity, parse_date_text, serial_to_date
from xlcostml.tables.parsing.numbers import parse_number_text
from xlcostml.tables.types import Cell, FloatArray, Rows, Value

GROUP = "Inflation and phasing"
PHASE_HEADER = ("Year", "Share", "Cost")
MIN_PHASE_YEAR = 1900
PHASE_OPTIONS = {
    "front": Option(as_number, "The share that a beta curve spends by half time.", "0.5"),
    "alpha": Option(as_number, "The scale of a Weibull or Rayleigh curve.", "3.507, which is -ln(0.03)"),
    "beta": Option(as_number, "The shape of a Weibull curve.", "2"),
    "level": Option(as_number, "The level-of-effort term of a Weibull curve.", "0"),
    "fiscal_start": Option(as_count, "With dates, the month in which the fiscal year starts.", "10"),
}
_SHAPE_OPTIONS = {
    "beta": ("front",),
    "uniform": (),
    "rayleigh": ("alpha",),
    "weibull": ("alpha", "beta", "level"),
}


@declare_function(
    "CML_INFLATE",
    Argument("cost", "A cost, a range of costs, or the result of CML_PHASE."),
    Argument("from_year", "The year of the money in cost: one year, or one for each cost."),
    Argument("to_year", "The year to convert to: one year, or one for each cost."),
    Argument("index", 'A yearly rate, "CPI-U", or a range of years with price levels or rates.'),
    Argument("options", 'Text such as "to=then-year; rate=0.02", or a range of names and values.', True),
    group=GROUP,
    example=(100, 2010, 2024, "CPI-U"),
    options=INFLATION_OPTIONS,
)
def inflate_costs(cost: Value, from_year: Value, to_year: Value, index: Value, options: Value) -> Value:
    """Costs in another year's money, in the shape of cost."""
    settings = parse_options(options, INFLATION_OPTIONS)
    price_index = load_price_index(index, settings)
    bases = settings.get("from", "constant"), settings.get("to", "constant")

    def inflate_cell(amount: Cell, source_year: Cell, target_year: Cell) -> Cell:
        try:
            if is_blank(amount) or parse_cell(amount)[0] == PLACEHOLDER:
                return amount
            years = parse_year(source_year, "from_year"), parse_year(target_year, "to_year")
            return _parse_amount(amount) * price_index.compute_factor(*years, *bases)
        except CellError as error:
            return error.copy()

    if is_omitted(cost):
        raise InputError("cost is blank. Give the amounts to convert.")
    amounts = as_rows(cost, "cost")
    is_phased = tuple(amounts[0]) == PHASE_HEADER
    years = [row[:1] for row in amounts]
    if is_phased:
        amounts, to_year = [row[2:] for row in amounts], years if is_omitted(to_year) else to_year
    grids = _broadcast_ranges(amounts, as_rows(from_year, "from_year"), as_rows(to_year, "to_year"))
    result = [list(map(inflate_cell, *rows)) for rows in zip(*grids, strict=True)]
    if len(result) > 1 and all(parse_cell(cell)[0] == WORD for cell in grids[0][0]):
        result[0] = list(grids[0][0])
    return _rebuild_phase_table(years, result) if is_phased else result


@declare_function(
    "CML_PHASE",
    Argument("total", "The cost to spread."),
    Argument("start_time", "The first year, or the first day."),
    Argument("end_time", "The last year, or the last day. It is included."),
    Argument("shape", "beta (the default), uniform, rayleigh, weibull, or a range of shares.", True),
    Argument("options", 'Text such as "front=0.6", or a range of names and values.', True),
    group=GROUP,
    example=(500, 2027, 2031, "beta", "front=0.6"),
    options=PHASE_OPTIONS,
)
def phase_cost(total: Value, start_time: Value, end_time: Value, shape: Value, options: Value) -> Value:
    """A total spread over fiscal years, with each year's share and cost. The costs sum to the total."""
    settings = parse_options(options, PHASE_OPTIONS)
    amount = as_number(total, "total")
    start, end = _parse_schedule(start_time, end_time, settings.pop("fiscal_start", None))
    years, elapsed_shares = phasing.split_schedule(start, end)
    spent_shares = _build_curve(shape, settings, elapsed_shares)(elapsed_shares)
    shares, costs = (phasing.split_exactly(whole, spent_shares).tolist() for whole in (1.0, amount))
    return [PHASE_HEADER, *zip(years, shares, costs, strict=True)]


def _parse_amount(cell: Cell) -> float:
    """Return the number in `cell`, which can be text with a currency such as $2,100."""
    if isinstance(cell, CellError):
        raise propagate_error(cell, "cost")
    if parse_cell(cell)[0] == TEXT_NUMBER and (number := parse_number_text(str(cell))):
        has_point_mark = number.unit[:1] in ("$", "£")
        if number.unit and (has_point_mark or not number.is_ambiguous):
            return number.get_value()
    return as_number(cell, "cost")


def _broadcast_ranges(amounts: Rows, from_years: Rows, to_years: Rows) -> list[list[list[Cell]]]:
    """Return the three ranges at one shape, repeating a single row or column as needed."""
    arrays = []
    for rows in (amounts, from_years, to_years):
        array = np.full((max(len(rows), 1), max([1, *map(len, rows)])), None, dtype=object)
        for row_index, row in enumerate(rows):
            array[row_index, : len(row)] = row
        arrays.append(array)
    for name, array in zip(("from_year", "to_year"), arrays[1:], strict=True):
        if arrays[0].size == 1 and 1 in (arrays[1].size, arrays[2].size):
            break
        reference = arrays[0] if arrays[0].size > 1 else arrays[1]
        if any(
            size not in (1, expected) for size, expected in zip(array.shape, reference.shape, strict=True)
        ):
            raise InputError(
                f"{name} has {array.shape[0]} rows and {array.shape[1]} columns, but "
                f"{reference.shape[0]} and {reference.shape[1]} are needed. Give one year, or one a cost."
            )
    return [array.tolist() for array in np.broadcast_arrays(*arrays)]


def _rebuild_phase_table(years: Rows, costs: Rows) -> Rows:
    """Return a table like CML_PHASE's from its `years` and the converted `costs`, both with headers."""
    amounts = [row[0] for row in costs[1:]]
    if error := next((amount for amount in amounts if isinstance(amount, CellError)), None):
        raise error
    total = sum(amount for amount in amounts if isinstance(amount, float))
    return [
        PHASE_HEADER,
        *(
            (year, amount / total if total and isinstance(amount, float) else None, amount)
            for (year,), amount in zip(years[1:], amounts, strict=True)
        ),
    ]


def _parse_schedule(start_time: Value, end_time: Value, fiscal_start: int | None) -> tuple[float, float]:
    """Return the start and the end of the schedule in fractional fiscal years."""
    start, end = _parse_time(start_time, "start_time"), _parse_time(end_time, "end_time")
    if isinstance(start, int) and isinstance(end, int):
        bounds = float(start), end + 1.0
    elif isinstance(start, date) and isinstance(end, date):
        if (month := fiscal_start or phasing.DEFAULT_FISCAL_START_MONTH) > 12:
            raise InputError(f"fiscal_start is {month}, but it must be a month from 1 to 12.")
        bounds = phasing.convert_dates_to_years(start, end, month)
    else:
        raise InputError(f"start_time is {start} and end_time is {end}. Give two years, or two dates.")
    if bounds[1] <= bounds[0]:
        raise InputError(f"end_time, {end}, is before start_time, {start}. Swap them.")
    return bounds


def _parse_time(value: Value, name: str) -> int | date:
    cell = as_cell(value, name)
    if isinstance(cell, str) and (parsed_date := parse_date_text(cell)):
        if parsed_date.is_ambiguous:
            raise InputError(f"In {name}, {describe_date_ambiguity(cell)}. Enter it as 2027-01-31.")
        cell = parsed_date.get_serial()
    if isinstance(cell, int | float) and cell > MAX_YEAR:
        cell = serial_to_date(cell)
    time = date(cell.year, cell.month, cell.day) if isinstance(cell, date) else parse_year(cell, name)
    if not MIN_PHASE_YEAR <= (time.year if isinstance(time, date) else time) <= MAX_YEAR:
        raise InputError(f"{name} is {format_quoted(time)}. Use a time from {MIN_PHASE_YEAR} to {MAX_YEAR}.")
    return time


def _build_curve(shape: Value, settings: Options, elapsed_shares: FloatArray) -> phasing.SpendingCurve:
    """Return the spending curve that `shape` names or lists, with the parameters in `settings`."""
    cells = get_nonblank_cells(shape, "shape") or ["beta"]
    if len(cells) > 1 or parse_cell(cells[0])[0] != WORD:
        _require_applicable_options(settings, (), "a range of shares")
        numbers = cells[1:] if parse_cell(cells[0])[0] == WORD else cells
        shares = normalize_shares([as_number(cell, "Each share in shape") for cell in numbers], "shape")
        return phasing.make_share_curve(shares, elapsed_shares)
    name = make_choice_parser(*_SHAPE_OPTIONS)(cells[0], "shape")
    _require_applicable_options(settings, _SHAPE_OPTIONS[name], f"the {name} shape")
    if name == "uniform":
        return lambda elapsed: elapsed
    if name == "beta":
        return phasing.make_beta_curve(settings.get("front", 0.5))
    return phasing.make_weibull_curve(**settings)


def _require_applicable_options(settings: Options, names: Sequence[str], description: str) -> None:
    for name in settings:
        if name not in names:
            shapes = " or ".join(shape for shape, options in _SHAPE_OPTIONS.items() if name in options)
            raise InputError(f"{name} does not apply to {description}. Remove it, or set shape to {shapes}.")
