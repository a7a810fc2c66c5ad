"""Build the errors for invalid cells."""

from xlcostml.errors import CellError, InputError
from xlcostml.tables.grid import format_column_letters
from xlcostml.tables.names import format_quoted
from xlcostml.tables.parsing.cells import format_cell_text
from xlcostml.tables.region import TableRegion
from xlcostml.tables.types import Cell


def describe_invalid_cell(name: str, cell: Cell, location: str, expected: str = "a number") -> str:
    """Return the first clause of an error message, such as `"Mass" is blank in row 7`."""
    if cell is None:
        return f"{format_quoted(name)} is blank in {location}"
    if isinstance(cell, CellError):
        return f"{format_quoted(name)} is {cell.code} in {location}"
    text = format_quoted(format_cell_text(cell))
    return f"{format_quoted(name)} is {text} in {location}, where it needs {expected}"


def make_invalid_cell_error(name: str, cell: Cell, location: str, expected: str = "a number") -> CellError:
    """Return the error for `cell` in column `name`. An error value keeps its own code and reason."""
    if isinstance(cell, CellError):
        message = f"{describe_invalid_cell(name, cell, location)}. Correct that cell. {cell.reason}"
        return cell.with_reason(message.strip())
    return InputError(f"{describe_invalid_cell(name, cell, location, expected)}. {get_fix_hint(cell)}.")


def get_fix_hint(cell: Cell) -> str:
    """Return the instruction that fixes an invalid `cell`."""
    return "Fill it in" if cell is None else "Correct it"


def make_region_cell_error(
    region: TableRegion, column_index: int, row_index: int, expected: str = "a number"
) -> CellError:
    """Return the error for the cell of `region` at `column_index` and `row_index`."""
    return make_invalid_cell_error(
        region.headers[column_index].name,
        region.columns[column_index].get_cell(row_index),
        region.format_location(row_index),
        expected,
    )


def make_header_error(region: TableRegion, column_index: int) -> CellError:
    """Return the error for the header at `column_index`, which is an error value."""
    error = region.headers[column_index].error or InputError("")
    letters = format_column_letters(region.columns[column_index].source_index)
    return CellError(
        error.code, f"The header of the data's column {letters} is {error.code}. Correct that cell."
    )
