"""A throwaway Windows PC under Wine, whose user has a name that the Western code page cannot spell."""

import os
import shutil
import subprocess
from pathlib import Path, PureWindowsPath

from tests.installer.project import copy_project
from tests.wine.forwarder_dll import build_forwarder_dll

USER = "Иван 测试"
EXCEL_KEY = r"HKLM\Software\Microsoft\Windows\CurrentVersion\App Paths\excel.exe"
# Only a hang reaches this, however busy the machine.
TIMEOUT_SECONDS = 1800


class Windows:
    """`toolchain_directory` is the directory that .ci/setup-wine made."""

    def __init__(self, toolchain_directory, directory):
        self.prefix = directory / "prefix"
        self.drive = self.prefix / "drive_c"
        self.home = self.drive / "users" / USER
        self.addin = self.home / "AppData/Roaming/Microsoft/Excel/XLSTART/xlcostml.xlam"
        self.install_directory = self.home / "AppData/Local/xlcostml"
        self.source = self.home / "Downloads/xlcostml (1)"
        self.excel = self.drive / "Program Files/Microsoft Office/EXCEL.EXE"
        self.python = toolchain_directory / "python/python.exe"
        self.variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(directory),
            "USER": USER,
            "LC_ALL": "C.UTF-8",
            "WINEPREFIX": str(self.prefix),
            "WINEARCH": "win64",
            "WINEDEBUG": "-all",
            # numpy needs Microsoft's C runtime, which comes with this Python. Windows has no msvcp140.dll
            # of its own, so Wine's must not stand in for it.
            "WINEDLLOVERRIDES": "mscoree=;mshtml=;winemenubuilder.exe=;ucrtbase=n,b;msvcp140=n",
            "PYTHONIOENCODING": "utf-8",
            "PIP_NO_INDEX": "1",
            "PIP_FIND_LINKS": PureWindowsPath(self.to_windows_path(toolchain_directory / "wheels")).as_uri(),
        }

    def start_wine(self):
        self.prefix.mkdir(parents=True)
        # Wine's own processes outlive the command that starts them, so they must not hold a test's pipe.
        self._run_silently("wineserver", "--persistent")
        self._run_silently("wine", "wineboot", "--init")
        self._run_silently("wine", "winecfg", "-v", "win10")
        # With this driver, programs can open windows although there is no screen.
        self._run_silently(
            "wine", "reg", "add", r"HKCU\Software\Wine\Drivers", "/v", "Graphics", "/d", "null", "/f"
        )
        self._run_silently("wineserver", "--kill")
        self._run_silently("wineserver", "--wait")
        self._run_silently("wineserver", "--persistent")
        self._run_silently("wine", "wineboot")
        # Windows 10 has this DLL and Wine 8 does not. pydantic-core, which typer imports, needs it.
        (self.drive / "windows/system32/bcryptprimitives.dll").write_bytes(
            build_forwarder_dll("ProcessPrng", "advapi32.SystemFunction036")
        )
        copy_project(self.source)
        self.excel.parent.mkdir()
        self.run("reg", "add", EXCEL_KEY, "/ve", "/d", self.excel, "/f")

    def stop_wine(self):
        self._run_silently("wineserver", "--kill", check=False)
        self._run_silently("wineserver", "--wait")
        shutil.rmtree(self.prefix)

    @property
    def environments(self):
        return sorted(self.install_directory.glob("xlcostml-excel-*"))

    @property
    def environment(self):
        (only,) = self.environments
        return only

    def to_windows_path(self, path):
        """What Windows calls a file."""
        if path.is_relative_to(self.drive):
            return str(PureWindowsPath("C:/", path.relative_to(self.drive)))
        return str(PureWindowsPath("Z:", path))

    def to_local_path(self, name):
        drive, *parts = PureWindowsPath(name).parts
        return Path(self.drive if drive.upper() == "C:\\" else "/", *parts)

    def launch_process(self, *command, variables=None, **pipes):
        arguments = [self.to_windows_path(part) if isinstance(part, Path) else part for part in command]
        environment = self.variables | (variables or {})
        return subprocess.Popen(
            ["wine", *arguments], cwd=self.home, env=environment, encoding="utf-8", errors="replace", **pipes
        )

    def run(self, *command, code=0, variables=None):
        """What a command prints, once it has ended with `code`. That must fit in a pipe's buffer."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        with self.launch_process(*command, variables=variables, **pipes) as process:
            try:
                process.wait(TIMEOUT_SECONDS)
            finally:
                process.kill()
            # Wine's desktop may have inherited the pipe, and then its end never comes.
            os.set_blocking(process.stdout.fileno(), False)
            output = (process.stdout.buffer.read() or b"").decode(errors="replace").replace("\r\n", "\n")
        assert process.returncode == code, output
        return output

    def install_addin(self, *options, source=None, **expectations):
        return self.run(self.python, (source or self.source) / "install_addin.py", *options, **expectations)

    def _run_silently(self, *command, check=True):
        null_streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(command, env=self.variables, timeout=TIMEOUT_SECONDS, check=check, **null_streams)
