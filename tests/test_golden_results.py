"""Compare the result of every worksheet function with the stored results in `tests/golden/`.

Numbers, shapes, error codes and names from the table are compared; prose and fingerprints are not.
After an intended change, run `python -m tests.test_golden_results` and review the diff.
"""

import csv
import json
import math
import random
import re
from pathlib import Path

import pytest

from xlcostml import CellError, call
from xlcostml.examples import NUCLEAR_PLANTS

GOLDEN_DIRECTORY = Path(__file__).with_name("golden")
RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-9
MAX_STORED_ROWS = 45
TEXT_PLACEHOLDER = "*"
NUMBER_PATTERN = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
# The text that these functions return is generated from the fitted numbers.
NUMERIC_TEXT_FUNCTIONS = {"CML_EQUATION", "CML_FORMULA", "CML_RULES"}
VERDICTS = {"Recommended", "Best score", "Tied with best", "Best equation", "Estimate not positive"}
BASELINES = {"Plain average", "Best single driver", "Linear OLS", "Log OLS"}
FORMS = ("linear", "power", "exponential", "factor", "triad", "auto")
METHOD_SETTINGS = {
    "OLS": "power",
    "MUPE": "linear",
    "ZMPE": "linear",
    "SUBSET": 2,
    "GD": 0.1,
    "LASSO": 5,
    "RIDGE": 0.1,
    "ENET": [0.1, 5],
    "BAYES": None,
    "SVR": 0.1,
    "KNN": 3,
    "TREE": 2,
    "AUTO": "linear",
    "FOREST": 50,
    "BOOST": 30,
    "NEURAL": 2,
}
OPTION_VARIANTS = [
    *((method, f"form={form}") for method in ("OLS", "MUPE", "ZMPE") for form in FORMS),
    *(("OLS", f"form=power; estimate={name}") for name in ("mean", "duan", "ping", "goldberger")),
    ("OLS", "form=power; space=unit"),
    ("OLS", "form=power; test=0.3"),
    ("OLS", "form=power; folds=3; repeats=2; seed=7"),
    ("MUPE", "max Weight=0.3"),
    ("ZMPE", "min Weight=0.8"),
    ("GD", "form=power; steps=20"),
    ("RIDGE", "form=auto; estimate=mean"),
    ("RIDGE", "form=exponential; scale=no"),
    ("BAYES", "prior Weight=0.7 +/- 0.1"),
    ("BAYES", "form=linear"),
    ("SVR", "loss=absolute"),
    ("SVR", "loss=log; C=1"),
    ("SVR", "kernel=rbf; folds=3; repeats=1"),
    ("KNN", "form=power; test=0.3; seed=1"),
    ("KNN", "k=400"),
    ("TREE", "form=auto; leaf=2"),
    ("FOREST", "form=power; trees=40; tries=1; seed=3"),
    ("AUTO", "estimate=mean; test=0.3"),
]


def read_csv_table(path):
    with path.open(encoding="utf-8", newline="") as file:
        return [
            [float(cell) if NUMBER_PATTERN.fullmatch(cell) else cell or None for cell in row]
            for row in csv.reader(file)
        ]


def simulate_table(row_count, seed):
    """Return a table with a category, a driver that is sometimes zero and a year."""
    generator = random.Random(seed)
    table = [["Program", "Cost", "Weight", "Reuse", "Year", "Orbit"]]
    for index in range(row_count):
        weight = round(generator.lognormvariate(6, 0.8), 1)
        reuse = round(generator.uniform(1, 60), 1) if index % 4 else 0
        year = 1995 + int(25 * generator.random())
        orbit, factor = [("LEO", 1), ("GEO", 1.4), ("HEO", 2)][index % 3]
        cost = 2 * weight**0.7 * (1 + reuse) ** -0.1 * 1.02 ** (year - 2000) * factor
        cost = round(cost * generator.lognormvariate(0, 0.25), 2)
        table.append([f"Program {chr(65 + index % 26)}{index}", cost, weight, reuse, year, orbit])
    return table


class ResultRecorder:
    """Calls worksheet functions on `table`, and stores each normalized result under its formula."""

    def __init__(self, table, cases):
        self.ranges = {"data": table, "x": cases, "case": cases[:2], "test_data": table[:9]}
        self.stable_text = {cell for row in table for cell in row if isinstance(cell, str)}
        self.stable_text |= {*METHOD_SETTINGS, *BASELINES, *VERDICTS, *FORMS}
        self.results = {}

    def record_call(self, function_name, *arguments):
        """Record one call. An argument that is a key of `ranges` stands for that range."""
        values = [self.ranges.get(item, item) if isinstance(item, str) else item for item in arguments]
        result = call(function_name, *values)
        formula = f"{function_name}({', '.join('' if item is None else str(item) for item in arguments)})"
        self.results[formula] = self.normalize_result(result, function_name)
        return result

    def record_model(self, method, options):
        """Record `CML_FIT`, and return the key of its model cell in `ranges`."""
        model = f"{method}[{options}]"
        self.ranges[model] = self.record_call("CML_FIT", "data", method, options)
        return model

    def normalize_result(self, result, function_name):
        if isinstance(result, CellError):
            return result.code
        if isinstance(result, list):
            step = math.ceil(len(result) / MAX_STORED_ROWS)
            rows = [[self.normalize_result(cell, function_name) for cell in row] for row in result[::step]]
            return rows if step == 1 else [len(result), *rows]
        if isinstance(result, str) and result not in self.stable_text:
            if function_name in NUMERIC_TEXT_FUNCTIONS:
                return [
                    self.normalize_result(float(text), function_name)
                    for text in NUMBER_PATTERN.findall(result)
                ]
            return TEXT_PLACEHOLDER
        if isinstance(result, float):
            return int(result) if result.is_integer() else float(f"{result:.9g}")
        return result


def record_methods(recorder, options):
    """Record every method with its default setting, under `options`."""
    for method in METHOD_SETTINGS:
        model = recorder.record_model(method, options)
        for function_name in ("CML_PREDICT", "CML_INTERVAL"):
            recorder.record_call(function_name, model, "x")
        for function_name in ("CML_SUMMARY", "CML_COEF", "CML_IMPORTANCE", "CML_SCORE"):
            recorder.record_call(function_name, model)
        if method in ("OLS", "KNN", "TREE", "AUTO"):
            for function_name in ("CML_RESIDUALS", "CML_EQUATION", "CML_FORMULA", "CML_RULES"):
                recorder.record_call(function_name, model)
            recorder.record_call("CML_PERCENTILE", model, "x", [[0.05], [0.5], [0.9]])
            recorder.record_call("CML_NEIGHBORS", model, "case")
            recorder.record_call("CML_SCORE", model, None, "test_data")
    recorder.record_call("CML_COMPARE", "data", "case", None, options)
    recorder.record_call("CML_CHECK", "data", "x")
    recorder.record_call("CML_OLS", "data", "power")


def record_option_variants(recorder):
    for method, options in OPTION_VARIANTS:
        model = recorder.record_model(method, options)
        recorder.record_call("CML_PREDICT", model, "x")
        recorder.record_call("CML_INTERVAL", model, "x", 0.9)
        for function_name in ("CML_SUMMARY", "CML_COEF", "CML_FORMULA"):
            recorder.record_call(function_name, model)
    for form in FORMS:
        recorder.record_call("CML_CHECK", "data", "x", f"form={form}")
    for metric in ("mape", "rmse", "mae"):
        recorder.record_call("CML_COMPARE", "data", None, "RIDGE, KNN", f"rank={metric}; test=0.3")


def record_classifiers(recorder, outcome):
    for method in ("logistic", "knn", "forest"):
        recorder.record_call("CML_CLASSIFY", "outcomes", outcome, None, f"method={method}")
        recorder.record_call(
            "CML_CLASSIFY", "outcomes", outcome, None, f"method={method}; show=score; folds=3"
        )


def record_budget_functions(recorder):
    """Record the functions that lead from a CER to a phased budget, on simulated lots."""
    ranges, record_call = recorder.ranges, recorder.record_call
    ranges["lots"] = [["Quantity", "Total cost"], [2, 430], [6, 980], [7, 1000], [10, 1300], [22, 2400]]
    record_call("CML_SELECT", "data")
    record_call("CML_LEARN", "lots", "cumulative", [[48, 60]], "fit=mupe")
    record_call("CML_LOT_COST", 100, 0.85, 3, 20, "break=4; loss=0.5")
    ranges["curve"] = record_call("CML_LEARN_FIT", "lots")
    ranges["cer"] = record_call("CML_CER", "Cost = 2.5 * Weight^0.7", 0.3, 10)
    ranges["mass"] = record_call("CML_UNCERTAIN", 500, 600, 900, "coverage=0.7")
    record_call("CML_EXPLAIN", "curve", [[48, 60]])
    record_call("CML_CONFIDENCE", "cer", "mass", 300)
    estimates = record_call("CML_ESTIMATE", "cer", "mass"), record_call("CML_ESTIMATE", "curve", [[48, 60]])
    ranges["wbs"] = [["Element", "Estimate"], *zip(("Bus", "Production"), estimates, strict=True)]
    record_call("CML_ROLLUP", "wbs")
    ranges["phases"] = record_call("CML_PHASE", 100, 2021, 2025, "rayleigh")
    record_call("CML_INFLATE", "phases", 2020, None, "CPI-U")


def compute_examples_results():
    described_table = read_csv_table(GOLDEN_DIRECTORY / "examples.csv")
    table = [row[:5] for row in described_table]
    cases = [["Weight", "Life", "Orbit"], [600, 60, "LEO"], [5000, 20, "GEO"], [600, 60, "Lunar"]]
    recorder = ResultRecorder(table, cases)
    overrun_indexes = {5, 8, 9, 11, 12, 13, 14}
    recorder.ranges |= {
        "described": described_table,
        "costs": [row[1:2] for row in table],
        "weights": [row[2:3] for row in table],
        "outcomes": [
            ["Overran" if index == 0 else "yes" if index in overrun_indexes else "no", *row[2:4]]
            for index, row in enumerate(table)
        ],
    }
    record_methods(recorder, "")
    record_option_variants(recorder)
    record_classifiers(recorder, "yes")
    record_budget_functions(recorder)
    for method, setting in METHOD_SETTINGS.items():
        recorder.record_call(f"CML_{method}", "data", setting, "x")
        recorder.record_call(f"CML_{method}_FIT", "data", setting)
        recorder.record_call("CML_TUNE", "data", method)
    recorder.record_call("CML_TUNE", "data", "RIDGE", [0.01, 0.1, 1], "form=power")
    recorder.record_call("CML_DATA", "costs", "weights")
    recorder.record_call("CML_SIMILAR", "described", "Cryogenic infrared telescopes", 3)
    recorder.record_call("CML_KEYWORDS", "described")
    recorder.record_call("CML_KEYWORDS", "described", "form=linear")
    recorder.record_call("CML_OLS", "described", "power", None, "text=Description")
    recorder.record_call("CML_CLUSTER", "data", 3, "show=profile")
    recorder.ranges["failure"] = recorder.record_call("CML_KNN", "data", 40, "x")
    recorder.record_call("CML_WHY", "failure")
    recorder.record_call("CML_HELP", "KNN")
    recorder.record_call("CML_VERSION")
    return recorder.results


def compute_nuclear_plants_results():
    table = read_csv_table(NUCLEAR_PLANTS)
    recorder = ResultRecorder(table, [row[2:] for row in (table[0], table[-1], table[3])])
    record_methods(recorder, "form=power; folds=4; repeats=1")
    recorder.record_call("CML_CLUSTER", "data", 2)
    return recorder.results


def create_simulated_recorder(row_count, seed):
    cases = [["Weight", "Reuse", "Year", "Orbit"], [450, 0, 2010, "GEO"], [9000, 30, 2030, "LEO"]]
    return ResultRecorder(simulate_table(row_count, seed), cases)


def compute_simulated_small_results():
    recorder = create_simulated_recorder(row_count=24, seed=1)
    record_methods(recorder, "form=auto; folds=3; repeats=1")
    record_option_variants(recorder)
    table = recorder.ranges["data"]
    recorder.ranges |= {
        "split": [
            [*row, "Holdout" if index == 0 else "yes" if index % 5 == 0 else "no"]
            for index, row in enumerate(table)
        ],
        "incomplete": [*table[:-1], [*table[-1][:2], None, *table[-1][3:]]],
        "zero_cost": [*table[:-1], [table[-1][0], 0, *table[-1][2:]]],
    }
    recorder.record_call("CML_COMPARE", "split", "case", "RIDGE, AUTO", "test=Holdout")
    recorder.record_call("CML_COMPARE", "zero_cost", "case", "MUPE, RIDGE, AUTO", "folds=3; repeats=1")
    for options in ("missing=error", "missing=drop", "drivers=Reuse, Orbit"):
        recorder.record_call("CML_OLS", "incomplete", "power", None, options)
    return recorder.results


def compute_simulated_large_results():
    recorder = create_simulated_recorder(row_count=180, seed=2)
    recorder.ranges["outcomes"] = [[row[5], *row[1:3]] for row in recorder.ranges["data"]]
    record_methods(recorder, "form=power; test=0.3")
    record_classifiers(recorder, "HEO")
    recorder.record_call("CML_COMPARE", "data", "case", "RIDGE, KNN")
    return recorder.results


RESULT_FUNCTIONS = {
    "examples": compute_examples_results,
    "nuclear_plants": compute_nuclear_plants_results,
    "simulated_small": compute_simulated_small_results,
    "simulated_large": compute_simulated_large_results,
}


def read_golden_results(table_name):
    return json.loads((GOLDEN_DIRECTORY / f"{table_name}.json").read_text(encoding="utf-8"))


def write_golden_results():
    for table_name, compute_results in RESULT_FUNCTIONS.items():
        lines = ",\n".join(
            f"{json.dumps(formula)}: {json.dumps(result, separators=(',', ':'))}"
            for formula, result in compute_results().items()
        )
        (GOLDEN_DIRECTORY / f"{table_name}.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")


def find_differences(actual, expected, location):
    """Yield a message for each cell in which `actual` differs from `expected`."""
    if isinstance(actual, list) and isinstance(expected, list):
        if len(actual) != len(expected):
            yield f"{location}: length {len(actual)}, expected {len(expected)}"
            return
        for index, (actual_item, expected_item) in enumerate(zip(actual, expected, strict=True)):
            yield from find_differences(actual_item, expected_item, f"{location}[{index}]")
    elif {type(actual), type(expected)} <= {int, float}:
        if not math.isclose(actual, expected, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE):
            yield f"{location}: {actual}, expected {expected}"
    elif type(actual) is not type(expected) or actual != expected:
        yield f"{location}: {str(actual)[:80]}, expected {str(expected)[:80]}"


@pytest.mark.parametrize("table_name", RESULT_FUNCTIONS)
def test_results_match_golden_results(table_name):
    actual, expected = RESULT_FUNCTIONS[table_name](), read_golden_results(table_name)
    assert list(actual) == list(expected)
    differences = [
        message
        for formula in expected
        for message in find_differences(actual[formula], expected[formula], formula)
    ]
    assert not differences, f"{len(differences)} cells differ:\n" + "\n".join(differences[:30])


def test_every_function_has_a_golden_result_that_is_not_an_error():
    function_names = set(re.findall(r"CML_[A-Z_]+(?=\()", " ".join(row[0] for row in call("CML_HELP"))))
    covered_names = {
        formula.partition("(")[0]
        for formula, result in read_golden_results("examples").items()
        if not (isinstance(result, str) and result.startswith("#"))
    }
    assert function_names == covered_names


if __name__ == "__main__":
    write_golden_results()
