"""Polling and cancelling background jobs."""

import threading

import pytest

from xlcostml import CellError
from xlcostml.hosts.excel.engine import Engine
from xlcostml.hosts.jobs import Job, JobRegistry

TIMEOUT_SECONDS = 60


def test_poll_returns_progress_until_job_succeeds():
    has_reported, may_finish = threading.Event(), threading.Event()

    def run_task(report_progress):
        report_progress(1, 4)
        has_reported.set()
        return may_finish.wait(TIMEOUT_SECONDS)

    jobs = JobRegistry()
    job_id = jobs.add_job(Job("Fitting", run_task))
    assert has_reported.wait(TIMEOUT_SECONDS)
    assert jobs.poll_status(job_id) == "Fitting: 25%."
    may_finish.set()
    assert jobs.poll_status(job_id, TIMEOUT_SECONDS) == ""
    assert jobs.pop_result(job_id) is True


def test_unknown_job_id_reports_engine_restart():
    job_id = JobRegistry().add_job(Job("Fitting", lambda _: None))
    with pytest.raises(CellError, match="restarted"):
        JobRegistry().poll_status(job_id)


def test_internal_error_in_job_is_raised_and_logged(tmp_path, monkeypatch):
    def raise_error(_):
        raise ZeroDivisionError

    monkeypatch.setenv("XLCOSTML_LOG", str(tmp_path / "log"))
    jobs = JobRegistry()
    with pytest.raises(CellError, match=r"Fitting failed.*ZeroDivisionError"):
        jobs.poll_status(jobs.add_job(Job("Fitting", raise_error)), TIMEOUT_SECONDS)
    assert "raise_error" in (tmp_path / "log").read_text()


def test_internal_error_in_excel_request_is_returned_and_logged(tmp_path, monkeypatch):
    monkeypatch.setenv("XLCOSTML_LOG", str(tmp_path / "log"))
    *_, reason = Engine().handle_request("undefined")
    assert "KeyError" in reason
    assert "handle_request" in (tmp_path / "log").read_text()
