"""Time CLI commands from process start to saved workbook: `python -m benchmarks.workbooks`."""

import csv
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.simulated import simulate_cost_table
from xlcostml.workbooks.templates import TEMPLATES

TABLE_SHAPES = ((47, 4), (316, 6), (5_000, 10))


def time_command(output_directory: Path, *arguments: str) -> float:
    """Return the seconds that the CLI takes to run `arguments` and write a workbook to `output_directory`."""
    command = [
        sys.executable,
        "-m",
        "xlcostml",
        *arguments,
        "--out",
        str(output_directory / "out.xlsx"),
        "--overwrite",
    ]
    start_time = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start_time


def main(output_directory: Path) -> None:
    print("| Command | Seconds |\n|---|--:|")
    for row_count, driver_count in TABLE_SHAPES:
        table_path = output_directory / "table.csv"
        with table_path.open("w", newline="") as file:
            csv.writer(file).writerows(simulate_cost_table(row_count, driver_count))
        for command in (["fit", "--method", "RIDGE"], ["compare"]):
            elapsed = time_command(output_directory, *command, str(table_path))
            print(f"| `{' '.join(command)}`, {row_count}x{driver_count} | {elapsed:.1f} |")
    for name in TEMPLATES:
        print(f"| `template {name}` | {time_command(output_directory, 'template', name):.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(temporary_directory))
