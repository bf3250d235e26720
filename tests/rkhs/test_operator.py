"""The identities of Hilbert-Schmidt operators, between the spaces of unlike kernels."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from meanmap import cross_covariance, embed, outer
from meanmap.data.convert import as_sample
from meanmap.errors import MeanmapError
from meanmap.kernels import Gaussian, Linear
from tests.kernels.catalogue import CASES

N = 14
PAIRS = [
    ("gaussian", "laplace"),
    ("linear", "polynomial"),
    ("energy", "delta"),
    ("spectrum", "periodic"),
    ("subtrees", "callable"),
    ("sum", "precomputed"),
]


class Setting:
    def __init__(self, first, second):
        self.k, self.l = CASES[first], CASES[second]
        self.x, self.y = self.k.rows(N), self.l.rows(N, seed=1)
        self.kernels = self.k.kernel, self.l.kernel
        self.K, self.L = self.k.gram(self.x), self.l.gram(self.y)
        self.C = cross_covariance(self.x, self.y, self.kernels)
        self.joint = cross_covariance(self.x, self.y, self.kernels, center=False)

    def functions(self, seed):
        """One on each side. Those of an odd seed have weights that sum to 0."""
        return [
            embed(c.rows(4, seed), c.kernel) - (seed % 2 or 0.3) * embed(c.rows(3, seed + 50), c.kernel)
            for c in (self.k, self.l)
        ]


@pytest.fixture(params=PAIRS, ids="-".join, scope="module")
def s(request):
    return Setting(*request.param)


def centred(gram):
    h = np.eye(len(gram)) - 1 / len(gram)
    return h @ gram @ h


@pytest.mark.parametrize("seed", [2, 3])
def test_rank_one(s, seed):
    (a, b), (u, v) = s.functions(seed), s.functions(seed + 2)
    assert outer(a, b).norm() == pytest.approx(a.norm() * b.norm())
    assert outer(u, v).inner(outer(a, b)) == pytest.approx(u.inner(a) * v.inner(b))
    assert_allclose((outer(a, b) @ v)(s.x), b.inner(v) * a(s.x), atol=1e-10)
    for operator in (s.C, s.joint, s.C - 2 * outer(u, v)):
        assert operator.inner(outer(a, b)) == pytest.approx(a.inner(operator @ b))
        assert outer(a, b).inner(operator) == pytest.approx(b.inner(operator.T @ a))


@pytest.mark.parametrize("seed", [2, 3])
def test_covariance(s, seed):
    f, g = s.functions(seed)
    assert f.inner(s.C @ g) == pytest.approx(np.cov(f(s.x), g(s.y), bias=True)[0, 1])


def test_the_squared_norm_is_the_biased_hsic(s):
    assert s.C.norm() ** 2 == pytest.approx(np.vdot(centred(s.K), s.L) / N**2, rel=1e-10)
    assert s.C.T.norm() == pytest.approx(s.C.norm())


def test_centring_takes_off_the_product_of_the_marginals(s):
    difference = s.joint - outer(embed(s.x, s.k.kernel), embed(s.y, s.l.kernel))
    assert difference.norm() == pytest.approx(s.C.norm())
    assert (difference - s.C).norm() < 1e-6 * s.joint.norm()


def test_the_joint_embedding(s):
    a, b = s.k.rows(3, seed=7), s.l.rows(2, seed=8)
    assert_allclose(s.joint(a, b), s.k.gram(a, s.x) @ s.l.gram(s.y, b) / N, atol=1e-12)
    product, apart = s.K * s.L, ~np.eye(N, dtype=bool)
    assert s.joint.norm() ** 2 == pytest.approx(product.mean())
    assert s.joint.unbiased_squared_norm() == pytest.approx(product[apart].mean())
    assert (3 * s.joint.T).unbiased_squared_norm() == pytest.approx(9 * product[apart].mean())


def test_the_inner_product_of_two_samples_covariances(s):
    x, y = s.k.rows(9, seed=7), s.l.rows(9, seed=8)
    other = cross_covariance(x, y, s.kernels)
    across = (np.eye(N) - 1 / N) @ s.k.gram(s.x, x) @ (np.eye(9) - 1 / 9)
    wanted = np.vdot(across, s.l.gram(s.y, y)) / N / 9
    assert s.C.inner(other) == pytest.approx(wanted)
    assert (s.C - other / 2).norm() ** 2 == pytest.approx(s.C.norm() ** 2 - wanted + other.norm() ** 2 / 4)
    assert (s.C - s.C).norm() < 1e-12


def test_the_svd_rebuilds_any_operator(s):
    operator = pickle.loads(pickle.dumps(s.joint + outer(*s.functions(2)) - 0.5 * s.C))
    left, values, right = operator.svd(N + 1)
    rank = np.count_nonzero(values)
    for functions in (left[:3], right[:3]):
        assert_allclose([[f.inner(g) for g in functions] for f in functions], np.eye(3), atol=1e-7)
    assert values @ values == pytest.approx(operator.norm() ** 2)
    rebuilt = sum(values[i] * outer(left[i], right[i]) for i in range(rank))
    assert_allclose(rebuilt(s.x, s.y), operator(s.x, s.y), atol=1e-7 * operator.norm())
    # The definition of the norm, over an orthonormal basis of all that the operator does not send to 0.
    assert sum((operator @ g).norm() ** 2 for g in right[:rank]) == pytest.approx(operator.norm() ** 2)


def test_hsic_is_the_mmd_between_the_pairs_and_all_pairs():
    rng = np.random.default_rng(0)
    pairs = rng.normal(size=(12, 2))
    every = np.array([(x, y) for x in pairs[:, 0] for y in pairs[:, 1]])
    product = Gaussian(1.0).on(0) * Gaussian(2.0).on(1)
    norm = cross_covariance(*pairs.T, (Gaussian(1.0), Gaussian(2.0))).norm()
    assert (embed(pairs, product) - embed(every, product)).norm() == pytest.approx(norm)


def test_linear_kernels_give_the_covariance_matrix_at_any_offset():
    rng = np.random.default_rng(0)
    x, y = rng.integers(100, size=(600, 3)), rng.integers(100, size=(600, 2))
    matrix = np.cov(x.T, y.T, bias=True)[:3, 3:]
    assert_allclose(cross_covariance(x, y, Linear())(np.eye(3), np.eye(2)), matrix)
    far = cross_covariance(x + 1.7e9, y - 1e9, Linear())
    assert far.norm() == pytest.approx(np.linalg.norm(matrix), rel=1e-10)
    assert_allclose(far.svd(3).values, [*np.linalg.svdvals(matrix), 0], rtol=1e-10)


def test_a_single_row_adds_no_axis():
    C = cross_covariance([0, 2], [0, 6], Linear())
    assert (C(1, 2), C([1, 2], 2).tolist(), C(1, [1, 2]).tolist()) == (6, [6, 12], [3, 6])


def approximate_gram(span, rows):
    if hasattr(span, "features"):
        features = span.features(as_sample(rows))
        return features @ features.T
    landmarks = span.sample.host
    inverse = np.linalg.pinv(span.kernel(landmarks), 1e-9, hermitian=True)
    return span.kernel(rows, landmarks) @ inverse @ span.kernel(landmarks, rows)


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize(("approximation", "rank"), [("nystrom", 48), ("fourier", 512)])
def test_a_low_rank_operator_is_that_of_the_approximate_kernels(approximation, rank, center):
    rng, kernel = np.random.default_rng(0), Gaussian(1.5)
    x = rng.normal(size=700)
    y = x**2 + rng.normal(size=700)
    options = {"approximation": approximation, "rank": rank}
    low = cross_covariance(x, y, kernel, center, **options)
    K, L = approximate_gram(low.left, x), approximate_gram(low.right, y)
    product = (centred(K) if center else K) * L
    assert low.norm() ** 2 == pytest.approx(product.mean(), rel=1e-6)
    if not center:
        assert low.unbiased_squared_norm() == pytest.approx(
            product[~np.eye(700, dtype=bool)].mean(), rel=1e-6
        )
    assert low(x[0], y[1]) == pytest.approx(K[0] @ (L[1] - center * L[1].mean()) / 700, abs=1e-6)
    f, g = embed([0.0, 1.0], kernel, **options), embed([2.0], kernel, **options)
    wanted = np.mean(f(x) * g(y)) - center * f(x).mean() * g(y).mean()
    assert f.inner(low @ g) == pytest.approx(wanted, rel=1e-4)


def test_bad_input_is_named():
    C = cross_covariance([0, 1, 3], [0, 5, 6], Gaussian())
    with pytest.raises(MeanmapError, match="different kernels"):
        C @ embed([0, 1, 3], Gaussian())
    with pytest.raises(MeanmapError, match="different kernels"):
        C + C.T
    with pytest.raises(MeanmapError, match="center=False"):
        C.unbiased_squared_norm()
    with pytest.raises(MeanmapError, match="x has 3, y has 2"):
        cross_covariance([0, 1, 3], [0, 5])
    with pytest.raises(MeanmapError, match="each of the 2 variables"):
        cross_covariance([0, 1], [0, 5], [Linear()] * 3)
    with pytest.raises(MeanmapError, match="two functions"):
        outer([1.0], [2.0])
