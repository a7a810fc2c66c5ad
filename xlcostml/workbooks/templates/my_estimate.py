"""The template in which the user pastes a table and a case, to get a comparison, estimate and S-curve."""

from xlcostml.functions.examples import HISTORY_RANGE
from xlcostml.workbooks.live.writer import LiveWorkbookWriter
from xlcostml.workbooks.templates.sheets import SyntheticDataNotice
from xlcostml.workbooks.templates.single_estimate import TemplateSpec, write_estimate_template

DATA_NOTICE = SyntheticDataNotice(
    "Made-up", "rows of the Data sheet are made up. Paste your own table over them."
)
CASE = (("Weight", "Life", "Orbit"), (1_200, 96, "GEO"))
STEPS = (
    "On the Data sheet, select everything, press Delete, and paste your table at A1: a header row, then one "
    "row a past program. Any number of rows and up to a hundred columns will do.",
    "On the Case sheet, do the same with the drivers' headers in row 1 and the new program in row 2.",
    "Read the result below, then the Checks and Explanation sheets. For an error, "
    "select its cell and choose Explain error.",
)


def write_template(workbook: LiveWorkbookWriter) -> None:
    """Write the template's sheets to `workbook`."""
    header, *programs = HISTORY_RANGE.value
    data = [header, *([f"Made-up {name}", *values] for name, *values in programs)]
    subtitle = "From your own table to an estimate that you can defend."
    write_estimate_template(
        workbook, TemplateSpec("My estimate", subtitle, STEPS, "Cost", data, CASE, DATA_NOTICE)
    )
