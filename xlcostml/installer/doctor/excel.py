"""Checks for the known causes of an xlwings add-in failing in Excel."""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath

from xlcostml.installer.base import REINSTALL_HINT, Finding, InstallError
from xlcostml.installer.doctor import policies
from xlcostml.installer.installed_addin import (
    EngineConfig,
    get_addin_path,
    read_engine_config,
    run_smoke_test,
)
from xlcostml.installer.windows import WindowsSystem

_RELOCATE_HINT = "Run `python install_addin.py --folder C:\\xlcostml`, or name another local directory."


def diagnose_excel(system: WindowsSystem) -> Iterator[Finding]:
    """Yield one finding for each check of `system`."""
    yield from check_excel_settings(system)
    yield check_windowless_excel(system)
    file, engine = get_addin_path(system), read_engine_config(system)
    if not file.exists():
        yield Finding(f"The add-in is not installed: there is no {file}.", "Run `python install_addin.py`.")
    elif engine is None:
        yield Finding(f"{file} is damaged, or is not this product's add-in.", REINSTALL_HINT)
    else:
        yield Finding(f"The add-in is at {file}.")
        yield _check_download_mark(file)
        yield _check_duplicate_addins(system)
        yield _check_onedrive(engine)
        yield _check_com_cache(system, engine)
        file_findings = (_check_interpreter(engine), _check_dlls(engine))
        yield from file_findings
        if not any(finding.remedy for finding in file_findings):
            yield _check_live_call(engine)


def check_excel_settings(system: WindowsSystem) -> Iterator[Finding]:
    """Yield the findings on the edition and policies of `system`, which a call without Excel cannot test."""
    yield _check_excel_edition(system)
    yield from policies.check_defender_rules(system)
    yield from policies.check_macro_settings(system)


def check_windowless_excel(system: WindowsSystem) -> Finding:
    """Report Excel processes on `system` that have no window."""
    if hidden := [str(process) for process, has_window in system.excel_processes.items() if not has_window]:
        return Finding(
            f"Excel is running without a window (process {', '.join(hidden)}), and may hold an older add-in.",
            "Unless another program is using it, end EXCEL.EXE on Task Manager's Details tab.",
            is_certain=False,
        )
    return Finding("No Excel is left running without a window.")


def _check_excel_edition(system: WindowsSystem) -> Finding:
    if system.excel_path is None:
        return Finding(
            "Windows does not list Excel for this user.", "Install desktop Excel.", is_certain=False
        )
    if "windowsapps" in str(system.excel_path).lower():
        return Finding(
            "This Excel is from the Microsoft Store. It cannot reach Python: COM error -2147221164.",
            "Remove that Office, and install it with the installer from your Microsoft account or from IT.",
        )
    return Finding(f"Excel is at {system.excel_path}.")


def _check_download_mark(file: Path) -> Finding:
    # Windows keeps the mark in a second stream of the file.
    if Path(f"{file}:Zone.Identifier").exists():
        return Finding(
            "The add-in is marked as downloaded, so Excel may refuse its macros and show no ribbon.",
            f"{REINSTALL_HINT} That builds the file on this computer.",
        )
    return Finding("The add-in is not marked as downloaded.")


def _check_duplicate_addins(system: WindowsSystem) -> Finding:
    file = get_addin_path(system)
    options = system.read_registry(r"HKCU\Software\Microsoft\Office\16.0\Excel\Options")
    startup_directories = [file.parent]
    startup_directories += [system.excel_path.parent / "XLSTART"] if system.excel_path else []
    startup_directories += [Path(str(options["altstartup"]))] if options.get("altstartup") else []
    # ~$xlcostml.xlam is only Excel's lock.
    loaded = [str(addin) for directory in startup_directories for addin in directory.glob("[!~]*.xlam")]
    # OPEN, OPEN1 and so on list what is ticked in the Add-ins dialog.
    loaded += [str(value) for name, value in options.items() if name.rstrip("0123456789") == "open"]
    product_addins = (name for name in loaded if "xlcostml" in PureWindowsPath(name).name.lower())
    duplicates = [name for name in product_addins if str(file).lower() not in name.lower()]
    if duplicates:
        return Finding(
            f"Excel also loads another copy of the add-in: {', '.join(duplicates)}.",
            "Delete that file, and untick it under File > Options > Add-ins > Go if it is listed there.",
        )
    return Finding("Excel loads one copy of the add-in.")


def _check_onedrive(engine: EngineConfig) -> Finding:
    directory = engine.python.parent.resolve()
    if any(part.lower().startswith("onedrive") for part in directory.parts):
        return Finding(
            f"The add-in's Python is in OneDrive, which may lock or offload its files: {directory}.",
            _RELOCATE_HINT,
            is_certain=False,
        )
    return Finding("The add-in's Python is outside OneDrive.")


def _check_com_cache(system: WindowsSystem, engine: EngineConfig) -> Finding:
    environment_cache = engine.com_cache_directory
    cache, entries = (
        (environment_cache, "*x*x*x*")
        if environment_cache.is_dir()
        else (system.temp_directory / "gen_py", "*/*x*x*x*")
    )
    # Disk clean-up deletes an entry's files and leaves its directory.
    if any(entry.is_dir() and not (entry / "__init__.py").exists() for entry in cache.glob(entries)):
        return Finding("pywin32's cache is stale.", f"Close Excel, and delete what is in {cache}.")
    return Finding("pywin32's cache is valid.")


def _check_interpreter(engine: EngineConfig) -> Finding:
    if not engine.python.exists():
        return Finding(f"The add-in's Python is missing: {engine.python}.", REINSTALL_HINT)
    return Finding(f"The add-in starts {engine.python}.")


def _check_dlls(engine: EngineConfig) -> Finding:
    missing = engine.find_missing_dlls()
    if not missing:
        return Finding(
            f"The DLLs of xlwings {engine.xlwings_version} are there, for 32-bit and 64-bit Excel."
        )
    pattern = missing[0].name.replace(engine.xlwings_version, "*")
    if other := next(engine.dll_directory.glob(pattern), None):
        return Finding(
            f"The add-in names {missing[0].name}, but another version is there: {other}.", REINSTALL_HINT
        )
    return Finding(
        f"{missing[0]} is missing.",
        f"{REINSTALL_HINT} If it goes missing again, look in the antivirus quarantine.",
    )


def _check_live_call(engine: EngineConfig) -> Finding:
    try:
        return Finding(f"A live call through xlwings answered: {run_smoke_test(engine)}.")
    except InstallError as error:
        if "-2147221164" in str(error):
            return Finding(
                str(error),
                "Python started but COM could not reach it. Ask IT whether security software blocks local "
                "COM servers, and do not run Excel as administrator.",
            )
        return Finding(
            str(error),
            f"{REINSTALL_HINT} If policy forbids programs in that directory, name another with --folder.",
        )
