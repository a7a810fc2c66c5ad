"""Time xlcostml against the fastest peer on the same simulated tables: `python -m benchmarks.speed`.

xlcostml runs through `xlcostml.call` with empty caches, so its time includes parsing. Peers get arrays.
"""

import argparse
import json
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks import speed_peers
from benchmarks.caches import clear_caches
from benchmarks.simulated import WORDS, add_descriptions, replace_cost_with_outcome, simulate_cost_table
from benchmarks.timing import MAX_RUNS, TIME_BUDGET_SECONDS, time_job
from xlcostml import CellError, call
from xlcostml.fitting.fitted_model import get_or_fit_model
from xlcostml.models.neural import model as neural
from xlcostml.models.neural import search as neural_search
from xlcostml.models.registry import METHODS
from xlcostml.models.svr import model as svr
from xlcostml.models.trees import boost, tree
from xlcostml.models.tuning_splits import INNER_FOLD_COUNT, get_inner_splits, get_tuning_splits
from xlcostml.preprocessing.splitters import Splitter
from xlcostml.tables.metadata import RowMetadata

OTHER_METHODS = ("SIMILAR", "CLUSTER", "CLASSIFY")
# benchmarks.select times SUBSET.
JOBS = [*(key for key in METHODS if key != "SUBSET"), *OTHER_METHODS, "COMPARE", "FILL", "START"]
FILLED_ROW_COUNT = 1_000
# Above this row count, caret and the exact Gaussian process take many minutes.
MAX_SLOW_PEER_ROWS = 1_000
TEN_FOLD_METHODS = ("LASSO", "ENET", "KNN")
# These methods tune on only as many folds as hold out this many rows, so their peers do too.
MIN_HELD_OUT_ROWS = {
    "SVR": svr.TUNING_SAMPLE_SIZE,
    "TREE": tree.MIN_VALIDATION_ROWS,
    "BOOST": boost.MIN_VALIDATION_ROWS,
    "NEURAL": neural_search.MIN_VALIDATION_ROWS,
}


def call_or_raise(name: str, *arguments):
    """Call the worksheet function `name`, and raise its result if that is an error value."""
    result = call(name, *arguments)
    if isinstance(result, CellError):
        raise result
    return result


def time_cold_call(name: str, *arguments) -> float:
    """Return the milliseconds that the worksheet function `name` takes with empty caches."""
    return time_job(lambda: (clear_caches(), call_or_raise(name, *arguments)))


def get_tuning_effort(key: str, table: list[list]) -> speed_peers.TuningEffort:
    """Fit the method `key` to `table`, and return the tuning that it did."""
    model = get_or_fit_model(METHODS[key], table, None, None).fit.model
    if key in MIN_HELD_OUT_ROWS:
        splits = get_tuning_splits(model.design_, MIN_HELD_OUT_ROWS[key])
    else:
        splits = get_inner_splits(model.design_, 10 if key in TEN_FOLD_METHODS else INNER_FOLD_COUNT)
    decays = list_validated_decays(model) if key == "NEURAL" else []
    return speed_peers.TuningEffort(
        list(model.get_candidates(model.design_)),
        splits,
        model.settings_,
        decays,
        METHODS[key].defaults_to_auto_form and model.is_log_space,
    )


def list_validated_decays(model: neural.Neural) -> list[float]:
    """Return the weight decays that `model` validates."""
    search = neural_search.NetworkSearch(model.design_, neural.MAX_TRAINING_ROWS, model.seed)
    search.choose_decay((neural.DEFAULT_NODES,))
    return search.validated_decays


def time_r_peers(x, y, efforts: dict, jobs: list[str]) -> dict[str, dict[str, float]]:
    """Return the milliseconds of each R peer, by job and peer name."""
    fold_indexes = np.empty(len(y), dtype=int)
    for fold_index, (_, test_indexes) in enumerate(Splitter(len(y), RowMetadata()).split(10)):
        fold_indexes[test_indexes] = fold_index
    serialized_efforts = {
        key: {
            "count": len(effort.candidates),
            "values": effort.primary_values,
            "settings": effort.settings,
            "decays": effort.decays,
            "selects_logs": effort.selects_logs,
            "held_out": [" ".join(map(str, test_indexes)) for _, test_indexes in effort.splits],
        }
        for key, effort in efforts.items()
    }
    task = {"x": x.tolist(), "y": y.tolist(), "fold_indexes": fold_indexes.tolist()}
    task |= {
        "effort": serialized_efforts,
        "jobs": jobs,
        "time_budget_seconds": TIME_BUDGET_SECONDS,
        "max_runs": MAX_RUNS,
    }
    script = Path(__file__).with_name("speed_peers.R")
    process = subprocess.run(
        ["Rscript", script], input=json.dumps(task), stdout=subprocess.PIPE, text=True, check=True
    )
    return json.loads(process.stdout) or {}


def print_result(job: str, size: str, xlcostml_ms: float, peers: dict[str, float]) -> None:
    """Print a table row that compares `xlcostml_ms` with the fastest of `peers`."""
    name, peer_ms = min(peers.items(), key=lambda peer: peer[1])
    decimal_count = 3 if peer_ms < 1 else 1
    cells = (
        job,
        size,
        f"{xlcostml_ms:,.{decimal_count}f}",
        name,
        f"{peer_ms:,.{decimal_count}f}",
        f"{xlcostml_ms / peer_ms:.2g}",
    )
    print(f"| {' | '.join(cells)} |", flush=True)


def time_other_method(key: str, size: str, table: list[list], x) -> None:
    described_table, outcome_table = add_descriptions(table), replace_cost_with_outcome(table)
    query = " ".join(WORDS[::20])
    texts, outcomes = (
        [row[-1] for row in described_table[1:]],
        np.array([row[0] for row in outcome_table[1:]]),
    )
    arguments, name, peer = {
        "SIMILAR": (
            (described_table, query),
            "TfidfVectorizer",
            lambda: speed_peers.find_similar(texts, query),
        ),
        "CLUSTER": ((table,), "KMeans", lambda: speed_peers.cluster_rows(x)),
        "CLASSIFY": (
            (outcome_table, True, [table[1][1:]]),
            "LogisticRegression",
            lambda: speed_peers.fit_classifiers(x, outcomes),
        ),
    }[key]
    print_result(key, size, time_cold_call(f"CML_{key}", *arguments), {name: time_job(peer)})


def time_fill_down(size: str, table: list[list], x, y) -> None:
    cases = [[row] for row in (x[np.arange(FILLED_ROW_COUNT) % len(x)] * 1.01).tolist()]

    def run_pipeline():
        pipeline = make_pipeline(StandardScaler(), Ridge()).fit(x, y)
        return [pipeline.predict(case) for case in cases]

    def predict_from_table():
        clear_caches()
        return [call_or_raise("CML_RIDGE", table, 0.1, case, "form=linear") for case in cases]

    def predict_from_model_cell():
        clear_caches()
        model = call_or_raise("CML_RIDGE_FIT", table, 0.1, "form=linear")
        return [call_or_raise("CML_PREDICT", model, case) for case in cases]

    peer = {"Pipeline": time_job(run_pipeline) / FILLED_ROW_COUNT}
    print_result("A cell of CML_PREDICT", size, time_job(predict_from_model_cell) / FILLED_ROW_COUNT, peer)
    print_result("A cell of CML_RIDGE", size, time_job(predict_from_table) / FILLED_ROW_COUNT, peer)


def time_first_results() -> None:
    def time_process(code: str) -> float:
        return min(
            time_job(lambda: subprocess.run([sys.executable, "-c", code], check=True)) for _ in range(3)
        )

    peer = {
        "Importing xlwings and sklearn.linear_model": time_process("import xlwings, sklearn.linear_model")
    }
    for key in ("OLS", "KNN", "RIDGE", "AUTO", "SVR", "FOREST"):
        formula = f"xlcostml.call('CML_{key}', {simulate_cost_table(47, 4)}, None, [[50] * 4])"
        code = f"import xlwings, xlcostml; assert isinstance({formula}, float)"
        print_result(f"First CML_{key}", "47x4", time_process(code), peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", default=["47x4", "316x6", "5000x10"], help="rows x drivers")
    parser.add_argument("--jobs", nargs="+", default=JOBS, choices=JOBS)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Job | Size | Ours, ms | Fastest peer | Its ms | Ratio |\n|---|---|--:|---|--:|--:|")
    for size in arguments.sizes:
        table = simulate_cost_table(*map(int, size.split("x")), arguments.seed)
        values = np.array(table[1:])
        # A linear equation can estimate a small case below zero, which is an error.
        x, y, case = values[:, 1:], values[:, 0], [values[:, 1:].mean(axis=0).tolist()]
        includes_slow_peers = len(y) <= MAX_SLOW_PEER_ROWS
        efforts = {key: get_tuning_effort(key, table) for key in arguments.jobs if key in METHODS}
        r_times = time_r_peers(
            x, y, efforts, [job for job in arguments.jobs if job != "COMPARE" or includes_slow_peers]
        )
        for key, effort in efforts.items():
            if key == "AUTO" and not includes_slow_peers:
                continue
            peers = {name: time_job(job) for name, job in speed_peers.create_jobs(key, x, y, effort).items()}
            xlcostml_ms = time_cold_call(f"CML_{key}", table, None, case)
            print_result(key, size, xlcostml_ms, peers | r_times.get(key, {}))
        for key in (key for key in OTHER_METHODS if key in arguments.jobs):
            time_other_method(key, size, table, x)
        if "COMPARE" in arguments.jobs:
            peers = {"scikit-learn": time_job(lambda x=x, y=y: speed_peers.compare_methods(x, y))}
            xlcostml_ms = time_cold_call("CML_COMPARE", table, case, None, "folds=10; repeats=1")
            print_result("Compare all", size, xlcostml_ms, peers | r_times.get("COMPARE", {}))
        if "FILL" in arguments.jobs:
            time_fill_down(size, table, x, y)
    if "START" in arguments.jobs:
        time_first_results()


if __name__ == "__main__":
    main()
