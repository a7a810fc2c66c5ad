"""Synthetic programs in three families, with known keyword effects and a known cause of overruns."""

import math

import numpy as np

# Each family's typical weight, typical design life, orbit and payloads.
FAMILIES = (
    (180, 24, "LEO", ("optical imager", "radar altimeter", "particle detector", "GPS sounder")),
    (
        900,
        60,
        "HEO",
        ("survey telescope", "synthetic aperture radar", "wide-field spectrometer", "X-ray imager"),
    ),
    (2600, 150, "GEO", ("broadcast relay", "weather imager", "protected relay", "laser terminal")),
)
FEATURES = ("folding antenna", "electric propulsion", "steerable solar arrays", "onboard processing")
KEYWORD_FACTORS = {"cryogenic": 1.8, "heritage": 0.6}
PROGRAM_COUNT = 60


def simulate_analogies_table() -> list[list[str | float]]:
    """Return a header and `PROGRAM_COUNT` synthetic programs, from a fixed seed."""
    rng = np.random.default_rng(0)
    rows: list[list[str | float]] = [["Overran", "Weight", "Life", "Orbit", "Cost", "Program", "Description"]]
    for index in range(PROGRAM_COUNT):
        typical_weight, typical_life, orbit, payloads = FAMILIES[index % len(FAMILIES)]
        weight, life = (
            round(typical * math.exp(rng.normal(0, 0.2))) for typical in (typical_weight, typical_life)
        )
        words = [word for word in KEYWORD_FACTORS if rng.random() < 0.3]
        cost = 1.2 * weight**0.7 * life**0.2 * math.prod(map(KEYWORD_FACTORS.__getitem__, words))
        description = " ".join([*words, f"{rng.choice(payloads)} with {rng.choice(FEATURES)}"])
        overran = rng.random() < 1 / (1 + (900 / weight) ** 1.2)
        cost *= math.exp(rng.normal(0, 0.15))
        rows.append([
            "yes" if overran else "no", weight, life, orbit, round(cost, 1),
            f"Made-up program {index + 1}", description[0].upper() + description[1:],
        ])  # fmt: skip
    return rows
