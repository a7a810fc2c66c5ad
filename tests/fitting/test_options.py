import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.simulated import assert_no_error, simulate_programs
from xlcostml import CellError, call
from xlcostml.fitting.options import COMPARE_OPTIONS, format_options, parse_options


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        (" Form = POWER ;scale=no;seed=1; ", {"form": "power", "scale": False, "seed": 1}),
        (
            [["Option", "Value"], ["form", "power"], [None, None], ["k", 7.0], ["seed", None]],
            {"form": "power", "k": 7},
        ),
        ([["form=power"], ["k=7"]], {"form": "power", "k": 7}),
        ("lambda=0,5", {"lambda": (0.5,)}),
        ("lambda={0.1,5}", {"lambda": (0.1, 5)}),
        ("epsilon=15%", {"epsilon": 0.15}),
        ("learning rate=0.1", {"rate": 0.1}),
        ("nodes=8,4", {"nodes": (8, 4)}),
        ('drivers=Weight, "Mass, dry"', {"drivers": ("Weight", "Mass, dry")}),
        ([["drivers", "Weight", "Mass, dry"]], {"drivers": ("Weight", "Mass, dry")}),
        ("test=0.3", {"test": 0.3}),
        ("test=Set", {"test": "Set"}),
        ("min Weight=0.5; max Orbit=GEO=2", {"min": {"Weight": 0.5}, "max": {"Orbit=GEO": 2}}),
        ([["max Orbit=GEO", 2]], {"max": {"Orbit=GEO": 2}}),
        ("prior Weight=0.7 +/- 0.1", {"priors": {"Weight": (0.7, 0.1)}}),
        ("", {}),
    ],
)
def test_parse_options_accepts_text_and_ranges(argument, expected):
    assert parse_options(argument, COMPARE_OPTIONS) == expected


@given(st.text(st.sampled_from('ab ,;="{}é'), min_size=1).map(str.strip).filter(bool))
def test_any_header_round_trips_through_format_options(name):
    options = {"cost": name, "drivers": (name, "b"), "seed": 1}
    assert parse_options(format_options(options), COMPARE_OPTIONS) == options


TOKENS = [
    *COMPARE_OPTIONS,
    *'=;,{}" \n-.%',
    "prior ",
    "min ",
    "1",
    "1e999",
    "nan",
    "0",
    "+/-",
    "yes",
    "\x00",
    "²",
]


@given(st.lists(st.sampled_from(TOKENS)).map("".join))
def test_arbitrary_text_parses_or_raises_input_error(text):
    try:
        assert set(parse_options(text, COMPARE_OPTIONS)) <= set(COMPARE_OPTIONS)
    except CellError as error:
        assert error.code == "#VALUE!"


@pytest.mark.parametrize("method", ["SVR", "MUPE", "ZMPE"])
def test_bounds_constrain_coefficients(method):
    model = assert_no_error(call("CML_FIT", simulate_programs(30), method, "max Weight=0.5; min Life=0.45"))
    assert call("CML_COEF", model, "Weight") == pytest.approx(0.5, abs=1e-6)
    assert call("CML_COEF", model, "Life") >= 0.45 - 1e-6


def test_narrow_prior_constrains_an_exponent():
    model = call("CML_BAYES_FIT", simulate_programs(12), [["Term", "Mean", "SD"], ["weight", 0.4, 0.001]])
    assert call("CML_COEF", model, "Weight") == pytest.approx(0.4, abs=0.002)
