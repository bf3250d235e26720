from itertools import permutations

import numpy as np
import pytest

import meanmap as mm
from meanmap.data.convert import as_sample
from meanmap.engine import tiles
from meanmap.engine.products import tiled_joint_work, weighted_work
from meanmap.engine.totals import margins
from meanmap.errors import InputError
from meanmap.kernels import Delta, Energy, Gaussian, Laplace, Linear

KERNELS = [Gaussian(1.3), Energy(), Linear(), Laplace(1.0) + Linear()]


def close(value):
    return pytest.approx(value, rel=1e-9, abs=1e-14)


def table(n, width=2, seed=0):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, n, width))
    return x, x**2 + noise, rng.integers(4, size=n), rng.exponential(size=n)


@pytest.mark.parametrize("kernel", [None, Gaussian(), *KERNELS], ids=repr)
def test_whole_weights_give_the_biased_estimate_of_the_repeated_rows(kernel, monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", 16)
    x, y, counts, _ = table(40)
    long_x, long_y, options = (
        x.repeat(counts, 0),
        y.repeat(counts, 0),
        {"kernel": kernel, "estimator": "biased"},
    )
    assert mm.mmd2(x, y, weights=(counts, None), **options) == close(mm.mmd2(long_x, y, **options))
    assert mm.mmd2(x, y, weights=(counts, counts), **options) == close(mm.mmd2(long_x, long_y, **options))
    for normalize in (False, True):
        expected = mm.hsic(long_x, long_y, normalize=normalize, **options)
        assert mm.hsic(x, y, weights=counts, normalize=normalize, **options) == close(expected)
    assert mm.hsic(x, y, x * y, weights=counts, **options) == close(
        mm.hsic(long_x, long_y, long_x * long_y, **options)
    )


@pytest.mark.parametrize("kernel", [None, *KERNELS], ids=repr)
@pytest.mark.parametrize("size", [1e-200, 3, 1e200])
def test_equal_weights_change_no_unbiased_estimate(kernel, size):
    (x, y, _, _), equal = table(30), np.full(30, size)
    assert mm.mmd2(x, y, kernel=kernel, weights=(equal, None)) == close(mm.mmd2(x, y, kernel=kernel))
    for options in ({"kernel": kernel}, {"kernel": kernel, "normalize": True}):
        assert mm.hsic(x, y, weights=equal, **options) == close(mm.hsic(x, y, **options))


def test_the_unbiased_mmd2_is_a_weighted_mean_over_different_rows():
    (x, y, counts, w), k = table(20), Gaussian(1.0)

    def within(rows, weights):
        pairs = np.outer(weights, weights) * (1 - np.eye(len(rows)))
        return np.average(k(rows), weights=pairs)

    expected = within(x, w) + within(y, counts) - 2 * np.average(k(x, y), weights=np.outer(w, counts))
    assert mm.mmd2(x, y, kernel=k, weights=(w, counts)) == close(expected)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_the_unbiased_hsic_is_a_weighted_mean_over_sets_of_four(kernel):
    x, y, _, w = table(8)
    (i, j, q, r), k, l = np.array(list(permutations(range(8), 4))).T, kernel(x), kernel(y)
    expected = np.average(k[i, j] * (l[i, j] + l[q, r] - 2 * l[i, q]), weights=w[i] * w[j] * w[q] * w[r])
    assert mm.hsic(x, y, kernel=kernel, weights=w) == close(expected)


@pytest.mark.parametrize("estimator", ["biased", "unbiased"])
@pytest.mark.parametrize("kernel", [Gaussian(3.0), Linear()], ids=repr)
def test_shortcuts_take_weights(kernel, estimator):
    x, _, counts, w = table(3500, 1)
    labels = counts + (x[:, 0] > 0)
    points = [kernel.points(as_sample(x)), Delta().points(as_sample(labels))]
    assert weighted_work(points) < 2 * tiled_joint_work(points)
    quick, slow = (
        mm.hsic(x, labels, kernel=(k, Delta()), weights=w, estimator=estimator, normalize=True)
        for k in (kernel, 1.0 * kernel)  # a sum has no shortcut
    )
    assert quick == close(slow)


def test_features_take_weights():
    x, y, counts, w = table(1500)
    exact = {"kernel": mm.kernels.Polynomial(2)}  # it has six features, which any landmarks span
    for estimate, weights in [(mm.mmd2, (w, None)), (mm.hsic, w)]:
        found = estimate(x, y, weights=weights, approximation="nystrom", rank=32, **exact)
        assert found == pytest.approx(estimate(x, y, weights=weights, **exact), rel=1e-7)
    drawn = {"kernel": Gaussian(2.0), "estimator": "biased", "approximation": "fourier", "rank": 16, "rng": 0}
    assert mm.hsic(x, y, weights=counts, **drawn) == close(
        mm.hsic(x.repeat(counts, 0), y.repeat(counts, 0), **drawn)
    )


def test_a_column_of_weights_and_incomplete_rows():
    x, y, _, w = table(30, 1)
    first, second = {"a": np.r_[np.nan, x[1:, 0]], "w": w}, {"a": y[:, 0]}
    options = {"kernel": Gaussian(1.0), "nan_policy": "omit"}
    assert mm.mmd2(first, second, weights="w", **options) == close(
        mm.mmd2(x[1:], y, weights=(w[1:], None), **options)
    )
    assert mm.hsic(second, first, weights="w", **options) == close(
        mm.hsic(y[1:], x[1:], weights=w[1:], **options)
    )


def test_weights_that_cannot_serve():
    x, y, _, w = table(30)
    for call, message in [
        (lambda: mm.hsic(x, y, weights=-w), "negative"),
        (lambda: mm.mmd2(x, y, weights=w), "one sequence for each"),
        (lambda: mm.mmd2(x, y, weights=(None, 0 * w)), "weights of y are all 0"),
        (lambda: mm.mmd2(x, y, weights=(w, w), estimator="paired"), "takes no weights"),
        (lambda: mm.hsic(x, y, weights=np.r_[1e12, w[1:]]), "fewer than the 4 rows"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_margins_are_those_of_a_lowered_kernel(monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", 16)
    points = Gaussian(1.0).points(as_sample(table(45)[0]))
    (rows, squares), gram, sides = margins(points, 20), points.gram(points), np.repeat(np.eye(2), [20, 25], 0)
    level = (gram[0, 20:].sum() - rows[1, 0]) / 25
    gram = (gram - level) * (1 - np.eye(45))
    np.testing.assert_allclose(rows, (gram @ sides).T, atol=1e-12)
    np.testing.assert_allclose(squares, sides.T @ gram**2 @ sides)
