"""The published data on Roye and Smart's 47 buses, and a simulation of the 38 that they do not print."""

import math
from itertools import pairwise

import numpy as np
from scipy.optimize import brentq

from xlcostml.tables.types import FloatArray

HEADERS = ("Bus Cost", "Bus Weight", "Schedule", "Design Life")
# Table 1: natural logs of the four columns, then the printed distance and rank.
PRINTED_ROWS = (
    (5.516401, 5.960876, 3.807393, 4.094345, 0.461, 47),
    (4.894587, 4.906755, 3.683933, 3.295837, 1.006, 34),
    (3.88881, 4.406841, 2.957169, 3.178054, 1.660, 18),
    (7.877092, 7.662938, 4.887575, 4.430817, 2.443, 5),
    (5.225369, 6.244167, 4.442651, 3.091042, 1.409, 22),
    (5.237665, 5.772904, 3.383498, 4.204693, 0.509, 46),
    (5.801111, 6.551652, 3.86073, 4.553877, 1.147, 28),
    (5.958923, 6.687582, 4.130947, 4.564348, 1.317, 23),
    (5.500074, 5.722277, 3.539242, 3.178054, 0.984, 36),
)
NEW_BUS = (5.5, 3.8, 4.1)
BUS_COUNT = 47
CONSTANT, EXPONENTS, TESTING_FACTOR = 0.33, (0.66, 0.57, 0.23), 1.20
PRINTED_ESTIMATES = {"KNN": 750, "NEURAL": 963, "TREE": 464, "FOREST": 369, "SVR": 467}
# 17 buses are within 15% of the equation, taken as 7.5% on average, and the other 30 average 53%.
MEAN_ERROR = (17 * 0.075 + 30 * 0.53) / BUS_COUNT


def evaluate_printed_equation(drivers: FloatArray, testing: float) -> float:
    """Return the paper's SVR estimate for `drivers` (weight, schedule, life) and the 0/1 flag `testing`."""
    return float(CONSTANT * np.prod(drivers**EXPONENTS) * TESTING_FACTOR**testing)


def simulate_bus_table() -> list[list[str | float]]:
    """Return a header, the 9 printed buses and 38 simulated ones, from a fixed seed."""
    rows: list[list[str | float]] = [["Bus", *HEADERS, "Extensive Testing"]]
    for number, row in enumerate(PRINTED_ROWS, 1):
        rows.append([f"Printed bus {number} (testing assumed)", *np.exp(row[:4]).round(3).tolist(), 0])
    rng = np.random.default_rng(0)
    # The mean of abs(exp(s * z) - 1) for a standard normal z.
    sigma = brentq(
        lambda scale: math.exp(scale**2 / 2) * math.erf(scale / math.sqrt(2)) - MEAN_ERROR, 0.01, 2
    )
    for number, drivers in enumerate(_simulate_drivers(rng), len(rows)):
        testing = int(rng.random() < 0.5)
        cost = evaluate_printed_equation(drivers, testing) * math.exp(rng.normal(0, sigma))
        rows.append([f"Simulated bus {number}", round(cost, 1), *drivers.tolist(), testing])
    return rows


def _simulate_drivers(rng: np.random.Generator) -> FloatArray:
    """Sample drivers from a lognormal fit to the printed buses, so that those keep their printed ranks."""
    logs = np.array(PRINTED_ROWS)[:, 1:4]
    draws = np.exp(
        rng.multivariate_normal(logs.mean(axis=0), np.cov(logs.T), 5_000, method="cholesky")
    ).round(1)
    distances = np.linalg.norm(np.log(draws) - NEW_BUS, axis=1)
    printed_distances = np.linalg.norm(logs - NEW_BUS, axis=1)
    boundaries = [
        *sorted(zip(printed_distances, (int(row[5]) for row in PRINTED_ROWS), strict=True)),
        (math.inf, 0),
    ]
    selected_indexes = [
        np.flatnonzero((near < distances) & (distances < far))[: near_rank - far_rank - 1]
        for (near, near_rank), (far, far_rank) in pairwise(boundaries)
    ]
    return np.asarray(draws[np.sort(np.concatenate(selected_indexes))])
