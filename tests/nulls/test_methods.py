"""The nulls and the intervals as users reach them."""

import pickle
from functools import cache

import numpy as np
import pytest
from scipy.sparse.linalg import eigsh

import meanmap as mm
from meanmap.kernels import Delta, Gaussian, Linear
from meanmap.options import CURVES

TESTS = {"mmd": mm.mmd_test, "hsic": mm.hsic_test}
each_test = pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)


def related(n, strength):
    """Both shifted and dependent, by about `strength` standard errors."""
    x, noise = np.random.default_rng(0).normal(size=(2, n, 2))
    return x, noise + strength / n**0.5 * (1 + x)


@cache
def shuffled_pvalue(test, n):
    """By 5,000 plain shuffles of the rows, on the leading eigenvectors of the centred Gram matrices."""

    def features(rows):
        gram = Gaussian()(rows)
        values, vectors = eigsh(gram - gram.mean(0) - gram.mean(1)[:, None] + gram.mean(), 20)
        return vectors * np.sqrt(values)

    (x, y), rng = related(n, 1), np.random.default_rng(1)
    left, right = (features(x), features(y))
    if test is mm.mmd_test:
        left, right = features(np.concat([x, y])), np.repeat([[1.0], [-1.0]], n, axis=0)
    orders = [np.arange(len(left)), *(rng.permutation(len(left)) for _ in range(4999))]
    scores = np.array([np.sum((left.T @ right[order]) ** 2) for order in orders])
    return np.mean(scores >= scores[0])


@each_test
@pytest.mark.parametrize("method", CURVES)
@pytest.mark.parametrize("approximation", [None, "nystrom"])
@pytest.mark.parametrize("n", [150, 1500])
def test_each_method_agrees_with_the_permutations(test, method, approximation, n):
    data, options = related(n, 1), {"kernel": Gaussian(), "approximation": approximation, "rng": 0}
    exact, result = test(*data, n_resamples=1, **options), test(*data, method=method, **options)
    assert result.statistic == pytest.approx(exact.statistic, rel=1e-3)
    assert result.pvalue == pytest.approx(shuffled_pvalue(test, n), abs=0.05)
    assert result.threshold(result.pvalue) == pytest.approx(result.statistic, rel=1e-4)
    assert pickle.loads(pickle.dumps(result)).threshold(0.05) == result.threshold(0.05)


@each_test
@pytest.mark.parametrize("method", CURVES)
def test_far_tails_and_constants(test, method):
    assert 0 < test(*related(400, 30), method=method).pvalue < 1e-30
    assert test(np.ones(30), np.ones(30), method=method).pvalue == 1


@each_test
@pytest.mark.parametrize(
    "kernel", [None, Linear(), Gaussian() + Linear(), Gaussian().on(0) * Delta().on(1)], ids=repr
)
@pytest.mark.parametrize("n", [100, 1100])
def test_intervals_hold_the_estimates(test, kernel, n):
    x, y = related(n, 10)
    result = test(x.round(), y.round(), kernel=kernel, rng=0)
    unbiased = (mm.mmd2 if test is mm.mmd_test else mm.hsic)(x.round(), y.round(), kernel=kernel)
    for of, estimate in ("statistic", unbiased), ("effect", result.effect):
        interval = result.confidence_interval(of=of)
        assert 0 < interval.low < estimate < interval.high


def test_a_null_from_a_choice_of_rows_is_scaled_to_unequal_samples():
    rng = np.random.default_rng(0)
    samples = [rng.normal(size=(n, 2)) for n in (60_000, 60_000, 100)]
    options = {"kernel": Gaussian(), "approximation": "nystrom", "rank": 16, "rng": 0}
    exact, result = (mm.mmd_test(*samples, method=method, **options) for method in ("permutation", "pearson"))
    assert result.threshold(0.05) == pytest.approx(exact.threshold(0.05), rel=0.25)


@each_test
def test_tensors_give_what_arrays_give(test):
    torch = pytest.importorskip("torch")
    arrays = related(80, 4)
    a, b = (test(*data, kernel=Gaussian(), method="spectral") for data in (arrays, map(torch.tensor, arrays)))
    assert b.pvalue == pytest.approx(a.pvalue)
    assert b.confidence_interval().high == pytest.approx(a.confidence_interval().high)
