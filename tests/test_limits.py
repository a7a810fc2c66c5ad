"""Oversized input is rejected before any work, in a process with limited memory and CPU time."""

import subprocess
import sys
from pathlib import Path

import pytest
import xlsxwriter

pytest.importorskip("resource", reason="Only Unix can limit a process's memory and CPU time")

RESOURCE_LIMITED_SCRIPT = """
import resource, sys
from pathlib import Path
from tests.simulated import simulate_programs
from xlcostml import CellError, call
from xlcostml.workbooks.reading import read_file

table = simulate_programs(30)
for method in ("FOREST", "BOOST", "NEURAL"):
    call("CML_FIT", table, method)
usage = resource.getrusage(resource.RUSAGE_SELF)
resource.setrlimit(resource.RLIMIT_CPU, (int(usage.ru_utime + usage.ru_stime) + 30,) * 2)
resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)
sites = [["Cost", "Site"], *([1.0 + row, f"site {row % 3_000}"] for row in range(30_000))]
for arguments in (
    ("CML_OLS", [[1.0, 2.0]] * 1_000_000),
    ("CML_OLS", [[1.0] * 400] * 200_000),
    ("CML_OLS", [[1.0] * 16_000] * 100),
    ("CML_OLS", sites, None, None, "drivers=Site"),
    ("CML_FOREST", table, 1e9),
    ("CML_BOOST", table, 1e9),
    ("CML_NEURAL", table, [[200] * 6]),
    ("CML_GD", table, None, None, "steps=1e14"),
):
    print(call(*arguments).reason)
try:
    read_file(Path(sys.argv[1]))
except CellError as error:
    print(error.reason)
"""


def test_oversized_input_error_names_its_limit(tmp_path):
    oversized_path = tmp_path / "oversized.xlsx"
    with xlsxwriter.Workbook(oversized_path) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_column("A1", ["Cost", 1, 2, 3])
        sheet.write("XFD1048576", 1)
    assert oversized_path.stat().st_size < 10_000
    process = subprocess.run(
        [sys.executable, "-c", RESOURCE_LIMITED_SCRIPT, oversized_path],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    reasons = process.stdout.splitlines()
    assert len(reasons) == 9
    assert [reason for reason in reasons if "limit of" not in reason] == []
