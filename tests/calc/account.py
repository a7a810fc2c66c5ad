"""A directory and a user account for LibreOffice, which does not install extensions for root."""

import os
import shlex
import shutil
import stat
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import xlcostml

NOBODY_ID = 65534
IGNORED_FILES = shutil.ignore_patterns("site-packages", "test", "include", "share", "config-*", "*.a")


class Account:
    """The current user or, under root, an unprivileged user with a Python that it can access."""

    def __init__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="xlcostml-calc-")).resolve()
        self.is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        self.home = self.make_directory("home")
        self.temporary_directory = self.make_directory("tmp")
        self.python = self._stage_python() if self.is_root else Path(sys.executable)
        self.take_ownership(self.directory)

    def make_directory(self, name):
        (self.directory / name).mkdir()
        return self.take_ownership(self.directory / name)

    def take_ownership(self, path):
        if self.is_root:
            os.chown(path, NOBODY_ID, NOBODY_ID)
        return path

    def start_process(self, command, environment=None, **settings):
        overrides = {
            "HOME": self.home,
            "TMPDIR": self.temporary_directory,
            "LC_ALL": "C.UTF-8",
            **(environment or {}),
        }
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
        user = {"user": NOBODY_ID, "group": NOBODY_ID, "extra_groups": []} if self.is_root else {}
        return subprocess.Popen(
            command, env=inherited | overrides, cwd=self.home, text=True, **user, **settings
        )

    def run_python(self, code):
        process = self.start_process(
            [self.python, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        )
        stdout, stderr = process.communicate(timeout=600)
        assert process.returncode == 0, stderr
        return stdout.strip()

    def remove_directory(self):
        shutil.rmtree(self.directory, ignore_errors=True)

    def _stage_python(self):
        """Copy Python out of directories that only root can read, and return its launcher."""
        base = self._make_accessible(Path(sys.base_prefix), "base", IGNORED_FILES)
        interpreter = base / Path(sys.executable).resolve().relative_to(Path(sys.base_prefix).resolve())
        # The copy includes the compiled kernels, and is writable so that the engine can cache more.
        package = shutil.copytree(Path(xlcostml.__file__).parent, self.directory / "source/xlcostml")
        for path in (package, *package.rglob("*")):
            self.take_ownership(path)
        # From sys.path, to include the directories that .pth files add.
        site_directories = [
            path
            for path in sys.path
            if path.endswith(("site-packages", "dist-packages")) and Path(path).is_dir()
        ]
        libraries = [
            self._make_accessible(Path(path), f"libraries{index}")
            for index, path in enumerate(site_directories)
        ]
        environment = self.directory / "environment"
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": environment}))
        packages.mkdir(parents=True)
        (packages / "staged.pth").write_text("\n".join(map(str, (package.parent, *libraries))))
        (environment / "pyvenv.cfg").write_text(
            f"home = {interpreter.parent}\ninclude-system-site-packages = false\n"
        )
        launcher, symlink = environment / "launcher", environment / "bin/python"
        symlink.parent.mkdir()
        symlink.symlink_to(interpreter)
        library_path = shlex.quote(str(base / "lib"))
        launcher.write_text(
            f'#!/bin/sh\nLD_LIBRARY_PATH={library_path} exec {shlex.quote(str(symlink))} "$@"\n'
        )
        launcher.chmod(0o755)
        return launcher

    def _make_accessible(self, directory, name, ignore=None):
        directory = directory.resolve()
        if all(path.stat().st_mode & stat.S_IXOTH for path in (directory, *directory.parents)):
            return directory
        return shutil.copytree(directory, self.directory / name, symlinks=True, ignore=ignore)
