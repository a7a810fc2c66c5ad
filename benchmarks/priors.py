"""Select AUTO's priors across tables, and validate the selection by leaving one table out.

python -m benchmarks.priors DIRECTORY..., with the tables of `benchmarks.procedure`. Each candidate changes
one field of `INITIAL`, and is adopted if it lowers the mean log error by more than one standard error.
"""

import argparse
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.accuracy import (
    add_table_arguments,
    compute_log_errors,
    estimate_with_auto,
    load_tables,
    print_header,
    print_row,
)
from benchmarks.accuracy_peers import FloatArray
from benchmarks.caches import clear_caches
from benchmarks.procedure_situations import SITUATIONS
from xlcostml.models.gaussian_process.priors import Priors

SITUATION_NAMES = ("folds", "6-rows", "10-rows", "15-rows", "largest")
# For each field, its initial value and then its candidates.
VALUES = {
    "slope_variance": (0.5, 0.2, 1.2),
    "distance_weight": (0.5, 0.15, 1.5),
    "local_variance": (0.2, 0.08, 0.4),
    "noise_variance": (0.2, 0.08, 0.4),
    "slope_std": (1.5, 1.0, 2.2),
    "distance_std": (0.7, 1.2),
    "local_std": (1.0, 1.8),
    "slope_spread_exponent": (0.0, 1.5),
    "distance_spread_exponent": (0.0, 1.0),
    "category_slope_share": (1.0, 0.4),
    "category_distance_share": (1.0, 2.5),
    "year_slope_share": (1.0, 0.4),
    "year_distance_share": (1.0, 3.0),
    "slope_correlation": (0.4, 0.15, 0.7),
    "max_log_ratio": (0.5, 0.25),
    "blend_sharpness": (2.0, 1.0),
}
INITIAL = Priors(**{name: values[0] for name, values in VALUES.items()})
CANDIDATES = [{name: value} for name, values in VALUES.items() for value in values[1:]]


def compute_log_scores(table: pd.DataFrame, priors: Priors, seed: int, draw_count: int) -> FloatArray:
    """Return the log of AUTO's error on `table` under `priors`, by situation: NaN if it has no trial."""
    clear_caches()
    scores = np.full(len(SITUATION_NAMES), np.nan)
    with patch("xlcostml.models.gaussian_process.auto.PRIORS", priors):
        for index, name in enumerate(SITUATION_NAMES):
            errors = [
                compute_log_errors(estimate_with_auto(history, cases), cases.iloc[:, 0].to_numpy(float))
                for history, cases in SITUATIONS[name](table, seed, draw_count)
            ]
            if errors:
                scores[index] = np.log(np.concatenate(errors).mean())
    return scores


def select_priors(changes: FloatArray) -> Priors:
    """Adopt candidates by their `changes` in log error, with one row a candidate and one column a table."""
    means, standard_errors = changes.mean(axis=1), changes.std(axis=1, ddof=1) / np.sqrt(changes.shape[1])
    priors = INITIAL
    # The best of a field's candidates is applied last.
    for index in np.argsort(-means):
        if means[index] < -standard_errors[index]:
            priors = replace(priors, **CANDIDATES[index])
    return priors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_table_arguments(parser)
    parser.add_argument("--draws", type=int, default=5, help="folds or random histories for each table")
    arguments = parser.parse_args()
    tables = list(load_tables(parser, arguments).values())

    def score_tables(table_priors: list[Priors], seed: int) -> FloatArray:
        pairs = zip(tables, table_priors, strict=True)
        return np.array([compute_log_scores(table, priors, seed, arguments.draws) for table, priors in pairs])

    initial_scores = score_tables([INITIAL] * len(tables), arguments.seed)
    print_header("Error over that of the initial priors", *SITUATION_NAMES)
    changes = np.empty((len(CANDIDATES), len(tables)))
    for row, candidate in zip(changes, CANDIDATES, strict=True):
        differences = (
            score_tables([replace(INITIAL, **candidate)] * len(tables), arguments.seed) - initial_scores
        )
        row[:] = np.nanmean(differences, axis=1)
        print_row([candidate, *np.exp(np.nanmean(differences, axis=0))])
    held_out_priors = [select_priors(np.delete(changes, index, axis=1)) for index in range(len(tables))]
    differences = score_tables(held_out_priors, arguments.seed) - initial_scores
    print_row(["Selected, leaving each table out", *np.exp(np.nanmean(differences, axis=0))])
    print(select_priors(changes))


if __name__ == "__main__":
    main()
