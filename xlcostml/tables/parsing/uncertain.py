"""The cell text that describes an uncertain number, as CML_UNCERTAIN writes it."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from xlcostml.errors import InputError
from xlcostml.tables.names import format_quoted

BOUNDED_SHAPES = ("triangular", "pert", "uniform")
SHAPES = (*BOUNDED_SHAPES, "normal", "lognormal")
# With four numbers at full precision, the text then stays within 255 UTF-16 code units.
MAX_NAME_LENGTH = 60
_TEXT_PATTERN = re.compile(
    rf"({'|'.join(SHAPES)})\(([^;()]+)(?:; sigma=([^;()]+))?(?:; coverage=([^;()]+))?(?:; name=(.+))?\)",
    re.DOTALL,
)


@dataclass(frozen=True)
class UncertainValue:
    """A distribution around `likely`.

    A bounded `shape` has `low` and `high`, which hold the share `coverage` of outcomes. The others have
    `sigma`: the standard deviation, of the logarithm for a lognormal. Values with one `name` share one draw.
    """

    shape: str
    likely: float
    low: float = -math.inf
    high: float = math.inf
    sigma: float = 0.0
    coverage: float = 1.0
    name: str = ""

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise InputError(f"low, {self.low:g}, is above high, {self.high:g}. Swap them.")
        if not self.low <= self.likely <= self.high:
            raise InputError(
                f"likely, {self.likely:g}, must be from low, {self.low:g}, to high, {self.high:g}."
            )
        if not 0 < self.coverage <= 1:
            raise InputError(
                f"coverage must be above 0 and at most 1, such as 0.7, but it is {self.coverage:g}."
            )
        if self.sigma < 0:
            raise InputError(f"sigma must be 0 or more, but it is {self.sigma:g}.")
        if self.shape == "lognormal" and self.likely <= 0:
            raise InputError(f"likely must be above 0 for a lognormal, but it is {self.likely:g}.")
        if len(self.name) > MAX_NAME_LENGTH:
            raise InputError(f"name has {len(self.name)} characters. Use at most {MAX_NAME_LENGTH}.")

    @property
    def text(self) -> str:
        """The cell text, at full precision and with decimal points in every locale."""
        if self.shape in BOUNDED_SHAPES:
            parts = [", ".join(map(_format_number, (self.low, self.likely, self.high)))]
        else:
            parts = [_format_number(self.likely), f"sigma={_format_number(self.sigma)}"]
        parts += [f"coverage={_format_number(self.coverage)}"] * (self.coverage < 1)
        parts += [f"name={self.name}"] * bool(self.name)
        return f"{self.shape}({'; '.join(parts)})"


@lru_cache(maxsize=4096)
def parse_uncertain_text(text: str) -> UncertainValue | None:
    """Return the value that `text` describes, or None if it is other text. Raise if it is malformed."""
    match = _TEXT_PATTERN.fullmatch(text.strip())
    if not match:
        return None
    shape, values, sigma, coverage, name = match.groups()
    try:
        numbers = [float(number) for number in (*values.split(", "), sigma or 0, coverage or 1)]
    except ValueError:
        numbers = []
    is_bounded = shape in BOUNDED_SHAPES
    if (
        len(numbers) != (5 if is_bounded else 3)
        or is_bounded == bool(sigma)
        or not math.isfinite(sum(numbers))
    ):
        raise InputError(f"{format_quoted(text)} is not a valid distribution. Enter it with CML_UNCERTAIN.")
    if is_bounded:
        return UncertainValue(shape, numbers[1], numbers[0], numbers[2], coverage=numbers[4], name=name or "")
    return UncertainValue(shape, numbers[0], sigma=numbers[1], name=name or "")


def _format_number(number: float) -> str:
    return repr(float(number)).removesuffix(".0")
