"""Measure the held-out error of CML_AUTO and its peers, or the coverage of 80% prediction intervals.

python -m benchmarks.accuracy DIRECTORY..., where each CSV has a header and a positive cost in its first
column. A refused case counts as a large error, and as outside its interval.
"""

import argparse
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import RepeatedKFold

import xlcostml
from benchmarks.accuracy_peers import LEARNERS, LEAST_SQUARES, BoolArray, FloatArray, Predictor
from xlcostml.fitting.fitted_model import get_cached_model
from xlcostml.functions.estimation import resolve_cases
from xlcostml.models.registry import METHODS

FOLD_COUNT = 5
# The error of a single split has high variance on a table with fewer rows than this.
MIN_SINGLE_REPEAT_ROWS = 100
SMALL_TABLE_REPEATS = 3
# The ratio of estimate to cost that is charged for an error value, or an estimate of zero or less.
FAILED_ESTIMATE_RATIO = 1e-3
Tables = dict[str, pd.DataFrame]


def read_tables(directory: Path, max_rows: int | None) -> Tables:
    """Read each CSV file in `directory`, sampled down to `max_rows` if that is given."""
    tables = {path.stem: pd.read_csv(path, keep_default_na=False) for path in sorted(directory.glob("*.csv"))}
    return {
        name: table.sample(max_rows, random_state=0) if max_rows and len(table) > max_rows else table
        for name, table in tables.items()
    }


def generate_test_masks(row_count: int, seed: int, repeat_count: int) -> Iterator[BoolArray]:
    """Yield a mask of the test rows for each fold of `repeat_count` cross-validations."""
    splitter = RepeatedKFold(n_splits=FOLD_COUNT, n_repeats=repeat_count, random_state=seed)
    for _, test_indexes in splitter.split(range(row_count)):
        yield np.isin(np.arange(row_count), test_indexes)


def build_arguments(history: pd.DataFrame, cases: pd.DataFrame) -> tuple[list[Any], list[Any], str]:
    """Return the `data`, `x` and `options` arguments. `x` has no costs, and `missing` is as in the ribbon."""
    header = list(history.columns)
    x = [row[1:] for row in (header, *cases.to_numpy(object).tolist())]
    return [header, *history.to_numpy(object).tolist()], x, f"cost={header[0]}; missing=impute"


def predict_with_method(method: str, history: pd.DataFrame, cases: pd.DataFrame) -> FloatArray:
    """Return the estimate and 80% prediction interval of `cases` under `form=auto`, with NaN if refused."""
    data, x, options = build_arguments(history, cases)
    model = xlcostml.call("CML_FIT", data, method, f"{options}; form=auto")
    return np.hstack(
        [_call_on_cases("CML_PREDICT", model, x, 1), _call_on_cases("CML_INTERVAL", model, x, 2)]
    )


def predict_with_auto(table: pd.DataFrame, is_test: BoolArray) -> FloatArray:
    """Estimate the `is_test` rows of `table` from the others."""
    return estimate_with_auto(table[~is_test], table[is_test])


def estimate_with_auto(history: pd.DataFrame, cases: pd.DataFrame) -> FloatArray:
    """Return CML_AUTO's estimate for each of `cases`, with NaN if refused."""
    data, x, options = build_arguments(history, cases)
    return _call_on_cases("CML_PREDICT", xlcostml.call("CML_AUTO_FIT", data, None, options), x, 1)[:, 0]


def predict_with_equation_part(table: pd.DataFrame, is_test: BoolArray) -> FloatArray:
    """Estimate the `is_test` rows of `table` from AUTO's equation part alone, with NaN for a refused case."""
    data, x, options = build_arguments(table[~is_test], table[is_test])
    fit = get_cached_model(xlcostml.call("CML_AUTO_FIT", data, None, options)).fit
    valid_indexes, matrix, _ = fit.encode_cases(resolve_cases(x, fit.table))
    estimates, values = np.full(is_test.sum(), np.nan), fit.model.underlying_equation_.evaluate(matrix)
    estimates[valid_indexes] = np.exp(values) if fit.model.is_log_space else values
    return estimates


def _call_on_cases(function_name: str, model: Any, x: list[Any], column_count: int) -> FloatArray:
    result = model if isinstance(model, xlcostml.CellError) else xlcostml.call(function_name, model, x)
    values = to_float_array(result if isinstance(result, list) else [[result]])
    return np.broadcast_to(values, (len(x) - 1, column_count))


def to_float_array(rows: Any) -> FloatArray:
    """Convert `rows` to an array, with NaN for each cell that is not a number."""
    return np.array([[cell if isinstance(cell, float) else np.nan for cell in row] for row in rows])


def compute_log_errors(estimates: FloatArray, cost: FloatArray) -> FloatArray:
    """Return `abs(ln(estimates / cost))`, charging `FAILED_ESTIMATE_RATIO` for a failed estimate."""
    ratios = estimates / cost
    return np.asarray(np.abs(np.log(np.where(ratios > 0, ratios, FAILED_ESTIMATE_RATIO))))


def compute_geometric_mean(values: ArrayLike) -> float:
    return float(np.exp(np.log(values).mean()))


def compute_mean_log_error(predictor: Predictor, table: pd.DataFrame, seed: int) -> float:
    """Return the cross-validated mean absolute log error of `predictor` on `table`, failures included."""
    cost = table.iloc[:, 0].to_numpy(float)
    repeat_count = SMALL_TABLE_REPEATS if len(table) < MIN_SINGLE_REPEAT_ROWS else 1
    masks = generate_test_masks(len(table), seed, repeat_count)
    return float(
        np.concatenate([compute_log_errors(predictor(table, mask), cost[mask]) for mask in masks]).mean()
    )


def compute_coverage(method: str, table: pd.DataFrame, seed: int) -> tuple[float, int]:
    """Return the fraction of all cases inside their interval, and the count of cases without one."""
    cost, intervals = table.iloc[:, 0].to_numpy(float), np.empty((len(table), 2))
    for is_test in generate_test_masks(len(table), seed, 1):
        intervals[is_test] = predict_with_method(method, table[~is_test], table[is_test])[:, 1:]
    low, high = intervals.T
    return float(np.mean((low <= cost) & (cost <= high))), int(np.isnan(low + high).sum())


def print_row(cells: Iterable[object]) -> None:
    print(
        "|",
        " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def print_header(*names: str) -> None:
    print_row(names)
    print("|---" * len(names) + "|")


def print_accuracy(tables: Tables, peers: dict[str, Predictor], seed: int) -> None:
    print_header("Table", "Rows", "AUTO", *peers, "AUTO over log OLS")
    errors = np.empty((len(tables), 1 + len(peers)))
    for row, (name, table) in zip(errors, tables.items(), strict=True):
        row[:] = [
            compute_mean_log_error(predictor, table, seed)
            for predictor in (predict_with_auto, *peers.values())
        ]
        print_row([name, len(table), *row, row[0] / row[1]])
    ratios = errors[:, :1] / errors[:, 1:]
    print_row(["AUTO over it: geometric mean", "", "", *map(compute_geometric_mean, ratios.T), ""])
    print_row(["AUTO over it: worst table", "", "", *ratios.max(axis=0), ""])


def print_coverage(tables: Tables, methods: list[str], seed: int) -> None:
    print_header("Method", "Coverage", "Refused")
    for method in methods:
        coverages, refused_counts = np.array(
            [compute_coverage(method, table, seed) for table in tables.values()]
        ).T
        print_row([method, f"{coverages.mean():.1%}", int(refused_counts.sum())])


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that `load_tables` reads, and the seed."""
    parser.add_argument("directories", type=Path, nargs="+")
    parser.add_argument("--rows", type=int, help="sample at most this many rows from each table")
    parser.add_argument("--tables", type=int, help="use at most this many tables, spaced evenly by name")
    parser.add_argument("--seed", type=int, default=0, help="the random seed of the splits")


def load_tables(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> Tables:
    """Read the tables that `arguments` select, or exit through `parser` if a directory has none."""
    items: list[tuple[str, pd.DataFrame]] = []
    for directory in arguments.directories:
        if not (tables := read_tables(directory, arguments.rows)):
            parser.error(f"{directory} contains no CSV file")
        items += tables.items()
    count = min(len(items), arguments.tables or len(items))
    return dict(items[index * len(items) // count] for index in range(count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_arguments(parser)
    parser.add_argument("--quick", action="store_true", help="skip scikit-learn's slow learners")
    parser.add_argument("--coverage", nargs="*", choices=list(METHODS), metavar="METHOD", help="default: all")
    arguments = parser.parse_args()
    tables = load_tables(parser, arguments)
    # Collinear tables make the peers' lasso warn at every fit.
    warnings.filterwarnings("ignore", module="sklearn")
    if arguments.coverage is None:
        peers = LEAST_SQUARES | {"Equation part": predict_with_equation_part}
        print_accuracy(tables, peers | ({} if arguments.quick else LEARNERS), arguments.seed)
    else:
        print_coverage(tables, arguments.coverage or list(METHODS), arguments.seed)


if __name__ == "__main__":
    main()
