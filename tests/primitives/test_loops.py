"""Each loop, compiled and not, against its meaning in NumPy."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest

from meanmap.primitives import compiled, loops
from meanmap.primitives.loops import cell_sums, compiled_loops, decay, differences, root, sweep

precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture(params=[False, True], ids=["numpy", "compiled"])
def either(request):
    with compiled_loops(request.param):
        yield


@precisions
@pytest.mark.usefixtures("either")
def test_decay_is_the_exponential(dtype):
    values = np.r_[0, np.geomspace(1e-12, 60, 5000)].astype(dtype)
    error = decay(values.copy(), 0.5) / np.exp(-0.5 * values.astype(np.longdouble)) - 1
    assert (abs(error) <= np.finfo(dtype).eps * (3 + values)).all()


@precisions
@pytest.mark.usefixtures("either")
def test_decay_stays_between_a_normal_number_and_one(dtype):
    result = decay(np.array([-1e-6, 0, 1e4, 1e30], dtype))
    assert (result[:2] == 1).all()
    assert (result[2:] ** 2 >= np.finfo(dtype).tiny).all()
    assert (result[2:] < 1e-17).all()


def test_root_forgives_rounding():
    assert root(np.array([-1e-17, 0, 4])).tolist() == [0, 0, 2]


@precisions
@pytest.mark.usefixtures("either")
@pytest.mark.parametrize("width", [0, 1, 4, 7, 13])
def test_differences(dtype, width):
    a, b = np.split(np.random.default_rng(0).normal(size=(50, width)).astype(dtype), [19])
    gaps, tolerance = a[:, None].astype(float) - b, 10 * np.finfo(dtype).eps
    np.testing.assert_allclose(differences(a, b), (gaps**2).sum(2), rtol=tolerance)
    np.testing.assert_allclose(differences(a, b, absolute=True), abs(gaps).sum(2), rtol=tolerance)


@precisions
@pytest.mark.parametrize("seed", range(12))
def test_sums_over_runs_are_the_same_to_the_bit_with_and_without_numba(dtype, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 50, 300], size=2) if seed > 2 else (300, 300)
    tile = (rng.random(shape) ** 8).astype(dtype)
    cuts = [np.arange(7, side, 7) if seed % 3 == 1 else rng.integers(side + 1, size=seed) for side in shape]
    down, across = (np.sort(np.r_[0, cut, side]) for cut, side in zip(cuts, shape, strict=True))
    left, right = (rng.exponential(size=side) if seed % 2 else np.ones(side) for side in shape)
    weights = (left, right) if seed % 2 else ()
    fast = cell_sums(tile.copy(), down, across, 5, *weights)
    with monkeypatch.context() as patch:
        patch.delitem(sys.modules, compiled.__name__)
        patch.setattr(loops, "_seconds_lost", 0.0)
        patch.delattr(compiled, "cell_sums")
        np.testing.assert_array_equal(cell_sums(tile.copy(), down, across, 5, *weights), fast)
    for power, result in enumerate(fast):
        raised = np.outer(left, right) * tile.astype(float) ** 2**power
        expected = [[raised[a:b, c:d].sum() for c, d in pairwise(across)] for a, b in pairwise(down)]
        np.testing.assert_allclose(result, expected, rtol=50 * np.finfo(dtype).eps, atol=1e-30)


def test_small_jobs_load_numba_only_when_it_has_become_worth_it():
    script = """
import sys, numpy as np, meanmap as mm
from meanmap.primitives import loops
x, y = np.random.default_rng(0).normal(size=(2, 300, 3))
first = mm.mmd2(x, y)
assert "numba" not in sys.modules and "torch" not in sys.modules
loops._seconds_lost = 1.0
assert mm.mmd2(x, y) == first and "numba" in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("polynomial", "rate"), [((1.0,), 2.0), ((0.0, -1.0), 0.0), ((1, 2, 3, 4, 5), 3.0)])
def test_sweep_sums_the_earlier_rows(polynomial, rate):
    rng = np.random.default_rng(1)
    gaps, weights, targets = rng.random(60).round(1), rng.normal(size=(60, 3)), rng.integers(5, size=60)
    r = abs(gaps.cumsum()[:, None] - gaps.cumsum())
    earlier = np.tril(np.polyval(polynomial[::-1], r) * np.exp(-rate * r), -1) @ weights
    state, out = np.zeros((len(polynomial), 3)), np.zeros((5, 3))
    for cut in (slice(25), slice(25, 60)):
        sweep(gaps[cut], -np.expm1(-rate * gaps[cut]), polynomial, weights[cut], state, targets[cut], out)
    np.testing.assert_allclose(out, (np.arange(5)[:, None] == targets) @ earlier, rtol=1e-11)
