"""Time formulas in headless Calc, and directly through `xlcostml.call`.

    python -m benchmarks.calc_bridge

Each job gets simulated tables that neither side has fitted before. Calc's time runs from entering the formula
to reading its value, and includes the extension's idle update and the test harness's pipe.
"""

import statistics
import time
from collections.abc import Callable, Iterator

from xlsxwriter.utility import xl_range

from benchmarks.bridge_inputs import FunctionCall, evaluate_call, print_function_times
from benchmarks.simulated import simulate_cost_table
from tests.calc.account import Account
from tests.calc.office import Calc, get_skip_reason
from xlcostml import call
from xlcostml.functions.dispatch import FUNCTIONS, evaluate_formula
from xlcostml.workbooks.templates import render_template

REPEAT_COUNT = 3
# (row count, driver count)
SMALL_SHAPE, LARGE_SHAPE = (47, 4), (5000, 10)
FILLED_ROW_COUNT = 1_000
COLUMN_LETTERS = "ABCDEFGHIJK"
# An uncertain input, a past cost and the last fiscal year.
TEMPLATE_EDITS = (("Models!B12", "500"), ("History!F2", "90"), ("Summary!B12", "2036"))

# Seconds in Calc, and through `call`.
TimingPair = tuple[float, float]


def time_call(job: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    job()
    return time.perf_counter() - start_time


def time_formula(calc: Calc, formula: str, address: str = "Z1", is_filled: bool = False) -> float:
    """Time entering `formula` at `address` (by fill-down if `is_filled`) and reading the result."""

    def calculate_formula() -> None:
        calc.enter_formula("Z1" if is_filled else address, formula)
        if is_filled:
            calc.fill_down(address)
        values = calc.read_range(address)
        if isinstance(values[-1][0], dict):
            raise RuntimeError(f"{formula} gave {values[-1][0]}")
        calc.get_value("A1")

    return time_call(calculate_formula)


def create_document(calc: Calc, table: list[list], cases: list[list]) -> tuple[str, str]:
    """Open a document with `table` and `cases`. Return the addresses of the table and the first case."""
    calc.close_all()
    calc.open_document()
    calc.write_cells("A1", table)
    calc.write_cells("Cases!B1", cases)
    last_column = COLUMN_LETTERS[len(table[0]) - 1]
    return f"$A$1:${last_column}${len(table)}", f"$Cases.B1:{last_column}1"


def time_one_estimate(calc: Calc, shape: tuple[int, int], seed: int) -> TimingPair:
    table = simulate_cost_table(*shape, seed)
    data, case = create_document(calc, table, [table[1][1:]])
    direct_time = time_call(lambda: call("CML_OLS", table, "power", [table[1][1:]]))
    return time_formula(calc, f'=CML_OLS({data},"power",{case})'), direct_time


def time_whole_columns(calc: Calc, is_first_entry: bool, seed: int) -> TimingPair:
    table = simulate_cost_table(*SMALL_SHAPE, seed)
    _, case = create_document(calc, table, [table[1][1:]])
    entry_time = time_formula(calc, f'=CML_OLS(A:E,"power",{case})')
    table[1][0] += 1
    edit_time = time_call(lambda: (calc.write_cells("A2", [table[1][:1]]), calc.get_value("Z1")))
    direct_time = time_call(lambda: call("CML_OLS", table, "power", [table[1][1:]]))
    return entry_time if is_first_entry else edit_time, direct_time


def time_fill_down(calc: Calc, shape: tuple[int, int], from_model: bool, seed: int) -> TimingPair:
    table = simulate_cost_table(*shape, seed)
    cases = [row[1:] for row in simulate_cost_table(FILLED_ROW_COUNT, shape[1], seed)[1:]]
    data, case = create_document(calc, table, cases)
    address = f"Z1:Z{FILLED_ROW_COUNT}"
    if not from_model:
        direct_time = time_call(lambda: [call("CML_OLS", table, "power", [row]) for row in cases])
        return time_formula(calc, f'=CML_OLS({data},"power",{case})', address, is_filled=True), direct_time
    model = call("CML_OLS_FIT", table, "power")
    time_formula(calc, f'=CML_OLS_FIT({data},"power")', "Y1")
    direct_time = time_call(lambda: [call("CML_PREDICT", model, [row]) for row in cases])
    return time_formula(calc, f"=CML_PREDICT($Y$1,{case})", address, is_filled=True), direct_time


def time_comparison(calc: Calc, seed: int) -> TimingPair:
    table = simulate_cost_table(*SMALL_SHAPE, seed)
    data, _ = create_document(calc, table, [table[1][1:]])
    calc_time = time_formula(calc, f"=CML_COMPARE({data})", "Z1:AE15")
    return calc_time, time_call(lambda: call("CML_COMPARE", table))


def format_argument(calc: Calc, argument: object, sheet: str) -> str:
    """Return the formula text of `argument`. A range is written to `sheet`."""
    if isinstance(argument, FunctionCall):
        texts = (
            format_argument(calc, item, f"{sheet}_{index}") for index, item in enumerate(argument.arguments)
        )
        return f"{argument.name}({','.join(texts)})"
    if isinstance(argument, list):
        calc.write_cells(f"{sheet}!A1", argument)
        return f"${sheet}.{xl_range(0, 0, len(argument) - 1, len(argument[0]) - 1)}"
    return f'"{argument}"' if isinstance(argument, str) else str(argument)


def time_function_call(calc: Calc, function_call: FunctionCall) -> float:
    calc.close_all()
    calc.open_document()
    result = evaluate_call(call, function_call)
    rows = result if isinstance(result, list) else [[result]]
    formula = "=" + format_argument(calc, function_call, "Input")
    return time_formula(calc, formula, xl_range(0, 1, len(rows) - 1, len(rows[0])))


def time_first_result(calc: Calc, account: Account) -> TimingPair:
    """Time the first formula, including Python startup and engine import on both sides."""
    code = "import xlcostml; xlcostml.call('CML_OLS', [[2, 1], [4, 2], [7, 3]], None, 4)"
    direct_time = time_call(lambda: account.run_python(code))
    calc.open_document()
    return time_formula(calc, "=CML_OLS({2,1;4,2;7,3},,4)"), direct_time


def time_template_edits(calc: Calc, account: Account) -> Iterator[float]:
    """Yield the seconds from each of several edits to `program_estimate` until its new budget is read."""
    path = account.make_directory("template") / "program_estimate.xlsx"
    path.write_bytes(render_template("program_estimate"))
    calc.close_all()
    calc.open_document(path)
    budget = calc.get_value("Summary!B17")
    for address, value in TEMPLATE_EDITS:
        start_time = time.perf_counter()
        calc.enter_formula(address, value)
        previous_budget, budget = budget, calc.get_value("Summary!B17")
        yield time.perf_counter() - start_time
        if not budget or budget == previous_budget:
            raise RuntimeError(f"After an edit to {address}, the budget is {budget!r}.")


def run_measurements(calc: Calc, account: Account) -> Iterator[tuple[str, list[TimingPair]]]:
    account.run_python("import xlcostml.hosts.calc.request_handler")
    yield "First result", [time_first_result(calc, account)]
    jobs: dict[str, Callable[[int], TimingPair]] = {
        "One estimate, 47 x 4": lambda seed: time_one_estimate(calc, SMALL_SHAPE, seed),
        "One estimate, 5,000 x 10": lambda seed: time_one_estimate(calc, LARGE_SHAPE, seed),
        "Whole columns A:E, when typed": lambda seed: time_whole_columns(calc, True, seed),
        "Whole columns A:E, after an edit": lambda seed: time_whole_columns(calc, False, seed),
        "1,000 rows of CML_OLS, 47 x 4": lambda seed: time_fill_down(calc, SMALL_SHAPE, False, seed),
        "1,000 rows of CML_OLS, 5,000 x 10": lambda seed: time_fill_down(calc, LARGE_SHAPE, False, seed),
        "1,000 rows of CML_PREDICT, 5,000 x 10": lambda seed: time_fill_down(calc, LARGE_SHAPE, True, seed),
        "CML_COMPARE, 47 x 4": lambda seed: time_comparison(calc, seed),
    }
    for job_index, (title, job) in enumerate(jobs.items()):
        yield title, [job(REPEAT_COUNT * job_index + repeat) for repeat in range(REPEAT_COUNT)]


def main() -> None:
    if skip_reason := get_skip_reason():
        raise SystemExit(f"Cannot run: {skip_reason}.")
    # Kernels compile here, so that neither side is timed compiling them.
    for function in FUNCTIONS.values():
        evaluate_formula(function.example)
    account = Account()
    try:
        calc = Calc(account)
        try:
            print("| Job | In Calc, ms | Through `call`, ms |\n|---|--:|--:|")
            for title, times in run_measurements(calc, account):
                calc_time, direct_time = (
                    1000 * statistics.median(durations) for durations in zip(*times, strict=True)
                )
                print(f"| {title} | {calc_time:,.0f} | {direct_time:,.0f} |", flush=True)
            print(
                f"Slowest edit to program_estimate: {1000 * max(time_template_edits(calc, account)):,.0f} ms"
            )
            print_function_times(lambda function_call: time_function_call(calc, function_call))
        finally:
            calc.stop_office()
    finally:
        account.remove_directory()


if __name__ == "__main__":
    main()
