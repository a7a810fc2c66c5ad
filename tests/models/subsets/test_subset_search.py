"""The subset search against R's leaps and brute force, on simulated tables."""

import json

import numpy as np
import pytest

from tests.models.subsets.make_leaps_answers import ANSWERS_PATH, TABLES
from tests.models.subsets.simulated_subsets import (
    build_candidates,
    search_by_brute_force,
    simulate_candidates,
)
from xlcostml.models.subsets import search


@pytest.mark.parametrize(
    ("table", "expected"), list(zip(TABLES, json.loads(ANSWERS_PATH.read_text()), strict=True))
)
def test_subsets_bic_and_cp_match_leaps(table, expected):
    candidates = build_candidates(*simulate_candidates(*table))
    subsets = candidates.search(3)
    actual = [
        [sum(2**index for index in s.column_indexes), candidates.compute_bic(s), candidates.compute_cp(s)]
        for s in subsets
    ]
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5)
    assert candidates.search()[0].column_indexes == subsets[0].column_indexes


@pytest.mark.parametrize("uses_bounds", [False, True])
@pytest.mark.parametrize("seed", range(24))
def test_search_matches_brute_force(seed, uses_bounds, monkeypatch):
    """The seeds cover categories, a collinear driver, more columns than rows, keep and sign."""
    if uses_bounds:
        monkeypatch.setattr(search, "MAX_ENUMERATED_CANDIDATES", 3)
    rng, row_count = np.random.default_rng(seed), 8 if seed % 6 == 0 else 45
    frame, cost = simulate_candidates(row_count, 8, seed % 5, seed)
    if seed % 2:
        for name, level_count in (("x6", 3), ("x7", 11)):
            codes = rng.permutation(row_count) % level_count
            frame[name], cost = np.array(list("ABCDEFGHIJK"))[codes], cost + codes % 3
    if seed % 3 == 1:
        frame["x5"] = frame["x0"] + 2 * frame["x1"]
    keep, sign = (2,) * (seed % 4 == 1), {0: -1, 3: 1} if seed % 4 > 1 else {}
    max_drivers = 3 if seed % 5 == 4 else 8
    expected = search_by_brute_force(frame, cost, max_drivers, keep, sign)
    candidates = build_candidates(
        frame,
        cost,
        max_drivers=max_drivers,
        keep=[f"x{index}" for index in keep],
        sign={f"x{index}": "+" if value > 0 else "-" for index, value in sign.items()},
    )
    actual = [candidates.compute_bic(subset) for subset in candidates.search(3)]
    assert actual == pytest.approx([bic for bic, _ in expected], abs=1e-5)
    assert candidates.compute_bic(candidates.search()[0]) == pytest.approx(expected[0][0], abs=1e-5)


def test_search_finds_a_pair_that_forward_selection_misses():
    frame, cost = simulate_candidates(60, 20, 0, 5)
    frame["x19"] = frame["x18"] + 0.05 * (cost - 100) + 0.005 * np.random.default_rng(0).normal(size=60)
    assert build_candidates(frame, cost, max_drivers=2).search()[0].column_indexes == {18, 19}


def test_exact_fit_selects_the_smallest_subset():
    frame, _ = simulate_candidates(30, 14, 0, 6)
    cost = (3 * frame["x2"] + frame["x9"]).to_numpy()
    assert build_candidates(frame, cost).search()[0].column_indexes == {2, 9}


def test_more_candidates_than_rows_use_at_most_half_the_rows():
    subsets = build_candidates(*simulate_candidates(12, 18, 2, 7)).search(3)
    assert max(subset.parameter_count for subset in subsets) == 6


def test_search_past_the_limit_finds_the_active_drivers_and_says_it_is_approximate():
    candidates = build_candidates(*simulate_candidates(200, 60, 4, 8))
    assert candidates.search()[0].column_indexes >= {0, 1, 2, 3}
    assert not candidates.is_exact
    assert "shortlisted 20 of 60" in candidates.description
