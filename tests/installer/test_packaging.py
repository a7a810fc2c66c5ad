"""The product as users get it: outside the checkout, with libraries from the package index."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import pytest

from tests.calc.account import Account
from tests.calc.office import get_skip_reason
from tests.installer.project import ROOT, copy_project
from xlcostml import __version__
from xlcostml.installer.warm_up import compile_kernels

pytestmark = pytest.mark.skipif(
    not os.environ.get("XLCOSTML_PACKAGING"),
    reason="XLCOSTML_PACKAGING is not set: these need the package index",
)


def run_command(*command, directory):
    process = subprocess.run(
        command, cwd=directory, capture_output=True, text=True, timeout=1800, check=False
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def build_wheel(project, python):
    run_command(python, "-m", "pip", "wheel", "--no-deps", "-w", "dist", ".", directory=project)
    return next(project.glob("dist/*.whl"))


def make_git_url(project, _):
    shutil.copy(ROOT / ".gitignore", project)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for command in (("init",), ("add", "."), (*author, "commit", "-m", "Copy")):
        run_command("git", *command, directory=project)
    return f"git+{project.as_uri()}"


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("environment")
    run_command(sys.executable, "-m", "venv", directory, directory=directory)
    yield directory
    shutil.rmtree(directory)


@pytest.mark.parametrize("make_source", [build_wheel, make_git_url])
def test_installed_by_pip_it_makes_a_template_compares_it_and_builds_both_add_ins(
    environment, tmp_path, make_source
):
    python, xlcostml = environment / "bin/python", environment / "bin/xlcostml"
    project = copy_project(tmp_path / "project")
    run_command(python, "-m", "pip", "uninstall", "-y", "xlcostml", directory=tmp_path)
    run_command(
        python, "-m", "pip", "install", "--no-compile", make_source(project, python), directory=tmp_path
    )
    shutil.rmtree(project)
    # numba knows a cached kernel by its source, so the checkout's serve here too.
    compile_kernels()
    for kernel in (ROOT / "xlcostml").rglob("*.nb[ic]"):
        copy = next(environment.glob("lib/*/site-packages")) / kernel.relative_to(ROOT)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(kernel, copy)

    run_command(xlcostml, "template", "nuclear_plants", directory=tmp_path)
    output = run_command(
        xlcostml, "compare", "nuclear_plants.xlsx", "--out", "report.xlsx", directory=tmp_path
    )
    assert "32 past programs" in output
    assert len(openpyxl.load_workbook(tmp_path / "report.xlsx").sheetnames) > 1
    for name, part in (("xlcostml.xlam", "xl/vbaProject.bin"), ("xlcostml.oxt", "META-INF/manifest.xml")):
        run_command(xlcostml, "addin", "--out", name, directory=tmp_path)
        with zipfile.ZipFile(tmp_path / name) as addin:
            assert addin.read(part)


@pytest.fixture
def user():
    if missing := get_skip_reason():
        pytest.skip(missing)
    account = Account()
    yield account
    account.remove_directory()


def test_install_addin_gives_an_unprivileged_user_a_calc_that_compiles_nothing(user):
    def run_as_user(*command, code=0):
        process = user.start_process(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        output, _ = process.communicate(timeout=1800)
        assert process.returncode == code, output
        return output

    source = copy_project(user.directory / "download")
    script = (user.python, source / "install_addin.py")
    directory = user.home / "Мои программы"
    assert "Installed" in run_as_user(*script, "--folder", directory)
    (environment,) = directory.iterdir()
    # The staged Python's launcher passes on what a copied interpreter needs in order to start.
    start = (user.python, "-c", "import os, sys; os.execv(sys.argv[1], sys.argv[1:])")
    assert f"answered by version {__version__}" in run_as_user(*start, environment / "bin/xlcostml", "doctor")

    workload = shutil.copy(Path(__file__).with_name("workload.py"), user.directory)
    shutil.copy(ROOT / "benchmarks/simulated.py", user.make_directory("benchmarks"))
    assert run_as_user(*start, environment / "bin/python", "-E", workload) == ""

    assert "Removed the add-in" in run_as_user(*start, environment / "bin/xlcostml", "uninstall")
    assert not list(directory.iterdir())
    assert "not installed" in run_as_user(*script, "--doctor", code=1)
