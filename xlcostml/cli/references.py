"""Flag values that may refer to cells: an index or a correlation matrix."""

import re
from pathlib import Path

from xlcostml.cli.flags import TABLE_SUFFIXES
from xlcostml.tables.grid import is_blank_row
from xlcostml.tables.types import Value
from xlcostml.workbooks.reading import read_file

_FILE_PATTERN = re.compile(rf"(.+(?:{'|'.join(map(re.escape, TABLE_SUFFIXES))}))(?:!(.*))?", re.IGNORECASE)


def read_value_or_range(text: str, default_file: Path, encoding: str | None) -> Value:
    """Return the cells of FILE, FILE!Sheet, FILE!Sheet!A1:C9 or Sheet!A1:C9 in `text`, or else `text`.

    Without a file, the sheet is in `default_file`.
    """
    match = _FILE_PATTERN.fullmatch(text)
    if not match and "!" not in text:
        return text
    path, location = (Path(match[1]), match[2] or "") if match else (default_file, text)
    is_range = ":" in location.rpartition("!")[2]
    sheet, cell_range = (None, location) if is_range else (location.strip("!'") or None, None)
    rows = [row for row in read_file(path, sheet, cell_range, encoding).cells if not is_blank_row(row)]
    left = min(next(index for index, cell in enumerate(row) if not is_blank_row([cell])) for row in rows)
    width = max(map(len, rows))
    return [[*row[left:], *[None] * (width - max(len(row), left))] for row in rows]
