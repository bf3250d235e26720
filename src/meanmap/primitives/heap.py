"""Letting glibc reuse freed tiles in a process that was told to give memory back at once."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager

from meanmap.primitives.process import SharedSetting

_TRIM_OPTION, _MAP_OPTION = -1, -3
_USUAL_MAP_BYTES = 2**17
_KEPT_BYTES = 2**25


@contextmanager
def _high_thresholds() -> Iterator[None]:
    trim, mapped = (os.environ.get(f"MALLOC_{name}_THRESHOLD_", "") for name in ("TRIM", "MMAP"))
    if not trim.isdecimal() or platform.libc_ver()[0] != "glibc":
        yield
        return
    _set_thresholds(4 * _KEPT_BYTES, _KEPT_BYTES)
    try:
        yield
    finally:
        _set_thresholds(int(trim), int(mapped) if mapped.isdecimal() else _USUAL_MAP_BYTES)


def _set_thresholds(trim: int, mapped: int) -> None:
    libc = ctypes.CDLL(None)
    libc.mallopt(_TRIM_OPTION, trim)
    libc.mallopt(_MAP_OPTION, mapped)


reusing_memory = SharedSetting(_high_thresholds)
"""Dask starts its workers with MALLOC_TRIM_THRESHOLD_, under which page faults triple a tile's cost."""
