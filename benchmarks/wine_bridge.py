"""Time calls through xlwings' DLL and COM server under Wine, and directly through `xlcostml.call`.

    XLCOSTML_WINE="$(bash .ci/setup-wine)" python -m benchmarks.wine_bridge

Both sides run in the environment that install_addin.py makes, on simulated tables that neither has fitted
before. The times exclude Excel's own work: reading the range and running the VBA.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import xlcostml
from benchmarks.bridge_inputs import evaluate_call, print_function_times
from benchmarks.simulated import simulate_cost_table
from tests.installer.project import ROOT
from tests.wine.windows import Windows
from xlcostml.installer.com_client import connect_engine

REPEAT_COUNT = 5
# (row count, driver count)
SMALL_SHAPE, LARGE_SHAPE = (47, 4), (5000, 10)


def generate_cases(table):
    """Yield 1,000 different cases, derived from the first row of `table`."""
    for offset in range(1000):
        yield [[value + offset for value in table[1][1:]]]


def estimate_one_case(call, table):
    return call("CML_OLS", table, "power", [table[1][1:]])


def fill_down_from_model(call, table):
    model = call("CML_OLS_FIT", table, "power")
    return [call("CML_PREDICT", model, case) for case in generate_cases(table)][-1]


def fill_down_from_table(call, table):
    return [call("CML_OLS", table, "power", case) for case in generate_cases(table)][-1]


def compare_methods(call, table):
    return call("CML_COMPARE", table)[1][0]


JOBS = (
    ("One estimate, 47x4", estimate_one_case, SMALL_SHAPE),
    ("One estimate, 5,000x10", estimate_one_case, LARGE_SHAPE),
    ("1,000 rows filled down from a model cell", fill_down_from_model, SMALL_SHAPE),
    ("1,000 rows filled down, each with the table", fill_down_from_table, SMALL_SHAPE),
    ("Compare all, 47x4", compare_methods, SMALL_SHAPE),
)


@contextmanager
def connect_bridge():
    """Yield a function like `xlcostml.call` that sends the same requests as the add-in's VBA."""
    dll = next(Path(sys.prefix).glob("xlwings64-*.dll"))
    with connect_engine(dll, Path(sys.executable).with_name("pythonw.exe")) as send_request:

        def call(*request):
            _, row_count, column_count, *cells = send_request(*request)
            if len(cells) == 1:
                return cells[0]
            return [cells[index * column_count :][:column_count] for index in range(row_count)]

        yield call


def time_call(function, *arguments):
    """Return the seconds that `function(*arguments)` takes, and its result."""
    start_time = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start_time, result


def run_in_new_process(program):
    subprocess.run([sys.executable, "-I", "-c", program], check=True)


def time_first_result(table):
    start_time = time.perf_counter()
    with connect_bridge() as call:
        estimate_one_case(call, table)
        return time.perf_counter() - start_time


def print_medians(title, *columns):
    print(f"| {title} |", *(f"{statistics.median(column) * 1000:,.1f} |" for column in columns))


def run_measurements():
    """Print the timing table. This function runs under Wine."""
    print(f"| Median of {REPEAT_COUNT}, ms | Through the bridge | Through `call` |\n|---|---|---|")
    table, bridge_times, direct_times, import_times = simulate_cost_table(*SMALL_SHAPE), [], [], []
    for _ in range(REPEAT_COUNT):
        bridge_times.append(time_first_result(table))
        program = f"import xlcostml; xlcostml.call('CML_OLS', {table}, 'power', {[table[1][1:]]})"
        direct_times.append(time_call(run_in_new_process, program)[0])
        import_times.append(time_call(run_in_new_process, "import xlwings, sklearn.linear_model")[0])
    print_medians("First result in a new process", bridge_times, direct_times)

    with connect_bridge() as call:
        for job_index, (title, job, shape) in enumerate(JOBS):
            tables = [
                simulate_cost_table(*shape, seed=100 * job_index + repeat)
                for repeat in range(REPEAT_COUNT + 1)
            ]
            bridge_times, actual = zip(*(time_call(job, call, table) for table in tables), strict=True)
            direct_times, expected = zip(
                *(time_call(job, xlcostml.call, table) for table in tables), strict=True
            )
            assert actual == expected, (actual, expected)
            # The first run also imports what the job needs.
            print_medians(title, bridge_times[1:], direct_times[1:])
        print_function_times(lambda function_call: time_call(evaluate_call, call, function_call)[0])
    print(
        f"\nOnly importing xlwings and sklearn.linear_model: {statistics.median(import_times) * 1000:,.0f} ms"
    )


def run_under_wine(windows):
    # The checkout comes last on the path, so that xlcostml is the installed one.
    program = (
        "import sys; sys.path.append(sys.argv[1]); "
        "from benchmarks.wine_bridge import run_measurements; run_measurements()"
    )
    print(windows.run(windows.environment / "Scripts/python.exe", "-I", "-B", "-c", program, ROOT))


def main():
    if "XLCOSTML_WINE" not in os.environ:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary_directory:
        windows = Windows(Path(os.environ["XLCOSTML_WINE"]), Path(temporary_directory))
        try:
            windows.start_wine()
            print(f"install_addin.py, from wheels on disk: {time_call(windows.install_addin)[0]:.0f} s\n")
            run_under_wine(windows)
        finally:
            windows.stop_wine()


if __name__ == "__main__":
    main()
