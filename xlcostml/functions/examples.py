"""The synthetic worksheet that every function's worked example reads."""

from xlcostml.functions.formulas import Call, Reference
from xlcostml.tables.types import Cell

_PROGRAMS: tuple[tuple[Cell, ...], ...] = (
    ("Program", "Cost", "Weight", "Life", "Orbit", "Description"),
    ("Alder", 62, 140, 24, "LEO", "Small optical imager"),
    ("Birch", 165, 210, 36, "LEO", "Cryogenic infrared sounder"),
    ("Cedar", 118, 260, 60, "GEO", "Relay with steerable antennas"),
    ("Dogwood", 97, 320, 24, "LEO", "Wide-field optical imagers"),
    ("Elm", 150, 410, 48, "LEO", "Radar altimeter and radiometer"),
    ("Fir", 385, 480, 84, "GEO", "Cryogenically cooled infrared imager"),
    ("Ginkgo", 168, 560, 36, "LEO", "Radar mapper with folding antenna"),
    ("Hazel", 262, 690, 120, "GEO", "Broadcast relay"),
    ("Ironwood", 418, 780, 60, "LEO", "Cryogenic telescope"),
    ("Juniper", 296, 920, 96, "GEO", "Weather imager and lightning mapper"),
    ("Kapok", 270, 1100, 48, "LEO", "Synthetic aperture radar"),
    ("Larch", 455, 1350, 144, "GEO", "Relay with laser links"),
    ("Maple", 705, 1600, 72, "LEO", "Cryogenic survey telescope"),
    ("Nutmeg", 540, 2050, 120, "GEO", "Protected relay with phased antennas"),
)


def _select_columns(*column_indexes: int) -> tuple[tuple[Cell, ...], ...]:
    return tuple(tuple(row[column_index] for column_index in column_indexes) for row in _PROGRAMS)


HISTORY_RANGE = Reference("A1:E15", _select_columns(0, 1, 2, 3, 4))
DESCRIPTIONS_RANGE = Reference("A1:F15", _PROGRAMS)
COST_RANGE = Reference("B1:B15", _select_columns(1))
WEIGHT_RANGE = Reference("C1:C15", _select_columns(2))
CASE_RANGE = Reference("H1:J2", (("Weight", "Life", "Orbit"), (600, 60, "LEO")))
_OVERRAN = (
    "Overran",
    "no",
    "no",
    "no",
    "no",
    "yes",
    "no",
    "no",
    "yes",
    "yes",
    "no",
    "yes",
    "yes",
    "yes",
    "yes",
)
OUTCOMES_RANGE = Reference(
    "L1:N15", tuple((overran, *row) for overran, row in zip(_OVERRAN, _select_columns(2, 3), strict=True))
)

# The non-overlapping ranges that make up the worksheet.
EXAMPLE_RANGES = (DESCRIPTIONS_RANGE, CASE_RANGE, OUTCOMES_RANGE)

EQUATION_MODEL = Call("CML_OLS_FIT", HISTORY_RANGE, "power")
