"""The project as a user downloads it."""

import shutil
from pathlib import Path

ROOT = Path(__file__).parents[2]


def copy_project(directory):
    shutil.copytree(ROOT / "xlcostml", directory / "xlcostml", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("install_addin.py", "requirements-pinned.txt", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copyfile(ROOT / name, directory / name)
    return directory
