"""Thread control. Results do not depend on the number of cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cache
from itertools import filterfalse
from threading import Lock, local
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that `_find_blas_libraries` includes it.
from threadpoolctl import ThreadpoolController

from xlcostml.preprocessing.training_set import TrainingSet

Job = TypeVar("Job")
Result = TypeVar("Result")

# With fewer rows, contention for the GIL costs more than the threads save.
MIN_PARALLEL_ROWS = 150
# Bounds memory: each thread holds its own encoded copy of the training set.
MAX_CONCURRENT_CELLS = 4_500_000


def cpu_count() -> int:
    """Return the number of cores that this process may use."""
    # Imported lazily: joblib is slow to import, and small tables run on one thread.
    import joblib

    return int(joblib.cpu_count())


@cache
def _find_blas_libraries() -> list[Any]:
    """Return a controller for each loaded BLAS library. The scan takes milliseconds, so it runs once."""
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _has_per_thread_limit(library: Any) -> bool:
    return library.internal_api == "mkl" or getattr(library, "threading_layer", None) == "openmp"


def _set_thread_count(library: Any, thread_count: int) -> None:
    library.set_num_threads(thread_count)
    # Recent threadpoolctl ignores all other Python threads until the first one gives up control.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


class _CountedLimit:
    """Holds `libraries` at one thread from the first `acquire` to the last `release`."""

    def __init__(self, libraries: list[Any]) -> None:
        self._libraries = libraries
        self._holder_count = 0
        self._original_counts: list[tuple[Any, int]] = []

    def acquire(self) -> None:
        if not self._holder_count:
            self._original_counts = [
                (library, thread_count)
                for library in self._libraries
                if (thread_count := library.get_num_threads()) not in (1, None)
            ]
            for library, _ in self._original_counts:
                _set_thread_count(library, 1)
        self._holder_count += 1

    def release(self) -> None:
        self._holder_count -= 1
        if not self._holder_count:
            for library, thread_count in self._original_counts:
                _set_thread_count(library, thread_count)


class BlasThreadLimit(ContextDecorator):
    """Holds BLAS at one thread inside the context.

    Most libraries have one setting for the process, which the last Python thread to exit restores. The others
    have one setting for each Python thread.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._process_limit: _CountedLimit | None = None
        self._thread_state = local()

    def __enter__(self) -> None:
        with self._lock:
            if not hasattr(self._thread_state, "limits"):
                libraries = _find_blas_libraries()
                if self._process_limit is None:
                    self._process_limit = _CountedLimit(list(filterfalse(_has_per_thread_limit, libraries)))
                thread_limit = _CountedLimit(list(filter(_has_per_thread_limit, libraries)))
                self._thread_state.limits = self._process_limit, thread_limit
            for limit in self._thread_state.limits:
                limit.acquire()

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            for limit in self._thread_state.limits:
                limit.release()


_BLAS_THREAD_LIMIT = BlasThreadLimit()


def limit_blas_threads() -> BlasThreadLimit:
    """Return a reentrant context manager, also a decorator, that runs BLAS on one thread.

    BLAS threads slow small matrices down, and make the last digits depend on the number of cores.
    """
    return _BLAS_THREAD_LIMIT


@limit_blas_threads()
def map_in_parallel(
    function: Callable[[Job], Result], jobs: Sequence[Job], training_set: TrainingSet
) -> list[Result]:
    """Apply `function` to each of `jobs`, in order. The size of `training_set` sets the thread count."""
    max_threads = MAX_CONCURRENT_CELLS // max(training_set.drivers.values.size, 1)
    if (
        len(training_set) < MIN_PARALLEL_ROWS
        or (thread_count := min(cpu_count(), len(jobs), max_threads)) < 2
    ):
        return [function(job) for job in jobs]
    with ThreadPoolExecutor(thread_count) as executor:
        return list(executor.map(limit_blas_threads()(function), jobs))
