"""Letting glibc reuse freed tiles in a process that was told to give memory back at once."""

import ctypes
import os
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_OPTION, _MAP_OPTION = -1, -3
_USUAL_MAP_BYTES = 2**17
_KEPT_BYTES = 2**25

_lock = threading.Lock()
_jobs = 0


@contextmanager
def reusing_memory() -> Iterator[None]:
    """Dask starts its workers with MALLOC_TRIM_THRESHOLD_, under which page faults triple a tile's cost.

    The setting belongs to the process, so the last job out restores it.
    """
    global _jobs
    trim, mapped = (os.environ.get(f"MALLOC_{name}_THRESHOLD_", "") for name in ("TRIM", "MMAP"))
    if not trim.isdecimal() or platform.libc_ver()[0] != "glibc":
        yield
        return
    with _lock:
        _jobs += 1
        _set_thresholds(4 * _KEPT_BYTES, _KEPT_BYTES)
    try:
        yield
    finally:
        with _lock:
            _jobs -= 1
            if not _jobs:
                _set_thresholds(int(trim), int(mapped) if mapped.isdecimal() else _USUAL_MAP_BYTES)


def _set_thresholds(trim: int, mapped: int) -> None:
    libc = ctypes.CDLL(None)
    libc.mallopt(_TRIM_OPTION, trim)
    libc.mallopt(_MAP_OPTION, mapped)
