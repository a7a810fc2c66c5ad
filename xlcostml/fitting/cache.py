"""A least-recently-used cache of tables and fitted models, bounded in entries and in bytes."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Sized
from enum import Enum
from types import NoneType
from typing import Any, TypeGuard, TypeVar

import numpy as np

from xlcostml.errors import CellError
from xlcostml.fitting.snapshot import RangeSnapshot
from xlcostml.models.registry import Method
from xlcostml.models.tuning import ValidationCurve
from xlcostml.preprocessing.encoding import Encoding, Term
from xlcostml.tables.table import Driver

T = TypeVar("T")

MAX_CACHE_ENTRIES = 2_000
MAX_CACHE_BYTES = 300_000_000
BYTES_PER_NAME = 80
# Smaller objects are not measured; MAX_CACHE_ENTRIES bounds their total size.
LARGE_ARRAY_BYTES = 2_048
LONG_SEQUENCE_LENGTH = 32
_SMALL_TYPES = frozenset((str, bool, int, float, NoneType, Driver, Encoding, Method, Term, ValidationCurve))


class ModelCache:
    """A thread-safe LRU cache that counts the size of an array shared by several entries once."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.clear()

    def clear(self) -> None:
        """Remove every entry."""
        self._entries: OrderedDict[Hashable, tuple[Any, dict[int, int]]] = OrderedDict()
        # Fits on one table share its arrays, so each array is reference-counted by its id.
        self._reference_counts: Counter[int] = Counter()
        self._total_bytes = 0

    def get(self, key: Hashable) -> Any:
        """Return the value for `key` and mark it as recently used, or return None."""
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def get_or_compute(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Return the value for `key`, calling `compute` on a miss. A CellError is cached and raised again."""
        value: T | CellError | None = self.get(key)
        if value is None:
            self.put(key, value := capture_result(compute))
        return unwrap_result(value)

    def put(self, key: Hashable, value: object) -> None:
        """Store `value` under `key`, and evict the least recently used entries beyond the limits."""
        size_by_id = _collect_sizes(value)
        with self._lock:
            if key in self._entries:
                self._update_reference_counts(self._entries.pop(key)[1], -1)
            self._entries[key] = value, size_by_id
            self._update_reference_counts(size_by_id, +1)
            while len(self._entries) > MAX_CACHE_ENTRIES or (
                self._total_bytes > MAX_CACHE_BYTES and len(self._entries) > 2
            ):
                self._update_reference_counts(self._entries.popitem(last=False)[1][1], -1)

    def _update_reference_counts(self, size_by_id: dict[int, int], delta: int) -> None:
        for object_id, size in size_by_id.items():
            self._reference_counts[object_id] += delta
            if self._reference_counts[object_id] == (delta > 0):
                self._total_bytes += delta * size
            if not self._reference_counts[object_id]:
                del self._reference_counts[object_id]


def capture_result(compute: Callable[[], T]) -> T | CellError:
    """Return the result of `compute`, or a copy of the CellError that it raises, without its traceback."""
    try:
        return compute()
    except CellError as error:
        return error.copy()


def unwrap_result(result: T | CellError) -> T:
    """Return `result`, or raise a copy of it if it is a CellError."""
    if isinstance(result, CellError):
        raise result.copy()
    return result


def _collect_sizes(root: object) -> dict[int, int]:
    """Return the size of each large object reachable from `root`, by id."""
    size_by_id: dict[int, int] = {}
    queue, visited_ids = [root], set()
    for value in queue:
        if type(value) in _SMALL_TYPES or id(value) in visited_ids:
            continue
        visited_ids.add(id(value))
        if isinstance(value, np.ndarray):
            owner = value.base if isinstance(value.base, np.ndarray) else value
            if owner.nbytes > LARGE_ARRAY_BYTES:
                size_by_id[id(owner)] = owner.nbytes
        elif isinstance(value, RangeSnapshot):
            size_by_id[id(value)] = value.nbytes
        elif _is_name_collection(value):
            size_by_id[id(value)] = BYTES_PER_NAME * len(value)
        elif isinstance(value, (tuple, list)):
            queue += value
        elif isinstance(value, dict):
            queue += value.values()
        elif not isinstance(value, (type, Enum)):
            queue += getattr(value, "__dict__", {}).values()
    return size_by_id


def _is_name_collection(value: object) -> TypeGuard[Sized]:
    """Return whether `value` is a long sequence of text or a vocabulary, which is measured by its length."""
    if not isinstance(value, (tuple, list, dict)) or len(value) <= LONG_SEQUENCE_LENGTH:
        return False
    return set(map(type, value.values())) == {int} if isinstance(value, dict) else isinstance(value[0], str)


MODEL_CACHE = ModelCache()
