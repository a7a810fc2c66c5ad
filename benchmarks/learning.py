"""Time learning curve fits on simulated lots beside cost-core: `python -m benchmarks.learning`.

The peer is for this benchmark only: `pip install cost-core`.
"""

import warnings
from functools import partial
from itertools import count

import numpy as np
from cost_core.learning_curve import fit_curve

from benchmarks.timing import time_job
from xlcostml import call

QUANTITIES = (2, 5, 9, 14, 20, 24, 30, 30)
PEER_METHODS = {"log": "ols", "mupe": "mupe", "zmpe": "zmpe"}
TARGET_RATIO = 0.5
# Every timed call changes a cost, so that none is served from the cache.
CALL_COUNTER = count(1)


def simulate_lots(quantities: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the first and last units of lots of `quantities`, and noisy totals on an 85% curve."""
    last = np.cumsum(quantities)
    lots = np.column_stack([last - quantities + 1, last]).astype(float)
    totals = np.ravel(call("CML_LOT_COST", 100, 0.85, lots[:, :1], lots[:, 1:]))
    return lots, totals * np.random.default_rng(0).lognormal(0, 0.05, len(lots))


def fit_lots(rows: list[list[float]], fit: str) -> str:
    first_row = [*rows[0][:2], rows[0][2] * (1 + 1e-12 * next(CALL_COUNTER))]
    model = call(
        "CML_LEARN_FIT", [["First unit", "Last unit", "Lot cost"], first_row, *rows[1:]], None, f"fit={fit}"
    )
    assert isinstance(model, str), model
    return model


def main() -> None:
    warnings.simplefilter("ignore")
    lots, totals = simulate_lots(QUANTITIES)
    rows = np.column_stack([lots, totals]).tolist()
    print("Fit of 8 lots | ms | cost-core ms | Ratio | Target met | Slope | cost-core slope")
    for fit, method in PEER_METHODS.items():
        fit_peer = partial(fit_curve, theory="crawford", method=method, lots=lots, lot_costs=totals)
        time, peer_time = time_job(partial(fit_lots, rows, fit)), time_job(fit_peer)
        slope = call("CML_COEF", fit_lots(rows, fit), "Slope")
        print(
            f"{fit} | {time:.2f} | {peer_time:.2f} | {time / peer_time:.2f} | "
            f"{time <= TARGET_RATIO * peer_time} | {slope:.6f} | {fit_peer().slope:.6f}"
        )
    for name, quantities in (("8 lots of a million units", (10**6,) * 8), ("5,000 lots", (10,) * 5000)):
        rows = np.column_stack(simulate_lots(quantities)).tolist()
        print(f"Fit of {name}: {time_job(partial(fit_lots, rows, 'log')):.2f} ms")
    time = time_job(partial(call, "CML_LOT_COST", 100, 0.85, 1, 1e6))
    print(f"CML_LOT_COST of a million units: {time:.2f} ms")


if __name__ == "__main__":
    main()
