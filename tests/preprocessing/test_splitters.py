"""Folds come from the splitter, and row metadata follows its rows."""

import numpy as np
import pytest

from tests.simulated import simulate_programs
from xlcostml.errors import FitError
from xlcostml.preprocessing.folds import ValidationOptions, make_folds
from xlcostml.preprocessing.splitters import Splitter
from xlcostml.preprocessing.training_set import TrainingSet
from xlcostml.tables.metadata import RowMetadata
from xlcostml.tables.reader import read_table

ROW_COUNT = 20
TABLE = read_table(simulate_programs(ROW_COUNT))
GROUPS = np.arange(ROW_COUNT) // 2
TIME = np.arange(float(ROW_COUNT)) * 7 % 13


def make_training_set(metadata):
    return TrainingSet.from_drivers(TABLE.get_history().drivers, TABLE.cost, metadata=metadata)


@pytest.mark.parametrize(("row_count", "fold_count"), [(3, 5), (20, 5), (23, 10)])
def test_folds_partition_the_rows_and_are_stratified(row_count, fold_count):
    splits = Splitter(row_count, RowMetadata()).split(fold_count)
    assert len(splits) == min(row_count, fold_count)
    assert sorted(np.concatenate([held_out for _, held_out in splits])) == list(range(row_count))
    for training, held_out in splits:
        assert sorted([*training, *held_out]) == list(range(row_count))
        assert len(set(held_out // fold_count)) == len(held_out)


def test_metadata_follows_its_rows_through_sorting_and_slicing():
    training_set = make_training_set(RowMetadata(weights=TABLE.cost.copy()))
    subset = training_set.take(np.arange(0, ROW_COUNT, 2))
    for rows in training_set, subset, subset.get_design("power").take(np.array([1, 4, 7])):
        np.testing.assert_array_equal(rows.splitter.metadata.weights, rows.cost)
        assert rows.splitter.row_count == len(rows.cost)


def test_marked_test_rows_are_the_only_split():
    is_test = np.median(TABLE.cost) < TABLE.cost
    training_set = make_training_set(RowMetadata(is_test=is_test))
    [(_, held_out)] = make_folds(training_set.splitter, ValidationOptions()).splits
    assert sorted(training_set.source_rows[held_out]) == np.flatnonzero(is_test).tolist()


@pytest.mark.parametrize("time", [None, TIME], ids=["unordered", "ordered"])
@pytest.mark.parametrize("options", [{}, {"fold_count": 4}, {"test_fraction": 0.3}], ids=str)
def test_no_group_is_on_both_sides_of_a_fold(time, options):
    splitter = make_training_set(RowMetadata(groups=GROUPS, time=time)).splitter
    groups = splitter.metadata.groups
    for training, held_out in make_folds(splitter, ValidationOptions(**options)).splits + splitter.split(5):
        assert len(held_out)
        assert set(groups[training]).isdisjoint(groups[held_out])


@pytest.mark.parametrize("options", [{}, {"fold_count": 3}, {"test_fraction": 0.3}], ids=str)
def test_forward_folds_train_on_strictly_earlier_rows(options):
    splitter = make_training_set(RowMetadata(time=TIME)).splitter
    time, splits = splitter.metadata.time, make_folds(splitter, ValidationOptions(**options)).splits
    for training, held_out in splits:
        assert training.tolist() == np.flatnonzero(time < time[held_out].min()).tolist()
    held_out = np.concatenate([held_out for _, held_out in splits])
    assert sorted(held_out) == np.flatnonzero(time >= time[held_out].min()).tolist()


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (RowMetadata(time=np.ones(ROW_COUNT)), "time= needs"),
        (RowMetadata(groups=GROUPS % 2), "group= gives 2"),
    ],
)
def test_too_few_times_or_groups_is_an_error(metadata, message):
    with pytest.raises(FitError, match=message):
        make_folds(make_training_set(metadata).splitter, ValidationOptions())


def test_closed_form_held_out_residuals_equal_refitting():
    generator = np.random.default_rng(0)
    matrix, target = generator.normal(size=(ROW_COUNT, 3)), generator.normal(size=ROW_COUNT)
    splitter = Splitter(ROW_COUNT, RowMetadata(groups=np.repeat(np.arange(6), [1, 2, 2, 3, 5, 7])))
    basis = np.linalg.qr(matrix)[0]
    actual = splitter.compute_held_out_residuals(basis, target - basis @ (target @ basis))
    for training, held_out in splitter.split_leave_one_out():
        slopes = np.linalg.lstsq(matrix[training], target[training])[0]
        np.testing.assert_allclose(actual[held_out], target[held_out] - matrix[held_out] @ slopes)
