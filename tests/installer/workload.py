"""Uses every method on tables unlike the worked examples, and prints each kernel that had to be compiled."""

from numba.core import event

from benchmarks.simulated import simulate_cost_table
from xlcostml import call
from xlcostml.models.registry import METHODS
from xlcostml.workbooks.templates import TEMPLATES, render_template


def run_workload():
    typical_table = simulate_cost_table(60, 5)
    for table in (
        [row[:2] for row in simulate_cost_table(9, 2)],
        typical_table,
        simulate_cost_table(1200, 3),
    ):
        case = [table[1][1:]]
        call("CML_COMPARE", table, case)
        assert isinstance(call("CML_CLUSTER", table), list)
        for method in METHODS:
            for options in ("form=linear", "form=power; scale=no; test=0.3"):
                model = call("CML_FIT", table, method, options)
                # A method that failed would compile nothing, and so prove nothing.
                assert isinstance(model, str) or table is not typical_table, (method, options, model)
                for function in ("CML_PREDICT", "CML_INTERVAL"):
                    call(function, model, case)
                for function in ("CML_SUMMARY", "CML_IMPORTANCE", "CML_RESIDUALS"):
                    call(function, model)
            if len(table) < 100:
                call("CML_TUNE", table, method)
    for name in TEMPLATES:
        render_template(name)


if __name__ == "__main__":
    with event.install_recorder("numba:compile") as compiled:
        run_workload()
    for _, happening in compiled.buffer:
        if happening.is_start:
            print(happening.data["dispatcher"].py_func.__qualname__, happening.data["args"])
