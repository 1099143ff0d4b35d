"""Compiling kernels when their module is imported, so that no job waits for it.

A module marks its kernels with `compiled`, and ends by calling `compile_kernels`. Daemons that
start together share the work through numba's cache.
"""

import fcntl
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_marked: list[tuple[Any, tuple[str, ...]]] = []


def compiled(*signatures: str) -> Callable[[Function], Function]:
    """Mark a kernel that Python calls. One that only kernels call is a plain `numba.njit`."""

    def mark(function: Function) -> Function:
        try:
            kernel = numba.njit(nogil=True, cache=True)(function)
        except RuntimeError:  # no folder for the cache can be written
            kernel = numba.njit(nogil=True)(function)
        _marked.append((kernel, signatures))
        return cast(Function, kernel)

    return mark


def compile_kernels(module: str) -> None:
    """First those that no other process is at work on, and then the rest, mostly from the cache."""
    kernels = [marked for marked in _marked if marked[0].py_func.__module__ == module]
    for kernel, signatures in kernels:
        if folder := kernel.stats.cache_path:
            with suppress(OSError), Path(folder, f"{kernel.__name__}.lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                for signature in signatures:
                    kernel.compile(signature)
    for kernel, signatures in kernels:
        for signature in signatures:
            kernel.compile(signature)
        kernel.disable_compile()  # an argument of another type is an error
