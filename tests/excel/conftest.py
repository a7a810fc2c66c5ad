import pytest
from pyopenvba.apps.excel._model import Range
from pyopenvba.interpreter._values import error

from tests.excel.harness import Excel
from xlcostml.functions.examples import EXAMPLE_RANGES
from xlcostml.hosts.excel.builder import build_xlam


@pytest.fixture(scope="session")
def xlam():
    return build_xlam()


@pytest.fixture
def excel(xlam):
    """Excel with the worked examples' sheet: programs in A1:F15, and a case in H1:J2."""
    excel = Excel(xlam)
    for block in EXAMPLE_RANGES:
        excel.set_values(block.address, block.value)
    return excel


@pytest.fixture
def older_excel(monkeypatch):
    """As in Excel 2016 and 2019, the members that came with dynamic arrays raise error 438."""
    has_member = Range.vba_member

    def get_member(block, name):
        if name.lower() in ("formula2", "hasspill", "spillparent", "spillingtorange"):
            raise error(438)
        return has_member(block, name)

    monkeypatch.setattr(Range, "vba_member", get_member)
