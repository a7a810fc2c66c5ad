"""The result type of the diagnostic checks."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

COST_UNIT_CHECK = "Cost unit"


@dataclass(frozen=True)
class Finding:
    """One row of `CML_CHECK`: the name of the check, whether it is a caution, and its message."""

    check: str
    is_caution: bool
    text: str
    # The statistic that was checked, or NaN if there is none.
    value: float = math.nan


def sort_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Return `findings` with the cautions first. A cost in the wrong unit leads, since it causes others."""
    return sorted(findings, key=lambda finding: (not finding.is_caution, finding.check != COST_UNIT_CHECK))


def format_truncated_list(items: Sequence[str], max_items: int = 5, separator: str = ", ") -> str:
    """Join the first `max_items` of `items` with `separator`, and append the count of the others."""
    suffix = f" and {len(items) - max_items} more" if len(items) > max_items else ""
    return separator.join(items[:max_items]) + suffix
