import ast
import csv
import re
from pathlib import Path

import numpy as np
import pytest

from docs import make_reference
from tests.simulated import assert_no_error
from xlcostml import CellError, call
from xlcostml.examples import NUCLEAR_PLANTS
from xlcostml.functions.dispatch import FUNCTIONS, evaluate_formula
from xlcostml.functions.examples import EXAMPLE_RANGES, HISTORY_RANGE
from xlcostml.functions.help import describe_options
from xlcostml.models.registry import METHODS
from xlcostml.workbooks.reading import read_file

ROOT = Path(__file__).parents[1]
CALC_ONLY_FUNCTIONS = {"CML_CELLS", "CML_RESULT"}
MANUAL_PAGES = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL_PAGES]
MAX_MANUAL_WORDS = 16_500
# The formulas of these pages read the example sheet of the function reference.
EXAMPLE_SHEET_PAGES = ("fitting", "choosing", "explaining", "learning", "text", "sharing")


def evaluate_formula_text(formula, cells_by_name):
    """Evaluate `formula`, one CML_ call whose arguments are constants or keys of `cells_by_name`."""
    name, argument_text = re.fullmatch(r"=(\w+)\((.*)\)", formula).groups()
    arguments = []
    for text in re.findall(r'("[^"]*"|\{[^}]*\}|[^,]*),', argument_text + ","):
        if text.startswith("{"):
            arguments.append([ast.literal_eval(f"[{row}]") for row in text[1:-1].split(";")])
        else:
            arguments.append(cells_by_name[text] if text in cells_by_name else ast.literal_eval(text))
    return call(name, *arguments)


def assert_numbers_match(documented_text, result):
    """Assert that `result`, rounded alike, equals the decimal numbers in `documented_text`, if it has any."""
    numbers = re.findall(r"\d+\.\d+", documented_text)
    for text, value in zip(numbers, np.ravel(result) if numbers else (), strict=True):
        assert f"{value:.{len(text.partition('.')[2])}f}" == text


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_each_function_example_evaluates_without_error(function):
    assert not isinstance(evaluate_formula(function.example), CellError)


def test_reference_page_is_up_to_date():
    def round_decimals(text):
        """Round long decimals in `text`, since their last digits differ between processors."""
        return re.sub(r"\d+\.\d{10,}", lambda number: f"{float(number[0]):.8g}", text)

    assert round_decimals(make_reference.REFERENCE_PATH.read_text(encoding="utf-8")) == round_decimals(
        make_reference.render_reference()
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_references_only_existing_functions_and_files(page):
    text = page.read_text(encoding="utf-8")
    assert set(re.findall(r"\bCML_[A-Z][A-Z_]+(?=\()", text)) <= FUNCTIONS.keys() | CALC_ONLY_FUNCTIONS
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_tutorial_formulas_return_the_documented_numbers():
    table = read_file(NUCLEAR_PLANTS).cells
    cells = {"A1:K34": table, "C34:K34": [table[33][2:]], "": None}
    steps = re.findall(
        r"\| (\w+) \| `=(\w+)\((.*)\)` \| (.*) \|", (ROOT / "docs/tutorial.md").read_text("utf-8")
    )
    assert len(steps) > 10
    for address, name, argument_text, documented_result in steps:
        [arguments] = csv.reader([argument_text.replace('"C34:K34"', "C34:K34 ")])
        cells[address] = result = assert_no_error(
            call(name, *(cells.get(argument, argument) for argument in arguments))
        )
        assert_numbers_match(documented_result, result)


@pytest.mark.parametrize("page_name", EXAMPLE_SHEET_PAGES)
def test_page_formulas_return_the_documented_numbers(page_name):
    cells = {block.address: block.value for block in EXAMPLE_RANGES}
    history = [row[:5] for row in cells["A1:F15"]]
    cells |= {"A1:E15": history, "model": call("CML_OLS_FIT", history, "power"), "": None}
    text = (ROOT / f"docs/{page_name}.md").read_text("utf-8")
    examples = re.findall(r"`(=CML_[^`]+)`( gives [\d.]+(?: and [\d.]+)?)?", text)
    assert examples
    for formula, documented_result in examples:
        assert_numbers_match(documented_result, assert_no_error(evaluate_formula_text(formula, cells)))


def test_reference_has_a_heading_for_every_function_and_repeats_no_prose():
    lines = make_reference.render_reference().splitlines()
    headings = [line.removeprefix("### ") for line in lines if line.startswith("### ")]
    assert sorted(", ".join(headings).split(", ")) == sorted(FUNCTIONS)
    prose_lines = [line for line in lines if line and not line.startswith("|")]
    assert [line for line in prose_lines if prose_lines.count(line) > 1] == []


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_help_states_a_default_for_every_option(function):
    assert [name for name, _, default in describe_options(function) if default == ""] == []


@pytest.mark.parametrize("key", METHODS)
def test_help_marks_as_tuned_exactly_the_settings_that_a_default_fit_tunes(key):
    summary = dict(call("CML_SUMMARY", call(f"CML_{key}_FIT", HISTORY_RANGE.value)))
    tuned_names = {
        name
        for label, names in summary.items()
        if label.lower().endswith("chosen by validation")
        for name in names.split(", ")
    }
    help_rows = describe_options(FUNCTIONS[f"CML_{key}"])
    # lambda is the argument that sets lambda1 and lambda2.
    assert {name for name, _, default in help_rows if str(default).startswith("tuned")} - {
        "lambda"
    } == tuned_names


def test_manual_is_within_its_word_limit():
    pages = [page for page in MANUAL_PAGES if page != make_reference.REFERENCE_PATH]
    assert sum(len(page.read_text("utf-8").split()) for page in pages) <= MAX_MANUAL_WORDS
