"""The polling helper of the Calc tests."""

import pytest

from tests.calc.office import wait_until


def test_returns_first_value_that_satisfies_predicate():
    assert wait_until(iter(range(5)).__next__, lambda value: value >= 2) == 2


def test_timeout_raises_with_last_value():
    with pytest.raises(TimeoutError, match="Last value: 'pending'"):
        wait_until(lambda: "pending", "done".__eq__, timeout_seconds=0)
