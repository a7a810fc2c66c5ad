import numpy as np
import pytest

from xlcostml.models import Ridge
from xlcostml.preprocessing.forms import FunctionalForm


@pytest.mark.parametrize(
    ("name", "is_log_space", "logs_drivers", "is_multiplicative", "constant_count"),
    [
        ("linear", False, False, False, 1),
        ("power", True, True, True, 1),
        ("exponential", True, False, True, 1),
        ("factor", False, False, False, 0),
        ("triad", False, True, True, 2),
    ],
)
def test_form_properties(name, is_log_space, logs_drivers, is_multiplicative, constant_count):
    form = FunctionalForm(name)
    assert form == name == f"{form}"
    assert form.is_log_space is is_log_space
    assert form.logs_drivers is logs_drivers
    assert form.is_multiplicative is is_multiplicative
    assert form.constant_count == constant_count


@pytest.mark.parametrize("form", ["linear", "power"])
def test_auto_form_finds_the_simulated_form_of_a_long_table(form):
    generator = np.random.default_rng(0)
    sizes = generator.lognormal(0, 0.6, (3000, 3))
    cost = sizes @ [1, 2, 3] if form == "linear" else (sizes ** [0.3, 0.5, 0.7]).prod(axis=1)
    assert Ridge(form="auto").fit(sizes, cost * generator.lognormal(0, 0.1, 3000)).design_.form == form
