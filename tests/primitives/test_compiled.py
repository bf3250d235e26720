import errno

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

from meanmap.primitives.compiled import _compiled


def double(values):
    values[0] *= 2


def compile_and_run():
    loop, values = _compiled(double), np.ones(1)
    loop(values)
    assert values[0] == 2
    return "loaded" if loop.stats.cache_hits else "compiled"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_an_empty_file_in_the_cache_is_replaced(cache, suffix):
    assert compile_and_run() == "compiled"
    (file,) = cache.rglob(f"*.{suffix}")
    file.write_bytes(b"")
    assert [compile_and_run(), compile_and_run()] == ["compiled", "loaded"]


def test_a_full_disk_only_means_compiling_again(cache, monkeypatch):
    def full(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", full)
    assert [compile_and_run(), compile_and_run()] == ["compiled", "compiled"]
