"""Findings on how a table was read: its drivers, row roles, exclusions and imputed cells."""

from collections.abc import Iterator

from xlcostml.evaluation.diagnostics.base_year import check_base_year
from xlcostml.evaluation.diagnostics.finding import COST_UNIT_CHECK, Finding, format_truncated_list
from xlcostml.evaluation.validated_model import ValidationContext
from xlcostml.preprocessing.weights import compute_effective_count
from xlcostml.tables.names import format_quoted
from xlcostml.tables.table import Table

MAX_LISTED_EXCLUSIONS = 50
IMPUTED_CHECK = "Imputed"
# Identifies the reader's note on a group column.
GROUPING_PHRASE = "are held out together"


def describe_table(context: ValidationContext) -> Iterator[Finding]:
    """Yield the cost column, rows, drivers, row roles, notes, cautions and imputed cells of `context`."""
    table = context.table
    yield Finding("Cost column", False, f"The cost is {table.cost_name}.")
    counts = f"{len(table.cost):,} past programs and {len(table.case_indexes):,} to estimate."
    yield Finding("Rows", False, counts, len(table.cost))
    for driver in table.columns:
        kind = (
            f"a category: {format_truncated_list(driver.levels)}"
            if driver.kind == "category"
            else f"a {driver.kind}"
        )
        shift_note = (
            f" It is sometimes zero, so a power equation adds {driver.shift:g}." if driver.shift else ""
        )
        yield Finding("Driver", False, f"{driver.name} is {kind}.{shift_note}")
    yield from (Finding("Reading", False, note) for note in list_reading_notes(table))
    yield from describe_row_roles(context)
    yield from list_table_cautions(table)
    yield from list_imputed_cells(context)


def list_reading_notes(table: Table) -> list[str]:
    """Return the notes of `table`, except those that `describe_row_roles` yields."""
    return [note for note in table.notes if GROUPING_PHRASE not in note]


def list_table_cautions(table: Table) -> Iterator[Finding]:
    """Yield the excluded rows and columns of `table`, then the cautions from reading it."""
    for exclusion in table.exclusions[:MAX_LISTED_EXCLUSIONS]:
        yield Finding(
            f"{exclusion.axis.capitalize()} left out",
            exclusion.axis == "row",
            f"{exclusion.name}: {exclusion.reason}",
        )
    if (omitted_count := len(table.exclusions) - MAX_LISTED_EXCLUSIONS) > 0:
        yield Finding(
            "Row left out", True, f"{omitted_count:,} more rows or columns were left out.", omitted_count
        )
    yield from list_reading_cautions(table)


def list_reading_cautions(table: Table) -> Iterator[Finding]:
    """Yield the cautions about the rows and columns of `table` that were kept."""
    yield from (
        Finding(COST_UNIT_CHECK if caution == table.cost_unit_caution else "Table", True, caution)
        for caution in table.cautions
    )
    yield from check_base_year(table)


def describe_row_roles(context: ValidationContext) -> Iterator[Finding]:
    """Yield the weights, groups and time order of the rows of `context`, where it has them."""
    table, training_set = context.table, context.training_set
    if training_set.weights is not None:
        effective_count = compute_effective_count(training_set.weights)
        text = f"Rows are weighted by {table.weights_name}, and count as {effective_count:,.1f} equal rows."
        yield Finding("Weights", False, text, effective_count)
    group_count = training_set.splitter.group_count
    column_notes = (note for note in table.notes if GROUPING_PHRASE in note)
    for note in filter(None, (*column_notes, training_set.grouping_note)):
        yield Finding("Groups", False, note, group_count)
    if table.time_column:
        text = (
            f"Each held-out program is estimated only from programs with an earlier {table.time_column.name}."
        )
        yield Finding("Time", False, text)


def list_imputed_cells(context: ValidationContext) -> Iterator[Finding]:
    """Yield every imputed cell of the history of `context` with its value, then those of its cases."""
    for row_name, driver_name, value in context.training_set.get_imputed_cells():
        yield Finding(
            IMPUTED_CHECK, False, f"{row_name}: {driver_name} is missing, and was imputed as {value}."
        )
    for cell in (cell for cell in context.table.imputed_cells if cell.is_case):
        content = format_quoted(cell.text) if cell.text else "blank"
        text = f"{cell.row_name}: {cell.driver_name} is {content}, so its estimate averages over that driver."
        yield Finding(IMPUTED_CHECK, False, text)
