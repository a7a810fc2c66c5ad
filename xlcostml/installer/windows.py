"""Read-only queries of the Windows registry and process list."""

import ctypes
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

_APP_PATH = r"Software\Microsoft\Windows\CurrentVersion\App Paths\excel.exe"
_QUERY_LIMITED_INFORMATION = 0x1000
_MAX_PATH_LENGTH = 32_768


@dataclass(frozen=True)
class WindowsSystem:
    """The system state that the installer and the diagnostics read."""

    app_data_directory: Path
    temp_directory: Path
    # The values of a registry key such as HKCU\Software, by name in lower case.
    read_registry: Callable[[str], Mapping[str, object]]
    # This user's Excel processes by id, and whether each shows a window.
    excel_processes: Mapping[int, bool]

    @property
    def excel_path(self) -> Path | None:
        paths = (self.read_registry(rf"{hive}\{_APP_PATH}").get("") for hive in ("HKCU", "HKLM"))
        return next((Path(str(path).strip('"')) for path in paths if path), None)


def inspect_system() -> WindowsSystem:
    return WindowsSystem(
        Path(os.environ["APPDATA"]),
        Path(os.environ.get("TEMP", "")),
        _read_registry_key,
        _find_excel_processes(),
    )


def _read_registry_key(key: str) -> dict[str, object]:
    values: dict[str, object] = {}
    if sys.platform == "win32":
        import winreg

        hive, _, path = key.partition("\\")
        root = {"HKCU": winreg.HKEY_CURRENT_USER, "HKLM": winreg.HKEY_LOCAL_MACHINE}[hive]
        # 32-bit Office has a view of its own.
        for view in (winreg.KEY_WOW64_32KEY, winreg.KEY_WOW64_64KEY):
            with suppress(OSError), winreg.OpenKey(root, path, access=winreg.KEY_READ | view) as key_handle:
                for index in range(winreg.QueryInfoKey(key_handle)[1]):
                    name, value, _ = winreg.EnumValue(key_handle, index)
                    values[name.lower()] = value
    return values


def _find_excel_processes() -> dict[int, bool]:
    processes: dict[int, bool] = {}
    if sys.platform == "win32":
        from ctypes import wintypes

        kernel = ctypes.WinDLL("kernel32")
        kernel.OpenProcess.restype = wintypes.HANDLE
        ids, size = (wintypes.DWORD * 65_536)(), wintypes.DWORD()
        kernel.K32EnumProcesses(ids, ctypes.sizeof(ids), ctypes.byref(size))
        visible = _find_visible_processes()
        for process_id in ids[: size.value // ctypes.sizeof(wintypes.DWORD)]:
            # Another user's process does not open, and does not hold our files either.
            if handle := kernel.OpenProcess(_QUERY_LIMITED_INFORMATION, False, process_id):
                name, length = (
                    ctypes.create_unicode_buffer(_MAX_PATH_LENGTH),
                    wintypes.DWORD(_MAX_PATH_LENGTH),
                )
                kernel.QueryFullProcessImageNameW(wintypes.HANDLE(handle), 0, name, ctypes.byref(length))
                kernel.CloseHandle(wintypes.HANDLE(handle))
                if PureWindowsPath(name.value).name.lower() == "excel.exe":
                    processes[process_id] = process_id in visible
    return processes


def _find_visible_processes() -> set[int]:
    owners: set[int] = set()
    if sys.platform == "win32":
        from ctypes import wintypes

        user = ctypes.WinDLL("user32")

        def record_owner(window: int, _: int) -> bool:
            if user.IsWindowVisible(wintypes.HWND(window)):
                owner = wintypes.DWORD()
                user.GetWindowThreadProcessId(wintypes.HWND(window), ctypes.byref(owner))
                owners.add(owner.value)
            return True

        user.EnumWindows(ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.HWND, wintypes.LPARAM)(record_owner), 0)
    return owners
