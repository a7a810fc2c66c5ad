"""Time the best subsets search against R's leaps, and CML_SELECT whole: `python -m benchmarks.select`.

The tables are simulated. The targets are twice leaps' time for the search, and 250 ms for the whole table.
"""

import io
import subprocess

import numpy as np

from benchmarks.timing import time_job
from xlcostml import call
from xlcostml.fitting.cache import MODEL_CACHE
from xlcostml.fitting.fitted_model import load_validation_context
from xlcostml.models.parallel import limit_blas_threads
from xlcostml.models.subsets.model import Subset

ROW_COUNT, CANDIDATE_COUNT = 60, 20
R_PROGRAM = """
data <- as.matrix(read.table(file("stdin")))
x <- data[, -1]
y <- data[, 1]
search <- function() leaps::regsubsets(x, y, nbest = 3, nvmax = ncol(x))
cat(1000 * min(replicate(100, { start <- Sys.time(); search(); as.numeric(Sys.time() - start) })))
"""


def simulate_logs(active_count: int) -> np.ndarray:
    """Return log cost, then correlated log drivers of which `active_count` affect it."""
    rng = np.random.default_rng(active_count)
    drivers = rng.normal(size=(ROW_COUNT, CANDIDATE_COUNT)) + 0.5 * rng.normal(size=(ROW_COUNT, 1))
    log_cost = 0.3 * (drivers[:, :active_count].sum(axis=1) + rng.normal(size=ROW_COUNT))
    return np.column_stack([log_cost, drivers])


def time_leaps(logs: np.ndarray) -> float:
    """Return the minimum time of leaps on `logs`, in milliseconds."""
    np.savetxt(text := io.StringIO(), logs)
    return float(subprocess.check_output(["Rscript", "-e", R_PROGRAM], input=text.getvalue(), text=True))


@limit_blas_threads()
def format_timings(active_count: int) -> str:
    """Return the table row for `active_count` active drivers."""
    logs = simulate_logs(active_count)
    data = [["Cost", *(f"x{index}" for index in range(CANDIDATE_COUNT))], *np.exp(logs).tolist()]
    training_set = load_validation_context(data, {})[0].training_set

    def select_uncached() -> None:
        MODEL_CACHE.clear()
        call("CML_SELECT", data)

    search_time = time_job(lambda: Subset(form="power").build_candidates(training_set).search(3))
    leaps_time, table_time = time_leaps(logs), time_job(select_uncached)
    ratio = search_time / leaps_time
    return f"| {active_count} | {search_time:.1f} | {leaps_time:.1f} | {ratio:.1f} | {table_time:.0f} |"


if __name__ == "__main__":
    print("| Active drivers | Search (ms) | leaps (ms) | Ratio | CML_SELECT (ms) |\n|---|---|---|---|---|")
    for count in (0, 4, 10, 20):
        print(format_timings(count))
