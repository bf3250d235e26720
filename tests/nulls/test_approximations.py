import numpy as np
import pytest
from scipy import stats

from meanmap.errors import InputError
from meanmap.kernels import Energy, Gaussian, Linear
from meanmap.nulls.independence import independence_null
from meanmap.nulls.two_sample import two_sample_null
from meanmap.options import CURVES
from tests.nulls.textbook import biased_hsic, centred, gram, points_of, unbiased_mmd2
from tests.nulls.textbook import one_thread as one_thread
from tests.shared import reference_cases, reference_kernel, reference_sample

pytestmark = pytest.mark.usefixtures("one_thread")
each_method = pytest.mark.parametrize("method", CURVES)


def assert_level(pvalues):
    """5% within three standard errors."""
    assert np.mean(np.array(pvalues) <= 0.05) == pytest.approx(0.05, abs=3 * (0.0475 / len(pvalues)) ** 0.5)


@each_method
@pytest.mark.parametrize("sizes", [(40, 40), (70, 15), (20, 30, 25)], ids=str)
def test_two_sample_false_alarms(method, sizes):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(400):
        points = points_of(Gaussian(2.0), rng.exponential(size=(sum(sizes), 3)))
        pvalues.append(two_sample_null(method, points, sizes).pvalue(unbiased_mmd2(gram(points), sizes)))
    assert_level(pvalues)


@each_method
def test_independence_false_alarms(method):
    rng, pvalues = np.random.default_rng(0), []
    for _ in range(400):
        k, l = (points_of(Gaussian(2.0), rng.normal(size=(60, 2))) for _ in range(2))
        pvalues.append(independence_null(method, k, l).pvalue(biased_hsic(gram(k), gram(l))))
    assert_level(pvalues)


@pytest.mark.parametrize("method", ["pearson", "spectral"])
@pytest.mark.parametrize(("n", "width"), [(100, 2), (100, 60), (600, 20)])
def test_tails_follow_the_permutations(method, n, width):
    rng = np.random.default_rng(0)
    points = points_of(Gaussian(), rng.normal(size=(2 * n, width)))
    matrix = centred(gram(points)).astype(np.float32)
    signs = rng.permuted(np.tile(np.repeat(np.float32([1, -1]), n), (10_000, 1)), axis=1)
    forms = np.einsum("ij,ij->i", signs @ matrix, signs)
    draws = (forms / 2 - matrix.trace()) / (n * (n - 1)) + forms / (2 * n**2)
    chances = np.array([0.2, 0.05, 0.01])
    tails = two_sample_null(method, points, (n, n)).tail(np.quantile(draws, 1 - chances))
    assert tails == pytest.approx(chances, rel=0.3)


@pytest.mark.parametrize("case", reference_cases("hsic_gamma_p_pfister"))
def test_gamma_pvalues_are_those_of_dhsic(case):
    k, l = (points_of(reference_kernel(case[f"kernel_{v}"]), reference_sample(case[v])) for v in "xy")
    pvalue = independence_null("gamma", k, l).pvalue(biased_hsic(gram(k), gram(l)))
    assert pvalue == pytest.approx(case["value"], abs=case["abs_tol"])


def test_the_gamma_null_is_that_of_the_biased_statistic():
    rng, sizes = np.random.default_rng(0), (9, 4)
    points = points_of(Gaussian(1.0), rng.normal(size=13))
    weights = np.repeat([1 / 9, -1 / 4], sizes)
    orders = np.unique(rng.permuted(np.tile(weights, (20_000, 1)), axis=1), axis=0)
    assert len(orders) == 715
    biased = np.einsum("ij,jk,ik->i", orders, gram(points), orders)
    law = stats.gamma(biased.mean() ** 2 / biased.var(), scale=biased.var() / biased.mean())
    pvalue = two_sample_null("gamma", points, sizes).pvalue(unbiased_mmd2(gram(points), sizes))
    assert pvalue == pytest.approx(law.sf(weights @ gram(points) @ weights), rel=1e-9)


def test_on_many_rows_of_features_the_spectral_nulls_are_the_weighted_chi_squares():
    rng, n = np.random.default_rng(0), 200_000
    x, y = rng.normal(size=(n, 2)) * [2, 1], rng.normal(size=n)
    k, l = points_of(Linear(), x), points_of(Linear(), y)
    variances = np.linalg.eigvalsh(np.cov(x.T))[::-1]
    assert two_sample_null("spectral", k, (n // 2, n // 2)).weights[:2] == pytest.approx(
        4 / n * variances, 1e-3
    )
    assert independence_null("spectral", k, l).weights[:2] == pytest.approx(variances * y.var() / n, 1e-3)


@each_method
@pytest.mark.parametrize("kernel", [Gaussian(), Linear(), Energy()], ids=repr)
@pytest.mark.parametrize("n", [10, 100, 1000])
def test_data_on_which_every_permutation_ties_gives_1(method, kernel, n):
    constant, alternating = np.full(2 * n, 0.1), np.tile([0.1, 0.3], n)
    for values in constant, np.append(0.7, constant[1:]):
        points = points_of(kernel, values)
        assert two_sample_null(method, points, (n, n)).pvalue(1e-17) == 1
        assert independence_null(method, points, points_of(kernel, alternating)).pvalue(1.0) == 1


@each_method
def test_units_do_not_matter(method):
    rows, pvalues = np.random.default_rng(0).normal(size=(40, 2)), []
    for unit in 1e-40, 1, 1e40:
        k, l = (points_of(Linear(), unit * column) for column in rows.T)
        two = two_sample_null(method, k, (25, 15)).pvalue(unbiased_mmd2(gram(k), (25, 15)))
        pvalues.append((two, independence_null(method, k, l).pvalue(biased_hsic(gram(k), gram(l)))))
    assert pvalues == [pytest.approx(pvalues[1], rel=1e-6)] * 3


def test_too_few_rows_and_unknown_methods_are_refused():
    points = points_of(Gaussian(), np.arange(5.0))
    with pytest.raises(InputError, match="at least 6 rows"):
        independence_null("gamma", points, points)
    with pytest.raises(InputError, match="at least 2 rows"):
        two_sample_null("pearson", points, (4, 1))
    with pytest.raises(InputError, match="method must be"):
        two_sample_null("normal", points, (3, 2))
