"""Training and held-out row indexes, for tuning and for validation."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from xlcostml.tables.metadata import RowMetadata
from xlcostml.tables.types import FloatArray, IndexArray

# The training row indexes and the held-out row indexes of one fold.
Split = tuple[IndexArray, IndexArray]

# Up to this many rows, building folds is a noticeable part of tuning.
MAX_CACHED_ROWS = 1_000


@dataclass(frozen=True, eq=False)
class Splitter:
    """Decides which rows are held out together. Every fold, inner or outer, comes from here.

    Code that holds out single rows without calling `split`, such as a leave-one-out formula or an
    out-of-bag error, must hold out whole `group_codes` unless `has_independent_rows`. Time orders only the
    outer folds: a model is tuned inside its training rows, which all precede the held-out ones.
    """

    row_count: int
    metadata: RowMetadata

    @cached_property
    def group_codes(self) -> IndexArray:
        """Each row's group, numbered from 0 in ascending order of cost.

        Without groups, each row is its own. So it is with a single group, which cannot be held out.
        """
        row_indexes = np.arange(self.row_count)
        if self.metadata.groups is None:
            return row_indexes
        _, first_indexes, codes = np.unique(self.metadata.groups, return_index=True, return_inverse=True)
        if len(first_indexes) < 2:
            return row_indexes
        mean_ranks = np.bincount(codes, row_indexes) / np.bincount(codes)
        return np.argsort(np.lexsort([first_indexes, mean_ranks]))[codes]

    @cached_property
    def group_count(self) -> int:
        """The number of independent units: groups, or rows if there are none."""
        return self.row_count if self.metadata.groups is None else int(self.group_codes.max()) + 1

    @property
    def has_independent_rows(self) -> bool:
        """Whether any one row may be held out and estimated from all the others."""
        return self.group_count == self.row_count

    @cached_property
    def group_blocks(self) -> list[IndexArray]:
        """The row indexes of the groups, batched by size: each array has shape `(groups, size)`."""
        order = np.argsort(self.group_codes, kind="stable")
        sizes = np.bincount(self.group_codes)[self.group_codes[order]]
        return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]

    def split(self, fold_count: int, seed: int = 0) -> list[Split]:
        """Partition the rows into `fold_count` folds stratified by cost, or one fold a group if fewer.

        Groups ascend by cost, so each block of `fold_count` is shuffled across the folds, using `seed`.
        """
        if self.metadata.groups is None and self.row_count <= MAX_CACHED_ROWS:
            return list(split_independent_rows(self.row_count, fold_count, seed))
        return _to_splits(_assign_folds(self.group_count, fold_count, seed)[self.group_codes])

    def split_leave_one_out(self) -> list[Split]:
        """Return one fold for each group, in the order of `group_codes`."""
        return _to_splits(self.group_codes)

    def split_forward(self, fold_count: int, min_training_count: int) -> list[Split]:
        """Return up to `fold_count` folds in time order, each trained only on strictly earlier rows.

        A group is held out whole, at the time of its first row. The first `min_training_count` groups are
        never held out. The result is empty if no group is later than those.
        """
        time = self.metadata.time
        assert time is not None
        start_times = np.full(self.group_count, np.inf)
        np.minimum.at(start_times, self.group_codes, time)
        sorted_times = np.sort(start_times)
        later_times = sorted_times[sorted_times > sorted_times[:min_training_count][-1]]
        if not len(later_times):
            return []
        cutoffs = np.unique(later_times)
        if len(cutoffs) > fold_count:
            cutoffs = np.unique(later_times[np.arange(fold_count) * len(later_times) // fold_count])
        fold_indexes = np.searchsorted(cutoffs, start_times[self.group_codes], side="right") - 1
        return [
            (np.flatnonzero(time < cutoff), np.flatnonzero(fold_indexes == fold))
            for fold, cutoff in enumerate(cutoffs)
        ]

    def sample_test_rows(self, fraction: float, seed: int) -> IndexArray:
        """Return the rows of `fraction` of the groups: one drawn, using `seed`, from each stratum of cost."""
        count = self.group_count
        edges = np.linspace(0, count, max(1, round(count * fraction)) + 1).astype(np.intp)
        return np.flatnonzero(
            np.isin(self.group_codes, np.random.default_rng(seed).integers(edges[:-1], edges[1:]))
        )

    def compute_held_out_residuals(self, hat_factor: FloatArray, residuals: FloatArray) -> FloatArray:
        """Return the leave-one-group-out residuals of a linear smoother with in-sample `residuals`.

        Its hat matrix is `hat_factor @ hat_factor.T`. For a weighted fit, the rows of both arguments and of
        the result are multiplied by the square roots of the weights.
        """
        held_out = np.empty(self.row_count)
        for block in self.group_blocks:
            factors, values = hat_factor[block], residuals[block][..., None]
            size, rank = factors.shape[1:]
            # The jitter keeps the system regular for a group that alone determines a coefficient.
            identity = (1 + 1e-12) * np.eye(min(size, rank))
            if size <= rank:
                solution = np.linalg.solve(identity - factors @ factors.mT, values)
            else:
                solution = values + factors @ np.linalg.solve(
                    identity - factors.mT @ factors, factors.mT @ values
                )
            held_out[block] = solution[..., 0]
        return held_out


def sample_rows_evenly(row_count: int, max_count: int) -> IndexArray:
    """Return up to `max_count` evenly spaced indexes below `row_count`: a sample stratified by cost."""
    sample_count = min(row_count, max_count)
    return (2 * np.arange(sample_count) + 1) * row_count // (2 * sample_count)


@lru_cache(maxsize=16)
def split_independent_rows(row_count: int, fold_count: int, seed: int) -> tuple[Split, ...]:
    """Return the folds of `Splitter.split` for ungrouped rows. The arrays must not be modified."""
    return tuple(_to_splits(_assign_folds(row_count, fold_count, seed)))


def _assign_folds(group_count: int, fold_count: int, seed: int) -> IndexArray:
    """Return a fold index for each of `group_count` groups."""
    blocks = np.tile(np.arange(min(fold_count, group_count)), (-(-group_count // fold_count), 1))
    return np.random.default_rng(seed).permuted(blocks, axis=1).ravel()[:group_count]


def _to_splits(fold_indexes: IndexArray) -> list[Split]:
    return [
        (np.flatnonzero(fold_indexes != fold), np.flatnonzero(fold_indexes == fold))
        for fold in np.unique(fold_indexes)
    ]
