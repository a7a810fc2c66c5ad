"""Hypothesis settings, the public-data fixture, and the hook that turns skips into failures."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

NO_PUBLIC_DATA_REASON = "XLCOSTML_DATA is not set to the public data directory"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def public_data():
    """The directory of public tables and certified values, which the project does not ship."""
    data_directory = os.environ.get("XLCOSTML_DATA")
    if not data_directory:
        pytest.skip(NO_PUBLIC_DATA_REASON)
    return Path(data_directory)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Report a skipped test as failed when `XLCOSTML_NO_SKIPS` is set, unless it lacks only public data."""
    report = yield
    if report.skipped and os.environ.get("XLCOSTML_NO_SKIPS"):
        skip_reason = report.longrepr[-1]
        if not skip_reason.endswith(NO_PUBLIC_DATA_REASON):
            report.outcome = "failed"
            report.longrepr = f"Skipped although XLCOSTML_NO_SKIPS is set: {skip_reason}"
    return report
