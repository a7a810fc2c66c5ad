"""The template that estimates one case from the real nuclear plants table."""

import csv
from collections.abc import Sequence

from xlcostml.examples import NUCLEAR_PLANTS
from xlcostml.workbooks.live.writer import LiveWorkbookWriter
from xlcostml.workbooks.templates.single_estimate import TemplateSpec, write_estimate_template

SUBTITLE = "32 US reactors, from Cox and Snell, Applied Statistics (1981), by way of the R package boot."
STEPS = (
    "The Data sheet is real. The plant on the Case sheet is hypothetical: change it and watch the result.",
    "The Comparison sheet tries every method on plants that it has not seen, and recommends AUTO unless "
    "another beats it. The best plain equation is the one to brief.",
    "The Checks sheet raises what a reviewer will: whether there are enough rows for so many drivers, "
    "and whether any past plant is like this one.",
    "Defend the number with the Explanation, Nearest and Residuals sheets, and brief the interval too.",
)


def write_template(workbook: LiveWorkbookWriter) -> None:
    """Write the template's sheets to `workbook`."""
    header, *plants, case = csv.reader(NUCLEAR_PLANTS.read_text(encoding="utf-8").splitlines())
    data: list[Sequence[object]] = [header, *([name, *map(float, numbers)] for name, *numbers in plants)]
    x: list[Sequence[object]] = [[header[0], *header[2:]], [case[0], *map(float, case[2:])]]
    write_estimate_template(
        workbook, TemplateSpec("What will the next nuclear plant cost?", SUBTITLE, STEPS, header[1], data, x)
    )
