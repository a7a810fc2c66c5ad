"""Measure how time and memory scale with the row count: `python -m benchmarks.growth [FUNCTION ...]`.

Each function and size runs in a separate process, whose peak memory includes the table as Python lists.
"""

import resource
import subprocess
import sys
import time

from benchmarks.caches import clear_caches
from benchmarks.simulated import WORDS, add_descriptions, replace_cost_with_outcome, simulate_cost_table
from xlcostml import CellError, call
from xlcostml.models.registry import METHODS
from xlcostml.workbooks.analysis import analyse
from xlcostml.workbooks.report import render_report

ROW_COUNTS = (10_000, 100_000)
DRIVER_COUNT = 20
MODEL_JOBS = ("PREDICT", "SUMMARY", "COEF", "SCORE", "RESIDUALS", "IMPORTANCE", "INTERVAL", "NEIGHBORS")
JOBS = (
    *METHODS,
    *MODEL_JOBS,
    "TUNE",
    "CHECK",
    "SIMILAR",
    "KEYWORDS",
    "CLUSTER",
    "CLASSIFY",
    "COMPARE",
    "report",
)


def prepare_job(job: str, row_count: int):
    """Return a callable that runs `job` on `row_count` rows. A `MODEL_JOBS` job includes a ridge fit."""
    table = simulate_cost_table(row_count, DRIVER_COUNT)
    case = [table[1][1:]]
    if job == "report":
        return lambda: render_report(analyse(table, {}, method=METHODS["RIDGE"]))
    if job in MODEL_JOBS:
        case_arguments = [case] if job in ("INTERVAL", "NEIGHBORS") else []
        return lambda: call(f"CML_{job}", call("CML_RIDGE_FIT", table, None, "form=power"), *case_arguments)
    if job in ("SIMILAR", "KEYWORDS"):
        table = add_descriptions(table)
    if job == "CLASSIFY":
        table = replace_cost_with_outcome(table)
    job_arguments = {
        "TUNE": ["LASSO"],
        "CHECK": [case],
        "COMPARE": [case],
        "SIMILAR": [WORDS[0]],
        "CLASSIFY": [True, case],
    }
    arguments = [None, case] if job in METHODS else job_arguments.get(job, [])
    return lambda: call(f"CML_{job}", table, *arguments)


def measure_job(job: str, row_count: int) -> None:
    """Print the minimum seconds, the peak MiB and any error reason of `job` on `row_count` rows."""
    prepare_job(job, 100)()  # Warm up imports and compiled kernels.
    run_job, durations = prepare_job(job, row_count), []
    while len(durations) < 3 and sum(durations) < 2:
        clear_caches()
        start_time = time.perf_counter()
        result = run_job()
        durations.append(time.perf_counter() - start_time)
    peak_mebibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(min(durations), peak_mebibytes, result.reason if isinstance(result, CellError) else "")


def measure_in_subprocess(job: str, row_count: int) -> tuple[float, float, str]:
    """Run `measure_job` in a new process, and return its seconds, peak MiB and error reason."""
    command = [sys.executable, "-m", "benchmarks.growth", "--one", job, str(row_count)]
    seconds, peak_mebibytes, error_reason = subprocess.check_output(command, text=True).split(" ", 2)
    return float(seconds), float(peak_mebibytes), error_reason.strip()


def main(jobs: list[str]) -> None:
    small_count, large_count = ROW_COUNTS
    print(f"| Job | {small_count:,} rows, s | {large_count:,} rows, s | Growth | Peak MiB |")
    print("|---|--:|--:|--:|--:|")
    for job in jobs or JOBS:
        small_seconds, _, _ = measure_in_subprocess(job, small_count)
        large_seconds, peak_mebibytes, error_reason = measure_in_subprocess(job, large_count)
        growth = f"error: {error_reason}" if error_reason else f"{large_seconds / small_seconds:.1f}"
        cells = job, f"{small_seconds:.2f}", f"{large_seconds:.2f}", growth, f"{peak_mebibytes:,.0f}"
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        measure_job(sys.argv[2], int(sys.argv[3]))
    else:
        main(sys.argv[1:])
