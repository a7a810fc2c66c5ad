"""Cached loading of tables and fitting of models, and conversion between a model and its cell text."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from xlcostml.errors import CellError, InputError, ModelCacheMissError
from xlcostml.evaluation.validated_model import ValidatedModel, ValidationContext
from xlcostml.fitting.cache import MODEL_CACHE, capture_result, unwrap_result
from xlcostml.fitting.fingerprints import (
    FINGERPRINT_LENGTH,
    compute_settings_fingerprint,
    compute_table_fingerprint,
    hash_arguments,
)
from xlcostml.fitting.options import MODEL_OPTIONS, Options, parse_options, set_option_once
from xlcostml.fitting.snapshot import RangeSnapshot, hash_row_sample
from xlcostml.fitting.specs import (
    build_lot_options,
    build_model_spec,
    build_read_options,
    build_validation_options,
)
from xlcostml.fitting.values import as_rows, as_text, is_omitted
from xlcostml.models.parametric.formatting import format_equation, get_reported_equation
from xlcostml.models.registry import Method
from xlcostml.tables.grid import SheetRows
from xlcostml.tables.lots.reader import LotOptions, pair_with_lots, read_lots
from xlcostml.tables.names import format_quoted
from xlcostml.tables.reader import read_table
from xlcostml.tables.table import ReadOptions, Table
from xlcostml.tables.types import Value

# A larger range is parsed again for each formula, as a file is. Its fits are still cached.
MAX_SNAPSHOT_CELLS = 1_000_000
MAX_LABEL_LENGTH = 255
MAX_COST_NAME_LENGTH = 60
FINGERPRINT_PATTERN = re.compile(rf"#([0-9a-f]{{{FINGERPRINT_LENGTH}}})$")


@dataclass(frozen=True)
class FittedModel:
    """A fit, and the fingerprint of its table and settings that identifies it in the cache."""

    fit: ValidatedModel
    fingerprint: str

    @cached_property
    def label(self) -> str:
        """The text of the model cell: method, cost column, row count, equation if it fits, fingerprint."""
        table, equation = self.fit.table, get_reported_equation(self.fit.model)
        prefix = (
            f"{self.fit.spec.method.key} | {table.cost_name[:MAX_COST_NAME_LENGTH]} | {len(table.cost)} rows"
        )
        return format_label(
            prefix, format_equation(equation, table.cost_name) if equation else "", self.fingerprint
        )


def format_label(prefix: str, equation_text: str, fingerprint: str) -> str:
    """Join the parts of a model cell, without `equation_text` if it is empty or too long."""
    full_label = f"{prefix} | {equation_text} | #{fingerprint}"
    # Excel counts UTF-16 code units.
    is_short = len(full_label.encode("utf-16-le", "replace")) <= 2 * MAX_LABEL_LENGTH
    return full_label if equation_text and is_short else f"{prefix} | #{fingerprint}"


def load_table(
    data: Value, read_options: ReadOptions, lot_options: LotOptions | None = None, is_paired: bool = False
) -> tuple[Table, str]:
    """Return the table that `read_options` reads from `data`, and its fingerprint, using the cache.

    With `lot_options` it is a LotTable or, if `is_paired`, an ordinary table whose `lots` are set.
    """
    rows = as_rows(data, "data")

    def read_with_fingerprint() -> tuple[Table, str]:
        if lot_options is None:
            table = read_table(rows, read_options)
        elif is_paired:
            table = pair_with_lots(load_table(rows, read_options)[0], rows, read_options, lot_options)
        else:
            table = read_lots(rows, read_options, lot_options)
        return table, compute_table_fingerprint(table)

    if isinstance(rows, SheetRows) or len(rows) * len(rows[0]) > MAX_SNAPSHOT_CELLS:
        return read_with_fingerprint()
    key = "table", hash_row_sample(rows), ascii(read_options), lot_options, is_paired
    cache_entry: tuple[RangeSnapshot, tuple[Table, str] | CellError] | None = MODEL_CACHE.get(key)
    if cache_entry is None or not cache_entry[0].matches(rows):
        MODEL_CACHE.put(key, cache_entry := (RangeSnapshot(rows), capture_result(read_with_fingerprint)))
    return unwrap_result(cache_entry[1])


def load_validation_context(
    data: Value, options: Options, *, reads_lots: bool = False, is_paired: bool = False, **read_overrides: Any
) -> tuple[ValidationContext, str]:
    """Return the cached validation context for `data` and `options`, and its fingerprint.

    `reads_lots` and `is_paired` select the table as in `load_table`. `read_overrides` replaces fields of the
    read options that `options` implies.
    """
    read_options = build_read_options(options)
    if read_overrides:
        read_options = replace(read_options, **read_overrides)
    lot_options = build_lot_options(options) if reads_lots else None
    table, fingerprint = load_table(data, read_options, lot_options, is_paired)
    validation_options = build_validation_options(options)
    fingerprint = compute_settings_fingerprint(fingerprint, validation_options)
    context = MODEL_CACHE.get_or_compute(
        ("context", fingerprint), lambda: ValidationContext(table, validation_options)
    )
    return context, fingerprint


def get_or_fit_model(method: Method, data: Value, setting: Value, options: Value) -> FittedModel:
    """Return the cached model of `method` on `data`, fitting it on a cache miss.

    `setting` is the value of the method's main hyperparameter, and `options` the unparsed options argument.
    """

    def parse_all_options() -> Options:
        parsed_options = parse_options(options, MODEL_OPTIONS)
        if not is_omitted(setting):
            name = method.primary_option
            set_option_once(parsed_options, name, MODEL_OPTIONS[name].parse(setting, name))
        return parsed_options

    parsed_options = MODEL_CACHE.get_or_compute(
        ("options", method.key, hash_arguments(setting, options)), parse_all_options
    )
    spec = build_model_spec(method, parsed_options)
    context, fingerprint = load_validation_context(data, parsed_options, reads_lots=method.reads_lots)
    fingerprint = compute_settings_fingerprint(fingerprint, method.key, sorted(spec.parameters.items()))
    return MODEL_CACHE.get_or_compute(
        ("model", fingerprint), lambda: FittedModel(ValidatedModel(context, spec), fingerprint)
    )


def get_cached_model(cell: Value) -> FittedModel:
    """Return the model whose label is in `cell`. Raise ModelCacheMissError if it is not cached."""
    label = as_text(cell, "model")
    if not (match := FINGERPRINT_PATTERN.search(label)):
        raise InputError(
            f"{format_quoted(label)} is not a model. "
            "Set model to a cell with CML_FIT or any CML_..._FIT formula."
        )
    model = MODEL_CACHE.get(("model", match[1]))
    if not isinstance(model, FittedModel):
        raise ModelCacheMissError(
            "This model is not in memory. Recalculate its cell. If it was pasted as text, "
            "enter its CML_..._FIT formula again.",
        )
    if model.label != label:
        raise InputError("This model's text has been edited. Enter its CML_..._FIT formula again.")
    return model
