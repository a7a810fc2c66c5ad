"""Time CML_ROLLUP on simulated elements beside cost-core and probabilit: `python -m benchmarks.rollup`.

The peers are for this benchmark only: `pip install cost-core probabilit`.
"""

import time
import tracemalloc
import warnings
from functools import reduce
from itertools import count
from operator import add

import numpy as np
import probabilit
from cost_core import monte_carlo

from benchmarks.timing import time_job
from xlcostml import call
from xlcostml.fitting.rollups import SAMPLE_CACHE

ELEMENT_COUNT, LARGE_ELEMENT_COUNT, TRIAL_COUNT, SEED_COUNT = 30, 500, 10_000, 60
CORRELATION = 0.3
SHAPE_SETS = {"triangles": ("triangular",), "mixed shapes": ("triangular", "pert", "lognormal", "uniform")}


def simulate_elements(element_count: int, shapes: tuple[str, ...]) -> list[tuple[str, float, float, float]]:
    """Return the shape, low, likely and high of each element."""
    rng = np.random.default_rng(element_count)
    return [
        (shapes[index % len(shapes)], likely * rng.uniform(0.7, 0.95), likely, likely * rng.uniform(1.2, 2))
        for index, likely in enumerate(rng.lognormal(4, 1, element_count).tolist())
    ]


def describe_element(shape: str, low: float, likely: float, high: float) -> str:
    if shape == "lognormal":
        return call("CML_UNCERTAIN", None, likely, None, "shape=lognormal; sigma=0.25")
    return call("CML_UNCERTAIN", low, likely, high, f"shape={shape}")


def build_wbs(elements: list) -> list[list]:
    return [
        ["Element", "Estimate"],
        *([f"E{i}", describe_element(*element)] for i, element in enumerate(elements)),
    ]


def run_cost_core(elements: list) -> None:
    specs = [
        {
            "lognormal": {"type": shape, "mean": np.log(likely), "sigma": 0.25},
            "uniform": {"type": shape, "low": low, "high": high},
        }.get(shape, {"type": shape, "left": low, "mode": likely, "right": high})
        for shape, low, likely, high in elements
    ]
    peer_elements = [monte_carlo.CostElement(f"E{index}", spec) for index, spec in enumerate(specs)]
    model = monte_carlo.RiskModel(peer_elements, default_correlation=CORRELATION)
    monte_carlo.simulate_risk_model(model, TRIAL_COUNT, 0)


def run_probabilit(elements: list) -> None:
    variables = []
    for shape, low, likely, high in elements:
        mode = (likely - low) / (high - low)
        arguments = {
            "triangular": ("triang", mode, low, high - low),
            "pert": ("beta", 1 + 4 * mode, 5 - 4 * mode, low, high - low),
            "lognormal": ("lognorm", 0.25, 0, likely),
            "uniform": ("uniform", low, high - low),
        }
        variables.append(probabilit.Distribution(*arguments[shape]))
    matrix = np.where(np.eye(len(elements)), 1, CORRELATION)
    total = reduce(add, variables).correlate(*variables, corr_mat=matrix)
    # Its fastest correlator.
    total.sample(TRIAL_COUNT, random_state=0, correlator="cholesky")


def time_edit(elements: list) -> float:
    """Return the milliseconds to recalculate after a small edit to one value, which redraws one element."""
    wbs, edits = build_wbs(elements), count(1)
    shape, low, likely, high = elements[0]

    def edit_value() -> None:
        wbs[1][1] = describe_element(shape, low, likely, high * (1 + next(edits) / 1000))
        assert isinstance(call("CML_ROLLUP", wbs, CORRELATION), list)

    return time_job(edit_value)


def time_redraw(elements: list) -> float:
    """Return the milliseconds for an edit that changes the principal components, and so every draw."""
    wbs, edits = build_wbs(elements), count(1)
    return time_job(lambda: call("CML_ROLLUP", wbs, CORRELATION + next(edits) / 1000))


def compute_spread_ratio(elements: list) -> float:
    """Return the standard deviation of P80 over seeds, as a share of that of plain sampling."""
    wbs = build_wbs(elements)
    ours = [call("CML_ROLLUP", wbs, CORRELATION, 0.8, f"seed={seed}")[1][6] for seed in range(SEED_COUNT)]
    triangles = [
        monte_carlo.CostElement(f"E{index}", {"type": shape, "left": low, "mode": likely, "right": high})
        for index, (shape, low, likely, high) in enumerate(elements)
    ]
    model = monte_carlo.RiskModel(triangles, default_correlation=CORRELATION)
    plain = [
        np.quantile(monte_carlo.simulate_risk_model(model, TRIAL_COUNT, seed).totals, 0.8)
        for seed in range(SEED_COUNT)
    ]
    return float(np.std(ours) / np.std(plain))


def main() -> None:
    warnings.simplefilter("ignore")
    for name, shapes in SHAPE_SETS.items():
        elements = simulate_elements(ELEMENT_COUNT, shapes)
        ours, redraw = time_edit(elements), time_redraw(elements)
        peers = [
            time_job(lambda run=run, rows=elements: run(rows)) for run in (run_cost_core, run_probabilit)
        ]
        print(
            f"Edit, {name}: {ours:.1f} ms; cost-core {peers[0]:.1f}, probabilit {peers[1]:.1f}; "
            f"ratio {ours / min(peers):.2f}, or {redraw / min(peers):.2f} if every element is redrawn"
        )
    ratio = compute_spread_ratio(simulate_elements(ELEMENT_COUNT, SHAPE_SETS["triangles"]))
    print(f"Standard deviation of P80 over {SEED_COUNT} seeds, over plain sampling's: {ratio:.2f}")

    wbs = build_wbs(simulate_elements(LARGE_ELEMENT_COUNT, SHAPE_SETS["mixed shapes"]))
    SAMPLE_CACHE.clear()
    start_time = time.perf_counter()
    assert isinstance(call("CML_ROLLUP", wbs), list)
    seconds = time.perf_counter() - start_time
    SAMPLE_CACHE.clear()
    tracemalloc.start()
    call("CML_ROLLUP", wbs)
    peak_mebibytes = tracemalloc.get_traced_memory()[1] / 2**20
    print(f"{LARGE_ELEMENT_COUNT} elements, empty cache: {seconds:.2f} s, {peak_mebibytes:.0f} MiB allocated")


if __name__ == "__main__":
    main()
