"""A real LibreOffice with the built extension in a profile of its own, driven over a named pipe."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from xlcostml.installer.libreoffice import LibreOffice, find_libreoffice

# Only a failing test waits this long, so it allows for a machine under heavy load.
TIMEOUT_SECONDS = 300


@cache
def find_uno_python():
    office = find_libreoffice()
    for python in (office.program_directory / "python", Path("/usr/bin/python3")) if office else ():
        if (
            python.exists()
            and not subprocess.run([python, "-c", "import uno"], capture_output=True).returncode
        ):
            return python
    return None


def get_skip_reason():
    if not Path("/proc/self").exists():
        return "the Calc tests need Linux"
    office = find_libreoffice()
    if office is None or not (office.program_directory / "scalc").exists():
        return "LibreOffice Calc is not installed (libreoffice-calc)"
    return None if find_uno_python() else "no Python here can import uno (python3-uno)"


def wait_until(get_value, predicate=bool, timeout_seconds=TIMEOUT_SECONDS):
    """Poll `get_value` and return its first value that satisfies `predicate`, or raise TimeoutError."""
    deadline = time.monotonic() + timeout_seconds
    while not predicate(value := get_value()):
        if time.monotonic() >= deadline:
            raise TimeoutError(f"Condition not met in {timeout_seconds} seconds. Last value: {value!r}")
        time.sleep(0.02)
    return value


def run_as_user(account, profile, expression):
    """Evaluate `expression` as the user of `account`, with `libreoffice`, `office` and `python` defined."""
    return account.run_python(
        "from pathlib import Path\n"
        "from xlcostml.installer import libreoffice\n"
        "program = libreoffice.find_libreoffice().program_directory\n"
        f"office = libreoffice.LibreOffice(program, Path({str(profile)!r}))\n"
        f"python = Path({str(account.python)!r})\n"
        "try:\n"
        f"    print({expression})\n"
        "except libreoffice.CalcSetupError as error:\n"
        "    print(error)\n"
    )


class Calc:
    """A running LibreOffice. Undefined attributes are remote calls of `remote.Remote` methods."""

    def __init__(self, account, display=None):
        name = f"xlcostml-{secrets.token_hex(6)}"
        self._account = account
        self.profile = account.directory / name
        output = run_as_user(account, self.profile, "libreoffice.install_extension(office, python)")
        assert output == "None", output
        self.log = account.directory / f"{name}.log"
        options = ["--norestore", "--nologo", f"--accept=pipe,name={name};urp;"]
        office = LibreOffice(find_libreoffice().program_directory, self.profile)
        with self.log.open("w") as log:
            self._office = account.start_process(
                office.build_command("soffice", *options, *([] if display else ["--headless"])),
                {"DISPLAY": display} if display else None,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        script = shutil.copy(Path(__file__).with_name("remote.py"), account.directory)
        self._remote = account.start_process(
            [find_uno_python(), script, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def __getattr__(self, method):
        return partial(self._call_remote, method)

    def _call_remote(self, method, *arguments):
        print(json.dumps([method, *arguments], default=str), file=self._remote.stdin, flush=True)
        reply = json.loads(self._remote.stdout.readline() or '{"error": "Calc did not respond."}')
        assert "error" not in reply, f"{reply['error']}\n{self.log.read_text()}"
        return reply["value"]

    def open_document(self, path=None, read_only=False):
        self._call_remote("open_document", path and self._account.take_ownership(path), read_only)

    def find_engine_pid(self):
        """Return the process id of the engine that this LibreOffice started, or None."""
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                is_in_session = os.getsid(int(process.name)) == self._office.pid
                if is_in_session and b"calc.worker" in (process / "cmdline").read_bytes():
                    return int(process.name)
        return None

    def stop_office(self):
        with suppress(OSError, subprocess.TimeoutExpired):
            self._remote.communicate(timeout=30)
            self._office.wait(30)
        self._remote.kill()
        with suppress(ProcessLookupError):
            os.killpg(self._office.pid, signal.SIGKILL)
        self._office.wait()
