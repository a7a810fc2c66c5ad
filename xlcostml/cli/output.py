"""Validation of output paths."""

from pathlib import Path

from xlcostml.errors import InputError
from xlcostml.workbooks.saving import require_writable


def resolve_report_path(
    file: Path, location: str, suffix: str, output_path: Path | None, *, overwrite: bool
) -> tuple[Path, str]:
    """Return the validated path of a report on `location` in `file`, and the source id that signs it.

    `output_path` defaults to the name of `file` with `suffix`. An unmodified report of the same kind on the
    same source is replaced without `overwrite`.
    """
    # Imported here, so that the other commands do not load the report's libraries.
    from xlcostml.workbooks.report.signature import compute_source_id, is_unmodified_report

    output_path = output_path or Path(f"{file.stem}-{suffix}.xlsx")
    source_id = compute_source_id(file, location if suffix == "report" else f"{suffix}: {location}")
    overwrite = overwrite or is_unmodified_report(output_path, source_id)
    validate_output_path(output_path, overwrite=overwrite, source=file)
    return output_path, source_id


def validate_output_path(path: Path, *, overwrite: bool, source: Path | None = None) -> None:
    """Raise InputError unless `path` is a writable .xlsx path other than `source`.

    An existing file is accepted only if `overwrite` is true.
    """
    require_writable(path, source=source)
    if path.suffix.lower() != ".xlsx":
        raise InputError(f"--out must end in .xlsx, but it is {path}.")
    require_overwrite_consent(path, overwrite=overwrite)


def require_overwrite_consent(path: Path, *, overwrite: bool) -> None:
    """Raise InputError if `path` exists and `overwrite` is false."""
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another name with --out, or add --overwrite.")
