"""The CER sheet's rejected alternatives: other methods and forms, and other sets of drivers."""

from xlcostml.errors import CellError
from xlcostml.evaluation.comparison import ComparisonEntry, compare_methods, select_ranking_metric
from xlcostml.evaluation.driver_search import search_drivers
from xlcostml.evaluation.metrics import METRIC_TITLES
from xlcostml.evaluation.recommendation import Comparison
from xlcostml.evaluation.validated_model import ModelSpec, ValidatedModel
from xlcostml.models.registry import BASELINES
from xlcostml.workbooks.charts import truncate_middle
from xlcostml.workbooks.report import narrative
from xlcostml.workbooks.styles import P_VALUE_FORMAT, PERCENT_FORMAT
from xlcostml.workbooks.worksheet_writer import CellContent, ColumnSpec, WorksheetWriter

MAX_DRIVER_SETS = 6
# On more rows or drivers, the search in every fold would delay the report by seconds.
MAX_SEARCH_ROWS, MAX_SEARCH_DRIVERS = 10_000, 30
SEARCH_PARAMETERS = ("fixed", "keep", "sign", "max_drivers")
MISS_FORMAT = narrative.PERCENT_METRIC_FORMATS["typical_miss"]


def write_alternatives(writer: WorksheetWriter, fit: ValidatedModel, comparison: Comparison | None) -> None:
    """Write the alternatives to `fit`: the other equations of `comparison`, or else the baselines."""
    writer.write_heading("Rejected alternatives")
    try:
        _write_methods(writer, fit, comparison)
    except CellError as error:
        writer.write_paragraph(f"No other method could be validated. {error.reason}", "note")
    writer.write_spacer()
    if len(fit.table.columns) < 2 or fit.spec.method.reads_lots:
        return
    if len(fit.table.cost) > MAX_SEARCH_ROWS or len(fit.table.columns) > MAX_SEARCH_DRIVERS:
        writer.write_paragraph("This table is too large to search its drivers here. Use CML_SELECT.", "note")
        return
    try:
        _write_driver_sets(writer, fit)
    except CellError as error:
        writer.write_paragraph(f"Other sets of drivers could not be searched. {error.reason}", "note")


def _write_methods(writer: WorksheetWriter, fit: ValidatedModel, comparison: Comparison | None) -> None:
    metric = comparison.metric if comparison else select_ranking_metric(fit.context)
    score = getattr(fit.held_out.scores, metric)
    entries = comparison.entries if comparison else _compare_baselines(fit, metric)
    rows: list[list[CellContent]] = []
    for keys, entry in narrative.merge_identical_entries(entries):
        if (other := entry.fit) is None or not (other.model.equation_ or other is fit):
            continue
        other_score = getattr(other.held_out.scores, metric)
        if other is fit:
            reason = "This CER"
        elif entry.has_nonpositive_estimate:
            reason = "Estimates a cost of zero or less"
        elif abs(other_score - score) <= 1e-9 * score:
            reason = "The same held-out error"
        elif other_score > score:
            reason = "Higher held-out error"
        elif fit.spec.parameters.get("fixed") and not other.spec.parameters.get("fixed"):
            reason = "Lower error, but no fixed coefficient"
        else:
            reason = "Lower held-out error: justify the choice"
        rows.append([keys, other.model.design_.form.value, other_score, reason])
    if not comparison:
        rows.insert(0, [fit.spec.method.key, fit.model.design_.form.value, score, "This CER"])
    score_column = ColumnSpec(METRIC_TITLES[metric], narrative.PERCENT_METRIC_FORMATS.get(metric, "auto"))
    writer.write_table(
        [ColumnSpec("Method"), ColumnSpec("Form"), score_column, ColumnSpec("Why not", span=3)],
        rows,
        {index: "highlight" for index, row in enumerate(rows) if row[-1] == "This CER"},
    )


def _compare_baselines(fit: ValidatedModel, metric: str) -> tuple[ComparisonEntry, ...]:
    """Return the ranked baselines on the folds of `fit`, without one that is `fit` by name."""
    methods = [method for method in BASELINES.values() if method != fit.spec.method]
    average_form = "power" if metric == "typical_miss" else "linear"
    specs = [
        ModelSpec(method, {"form": average_form if method.ignores_drivers else "auto"}) for method in methods
    ]
    return compare_methods(fit.context, specs, metric).entries


def _write_driver_sets(writer: WorksheetWriter, fit: ValidatedModel) -> None:
    form = fit.model.design_.form
    parameters = {
        name: fit.spec.parameters[name] for name in SEARCH_PARAMETERS if name in fit.spec.parameters
    }
    is_searchable = form.has_intercept and not form.has_scale_factor
    search = search_drivers(fit.context, parameters | {"form": form.value if is_searchable else "auto"})
    writer.write_table(
        [
            ColumnSpec("Sets of drivers, by least squares"),
            ColumnSpec(METRIC_TITLES["typical_miss"], MISS_FORMAT),
            ColumnSpec("Adjusted R2", PERCENT_FORMAT),
            ColumnSpec("SPE", MISS_FORMAT),
            ColumnSpec("BIC", "#,##0.0"),
            ColumnSpec("Max p", P_VALUE_FORMAT),
        ],
        (
            (
                truncate_middle(", ".join(item.driver_names), 400) or "None",
                *(item.typical_miss, item.adjusted_r2, item.spe, item.bic, item.max_p),
            )
            for item in search.alternatives[:MAX_DRIVER_SETS]
        ),
    )
    writer.write_paragraph(
        f"{search.description} These have the lowest BIC; CML_SELECT lists more. Each typical miss is held "
        "out with the search repeated in every fold, so it includes the cost of choosing the drivers.",
        "note",
    )
