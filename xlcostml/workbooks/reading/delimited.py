"""Read a delimited text file as cells."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from pathlib import Path
from typing import TextIO

from xlcostml.errors import InputError
from xlcostml.tables import limits
from xlcostml.tables.grid import SheetRows, measure_used_width
from xlcostml.tables.parsing.numbers import parse_number_text
from xlcostml.tables.types import Cell
from xlcostml.workbooks.reading.cell_range import MAX_SHEET_ROWS, CellRange

_SEPARATORS = "\t;|,"
_SAMPLE_LINE_COUNT = 200
_SEPARATOR_SAMPLE_LINE_COUNT, _SEPARATOR_SAMPLE_LINE_LENGTH = 60, 300
_MAX_LINE_LENGTH = 2_000_000
# The rows of a smaller file fit in about 100 MB.
_MAX_SINGLE_PASS_BYTES = 4_000_000
# A numeral with a leading zero or more than 15 digits is a code, and stays text.
_POINT_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+][0-9]{1,2})?")
_COMMA_NUMBER = re.compile(_POINT_NUMBER.pattern.replace(r"\.", ","))
_AMBIGUOUS_NUMBER = re.compile(r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$", re.MULTILINE)


def read_delimited_file(path: Path, bounds: CellRange, encoding: str | None) -> SheetRows:
    """Read the cells of `path` within `bounds`. `encoding` defaults to UTF-8, or UTF-16 after its BOM."""
    byte_count = path.stat().st_size
    limits.require_at_most(byte_count / 1e6, limits.MAX_TEXT_MEGABYTES, f"megabytes in {path.name}")
    with path.open("rb") as binary_file:
        is_utf16 = binary_file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    try:
        with path.open(encoding=encoding or ("utf-16" if is_utf16 else "utf-8"), newline="") as file:
            separator, skipped_count = _read_separator(file)
            if byte_count > _MAX_SINGLE_PASS_BYTES:
                # Check the limits before any row is kept.
                for _ in _iter_rows(
                    islice(_iter_lines(file), skipped_count, None), separator, bounds, path.name
                ):
                    pass
            lines = islice(_iter_lines(file), skipped_count, None)
            rows = list(_iter_rows(lines, separator, bounds, path.name))
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not in the encoding {encoding}. Name another, or leave --encoding out."
            if encoding
            else f"{path.name} is not UTF-8, and does not state its encoding. Add --encoding cp1252 "
            "if it was saved on Western Windows (cp1250 Central European, cp1251 Cyrillic, mac_roman Mac, "
            "utf-16-le UTF-16), or save it from Excel as CSV UTF-8."
        ) from error
    except LookupError as error:
        raise InputError(f"There is no encoding named {encoding}. Try utf-8, utf-16 or cp1252.") from error
    _require_no_overflow(rows, separator, path.name)
    width = measure_used_width(rows)
    return _convert_numbers([row[:width] for row in rows], separator)


def _iter_lines(file: TextIO) -> Iterator[str]:
    """Yield the lines of `file` from its start, without a byte-order mark or a DOS end-of-file mark."""
    file.seek(0)
    line = file.readline(_MAX_LINE_LENGTH).removeprefix("\ufeff")
    if 3 * line.count("\0") > len(line):
        # ASCII text in UTF-16 is also valid UTF-8.
        raise UnicodeError
    while line:
        if len(line) >= _MAX_LINE_LENGTH - 1:
            raise InputError(f"A line is longer than the limit of {_MAX_LINE_LENGTH:,} characters.")
        yield line.rstrip("\x1a")
        line = file.readline(_MAX_LINE_LENGTH)


def _read_separator(file: TextIO) -> tuple[str, int]:
    """Return the field separator of `file`, and the number of lines that declare it."""
    filled_lines = filter(str.strip, islice(_iter_lines(file), MAX_SHEET_ROWS))
    lines = [
        line[:_SEPARATOR_SAMPLE_LINE_LENGTH].rstrip("\r\n")
        for line in islice(filled_lines, _SEPARATOR_SAMPLE_LINE_COUNT)
    ]
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?[,;\t]*', lines[0], re.IGNORECASE)):
        return declared[1], 1
    return _detect_separator(lines), 0


def _detect_separator(lines: list[str]) -> str:
    sample = "\n".join(lines)
    # One header above numbers such as 12,5 or 1,200 is a single column, which a tab does not split.
    if (
        lines
        and not re.search("[\t;|,]", lines[0])
        and "," in sample
        and all(map(parse_number_text, lines[1:]))
    ):
        return "\t"
    candidates = [separator for separator in _SEPARATORS if separator in sample]
    if len(candidates) == 1 and all(candidates[0] in line for line in lines):
        return candidates[0]
    if candidates:
        # Imported only when there is a choice to make, since the import takes 0.2 s.
        from clevercsv import Detector

        dialect = Detector().detect(sample, delimiters=candidates, method="consistency")
        if dialect and dialect.delimiter:
            return str(dialect.delimiter)
    rows = [line.split() for line in lines]
    is_aligned = len(set(map(len, rows))) == 1 and all(
        sum(map(bool, map(_POINT_NUMBER.fullmatch, fields))) > 1 for fields in rows[1:]
    )
    if is_aligned and not re.search(r"\d \d{3}\b(?!\.)", sample if len(rows[0]) == 2 else ""):
        return " "
    return "\t" if re.search(r"\d,\d", sample) else ","


def _iter_rows(
    lines: Iterator[str], separator: str, bounds: CellRange, file_name: str
) -> Iterator[Sequence[str]]:
    """Yield the rows of `lines` within `bounds`, and raise InputError as soon as they exceed a limit."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    filled_count, line_number, width, previous_length = 0, 0, 0, 2
    try:
        for row_number, row in enumerate(bounds.mask_rows(reader, ""), 1):
            # An unclosed quotation mark makes the following rows part of one cell.
            if reader.line_num > line_number + 1 and any(
                _contains_rows(cell, separator, previous_length) for cell in row
            ):
                raise csv.Error
            line_number, previous_length = reader.line_num, len(row)
            if not any(row):
                limits.require_at_most(row_number, MAX_SHEET_ROWS, "rows, blank ones included,")
                yield ()
                continue
            filled_count += 1
            if any(row[width:]):
                width = measure_used_width([row])
            if filled_count > limits.MAX_ROWS + 1:
                raise InputError(
                    f"{file_name} has more rows than the limit of {limits.MAX_ROWS:,}. "
                    "Select fewer with --range."
                )
            limits.require_size_limit(filled_count, width)
            yield row
    except csv.Error as error:
        raise InputError(
            f"{file_name} has a quotation mark on line {line_number + 1} that is never closed, "
            "or too long a cell. "
            "Correct that line, or save the file from Excel."
        ) from error


def _contains_rows(cell: str, separator: str, width: int) -> bool:
    lines = cell.splitlines()[1:]
    return width > 1 and any(
        line.count(separator) >= width - 1
        and re.search(rf"\d{re.escape(separator)}\S|{re.escape(separator)}\d", line)
        for line in lines
    )


def _require_no_overflow(rows: list[Sequence[str]], separator: str, file_name: str) -> None:
    """Reject a row that an unquoted separator, as in 1,200 or Smith, J, makes wider than the header."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if len(widths) < 2:
        return
    is_numeric = (any(map(_POINT_NUMBER.fullmatch, row)) for row in rows)
    first_data_index = next(
        (index for index, numeric in enumerate(is_numeric) if numeric and len(rows[index]) > 2), 0
    )
    width = max(map(len, rows[:first_data_index]), default=0)
    if width < 2 or (width < len(rows[first_data_index]) and not all(rows[first_data_index - 1])):
        return
    for row_number, row in enumerate(rows[first_data_index:], first_data_index + 1):
        if (
            any(cell.strip() for cell in row[width:])
            and any(map(_POINT_NUMBER.fullmatch, row))
            and ": " not in row[0]
        ):
            raise InputError(
                f"Row {row_number} of {file_name} has {len(row)} cells, but its header has {width}. "
                f"Put quotation marks around any cell that holds {separator!r}, or add the missing header."
            )


def _convert_numbers(rows: list[Sequence[str]], separator: str) -> SheetRows:
    """Convert plain numerals to floats. A column with an ambiguous 1.234 stays text for the table reader."""
    filled_rows = [row for row in rows if row]
    columns = list(zip_longest(*filled_rows, fillvalue=""))
    marks = {mark for column in columns for mark in _find_decimal_marks(column)}
    is_decimal_point = separator == "," and "," not in marks
    converted = zip(*(_convert_column(column, is_decimal_point) for column in columns), strict=True)
    return SheetRows((next(converted) if row else () for row in rows), separator, "".join(sorted(marks)))


def _find_decimal_marks(column: Sequence[str]) -> set[str]:
    numbers = (parse_number_text(text) for text in column[:_SAMPLE_LINE_COUNT])
    return {number.implied_decimal_mark for number in numbers if number and number.is_unit_known} - {""}


def _convert_column(column: Sequence[str], is_decimal_point: bool) -> Sequence[Cell]:
    joined = "\n".join(column)
    has_commas = "," in joined
    if _AMBIGUOUS_NUMBER.search(joined) and (
        has_commas or not is_decimal_point or _has_possible_thousands_points(column, joined)
    ):
        return [text or None for text in column]
    is_plain = _POINT_NUMBER.fullmatch
    cells: list[Cell] = [float(text) if is_plain(text) else text or None for text in column]
    if has_commas and "." not in joined:
        cells = [
            float(c.replace(",", ".")) if isinstance(c, str) and _COMMA_NUMBER.fullmatch(c) else c
            for c in cells
        ]
    return cells


def _has_possible_thousands_points(column: Sequence[str], joined: str) -> bool:
    """Return whether `column` has whole numbers, and a point only in numbers such as 1.925."""
    return any(map(str.isdecimal, column)) and len(_AMBIGUOUS_NUMBER.findall(joined)) == sum(
        "." in text and bool(_POINT_NUMBER.fullmatch(text)) for text in column
    )
