"""RowMetadata slices and fingerprints every field."""

from dataclasses import fields, replace

import numpy as np
import pytest

from xlcostml.tables.metadata import RowMetadata

FIELD_NAMES = [field.name for field in fields(RowMetadata)]
METADATA = RowMetadata(
    weights=np.array([1.0, 2.0, 3.0]),
    groups=np.array([0, 0, 1]),
    time=np.array([2001.0, 2002.0, 2003.0]),
    is_test=np.array([False, False, True]),
)


@pytest.mark.parametrize("name", FIELD_NAMES)
def test_take_slices_each_field(name):
    values = getattr(METADATA, name)
    assert getattr(METADATA.take(np.array([2, 0])), name).tolist() == [values[2], values[0]]


@pytest.mark.parametrize("name", FIELD_NAMES)
def test_take_preserves_an_unset_field(name):
    assert getattr(replace(METADATA, **{name: None}).take(np.array([0])), name) is None


@pytest.mark.parametrize("name", FIELD_NAMES)
def test_fingerprint_depends_on_each_field(name):
    values = getattr(METADATA, name)
    original, copied, reordered, unset = (
        replace(METADATA, **{name: array}).compute_fingerprint()
        for array in (values, values.copy(), values[::-1], None)
    )
    assert original == copied
    assert len({original, reordered, unset}) == 3


def test_fingerprint_distinguishes_fields_with_equal_values():
    fingerprints = {RowMetadata(**{name: np.ones(3)}).compute_fingerprint() for name in FIELD_NAMES}
    assert len(fingerprints) == len(FIELD_NAMES)
