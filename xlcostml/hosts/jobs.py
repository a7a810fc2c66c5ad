"""Background jobs that a host can poll for progress and cancel."""

import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

from xlcostml.errors import CellError, FitError
from xlcostml.evaluation.comparison import ProgressCallback
from xlcostml.logs import report_internal_error

ResultT = TypeVar("ResultT")


class Job(Generic[ResultT]):
    """Runs `task` on a new thread. A cancelled job stops when it next reports progress.

    `title` is displayed and logged, so it must not contain user data.
    """

    def __init__(self, title: str, task: Callable[[ProgressCallback], ResultT]) -> None:
        self._title = title
        self._completed_fraction = 0.0
        self._cancelled = threading.Event()
        self._future: Future[ResultT] = Future()
        threading.Thread(target=self._run, args=(task,), daemon=True).start()

    @property
    def status(self) -> str:
        """The title and progress, for a status bar."""
        fraction = self._completed_fraction
        return f"{self._title}: {fraction:.0%}." if fraction else f"{self._title}..."

    def wait(self, timeout_seconds: float) -> bool:
        """Wait at most `timeout_seconds`, and return whether the job has finished."""
        return bool(wait([self._future], timeout_seconds).done)

    def cancel(self) -> None:
        """Ask the task to stop, without waiting for it."""
        self._cancelled.set()

    def get_result(self) -> ResultT:
        """Wait for the task and return its result. Any failure is raised as a `CellError`."""
        return self._future.result()

    def _report_progress(self, completed_count: int, total_count: int) -> None:
        if self._cancelled.is_set():
            raise InterruptedError
        self._completed_fraction = completed_count / max(total_count, 1)

    def _run(self, task: Callable[[ProgressCallback], ResultT]) -> None:
        try:
            self._future.set_result(task(self._report_progress))
        except CellError as error:
            self._future.set_exception(error)
        except InterruptedError:
            self._future.set_exception(FitError(f"{self._title} was cancelled."))
        except Exception as exception:
            self._future.set_exception(FitError(report_internal_error(self._title, exception)))


class JobRegistry(Generic[ResultT]):
    """The jobs of one engine process, by id. A job is removed when it fails, is cancelled or is collected."""

    def __init__(self) -> None:
        self._jobs: dict[str, Job[ResultT]] = {}

    def add_job(self, job: Job[ResultT]) -> str:
        """Register `job` and return its id."""
        # Random, because a restarted engine would reuse sequential ids.
        job_id = secrets.token_hex(8)
        self._jobs[job_id] = job
        return job_id

    def poll_status(self, job_id: str, timeout_seconds: float = 0.0) -> str:
        """Wait at most `timeout_seconds` for `job_id`, and return its status, or "" if it has succeeded.

        Raises the job's `CellError` if it has failed.
        """
        job = self.get_job(job_id)
        if not job.wait(timeout_seconds):
            return job.status
        try:
            job.get_result()
        except CellError:
            del self._jobs[job_id]
            raise
        return ""

    def pop_result(self, job_id: str) -> ResultT:
        """Remove `job_id`, wait for it and return its result."""
        job = self.get_job(job_id)
        del self._jobs[job_id]
        return job.get_result()

    def cancel_job(self, job_id: str) -> None:
        """Cancel and remove `job_id`, if it is registered."""
        if job := self._jobs.pop(job_id, None):
            job.cancel()

    def get_job(self, job_id: str) -> Job[ResultT]:
        """Return the job `job_id`, which stays registered."""
        if job_id not in self._jobs:
            raise FitError("The Cost ML engine was restarted before the command finished. Try again.")
        return self._jobs[job_id]
