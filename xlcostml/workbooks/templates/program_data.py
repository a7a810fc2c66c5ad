"""Simulated inputs of the program_estimate and learning_curve templates, from fixed seeds."""

from itertools import accumulate

import numpy as np

BASE_YEAR = 2026
FIRST_INDEX_YEAR, LAST_INDEX_YEAR = 2000, 2070
PROGRAM_COUNT = 24
LOT_QUANTITIES = (2, 3, 4, 6, 6, 8, 8, 10)
FIRST_LOT_YEAR = 2018
T1, SLOPE, LOT_SIGMA = 60.0, 0.87, 0.05


def simulate_price_index() -> dict[int, float]:
    """Return price levels by year: 1 in `BASE_YEAR`, with random rates before it and 2.2% after it."""
    years = np.arange(FIRST_INDEX_YEAR, LAST_INDEX_YEAR + 1)
    rates = np.where(years <= BASE_YEAR, np.random.default_rng(0).uniform(0.015, 0.04, len(years)), 0.022)
    levels = np.cumprod(1 + rates)
    return dict(zip(years.tolist(), (levels / levels[years == BASE_YEAR]).round(4).tolist(), strict=True))


def simulate_history() -> list[list[str | float]]:
    """Return a header and past programs, whose then-year costs scatter about two power equations."""
    rng, levels = np.random.default_rng(0), simulate_price_index()
    rows: list[list[str | float]] = [
        ["Program", "Year", "Payload mass", "Power", "Data rate", "Bus then-year", "Payload then-year"]
    ]
    for number, year in enumerate(sorted(rng.integers(2003, BASE_YEAR, PROGRAM_COUNT).tolist()), 1):
        mass, power, data_rate = (rng.lognormal(np.log([220, 1_500, 150]), [0.6, 0.5, 0.8])).round().tolist()
        costs = np.array([0.9 * mass**0.5 * power**0.35, 1.4 * mass**0.7 * data_rate**0.25])
        costs *= rng.lognormal(0, [0.18, 0.25]) * levels[year]
        rows.append([f"Simulated {number}", year, mass, power, data_rate, *costs.round(1).tolist()])
    return rows


def simulate_lots(is_then_year: bool) -> list[list[str | float]]:
    """Return a header and lots whose totals scatter about a unit curve. `is_then_year` adds their years."""
    rng, levels = np.random.default_rng(0), simulate_price_index()
    cost_headers = ["Year", "Then-year total"] if is_then_year else ["Lot total cost"]
    rows: list[list[str | float]] = [["Lot", "First unit", "Last unit", *cost_headers]]
    for index, (quantity, last) in enumerate(zip(LOT_QUANTITIES, accumulate(LOT_QUANTITIES), strict=True)):
        first, year = last - quantity + 1, FIRST_LOT_YEAR + index
        total = float(T1 * (np.arange(first, last + 1) ** np.log2(SLOPE)).sum() * rng.lognormal(0, LOT_SIGMA))
        costs = [year, round(total * levels[year], 1)] if is_then_year else [round(total, 1)]
        rows.append([f"Simulated lot {index + 1}", first, last, *costs])
    return rows
