"""Shapley values of a game whose players are drivers, each at the case's value or at the typical one."""

from collections.abc import Callable
from math import comb

import numpy as np

from xlcostml.tables.types import BoolArray, FloatArray

# Maps coalitions, one row each with one column a player, to their values.
Game = Callable[[BoolArray], FloatArray]

MAX_EXACT_PLAYERS = 12
SAMPLED_COALITION_COUNT = 8_192
MIN_PERMUTATION_PAIRS = 4


def compute_exact_shapley(game: Game, player_count: int) -> FloatArray:
    """Return the Shapley values of `game`, from all `2**player_count` coalitions."""
    codes, bits = np.arange(2**player_count), 1 << np.arange(player_count)
    coalitions = (codes[:, None] & bits) > 0
    values = game(coalitions)
    weights = np.array(
        [1 / (player_count * comb(player_count - 1, size)) for size in range(player_count)] + [0]
    )
    # A player who is already in a coalition adds 0 to it.
    return np.asarray(weights[coalitions.sum(axis=1)] @ (values[codes[:, None] | bits] - values[:, None]))


def compute_sampled_shapley(game: Game, player_count: int) -> FloatArray:
    """Return each player's mean contribution to `game` over seeded permutations and their reversals.

    The values sum to the whole difference, and are exact if players interact only in pairs.
    """
    pair_count = max(SAMPLED_COALITION_COUNT // (2 * player_count), MIN_PERMUTATION_PAIRS)
    rng, totals = np.random.default_rng(0), np.zeros(player_count)
    for _ in range(pair_count):
        ranks = rng.permutation(player_count)
        prefixes = ranks < np.arange(player_count + 1)[:, None]
        forward, backward = np.diff(game(np.vstack([prefixes, ~prefixes])).reshape(2, -1))
        totals += (forward - backward)[ranks]
    return totals / (2 * pair_count)


def compute_product_shapley(ratios: FloatArray) -> FloatArray:
    """Return the exact Shapley values of the game whose value is the product of its players' `ratios`."""
    # Owen's multilinear extension is a polynomial, so Gauss-Legendre quadrature integrates it exactly.
    nodes, weights = np.polynomial.legendre.leggauss(len(ratios) // 2 + 1)
    factors = 1 + (nodes[:, None] + 1) / 2 * (ratios - 1)
    return np.asarray((ratios - 1) * (weights / 2 @ (factors.prod(axis=1, keepdims=True) / factors)))
