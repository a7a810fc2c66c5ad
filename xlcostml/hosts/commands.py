"""The ribbon and menu commands. A host first confirms a `Selection` with `preview_command`.

Failures are raised as `CellError`. Workbooks are returned as the bytes of an .xlsx file.
"""

from xlcostml.errors import CellError, InputError, ModelCacheMissError
from xlcostml.evaluation.comparison import ProgressCallback
from xlcostml.fitting.fitted_model import FINGERPRINT_PATTERN, get_cached_model
from xlcostml.fitting.rollups import find_cached_estimate
from xlcostml.fitting.specs import find_method
from xlcostml.functions.formulas import Reference
from xlcostml.hosts.jobs import Job
from xlcostml.hosts.selection import Selection, SelectionPreview, preview_selection, truncate_message
from xlcostml.models.registry import LOT_METHODS, METHODS, Method
from xlcostml.tables.types import Rows
from xlcostml.workbooks.live.command_sheets import build_check_sheet, build_fit_sheet, build_help_sheet
from xlcostml.workbooks.live.sheet import LiveSheet
from xlcostml.workbooks.rollup_report import narrative
from xlcostml.workbooks.rollup_report.analysis import RollupAnalysis, analyze_wbs
from xlcostml.workbooks.templates import TEMPLATES, render_template

FIT_METHODS = METHODS | {"LEARN": LOT_METHODS["LEARN"]}


def preview_command(action: str, method_name: str, selection: Selection) -> SelectionPreview:
    """Describe how the command `action` reads `selection`. `method_name` is "" unless `action` is fit."""
    if action != "rollup":
        return preview_selection(selection, find_method(method_name) if method_name else None)
    try:
        analysis = _analyze_selected_wbs(selection)
    except CellError as error:
        if not selection.inputs:
            raise
        return SelectionPreview(False, error.reason, "", "", "")
    lines = [
        f"WBS: {analysis.source_location}",
        f"Elements: {len(analysis.rollup.wbs.leaves):,}",
        f"Point estimate: {analysis.format_cost(analysis.point)}",
        f"Rank correlation: {narrative.describe_correlation(analysis)}",
        f"{analysis.budget_label}: {analysis.format_cost(analysis.budget)}",
        *narrative.list_cautions(analysis),
    ]
    return SelectionPreview(True, truncate_message("\n".join(lines)), "", "", "")


def has_uncached_models(cells: Rows) -> bool:
    """Return whether `cells` hold a model or an estimate that the host must first recalculate."""
    for text in {cell for row in cells for cell in row if isinstance(cell, str)}:
        try:
            if FINGERPRINT_PATTERN.search(text) and not find_cached_estimate(text):
                get_cached_model(text)
        except CellError as error:
            if isinstance(error, ModelCacheMissError):
                return True
    return False


def start_report(selection: Selection, method: Method | None = None) -> Job[bytes]:
    """Start a job that renders the report on `selection`, for `method` or else for all methods."""

    def build_report(progress: ProgressCallback) -> bytes:
        # Imported on first use, so that formulas do not wait for the report's libraries.
        from xlcostml.workbooks.analysis import analyse
        from xlcostml.workbooks.report import render_report

        return render_report(
            analyse(
                selection.cells,
                selection.build_report_options(method),
                where=selection.address.replace("$", ""),
                method=method,
                formatting=selection.formatting,
                progress=progress,
                normalization=selection.build_normalization(),
            )
        )

    return Job(f"Fitting {method.key}" if method else "Comparing methods", build_report)


def start_fit(selection: Selection, method_name: str) -> Job[bytes] | Job[LiveSheet]:
    """Start fitting `method_name` to `selection`: a report for lots or any `inputs`, else a live sheet."""
    method = find_method(method_name)
    if method.reads_lots or selection.inputs:
        return start_report(selection, method)
    return start_fit_sheet(selection, method_name)


def start_rollup_report(selection: Selection) -> Job[bytes]:
    """Start a job that rolls up the WBS in `selection` and renders the report."""

    def build_report(_: ProgressCallback) -> bytes:
        from xlcostml.workbooks.rollup_report.renderer import render_rollup_report

        return render_rollup_report(_analyze_selected_wbs(selection))

    return Job("Rolling up", build_report)


def start_cer_sheet(selection: Selection) -> Job[bytes]:
    """Start a job that renders the CER sheet of the model in the first cell of `selection`."""
    cell, address = selection.cells[0][0], selection.address.replace("$", "")
    if not (isinstance(cell, str) and FINGERPRINT_PATTERN.search(cell)) or find_cached_estimate(cell):
        raise InputError(f"{address} holds no model. Select a cell with CML_CER or a CML_..._FIT formula.")
    model = get_cached_model(cell)

    def build_sheet(_: ProgressCallback) -> bytes:
        from xlcostml.workbooks.report import render_cer_sheet

        return render_cer_sheet(model, address)

    return Job("Documenting the CER", build_sheet)


def _analyze_selected_wbs(selection: Selection) -> RollupAnalysis:
    correlation, options = selection.inputs.get("correlation"), selection.inputs.get("options")
    return analyze_wbs(
        selection.cells, correlation, options, selection.address.replace("$", ""), selection.formatting
    )


def get_template_titles() -> dict[str, str]:
    """Return the title of each template, by name."""
    return {name: template.title for name, template in TEMPLATES.items()}


def start_template(name: str) -> Job[bytes]:
    """Start a job that renders the template `name`."""
    return Job("Creating the template", lambda _: render_template(name))


def start_fit_sheet(selection: Selection, method_name: str) -> Job[LiveSheet]:
    """Start building the sheet that fits the method `method_name` to `selection`."""
    method, data = find_method(method_name), Reference(selection.address, selection.cells)
    return Job(
        f"Fitting {method.key}", lambda _: build_fit_sheet(method, data, selection.load_formula_table()[0])
    )


def start_check_sheet(selection: Selection) -> Job[LiveSheet]:
    """Start building the sheet that checks `selection`."""
    data = Reference(selection.address, selection.cells)
    return Job(
        "Checking the data",
        lambda _: build_check_sheet(data, *selection.load_formula_table()),
    )


def start_help_sheet() -> Job[LiveSheet]:
    """Start building the sheet that lists the functions."""
    return Job("Listing the functions", lambda _: build_help_sheet())
