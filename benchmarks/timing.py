"""Repeated timing of one job."""

import time
from collections.abc import Callable

TIME_BUDGET_SECONDS = 1.0
MAX_RUNS = 30


def time_job(job: Callable) -> float:
    """Run `job` repeatedly within the time budget, and return its minimum time in milliseconds."""
    durations: list[float] = []
    while len(durations) < MAX_RUNS and (
        (len(durations) < 2 and sum(durations) < 5 * TIME_BUDGET_SECONDS)
        or sum(durations) < TIME_BUDGET_SECONDS
    ):
        start_time = time.perf_counter()
        job()
        durations.append(time.perf_counter() - start_time)
    return 1000 * min(durations)
