"""Worksheet functions for text search, cost keywords, clustering and binary classification."""

import math
from dataclasses import replace

import numpy as np

from xlcostml.errors import FitError, InputError, NotApplicableError
from xlcostml.evaluation.validated_model import ModelSpec, ValidatedModel
from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.fitting.fitted_model import load_validation_context
from xlcostml.fitting.option_parsers import make_choice_parser, parse_header_option
from xlcostml.fitting.options import (
    METHOD_OPTIONS,
    TABLE_OPTIONS,
    VALIDATION_OPTIONS,
    Option,
    Options,
    parse_options,
)
from xlcostml.fitting.values import as_cell, as_count, as_text, is_omitted
from xlcostml.functions.declaration import DATA, OPTIONAL_X, OPTIONS, Argument, declare_function
from xlcostml.functions.estimation import predict_rows
from xlcostml.functions.examples import CASE_RANGE, DESCRIPTIONS_RANGE, HISTORY_RANGE, OUTCOMES_RANGE
from xlcostml.models.neighbors.clustering import assign_clusters
from xlcostml.models.registry import CLASSIFIER_METHOD
from xlcostml.models.text.similarity import DescriptionIndex
from xlcostml.preprocessing.forms import FunctionalForm
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.names import format_quoted
from xlcostml.tables.table import Driver, Table
from xlcostml.tables.types import Cell, FloatArray, IndexArray, Value

GROUP = "Text, clustering and classification"
DEFAULT_MATCH_COUNT = 5
KEYWORD_FALSE_POSITIVE_RATE = 0.05

DESCRIPTION_OPTIONS = {
    "text": Option(parse_header_option, "The header of the descriptions.", "the column with the most words")
}
SIMILAR_OPTIONS = {name: TABLE_OPTIONS[name] for name in ("cost", "exclude")} | DESCRIPTION_OPTIONS
KEYWORD_OPTIONS = (
    TABLE_OPTIONS
    | DESCRIPTION_OPTIONS
    | {
        "form": Option(
            make_choice_parser("power", "linear"),
            "power gives effects as fractions of cost; linear, in cost units.",
            "power",
        )
    }
)
CLUSTER_OPTIONS = {name: option for name, option in TABLE_OPTIONS.items() if name != "text"} | {
    "seed": VALIDATION_OPTIONS["seed"],
    "show": Option(
        make_choice_parser("groups", "profile", profiles="profile"),
        "profile describes each cluster instead.",
        "groups",
    ),
}
CLASSIFY_OPTIONS = (
    {name: option for name, option in TABLE_OPTIONS.items() if name != "cost"}
    | VALIDATION_OPTIONS
    | {
        "method": Option(
            make_choice_parser("logistic", "knn", "forest"), "logistic, knn or forest.", "logistic"
        ),
        "k": METHOD_OPTIONS["k"],
        "show": Option(
            make_choice_parser("probability", "score", scores="score"),
            "score gives the held-out Brier score and AUC beside the base rate instead.",
            "probability",
        ),
    }
)


@declare_function(
    "CML_SIMILAR",
    *(
        DATA,
        Argument("text", "The new program's description."),
        Argument("k", "The number of matches to list; 5 if omitted.", True),
    ),
    OPTIONS,
    group=GROUP,
    example=(DESCRIPTIONS_RANGE, "Cryogenic infrared telescopes", 3),
    options=SIMILAR_OPTIONS,
)
def find_similar_programs(data: Value, text: Value, k: Value, options: Value) -> Value:
    """The past programs whose descriptions best match a new one, with the words that matched."""
    parsed_options = parse_options(options, SIMILAR_OPTIONS)
    query, match_count = as_text(text, "text"), DEFAULT_MATCH_COUNT if is_omitted(k) else as_count(k, "k")
    context, fingerprint = load_validation_context(
        data, {**parsed_options, "drivers": ()}, needs_cost=False, needs_text=True
    )
    table = context.table
    index = MODEL_CACHE.get_or_compute(
        ("index", fingerprint), lambda: DescriptionIndex(table.get_history().drivers.descriptions or ())
    )
    matches = index.find_matches(query, match_count)
    if not matches:
        raise NotApplicableError(
            f"No description in {table.text_name} shares a word with {format_quoted(query)}."
        )
    rows: list[list[Cell]] = [["Name", "Similarity", "Matched words", "Cost"]]
    for match in matches:
        name = table.rows.names[table.history_indexes[match.row_index]]
        rows.append([name, match.similarity, ", ".join(match.words), table.cost[match.row_index]])
    return rows if table.cost_name else [row[:-1] for row in rows]


@declare_function(
    "CML_KEYWORDS", DATA, OPTIONS, group=GROUP, example=(DESCRIPTIONS_RANGE,), options=KEYWORD_OPTIONS
)
def find_cost_keywords(data: Value, options: Value) -> Value:
    """The words and phrases associated with higher or lower cost, controlling for the other drivers."""
    parsed_options = parse_options(options, KEYWORD_OPTIONS)
    _reject_weights(parsed_options, "CML_KEYWORDS")
    training_set = load_validation_context(data, parsed_options, needs_text=True)[0].training_set
    default_form = FunctionalForm.POWER if training_set.has_positive_cost else FunctionalForm.LINEAR
    form = FunctionalForm(parsed_options.get("form", default_form))
    cost_keywords = training_set.get_keywords(form, KEYWORD_FALSE_POSITIVE_RATE)
    rows = (
        (word.spelling, math.expm1(word.effect) if form.is_log_space else word.effect, word.count)
        for word in cost_keywords
    )
    return [("Word", "Effect" if form.is_log_space else "Effect (cost units)", "Count"), *rows]


@declare_function(
    "CML_CLUSTER",
    *(DATA, Argument("k", "The number of clusters; chosen from the data if omitted.", True), OPTIONS),
    group=GROUP,
    example=(HISTORY_RANGE, 3, "show=profile"),
    options=CLUSTER_OPTIONS,
)
def cluster_programs(data: Value, k: Value, options: Value) -> Value:
    """A cluster number for each row, from k-means on the drivers. Cluster 1 is the largest."""
    parsed_options = parse_options(options, CLUSTER_OPTIONS)
    _reject_weights(parsed_options, "CML_CLUSTER")
    cluster_count = None if is_omitted(k) else as_count(k, "k")
    context, fingerprint = load_validation_context(data, parsed_options, needs_cost=False)
    table = context.table

    def compute_labels() -> IndexArray:
        # Zero costs keep the cost from affecting the canonical row order.
        training_set = TrainingSet.from_drivers(table.get_history().drivers, np.zeros(len(table.cost)))
        labels = assign_clusters(
            training_set.get_design(FunctionalForm.SKEWED), cluster_count, context.options.seed
        )
        return labels[np.argsort(training_set.source_rows)]

    cluster_labels = MODEL_CACHE.get_or_compute(("clusters", fingerprint, cluster_count), compute_labels)
    if parsed_options.get("show") == "profile":
        return _build_cluster_profiles(table, cluster_labels)
    label_by_row = (
        dict(zip(table.history_indexes.tolist(), cluster_labels.tolist(), strict=True)) | table.rows.errors
    )
    return [[label_by_row[row_index]] for row_index in range(len(table.rows))]


def _reject_weights(options: Options, function_name: str) -> None:
    if "weights" in options:
        raise NotApplicableError(
            f"{function_name} cannot use row weights. Remove weights={options['weights']}."
        )


def _build_cluster_profiles(table: Table, cluster_labels: IndexArray) -> list[list[Cell]]:
    """Return one row per cluster, with its size and the median or mode of each column of `table`."""
    columns = list(zip(table.columns, table.get_history().drivers.values.T, strict=True))
    if table.cost_name:
        columns.insert(0, (Driver(table.cost_name), table.cost))
    rows: list[list[Cell]] = [["Group", "Programs"]]
    rows[0] += [f"{'Usual' if driver.levels else 'Median'} {driver.name}" for driver, _ in columns]
    for label, size in zip(*np.unique(cluster_labels, return_counts=True), strict=True):
        summaries = (_summarize_column(driver, values[cluster_labels == label]) for driver, values in columns)
        rows.append([label, size, *summaries])
    return rows


def _summarize_column(driver: Driver, values: FloatArray) -> Cell:
    """Return the median of `values`, or the mode and its frequency if `driver` is categorical."""
    values = values[~np.isnan(values)]
    if not len(values):
        return math.nan
    if not driver.levels:
        return float(np.median(values))
    counts = np.bincount(values.astype(np.intp))
    return f"{driver.levels[counts.argmax()]} ({counts.max() / len(values):.0%})"


@declare_function(
    "CML_CLASSIFY",
    replace(DATA, help="Past programs, with the outcome in the first column and the drivers after it."),
    *(Argument("outcome", 'The value whose probability is estimated, such as "yes".'), OPTIONAL_X, OPTIONS),
    group=GROUP,
    example=(OUTCOMES_RANGE, "yes", CASE_RANGE),
    options=CLASSIFY_OPTIONS,
)
def classify_cases(data: Value, outcome: Value, x: Value, options: Value) -> Value:
    """The probability that the first column equals outcome, for each case in x or each row of data."""
    parsed_options, positive_outcome = parse_options(options, CLASSIFY_OPTIONS), as_cell(outcome, "outcome")
    method = parsed_options.get("method", "knn" if "k" in parsed_options else "logistic")
    k = parsed_options.get("k")
    if k and method != "knn":
        raise InputError(f"k is an option of method=knn, not of method={method}. Remove it.")
    context, fingerprint = load_validation_context(data, parsed_options, outcome=positive_outcome)
    if not np.ptp(context.table.cost):
        quantifier = "Every" if context.table.cost[0] else "No"
        raise FitError(
            f"{quantifier} past program has the outcome {format_quoted(positive_outcome)}. "
            "Add rows of the other class."
        )
    fit = MODEL_CACHE.get_or_compute(
        ("classification", fingerprint, method, k),
        lambda: ValidatedModel(context, ModelSpec(CLASSIFIER_METHOD, {"method": method, "k": k})),
    )
    return _score_classifier(fit) if parsed_options.get("show") == "score" else predict_rows(fit, x)


def _score_classifier(fit: ValidatedModel) -> list[tuple[Cell, Cell]]:
    """Return the held-out Brier score and AUC of `fit`, with the base rate for comparison."""
    from sklearn.metrics import roc_auc_score

    outcomes, probabilities = fit.held_out.cost, fit.held_out.estimates
    base_rate = float(fit.training_set.cost.mean())
    return [
        ("Metric", "Value"),
        ("Base rate", base_rate),
        ("Brier score", float(np.mean((outcomes - probabilities) ** 2))),
        ("Brier score of the base rate", float(np.mean((outcomes - base_rate) ** 2))),
        ("AUC", roc_auc_score(outcomes, probabilities) if np.ptp(outcomes) else math.nan),
        ("Validation", fit.context.folds.description),
    ]
