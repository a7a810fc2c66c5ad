"""One headless LibreOffice for the session. Each test's documents are closed after it."""

import pytest

from tests.calc.account import Account
from tests.calc.office import Calc, get_skip_reason
from xlcostml.functions.dispatch import FUNCTIONS, evaluate_formula
from xlcostml.functions.examples import EXAMPLE_RANGES


@pytest.fixture(scope="session")
def account():
    if missing := get_skip_reason():
        pytest.skip(missing)
    # Kernels compiled here are copied with the package, so Calc's engine need not compile them again.
    for function in FUNCTIONS.values():
        evaluate_formula(function.example)
    account = Account()
    yield account
    account.remove_directory()


@pytest.fixture(scope="session")
def running_calc(account):
    calc = Calc(account)
    yield calc
    calc.stop_office()


@pytest.fixture
def calc(running_calc):
    """Calc with a new document, whose first sheet contains the example tables."""
    running_calc.open_document()
    for example_range in EXAMPLE_RANGES:
        running_calc.write_cells(example_range.address.partition(":")[0], example_range.value)
    log_offset = len(running_calc.log.read_text())
    yield running_calc
    running_calc.close_all()
    assert "Traceback" not in running_calc.log.read_text()[log_offset:]


@pytest.fixture
def output_directory(account, request):
    """A directory that Calc can write to."""
    return account.make_directory(f"{request.node.name} Иван".replace("/", " "))
