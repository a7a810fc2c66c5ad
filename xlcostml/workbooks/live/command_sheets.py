"""The live sheets that the Fit, Check data and Help commands insert: inputs at the top, results below."""

import numpy as np

from xlcostml.errors import CellError
from xlcostml.fitting.options import Options, format_options
from xlcostml.fitting.specs import apply_command_form
from xlcostml.functions.dispatch import evaluate_formula
from xlcostml.functions.formulas import Call, Reference
from xlcostml.models.registry import Method
from xlcostml.tables.names import format_quoted_list
from xlcostml.tables.table import Driver, Table
from xlcostml.workbooks.live.blocks import CellBlock
from xlcostml.workbooks.live.sheet import LiveSheet
from xlcostml.workbooks.read_policy import apply_command_defaults
from xlcostml.workbooks.styles import DATE_FORMAT, choose_number_format

MAX_LISTED_CASES = 25
CASE_HEADERS = ("Case", "Estimate", "80% low", "80% high")
INPUTS_NOTE = 'Yellow cells are inputs. Add options such as "; seed=2": Help lists them.'
HELP_NOTE = "Type a function's name in the yellow cell to see its arguments and options."


def build_fit_sheet(method: Method, data: Reference, table: Table) -> LiveSheet:
    """Return a sheet that fits `method` to the range `data`, which the command has read as `table`.

    Raises `CellError` if the fit fails.
    """
    sheet = LiveSheet(f"CML {method.key}")
    # Without explicit drivers, a formula would keep a column that duplicates the cost.
    options: Options = {"drivers": tuple(driver.name for driver in table.columns)} if table.columns else {}
    options_cell = _add_header(
        sheet, f"{method.title}: {table.cost_name}", data, table, apply_command_form(method, options)
    )
    sheet.add_block(5, 0, "Model", "label")
    model = sheet.add_block(5, 1, Call(f"CML_{method.key}_FIT", data, None, options_cell), "plain")
    if isinstance(model.value, CellError):
        raise model.value
    if table.exclusions:
        excluded_names = format_quoted_list([exclusion.name for exclusion in table.exclusions])
        sheet.add_block(6, 0, "Left out at first", "label")
        sheet.add_block(6, 1, f"{excluded_names}. Check data says why.", "plain")
    results = {
        "Summary": Call("CML_SUMMARY", model),
        "Coefficients": Call("CML_COEF", model),
        "Rules": Call("CML_RULES", model),
        "Importance": Call("CML_IMPORTANCE", model),
        "Residuals": Call("CML_RESIDUALS", model),
    }
    applicable = {title: call for title, call in results.items() if isinstance(evaluate_formula(call), list)}
    sheet.add_results(_add_cases(sheet, 8, model, table) if table.columns else 8, applicable)
    return sheet


def build_check_sheet(data: Reference, table: Table, options: Options) -> LiveSheet:
    """Return a sheet that checks the range `data`, which the command has read as `table` using `options`."""
    sheet = LiveSheet("CML check")
    options_cell = _add_header(sheet, "Check of the data", data, table, options)
    sheet.add_results(6, {"Findings": Call("CML_CHECK", data, None, options_cell)})
    return sheet


def build_help_sheet() -> LiveSheet:
    """Return a sheet that lists every function and describes the one named in its input cell."""
    sheet = LiveSheet("CML help")
    sheet.add_block(0, 0, "Cost ML functions", "title")
    sheet.add_block(1, 0, HELP_NOTE, "plain")
    sheet.add_block(3, 0, "Function", "label")
    name = sheet.add_block(3, 1, "CML_COMPARE", "input")
    sheet.add_results(5, {"That function": Call("CML_HELP", name), "Every function": Call("CML_HELP")})
    return sheet


def _add_header(sheet: LiveSheet, title: str, data: Reference, table: Table, options: Options) -> Reference:
    """Add `title` and the inputs. Return the options cell, which makes formulas read `data` as `table`."""
    options_text = format_options(apply_command_defaults({"cost": table.cost_name, **options}))
    sheet.add_block(0, 0, title, "title")
    sheet.add_block(1, 0, INPUTS_NOTE, "plain")
    sheet.add_block(3, 0, "Data", "label")
    sheet.add_block(3, 1, data.address.replace("$", ""), "plain")
    sheet.add_block(4, 0, "Options", "label")
    return sheet.add_block(4, 1, options_text, "input")


def _add_cases(sheet: LiveSheet, header_row_index: int, model: Reference, table: Table) -> int:
    """Add each case's inputs, estimate and prediction interval. Return the next section's row index."""
    for column_index, header in enumerate((*CASE_HEADERS, *(driver.name for driver in table.columns))):
        sheet.add_block(header_row_index, column_index, header, "label")
    cost_format = choose_number_format(table.cost.tolist())
    row_index = header_row_index
    for row_index, (name, values) in enumerate(_list_case_inputs(table), header_row_index + 1):
        sheet.add_block(row_index, 0, name, "list")
        inputs = CellBlock("", row_index, len(CASE_HEADERS), [values], has_header=False)
        for offset, (driver, value) in enumerate(zip(table.columns, values, strict=True)):
            number_format = DATE_FORMAT if driver.kind == "date" else ""
            sheet.add_block(row_index, inputs.column_index + offset, value, "input", number_format)
        sheet.add_block(row_index, 1, Call("CML_PREDICT", model, inputs.reference), "plain", cost_format)
        sheet.add_block(row_index, 2, Call("CML_INTERVAL", model, inputs.reference), "plain", cost_format)
    listed_count = min(len(table.get_cases().get_valid_indexes()), MAX_LISTED_CASES)
    if (omitted_count := len(table.case_indexes) - listed_count) > 0:
        row_index += 1
        note = f"{omitted_count:,} more in the table. =CML_PREDICT({model.address}) estimates all its rows."
        sheet.add_block(row_index, 0, note, "plain")
    return row_index + 2


def _list_case_inputs(table: Table) -> list[tuple[str, list[str | float]]]:
    """Return the name and drivers of each valid case in `table`, or else one example of median drivers."""
    cases = table.get_cases()
    cases = cases.take(cases.get_valid_indexes()[:MAX_LISTED_CASES])
    rows = list(zip(cases.names, cases.drivers.values, strict=True))
    if not rows:
        history = table.get_history().drivers.values
        rows = [("Example: type over it", np.sort(history, axis=0)[len(history) // 2])]
    return [(name, list(map(_decode_input, table.columns, values.tolist()))) for name, values in rows]


def _decode_input(driver: Driver, value: float) -> str | float:
    return driver.levels[int(value)] if driver.kind == "category" else value
