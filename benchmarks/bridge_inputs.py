"""Simulated calls of the costing, risk and explanation functions, for the two bridge benchmarks."""

from typing import Any, NamedTuple

from benchmarks.simulated import simulate_cost_table


class FunctionCall(NamedTuple):
    """A call of `name`. An argument is a scalar, a list of rows or another call."""

    name: str
    arguments: tuple[Any, ...]


def evaluate_call(call, function_call):
    """Evaluate `function_call` and its nested calls through `call`."""
    name, arguments = function_call
    return call(
        name, *(evaluate_call(call, item) if isinstance(item, FunctionCall) else item for item in arguments)
    )


def build_calls(is_large, seed):
    """Return one call of each function. Each `seed` gives other inputs, so that no result is cached.

    Small is a 47x4 table, 6 lots and 10 WBS elements. Large is 5,000x10, 500 lots and 200 elements, with
    5,000 costs or cases where a function takes many.
    """
    table = simulate_cost_table(*((5000, 10) if is_large else (47, 4)), seed)
    lot_count, element_count, case_count = (500, 200, 5000) if is_large else (6, 10, 1)
    header, case = table[0][1:], table[1][1:]
    rows = table[1 : case_count + 1]
    costs, cases = [row[:1] for row in rows], [row[1:] for row in rows]
    lots = [["Quantity", "Lot cost"]] + [
        [10.0, (1000 + seed + index % 7) * (index + 0.5) ** -0.2] for index in range(lot_count)
    ]
    wbs = [["Element", "Low", "Likely", "High"]] + [
        [f"Element {index}", 0.8 * row[0], row[0], 1.6 * row[0]]
        for index, row in enumerate(table[1 : element_count + 1])
    ]
    model = FunctionCall("CML_OLS_FIT", (table, "power"))
    equation = f"Cost = {2 + seed} * " + " * ".join(f"[{name}]^0.3" for name in header)
    arguments = {
        "CML_INFLATE": (costs, 2010.0 - seed, 2024.0, "CPI-U"),
        "CML_PHASE": (500.0 + seed, 2027.0, 2126.0 if is_large else 2031.0),
        "CML_LEARN": (lots, "unit", [[61.0, 70.0]]),
        "CML_LOT_COST": (1000.0 + seed, 0.85, 1.0, [[10.0 * (index + 1)] for index in range(case_count)]),
        "CML_UNCERTAIN": (500.0, 600.0, 900.0 + seed, "coverage=0.7"),
        "CML_CER": (equation, 0.3, 12.0),
        "CML_ESTIMATE": (model, [case]),
        "CML_EXPLAIN": (model, [case]),
        "CML_CONFIDENCE": (model, cases, table[1][0]),
        "CML_SELECT": (table,),
        "CML_ROLLUP": (wbs,),
    }
    return [FunctionCall(*item) for item in arguments.items()]


def print_function_times(time_function_call):
    """Print the milliseconds that `time_function_call` returns for each function's first and later calls."""
    print("\n| Function, ms | First call | Small | Large |\n|---|--:|--:|--:|")
    for calls in zip(build_calls(False, 1), build_calls(False, 2), build_calls(True, 3), strict=True):
        print(
            f"| {calls[0].name} |",
            *(f"{1000 * time_function_call(item):,.0f} |" for item in calls),
            flush=True,
        )
