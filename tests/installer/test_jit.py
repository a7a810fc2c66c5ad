"""Kernel caching and parallel compilation."""

import os
import re
import subprocess
import sys

import pytest

from tests.installer.project import ROOT
from xlcostml.cli import compilation
from xlcostml.jit import has_uncached_kernels

KERNEL_SOURCE = """
from xlcostml.jit import compile_kernel

@compile_kernel()
def increment(value):
    return value + 1

print(increment(1))
"""


def run_kernel(directory):
    (directory / "kernel.py").write_text(KERNEL_SOURCE)
    environment = {"PATH": os.environ["PATH"], "HOME": str(directory / "home"), "PYTHONPATH": str(ROOT)}
    command = [sys.executable, directory / "kernel.py"]
    return subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_a_kernel_runs_when_neither_its_directory_nor_the_home_directory_is_writable(tmp_path):
    # Files with the directories' names block root too, which ignores permissions.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "home").touch()
    assert run_kernel(tmp_path) == "2\n"


def test_a_kernel_is_cached_where_it_can_be(tmp_path):
    assert run_kernel(tmp_path) == "2\n"
    assert list(tmp_path.glob("__pycache__/kernel.increment-*.nbi"))


def test_only_the_jit_module_imports_numba():
    importing_modules = [
        path.name
        for path in (ROOT / "xlcostml").rglob("*.py")
        if re.search(r"(?m)^\s*(from|import) numba\b", path.read_text("utf-8"))
    ]
    assert importing_modules == ["jit.py"]


def test_a_module_has_uncached_kernels_until_it_is_compiled_and_after_it_changes(tmp_path):
    def check_in_new_process():
        code = "from xlcostml.jit import has_uncached_kernels; print(has_uncached_kernels('kernel'))"
        environment = os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}
        environment.pop("NUMBA_CACHE_DIR", None)
        output = subprocess.check_output([sys.executable, "-B", "-c", code], env=environment, text=True)
        return output.split()[-1] == "True"

    definition = KERNEL_SOURCE.replace("print(increment(1))", "")
    (tmp_path / "kernel.py").write_text(definition)
    assert check_in_new_process()
    (tmp_path / "kernel.py").write_text(KERNEL_SOURCE)
    assert not check_in_new_process()
    (tmp_path / "kernel.py").write_text(definition.replace("+ 1", "+ 20"))
    assert check_in_new_process()


@pytest.mark.parametrize("process_count", [1, 2, 3, 16])
def test_each_function_is_compiled_by_exactly_one_process(process_count):
    partitions = compilation.partition_functions(compilation.KERNEL_MODULES, process_count)
    assert len(partitions) == min(process_count, len(compilation.KERNEL_MODULES))
    assert all(partitions)
    expected = [name for module in compilation.KERNEL_MODULES for name in module.function_names]
    assert sorted(name for partition in partitions for name in partition) == sorted(expected)


def test_the_listed_functions_compile_every_kernel_of_their_module(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(compilation, "has_uncached_kernels", lambda _: True)
        patch.setattr(os, "cpu_count", lambda: 2)
        with compilation.start_compilation(is_enabled=True) as finish_compilation:
            finish_compilation()
    assert "Compiling" in capsys.readouterr().err
    assert not any(has_uncached_kernels(module.name) for module in compilation.KERNEL_MODULES)
    with compilation.start_compilation(is_enabled=True) as finish_compilation:
        finish_compilation()
    assert capsys.readouterr().err == ""
