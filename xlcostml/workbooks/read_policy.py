"""The policy by which the command line, Excel's ribbon and Calc's menu read a table.

A formula rejects a missing driver and a column computed from the cost, and reads hidden cells. By default, a
command imputes the first, excludes the other two, and reports what it did.
"""

from collections.abc import Sequence
from dataclasses import replace

from xlcostml.fitting.options import Options
from xlcostml.fitting.specs import build_lot_options, build_read_options, compares_lots
from xlcostml.models.registry import Method
from xlcostml.tables.lots.reader import pair_with_lots, read_lots
from xlcostml.tables.table import ReadOptions, Table
from xlcostml.tables.types import Rows
from xlcostml.workbooks.reading.displayed_table import read_displayed_table
from xlcostml.workbooks.reading.formatting import NO_FORMATTING, SheetFormatting


def apply_command_defaults(options: Options) -> Options:
    """Return a copy of `options` in which unset options have the commands' default values."""
    return {**options, "missing": options.get("missing", "impute")}


def build_command_read_options(options: Options) -> ReadOptions:
    """Return the `ReadOptions` with which a command reads a table, given the user's `options`."""
    return replace(build_read_options(apply_command_defaults(options)), drop_cost_copies=True)


def read_command_table(
    cells: Rows, options: Options, formatting: SheetFormatting = NO_FORMATTING, method: Method | None = None
) -> Table:
    """Read the table in `cells` as a command does, given the user's `options` and the cells' `formatting`.

    If `method` is a learning curve, it is a LotTable: hidden lots are left out, but their units count.
    """

    def read_visible_cells(read_options: ReadOptions) -> Table:
        return read_displayed_table(cells, read_options, formatting).table

    read_options = build_command_read_options(options)
    if method is not None and method.reads_lots:
        return read_lots(cells, read_options, build_lot_options(options), read_visible_cells)
    return read_visible_cells(read_options)


def pair_command_table(table: Table, cells: Rows, options: Options, methods: Sequence[Method] = ()) -> Table:
    """Return `table`, read from `cells`, with its `lots` set if comparing `methods` includes the curves.

    The lots take the costs of `table`, so any conversion of the costs must come first.
    """
    if not compares_lots(table, options, methods):
        return table
    return pair_with_lots(table, cells, build_command_read_options(options), build_lot_options(options))
