import os
from pathlib import Path

import pytest

from tests.excel.harness import Excel
from tests.wine.real_dll import RealDll
from tests.wine.windows import Windows
from xlcostml.functions.examples import EXAMPLE_RANGES


@pytest.fixture(scope="session")
def windows(tmp_path_factory):
    """A PC on which `python install_addin.py` has been run."""
    toolchain_directory = os.environ.get("XLCOSTML_WINE")
    if not toolchain_directory:
        pytest.skip("XLCOSTML_WINE does not name the directory that .ci/setup-wine prepares")
    windows = Windows(Path(toolchain_directory), tmp_path_factory.mktemp("wine"))
    try:
        windows.start_wine()
        windows.install_addin()
        yield windows
    finally:
        windows.stop_wine()


@pytest.fixture(scope="module")
def dll(windows):
    dll = RealDll(windows)
    yield dll
    dll.close()


@pytest.fixture
def excel(windows, dll):
    """The installed add-in's VBA on the real bridge, with programs in A1:F15 and a case in H1:J2."""
    excel = Excel(windows.addin.read_bytes(), dll)
    for block in EXAMPLE_RANGES:
        excel.set_values(block.address, block.value)
    return excel
