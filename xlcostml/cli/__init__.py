"""The command-line interface. Commands import their dependencies lazily, so that `--help` is fast."""

import io
import sys
from pathlib import Path
from typing import Annotated, NoReturn

import typer

from xlcostml.cli.flags import expand_list_flags, rewrite_options_as_flags
from xlcostml.errors import CellError, InputError
from xlcostml.installer.base import InstallError
from xlcostml.logs import report_internal_error
from xlcostml.version import __version__

app = typer.Typer(
    add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A workbook or a .csv.", readable=False)]
SheetOption = Annotated[str | None, typer.Option(metavar="NAME", help="The sheet that holds the table.")]
RangeOption = Annotated[str | None, typer.Option("--range", metavar="A1:E48", help="The table's range.")]
CostOption = Annotated[
    str | None, typer.Option(metavar="HEADER", help="The cost column, if it is not detected.")
]
DriversOption = Annotated[
    list[str] | None, typer.Option(metavar="A B C", help="The drivers. Default: every usable column.")
]
GroupOption = Annotated[
    str | None, typer.Option(metavar="HEADER", help="Hold out together the rows that share its value.")
]
TimeOption = Annotated[
    str | None, typer.Option(metavar="HEADER", help="Validate each program on earlier ones only.")
]
WeightsOption = Annotated[str | None, typer.Option(metavar="HEADER", help="The column of row weights.")]
ExcludeOption = Annotated[
    str | None, typer.Option(metavar="HEADER", help="The column that marks the rows to leave out.")
]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="A text file's encoding, such as cp1252. Default: UTF-8.")
]
OptionsTextOption = Annotated[
    str, typer.Option(metavar="TEXT", help='As in a formula: "form=power; test=0.3".')
]
YearOption = Annotated[
    str | None,
    typer.Option(metavar="HEADER|YEAR", help="The year of each cost's money. Converts costs to --base-year."),
]
BaseYearOption = Annotated[str | None, typer.Option(metavar="YEAR", help="The year to convert costs to.")]
IndexOption = Annotated[
    str | None,
    typer.Option(metavar="RATE|CPI-U|FILE", help="The price index. Also FILE!Sheet, or Sheet!A1:C60."),
]
IndexOptionsOption = Annotated[
    str | None, typer.Option(metavar="TEXT", help='As in CML_INFLATE: "from=then-year; rate=0.02".')
]
OutputOption = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE.xlsx", help="Default: NAME-report.xlsx, in the current directory."),
]
HostOption = Annotated[
    str | None,
    typer.Option("--for", metavar="excel|calc", help="The spreadsheet. Default: the one installed."),
]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace the output file if it exists.")]


def main() -> None:
    """Run the command in `sys.argv`, and report any failure as one line on stderr."""
    for stream in (sys.stdout, sys.stderr):
        # Replace characters that the console cannot encode instead of raising.
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        app(expand_list_flags(sys.argv[1:]), prog_name="xlcostml", windows_expand_args=False)
    except CellError as error:
        exit_with_error(rewrite_options_as_flags(error.reason or error.code))
    except InstallError as error:
        exit_with_error(str(error))
    except MemoryError:
        exit_with_error("There is not enough memory for this. Use fewer rows or drivers.")
    except Exception as exception:
        exit_with_error(report_internal_error("xlcostml", exception))


def exit_with_error(message: str) -> NoReturn:
    """Print `message` as one line on stderr, and exit with status 1."""
    print("Error:", " ".join(message.split()), file=sys.stderr)
    sys.exit(1)


def _show_version(is_requested: bool) -> None:
    if is_requested:
        print(f"xlcostml {__version__}")
        raise typer.Exit


@app.callback()
def _handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Machine learning and regression for cost estimators."""


@app.command("compare")
def compare_methods(
    file: FileArgument,
    sheet: SheetOption = None,
    cell_range: RangeOption = None,
    cost: CostOption = None,
    drivers: DriversOption = None,
    group: GroupOption = None,
    time: TimeOption = None,
    weights: WeightsOption = None,
    exclude: ExcludeOption = None,
    encoding: EncodingOption = None,
    year: YearOption = None,
    base_year: BaseYearOption = None,
    index: IndexOption = None,
    index_options: IndexOptionsOption = None,
    options: OptionsTextOption = "",
    methods: Annotated[
        list[str] | None, typer.Option(metavar="OLS KNN", help="Compare only these and the baselines.")
    ] = None,
    output_path: OutputOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Rank every method on a table, and write a report.

    Rows with a blank or ? cost are the cases to estimate.
    """
    from xlcostml.cli.compilation import start_compilation

    # Child processes compile while this one imports the engine and reads the file.
    with start_compilation(is_enabled=not methods) as finish_compilation:
        from xlcostml.cli.reporting import NormalizationFlags, ReportRequest, run_report

        columns = {"cost": cost, "group": group, "time": time, "weights": weights, "exclude": exclude}
        request = ReportRequest(
            file,
            sheet,
            cell_range,
            columns,
            drivers,
            encoding,
            options,
            output_path,
            overwrite,
            NormalizationFlags(year, base_year, index, index_options),
            methods=methods,
        )
        run_report(request, finish_compilation)


@app.command("fit")
def fit_method(
    file: FileArgument,
    method: Annotated[str, typer.Option(metavar="NAME", help="A method, such as OLS, AUTO or LEARN.")],
    sheet: SheetOption = None,
    cell_range: RangeOption = None,
    cost: CostOption = None,
    drivers: DriversOption = None,
    group: GroupOption = None,
    time: TimeOption = None,
    weights: WeightsOption = None,
    exclude: ExcludeOption = None,
    encoding: EncodingOption = None,
    year: YearOption = None,
    base_year: BaseYearOption = None,
    index: IndexOption = None,
    index_options: IndexOptionsOption = None,
    options: OptionsTextOption = "",
    output_path: OutputOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Fit one method to a table, and write a report."""
    from xlcostml.cli.reporting import NormalizationFlags, ReportRequest, run_report

    columns = {"cost": cost, "group": group, "time": time, "weights": weights, "exclude": exclude}
    run_report(
        ReportRequest(
            file,
            sheet,
            cell_range,
            columns,
            drivers,
            encoding,
            options,
            output_path,
            overwrite,
            NormalizationFlags(year, base_year, index, index_options),
            method=method,
        )
    )


@app.command("rollup")
def roll_up_wbs(
    file: FileArgument,
    sheet: SheetOption = None,
    cell_range: RangeOption = None,
    encoding: EncodingOption = None,
    correlation: Annotated[
        str | None,
        typer.Option(metavar="0.3|FILE|Sheet!A1:F6", help="One rank correlation, or a labelled matrix."),
    ] = None,
    options: Annotated[
        str, typer.Option(metavar="TEXT", help='As in CML_ROLLUP: "budget=0.8; seed=1".')
    ] = "",
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="FILE.xlsx", help="Default: NAME-rollup.xlsx.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Simulate a WBS with correlated risk, and write a report.

    Without --sheet and --range, a workbook's own CML_ROLLUP formula gives the WBS and the defaults.
    """
    from xlcostml.cli.rollup import run_rollup

    run_rollup(
        file,
        sheet=sheet,
        cell_range=cell_range,
        encoding=encoding,
        correlation=correlation,
        options=options,
        output_path=output_path,
        overwrite=overwrite,
    )


@app.command("template")
def write_template(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="Omit it to list the templates.")] = None,
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="FILE.xlsx", help="Default: NAME.xlsx.")
    ] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write a workbook of live formulas to start from."""
    from xlcostml.cli.output import validate_output_path
    from xlcostml.workbooks.saving import write_file_atomically
    from xlcostml.workbooks.templates import TEMPLATES, find_template, render_template

    if name is None:
        print("\n".join(f"{template.name:<22}{template.title}" for template in TEMPLATES.values()))
        return
    name = find_template(name).name
    output_path = output_path or Path(f"{name}.xlsx")
    validate_output_path(output_path, overwrite=overwrite)
    write_file_atomically(output_path, render_template(name))
    print(f"Wrote {output_path}")


@app.command("addin")
def build_addin(
    output_path: Annotated[
        Path, typer.Option("--out", metavar="FILE", help="An .xlam for Excel, or an .oxt for Calc.")
    ],
    overwrite: OverwriteOption = False,
) -> None:
    """Build the add-in without installing it."""
    from xlcostml.cli.output import require_overwrite_consent
    from xlcostml.workbooks.saving import require_writable, write_file_atomically

    if output_path.suffix.lower() not in (".xlam", ".oxt"):
        raise InputError(f"--out must end in .xlam for Excel or .oxt for Calc, but it is {output_path}.")
    require_writable(output_path)
    require_overwrite_consent(output_path, overwrite=overwrite)
    if output_path.suffix.lower() == ".xlam":
        from xlcostml.hosts.excel.builder import build_xlam

        write_file_atomically(output_path, build_xlam())
    else:
        from xlcostml.hosts.calc.builder import build_oxt

        write_file_atomically(output_path, build_oxt())
    print(f"Wrote {output_path}")


@app.command("install")
def install_addin(host: HostOption = None) -> None:
    """Install the add-in, with this Python as its engine."""
    from xlcostml.installer import spreadsheets

    spreadsheets.install_with_current_python(spreadsheets.choose_spreadsheet(host), print)


@app.command("uninstall")
def uninstall_addin(host: HostOption = None) -> None:
    """Remove the add-in, and the environment that install_addin.py made for it."""
    from xlcostml.installer import environments

    environments.uninstall_addins(host, print)


@app.command("doctor")
def run_doctor(host: HostOption = None) -> None:
    """Diagnose problems with the add-in's installation."""
    from xlcostml.installer.doctor.report import print_diagnostics

    raise typer.Exit(0 if print_diagnostics(host, print) else 1)
