"""The outer folds that a model is validated on."""

from dataclasses import dataclass

import numpy as np

from xlcostml.errors import FitError, InputError
from xlcostml.preprocessing.splitters import Split, Splitter
from xlcostml.tables.types import IndexArray

MIN_VALIDATION_ROWS = 3
MAX_LEAVE_ONE_OUT_ROWS = 24
MAX_REPEATED_FOLD_ROWS = 40
MAX_TEN_FOLD_ROWS = 2_000


@dataclass(frozen=True)
class ValidationOptions:
    """The user's validation options. None selects a default from the row count."""

    fold_count: int | None = None
    repeat_count: int | None = None
    test_fraction: float | None = None
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Folds:
    """The `splits` of a training set, with a `description` for summaries."""

    splits: list[Split]
    description: str
    is_test_split: bool = False


def make_folds(splitter: Splitter, options: ValidationOptions) -> Folds:
    """Split the rows of `splitter`: into one test split if `options` or the rows define one, else folds."""
    row_count = splitter.row_count
    if row_count < MIN_VALIDATION_ROWS:
        raise FitError(
            f"Validation needs at least {MIN_VALIDATION_ROWS} past programs, and the table has {row_count}. "
            "Add more rows."
        )
    if splitter.metadata.groups is not None:
        _require_group_count(len(np.unique(splitter.metadata.groups)))
    if options.test_fraction is None and splitter.metadata.is_test is not None:
        return _make_test_split(splitter, np.flatnonzero(splitter.metadata.is_test))
    if splitter.metadata.time is not None:
        return _make_forward_folds(splitter, options)
    if options.test_fraction is not None:
        return _make_test_split(splitter, splitter.sample_test_rows(options.test_fraction, options.seed))

    # Small tables use leave-one-out or repeated folds, so that no single split decides a ranking.
    group_count = splitter.group_count
    fold_count = options.fold_count or _get_default_fold_count(group_count)
    if fold_count >= group_count:
        description = "leave-one-out" if splitter.has_independent_rows else "leave-one-group-out"
        return Folds(splitter.split_leave_one_out(), description + _describe_groups(splitter))
    repeat_count = options.repeat_count or (2 if group_count <= MAX_REPEATED_FOLD_ROWS else 1)
    seeds = range(options.seed * repeat_count, (options.seed + 1) * repeat_count)
    splits = [split for seed in seeds for split in splitter.split(fold_count, seed)]
    suffix = f", repeated {repeat_count} times" if repeat_count > 1 else ""
    return Folds(splits, f"{fold_count}-fold{suffix}{_describe_groups(splitter)}")


def _require_group_count(group_count: int) -> None:
    if group_count < MIN_VALIDATION_ROWS:
        raise FitError(
            f"Validation needs at least {MIN_VALIDATION_ROWS} groups, and group= gives {group_count}. "
            "Name a column with more values, or use group=none."
        )


def _describe_groups(splitter: Splitter) -> str:
    if splitter.has_independent_rows:
        return ""
    return f" ({splitter.row_count:,} rows in {splitter.group_count:,} groups)"


def _make_forward_folds(splitter: Splitter, options: ValidationOptions) -> Folds:
    """Hold out the later half of the groups in time order, or the latest `test_fraction` of them at once."""
    group_count, fraction = splitter.group_count, options.test_fraction
    if fraction is None:
        fold_count = options.fold_count or _get_default_fold_count(group_count)
        training_count = (group_count + 1) // 2
    else:
        fold_count, training_count = 1, group_count - max(1, round(group_count * fraction))
    # If the last times are tied, fewer groups precede them.
    candidates = (splitter.split_forward(fold_count, count) for count in range(training_count, 1, -1))
    splits = next(filter(None, candidates), None)
    if splits is None:
        raise FitError(
            "time= needs at least 2 programs that are earlier than another, and the table has fewer. "
            "Name a column with more distinct times, or remove time=."
        )
    held_out_count = sum(len(held_out) for _, held_out in splits)
    description = f"forward in time: the latest {held_out_count:,} rows, each from earlier rows only"
    return Folds(splits, description + _describe_groups(splitter), is_test_split=fraction is not None)


def _get_default_fold_count(row_count: int) -> int:
    if row_count <= MAX_LEAVE_ONE_OUT_ROWS:
        return row_count
    return 10 if row_count <= MAX_TEN_FOLD_ROWS else 5


def _make_test_split(splitter: Splitter, test_indexes: IndexArray) -> Folds:
    """Hold out `test_indexes`. A row in the same group as a test row is not trained on."""
    training_indexes = np.flatnonzero(~np.isin(splitter.group_codes, splitter.group_codes[test_indexes]))
    training_count, test_count = len(training_indexes), len(test_indexes)
    if training_count < 2 or not test_count:
        raise InputError(
            f"test= leaves {training_count} training and {test_count} test rows. It must leave at least "
            "2 to train on and 1 to test."
        )
    description = f"{test_count} test rows, from a fit to the other {training_count}"
    return Folds([(training_indexes, test_indexes)], description, is_test_split=True)
