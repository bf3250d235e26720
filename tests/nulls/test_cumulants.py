from itertools import permutations

import numpy as np
import pytest

from meanmap.engine.moments import invariants
from meanmap.kernels import Energy, Gaussian, Linear, Polynomial
from meanmap.nulls.cumulants import permutation_cumulants
from meanmap.nulls.two_sample import label_invariants
from tests.nulls.textbook import centred, gram, points_of, unbiased_mmd2

KERNELS = [Gaussian(1.0), Linear(), Energy(), Polynomial(2)]


def assert_matches(cumulants, values):
    spread = values.std()
    assert cumulants.mean == pytest.approx(values.mean(), abs=1e-10 * spread)
    assert cumulants.spread == pytest.approx(spread, rel=1e-10)
    assert cumulants.skewness == pytest.approx(np.mean(((values - values.mean()) / spread) ** 3), abs=1e-10)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("n", [4, 5, 6, 7])
def test_hsic_cumulants_are_those_of_all_permutations(kernel, n):
    rng = np.random.default_rng(n)
    k, l = points_of(kernel, rng.exponential(size=(n, 2))), points_of(Gaussian(0.7), rng.normal(size=n))
    orders = np.array(list(permutations(range(n))))
    values = (centred(gram(k)) * gram(l)[orders[:, :, None], orders[:, None]]).sum(axis=(1, 2))
    assert_matches(permutation_cumulants(invariants(k), invariants(l)), values)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
@pytest.mark.parametrize("sizes", [(2, 2), (2, 3), (3, 3), (2, 5), (2, 3, 2)], ids=str)
def test_mmd_cumulants_are_those_of_all_permutations(kernel, sizes):
    n = sum(sizes)
    points = points_of(kernel, np.random.default_rng(n).exponential(size=(n, 2)))
    orders = np.array(list(permutations(range(n))))
    values = unbiased_mmd2(gram(points)[orders[:, :, None], orders[:, None]], sizes)
    assert_matches(permutation_cumulants(invariants(points), label_invariants(sizes)), values)
