import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from meanmap import coco
from meanmap.kernels import Gaussian, Laplace, Linear
from tests.kernels.catalogue import CASES
from tests.rkhs.test_operator import PAIRS, centred
from tests.shared import reference_cases, reference_kernel, reference_sample


def textbook(K, L):
    """√(eigenvalues of K̃L̃)/n, as singular values of the product of their roots."""
    roots = [
        vectors * np.sqrt(values.clip(0)) for values, vectors in map(np.linalg.eigh, map(centred, (K, L)))
    ]
    return np.linalg.svdvals(roots[0].T @ roots[1]) / len(K)


@pytest.mark.parametrize(("first", "second"), PAIRS)
def test_the_eigenproblem(first, second):
    k, l, n = CASES[first], CASES[second], 40
    x, y = k.rows(n), l.rows(n, seed=1)
    K, L = centred(k.gram(x)), centred(l.gram(y))
    result = pickle.loads(pickle.dumps(coco(x, y, (k.kernel, l.kernel), 3)))
    assert_allclose(result.values, textbook(K, L)[:3], rtol=1e-9)
    assert result.value == result.values[0]
    assert_allclose(result.alpha @ K @ result.alpha.T, np.eye(3), atol=1e-9)
    assert_allclose(result.beta @ L @ result.beta.T, np.eye(3), atol=1e-9)
    for value, alpha, beta, f, g in zip(
        result.values, result.alpha, result.beta, result.f, result.g, strict=True
    ):
        assert_allclose(K @ L @ beta / n, value * K @ alpha, atol=1e-7 * result.value)
        assert_allclose(L @ K @ alpha / n, value * L @ beta, atol=1e-7 * result.value)
        assert np.cov(f(x), g(y), bias=True)[0, 1] == pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize(("first", "second"), PAIRS)
@pytest.mark.parametrize("n", [2, 3, 25])
def test_the_squares_add_up_to_hsic(first, second, n):
    k, l = CASES[first], CASES[second]
    x, y = k.rows(n), l.rows(n, seed=1)
    values = coco(x, y, (k.kernel, l.kernel), n).values
    assert values @ values == pytest.approx(np.vdot(centred(k.gram(x)), l.gram(y)) / n**2, rel=1e-10)


@pytest.mark.parametrize(
    "kernel", [Gaussian(), Gaussian(0.3), Gaussian(0.02), Gaussian(100.0), Laplace(0.5)], ids=repr
)
@pytest.mark.parametrize("width", [1, 4])
def test_the_iteration_finds_the_top_of_a_flat_or_a_steep_spectrum(kernel, width):
    x, y = np.random.default_rng(0).normal(size=(2, 300, width))
    wanted = textbook(kernel(x), kernel(y))[:2]
    assert_allclose(coco(x, y, kernel, 2).values, wanted, atol=1e-9 * wanted[0], rtol=0)


def test_components_beyond_the_rank_are_zero():
    x, y = np.random.default_rng(0).normal(size=(2, 50, 2))
    result = coco(x, y, Linear(), 4)
    assert (result.values > 0).tolist() == [True, True, False, False]
    assert result.f[3].norm() == 0


@pytest.mark.parametrize("approximation", [None, "nystrom", "fourier"])
@pytest.mark.parametrize("kernel", [None, Gaussian(), Linear()], ids=repr)
def test_a_constant_or_a_single_row_has_no_covariance(kernel, approximation):
    approximation = None if (kernel, approximation) == (Linear(), "fourier") else approximation
    y = np.random.default_rng(0).normal(size=30)
    assert coco(np.full(30, 0.3), y, kernel, approximation=approximation).value == 0
    assert coco(y, np.full(30, 0.3), kernel, approximation=approximation).value == 0
    assert coco([1.0], [2.0], kernel, approximation=approximation).value == 0


def test_it_falls_as_the_dependence_moves_to_higher_frequencies():
    x = np.random.default_rng(0).uniform(-np.pi, np.pi, 500)
    values = [coco(x, np.sin(frequency * x), Gaussian(1.0)).value for frequency in (1, 2, 4)]
    assert values[0] > values[1] > values[2]


def test_neither_threads_nor_row_order_matter():
    x, y = np.random.default_rng(0).normal(size=(2, 1100, 2))
    one, two = coco(x, y + x**2, workers=1), coco(x[::-1], (y + x**2)[::-1], workers=2)
    assert one.value == pytest.approx(two.value, rel=1e-11)
    assert_allclose(one.f[0](x[:5]), two.f[0](x[:5]), atol=1e-6)


@pytest.mark.parametrize(("approximation", "error"), [("nystrom", 1e-4), ("fourier", 0.2)])
def test_low_rank_functions_attain_their_value(approximation, error):
    x, noise = np.random.default_rng(0).normal(size=(2, 600, 2))
    y = np.cos(x) + noise / 3
    result = coco(x, y, n_components=2, approximation=approximation)
    assert_allclose(result.values, coco(x, y, n_components=2).values, rtol=error)
    for value, f, g in zip(result.values, result.f, result.g, strict=True):
        assert (f.norm(), g.norm()) == pytest.approx((1, 1))
        assert np.cov(f(x), g(y), bias=True)[0, 1] == pytest.approx(value)


@pytest.mark.parametrize("known", reference_cases("coco"))
def test_values_of_other_programs(known):
    kernels = reference_kernel(known["kernel_x"]), reference_kernel(known["kernel_y"])
    value = coco(reference_sample(known["x"]), reference_sample(known["y"]), kernels).value
    assert value == pytest.approx(known["value"], abs=known["abs_tol"], rel=0)
