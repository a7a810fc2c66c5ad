"""Parsers for option values. Each takes the raw `value`, and the option `name` for error messages."""

import csv
import re
from collections.abc import Callable

from xlcostml.errors import InputError
from xlcostml.fitting.values import as_count, as_number, as_rows, as_text, get_nonblank_cells, is_blank
from xlcostml.tables.names import find_name_index, format_quoted, normalize_name
from xlcostml.tables.parsing.cells import parse_boolean
from xlcostml.tables.parsing.numbers import parse_number
from xlcostml.tables.types import Value


def make_choice_parser(*choices: str, **synonyms: str) -> Callable[[Value, str], str]:
    """Return a parser that accepts one of `choices`, or a key of `synonyms`."""

    def parse_choice(value: Value, name: str) -> str:
        word = as_text(value, name)
        return synonyms.get(normalize_name(word)) or choices[find_name_index(word, choices, f"{name} value")]

    return parse_choice


def parse_boolean_option(value: Value, name: str) -> bool:
    """Parse a word for yes or no."""
    word = as_text(value, name)
    if (is_true := parse_boolean(word)) is None:
        raise InputError(f"{name} must be yes or no, but it is {format_quoted(word)}.")
    return is_true


def parse_header_option(value: Value, name: str) -> str:
    """Parse a column header, removing any enclosing double quotes."""
    text = as_text(value, name)
    return text[1:-1].replace('""', '"') if re.fullmatch('".*"', text, re.DOTALL) else text


def parse_name_list(value: Value, name: str) -> tuple[str, ...]:
    """Parse one name per cell, or one cell of comma-separated names with CSV quoting."""
    texts = [as_text(cell, name) for cell in get_nonblank_cells(value, name)]
    if len(texts) == 1:
        texts = next(csv.reader([" ".join(texts[0].splitlines())], skipinitialspace=True))
    return tuple(text.strip() for text in texts if text.strip())


def parse_nonnegative_integer(value: Value, name: str) -> int:
    """Parse an integer of 0 or more."""
    return as_count(value, name, minimum=0)


def parse_number_list(value: Value, name: str) -> tuple[float, ...]:
    """Parse several cells, or text such as `{0.1,5}` or `0,1 5`. Inside braces, a comma is a separator."""
    cells = get_nonblank_cells(value, name)
    if len(cells) == 1 and isinstance(cells[0], str):
        text = cells[0].strip()
        cells = list(re.split(r"[,\s]+" if text.startswith("{") else r",?\s+", text.strip("{} ")))
    return tuple(as_number(cell, name) for cell in cells)


def parse_layer_sizes(value: Value, name: str) -> int | tuple[int, ...]:
    """Parse the size of one hidden layer, or a tuple of sizes for several."""
    if isinstance(value, str):
        value = "{" + value + "}"
    sizes = tuple(as_count(size, name) for size in parse_number_list(value, name))
    return sizes[0] if len(sizes) == 1 else sizes


def parse_fraction_or_header(value: Value, name: str) -> float | str:
    """Parse a fraction strictly between 0 and 1, or a column header."""
    text = parse_header_option(value, name)
    fraction = parse_number(text)
    if fraction is not None and not 0 < fraction < 1:
        raise InputError(f"{name} must be a fraction between 0 and 1, such as 0.3, or a column's header.")
    return text if fraction is None else fraction


def parse_mean_and_sd(value: Value, name: str) -> tuple[float, float]:
    """Parse a mean and a standard deviation from two cells, or from text such as `0.7 +/- 0.1`."""
    pair = parse_number_list(re.sub(r"\+/?-|±", " ", value) if isinstance(value, str) else value, name)
    if len(pair) != 2:
        raise InputError(f"{name} needs a mean and a standard deviation, such as 0.7 +/- 0.1.")
    return pair[0], pair[1]


def parse_priors(value: Value, name: str) -> dict[str, tuple[float, float]]:
    """Parse rows of term, mean and standard deviation, with an optional header row."""
    rows = [row for row in as_rows(value, name) if not all(map(is_blank, row))]
    if rows and len(rows[0]) > 1 and normalize_name(str(rows[0][1])) in ("mean", "priormean"):
        rows = rows[1:]
    if any(len(get_nonblank_cells([row], name)) != 3 for row in rows):
        raise InputError(f"Each row of {name} needs a term, a mean and a standard deviation.")
    prior_by_term = {
        as_text(row[0], name): parse_mean_and_sd([row[1:]], f"The prior on {row[0]}") for row in rows
    }
    if len(prior_by_term) < len(rows):
        raise InputError(f"{name} has a duplicate term. Keep one row per term.")
    return prior_by_term
