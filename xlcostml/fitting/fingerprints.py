"""Content hashes of tables and settings, for cache keys and model cells."""

import hashlib
import marshal

import numpy as np

from xlcostml.tables.lots.reader import LotTable
from xlcostml.tables.table import Table

FINGERPRINT_LENGTH = 20


def hash_arguments(*arguments: object) -> bytes:
    """Hash the unparsed `arguments`, distinguishing TRUE from 1. The hash is valid in this process only."""
    try:
        # Marshal version 2 has no back-references, so object identity does not affect the bytes.
        content = marshal.dumps(arguments, 2)  # type: ignore[arg-type]
    except ValueError:
        content = ascii(arguments).encode()
    return hashlib.sha256(content).digest()


def compute_table_fingerprint(table: Table) -> str:
    """Hash the parsed `table`, so that every host, and both A:D and A1:D48, give the same fingerprint."""
    rows = table.rows
    # A row that fails only in some drivers is still estimated by a model that does not use them.
    undefined_indexes = list(rows.errors.keys() - rows.driver_errors.keys())
    driver_values = (
        np.delete(rows.drivers.values, undefined_indexes, 0) if undefined_indexes else rows.drivers.values
    )
    text_fields = (
        table.cost_name,
        table.text_name,
        table.columns,
        rows.errors,
        rows.driver_errors,
        rows.uncertain_values,
        table.exclusions,
        table.weights_name,
        table.group_name,
        table.time_column,
        table.imputes_missing,
        table.imputed_cells,
        table.has_reordered_drivers,
    )
    # Names and descriptions are single lines.
    lines = "\n".join((*rows.names, *(rows.drivers.descriptions or ())))
    hasher = hashlib.sha256(ascii(text_fields).encode() + lines.encode(errors="surrogatepass"))
    for array in (driver_values, table.cost, table.history_indexes.astype(float)):
        hasher.update(np.ascontiguousarray(array).data)
    for optional_array in (rows.drivers.time, rows.drivers.is_new_level, rows.drivers.weights):
        if optional_array is not None:
            hasher.update(optional_array.tobytes())
    if isinstance(table, LotTable):
        hasher.update(ascii((table.basis, table.source_headers)).encode())
    if (lots := table.lots) is not None:
        hasher.update((compute_table_fingerprint(lots) if isinstance(lots, Table) else ascii(lots)).encode())
    hasher.update(table.metadata.compute_fingerprint())
    return hasher.hexdigest()[:FINGERPRINT_LENGTH]


def compute_settings_fingerprint(parent_fingerprint: str, *settings: object) -> str:
    """Combine `parent_fingerprint` with the representations of `settings`."""
    return hashlib.sha256(ascii((parent_fingerprint, settings)).encode()).hexdigest()[:FINGERPRINT_LENGTH]
