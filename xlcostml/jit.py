"""Compiles numeric kernels with numba. Kernels import numba only through this module."""

import ctypes
import sys
from collections import defaultdict
from collections.abc import Callable
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

# numba's Windows wheel needs this DLL, which it does not bundle and which Windows itself lacks.
if sys.platform == "win32":
    _sklearn_directory = Path(str(metadata.distribution("scikit-learn").locate_file("sklearn")))
    for _runtime_path in _sklearn_directory.glob(".libs/msvcp140.dll"):
        ctypes.WinDLL(str(_runtime_path))

from numba import njit

KernelDecorator = Callable[[Callable[..., Any]], Any]


# Kernels create no arrays, so they need no reference counting, which is slow to compile and to run.
# `_nrt` and the cache index are private, so pyproject.toml caps numba's version.
COMMON_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True, "error_model": "numpy"}

_CACHEABLE_KERNELS: defaultdict[str, list[Any]] = defaultdict(list)


def compile_kernel(**options: Any) -> KernelDecorator:
    """Return a decorator like `njit(**options)` that releases the GIL and caches on disk where it can."""

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            kernel = njit(cache=True, nogil=True, **COMMON_OPTIONS, **options)(function)
        except RuntimeError:
            # Neither the package nor the home directory is writable. The cache holds pickles, so a shared
            # temporary directory is no safe substitute: each process compiles the kernel.
            return njit(nogil=True, **COMMON_OPTIONS, **options)(function)
        _CACHEABLE_KERNELS[function.__module__].append(kernel)
        return kernel

    return decorate


def compile_subroutine(**options: Any) -> KernelDecorator:
    """Return a decorator like `njit(**options)` for a function that only kernels call."""
    decorator: KernelDecorator = njit(no_cpython_wrapper=True, **COMMON_OPTIONS | options)
    return decorator


def has_uncached_kernels(module_name: str) -> bool:
    """Return whether compiling the kernels of `module_name` would add one to the disk cache."""
    import_module(module_name)
    return not all(kernel._cache._cache_file._load_index() for kernel in _CACHEABLE_KERNELS[module_name])
