"""Holding BLAS to one thread while ours run, and leaving its limits as they were."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from meanmap.primitives.process import SharedSetting


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Every thread that multiplies must enter this, since some libraries have a limit for each thread."""
    with _whole_process, _limited(per_thread=True):
        yield


@contextmanager
def _limited(*, per_thread: bool) -> Iterator[None]:
    libraries = _libraries(per_thread, "scipy.linalg" in sys.modules)
    before = [(library, count) for library in libraries if (count := library.num_threads) != 1]
    for library, _ in before:
        _set_limit(library, 1)
    try:
        yield
    finally:
        for library, count in before:
            _set_limit(library, count)


_whole_process = SharedSetting(lambda: _limited(per_thread=False))


def _set_limit(library: Any, count: int) -> None:
    library.set_num_threads(count)
    # Otherwise threadpoolctl ignores all other threads from now on, the user's and the one that restores.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread()


@cache
def _libraries(per_thread: bool, with_scipy: bool) -> list[Any]:
    """The libraries are looked for again once SciPy is loaded, as it brings its own."""
    from threadpoolctl import ThreadpoolController

    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in found if _limits_each_thread(library) == per_thread]


def _limits_each_thread(library: Any) -> bool:
    name = library.internal_api
    return bool(name == "mkl" or (name == "openblas" and library.threading_layer == "openmp"))
