"""The index argument and its options, for every interface that converts money between years."""

from dataclasses import replace

from xlcostml.costing.index_tables import load_cpi_u, read_index_table
from xlcostml.costing.inflation import PriceIndex, check_rate, normalize_shares
from xlcostml.errors import InputError
from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.fitting.fingerprints import hash_arguments
from xlcostml.fitting.option_parsers import make_choice_parser, parse_header_option, parse_number_list
from xlcostml.fitting.options import Option, Options
from xlcostml.fitting.values import as_cell, as_number, as_rows, is_omitted
from xlcostml.tables.names import format_quoted, normalize_name
from xlcostml.tables.parsing.numbers import parse_number
from xlcostml.tables.types import Value

_parse_basis = make_choice_parser(
    "constant", "then-year", thenyear="then-year", ty="then-year", nominal="then-year", real="constant"
)

INFLATION_OPTIONS = {
    "from": Option(_parse_basis, "constant or then-year: the money that cost is in.", "constant"),
    "to": Option(_parse_basis, "constant or then-year: the money of the result.", "constant"),
    "outlays": Option(
        lambda value, name: normalize_shares(parse_number_list(value, name), name),
        "The shares of an appropriation spent in each year, such as 0.4 0.3 0.2 0.1, to weight the index.",
        "the weighted column, or else money is spent in its own year",
    ),
    "rate": Option(
        lambda value, name: check_rate(as_number(value, name), name),
        "The yearly rate after the last year of the index.",
        "a later year is an error",
    ),
    "column": Option(parse_header_option, "The header of the raw index or rate.", "the only one"),
    "weighted": Option(parse_header_option, "The header of the weighted index.", "the one headed Weighted"),
}


def load_price_index(index: Value, options: Options) -> PriceIndex:
    """Return the price index for the argument `index`, with the INFLATION_OPTIONS in `options` applied."""
    if is_omitted(index):
        raise InputError('index is blank. Give a yearly rate, "CPI-U", or a range of years and price levels.')
    rows = as_rows(index, "index")
    if len(rows) == 1 and len(rows[0]) == 1:
        price_index = _parse_single_index(rows)
    else:
        headers = options.get("column"), options.get("weighted")
        price_index = MODEL_CACHE.get_or_compute(
            ("index", hash_arguments(rows), headers), lambda: read_index_table(rows, *headers)
        )
    if "outlays" in options and "then-year" not in (options.get("from"), options.get("to")):
        raise InputError("outlays applies to then-year money only. Add from=then-year or to=then-year.")
    if "rate" in options and price_index.is_constant_rate:
        raise InputError("rate extends an index table, but index is a single rate already. Remove rate.")
    return replace(
        price_index,
        outlay_shares=options.get("outlays", ()),
        extension_rate=options.get("rate", price_index.extension_rate),
    )


def _parse_single_index(index: Value) -> PriceIndex:
    cell = as_cell(index, "index")
    if isinstance(cell, str) and normalize_name(cell).replace("-", "") == "cpiu":
        return load_cpi_u()
    if isinstance(cell, str) and parse_number(cell) is None:
        raise InputError(
            f'index is {format_quoted(cell)}, but the only bundled index is "CPI-U". For another, give a '
            "range of its years and values."
        )
    return PriceIndex.from_rate(as_number(cell, "index"))
