"""The tiled passes and their exact shortcuts, against stored matrices."""

import numpy as np
import pytest

from meanmap.data.convert import as_sample
from meanmap.engine import blocks, joint, lowrank, sums, sweeps, tiles
from meanmap.engine.blocks import block_sums, block_work
from meanmap.engine.joint import joint_sums, joint_work
from meanmap.engine.sums import apply_gram, bin_sums, pass_work, tiled_work
from meanmap.engine.threads import using_workers
from meanmap.inference.formulas import biased_unless_constant, hsic_and_selves
from meanmap.kernels import Automatic, Delta, Energy, Gaussian, InverseMultiquadric, Laplace, Linear, Matern
from meanmap.kernels.base import Use
from tests.inference import dense_formulas as dense

N = 301
FACTORS = [
    "gaussian line",
    "outliers",
    "multiquadric line",
    "linear",
    "delta",
    "few rows",
    "few rows, energy",
    "words",
]
SEMISEPARABLE = ["laplace line", "manhattan line", "matern 3/2", "matern 5/2", "energy line", "many levels"]


def points_for(name, seed=0, n=N, use=Use(contrast=True)):  # noqa: B008
    rng = np.random.default_rng(seed)
    line = rng.normal(size=n)
    tied = np.where(rng.random(n) < 0.1, 0.5, line)
    kernel, data = {
        "cloud": (Gaussian(2.0), rng.normal(size=(n, 5))),
        "wide": (Laplace(5.0), rng.normal(size=(n, 40))),
        "gaussian line": (Gaussian(1.2), line),
        "outliers": (Gaussian(1.2), np.r_[line[4:], -1e4, 999999999, 999999999, 999999999.5]),
        "multiquadric line": (InverseMultiquadric(2.0), line),
        "linear": (Linear(), 5 + rng.normal(size=(n, 3))),
        "delta": (Delta(), rng.integers(5, size=n)),
        "few rows": (Gaussian(1.0), rng.integers(3, size=(n, 2))),
        "few rows, energy": (Energy(), rng.integers(3, size=(n, 2))),
        "words": (Automatic(), rng.integers(30, size=n).astype(str)),
        "laplace line": (Laplace(0.7), tied),
        "manhattan line": (Laplace(1e-3, metric="manhattan"), tied),
        "matern 3/2": (Matern(0.7), tied),
        "matern 5/2": (Matern(0.7, nu=2.5), np.append(tied[1:], 1e40)),
        "energy line": (Energy(), tied),
        "many levels": (Delta(), np.append(np.arange(n - 30), np.arange(30) % 7)),
    }[name]
    sample = as_sample(data)
    return kernel.adapt(sample).points(sample, use)


@pytest.fixture
def shortcuts_only(monkeypatch):
    """Take any shortcut that exists, in several chunks, and fail if there is none."""
    for module, work in [(sums, "tiled_work"), (blocks, "_tiled_work"), (joint, "tiled_joint_work")]:
        monkeypatch.setattr(module, work, lambda *arguments: 1e17)
    for module, name in [
        (sums, "_tiled_bins"),
        (sums, "_tiled_apply"),
        (blocks, "_tiled"),
        (joint, "_tiled"),
    ]:
        monkeypatch.setattr(module, name, lambda *arguments: pytest.fail("no shortcut was taken"))
    for module in (lowrank, sweeps):
        monkeypatch.setattr(module, "chunks", lambda count, width, start=0: tiles.stripes(count, 70, start))
    monkeypatch.setattr(lowrank, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(sums, "SHORTCUT_WORK", 0)
    for work in ("factor_work", "sweep_work"):
        monkeypatch.setattr(sums, work, lambda *arguments: 0)


def assert_close(value, expected, tolerance=1e-12):
    np.testing.assert_allclose(
        value, expected, rtol=0, atol=tolerance * np.abs(expected).max(initial=0) + 1e-100
    )


def check_bin_sums(points, powers, tolerance=1e-12):
    n, gram = len(points), points.gram(points).astype(float)
    edges = np.sort(np.r_[0, 0, n, n, 40, 40, np.random.default_rng(0).integers(n, size=20)])
    members = (edges[:-1, None] <= np.arange(n)) & (np.arange(n) < edges[1:, None])
    weights = np.random.default_rng(1).exponential(size=n).round(1)
    result, weighted = bin_sums(points, edges, powers), bin_sums(points, edges, powers, weights)
    for power in range(powers):
        own = gram.diagonal() ** 2**power
        assert_close(result.between[power], members @ (gram**2**power - np.diag(own)) @ members.T, tolerance)
        assert_close(result.diagonal[power], members @ own, tolerance)
        hollow = np.outer(weights, weights) * (gram**2**power - np.diag(own))
        assert_close(weighted.between[power], members @ hollow @ members.T, tolerance)
        assert_close(weighted.diagonal[power], members @ (own * weights**2), tolerance)


def check_block_sums(k, l, g, powers, tolerance=1e-11):
    n = len(k)
    order = np.random.default_rng(1).permutation(n)
    inside = order[: g * (n // max(g, 1) - 1)].reshape(g, -1) if g else np.empty((0, 0), int)
    rest, result = order[inside.size :], block_sums(k, l, inside, powers)
    for power in range(powers):
        whole = [points.gram(points).astype(float) ** 2**power for points in (k, l)]
        K, L = (
            gram - (gram[0, 0] - own[0]) for gram, own in zip(whole, result.diagonal[:, power], strict=True)
        )
        moving = [gram[inside[:, None, :, None], inside[:, None, :]] for gram in (K, L)]
        expected = np.einsum("abst,cdst->abcd", *moving).reshape(g * g, g * g)
        assert_close(result.moving[power], expected, tolerance)
        expected = np.einsum("asf,csf->ac", K[inside][..., rest], L[inside][..., rest])
        assert_close(result.mixed[power], expected, tolerance)
        assert_close(result.fixed[power], (K * L)[np.ix_(rest, rest)].sum(), 100 * tolerance)
        assert_close(result.rows[:, power], [K.sum(1), L.sum(1)], tolerance)
        assert_close(result.diagonal[:, power], [K.diagonal(), L.diagonal()], tolerance)
        assert_close(result.squares[:, power], [(K * K).sum(), (L * L).sum()], tolerance)
        estimates = [hsic_and_selves(result.whole(power), unbiased=each) for each in (False, True)]
        found = [value for value, _ in estimates] + [value / np.prod(own) ** 0.5 for value, own in estimates]
        expected = [dense.hsic(*whole, e, normalize) for normalize in (0, 1) for e in ("biased", "unbiased")]
        assert_close(found, expected, 100 * tolerance)


def check_apply_gram(points):
    gram, rng = points.gram(points), np.random.default_rng(2)
    for weights in (rng.normal(size=N), rng.normal(size=(N, 3)), rng.integers(3, size=N)):
        assert_close(apply_gram(points, points, weights), gram @ weights)
        assert_close(apply_gram(points[:90], points[70:], weights[70:]), gram[:90, 70:] @ weights[70:])


@pytest.mark.parametrize("side", [37, 512])
@pytest.mark.parametrize("name", ["cloud", "wide"])
def test_tiled_passes(name, side, monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", side)
    points = points_for(name)
    check_bin_sums(points, 3)
    check_apply_gram(points)
    for g, powers in [(0, 1), (0, 2), (1, 1), (4, 2)]:
        check_block_sums(points, points_for("cloud", seed=1), g, powers)


@pytest.mark.parametrize("side", [37, 512])
def test_the_fused_gaussian_pass(side, monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", side)
    monkeypatch.setattr(sums, "COMPILED_WORK", 0)
    monkeypatch.delattr(sums, "cell_sums")
    check_bin_sums(points_for("cloud"), 3)
    check_bin_sums(points_for("cloud", 0, 700, Use(True, True, 2)), 3, 1e-5)


def test_tiles_in_float32():
    k, l = (points_for("cloud", seed, 700, Use(True, True, 2)) for seed in (0, 1))
    assert k.gram(k).dtype == np.float32
    check_bin_sums(k, 3, 1e-5)
    check_block_sums(k, l, 4, 2, 1e-4)
    check_block_sums(k, points_for("cloud", 1, 700), 4, 1, 1e-4)


@pytest.mark.usefixtures("shortcuts_only")
@pytest.mark.parametrize("name", FACTORS + SEMISEPARABLE)
def test_shortcuts_for_one_kernel(name):
    ladders = ("gaussian line", "delta", "few rows", "laplace line", "many levels")
    check_bin_sums(points_for(name), 4 if name in ladders else 1)
    if name not in ("few rows", "few rows, energy", "words"):
        check_apply_gram(points_for(name))


@pytest.mark.usefixtures("shortcuts_only")
@pytest.mark.parametrize("name", FACTORS)
def test_factors_give_block_sums(name):
    powers = 1 if name in ("linear", "few rows, energy") else 2
    for g in (0, 1, 4):
        check_block_sums(points_for(name), points_for("gaussian line", seed=1), g, powers)
    three = [points_for(name), points_for("delta", seed=1), points_for("gaussian line", seed=2)]
    grams, result = [points.gram(points) for points in three], joint_sums(three)
    assert_close(result.product, np.prod(grams, axis=0).sum(), 1e-11)
    assert_close(result.rows, np.sum(grams, axis=2))


@pytest.mark.usefixtures("shortcuts_only")
@pytest.mark.parametrize("first", SEMISEPARABLE)
@pytest.mark.parametrize("second", ["energy line", "matern 5/2", "many levels", "gaussian line", "linear"])
def test_sweeps_give_whole_sums(first, second):
    k, l = points_for(first), points_for(second, seed=1)
    check_block_sums(k, l, 0, 1)
    check_block_sums(l, k, 0, 1)


@pytest.mark.parametrize("bandwidth", [1e4, 30, 1, 0.3, 0.04])
@pytest.mark.parametrize("kind", [Gaussian, InverseMultiquadric])
def test_an_interpolated_kernel_is_exact_to_rounding(kind, bandwidth):
    points = kind(bandwidth).points(as_sample(np.linspace(-3, 3, 400)))
    factor = points.factor()
    if kind is InverseMultiquadric and bandwidth <= 0.1:
        assert factor is None
        return
    features = factor.mix(factor.basis(slice(None)))
    assert_close(features * factor.spectrum[1] @ features.T, points.gram(points), 1e-13)


def test_a_kernel_too_narrow_or_too_flat_has_no_shortcut():
    line = as_sample(np.random.default_rng(0).normal(size=1000))
    assert Gaussian(1e-3).points(line).factor() is None
    assert Laplace(1e12).points(line).semiseparable() is None


@pytest.mark.parametrize("name", FACTORS + SEMISEPARABLE)
def test_the_reported_work_of_a_shortcut_grows_about_linearly(name):
    small, large = (points_for(name, n=n) for n in (20_000, 80_000))
    assert pass_work(large) < min(5 * pass_work(small), tiled_work(large) / 10)
    assert joint_work([large, large]) < 6 * joint_work([small, small])
    if name in FACTORS:
        assert block_work(large, large, 16) < 6 * block_work(small, small, 16)


@pytest.mark.parametrize("name", ["cloud", "gaussian line"])
def test_threads_change_no_bit(name):
    k, l = (points_for(name, seed, 2100, Use(True, True)) for seed in (0, 1))

    def results(workers):
        with using_workers(workers):
            paired = block_sums(k, l, np.arange(2096).reshape(16, -1))
            between = bin_sums(k, np.arange(0, 2101, 21), 3).between
            return [*vars(paired).values(), between, apply_gram(k, k, np.arange(2100.0))]

    for one, three in zip(results(1), results(3), strict=True):
        np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("name", ["gaussian line", "laplace line", "energy line"])
def test_long_shortcuts_keep_their_digits(name):
    k, l = points_for(name, n=6000), points_for(name, seed=1, n=6000)
    assert joint_work([k, l]) < joint.tiled_joint_work([k, l])
    edges = np.array([0, 2500, 6000])
    assert_close(bin_sums(k, edges).between, sums._tiled_bins(k, edges, 1), 1e-13)
    quick, slow = block_sums(k, l, joint.NO_BLOCKS), blocks._tiled(k, l, joint.NO_BLOCKS, 1)
    assert biased_unless_constant(quick.whole()) == pytest.approx(
        biased_unless_constant(slow.whole()), rel=1e-10, abs=0
    )
