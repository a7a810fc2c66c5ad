"""Measure the whole procedure on held-out programs: CML_COMPARE's Recommended row against CML_AUTO.

python -m benchmarks.procedure DIRECTORY..., where each CSV has a header and a positive cost in its first
column. A refused case counts as a large error, and as outside its interval.
"""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

import xlcostml
from benchmarks.accuracy import (
    Tables,
    add_table_arguments,
    build_arguments,
    compute_geometric_mean,
    compute_log_errors,
    load_tables,
    predict_with_method,
    print_header,
    print_row,
    to_float_array,
)
from benchmarks.accuracy_peers import FloatArray
from benchmarks.procedure_situations import SITUATIONS, Trial, simulate_lots

LOTS = "lots"
LOT_TABLES_PER_DRAW = 8
# Takes a history and cases, and returns the estimate, low and high of each case, with NaN if refused.
Procedure = Callable[[pd.DataFrame, pd.DataFrame], FloatArray]


@dataclass(frozen=True)
class Score:
    """One procedure's results on all the trials of one table."""

    log_error: float
    coverage: float
    refused_count: int


def predict_with_auto(history: pd.DataFrame, cases: pd.DataFrame) -> FloatArray:
    """Return CML_AUTO's estimates and 80% prediction intervals."""
    return predict_with_method("AUTO", history, cases)


def predict_with_recommended(history: pd.DataFrame, cases: pd.DataFrame) -> FloatArray:
    """Return the estimates and 80% prediction intervals in CML_COMPARE's Recommended row."""
    titles = ("Estimate", "Low 80%", "High 80%")
    cells = [cell for title, cell in get_recommended_row(history, cases) if title.startswith(titles)]
    return to_float_array([cells]).reshape(len(cases), 3) if cells else np.full((len(cases), 3), np.nan)


def get_recommended_row(history: pd.DataFrame, cases: pd.DataFrame) -> list[tuple[str, Any]]:
    """Return the (title, cell) pairs of the Recommended row, or none if the comparison is refused."""
    data, x, options = build_arguments(history, cases)
    result: Any = xlcostml.call("CML_COMPARE", data, x, None, options)
    if isinstance(result, xlcostml.CellError):
        return []
    [row] = [row for row in result if row[result[0].index("Verdict")] == "Recommended"]
    return list(zip(result[0], row, strict=True))


def get_reported_miss(procedure: Procedure, history: pd.DataFrame, cases: pd.DataFrame) -> Any:
    """Return the held-out typical miss that `procedure` reports for `history`."""
    if procedure is predict_with_recommended:
        return dict(get_recommended_row(history, cases)).get("Typical miss")
    data, _, options = build_arguments(history, cases)
    return xlcostml.call("CML_SCORE", xlcostml.call("CML_AUTO_FIT", data, None, options), "Typical miss")


def score_trials(procedure: Procedure, trials: list[Trial]) -> Score:
    """Pool the cases of `trials`, as estimated by `procedure`."""
    estimates, low, high = np.concatenate([procedure(*trial) for trial in trials]).T
    cost = np.concatenate([cases.iloc[:, 0].to_numpy(float) for _, cases in trials])
    return Score(
        float(compute_log_errors(estimates, cost).mean()),
        float(np.mean((low <= cost) & (cost <= high))),
        int(np.isnan(estimates + low + high).sum()),
    )


def format_scores(scores: list[Score]) -> list[object]:
    """Return the geometric mean error, the mean coverage and the refused count of the tables' `scores`."""
    return [
        compute_geometric_mean([score.log_error for score in scores]),
        f"{np.mean([score.coverage for score in scores]):.1%}",
        sum(score.refused_count for score in scores),
    ]


def print_situations(
    tables: Tables, names: Iterable[str], procedures: dict[str, Procedure], seed: int, draw_count: int
) -> None:
    titles = [f"{name} {title}" for name in procedures for title in ("error", "coverage", "refused")]
    print_header("Situation", "Tables", *titles, *(["Recommended over AUTO"] * (len(procedures) - 1)))
    for name in names:
        table_trials = [list(SITUATIONS[name](table, seed, draw_count)) for table in tables.values()]
        if not (table_trials := [trials for trials in table_trials if trials]):
            continue
        cells: list[Any] = []
        for procedure in procedures.values():
            cells += format_scores([score_trials(procedure, trials) for trials in table_trials])
        print_row([name, len(table_trials), *cells, *(error / cells[0] for error in cells[3::3])])


def print_lots(procedures: dict[str, Procedure], seed: int, table_count: int) -> None:
    """Print the reported and true errors on new programs, for simulated histories of 12 programs."""
    print_header("Simulated lots", "Reported typical miss", "True typical miss", "Coverage", "Refused")
    seeds = range(seed * table_count, (seed + 1) * table_count)
    trials = [(simulate_lots(index, 12), simulate_lots(index, 20)) for index in seeds]
    for name, procedure in procedures.items():
        # Scoring and reading the reported error are adjacent, so that the second call is cached.
        scores, misses = zip(
            *((score_trials(procedure, [trial]), get_reported_miss(procedure, *trial)) for trial in trials),
            strict=True,
        )
        reported = np.expm1(np.log1p(to_float_array([misses])).mean())
        true = np.expm1(np.mean([score.log_error for score in scores]))
        print_row([name, f"{reported:.1%}", f"{true:.1%}", *format_scores(list(scores))[1:]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_arguments(parser)
    parser.add_argument("--situations", nargs="+", choices=[*SITUATIONS, LOTS], default=[*SITUATIONS, LOTS])
    parser.add_argument("--draws", type=int, default=5, help="folds or random histories for each table")
    parser.add_argument("--auto-only", action="store_true", help="skip the comparison, which is much slower")
    arguments = parser.parse_args()
    procedures: dict[str, Procedure] = {"AUTO": predict_with_auto}
    if not arguments.auto_only:
        procedures["Recommended"] = predict_with_recommended
    if names := [name for name in arguments.situations if name != LOTS]:
        print_situations(load_tables(parser, arguments), names, procedures, arguments.seed, arguments.draws)
    if LOTS in arguments.situations:
        print()
        print_lots(procedures, arguments.seed, LOT_TABLES_PER_DRAW * arguments.draws)


if __name__ == "__main__":
    main()
