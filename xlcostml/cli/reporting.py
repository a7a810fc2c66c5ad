"""The `compare` and `fit` commands: read a file, analyze it, print the result and write a report."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBar

from xlcostml.cli.output import resolve_report_path
from xlcostml.cli.references import read_value_or_range
from xlcostml.cli.text_report import format_text_report
from xlcostml.errors import InputError
from xlcostml.evaluation.comparison import ProgressCallback
from xlcostml.fitting.option_parsers import parse_name_list
from xlcostml.fitting.options import COMPARE_OPTIONS, MODEL_OPTIONS, Options, parse_options, set_option_once
from xlcostml.fitting.specs import find_method
from xlcostml.tables.names import find_name_matches, normalize_name
from xlcostml.tables.reader import read_column_names
from xlcostml.tables.types import Rows
from xlcostml.workbooks.analysis import analyse
from xlcostml.workbooks.normalization import NormalizationRequest, parse_normalization
from xlcostml.workbooks.reading import read_file
from xlcostml.workbooks.report import render_report
from xlcostml.workbooks.saving import write_file_atomically


class NormalizationFlags(NamedTuple):
    """The flags that convert costs to one base year, each None if it is not given."""

    year: str | None
    base_year: str | None
    price_index: str | None
    index_options: str | None


@dataclass(frozen=True)
class ReportRequest:
    """The arguments of `compare` or `fit`. `method` is None for `compare`."""

    file: Path
    sheet: str | None
    cell_range: str | None
    # The flags that name one column, by the name of the equivalent option.
    columns: dict[str, str | None]
    drivers: list[str] | None
    encoding: str | None
    options: str
    output_path: Path | None
    overwrite: bool
    normalization: NormalizationFlags
    method: str | None = None
    methods: list[str] | None = None


def run_report(request: ReportRequest, finish_compilation: Callable[[], None] = lambda: None) -> None:
    """Run the analysis that `request` describes, write its report and print its summary.

    `finish_compilation` is called once the file and the flags are known to be valid.
    """
    method = None if request.method is None else find_method(request.method)
    words = (word for text in request.methods or () for word in parse_name_list(text, "--methods"))
    methods = tuple(find_method(word) for word in words if normalize_name(word) != "all")
    options = parse_options(request.options, MODEL_OPTIONS if method else COMPARE_OPTIONS)
    normalization = _parse_normalization_flags(request)
    source = read_file(request.file, request.sheet, request.cell_range, request.encoding)
    output_path, source_id = resolve_report_path(
        request.file, source.where, "report", request.output_path, overwrite=request.overwrite
    )
    _apply_column_flags(options, request, source.cells)
    finish_compilation()
    with _show_progress_bar(f"Fitting {method.key}" if method else "Comparing methods") as progress:
        analysis = analyse(
            source.cells,
            options,
            where=source.where,
            method=method,
            methods=methods,
            progress=progress,
            formatting=source.formatting,
            normalization=normalization,
        )
        # Free the cells before rendering, to lower peak memory on large tables.
        del source
        content = render_report(analysis, source_id)
    try:
        # Save before printing, so that a closed pipe (as with `head`) does not lose the report.
        write_file_atomically(output_path, content, source=request.file)
    finally:
        print(format_text_report(analysis), flush=True)
    print(f"\nWrote {output_path}")


def _parse_normalization_flags(request: ReportRequest) -> NormalizationRequest | None:
    """Return the conversion that the flags of `request` describe, or None if there are none."""
    if not any(request.normalization):
        return None
    year, base_year, index, index_options = request.normalization
    if not (year and base_year and index):
        flags = {"--year": year, "--base-year": base_year, "--index": index}
        missing_flags = " and ".join(flag for flag, value in flags.items() if not value)
        raise InputError(f"Converting costs needs --year, --base-year and --index. Add {missing_flags}.")
    return parse_normalization(
        year, base_year, read_value_or_range(index, request.file, request.encoding), index_options
    )


def _apply_column_flags(options: Options, request: ReportRequest, cells: Rows) -> None:
    """Add the flags of `request` that name columns to `options`."""
    for option_name, header in request.columns.items():
        if header is not None:
            set_option_once(options, option_name, header)
    if request.drivers:
        # A header can itself contain a comma.
        headers = read_column_names(cells) if any("," in text for text in request.drivers) else ()
        name_lists = (
            (text,) if find_name_matches(text, headers) else parse_name_list(text, "--drivers")
            for text in request.drivers
        )
        set_option_once(options, "drivers", tuple(name for name_list in name_lists for name in name_list))


@contextmanager
def _show_progress_bar(title: str) -> Iterator[ProgressCallback]:
    """Show a progress bar named `title` on a terminal, and yield the callback that updates it."""
    columns = TextColumn(title), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with ProgressBar(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task(title, total=None)
        interrupted = threading.Event()

        def update_progress(completed_count: int, total_count: int) -> None:
            # Only the main thread receives SIGINT, so worker threads are interrupted here.
            if interrupted.is_set():
                raise KeyboardInterrupt
            # The extra step is the rendering of the report.
            bar.update(task, completed=completed_count, total=total_count + 1)

        def handle_interrupt(*_: object) -> None:
            interrupted.set()
            raise KeyboardInterrupt

        previous_handler = signal.signal(signal.SIGINT, handle_interrupt)
        try:
            yield update_progress
        finally:
            signal.signal(signal.SIGINT, previous_handler)
