"""The library inside other programs: threads, worker processes, forks, and nowhere to write."""

import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from joblib import Parallel, delayed

import meanmap as mm


def both_tests(seed):
    x, y = np.random.default_rng(seed).normal(size=(2, 2500, 3))
    return [test(x, y, n_resamples=199, rng=seed).pvalue for test in (mm.mmd_test, mm.hsic_test)]


@pytest.fixture(scope="module")
def expected():
    return [both_tests(seed) for seed in range(3)]


def test_threads_agree(expected):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(both_tests, range(3))) == expected


def test_an_old_pytorch_that_is_merely_imported(monkeypatch):
    old = SimpleNamespace(Tensor=type("Tensor", (), {}), is_autocast_enabled=lambda: False, amp=object())
    monkeypatch.setitem(sys.modules, "torch", old)
    assert mm.mmd2([0, 2], [3, 5, 7], kernel=mm.kernels.Linear(), estimator="biased") == pytest.approx(16)


def test_joblib_workers_return_whole_results():
    x, y = np.random.default_rng(0).normal(size=(2, 2500, 3))
    # joblib hands large arrays over as read-only memory maps.
    results = Parallel(2, max_nbytes=1000)(delayed(test)(x, y, rng=0) for test in (mm.mmd_test, mm.hsic_test))
    assert [each.to_dict() for each in results] == [
        test(x, y, rng=0).to_dict() for test in (mm.mmd_test, mm.hsic_test)
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_after_threaded_work(expected):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(both_tests, (0,)).get(120) == expected[0]


def test_an_install_with_nowhere_to_write(tmp_path, expected):
    package = shutil.copytree(
        Path(mm.__file__).parent, tmp_path / "meanmap", ignore=shutil.ignore_patterns("__pycache__")
    )
    # A file in the way of a folder stops even root, whom permissions do not.
    for blocked in (package / "primitives" / "__pycache__", home := tmp_path / "home"):
        blocked.write_text("")
    script = (
        "import sys, numpy as np, meanmap as mm; x, y = np.random.default_rng(0).normal(size=(2, 2500, 3));"
        " print(mm.mmd_test(x, y, n_resamples=199, rng=0).pvalue, 'numba' in sys.modules, mm.__file__)"
    )
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}
    printed = subprocess.check_output(
        [sys.executable, "-B", "-c", script], cwd=tmp_path, env=kept | {"HOME": str(home)}, text=True
    )
    assert printed.strip() == f"{expected[0][0]} True {package / '__init__.py'}"
