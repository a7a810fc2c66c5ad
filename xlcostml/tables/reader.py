"""Read cells into a `Table`. Formulas, the ribbon, Calc, the command line and the estimators all use this."""

from dataclasses import replace

import numpy as np

from xlcostml.errors import CellError, InputError
from xlcostml.tables.case_values import find_new_levels
from xlcostml.tables.categories import Levels, read_labels
from xlcostml.tables.cell_errors import describe_invalid_cell, get_fix_hint, make_invalid_cell_error
from xlcostml.tables.detection.leaks.series import Series
from xlcostml.tables.detection.roles import (
    ColumnRoles,
    add_default_headers,
    assign_column_roles,
    read_row_names,
    select_driver_columns,
)
from xlcostml.tables.detection.unit_errors import find_costs_in_wrong_unit
from xlcostml.tables.driver_columns import (
    DriverColumn,
    encode_driver,
    find_incomplete_columns,
    read_driver_column,
    screen_for_leaks,
)
from xlcostml.tables.names import format_quoted, format_quoted_list
from xlcostml.tables.parsing.cells import BLANK, PLACEHOLDER, TEXT_NUMBER, format_cell_text
from xlcostml.tables.parsing.numbers import FISCAL_YEAR
from xlcostml.tables.region import TableRegion, read_region
from xlcostml.tables.role_columns import (
    detect_group_column,
    drop_excluded_rows,
    read_metadata,
    read_number_role,
)
from xlcostml.tables.table import Cases, Driver, DriverMatrix, Exclusion, ImputedCell, ReadOptions, Table
from xlcostml.tables.targets import read_cost, read_outcome, require_no_errors
from xlcostml.tables.types import Cell, FloatArray, IndexArray, Rows

_DEFAULT_OPTIONS = ReadOptions()


def read_table(cells: Rows, options: ReadOptions = _DEFAULT_OPTIONS) -> Table:
    """Locate and read the table in `cells` with `options`. Raise CellError if it is invalid."""
    region, roles = assign_column_roles(read_region(cells, options.cost), options)
    return TableReader(region, roles, options).read()


def read_column_names(cells: Rows) -> tuple[str, ...]:
    """Return the column names of `cells` as `cost=` and `drivers=` accept them, without requiring a cost."""
    return tuple(header.name for header in add_default_headers(read_region(cells), _DEFAULT_OPTIONS).headers)


class TableReader:
    """Converts the columns of a region, whose roles are assigned, to a `Table`."""

    def __init__(self, region: TableRegion, roles: ColumnRoles, options: ReadOptions) -> None:
        self.region = drop_excluded_rows(region, roles)
        self.roles = roles
        self.options = options
        self.row_count = len(self.region.source_row_indexes)
        self.notes = [self.region.describe_location()]
        self.cautions: list[str] = []
        self.row_errors: dict[int, CellError] = {}
        self.dropped_rows: list[Exclusion] = []
        self.excluded_columns: dict[int, str] = {}

    def read(self) -> Table:
        """Return the table. Call this once for each reader."""
        region, roles, options = self.region, self.roles, self.options
        cost, unreadable_rows = self._read_cost()
        is_past = ~np.isnan(cost) if options.needs_cost else np.ones(self.row_count, np.bool_)
        is_past[unreadable_rows] = True
        past_indexes, case_indexes = np.flatnonzero(is_past), np.flatnonzero(~is_past)
        if options.group is None and options.needs_cost:
            self.roles = roles = replace(roles, group_index=detect_group_column(region, roles, past_indexes))
        drivers = self._read_drivers(cost, past_indexes)
        weights = self._read_role_column(roles.weights_index, "weights", past_indexes)
        time = self._read_role_column(roles.time_index, "time", past_indexes)
        role_columns = [column for column in (weights, time) if column]
        history_indexes = self._select_history_rows(drivers, role_columns, past_indexes, unreadable_rows)
        values = np.empty((self.row_count, len(drivers)))
        columns = tuple(
            encode_driver(region, driver, history_indexes, values[:, j], self.notes)
            for j, driver in enumerate(drivers)
        )
        driver_errors = self._find_case_errors(drivers, columns, values, case_indexes)
        self.row_errors |= {row: next(iter(errors.values())) for row, errors in driver_errors.items()}
        if self.row_errors:
            rows = list(self.row_errors)
            values[rows] = np.where(np.isnan(values[rows]), values[history_indexes[0]], values[rows])
        if roles.text_index is not None:
            require_no_errors(region, roles.text_index)
        descriptions = (
            None if roles.text_index is None else tuple(read_labels(region.columns[roles.text_index]))
        )
        column_exclusions = [
            Exclusion("column", self._get_column_name(index), reason)
            for index, reason in sorted(self.excluded_columns.items())
        ]
        metadata, group_labels, group_note = read_metadata(region, roles, history_indexes, options.group)
        metadata = replace(
            metadata,
            weights=weights.numeric.values[history_indexes] if weights else None,
            time=time.numeric.values[history_indexes] if time else None,
        )
        decimal_marks = {driver.numeric.decimal_mark for driver in drivers} - {""}
        matrix = DriverMatrix(columns, values, descriptions, time.numeric.values if time else None)
        if weights:
            matrix = replace(
                matrix, weights=np.where(weights.numeric.values > 0, weights.numeric.values, np.nan)
            )
        uncertain_values = {
            (row, j): value
            for j, driver in enumerate(drivers)
            for row, value in driver.uncertain_values.items()
        }
        if options.missing == "impute" and len(case_indexes):
            getters = [region.columns[driver.column_index].get_cell for driver in drivers]
            matrix = replace(
                matrix, is_new_level=find_new_levels(values, columns, lambda row, j: getters[j](row))
            )
        named_indexes = roles.driver_indexes or []
        unit_caution = self._describe_unit_errors(values, cost, history_indexes)
        return Table(
            rows=Cases(
                self.names, matrix, dict(sorted(self.row_errors.items())), driver_errors, uncertain_values
            ),
            history_indexes=history_indexes,
            case_indexes=case_indexes,
            cost_name=self._get_column_name(roles.cost_index),
            cost=cost[history_indexes],
            text_name=self._get_column_name(roles.text_index),
            metadata=metadata,
            exclusions=(*self.dropped_rows, *region.exclusions, *column_exclusions),
            notes=tuple(filter(None, [*self.notes, group_note])),
            cautions=tuple(filter(None, [unit_caution, *self.cautions])),
            cost_unit_caution=unit_caution,
            name_column_header=self._get_column_name(self.name_index),
            driver_count_after_text=sum(driver.column_index > (roles.text_index or 0) for driver in drivers),
            decimal_mark=decimal_marks.pop() if len(decimal_marks) == 1 else "",
            source_row_indexes=region.source_row_indexes,
            weights_name=self._get_column_name(roles.weights_index),
            group_name=self._get_column_name(roles.group_index),
            group_labels=group_labels,
            time_column=encode_driver(region, time, history_indexes, np.empty(self.row_count), [])
            if time
            else None,
            imputes_missing=options.missing == "impute",
            imputed_cells=self._list_imputed_cells(drivers, values, set(case_indexes.tolist())),
            has_reordered_drivers=named_indexes != sorted(named_indexes),
        )

    def _read_drivers(self, cost: FloatArray, past_indexes: IndexArray) -> list[DriverColumn]:
        """Select and read the drivers, and set the row names and the excluded columns."""
        region, roles = self.region, self.roles
        indexes, self.name_index, self.excluded_columns = select_driver_columns(region, roles, past_indexes)
        self.names = read_row_names(region, self.name_index)
        drivers = [
            read_driver_column(region, index, past_indexes, is_category=index in roles.category_indexes)
            for index in indexes
        ]
        for driver in drivers:
            if driver.labels is None:
                self._add_text_number_note(driver.column_index, driver.numeric.unit)
        # Before missing values are handled, so that a blank in an excluded column never costs a row.
        if self.options.needs_cost and self.options.outcome is None:
            rows = past_indexes[~np.isnan(cost[past_indexes])]
            marked_indexes = {index for index in indexes if region.headers[index].has_driver_mark}
            reasons, cautions = screen_for_leaks(
                drivers,
                Series(self._get_column_name(roles.cost_index), cost[rows]),
                rows,
                roles.named_indexes | marked_indexes,
                drops_leaks=self.options.drop_cost_copies,
            )
            self.excluded_columns |= reasons
            self.cautions += cautions
            drivers = [driver for driver in drivers if driver.column_index not in reasons]
        if not drivers and roles.driver_indexes is None and roles.text_index is None:
            self._require_no_other_columns()
        if self.options.missing != "error" and roles.driver_indexes is None:
            drops_rows = self.options.missing == "drop"
            self.excluded_columns |= find_incomplete_columns(
                drivers, cost, past_indexes, drops_rows=drops_rows
            )
        return [driver for driver in drivers if driver.column_index not in self.excluded_columns]

    def _require_no_other_columns(self) -> None:
        """Raise InputError if detection left no driver, unless the table has only a cost."""
        reasons = self.excluded_columns | (
            {} if self.name_index is None else {self.name_index: "it names the rows"}
        )
        if reasons and self.options.needs_cost:
            details = "; ".join(
                f"{format_quoted(self._get_column_name(index))}: {reasons[index]}"
                for index in sorted(reasons)[:5]
            )
            raise InputError(
                f"The data has no driver ({details}). Add one, or name one with drivers=. "
                "For the plain average, use drivers=none."
            )

    def _read_role_column(
        self, column_index: int | None, option: str, rows: IndexArray
    ) -> DriverColumn | None:
        if column_index is None:
            return None
        numeric = read_number_role(self.region, column_index, option, rows)
        return DriverColumn(
            column_index, self._get_column_name(column_index), np.isnan(numeric.values), numeric
        )

    def _get_column_name(self, column_index: int | None) -> str:
        return "" if column_index is None else self.region.headers[column_index].name

    def _format_location(self, row: int) -> str:
        location = self.region.format_location(row)
        # A default name counts programs, so it differs from the source row's number.
        if self.name_index is None and self.names[row].lower() == location.removesuffix(" of the range"):
            return location
        return f"{location} ({'program ' * (self.name_index is None)}{format_quoted(self.names[row])})"

    def _read_cost(self) -> tuple[FloatArray, list[int]]:
        column_index = self.roles.cost_index
        if column_index is None:
            return np.full(self.row_count, np.nan), []
        if self.options.outcome is not None:
            return read_outcome(self.region, column_index, self.options.outcome), []
        cost, unit, unreadable_rows = read_cost(self.region, column_index)
        self._add_text_number_note(column_index, unit)
        if not self.options.needs_cost:
            return cost, []
        name = format_quoted(self._get_column_name(column_index))
        column, unknown_rows = self.region.columns[column_index], np.flatnonzero(np.isnan(cost)).tolist()
        if len(unknown_rows) == self.row_count:
            text = next((format_cell_text(cell) for cell in column.cells if cell), None)
            example = "" if text is None else f", only text such as {format_quoted(text)}"
            raise InputError(
                f"{name} has no numbers{example}. "
                "Enter the costs of past programs, or name another column with cost=."
            )
        words = {
            format_cell_text(column.get_cell(row)) for row in set(unknown_rows) - set(unreadable_rows)
        } - {"", "?"}
        if words:
            word_list = format_quoted_list(sorted(words), "or")
            self.cautions.append(f"Rows where {name} is {word_list} are estimated, not used as history.")
        return cost, unreadable_rows

    def _add_text_number_note(self, column_index: int, unit: str) -> None:
        if TEXT_NUMBER in self.region.columns[column_index].kinds or unit:
            detail = {"": "", "%": " (15% is 0.15)", FISCAL_YEAR: " (FY19 is 2019)"}.get(unit, f", in {unit}")
            name = format_quoted(self._get_column_name(column_index))
            self.notes.append(f"The text in {name} was read as numbers{detail}.")

    def _select_history_rows(
        self,
        drivers: list[DriverColumn],
        role_columns: list[DriverColumn],
        past_indexes: IndexArray,
        unreadable_rows: list[int],
    ) -> IndexArray:
        """Return the history indexes, and record an error for every past program that cannot be used."""
        invalid_cells = dict.fromkeys(unreadable_rows, (self.roles.cost_index or 0, "a number"))
        masks = [(column, column.is_missing) for column in (*role_columns, *drivers)]
        if self.options.missing == "impute" and drivers:
            # Imputation needs at least one known driver in the row.
            is_empty = np.all([driver.is_missing for driver in drivers], axis=0)
            masks[len(role_columns) :] = [(drivers[0], is_empty)] if self.roles.text_index is None else []
            masks += [
                (driver, driver.is_missing) for driver in drivers if driver.is_missing[past_indexes].all()
            ]
        for column, is_missing in masks:
            for row in is_missing.nonzero()[0].tolist():
                invalid_cells.setdefault(row, (column.column_index, column.expected))
        if not invalid_cells:
            return past_indexes
        incomplete_rows = past_indexes[np.isin(past_indexes, list(invalid_cells))].tolist()
        should_raise = self.options.missing == "error" or len(incomplete_rows) == len(past_indexes)
        for row in incomplete_rows:
            column_index, expected = invalid_cells[row]
            cell = self.region.columns[column_index].get_cell(row)
            description = describe_invalid_cell(
                self._get_column_name(column_index), cell, self._format_location(row), expected
            )
            if should_raise:
                hint = _format_missing_value_hint(cell, len(incomplete_rows), len(past_indexes))
                raise InputError(f"{description}. {hint}")
            if self.name_index is None:
                # The name "Row 6" counts programs, so a source row number beside it would mislead.
                description = describe_invalid_cell(
                    self._get_column_name(column_index), cell, "that row", expected
                )
            self.dropped_rows.append(Exclusion("row", self.names[row], description))
            self.row_errors[row] = self._make_cell_error(row, column_index, expected)
        return np.setdiff1d(past_indexes, incomplete_rows)

    def _find_case_errors(
        self, drivers: list[DriverColumn], columns: tuple[Driver, ...], values: FloatArray, cases: IndexArray
    ) -> dict[int, dict[int, CellError]]:
        """Return the error of each invalid cell of `cases` that is not imputed, by row and driver."""
        errors: dict[int, dict[int, CellError]] = {}
        for case_index, j in np.argwhere(np.isnan(values[cases])).tolist():
            row, driver = int(cases[case_index]), drivers[j]
            kind = self.region.columns[driver.column_index].kinds[row]
            label = driver.labels[row] if driver.labels else ""
            is_imputable = label or (
                kind in (BLANK, PLACEHOLDER) and not all(d.is_missing[row] for d in drivers)
            )
            if self.options.missing != "impute" or not is_imputable:
                errors.setdefault(row, {})[j] = (
                    Levels(columns[j].levels).make_unknown_level_error(
                        driver.name, label, self._format_location(row)
                    )
                    if label
                    else self._make_cell_error(row, driver.column_index, driver.expected)
                )
        return errors

    def _list_imputed_cells(
        self, drivers: list[DriverColumn], values: FloatArray, case_rows: set[int]
    ) -> tuple[ImputedCell, ...]:
        if self.options.missing != "impute":
            return ()
        cells = []
        for row, j in np.argwhere(np.isnan(values)).tolist():
            if row not in self.row_errors:
                text = format_cell_text(self.region.columns[drivers[j].column_index].get_cell(row))
                cells.append(ImputedCell(row, self.names[row], drivers[j].name, text, row in case_rows))
        return tuple(cells)

    def _make_cell_error(self, row: int, column_index: int, expected: str) -> CellError:
        cell = self.region.columns[column_index].get_cell(row)
        return make_invalid_cell_error(
            self._get_column_name(column_index), cell, self._format_location(row), expected
        )

    def _describe_unit_errors(self, values: FloatArray, cost: FloatArray, history_indexes: IndexArray) -> str:
        """Return a caution about the costs that seem to be in another unit, or ""."""
        if not self.options.needs_cost:
            return ""
        powers = find_costs_in_wrong_unit(values.take(history_indexes, axis=0), cost[history_indexes])
        clauses = [
            f"{cost[row]:,.10g} in {self._format_location(row)}, about {1000 ** abs(power):,} times "
            f"{'more' if power > 0 else 'less'} than the other rows suggest"
            for row, power in zip(history_indexes[list(powers)].tolist()[:5], powers.values(), strict=False)
        ]
        name = format_quoted(self._get_column_name(self.roles.cost_index))
        return f"{name} is {', and '.join(clauses)}. Check its unit." if clauses else ""


def _format_missing_value_hint(cell: Cell, incomplete_count: int, program_count: int) -> str:
    if incomplete_count == program_count:
        return "No past program has every value. Fill them in, or leave columns out with drivers=."
    suffix = {1: "", 2: " One more row lacks a value."}.get(
        incomplete_count, f" {incomplete_count - 1:,} more rows lack a value."
    )
    return f"{get_fix_hint(cell)}, or leave such rows out with the option missing=drop.{suffix}"
