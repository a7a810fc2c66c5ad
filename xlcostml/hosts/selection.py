"""A selected table, and the columns and other inputs that the user confirms before a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from xlcostml.errors import CellError, InputError
from xlcostml.fitting.option_parsers import parse_name_list
from xlcostml.fitting.options import COMPARE_OPTIONS, MODEL_OPTIONS, Options, parse_options
from xlcostml.fitting.values import as_cell, as_text
from xlcostml.models.registry import Method
from xlcostml.tables.lots.reader import LotTable
from xlcostml.tables.names import find_name_index, format_quoted, format_quoted_list
from xlcostml.tables.reader import read_column_names
from xlcostml.tables.table import Table
from xlcostml.tables.types import Rows, Value
from xlcostml.workbooks.normalization import NormalizationRequest, parse_normalization, read_normalized_table
from xlcostml.workbooks.read_policy import build_command_read_options, read_command_table
from xlcostml.workbooks.reading.displayed_table import HIDDEN_REASON, read_displayed_table
from xlcostml.workbooks.reading.formatting import NO_FORMATTING, SheetFormatting

# A message box holds 1,024 characters, its question included.
MAX_MESSAGE_LENGTH = 900
MAX_LISTED_EXCLUSIONS = 3
ALL_DRIVERS = "all"


@dataclass(frozen=True)
class Selection:
    """The selected `cells` and the user's column choices.

    `address` is absolute and includes the sheet: `'Past programs'!$A$1:$E$48`. `cost` and `drivers` are the
    user's input: comma-separated headers, or their numbers in `SelectionPreview.columns`. A blank one is
    detected automatically. `cells` include the hidden ones, which `formatting` identifies.
    `inputs` are the answers to the command's prompts by name: text, or the cells of a range.
    """

    cells: Rows
    address: str
    cost: str = ""
    drivers: str = ""
    formatting: SheetFormatting = NO_FORMATTING
    inputs: Mapping[str, Value] = field(default_factory=dict)

    def read_headers(self) -> tuple[str, ...]:
        """Return the column names of the selected table."""
        return read_column_names(self.cells)

    def build_options(self) -> Options:
        """Return options for the explicit choices only, so that the reader still reports its exclusions."""
        headers, options = self.read_headers(), Options()
        if self.cost.strip():
            options["cost"] = _resolve_header(self.cost.strip(), headers)
        if self.drivers.strip().lower() not in ("", ALL_DRIVERS):
            # Where the comma is the decimal separator, lists are entered with semicolons.
            driver_list = self.drivers if "," in self.drivers else self.drivers.replace(";", ",")
            options["drivers"] = tuple(
                _resolve_header(name, headers) for name in parse_name_list(driver_list, "drivers")
            )
        return options

    def build_report_options(self, method: Method | None) -> Options:
        """Return the options for a report on `method`, or on a comparison if it is None."""
        options = self.build_options()
        # A dialog returns the detected drivers too. They must not make the year of the money a driver.
        if (method and method.reads_lots) or (self.build_normalization() and self._has_default_drivers()):
            options.pop("drivers", None)
        return options | parse_options(
            self.inputs.get("options"), MODEL_OPTIONS if method else COMPARE_OPTIONS
        )

    def build_normalization(self) -> NormalizationRequest | None:
        """Return the conversion of costs that `inputs` describe, or None if they have no year."""
        year, base_year, index = (self.inputs.get(name) for name in ("year", "base_year", "index"))
        if year is None:
            if base_year is not None or index is not None:
                raise InputError(
                    "The year of the money is blank. Give it, or clear the base year and the index."
                )
            return None
        year = as_text(year, "year")
        headers_by_number = {str(number): header for number, header in enumerate(self.read_headers(), 1)}
        return parse_normalization(
            headers_by_number.get(year, year),
            as_cell(base_year, "base year"),
            index,
            self.inputs.get("index_options"),
        )

    def _has_default_drivers(self) -> bool:
        try:
            detected = replace(self, drivers="").load_table().columns
        except CellError:
            return False
        return {driver.name for driver in detected} == set(self.build_options().get("drivers", ()))

    def load_table(self) -> Table:
        """Read the visible part of the selected table."""
        return read_command_table(self.cells, self.build_options(), self.formatting)

    def load_formula_table(self) -> tuple[Table, Options]:
        """Return the table, and the options with which a live formula on `address` reads the same one.

        Raises `InputError` if no options can, since a formula receives neither visibility nor formats.
        """
        options = self.build_options()
        displayed = read_displayed_table(self.cells, build_command_read_options(options), self.formatting)
        if displayed.hidden_row_count:
            raise InputError(
                f"This command inserts formulas, which would also read the hidden programs "
                f"({displayed.hidden_row_count:,}). Unhide them, or copy the visible cells to a new sheet."
            )
        if displayed.duration_names:
            raise InputError(
                "This command inserts formulas, which would read the durations in "
                f"{format_quoted_list(displayed.duration_names)} as days. "
                "Multiply them by 24, and format them as numbers."
            )
        if displayed.hidden_column_count:
            options["drivers"] = tuple(driver.name for driver in displayed.table.columns)
        return displayed.table, options


@dataclass(frozen=True)
class SelectionPreview:
    """The contents of the confirmation dialog. Unless `is_valid`, `text` is the error's reason."""

    is_valid: bool
    text: str
    # The numbered headers, displayed with the prompts. They are "" if the command has no columns to choose.
    columns: str
    # The default input of each prompt.
    cost: str
    drivers: str


def preview_selection(selection: Selection, method: Method | None = None) -> SelectionPreview:
    """Describe how `selection` is read for `method`. Raises `CellError` if it cannot be a table."""
    numbers_by_header = {header: str(number) for number, header in enumerate(selection.read_headers(), 1)}
    columns = truncate_message(
        ",  ".join(f"{number} = {header}" for header, number in numbers_by_header.items())
    )
    try:
        table, record = read_normalized_table(
            selection.cells,
            selection.build_report_options(method),
            selection.formatting,
            selection.build_normalization(),
            method,
        )
    except CellError as error:
        return SelectionPreview(
            False, error.reason, columns, selection.cost, selection.drivers or ALL_DRIVERS
        )
    names = (
        table.source_headers.values()
        if isinstance(table, LotTable)
        else [item.name for item in table.columns]
    )
    drivers = ", ".join(numbers_by_header[name] for name in names if name in numbers_by_header) or ALL_DRIVERS
    cost = numbers_by_header.get(record.original_cost_name if record else table.cost_name, selection.cost)
    text = _describe_table(table, selection.address, record.describe() if record else "")
    return SelectionPreview(True, text, columns, cost, drivers)


def _resolve_header(name_or_number: str, headers: Sequence[str]) -> str:
    headers_by_number = {str(number): header for number, header in enumerate(headers, 1)}
    return (
        headers_by_number.get(name_or_number) or headers[find_name_index(name_or_number, headers, "column")]
    )


def _describe_table(table: Table, address: str, conversion: str) -> str:
    lines = [
        f"Table: {address.replace('$', '')}",
        f"Past programs: {len(table.cost):,}. Cases to estimate: {len(table.case_indexes):,}.",
        "",
        f"Cost: {format_quoted(table.cost_name)}",
        f"Drivers: {format_quoted_list([driver.name for driver in table.columns]) or 'none'}",
        *filter(None, [conversion]),
    ]
    if hidden_axes := [item.axis for item in table.exclusions if item.reason == HIDDEN_REASON]:
        lines.append(
            f"Hidden rows left out: {hidden_axes.count('row'):,}. "
            f"Hidden columns left out: {hidden_axes.count('column'):,}."
        )
    exclusions = [item for item in table.exclusions if item.reason != HIDDEN_REASON]
    if exclusions:
        listed_exclusions = exclusions[:MAX_LISTED_EXCLUSIONS]
        lines += [
            "",
            *(
                f"The {exclusion.axis} {format_quoted(exclusion.name)} is left out: {exclusion.reason}."
                for exclusion in listed_exclusions
            ),
        ]
    if len(exclusions) > MAX_LISTED_EXCLUSIONS:
        lines.append(f"The result lists all {len(table.exclusions):,} that are left out.")
    return truncate_message("\n".join(lines))


def truncate_message(text: str) -> str:
    return text if len(text) <= MAX_MESSAGE_LENGTH else text[: MAX_MESSAGE_LENGTH - 3] + "..."
