"""Keeping a daemon's memory near what it is using.

By default glibc gives each thread a heap of its own and rarely hands one back. Every job runs on
new threads, so each large job would add its peak to the last one's.
"""

import ctypes
import gc
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -2, -3, -8
_KEPT_BYTES, _PIECE_BYTES = 80 << 20, 4 << 20  # what a job of some 20,000 rows needs
_LARGE_SECONDS = 2


def configure() -> None:
    """Call this before any thread starts, and `settle` when the daemon is ready."""
    gc.disable()  # or collections walk the libraries again and again while they are imported
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
        # A job's many short-lived arrays are reused from the heap, not mapped afresh each time.
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 8 << 20)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2 * _KEPT_BYTES)
        _GLIBC.mallopt(_M_TOP_PAD, _KEPT_BYTES)


def prepare() -> None:
    """Touch the heap that is kept, for fresh pages can cost a first job more than its work."""
    pieces = [b"\1" * _PIECE_BYTES for _ in range(_KEPT_BYTES // _PIECE_BYTES)]
    del pieces


def settle() -> None:
    """Collect from now on, but not among all of numba and SciPy in the middle of a job."""
    gc.freeze()
    gc.enable()


@contextmanager
def released_after() -> Iterator[None]:
    """After a block that ran long, give the memory that it freed back to the system."""
    start = time.monotonic()
    try:
        yield
    finally:
        if time.monotonic() - start > _LARGE_SECONDS:
            gc.collect()
            if _GLIBC:
                _GLIBC.malloc_trim(_KEPT_BYTES)
