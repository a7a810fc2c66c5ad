"""Parallel compilation of the kernels for the first comparison. numba uses only one core per process."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from xlcostml.jit import has_uncached_kernels


class KernelModule(NamedTuple):
    """A module of kernels, the functions whose examples compile them, and the relative compilation time."""

    name: str
    function_names: tuple[str, ...]
    duration: int


# Longest first.
KERNEL_MODULES = (
    KernelModule("xlcostml.models.trees.kernel", ("CML_TREE", "CML_FOREST", "CML_BOOST"), 5),
    KernelModule("xlcostml.models.svr.solver", ("CML_SVR",), 3),
    KernelModule("xlcostml.models.neural.kernel", ("CML_NEURAL",), 3),
    KernelModule("xlcostml.models.parametric.solvers.lasso_kernel", ("CML_LASSO",), 2),
)


@contextmanager
def start_compilation(is_enabled: bool) -> Iterator[Callable[[], None]]:
    """If `is_enabled`, start compiling the uncached kernels in child processes, which the exit terminates.

    Yield a function that compiles this process's partition and then waits for the children. If a child
    fails, its kernels are compiled on first use.
    """
    modules = [module for module in KERNEL_MODULES if is_enabled and has_uncached_kernels(module.name)]
    if not modules:
        yield lambda: None
        return
    own_names, *child_partitions = partition_functions(modules, os.cpu_count() or 1)
    with ExitStack() as stack:
        children = []
        for function_names in child_partitions:
            # -P keeps the working directory off the import path.
            command = [sys.executable, "-P", "-m", "xlcostml.installer.warm_up", *function_names]
            child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            children.append(stack.enter_context(child))
            stack.callback(child.terminate)
        yield partial(_finish_compilation, own_names, children)


def partition_functions(modules: Sequence[KernelModule], process_count: int) -> list[list[str]]:
    """Divide the function names of `modules` among at most `process_count` processes, by duration."""
    partitions: list[list[KernelModule]] = [[] for _ in modules[:process_count]]
    for module in modules:
        min(partitions, key=lambda partition: sum(member.duration for member in partition)).append(module)
    return [[name for module in partition for name in module.function_names] for partition in partitions]


def _finish_compilation(function_names: Sequence[str], children: Sequence[subprocess.Popen[bytes]]) -> None:
    from rich.console import Console
    from rich.progress import track

    from xlcostml.installer.warm_up import evaluate_examples

    steps: list[Callable[[], object]] = [
        *(partial(evaluate_examples, [name]) for name in function_names),
        *(child.wait for child in children),
    ]
    title = "Compiling the methods (first run only)"
    if not sys.stderr.isatty():
        print(f"{title}...", file=sys.stderr)
    for step in track(
        steps, title, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ):
        step()
