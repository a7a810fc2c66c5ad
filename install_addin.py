"""Install xlcostml into Excel or LibreOffice Calc, for this user alone. Run it again to upgrade."""

import argparse
import io
import sys
from pathlib import Path

# The Pythons for which every library in requirements-pinned.txt has a wheel.
MIN_PYTHON, MAX_PYTHON = (3, 11), (3, 14)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--for",
        dest="spreadsheet",
        choices=("excel", "calc"),
        help="the spreadsheet; by default Excel if it is there, otherwise Calc",
    )
    parser.add_argument("--folder", type=Path, help="where to keep the add-in's private Python environment")
    actions = parser.add_mutually_exclusive_group()
    actions.add_argument("--uninstall", action="store_true", help="remove the add-in and its environment")
    actions.add_argument("--doctor", action="store_true", help="find out why the add-in does not work")
    actions.add_argument(
        "--bundle",
        nargs="?",
        const=Path("xlcostml-offline"),
        type=Path,
        metavar="FOLDER",
        help="make a directory that installs with no network (default: %(const)s)",
    )
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    version = sys.version_info[:2]
    installs_nothing = arguments.uninstall or arguments.doctor
    if version < MIN_PYTHON or (version > MAX_PYTHON and not installs_nothing):
        sys.exit(
            f"This is Python {version[0]}.{version[1]}, and the add-in's libraries need Python "
            f"{MIN_PYTHON[0]}.{MIN_PYTHON[1]} to {MAX_PYTHON[0]}.{MAX_PYTHON[1]}. Install one of those "
            "alongside this one, and run install_addin.py with it."
        )
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A log file's code page may lack the letters of a path.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)

    # Imported after the version check, since an older Python cannot parse them.
    from xlcostml.installer import environments, sources, spreadsheets
    from xlcostml.installer.base import InstallError
    from xlcostml.installer.doctor.report import print_diagnostics

    source = Path(__file__).resolve().parent
    try:
        if arguments.doctor:
            sys.exit(0 if print_diagnostics(arguments.spreadsheet, print) else 1)
        elif arguments.uninstall:
            environments.uninstall_addins(arguments.spreadsheet, print, arguments.folder)
        elif arguments.bundle:
            sources.make_bundle(source, arguments.bundle, print)
        else:
            environments.install_private_environment(
                spreadsheets.choose_spreadsheet(arguments.spreadsheet), source, print, arguments.folder
            )
    except (InstallError, OSError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Stopped.")


if __name__ == "__main__":
    main()
