"""The inputs that each ribbon and menu command asks for, besides its columns."""

from collections.abc import Sequence
from typing import NamedTuple

from xlcostml.fitting.specs import find_method
from xlcostml.tables.types import Value

# Excel's InputBox cannot tell a blank answer from Cancel.
NO_ANSWER = "none"


class Prompt(NamedTuple):
    """A text input. If it `accepts_range`, a host sends the cells of an address or a name in its place.

    If it `is_prerequisite` and has no answer, the later prompts do not apply.
    """

    name: str
    label: str
    accepts_range: bool = False
    is_prerequisite: bool = False


_NORMALIZATION_PROMPTS = (
    Prompt("year", "To adjust for inflation: the column with each cost's year", is_prerequisite=True),
    Prompt("base_year", "Base year, such as 2025"),
    Prompt("index", "Index: a rate such as 2.5%, CPI-U, or a range", accepts_range=True),
    Prompt("index_options", "Index options, such as from=then-year"),
)
_OPTIONS_PROMPT = Prompt("options", "Options, such as form=power; time=Year")
_LEARNING_OPTIONS_PROMPT = Prompt("options", "Options, such as basis=total; theory=cumulative")
_ROLLUP_PROMPTS = (
    Prompt("correlation", "Correlation: a number or a matrix's range (default 0.3)", accepts_range=True),
    Prompt("options", "Options, such as budget=0.8; trials=20000", accepts_range=True),
)


def list_prompts(action: str, method_name: str = "") -> tuple[Prompt, ...]:
    """Return the prompts of the command `action`. `method_name` is "" unless `action` is fit."""
    if action == "fit":
        # A live sheet has its own options cell.
        is_learning = find_method(method_name).reads_lots
        return (
            (_LEARNING_OPTIONS_PROMPT, *_NORMALIZATION_PROMPTS)
            if is_learning
            else (*_NORMALIZATION_PROMPTS, _OPTIONS_PROMPT)
        )
    return {"compare": (_OPTIONS_PROMPT, *_NORMALIZATION_PROMPTS), "rollup": _ROLLUP_PROMPTS}.get(action, ())


def collect_inputs(prompts: Sequence[Prompt], answers: Sequence[Value]) -> dict[str, Value]:
    """Return the `answers` to `prompts` by name, without those that are blank."""
    stripped = (answer.strip() if isinstance(answer, str) else answer for answer in answers)
    return {
        prompt.name: answer
        for prompt, answer in zip(prompts, stripped, strict=False)
        if answer is not None and not (isinstance(answer, str) and answer.lower() in ("", NO_ANSWER))
    }
