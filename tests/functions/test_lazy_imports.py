import subprocess
import sys

SCRIPT = """
import sys
from xlcostml.models.registry import METHODS
from xlcostml.functions.dispatch import FUNCTIONS, evaluate_formula
assert all(isinstance(evaluate_formula(FUNCTIONS[f"CML_{key}"].example), float) for key in METHODS)
print(*sys.modules)
"""


def test_method_functions_do_not_import_scikit_learn():
    process = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    assert {"numba", "sklearn"} & set(process.stdout.split()) == {"numba"}
