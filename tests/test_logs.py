"""Logging is off by default, records where an exception came from, and holds no cell values."""

import pytest

from xlcostml import call
from xlcostml.logs import LOG_PATH_VARIABLE, log_exception

CELL_VALUE = "Confidential program 4711"


@pytest.fixture
def log_path(tmp_path, monkeypatch):
    path = tmp_path / "xlcostml.log"
    monkeypatch.setenv(LOG_PATH_VARIABLE, str(path))
    return path


@pytest.fixture
def broken_predict(monkeypatch):
    """Make CML_PREDICT raise a chain of exceptions whose messages quote its argument."""

    def raise_chained_error(cell):
        try:
            float(cell)
        except ValueError as error:
            error.add_note(cell)
            raise ExceptionGroup(cell, [KeyError(cell)]) from error

    monkeypatch.setattr("xlcostml.functions.estimation.get_cached_model", raise_chained_error)


def test_log_holds_types_and_frames_but_no_cell_values(log_path, broken_predict):
    assert LOG_PATH_VARIABLE in call("CML_PREDICT", CELL_VALUE).reason
    log_text = log_path.read_text(encoding="utf-8")
    for expected in ("CML_PREDICT failed", "in raise_chained_error", "\nValueError\n", "\nKeyError\n"):
        assert expected in log_text
    assert CELL_VALUE not in log_text


def test_records_are_appended(log_path):
    for operation in ("first", "second"):
        log_exception(operation, RuntimeError())
    assert log_path.read_text(encoding="utf-8").count("RuntimeError") == 2


def test_logging_is_off_by_default(tmp_path, monkeypatch, capsys, broken_predict):
    monkeypatch.delenv(LOG_PATH_VARIABLE, raising=False)
    monkeypatch.chdir(tmp_path)
    assert call("CML_PREDICT", CELL_VALUE).code == "#NUM!"
    assert list(tmp_path.iterdir()) == []
    assert capsys.readouterr() == ("", "")


def test_input_errors_are_not_logged(log_path):
    assert call("CML_PREDICT", CELL_VALUE).code == "#VALUE!"
    assert not log_path.exists()


def test_unwritable_log_does_not_hide_the_error(log_path, broken_predict):
    log_path.mkdir()
    assert "ExceptionGroup" in call("CML_PREDICT", CELL_VALUE).reason
